"""Finds what a call runs, and applies that function's summary at the call."""

from collections.abc import Hashable
from dataclasses import replace

from evalproctor.audit.flow import callbacks, decisions, library, memory, sinks, taints, values
from evalproctor.audit.flow.catalog import names_a_judge, words
from evalproctor.audit.flow.program import External, Package
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Bound, Frame, Instance, Invocation
from evalproctor.audit.flow.unseen import call_unseen
from evalproctor.audit.flow.values import NOTHING, Value, add, either, flatten, join_all, make, retaint
from evalproctor.syntax import ir

_MOST_NAMESAKES = 2
_COMMON_METHODS = frozenset(
    {"run", "call", "load", "save", "start", "stop", "send", "parse", "execute", "search"}
).union(*map(dir, (str, bytes, list, dict, set)))


def evaluate_call(frame: Frame, node: ir.Call) -> Value:
    callee = node.callee
    if not isinstance(callee, ir.Attr):
        target = frame.evaluate(callee)
        return call_value(frame, target, _invocation(frame, node, _spelling(callee)))
    if isinstance(callee.owner, ir.Call) and ir.dotted_name(callee.owner.callee) == "super":
        return _call_inherited(frame, callee.name, _invocation(frame, node, _spelling(callee)))
    receiver = frame.evaluate(callee.owner)
    call = _invocation(frame, node, _spelling(callee))
    call.receiver = receiver
    return _call_method(frame, call, receiver, callee)


def _spelling(callee: ir.Expr) -> str:
    if isinstance(callee, ir.Attr):
        return f"{_spelling(callee.owner)}.{callee.name}"
    if isinstance(callee, ir.Call):
        return _spelling(callee.callee)
    return callee.id if isinstance(callee, ir.Name) else "?"


def _invocation(frame: Frame, node: ir.Call, name: str) -> Invocation:
    call = Invocation(node.at, name, [], node=node)
    for arg in node.args:
        if not isinstance(arg, ir.Spread):
            call.args.append(frame.evaluate(arg))
            continue
        spread = frame.evaluate(arg.value)
        if spread.fields and not spread.item and not values.is_table(spread):
            call.args += [values.inherit(child, spread) for _, child in spread.fields]
        else:
            call.spread = either(call.spread, values.element(spread))
    for keyword in node.keywords:
        value = frame.evaluate(keyword.value)
        if keyword.name:
            call.keywords[keyword.name] = value
            continue
        named = {key: child for key, child in value.fields if isinstance(key, str) and key != values.KEYS}
        call.keywords |= {key: values.inherit(child, value) for key, child in named.items()}
        if not named or value.marks & values.LOADED:
            call.spread = either(call.spread, make(value.taints, value.marks))
    return call


def _call_method(frame: Frame, call: Invocation, receiver: Value, callee: ir.Attr) -> Value:
    name = callee.name
    if call.name in frame.engine.catalog.declared_model_calls:
        return sinks.model_call(frame, call)
    results = []
    for ref in receiver.refs:
        if isinstance(ref, Instance):
            own = make(receiver.taints, receiver.marks, receiver.fields, refs=(ref,))
            results += [
                _call_bound(frame, method, own, call) for method in memory.methods_of(frame, ref, name)
            ]
    if results:
        return join_all(results)
    is_module = any(
        isinstance(ref, External | Package) and ref != memory.ENVIRONMENT for ref in receiver.refs
    )
    if not is_module and (found := _call_built_in_method(frame, call, receiver)) is not None:
        return found
    if receiver.refs or receiver.child(name):
        member = memory.read_attribute(frame, receiver, name, callee.at, None)
        if member.refs or member.marks & values.MODEL:
            classes = [ref for ref in receiver.refs if isinstance(ref, Scope)]
            return call_value(frame, member, replace(call, receiver=None), make(refs=tuple(classes)))
    is_open = not receiver.refs and name not in _COMMON_METHODS
    is_open = is_open and call.name not in frame.engine.catalog.index_calls
    namesakes = frame.engine.program.namesakes(name, _MOST_NAMESAKES) if is_open else []
    if 0 < len(namesakes) <= _MOST_NAMESAKES and not sinks.asks_a_model(frame, call):
        if len(namesakes) > 1:
            call.args = [retaint(arg, lambda taint: taint.flagged(taints.GUESSED)) for arg in call.args]
        owners = [(method, make(refs=(Instance(method.owner),))) for method in namesakes if method.owner]
        return join_all(
            _call_bound(frame, method, values.join(receiver, own), call) for method, own in owners
        )
    return call_unseen(frame, call)


