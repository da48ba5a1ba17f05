"""Reads waivers from comments: the word `evalproctor`, a colon, `ignore[RULE]` and a reason."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from evalproctor.audit.file_kinds import NOTEBOOK_SUFFIX
from evalproctor.audit.source import SourceFile
from evalproctor.syntax.lexing import BACKTICKS, SHORT_STRING
from evalproctor.syntax.notebook import code_cells

_WAIVER = re.compile(
    r"(?P<opener>\#|//|/\*|<!--|--|;|%|\{\#|\(\*|::|^[ \t]*\*|\b(?i:rem)\b)[ \t*!]*"
    r"evalproctor[ \t]*:[ \t]*ignore\b[ \t]*(?:\[(?P<rules>[^\]\n]*)\])?(?P<reason>.*)"
)
_MARK = re.compile(r"evalproctor(?:[ \t]|\\t)*:(?:[ \t]|\\t)*ignore")
_CLOSER = re.compile(r"(?:\*/|-->|-?\#\}|\*\)).*")
# The strings of most languages, near enough. Comments are matched so that their quotes open nothing.
_STRING_OR_COMMENT = re.compile(
    r"""(?P<comment>(?:(?<!\S)\#|(?<!:)//)[^\n]*|(?<!\S)/\*(?:(?!\s/\*).)*?\*/|<!--(?:(?!<!--).)*?-->)"""
    r"""|\"\"\".*?\"\"\"|'''.*?'''|```.*?```"""
    rf"|{BACKTICKS}|(?:(?<!\w)|(?!'))(?:{SHORT_STRING})",
    re.DOTALL,
)


class InlineWaiver(NamedTuple):
    line: int
    covers: int
    """Its own line or, for a comment that stands alone, the next line that is not a waiver."""
    rules: tuple[str, ...]
    reason: str


def inline_waivers(file: SourceFile) -> list[InlineWaiver]:
    if "evalproctor" not in file.text or not _MARK.search(file.text):
        return []
    found: dict[int, InlineWaiver] = {}
    for number, line, start in reversed(list(_comment_lines(file))):
        if not (match := _WAIVER.search(line, start)):
            continue
        covers = number
        if not line[: match.start()].strip(" \t#/;%{@"):
            below = found.get(number + 1)
            covers = below.covers if below else number + 1
        rules = tuple(filter(None, map(str.strip, (match["rules"] or "").split(","))))
        reason = _CLOSER.sub("", match["reason"]).lstrip(" \t:-–—").strip()
        found[number] = InlineWaiver(number, covers, rules, reason if re.search(r"\w", reason) else "")
    return sorted(found.values())


def _comment_lines(file: SourceFile) -> Iterator[tuple[int, str, int]]:
    """Lines that may hold a waiver, in order, each with the column from which it is outside any string."""
    if file.module:
        lines: dict[int, str] = dict(enumerate(file.lines, 1))
        if file.location.suffix.lower() == NOTEBOOK_SUFFIX:
            lines = {number: line for cell in code_cells(file.text) for number, line in cell}
        for number, offset, _, _ in file.comments:
            line = lines.get(number, "")
            yield number, line, len(line.encode(errors="replace")[:offset].decode(errors="ignore"))
        return
    strings = [token.span() for token in _STRING_OR_COMMENT.finditer(file.text) if not token["comment"]]
    position = 0
    for number, line in enumerate(file.lines, 1):
        match = _WAIVER.search(line) if "evalproctor" in line else None
        while match:
            index = bisect_right(strings, position + match.start(), key=lambda span: span[0]) - 1
            if index < 0 or strings[index][1] <= position + match.start():
                yield number, line, match.start()
                break
            match = _WAIVER.search(line, strings[index][1] - position)
        position += len(line) + 1
