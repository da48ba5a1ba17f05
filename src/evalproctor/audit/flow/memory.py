"""Reading and writing variables, attributes, table entries and environment variables."""

from collections.abc import Hashable, Iterable

from evalproctor.audit.flow import budget, columns, decisions, sinks, sources, taints, values
from evalproctor.audit.flow.program import External, Package, Variable
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Bound, Frame, Instance
from evalproctor.audit.flow.values import NOTHING, UNKNOWN, Value, add, either, join_all, make, retaint
from evalproctor.syntax import ir

ENVIRONMENT = External("os.environ")
_MOST_OVERRIDES = 8
_CONTAINER_TYPES = frozenset(
    {"list", "List", "Sequence", "Iterable", "Iterator", "set", "Set", "tuple", "Tuple"}
)


def traced(frame: Frame, at: ir.Span, value: Value, note: str) -> Value:
    """Adds a step to the trails in a value. Passing an object that holds a taint somewhere is no step."""
    if value.all_taints:
        value = budget.within(frame.engine.notes, value)
    if not value.all_taints or (value.refs and not value.taints):
        return value
    place = frame.place(at)
    return values.retraced(value, place, note)


def as_setting(value: Value) -> Value:
    """Anyone may change a stored flag, so its constant is only a default."""
    return add(value, marks=values.OPTION) if isinstance(value.const, bool) or value.const is None else value


def write_cell(frame: Frame, key: Hashable, value: Value) -> None:
    frame.summary.written[key] = None
    frame.summary.has_effects = True
    if frame.judging and not frame.engine.is_whole and isinstance(key, tuple) and key[0] == "any":
        # A judge's messages are of the same classes as everyone's, whose readers would all seem to hold gold.
        value = retaint(value, lambda _: None)
    frame.engine.cells.write(key, value)


def read_name(frame: Frame, node: ir.Name) -> Value:
    name, scope = node.id, frame.scope
    value = frame.variables.get(name)
    if value is None:
        value = meaning(frame, frame.engine.program.resolve(scope, name), node.at)
    elif name in scope.captured or name in scope.definitions:
        static = [
            found for found in frame.engine.program.resolve(scope, name) if not isinstance(found, Variable)
        ]
        changed = frame.engine.cells.read(("changed", Variable(scope, name)), frame.summary)
        value = join_all([value, *filter(None, [changed]), *([make(refs=tuple(static))] if static else [])])
    return sources.recognise(frame, name, value)


def meaning(frame: Frame, meanings: Iterable[Hashable], at: ir.Span) -> Value:
    value = None
    for found in meanings:
        if not isinstance(found, Variable):
            value = either(value, make(refs=(found,)))
        elif found.scope is not frame.scope:
            if not isinstance(found.scope.node, ir.Function):
                frame.engine.load(found.scope)
            stored = frame.engine.cells.read(found, frame.summary) or NOTHING
            value = either(value, traced(frame, at, as_setting(stored), f"reads `{found.name}`"))
    return value or NOTHING


def annotated(frame: Frame, scope: Scope, annotation: ir.Expr | None) -> Value:
    """An instance of whichever of the project's classes an annotation names."""
    if annotation is None:
        return NOTHING
    parts = [annotation]
    if isinstance(annotation, ir.Opaque | ir.Index | ir.Operation | ir.Items):
        parts = [part for part in ir.children(annotation) if isinstance(part, ir.Expr)]
        inner = join_all(annotated(frame, scope, part) for part in parts)
        head = (ir.dotted_name(parts[0]) or "").rpartition(".")[2] if parts else ""
        if head in _CONTAINER_TYPES or head in ("dict", "Dict", "Mapping"):
            return values.sequence(inner) if inner is not NOTHING else NOTHING
        return NOTHING if head in ("type", "Type", "Callable") else inner
    if (text := ir.text_of(annotation)) and text.isidentifier():
        annotation = ir.Name(annotation.at, text)
    classes = frame.engine.program.classes(scope, annotation)
    return make(refs=tuple(Instance(cls) for cls in classes)) if classes else NOTHING


def methods_of(frame: Frame, instance: Instance, name: str) -> list[Scope]:
    program = frame.engine.program
    found = [program.method(instance.cls, name)]
    if instance.made_at is None:
        found += [cls.methods(name)[-1] for cls in program.descendants(instance.cls, _MOST_OVERRIDES, name)]
    return [method for method in found if method][:_MOST_OVERRIDES]


def call_special(frame: Frame, value: Value, name: str, args: list[Value], at: ir.Span) -> Value | None:
    """Calls a method such as `__iter__`. None unless the value is an object of the project's that has it."""
    found = [
        frame.engine.call(
            frame, method, [make(value.taints, value.marks, value.fields, refs=(ref,)), *args], at
        )
        for ref in value.refs
        if isinstance(ref, Instance)
        for method in methods_of(frame, ref, name)
    ]
    return join_all(found) if found else None


