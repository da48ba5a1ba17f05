"""Lowers functions, classes, and the types that declare an object's fields."""

from abc import ABC
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from evalproctor.syntax import ir
from evalproctor.syntax.depth import at_any_depth
from evalproctor.syntax.javascript_expressions import ExpressionLowering
from evalproctor.syntax.javascript_nodes import (
    FUNCTION_LITERALS,
    Names,
    dotted,
    field_text,
    parts_of,
    span,
    temporary,
    text,
    unwrapped,
    variable,
)

_SEQUENCE_TYPES = frozenset({"Array", "ReadonlyArray", "Set", "Iterable", "AsyncIterable", "Record", "Map"})
_TRANSPARENT_TYPES = frozenset({"Promise", "Readonly", "Partial", "Required", "NonNullable", "Awaited"})
_PROPERTY_MARKS = frozenset({"accessibility_modifier", "readonly", "override_modifier"})
_FIELDS = frozenset({"field_definition", "public_field_definition", "property_signature"})


def annotation(node: Node | None) -> ir.Expr | None:
    """The classes that a type names, if any."""
    if node is None:
        return None
    at, parts = span(node), parts_of(node)
    match node.type:
        case "type_identifier" | "nested_type_identifier":
            return dotted(at, text(node))
        case "type_annotation" | "parenthesized_type" | "readonly_type" if parts:
            return annotation(parts[0])
        case "union_type" | "intersection_type":
            options = [option for part in parts if (option := annotation(part))]
            return ir.Operation(at, "|", options) if options else None
        case "array_type" if parts:
            return _sequence_of(parts[0])
        case "generic_type" if parts:
            name, arguments = text(parts[0]), parts_of(parts[-1])
            if name in _SEQUENCE_TYPES and arguments:
                return _sequence_of(arguments[-1])
            return annotation(arguments[0] if name in _TRANSPARENT_TYPES and arguments else parts[0])
    return None


def _sequence_of(node: Node) -> ir.Expr | None:
    inner = annotation(node)
    return ir.Index(inner.at, ir.Name(inner.at, "list"), inner) if inner else None


class DefinitionLowering(ExpressionLowering, ABC):
    function_depth = 0

    def function(self, node: Node, name: str) -> ir.Function:
        at, outer = span(node), (self.names, self.hoisted)
        self.names, self.hoisted = Names(), []
        function = ir.Function(at, name, [], [], [], annotation(node.child_by_field_name("return_type")))
        only = node.child_by_field_name("parameter")
        for part in [only] if only else parts_of(node.child_by_field_name("parameters")):
            self._parameter(part, function)
        body = node.child_by_field_name("body")
        head, names = [*self.hoisted, *function.body], self.names
        self.names, self.hoisted = outer
        if body and (find := self.put_off(body)):
            function.defer(partial(at_any_depth, lambda: self._with_body(at, head, names, find())), "body")
        else:
            function.body = self._with_body(at, head, names, body).body
        return function

    def _with_body(self, at: ir.Span, head: list[ir.Stmt], names: Names, body: Node | None) -> ir.Function:
        """`head` unpacks the parameters, and `names` holds them."""
        outer, self.names, self.hoisted = (self.names, self.hoisted), names, []
        self.function_depth += 1
        try:
            if body is None or body.type == "statement_block":
                statements = self.function_body(body)
            else:
                statements = [ir.Return(span(body), self.expression(body))]
            statements = [*self.hoisted, *head, *statements]
        finally:
            self.names, self.hoisted = outer
            self.function_depth -= 1
        if borrowed := sorted(names.assigned - names.declared):
            statements.insert(0, ir.Outer((*at[:2], *at[:2]), borrowed))
        return ir.Function(at, "", [], statements, [])

    def put_off(self, body: Node) -> Callable[[], Node] | None:
        """For a body that can wait until it is used, the way to find it again."""
        return None

    def function_body(self, block: Node | None) -> list[ir.Stmt]:
        return self.statement(block)

    def _parameter(self, node: Node, function: ir.Function) -> None:
        at = span(node)
        head = node.child_by_field_name("pattern") or node.child_by_field_name("left") or node
        if head.type == "this":
            return
        default = self.optional(node, "value") or self.optional(node, "right")
        param = ir.Param(
            at, temporary(span(head)), "plain", default, annotation(node.child_by_field_name("type"))
        )
        if head.type == "rest_pattern" and (parts := parts_of(head)):
            head, param.kind = parts[0], "rest"
        if head.type == "identifier":
            param.name = variable(text(head))
            self.names.declared.add(param.name)
        else:
            function.body += self.bind(span(head), head, ir.Name(span(head), param.name))
        function.params.append(param)
        if any(child.type in _PROPERTY_MARKS for child in node.children):
            function.body.append(ir.Assign(at, [dotted(at, f"self.{text(head)}")], ir.Name(at, param.name)))

    def named_function(self, node: Node) -> list[ir.Stmt]:
        return [self.function(node, variable(field_text(node, "name")) or "default")]

    def class_definition(self, node: Node) -> list[ir.Stmt]:
        """A class, an interface, or a type that lists fields."""
        at = span(node)
        definition = ir.Class(at, field_text(node, "name") or temporary(at, "class"), [], [], [])
        pending = parts_of(node)[::-1]
        while pending:
            part = pending.pop()
            if part.type in ("class_body", "interface_body", "object_type"):
                definition.body += [line for entry in parts_of(part) for line in self._class_member(entry)]
            elif part.type.endswith(("_clause", "_heritage")) or part.type == "intersection_type":
                pending += parts_of(part)[::-1]
            elif part.type in ("identifier", "member_expression", "type_identifier", "generic_type"):
                base = annotation(part) if "type" in part.type else self.expression(part)
                if base and ir.dotted_name(base) not in (None, definition.name):
                    definition.bases.append(base)
        is_other_type = node.type == "type_alias_declaration" and not definition.body
        return [] if is_other_type else [definition]

    def _class_member(self, node: Node) -> list[ir.Stmt]:
        at, named = span(node), node.child_by_field_name("name") or node.child_by_field_name("property")
        name = ir.text_of(self.key(named, at)) or temporary(at)
        value = node.child_by_field_name("value")
        code = unwrapped(value) if value else node
        if node.type == "method_definition" or code.type in FUNCTION_LITERALS:
            method = self.function(code, "__init__" if name == "constructor" else name)
            method.at = at
            method.params.insert(0, ir.Param((*at[:2], *at[:2]), "self"))
            marks = {child.type for child in node.children}
            for mark, decorator in (("static", "classmethod"), ("get", "property")):
                if mark in marks:
                    method.decorators.append(ir.Name((*at[:2], *at[:2]), decorator))
            return [method]
        if node.type not in _FIELDS:
            return []
        declared = annotation(node.child_by_field_name("type")) or (None if value else ir.Opaque(at, []))
        return [ir.Assign(at, [ir.Name(span(named or node), name)], self.optional(node, "value"), declared)]

    def enumeration(self, node: Node) -> list[ir.Stmt]:
        body: list[ir.Stmt] = []
        for position, part in enumerate(parts_of(node.child_by_field_name("body"))):
            at = span(part)
            name = ir.Name(at, (field_text(part, "name") or text(part)).strip("\"'"))
            body.append(ir.Assign(at, [name], self.optional(part, "value") or ir.Const(at, position)))
        return [ir.Class(span(node), field_text(node, "name"), [], body, [])]
