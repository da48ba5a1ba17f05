"""Matches bans in code that has no parser, by its tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalproctor.audit.source import SourceFile
from evalproctor.syntax.lexing import BACKTICKS, SHORT_STRING
from evalproctor.syntax.notebook import code_cells

_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_HASH = r"(?<![^\s;])#[^\n]*"
_SHELL = r"sh|bash|zsh|ksh|sbatch|slurm|envrc|mk|(gnu)?makefile|dockerfile|containerfile"
_SETTINGS = r"ya?ml|toml|ini|cfg|env"
# The comment syntax, by a file's suffix or name.
_COMMENTS = {
    r"[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|swift|dart|groovy|jenkinsfile": _SLASHES,
    r"c|h|cc|[ch]pp|cu|cs": _SLASHES,
    rf"{_SHELL}|{_SETTINGS}|rb|pl|r|jl|exs?|pyx|justfile": _HASH,
    r"php|tf": f"{_SLASHES}|{_HASH}",
    r"psm?1": rf"<#.*?(?:#>|\Z)|{_HASH}",
    r"bat|cmd": r"(?im:^[ \t]*@?(?:rem\b|::)[^\n]*)",
    r"lua|sql|hs": r"--[^\n]*|/\*.*?(?:\*/|\Z)",
}
_CODE = rf"(?P<string>{SHORT_STRING}|{BACKTICKS})|\w+|\.\.\.|\?\.|\S"
_INTERPOLATION = re.compile(r"[$#]\{([^{}]*)\}|\$(?:env:)?(\w+)|^.(\w+)=")
_LONGEST_WILDCARD = 200
_WILDCARD = "..."


class Token(NamedTuple):
    text: str
    """A string stands in double quotes, whichever it was written with."""
    line: int


def code_tokens(file: SourceFile) -> list[Token]:
    """The tokens outside comments that no parser has read; none for prose and data."""
    name = file.location.name.lower()
    if file.language == "python":
        return _magic_tokens(file) if name.endswith(".ipynb") else []
    kinds = [name.rpartition(".")[2], *(["sh"] if file.text.startswith("#!") else [])]
    kinds += re.findall(r"^\.?(env|dockerfile|makefile)[.-](?!md$|txt$|rst$)", name)
    for kind in kinds:
        for pattern, comment in _COMMENTS.items():
            if re.fullmatch(pattern, kind):
                tokens = tokenize(file.text, comment)
                return _without_prose(tokens, file, kind)
    return []


def _magic_tokens(file: SourceFile) -> list[Token]:
    return [
        Token(token.text, number)
        for cell in code_cells(file.text)
        for number, line in cell
        if line.lstrip().startswith(("%", "!")) or cell[0][1].startswith(("%%bash", "%%sh"))
        if not line.lstrip("! ").startswith("echo ")
        for token in tokenize(line, _HASH)
    ]


def tokenize(text: str, comment: str = "(?!)") -> list[Token]:
    tokens, line, position = [], 1, 0
    for match in re.finditer(f"(?P<comment>{comment})|{_CODE}", text, re.DOTALL):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match["string"]:
            tokens.append(Token(f'"{match[0][1:-1]}"', line))
            for part in _INTERPOLATION.finditer(match[0]):
                inner = tokenize(f"${part[1] or part[2] or part[3]}")
                tokens += [Token(token.text, line + match[0].count("\n", 0, part.start())) for token in inner]
        elif not match["comment"]:
            tokens.append(Token("." if match[0] == "?." else match[0], line))
    return tokens


def _without_prose(tokens: list[Token], file: SourceFile, kind: str) -> list[Token]:
    """Unquoted text after `echo` or in a file of settings is prose, but for its keys and variables."""
    is_settings = bool(re.fullmatch(_SETTINGS, kind))
    kept = []
    for index, token in enumerate(tokens):
        before = tokens[index - 1].text if index else ""
        after = tokens[index + 1].text if index + 1 < len(tokens) else ""
        is_printed = file.lines[token.line - 1][:80].lstrip(" \t@").startswith("echo ")
        is_prose = is_printed or (is_settings and after not in (":", "=") and before != ".")
        if not is_prose or before in ("$", "{", "%"):
            kept.append(token)
    return kept


def find_name(tokens: Sequence[Token], name: str) -> Iterator[int]:
    yield from (token.line for token in tokens if token.text == f'"{name}"')
    yield from find_expression(tokens, name)


def find_expression(tokens: Sequence[Token], expression: str) -> Iterator[int]:
    pattern = [token.text for token in tokenize(expression.replace("(...).", "... ."))]
    while pattern and pattern[0] == _WILDCARD:
        del pattern[0]
    for start, token in enumerate(tokens):
        if pattern and token.text == pattern[0] and _matches_at(tokens, start, pattern):
            yield token.line


def _matches_at(tokens: Sequence[Token], start: int, pattern: Sequence[str]) -> bool:
    positions = {start}
    for text in pattern:
        if text == _WILDCARD:
            positions = {end for position in positions for end in _balanced_ends(tokens, position)}
        else:
            positions = {at + 1 for at in positions if at < len(tokens) and tokens[at].text == text}
    return bool(positions)


def _balanced_ends(tokens: Sequence[Token], start: int) -> Iterator[int]:
    depth = 0
    yield start
    for index, token in enumerate(tokens[start : start + _LONGEST_WILDCARD], start):
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
        if depth < 0 or token.text == ";":
            return
        if depth == 0:
            yield index + 1
