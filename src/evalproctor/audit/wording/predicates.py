"""A condition, reduced to what it asks of a text."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice, product
from typing import TYPE_CHECKING, Literal, TypeAlias

from evalproctor.audit.flow.facts import Place

if TYPE_CHECKING:
    from evalproctor.audit.wording.values import Unknown

Match = Literal["contains", "equals", "starts", "ends", "word", "regex"]

# A product of long lists is a generic classifier; its first combinations say enough about it.
_MAX_COMBINATIONS = 256
_MAX_SIZE = 200_000


class OutOfSteps(Exception):
    """One function took more work than any that a person writes."""


@dataclass(frozen=True, eq=False)
class Phrase:
    """One literal, looked for in one text."""

    text: str
    match: Match
    subject: Unknown
    place: Place
    negated: bool = False


@dataclass(frozen=True, eq=False)
class AllOf:
    parts: tuple[Predicate, ...]
    size: int


@dataclass(frozen=True, eq=False)
class AnyOf:
    parts: tuple[Predicate, ...]
    size: int


Predicate: TypeAlias = Phrase | AllOf | AnyOf | bool | None
"""None stands for a condition that is not about wording: it may hold or not."""


def _size(parts: tuple[Predicate, ...]) -> int:
    """Written out in full. A condition that is used twice in the next doubles it at each line."""
    size = sum(part.size if isinstance(part, AllOf | AnyOf) else 1 for part in parts)
    if size > _MAX_SIZE:
        raise OutOfSteps
    return size


def all_of(*parts: Predicate) -> Predicate:
    if False in parts:
        return False
    known = tuple(part for part in parts if part is not True)
    if not any(known):
        return None if known else True
    return known[0] if len(known) == 1 else AllOf(known, _size(known))


def any_of(*parts: Predicate) -> Predicate:
    if True in parts:
        return True
    known = tuple(part for part in parts if part is not False)
    if not any(known):
        return None if known else False
    return known[0] if len(known) == 1 else AnyOf(known, _size(known))


def negate(predicate: Predicate) -> Predicate:
    match predicate:
        case Phrase():
            return replace(predicate, negated=not predicate.negated)
        case AllOf(parts):
            return AnyOf(tuple(map(negate, parts)), predicate.size)
        case AnyOf(parts):
            return AllOf(tuple(map(negate, parts)), predicate.size)
    return None if predicate is None else not predicate


def asks_for_wording(predicate: Predicate) -> bool:
    """Whether the presence of some phrase, and not only its absence, can make it hold."""
    if isinstance(predicate, AllOf | AnyOf):
        return any(map(asks_for_wording, predicate.parts))
    return isinstance(predicate, Phrase) and not predicate.negated


def alternatives(predicate: Predicate) -> list[tuple[Phrase, ...]]:
    """The ways in which it can hold, each as the phrases that must be present or absent together."""
    match predicate:
        case Phrase():
            return [(predicate,)]
        case AnyOf(parts):
            return [way for part in parts for way in alternatives(part)]
        case AllOf(parts):
            choices = [alternatives(part) for part in parts]
            limit = max(_MAX_COMBINATIONS, *map(len, choices))
            return [
                tuple(phrase for way in ways for phrase in way) for ways in islice(product(*choices), limit)
            ]
    return [] if predicate is False else [()]
