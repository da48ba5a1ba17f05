"""Reads Dockerfiles."""

import json
import re

from evalproctor.audit.source import SourceFile
from evalproctor.audit.switches.commands import Word
from evalproctor.audit.switches.dotenv import interpolate
from evalproctor.audit.switches.environment import Environment
from evalproctor.audit.switches.model import Reading, Search
from evalproctor.audit.switches.script import logical_lines
from evalproctor.audit.switches.shell import Shell

_INSTRUCTION = re.compile(r"\s*(?:ONBUILD\s+)?(\w+)[ \t]*(?:--\S+\s+)*(.*)", re.IGNORECASE | re.DOTALL)
_PAIR = re.compile(r"""\b(\w++)=((?:"(?:[^"\\]|\\.)*+"|'[^']*'|\\.|[^\s"'\\])*+)""")
_HEREDOC = re.compile(r"""<<-?["']?([A-Za-z_]\w*)""")


def read_dockerfile(file: SourceFile, search: Search) -> Reading:
    shell = Shell(file, search)
    stages: dict[str, Environment] = {}
    starts: list[tuple[int, str]] = []
    global_arguments = shell.env.variables
    read_up_to = 0
    for line, group in logical_lines(_without_comments(file.lines)):
        instruction = _INSTRUCTION.match("\n".join(group))
        if line <= read_up_to or not instruction:
            continue
        keyword, rest = instruction[1].upper(), instruction[2]
        if keyword == "FROM" and (words := rest.split()):
            shell.env = stages[words[0]].copy() if words[0] in stages else Environment(search.name)
            stages[words[-1]], starts = shell.env, []
        elif keyword == "ARG" and rest.strip() in global_arguments:
            shell.env.variables[rest.strip()] = global_arguments[rest.strip()]
        elif keyword in ("ENV", "ARG"):
            _define(shell, rest, line, export=keyword == "ENV")
        elif keyword in ("RUN", "COPY", "CMD", "ENTRYPOINT"):
            if heredoc := _HEREDOC.search(rest):
                ends = (n for n in range(line, len(file.lines)) if file.lines[n].strip() == heredoc[1])
                read_up_to = next(ends, line - 1) + 1
                body = file.lines[line + len(group) - 1 : read_up_to]
                rest = "\n".join(["", *body[:-1]] if rest.startswith("<<") else [rest, *body])
            if keyword != "COPY":
                with shell.child(launches=False):
                    _run(shell, rest, line)
            if keyword in ("CMD", "ENTRYPOINT"):
                starts.append((line, rest))
    # The last stage's ENV holds for its command, wherever the two stand.
    for line, command in starts:
        with shell.child():
            _run(shell, command, line)
    return shell.finish()


def _without_comments(lines: list[str]) -> list[str]:
    """A comment or a blank line inside a continued instruction does not end it."""
    kept: list[str] = []
    for line in lines:
        if line.lstrip().startswith("#") or not line.strip():
            line = "\\" if kept and kept[-1].endswith("\\") else ""
        kept.append(line.rstrip())
    return kept


def _define(shell: Shell, text: str, line: int, *, export: bool) -> None:
    if spaced := re.match(r"(\w+)\s+([^=].*)", text, re.DOTALL) if export else None:
        pairs = [(spaced[1], spaced[2].strip(), line)]
    else:
        pairs, counted = [], 0
        for pair in _PAIR.finditer(text):
            line, counted = line + text.count("\n", counted, pair.start()), pair.start()
            pairs.append((pair[1], pair[2], line))
    for name, value, number in pairs:
        values = interpolate(shell, value.strip("\"'"), number)
        if name == shell.name:
            shell.record(number, values, "set" if export else "default")
        if export:
            shell.env.assign(name, values, export=True)
        else:
            shell.env.variables[name] = values


def _run(shell: Shell, command: str, line: int) -> None:
    try:
        words = json.loads(command.replace("\\\n", ""))
    except ValueError:
        words = None
    if isinstance(words, list):
        shell.execute([Word((str(word),), line) for word in words])
    else:
        shell.run(command, range(line, line + command.count("\n") + 1))
