"""A document as a reader sees it: runs of text, each knowing where it came from and what stands round it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

MARK = "\ue000"
"""Stands in a passage's text for a `not-a-claim` comment."""
MOST_PASSAGES = 200_000
Kind = Literal["title", "heading", "prose", "cell", "badge", "metadata"]


class TooLargeError(Exception):
    """The document has more paragraphs and cells than are read."""


@dataclass(frozen=True)
class Traced:
    """Text whose every character knows its offset in the document, however it is rewritten."""

    text: str
    offsets: Sequence[int]

    @classmethod
    def at(cls, text: str, start: int) -> "Traced":
        return cls(text, range(start, start + len(text)))

    @classmethod
    def join(cls, parts: Sequence["Traced"]) -> "Traced":
        return cls("".join(part.text for part in parts), [at for part in parts for at in part.offsets])

    def cut(self, start: int, end: int | None = None) -> "Traced":
        return Traced(self.text[start:end], self.offsets[start:end])

    def sub(self, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> "Traced":
        parts, done = [], 0
        for found in pattern.finditer(self.text):
            text = new if isinstance(new, str) else new(found)
            # An escape takes the offset of its last character, so that a marked span covers all of it.
            parts += [
                self.cut(done, found.start()),
                Traced(text, [self.offsets[found.end() - 1]] * len(text)),
            ]
            done = found.end()
        return Traced.join([*parts, self.cut(done)]) if parts else self

    def split(self, pattern: re.Pattern[str]) -> Iterator["Traced"]:
        for start, end in pieces(self.text, pattern):
            yield self.cut(start, end)


NOTHING = Traced("", ())


def pieces(text: str, separator: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    start = 0
    for found in separator.finditer(text):
        yield start, found.start()
        start = found.end()
    yield start, len(text)


@dataclass(eq=False)
class Table:
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Passage:
    kind: Kind
    body: Traced
    headings: tuple[str, ...] = ()
    """Those above it, the nearest first."""
    lead_in: str = ""
    """The sentence that introduces its list or table, or its parent item."""
    is_marked: bool = False
    table: Table | None = None
    row: int = 0
    column: int = 0


@dataclass(frozen=True)
class ResultsMark:
    """A `results` comment, and the lines of the table under it. Lines count from 0."""

    line: int
    names: tuple[str, ...]
    table: tuple[int, int] | None = None


@dataclass
class Document:
    lines: list[str]
    """With their line ends."""
    starts: list[int]
    passages: list[Passage] = field(default_factory=list)
    results: list[ResultsMark] = field(default_factory=list)
    systems: list[str] = field(default_factory=list)
    """What the front matter calls the system."""
    gaps: list[str] = field(default_factory=list)
