"""The state of the analysis: what is shared by the whole program, and what belongs to one call."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from evalproctor.audit.flow.catalog import Catalog
from evalproctor.audit.flow.facts import Place, SinkKind
from evalproctor.audit.flow.program import Program, Variable
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.taints import Taint, Taints, strength
from evalproctor.audit.flow.values import DATASET, RECORD, Value, either, join
from evalproctor.audit.flow.vocabulary import Vocabulary
from evalproctor.syntax import ir

Standing = Literal["solver", "unclear", "likely-judge"]
"""Whose model call a taint reached. The last two become the first if the reply is used as the prediction."""


class Hit(NamedTuple):
    taint: Taint
    sink: SinkKind
    place: Place
    standing: Standing = "solver"


class Instance(NamedTuple):
    cls: Scope
    made_at: Place | None = None
    """None for an instance that we did not see being made. It may be of any subclass."""


class Bound(NamedTuple):
    """A function with its first arguments given."""

    function: Hashable
    args: tuple[Value, ...]
    keywords: tuple[tuple[str, Value], ...] = ()


@dataclass(eq=False)
class Summary:
    """What one function does with one set of arguments."""

    scope: Scope
    result: Value | None = None
    changed_params: dict[str, Value] = field(default_factory=dict)
    model_call: Place | None = None
    """A call of the solver's model, made here or below."""
    written: dict[Hashable, None] = field(default_factory=dict)
    hits: dict[Hit, None] = field(default_factory=dict)
    callees: dict["Summary", None] = field(default_factory=dict)
    callers: set["Summary"] = field(default_factory=set)
    has_effects: bool = False
    """Whether it, or something below it, meets a sink or stores anything."""
    is_stale: bool = False
    slack: int = 0
    """How many calls deep it could follow code that has nothing to do with a source."""
    is_cut: bool = False
    """Whether it, or something below it, ran out of slack."""
    within: dict[Scope, int] = field(default_factory=dict)
    """The calls further out whose variables it can see, through a closure that it is or that it calls."""


