"""Outlines Python from tree-sitter's tree, visiting few of its nodes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from evalproctor.syntax import ir
from evalproctor.syntax.depth import is_plain
from evalproctor.syntax.outline import Definition, Imported, Outline, outline_of
from evalproctor.syntax.python import StatementLowering, parse_python
from evalproctor.syntax.python_tree import parse_tree

_IMPORT = re.compile(rb"import\b")


def outline_python(text: str) -> Outline:
    source = text.encode(errors="replace")
    root = parse_tree(source)
    if not is_plain(root):
        return outline_of(parse_python(text))
    lowering = StatementLowering(source, None)
    return Outline([], list(_imports(root, source, lowering)), _definitions(root, lowering))


def _imports(root: Node, source: bytes, lowering: StatementLowering) -> Iterator[Imported]:
    for word in _IMPORT.finditer(source):
        keyword = root.descendant_for_byte_range(*word.span())
        if keyword and keyword.type == "import" and (statement := keyword.parent):
            for node in lowering.statement(statement):
                if isinstance(node, ir.Import):
                    yield Imported(node.at[0], node.module, node.member, node.alias, node.level)


def _definitions(block: Node | None, lowering: StatementLowering) -> list[Definition]:
    found = []
    for child in block.named_children if block else ():
        is_decorated = child.type == "decorated_definition"
        node = (child.child_by_field_name("definition") or child) if is_decorated else child
        kind = node.type
        if kind == "with_statement":
            found += _definitions(node.child_by_field_name("body"), lowering)
        elif kind in ("function_definition", "class_definition"):
            is_class = kind == "class_definition"
            members = _definitions(node.child_by_field_name("body"), lowering) if is_class else []
            name, (first, _, last, _) = lowering.text(node.child_by_field_name("name")), lowering.span(node)
            found.append(Definition(name, first, last, is_class, is_decorated, members))
    return found
