"""Regular expressions from inspected code. They run on RE2 only, so none can hang the audit."""

import re
from collections.abc import Callable
from functools import lru_cache

import re2

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?|\(\?(?:P?<\w+>|<?[=!]|[a-zA-Z]*:?)|\{\d*+,?\d*\}|.", re.DOTALL
)
_PADDING = re.compile(r"\\[bBAZ]|[\^$]")
_BREAK = "\n"
_MAX_NESTING = 3


def _is_optional(token: str) -> bool:
    return token in ("?", "*") or token.startswith(("{0", "{,"))


def split_alternatives(pattern: str, nesting: int = 0) -> list[str]:
    """`a|b` and `\\b(a|b)\\b` are lists of phrases, each to be weighed alone."""
    tokens = _TOKEN.findall(pattern)
    depth, pieces, outside = 0, [""], list[int]()
    for position, token in enumerate(tokens):
        depth -= token == ")"
        if depth == 0 and not _PADDING.fullmatch(token):
            outside.append(position)
        if token == "|" and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
        depth += token[0] == "("
    if len(pieces) > 1:
        return [piece for piece in pieces if piece]
    if len(outside) >= 2 and nesting < _MAX_NESTING:
        start, end = outside[-2:]
        only_flags_before = all(tokens[i] == ")" or tokens[i + 1] == ")" for i in outside[:-2])
        if only_flags_before and tokens[start] in ("(", "(?:") and tokens[end] == ")":
            before, inner, after = tokens[:start], tokens[start + 1 : end], tokens[end + 1 :]
            ways = split_alternatives("".join(inner), nesting + 1)
            return ["".join([*before, way, *after]) for way in ways]
    return [pattern]


@lru_cache(maxsize=4096)
def required_text(pattern: str) -> tuple[str, ...]:
    """The runs of literal text that every match holds."""
    groups: list[tuple[list[str], bool]] = [([], True)]
    for token in _TOKEN.findall(pattern):
        units, required = groups[-1]
        if token[0] == "(":
            groups.append(([_BREAK] if token.endswith("=") else [], not token.endswith("!")))
        elif token == ")" and len(groups) > 1:
            groups.pop()
            groups[-1][0].append("".join(units) if required else _BREAK)
        elif token == "|":
            groups[-1] = (units, False)
        elif _is_optional(token):
            units[-1:] = [_BREAK]
        elif token in (r"\s", r"\W"):
            units.append(" ")
        elif token[0] == "\\":
            units.append(_BREAK if token[-1].isalnum() else token[-1])
        elif token == "+":
            units.append("" if units[-1:] == [" "] else _BREAK)
        else:
            units.append(_BREAK if len(token) > 1 or token in ".^$" else token)
    units, required = groups[0]
    return tuple(run for run in "".join(units).split(_BREAK) if run.strip()) if required else ()


@lru_cache(maxsize=256)
def searcher(pattern: str) -> Callable[[str], object] | None:
    """None for syntax that RE2 lacks, such as a look-ahead."""
    options = re2.Options()
    options.case_sensitive, options.dot_nl, options.log_errors = False, True, False
    options.never_capture = True
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
    except re2.error:
        return None
    return search