def as_sequence(frame: Frame, value: Value, at: ir.Span) -> Value:
    """What an object of the project's gives to a loop."""
    if not value.refs or value.item:
        return value
    if members := call_special(frame, value, "__iter__", [], at):
        return values.inherit(members, value)
    member = call_special(frame, value, "__getitem__", [NOTHING], at)
    return values.inherit(values.sequence(member), value) if member else value


def as_text(frame: Frame, value: Value, at: ir.Span) -> Value:
    """What an object of the project's shows of itself in a string."""
    shown = call_special(frame, value, "__str__", [], at) if value.refs else None
    return add(shown, value.taints) if shown else value


def read_attribute(frame: Frame, owner: Value, name: str, at: ir.Span, base: str | None) -> Value:
    program = frame.engine.program
    known = owner.child(name)
    for ref in owner.refs:
        if isinstance(ref, External):
            if ref.dotted.count(".") < 6:
                known = either(known, make(refs=(External(f"{ref.dotted}.{name}"),)))
        elif isinstance(ref, Package):
            known = either(known, meaning(frame, program.member(ref, name), at))
        elif isinstance(ref, Instance):
            known = either(known, _instance_member(frame, owner, ref, name, at))
        elif isinstance(ref, Scope) and isinstance(ref.node, ir.Class):
            method = program.method(ref, name)
            known = either(known, make(refs=(method,)) if method else _class_variable(frame, ref, name, at))
    if known is None and (owner.marks & values.OPTION or base in ("args", "self.args", "opts", "FLAGS")):
        default = frame.engine.cells.read(("option", name), frame.summary)
        return make(marks=values.OPTION, const=default.const if default else None)
    value = sources.read_field(frame, owner, name, known, at, base)
    return as_setting(value) if known is not None else value


def _instance_member(frame: Frame, owner: Value, instance: Instance, name: str, at: ir.Span) -> Value | None:
    if methods := methods_of(frame, instance, name):
        if methods[0].is_decorated("property", "cached_property"):
            return join_all(frame.engine.call(frame, method, [owner], at) for method in methods)
        receiver = () if methods[0].is_decorated("staticmethod") else (make(refs=(instance,)),)
        return make(refs=tuple(Bound(method, receiver) for method in methods))
    program, cells = frame.engine.program, frame.engine.cells
    keys: list[Hashable] = [("unseen", cls, name) for cls in program.lineage(instance.cls)]
    if instance.made_at:
        keys.append((instance, name))
    else:
        family = (*program.lineage(instance.cls), *program.descendants(instance.cls, _MOST_OVERRIDES))
        keys += [("any", cls, name) for cls in family]
    found = None
    for key in keys:
        found = either(found, cells.read(key, frame.summary))
    if found:
        found = traced(frame, at, found, f"reads `.{name}`")
    if owner.child(name) is None:
        found = either(found, _class_variable(frame, instance.cls, name, at))
    return found


def _class_variable(frame: Frame, cls: Scope, name: str, at: ir.Span) -> Value | None:
    for ancestor in frame.engine.program.lineage(cls):
        if name in ancestor.definitions:
            return meaning(frame, frame.engine.program.resolve(ancestor, name), at)
        if name in ancestor.variables:
            frame.engine.load(ancestor)
            stored = frame.engine.cells.read(Variable(ancestor, name), frame.summary)
            if stored and name in ancestor.declared and not isinstance(stored.const, bool):
                stored = values.with_const(stored, UNKNOWN)  # Only a default.
            return stored and traced(frame, at, stored, f"reads `.{name}`")
    return None


def read_environment(frame: Frame, at: ir.Span, key: Value, default: Value | None) -> Value:
    stored = frame.engine.cells.read(("environment", key.text), frame.summary) if key.text else None
    if stored and stored.all_taints:
        return traced(frame, at, values.flatten(stored), f"reads the environment variable {key.text}")
    return make(marks=values.OPTION, const=default.const if default else None)


def write_environment(frame: Frame, at: ir.Span, name: str | None, value: Value) -> None:
    frame.summary.has_effects = True
    if name and value.all_taints:
        write_cell(
            frame, ("environment", name), traced(frame, at, value, f"sets the environment variable {name}")
        )


