"""Lists the files to audit. What git tracks is never skipped, unless the policy excludes it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from evalproctor.audit.git import tracked_files
from evalproctor.core.findings import Unchecked
from evalproctor.core.globs import ignore_spec
from evalproctor.core.paths import relative, repository_top

_GENERATED_FOLDERS = frozenset(
    {
        *(".venv", "venv", ".tox", ".nox", ".eggs", "site-packages", "node_modules"),
        *("__pycache__", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".import_linter_cache"),
        *(".hypothesis", ".ipynb_checkpoints", ".hg", ".svn", ".jj"),
    }
)
GENERATED_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_LARGEST_IGNORE_FILE = 20_000_000


class _IgnoreFile(NamedTuple):
    prefix: str
    patterns: GitIgnoreSpec


class _Folder(NamedTuple):
    path: Path
    ignore_files: tuple[_IgnoreFile, ...] = ()
    tracked_only: bool = False


def discover(
    tops: Sequence[Path], root: Path, is_excluded: Callable[[Path], bool]
) -> tuple[list[Path], list[Unchecked]]:
    """The files at and under `tops`, and what could not be listed. All paths are absolute.

    A top is never itself skipped as ignored or generated: someone asked for it.
    """
    walk = _Walk([root, *tops], is_excluded)
    for top in tops:
        walk.add_top(top, root)
    walk.follow_links()
    return sorted(walk.files, key=lambda file: file.parts), walk.unchecked


class _Walk:
    def __init__(self, tree: Sequence[Path], is_excluded: Callable[[Path], bool]) -> None:
        self.files: set[Path] = set()
        self.unchecked: list[Unchecked] = []
        self._tree = tree
        self._is_excluded = is_excluded
        self._links: list[Path] = []
        self._visited: set[Path] = set()
        self._repositories: set[Path] = set()
        self._tracked: set[str] = set()
        """Tracked files, and the folders above them."""
        self._listed: set[str] = set()
        """Tracked files and submodules."""

    def add_top(self, top: Path, root: Path) -> None:
        if not top.is_dir():
            if top.is_file() and not self._is_excluded(top):
                self.files.add(top)
            return
        repository = repository_top(top)
        if repository:
            self._ask_git(repository)
        ceiling = repository or root
        above = [folder for folder in reversed(top.parents) if folder.is_relative_to(ceiling)]
        ignore_files = tuple(filter(None, map(_read_ignore_file, above)))
        self._walk(_Folder(top, () if _is_ignored(top, True, ignore_files) else ignore_files))

    def follow_links(self) -> None:
        """Runs last, so that a file is known by its own name rather than by a link's."""
        while self._links:
            link = self._links.pop()
            target = Path(os.path.realpath(link))
            if not os.path.exists(target):
                self._report(link, "a symbolic link to nothing")
            elif not any(target.is_relative_to(folder) for folder in self._tree):
                self._report(link, "a symbolic link that leads out of the project was not followed")
            elif target.is_dir():
                self._walk(_Folder(target))
            elif target.is_file() and (target not in self.files or target.suffix != link.suffix):
                self.files.add(link)

    def _walk(self, top: _Folder) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            if folder.path in self._visited:
                continue
            self._visited.add(folder.path)
            try:
                pending += self._list(folder)
            except OSError as error:
                self._report(folder.path, f"the folder cannot be listed: {error.strerror}")

    def _list(self, folder: _Folder) -> list[_Folder]:
        with os.scandir(folder.path) as listing:
            entries = {entry.name: entry for entry in listing}
        if not entries and str(folder.path) in self._listed:
            self._report(folder.path, "a submodule that is not checked out")
        if ".git" in entries:
            self._ask_git(folder.path)
            folder = _Folder(folder.path)
        ignore_files = folder.ignore_files
        if ".gitignore" in entries and (own := _read_ignore_file(folder.path)):
            ignore_files += (own,)
        below = []
        for name in sorted(entries.keys() - {".git"}):
            entry, path = entries[name], folder.path / name
            is_folder = entry.is_dir(follow_symlinks=False)
            is_tracked = entry.path in self._tracked
            skippable = (is_folder or not is_tracked) and (
                folder.tracked_only
                or _is_ignored(path, is_folder, ignore_files)
                or ((is_folder or entry.is_symlink()) and _is_generated(path))
            )
            if (skippable and not is_tracked) or self._is_excluded(path):
                continue
            if is_folder:
                below.append(_Folder(path, ignore_files, skippable))
            elif entry.is_symlink():
                self._links.append(path)
            elif entry.is_file():
                self.files.add(path)
        return below

    def _ask_git(self, top: Path) -> None:
        if top in self._repositories:
            return
        self._repositories.add(top)
        names = tracked_files(top)
        if names is None:
            self._report(top, "git could not list its files, so tracked files that are ignored were skipped")
        for name in names or ():
            path = os.path.normpath(os.path.join(top, name))
            self._listed.add(path)
            while path not in self._tracked:
                self._tracked.add(path)
                path = os.path.dirname(path)

    def _report(self, path: Path, reason: str) -> None:
        self.unchecked.append(Unchecked(relative(path), reason))


def _is_generated(folder: Path) -> bool:
    return folder.name in _GENERATED_FOLDERS or any(os.path.exists(folder / m) for m in GENERATED_MARKS)


def _read_ignore_file(folder: Path) -> _IgnoreFile | None:
    file = folder / ".gitignore"
    try:
        if file.is_symlink() or not file.is_file():
            return None
        if file.stat().st_size > _LARGEST_IGNORE_FILE:
            text = "!*"
        else:
            text = file.read_text("utf-8-sig", errors="replace")
    except OSError:
        return None
    return _IgnoreFile(folder.as_posix().rstrip("/") + "/", ignore_spec(text))


def _is_ignored(path: Path, is_folder: bool, ignore_files: Sequence[_IgnoreFile]) -> bool:
    name = path.as_posix() + ("/" if is_folder else "")
    for prefix, patterns in reversed(ignore_files):
        if (verdict := patterns.check_file(name.removeprefix(prefix)).include) is not None:
            return verdict
    return False
