"""Reads PowerShell and batch scripts, statement by statement. Windows ignores the case of a name."""

import re
from collections.abc import Sequence

from evalproctor.audit.source import SourceFile
from evalproctor.audit.switches.commands import Word
from evalproctor.audit.switches.model import Reading, Search
from evalproctor.audit.switches.script import logical_lines
from evalproctor.audit.switches.shell import Shell
from evalproctor.audit.switches.values import UNKNOWN, UNSET, Values, either

_POWERSHELL_TOKEN = re.compile(
    r"""<#.*?(?:#>|\Z)|#[^\n]*|@(["'])\n.*?(?:\n\1@|\Z)|`\n|\$\{[^}\n]{0,999}+\}"""
    r"""|"(?:[^"`]|`.)*+"|'[^']*'|[^\s;{}"'#$`]+|.""",
    re.DOTALL,
)
_POWERSHELL_SETTERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:\[\w+\])?\$\{?((?:env:)?\w+)\}?\s*=\s*(.*)",
        r"(?:Set|New)-Item\s+(?:-Path\s+)?[\"']?(env:\\?\w+)[\"']?\s+(?:-Value\s+)?(\S+).*",
        r"(?:Remove-Item|rm|del)\s+(?:-Path\s+)?[\"']?(env:\\?\w+)().*",
    )
]
_DOTNET_SETTER = re.compile(r"\[[\w.]+\]::SetEnvironmentVariable\(\s*[\"'](\w+)[\"']\s*,\s*([^,)]*)", re.I)
_BATCH_SETTER = re.compile(r'set\s+(?:/([ap])\s+)?"?(\w+)=([^"]*)|setx\s+(\w+)\s+"?([^"\s]*)', re.I)
_BATCH_GUARD = re.compile(
    r"if\s+(?:/i\s+)?(?:not\s+)?(?:(?:defined|exist|errorlevel)\s+\S+|\S+?\s*==\s*\S+)", re.I
)
_NOT_A_PROGRAM = re.compile(r"[$\[(\"')]|[a-z]+-[a-z]+$|(if|else|elseif|for|foreach|while|param|try)\b", re.I)
_WORD = re.compile(r""""[^"]*"|'[^']*'|\S+""")


def read_powershell(file: SourceFile, search: Search) -> Reading:
    shell = Shell(file, search)
    run_powershell(shell, file.text, range(1, len(file.lines) + 1))
    return shell.finish()


def read_batch(file: SourceFile, search: Search) -> Reading:
    shell = Shell(file, search)
    run_batch(shell, file.text, range(1, len(file.lines) + 1))
    return shell.finish()


def run_powershell(shell: Shell, text: str, lines: Sequence[int]) -> None:
    statement, row, first_row = "", 0, 0
    guarded: list[bool] = []
    for match in _POWERSHELL_TOKEN.finditer(text + "\n"):
        token = match[0]
        if token in ("\n", ";", "{", "}"):
            line = lines[min(first_row, len(lines) - 1)]
            _powershell_statement(shell, statement.strip(), line, is_guarded=any(guarded))
            if token == "{":
                guarded.append(bool(re.match(r"\s*(if|elseif)\b", statement, re.IGNORECASE)))
            elif token == "}":
                del guarded[-1:]
            statement = ""
        elif not token.startswith(("#", "<#", "`\n")):
            first_row = first_row if statement.strip() else row
            statement += token
        row += token.count("\n")


def _powershell_statement(shell: Shell, text: str, line: int, *, is_guarded: bool) -> None:
    if found := _DOTNET_SETTER.match(text):
        _set(shell, found[1], _powershell_value(shell, found[2].strip()), line, is_guarded)
    elif found := next(filter(None, (setter.fullmatch(text) for setter in _POWERSHELL_SETTERS)), None):
        name = re.sub(r"(?i)^env:\\?", "", found[1]) if ":" in found[1] else f"${found[1]}"
        _set(shell, name, _powershell_value(shell, found[2]), line, is_guarded)
    elif text.startswith(". "):
        for file in shell.included(re.sub(r"\$\w+", UNKNOWN, text[2:].strip("\"' ")), line):
            run_powershell(shell, file.text, range(1, len(file.lines) + 1))
    elif text.startswith(("&", "Start-Process ")):
        shell.execute(
            _words(re.sub(r"\$[\w:]+", UNKNOWN, text.lstrip("& ").removeprefix("Start-Process ")), line)
        )
    elif text and not _NOT_A_PROGRAM.match(text.split()[0]):
        shell.execute(_words(re.sub(r"\$[\w:]+", UNKNOWN, text), line))


def _powershell_value(shell: Shell, text: str) -> Values:
    value = text.strip("\"'")
    if value.lower() in ("", "$null"):
        return (UNSET,)
    if value.lower() in ("$true", "$false"):
        return (value[1:],)
    if variable := re.fullmatch(r"(?i)\$env:(\w+)|(\$\w+)", value):
        return shell.env.lookup(_canonical(shell, variable[1] or variable[2]))
    return (value,) if re.fullmatch(r"""[\d.]+|"[^"$]*"|'[^']*'""", text) else (UNKNOWN,)


def run_batch(shell: Shell, text: str, lines: Sequence[int]) -> None:
    for row, group in logical_lines(text.split("\n"), "^"):
        line, is_guarded = lines[min(row, len(lines)) - 1], False
        for statement in re.findall(r'(?:"[^"]*"|[^&|])+', " ".join(part.rstrip("^ ") for part in group)):
            statement = statement.strip("@() \t")
            if re.match(r"(?i):|rem\b", statement):
                break
            if guard := _BATCH_GUARD.match(statement):
                statement, is_guarded = statement[guard.end() :].lstrip("( "), True
            _batch_statement(shell, statement, line, is_guarded=is_guarded)


def _batch_statement(shell: Shell, text: str, line: int, *, is_guarded: bool) -> None:
    if found := _BATCH_SETTER.match(text):
        value = (found[3] or found[5] or "").strip()
        if variable := re.fullmatch(r"[%!](\w+)[%!]", value):
            values = shell.env.lookup(_canonical(shell, variable[1]))
        else:
            values = (UNKNOWN if found[1] in ("p", "P") or "%" in value else value or UNSET,)
        # `setx` changes later sessions only.
        _set(shell, found[2] or found[4], values, line, is_guarded or bool(found[4]))
    elif called := re.match(r'(?i)call\s+"?(?:%~dp0)?([^"\s]+\.(?:bat|cmd))', text):
        for file in shell.included(called[1], line):
            run_batch(shell, file.text, range(1, len(file.lines) + 1))
    elif text and not re.match(r"(?i)echo|else\b", text):
        shell.execute(_words(re.sub(r"%\w+%", UNKNOWN, text), line))


def _canonical(shell: Shell, name: str) -> str:
    return shell.name if name.lower() == shell.name.lower() else name.lower()


def _set(shell: Shell, name: str, values: Values, line: int, is_guarded: bool) -> None:
    name = _canonical(shell, name)
    shell.assign(name, either(shell.env.lookup(name) if is_guarded else (), values), line, export=True)


def _words(text: str, line: int) -> list[Word]:
    return [Word((word.strip("\"'"),), line) for word in _WORD.findall(text)]
