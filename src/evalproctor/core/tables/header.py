"""Finds a delimited table's header below any title, and names its columns."""

import re
from collections import Counter
from itertools import pairwise

from evalproctor.core.errors import InputError

Record = tuple[int, list[str]]
"""A row's cells, after the line on which it starts."""

_ID = re.compile(
    r"(?:\w{1,20}[ _-]|q|u|uu|question|task|case|sample|instance)?id|idx|index|name|task[ _]name",
    re.IGNORECASE,
)
_USUAL = re.compile(
    r"question|query|prompt|problem|input|answers?|gold|target|prediction|response|output|category"
    r"|(?:is[ _]?)?correct|pass|passed|resolved|score|verdict|reward|args|stdin|问题|答案|正确|得分",
    re.IGNORECASE,
)
_TITLE_ROWS = 12
_LONGEST_NAME = 40


def usual_names(cells: list[str]) -> int:
    """How many cells are usual names of columns. None are in a row that holds prose."""
    if any(len(cell) > _LONGEST_NAME or "?" in cell for cell in cells):
        return 0
    names = {cell.strip().casefold() for cell in cells}
    return any(map(_ID.fullmatch, names)) + sum(bool(_USUAL.fullmatch(name)) for name in names)


def find_header(sample: list[Record]) -> Record:
    """By its shape; but a title as wide as the table gives way to usual names below it."""
    found = _by_shape(sample)
    width, known = len(sample[-1][1]), usual_names(found[1])
    if known > 1 or (known and len(found[1]) == width):
        return found
    for line, cells in sample[:_TITLE_ROWS]:
        is_all_words = not any(cell.strip()[:1].isdigit() for cell in cells)
        if line > found[0] and len(cells) == width and is_all_words and usual_names(cells) > 1:
            return line, cells
    return found


def _by_shape(sample: list[Record]) -> Record:
    """The first row that spans the table or is plainly names. Titles above it are neither."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
    usual = Counter(filled).most_common(1)[0][0]
    if usual == 1 and len(sample[-1][1]) > 1:
        usual = max(filled)
    for (line, cells), count in zip(sample, filled, strict=True):
        # A data frame's index column has no name.
        if count + (not cells[0].strip()) >= usual or (count > 1 and all(map(str.isidentifier, cells))):
            return line, cells
    return sample[0]


def column_names(header: Record, sample: list[Record], *, names_index: bool) -> list[str]:
    line, cells = header
    names = [cell.strip() for cell in cells]
    for name, count in Counter(names).items():
        if name and count > 1:
            advice = "the table needs a header with one name a column"
            raise InputError(f"line {line} names the column `{name[:60]}` twice", advice=advice)
    if names_index and names and not names[0] and not any(map(_ID.fullmatch, names)):
        names[0] = _index_name([cells[0].strip() for below, cells in sample if below > line])
    return names


def _index_name(values: list[str]) -> str:
    """A data frame's index is the table's only id, unless it merely counts the rows or names their groups."""
    if not all(values) or 2 * len(set(values)) <= len(values):
        return ""
    if not all(value.isdecimal() and len(value) < 10 and str(int(value)) == value for value in values):
        return "id"
    is_count = len(set(values)) < len(values) or all(int(b) == int(a) + 1 for a, b in pairwise(values))
    return "" if is_count else "index"
