"""One JSON document: an array of rows, an object that holds the rows, or an object keyed by id."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

import ijson

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.tables.json_text import parse_json
from evalproctor.core.tables.nesting import Nesting
from evalproctor.core.tables.row import Row
from evalproctor.core.tables.streams import open_utf8, read_at_most

Shape = Literal["array of objects", "object of objects", "object", "other"]
Layout = Literal["array", "keyed", "one row"]

_USUAL_HOLDERS = frozenset(
    {"cases", "data", "dataset", "examples", "instances", "items", "problems", "questions"}
    | {"records", "results", "rows", "samples", "tasks"}
)
_CHUNK = 1 << 16


def read_json_document(path: Path, *, is_array: bool) -> Iterator[Row]:
    done = 0
    try:
        for row in _streamed(path, is_array):
            yield row
            done += 1
    except (ijson.JSONError, UnicodeDecodeError) as error:
        # The streaming parser refuses `NaN` and integers past 64 bits, and its errors name no line.
        yield from islice(_in_memory(path, f"after {done} rows: {_first_line(error)}"), done, None)


def load_document(path: Path, limit: int, too_large: str) -> Any:
    """A document that is small enough to hold in memory."""
    with open_utf8(path) as stream:
        is_large = stream.seekable() and path.stat().st_size > limit
        data = None if is_large else read_at_most(stream, limit)
    if data is None:
        problem = f"{too_large}, and is past the limit of {limit >> 20:,} MiB"
        raise limits.LimitError(problem, advice="save it as JSON Lines")
    return parse_json(data)


def _streamed(path: Path, is_array: bool) -> Iterator[Row]:
    layout, holder = ("array", None) if is_array else _choose_layout(_survey(path), path)
    with open_utf8(path) as file:
        stream = _Bounded(file, row_depth=1 if holder is None else 2)
        if layout == "keyed":
            yield from _rows(ijson.kvitems(stream, holder or "", use_float=True))
        else:
            prefix = "" if layout == "one row" else "item" if holder is None else f"{holder}.item"
            yield from _rows((None, item) for item in ijson.items(stream, prefix, use_float=True))


class _Bounded:
    """Hands ijson a stream, and stops at a row that is too long or too deep before it is built."""

    def __init__(self, stream: IO[bytes], *, row_depth: int) -> None:
        self._stream, self._row_depth = stream, row_depth
        self._nesting = Nesting()
        self._row_bytes = self._flat_bytes = 0

    def read(self, size: int) -> bytes:
        # The parser scans an unfinished string again with each chunk, so chunks grow with it.
        grown = min(self._flat_bytes // 4, limits.LONGEST_ROW - self._row_bytes)
        chunk = self._stream.read(size and max(_CHUNK, grown))
        depths = self._nesting.feed(chunk)
        self._flat_bytes = 0 if depths else self._flat_bytes + len(chunk)
        ends_a_row = depths and min(depths) <= self._row_depth
        self._row_bytes = 0 if ends_a_row else self._row_bytes + len(chunk)
        if self._row_bytes > limits.LONGEST_ROW:
            raise limits.too_long("a row", limits.LONGEST_ROW)
        return chunk


def _in_memory(path: Path, failure: str) -> Iterator[Row]:
    document = load_document(path, limits.LONGEST_ROW, f"is not standard JSON {failure}")
    if isinstance(document, list):
        return _rows((None, item) for item in document)
    layout, holder = _choose_layout([(key, _shape(value)) for key, value in document.items()], path)
    table = document if holder is None else document[holder]
    if layout == "keyed":
        return _rows(table.items())
    return _rows((None, item) for item in (table if layout == "array" else [table]))


def _rows(items: Iterable[tuple[str | None, Any]]) -> Iterator[Row]:
    for number, (key, fields) in enumerate(items, 1):
        row = Row(fields, number, "item", key)
        if not isinstance(fields, dict):
            raise InputError(f"{row.position} is not a JSON object")
        yield row


def _survey(path: Path) -> list[tuple[str, Shape]]:
    """The shape of each member of the outer object, found without building any."""
    openings: list[tuple[str, list[str]]] = []
    depth = 0
    with open_utf8(path) as stream:
        # Without `use_float`, an integer of thousands of digits crashes ijson's C code.
        for event, value in ijson.basic_parse(_Bounded(stream, row_depth=2), use_float=True):
            if event == "map_key":
                if depth == 1:
                    openings.append((value, []))
                continue
            if openings and len(openings[-1][1]) < 2:
                openings[-1][1].append(event)
            if event in ("start_map", "start_array"):
                depth += 1
            elif event in ("end_map", "end_array"):
                depth -= 1
    return [(key, _opening_shape(events)) for key, events in openings]


def _opening_shape(events: list[str]) -> Shape:
    if events == ["start_array", "start_map"]:
        return "array of objects"
    if events == ["start_map", "start_map"]:
        return "object of objects"
    return "object" if events[0] == "start_map" else "other"


def _shape(value: object) -> Shape:
    if isinstance(value, dict):
        return "object of objects" if isinstance(next(iter(value.values()), None), dict) else "object"
    return "array of objects" if isinstance(value, list) and value and isinstance(value[0], dict) else "other"


def _choose_layout(members: list[tuple[str, Shape]], path: Path) -> tuple[Layout, str | None]:
    """How the rows are laid out, and the member that holds them, if one does."""
    usual = [
        (k, shape) for k, shape in members if shape.endswith("of objects") and k.lower() in _USUAL_HOLDERS
    ]
    if len(usual) == 1:
        key, shape = usual[0]
        return ("array" if shape == "array of objects" else "keyed"), key
    if all(shape.startswith("object") for _, shape in members):
        return "keyed", None
    arrays = [key for key, shape in members if shape == "array of objects"]
    # JSON Lines with one line is also one document, and only the name tells them apart.
    if not arrays or (not usual and {".jsonl", ".ndjson"} & set(path.suffixes)):
        return "one row", None
    if len(arrays) > 1:
        names = ", ".join(f"`{key}`" for key in arrays[:8])
        raise InputError(f"holds several arrays of rows ({names})", advice="save the one you mean on its own")
    return "array", arrays[0]


def _first_line(error: Exception) -> str:
    reason = error.args[0] if error.args else ""
    text = reason.decode(errors="replace") if isinstance(reason, bytes) else str(error)
    return text.partition("\n")[0]