def _call_built_in_method(frame: Frame, call: Invocation, receiver: Value) -> Value | None:
    if (found := callbacks.call_back(frame, call, call_value)) is not None:
        return found
    if (
        call.method == "sample"
        and not values.join_all(call.args[:1]).depth
        and sinks.asks_a_model(frame, call)
    ):
        is_draw = len(call.args) == 2 and not call.args[0].marks & values.QUESTION
        return values.sequence(values.element(call.args[0])) if is_draw else None
    if call.method in ("shuffle", "sample", "choice", "permutation") and call.args:
        return library.FUNCTIONS[call.method](frame, call, call.args[0]) if call.args[0].depth else receiver
    model = library.METHODS.get(call.method)
    return model(frame, call, receiver) if model else None


def _call_inherited(frame: Frame, name: str, call: Invocation) -> Value:
    owner, node = frame.scope.owner, frame.scope.node
    method = frame.engine.program.method(owner, name, inherited_only=True) if owner else None
    if not method or not isinstance(node, ir.Function) or not node.params:
        return call_unseen(frame, call)
    own = ir.Name(call.at, node.params[0].name)
    if call.node:
        call.node = ir.Call(call.at, ir.Attr(call.at, own, name), call.node.args, call.node.keywords)
    return _call_bound(frame, method, frame.evaluate(own), call)


def call_value(frame: Frame, target: Value, call: Invocation, cls: Value = NOTHING) -> Value:
    """Calls whatever `target` may be. `cls` is the class through which a class method was reached."""
    if call.name in frame.engine.catalog.declared_model_calls:
        return sinks.model_call(frame, call)
    outer = frame.control
    chosen_by = tuple(taint for taint in target.taints if taint.is_decision)
    frame.control = taints.merge(outer, chosen_by)
    results = [found for ref in target.refs if (found := call_ref(frame, ref, call, target, cls)) is not None]
    if not results:
        if target.marks & values.MODEL:
            call = replace(call, name=f"{call.name}.__call__", receiver=target)
        results.append(call_unseen(frame, call))
    frame.control = outer
    return add(join_all(results), chosen_by)


def call_ref(
    frame: Frame, ref: Hashable, call: Invocation, target: Value = NOTHING, cls: Value = NOTHING
) -> Value | None:
    if isinstance(ref, Scope):
        if isinstance(ref.node, ir.Class):
            return _construct(frame, ref, call)
        return (
            _call_bound(frame, ref, cls, call)
            if ref.is_decorated("classmethod")
            else _apply(frame, ref, call)
        )
    if isinstance(ref, Bound):
        keywords = dict(ref.keywords) | call.keywords
        return call_ref(
            frame, ref.function, replace(call, args=[*ref.args, *call.args], keywords=keywords, node=None)
        )
    if isinstance(ref, Instance):
        methods = memory.methods_of(frame, ref, "__call__") or memory.methods_of(frame, ref, "forward")
        own = make(target.taints, target.marks, target.fields, refs=(ref,))
        return join_all(_call_bound(frame, method, own, call) for method in methods) if methods else None
    if isinstance(ref, External):
        call = replace(call, name=ref.dotted)
        found = callbacks.call_back(frame, call, call_value)
        if (
            found is None
            and (model := library.FUNCTIONS.get(call.method))
            and not sinks.asks_a_model(frame, call)
        ):
            found = model(frame, call, call.args[0] if call.args else NOTHING)
        return call_unseen(frame, call) if found is None else found
    return None


