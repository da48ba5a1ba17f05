"""Outlines Python from its indentation, several times as fast as parsing it.

It sees only damage that unbalances a bracket or a quote. The rest shows when the code is lowered.
"""

import re
from collections.abc import Iterator
from functools import cache

from evalproctor.syntax.lexing import PYTHON_TOKENS
from evalproctor.syntax.outline import Definition, Imported, Outline

_HEAD = re.compile(r"(?:async +)?(def|class) +(\w+)(?=[ (:])")
_KEYWORD = re.compile(r"(?:async[\s\\]+)?(?:def|class)\b")
_STATEMENT = re.compile(r"\n( *)(?=\S)")
_FROM = re.compile(r"\bfrom[ \t]*([\w.]+)[ \t]*$")
_IMPORTED = re.compile(r"\s*(?:\(([^)]*)\)|((?:[^\n;\\]|\\\n)*))")
_LONGEST_LINE = 500
_UNCLEAR = ("'", '"', "\n\t", " \t", "\f")


class _UnclearError(Exception):
    """Only a parser can tell."""


def skim_python(text: str) -> Outline | None:
    pieces = PYTHON_TOKENS.split(text)
    pieces[1::2] = [
        "" if token[0] == "#" else "(" + "\n" * token.count("\n") + ")" if "\n" in token else "0"
        for token in pieces[1::2]
    ]
    code = "\n" + "".join(pieces).replace("[", "(").replace("{", "(").replace("]", ")").replace("}", ")")
    if any(sign in code for sign in _UNCLEAR) or _open_brackets(code, 0, len(code)):
        return None
    try:
        return Outline([], list(_imports(code)), _definitions(code, 0, len(code), 0, 0), is_skimmed=True)
    except (_UnclearError, RecursionError):
        return None


def _open_brackets(code: str, start: int, end: int) -> int:
    return code.count("(", start, end) - code.count(")", start, end)


@cache
def _line_within(indent: int) -> re.Pattern[str]:
    """The start of a line that is indented no further, and closes no bracket."""
    return re.compile(rf"\n {{0,{indent}}}+(?=[^\s)])")


def _statements(code: str, start: int, end: int, indent: int) -> Iterator[tuple[int, int, int]]:
    """The line break before each statement of a block, its first character and its end."""
    opening, checked, depth = None, start, 0
    for line in _line_within(indent).finditer(code, start, end):
        depth, checked = depth + _open_brackets(code, checked, line.start()), line.start()
        if not depth and code[checked - 1] != "\\":
            if opening:
                yield *opening, checked
            opening = line.span()
    if opening:
        yield *opening, end


def _definitions(code: str, start: int, end: int, indent: int, line: int) -> list[Definition]:
    """`line` is the number of line breaks before `start`."""
    found, is_decorated = [], False
    for line_break, first, last in _statements(code, start, end, indent):
        if first - line_break - 1 != indent:
            raise _UnclearError
        if head := _HEAD.match(code, first):
            line, start = line + code.count("\n", start, first), first
            statement = code[first:last].rstrip()
            is_class = head[1] == "class"
            members = _members(code, first, last, line) if is_class and "def" in statement else []
            found.append(
                Definition(head[2], line, line + statement.count("\n"), is_class, is_decorated, members)
            )
        elif _KEYWORD.match(code, first):
            raise _UnclearError
        is_decorated = code[first] == "@"
    return found


def _members(code: str, start: int, end: int, line: int) -> list[Definition]:
    checked, depth = start, 0
    for statement in _STATEMENT.finditer(code, start, end):
        body = statement.start()
        depth, checked = depth + _open_brackets(code, checked, body), body
        if not depth and code[body - 1] != "\\":
            return _definitions(code, body, end, len(statement[1]), line + code.count("\n", start, body))
    return []


def _imports(code: str) -> Iterator[Imported]:
    line, scanned, end = 0, 0, 0
    while (start := code.find("import", end)) >= 0:
        end = start + len("import")
        if any(sign.isalnum() or sign == "_" for sign in code[start - 1] + code[end : end + 1]):
            continue
        line_break = code.rfind("\n", 0, start)
        is_continued = code[line_break - 1] == "\\" or start - line_break > _LONGEST_LINE
        if is_continued or not (listed := _IMPORTED.match(code, end)):
            raise _UnclearError
        line, scanned = line + code.count("\n", scanned, start), start
        source = _FROM.search(code, line_break, start)
        if not source and code[line_break:start].rstrip()[-1:] not in ("", ";", ":"):
            raise _UnclearError
        module = source[1].lstrip(".") if source else ""
        for piece in (listed[1] or listed[2] or "").replace("\\", " ").split(","):
            if not (words := piece.split()) or module == "__future__":
                continue
            if len(words) != 1 and (len(words) != 3 or words[1] != "as"):
                raise _UnclearError
            if source:
                yield Imported(line, module, words[0], words[-1], len(source[1]) - len(module))
            else:
                name = words[0] if len(words) > 1 else words[0].partition(".")[0]
                yield Imported(line, name, None, words[2] if len(words) > 1 else name)
