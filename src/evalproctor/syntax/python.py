"""Lowers Python of any version to the IR: a function's body when it is first used, the rest at once."""

from collections.abc import Callable, Sequence
from functools import partial

from tree_sitter import Node, Range

from evalproctor.core.errors import InputError
from evalproctor.syntax import ir
from evalproctor.syntax.damage import damage
from evalproctor.syntax.depth import at_any_depth, is_plain
from evalproctor.syntax.python_expressions import ExpressionLowering, parts_of
from evalproctor.syntax.python_tree import comments, parse_function, parse_tree


def parse_python(text: str, line_numbers: Sequence[int] | None = None) -> ir.Module:
    """`line_numbers` gives each line's number in the file, for code that was cut out of a notebook."""
    source = text.encode(errors="replace")
    root = parse_tree(source)
    lowering = StatementLowering(source, line_numbers, defers=is_plain(root))
    return ir.Module(
        lowering.span(root),
        lowering.block(root),
        sorted(map(lowering.span, comments(root, source))),
        sorted({lowering.span(node)[0] for node in damage(root)}),
    )


def comments_in(text: str) -> list[ir.Span]:
    source = text.encode(errors="replace")
    try:
        return sorted(map(ExpressionLowering(source, None).span, comments(parse_tree(source), source)))
    except InputError:  # Past a limit, so that no waiver in it counts.
        return []


