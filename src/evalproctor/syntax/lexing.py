"""Takes the strings out of Python or JavaScript without parsing it, for tests that must be cheap."""

import re
from collections.abc import Collection
from typing import NamedTuple


def _opening(quote: str) -> str:
    """Not an escaped one: an open string would be scanned again from each, in quadratic time."""
    return rf"{quote}(?<!\\{quote})"


def quoted(quote: str, stop: str = r"\n") -> str:
    """The pattern of a string with backslash escapes."""
    plain = rf"[^{quote}\\{stop}]*+"
    return rf"{_opening(quote)}{plain}(?:\\.{plain})*+{quote}"


def _thrice(quote: str) -> str:
    plain = rf"[^{quote}\\]*+"
    return rf"{_opening(quote)}{quote * 2}{plain}(?:(?:\\.|{quote}(?!{quote * 2})){plain})*+{quote * 3}"


SHORT_STRING = "|".join(map(quoted, "\"'"))
LONG_STRING = "|".join(map(_thrice, "\"'"))
BACKTICKS = quoted("`", "")
PYTHON_TOKENS = re.compile(rf"(#[^\n]*|{LONG_STRING}|{SHORT_STRING})", re.DOTALL)
_AFTER_OPERATOR = r"(?:(?<=[(,=:\[!&|?>]/)|(?<=[(,=:\[!&|?>\s] /)|(?<=return /))"
_REGEX = rf"/{_AFTER_OPERATOR}(?:[^/\\\[\n]|\\[^\n]|\[(?:[^\]\\\n]|\\[^\n]){{0,100}}+\]){{1,1000}}+/"
_JAVASCRIPT = re.compile(rf"(//[^\n]*|/\*.*?(?:\*/|\Z)|{BACKTICKS}|{SHORT_STRING}|{_REGEX})", re.DOTALL)

MARK = re.compile(r'"(\d{1,9})\n*"')
"""What stands in the code for a string: its number, and its line breaks."""


class Lexed(NamedTuple):
    code: str
    """On its own lines, with a `MARK` for each string and no comments or docstrings."""
    strings: list[str]
    """As written, between their quotes."""


def lex(text: str, language: str) -> Lexed:
    pieces = (PYTHON_TOKENS if language == "python" else _JAVASCRIPT).split(text)
    strings: list[str] = []
    for index in range(1, len(pieces), 2):
        token = pieces[index]
        breaks = "\n" * token.count("\n")
        is_long = token.startswith(('"""', "'''"))
        if token.startswith(("#", "//", "/*")) or (is_long and _is_docstring(pieces, index)):
            pieces[index] = breaks
        else:
            pieces[index] = f'"{len(strings)}{breaks}"'
            strings.append(token[3:-3] if is_long else token[1:-1])
    return Lexed("".join(pieces), strings)


def _is_docstring(pieces: list[str], index: int) -> bool:
    above, line_break, indent = pieces[index - 1].rpartition("\n")
    if indent.strip(" \tr") or not (line_break or index == 1):
        return False
    after = pieces[index + 1].lstrip()[:1]
    return not above.rstrip().endswith(tuple("([{,=+\\")) and after not in tuple(")]},.%+")


def lines_of(lexed: Lexed, positions: Collection[int]) -> dict[int, int]:
    """The line on which each of these strings starts."""
    found, line, scanned = {}, 1, 0
    for mark in MARK.finditer(lexed.code) if positions else ():
        if (position := int(mark[1])) in positions:
            line, scanned = line + lexed.code.count("\n", scanned, mark.start()), mark.start()
            found[position] = line
    return found
