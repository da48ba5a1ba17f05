"""Follows the literals that could be wording through one file's text, to the code that may test with them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

from msgspec import Struct

from evalproctor.audit.word_index import starts_of
from evalproctor.audit.wording import operations
from evalproctor.audit.wording.subjects import names_question
from evalproctor.syntax.lexing import lex
from evalproctor.syntax.outline import Definition

LONGEST_HELPER = 60
_LONGEST_STATEMENT = 12
"""Lines, around a literal, in which a search is taken to be for it."""
_MOST_STEPS = 3

_METHODS = "|".join(sorted(operations.SEARCHES))
_RESHAPES = "|".join(sorted(operations.RESHAPING_METHODS))
_ASSIGNED = re.compile(r"(?:\w++ )*?((?:self|this|cls)\.)?(\w++)(?::[^=]*)? \+?= ")
_STATEMENT = re.compile(r"(?:return|if|elif|for|while|def|raise|assert)\b")
_LOOP = re.compile(r"\bfor [\w\s,()]{1,200}? in ")
_SEARCH = re.compile(rf"[\w\])] (?:not )?in \w|\.(?:{_METHODS}|issubset|intersection)\(\s*\w")
_AS_TEXT = re.compile(rf"\b(\w++)\)*+\??\.(?:{_METHODS}|{_RESHAPES})\(|\bin (?:[\w.]+\.)?(\w++)")
_ARGUMENT = re.compile(r"[(\[,] ?(?:[\w.]+\.)?(\w++)(?![=(])")
_CALL_OF_SEVERAL = re.compile(r"\b(\w++)\([^()]*,")
_FIELD = re.compile(r"""\[["'](\w+)["']\]|\.get\(\s*["'](\w+)["'][^()\n]*\)""")
_MAY_NAME_A_QUESTION = re.compile(r"[qQ](?:ue[sr]|UE[SR]|\b(?<!\w\w)|_)|[pP]ro(?:mpt|blem)")
_GIVES_TRUTH = re.compile(r"return (?:[Tt]rue|[Ff]alse|not |any\(|all\(|bool\()")
_WORD = re.compile(r"\w+")
_TOOL = re.compile(r"@[\w.]*tool\b")


class Part(NamedTuple):
    """A function, or the lines between two."""

    name: str
    first: int
    last: int


class Strength(IntEnum):
    """What the code around a literal must show for it to be worth evaluating."""

    WORD = 0
    """A question, used as a text."""
    PHRASE = 1
    """That, or a search close by."""
    SURE = 2
    """Nothing: the literal stands in a test, or echoes the dataset."""


class Kept(NamedTuple):
    """A constant that holds such a literal, or a helper that tests with one."""

    name: str
    strength: Strength


class Start(NamedTuple):
    lines: list[list[int]]
    """Those of the file's own literals, for each strength."""
    imported: list[Kept]


class Task(NamedTuple):
    text: str
    language: str
    definitions: list[Definition]
    start: Start
    question_field: str
    entry_points: list[str]
    asked: list[int]
    """The lines on which the flow analysis sees the question."""


class Leads(Struct, array_like=True):
    parts: list[Part]
    helpers: list[str]
    """The functions that may be handed a table, along with the text to look for its rows in."""
    kept: list[Kept]


def leads_in(task: Task) -> Leads:
    return _Follower(task).follow()


def functions_in(definitions: Sequence[Definition], owner: str = "") -> Iterator[Part]:
    for found in definitions:
        if found.is_class:
            yield from functions_in(found.members, found.name)
        else:
            name = owner if found.name in ("__init__", "constructor") else found.name
            yield Part(name or found.name, found.first_line, found.last_line)


def _parts(definitions: Sequence[Definition], line_count: int) -> list[Part]:
    parts, line = [], 1
    for function in functions_in(definitions):
        if line < function.first:
            parts.append(Part("", line, function.first - 1))
        parts.append(function)
        line = function.last + 1
    return [*parts, Part("", line, max(line, line_count))]


_names_question = lru_cache(maxsize=65536)(names_question)


def _identifier_at(text: str, position: int) -> str:
    before, after = _WORD.match(text[max(0, position - 40) : position][::-1]), _WORD.match(text, position)
    return (before[0][::-1] if before else "") + (after[0] if after else "")


class _Follower:
    def __init__(self, task: Task) -> None:
        self._task, self._lines = task, task.text.split("\n")
        self._parts = _parts(task.definitions, len(self._lines))
        self._asked = {self._part_at(line) for line in task.asked}
        self._starts: dict[int, str] = {}
        self._leads = Leads([], [], [])
        self._has_question = cache(self._find_question)

    def follow(self) -> Leads:
        start, leads = self._task.start, self._leads
        seeds = [(line, Strength(rank)) for rank, lines in enumerate(start.lines) for line in lines]
        seeds += [(line, strength) for name, strength in start.imported for line in self._uses(name)]
        for _ in range(_MOST_STEPS + 1):
            found = dict.fromkeys(kept for seed in seeds for kept in self._visit(*seed))
            fresh = [kept for kept in found if kept not in leads.kept and not kept.name.startswith("__")]
            leads.kept += fresh
            seeds = [(line, strength) for name, strength in fresh for line in self._uses(name)]
        return Leads(sorted(set(leads.parts)), sorted(set(leads.helpers)), leads.kept)

    def _visit(self, line: int, strength: Strength) -> Iterator[Kept]:
        """Takes the code around a literal if it may test with it, and gives the names that keep it."""
        if line > len(self._lines):
            return
        part, text = self._part_at(line), self._lines[line - 1]
        near = (max(part.first, line - 2), min(part.last, line + _LONGEST_STATEMENT))
        is_handed = self._names_one(_ARGUMENT, text)
        is_sure = strength is Strength.SURE
        if is_sure or is_handed or self._has_question(part) or (strength and self._searches(*near)):
            self._leads.parts.append(part)
            if is_handed:
                self._leads.helpers += _CALL_OF_SEVERAL.findall(text)
        statement = self._statement_start(part, line)
        if (assigned := _ASSIGNED.match(statement)) and (assigned[1] or not part.name):
            yield Kept(assigned[2], strength)
        if part.name and part.last - part.first <= LONGEST_HELPER:
            tests = is_sure or self._searches(*near)
            if statement.startswith("return") or (tests and _GIVES_TRUTH.search(self._text(*part[1:]))):
                yield Kept(part.name, Strength.SURE if tests and strength else strength)

    def _part_at(self, line: int) -> Part:
        return self._parts[max(0, bisect_right(self._parts, line, key=lambda part: part.first) - 1)]

    def _text(self, first: int, last: int) -> str:
        return "\n".join(self._lines[max(0, first - 1) : last])

    def _code(self, text: str) -> str:
        """Without comments, the content of strings and the heads of loops. Fields are spelt as attributes."""
        spelt = _FIELD.sub(lambda field: f".{field[1] or field[2]}", text)
        return _LOOP.sub("", lex(spelt, self._task.language).code)

    def _searches(self, first: int, last: int) -> bool:
        """Whether it looks in one thing for another, neither of which is written out."""
        text = self._text(first, last)
        return bool(_SEARCH.search(text) and _SEARCH.search(self._code(text)))

    def _find_question(self, part: Part) -> bool:
        if part in self._asked or part.name in self._task.entry_points:
            return True
        return bool(_TOOL.search(self._text(part.first - 3, part.first))) or self._names_one(
            _AS_TEXT, self._text(part.first, part.last)
        )

    def _names_one(self, position: re.Pattern[str], text: str) -> bool:
        """Whether a name for the question stands in such a position."""
        field = self._task.question_field
        spelt = (_identifier_at(text, found.start()) for found in _MAY_NAME_A_QUESTION.finditer(text))
        if not ((field and field in text) or any(_names_question(field, name) for name in spelt)):
            return False
        names = {found[found.lastindex or 0] for found in position.finditer(self._code(text))}
        return any(_names_question(field, name) for name in names)

    def _statement_start(self, part: Part, line: int) -> str:
        """The first line of the statement that a line belongs to, as far as indentation tells."""
        depth, found = None, ""
        for number in range(line, part.first - 1, -1):
            bare = self._lines[number - 1].lstrip()
            indent = len(self._lines[number - 1]) - len(bare)
            if not bare:
                continue
            if depth is None or indent < depth:
                if not indent or _STATEMENT.match(bare) or _ASSIGNED.match(bare):
                    found = bare
                    break
                depth = indent + bare.startswith((")", "]", "}"))
            if number in self._starts and indent >= depth:  # An earlier row of the same table.
                found = self._starts[number]
                break
        if found != self._lines[line - 1].lstrip():
            self._starts[line] = found
        return found

    def _uses(self, name: str) -> Iterator[int]:
        text, line, scanned = self._task.text, 1, 0
        for start in starts_of(name, text):
            line, scanned = line + text.count("\n", scanned, start), start
            if not self._lines[line - 1].lstrip().startswith(("from ", "import ", "#", "//", "def ", ">>>")):
                yield line
