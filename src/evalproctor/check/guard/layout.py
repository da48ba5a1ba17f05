"""Code that a change puts where the audit does not look, or looks less closely."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from evalproctor.audit import file_kinds
from evalproctor.audit.inventory import Inventory
from evalproctor.audit.reading import read_source
from evalproctor.audit.source import SourceFile
from evalproctor.audit.unit_tests import mark_unit_tests
from evalproctor.check.guard.change import Change, head_of
from evalproctor.check.guard.loosening import loosened
from evalproctor.core.findings import Finding
from evalproctor.core.globs import matches
from evalproctor.core.paths import relative
from evalproctor.core.policy import Ban, Policy, Switch

_COMPILED = frozenset({".pyc", ".pyo", ".pyz", ".pyd", ".so", ".egg", ".whl"})
_LOOKS_LIKE_PYTHON = re.compile(
    r"^(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from [\w.]+ import )", re.M
)
_LOADS = re.compile(r"import|\bpython|runpy|spec_from|exec")
_RUNS_TESTS = re.compile(r"pytest|unittest|\bruff\b|\bmypy\b")


class Layout:
    """Where the files of a change lie, against what `inventory` read under the `judging` policy."""

    def __init__(self, change: Change, base: Policy, judging: Policy, inventory: Inventory) -> None:
        self._change, self._base, self._judging = change, base, judging
        self._root = judging.root
        self._read = {file.location: file for file in inventory.files}
        self._gaps = {Path(os.path.abspath(gap.path)): gap.reason for gap in inventory.unchecked}

    def newly_skipped(self) -> Iterator[Finding]:
        change = self._change
        for path in sorted(change.touched | change.origins.keys() | self._dropped):
            origin = change.origin(path)
            if not (path.is_relative_to(self._root) or (origin and origin.is_relative_to(self._root))):
                continue
            if why := self._loss(path, origin):
                was = f" (it was {relative(origin)})" if origin and origin != path else ""
                yield loosened(path, f"this source{was} is newly {why}")

    @cached_property
    def _dropped(self) -> set[Path]:
        """The base's Python that git no longer tracks, so that an ignore file can hide it."""
        untracked = (p for p in self._change.old_files(self._root) if not self._change.is_tracked(p))
        return {path for path in untracked if path.suffix == ".py" and path.exists()}

    def _loss(self, path: Path, origin: Path | None) -> str | None:
        now, gap = self._read.get(path), self._gaps.get(path)
        if gap and (path.is_symlink() or path.is_dir()):
            return f"unchecked: {gap}"
        if path.suffix in _COMPILED and self._change.is_tracked(path):
            return "unchecked: compiled code cannot be audited"
        if path.is_symlink() or path.is_dir():
            return None
        if now and now.language and not gap and not now.is_unit_test and origin in (None, path):
            return None
        if not now and not gap and path.suffix == ".py" and self._is_named(path):
            # Skipped and unreadable at once, it would escape the second audit too.
            gap = read_source(path, self._root)[1]
        was, old_gap = self._at_base(origin)
        if gap and not gap.startswith("text checks only"):
            is_source = file_kinds.is_code(path) or (now and now.language) or (was and was.language)
            is_worse = old_gap is None or now is None
            return f"unchecked: {gap}" if is_worse and (is_source or self._is_named(path)) else None
        if was is None or origin is None or was.is_unit_test or not file_kinds.is_code(origin):
            return None
        if now is None:
            return "skipped: the audit does not read it there"
        if was.language and not now.language:
            return "unchecked: under this name it gets text checks only"
        if lost := self._benchmarks(self._base, origin) - self._benchmarks(self._judging, path):
            return f"skipped: it left the `paths` of the benchmark `{min(lost)}`"
        for old in _welds(self._base):
            entries = _welds(self._judging)
            if _holds(old.paths, origin, self._root) and not any(
                new.name == old.name and _holds(new.paths, path, self._root) for new in entries
            ):
                return f"skipped: it left the `paths` of `{old.name or 'a ban'}`"
        return None

    def _at_base(self, path: Path | None) -> tuple[SourceFile | None, str | None]:
        """The file as the base's audit read it."""
        audit = self._base.settings.audit
        if path is None or not path.is_relative_to(self._root) or self._change.was_link(path):
            return None, None
        if matches(audit.exclude, relative(path, self._root)) or not _holds(audit.paths, path, self._root):
            return None, None
        file, gap = read_source(self._change.restore(path), self._root)
        if file:
            file.project_path = relative(path, self._root)
            mark_unit_tests([file])
        return file, gap

    def _benchmarks(self, policy: Policy, path: Path) -> set[str]:
        specs = policy.settings.benchmarks
        return {name for name, spec in specs.items() if _holds(spec.paths, path, self._root)}

    @cached_property
    def _new_lines(self) -> str:
        """What the change adds to audited code and configuration, where it could load other files."""
        lines: set[str] = set()
        for path in self._change.touched:
            file = self._read.get(path)
            can_load = file_kinds.is_code(path) or path.suffix in ("", ".yml", ".yaml")
            if file and not file.is_unit_test and can_load and not file_kinds.is_document(path):
                old = self._change.old_text(self._change.origin(path) or path)
                lines |= set(file.lines) - set(old.splitlines())
        return "\n".join(line for line in lines if not _RUNS_TESTS.search(line))

    @cached_property
    def _new_modules(self) -> set[str]:
        loading = filter(_LOADS.search, self._new_lines.splitlines())
        return {word for line in loading for word in re.findall(r"\w+", line)}

    def _is_named(self, path: Path) -> bool:
        module = path.parent.name if path.stem == "__init__" else path.stem
        return path.name in self._new_lines or (path.suffix == ".py" and module in self._new_modules)

    def sheltered(self) -> list[tuple[SourceFile, bool]]:
        """What the change writes, or starts to load, out of the audit's full sight, as plain source.

        The flag says that the solver newly reaches the file, so that its old lines count too.
        """
        change, found = self._change, []
        ignores_more = any(path.name == ".gitignore" for path in change.touched)
        ignored = change.ignored_python if ignores_more or self._new_lines else set()
        datasets = _datasets(self._base)
        # What the base audited as source stays so, though it is now called a dataset.
        declared = _datasets(self._judging) - datasets
        renamed = {old for path in declared for old in change.old_files(path) if self._at_base(old)[0]}
        for path in sorted({*change.touched, *ignored, *change.old_files(change.top)} - change.removed):
            is_written = path in change.touched or (ignores_more and path in ignored)
            is_named = self._is_named(path) or path in renamed
            if not (is_named or (is_written and path.is_relative_to(self._root))):
                continue
            if not path.is_relative_to(self._root) and path.suffix != ".py":
                continue
            if not {path, change.origin(path)} & datasets and (file := self._in_full(path, is_named)):
                found.append((file, is_named))
        return found

    def _in_full(self, path: Path, is_named: bool) -> SourceFile | None:
        """None where the audit has already seen all that there is to see."""
        now = self._read.get(path)
        if now and now.is_unit_test:
            was, _ = self._at_base(self._change.origin(path))
            if not is_named and (was is None or was.is_unit_test or not was.language):
                return None
        elif now and now.language:
            is_claimed = self._benchmarks(self._judging, path) or not self._judging.settings.benchmarks
            return None if is_claimed else now
        if path.is_symlink() or not path.is_file():
            return None
        if file := self._as_python(path):
            return file
        is_wanted = file_kinds.is_code(path) or is_named
        if is_wanted and (now is None or now.is_unit_test):
            return read_source(path, self._root)[0]
        return None

    def _as_python(self, path: Path) -> SourceFile | None:
        """Python runs a file whatever its name."""
        if file_kinds.is_code(path):
            return None
        text = head_of(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if "\0" in text or not _LOOKS_LIKE_PYTHON.search(text):
            return None
        file = SourceFile(relative(path), relative(path, self._root), path, text, read_as="script.py")
        return file if file.language and not file.outline.damaged_lines else None


def _holds(paths: Sequence[str], file: Path, root: Path) -> bool:
    return not paths or matches(paths, relative(file, root))


def _welds(policy: Policy) -> list[Switch | Ban]:
    return [*policy.settings.switches, *policy.settings.forbidden]


def _datasets(policy: Policy) -> set[Path]:
    return {policy.root / spec.dataset for spec in policy.settings.benchmarks.values() if spec.dataset}
