"""Refuses a wrong path among a command's arguments, before any work rests on it."""

import os
from pathlib import Path

from evalproctor.core.errors import EvalproctorError, UsageError
from evalproctor.core.paths import PathName, relative


def require_present(*paths: PathName | None) -> None:
    """None stands for an option that was not given."""
    for path in paths:
        if path is not None and not os.path.exists(path):
            raise UsageError("no such file or folder", path=_shown(path))


def require_folder(path: PathName, advice: str | None = None) -> None:
    if not os.path.isdir(path):
        problem = "not a folder" if os.path.exists(path) else "not a folder: it does not exist"
        raise UsageError(problem, advice=advice, path=_shown(path))


def require_output_file(path: PathName) -> None:
    """Writes nothing. The folders above the file need not exist yet."""
    if os.path.isdir(path):
        raise UsageError("is a folder", advice="name the file to write", path=_shown(path))
    # A device or a pipe is not made in its folder, so the folder's mode says nothing.
    if os.path.isfile(path) or not os.path.exists(path):
        _require_room_in(Path(os.path.realpath(path)).parent, path)


def require_output_folder(path: PathName) -> None:
    """Writes nothing. The folder need not exist yet."""
    if os.path.lexists(path) and not os.path.isdir(path):
        raise UsageError("is not a folder", advice="give --out another folder", path=_shown(path))
    _require_room_in(Path(os.path.realpath(path)), path)


def _require_room_in(folder: Path, output: PathName) -> None:
    nearest = next((above for above in (folder, *folder.parents) if os.path.lexists(above)), folder)
    if not os.path.isdir(nearest):
        problem = "is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        problem = "is read-only"
    else:
        return
    raise EvalproctorError(f"cannot be written: `{relative(nearest)}` {problem}", path=_shown(output))


def _shown(path: PathName) -> str:
    return relative(Path(path)) if os.path.isabs(path) else os.fspath(path)
