"""Tests, lookups and branches: where a privileged field stops being data and starts to decide."""

import operator
import re
from collections.abc import Callable
from itertools import permutations
from typing import Any

from msgspec.structs import replace

from evalproctor.audit.flow import sinks, taints, values
from evalproctor.audit.flow.facts import Influence, Place
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Frame
from evalproctor.audit.flow.taints import Taint, Taints, distinct
from evalproctor.audit.flow.values import NOTHING, UNKNOWN, Value, add, make, retaint
from evalproctor.syntax import ir

_EQUALITIES: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "is": operator.eq,
    "!=": operator.ne,
    "is not": operator.ne,
}
_GRADE = re.compile(
    r"\b(?:yes|no|true|false|right|wrong|pass|fail|same|score|rating)\b|correct|equivalent|match|正确|^\W*\w\W*$",
    re.IGNORECASE,
)
_NAMES_A_PART = re.compile(r"(?!\.\w{1,7}$).*[^\W_]")


def compare(frame: Frame, at: ir.Span, sign: str, left: Value, right: Value) -> Value:
    """A comparison. `sign` may also be `affix`: `right` is then a prefix, a suffix or a pattern."""
    const, marks = _outcome(sign, left, right)
    if not left.all_taints and not right.all_taints:
        return make(marks=marks, const=const) if marks or const is not UNKNOWN else NOTHING
    objects = sum(bool(side.refs and side.fields) for side in (left, right))
    if objects == 2 or (objects and not meet([left, right])):
        # Finding or matching one of the project's objects does not test the gold that it carries.
        left, right = (make(v.taints, v.marks) if v.refs and v.fields else v for v in (left, right))
    is_membership = sign in ("in", "not in")
    if is_membership and values.is_table(right):
        right = make(right.taints, right.marks, item=values.table_keys(right))
    if any(side.const in (None, "") and not side.marks & values.OPTION for side in (left, right)):
        return make(distinct(t for t in (*left.taints, *right.taints) if t.is_decision), marks, const=const)
    place = frame.place(at)
    found: list[Taint] = []
    for side, other in ((left, right), (right, left)):
        if other.has_gold and not side.has_gold:
            sinks.graded(frame, side, place)
        is_affix = sign == "affix" or (is_membership and side is right and not (side.item or side.fields))
        is_listed = is_membership and side is left and other.text is None
        whole = {taint.origin for taint in side.all_taints if taint.is_gold_value}
        for taint in side.all_taints:
            if taint.influence == "test" and taint.origin in whole:
                continue  # Tidying gold tests its characters, which tells no more than the gold itself.
            if decided := _decide(frame, taint, side, other, place, is_affix=is_affix, is_listed=is_listed):
                found.append(decided)
    return make(distinct(found), marks, const=UNKNOWN if found else const)


def _outcome(sign: str, left: Value, right: Value) -> tuple[ir.Scalar | values.Unknown, int]:
    """The result where constants settle it, or a setting's defaults do."""
    option = (left.marks | right.marks) & values.OPTION
    oracle = (left.all_marks | right.all_marks) & values.ORACLE_WORD
    if option and any(side.text and not side.marks & values.OPTION for side in (left, right)):
        # One choice among several, such as a provider, is no opt-in unless it is named as one.
        truths = ("1", "true", "yes", "on", "0", "false")
        if not oracle and not any((side.text or "").lower() in truths for side in (left, right)):
            return UNKNOWN, 0
    if sign in _EQUALITIES and left.const is not UNKNOWN and right.const is not UNKNOWN:
        return _EQUALITIES[sign](left.const, right.const), option
    if sign in ("in", "not in") and left.marks & values.OPTION and left.const is not UNKNOWN:
        members = [child.const for _, child in right.fields]
        if members and (oracle or any(member in ("1", "true") for member in members)):
            return (left.const in members) == (sign == "in"), option
    return UNKNOWN, 0