def _call_bound(frame: Frame, method: Scope, receiver: Value, call: Invocation) -> Value:
    if method.is_decorated("staticmethod"):
        return _apply(frame, method, call)
    if method.is_decorated("classmethod"):
        classes = tuple(ref.cls if isinstance(ref, Instance) else ref for ref in receiver.refs)
        receiver = make(refs=classes or (method.owner,))
    return _apply(frame, method, call, receiver)


def _construct(frame: Frame, cls: Scope, call: Invocation) -> Value:
    program = frame.engine.program
    instance = make(refs=(Instance(cls, frame.place(call.at)),))
    initialiser = program.method(cls, "__init__")
    if initialiser is None:
        names = [name for ancestor in reversed(program.lineage(cls)) for name in ancestor.declared]
        given = dict(zip(names, call.args, strict=False)) | call.keywords
        has_id = any(key in frame.engine.vocabulary.fields for key in given)
        for key, value in given.items():
            given[key] = memory.traced(frame, call.at, value, f"stores it in `.{key}`")
            sinks.stored(frame, call.at, key, value, beside_an_id=has_id)
            memory.write_cell(frame, ("any", cls, key), given[key])
        rest = flatten(*call.args[len(names) :])
        marks = call.spread.marks if call.spread else rest.marks
        instance = make(rest.taints, marks, tuple(given.items()), refs=instance.refs)
        initialiser, call = program.method(cls, "__post_init__"), Invocation(call.at, call.name, [])
    return _apply(frame, initialiser, call, instance, wants_receiver=True) if initialiser else instance


def _bind(frame: Frame, function: ir.Function, args: list[Value], call: Invocation) -> dict[str, Value]:
    params: dict[str, Value] = {}
    keywords = dict(call.keywords)
    for param in function.params:
        if param.kind == "rest":
            params[param.name] = make(fields=tuple(enumerate(args)), item=call.spread)
            args = []
        elif param.kind == "keywords":
            params[param.name] = make(
                marks=call.spread.marks if call.spread else 0, fields=tuple(keywords.items())
            )
        elif args and param.kind == "plain":
            params[param.name], args = args[0], args[1:]
        elif param.name in keywords:
            params[param.name] = keywords.pop(param.name)
        elif call.spread and call.spread.marks & values.LOADED:
            params[param.name] = memory.read_entry(frame, call.spread, make(const=param.name), call.at, None)
        elif call.spread:
            params[param.name] = call.spread
    return params


