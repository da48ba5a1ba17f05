"""Chooses the code that a source can reach.

It starts from the definitions that can read a classed field. Each run of the interpreter then shows who
else is concerned: callers, and the readers and writers of what is stored. They are found by name.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from evalproctor.audit.flow.catalog import Catalog
from evalproctor.audit.flow.focus import Focus, is_sure, may_load
from evalproctor.audit.flow.framework_data import hooks
from evalproctor.audit.flow.names import NamedClass, Use, module_name
from evalproctor.audit.flow.program import Program, Variable
from evalproctor.audit.flow.scopes import Scope
from evalproctor.audit.flow.state import Cells, Instance
from evalproctor.audit.flow.values import Value
from evalproctor.audit.flow.vocabulary import ClassedField, Vocabulary
from evalproctor.audit.source import SourceFile
from evalproctor.syntax import ir

CONTEXT = 2
"""How many levels of callers are run for the sake of what they pass in."""
_RARE = 12
"""A name in no more files than this is looked for even in files that show no tie to its definition."""
_MOST_FOR_CONTEXT = 12
_MOST_READERS = 40
_CALLED_THROUGH_CLASS = frozenset({"forward", "constructor"})
_QUOTES = ("'", '"', "`")
_BOUND_BEFORE = re.compile(r"(?:^|[(,*{$]|\b(?:for|as|let|const|var))\s*$")
_BOUND_AFTER = re.compile(r"\s*(?:$|[,:=)}!?\[#]|\.\w|(?:in|of)\b)")
_STORED = re.compile(
    r"\s*(?:(?::[^=\n]+|\[[^=\n]+\]\s*)?[+|]?=(?!=)|,[^=\n(]+=|\.(?:append|extend|update|add|push)\()"
)


class Wanted(NamedTuple):
    """The code that uses a name."""

    name: str
    home: Scope | None
    """The module or class that the name belongs to."""
    levels: int
    """How many levels of that code's callers are wanted too."""
    is_watched: bool = False
    only_stores: bool = False
    is_for_taint: bool = False
    """Then every user is wanted. For context, or for a question, the nearest few will do."""
    is_inside: bool = False
    """Only the methods of the class and its family are wanted."""


