"""The attempt ledger's file: lines are only ever appended, and each names the digests of those before it.

A line may name several, so the lines of two branches, or of the jobs of a CI matrix, join into one ledger.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import EvalproctorError, InputError
from evalproctor.core.paths import member, relative
from evalproctor.results.run_folder import Entry, entry_sha256
from evalproctor.runner.project_files import LEDGER_LOCK_NAME, LEDGER_NAME

_RESTORE = "restore it from version control; after a merge, keep the lines of both sides"
_LOCK_SECONDS = 120


def read_ledger(top: Path) -> list[Entry] | None:
    """None if the project has none. Raises `InputError` for a damaged one."""
    file = member(top, LEDGER_NAME)
    if not os.path.lexists(file):
        return None
    try:
        lines = file.read_bytes().splitlines()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
    entries: dict[str, Entry] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = _decode(line, relative(file))
            if not all(digest in entries for digest in entry.previous):
                raise ValueError("it follows a line that is gone")
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            message = f"is damaged at line {number}: {str(error)[:200]}"
            raise InputError(message, advice=_RESTORE, path=relative(file)) from None
        entries[entry.sha256] = entry
    return list(entries.values())


def _decode(line: bytes, path: str) -> Entry:
    document = msgspec.json.decode(line, type=dict[str, Any])
    if isinstance(version := document.get("version"), int) and version > 1:
        message = f"has a line of version {version}, and this release reads version 1"
        raise InputError(message, advice="upgrade evalproctor", path=path)
    entry = msgspec.convert(document, Entry)
    if entry.sha256 != entry_sha256(entry):
        raise ValueError("it does not have the digest that it states")
    return entry


def heads(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The lines that no other names. Their digests stand for the whole ledger."""
    named = {digest for entry in entries for digest in entry.previous}
    return tuple(sorted(entry.sha256 for entry in entries if entry.sha256 not in named))


@contextmanager
def locked(top: Path) -> Iterator[list[Entry]]:
    """The ledger's entries, while no other process can add to them."""
    from filelock import FileLock, Timeout

    lock = FileLock(member(top, LEDGER_LOCK_NAME), timeout=_LOCK_SECONDS)
    path = relative(top / LEDGER_NAME)
    try:
        lock.acquire()
    except Timeout:
        raise EvalproctorError(f"was held by another process for {_LOCK_SECONDS} s", path=path) from None
    except OSError as error:
        raise EvalproctorError(f"cannot be written: {error.strerror}", path=path) from None
    try:
        yield read_ledger(top) or []
    finally:
        lock.release()


def append(top: Path, entries: Iterable[Entry]) -> None:
    """Needs the lock. The file is replaced whole, so that neither a kill nor a reader meets half a line."""
    file = member(top, LEDGER_NAME)
    before = file.read_bytes() if file.is_file() else b""
    with atomic_write(file) as draft:
        draft.write(before + (b"\n" if before and not before.endswith(b"\n") else b""))
        draft.writelines(msgspec.json.encode(entry) + b"\n" for entry in entries)


def with_entries(top: Path, own: Sequence[Entry]) -> list[Entry]:
    """The ledger, after adding those of `own` that were entered in another checkout, such as a CI job's."""
    entries = read_ledger(top) or []
    if {entry.sha256 for entry in own} <= {entry.sha256 for entry in entries}:
        return entries
    with locked(top) as entries:
        known = {entry.sha256 for entry in entries}
        new = sorted((entry for entry in own if entry.sha256 not in known), key=lambda entry: entry.started)
        for entry in new:
            if not known.issuperset(entry.previous):
                raise InputError(
                    "lacks attempts that were entered before this run",
                    advice="add the lines of the ledger beside which the run was made",
                    path=relative(top / LEDGER_NAME),
                )
            known.add(entry.sha256)
        append(top, new)
        return [*entries, *new]