def _apply(
    frame: Frame,
    function: Scope,
    call: Invocation,
    receiver: Value | None = None,
    *,
    wants_receiver: bool = False,
) -> Value:
    node = function.node
    assert isinstance(node, ir.Function)
    params = _bind(frame, node, call.args if receiver is None else [receiver, *call.args], call)
    for name, value in params.items():
        if value.marks & values.AUTHORED or frame.optional:
            value = decisions.controlled(frame, value)
        params[name] = memory.traced(frame, call.at, value, f"passes it to `{function.name}`")
    given = flatten(*call.inputs)
    is_grading = frame.judging and (given.has_gold or bool(given.marks & (values.ANSWER | values.JUDGING)))
    is_grading = is_grading or names_a_judge(call.name)
    is_grading = is_grading or (words(call.method)[-1:] == ("score",) and decisions.meet(call.inputs))
    if not frame.engine.follows(function, params, frame, call):
        return receiver if wants_receiver and receiver else call_unseen(frame, call)
    if (found := _pass_through(frame, function, params, is_grading)) is not None:
        return found
    summary = frame.engine.summarise(function, params, frame, is_grading)
    if summary is None:
        return (
            receiver if wants_receiver and receiver else retaint(given, lambda t: t.flagged(taints.GUESSED))
        )
    if summary.is_cut and not summary.model_call and sinks.asks_a_model(frame, call):
        return sinks.model_call(frame, _in_doubt(call))
    if (summary.is_cut or _is_abstract(node)) and call.name in frame.engine.catalog.index_calls:
        sinks.retrieval(frame, _in_doubt(call, of_decisions=False), is_search=False)
    if summary.model_call:
        sinks.solver_runs(frame, frame.place(call.at), summary.model_call)
    elif _is_abstract(node) and sinks.asks_a_model(frame, call):
        return sinks.model_call(frame, call)
    if frame.control and not summary.model_call and (steering := decisions.controlled(frame, NOTHING)).taints:
        for key in summary.written:
            frame.engine.cells.write(key, steering)
    if wants_receiver and receiver:
        return summary.changed_params.get(node.params[0].name, receiver) if node.params else receiver
    if summary.changed_params and call.node:
        _write_back(frame, node, call.node, summary.changed_params, has_receiver=receiver is not None)
    result = summary.result or NOTHING
    if given.taints and result.all_taints:
        # What only passed through keeps this caller's trail, not that of whoever called first.
        own = {taint: taint for taint in given.taints}
        result = retaint(result, lambda taint: own.get(taint, taint))
    if result.all_taints:
        result = decisions.scored_by(function, frame.place(call.at), [*params.values()], result)
    is_bare = not (result.all_taints or result.all_marks & values.ANSWER or values.is_table(result))
    if is_bare and summary.result and result.const is not None and decisions.meet(call.inputs):
        # Hidden tests give their verdict through an exception or an exit code.
        return retaint(decisions.measure(frame, call.at, given), lambda taint: taint.flagged(taints.GUESSED))
    return result


def _in_doubt(call: Invocation, *, of_decisions: bool = True) -> Invocation:
    """A call that was not followed to its end may leave unused the gold that is one field of an argument."""

    def guessed(taint: taints.Taint) -> taints.Taint:
        return taint.flagged(taints.GUESSED) if of_decisions or not taint.is_decision else taint

    def doubt(value: Value) -> Value:
        return retaint(value, guessed) if value.fields else value

    keywords = {name: doubt(value) for name, value in call.keywords.items()}
    return replace(call, args=[doubt(arg) for arg in call.args], keywords=keywords)


def _pass_through(frame: Frame, function: Scope, params: dict[str, Value], judging: bool) -> Value | None:
    """A helper that only computes a plain value hands decisions on, so one summary serves them all."""
    carried = flatten(*params.values()).taints
    if not carried or not all(taint.is_decision for taint in carried):
        return None
    if any(value.all_taints and values.holds_tables(value) for value in params.values()):
        return None
    clean = {name: retaint(value, lambda _: None) for name, value in params.items()}
    summary = frame.engine.summarise(function, clean, frame, judging)
    if not summary or summary.has_effects or summary.changed_params:
        return None
    result = summary.result or NOTHING
    return None if result.refs or result.fields or values.holds_tables(result) else add(result, carried)


def _is_abstract(function: ir.Function) -> bool:
    return all(
        isinstance(statement, ir.Raise)
        or (isinstance(statement, ir.Evaluate) and isinstance(statement.value, ir.Const))
        for statement in function.body
    )


def _write_back(
    frame: Frame, function: ir.Function, node: ir.Call, changed: dict[str, Value], *, has_receiver: bool
) -> None:
    written: list[ir.Expr] = list(node.args)
    if has_receiver:
        written.insert(0, node.callee.owner if isinstance(node.callee, ir.Attr) else node.callee)
    passed = {
        param.name: arg for param, arg in zip(function.params, written, strict=False) if param.kind == "plain"
    }
    passed |= {keyword.name: keyword.value for keyword in node.keywords if keyword.name}
    for name, value in changed.items():
        if isinstance(target := passed.get(name), ir.Name | ir.Attr | ir.Index):
            memory.store(frame, target, value, in_place=True)
