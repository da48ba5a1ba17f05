"""What the analysis knows of a value: a small tree of taints and marks, with children by constant key."""

from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from typing import Final, TypeAlias

from msgspec import Struct

from evalproctor.audit.flow.facts import Place
from evalproctor.audit.flow.taints import POOLED, Taint, Taints, distinct, merge
from evalproctor.syntax.ir import Scalar

QUESTION: Final = 1 << 0
ANSWER: Final = 1 << 1
"""A model's reply, or a prediction."""
JUDGING: Final = 1 << 2
"""Text that asks for a grade."""
PROMPT_PATH: Final = 1 << 3
TRAINING: Final = 1 << 4
LOADED: Final = 1 << 5
"""Read from a data file."""
DATASET: Final = 1 << 6
"""Read from the benchmark itself, or naming it."""
RECORD: Final = 1 << 7
"""One whole case."""
GOLD_PARENT: Final = 1 << 8
"""Under the key that holds a nested gold field."""
AUTHORED: Final = 1 << 9
"""Written out in the source."""
ID_LIKE: Final = 1 << 10
FILLED: Final = 1 << 11
"""A container that gains entries at run time."""
OPTION: Final = 1 << 12
"""A setting. Its constant is only the default."""
MODEL: Final = 1 << 13
PATTERN: Final = 1 << 14
ORACLE_WORD: Final = 1 << 15
ASKED: Final = 1 << 16
"""A record whose question the code reads."""
DEV_SPLIT: Final = 1 << 17
"""From a development split, which one harness scores and the next takes its worked examples from."""
TEST_SPLIT: Final = 1 << 18

SPLITS: Final = DEV_SPLIT | TEST_SPLIT
GRADE: Final = 1 << 19
"""A judge's reply."""
MAKES_TESTS: Final = 1 << 20
"""Text that asks for inputs to test a function with, as the builders of a benchmark do."""

CONTENT: Final = QUESTION | ANSWER | GRADE | JUDGING | MAKES_TESTS | PROMPT_PATH | TRAINING | DATASET | SPLITS
"""The marks that stay with text when it is cut or combined."""
_INHERITED: Final = CONTENT | LOADED | OPTION

KEYS: Final = "<keys>"
"""The child that stands for a table's computed keys."""
TEMPLATE: Final = "<template>"
"""The child of a chain that holds the prompt at its head."""
_DEEPEST: Final = 5
_WIDEST: Final = 64
_MOST_REFS: Final = 12


class Unknown(Enum):
    CONSTANT = 0


UNKNOWN: Final = Unknown.CONSTANT
Key: TypeAlias = str | int
Fields: TypeAlias = tuple[tuple[Key, "Value"], ...]


class Value(Struct, frozen=True, cache_hash=True):
    """Build one with `make`, which fills in the last three fields."""

    taints: Taints = ()
    marks: int = 0
    fields: Fields = ()
    item: "Value | None" = None
    refs: tuple[Hashable, ...] = ()
    """The functions, classes, instances and modules that it may be."""
    const: Scalar | Unknown = UNKNOWN
    all_taints: Taints = ()
    all_marks: int = 0
    depth: int = 0

    def child(self, key: Key) -> "Value | None":
        for name, value in self.fields:
            if name == key:
                return value
        return None

    @property
    def text(self) -> str | None:
        return self.const if isinstance(self.const, str) else None

    @property
    def has_gold(self) -> bool:
        return any(taint.is_gold_value for taint in self.all_taints)

    @property
    def is_authored(self) -> bool:
        if self.marks & (FILLED | OPTION):
            return False
        return bool(self.marks & AUTHORED or (self.item and self.item.is_authored))


NOTHING: Final = Value()


def make(
    taints: Taints = (),
    marks: int = 0,
    fields: Fields = (),
    item: Value | None = None,
    refs: tuple[Hashable, ...] = (),
    const: Scalar | Unknown = UNKNOWN,
) -> Value:
    if not fields and item is None:
        return Value(taints, marks, (), None, refs, const, taints, marks, 0)
    if len(fields) > _WIDEST:
        fields = tuple(sorted(fields, key=lambda pair: not pair[1].all_taints)[:_WIDEST])
    all_taints, all_marks, depth = taints, marks, 0
    for _, child in fields if item is None else (*fields, (0, item)):
        all_marks |= child.all_marks
        if child.all_taints:
            all_taints = merge(all_taints, child.all_taints)
        if child.depth > depth:
            depth = child.depth
    value = Value(taints, marks, fields, item, refs, const, all_taints, all_marks, depth + 1)
    return _cut(value, _DEEPEST) if depth >= _DEEPEST else value


def _cut(value: Value, depth: int) -> Value:
    """Forgets what lies too deep. Smearing it over its parent would accuse the siblings."""
    if value.depth <= depth:
        return value
    if depth == 0:
        return make(value.taints, value.marks, refs=value.refs)
    fields = tuple((key, _cut(child, depth - 1)) for key, child in value.fields)
    return make(value.taints, value.marks, fields, value.item and _cut(value.item, depth - 1), value.refs)


