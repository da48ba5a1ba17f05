"""Finds the literals that could be a question's wording, by their words and their place in the text.

A branch on wording needs such a literal, and few are written: most strings are keys or messages.
"""

import re
from functools import lru_cache

from msgspec import Struct

from evalproctor.audit.wording import operations
from evalproctor.audit.wording.vocabulary import has_link, is_code_like, is_topical, topical_words
from evalproctor.syntax.lexing import MARK, Lexed

_LONGEST = 600
_REGEX_SIGNS = re.compile(r"\\[a-zA-Z]|\(\?<?[:=!a-z]\)?|\{\d*,?\d*\}|[|()^$*+?\[\]]")
_IS_REGEX = re.compile(r"\\[bsw]|\.[*+{]|\w\|\w")
_TESTS = operations.SEARCHES | operations.REGEX_BUILDERS
_TESTED = re.compile(r"\s*(?:(?:not )?in\b|[=!]=|[a-z]*\.(?:test|exec)\()")
_IN_AN_ERROR = re.compile(r"\s*(?:not )?in (?:str\()?(?:\w*(?:err|exc)\w*|e)\b")
_CONTINUED = re.compile(r'\s*[rf]{0,2}"')
_LAST_WORD = re.compile(r"\w*$")
_MESSAGE = re.compile(
    r"(?i)error|exception|warn|message|msg|help|description|detail|reason|title|label|log|deprecated"
)
_SEPARATORS = ("[", "(", "{", ",")


class Cues(Struct, array_like=True, gc=False):
    """Lines."""

    tested: list[int] = []
    """A phrase of several topical words stands in a test."""
    stored: list[int] = []
    """Such a phrase stands in a table, a constant or a call, from where a test may take it."""
    words: list[int] = []
    """A single topical word stands in a test, or in a list with others."""


def cues_in(lexed: Lexed) -> Cues:
    code, strings = lexed
    found, line, scanned, last_word = Cues([], [], []), 1, 0, -9
    for mark in MARK.finditer(code):
        position = int(mark[1])
        if position >= len(strings) or not (topics := _topics(string := strings[position])):
            continue
        start, end = mark.span()
        before = code[max(0, start - 60) : start].rstrip("rf").rstrip()
        callee = _word_before(before[:-1]) if topics > 1 or before.endswith("(") else ""
        if _IN_AN_ERROR.match(code, end):
            continue
        if _TESTED.match(code, end) or (before.endswith("(") and callee in _TESTS):
            lines = found.tested if topics > 1 else found.words
        elif topics > 1:
            if before.endswith(("==", "!=", "case")):
                lines = found.tested
            elif code.startswith(".split(", end) or (
                _is_stored(string, before, callee) and not _CONTINUED.match(code, end)
            ):
                lines = found.stored
            else:
                continue
        else:
            is_listed = before.endswith(_SEPARATORS) and code[end : end + 1] in ",)]}\n"
            follows, last_word = position == last_word + 1, position if is_listed else -9
            if not (is_listed and follows and before.endswith(",")):
                continue
            if "Literal[" in before:
                continue
            lines = found.words
        line, scanned = line + code.count("\n", scanned, start), start
        if line not in lines[-1:]:
            lines.append(line)
    return found


def _word_before(text: str) -> str:
    found = _LAST_WORD.search(text.rstrip().removesuffix(" Final")[-30:])
    return found[0] if found else ""


def _is_stored(phrase: str, before: str, name: str) -> bool:
    """`name` is what takes the phrase: a variable, a keyword or a callee."""
    if before.endswith(("(", "=")) and (name in operations.REPORTERS or _MESSAGE.search(name)):
        return False
    if "raise " in before.rpartition("\n")[2]:
        return False
    if phrase.rstrip().endswith((".", "!")) and phrase[0].isupper():
        return False
    return before.endswith((*_SEPARATORS, "=", ":"))


@lru_cache(maxsize=1 << 16)
def _topics(string: str) -> int:
    """How many topical words it has, if it reads as wording. A link counts as two."""
    if string.isascii() and string.isalpha():
        return int(string[1:].islower() and is_topical(string.lower()))
    if len(string) > _LONGEST or "\n" in string or (string.isidentifier() and string.isascii()):
        return 0
    if _IS_REGEX.search(string):
        string = _REGEX_SIGNS.sub(" ", string).strip()
    if "{" in string or "%s" in string:
        return 0
    if has_link(string):
        return 2
    if (" " not in string and string.isascii()) or is_code_like(string):
        return 0
    return len(topical_words(string))