def _decide(
    frame: Frame, taint: Taint, side: Value, other: Value, place: Place, *, is_affix: bool, is_listed: bool
) -> Taint | None:
    if taint.flags & taints.INFORMED:
        return sinks.read_as_grade(frame, taint, place) if _is_a_grade(other) else None
    if taint.influence != "value":
        return taint
    if taint.flags & taints.SIZE:
        return None
    if taint.kind == "gold":
        if other.all_marks & values.ANSWER or (side.all_marks & values.ANSWER and not other.has_gold):
            return taint.decide("verdict", place, "compares it with the model's answer")
        return taint.decide("test", place, "tests it")
    if not other.is_authored or taint.flags & taints.EMBEDDED or values.is_table(side):
        return None
    if is_listed and not values.element(other).is_authored:
        return None
    if taint.kind == "identity":
        if is_affix:
            if other.text is not None and not _NAMES_A_PART.match(other.text):
                return None
        elif not other.all_marks & values.ID_LIKE and not taint.flags & taints.PIECE:
            return None  # A sentinel such as "unknown".
    influence: Influence = "list" if is_listed and not taint.flags & taints.PIECE else "test"
    return taint.decide(
        influence, place, "looks for it in a fixed list" if influence == "list" else "tests it"
    )


def _is_a_grade(literal: Value) -> bool:
    """A solver's reply is tested too, but for fences and headers rather than for words such as `yes`."""
    return literal.is_authored and (literal.text is None or _GRADE.search(literal.text) is not None)


def lookup(frame: Frame, at: ir.Span, table: Value, key: Value) -> Taints:
    """What a computed key passes on to what it selects. An id that finds a case's data is no decision."""
    found = []
    ids = {taint.origin for taint in key.taints if taint.kind == "identity" and taint.influence == "value"}
    for taint in key.all_taints:
        # Tests that took an id apart, before it is looked up in a table that was filled at run time.
        if taint.flags & taints.SIZE or (taint.origin in ids and table.marks & values.FILLED):
            continue
        if taint.kind == "gold" or taint.influence != "value":
            found.append(taint)
        elif table.marks & values.AUTHORED and table.is_authored and not taint.flags & taints.EMBEDDED:
            found.append(taint.decide("lookup", frame.place(at), "looks it up in a fixed table"))
    return distinct(found)


def meet(inputs: list[Value]) -> bool:
    """Whether gold and an answer are given side by side, as they are to a scorer."""
    has_gold = any(value.has_gold for value in inputs)
    return has_gold and any(value.all_marks & values.ANSWER and not value.has_gold for value in inputs)


def measure(frame: Frame, at: ir.Span, value: Value) -> Value:
    """A figure computed from both gold and an answer is a score."""
    place = frame.place(at)
    scored = (
        taint.decide("verdict", place, "scores the model's answer with it") if taint.is_gold_value else taint
        for taint in value.all_taints
        if taint.is_gold_value or taint.is_decision
    )
    return make(distinct(scored))


def scored_by(function: Scope, call: Place, given: list[Value], result: Value) -> Value:
    """A scorer's own branches are innocent. Its verdicts become one, which the caller may go on to misuse."""
    first, _, last, _ = function.node.at
    texts = [value for value in given if not value.refs]
    is_scorer = any(one.has_gold and other.marks & values.ANSWER for one, other in permutations(texts, 2))
    misused = {taint.steered for value in given for taint in value.all_taints if taint.steered}

    def change(taint: Taint) -> Taint:
        made = taint.decided
        if taint.influence != "verdict" or taint.flags & taints.PICKED or made is None:
            return taint
        is_own = made.file is function.file and first <= made.at[0] <= last
        if is_own or (is_scorer and taint.steered not in misused):
            return replace(taint, decided=call, steered=None)
        return taint

    def visit(part: Value) -> Value:
        if not part.all_marks & values.ANSWER:
            return retaint(part, change)
        if not is_scorer or not part.fields or not part.all_taints:
            return part
        fields = tuple((key, visit(child)) for key, child in part.fields)
        own = part.taints if part.marks & values.ANSWER else distinct(map(change, part.taints))
        return make(own, part.marks, fields, part.item, part.refs, part.const)

    return visit(result)


def truth(frame: Frame, at: ir.Span, value: Value) -> Taints:
    """The decisions that a value's truth depends on. That a field is present decides nothing."""
    found = []
    for taint in (*value.taints, *(value.item.taints if value.item else ())):
        if taint.is_decision:
            found.append(taint.without(taints.FILTERING | taints.PICKED))
        elif taint.is_gold_value and taint.flags & taints.TELLING:
            found.append(taint.decide("test", frame.place(at), "tests it"))
    return distinct(found)


