"""Evaluates expressions on demand, as far as literals, imports and small helpers allow."""

from collections.abc import Iterator, Sequence

from evalproctor.audit.wording import conditions, operations
from evalproctor.audit.wording.predicates import OutOfSteps, Predicate, all_of, any_of
from evalproctor.audit.wording.scopes import (
    SELF_NAMES,
    Binding,
    Project,
    Scope,
    encloses,
    last_name,
    unpacked,
)
from evalproctor.audit.wording.values import (
    GAP,
    Collection,
    Condition,
    Constant,
    Definition,
    Pattern,
    Record,
    Unknown,
    Value,
    members,
    part_of,
    text_in,
)
from evalproctor.syntax import ir

_MAX_DEPTH = 40
_MAX_CALL_DEPTH = 3
_MAX_STEPS = 500_000
_MAX_CALLERS = 300
_MAX_TEXT = 20_000
_MAX_ITEMS = 50_000
_CONSTRUCTORS = ("__init__", "constructor")


class Evaluator:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._depth = self._call_depth = self._steps = 0
        self._opaque: set[Scope] = set()
        self._callers: dict[int, list[Scope]] = {}

    def reset(self) -> None:
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise OutOfSteps

    def truth(self, expr: ir.Expr, scope: Scope) -> Predicate:
        return conditions.truth_of(self.value(expr, scope))

    def value(self, expr: ir.Expr, scope: Scope) -> Value:
        self.step()
        if self._depth > _MAX_DEPTH:
            return Unknown(expr, scope)
        self._depth += 1
        try:
            return self._value(expr, scope) or Unknown(expr, scope)
        finally:
            self._depth -= 1

    def _value(self, expr: ir.Expr, scope: Scope) -> Value | None:
        match expr:
            case ir.Const():
                return Constant(expr.value, scope.place(expr))
            case ir.Name():
                return self._name(expr, scope)
            case ir.Attr():
                return self._attribute(expr, scope)
            case ir.Call():
                return self._call(expr, scope)
            case ir.Compare() | ir.Logic() | ir.Choice():
                return conditions.from_operator(self, expr, scope)
            case ir.Index():
                key = self.value(expr.key, scope)
                return (
                    part_of(self.value(expr.owner, scope), key.value) if isinstance(key, Constant) else None
                )
            case ir.Items() if expr.items:
                return Collection(self._spread(expr.items, scope), scope.place(expr))
            case ir.Table() if expr.entries:
                return Record(tuple(self._entries(expr, scope)), scope.place(expr))
            case ir.Template():
                return self._joined(expr, expr.parts, scope)
            case ir.Operation(operator="+" | "|" | "%"):
                return self._joined(expr, expr.operands, scope)
            case ir.Operation(operator="&", operands=[left, right]):
                return conditions.shared(self.value(left, scope), self.value(right, scope))
            case ir.Comprehension():
                return self._comprehension(expr, scope)
            case ir.Lambda():
                return Definition(Scope(scope.file, expr.function, scope))
            case ir.Bind():
                return self.value(expr.value, scope)
        return None

    def _spread(self, items: Sequence[ir.Expr], scope: Scope) -> tuple[Value, ...]:
        values: list[Value] = []
        for item in items:
            inner = members(self.value(item.value, scope)) if isinstance(item, ir.Spread) else None
            values += inner or [self.value(item, scope)]
        return tuple(values[:_MAX_ITEMS])

    def _entries(self, table: ir.Table, scope: Scope) -> Iterator[tuple[Value, Value]]:
        for entry in table.entries:
            value = self.value(entry.value, scope)
            if entry.key:
                yield self.value(entry.key, scope), value
            elif isinstance(value, Record):
                yield from value.entries[:_MAX_ITEMS]

    def _joined(self, expr: ir.Expr, parts: Sequence[ir.Expr], scope: Scope) -> Value | None:
        values = [self.value(part, scope) for part in parts]
        if all(isinstance(value, Collection) for value in values):
            items = tuple(item for value in values for item in members(value) or ())
            return Collection(items[:_MAX_ITEMS], scope.place(expr))
        known = [value for value in values if isinstance(value, Constant)]
        if not any(isinstance(value.value, str) and value.value.strip() for value in known):
            return None
        text = "".join(str(value.value) if isinstance(value, Constant) else GAP for value in values)
        # A literal that was filled in says more than the frame around it.
        place = next((v.place for v in known if not encloses(expr.at, v.place.at)), scope.place(expr))
        return Constant(text[:_MAX_TEXT], place, len(known) < len(values) or any(v.has_gaps for v in known))

    def _name(self, name: ir.Name, scope: Scope) -> Value | None:
        for outer in scope.outwards():
            if isinstance(outer.node, ir.Class) and outer is not scope:
                if name.id in SELF_NAMES:
                    return Definition(outer)
                continue
            bindings = outer.bindings_before(name) if outer is scope else outer.bindings.get(name.id)
            if name.id in outer.given and (not bindings or isinstance(bindings[-1].source, ir.For)):
                return outer.given[name.id]
            if bindings:
                value = self._latest(bindings, name, outer)
                return None if isinstance(value, Unknown) else value
            if any(param.name == name.id for param in outer.params):
                return None
            for star in outer.bindings.get("*", ()):
                if isinstance(module := self._bound(star, outer), Definition) and (
                    found := self._member(module.scope, name.id)
                ):
                    return found
        return None

    def _latest(self, bindings: list[Binding], use: ir.Name, scope: Scope) -> Value | None:
        last = bindings[-1]
        value = self._bound(last, scope)
        skipped = [outer for outer in last.within if not encloses(outer.at, use.at)]
        if not skipped or not isinstance(value, Constant):
            return value
        if value.value is True:
            return Condition(any_of(None, *(self._raised_when(binding, scope) for binding in bindings)))
        return value if len(bindings) == 1 and isinstance(scope.node, ir.Module) else None

    def _raised_when(self, flag: Binding, scope: Scope) -> Predicate:
        if not isinstance(flag.source, ir.Const) or flag.source.value is not True:
            return None
        tests = [
            s.test for s in flag.within if isinstance(s, ir.If) and s.body and flag.after <= s.body[-1].at[2:]
        ]
        return all_of(None, *(self.truth(test, scope) for test in tests))

    def _bound(self, binding: Binding, scope: Scope) -> Value | None:
        while scope.loop and binding.after <= scope.loop[1][:2]:
            scope = scope.loop[0]
        if binding in scope.known:
            return scope.known[binding]
        value: Value | None = None
        match source := binding.source:
            case ir.Function() | ir.Class():
                value = Definition(self.project.inner(source, scope))
            case ir.Import():
                # Two modules may import a name from each other.
                scope.known[binding] = Unknown(ir.Name(source.at, source.alias), scope)
                value = self._imported(source, scope)
            case ir.Expr():
                value = self.value(source, scope)
                for position in binding.path:
                    value = value and part_of(value, position)
        if value:
            scope.known[binding] = value
        return value

    def _imported(self, node: ir.Import, scope: Scope) -> Value | None:
        module = self.project.module(scope.file, node.module, node.level)
        if node.member not in (None, "*"):
            if module and (found := self._member(module, node.member or "")):
                return found
            module = self.project.module(scope.file, f"{node.module}.{node.member}", node.level)
        return Definition(module) if module else None

    def _attribute(self, expr: ir.Attr, scope: Scope) -> Value | None:
        owner = self.value(expr.owner, scope)
        if isinstance(owner, Record):
            return owner.get(expr.name)
        if isinstance(owner, Definition) and (found := self._member(owner.scope, expr.name)):
            return found
        if not self.project.has_module(expr.name):
            return None
        root = (dotted := ir.dotted_name(expr) or "").partition(".")[0]
        imported = any(
            isinstance(binding.source, ir.Import) and not binding.source.member
            for binding in self.project.scope_of(scope.file).bindings.get(root, ())
        )
        module = self.project.module(scope.file, dotted, 0) if imported else None
        return Definition(module) if module else None

    def _member(self, owner: Scope, name: str, *, inherited: bool = True) -> Value | None:
        if isinstance(owner.node, ir.Function):
            return None
        found = [(binding, owner) for binding in owner.bindings.get(name, [])[-1:]]
        if isinstance(owner.node, ir.Class):
            for method in self.project.methods_storing(owner, name):
                found += [(b, method) for own in SELF_NAMES for b in method.bindings.get(f"{own}.{name}", ())]
            for base in owner.node.bases if inherited and not found else ():
                parent = self.value(base, owner.parent or owner)
                if isinstance(parent, Definition) and (
                    v := self._member(parent.scope, name, inherited=False)
                ):
                    return v
        value = self._bound(*found[0]) if len(found) == 1 else None
        return None if isinstance(value, Unknown) else value

    def turns(self, target: ir.Expr, source: ir.Expr, scope: Scope) -> list[tuple[Value, Scope]] | None:
        """Each row of a loop over a literal collection, with the scope that the body then sees."""
        rows = members(self.value(source, scope))
        if rows is None:
            return None
        turns = []
        for row in rows:
            self.step()
            given = {}
            for name, path in unpacked(target):
                value: Value | None = row
                for position in path:
                    value = value and part_of(value, position)
                if value:
                    given[name] = value
            turns.append((row, scope.giving(given, target)))
        return turns

    def _comprehension(self, expr: ir.Comprehension, scope: Scope) -> Value | None:
        scopes = [scope]
        for clause in expr.clauses:
            turns = [self.turns(clause.target, clause.source, outer) for outer in scopes]
            if None in turns:
                return conditions.from_loop_over_text(self, expr, scope)
            scopes = [inner for turn in turns for _, inner in turn or ()]
        if tests := [test for clause in expr.clauses for test in clause.conditions]:
            return conditions.from_filter(self, expr.element, tests, scopes)
        if key := expr.key:
            entries = tuple((self.value(key, inner), self.value(expr.element, inner)) for inner in scopes)
            return Record(entries, scope.place(expr))
        return Collection(tuple(self.value(expr.element, inner) for inner in scopes), scope.place(expr))

    def _call(self, call: ir.Call, scope: Scope) -> Value | None:
        is_chained = isinstance(call.callee, ir.Attr) and call.callee.name in operations.SAME_WORDING_METHODS
        callee = None if is_chained else self.value(call.callee, scope)
        if not isinstance(callee, Definition):
            return conditions.from_call(self, call, scope) or self._library_call(call, scope)
        if isinstance(callee.scope.node, ir.Class):
            return self._instance(call, callee.scope, scope)
        function = callee.scope
        if self._call_depth >= _MAX_CALL_DEPTH or not function.is_small:
            return None
        inner = self.entered(call, function, scope)
        # Most helpers compute what cannot be known here; one call without literals shows that for all.
        is_plain = all(isinstance(argument, Unknown) for argument in inner.given.values())
        if is_plain and function in self._opaque:
            return None
        self._call_depth += 1
        try:
            result = conditions.result_of(self, inner)
        finally:
            self._call_depth -= 1
        if result is not None and not isinstance(result, Unknown):
            return result
        if is_plain and not self._call_depth:
            self._opaque.add(function)
        return None

    def entered(self, call: ir.Call, function: Scope, caller: Scope) -> Scope:
        """The function's scope during this call."""
        arguments = self._spread(call.args, caller)
        given: dict[str, Value] = {}
        for position, param in enumerate(function.params):
            if param.kind == "rest":
                given[param.name] = Collection(arguments[position:], caller.place(call))
            elif param.kind == "plain" and position < len(arguments):
                given[param.name] = arguments[position]
        return function.giving(given | {k.name: self.value(k.value, caller) for k in call.keywords if k.name})

    def callers(self, function: Scope) -> list[Scope]:
        """The function's scope during each call of it."""
        node = function.node
        if isinstance(node, ir.Function) and id(node) not in self._callers:
            self._callers[id(node)] = [
                self.entered(call, callee.scope, scope)
                for call, scope in self.project.calls_of(function, node.name)[:_MAX_CALLERS]
                if isinstance(callee := self.value(call.callee, scope), Definition)
                and callee.scope.node is node
            ]
        return self._callers.get(id(node), [])

    def _instance(self, call: ir.Call, kind: Scope, scope: Scope) -> Value | None:
        if any(isinstance(s, ir.Function) and s.name in _CONSTRUCTORS for s in kind.node.body) or not (
            call.args or call.keywords
        ):
            return Definition(kind)
        fields = [last_name(s.targets[0]) for s in kind.node.body if isinstance(s, ir.Assign)]
        return self._fields(call, fields, scope)

    def _fields(self, call: ir.Call, positional: list[str], scope: Scope) -> Record:
        place = scope.place(call)
        named = [*zip(positional, call.args, strict=False), *((k.name, k.value) for k in call.keywords)]
        return Record(tuple((Constant(name, place), self.value(expr, scope)) for name, expr in named), place)

    def _library_call(self, call: ir.Call, scope: Scope) -> Value | None:
        name = last_name(call.callee)
        if name in operations.REGEX_BUILDERS and call.args:
            source = self.value(call.args[0], scope)
            return Pattern(source) if isinstance(source, Constant) else None
        if name in operations.SAME_WORDING_FUNCTIONS:
            if not call.args:
                return self._fields(call, [], scope) if call.keywords else None
            operand = self.value(call.args[0], scope)
            if name == "str" and isinstance(operand, Constant):
                return Constant(str(operand.value), operand.place, operand.has_gaps)
            return None if isinstance(operand, Unknown) else operand
        if not isinstance(call.callee, ir.Attr) or name not in operations.ON_LITERALS:
            return None
        owner = self.value(call.callee.owner, scope)
        if isinstance(owner, Unknown):
            return None
        if name in operations.SAME_WORDING_METHODS:
            return owner
        first = self.value(call.args[0], scope) if call.args else None
        if isinstance(owner, Record):
            if name in operations.PAIRS:
                return Collection(tuple(_pair(*entry, owner) for entry in owner.entries), owner.place)
            if name == "values":
                return Collection(tuple(value for _, value in owner.entries), owner.place)
            return owner.get(first.value) if name == "get" and isinstance(first, Constant) else None
        if not isinstance(owner, Constant) or (text := text_in(owner)) is None:
            return None
        if name == "split":
            pieces = text.split(text_in(first) or None)
            return Collection(tuple(Constant(piece, owner.place) for piece in pieces), owner.place)
        if name == "join" and isinstance(first, Collection) and all(map(text_in, first.items)):
            return Constant(text.join(text_in(item) or "" for item in first.items)[:_MAX_TEXT], first.place)
        return Constant(text, owner.place, has_gaps=True) if name in operations.FILLERS else None


def _pair(key: Value, value: Value, table: Record) -> Collection:
    first, last = (getattr(part, "place", table.place) for part in (key, value))
    inline = last.file is first.file and encloses(table.place.at, last.at)
    return Collection((key, value), first._replace(at=(*first.at[:2], *last.at[2:])) if inline else first)
