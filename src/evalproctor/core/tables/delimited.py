"""CSV and TSV. Cells stay text, and a row that does not fit the header is refused."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.tables.header import Record, column_names, find_header, usual_names
from evalproctor.core.tables.row import Row
from evalproctor.core.tables.streams import open_utf8
from evalproctor.core.text import SAVE_AS_UTF8

ColumnNamer = Callable[[Sequence[str]], Sequence[str] | None]
"""Given a table's first row, the columns' names if that row is data and not a header."""

# Each delimiter, and whether cells are quoted.
_DIALECTS = (("\t", True), ("\t", False), (",", True), (";", True), ("|", True))
_SAMPLE_ROWS = 50
_MARKDOWN_RULE = re.compile(r"\s*(?::?-+:?\s*)?")
_SEPARATOR_HINT = re.compile(r"sep=.?", re.IGNORECASE)


def read_delimited(path: Path, name_columns: ColumnNamer | None) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_CSV_ROW))
    delimiter, _ = max(_DIALECTS, key=lambda each: _fit(_sample(path, each[0], quoted=each[1])))
    quoted = delimiter != "\t" or _tabs_are_quoted(path)
    sample = _sample(path, delimiter, quoted=quoted)
    header_line, header = find_header(sample) if sample else (0, [])
    if name_columns and (given := name_columns(header)):
        header_line, header = header_line - 1, list(given)
    # Only datasets come with a namer. Ids would change their fingerprints, which certificates have stored.
    names = column_names((header_line, header), sample, names_index=name_columns is None)
    unnamed = [index for index, name in enumerate(names) if not name and index]
    folded = [cell.lower() for cell in header]
    for line, cells in _records(path, delimiter, quoted=quoted):
        # Files that were joined repeat their header.
        if line <= header_line or ([cells[0].lower()] == folded[:1] and [*map(str.lower, cells)] == folded):
            continue
        if len(cells) != len(names):
            _check_width(line, cells, names)
        fields = dict(zip(names, cells, strict=False))
        if unnamed and any(cells[index].strip() for index in unnamed if index < len(cells)):
            raise InputError(f"line {line} has a value in a column with no name")
        fields.pop("", None)
        yield Row(fields, line)


def _records(path: Path, delimiter: str, *, quoted: bool) -> Iterator[Record]:
    """Each row that is not blank, with the line on which it starts."""
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    with open_utf8(path) as stream:
        reader = csv.reader(
            _lines(io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape")),
            delimiter=delimiter,
            quoting=quoting,  # type: ignore[arg-type]
            skipinitialspace=delimiter != "\t",
            strict=True,
        )
        line = filled = 1
        try:
            for cells in reader:
                if len(cells) > limits.MOST_COLUMNS:
                    raise InputError(f"line {line} has more than {limits.MOST_COLUMNS:,} cells")
                if delimiter == "|":  # Perhaps Markdown's, which pads its cells and rules off its header.
                    cells = [] if all(map(_MARKDOWN_RULE.fullmatch, cells)) else [*map(str.rstrip, cells)]
                if any(map(str.strip, cells)) and not (line == 1 and _SEPARATOR_HINT.fullmatch(cells[0])):
                    yield line, cells
                    filled = reader.line_num
                elif line - filled > limits.MOST_BLANK_ROWS:
                    raise limits.LimitError(
                        f"line {filled} has over {limits.MOST_BLANK_ROWS:,} blank rows below"
                    )
                line = reader.line_num + 1
        except csv.Error as error:
            advice = "close each quoted cell, and double the quotes inside it"
            raise InputError(f"line {line} is not valid CSV ({error})", advice=advice) from None


def _lines(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, limits.LONGEST_CSV_ROW + 1), ""), 1):
        if len(line) > limits.LONGEST_CSV_ROW:
            raise limits.too_long(f"line {number}", limits.LONGEST_CSV_ROW)
        if not line.isascii():
            try:
                line.encode()
            except UnicodeEncodeError:
                raise InputError(f"line {number} is not valid UTF-8", advice=SAVE_AS_UTF8) from None
            line = line.removeprefix("\ufeff")
        yield line


def _sample(path: Path, delimiter: str, *, quoted: bool) -> list[Record]:
    sample: list[Record] = []
    # A fault is reported by the real pass, once the delimiter is known.
    try:
        for record in islice(_records(path, delimiter, quoted=quoted), _SAMPLE_ROWS):
            sample.append(record)
    except limits.LimitError:
        raise
    except InputError:
        pass
    return sample


def _fit(sample: list[Record]) -> tuple[int, ...]:
    """How well a delimiter splits the sample: into rows of one width, with no tab left in the header."""
    if not sample:
        return ()
    line, header = find_header(sample)
    width = len(header)
    # Bare digits under a name are one column with decimal commas.
    if width == 1 or (line > sample[0][0] and all(map(str.isdecimal, header))):
        return ()
    is_clean = not any("\t" in cell for cell in header)
    fitting = sum(len(cells) == width for _, cells in sample)
    known = usual_names(header)
    return known > 1 and is_clean, fitting == len(sample) > 1, is_clean, fitting, known, width


def _tabs_are_quoted(path: Path) -> bool:
    """TSV comes both with CSV's quoting and with none, where a quote is an ordinary character."""
    try:
        spanning = [
            line
            for line, cells in _records(path, "\t", quoted=True)
            if any("\t" in cell and "\n" in cell for cell in cells)
        ]
    except limits.LimitError:
        raise
    except InputError:
        return False
    if spanning and len({len(cells) for _, cells in _records(path, "\t", quoted=False)}) == 1:
        problem = f"line {spanning[0]} has a quote that may be text or may join the next lines into one cell"
        raise InputError(problem, advice="save the table as CSV or JSON Lines")
    return True


def _check_width(line: int, cells: list[str], names: list[str]) -> None:
    if any(map(str.strip, cells[len(names) :])):
        advice = "quote the cells that hold the delimiter, or remove any title above the header"
    elif any(names[len(cells) :]):
        advice = "fill the row, or remove it if it is not data; a last row may have been cut short"
    else:
        return
    raise InputError(f"line {line} has {len(cells)} cells, but the header has {len(names)}", advice=advice)
