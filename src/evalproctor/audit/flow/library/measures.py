"""Calls that test, match and measure values."""

from evalproctor.audit.flow import decisions, taints, text, values
from evalproctor.audit.flow.library.registry import FUNCTIONS, METHODS, models
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.values import (
    NOTHING,
    UNKNOWN,
    Value,
    add,
    flatten,
    join_all,
    make,
    sequence,
)


@models(METHODS, "startswith endswith find rfind count")
def _affix(frame: Frame, call: Invocation, first: Value) -> Value | None:
    return decisions.compare(frame, call.at, "affix", first, call.args[0]) if call.args else None


@models(METHODS, "issubset issuperset isdisjoint")
def _overlap(frame: Frame, call: Invocation, first: Value) -> Value | None:
    return decisions.compare(frame, call.at, "in", first, call.args[0]) if call.args else None


@models(METHODS, "isin")
def _is_in(frame: Frame, call: Invocation, first: Value) -> Value:
    for taint in decisions.compare(frame, call.at, "in", first, join_all(call.args)).taints:
        decisions.as_filter(frame, (taint,), call.at, of_cases=True)
    return NOTHING


@models(METHODS, "index")
def _index(frame: Frame, call: Invocation, first: Value) -> Value:
    return make(flatten(*call.args).taints)


@models(FUNCTIONS, "compile")
def _compile(frame: Frame, call: Invocation, first: Value) -> Value:
    return add(text.same_text(first), marks=values.PATTERN)


@models(FUNCTIONS, "search match fullmatch findall finditer sub split fnmatch")
@models(METHODS, "search match fullmatch findall finditer sub")
def _regex(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if not first.marks & values.PATTERN and not call.name.startswith(("re.", "regex.", "fnmatch.")):
        return None
    args = call.args if first.marks & values.PATTERN and call.receiver is first else call.args[1:]
    if not args:
        return NOTHING
    if call.method == "fnmatch":
        return decisions.compare(frame, call.at, "affix", first, args[0])
    if call.method == "sub":
        return flatten(*args[:2])
    found = text.piece(args[0])
    if call.method in ("findall", "finditer", "split"):
        return sequence(found)
    tested = decisions.compare(frame, call.at, "affix", args[0], first)
    # A pattern that cuts a part out of every id is not a test of it.
    has_groups = _captures(first.text)
    return add(found, tuple(taint for taint in tested.taints if taint.kind == "gold" or not has_groups))


def _captures(pattern: str | None) -> bool:
    return pattern is not None and "(" in pattern.replace("(?:", "").replace("\\(", "") and "|" not in pattern


@models(FUNCTIONS, "len")
def _length(frame: Frame, call: Invocation, first: Value) -> Value:
    if not first.all_taints:
        return NOTHING
    # The size of gold is a hint. Gold that was read elsewhere may by now be a list with one entry a case.
    here = frame.place(call.at)
    sizes = tuple(
        taint.flagged(taints.GUESSED | taints.SIZE)
        for taint in first.all_taints
        if taint.is_gold_value and taint.origin.file is here.file and taint.origin.at[0] == here.at[0]
    )
    return make(taints.merge(decisions.truth(frame, call.at, first), sizes))


@models(FUNCTIONS, "SequenceMatcher")
def _similarity(frame: Frame, call: Invocation, first: Value) -> Value | None:
    return decisions.measure(frame, call.at, flatten(*call.inputs)) if decisions.meet(call.inputs) else None


@models(FUNCTIONS, "bool any all")
def _truth(frame: Frame, call: Invocation, first: Value) -> Value:
    const = bool(first.const) if first.const is not UNKNOWN and call.method == "bool" else UNKNOWN
    return make(decisions.truth(frame, call.at, first), first.marks & values.OPTION, const=const)


@models(FUNCTIONS, "int float abs round sum")
def _number(frame: Frame, call: Invocation, first: Value) -> Value:
    return text.same_text(first)


@models(FUNCTIONS, "mean average median stdev std")
@models(METHODS, "mean")
def _aggregate(frame: Frame, call: Invocation, first: Value) -> Value:
    return NOTHING
