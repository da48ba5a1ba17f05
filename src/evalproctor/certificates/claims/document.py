"""Cuts Markdown into passages. markdown-it finds the blocks; their text is the source's, for columns."""

import re
from dataclasses import replace
from itertools import accumulate
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from evalproctor.certificates.claims.front_matter import read_front_matter
from evalproctor.certificates.claims.html_tables import has_number, html_parts, html_rows
from evalproctor.certificates.claims.markup import DIRECTIVE, NOT_A_CLAIM, plain, without_code
from evalproctor.certificates.claims.passages import (
    MARK,
    MOST_PASSAGES,
    NOTHING,
    Document,
    Kind,
    Passage,
    ResultsMark,
    Table,
    TooLargeError,
    Traced,
)

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PIPE = re.compile(r"(?<!\\)\|")
_QUOTE_PREFIX = re.compile(r"^[\s>]+")
# A level of a list counts twice. The parser drops all that follows a deeper one.
_DEEPEST = 100


def parse(text: str) -> Document:
    lines = _LINE.findall(text)
    document = Document(lines, [0, *accumulate(map(len, lines))])
    skipped = read_front_matter(document)
    environment: dict[str, Any] = {}
    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable("table").disable("inline")
    tokens = parser.parse("\n" * skipped + "".join(lines[skipped:]), environment)
    references = {label: entry["href"] for label, entry in environment.get("references", {}).items()}
    if deep := next((token.map for token in tokens if token.level >= _DEEPEST - 1 and token.map), None):
        document.gaps.append(f"line {deep[0] + 1} is nested too deeply, so text from there on may be unread")
    try:
        _Walk(document, references).through(tokens)
    except TooLargeError:
        document.gaps.append(f"has over {MOST_PASSAGES:,} paragraphs and cells, and the rest was not read")
    return document


