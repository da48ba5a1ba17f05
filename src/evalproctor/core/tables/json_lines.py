"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any

import msgspec

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.tables.json_text import keeps_every_key, parse_json
from evalproctor.core.tables.nesting import refuse_deep
from evalproctor.core.tables.row import Row
from evalproctor.core.tables.streams import open_utf8

_BATCH_BYTES = 1 << 15
_PIECE = 1 << 20
_decode = msgspec.json.Decoder(dict).decode


def is_json_lines(path: Path) -> bool:
    """Whether a whole object stands on the first line, with more after it."""
    with open_utf8(path) as stream:
        first = piece = _next_text(stream)
        ending, size = piece.rstrip()[-1:], len(piece)
        # A document may be one line of gigabytes, so the line is not kept.
        while piece and not piece.endswith(b"\n") and size <= limits.LONGEST_ROW:
            piece = stream.readline(_PIECE)
            ending, size = piece.rstrip()[-1:] or ending, size + len(piece)
        following = _next_text(stream) if piece.endswith(b"\n") and ending == b"}" else b""
    if not following or size > len(first):
        return following.startswith(b"{")
    try:
        json.loads(first.decode(errors="replace"), parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def read_json_lines(path: Path) -> Iterator[Row]:
    for start, data in batches(path):
        lines = data.removesuffix(b"\n").split(b"\n")
        if (rows := _decode_at_once(data, lines, start)) is not None:
            yield from map(Row, rows, range(start, start + len(rows)))
            continue
        last = start + len(lines) - 1
        for number, line in enumerate(lines, start):
            if line.strip():
                fields = parse_json(line + b"\n" if number < last or data.endswith(b"\n") else line, number)
                if not isinstance(fields, dict):
                    raise InputError(f"line {number} is not a JSON object")
                yield Row(fields, number)


def batches(path: Path) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of its first. Runs of blank lines are left out."""
    number = 1
    with open_utf8(path) as stream:
        while data := stream.read(_BATCH_BYTES):
            pieces, size = [data], len(data) - data.rfind(b"\n") - 1
            while pieces[-1] and not pieces[-1].endswith(b"\n"):
                pieces.append(stream.readline(_PIECE))
                if (size := size + len(pieces[-1])) > limits.LONGEST_ROW:
                    number += data.count(b"\n")
                    raise limits.too_long(f"line {number}", limits.LONGEST_ROW)
            data = b"".join(pieces)
            del pieces
            if not data.isspace():
                yield number, data
            number += data.count(b"\n")


def _decode_at_once(data: bytes, lines: list[bytes], start: int) -> list[dict[str, Any]] | None:
    """The usual case, checked a batch at a time. None if any line needs a closer look."""
    try:
        rows = list(map(_decode, lines))
        if max(map(len, lines)) > 2 * limits.DEEPEST:
            refuse_deep(data, start)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    return rows if keeps_every_key(data, rows) else None


def _next_text(stream: BufferedReader) -> bytes:
    """The start of the next line that is not blank."""
    while chunk := stream.peek(1):
        stream.read(len(chunk) - len(chunk.lstrip()))
        if not chunk.isspace():
            break
    return stream.readline(_PIECE)
