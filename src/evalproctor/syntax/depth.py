"""Gives recursive lowering the same room wherever it is called from, so that its outcome never varies."""

import sys
from collections.abc import Callable
from traceback import walk_stack
from typing import TypeVar

from tree_sitter import Node

T = TypeVar("T")

FRAMES = 950
"""A file that needs more is nested too deeply."""
_SAFE_DEPTH = 160
"""Levels of a tree that can always be lowered within `FRAMES`."""


def within(frames: int, work: Callable[[], T]) -> T:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(sum(1 for _ in walk_stack(sys._getframe())) + frames)
    try:
        return work()
    finally:
        sys.setrecursionlimit(limit)


def at_any_depth(work: Callable[[], T]) -> T:
    """For lowering on demand, which may be asked for when little of the stack is left."""
    try:
        return work()
    except RecursionError:
        return within(2 * FRAMES, work)


def is_plain(root: Node) -> bool:
    """Whether the tree is whole and shallow, so that lowering any part of it cannot fail."""
    pending = [(root, _SAFE_DEPTH)]
    while pending:
        node, room = pending.pop()
        if not room or node.has_error:
            return False
        # A level of nesting takes two nodes at the least, so a small subtree cannot be deep.
        pending += [(child, room - 1) for child in node.named_children if child.descendant_count > 2 * room]
    return True