class Reach:
    def __init__(self, program: Program, vocabulary: Vocabulary) -> None:
        self.focus = Focus(vocabulary)
        self._program, self._vocabulary = program, vocabulary
        self._levels: dict[tuple[Scope, bool], int] = {}
        self._pending: list[Wanted] = []
        self._asked: set[Wanted] = set()
        self._size = 0
        self.crowded: dict[tuple[Scope, str], None] = {}
        """The tainted attributes whose readers were too many to run."""

    def scopes(self) -> list[Scope]:
        position = self._program.names.position
        units = sorted(self.focus.units, key=lambda unit: (position[unit.file], unit.node.at))
        return [scope for unit in units for scope in unit.members()]

    def add(self, units: Iterable[Scope], levels: int) -> None:
        for unit in units:
            self._take(unit.unit, levels, is_watched=levels > 0)
        self._find_pending()
        self._size = len(self.focus.units) + len(self.focus.watched)

    def add_sources(self, catalog: Catalog) -> None:
        """What can read a classed field, and what loads the dataset."""
        names, vocabulary = self._program.names, self._vocabulary
        loaders = {name.rpartition(".")[2] for name in catalog.dataset_loaders.names}
        names.search([*self.focus.keys, *loaders, *vocabulary.dataset_words, *vocabulary.questions])
        common: dict[Scope, None] = {}
        for key in sorted(self.focus.keys):
            field = vocabulary.fields.get(key)
            is_common = field is not None and not field.distinctive
            uses = [use for use in names.uses(key) if _may_read(use, field)]
            for unit in filter(self._reads, self.units_of(uses)):
                if is_common:
                    common[unit] = None
                else:
                    self._take(unit, 0)
        self._add_if_given_data(list(common), catalog)
        self._add_loaders_of_questions()
        calls = (use for name in sorted(loaders) for use in names.uses(name) if use.around[1].startswith("("))
        paths = (use for word in vocabulary.dataset_words for use in names.uses(word))
        self.add(self.units_of(filter(_may_be_code, [*calls, *paths])), 0)

    def _add_loaders_of_questions(self) -> None:
        """Where a question is read from loaded data, a case is made."""
        names = self._program.names
        for word in sorted(self._vocabulary.questions):
            uses = (use for use in names.uses(word) if _is_read_as_key(use))
            for unit in self.units_of(uses):
                if may_load(unit) or may_load(unit.module):
                    self._take(unit, 0)

    def _add_if_given_data(self, units: list[Scope], catalog: Catalog) -> None:
        """A common name counts on a case, which is followed from where it is made, or on loaded data."""
        holders = {shape.name.rpartition(".")[2] for shape in catalog.shapes if shape.fields("case")}
        signs = {*self._vocabulary.questions, *holders}
        wanted = {unit: _called_as(unit) for unit in units if isinstance(unit.node, ir.Function)}
        self._program.names.search(wanted.values())
        for unit in units:
            is_function = unit in wanted
            around = [unit, unit.module, *(unit.owner.methods("__init__") if unit.owner else ())]
            callers = self._users(Wanted(wanted[unit], unit.owner or unit.module, 0)) if is_function else ()
            loaders = list(filter(may_load, callers))
            if loaders or not is_function or any(map(may_load, around)) or _names_any(unit, signs):
                for scope in (unit, *loaders):
                    self._take(scope, 0)

    def add_framework_code(self, catalog: Catalog) -> None:
        """The solvers that a framework calls, and what reads a classed field of one of its classes."""
        names = self._program.names
        solving = [hook for hook in hooks() if not hook.scores]
        hooked = {hook.decorator or hook.name.rstrip("*") for hook in solving} - {""}
        fields = {shape: shape.fields("identity", "label", "gold") for shape in catalog.shapes}
        classes = {shape: shape.name.rpartition(".")[2] for shape in fields if fields[shape]}
        names.search([*hooked, *classes.values(), *(name for named in fields.values() for name in named)])
        uses = (use for word in sorted(hooked) for use in names.uses(word))
        for unit in self.units_of(use for use in uses if use.around[0].endswith(("@", "def "))):
            if any(catalog.hook(scope) in solving for scope in unit.members()):
                self._take(unit, 0)
        for shape, cls in classes.items():
            files = names.holders(cls)
            uses = (use for name in fields[shape] for file in files for use in names.uses_in(file, name))
            for unit in self.units_of(use for use in uses if use.around[0].endswith(".")):
                named = (text for scope in unit.members() for text in (*scope.mentions, *scope.texts))
                if any(cls in text for text in named) or any(map(catalog.hook, unit.members())):
                    self._take(unit, 0)

    def _reads(self, unit: Scope) -> bool:
        keys = self.focus.keys
        return any(
            not (keys.isdisjoint(scope.mentions) and keys.isdisjoint(scope.variables))
            or any(map(self.focus.names_a_key, scope.texts))
            for scope in unit.members()
        )

    def grow(self, cells: Cells) -> bool:
        """Takes in what the last run showed to be concerned. False if that is nothing new."""
        focus, size = self.focus, self._size
        for unit, is_tainted in focus.producers.items():
            self._take(unit, 0)
            self._want_callers(unit, 0, is_for_taint=is_tainted)
        for unit in focus.handlers:
            self._take(unit, CONTEXT, is_watched=True)
        stored = [
            (key, *cell, is_sure(value.all_taints))
            for key, value in cells.items()
            if (cell := _cell(key)) and (focus.matters(value) or self._holds_a_producer(value))
        ]
        self._program.names.search([name for _, name, _, _ in stored])
        for key, name, home, is_tainted in stored:
            wanted = Wanted(name, home, 0, is_for_taint=is_tainted)
            if home and isinstance(home.node, ir.Class) and self._is_crowded(wanted):
                wanted = wanted._replace(is_inside=True)
                # What a constructor was given travels with the object, and is followed that way.
                if is_tainted and not (isinstance(key, tuple) and key[0] == "any"):
                    self.crowded[home, name] = None
            self._pending.append(wanted)
        for key, readers in cells.read_in.items():
            if (cell := _cell(key)) and any(self._needs_writers(reader, cell[1]) for reader in readers):
                self._pending.append(Wanted(*cell, 1, is_watched=True, only_stores=True, is_inside=True))
        self._find_pending()
        self._size = len(focus.units) + len(focus.watched)
        return self._size > size

    def _is_crowded(self, wanted: Wanted) -> bool:
        return len(list(islice(self._uses(wanted), _MOST_READERS + 1))) > _MOST_READERS

    def _needs_writers(self, reader: Scope, home: Scope | None) -> bool:
        """Code that holds a taint needs to know its own object's attributes, and its module's variables."""
        unit = reader.unit
        return unit in self.focus.handlers and (
            home is unit.module or bool(unit.owner and home in self._program.lineage(unit.owner))
        )

    def _holds_a_producer(self, value: Value) -> bool:
        """Whoever reads a table of functions may call them."""
        parts = [child for _, child in value.fields] + ([value.item] if value.item else [])
        functions = (getattr(ref, "function", ref) for ref in value.refs)
        return any(f in self.focus.producers for f in functions) or any(map(self._holds_a_producer, parts))

    def _take(self, unit: Scope, levels: int, *, is_watched: bool = False) -> None:
        if self._levels.get((unit, is_watched), -1) >= levels:
            return
        self._levels[unit, is_watched] = levels
        if is_watched:
            self.focus.watched[unit] = None
        self.focus.units[unit] = None
        if levels:
            self._want_callers(unit, levels - 1, is_watched=is_watched)

    def _want_callers(
        self, unit: Scope, levels: int, *, is_watched: bool = False, is_for_taint: bool = False
    ) -> None:
        if not isinstance(unit.node, ir.Function):
            return
        owner, names = unit.owner, [_called_as(unit)]
        if owner and names != [unit.name]:
            names += [heir.name for heir in self._program.names.heirs(NamedClass(owner.file, owner.name))]
        if not names[0].isidentifier():
            self._take(unit.module, 0)
            return
        home = owner or unit.module
        self._pending += [Wanted(name, home, levels, is_watched, is_for_taint=is_for_taint) for name in names]

    def _find_pending(self) -> None:
        while batch := [one for one in dict.fromkeys(self._pending) if one not in self._asked]:
            self._pending = []
            self._asked.update(batch)
            self._program.names.search([wanted.name for wanted in batch])
            for wanted in batch:
                for unit in self._users(wanted):
                    self._take(unit, wanted.levels, is_watched=wanted.is_watched)

    def _uses(self, wanted: Wanted) -> Iterator[Use]:
        """Those in the name's own file come first."""
        home, names = wanted.home, self._program.names
        files = names.holders(wanted.name)
        if home:
            if len(files) > _RARE or wanted.is_inside or isinstance(home.node, ir.Module):
                files = list(filter(self._tie(wanted, home), files))
            files = sorted(files, key=lambda file: file is not home.file)
        return (use for file in files for use in names.uses_in(file, wanted.name) if _may_refer(use, wanted))

    def _users(self, wanted: Wanted) -> Iterator[Scope]:
        name, home = wanted.name, wanted.home
        for unit in self.units_of(
            islice(self._uses(wanted), None if wanted.is_for_taint else _MOST_FOR_CONTEXT)
        ):
            if wanted.is_inside and home and isinstance(home.node, ir.Class) and not unit.owner:
                continue
            if any(name in scope.mentions or name in scope.texts for scope in unit.members()):
                yield unit
        if home and not wanted.is_inside:
            if home.file.language == "javascript":
                exported = re.findall(rf"\b{re.escape(name)} as (\w+)", home.file.text)
                self._pending += [wanted._replace(name=alias) for alias in exported]
            for file, alias in self._program.names.aliases(name, home.file):
                if file.language == "javascript":  # It may be exported again.
                    self._pending.append(wanted._replace(name=alias, home=self._program.module(file)))
                scopes = self._program.module(file).with_all_inner()
                yield from (scope.unit for scope in scopes if alias in scope.mentions)

    def _tie(self, wanted: Wanted, home: Scope) -> Callable[[SourceFile], bool]:
        """Tells whether a file shows some way of getting at what `home` holds."""
        near, known = {home.file}, {module_name(home.file)}
        if isinstance(home.node, ir.Class):
            heirs = self._program.names.heirs(NamedClass(home.file, home.name))
            family = [NamedClass(cls.file, cls.name) for cls in self._program.lineage(home)] + heirs
            near.update(cls.file for cls in family)
            known.update(cls.name for cls in family)
            near.update(() if wanted.is_inside else (unit.file for unit in self.focus.handlers))
        else:
            known.add(home.file.location.absolute().parent.name)
        known |= {wanted.name, "*"}
        imported = self._program.names.import_words
        return lambda file: file in near or not (wanted.is_inside or known.isdisjoint(imported(file)))

    def units_of(self, uses: Iterable[Use]) -> list[Scope]:
        found: dict[Scope, None] = {}
        for file, line in dict.fromkeys((use.file, use.line) for use in uses):
            module = self._program.module(file)
            # A notebook may have all its cells on one line.
            units = module.with_all_inner() if _is_notebook(file) else module.units_at(line)
            found |= dict.fromkeys(scope.unit for scope in units)
        return list(found)


