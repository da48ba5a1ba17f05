"""Where names are bound, and who calls whom."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from math import inf
from pathlib import PurePosixPath

from evalproctor.audit.flow.facts import Place
from evalproctor.audit.source import SourceFile
from evalproctor.audit.word_index import files_with
from evalproctor.audit.wording.values import Value
from evalproctor.syntax import ir
from evalproctor.syntax.javascript_paths import module_parts

SELF_NAMES = frozenset({"self", "cls", "this"})
_MAX_HELPER_STATEMENTS = 30
_MAX_CALLING_FILES = 12


@dataclass(frozen=True, eq=False)
class Binding:
    source: ir.Node
    """An expression, a definition, an import or a loop."""
    after: tuple[int, int]
    path: tuple[int, ...] = ()
    """Its position in an unpacked value."""
    within: tuple[ir.Stmt, ...] = ()
    """The branches and loops around it."""


@dataclass(eq=False)
class Scope:
    file: SourceFile
    node: ir.Module | ir.Class | ir.Function
    parent: Scope | None
    given: dict[str, Value] = field(default_factory=dict)
    """The arguments of one call, or the variables of one turn of a loop."""
    known: dict[Binding, Value] = field(default_factory=dict)
    loop: tuple[Scope, ir.Span] | None = None
    """For one turn of a loop: the scope before it, and where its variables are bound."""
    _bindings: dict[str, list[Binding]] | None = None

    @property
    def bindings(self) -> dict[str, list[Binding]]:
        if self._bindings is None:
            self._bindings = {}
            for name, binding in _bindings_in(self.node.body, ()):
                self._bindings.setdefault(name, []).append(binding)
        return self._bindings

    @cached_property
    def is_small(self) -> bool:
        """Whether it is a helper that is worth evaluating at each call."""
        beyond = islice(statements_in(self.node.body), _MAX_HELPER_STATEMENTS, None)
        return isinstance(self.node, ir.Function) and next(beyond, None) is None

    def place(self, node: ir.Node) -> Place:
        return Place(self.file, node.at)

    def giving(self, values: dict[str, Value], loop_target: ir.Expr | None = None) -> Scope:
        loop = (self, loop_target.at) if loop_target else None
        return Scope(self.file, self.node, self.parent, self.given | values, {}, loop, self.bindings)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def bindings_before(self, name: ir.Name) -> list[Binding]:
        return [binding for binding in self.bindings.get(name.id, ()) if binding.after <= name.at[:2]]

    @property
    def params(self) -> list[ir.Param]:
        """Those that a call fills."""
        params = self.node.params if isinstance(self.node, ir.Function) else []
        return params[1:] if params and params[0].name in SELF_NAMES else params


def blocks_of(statement: ir.Stmt) -> list[Sequence[ir.Stmt]]:
    match statement:
        case ir.If() | ir.For() | ir.While():
            return [statement.body, statement.otherwise]
        case ir.Try():
            return [statement.body, statement.handlers, statement.final]
        case ir.Block():
            return [statement.body]
    return []


def statements_in(body: Sequence[ir.Stmt]) -> Iterator[ir.Stmt]:
    """At any depth, but not those of inner functions and classes."""
    stack = list(reversed(body))
    while stack:
        yield (statement := stack.pop())
        for block in reversed(blocks_of(statement)):
            stack.extend(reversed(block))


def encloses(outer: ir.Span, inner: ir.Span) -> bool:
    return outer[:2] <= inner[:2] and inner[2:] <= outer[2:]


def last_name(expr: ir.Expr) -> str:
    """What a variable, field or callee is called."""
    match expr:
        case ir.Name(id=name) | ir.Attr(name=name):
            return name
        case ir.Index(key=key):
            return ir.text_of(key) or ""
    return ""


def unpacked(target: ir.Expr, path: tuple[int, ...] = ()) -> Iterator[tuple[str, tuple[int, ...]]]:
    if isinstance(target, ir.Items):
        for position, item in enumerate(target.items):
            yield from unpacked(item, (*path, position))
    elif name := ir.dotted_name(target):
        yield name, path


def _bindings_in(body: Sequence[ir.Stmt], within: tuple[ir.Stmt, ...]) -> Iterator[tuple[str, Binding]]:
    for statement in body:
        match statement:
            case ir.Assign(value=value) if value:
                for target in statement.targets:
                    operator = statement.operator
                    source = ir.Operation(statement.at, operator, [target, value]) if operator else value
                    for name, path in unpacked(target):
                        yield name, Binding(source, statement.at[2:], path, within)
            case ir.Function(name=name) | ir.Class(name=name) | ir.Import(alias=name):
                yield name, Binding(statement, statement.at[:2])
            case ir.For():
                for name, _ in unpacked(statement.target):
                    yield name, Binding(statement, statement.source.at[2:])
            case ir.If(test=ir.Bind(target=ir.Name(id=name), value=value)):
                yield name, Binding(value, value.at[2:], (), within)
        for block in blocks_of(statement):
            yield from _bindings_in(block, (*within, statement))


class Project:
    """The parsed files, as scopes. Each is lowered when first needed."""

    def __init__(self, files: Sequence[SourceFile]) -> None:
        self._files = [file for file in files if file.language]
        self.sought: set[str] = set()
        self._modules: dict[SourceFile, Scope] = {}
        self._by_name: dict[str, list[tuple[tuple[str, ...], SourceFile]]] = defaultdict(list)
        self._stores: dict[tuple[SourceFile, str], list[int]] = {}
        self._holders: dict[str, list[SourceFile]] = {}
        self._inner: dict[int, Scope] = {}
        for file in self._files:
            parts = module_parts(PurePosixPath(file.path))
            self._by_name[parts[-1] if parts else ""].append((parts, file))

    @property
    def opened(self) -> set[str]:
        return {file.path for file in self._modules}

    def scope_of(self, file: SourceFile) -> Scope:
        if file not in self._modules:
            assert file.module is not None
            self._modules[file] = Scope(file, file.module, None)
        return self._modules[file]

    def has_module(self, last_part: str) -> bool:
        return last_part in self._by_name

    def module(self, importer: SourceFile, name: str, level: int) -> Scope | None:
        """The file with that dotted name; of several, the nearest."""
        wanted = tuple(filter(None, name.split(".")))
        if level:
            wanted = PurePosixPath(importer.path).parts[:-level] + wanted
        found = [
            file
            for parts, file in self._by_name.get(wanted[-1] if wanted else "", ())
            if parts[-len(wanted) :] == wanted
        ]
        if len(found) < 2:
            return self.scope_of(found[0]) if found else None
        folders = set(PurePosixPath(importer.path).parents)
        return self.scope_of(max(found, key=lambda file: len(folders & {*PurePosixPath(file.path).parents})))

    def inner(self, node: ir.Function | ir.Class, parent: Scope) -> Scope:
        if parent.given:
            return Scope(parent.file, node, parent)
        if id(node) not in self._inner:
            self._inner[id(node)] = Scope(parent.file, node, parent)
        return self._inner[id(node)]

    def scopes_in(self, scope: Scope, first: int = 0, last: float = inf) -> Iterator[Scope]:
        """The scope and those inside it, as far as they reach into these lines."""
        yield scope
        for statement in statements_in(scope.node.body):
            if statement.at[0] <= last and statement.at[2] >= first:
                for definition in _definitions_in(statement, scope.file):
                    yield from self.scopes_in(self.inner(definition, scope), first, last)

    def methods_storing(self, cls: Scope, name: str) -> list[Scope]:
        """Those that may assign an attribute. The text rules out the others, which are then not lowered."""
        file = cls.file
        if (file, name) not in self._stores:
            stores = re.finditer(
                rf"\.{re.escape(name)}\b(?:[:,][^=\n]*)?[\s)\]]*[^\w\s=!<>]{{0,2}}=(?!=)", file.text
            )
            self._stores[file, name] = [file.text.count("\n", 0, store.start()) + 1 for store in stores]
        lines, is_plain = self._stores[file, name], file.location.suffix == ".py"
        return [
            self.inner(node, cls)
            for node in cls.node.body
            if isinstance(node, ir.Function)
            and (not is_plain or bisect_left(lines, node.at[0]) < bisect_right(lines, node.at[2]))
        ]

    def calls_of(self, function: Scope, name: str) -> list[tuple[ir.Call, Scope]]:
        """The calls by that name, as far as they can be this function's."""
        files = self._files_with(name)
        if len(files) > _MAX_CALLING_FILES:
            # A common name is only this function's where its class or its module is imported.
            home = module_parts(PurePosixPath(function.file.path))[-1:]
            owners = {name, *home, *(getattr(outer.node, "name", "") for outer in function.outwards())}
            files = [f for f in files if f is function.file or _imports_any(f, owners, "".join(home))]
        return [
            (node, scope)
            for node, scope in self._nodes_near(files, name, r"(?<!def {0})(?:\?\.|<.*>)?\s*\(")
            if isinstance(node, ir.Call) and last_name(node.callee) == name
        ]

    def nodes_near_string(self, text: str) -> Iterator[ir.Node]:
        """The nodes that reach into a line where a string ends in this text."""
        return (node for node, _ in self._nodes_near(self._files_with(text), text, "[\"'`]"))

    def _files_with(self, text: str) -> list[SourceFile]:
        self.sought.add(text)
        if text not in self._holders:
            self._holders[text] = [f for f in files_with([text], self._files)[text] if not f.is_unit_test]
        return self._holders[text]

    def _nodes_near(self, files: list[SourceFile], text: str, after: str) -> Iterator[tuple[ir.Node, Scope]]:
        mention = re.compile(("{0}" + after).format(re.escape(text)))
        for file in files:
            if mention.search(file.text):
                lines = [n for n, line in enumerate(file.lines, 1) if text in line and mention.search(line)]
                yield from self._nodes_on(lines, self.scope_of(file))

    def _nodes_on(self, lines: list[int], module: Scope) -> Iterator[tuple[ir.Node, Scope]]:
        stack: list[tuple[ir.Node, Scope]] = [(module.node, module)]
        while stack:
            node, scope = stack.pop()
            yield node, scope
            if isinstance(node, ir.Function | ir.Class):
                scope = self.inner(node, scope)
            for child in ir.children(node):
                # The span of an `elif` or `case` arm ends before the arms that follow it.
                if isinstance(child, ir.If) or bisect_left(lines, child.at[0]) < bisect_right(
                    lines, child.at[2]
                ):
                    stack.append((child, scope))


def _imports_any(file: SourceFile, names: set[str], module: str) -> bool:
    return any(
        found.member in names or (found.member in (None, "*") and module in found.module)
        for found in file.outline.imports
    )


def _definitions_in(statement: ir.Stmt, file: SourceFile) -> Iterator[ir.Function | ir.Class]:
    if isinstance(statement, ir.Function | ir.Class):
        yield statement
    # Only JavaScript's anonymous functions hold statements.
    elif file.language == "javascript" and not blocks_of(statement):
        yield from (n.function for n in ir.walk(statement, into_functions=False) if isinstance(n, ir.Lambda))
