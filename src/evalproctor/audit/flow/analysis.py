"""Runs the flow analysis over a program."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice

from evalproctor.audit.flow.catalog import Catalog
from evalproctor.audit.flow.conclusions import conclude
from evalproctor.audit.flow.facts import FlowFacts, Place
from evalproctor.audit.flow.interpreter import Interpreter
from evalproctor.audit.flow.kept import kept_facts
from evalproctor.audit.flow.program import Program
from evalproctor.audit.flow.reach import CONTEXT, Reach, is_key_or_call
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Hit, Notes
from evalproctor.audit.flow.vocabulary import Vocabulary
from evalproctor.audit.source import SourceFile
from evalproctor.benchmark.model import Benchmark
from evalproctor.core.findings import Unchecked
from evalproctor.core.policy import AuditPolicy

_STACK_FRAMES = 30_000
WHOLE_UP_TO = 2_000_000
"""Characters of code. A smaller program is analysed whole, which is slower but has fewer bounds."""
_MOST_WORK = 20_000
"""Bodies run, after which the part that is analysed grows no further."""
_MOST_SINK_CANDIDATES = 64
_SINK_BATCH = 8


def is_analysed_whole(files: Sequence[SourceFile], policy: AuditPolicy) -> bool:
    size = sum(len(file.text) for file in files if file.language and not file.is_unit_test)
    return policy.exhaustive or size <= WHOLE_UP_TO


def start_analysis(
    files: Sequence[SourceFile], benchmark: Benchmark, policy: AuditPolicy
) -> Callable[[], FlowFacts]:
    """Gives the function that waits for the result."""
    analysis, is_whole = _Analysis(Program(files), benchmark, policy), is_analysed_whole(files, policy)

    def analyse() -> FlowFacts:
        with _deep_stack():
            return analysis.whole() if is_whole else analysis.sliced()

    wait = kept_facts(analysis.program, analysis.settings, analyse, is_slow=not is_whole)
    if is_whole:
        return wait
    return lambda: replace(wait(), replies_near=_Replies(files, benchmark, policy).near)


class _Analysis:
    def __init__(self, program: Program, benchmark: Benchmark, policy: AuditPolicy) -> None:
        self.program, self._policy = program, policy
        self._catalog = Catalog(policy)
        self._vocabulary = Vocabulary(benchmark, self._catalog)
        self.settings = [policy, dict(vars(self._vocabulary), _literals=None), WHOLE_UP_TO]

    @cached_property
    def _entry_points(self) -> list[Scope]:
        return [scope for entry in self._policy.entry_points for scope in entry_point(self.program, entry)]

    def _interpreter(self, reach: Reach | None) -> Interpreter:
        focus = reach.focus if reach else None
        return Interpreter(self.program, self._catalog, self._vocabulary, set(self._entry_points), focus)

    def whole(self) -> FlowFacts:
        interpreter = self._interpreter(None)
        return _facts(interpreter.run(self.program.open_all()), interpreter.notes)

    def sliced(self) -> FlowFacts:
        reach = Reach(self.program, self._vocabulary)
        reach.add_sources(self._catalog)
        reach.add_framework_code(self._catalog)
        reach.add(self._entry_points, CONTEXT)
        first = len(reach.focus.units)
        interpreter, hits, ran = self._explore(reach)
        # A run that guessed at callers, which were found later, can only have seen too much.
        if len(ran) > first and conclude(hits, interpreter.notes):
            interpreter, hits, ran = self._explore(reach)
        facts = _facts(hits, interpreter.notes)
        facts.unchecked += [
            Unchecked(file.path, "the dataset's fields spread too far to follow them into all of it")
            for file in dict.fromkeys(unit.file for unit in reach.focus.units if unit not in ran)
        ]
        facts.unchecked += [
            Unchecked(cls.file.path, f"`{cls.name}.{name}` is read in too many places to follow them all")
            for cls, name in reach.crowded
        ]
        facts.sinks = facts.sinks or self._sinks_elsewhere()
        return facts

    def _explore(self, reach: Reach) -> tuple[Interpreter, list[Hit], set[Scope]]:
        """Runs the chosen code afresh, and all that this shows to be concerned. Gives the units that ran."""
        interpreter = self._interpreter(reach)
        while True:
            hits, ran = interpreter.run(reach.scopes()), set(reach.focus.units)
            if not reach.grow(interpreter.cells) or reach.focus.work > _MOST_WORK:
                return interpreter, hits, ran

    def _sinks_elsewhere(self) -> int:
        """Tells a project whose sinks no source reaches from one in which we can see no sink."""
        reach, catalog = Reach(self.program, self._vocabulary), self._catalog
        interpreter = self._interpreter(reach)
        calls = [name.rpartition(".")[2] for name in catalog.model_calls.names]
        words = [
            *catalog.model_calls.names,
            *sorted(catalog.prediction_fields),
            *calls,
            *sorted(catalog.model_verbs),
        ]
        self.program.names.search(words)
        uses = (use for word in words for use in self.program.names.uses(word) if is_key_or_call(use))
        while len(reach.focus.units) < _MOST_SINK_CANDIDATES and (batch := list(islice(uses, _SINK_BATCH))):
            reach.add(reach.units_of(batch), 0)
            interpreter.run(reach.scopes())
            if interpreter.notes.sinks:
                break
        return len(interpreter.notes.sinks)

    def replies_in(self, units: Sequence[Scope]) -> set[Place]:
        reach = Reach(self.program, self._vocabulary)
        reach.add(units, CONTEXT)
        interpreter = self._interpreter(reach)
        interpreter.run(reach.scopes())
        return interpreter.notes.reply_places


class _Replies:
    """Finds a model's replies around the places that a rule asks about, apart from the kept analysis."""

    def __init__(self, files: Sequence[SourceFile], benchmark: Benchmark, policy: AuditPolicy) -> None:
        self._start = cache(lambda: _Analysis(Program(files), benchmark, policy))
        self._found: dict[tuple[Scope, ...], set[Place]] = {}

    def near(self, place: Place) -> set[Place]:
        analysis = self._start()
        if place.file not in analysis.program.names.position:
            return set()
        with _deep_stack():
            units = tuple(analysis.program.module(place.file).units_at(place.at[0]))
            if units not in self._found:
                self._found[units] = analysis.replies_in(units)
        return self._found[units]


