"""The ways in which code spells a test on a text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import TYPE_CHECKING

from evalproctor.audit.wording import operations
from evalproctor.audit.wording.patterns import split_alternatives
from evalproctor.audit.wording.predicates import (
    Match,
    Phrase,
    Predicate,
    all_of,
    any_of,
    asks_for_wording,
    negate,
)
from evalproctor.audit.wording.scopes import Scope, last_name, statements_in
from evalproctor.audit.wording.values import (
    Collection,
    Condition,
    Constant,
    Definition,
    Pattern,
    Shared,
    Unknown,
    Value,
    members,
    text_in,
)
from evalproctor.syntax import ir

if TYPE_CHECKING:
    from evalproctor.audit.wording.evaluation import Evaluator

_MAX_SUBSETS = 64
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_OPPOSITE = {"!=": "==", "not in": "in", "is not": "is", "<": ">=", "<=": ">"}


def truth_of(value: Value) -> Predicate:
    match value:
        case Condition():
            return value.predicate
        case Shared():
            return any_of(*value.tests)
        case Constant(value=bool()):
            return bool(value.value)
    return None


def _condition(predicate: Predicate) -> Condition | None:
    return None if predicate is None else Condition(predicate)


def _subject(value: Value, expr: ir.Expr, scope: Scope) -> Value:
    """A text that is only partly literal is searched like any other."""
    return Unknown(expr, scope) if isinstance(value, Constant) and value.has_gaps else value


def _leaves(value: Value, seen: set[int]) -> Iterator[Value]:
    """Each list is entered once, however many others hold it."""
    if (listed := members(value)) is None:
        yield value
    elif id(value) not in seen:
        seen.add(id(value))
        for item in listed:
            yield from _leaves(item, seen)


def _phrase(literal: Value, match: Match, subject: Value) -> Predicate:
    if not isinstance(subject, Unknown):
        return None
    if isinstance(literal, Pattern):
        literal, match = literal.source, "regex"
    if members(literal) is not None:
        return any_of(*(_phrase(item, match, subject) for item in _leaves(literal, set())))
    if not isinstance(literal, Constant) or not (text := text_in(literal)):
        return None
    texts = split_alternatives(text) if match == "regex" else [text]
    return any_of(*(Phrase(text, match, subject, literal.place) for text in texts))


def shared(left: Value, right: Value) -> Shared | None:
    """The intersection of a literal set with a text's words."""
    listed, words = (left, right) if isinstance(left, Collection) else (right, left)
    if isinstance(listed, Collection) and isinstance(words, Unknown):
        return Shared(tuple(_phrase(item, "word", words) for item in listed.items))
    return None


def _subset(listed: Value, words: Value) -> Predicate:
    found = shared(listed, words) if isinstance(listed, Collection) else None
    return all_of(*found.tests) if found else None


def from_operator(ev: Evaluator, expr: ir.Compare | ir.Logic | ir.Choice, scope: Scope) -> Value | None:
    if isinstance(expr, ir.Compare):
        operator, left, right = expr.operator, expr.left, expr.right
        if isinstance(left, ir.Const) and operator in _MIRRORED:
            operator, left, right = _MIRRORED[operator], right, left
        if operator in ("<=", "<") and (subset := _subset(ev.value(left, scope), ev.value(right, scope))):
            return Condition(subset)
        holds = _comparison(ev, _OPPOSITE.get(operator, operator), left, right, scope)
        return _condition(negate(holds) if operator in _OPPOSITE else holds)
    if isinstance(expr, ir.Choice):
        test, then, otherwise = (ev.truth(part, scope) for part in (expr.test, expr.then, expr.otherwise))
        if then is None and otherwise is None:
            return None
        return _condition(any_of(all_of(test, then), all_of(negate(test), otherwise)))
    parts = [ev.truth(operand, scope) for operand in expr.operands]
    if expr.operator == "not":
        return _condition(negate(parts[0]))
    return _condition(all_of(*parts) if expr.operator == "and" else any_of(*parts))


def _comparison(ev: Evaluator, operator: str, left: ir.Expr, right: ir.Expr, scope: Scope) -> Predicate:
    first, second = ev.value(left, scope), ev.value(right, scope)
    if operator == "in":
        return _phrase(first, "contains", _subject(second, right, scope)) or (
            _phrase(second, "equals", first) if members(second) else None
        )
    if isinstance(second, Constant) and not isinstance(second.value, str):
        return _against_number(ev, operator, left, first, second.value, scope)
    if operator == "==":
        match: Match = "contains" if isinstance(left, ir.Slice) else "equals"
        if members(first) or members(second):
            return None
        return _phrase(second, match, first) or _phrase(first, match, second)
    return _subset(second, first) if operator in (">=", ">") else None


def _against_number(
    ev: Evaluator, operator: str, left: ir.Expr, value: Value, number: float | None, scope: Scope
) -> Predicate:
    if number is None or isinstance(number, bool):
        return truth_of(value) if number else negate(truth_of(value))
    if (
        isinstance(left, ir.Call)
        and isinstance(left.callee, ir.Attr)
        and left.callee.name in operations.POSITIONS
        and left.args
    ):
        found = _phrase(ev.value(left.args[0], scope), "contains", ev.value(left.callee.owner, scope))
        return negate(found) if (operator, number) == ("==", -1) else found
    if (operator, number) == ("==", 0):
        return negate(truth_of(value))
    if isinstance(value, Shared) and 1 < (least := number + (operator == ">")) <= len(value.tests):
        subsets = islice(combinations(value.tests, int(least)), _MAX_SUBSETS)
        return any_of(*(all_of(*subset) for subset in subsets))
    return truth_of(value) if isinstance(value, Shared | Condition) else None


