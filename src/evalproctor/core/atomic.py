"""Writes that leave the old file or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evalproctor.core.errors import EvalproctorError
from evalproctor.core.paths import repository_top

DRAFTS = ".evalproctor-*.part"


def draft_in(folder: Path, label: str = "") -> Path:
    return folder / DRAFTS.replace("*", label + secrets.token_hex(8))


def unwritable(error: OSError, path: Path | str) -> EvalproctorError:
    return EvalproctorError(f"cannot be written: {error.strerror or error}", path=str(path))


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    target = _target_of(path)
    draft = draft_in(target.parent)
    try:
        # A rename would replace a device or a pipe instead of writing to it.
        if target.exists() and not target.is_file():
            raise EvalproctorError("cannot be written: it is not a regular file", path=str(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise unwritable(error, path) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_in_order(contents: Mapping[Path, bytes]) -> None:
    """For files that are each sound once those before them are there. A full disk changes none."""
    with ExitStack() as drafts:
        for path, data in reversed(list(contents.items())):
            file = drafts.enter_context(atomic_write(path))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


def create_private(path: Path, data: bytes) -> None:
    """A new file that only its owner can read. It never takes the place of another."""
    draft = draft_in(path.parent)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        try:
            os.link(draft, path)
        except OSError:
            if os.path.lexists(path):
                raise
            draft.rename(path)  # This file system has no hard links.
    except OSError as error:
        raise unwritable(error, path) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _target_of(path: Path) -> Path:
    """A link may have come with someone else's change, to aim an output at another of the user's files."""
    target = Path(os.path.realpath(path))
    if os.path.islink(path):
        folder = path.parent.resolve()
        project = repository_top(folder) or Path.cwd()
        is_at_home = target.is_relative_to(project) and ".git" not in target.relative_to(project).parts
        if folder.is_relative_to(project) and not is_at_home:
            message = "cannot be written: it is a link that leads out of the project's files"
            raise EvalproctorError(message, advice="remove it, or name its target", path=str(path))
    return target
