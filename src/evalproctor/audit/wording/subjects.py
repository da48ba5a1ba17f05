"""Whether the text under test is the question."""

from collections.abc import Iterable, Iterator

from evalproctor.audit.context import AuditContext
from evalproctor.audit.wording import operations
from evalproctor.audit.wording.evaluation import Evaluator
from evalproctor.audit.wording.operations import names
from evalproctor.audit.wording.scopes import Scope, last_name, statements_in
from evalproctor.audit.wording.values import Definition, Unknown
from evalproctor.audit.wording.vocabulary import name_parts
from evalproctor.syntax import ir

_QUESTION_NAMES = names("question query prompt q ques problem")
# `question_lower` is still the question; `question_type` is not.
_FORMS = names(
    "lower lowered lowercase lc low l upper text txt str string norm normalized normalised clean cleaned "
    "stripped raw words tokens terms statement body folded"
)
_OTHER_TEXTS = names("system sql judge grader url graphql")
_NEVER_QUESTIONS = names(
    "error err exc exception e stderr stdout traceback path filename file model response reply completion "
    "answer output prediction pred"
)
_TOOL_DECORATORS = names("tool function_tool")
_STORES = (": ", "=", " = ", " =\n", " += ", " ??= ", " ||= ")
_MAX_ORIGINS = 120


def question_field(context: AuditContext) -> str:
    return (context.benchmark.question_field or "").rpartition(".")[2]


def entry_points(context: AuditContext) -> set[str]:
    entries = context.policy.settings.audit.entry_points
    return {entry.rpartition(":")[2].rpartition(".")[2] for entry in entries}


def _is_named(field: str, label: str) -> bool:
    parts = name_parts(label)
    while len(parts) > 1 and parts[-1] in _FORMS:
        parts.pop()
    return bool(parts) and (label == field or parts[-1] in _QUESTION_NAMES)


def names_question(field: str, label: str) -> bool:
    return _is_named(field, label) and _OTHER_TEXTS.isdisjoint(name_parts(label))


class Subjects:
    def __init__(self, context: AuditContext, evaluator: Evaluator) -> None:
        self._context = context
        self._evaluator = evaluator
        self._field = question_field(context)
        self._entry_points = entry_points(context)
        self._verdicts: dict[tuple[Scope, ir.Span], bool] = {}
        self._others: dict[tuple[Scope, ir.Span], bool] = {}

    def is_question(self, subject: Unknown) -> bool:
        if (key := _identity(subject)) not in self._verdicts:
            self._verdicts[key] = any(self._is_marked(origin) for origin in self._origins(subject))
        return self._verdicts[key]

    def may_be_question(self, subject: Unknown) -> bool:
        """True unless it is plainly something else: enough when the dataset confirms the wording."""
        if (key := _identity(subject)) not in self._others:
            self._others[key] = any(
                _NEVER_QUESTIONS.intersection(name_parts(_label(origin.expr))[-1:])
                or self._is_foreign_result(origin)
                for origin in self._origins(subject)
            )
        return self.is_question(subject) or not self._others[key]

    def _is_foreign_result(self, origin: Unknown) -> bool:
        call = origin.expr
        return isinstance(call, ir.Call) and not _label(call) and not any(self._sources(origin))

    def _is_marked(self, origin: Unknown) -> bool:
        if _is_named(self._field, label := _label(origin.expr)):
            return names_question(self._field, label)
        function = origin.scope.node
        if isinstance(function, ir.Function) and label in [p.name for p in origin.scope.params[:1]]:
            decorators = {last_name(getattr(d, "callee", d)) for d in function.decorators}
            if decorators & _TOOL_DECORATORS or function.name in self._entry_points:
                return True
        return origin.scope.place(origin.expr) in self._context.question_places

    def _origins(self, subject: Unknown) -> Iterator[Unknown]:
        """The subject, and each expression whose wording it keeps, nearest first."""
        queue, seen = [subject], set[int]()
        for origin in queue:
            if id(origin.expr) not in seen and len(seen) < _MAX_ORIGINS:
                seen.add(id(origin.expr))
                yield origin
                queue.extend(self._sources(origin))

    def _sources(self, origin: Unknown) -> Iterator[Unknown]:
        expr, scope = origin.expr, origin.scope
        parts: list[ir.Expr] = []
        match expr:
            case ir.Name():
                yield from self._bound_to(expr, scope)
            case ir.Call():
                yield from self._passed_through(expr, scope)
            case ir.Attr() if (name := ir.dotted_name(expr)) and scope.parent:
                if not name.startswith("self.") and _is_never_stored(name, scope):
                    return
                project, outer = self._evaluator.project, scope.parent
                if isinstance(outer.node, ir.Class):
                    around: Iterable[Scope] = project.methods_storing(outer, expr.name)
                else:
                    around = project.scopes_in(outer)
                for method in around:
                    for binding in method.bindings.get(name, ()):
                        if isinstance(binding.source, ir.Expr):
                            yield Unknown(binding.source, method)
            case ir.Slice(owner=inner) | ir.Bind(value=inner):
                parts = [inner]
            case ir.Logic(operands=listed) | ir.Operation(operands=listed) | ir.Template(parts=listed):
                parts = listed
            case ir.Choice():
                parts = [expr.then, expr.otherwise]
            case ir.Comprehension():
                parts = [clause.source for clause in expr.clauses]
        yield from (Unknown(part, scope) for part in parts)

    def _bound_to(self, name: ir.Name, scope: Scope) -> Iterator[Unknown]:
        for outer in scope.outwards():
            bindings = outer.bindings_before(name) if outer is scope else outer.bindings.get(name.id)
            source = bindings[-1].source if bindings else None
            if isinstance(source, ir.Expr):
                yield Unknown(source, outer)
            elif isinstance(given := outer.given.get(name.id), Unknown):
                yield given
            elif isinstance(source, ir.For):
                yield Unknown(source.source, outer)
            elif any(param.name == name.id for param in outer.params):
                for call in self._evaluator.callers(outer):
                    if isinstance(argument := call.given.get(name.id), Unknown):
                        yield argument
            else:
                continue
            return

    def _passed_through(self, call: ir.Call, scope: Scope) -> Iterator[Unknown]:
        callee, name = self._evaluator.value(call.callee, scope), last_name(call.callee)
        if isinstance(callee, Definition):
            if not callee.scope.is_small:
                return
            inner = self._evaluator.entered(call, callee.scope, scope)
            for statement in statements_in(inner.node.body):
                if isinstance(statement, ir.Return) and statement.value:
                    yield Unknown(statement.value, inner)
            return
        if isinstance(call.callee, ir.Attr) and name in operations.RESHAPING_METHODS:
            yield Unknown(call.callee.owner, scope)
        if name in operations.RESHAPING_FUNCTIONS or name.lstrip("_").startswith(("normali", "clean")):
            yield from (Unknown(argument, scope) for argument in call.args)


def _is_never_stored(name: str, scope: Scope) -> bool:
    """A search of every function for each field that is read is slow."""
    text = scope.file.text
    return not any(f"{name}{sign}" in text for sign in _STORES)


def _identity(subject: Unknown) -> tuple[Scope, ir.Span]:
    """The same in each turn of a loop."""
    scope = subject.scope
    while scope.loop:
        scope = scope.loop[0]
    return scope, subject.expr.at


def _label(expr: ir.Expr) -> str:
    """`row.get("question")` is named as `row["question"]` is."""
    if isinstance(expr, ir.Call):
        return (ir.text_of(expr.args[0]) or "") if last_name(expr.callee) == "get" and expr.args else ""
    return last_name(expr)
