"""Runs the whole program on abstract values.

Each function is summarised once for each kind of arguments that it is given. Of the scopes to be run,
modules come first, then every function that nothing reached. Summaries that read a cell which has since
grown are redone.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from evalproctor.audit.flow import (
    calls,
    expressions,
    frameworks,
    memory,
    sinks,
    sources,
    statements,
    taints,
    values,
)
from evalproctor.audit.flow.catalog import Catalog, names_a_judge
from evalproctor.audit.flow.focus import Focus, is_sure
from evalproctor.audit.flow.program import Program, Variable, callers_first
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Cells, Frame, Hit, Instance, Invocation, Notes, Summary
from evalproctor.audit.flow.values import NOTHING, UNKNOWN, Value, make
from evalproctor.audit.flow.vocabulary import Vocabulary
from evalproctor.syntax import ir

_MOST_ROUNDS = 8
_DEEPEST_CALL = 48
_MOST_CLEAN_CONTEXTS = 3
_MOST_CONTEXTS = 96
_MOST_CALLS_IN_A_CLIENT = 24
"""Below a call that is named as a model's is. A vendored client runs to thousands."""


def _with_callees(roots: Iterable[Summary]) -> list[Summary]:
    reached = list(roots)
    seen = set(reached)
    for summary in reached:
        fresh = [callee for callee in summary.callees if callee not in seen]
        seen.update(fresh)
        reached += fresh
    return reached