def _facts(hits: list[Hit], notes: Notes) -> FlowFacts:
    gaps = (
        (notes.given_up, "is reached in too many ways to follow them all"),
        (notes.overflowed, "mixes too many reads of the dataset's fields to follow them all"),
    )
    unchecked = [
        Unchecked(scope.file.path, f"`{scope.name or 'the module'}` {reason}")
        for scopes, reason in gaps
        for scope in scopes
    ]
    unchecked += [
        Unchecked(read.file.path, f"the field read on line {read.at[0]} spreads too far to follow everywhere")
        for read in notes.spread
    ]
    return FlowFacts(
        conclude(hits, notes),
        len(notes.sources),
        len(notes.sinks),
        unchecked,
        notes.question_places,
        notes.reply_places,
    )


def entry_point(program: Program, entry: str) -> list[Scope]:
    """The functions that `path/to/file.py:name` or `package.module:Class.method` names."""
    module, _, name = entry.rpartition(":")
    endings = (f"/{module}", f"/{module.replace('.', '/')}.py", f"/{module.replace('.', '/')}/__init__.py")
    return [
        scope
        for file in program.files
        if f"/{file.project_path}".endswith(endings)
        for scope in program.module(file).with_all_inner()
        if (f"{scope.owner.name}.{scope.name}" if scope.owner else scope.name) == name
    ]


@contextmanager
def _deep_stack() -> Iterator[None]:
    """Following a call costs a dozen of our own frames."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
