"""Calls of code that is not in the project: loaders, models, searches, and everything else."""

from evalproctor.audit.flow import (
    decisions,
    frameworks,
    library,
    memory,
    sinks,
    sources,
    taints,
    text,
    values,
)
from evalproctor.audit.flow.catalog import words
from evalproctor.audit.flow.library.javascript import with_named_arguments
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Frame, Instance, Invocation
from evalproctor.audit.flow.taints import Taint
from evalproctor.audit.flow.values import NOTHING, Value, add, flatten, make, retaint
from evalproctor.syntax import ir

_EMPTY_BASES = frozenset({"object", "ABC", "Generic", "Protocol"})
_RUNS_CODE = frozenset({"exec", "eval", "run", "execute", "check_output", "call"})
_TAKES_KEYS = frozenset({"invoke", "ainvoke", "stream", "astream"})
_STORING_VERBS = frozenset(
    {"add", "insert", "store", "put", "set", "push", "append", "upsert", "ingest", "index"}
)


def call_unseen(frame: Frame, call: Invocation) -> Value:
    catalog, call = frame.engine.catalog, with_named_arguments(frame, call)
    if (found := frameworks.call_framework(frame, call)) is not None:
        return found
    if sinks.asks_a_model(frame, call):
        is_request = call.name in catalog.model_calls or call.method in catalog.model_verbs
        if "labels" in call.keywords and not is_request:
            return NOTHING  # A forward pass that is given labels computes a loss.
        call.args = [_as_prompt(frame, call, arg) for arg in call.args]
        for key in catalog.shown_keys & call.keywords.keys():
            call.keywords[key] = sources.serialise(frame, call.keywords[key], call.at)
        return sinks.model_call(frame, call)
    given = flatten(*call.inputs)
    if call.name in catalog.dataset_loaders:
        return make(
            marks=values.LOADED
            | (given.marks & values.TRAINING or values.DATASET)
            | given.marks & values.SPLITS
        )
    if call.name in catalog.file_loaders:
        return _parsed(call, given)
    if call.name in catalog.model_makers:
        for key in sorted(catalog.instruction_keys & call.keywords.keys()):
            sinks.prompt(frame, frame.place(call.at), call.keywords[key])
        return make(tuple(taint for taint in given.taints if taint.is_decision), values.MODEL)
    if call.name in catalog.code_loaders:
        sinks.loads_code(
            frame, call.at, call.args[-1] if call.method == "spec_from_file_location" and call.args else given
        )
        return NOTHING
    for name, value in call.keywords.get("env", NOTHING).fields:
        memory.write_environment(frame, call.at, str(name), value)
    verb = words(call.method)
    if call.name in catalog.search_calls or (call.receiver and verb[:1] in (("search",), ("retrieve",))):
        steering = sinks.retrieval(frame, call, is_search=True)
        found = flatten(call.receiver or NOTHING)
        return add(_passed_on(make(found.taints), is_mixed=False), steering)
    if call.name in catalog.index_calls:
        sinks.retrieval(frame, call, is_search=False)
    elif call.receiver and given.taints and verb and verb[0] in _STORING_VERBS:
        member = _passed_on(decisions.controlled(frame, given, gathered=True), is_mixed=True)
        library.change_receiver(frame, call, add(call.receiver, member.taints))
    if call.method[:1].isupper() and not call.method.isupper():
        return _constructed(frame, call)
    return _result(frame, call)


def _as_prompt(frame: Frame, call: Invocation, arg: Value) -> Value:
    """What a model sees of an argument. A chain takes only the keys that its template names."""
    template = call.receiver.child(values.TEMPLATE) if call.receiver else None
    has_keys = values.is_table(arg) or (arg.marks & values.LOADED and not arg.taints)
    if template and template.text and call.method in ("batch", "abatch"):
        arg, has_keys = values.element(arg), True
    if template and template.text and has_keys:
        return text.fill(frame, Invocation(call.at, "format", [], spread=arg), template)
    return arg if call.method in _TAKES_KEYS else sources.serialise(frame, arg, call.at)


def _parsed(call: Invocation, given: Value) -> Value:
    if call.args and values.is_table(call.args[0]):
        return call.args[0]
    if given.marks & values.ANSWER:
        return given
    is_text = call.method in ("loads", "safe_load")
    kept = tuple(taint for taint in given.taints if is_text and taint.is_gold_value)
    return make(kept, values.LOADED | given.marks & (values.TRAINING | values.DATASET | values.SPLITS))


def _constructed(frame: Frame, call: Invocation) -> Value:
    """An object of an unseen class keeps its named arguments apart."""
    for key, value in call.keywords.items():
        sinks.stored(frame, call.at, key, value)
    is_mixed = len(call.args) > 1 or any(map(values.holds_tables, call.args))
    whole = _passed_on(flatten(*call.args), is_mixed=is_mixed)
    return make(whole.taints, whole.marks, tuple(call.keywords.items()))


def _called_part(frame: Frame, receiver: Value, name: str) -> Value:
    """Unless an unseen base class has the method, the object's other attributes play no part."""
    classes = [ref.cls for ref in receiver.refs if isinstance(ref, Instance)]
    if not receiver.all_taints or not classes or any(_has_unseen_methods(frame, cls) for cls in classes):
        return receiver
    return values.inherit(receiver.child(name), receiver)


def _has_unseen_methods(frame: Frame, cls: Scope) -> bool:
    program = frame.engine.program
    for ancestor in program.lineage(cls):
        assert isinstance(ancestor.node, ir.Class) and ancestor.parent
        if ancestor.methods("__getattr__"):
            return True
        for base in ancestor.node.bases:
            name = ir.dotted_name(base.owner if isinstance(base, ir.Index) else base) or ""
            if name.rpartition(".")[2] not in _EMPTY_BASES and not program.classes(ancestor.parent, base):
                return True
    return False


def _result(frame: Frame, call: Invocation) -> Value:
    receiver = _called_part(frame, call.receiver or NOTHING, call.method)
    inputs = [*call.inputs, receiver]
    whole = flatten(*inputs)
    if not whole.taints:
        return add(whole, marks=receiver.marks & (values.MODEL | values.LOADED))
    gold = [value for value in inputs if value.has_gold]
    answers = [value for value in inputs if value.all_marks & values.ANSWER]
    is_paired = frame.judging and any(value.depth and value in answers for value in gold)
    if decisions.meet(inputs) or is_paired or (gold and answers and call.method in _RUNS_CODE):
        for answer in answers:
            if not answer.has_gold:
                sinks.graded(frame, answer, frame.place(call.at))
        return decisions.measure(frame, call.at, whole)
    # Gold that is one field of an argument may well go unused.
    is_mixed = any(values.holds_tables(value) for value in gold)
    return _passed_on(whole, is_mixed=is_mixed)


def _passed_on(value: Value, *, is_mixed: bool) -> Value:
    """An id that goes into unseen code names something there; what comes back is not the id."""

    def change(taint: Taint) -> Taint | None:
        if taint.influence == "value" and taint.kind != "gold":
            return None
        if not taint.is_gold_value:
            return taint
        return taint.flagged(taints.WRAPPED | (taints.GUESSED if is_mixed else 0))

    return retaint(value, change)
