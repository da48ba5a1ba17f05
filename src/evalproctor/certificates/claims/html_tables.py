"""Finds the tables and headings in a block of HTML, and lays a table out as a grid."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from evalproctor.certificates.claims.passages import MOST_PASSAGES, NOTHING, TooLargeError, Traced

_OPENING = re.compile(r"<(table|h[1-6])\b", re.IGNORECASE)
_CLOSING = re.compile(r"</(table|h[1-6])>", re.IGNORECASE)
_HTML_ROW = re.compile(r"<tr\b[^<>]*>", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t[dh]\b([^<>]*)>(.*?)(?=</?t[dhr]\b|</table|\Z)", re.DOTALL | re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def html_parts(text: str) -> Iterator[tuple[str, int, int]]:
    """The tag, start and end of each table and heading that is closed."""
    visible = _COMMENT.sub(lambda found: " " * len(found[0]), text)
    ends: dict[str, list[int]] = defaultdict(list)
    for found in _CLOSING.finditer(visible):
        ends[found[1].lower()].append(found.end())
    done = 0
    for found in _OPENING.finditer(visible):
        tag = found[1].lower()
        if found.start() >= done and (index := bisect_right(ends[tag], found.end())) < len(ends[tag]):
            done = ends[tag][index]
            yield tag, found.start(), done


def has_number(row: list[Traced]) -> bool:
    return any(re.search(r"(?:^|>)\s*\d[\d.]*\s*(?:[%/<(±]|$)", cell.text) for cell in row)


def html_rows(table: Traced) -> list[list[Traced]]:
    """A cell that spans several rows or columns is repeated in each."""
    rows: list[dict[int, Traced]] = [{} for _ in _HTML_ROW.finditer(table.text)]
    for number, row in enumerate(list(table.split(_HTML_ROW))[1:]):
        column = 0
        for found in _HTML_CELL.finditer(row.text):
            while column in rows[number]:
                column += 1
            if (column + 1) * len(rows) > MOST_PASSAGES:
                raise TooLargeError
            cell = row.cut(*found.span(2))
            for below in rows[number : number + _span(found[1], "rowspan")]:
                below.update(dict.fromkeys(range(column, column + _span(found[1], "colspan")), cell))
    return [[row.get(at, NOTHING) for at in range(max(row) + 1)] for row in rows if row]


def _span(attributes: str, name: str) -> int:
    found = re.search(rf"{name}\W+([1-9]\d?)", attributes, re.IGNORECASE)
    return int(found[1]) if found else 1
