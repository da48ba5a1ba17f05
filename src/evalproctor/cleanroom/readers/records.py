"""A file as a stream of JSON objects: one document, an array or JSON Lines, whole or cut."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec

from evalproctor.cleanroom import packing
from evalproctor.core.errors import InputError
from evalproctor.core.text import unicode_encoding

Record = dict[str, Any]
LARGEST_RECORD = 512 << 20
MOST_LINES = 10_000_000
LARGEST_UNSTREAMED = 16 << 20
_LARGEST_FREE_EXPANSION = 1 << 30
_DEEPEST = 200
_MOST_GAPS = 5
_OPENING = re.compile(rb'\s*(\{\s*("|$)|\[\s*([{\[]|$))')
_STREAMABLE = re.compile(rb'\s*(?:(?P<array>\[\s*\{)|\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":)')
_SPACE = re.compile(r"\s*")


def head_of(path: Path, size: int = 1 << 16) -> bytes:
    """A file's first bytes without compression, as UTF-8 if they are text. Empty if it cannot be read."""
    try:
        with path.open("rb") as file:
            head = packing.first_bytes(file, size)
    except OSError:
        return b""
    encoding = unicode_encoding(head)
    return head if encoding == "utf-8" or packing.is_tar(head) else head.decode(encoding, "replace").encode()


def parse(data: bytes | str) -> Any:
    """The JSON value, or None."""
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        pass
    try:  # Python's writers emit NaN, and halves of surrogate pairs.
        text = data if isinstance(data, str) else data.decode(errors="replace")
        return _encodable(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        return None


def read_records(path: Path, gaps: list[str]) -> Iterator[Record]:
    """Arrays are flattened. A gap is added before the record that it cut is given."""
    try:
        with path.open("rb", buffering=1 << 18) as file:
            for value in _values(_utf8(file, path.stat().st_size, gaps), gaps):
                for item in value if isinstance(value, list) else [value]:
                    yield from (
                        one for one in (item if isinstance(item, list) else [item]) if type(one) is dict
                    )
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


class NotStreamedError(Exception):
    """The rest of the file needs `read_records`."""


def large_array(path: Path) -> Iterator[Record]:
    """The objects of a large array, or the samples of a large Inspect log, one in memory at a time."""
    is_large = path.is_file() and path.stat().st_size > LARGEST_UNSTREAMED
    start = _STREAMABLE.match(head_of(path)) if is_large else None
    if start is None:
        raise NotStreamedError
    import ijson

    record = None
    try:
        with path.open("rb") as file:
            prefix = "item" if start["array"] else "samples.item"
            for record in ijson.items(
                _utf8(file, path.stat().st_size, []), prefix, use_float=True, buf_size=1 << 20
            ):
                if type(record) is not dict:
                    raise NotStreamedError
                yield record
    except (ijson.JSONError, *packing.DAMAGE):
        raise NotStreamedError from None
    if record is None:
        raise NotStreamedError


def _values(stream: IO[bytes], gaps: list[str]) -> Iterator[Any]:
    lines = ((number, line) for number, line in enumerate(_lines(stream), 1) if not line.isspace())
    number, first = next(lines, (0, b""))
    if (value := parse(first)) is not None:
        yield value
        yield from _line_values(lines, gaps)
        return
    second = next(lines, (0, b""))
    starts_a_line = second[1].startswith(b"{") and first.lstrip().startswith(b"{") and parse(second[1])
    if not _OPENING.match(first) or starts_a_line:
        yield from _line_values(chain([(number, first), second], lines), gaps)
        return
    data = b"".join((first, second[1], *iter(_Bounded(stream).read, b"")))
    try:
        values = [msgspec.json.decode(data)]
    except (ValueError, RecursionError):
        values = _lenient_values(data, gaps)
    del data
    yield from values


class _Bounded:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._size = 0

    def read(self) -> bytes:
        piece = self._stream.read(1 << 22)
        self._size += len(piece)
        if self._size > LARGEST_RECORD:
            raise InputError(f"is a JSON document of more than {LARGEST_RECORD >> 20} MiB")
        return piece


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    for _ in range(MOST_LINES + 1):
        if not (line := stream.readline(LARGEST_RECORD)):
            return
        if len(line) == LARGEST_RECORD:
            raise InputError(f"has a line of more than {LARGEST_RECORD >> 20} MiB")
        yield line
    raise InputError(f"has more than {MOST_LINES:,} lines")


def _line_values(lines: Iterable[tuple[int, bytes]], gaps: list[str]) -> Iterator[Any]:
    damaged = 0
    for number, line in lines:
        # Agents' logs have their standard error mixed in, even in front of a record.
        start = 0 if _OPENING.match(line) else line.find(b'{"')
        if start < 0:
            continue
        if (value := parse(line[start:])) is not None:
            yield value
            continue
        problems: list[str] = []
        values = _lenient_values(line[start:], problems)
        if problems and (start == 0 or b'"type"' in line) and (damaged := damaged + 1) <= _MOST_GAPS:
            more = ", and later lines may be too" if damaged == _MOST_GAPS else ""
            gaps.append(f"line {number} is cut short or is not valid JSON{more}")
        yield from values


def _lenient_values(data: bytes, gaps: list[str]) -> list[Any]:
    """Documents one after another, the last of them as far as it is sound."""
    text, position, values = data.decode(errors="replace").strip(), 0, []
    decoder = json.JSONDecoder(strict=False)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
            values.append(_encodable(value))
        except (ValueError, RecursionError) as error:
            where = f" from line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            gaps.append(f"is cut short or is not valid JSON{where}; only the steps before that were read")
            values.append(_sound_start(text[position : getattr(error, "pos", position)]))
            break
        position = space.end() if (space := _SPACE.match(text, end)) else end
    return values


def _sound_start(text: str) -> Any:
    import ijson

    builder, depth, data = ijson.ObjectBuilder(), 0, text.encode()
    # One buffer: the parser reads a long string again for each buffer that it spans.
    with suppress(ijson.JSONError, ValueError):
        for event, value in ijson.basic_parse(io.BytesIO(data), buf_size=len(data) + 1, use_float=True):
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > _DEEPEST:
                break
            builder.event(event, value)
    return getattr(builder, "value", None)


def _encodable(value: Any) -> Any:
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _utf8(file: IO[bytes], size: int, gaps: list[str]) -> IO[bytes]:
    encoding = unicode_encoding(packing.first_bytes(file, 64))
    stream = packing.expanded(file, packing.Allowance(_LARGEST_FREE_EXPANSION + 200 * size))
    if stream is file and encoding == "utf-8":
        return file
    return io.BufferedReader(_Text(stream, encoding, gaps), 1 << 18)


class _Text(io.RawIOBase):
    """Gives UTF-8, and ends with a gap where the compression is damaged."""

    def __init__(self, stream: Any, encoding: str, gaps: list[str]) -> None:
        self._pieces = codecs.iterdecode(iter(lambda: stream.read1(1 << 16), b""), encoding, "replace")
        self._pending = b""
        self._gaps = gaps

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            pending = self._pending or next(self._pieces, "").encode()
        except (*packing.DAMAGE, packing.TooLargeError):
            self._gaps.append("its compression is damaged, is cut short or expands too far")
            return 0
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size
