"""Splits one word, or the body of a here-document, into text, parameters and substitutions."""

import re
from collections.abc import Callable

from evalproctor.cleanroom.events import UNKNOWN
from evalproctor.cleanroom.shell.tree import Parameter, Part, Statement, Substitution, Template, Text

_DEEPEST = 16
_EXPANSION = r"\$(?:\w(?<=\d)|\w+|[@*#?$!-])|\$[({]|`(?:[^`\\]|\\.)*+`"
_BARE = re.compile(rf"""\\.|\$'(?:[^'\\]|\\.)*+'|'[^']*+'|\$?"|[<>]\(|{_EXPANSION}""", re.DOTALL)
_QUOTED = re.compile(rf"""\\[$`"\\\n]|"|{_EXPANSION}""", re.DOTALL)
_DOCUMENT = re.compile(rf"\\[$`\\\n]|{_EXPANSION}", re.DOTALL)
_ALL_QUOTED = re.compile(r"""'[^']*+'|"[^"\\$`]*+\"""")
_NESTED = re.compile(r"""\\.|'[^']*+'|(?<=\s)\#[^\n]*|["(){}]""", re.DOTALL)
_NESTED_QUOTED = re.compile(r'\\.|\$\(|"', re.DOTALL)
_PARAMETER = re.compile(
    r"([#!](?=[\w@*]))?(\w+|[@*#?$!-])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|//?|\^\^?|,,?|:|@)?(.*)", re.DOTALL
)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|0[0-7]{0,3}|[0-7]{1,3}|.)", re.DOTALL)
_LETTERS = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))
PATTERN = re.compile(r"[*?\[{]|^~")


def unescape(text: str) -> str:
    """As `$'...'`, `printf` and `echo -e` do."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "xu" and code[1:]:
        number = int(code[1:], 16)
        return UNKNOWN if 0xD800 <= number <= 0xDFFF else chr(number)
    return chr(int(code, 8)) if code[0] in "01234567" else _LETTERS.get(code, match[0])


def parse_word(
    text: str, parse_body: Callable[[str], Statement], is_document: bool = False, depth: int = 0
) -> Template:
    if depth > _DEEPEST:  # Each level reads all that is inside it again.
        raise RecursionError
    if not is_document and _ALL_QUOTED.fullmatch(text):
        return text[1:-1]
    parts: list[Part] = []
    is_quoted = is_document
    position = 0
    while match := (_DOCUMENT if is_document else _QUOTED if is_quoted else _BARE).search(text, position):
        if match.start() > position:
            parts.append(Text(text[position : match.start()], is_quoted))
        token, position = match[0], match.end()
        if token in ('"', '$"'):
            is_quoted = not is_quoted
            if is_quoted and text.startswith('"', position):
                parts.append(Text("", True))
        elif token[0] == "\\":
            parts.append(Text(token[1].strip("\n"), True))
        elif token[0] == "'":
            parts.append(Text(token[1:-1], True))
        elif token[0] == "`":
            parts.append(Substitution(parse_body(re.sub(r"\\([`$\\])", r"\1", token[1:-1])), is_quoted, "$("))
        elif token[1] == "'":
            parts.append(Text(unescape(token[2:-1]), True))
        elif token[1] in "({":
            end = _closing(text, position, token[1])
            inner, position = text[position:end], end + 1
            if token == "${":
                parts.append(_parameter(inner, is_quoted, parse_body, depth))
            elif inner.startswith("(") and inner.endswith(")"):
                parts.append(Text(UNKNOWN, True))
            else:
                parts.append(Substitution(parse_body(inner), is_quoted, token))
        else:
            parts.append(Parameter(token[1:], is_quoted))
    if position < len(text):
        parts.append(Text(text[position:], is_quoted))
    plain = [p.text for p in parts if isinstance(p, Text) and (p.is_quoted or not PATTERN.search(p.text))]
    return "".join(plain) if len(plain) == len(parts) else tuple(parts)


def _parameter(text: str, is_quoted: bool, parse_body: Callable[[str], Statement], depth: int) -> Part:
    match = _PARAMETER.match(text)
    if not match:
        return Text(UNKNOWN, True)
    prefix, name, index, operator, operand = match.groups("")
    return Parameter(
        name, is_quoted, prefix, index, operator, parse_word(operand, parse_body, depth=depth + 1)
    )


def _closing(text: str, position: int, opener: str) -> int:
    nesting = [opener]
    while match := (_NESTED_QUOTED if nesting[-1] == '"' else _NESTED).search(text, position):
        token, position = match[0], match.end()
        if nesting[-1] + token in ("()", "{}", '""'):
            nesting.pop()
            if not nesting:
                return match.start()
        elif token in ('"', "(", "$(") or token == nesting[-1]:
            nesting.append(token[-1])
    return len(text)
