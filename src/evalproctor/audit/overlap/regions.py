"""Tells what a match stands in: a live string, or something that no model sees."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from evalproctor.audit.overlap import vocabulary
from evalproctor.audit.overlap.folding import fold
from evalproctor.audit.overlap.search import Match
from evalproctor.audit.overlap.tree import Tree, last_name
from evalproctor.audit.source import SourceFile
from evalproctor.syntax import ir

Role = Literal["live", "condition", "comment", "docstring", "help text", "message"]

_HASH_COMMENTS = re.compile(r"|\.(?:\w*sh|slurm|sbatch|rb|p[lm]|r|jl|exs?|ps1|py[wx]?)")
_STRINGS = (
    r'''(?P<string>"""[\s\S]*?"""|r\#"[\s\S]*?(?:"\#|\Z)|`(?<!\\`)(?:[^`\\]++|\\[\s\S])*+`'''
    r"""|"(?<!\\")(?:[^"\\]++|\\[\s\S])*+"|(?<![\w&<\\])'(?:[^'\\\n]++|\\.)*+'|"""
    r"""<<[-~]?['"]?(?P<tag>[A-Z]+)\b(?:[^\n]{0,9999}+\n){1,1000}?[ \t]*+(?P=tag)\b)"""
)
_SLASH_LEXER = re.compile(rf"//.*|/\*[\s\S]*?(?:\*/|\Z)|{_STRINGS}")
_HASH_LEXER = re.compile(rf"(?<!\S)\#.*|{_STRINGS}")
_DASH_LEXER = re.compile(rf"--.*|{_STRINGS}")
_JOINED = re.compile(r"[\s+.\\]*")
_MESSAGE_BEFORE = re.compile(
    r"\b(?:console\.\w+|log(?:ger)?\.\w+|e?print\w*|Print\w*|echo|puts|panic|\w*Error|info|warn|debug|"
    r"assert\w*|expect)!?[ (][^;\n]*\s*$"
)
_CONDITION_BEFORE = re.compile(r"(?:[=!]=|\bcase|\.(?:includes|contains|starts_?[wW]ith|equals)\()\s*$")
_TEXT_TEST = re.compile(r"(?:startswith|endswith|search|match|fullmatch|compile|findall|find|contains)$")
_EDGE = 10


@dataclass(eq=False)
class Region:
    """A string or a comment."""

    line: int
    end_line: int
    text: str
    role: Role = "live"
    node: ir.Expr | None = None
    before: str = ""
    """In a language without a parser, the code that leads up to it."""

    @cached_property
    def folded(self) -> bytes:
        return fold(self.text)

    def shares(self, text: bytes) -> int:
        """Roughly how many bytes of a match stand in it."""
        if text in self.folded:
            return len(text)
        if len(self.folded) > 3 and self.folded in text:
            return len(self.folded)
        return _EDGE * (text[:_EDGE] in self.folded or text[-_EDGE:] in self.folded)


class Regions:
    def __init__(self, regions: Iterable[Region]) -> None:
        self._by_line: dict[int, list[Region]] = defaultdict(list)
        for region in regions:
            for line in range(region.line, region.end_line + 1):
                self._by_line[line].append(region)

    def around(self, match: Match) -> Region | None:
        """None for a match in the code itself."""
        lines = range(match.line, match.end_line + 1)
        nearby = dict.fromkeys(region for line in lines for region in self._by_line.get(line, ()))
        best = max(nearby, key=lambda region: region.shares(match.text), default=None)
        return best if best and best.shares(match.text) else None


def parsed_regions(tree: Tree) -> Iterator[Region]:
    """Their roles are left for `role_of`, which is asked about few of them."""
    for node in tree.all(ir.Const):
        if isinstance(node.value, str):
            yield Region(node.at[0], node.at[2], node.value, node=node)
    lines = tree.file.lines
    for line, column, _, _ in tree.file.comments:
        text = lines[line - 1].encode(errors="replace")[column:].decode(errors="ignore")
        yield Region(line, line, text, "comment")


def role_of(tree: Tree, node: ir.Node) -> Role:
    if isinstance(tree.parent(node), ir.Evaluate):
        return "docstring"
    for above in tree.within_statement(node):
        if isinstance(above, ir.Compare):
            return "condition"
        if isinstance(above, ir.Raise | ir.Assert):
            return "message"
        if isinstance(above, ir.Clause) and isinstance(whole := tree.parent(above), ir.Comprehension):
            if isinstance(whole.element, ir.Compare):
                return "condition"
        elif isinstance(above, ir.Call):
            name = last_name(above.callee)
            if vocabulary.OPTION_CALL.search(name):
                return "help text"
            if vocabulary.MESSAGE_CALL.search(name):
                return "message"
            if _TEXT_TEST.match(name):
                return "condition"
            if name not in ("format", "join", "dedent", "strip", "lower", "dumps"):
                break
    return "help text" if vocabulary.help_text(tree.holder_names(node)) else "live"


def lexed_regions(file: SourceFile) -> list[Region]:
    """The strings and comments of a language that has no parser. Adjacent strings are one."""
    suffix, text = file.location.suffix.lower(), file.text
    lexer = _HASH_LEXER if _HASH_COMMENTS.fullmatch(suffix) else _SLASH_LEXER
    lexer = _DASH_LEXER if suffix in (".lua", ".hs", ".sql") else lexer
    regions: list[Region] = []
    line, position = 1, 0
    for token in lexer.finditer(text):
        line += text.count("\n", position, token.start())
        end_line = line + token[0].count("\n")
        last = regions[-1] if regions else None
        if not token["string"]:
            regions.append(Region(line, end_line, token[0], "comment"))
        elif last and last.role != "comment" and _JOINED.fullmatch(text, position, token.start()):
            last.end_line, last.text = end_line, last.text + token[0]
        else:
            regions.append(
                Region(line, end_line, token[0], before=text[max(0, token.start() - 120) : token.start()])
            )
        line, position = end_line, token.end()
    return regions


def lexed_role(region: Region) -> Role:
    if region.role != "live":
        return region.role
    if _CONDITION_BEFORE.search(region.before):
        return "condition"
    if _MESSAGE_BEFORE.search(region.before):
        return "message"
    return "help text" if vocabulary.help_text(region.before.rpartition("\n")[2]) else "live"
