"""Parses JavaScript and TypeScript into the IR, in the forms that the same code would have in Python."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Range

from evalproctor.core.errors import InputError
from evalproctor.syntax import ir
from evalproctor.syntax.damage import damage
from evalproctor.syntax.depth import is_plain
from evalproctor.syntax.javascript_definitions import annotation
from evalproctor.syntax.javascript_modules import ModuleLowering
from evalproctor.syntax.javascript_nodes import (
    FUNCTION_LITERALS,
    call,
    field_text,
    method_call,
    parts_of,
    span,
    temporary,
    text,
    unwrapped,
    variable,
)
from evalproctor.syntax.outline import Outline, outline_of

Dialect = Literal["javascript", "typescript", "tsx"]

_ASSIGNMENTS = frozenset({"assignment_expression", "augmented_assignment_expression", "update_expression"})
_LARGEST = 2_000_000
_LARGE_BUNDLE = 200_000
_LONG_LINE = 1000
_MOST_REREAD = 300_000_000
_FEWEST_NODES = 40
_BUNDLER = re.compile(r"__webpack_require__\(|\bvar __(?:commonJS|toESM|esm) = |\bparcelRequire\b")
_PACKED = re.compile(r"[;})][a-z]|=>[^ ]")
# The grammar predates `export type *`, and the variance of a type's parameters.
_NEWER_SYNTAX = re.compile(rb"(?<=\bexport )type(?= \*)|(?<=<)(?:in out|in|out)(?= \w)")


@cache
def _language(dialect: Dialect) -> Language:
    if dialect == "javascript":
        import tree_sitter_javascript

        return Language(tree_sitter_javascript.language())
    import tree_sitter_typescript as grammars

    return Language(grammars.language_tsx() if dialect == "tsx" else grammars.language_typescript())


@cache
def _comment_query(dialect: Dialect) -> Query:
    return Query(_language(dialect), "(comment) @comment")


def _syntax_tree(source: str, dialect: Dialect) -> Node:
    if _is_generated(source):
        raise InputError("it is minified or bundled")
    data, parser = source.encode(errors="replace"), Parser(_language(dialect))
    root = parser.parse(data).root_node
    if root.has_error and (blanked := _NEWER_SYNTAX.sub(lambda match: b" " * len(match[0]), data)) != data:
        return parser.parse(blanked).root_node
    return root


def _damaged_lines(root: Node) -> list[int]:
    return sorted({span(node)[0] for node in damage(root)})


def _is_generated(source: str) -> bool:
    """Whether a minifier or a bundler wrote it. A long line of text alone does not show that."""
    if len(source) > _LARGEST or (len(source) > _LARGE_BUNDLE and _BUNDLER.search(source)):
        return True
    long_lines = [line for line in source.split("\n") if len(line) > _LONG_LINE]
    # From each `/[` that is never closed, the grammar reads on to the end of the line.
    if sum(min(line.count("/"), line.count("[")) * len(line) for line in long_lines) > _MOST_REREAD:
        return True
    packed = sum(len(line) for line in long_lines if len(_PACKED.findall(line)) * _LONG_LINE > 5 * len(line))
    return 2 * packed > len(source)


def _lines(comment: Node) -> list[ir.Span]:
    first, column, *_ = span(comment)
    starts = [(first, column)] + [(line, 0) for line in range(first + 1, span(comment)[2] + 1)]
    lengths = map(len, (comment.text or b"").split(b"\n"))
    return [
        (line, start, line, start + length) for (line, start), length in zip(starts, lengths, strict=False)
    ]


def _comments_by_walking(root: Node) -> list[Node]:
    """A query takes quadratic time on a deep or damaged tree."""
    found, stack = [], [root]
    while stack:
        if (node := stack.pop()).type == "comment":
            found.append(node)
        stack += node.named_children
    return found


def parse_javascript(source: str, dialect: Dialect) -> ir.Module:
    root = _syntax_tree(source, dialect)
    if is_plain(root):
        comments = QueryCursor(_comment_query(dialect)).captures(root).get("comment", [])
        body = _Deferring(source, dialect).statement(root)
    else:
        comments, body = _comments_by_walking(root), _StatementLowering(source).statement(root)
    return ir.Module(
        span(root), body, sorted(line for node in comments for line in _lines(node)), _damaged_lines(root)
    )


def outline_javascript(source: str, dialect: Dialect) -> Outline:
    root = _syntax_tree(source, dialect)
    return outline_of(ir.Module(span(root), _Skimming(source).statement(root), [], _damaged_lines(root)))


def _rewritten(body: list[ir.Stmt], change: Callable[[ir.Stmt], list[ir.Stmt]]) -> list[ir.Stmt]:
    """Changes each statement that is not inside a further loop or definition."""
    for statement in body:
        if isinstance(statement, ir.If):
            statement.otherwise = _rewritten(statement.otherwise, change)
        if isinstance(statement, ir.Try):
            _rewritten(list(statement.handlers), change)
        if isinstance(statement, ir.If | ir.Try | ir.Block):
            statement.body = _rewritten(statement.body, change)
    return [new for statement in body for new in change(statement)]


def _is_break(statement: ir.Stmt) -> bool:
    return isinstance(statement, ir.Jump) and statement.kind == "break"


def _return_as_continue(statement: ir.Stmt) -> list[ir.Stmt]:
    if not isinstance(statement, ir.Return):
        return [statement]
    evaluated = [ir.Evaluate(statement.at, statement.value)] if statement.value else []
    return [*evaluated, ir.Jump(statement.at, "continue")]


class _StatementLowering(ModuleLowering):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        kinds: dict[str, Callable[[Node], list[ir.Stmt]]] = {
            "program statement_block ERROR lexical_declaration variable_declaration using_declaration "
            "expression_statement else_clause sequence_expression": self._block,
            "labeled_statement with_statement internal_module module finally_clause": self._body,
            "variable_declarator": self._declarator,
            "if_statement": self._if,
            "switch_statement": self._switch,
            "for_statement": self._counting_for,
            "for_in_statement": self._for,
            "while_statement do_statement": self._while,
            "try_statement": self._try,
            "function_declaration generator_function_declaration": self.named_function,
            "class class_declaration abstract_class_declaration interface_declaration "
            "type_alias_declaration": self.class_definition,
            "enum_declaration": self.enumeration,
            "import_statement": self.import_statement,
            "export_statement": self.export_statement,
            "return_statement": lambda node: [
                ir.Return(span(node), next(iter(self.expressions(node)), None))
            ],
            "throw_statement": lambda node: [ir.Raise(span(node), next(iter(self.expressions(node)), None))],
            "break_statement": lambda node: [ir.Jump(span(node), "break")],
            "continue_statement": lambda node: [ir.Jump(span(node), "continue")],
            "empty_statement debugger_statement hash_bang_line ambient_declaration function_signature "
            "import_alias": lambda _: [],
        }
        self._statements = {kind: lower for names, lower in kinds.items() for kind in names.split()}

    def statement(self, node: Node | None) -> list[ir.Stmt]:
        if node is None:
            return []
        outer, self.hoisted = self.hoisted, []
        body = self._statements.get(node.type, self._evaluation)(node)
        body, self.hoisted = [*self.hoisted, *body], outer
        return body

    def _block(self, node: Node) -> list[ir.Stmt]:
        return [statement for part in parts_of(node) for statement in self.statement(part)]

    def _body(self, node: Node, name: str = "body") -> list[ir.Stmt]:
        return self.statement(node.child_by_field_name(name))

    def _evaluation(self, node: Node) -> list[ir.Stmt]:
        node = unwrapped(node)
        if node.type in _ASSIGNMENTS:
            exported = self.common_export(node)
            return self.assignment(node) if exported is None else exported
        if (loop := self._for_each(node)) is not None:
            return [loop]
        at, value = span(node), self.expression(node)
        if isinstance(value, ir.Logic) and value.operator == "and":
            *tests, action = value.operands
            test = tests[0] if len(tests) == 1 else ir.Logic(at, "and", tests)
            return [ir.If(at, test, [ir.Evaluate(action.at, action)], [])]
        return [ir.Evaluate(at, value)]

    def _for_each(self, node: Node) -> ir.For | None:
        callee = node.child_by_field_name("function")
        if callee is None or field_text(callee, "property") != "forEach":
            return None
        given = parts_of(node.child_by_field_name("arguments"))
        if not given or given[0].type not in FUNCTION_LITERALS:
            return None
        at, source, function = span(node), self.field(callee, "object"), self.function(given[0], "")
        targets: list[ir.Expr] = [ir.Name(param.at, param.name) for param in function.params[:2]]
        clause = self.clause(targets or [ir.Name(at, temporary(at))], source)
        if function.body and isinstance(outer := function.body[0], ir.Outer):
            self.names.assigned.update(outer.names)
            del function.body[0]
        body = _rewritten(function.body, _return_as_continue)
        if body and isinstance(body[-1], ir.Jump):
            body.pop()
        return ir.For(at, clause.target, clause.source, body, [])

    def _declarator(self, node: Node) -> list[ir.Stmt]:
        at, target, value = span(node), node.child_by_field_name("name"), node.child_by_field_name("value")
        if target is None:
            return []
        value = value and unwrapped(value)
        if value and (imports := self.requirement(at, target, value)) is not None:
            return imports
        if target.type != "identifier":
            return self.bind(at, target, self.field(node, "value"))
        name = self.target(target, declares=True)
        if value and value.type in FUNCTION_LITERALS:
            function = self.function(value, variable(text(target)))
            function.at = at
            return [function]
        declared = annotation(node.child_by_field_name("type"))
        return [ir.Assign(at, [name], self.optional(node, "value"), declared)]

    def _if(self, node: Node) -> list[ir.Stmt]:
        test = self.field(node, "condition")
        return [ir.If(span(node), test, self._body(node, "consequence"), self._body(node, "alternative"))]

    def _switch(self, node: Node) -> list[ir.Stmt]:
        subject = self.field(node, "value")
        arms: list[tuple[ir.Span, list[ir.Expr], list[ir.Stmt]]] = []
        default: list[ir.Stmt] = []
        following: list[ir.Stmt] = []
        for case in reversed(parts_of(node.child_by_field_name("body"))):
            own = [line for part in case.children_by_field_name("body") for line in self.statement(part)]
            leaves = bool(own) and isinstance(own[-1], ir.Jump | ir.Return | ir.Raise)
            own = _rewritten(own, lambda statement: [] if _is_break(statement) else [statement])
            if own or leaves:
                following = own if leaves else [*own, *following]
            if (label := self.optional(case, "value")) is None:
                default = following
            elif arms and arms[-1][2] is following:
                arms[-1] = ((*span(case)[:2], *arms[-1][0][2:]), [label, *arms[-1][1]], following)
            else:
                arms.append((span(case), [label], following))
        for at, labels, body in arms:
            here = (*labels[0].at[:2], *labels[-1].at[2:])
            test: ir.Expr = ir.Compare(here, "==", subject, labels[0])
            if isinstance(subject, ir.Const) and subject.value is True:
                test = labels[0] if len(labels) == 1 else ir.Logic(here, "or", labels)
            elif len(labels) > 1:
                test = ir.Compare(here, "in", subject, ir.Items(here, "tuple", labels))
            default = [ir.If(at, test, body, default)]
        return default

    def _counting_for(self, node: Node) -> list[ir.Stmt]:
        at, start = span(node), self._body(node, "initializer")
        condition = node.child_by_field_name("condition")
        if condition and condition.type == "expression_statement":
            condition = next(iter(parts_of(condition)), None)
        test = self.expression(condition) if condition and condition.type != "empty_statement" else None
        match start, test:
            case (
                [ir.Assign(targets=[ir.Name() as counter])],
                ir.Compare(operator="<" | "<=", left=ir.Name(id=tested), right=bound),
            ) if tested == counter.id:
                return [ir.For(at, counter, call(bound.at, "range", bound), self._body(node), [])]
        body = self._body(node) + self._body(node, "increment")
        return [*start, ir.While(at, test or ir.Const(at, True), body, [])]

    def _for(self, node: Node) -> list[ir.Stmt]:
        at, source = span(node), self.field(node, "right")
        if (left := node.child_by_field_name("left")) is None:
            return self._body(node)
        target, unpacking = self.pattern(left, declares=bool(node.child_by_field_name("kind")))
        is_over_keys = field_text(node, "operator") == "in"
        source = method_call(source.at, source, "keys") if is_over_keys else self.iterated(source)
        return [ir.For(at, target, source, unpacking + self._body(node), [])]

    def _while(self, node: Node) -> list[ir.Stmt]:
        return [ir.While(span(node), self.field(node, "condition"), self._body(node), [])]

    def _try(self, node: Node) -> list[ir.Stmt]:
        result = ir.Try(span(node), self._body(node), [], self._body(node, "finalizer"))
        if handler := node.child_by_field_name("handler"):
            result.handlers.append(ir.Block(span(handler), self._body(handler)))
        return [result]


class _Deferring(_StatementLowering):
    """Lowers the body of an outermost function when it is first used."""

    def __init__(self, source: str, dialect: Dialect) -> None:
        super().__init__(source)
        self._dialect, self._data = dialect, source.encode(errors="replace")

    def put_off(self, body: Node) -> Callable[[], Node] | None:
        if self.function_depth or body.type != "statement_block" or body.descendant_count < _FEWEST_NODES:
            return None
        # Holding the node instead would keep the file's whole tree in memory.
        return partial(self._block_at, body.range)

    def _block_at(self, place: Range) -> Node:
        root = Parser(_language(self._dialect), included_ranges=[place]).parse(self._data).root_node
        # Alone, a block can read as an object.
        if root.has_error or [child.type for child in root.named_children] != ["statement_block"]:
            root = _syntax_tree(self.source, self._dialect)
        brace = root.descendant_for_byte_range(place.start_byte, place.start_byte + 1)
        assert brace and brace.parent
        return brace.parent


class _Skimming(_StatementLowering):
    """Leaves out the bodies of functions, unless they import something or make a lambda."""

    def function_body(self, block: Node | None) -> list[ir.Stmt]:
        parts, code = parts_of(block), (block and block.text) or b""
        is_lambda = len(parts) == 1 and parts[0].type == "return_statement"
        return self.statement(block) if is_lambda or b"require(" in code or b"import(" in code else []