def _names_any(unit: Scope, words: set[str]) -> bool:
    return any(not (words.isdisjoint(s.texts) and words.isdisjoint(s.mentions)) for s in unit.members())


def _is_read_as_key(use: Use) -> bool:
    before, after = use.around
    if use.file.language != "python" and before.endswith(".") and not after.startswith("("):
        return _may_be_code(use)
    return _is_notebook(use.file) or (before.endswith(_QUOTES) and before[:-1].endswith(("[", "get(")))


def _called_as(function: Scope) -> str:
    name = function.name
    is_special = name in _CALLED_THROUGH_CLASS or (name.startswith("__") and name.endswith("__"))
    return function.owner.name if function.owner and is_special else name


def _cell(key: Hashable) -> tuple[str, Scope | None] | None:
    """The name by which code gets at a cell, and what that name belongs to."""
    if isinstance(key, Variable):
        return None if isinstance(key.scope.node, ir.Function) else (key.name, key.scope)
    match key:
        case ("any" | "unseen", Scope() as cls, str(name)) | (Instance(cls=cls), str(name)):
            return name, cls
        case ("environment", str(name)):
            return name, None
    return None


def _is_notebook(file: SourceFile) -> bool:
    return file.path.lower().endswith(".ipynb")


def _may_be_code(use: Use) -> bool:
    return not use.around[0].lstrip().startswith(("from ", "import ", "#", "//"))


