"""Calls that read and change dictionaries, attributes and data frames."""

from evalproctor.audit.flow import decisions, memory, sinks, values
from evalproctor.audit.flow.library.registry import FUNCTIONS, METHODS, change_receiver, models, receiver_name
from evalproctor.audit.flow.program import External
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.values import (
    NOTHING,
    UNKNOWN,
    Value,
    add,
    element,
    join,
    join_all,
    make,
    sequence,
)
from evalproctor.syntax import ir


@models(FUNCTIONS, "dict OrderedDict SimpleNamespace Namespace")
def _dict(frame: Frame, call: Invocation, first: Value) -> Value:
    table = join(first, call.spread) if call.spread else first
    if table.item and not values.is_table(table) and (entry := table.item.child(1)):
        keys = table.item.child(0) or NOTHING
        table = make(marks=table.marks, fields=((values.KEYS, keys),), item=entry)
    for key, value in call.keywords.items():
        table = values.with_child(table, key, value)
    return table


@models(FUNCTIONS, "replace evolve")
@models(METHODS, "_replace model_copy")
def _changed_copy(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if not values.is_table(first):
        return None
    changes = (
        call.keywords.get("update", NOTHING).fields if call.method == "model_copy" else call.keywords.items()
    )
    for key, value in changes:
        sinks.stored(frame, call.at, str(key), value)
        first = values.with_child(first, key, value)
    return first


@models(METHODS, "get pop setdefault")
def _get(frame: Frame, call: Invocation, first: Value) -> Value:
    if not call.args:
        return element(first)
    key, default = call.args[0], call.args[1] if len(call.args) > 1 else call.keywords.get("default")
    if memory.ENVIRONMENT in first.refs:
        if call.method == "setdefault" and default:
            memory.write_environment(frame, call.at, key.text, decisions.controlled(frame, default))
        return memory.read_environment(frame, call.at, key, default)
    found = memory.read_entry(frame, first, key, call.at, receiver_name(call))
    if call.method == "pop" and key.text is not None:
        change_receiver(
            frame, call, values.with_child(first, key.text, frame.engine.vocabulary.literal(None))
        )
    elif call.method == "setdefault" and default:
        stored = decisions.controlled(frame, join(found, default))
        change_receiver(frame, call, memory.with_entry(frame, call.at, first, key, stored))
    if default and isinstance(default.const, bool) and found is NOTHING:
        return memory.as_setting(default)
    return join(found, default) if default else values.with_const(found, UNKNOWN)


@models(METHODS, "set")
def _set(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if len(call.args) != 2 or call.args[0].text is None:
        return None
    stored = decisions.controlled(frame, call.args[1])
    return change_receiver(frame, call, memory.with_entry(frame, call.at, first, call.args[0], stored))


@models(FUNCTIONS, "getattr")
def _getattr(frame: Frame, call: Invocation, first: Value) -> Value:
    if len(call.args) < 2:
        return NOTHING
    name = call.args[1]
    if name.text is None or name.taints:
        if not first.marks & (values.LOADED | values.RECORD):
            sinks.loads_code(frame, call.at, name)
        return make(tuple(taint for taint in name.taints if taint.is_decision))
    base = ir.dotted_name(call.node.args[0]) if call.node else None
    found = memory.read_attribute(frame, first, name.text, call.at, base)
    return found if found.marks & values.OPTION else join_all([found, *call.args[2:]])


@models(FUNCTIONS, "setattr")
def _setattr(frame: Frame, call: Invocation, first: Value) -> Value:
    if call.node and len(call.args) == 3 and (name := call.args[1].text):
        memory.store(
            frame, ir.Attr(call.at, call.node.args[0], name), decisions.controlled(frame, call.args[2])
        )
    return NOTHING


@models(FUNCTIONS, "globals")
def _globals(frame: Frame, call: Invocation, first: Value) -> Value:
    return make(refs=(External("globals()"),))


@models(METHODS, "items")
def _items(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(values.pair(values.table_keys(first), values.table_values(first)))


@models(METHODS, "keys")
def _keys(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(values.table_keys(first))


@models(METHODS, "values")
def _values(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(values.table_values(first))


@models(METHODS, "update")
def _update(frame: Frame, call: Invocation, first: Value) -> Value:
    other = _dict(frame, call, call.args[0] if call.args else NOTHING) or NOTHING
    changed = first
    for key, child in other.fields:
        if isinstance(key, str) and key != values.KEYS:
            entry = decisions.controlled(frame, values.inherit(child, other))
            changed = memory.with_entry(frame, call.at, changed, make(const=key), entry)
    if not values.is_table(other) or other.item:
        changed = add(join(changed, other), marks=0 if other.is_authored else values.FILLED)
    return change_receiver(frame, call, changed)


@models(METHODS, "drop remove_columns")
def _drop_columns(frame: Frame, call: Invocation, first: Value) -> Value:
    named = call.keywords.get("columns") or call.keywords.get("column_names") or join_all(call.args[:1])
    columns = [name.text for name in (named, *(child for _, child in named.fields)) if name.text]
    if not columns:
        return first
    row = element(first)
    for column in columns:
        row = values.with_child(row, column, frame.engine.vocabulary.literal(None))
    rest = make(
        first.taints, first.marks, tuple(pair for pair in first.fields if pair[0] not in columns), row
    )
    return change_receiver(frame, call, rest) if call.keywords.get("inplace", NOTHING).const is True else rest
