"""A small, language-neutral tree. It keeps what decides where data goes, and little else."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

Span: TypeAlias = tuple[int, int, int, int]
"""First line, first column, last line, end column. Lines start at 1; columns are UTF-8 offsets from 0."""

Scalar: TypeAlias = str | int | float | bool | None


class Node(Struct, gc=False):
    at: Span


class Expr(Node):
    pass


class Stmt(Node):
    pass


class Const(Expr):
    """A literal, with its escapes decoded and adjacent strings joined."""

    value: Scalar


class Name(Expr):
    id: str


class Attr(Expr):
    owner: Expr
    name: str


class Index(Expr):
    owner: Expr
    key: Expr


class Slice(Expr):
    owner: Expr
    bounds: list[Expr]


class Spread(Expr):
    """`*value` or `**value`."""

    value: Expr


class Keyword(Node):
    """A named argument. Without a name, the value is a mapping of them."""

    name: str | None
    value: Expr


class Call(Expr):
    callee: Expr
    args: list[Expr]
    keywords: list[Keyword]


class Template(Expr):
    """An interpolated string."""

    parts: list[Expr]


class Operation(Expr):
    """Arithmetic, concatenation and the like. A chain of one operator is one node."""

    operator: str
    operands: list[Expr]


class Compare(Expr):
    """One of `==`, `!=`, `<`, `<=`, `>`, `>=`, `in`, `not in`, `is` and `is not`."""

    operator: str
    left: Expr
    right: Expr


class Logic(Expr):
    operator: Literal["and", "or", "not"]
    operands: list[Expr]


class Choice(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


class Items(Expr):
    """A list, tuple or set; also a pattern that unpacks one."""

    kind: Literal["list", "tuple", "set"]
    items: list[Expr]


class Entry(Node):
    """A pair of a table. Without a key, the value is another table that is merged in."""

    key: Expr | None
    value: Expr


class Table(Expr):
    entries: list[Entry]


class Clause(Node):
    target: Expr
    source: Expr
    conditions: list[Expr]


class Comprehension(Expr):
    """Builds a table when it has a key, and a sequence when not."""

    clauses: list[Clause]
    key: Expr | None
    element: Expr


class Bind(Expr):
    """An assignment that is also a value."""

    target: Expr
    value: Expr


class Yield(Expr):
    value: Expr


class Opaque(Expr):
    """Syntax with no node of its own."""

    parts: list[Expr]


class Param(Node):
    name: str
    kind: Literal["plain", "keyword", "rest", "keywords"] = "plain"
    default: Expr | None = None
    annotation: Expr | None = None


_DEFERRABLE = ("params", "returns", "body")


class Function(Stmt):
    name: str
    params: list[Param]
    body: list[Stmt]
    decorators: list[Expr]
    returns: Expr | None = None
    lower_rest: "Callable[[], Function] | None" = None
    """Set while the deferred fields have not been asked for."""

    def defer(self, lower: "Callable[[], Function]", *fields: str) -> None:
        self.lower_rest = lower
        for name in fields:
            setattr(self, name, None)  # It may have been deferred already.
            delattr(self, name)

    def __eq__(self, other: object) -> bool:
        fields = self.__struct_fields__[:-1]
        return isinstance(other, Function) and all(getattr(self, f) == getattr(other, f) for f in fields)

    def __repr__(self) -> str:
        return f"Function({', '.join(repr(getattr(self, name)) for name in self.__struct_fields__[:-1])})"

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> object:
            if name not in _DEFERRABLE or self.lower_rest is None:
                raise AttributeError(name)
            whole, self.lower_rest = self.lower_rest(), None
            for field in _DEFERRABLE:
                if not hasattr(self, field):
                    setattr(self, field, getattr(whole, field))
            return getattr(self, name)


class Lambda(Expr):
    function: Function


class Class(Stmt):
    name: str
    bases: list[Expr]
    body: list[Stmt]
    decorators: list[Expr]


class Assign(Stmt):
    """Without a value, a declaration. With an operator, `target += value` and its kin."""

    targets: list[Expr]
    value: Expr | None
    annotation: Expr | None = None
    operator: str | None = None


class Evaluate(Stmt):
    """An expression whose value is dropped. A docstring is one of these."""

    value: Expr


class If(Stmt):
    """Also each arm of an `elif` chain or a `match`, nested in `otherwise`."""

    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


class For(Stmt):
    target: Expr
    source: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


class While(Stmt):
    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


class Block(Stmt):
    body: list[Stmt]


class Try(Stmt):
    body: list[Stmt]
    handlers: list[Block]
    final: list[Stmt]


class Return(Stmt):
    value: Expr | None


class Jump(Stmt):
    kind: Literal["break", "continue"]


class Raise(Stmt):
    value: Expr | None


class Assert(Stmt):
    test: Expr


class Delete(Stmt):
    targets: list[Expr]


class Import(Stmt):
    """Binds `alias` to a module, or to its `member` (`*` for all). `level` counts the leading dots."""

    module: str
    member: str | None
    alias: str
    level: int = 0


class Outer(Stmt):
    """Declares that names belong to the module or to an enclosing function."""

    names: list[str]


class Module(Node):
    body: list[Stmt]
    comments: list[Span]
    damaged_lines: list[int]
    """Where the parser met syntax that it could not read. The rest of the tree is still good."""


_PLAIN_FIELDS = frozenset({"at", "id", "name", "kind", "operator", "module", "member", "alias", "level"})


@cache
def _branching_fields(kind: type[Node]) -> tuple[str, ...]:
    return () if kind is Const else tuple(f for f in kind.__struct_fields__ if f not in _PLAIN_FIELDS)


def _below(node: Node) -> list[Node]:
    found: list[Node] = []
    for name in _branching_fields(type(node)):
        part = getattr(node, name)
        if type(part) is list:
            if part and isinstance(part[0], Node):
                found += part
        elif part is not None and isinstance(part, Node):
            found.append(part)
    return found


def children(node: Node) -> Iterator[Node]:
    return iter(_below(node))


def walk(node: Node, *, into_functions: bool = True) -> Iterator[Node]:
    """Yields a node and all below it, parents first."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        if type(current) is Name or type(current) is Const:
            continue
        if into_functions or current is node or not isinstance(current, Function | Class):
            stack += _below(current)[::-1]


def dotted_name(expr: Expr) -> str | None:
    """`a.b.c` for a chain of attributes that starts at a name."""
    if isinstance(expr, Name):
        return expr.id
    if isinstance(expr, Attr) and (owner := dotted_name(expr.owner)):
        return f"{owner}.{expr.name}"
    return None


def text_of(expr: Node | None) -> str | None:
    """The value of a string literal."""
    return expr.value if isinstance(expr, Const) and isinstance(expr.value, str) else None
