"""Tells a project's unit tests from the rest. A name settles nothing: solvers live in `test_*.py` too."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from evalproctor.audit import file_kinds
from evalproctor.audit.cache import remember
from evalproctor.audit.source import SourceFile
from evalproctor.syntax import ir
from evalproctor.syntax.javascript_paths import module_parts
from evalproctor.syntax.outline import Definition

_TEST_FOLDER = re.compile(r"(?:unit_?|integration_)?tests?|__tests__|testing|testdata|spec", re.IGNORECASE)
_TEST_NAME = re.compile(r"^tests?[_.]|[_.](?:tests?|spec)\.\w+$|^conftest\.py$|[a-z]Tests?\.\w+$")
_FRAMEWORKS = frozenset({"pytest", "unittest", "hypothesis", "nose"})
_FRAMEWORK = re.compile(r"^[ \t]*(?:import|from)\s+(?:pytest|unittest|hypothesis|nose|absl\.testing)\b", re.M)
_RUNS_TESTS = re.compile(r"test\w*\.main$|run_tests$|TestRunner$|^globals$|^getmembers$|\.getmembers$")
_ASSERTS = re.compile(r"(?:^|\.)_?(?:assert\w*|raises|warns|fail)$")
_FOREIGN_TESTS = re.compile(
    r"\b(?:describe|it|test|expect|TEST|TEST_F)[(.]|@Test\b|#\[(?:\w+::)?test\]|\bfunc Test|\b[aA]ssert"
)
_JAVASCRIPT_TESTS = re.compile(
    r"(?m)^[ \t]*(?:await )?(?:Deno\.)?(?:describe|it|test|suite|expect|assert)[(.]"
)
_DYNAMIC_IMPORT = re.compile(r"""(?:import_module|__import__)\(\s*["']([\w.]+)["']""")
_SEVERAL = 3

_ASSERTING_TEST = re.compile(r"\ndef test\w*\(.*\n(?:(?: [^\n]*)?\n)*? +assert[ (]")

ModuleName = tuple[str, ...]


def mark_unit_tests(files: Sequence[SourceFile], never: Collection[SourceFile] = ()) -> None:
    """Sets `is_unit_test`. `never` holds the files that the policy names as part of the solver."""
    free = [file for file in files if file not in never]
    tests = {file for file in free if _holds_tests(file)}
    helpers = {file for file in free if file.language and _test_folder(file) and not _conduct(file).is_script}
    if tests or helpers:
        imports = _Imports(files, tests | helpers)
        tests |= imports.reached_from(tests)
        tests -= imports.reached_from(file for file in files if file not in tests)
    for file in tests:
        file.is_unit_test = True
    for file in _fixtures(files):
        file.is_unit_test = file not in never


def _test_folder(file: SourceFile) -> PurePosixPath | None:
    return _test_folder_above(file.project_path.rpartition("/")[0])


@lru_cache(maxsize=4096)
def _test_folder_above(folder: str) -> PurePosixPath | None:
    parts = folder.split("/")
    depth = next((i for i, part in enumerate(parts, 1) if _TEST_FOLDER.fullmatch(part)), None)
    return PurePosixPath(*parts[:depth]) if depth else None


def _holds_tests(file: SourceFile) -> bool:
    named, placed = bool(_TEST_NAME.search(file.location.name)), _test_folder(file) is not None
    if file.language != "python":
        is_foreign = bool(file.language or file_kinds.unparsed_language(file.location))
        tests = _JAVASCRIPT_TESTS if file.language else _FOREIGN_TESTS
        return is_foreign and (named or placed) and bool(tests.search(file.text))
    if named and placed and _conduct(file).is_checking_script:
        return True
    uses_framework = _uses_framework(file)
    if not (named or placed or uses_framework) or _conduct(file).is_script:
        return False
    definitions = file.outline.definitions
    has_tests = any(map(_is_named_as_test, definitions))
    if not (named or placed):
        return has_tests and all(
            _is_named_as_test(one) or one.name.startswith("_") or one.is_decorated for one in definitions
        )
    if uses_framework or file.location.name == "conftest.py":
        return True
    if placed and (named or file.location.name == "__init__.py"):
        return has_tests or not (bool(definitions) or remember("loops", [file.digest], partial(_loops, file)))
    return has_tests and remember("tests assert", [file.digest], partial(_tests_assert, file))


def _uses_framework(file: SourceFile) -> bool:
    libraries = {one.module.partition(".")[0] for one in file.outline.imports}
    may = file.outline.damaged_lines or "absl" in libraries or not libraries.isdisjoint(_FRAMEWORKS)
    return bool(may and _FRAMEWORK.search(file.text))


class _Conduct(NamedTuple):
    """What a file does when it is run."""

    is_script: bool = False
    is_checking_script: bool = False


def _conduct(file: SourceFile) -> _Conduct:
    def judge() -> _Conduct:
        module = file.module
        return _Conduct(_is_script(module), _is_checking_script(module)) if module else _Conduct()

    return remember("conduct", [file.digest], judge, _Conduct) if "__main__" in file.text else _Conduct()


def _statements(file: SourceFile) -> list[ir.Stmt]:
    return file.module.body if file.module else []


def _loops(file: SourceFile) -> bool:
    return any(isinstance(node, ir.For) for node in _statements(file))


def _tests_assert(file: SourceFile) -> bool:
    if _ASSERTING_TEST.search(file.text):  # Spares most files the lowering.
        return True
    definitions = (node for node in _statements(file) if isinstance(node, ir.Function | ir.Class))
    return any(_is_test(node) and _asserts(node) for node in definitions)


def _is_named_as_test(definition: Definition) -> bool:
    functions = definition.members if definition.is_class else [definition]
    return any(not one.is_class and one.name.startswith("test") for one in functions)


def _is_test(node: ir.Function | ir.Class) -> bool:
    if isinstance(node, ir.Function):
        return node.name.startswith("test")
    return any(isinstance(member, ir.Function) and _is_test(member) for member in node.body)


def _asserts(node: ir.Node) -> bool:
    return any(isinstance(part, ir.Assert) for part in ir.walk(node)) or any(
        _ASSERTS.search(name) for name, _ in _calls([node])
    )


def _main_code(module: ir.Module) -> list[ir.Stmt]:
    """The `__main__` blocks, and the functions that they call."""
    guards = [node for node in module.body if isinstance(node, ir.If) and _is_main_guard(node.test)]
    called = {name for name, _ in _calls(guards)}
    return [*guards, *(node for node in module.body if isinstance(node, ir.Function) and node.name in called)]


def _is_checking_script(module: ir.Module) -> bool:
    """A test written without a framework: its `main` takes no options and makes several assertions."""
    parts = [part for node in _main_code(module) for part in ir.walk(node)]
    takes_options = any(isinstance(part, ir.Attr) and part.name in ("argv", "parse_args") for part in parts)
    return not takes_options and sum(isinstance(part, ir.Assert) for part in parts) >= _SEVERAL


def _is_script(module: ir.Module) -> bool:
    """Whether running the file starts something other than its own tests."""
    main = _main_code(module)
    functions = {node.name: node for node in module.body if isinstance(node, ir.Function)}
    calls = list(_calls(main))
    if not calls or any(_RUNS_TESTS.search(name) for name, _ in calls):
        return False
    # A test takes no arguments from its caller, and asserts something.
    named = {part.id for node in main for part in ir.walk(node) if isinstance(part, ir.Name)}
    named -= {name for name, call in calls if call.args or call.keywords}
    return not any(name in named and _is_test(node) and _asserts(node) for name, node in functions.items())


def _is_main_guard(test: ir.Expr) -> bool:
    return any(ir.text_of(part) == "__main__" for part in ir.walk(test))


def _calls(nodes: Iterable[ir.Node]) -> Iterator[tuple[str, ir.Call]]:
    for node in nodes:
        for part in ir.walk(node):
            if isinstance(part, ir.Call):
                yield ir.dotted_name(part.callee) or "", part


class _Imports:
    """Which of the candidate files each file imports."""

    def __init__(self, files: Sequence[SourceFile], candidates: set[SourceFile]) -> None:
        self._candidates = candidates
        self._names = {file: _module_name(file) for file in files if file.language}
        self._last_parts = {self._names.get(file, ())[-1:] for file in candidates}
        self._by_ending: dict[ModuleName, list[SourceFile]] = defaultdict(list)
        for file, name in self._names.items():
            for start in range(len(name)):
                self._by_ending[name[start:]].append(file)

    def reached_from(self, importers: Iterable[SourceFile]) -> set[SourceFile]:
        pending, reached = list(importers), set[SourceFile]()
        while pending:
            importer = pending.pop()
            for name in _imported_names(importer, self._last_parts):
                found = self._candidates.intersection(self._resolve(name, importer)) - reached
                reached |= found
                pending += found
        return reached

    def _resolve(self, name: ModuleName, importer: SourceFile) -> list[SourceFile]:
        options = self._by_ending.get(name, [])
        folder = tuple(importer.project_path.split("/")[:-1])
        beside = [f for f in options if (base := self._names[f][: -len(name)]) == folder[: len(base)]]
        # A bare name that is not found beside the importer is a library, unless the search path was changed.
        return beside or (options if len(name) > 1 or "sys.path" in importer.text else [])


def _module_name(file: SourceFile) -> ModuleName:
    return module_parts(PurePosixPath(file.project_path))


def _imported_names(file: SourceFile, endings: Collection[ModuleName]) -> Iterator[ModuleName]:
    """Leaves out most of those that have none of the endings."""
    if file.language is None:
        return
    if " import_module " in file.words or " __import__ " in file.words:
        yield from (tuple(name.split(".")) for name in _DYNAMIC_IMPORT.findall(file.text))
    folder = file.project_path.split("/")[:-1]
    for one in file.outline.imports:
        last = one.module.rpartition(".")[2]
        if last and (last,) not in endings and (one.member,) not in endings:
            continue
        base = folder[: len(folder) - one.level + 1] if one.level else []
        name = (*base, *filter(None, one.module.split(".")))
        yield from (name, (*name, one.member)) if one.member else (name,)


def _fixtures(files: Sequence[SourceFile]) -> list[SourceFile]:
    """Data and scripts in a folder of tests, less those that other code names."""
    suites = {_test_folder(file) for file in files if file.is_unit_test}
    programs = [file for file in files if file.language or file_kinds.unparsed_language(file.location)]
    solvers = [file for file in programs if not file.is_unit_test]
    other_code = {_test_folder(file) for file in solvers if file.text.strip()}
    by_name: dict[str, list[tuple[SourceFile, str]]] = defaultdict(list)
    for file in set(files).difference(programs):
        folder = _test_folder(file)
        # A folder named `test` with no tests in it is more often a split of a dataset.
        if folder and (folder in suites or (folder.name.lower() != "test" and folder not in other_code)):
            by_name[file.location.name].append((file, folder.name))
    if not by_name:
        return []
    names = list(by_name)
    finder = AhoCorasick([name.encode(errors="replace").decode() for name in names])
    for solver in solvers:
        text = solver.text.encode(errors="replace").decode()
        for name in {names[index] for index, _, _ in finder.find_matches_as_indexes(text, overlapping=True)}:
            by_name[name] = [
                (file, folder)
                for file, folder in by_name[name]
                if folder not in text and _test_folder(solver) != _test_folder(file)
            ]
    return [file for group in by_name.values() for file, _ in group]
