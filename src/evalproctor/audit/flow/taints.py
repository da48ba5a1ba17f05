"""A taint: the mark that one read of a privileged field leaves on whatever it touches."""

from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from typing import Final, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from evalproctor.audit.flow.facts import FieldKind, Influence, Place

GUESSED: Final = 1 << 0
"""Some step on its way was a guess."""
OPTIONAL: Final = 1 << 1
"""It passed a branch that is off by default."""
FILTERING: Final = 1 << 2
"""Its test only skips work, so it touches what is gathered and nothing else."""
POOLED: Final = 1 << 3
"""Gathered from many cases with their questions, as worked examples are."""
EMBEDDED: Final = 1 << 4
"""An id inside a longer text, such as a path."""
PIECE: Final = 1 << 5
"""A part cut out of an id."""
PICKED: Final = 1 << 6
"""Its test chose one of several answers."""
INFORMED: Final = 1 << 7
"""On a model's reply: the model saw it. Where the reply goes tells a solver from a judge."""
BY_SIBLINGS: Final = 1 << 8
"""A common name, taken for the dataset's field only because of the keys read beside it."""
TELLING: Final = 1 << 9
"""A flag such as an evidence mark, whose truth alone gives gold away."""
UNTRACED: Final = 1 << 10
"""A common name on a record that may come from a results file rather than the dataset."""
WRAPPED: Final = 1 << 11
"""Somewhere inside what unseen code returned."""
DEVELOPMENT: Final = 1 << 12
"""Gold of a development split, which gives nothing away about a test question."""
SIZE: Final = 1 << 13
"""Only the length of gold: a hint to a model, but mere bookkeeping in a test or an index."""

_WEAKENING: Final = GUESSED | OPTIONAL | FILTERING | WRAPPED
"""A taint with one of these leads to no finding that the same taint without it does not."""

MOST_TAINTS: Final = 64
_LONGEST_TRAIL: Final = 60

on_overflow: ContextVar[Callable[[], None]] = ContextVar("on_overflow", default=lambda: None)
"""Told whenever taints are dropped for being too many."""


class Trail(float):
    """The way that a taint came. All trails are equal, or loops and recursion would never settle.

    Each is the number one, because a number is compared and hashed without a call into Python.
    """

    __slots__ = ("length", "note", "place", "previous")
    place: Place
    note: str
    previous: "Trail | None"
    length: int

    def __new__(cls, place: Place, note: str, previous: "Trail | None" = None) -> "Trail":
        trail = float.__new__(cls, 1.0)
        trail.place, trail.note, trail.previous = place, note, previous
        trail.length = previous.length + 1 if previous else 1
        return trail

    def steps(self) -> list["Trail"]:
        steps, step = [self], self.previous
        while step:
            steps.append(step)
            step = step.previous
        return steps[::-1]


class Taint(Struct, frozen=True, cache_hash=True):
    kind: FieldKind
    field: str
    origin: Place
    trail: Trail
    flags: int = 0
    influence: Influence = "value"
    decided: Place | None = None
    """The test or lookup that turned the field into a decision."""
    steered: Place | None = None
    """The first branch that acts on a verdict. The comparison itself is innocent; this is the fault."""

    @property
    def is_gold_value(self) -> bool:
        return self.kind == "gold" and self.influence == "value" and not self.flags & INFORMED

    @property
    def is_decision(self) -> bool:
        return self.influence != "value" and not self.flags & INFORMED

    def flagged(self, flags: int) -> "Taint":
        return self if self.flags & flags == flags else replace(self, flags=self.flags | flags)

    def without(self, flags: int) -> "Taint":
        return replace(self, flags=self.flags & ~flags) if self.flags & flags else self

    def via(self, place: Place, note: str) -> "Taint":
        last = self.trail
        if last.length > _LONGEST_TRAIL or (
            last.place.file is place.file and last.place.at[0] == place.at[0]
        ):
            return self
        return replace(self, trail=Trail(place, note, last))

    def decide(self, influence: Influence, place: Place, note: str) -> "Taint":
        flags = self.flags & ~(EMBEDDED | PIECE | POOLED | WRAPPED | INFORMED)
        return replace(
            self, influence=influence, decided=place, flags=flags, trail=Trail(place, note, self.trail)
        )

    def steer(self, place: Place) -> "Taint":
        moved = self.via(place, "branches on it")
        return replace(moved, steered=place) if self.influence == "verdict" and not self.steered else moved


Taints: TypeAlias = tuple[Taint, ...]
"""Ordered, unlike a set, so that the same code always gives the same trace."""


def distinct(taints: Iterable[Taint]) -> Taints:
    found = tuple(dict.fromkeys(taints))
    if len(found) > 1:
        found = _thinned(found)
    if len(found) <= MOST_TAINTS:
        return found
    on_overflow.get()()
    # A field itself matters more than the many decisions that can be derived from it.
    return tuple(sorted(found, key=lambda taint: taint.influence != "value"))[:MOST_TAINTS]


def _thinned(taints: Taints) -> Taints:
    """Taints that travel together reach the same sinks. Of one finding's, the surest stay."""
    groups: dict[Hashable, list[Taint]] = {}
    is_thinned = False
    for taint in taints:
        flags = taint.flags
        if taint.influence == "verdict" and not flags & INFORMED:
            cause: Hashable = taint.steered or taint.decided, taint.steered is None, flags & PICKED
        else:
            is_apart = taint.kind == "identity" or flags & INFORMED
            cause = (
                taint.origin,
                taint.field,
                taint.influence,
                is_apart and taint.decided,
                flags & ~_WEAKENING,
            )
        if (alike := groups.get(cause)) is None:
            groups[cause] = [taint]
        elif any(not other.flags & _WEAKENING & ~flags for other in alike):
            is_thinned = True
        else:
            unlike = [other for other in alike if flags & _WEAKENING & ~other.flags]
            is_thinned = is_thinned or len(unlike) < len(alike)
            groups[cause] = [*unlike, taint]
    return tuple([taint for alike in groups.values() for taint in alike]) if is_thinned else taints


def merge(first: Taints, second: Taints) -> Taints:
    """`first` itself when `second` adds nothing."""
    if not second or first is second:
        return first
    if not first:
        return second
    known = set(first)
    if known.issuperset(second):
        return first
    merged = distinct(first + second)
    return first if known.issuperset(merged) else merged


def strength(taints: Taints) -> tuple[int, int]:
    """Changes when a taint is added, or gives way to a surer one."""
    return len(taints), sum(taint.flags & _WEAKENING for taint in taints)
