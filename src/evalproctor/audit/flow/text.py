"""Building and cutting strings."""

import re

from evalproctor.audit.flow import memory, sources, taints, values
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.taints import Taint
from evalproctor.audit.flow.values import UNKNOWN, Value, add, flatten, make, retaint
from evalproctor.syntax import ir

PLACEHOLDER = re.compile(r"[{$]\{?\s*(\w+)|%\((\w+)\)")
_LONGEST_AFFIX = 16


def combine(frame: Frame, at: ir.Span, parts: list[Value]) -> Value:
    """The parts as one text."""
    if all(
        isinstance(part.const, str) and not part.taints and not part.marks & values.OPTION for part in parts
    ):
        return frame.engine.vocabulary.literal("".join(str(part.const) for part in parts)[:2000])
    parts = [memory.as_text(frame, part, at) for part in parts]
    parts = [sources.serialise(frame, part, at) if part.marks & values.RECORD else part for part in parts]
    whole = flatten(*parts)
    if all(part.marks & values.AUTHORED for part in parts):
        return add(whole, marks=values.AUTHORED)
    if sum(part.text is None or len(part.text) > _LONGEST_AFFIX for part in parts) > 1:
        return flag_ids(whole, taints.EMBEDDED)
    return whole


def flag_ids(value: Value, flag: int) -> Value:
    def change(taint: Taint) -> Taint:
        return taint.flagged(flag) if taint.kind != "gold" and taint.influence == "value" else taint

    return retaint(value, change)


def fill(frame: Frame, call: Invocation, template: Value) -> Value:
    """A template filled from arguments. Of a table, only the keys that the template names are used."""
    named = {first or second for first, second in PLACEHOLDER.findall(template.text or "")}
    parts = [template]
    tables = [make(fields=tuple(call.keywords.items())), *filter(None, [call.spread])]
    for arg in call.args:
        (tables if named and (values.is_table(arg) or arg.marks & values.RECORD) else parts).append(arg)
    for table in tables:
        if template.text is not None:
            wanted = sorted(name for name in named if not name.isdigit())
            parts += [
                sources.read_field(frame, _as_case(frame, table, named), key, table.child(key), call.at, None)
                for key in wanted
            ]
        elif call.node and any(keyword.name is None for keyword in call.node.keywords):
            parts.append(
                retaint(flatten(table), lambda t: t.flagged(taints.GUESSED) if t.is_gold_value else t)
            )
        else:
            parts.append(flatten(table))
    return combine(frame, call.at, [*parts, make(const=UNKNOWN)] if len(parts) == 1 else parts)


def _as_case(frame: Frame, table: Value, keys: set[str]) -> Value:
    is_case = table.marks & values.LOADED and not frame.engine.vocabulary.record_keys.isdisjoint(keys)
    return add(table, marks=values.RECORD) if is_case else table


def same_text(value: Value) -> Value:
    """The text after a change of case, spacing or encoding."""
    kept = value.marks & (values.AUTHORED | values.ID_LIKE | values.OPTION | values.ORACLE_WORD)
    const = value.const if value.marks & values.OPTION or len(value.text or "") > 40 else UNKNOWN
    return make(value.all_taints, value.all_marks & values.CONTENT | kept, const=const)


def piece(value: Value) -> Value:
    return flag_ids(values.with_const(same_text(value), UNKNOWN), taints.PIECE)
