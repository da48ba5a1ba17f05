"""Replaces several files of one folder at once, so that a kill leaves all of the old or all of the new.

A rename moves one name. So each file first becomes a link to its old content, by way of one shared link. One
rename turns that link to the new contents, and the files are made plain again. Readers see no difference.
"""

import errno
import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from evalproctor.core.atomic import DRAFTS, draft_in, unwritable
from evalproctor.core.errors import EvalproctorError
from evalproctor.core.paths import member, relative

_OLD, _NEW, _LINKS, _CURRENT, _NEXT = "old", "new", "links", "current", "next"


@contextmanager
def replaced_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A folder to write `names` in. When the block ends, they replace those of `folder`.

    One that was not written is removed. Where links cannot be made, they move one by one, the first last.
    """
    files = [member(folder, name) for name in names]
    label = f"{zlib.crc32(os.fsencode(names[0])):08x}-"
    stage = draft_in(folder, label)
    try:
        abandoned = list(folder.glob(DRAFTS.replace("*", f"{label}*")))
        (stage / _NEW).mkdir(parents=True)
        try:
            yield stage / _NEW
            _switch(files, stage)
        finally:
            _settle(files, stage)
        for other in abandoned:
            _discard(other, files)
    except OSError as error:
        raise unwritable(error, relative(folder)) from None
    except EvalproctorError as error:
        if error.path and stage.name in error.path:
            error.path = relative(folder / Path(error.path).name)
        raise


def is_leftover(path: Path) -> bool:
    """What a killed write left, and a reader takes for absent: a draft, or a link to nothing in one."""
    return path.match(DRAFTS) or (_stage_of(path).match(DRAFTS) and not os.path.exists(path))


def is_vacant(folder: Path) -> bool:
    return all(map(is_leftover, folder.iterdir()))


def _switch(files: Sequence[Path], stage: Path) -> None:
    for file in files:
        if file.exists() and (stage / _NEW / file.name).exists():
            shutil.copymode(file, stage / _NEW / file.name)
    if not _make_links(files, stage):
        for file in reversed(files):
            _move(stage / _NEW / file.name, file)
        return
    for file in files:
        (stage / _LINKS / file.name).replace(file)
    (stage / _NEXT).replace(stage / _CURRENT)


def _make_links(files: Sequence[Path], stage: Path) -> bool:
    if sys.platform == "win32":  # It cannot rename over a link to a folder.
        return False
    try:
        for name in (_OLD, _LINKS):
            (stage / name).mkdir()
        os.symlink(_OLD, stage / _CURRENT)
        os.symlink(_NEW, stage / _NEXT)
        for file in files:
            if file.exists():
                os.link(file.resolve(), stage / _OLD / file.name)
            os.symlink(Path(stage.name, _CURRENT, file.name), stage / _LINKS / file.name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _settle(files: Sequence[Path], stage: Path) -> None:
    """Changes nothing that a reader sees, so it may fail or be cut short."""
    with suppress(OSError):
        for file in files:
            if _stage_of(file).name == stage.name:
                _move(stage / _CURRENT / file.name, file)
    _discard(stage, files)


def _discard(stage: Path, files: Sequence[Path]) -> None:
    if all(_stage_of(file).name != stage.name for file in files):
        shutil.rmtree(stage, ignore_errors=True)


def _move(source: Path, file: Path) -> None:
    if source.exists():
        source.replace(file)
    else:
        file.unlink(missing_ok=True)


def _stage_of(path: Path) -> Path:
    """If it is one of our links, the stage that it leads into."""
    try:
        return path.readlink().parent.parent
    except OSError:
        return Path()
