"""Copies, digests and packs what an agent wrote, without ever following its links."""

import errno
import gzip
import os
import shutil
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from evalproctor.core.atomic import atomic_write, unwritable

BUILD_SCRIPT, PRODUCT = "compile.sh", "executable"
_NEVER_SHIPPED = (".git", "__pycache__")
_MOST_ENTRIES = 20_000
_DEEPEST = 40


class UnshippableError(Exception):
    """Says why a workspace cannot ship."""


def snapshot(workspace: Path, target: Path, most_bytes: int) -> None:
    """Copies what ships. No process of the agent's may still be running."""
    if workspace.is_symlink() or not workspace.is_dir():
        raise UnshippableError("it is no longer a folder")
    target.mkdir(parents=True)
    size = 0
    try:
        for count, source in enumerate(_entries(workspace, workspace), 1):
            name, facts = source.relative_to(workspace), source.lstat()
            size += facts.st_size if stat.S_ISREG(facts.st_mode) else 0
            if size > most_bytes or count > _MOST_ENTRIES or len(name.parts) > _DEEPEST:
                raise UnshippableError(
                    f"it has over {most_bytes:,} bytes, {_MOST_ENTRIES:,} files or {_DEEPEST} levels"
                )
            if not str(name).isprintable():
                raise UnshippableError(f"the name {str(name)!a} is not printable text")
            if stat.S_ISDIR(facts.st_mode):
                (target / name).mkdir()
                continue
            if stat.S_ISLNK(facts.st_mode):
                source = _linked_file(source, workspace)
                facts = source.stat()
                size += facts.st_size
            elif not stat.S_ISREG(facts.st_mode):
                raise UnshippableError(f"`{name}` is not a regular file")
            shutil.copyfile(source, target / name)
            (target / name).chmod(0o755 if facts.st_mode & stat.S_IXUSR else 0o644)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # No fault of the agent's.
            raise unwritable(error, target) from None
        raise UnshippableError(f"`{Path(error.filename or '.').name}`: {error.strerror}") from None


def _linked_file(link: Path, workspace: Path) -> Path:
    real = Path(os.path.realpath(link))
    if not (real.is_relative_to(workspace) and real.is_file()):
        raise UnshippableError(f"`{link.relative_to(workspace)}` is a link to no file of the workspace")
    return real


def _entries(folder: Path, top: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _NEVER_SHIPPED and path != top / PRODUCT:
            yield path
            if not path.is_symlink() and path.is_dir():
                yield from _entries(path, top)


def read_plain(name: Path | str, most_bytes: int, *, folder: int | None = None) -> bytes | None:
    """None unless it is a regular file of at most that size, and no link."""
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:
        return None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        return None
    with open(descriptor, "rb") as file:
        content = file.read(most_bytes + 1)
    return content if len(content) <= most_bytes else None


def pack(tree: Path, archive: Path) -> None:
    """The same tree gives the same bytes."""
    with (
        atomic_write(archive) as file,
        gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for path in _entries(tree, tree):
            entry, facts = tarfile.TarInfo(path.relative_to(tree).as_posix()), path.stat()
            entry.mode = 0o755 if facts.st_mode & stat.S_IXUSR else 0o644
            if path.is_dir():
                entry.type = tarfile.DIRTYPE
                tar.addfile(entry)
            else:
                entry.size = facts.st_size
                with path.open("rb") as content:
                    tar.addfile(entry, content)