def is_key_or_call(use: Use) -> bool:
    before, after = use.around
    return _may_be_code(use) and (before.endswith((".", *_QUOTES)) or after.startswith(("(", "=", ":")))


def _may_read(use: Use, field: ClassedField | None) -> bool:
    """Whether a word stands where it could be read. Gold's parent has no field."""
    before, after = use.around
    if _is_notebook(use.file):
        return True
    if before.endswith(_QUOTES) and after.startswith(before[-1]):
        is_written = after[1:].startswith(":") and use.file.language == "python"
        return not is_written and _may_be_code(use)
    if before.endswith((".", "$", "{", "{ ", "%(")):
        return _may_be_code(use) or not before.endswith(".")
    if not (_BOUND_BEFORE.search(before) and _BOUND_AFTER.match(after) and _may_be_code(use)):
        return False
    return use.may_be_parameter or (field is not None and field.kind == "identity" and field.distinctive)


def _may_refer(use: Use, wanted: Wanted) -> bool:
    before, after = use.around
    if _is_notebook(use.file):
        return True
    if before.endswith(("def ", "class ")) or not _may_be_code(use):
        return False
    if wanted.only_stores and not _STORED.match(after):
        return False
    home = wanted.home
    is_member = (
        home and isinstance(home.node, ir.Class) and wanted.name != home.name and not wanted.name[0].isupper()
    )
    return not is_member or before.endswith((".", "{", "{ ", ", ", *_QUOTES))
