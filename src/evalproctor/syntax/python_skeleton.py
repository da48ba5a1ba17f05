"""Lowers a skimmed file at the cost of what stands between its functions. Each of those waits until used."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from tree_sitter import Range

from evalproctor.core.errors import InputError
from evalproctor.syntax import ir
from evalproctor.syntax.damage import damage
from evalproctor.syntax.depth import at_any_depth, is_plain
from evalproctor.syntax.outline import Definition
from evalproctor.syntax.python import StatementLowering, parse_python
from evalproctor.syntax.python_tree import parse_lines, parse_tree

_FEWEST_LINES = 3


def parse_skeleton(
    text: str, definitions: Sequence[Definition], on_damage: Callable[[int], None]
) -> ir.Module:
    """`on_damage` is told each line that turns out not to parse. The module lists no comments."""
    source = text.encode(errors="replace")
    lines = source.split(b"\n")
    bones, left_out = list(lines), {}
    for function in _functions(definitions):
        first, last = function.first_line, function.last_line
        if last - first >= _FEWEST_LINES and (column := lines[first - 1].find(b"def ")) >= 0:
            head = lines[first - 1][:column] + f"def {function.name}():0".encode(errors="replace")
            bones[first - 1 : last] = [head, *[b""] * (last - first)]
            left_out[first] = last
    root = parse_tree(skeleton := b"\n".join(bones))
    if not is_plain(root):
        module = parse_python(text)
        for line in module.damaged_lines:
            on_damage(line)
        return module
    lowering, whole = StatementLowering(skeleton, None, defers=True), StatementLowering(source, None)
    body, starts = lowering.block(root), [0, *accumulate(len(line) + 1 for line in lines)]
    for node in _lowered_functions(body):
        first, column, _, _ = node.at
        if last := left_out.get(first, 0):
            end = len(lines[last - 1])
            node.at = (first, column, last, end)
            place = Range((first - 1, column), (last - 1, end), starts[first - 1] + column, starts[last] - 1)
            node.defer(partial(_function_at, whole, source, place, on_damage), "params", "returns", "body")
    _stretch_classes(body)
    return ir.Module((1, 0, len(lines), len(lines[-1])), body, [], [])


def _functions(definitions: Sequence[Definition]) -> Iterator[Definition]:
    for definition in definitions:
        yield from _functions(definition.members) if definition.is_class else [definition]


def _lowered_functions(body: Sequence[ir.Stmt]) -> Iterator[ir.Function]:
    for node in body:
        if isinstance(node, ir.Class):
            yield from _lowered_functions(node.body)
        elif isinstance(node, ir.Function):
            yield node


def _stretch_classes(body: Sequence[ir.Stmt]) -> None:
    """In the skeleton a class ends on the first line of its last method."""
    for node in body:
        if isinstance(node, ir.Class) and node.body:
            _stretch_classes(node.body)
            node.at = (*node.at[:2], *max(node.at[2:], node.body[-1].at[2:]))


def _function_at(
    lowering: StatementLowering, source: bytes, place: Range, on_damage: Callable[[int], None]
) -> ir.Function:
    first = place.start_point[0] + 1
    try:
        root = parse_lines(source, place)
        for node in damage(root):
            on_damage(lowering.span(node)[0])
        body = at_any_depth(lambda: lowering.block(root))
    except (RecursionError, InputError):
        on_damage(first)
        body = []
    if len(body) == 1 and isinstance(body[0], ir.Function):
        return body[0]
    return ir.Function((first, 0, first, 0), "", [], body, [])
