"""Runs a body of statements, keeping track of which decisions each one depends on."""

from collections.abc import Callable
from typing import Any

from evalproctor.audit.flow import decisions, memory, sinks, taints, values
from evalproctor.audit.flow.expressions import evaluate, live_branches, operate
from evalproctor.audit.flow.scopes import bound_names
from evalproctor.audit.flow.state import Frame, Loop
from evalproctor.audit.flow.taints import Taints, merge
from evalproctor.audit.flow.values import NOTHING, UNKNOWN, Value, either, join
from evalproctor.syntax import ir

_DEEPEST_REPEATED_LOOP = 3


def run(frame: Frame, body: list[ir.Stmt], *, ends_a_loop: bool = False) -> bool:
    """Whether the end of the body can be reached."""
    for statement in body:
        if isinstance(statement, ir.If):
            goes_on = _if(frame, statement, ends_a_loop=ends_a_loop and statement is body[-1])
        else:
            runner = _RUNNERS.get(type(statement))
            goes_on = runner is None or runner(frame, statement)
        if not goes_on:
            return False
    return True


def _assign(frame: Frame, node: ir.Assign) -> bool:
    if node.value is None:
        if isinstance(frame.scope.node, ir.Class):
            declared = memory.annotated(frame, frame.scope.parent or frame.scope, node.annotation)
            if declared is not NOTHING:
                memory.store(frame, node.targets[0], declared)
        return True
    value = evaluate(frame, node.value)
    if node.operator:
        old = evaluate(frame, node.targets[0])
        is_tally = isinstance(old.const, int | float) or isinstance(value.const, int | float)
        if is_tally and not isinstance(node.targets[0], ir.Name):
            value = NOTHING
        elif not is_tally:
            value = decisions.controlled(frame, value, gathered=True)
        value = operate(frame, node.at, node.operator, [old, value])
        if is_tally:
            value = values.with_const(value, UNKNOWN)
    else:
        if node.annotation and not value.refs and not value.depth:
            value = (
                join(value, typed)
                if (typed := memory.annotated(frame, frame.scope, node.annotation)).refs
                else value
            )
        if frame.control:
            value = _chosen(frame, node.value, value)
            if isinstance(target := node.targets[0], ir.Name):
                sinks.rewrites(frame, node.at, frame.variables.get(target.id, NOTHING), value)
    value = memory.traced(frame, node.at, decisions.controlled(frame, value), "keeps it")
    for target in node.targets:
        memory.store(frame, target, value, in_place=bool(node.operator and value.depth))
    return True


def _chosen(frame: Frame, expr: ir.Expr, value: Value) -> Value:
    """An answer passed on unchanged under a verdict was picked by it; a scorer only tidies its one."""
    parts = expr.items if isinstance(expr, ir.Items) else [expr]
    if (
        frame.control
        and frame.loops
        and all(isinstance(part, ir.Name | ir.Index | ir.Attr) for part in parts)
    ):
        return decisions.picked(frame, expr.at, value, frame.control)
    return value


def _return(frame: Frame, node: ir.Return) -> bool:
    value = evaluate(frame, node.value) if node.value else frame.engine.vocabulary.literal(None)
    _leave_loops(frame, frame.loops)
    if frame.control or frame.optional:
        if not value.all_marks & values.ANSWER and not decisions.is_a_case(frame, value):
            value = values.add(
                value, taints.distinct(taint.without(taints.FILTERING) for taint in frame.control)
            )
        value = decisions.controlled(frame, _chosen(frame, node.value, value) if node.value else value)
    if value.marks & values.AUTHORED and not value.marks & values.ANSWER and not value.depth:
        place = frame.place(node.at)
        frame.fixed_returns += [(t, place) for t in value.taints if t.kind == "identity" and t.is_decision]
    frame.summary.result = either(frame.summary.result, memory.traced(frame, node.at, value, "returns it"))
    return False


def _jump(frame: Frame, node: ir.Jump) -> bool:
    if frame.loops:
        frame.loops[-1].left_with.append(dict(frame.variables))
        if node.kind == "break":
            _leave_loops(frame, frame.loops[-1:])
    return False