class StatementLowering(ExpressionLowering):
    def __init__(self, source: bytes, line_numbers: Sequence[int] | None, *, defers: bool = False) -> None:
        super().__init__(source, line_numbers)
        self._defers = defers
        self._statements: dict[str, Callable[[Node], list[ir.Stmt]]] = {
            "expression_statement": self.block,
            "assignment": self._assignment,
            "augmented_assignment": self._assignment,
            "if_statement": self._if,
            "match_statement": self._match,
            "for_statement": self._for,
            "while_statement": self._while,
            "try_statement": self._try,
            "with_statement": self._with,
            "function_definition": self._function,
            "class_definition": self._class,
            "decorated_definition": self._decorated,
            "import_statement": self._import,
            "import_from_statement": self._import_from,
            "delete_statement": self._delete,
            "global_statement": self._outer,
            "nonlocal_statement": self._outer,
            "return_statement": lambda node: [ir.Return(self.span(node), self._operand(node))],
            "raise_statement": lambda node: [ir.Raise(self.span(node), self._operand(node))],
            "assert_statement": lambda node: [ir.Assert(self.span(node), self.expressions(node)[0])],
            "break_statement": lambda node: [ir.Jump(self.span(node), "break")],
            "continue_statement": lambda node: [ir.Jump(self.span(node), "continue")],
            "block": self.block,
            "ERROR": self.block,
            **dict.fromkeys(
                (
                    "pass_statement",
                    "future_import_statement",
                    "type_alias_statement",
                    "comment",
                    "line_continuation",
                ),
                lambda _: [],
            ),
        }

    def block(self, node: Node | None) -> list[ir.Stmt]:
        body: list[ir.Stmt] = []
        for child in node.named_children if node else ():
            if lower := self._statements.get(child.type):
                body += lower(child)
            else:
                body.append(ir.Evaluate(self.span(child), self.expression(child)))
        return body

    def statement(self, node: Node) -> list[ir.Stmt]:
        lower = self._statements.get(node.type)
        return lower(node) if lower else []

    def _body(self, node: Node | None, name: str = "body") -> list[ir.Stmt]:
        return self.block(node.child_by_field_name(name)) if node else []

    def _operand(self, node: Node) -> ir.Expr | None:
        parts = parts_of(node)
        return self.expression(parts[0]) if parts else None

    def _assignment(self, node: Node) -> list[ir.Stmt]:
        assign = ir.Assign(self.span(node), [self.field(node, "left")], None, self.optional(node, "type"))
        assign.operator = self.text(node.child_by_field_name("operator")).removesuffix("=") or None
        while (right := node.child_by_field_name("right")) and right.type == "assignment":
            node = right
            assign.targets.append(self.field(node, "left"))
        assign.value = self.optional(node, "right")
        return [assign]

    def _if(self, node: Node) -> list[ir.Stmt]:
        tail: list[ir.Stmt] = []
        for arm in reversed([node, *node.children_by_field_name("alternative")]):
            if arm.type == "else_clause":
                tail = self._body(arm)
            else:
                tail = [
                    ir.If(self.span(arm), self.field(arm, "condition"), self._body(arm, "consequence"), tail)
                ]
        return tail

    def _match(self, node: Node) -> list[ir.Stmt]:
        subject, cases = self.field(node, "subject"), node.child_by_field_name("body")
        tail: list[ir.Stmt] = []
        for case in reversed(parts_of(cases) if cases else []):
            at, tests = self.span(case), list[ir.Expr]()
            literals: list[ir.Expr] = []
            body: list[ir.Stmt] = []
            for pattern in (part for part in parts_of(case) if part.type == "case_pattern"):
                self._pattern(pattern, subject, literals, body)
            if len(literals) == 1:
                tests.append(ir.Compare(literals[0].at, "==", subject, literals[0]))
            elif literals:
                tests.append(
                    ir.Compare(literals[0].at, "in", subject, ir.Items(literals[0].at, "tuple", literals))
                )
            if guard := case.child_by_field_name("guard"):
                tests += self.expressions(guard)
            captures, body = body, self._body(case, "consequence")
            if not tests and not tail:
                tail = captures + body
                continue
            test = tests[0] if len(tests) == 1 else ir.Logic(at, "and", tests or [ir.Opaque(at, [])])
            tail = [*captures, ir.If(at, test, body, tail)]
        return tail

    def _pattern(
        self, node: Node, subject: ir.Expr, literals: list[ir.Expr], captures: list[ir.Stmt]
    ) -> None:
        at = self.span(node)
        if node.type in ("string", "concatenated_string", "integer", "float", "true", "false", "none"):
            literals.append(self.expression(node))
        elif node.type == "dotted_name" and node.named_child_count > 1:
            first, *rest = self.text(node).split(".")
            constant: ir.Expr = ir.Name(at, first)
            for name in rest:
                constant = ir.Attr(at, constant, name)
            literals.append(constant)
        elif node.type in ("dotted_name", "identifier"):
            captures.append(ir.Assign(at, [ir.Name(at, self.text(node))], subject))
        elif node.type == "dict_pattern":
            keys, values = node.children_by_field_name("key"), node.children_by_field_name("value")
            for key, value in zip(keys, values, strict=False):
                self._pattern(value, ir.Index(at, subject, self.expression(key)), literals, captures)
        elif node.type == "keyword_pattern":
            keyword, *values = parts_of(node)
            for value in values:
                self._pattern(value, ir.Attr(at, subject, self.text(keyword)), literals, captures)
        else:
            for part in parts_of(node)[node.type == "class_pattern" :]:
                self._pattern(part, subject, literals, captures)

    def _for(self, node: Node) -> list[ir.Stmt]:
        target, source = self.field(node, "left"), self.field(node, "right")
        otherwise = self._body(node.child_by_field_name("alternative"))
        return [ir.For(self.span(node), target, source, self._body(node), otherwise)]

    def _while(self, node: Node) -> list[ir.Stmt]:
        otherwise = self._body(node.child_by_field_name("alternative"))
        return [ir.While(self.span(node), self.field(node, "condition"), self._body(node), otherwise)]

    def _try(self, node: Node) -> list[ir.Stmt]:
        result = ir.Try(self.span(node), self._body(node), [], [])
        for clause in parts_of(node):
            blocks = [part for part in clause.named_children if part.type == "block"]
            if not clause.type.endswith("_clause") or not blocks:
                continue
            body = self.block(blocks[-1])
            if clause.type == "else_clause":
                result.body += body
            elif clause.type == "finally_clause":
                result.final = body
            else:
                result.handlers.append(ir.Block(self.span(clause), body))
        return [result]

    def _with(self, node: Node) -> list[ir.Stmt]:
        body: list[ir.Stmt] = []
        for clause in (part for part in parts_of(node) if part.type == "with_clause"):
            for item in parts_of(clause):
                value = item.child_by_field_name("value") or item
                while value.type == "parenthesized_expression" and parts_of(value):
                    value = parts_of(value)[0]
                if value.type == "as_pattern":
                    manager = self.expression(parts_of(value)[0])
                    body.append(ir.Assign(self.span(item), [self.field(value, "alias")], manager))
                else:
                    body.append(ir.Evaluate(self.span(item), self.expression(value)))
        return body + self._body(node)

    def _function(self, node: Node) -> list[ir.Stmt]:
        name = self.text(node.child_by_field_name("name"))
        params = self.params(node.child_by_field_name("parameters"))
        function = ir.Function(self.span(node), name, params, [], [], self.optional(node, "return_type"))
        if self._defers:
            function.defer(partial(at_any_depth, partial(self._body_at, node.range)), "body")
        else:
            function.body = self._body(node)
        return [function]

    def _body_at(self, place: Range) -> ir.Function:
        # Holding the node instead would keep every file's tree, thirty times its size, in memory.
        node = parse_function(self._source, place)
        return ir.Function(self.span(node), "", [], self._body(node), [])

    def _class(self, node: Node) -> list[ir.Stmt]:
        listed = node.child_by_field_name("superclasses")
        bases = (
            [self.expression(base) for base in parts_of(listed) if base.type != "keyword_argument"]
            if listed
            else []
        )
        return [
            ir.Class(
                self.span(node), self.text(node.child_by_field_name("name")), bases, self._body(node), []
            )
        ]

    def _decorated(self, node: Node) -> list[ir.Stmt]:
        inner = node.child_by_field_name("definition")
        if inner is None:
            return []
        (definition,) = self._statements[inner.type](inner)
        assert isinstance(definition, ir.Function | ir.Class)
        definition.decorators = [self._inner(part) for part in parts_of(node) if part.type == "decorator"]
        return [definition]

    def _names(self, node: Node) -> list[tuple[str, str | None]]:
        return [
            (self.text(part.child_by_field_name("name")), self.text(part.child_by_field_name("alias")))
            if part.type == "aliased_import"
            else (self.text(part), None)
            for part in node.children_by_field_name("name")
        ]

    def _import(self, node: Node) -> list[ir.Stmt]:
        # A plain `import a.b` binds `a`.
        modules = [(name if alias else name.partition(".")[0], alias) for name, alias in self._names(node)]
        return [ir.Import(self.span(node), module, None, alias or module) for module, alias in modules]

    def _import_from(self, node: Node) -> list[ir.Stmt]:
        written = self.text(node.child_by_field_name("module_name"))
        module = written.lstrip(".")
        return [
            ir.Import(self.span(node), module, member, alias or member, len(written) - len(module))
            for member, alias in self._names(node) or [("*", None)]
        ]

    def _delete(self, node: Node) -> list[ir.Stmt]:
        targets = self.expressions(node)
        if len(targets) == 1 and isinstance(targets[0], ir.Items):
            targets = targets[0].items
        return [ir.Delete(self.span(node), targets)]

    def _outer(self, node: Node) -> list[ir.Stmt]:
        return [ir.Outer(self.span(node), [self.text(part) for part in parts_of(node)])]
