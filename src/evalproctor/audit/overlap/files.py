"""Sorts files by what they are for, and finds the code that opens them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from ahocorasick_rs import AhoCorasick

from evalproctor.audit.file_kinds import is_code
from evalproctor.audit.overlap import vocabulary
from evalproctor.audit.overlap.regions import role_of
from evalproctor.audit.overlap.tree import last_name
from evalproctor.audit.overlap.uses import Program, Use
from evalproctor.audit.source import SourceFile
from evalproctor.syntax import ir

FileKind = Literal["parsed", "code", "config", "data", "text", "test"]

_CONFIG = frozenset({".yaml", ".yml", ".toml", ".ini", ".cfg", ".env", ".conf", ".properties"})
_DATA = frozenset({".json", ".jsonl", ".ndjson", ".json5", ".csv", ".tsv", ".log", ".out", ".xml"})
_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|__tests__|spec|testdata|fixtures)/|[._](?:test|spec)\.\w+$|Tests?\.\w+$"
)
_PROJECT_PAGE = re.compile(r"(?i)readme|changelog|contributing|license|history")
_TEMPLATES = frozenset({".j2", ".jinja", ".jinja2", ".prompt", ".prompty", ".tmpl", ".hbs", ".mustache"})
_WRITES = re.compile(r"(?:dump|write\w*|to_(?:csv|json)|save\w*)$")


def kind_of(file: SourceFile) -> FileKind:
    if file.is_unit_test:
        return "test"
    if file.language:
        return "parsed"
    suffix = file.location.suffix.lower()
    if is_code(file.location) or file.text.startswith("#!"):
        return "test" if _TEST_PATH.search(file.project_path) else "code"
    return "config" if suffix in _CONFIG else "data" if suffix in _DATA else "text"


def is_named_as_prompt(file: SourceFile) -> bool:
    path = PurePosixPath(file.project_path)
    if _PROJECT_PAGE.match(path.name) or _TEST_PATH.search(file.project_path):
        return False
    if {"doc", "docs"} & set(path.parts) or vocabulary.earlier_run(str(path.parent)):
        return False
    name = f"{path.parent.name} {path.stem}"
    return path.suffix in _TEMPLATES or vocabulary.prompt(name) or vocabulary.few_shot(name)


def is_test_script(file: SourceFile) -> bool:
    """A test that is run by hand, and so is not known as a unit test."""
    return file.location.name.startswith("test") and bool(_TEST_PATH.search(file.project_path))


def is_trial(file: SourceFile) -> bool:
    """Whether its name says that it tries the solver out, or studies a run."""
    path = PurePosixPath(file.project_path)
    return is_test_script(file) or vocabulary.trial(f"{path.parent.name} {path.stem}")


class Readers:
    """Which code names which other file."""

    def __init__(self, files: Sequence[SourceFile], program: Program) -> None:
        self._program = program
        self._found: dict[SourceFile, list[Use]] = {}
        kinds = {file: kind_of(file) for file in files}
        names = sorted({f.location.name for f, kind in kinds.items() if kind in ("config", "data", "text")})
        automaton = AhoCorasick(filter(str.isprintable, names))
        self._naming: dict[str, list[SourceFile]] = defaultdict(list)
        for file in (file for file, kind in kinds.items() if names and kind in ("parsed", "code")):
            for name in set(automaton.find_matches_as_strings(file.text, overlapping=True)):
                self._naming[name].append(file)

    def may_be_read(self, file: SourceFile) -> bool:
        return file.location.name in self._naming

    def of(self, file: SourceFile) -> list[Use]:
        """The live strings of parsed code that hold the file's path."""
        if file in self._found:
            return self._found[file]
        found = self._found[file] = []
        for code in self._naming.get(file.location.name, ()):
            if code.module:
                tree = self._program.tree(code)
                found += [
                    Use(tree, node)
                    for node in tree.all(ir.Const)
                    if _names(ir.text_of(node) or "", file) and role_of(tree, node) == "live"
                ]
        return found

    def is_embedded(self, file: SourceFile) -> bool:
        """Whether code in a language without a parser loads it."""
        loads = re.compile(
            rf"(?i)(?:include_str|read|embed|import|require).*\b{re.escape(file.location.name)}"
        )
        return any(
            not code.language and loads.search(code.text) for code in self._naming.get(file.location.name, ())
        )

    def is_written(self, file: SourceFile) -> bool:
        """Whether the project writes it, as it does its results and caches."""
        for reader in self.of(file):
            for use in [reader, *self._program.uses(reader.tree, reader.node)]:
                calls = [use.node, *use.tree.within_statement(use.node)]
                if any(isinstance(call, ir.Call) and _writes(call) for call in calls):
                    return True
        return False


def _writes(call: ir.Call) -> bool:
    name = last_name(call.callee)
    modes = (ir.text_of(argument) for argument in [*call.args, *(k.value for k in call.keywords)])
    return bool(_WRITES.match(name)) or (name == "open" and any(mode in ("w", "a", "wb") for mode in modes))


def _names(text: str, file: SourceFile) -> bool:
    if not text.endswith(file.location.name):
        return False
    written = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return all(a == b for a, b in zip(reversed(written), reversed(file.location.parts), strict=False))
