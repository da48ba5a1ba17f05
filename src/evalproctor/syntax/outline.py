"""A small summary of a file, which says whether lowering it is worth the time."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from evalproctor.syntax import ir


class Imported(Struct, array_like=True, gc=False):
    """As `ir.Import`, from anywhere in the file."""

    line: int
    module: str
    member: str | None
    alias: str
    level: int = 0


class Definition(Struct, array_like=True, gc=False):
    """A function or a class. Its lines are those of its node in the IR, so decorators stand above them."""

    name: str
    first_line: int
    last_line: int
    is_class: bool = False
    is_decorated: bool = False
    members: list["Definition"] = []
    """What stands directly in a class."""


class Outline(Struct, array_like=True, gc=False):
    damaged_lines: list[int] = []
    imports: list[Imported] = []
    definitions: list[Definition] = []
    """What stands directly in the module; not what is under an `if` or a `try`."""
    failure: str | None = None
    """Why none of the file can be parsed."""
    is_skimmed: bool = False
    """Made without parsing, so there may be damage that it does not list."""


def outline_of(module: ir.Module) -> Outline:
    """The slow way, for a language that has no quicker one."""
    return Outline(module.damaged_lines, list(_imports(module)), _definitions(module.body))


def _imports(module: ir.Module) -> Iterator[Imported]:
    for node in ir.walk(module):
        if isinstance(node, ir.Import):
            yield Imported(node.at[0], node.module, node.member, node.alias, node.level)


def _definitions(body: Sequence[ir.Stmt]) -> list[Definition]:
    return [
        Definition(
            node.name,
            node.at[0],
            node.at[2],
            isinstance(node, ir.Class),
            bool(node.decorators),
            _definitions(node.body) if isinstance(node, ir.Class) else [],
        )
        for node in body
        if isinstance(node, ir.Function | ir.Class)
    ]