class _Walk:
    def __init__(self, document: Document, references: dict[str, str]) -> None:
        self._document = document
        self._references = references
        self._headings: list[tuple[int, str]] = []
        self._marked_level: int | None = None
        self._previous = ""
        self._list_leads: list[str] = []
        self._table: Table | None = None

    def through(self, tokens: list[Token]) -> None:
        for index, token in enumerate(tokens):
            before = tokens[index - 1]
            if token.type.endswith("_list_open"):
                is_led = self._list_leads or self._previous.rstrip().endswith(":")
                self._list_leads.append(self._previous if is_led else "")
            elif token.type.endswith("_list_close"):
                self._list_leads.pop()
                self._previous = ""
            elif token.type == "table_open" and token.map:
                self._pipe_table(token.map[0], token.map[1], before)
            elif token.type == "html_block":
                self._html(token)
            elif token.type == "inline" and before.type == "heading_open":
                self._heading(int(before.tag[1]), Traced.join(self._source(token)))
            elif token.type == "inline" and before.type == "paragraph_open":
                self._paragraph(self._source(token))

    def _source(self, token: Token) -> list[Traced]:
        """The token's lines, without the list and quote marks before them."""
        lines = []
        for number, content in enumerate(token.content.rstrip("\n").split("\n"), (token.map or [0])[0]):
            content = content.strip()
            column = max(0, self._document.lines[number].rfind(content))
            lines.append(Traced.at(content + "\n", self._document.starts[number] + column))
            for directive in DIRECTIVE.finditer(without_code(content)):
                if directive[1] == "results" and token.type == "html_block" and directive[0] == content:
                    names = tuple(directive[2].replace(",", " ").split())
                    self._document.results.append(ResultsMark(number, names))
                elif directive[1] != NOT_A_CLAIM:
                    self._document.gaps.append(
                        f"the comment on line {number + 1} was not understood; "
                        f"write `{NOT_A_CLAIM}`, or `results` on a line of its own"
                    )
        return lines

    def _add(self, kind: Kind, source: Traced, **place: Any) -> str:
        if kind != "cell" and len(self._document.passages) >= MOST_PASSAGES:
            raise TooLargeError
        body, badges = plain(source, self._references)
        passage = Passage(
            kind,
            body,
            headings=tuple(text for _, text in reversed(self._headings)),
            lead_in=place.pop("lead_in", self._list_leads[-1] if self._list_leads else ""),
            is_marked=self._marked_level is not None,
            **place,
        )
        self._document.passages.append(passage)
        for (shown, marked), (alt, _) in zip(badges[::2], badges[1::2], strict=True):
            badge = Passage("badge", shown, lead_in=alt.text, is_marked=marked or passage.is_marked)
            self._document.passages.append(badge)
            if not all(number in shown.text for number in re.findall(r"[\d.]+", alt.text)):
                self._document.passages.append(replace(badge, body=alt, lead_in=shown.text))
        if kind == "prose" and body.text.strip() == MARK and not badges and self._marked_level is None:
            self._marked_level = self._headings[-1][0] if self._headings else 6
        return " ".join(body.text.split())

    def _heading(self, level: int, source: Traced) -> None:
        self._headings = [(above, text) for above, text in self._headings if above < level]
        if self._marked_level is not None and level <= self._marked_level:
            self._marked_level = None
        if self._marked_level is None and MARK in plain(source, self._references)[0].text:
            self._marked_level = level
        self._headings.append((level, self._add("title" if level == 1 else "heading", source)))
        self._previous, self._table = "", None

    def _paragraph(self, lines: list[Traced]) -> None:
        prose = []
        for line in lines:
            # A row that a note has cut off from its table is still a row to its author.
            if self._table and line.text[0] == "|" and len(cells := _cells(line)) == len(self._table.header):
                self._row(self._table, cells, "")
            else:
                prose.append(line)
        self._previous = self._add("prose", Traced.join(prose))

    def _pipe_table(self, first: int, end: int, before: Token) -> None:
        marks = self._document.results
        if marks and before.type == "html_block" and before.map and before.map[0] == marks[-1].line:
            marks[-1] = replace(marks[-1], table=(first, end))
            return
        lines, starts = self._document.lines, self._document.starts
        rows = [_cells(Traced.at(lines[number], starts[number])) for number in range(first, end)]
        self._grid(rows[:1], rows[2:])

    def _grid(self, headers: list[list[Traced]], rows: list[list[Traced]]) -> None:
        lead_in, self._previous = self._previous, ""
        names = [
            [self._add("prose", cell) if MARK not in self._text(cell) else self._text(cell) for cell in row]
            for row in headers
        ]
        width = max(map(len, names))
        self._table = Table([" ".join(row[at] for row in names if at < len(row)) for at in range(width)])
        for cells in rows:
            self._row(self._table, cells, lead_in)

    def _text(self, source: Traced) -> str:
        return " ".join(plain(source, self._references)[0].text.split())

    def _row(self, table: Table, cells: list[Traced], lead_in: str) -> None:
        cells = (cells + [NOTHING] * len(table.header))[: len(table.header)]
        place = {"table": table, "row": len(table.rows), "lead_in": lead_in}
        if len(self._document.passages) + len(cells) > MOST_PASSAGES:  # A row is read whole or not at all.
            raise TooLargeError
        texts = [self._add("cell", cell, column=column, **place) for column, cell in enumerate(cells)]
        if table.rows and not texts[0]:  # A blank first cell repeats the one above.
            texts[0] = table.rows[-1][0]
        table.rows.append(texts)

    def _html(self, token: Token) -> None:
        source, done = Traced.join(self._source(token)), 0
        for tag, start, end in html_parts(source.text):
            self._add("prose", source.cut(done, start))
            part, done = source.cut(start, end), end
            if tag != "table":
                self._heading(int(tag[1]), part)
            elif len(rows := html_rows(part)) > 1:
                count = next((at for at, row in enumerate(rows) if at and has_number(row)), 1)
                self._grid(rows[:count], rows[count:])
            else:
                self._add("prose", part)
        self._previous = self._add("prose", source.cut(done)) or self._previous


def _cells(line: Traced) -> list[Traced]:
    cells = list(line.sub(_QUOTE_PREFIX, "").split(_PIPE))
    cells = cells[1:] if not cells[0].text.strip() else cells
    return cells[:-1] if cells and not cells[-1].text.strip() else cells