def branch_on(frame: Frame, test: ir.Expr, value: Value) -> Taints:
    if not value.all_taints:
        return ()
    place = frame.place(test.at)
    control = distinct(taint.steer(place) for taint in truth(frame, test.at, value))
    for taint in control:
        branches = frame.engine.notes.branches[taint.decided]
        branches[place] = min(taint.trail.length, branches.get(place, taint.trail.length))
    return control


def as_filter(frame: Frame, control: Taints, at: ir.Span, *, of_cases: bool) -> Taints:
    """The control left by a test that only skips work. A verdict that skips work still gates a retry."""
    for taint in control:
        is_direct = taint.decided is not None and taint.decided.at[0] == at[0]
        if taint.kind == "identity" and taint.influence == "list" and (of_cases or is_direct):
            frame.hit(taint, "skip", frame.place(at))
    return distinct(
        taint if taint.influence == "verdict" else taint.flagged(taints.FILTERING) for taint in control
    )


def is_a_case(frame: Frame, value: Value) -> bool:
    """Choosing among cases is resume, sharding or reporting. Choosing within one shapes its answer."""
    if value.all_marks & (values.RECORD | values.QUESTION):
        return True
    fields = frame.engine.vocabulary.fields
    return any(key in fields or child.has_gold for key, child in value.fields)


def is_within_a_case(frame: Frame, names: list[str], source: Value) -> bool:
    """Whether a loop walks the passages of a case at hand, though they have an id and a text as cases do."""
    if source.has_gold or source.all_marks & values.ANSWER:
        return False
    vocabulary, program = frame.engine.vocabulary, frame.engine.program
    keys = {key for name in names for key in program.keys_used(frame.scope, name)}
    classed = (vocabulary.fields[key] for key in keys if key in vocabulary.fields)
    if keys & vocabulary.questions or any(field.kind != "identity" or field.distinctive for field in classed):
        return False
    return any(loop.is_over_cases for loop in frame.loops) or any(
        name in vocabulary.questions or vocabulary.questions & program.keys_used(frame.scope, name)
        for name in frame.params
    )


def kept_by_gold(value: Value, control: Taints) -> Value:
    found = (t.flagged(taints.FILTERING) for t in control if t.kind == "gold" and t.influence == "test")
    return add(value, distinct(found))


def controlled(frame: Frame, value: Value, *, gathered: bool = False) -> Value:
    """A value that is stored or returned here, and so depends on the tests that led here."""
    if frame.optional:
        value = retaint(
            value, lambda taint: taint.flagged(taints.OPTIONAL) if taint.kind == "gold" else taint
        )
    if not frame.control:
        return value
    if gathered and frame.loops and frame.loops[-1].is_within_a_case and not frame.optional:
        value = kept_by_gold(value, frame.control)
    if not gathered:
        found = [taint for taint in frame.control if not taint.flags & taints.FILTERING]
    elif is_a_case(frame, value) and not value.marks & values.QUESTION:
        found = []
    else:
        found = [
            taint.flagged(taints.FILTERING)
            for taint in frame.control
            if not taint.flags & taints.FILTERING or (taint.kind == "gold" and not is_a_case(frame, value))
        ]
    if frame.optional:
        found = [taint.flagged(taints.OPTIONAL) if taint.kind == "gold" else taint for taint in found]
    return add(value, distinct(found))


def picked(frame: Frame, at: ir.Span, candidate: Value, control: Taints) -> Value:
    """One of several answers, chosen by `control`."""
    if not candidate.all_marks & values.ANSWER or is_a_case(frame, candidate):
        return candidate
    place = frame.place(at)
    picks = distinct(
        taint.steer(place).without(taints.FILTERING).flagged(taints.PICKED)
        for taint in control
        if taint.influence == "verdict"
    )
    return add(candidate, picks)


def pooled(value: Value, outside: set[Place]) -> Value:
    """Gold that a loop gathered together with its questions. `outside` are the reads made before the loop."""
    if not value.all_marks & values.QUESTION:
        return value
    return retaint(
        value, lambda t: t.flagged(taints.POOLED) if t.is_gold_value and t.origin not in outside else t
    )


def gold_at_hand(frame: Frame, looped_over: Value) -> set[Place]:
    """The reads of gold that belong to one case, rather than to a list of them."""
    origins = {taint.origin for taint in looped_over.taints}
    for value in frame.variables.values():
        if value.all_taints and not value.item:
            origins.update(taint.origin for taint in value.all_taints)
    return origins
