"""Python's tree as tree-sitter gives it. `ast` would refuse syntax newer than the interpreter."""

import re
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Parser, Range

from evalproctor.core.errors import InputError

# The grammar does not know the defaults that type parameters have since Python 3.13.
_TYPE_PARAMETERS = re.compile(
    rb"^([ \t]*(?:async def|def|class|type) \w+\[)((?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])++)(?=\])",
    re.MULTILINE,
)
_COMMENT_BLOCK = re.compile(rb"(?:\n\s*+(?:#[^\n]*+|\\(?=\n)))++|\n\s++")
_MOST_NODES = 2_000_000
"""Lowering takes about 500 bytes a node."""
_MOST_REREAD = 1_000_000_000


def has_endless_comments(source: bytes) -> bool:
    """At each line of a block of comments, the grammar reads on to the block's end."""
    if source.count(b"\n") * len(source) <= _MOST_REREAD:
        return False
    blocks = filter(bytes.strip, _COMMENT_BLOCK.findall(source))
    return sum(block.count(b"\n") * len(block) for block in blocks) > _MOST_REREAD


def _refuse_endless_comments(source: bytes) -> None:
    if has_endless_comments(source):
        raise InputError("it has thousands of comment lines in a row")


def _blank(match: re.Match[bytes]) -> bytes:
    return match[1] + re.sub(rb"[^\n]", b" ", match[2]).replace(b" ", b"T", 1)


@cache
def _language() -> Language:
    return Language(tree_sitter_python.language())


def parse_tree(source: bytes) -> Node:
    _refuse_endless_comments(source)
    root = Parser(_language()).parse(source).root_node
    if root.descendant_count > _MOST_NODES:
        raise InputError(f"its syntax tree has over {_MOST_NODES:,} nodes")
    if root.has_error and (plain := _TYPE_PARAMETERS.sub(_blank, source)) != source:
        return Parser(_language()).parse(plain).root_node
    return root


def parse_lines(source: bytes, place: Range) -> Node:
    _refuse_endless_comments(source[place.start_byte : place.end_byte])
    root = Parser(_language(), included_ranges=[place]).parse(source).root_node
    if root.has_error and (plain := _TYPE_PARAMETERS.sub(_blank, source)) != source:
        return Parser(_language(), included_ranges=[place]).parse(plain).root_node
    return root


def parse_function(source: bytes, place: Range) -> Node:
    """The function that a whole tree has at `place`, at the cost of its own lines alone."""
    root = parse_lines(source, place)
    if root.has_error or root.named_child_count != 1:
        root = parse_tree(source)
    keyword = root.descendant_for_byte_range(place.start_byte, place.start_byte + 1)
    assert keyword and keyword.parent and keyword.parent.type == "function_definition"
    return keyword.parent


def comments(root: Node, source: bytes) -> list[Node]:
    """Looks at each `#`, which is far quicker than visiting each node."""
    found, position = [], 0
    while (start := source.find(b"#", position)) >= 0:
        node, position = root.descendant_for_byte_range(start, start + 1), start + 1
        if node and node.type in ("comment", "string_content"):
            position = max(position, node.end_byte)
            if node.type == "comment":
                found.append(node)
    return found
