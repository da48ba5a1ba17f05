"""How paths are written in reports, and kept inside their folders."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from evalproctor.core.errors import InputError

PathName = str | os.PathLike[str]


def path_list(paths: PathName | Sequence[PathName]) -> list[Path]:
    """One path or several, as the library takes them."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def relative(path: Path, start: Path | None = None) -> str:
    """The way from `start`, by default the working directory, with `/`."""
    try:
        whole, base = os.fspath(path), os.fspath(start or os.getcwd())
        folder, _, name = whole.rpartition(os.sep)
        # An audit asks about thousands of files in few folders, and `relpath` is slow.
        is_plain = name.strip(".") and not base.startswith(whole) and ".." not in whole + base
        if is_plain and (way := _way_in(folder, base)) is not None:
            return way + name
        return os.path.relpath(whole, base).replace(os.sep, "/")
    except ValueError:  # on another Windows drive
        return path.as_posix()


@lru_cache(maxsize=4096)
def _way_in(folder: str, base: str) -> str | None:
    if not (os.path.isabs(folder) and os.path.isabs(base)):
        return None
    way = os.path.relpath(folder, base)
    return "" if way == os.curdir else way.replace(os.sep, "/") + "/"


def is_inside(path: Path, folder: Path) -> bool:
    """Links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def member(folder: Path, name: str) -> Path:
    """A stored file of a folder that may be a stranger's, to read or to write. It may be absent."""
    file = folder / name
    if not is_inside(file, folder):
        advice = "put the file itself there"
        raise InputError("is a link that leads out of its folder", advice=advice, path=relative(file))
    if os.path.exists(file) and not os.path.isfile(file):  # Opening a pipe would wait for ever.
        raise InputError("is not a regular file", path=relative(file))
    return file


def repository_top(folder: Path) -> Path | None:
    """The top of the git checkout that holds an absolute path."""
    return next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)
