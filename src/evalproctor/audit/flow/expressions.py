"""The value of each kind of expression."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

from evalproctor.audit.flow import calls, decisions, memory, sinks, sources, taints, text, values
from evalproctor.audit.flow.scopes import bound_names
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.taints import Taints
from evalproctor.audit.flow.values import NOTHING, UNKNOWN, Value, add, either, flatten, join, join_all, make
from evalproctor.syntax import ir

_LONGEST_TUPLE = 12
_WIDEST_RECORD = 48


def evaluate(frame: Frame, expr: ir.Expr) -> Value:
    value = _EVALUATORS[type(expr)](frame, expr)
    if value.marks & values.QUESTION:
        frame.engine.notes.question_places.add(frame.place(expr.at))
    if value.marks & (values.ANSWER | values.GRADE):
        frame.engine.notes.reply_places.add(frame.place(expr.at))
    return value


def _attribute(frame: Frame, node: ir.Attr) -> Value:
    owner = evaluate(frame, node.owner)
    if not owner.refs and not owner.child(node.name):
        if node.name in ("iloc", "loc", "values"):  # Views of a data frame.
            return owner
        if node.name in ("stem", "name") and owner.taints:  # Parts of a path.
            return make(owner.taints, owner.marks & values.CONTENT)
    value = memory.read_attribute(frame, owner, node.name, node.at, ir.dotted_name(node.owner))
    return sources.recognise(frame, name, value) if (name := ir.dotted_name(node)) else value


def _index(frame: Frame, node: ir.Index) -> Value:
    owner = evaluate(frame, node.owner)
    key = evaluate(frame, node.key)
    is_lookup = owner.refs and not owner.marks & values.RECORD and key.text is None
    if is_lookup and (found := memory.call_special(frame, owner, "__getitem__", [key], node.at)):
        return add(found, owner.taints)
    return memory.read_entry(frame, owner, key, node.at, ir.dotted_name(node.owner))


def _slice(frame: Frame, node: ir.Slice) -> Value:
    owner = evaluate(frame, node.owner)
    bounds = flatten(*(evaluate(frame, bound) for bound in node.bounds))
    if owner.depth:
        part = make(owner.taints, owner.marks, item=values.element(owner) if owner.fields else owner.item)
    else:
        part = add(text.piece(owner), marks=owner.marks & (values.LOADED | values.GOLD_PARENT))
    return add(part, tuple(taint for taint in bounds.taints if taint.is_decision))


def operate(frame: Frame, at: ir.Span, sign: str, operands: list[Value]) -> Value:
    first = operands[0]
    if sign == "%" and first.text is not None:
        given = [
            part
            for value in operands[1:]
            for part in ([c for _, c in value.fields] if value.child(0) else [value])
        ]
        return text.fill(frame, Invocation(at, "format", given), first)
    if sign in ("+", "|") and any(
        value.depth or value.marks & (values.LOADED | values.MODEL) == values.MODEL for value in operands
    ):
        if sign == "+":
            operands = [make(v.taints, v.marks, item=values.element(v, stays_pooled=True)) for v in operands]
        elif not first.depth and not first.marks & values.MODEL and join_all(operands).marks & values.MODEL:
            return values.with_child(join_all(operands), values.TEMPLATE, first)
        return _as_options(frame, join_all(operands))
    if sign in ("+", "/") and not any(isinstance(value.const, int | float) for value in operands):
        return text.combine(frame, at, operands)
    whole = flatten(*operands)
    if whole.has_gold and whole.marks & values.ANSWER:
        if not any(one.has_gold and two.all_marks & values.ANSWER for one, two in permutations(operands, 2)):
            # One operand holds both: it may be a figure of theirs, or any property of their holder.
            whole = values.retaint(whole, lambda t: t.flagged(taints.GUESSED) if t.is_gold_value else t)
        return decisions.measure(frame, at, whole)
    return add(
        whole, marks=first.marks & values.AUTHORED if all(value.is_authored for value in operands) else 0
    )


def _as_options(frame: Frame, sequence: Value, is_row_of_options: bool = False) -> Value:
    """Gold listed with its sibling fields, or listed where a function shuffles, is one option of several."""
    if not sequence.all_taints or sequence.all_marks & values.QUESTION:
        return sequence
    if not (is_row_of_options or frame.scope.shuffles) and "random" in frame.scope.mentions:
        return values.retaint(sequence, lambda t: t.flagged(taints.GUESSED) if t.is_gold_value else t)
    if not (is_row_of_options or frame.scope.shuffles) or values.is_table(values.element(sequence)):
        return sequence
    return values.retaint(sequence, lambda taint: None if taint.is_gold_value else taint)


def _logic(frame: Frame, node: ir.Logic) -> Value:
    if node.operator == "not":
        value = evaluate(frame, node.operands[0])
        const = UNKNOWN if value.const is UNKNOWN else not value.const
        return make(decisions.truth(frame, node.at, value), value.marks & values.OPTION, const=const)
    outer, settles = frame.control, node.operator == "or"
    operands: list[Value] = []
    for operand in node.operands:
        operands.append(value := evaluate(frame, operand))
        if live_branches(value) == [(settles, False)]:
            break
        if value.all_taints:
            frame.control = taints.merge(frame.control, decisions.branch_on(frame, operand, value))
    frame.control = outer
    result = operands[-1] if node.operator == "and" else join_all(operands)
    tested = [taint for value in operands[:-1] for taint in decisions.truth(frame, node.at, value)]
    marks, const = result.marks & ~values.OPTION, UNKNOWN
    known = [value for value in operands if value.const is not UNKNOWN]
    deciding = next((value for value in known if bool(value.const) is settles), None)
    if len(known) == len(operands) or (deciding and (not settles or isinstance(deciding.const, bool))):
        deciding = deciding or operands[-1]
        is_exact = not any(value.marks & values.OPTION for value in known)
        return make(
            taints.merge(result.taints, taints.distinct(tested)),
            marks | (0 if is_exact else values.OPTION),
            result.fields,
            result.item,
            result.refs,
            deciding.const,
        )
    return make(
        taints.merge(result.taints, taints.distinct(tested)),
        marks,
        result.fields,
        result.item,
        result.refs,
        const,
    )


def live_branches(test: Value) -> list[tuple[bool, bool]]:
    """Each outcome that a test can have, and whether it needs a setting to be changed."""
    if test.const is UNKNOWN or test.taints:
        return [(True, False), (False, False)]
    usual = bool(test.const)
    if test.marks & values.OPTION:
        return [(True, not usual), (False, usual)]
    return [(usual, False)]


def _choice(frame: Frame, node: ir.Choice) -> Value:
    test = evaluate(frame, node.test)
    control = decisions.branch_on(frame, node.test, test)
    outer, was_optional = frame.control, frame.optional
    frame.control = taints.merge(outer, control)
    results = []
    for outcome, is_optional in live_branches(test):
        frame.optional = was_optional or is_optional
        value = evaluate(frame, node.then if outcome else node.otherwise)
        results.append(decisions.controlled(frame, value) if is_optional else value)
    frame.control, frame.optional = outer, was_optional
    result = join_all(results)
    if control and all(value.all_marks & values.ANSWER for value in results):
        result = decisions.picked(frame, node.at, result, control)
    elif isinstance(node.test, ir.Compare) and node.test.operator in ("is", "is not"):
        # `score if score is not None else 0` is still the score, which nothing has acted on yet.
        passed = {taint.decided for taint in result.taints if taint.influence == "verdict"}
        control = tuple(taint for taint in control if taint.decided not in passed)
    return add(result, control)


def _items(frame: Frame, node: ir.Items) -> Value:
    members = [
        values.iterate(evaluate(frame, item.value)) if isinstance(item, ir.Spread) else evaluate(frame, item)
        for item in node.items
    ]
    if not members:
        return NOTHING
    marks = values.AUTHORED if all(member.is_authored for member in members) else 0
    has_positions = node.kind == "tuple" or (marks and all(member.const is not UNKNOWN for member in members))
    if (
        has_positions
        and len(members) <= _LONGEST_TUPLE
        and not any(isinstance(i, ir.Spread) for i in node.items)
    ):
        return make(marks=marks, fields=tuple(enumerate(members)))
    result = make(marks=marks, item=join_all(members))
    is_row_of_options = len(members) > 2 and all(isinstance(item, ir.Index | ir.Attr) for item in node.items)
    return _as_options(frame, result, is_row_of_options) if len(members) > 1 else result


def _table(frame: Frame, node: ir.Table) -> Value:
    fields: dict[values.Key, Value] = {}
    merged: Value | None = None
    item: Value | None = None
    marks = 0
    classed = frame.engine.vocabulary.fields
    keys = [ir.text_of(entry.key) for entry in node.entries]
    has_id = any(key == "id" or (key in classed and classed[key].kind == "identity") for key in keys if key)
    for entry in node.entries:
        value = evaluate(frame, entry.value)
        if entry.key is None:
            fields |= dict(value.fields)
            merged, item = either(merged, make(value.taints, value.marks)), either(item, value.item)
            continue
        key = evaluate(frame, entry.key)
        if key.marks & values.AUTHORED:
            marks |= values.AUTHORED | key.marks & values.ID_LIKE
        if key.text is not None and (len(node.entries) <= _WIDEST_RECORD or value.all_taints):
            sinks.stored(frame, entry.at, key.text, value, beside_an_id=has_id)
            fields[key.text] = memory.traced(frame, entry.at, value, f"stores it under `{key.text}`")
        else:
            item = either(item, value)
            fields[values.KEYS] = either(fields.get(values.KEYS), key) or key
    merged = merged or NOTHING
    return make(merged.taints, marks | merged.marks, tuple(fields.items()), item)


def _comprehension(frame: Frame, node: ir.Comprehension) -> Value:
    if (copy := _filtered_copy(frame, node)) is not None:
        return copy
    names = [name for clause in node.clauses for name in bound_names(clause.target)]
    hidden = {name: frame.variables[name] for name in names if name in frame.variables}
    outer, params = frame.control, set(frame.params)
    filters: Taints = ()
    outside = None
    for clause in node.clauses:
        source = memory.as_sequence(frame, evaluate(frame, clause.source), clause.source.at)
        outside = decisions.gold_at_hand(frame, source) if outside is None else outside
        memory.store(frame, clause.target, values.iterate(source))
        of_cases = bool(source.all_marks & (values.LOADED | values.RECORD))
        for condition in clause.conditions:
            control = decisions.branch_on(frame, condition, evaluate(frame, condition))
            filters = taints.merge(
                filters, decisions.as_filter(frame, control, condition.at, of_cases=of_cases)
            )
            frame.control = taints.merge(outer, filters)
    member = evaluate(frame, node.element)
    key = evaluate(frame, node.key) if node.key else None
    if filters:
        frame.control = taints.distinct(taint.flagged(taints.FILTERING) for taint in filters)
        member = decisions.controlled(frame, member, gathered=True)
        if not frame.optional and decisions.is_within_a_case(frame, names, source):
            member = decisions.kept_by_gold(member, filters)
    frame.control, frame.params = outer, params
    for name in names:
        frame.variables.pop(name, None)
    frame.variables |= hidden
    if key is None:
        return decisions.pooled(values.sequence(member), outside or set())
    marks = values.AUTHORED | key.marks & values.ID_LIKE if key.is_authored else values.FILLED
    return make(marks=marks, fields=((values.KEYS, key),), item=member)


def _filtered_copy(frame: Frame, node: ir.Comprehension) -> Value | None:
    """`{k: v for k, v in row.items() if ...}` is how gold is stripped, so it is taken to be gone."""
    clause = node.clauses[0] if len(node.clauses) == 1 else None
    if not clause or not node.key or bound_names(clause.target)[:1] != [ir.dotted_name(node.key)]:
        return None
    source = clause.source
    if not (
        isinstance(source, ir.Call) and isinstance(source.callee, ir.Attr) and source.callee.name == "items"
    ):
        return None
    table = evaluate(frame, source.callee.owner)
    if table.child(values.KEYS) or not isinstance(node.element, ir.Name):
        return None
    if not clause.conditions:
        return table
    gone = frame.engine.vocabulary.literal(None)
    fields = {key: gone if child.has_gold else child for key, child in table.fields}
    fields |= dict.fromkeys(frame.engine.vocabulary.gold_names if table.marks & values.LOADED else (), gone)
    return make(table.taints, table.marks, tuple(fields.items()))


def _bind(frame: Frame, node: ir.Bind) -> Value:
    value = evaluate(frame, node.value)
    memory.store(frame, node.target, decisions.controlled(frame, value))
    return value


def _yield(frame: Frame, node: ir.Yield) -> Value:
    member = decisions.controlled(frame, evaluate(frame, node.value), gathered=True)
    frame.summary.result = join(frame.summary.result or NOTHING, values.sequence(member))
    return NOTHING


def _lambda(frame: Frame, node: ir.Lambda) -> Value:
    scope = frame.scope.lambdas.get(node.at)
    return make(refs=(scope,)) if scope else NOTHING


_EVALUATORS: dict[type, Callable[[Frame, Any], Value]] = {
    ir.Const: lambda frame, node: frame.engine.vocabulary.literal(node.value),
    ir.Name: memory.read_name,
    ir.Attr: _attribute,
    ir.Index: _index,
    ir.Slice: _slice,
    ir.Spread: lambda frame, node: values.element(evaluate(frame, node.value)),
    ir.Call: calls.evaluate_call,
    ir.Template: lambda frame, node: text.combine(
        frame, node.at, [evaluate(frame, part) for part in node.parts]
    ),
    ir.Operation: lambda frame, node: operate(
        frame, node.at, node.operator, [evaluate(frame, part) for part in node.operands]
    ),
    ir.Compare: lambda frame, node: decisions.compare(
        frame, node.at, node.operator, evaluate(frame, node.left), evaluate(frame, node.right)
    ),
    ir.Logic: _logic,
    ir.Choice: _choice,
    ir.Items: _items,
    ir.Table: _table,
    ir.Comprehension: _comprehension,
    ir.Bind: _bind,
    ir.Yield: _yield,
    ir.Lambda: _lambda,
    ir.Opaque: lambda frame, node: flatten(*(evaluate(frame, part) for part in node.parts)),
}
