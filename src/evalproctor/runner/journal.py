"""A run's append-only journal. Each line is written as its case ends, and a case's last line stands."""

import os
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct, field

from evalproctor.core.errors import EvalproctorError, InputError
from evalproctor.core.paths import member, relative
from evalproctor.results.run_folder import RunRow
from evalproctor.results.stored import ModelUse

JOURNAL_FILE = "journal.jsonl"
_SYNC_SECONDS = 1.0
"""A kill loses nothing. A power cut loses the lines since the last sync, whose cases are asked again."""


class State(IntEnum):
    UNASKED = 0
    ANSWERED = 1
    OUTAGE = 2
    FAILED = 3


_STATES = {None: State.ANSWERED, "outage": State.OUTAGE, "error": State.FAILED}


class _Line(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    row: RunRow | None = None
    spent: dict[str, ModelUse] = field(default_factory=dict)
    """What the whole run used since the line before, cases that were cut short included."""


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(_Line).decode


class Journal:
    """Holds nine bytes a case; the rows stay on disk. Cases go by their position in the dataset."""

    def __init__(self, file: BinaryIO, path: Path, size: int, position_of: Callable[[str], int]) -> None:
        self.usage: dict[str, ModelUse] = {}
        self.states = bytearray(size)
        self._offsets = array("q", [0]) * size
        self._file, self._path = file, path
        self._end = 0
        self._synced = time.monotonic()
        self._replay(position_of)

    def row(self, position: int) -> RunRow | None:
        if not self.states[position]:
            return None
        self._file.seek(self._offsets[position])
        return _decode(self._file.readline()).row

    def rows(self) -> Iterator[RunRow]:
        """In the dataset's order."""
        return filter(None, map(self.row, range(len(self.states))))

    def append(self, position: int, row: RunRow | None, spent: dict[str, ModelUse]) -> None:
        line = _Line(row, spent)
        data = _encode(line) + b"\n"
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            with suppress(OSError):  # A later line that finds room must not follow half of this one.
                os.ftruncate(self._file.fileno(), self._end)
            message, advice = f"cannot be written: {error.strerror}", "mend that, and run again to resume"
            raise EvalproctorError(message, advice=advice, path=relative(self._path)) from None
        self._note(position, line, len(data))

    def _note(self, position: int, line: _Line, length: int) -> None:
        if line.row is not None:
            self._offsets[position], self.states[position] = self._end, _STATES[line.row.problem]
        self.usage = added(self.usage, line.spent)
        self._end += length

    def _replay(self, position_of: Callable[[str], int]) -> None:
        self._file.seek(0)
        for number, data in enumerate(self._file, 1):
            if not data.endswith(b"\n"):  # a kill cut it short
                self._file.truncate(self._end)
                return
            try:
                line = _decode(data)
                self._note(position_of(line.row.id) if line.row else 0, line, len(data))
            except (ValueError, KeyError, RecursionError, msgspec.MsgspecError) as error:
                why = "the dataset has no such case" if isinstance(error, KeyError) else str(error)[:200]
                advice = "restore it, or start again in another folder"
                raise InputError(
                    f"line {number} is damaged: {why}", advice=advice, path=relative(self._path)
                ) from None


@contextmanager
def open_journal(folder: Path, size: int, position_of: Callable[[str], int]) -> Iterator[Journal]:
    path = member(folder, JOURNAL_FILE)
    with path.open("a+b") as file:
        yield Journal(file, path, size, position_of)
        os.fsync(file.fileno())


def added(first: dict[str, ModelUse], second: dict[str, ModelUse], sign: int = 1) -> dict[str, ModelUse]:
    """The sum by model or, with a `sign` of -1, the difference. Models with nothing left are dropped."""
    if not second:
        return first
    total = dict(first)
    for model, use in second.items():
        before = total.pop(model, None)
        amounts = {
            name: getattr(before, name, 0) + sign * getattr(use, name) for name in ModelUse.__struct_fields__
        }
        if any(amounts.values()):
            total[model] = ModelUse(**amounts)
    return total