def read_entry(frame: Frame, owner: Value, key: Value, at: ir.Span, base: str | None) -> Value:
    if ENVIRONMENT in owner.refs:
        return read_environment(frame, at, key, None)
    if External("globals()") in owner.refs:
        sinks.loads_code(frame, at, key)
    if key.fields and (found := columns.entry(frame, owner, key, at)):
        return found
    is_fixed = not key.marks & values.OPTION and not key.taints
    if is_fixed and key.text is not None:
        known = owner.child(key.text) or (owner.item if owner.child(values.KEYS) else None)
        if owner.item and known is None:  # A column of a table of rows.
            known = owner.item.child(key.text)
        return sources.read_field(frame, owner, key.text, known, at, base)
    if is_fixed and isinstance(key.const, int) and (known := owner.child(key.const)):
        return values.inherit(known, owner)
    if values.is_table(owner):
        value = values.table_values(owner)
        if owner.child(values.KEYS) is None:  # It may be any field of a record, so gold is only a guess.
            value = retaint(
                value, lambda taint: taint.flagged(taints.GUESSED) if taint.is_gold_value else taint
            )
    else:
        value = values.element(owner)
        if owner.taints and not owner.item:
            value = retaint(
                value, lambda taint: taint.flagged(taints.PIECE) if taint.kind == "identity" else taint
            )
    if not key.all_taints:
        return value
    return decisions.picked(frame, at, add(value, decisions.lookup(frame, at, owner, key)), key.all_taints)


def store(frame: Frame, target: ir.Expr, value: Value, *, in_place: bool = False) -> None:
    """Assigns to a target. `in_place` says that the object itself changed, which its other holders see."""
    if isinstance(target, ir.Name):
        _store_name(frame, target, value, in_place)
    elif isinstance(target, ir.Items):
        for index, part in enumerate(target.items):
            if isinstance(part, ir.Spread):
                store(frame, part.value, values.sequence(values.element(value)))
            else:
                known = value.child(index)
                store(
                    frame,
                    part,
                    values.inherit(either(known, value.item), value) if known else values.element(value),
                )
    elif isinstance(target, ir.Attr):
        _store_attribute(frame, target, value, in_place)
    elif isinstance(target, ir.Index):
        owner = frame.evaluate(target.owner)
        if (changed := with_entry(frame, target.at, owner, frame.evaluate(target.key), value)) is not owner:
            store(frame, target.owner, changed, in_place=True)
    elif in_place and isinstance(target, ir.Call) and target.args:
        callee = target.callee
        if isinstance(callee, ir.Attr) and callee.name in ("setdefault", "get"):
            store(frame, ir.Index(target.at, callee.owner, target.args[0]), value, in_place=True)


def with_entry(frame: Frame, at: ir.Span, owner: Value, key: Value, value: Value) -> Value:
    if ENVIRONMENT in owner.refs:
        write_environment(frame, at, key.text, value)
        return owner
    if key.text is not None:
        sinks.stored(frame, at, key.text, value)
        return values.with_child(owner, key.text, value)
    if isinstance(key.const, int):
        return values.with_item(owner, value)
    keys = either(owner.child(values.KEYS), key) or key
    return add(values.with_child(values.with_item(owner, value), values.KEYS, keys), marks=values.FILLED)


def _store_name(frame: Frame, target: ir.Name, value: Value, in_place: bool) -> None:
    name, scope = target.id, frame.scope
    if name in scope.variables:
        value = value if in_place else sources.named_id(frame, name, value, target.at)
        frame.variables[name] = value
        if name in frame.params:
            if in_place:
                changed = frame.summary.changed_params
                changed[name] = values.join(changed[name], value) if name in changed else value
            else:
                frame.params.discard(name)
        if name in scope.captured or not isinstance(scope.node, ir.Function):
            frame.engine.cells.write(Variable(scope, name), value)
        return
    for found in frame.engine.program.resolve(scope, name):
        if isinstance(found, Variable):
            write_cell(frame, found, value)
            write_cell(frame, ("changed", found), value)


def _store_attribute(frame: Frame, target: ir.Attr, value: Value, in_place: bool) -> None:
    owner, name = frame.evaluate(target.owner), target.name
    if not in_place:
        sinks.stored(frame, target.at, name, value)
    is_being_made = (
        frame.scope.name in ("__init__", "__post_init__") and ir.dotted_name(target.owner) == "self"
    )
    is_shared = False
    for ref in owner.refs:
        if isinstance(ref, Instance):
            write_cell(frame, ("any", ref.cls, name), value)
            if not (is_being_made and ref.made_at):
                write_cell(frame, (ref, name) if ref.made_at else ("unseen", ref.cls, name), value)
                is_shared = True
        elif isinstance(ref, Package):
            for found in frame.engine.program.member(ref, name):
                write_cell(frame, found, value)
            is_shared = True
        elif isinstance(ref, Scope):
            write_cell(frame, Variable(ref, name), value)
            is_shared = True
    if not is_shared:
        store(frame, target.owner, values.with_child(owner, name, value), in_place=True)
