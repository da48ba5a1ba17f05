"""Calls that copy, walk, shuffle and fill sequences."""

from evalproctor.audit.flow import decisions, memory, taints, values
from evalproctor.audit.flow.library.registry import FUNCTIONS, METHODS, change_receiver, models
from evalproctor.audit.flow.state import Frame, Invocation
from evalproctor.audit.flow.values import (
    NOTHING,
    UNKNOWN,
    Value,
    element,
    join_all,
    make,
    sequence,
)

_WRITTEN = "<written>"


@models(
    FUNCTIONS,
    "print isinstance issubclass hasattr callable type id range super Random seed sleep exists isfile",
)
@models(
    METHODS,
    "writerow writerows info debug warning error exception close flush exists is_file is_dir mkdir",
)
@models(METHODS, "raise_for_status set_description set_postfix remove discard clear")
def _nothing(frame: Frame, call: Invocation, first: Value) -> Value:
    return NOTHING


@models(
    FUNCTIONS,
    "deepcopy copy tqdm atqdm track trange reversed iter islice list tuple set frozenset deque asdict",
)
@models(
    FUNCTIONS,
    "vars array asarray tensor DataFrame from_list as_completed wait_for create_task run ensure_future",
)
@models(FUNCTIONS, "MappingProxyType")
@models(
    METHODS,
    "copy model_dump dict _asdict tolist to_list to_pandas to_pylist select take head to cpu result",
)
@models(METHODS, "dropna reset_index")
def _itself(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if call.method == "run" and call.name != "asyncio.run":
        return None
    if call.method in ("list", "set", "tuple", "frozenset") and values.is_table(first):
        return make(marks=first.marks & (values.AUTHORED | values.FILLED), item=values.iterate(first))
    return first if first.const is UNKNOWN else values.with_const(first, UNKNOWN)


@models(FUNCTIONS, "batched chunked")
def _batches(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(sequence(element(memory.as_sequence(frame, first, call.at))))


@models(FUNCTIONS, "StringIO")
def _buffer(frame: Frame, call: Invocation, first: Value) -> Value:
    return make(fields=((_WRITTEN, first),))


@models(METHODS, "write")
def _write(frame: Frame, call: Invocation, first: Value) -> Value:
    if (written := first.child(_WRITTEN)) is None:
        return NOTHING
    more = decisions.controlled(frame, values.flatten(*call.args), gathered=True)
    return change_receiver(frame, call, values.with_child(first, _WRITTEN, values.flatten(written, more)))


@models(METHODS, "getvalue")
def _written(frame: Frame, call: Invocation, first: Value) -> Value | None:
    return first.child(_WRITTEN)


@models(FUNCTIONS, "Subset")
def _subset(frame: Frame, call: Invocation, first: Value) -> Value:
    return memory.as_sequence(frame, first, call.at)


@models(METHODS, "prepare prepare_data_loader")
def _placed_on_a_device(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if "accelerator" not in call.name.lower() or not call.args:
        return None
    return call.args[0] if len(call.args) == 1 else values.pair(*call.args)


@models(FUNCTIONS, "cast")
def _cast(frame: Frame, call: Invocation, first: Value) -> Value:
    return call.args[-1] if call.args else NOTHING


@models(FUNCTIONS, "next choice")
@models(METHODS, "popleft get_nowait")
def _one(frame: Frame, call: Invocation, first: Value) -> Value:
    member = element(first)
    return decisions.picked(frame, call.at, join_all([member, *call.args[1:]]), member.taints)


@models(FUNCTIONS, "enumerate")
def _enumerate(frame: Frame, call: Invocation, first: Value) -> Value:
    return sequence(values.pair(NOTHING, values.iterate(memory.as_sequence(frame, first, call.at))))


@models(FUNCTIONS, "zip zip_longest product")
def _zip(frame: Frame, call: Invocation, first: Value) -> Value:
    if call.spread and not call.args:
        return make(fields=tuple((key, sequence(child)) for key, child in call.spread.fields))
    return sequence(values.pair(*map(values.iterate, call.args)))


@models(FUNCTIONS, "chain gather concat concatenate concatenate_datasets")
def _chain(frame: Frame, call: Invocation, first: Value) -> Value:
    members = join_all(call.inputs)
    return (
        sequence(members)
        if call.method == "gather"
        else members
        if call.method == "chain"
        else element(members)
    )


@models(FUNCTIONS, "shuffle sample permutation")
def _shuffle(frame: Frame, call: Invocation, first: Value) -> Value | None:
    """Gold among shuffled options is how a multiple-choice question is asked."""
    is_draw = "random" in call.name or "rng" in call.name or (len(call.args) == 2 and "sampler" in call.name)
    if not call.args or (call.method == "sample" and not is_draw):
        return None
    member = element(first)
    if not values.is_table(member):
        member = values.retaint(member, lambda taint: None if taint.is_gold_value else taint)
    mixed = make(marks=first.marks, item=member)
    if call.method == "shuffle" and call.node:
        memory.store(frame, call.node.args[0], mixed, in_place=True)
    return mixed


@models(METHODS, "append appendleft add insert put put_nowait extend")
def _gather(frame: Frame, call: Invocation, first: Value) -> Value | None:
    if not call.args or call.keywords or (call.name in frame.engine.catalog.index_calls and not first.item):
        return None
    member = element(call.args[-1]) if call.method == "extend" else call.args[-1]
    if call.method == "insert" and frame.scope.shuffles and call.args[0].const is UNKNOWN:
        member = values.retaint(member, lambda taint: None if taint.is_gold_value else taint)
    elif "random" in frame.scope.mentions and not (first.all_marks | member.all_marks) & values.QUESTION:
        # Perhaps options, put in an order that chance decides.
        member = values.retaint(member, lambda t: t.flagged(taints.GUESSED) if t.is_gold_value else t)
    member = memory.traced(frame, call.at, decisions.controlled(frame, member, gathered=True), "gathers it")
    return change_receiver(frame, call, values.with_item(first, member))


@models(METHODS, "union intersection difference")
def _set_operation(frame: Frame, call: Invocation, first: Value) -> Value:
    if call.method != "union" and decisions.meet([first, *call.args]):
        return decisions.measure(frame, call.at, values.flatten(first, *call.args))
    return first if call.method == "difference" else join_all([first, *call.args])