class Cells:
    """Values that outlive a call: globals, attributes and environment variables. They only grow."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        self._readers: dict[Hashable, set[Summary]] = defaultdict(set)
        self.outdated: set[Summary] = set()
        self.must_redo: set[Summary] = set()
        """Those of the outdated that would now see another taint, or a case."""
        self.read_in: dict[Hashable, set[Scope]] = defaultdict(set)
        self.calls: dict[Scope, int] = {}
        """The functions that are running and have closures, each with a number for its kind of arguments.

        Each kind has cells of its own, or a helper that runs callbacks would mix up all its callers' data.
        """

    def read(self, key: Hashable, reader: Summary) -> Value | None:
        if (function := _function_of(key)) and function in self.calls:
            return either(self._read((key, self.calls[function]), reader), self._read((key, None), reader))
        return self._read(key, reader)

    def _read(self, key: Hashable, reader: Summary) -> Value | None:
        self._readers[key].add(reader)
        self.read_in[key].add(reader.scope)
        return self._values.get(key)

    def items(self) -> Iterable[tuple[Hashable, Value]]:
        return self._values.items()

    def write(self, key: Hashable, value: Value) -> None:
        if function := _function_of(key):
            self._write((key, self.calls.get(function)), value)
        self._write(key, value)

    def _write(self, key: Hashable, value: Value) -> None:
        old = self._values.get(key)
        self._values[key] = new = value if old is None else join(old, value)
        if new is not old and _outline(new) != _outline(old):
            readers = self._readers[key]
            self.outdated |= readers
            if new.all_taints or new.all_marks & (RECORD | DATASET):
                self.must_redo |= self._readers.pop(key)


def _function_of(key: Hashable) -> Scope | None:
    """The function whose variable a cell holds, for its closures."""
    variable = key[1] if type(key) is tuple and key[0] == "changed" else key
    if isinstance(variable, Variable) and isinstance(variable.scope.node, ir.Function):
        return variable.scope
    return None


def _outline(value: Value | None) -> Hashable:
    """What makes a change worth another pass."""
    if value is None:
        return (strength(()), 0, (), ())
    return (strength(value.all_taints), value.all_marks, value.refs, value.item.refs if value.item else ())


@dataclass
class Notes:
    """What was seen on the way, whichever call saw it."""

    sources: set[Place] = field(default_factory=set)
    sinks: set[Place] = field(default_factory=set)
    question_places: set[Place] = field(default_factory=set)
    reply_places: set[Place] = field(default_factory=set)
    own_answer_fields: set[str] = field(default_factory=set)
    """Keys under which the program stores its own answers."""
    branches: dict[Place | None, dict[Place, int]] = field(default_factory=lambda: defaultdict(dict))
    """For each decision, the branches that act on it and how many steps from the source each is."""
    given_up: dict[Scope, None] = field(default_factory=dict)
    overflowed: dict[Scope, None] = field(default_factory=dict)
    """Where a value would have held more taints than one may."""
    steps: dict[tuple[Place, bool], int] = field(default_factory=dict)
    """How often each read has been handed on, and whether as a guess."""
    effort: int = 0
    all_steps: list[int] = field(default_factory=lambda: [0, 0])
    spread: dict[Place, None] = field(default_factory=dict)
    """The reads that were handed on too often, and then followed no further."""


class Engine(Protocol):
    program: Program
    catalog: Catalog
    vocabulary: Vocabulary
    cells: Cells
    notes: Notes
    is_whole: bool
    """Whether every function is run, and every call followed."""

    def follows(self, function: Scope, params: dict[str, Value], caller: "Frame", call: "Invocation") -> bool:
        """False for a call that is too far from any source to be worth following."""

    def summarise(
        self, function: Scope, params: dict[str, Value], caller: "Frame", judging: bool
    ) -> Summary | None:
        """None when the call cannot be followed."""

    def load(self, scope: Scope) -> None:
        """Runs the body of a module or class, unless that has been done."""

    def evaluate(self, frame: "Frame", expr: ir.Expr) -> Value: ...

    def call(self, frame: "Frame", function: Hashable, args: list[Value], at: ir.Span) -> Value: ...


@dataclass
class Loop:
    is_over_cases: bool
    is_within_a_case: bool = False
    exits: Taints = ()
    """The verdicts that can end it early."""
    model_call: Place | None = None
    left_with: list[dict[str, Value]] = field(default_factory=list)
    """The variables at each `break` and `continue`."""


@dataclass(eq=False)
class Frame:
    engine: Engine
    scope: Scope
    summary: Summary
    variables: dict[str, Value] = field(default_factory=dict)
    params: set[str] = field(default_factory=set)
    """The parameters that still hold what the caller passed."""
    control: Taints = ()
    """The decisions on which this code's running depends."""
    optional: bool = False
    judging: bool = False
    has_read_a_source: bool = False
    loops: list[Loop] = field(default_factory=list)
    fixed_returns: list[tuple[Taint, Place]] = field(default_factory=list)
    """Literals returned on an id's say-so."""

    def place(self, at: ir.Span) -> Place:
        return Place(self.scope.file, at)

    def evaluate(self, expr: ir.Expr) -> Value:
        return self.engine.evaluate(self, expr)

    def meets_sink(self, place: Place) -> None:
        self.engine.notes.sinks.add(place)
        self.summary.has_effects = True

    def hit(self, taint: Taint, sink: SinkKind, place: Place, standing: Standing = "solver") -> None:
        self.summary.hits.setdefault(Hit(taint, sink, place, standing))


@dataclass
class Invocation:
    """A call, with its arguments evaluated."""

    at: ir.Span
    name: str
    """The callee's dotted name, with imports resolved where they can be."""
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    receiver: Value | None = None
    spread: Value | None = None
    """Whatever `*args` or `**keywords` may add, where the position or key is not known."""
    node: ir.Call | None = None

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def inputs(self) -> list[Value]:
        return [*self.args, *self.keywords.values(), *filter(None, [self.spread])]