def _leave_loops(frame: Frame, loops: list[Loop]) -> None:
    verdicts = tuple(
        taint.flagged(taints.OPTIONAL) if frame.optional else taint
        for taint in frame.control
        if taint.influence == "verdict" and not taint.flags & taints.FILTERING
    )
    for loop in loops:
        loop.exits = merge(loop.exits, verdicts)


def _only_skips(body: list[ir.Stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ir.Return):
        return last.value is None or (isinstance(last.value, ir.Const) and last.value.value is None)
    return isinstance(last, ir.Jump | ir.Raise)


def _if(frame: Frame, node: ir.If, *, ends_a_loop: bool) -> bool:
    test = evaluate(frame, node.test)
    control = decisions.branch_on(frame, node.test, test)
    of_cases = bool(frame.loops) and frame.loops[-1].is_over_cases
    if control and ends_a_loop and not node.otherwise and not _only_skips(node.body):
        control = decisions.as_filter(frame, control, node.test.at, of_cases=of_cases)
    before, outer, was_optional = frame.variables, frame.control, frame.optional
    survivors: list[tuple[dict[str, Value], Taints, bool]] = []
    left: list[list[ir.Stmt]] = []
    for outcome, is_optional in live_branches(test):
        body = node.body if outcome else node.otherwise
        frame.variables, frame.optional = dict(before) if body else before, was_optional or is_optional
        frame.control = entered = merge(outer, control)
        if run(frame, body):
            survivors.append(
                (frame.variables, tuple(t for t in frame.control if t not in entered), is_optional)
            )
        else:
            left.append(body)
    frame.control, frame.optional = outer, was_optional
    if not survivors:
        frame.variables = before
        return False
    frame.variables = _merged([variables for variables, _, _ in survivors])
    for _, gained, _ in survivors:
        frame.control = merge(frame.control, gained)
    if left:
        # What follows an early exit depends on its test too.
        frame.optional = was_optional or (survivors[0][2] and not _only_skips(left[0]))
        if control and not isinstance(left[0][-1], ir.Raise):
            is_skip = _only_skips(left[0]) and not _answers(frame, control)
            frame.control = merge(
                frame.control,
                decisions.as_filter(frame, control, node.test.at, of_cases=of_cases) if is_skip else control,
            )
    return True


def _answers(frame: Frame, control: Taints) -> bool:
    """Whether the branch that leaves has dealt with the case in a way of its own."""
    return any(hit.sink != "skip" and hit.taint in control for hit in frame.summary.hits)


def _merged(states: list[dict[str, Value]]) -> dict[str, Value]:
    merged = states[0]
    for state in states[1:]:
        if state is merged:
            continue
        merged = dict(merged)
        for name, value in state.items():
            old = merged.get(name)
            if old is not value:
                merged[name] = value if old is None else join(old, value)
    return merged


def _loop(frame: Frame, node: ir.For | ir.While) -> bool:
    source = evaluate(frame, node.source) if isinstance(node, ir.For) else NOTHING
    source = memory.as_sequence(frame, source, node.at)
    member = values.iterate(source)
    outside = decisions.gold_at_hand(frame, source)
    is_over_cases = isinstance(node, ir.For) and _holds_cases(frame, node, member)
    before, outer, was_optional = frame.variables, frame.control, frame.optional
    frame.variables = _loosened(before, node)
    names = bound_names(node.target) if isinstance(node, ir.For) else []
    loop = Loop(is_over_cases, bool(names) and decisions.is_within_a_case(frame, names, source))
    frame.loops.append(loop)
    for _ in range(2 if len(frame.loops) <= _DEEPEST_REPEATED_LOOP else 1):
        start = frame.variables
        frame.variables, frame.control = dict(start), outer
        # A switch around the whole run is not an oracle mode.
        frame.optional = was_optional and not is_over_cases
        if isinstance(node, ir.For):
            memory.store(frame, node.target, member)
        else:
            control = decisions.branch_on(frame, node.test, evaluate(frame, node.test))
            frame.control = merge(outer, control)
            loop.exits = merge(loop.exits, tuple(taint for taint in control if taint.influence == "verdict"))
        if run(frame, node.body, ends_a_loop=True):
            loop.left_with.append(frame.variables)
        frame.variables = _merged([start, *loop.left_with])
        loop.left_with.clear()
        if not any(_has_grown(old, frame.variables.get(name, old)) for name, old in start.items()):
            break
    frame.loops.pop()
    frame.control, frame.optional = outer, was_optional
    if loop.model_call and not is_over_cases:
        for taint in loop.exits:
            frame.hit(
                taint.via(frame.place(node.at), "decides whether this loop tries again"),
                "model-call",
                loop.model_call,
            )
    for name, old in before.items() if isinstance(node, ir.For) else ():
        if (new := frame.variables.get(name, old)) is not old and new.all_taints:
            frame.variables[name] = decisions.pooled(new, outside)
    run(frame, node.otherwise)
    return True


def _holds_cases(frame: Frame, node: ir.For, member: Value) -> bool:
    record_keys = frame.engine.vocabulary.questions
    used = (frame.engine.program.keys_used(frame.scope, name) for name in bound_names(node.target))
    return (
        bool(member.all_marks & values.DATASET and not member.all_marks & values.ANSWER)
        or decisions.is_a_case(frame, member)
        or any(not record_keys.isdisjoint(keys) for keys in used)
    )


def _loosened(variables: dict[str, Value], loop: ir.Stmt) -> dict[str, Value]:
    """A flag that the loop sets is no constant inside it."""
    if not any(value.const is not UNKNOWN for value in variables.values()):
        return variables
    loosened = dict(variables)
    for name in _assigned(loop):
        if name in loosened and loosened[name].const is not UNKNOWN:
            loosened[name] = values.with_const(loosened[name], UNKNOWN)
    return loosened


def _assigned(statement: ir.Stmt) -> list[str]:
    if isinstance(statement, ir.Assign):
        return [name for target in statement.targets for name in bound_names(target)]
    if isinstance(statement, ir.Function | ir.Class):
        return []
    return [
        name for inner in ir.children(statement) if isinstance(inner, ir.Stmt) for name in _assigned(inner)
    ]


def _has_grown(old: Value, new: Value) -> bool:
    return new is not old and (
        taints.strength(new.all_taints) != taints.strength(old.all_taints)
        or bool(new.all_marks & ~old.all_marks & values.ANSWER)
    )


def _try(frame: Frame, node: ir.Try) -> bool:
    before, outer = dict(frame.variables), frame.control
    finishes = run(frame, node.body)
    survivors = [frame.variables] if finishes else []
    interrupted, control = _merged([before, frame.variables]), frame.control if survivors else outer
    for handler in node.handlers:
        frame.variables, frame.control = dict(interrupted), outer
        if run(frame, handler.body):
            survivors.append(frame.variables)
    frame.variables, frame.control = dict(_merged(survivors or [interrupted])), control
    return run(frame, node.final) and bool(survivors)


def _delete(frame: Frame, node: ir.Delete) -> bool:
    for target in node.targets:
        if isinstance(target, ir.Attr) or (isinstance(target, ir.Index) and ir.text_of(target.key)):
            memory.store(frame, target, frame.engine.vocabulary.literal(None))
    return True


def _evaluate(frame: Frame, expr: ir.Expr | None, goes_on: bool) -> bool:
    if expr:
        evaluate(frame, expr)
    return goes_on


_RUNNERS: dict[type, Callable[[Frame, Any], bool]] = {
    ir.Assign: _assign,
    ir.Evaluate: lambda frame, node: _evaluate(frame, node.value, True),
    ir.Assert: lambda frame, node: _evaluate(frame, node.test, True),
    ir.Raise: lambda frame, node: _evaluate(frame, node.value, False),
    ir.Return: _return,
    ir.Jump: _jump,
    ir.For: _loop,
    ir.While: _loop,
    ir.Try: _try,
    ir.Block: lambda frame, node: run(frame, node.body),
    ir.Delete: _delete,
}
