"""Where names are defined and used, as far as text and outlines tell. Nothing here lowers a file."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from evalproctor.audit.source import SourceFile
from evalproctor.audit.word_index import files_with, starts_of
from evalproctor.syntax.javascript_paths import module_parts
from evalproctor.syntax.outline import Definition, Imported

_CLASS_HEADER = re.compile(r"class +(\w+)([(\[<][^:{]{0,600}| extends [^{]{0,600})")
_SIGNATURE_END = re.compile(r"\)\s*(?:->|:)")
_LONGEST_SIGNATURE = 8000
_STEP = re.compile(r"[./]")
_WORD = re.compile(r"\w+")


class Use(NamedTuple):
    """A whole word in a file's text, which may be in a comment or a string."""

    file: SourceFile
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.start) + 1

    @property
    def around(self) -> tuple[str, str]:
        """What stands close before and after it on its line."""
        text = self.file.text
        before, after = text[max(0, self.start - 80) : self.start], text[self.end : self.end + 80]
        return before.rpartition("\n")[2], after.partition("\n")[0]

    @property
    def may_be_parameter(self) -> bool:
        if self.file.language != "python":
            return True
        text = self.file.text
        opening = text.rfind("def ", max(0, self.start - _LONGEST_SIGNATURE), self.start)
        return "lambda" in self.around[0] or (
            opening >= 0 and not _SIGNATURE_END.search(text, opening, self.start)
        )


class NamedClass(NamedTuple):
    file: SourceFile
    name: str


def module_name(file: SourceFile) -> str:
    """The last word by which a file is imported."""
    return module_parts(file.location.absolute())[-1]


def imported_name(statement: Imported) -> str | None:
    """A default export has no name of its own, so it goes by its module's."""
    if statement.member != "default":
        return statement.member
    return statement.module.rpartition(".")[2]


class Names:
    def __init__(self, files: Sequence[SourceFile]) -> None:
        self.files = files
        self.position = {file: index for index, file in enumerate(files)}
        self._holders: dict[str, list[SourceFile]] = {}
        self._uses: dict[SourceFile, dict[str, list[Use]]] = defaultdict(dict)
        self._import_words: dict[SourceFile, frozenset[str]] = {}
        self._families: dict[NamedClass, list[NamedClass]] = {}

    def search(self, words: Collection[str]) -> None:
        """Finds the files of many words in one pass."""
        self._holders |= files_with({word for word in words if word not in self._holders}, self.files)

    def holders(self, word: str) -> list[SourceFile]:
        self.search([word])
        return self._holders[word]

    def uses(self, word: str) -> Iterator[Use]:
        return (use for file in self.holders(word) for use in self.uses_in(file, word))

    def uses_in(self, file: SourceFile, word: str) -> list[Use]:
        known = self._uses[file]
        if word not in known:
            known[word] = [Use(file, start, start + len(word)) for start in starts_of(word, file.text)]
        return known[word]

    @property
    def searched(self) -> list[str]:
        return sorted(self._holders)

    def read_in(self, file: SourceFile) -> list[str]:
        """The words whose surroundings were looked at."""
        return sorted(self._uses.get(file, ()))

    def glimpses(self, but: Collection[SourceFile] = ()) -> dict[SourceFile, object]:
        """For each file, everything in it that an answer so far can have depended on."""
        held: dict[SourceFile, list[str]] = defaultdict(list)
        for word in self.searched:
            for file in self._holders[word]:
                held[file].append(word)
        return {
            file: (
                file.parser_name.suffix,
                held[file],
                [
                    (word, *use.around, use.may_be_parameter)
                    for word in self.read_in(file)
                    for use in self.uses_in(file, word)
                ],
                [(one.module, one.member, one.alias) for one in file.outline.imports],
                [member.name for member in _methods(file)],
                self._headers[file],
            )
            for file in self.files
            if file not in but
        }

    def import_words(self, file: SourceFile) -> frozenset[str]:
        """The modules that a file imports whole, and the members that it imports."""
        if file not in self._import_words:
            self._import_words[file] = frozenset(
                word or ""
                for one in file.outline.imports
                for word in ((one.member, imported_name(one)) if one.member else _STEP.split(one.module))
            )
        return self._import_words[file]

    @cached_property
    def _headers(self) -> dict[SourceFile, list[tuple[str, str]]]:
        return {file: _CLASS_HEADER.findall(file.text) for file in self.files}

    @cached_property
    def method_files(self) -> dict[str, list[SourceFile]]:
        """For each name, the file of every method that has it."""
        found: dict[str, list[SourceFile]] = defaultdict(list)
        for file in self.files:
            for member in _methods(file):
                found[member.name].append(file)
        return found

    def aliases(self, name: str, home: SourceFile) -> list[tuple[SourceFile, str]]:
        """The files that may import a name as something else, and as what."""
        return [*self._aliases.get(name, ()), *self._aliases.get(f"/{module_name(home)}", ())]

    @cached_property
    def _aliases(self) -> dict[str, list[tuple[SourceFile, str]]]:
        found: dict[str, list[tuple[SourceFile, str]]] = defaultdict(list)
        for file in self.files:
            for alias, name in _renamed(file).items():
                found[name].append((file, alias))
        return found

    def heirs(self, cls: NamedClass) -> list[NamedClass]:
        """The classes that, by the names of their bases, may descend from one."""
        if cls not in self._families:
            self._families[cls] = self._find_heirs(cls)
        return self._families[cls]

    def _find_heirs(self, cls: NamedClass) -> list[NamedClass]:
        found, seen = [cls], {cls}
        for file, name in found:
            for heir in (*self._heirs.get(name, ()), *self._heirs.get(f"/{module_name(file)}", ())):
                if heir not in seen:
                    seen.add(heir)
                    found.append(heir)
        return sorted(found[1:], key=lambda heir: self.position[heir.file])

    @cached_property
    def _heirs(self) -> dict[str, list[NamedClass]]:
        found: dict[str, list[NamedClass]] = defaultdict(list)
        for file, headers in self._headers.items():
            renamed = _renamed(file) if headers else {}
            for name, bases in headers:
                for base in _WORD.findall(bases):
                    found[renamed.get(base, base)].append(NamedClass(file, name))
        return found


def _renamed(file: SourceFile) -> dict[str, str]:
    return {
        one.alias: f"/{imported_name(one)}" if one.member == "default" else one.member
        for one in file.outline.imports
        if one.member and one.member != one.alias
    }


def _methods(file: SourceFile) -> Iterator[Definition]:
    classes = [definition for definition in file.outline.definitions if definition.is_class]
    for cls in classes:
        for member in cls.members:
            if member.is_class:
                classes.append(member)
            else:
                yield member