def from_call(ev: Evaluator, call: ir.Call, scope: Scope) -> Value | None:
    if not call.args:
        return None
    name = last_name(call.callee)
    if isinstance(call.callee, ir.Attr):
        return _from_method(ev, name, call.callee.owner, call.args, scope)
    if name in operations.TRUTH_CASTS:
        return _condition(ev.truth(call.args[0], scope))
    if name in operations.QUANTIFIERS or name in operations.COUNTERS:
        operand = ev.value(call.args[0], scope)
        if isinstance(operand, Collection) and name != "len":
            operand = Shared(tuple(map(truth_of, operand.items)))
        if not isinstance(operand, Shared) or not any(operand.tests):
            return None
        return operand if name in operations.COUNTERS else _quantified(name, operand.tests)
    return None


def _quantified(name: str, tests: Sequence[Predicate]) -> Condition | None:
    return _condition(all_of(*tests) if operations.QUANTIFIERS[name] == "all" else any_of(*tests))


def _from_method(ev: Evaluator, name: str, owner: ir.Expr, args: list[ir.Expr], scope: Scope) -> Value | None:
    def operand(expr: ir.Expr) -> Value:
        return _subject(ev.value(expr, scope), expr, scope)

    if name in operations.REGEX_TESTS:
        if last_name(owner).lstrip("_") in operations.REGEX_MODULES and len(args) > 1:
            return _condition(_phrase(operand(args[0]), "regex", operand(args[1])))
        for pattern, text in ((owner, args[0]), (args[0], owner)):
            if isinstance(compiled := operand(pattern), Pattern):
                return _condition(_phrase(compiled, "regex", operand(text)))
    elif match := operations.TEXT_TESTS.get(name):
        whole, part = operand(owner), operand(args[0])
        return _condition(_phrase(whole, "equals", part) if members(whole) else _phrase(part, match, whole))
    elif name == "issubset":
        return _condition(_subset(operand(owner), operand(args[0])))
    elif name == "issuperset":
        return _condition(_subset(operand(args[0]), operand(owner)))
    elif name in ("intersection", "isdisjoint") and (common := shared(operand(owner), operand(args[0]))):
        return common if name == "intersection" else _condition(negate(truth_of(common)))
    elif name in operations.QUANTIFIERS:
        listed, test = members(operand(owner)), operand(args[0])
        if listed and isinstance(test, Definition) and test.scope.params:
            turns = (test.scope.giving({test.scope.params[0].name: item}) for item in listed)
            return _quantified(name, [_returns(ev, turn.node.body, turn, False) for turn in turns])
    return None


def from_filter(ev: Evaluator, element: ir.Expr, tests: list[ir.Expr], turns: list[Scope]) -> Value | None:
    """`[word for word in LITERALS if word in text]`."""
    kept = [all_of(*(ev.truth(test, turn) for test in tests)) for turn in turns]
    if any(map(asks_for_wording, kept)):
        return Shared(tuple(kept))
    results = tuple(ev.truth(element, turn) for turn in turns)
    return Shared(results) if any(map(asks_for_wording, results)) else None


def from_loop_over_text(ev: Evaluator, loop: ir.Comprehension, scope: Scope) -> Value | None:
    """`word in LITERALS for word in text.split()`."""
    clause = loop.clauses[0]
    test = clause.conditions[0] if clause.conditions else loop.element
    if len(loop.clauses) > 1 or not isinstance(clause.target, ir.Name) or not isinstance(test, ir.Compare):
        return None
    found = ev.truth(test, scope.giving({clause.target.id: Unknown(clause.source, scope)}))
    parts = getattr(found, "parts", (found,))
    return Shared(
        tuple(replace(p, match="word") if isinstance(p, Phrase) and p.match == "equals" else p for p in parts)
    )


def result_of(ev: Evaluator, function: Scope) -> Value | None:
    """What a helper returns: its one value, or the condition under which it returns true."""
    body = function.node.body
    returned = [s.value for s in statements_in(body) if isinstance(s, ir.Return)]
    if len(returned) == 1 and isinstance(body[-1], ir.Return) and returned[0]:
        return ev.value(returned[0], function)
    if any(
        isinstance(v, ir.Compare | ir.Logic) or isinstance(getattr(v, "value", None), bool) for v in returned
    ):
        return _condition(_returns(ev, body, function, False))
    return None


def _returns(ev: Evaluator, body: Sequence[ir.Stmt], scope: Scope, afterwards: Predicate) -> Predicate:
    result = afterwards
    for statement in reversed(body):
        ev.step()
        if isinstance(statement, ir.Return):
            result = ev.truth(statement.value, scope) if statement.value else False
        elif isinstance(statement, ir.If) and _can_return(statement):
            test = ev.truth(statement.test, scope)
            # A nested test that falls through would repeat all that follows it.
            then = _returns(ev, statement.body, scope, result if isinstance(result, bool) else None)
            otherwise = _returns(ev, statement.otherwise, scope, result)
            if then is True or otherwise is True:
                result = any_of(test, otherwise) if then is True else any_of(negate(test), then)
            else:
                result = any_of(all_of(test, then), all_of(negate(test), otherwise))
        elif isinstance(statement, ir.For) and _can_return(statement):
            turns = ev.turns(statement.target, statement.source, scope) or [
                (Unknown(statement.source, scope), scope)
            ]
            each = [_returns(ev, statement.body, turn, result is not False) for _, turn in turns]
            result = any_of(*each) if result is False else all_of(*each, result)
        elif _can_return(statement):
            result = None
    return result


def _can_return(statement: ir.Stmt) -> bool:
    return any(isinstance(inner, ir.Return) for inner in statements_in([statement]))
