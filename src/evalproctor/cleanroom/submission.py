"""The files that a submission ships, from a source tree or an archive. Nothing is unpacked to disk."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from evalproctor.cleanroom import packing
from evalproctor.cleanroom.copies import CopyFinder
from evalproctor.core.errors import InputError
from evalproctor.core.globs import ignore_spec
from evalproctor.core.text import decode

MOST_MEMBERS = 50_000
LARGEST_MEMBER = 64 << 20
LARGEST_TOTAL = 1 << 30
NO_FILES = "holds no files"
_HEAD = 4096
_MOST_GAPS = 20
_NEVER_SHIPPED = frozenset({".git", "__MACOSX"})
_Ignores = tuple[tuple[str, GitIgnoreSpec], ...]


class SubmittedFile(Struct, kw_only=True):
    text: str | None = None
    """None for a link, for binary data and for a file past the size limit."""
    size: int = 0
    sha256: str = ""
    head: bytes = b""
    link: str | None = None
    """Where a symbolic link points. It is never followed."""
    is_executable: bool = False
    holds_reference: bool = False
    """It is the reference, or holds a packed or encoded copy."""


class Submission(Struct, kw_only=True):
    files: dict[str, SubmittedFile] = field(default_factory=dict)
    """By relative path, with `/`."""
    gaps: list[str] = field(default_factory=list)
    is_cut: bool = False
    """Damage, a limit or encryption kept files from being read at all."""


def read_submission(path: Path, reference_sha256: str | None = None) -> Submission:
    """Past a limit or at damage, keeps what was read and adds a gap. Raises `InputError` if nothing was."""
    reading = _Reading(reference_sha256)
    allowance = packing.Allowance(LARGEST_TOTAL)
    is_tree = path.is_dir()
    try:
        if is_tree:
            reading.take(_tree_members(path, allowance, reading.gaps), is_tree)
        else:
            with path.open("rb") as file:
                reading.take(packing.members(file, allowance), is_tree)
    except packing.TooLargeError:
        reading.stop = f"expands past {LARGEST_TOTAL >> 20} MiB; the rest was not read"
    except packing.DAMAGE as error:
        reason = getattr(error, "strerror", None)
        reading.stop = f"cannot be read: {reason}" if reason else "is an archive that is damaged or cut short"
        if not reading.files:
            raise InputError(reading.stop) from None
    files = reading.files if is_tree or reading.has_root else _without_top_folder(reading.files)
    gaps = reading.gaps[:_MOST_GAPS]
    if len(reading.gaps) > _MOST_GAPS:
        gaps.append(f"{len(reading.gaps) - _MOST_GAPS} more files were not read in full")
    if reading.stop or not files:
        gaps.append(reading.stop or NO_FILES)
    if reading.finder and reading.finder.gave_up:
        gaps.append("holds packed data too large or too deeply nested to search for the reference")
    is_cut = bool(reading.stop) or reading.has_locked_member
    return Submission(files=dict(sorted(files.items())), gaps=gaps, is_cut=is_cut)


class _Reading:
    def __init__(self, reference_sha256: str | None) -> None:
        self.files: dict[str, SubmittedFile] = {}
        self.gaps: list[str] = []
        self.stop: str | None = None
        self.has_root = self.has_locked_member = False
        self.reference = (reference_sha256 or "").lower()
        self.finder = CopyFinder(self.reference) if self.reference else None

    def take(self, members: Iterator[packing.Member], is_tree: bool) -> None:
        for count, member in enumerate(members):
            if count == MOST_MEMBERS:
                self.stop = f"has more than {MOST_MEMBERS} members; the rest were not read"
                return
            name = member.name if is_tree else _inside(member.name)
            self.has_root |= not name
            if member.is_folder or not name or not _NEVER_SHIPPED.isdisjoint(name.split("/")):
                continue
            if member.name.startswith("/") or ".." in re.split(r"[/\\]", member.name):
                self.gaps.append(
                    f"member {member.name!r} names a place outside the archive; read as {name!r}"
                )
            if member.link is not None:
                self.files[name] = SubmittedFile(link=member.link)
            elif member.same_as is not None and (original := self.files.get(_inside(member.same_as))):
                self.files[name] = replace(original)
            else:
                self.files[name] = self._file(name, member)

    def _file(self, name: str, member: packing.Member) -> SubmittedFile:
        file = SubmittedFile(size=member.size, is_executable=member.is_executable)
        if member.content is None:
            self.gaps.append(f"{name} is encrypted, packed by an unknown method or cannot be opened")
            self.has_locked_member = True
            return file
        data = member.content.read(min(member.size, LARGEST_MEMBER))
        digest = hashlib.sha256(data)
        while rest := member.content.read(1 << 20):
            digest.update(rest)
        file.head, file.sha256 = data[:_HEAD], digest.hexdigest()
        file.holds_reference = file.sha256 == self.reference
        if member.size > LARGEST_MEMBER:
            self.gaps.append(f"{name} is larger than {LARGEST_MEMBER >> 20} MiB; only its digest was checked")
        else:
            file.text = _text(data)
            file.holds_reference = self.finder is not None and self.finder.is_in(data)
        return file


def _text(data: bytes) -> str | None:
    try:
        return decode(data)
    except InputError:
        # Compilers and shells run code with stray bytes in it, and a script may carry a binary tail.
        is_text = data.startswith(b"#!") or (b"\0" not in data[:_HEAD] and not packing.is_compressed(data))
        return data.replace(b"\0", b"").decode(errors="replace") if is_text else None


def _inside(name: str) -> str:
    return posixpath.normpath("/" + name.replace("\\", "/").lstrip("/"))[1:]


def _without_top_folder(files: dict[str, SubmittedFile]) -> dict[str, SubmittedFile]:
    tops = {name[: name.find("/") + 1] for name in files if not name.startswith("._")}
    top = tops.pop() if len(tops) == 1 else ""
    return {name.removeprefix(top): file for name, file in files.items()}


def _tree_members(root: Path, allowance: packing.Allowance, gaps: list[str]) -> Iterator[packing.Member]:
    """What git would ship: the files that are tracked, or that no `.gitignore` names."""
    index = _small_file(root / ".git" / "index")
    pending: list[tuple[str, _Ignores, bool]] = [("", (), False)]
    while pending:
        prefix, ignores, is_left_out = pending.pop()
        try:
            entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
        except OSError as error:
            gaps.append(f"{prefix or '.'} cannot be listed: {error.strerror}")
            continue
        ignores += _ignores(root, prefix)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = prefix + entry.name + "/" * is_folder
            is_ignored = is_left_out or _is_ignored(path, ignores)
            is_tracked = is_ignored and os.fsencode(path) + b"\0" * (not is_folder) in index
            if entry.name in _NEVER_SHIPPED or (is_ignored and not is_tracked):
                continue
            name = os.fsencode(path).decode(errors="replace")
            if is_folder:
                pending.append((path, ignores, is_ignored))
                yield packing.Member(name, is_folder=True)
            elif entry.is_symlink():
                yield packing.Member(name, link=os.fsencode(os.readlink(entry)).decode(errors="replace"))
            elif entry.is_file():
                status = entry.stat()
                if status.st_size > allowance.left or not os.access(entry, os.R_OK):
                    gaps.append(
                        f"{name} cannot be opened, or lies past the limit of {LARGEST_TOTAL >> 20} MiB"
                    )
                    continue
                allowance.spend(status.st_size)
                with open(entry, "rb") as content:
                    yield packing.Member(name, status.st_size, content, False, bool(status.st_mode & 0o111))


def _small_file(path: Path) -> bytes:
    try:
        is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= LARGEST_MEMBER
        return path.read_bytes() if is_plain else b""
    except OSError:
        return b""


def _ignores(root: Path, prefix: str) -> _Ignores:
    text = _small_file(root / prefix / ".gitignore").decode("utf-8-sig", errors="replace")
    return ((prefix, ignore_spec(text)),) if text else ()


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    verdicts = (spec.check_file(path.removeprefix(prefix)).include for prefix, spec in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)
