"""Finds where a tree of any grammar holds syntax that could not be read."""

from tree_sitter import Node


def damage(root: Node) -> list[Node]:
    found, stack = [], [root] if root.has_error else []
    while stack:
        node = stack.pop()
        below = [child for child in node.children if child.has_error]
        if node.is_error or not below:
            found.append(node)
        else:
            stack.extend(below)
    return found