def join(first: Value, second: Value) -> Value:
    """What may be either. It is `first` itself when `second` adds nothing."""
    if first is second:
        return first
    taints, marks = merge(first.taints, second.taints), first.marks | second.marks
    const = first.const if first.const == second.const else UNKNOWN
    item = either(first.item, second.item)
    refs = first.refs
    if second.refs and second.refs != refs and len(refs) < _MOST_REFS:
        more = tuple(ref for ref in second.refs if ref not in refs)
        refs = (refs + more)[:_MOST_REFS] if more else refs
    fields = _join_fields(first.fields, second.fields)
    same = taints is first.taints and marks == first.marks and const is first.const
    if same and item is first.item and refs is first.refs and fields is first.fields:
        return first
    joined = make(taints, marks, fields, item, refs, const)
    # The caps on depth and width may have undone the change.
    return first if (joined.depth >= _DEEPEST or len(fields) > _WIDEST) and joined == first else joined


def _join_fields(first: Fields, second: Fields) -> Fields:
    if not second or first is second:
        return first
    if not first:
        return second
    fields, changed = dict(first), False
    for key, value in second:
        old = fields.get(key)
        fields[key] = new = value if old is None else join(old, value)
        changed = changed or new is not old
    return tuple(fields.items()) if changed else first


def either(first: Value | None, second: Value | None) -> Value | None:
    if first is None or second is None:
        return first or second
    return join(first, second)


def join_all(values: Iterable[Value]) -> Value:
    joined = None
    for value in values:
        joined = value if joined is None else join(joined, value)
    return joined or NOTHING


def add(value: Value, taints: Taints = (), marks: int = 0) -> Value:
    merged = merge(value.taints, taints)
    if merged is value.taints and value.marks & marks == marks:
        return value
    return make(merged, value.marks | marks, value.fields, value.item, value.refs, value.const)


def with_root(value: Value, taints: Taints, marks: int) -> Value:
    return make(taints, marks, value.fields, value.item, value.refs, value.const)


def with_const(value: Value, const: Scalar | Unknown) -> Value:
    return make(value.taints, value.marks, value.fields, value.item, value.refs, const)


def with_child(value: Value, key: Key, child: Value) -> Value:
    fields = tuple({**dict(value.fields), key: child}.items())
    return make(value.taints, value.marks, fields, value.item, value.refs)


def with_item(value: Value, item: Value) -> Value:
    marks = value.marks if item.marks & AUTHORED else value.marks | FILLED
    return make(value.taints, marks, value.fields, either(value.item, item), value.refs)


def sequence(item: Value) -> Value:
    return make(item=item)


def pair(*parts: Value) -> Value:
    return make(fields=tuple(enumerate(parts)))


def retaint(value: Value, change: Callable[[Taint], Taint | None]) -> Value:
    """Changes or drops every taint in the tree."""
    if not value.all_taints:
        return value
    taints = distinct(new for taint in value.taints if (new := change(taint)))
    fields = tuple((key, retaint(child, change)) for key, child in value.fields)
    return make(
        taints, value.marks, fields, value.item and retaint(value.item, change), value.refs, value.const
    )


def retraced(value: Value, place: Place, note: str) -> Value:
    """Adds a step to every trail. The result equals the value, so nothing needs merging again."""
    moved: dict[int, Taint] = {}

    def step(taints: Taints) -> Taints:
        for taint in taints:
            if id(taint) not in moved:
                moved[id(taint)] = taint.via(place, note)
        return tuple([moved[id(taint)] for taint in taints])

    def visit(old: Value) -> Value:
        if not old.all_taints:
            return old
        own = step(old.taints)
        if not old.depth:
            return Value(own, old.marks, (), None, old.refs, old.const, own, old.all_marks, 0)
        fields = tuple([(key, visit(child)) for key, child in old.fields])
        item, every = old.item and visit(old.item), step(old.all_taints)
        return Value(own, old.marks, fields, item, old.refs, old.const, every, old.all_marks, old.depth)

    return visit(value)


def flatten(*values: Value) -> Value:
    """Text made of the whole of each value."""
    taints: Taints = ()
    marks = 0
    for value in values:
        taints = merge(taints, value.all_taints)
        marks |= value.all_marks & CONTENT
    return make(taints, marks) if taints or marks else NOTHING


def inherit(child: Value | None, owner: Value) -> Value:
    """A part of `owner`: what is known of the part, and what holds for the whole."""
    return add(child or NOTHING, owner.taints, owner.marks & _INHERITED)


def element(container: Value, *, stays_pooled: bool = False) -> Value:
    """Any one member of a sequence. Taken out alone, it is no longer one of many worked examples."""
    member = container.item
    for key, child in container.fields:
        if isinstance(key, int):
            member = either(member, child)
    if member and not stays_pooled and any(taint.flags & POOLED for taint in member.all_taints):
        member = retaint(member, lambda taint: taint.without(POOLED))
    return add(inherit(member, container), marks=container.marks & GOLD_PARENT)


def table_values(table: Value) -> Value:
    """Any one value of a table."""
    members = [child for key, child in table.fields if key != KEYS]
    return inherit(join_all([*members, table.item] if table.item else members), table)


def table_keys(table: Value) -> Value:
    """Any one key of a table."""
    written = table.marks & (AUTHORED | ID_LIKE) if table.is_authored else 0
    if table.taints and not is_table(table):  # The keys of what an unseen scorer returns name its metrics.
        table = make(tuple(taint for taint in table.taints if taint.influence != "verdict"), table.marks)
    return add(inherit(table.child(KEYS), table), marks=written)


def is_table(value: Value) -> bool:
    return any(isinstance(key, str) for key, _ in value.fields)


def holds_tables(value: Value) -> bool:
    return is_table(value) or (value.item is not None and is_table(value.item))


def iterate(container: Value) -> Value:
    """What a loop gets: a sequence's members, or a table's keys."""
    return table_keys(container) if is_table(container) else element(container)