class Interpreter:
    def __init__(
        self,
        program: Program,
        catalog: Catalog,
        vocabulary: Vocabulary,
        entry_points: set[Scope],
        focus: Focus | None = None,
    ) -> None:
        """Without a focus, every call is followed."""
        self._focus, self.is_whole = focus, focus is None
        self.program, self.catalog, self.vocabulary = program, catalog, vocabulary
        self.cells, self.notes = Cells(), Notes()
        self._entry_points = entry_points
        self._summaries: dict[Scope, dict[Hashable, Summary]] = defaultdict(dict)
        self._roots: dict[Scope, Summary] = {}
        self._running: list[Scope] = []
        self._kinds_of_call: dict[Hashable, int] = {}
        self._client_depth: int | None = None
        self._left_in_client = 0

    def run(self, scopes: Sequence[Scope]) -> list[Hit]:
        """May be called again with more scopes, and then does only the work that is new."""
        token = taints.on_overflow.set(
            lambda: self.notes.overflowed.update(dict.fromkeys(self._running[-1:]))
        )
        try:
            return list(self._settle(scopes))
        finally:
            taints.on_overflow.reset(token)

    def _settle(self, scopes: Sequence[Scope]) -> Iterator[Hit]:
        bodies = [scope for scope in scopes if not isinstance(scope.node, ir.Function)]
        functions = callers_first(scopes)
        for _ in range(_MOST_ROUNDS):
            for scope in bodies:
                self.load(scope)
            for scope in functions:
                if scope in self._roots or not self._summaries.get(scope) or self.catalog.hook(scope):
                    self.load(scope)
            if not (outdated := self._take_outdated()):
                break
            hits = list(self._hits())
            self._forget(outdated)
        else:
            yield from hits
            return
        yield from self._hits()

    def _hits(self) -> Iterator[Hit]:
        return (hit for summary in _with_callees(self._roots.values()) for hit in summary.hits)

    def _take_outdated(self) -> list[Summary]:
        """With a focus, code that is nowhere near a taint need not learn all that it could."""
        cells = self.cells
        outdated = cells.outdated
        if self._focus:
            near = (root for scope, root in self._roots.items() if scope.unit in self._focus.watched)
            outdated = outdated.intersection(_with_callees(near)) | cells.must_redo
        cells.outdated, cells.must_redo = cells.outdated - outdated, set()
        return [summary for summary in outdated if not summary.is_stale]

    def _forget(self, stack: list[Summary]) -> None:
        while stack:
            summary = stack.pop()
            if not summary.is_stale:
                summary.is_stale = True
                stack += summary.callers
        self._roots = {scope: summary for scope, summary in self._roots.items() if not summary.is_stale}
        for known in self._summaries.values():
            for key in [key for key, summary in known.items() if summary.is_stale]:
                del known[key]

    def load(self, scope: Scope) -> None:
        known = self._roots.get(scope)
        slack = self._focus.slack_of_root(scope) if self._focus else 0
        if known is None or (known.is_cut and known.slack < slack and scope not in self._running):
            self._roots[scope] = summary = Summary(scope, slack=slack)
            depth, client_depth, self._client_depth = len(self._running), self._client_depth, None
            try:
                self._execute(Frame(self, scope, summary), None)
            except RecursionError:
                for abandoned in self._running[depth:]:
                    self.cells.calls.pop(abandoned, None)
                del self._running[depth:]
                self.notes.given_up[scope] = None
            self._client_depth = client_depth

    def evaluate(self, frame: Frame, expr: ir.Expr) -> Value:
        return expressions.evaluate(frame, expr)

    def call(self, frame: Frame, function: Hashable, args: list[Value], at: ir.Span) -> Value:
        return calls.call_ref(frame, function, Invocation(at, "?", args)) or NOTHING

    def follows(self, function: Scope, params: dict[str, Value], caller: Frame, call: Invocation) -> bool:
        focus, depth = self._focus, len(self._running)
        if focus is None:
            return True
        if self._client_depth is None or depth <= self._client_depth:
            self._client_depth = depth if sinks.asks_a_model(caller, call) else None
            self._left_in_client = _MOST_CALLS_IN_A_CLIENT
            if self._client_depth is not None and caller.judging:
                # A client logs what it is sent, and its other callers would then seem to hold the gold.
                self._client_depth = None
                return False
        is_spent = self._client_depth is not None and self._left_in_client <= 0
        if (is_spent and function.unit not in focus.units) or focus.slack(function, params, caller) < 0:
            caller.summary.is_cut = True
            return False
        return True

    def summarise(
        self, function: Scope, params: dict[str, Value], caller: Frame, judging: bool
    ) -> Summary | None:
        known = self._summaries[function]
        slack = self._focus.slack(function, params, caller) if self._focus else 0
        is_tainted = any(value.all_taints for value in params.values())
        if not is_tainted:
            plain = self._outline if len(known) >= _MOST_CLEAN_CONTEXTS else self._plain
            params = {name: plain(value) for name, value in params.items()}
        key: Hashable = (judging, *params.items())
        calls = self.cells.calls
        while (summary := known.get(key)) and not summary.within.items() <= calls.items():
            key = key, *map(calls.get, summary.within)
        if summary is None or (summary.is_cut and summary.slack < slack and function not in self._running):
            if function in self._running:
                return None
            if len(known) >= _MOST_CONTEXTS or len(self._running) >= _DEEPEST_CALL:
                if is_tainted:
                    self.notes.given_up[function] = None
                return None
            summary = Summary(function, slack=slack)
            self._left_in_client -= 1
            self._execute(Frame(self, function, summary, judging=judging), params)
            known[key] = summary
        if summary.within:
            caller.summary.within |= {s: call for s, call in summary.within.items() if s is not caller.scope}
        summary.callers.add(caller.summary)
        caller.summary.callees[summary] = None
        caller.summary.has_effects |= summary.has_effects
        caller.summary.is_cut |= summary.is_cut
        if (
            summary.is_cut
            and is_sure(caller.control)
            and not summary.model_call
            and self._client_depth is None
        ):
            self.notes.given_up[function] = None
        return summary

    def _plain(self, value: Value) -> Value:
        """Drops a constant that cannot matter, so that calls which differ only in it share a summary."""
        text = value.text
        if text is None:
            return (
                NOTHING
                if isinstance(value.const, int | float) and not isinstance(value.const, bool)
                else value
            )
        vocabulary = self.vocabulary
        is_key = (
            text in vocabulary.fields
            or text in vocabulary.questions
            or (text.isupper() and text.isidentifier())
        )
        return value if is_key or "{" in text else make(marks=value.marks & ~values.ID_LIKE)

    def _outline(self, value: Value) -> Value:
        """For a function that is called in many ways: only what could lead to a source or a sink."""
        if value.text is not None and self._plain(value) is value and "{" not in value.text:
            return value
        refs = tuple(Instance(ref.cls) if isinstance(ref, Instance) else ref for ref in value.refs)
        marks = (
            value.marks & (values.LOADED | values.RECORD | values.MODEL) | value.all_marks & values.CONTENT
        )
        return make(marks=marks, refs=refs, const=value.const if isinstance(value.const, bool) else UNKNOWN)

    def _execute(self, frame: Frame, params: dict[str, Value] | None) -> None:
        scope, summary = frame.scope, frame.summary
        self._running.append(scope)
        if self._focus:
            self._focus.work += 1
        frame.judging = (
            frame.judging
            or names_a_judge(scope.name)
            or bool((hook := self.catalog.hook(scope)) and hook.scores)
            or names_a_judge(scope.owner.name if scope.owner else "")
        )
        if isinstance(scope.node, ir.Function):
            self._enter(summary, params)
            self._receive(frame, scope.node, params)
        if statements.run(frame, scope.node.body) and summary.result:
            summary.result = values.with_const(summary.result, UNKNOWN)
        self._running.pop()
        self.cells.calls.pop(scope, None)
        if self._focus:
            self._focus.observe(frame, params)
        result = summary.result
        if result is None:
            return
        place = frame.place(scope.node.at)
        frameworks.returned(frame, result, is_uncalled=params is None)
        if scope in self._entry_points:
            sinks.prediction(frame, place, result)
            summary.result = values.add(result, marks=values.ANSWER)
            summary.model_call = summary.model_call or place
        if result.marks & values.ANSWER and summary.model_call:
            for taint, returned_at in frame.fixed_returns:
                frame.hit(taint, "prediction", returned_at)
        if params is None:
            sinks.graded(frame, make(tuple(t for t in result.taints if t.is_decision), result.marks), place)
        if isinstance(scope.node, ir.Function) and not result.refs and not result.depth:
            typed = memory.annotated(frame, scope.parent or scope, scope.node.returns)
            summary.result = (
                summary.result if typed is NOTHING else values.join(summary.result or result, typed)
            )

    def _enter(self, summary: Summary, params: dict[str, Value] | None) -> None:
        scope, calls = summary.scope, self.cells.calls
        outer = scope.parent
        while outer:
            if outer in calls:
                summary.within[outer] = calls[outer]
            outer = outer.parent
        if scope.captured:
            kind = (scope, None if params is None else tuple(params.items()), *summary.within.values())
            calls[scope] = self._kinds_of_call.setdefault(kind, len(self._kinds_of_call))

    def _receive(self, frame: Frame, function: ir.Function, params: dict[str, Value] | None) -> None:
        scope = frame.scope
        frame.params = {param.name for param in function.params}
        for position, param in enumerate(function.params):
            value = params.get(param.name) if params else None
            if value is None and param.default:
                value = expressions.evaluate(frame, param.default)
                if params is None:
                    is_flag = isinstance(value.const, bool)
                    value = memory.as_setting(value) if is_flag else values.with_const(value, UNKNOWN)
            value = value or NOTHING
            if params is None:
                if position == 0 and scope.owner and not scope.is_decorated("staticmethod"):
                    value = make(
                        refs=(scope.owner if scope.is_decorated("classmethod") else Instance(scope.owner),)
                    )
                value = frameworks.received(frame, param, value)
            if not value.refs and not value.depth and value.const is UNKNOWN:
                value = values.join(value, memory.annotated(frame, scope.parent or scope, param.annotation))
            frame.variables[param.name] = value = sources.named_id(frame, param.name, value, param.at)
            if param.name in scope.captured:
                self.cells.write(Variable(scope, param.name), value)
