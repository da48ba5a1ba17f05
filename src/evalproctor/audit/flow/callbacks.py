"""Library calls that call a function for us: `map`, `submit`, `partial`, sort keys and the like."""

from collections.abc import Callable

from evalproctor.audit.flow import columns, decisions, library, memory, taints, values
from evalproctor.audit.flow.state import Bound, Frame, Invocation
from evalproctor.audit.flow.values import NOTHING, Value, add, element, join_all, make, sequence

Caller = Callable[[Frame, Value, Invocation], Value]

_MAPS = frozenset(
    {"map", "imap", "imap_unordered", "starmap", "thread_map", "process_map", "apply", "progress_apply"}
)
_TABLE_MAPS = frozenset({"map", "apply", "progress_apply"})
_SUBMITS = {"submit": 0, "to_thread": 0, "run_in_executor": 1, "start_soon": 0}
_TRANSPARENT = frozenset({"delayed", "lru_cache", "cache", "wraps", "staticmethod"})


def call_back(frame: Frame, call: Invocation, run: Caller) -> Value | None:
    """None if the call is not of this kind."""
    method, args = call.method, call.args

    def invoke(function: Value, given: list[Value], keywords: dict[str, Value] | None = None) -> Value:
        return run(frame, function, Invocation(call.at, "?", given, keywords or {}))

    if method in ("max", "min", "sorted", "sort", "argmax", "argmin", "nlargest"):
        return _rank(frame, call, invoke)
    if target := call.keywords.get("target") if method in ("Thread", "Process") else None:
        given = call.keywords.get("args", NOTHING)
        invoke(target, [child for _, child in given.fields])
        return NOTHING
    if method in _TABLE_MAPS and call.receiver and columns.is_loaded(call.receiver) and len(args) <= 1:
        function = args[0] if args else call.keywords.get("function") or call.keywords.get("func", NOTHING)
        if function.refs:
            return _map_rows(frame, call, call.receiver, lambda *given: invoke(function, *given))
    if method == "DataLoader" and (dataset := args[0] if args else call.keywords.get("dataset")):
        batch = sequence(element(memory.as_sequence(frame, dataset, call.at)))
        collate = call.keywords.get("collate_fn", NOTHING)
        # By default a batch is read by the same keys as a row.
        return sequence(invoke(collate, [batch]) if collate.refs else element(batch))
    if not args:
        return None
    if method == "partial":
        bound = (Bound(ref, tuple(args[1:]), tuple(call.keywords.items())) for ref in args[0].refs)
        return make(args[0].taints, args[0].marks, refs=tuple(bound))
    if method in _TRANSPARENT:
        return args[0]
    if method in _SUBMITS and len(args) > (position := _SUBMITS[method]):
        return invoke(args[position], args[position + 1 :], call.keywords)
    if method == "apply_async":
        given = args[1] if len(args) > 1 else call.keywords.get("args", NOTHING)
        return invoke(args[0], [child for _, child in given.fields])
    rows = args[1:] or [call.receiver or NOTHING]
    if method == "filter":
        member = element(rows[0])
        kept = decisions.truth(frame, call.at, invoke(args[0], [member]) if args[0].refs else NOTHING)
        is_case = len(args) == 1 or decisions.is_a_case(frame, member)
        kept = decisions.as_filter(frame, kept, call.at, of_cases=is_case)
        is_passage = len(args) > 1 and not member.all_marks & (values.RECORD | values.LOADED)
        if is_case and is_passage and decisions.is_within_a_case(frame, [], rows[0]):
            return sequence(decisions.kept_by_gold(member, kept))
        return rows[0] if is_case else sequence(add(member, tuple(t.flagged(taints.FILTERING) for t in kept)))
    if method in _MAPS and args[0].refs:
        members = [values.iterate(row) for row in rows]
        if method == "starmap":
            members = [child for _, child in members[0].fields]
        result = invoke(args[0], members)
        # A dataset's `map` adds columns to the rows that it has.
        return sequence(values.join(members[0], result) if len(args) == 1 and method == "map" else result)
    return None


def _map_rows(frame: Frame, call: Invocation, table: Value, invoke: Callable[..., Value]) -> Value:
    """A dataset's `map` adds columns to the rows that it has. A batch is read by the same keys as a row."""
    row = columns.row_of(table)
    wanted = columns.names(call.keywords.get("input_columns", NOTHING))
    given = [columns.read(frame, row, name, call.at) for name in wanted] or [row]
    options = {str(key): value for key, value in call.keywords.get("fn_kwargs", NOTHING).fields}
    result = invoke(given, options)
    if call.method != "map" or not values.is_table(result):
        return sequence(values.join(row, result) if call.method == "map" and not row.taints else result)
    row = add(row, result.taints)
    for name, column in result.fields:
        is_batch = call.keywords.get("batched", NOTHING).const is True
        row = values.with_child(row, name, columns.cell_of(column) if is_batch else column)
    return columns.of_rows(table, row)


def _rank(frame: Frame, call: Invocation, invoke: Callable[[Value, list[Value]], Value]) -> Value:
    pool = call.args[-1] if call.args else call.receiver or NOTHING
    member = join_all(call.args) if len(call.args) > 1 and call.method != "nlargest" else values.iterate(pool)
    if call.method.startswith("arg"):
        return make(member.all_taints)
    key = call.keywords.get("key")
    order = invoke(key, [member]) if key and key.refs else member.child(0) or NOTHING
    is_passage = not member.all_marks & (values.RECORD | values.LOADED) and key is not None
    if not decisions.is_a_case(frame, member) or (is_passage and decisions.is_within_a_case(frame, [], pool)):
        deciding = tuple(taint for taint in order.all_taints if taint.kind == "gold" and taint.is_decision)
        if member.all_marks & values.ANSWER:
            member = decisions.picked(frame, call.at, member, deciding)
        else:
            member = add(member, tuple(taint.steer(frame.place(call.at)) for taint in deciding))
    if call.method in ("max", "min"):
        return values.with_const(member, values.UNKNOWN)
    ranked = make(marks=pool.marks, item=member)
    return library.change_receiver(frame, call, ranked) if call.method == "sort" else ranked
