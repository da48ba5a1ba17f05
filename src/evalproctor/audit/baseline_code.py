"""The digest by which a baseline knows a finding's code, wherever it stands and however it is laid out.

Stored baselines depend on every detail here. It reads text and not the IR, which may change between releases.
"""

import hashlib
import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evalproctor.audit.source import SourceFile
from evalproctor.core.findings import Finding
from evalproctor.syntax.lexing import LONG_STRING, SHORT_STRING, quoted

_PYTHON = re.compile(
    r"(?P<comment>#[^\n]*)|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<end>\n)|\\\n"
    rf"|{LONG_STRING}|{SHORT_STRING}"
    r"""|[^#()\[\]{}\n"'\\]+|.""",
    re.DOTALL,
)
# Formatters add and remove white space, quotes, escapes, parentheses, commas and semicolons.
_WORD = re.compile(r"""\w+|[^\w\s"'`\\(),;]""")
_BRANCH = re.compile(r"\s*(?:if|elif|case|match)\b.*:\s*\Z", re.DOTALL)
# `NAME = [...]`, `NAME |= {...}`, `NAME["key"] = ...` and `NAME.add("...")`, where something is written out.
_CONSTANT = re.compile(
    r"""\s*(\w+)(?:\s*(?::[^=]+)?[+|]?=\s*(?:(?:frozenset|set|tuple|dict|re\.compile)\s*\()?"""
    r"""|\.(?:add|append|extend|update)(?=\()|(?=\[[^=]*=[^=]))[\s(\[{]*[rb]?["'\d]"""
)
_STRING = re.compile("|".join(quoted(quote, "") for quote in "\"'"))
_QUOTES_TEXT = "test-in-source"
# The way that a gold takes to the model is ordinary code. The shortcut is to read it.
_WITHOUT_TRACE = frozenset({_QUOTES_TEXT, "gold-leak"})


class _Statement(NamedTuple):
    first: int
    last: int
    indent: int
    text: str


class CodeDigests:
    def __init__(self, files: Mapping[str, SourceFile]) -> None:
        self._files = files
        self._statements: dict[str, list[_Statement]] = {}
        self._constants: dict[str, dict[str, list[str]]] = {}

    def of(self, finding: Finding) -> str:
        """Covers the marked statement, the branch that it guards, and the code and constants it uses."""
        file = self._files.get(finding.path)
        if file is None or finding.line is None:
            return _digest([finding.message])
        if file.module is None or finding.rule == _QUOTES_TEXT:
            return _digest([_marked_text(file, finding, finding.line)])
        own = list(self._python(file, finding.line, finding.end_line or finding.line, with_branch=True))
        steps = [step for step in finding.trace if not step.note.startswith("also ")][:-1]
        feeding = {
            _words(text)
            for step in (() if finding.rule in _WITHOUT_TRACE else steps)
            if step.line and (source := self._files.get(step.path)) and source.module
            for text in self._python(source, step.line, step.line, with_branch=False)
        }
        if own and finding.rule not in _WITHOUT_TRACE:
            names = set(re.findall(r"\w+", _STRING.sub("", own[0])))
            feeding |= {_words(text) for name in names for text in self._written_out(name, file)}
        whole = _words(" ".join(own))
        return _digest([whole, *sorted(text for text in feeding if text not in whole)])

    def _written_out(self, name: str, file: SourceFile) -> list[str]:
        """The statements that give a name its values. One in capitals may come from another file."""
        if (own := self._constants_of(file).get(name)) or not name.isupper():
            return own or []
        others = (other for other in self._files.values() if other.language and name in other.text)
        return [text for other in others for text in self._constants_of(other).get(name, ())]

    def _constants_of(self, file: SourceFile) -> dict[str, list[str]]:
        if file.path not in self._constants:
            constants = self._constants[file.path] = {}
            for statement in self._statements_of(file):
                match = _CONSTANT.match(statement.text)
                # Within a function, a lone string or number is usually a default.
                if match and (not statement.indent or re.search(r"=\s*\w*[(\[{]", match[0])):
                    constants.setdefault(match[1], []).append(statement.text)
        return self._constants[file.path]

    def _statements_of(self, file: SourceFile) -> list[_Statement]:
        if file.path not in self._statements:
            self._statements[file.path] = list(_statements("\n".join(_code_lines(file))))
        return self._statements[file.path]

    def _python(self, file: SourceFile, first: int, last: int, *, with_branch: bool) -> Iterator[str]:
        statements = self._statements_of(file)
        branch: int | None = None
        for statement in statements[bisect_left(statements, first, key=lambda one: one.last) :]:
            if statement.first > last and (branch is None or statement.indent <= branch):
                return
            if with_branch and branch is None and _BRANCH.match(statement.text):
                branch = statement.indent
            yield statement.text


def _digest(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(map(_words, texts)).encode(errors="replace")).hexdigest()[:32]


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text))


def _marked_text(file: SourceFile, finding: Finding, first: int) -> str:
    lines = _code_lines(file)[first - 1 : finding.end_line or first]
    if lines and finding.column and finding.end_column:
        lines[-1] = lines[-1][: finding.end_column - 1]
        lines[0] = lines[0][finding.column - 1 :]
    return "\n".join(lines)


def _code_lines(file: SourceFile) -> list[str]:
    is_notebook = file.location.suffix.lower() == ".ipynb"
    return [_cell_line(line) for line in file.lines] if is_notebook else file.lines


def _cell_line(line: str) -> str:
    """A notebook keeps a line of code as a JSON string. Any other line stands as it is, but opens nothing."""
    try:
        value = json.loads(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        value = None
    return (
        value.rstrip("\n").replace("\n", " ")
        if isinstance(value, str)
        else " ".join(re.findall(r"\w+", line))
    )


def _statements(text: str) -> Iterator[_Statement]:
    """Python's logical lines, without their comments."""
    first = line = 1
    depth = 0
    parts: list[str] = []
    for token in _PYTHON.finditer(text + "\n"):
        kind = token.lastgroup
        depth = max(0, depth + (kind == "open") - (kind == "close"))
        if kind != "comment":
            parts.append(token[0])
        if (kind == "end" and not depth) or token.end() > len(text):
            if (code := "".join(parts)).strip():
                yield _Statement(first, line, len(code) - len(code.lstrip()), code)
            first, parts = line + 1, []
        line += token[0].count("\n")
