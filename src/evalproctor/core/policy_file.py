"""Finds and reads a policy. Any fault is refused with its line: a misread policy would open the gate."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from evalproctor.core import policy_checks
from evalproctor.core.errors import InputError, PolicyError
from evalproctor.core.paths import relative, repository_top
from evalproctor.core.policy import Policy, Settings
from evalproctor.core.text import decode, read_small

POLICY_NAME = "evalproctor.toml"
_PYPROJECT = "pyproject.toml"
POLICY_NAMES = (POLICY_NAME, _PYPROJECT)
_PYPROJECT_TABLE = ("tool", "evalproctor")
_LARGEST = 2**20
_MENTION = re.compile(r"^[ \t\[\"']*(?:tool[\s\"'.]+)?evalproctor\b[\s\"']*[].]", re.MULTILINE)
# `tomllib` takes quadratic time over a dotted key.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
_TYPING_SLIPS = {
    "[\u00a0\u3000]": "replace the special space on this line with a plain one",
    "[“”‘’]": "replace the curly quotes with straight ones",
    r"\\": "write paths with `/`, or put text with backslashes in single quotes",
    r"=\s*(?!true|false)(?i:true|false|yes|no|on|off)\b": "write `true` or `false`, in lower case",
    r"=\s*\d+,\d": "write numbers with a decimal point and no commas",
}


def load_policy(
    start: Path | None = None, *, file: str | os.PathLike[str] | None = None, need_datasets: bool = False
) -> Policy:
    """Reads `file`, or else the policy nearest to the folder `start`. With none, the defaults.

    With `need_datasets`, a dataset that is absent and cannot be fetched is a fault too.
    """
    start = (start or Path()).resolve()
    if file is not None:
        file = Path(file)
        if policy := _read(file.parent.resolve() / file.name, need_datasets):
            return policy
        raise PolicyError("has no `[tool.evalproctor]` table", path=relative(file))
    for folder in _folders_to_search(start):
        for name in POLICY_NAMES:
            if os.path.exists(folder / name) and not os.path.isfile(folder / name):  # It might never end.
                raise PolicyError("cannot read the policy: not a regular file", path=relative(folder / name))
            if os.path.lexists(folder / name) and (policy := _read(folder / name, need_datasets)):
                return policy
    return Policy(root=Path.cwd() if start.is_relative_to(Path.cwd()) else start)


def _folders_to_search(start: Path) -> Iterator[Path]:
    """Upwards to the top of the checkout; outside one, no higher than the working directory."""
    here = Path.cwd()
    top = repository_top(start) or (here if start.is_relative_to(here) else start)
    return (folder for folder in (start, *start.parents) if folder.is_relative_to(top))


def _read(file: Path, need_datasets: bool) -> Policy | None:
    if policy := read_settings(file):
        _refuse(policy, policy_checks.missing_files(policy.settings, policy.root))
        if need_datasets:
            _refuse(policy, policy_checks.missing_datasets(policy.settings, policy.root))
    return policy


def read_settings(file: Path) -> Policy | None:
    """A policy, whether or not the files that it names exist. None for a `pyproject.toml` without one."""
    text = _text_of(file)
    document: Any
    try:
        document = parse_toml(text)
    except (ValueError, RecursionError) as error:
        if file.name == _PYPROJECT and not _MENTION.search(text):
            return None
        raise _syntax_error(file, text, str(error)) from error
    tools = document.get("tool")
    table: tuple[str, ...] = ()
    if isinstance(tools, dict) and "evalproctor" in tools and (file.name == _PYPROJECT or len(document) == 1):
        table, document = _PYPROJECT_TABLE, tools["evalproctor"]
    elif file.name == _PYPROJECT:
        return None
    policy = Policy(root=file.parent, file=file, text=text, table=table)
    _refuse(policy, policy_checks.shape_faults(document))
    settings = msgspec.convert(document, Settings)
    _refuse(policy, policy_checks.meaning_faults(settings))
    return msgspec.structs.replace(policy, settings=settings)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError` or `RecursionError`."""
    if key := _LONG_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ValueError(f"a key has more than 100 parts (at line {line})")
    return tomllib.loads(text)


def _syntax_error(file: Path, text: str, message: str) -> PolicyError:
    place = re.search(r"at line (\d+)", message)
    number = int(place[1]) if place else text.rstrip().count("\n") + 1
    line = text.split("\n")[number - 1]
    advice = next((advice for slip, advice in _TYPING_SLIPS.items() if re.search(slip, line)), None)
    return PolicyError(f"not valid TOML: {message}", advice=advice, path=f"{relative(file)}:{number}")


def _text_of(file: Path) -> str:
    data = None
    try:
        text = decode(data := read_small(file, _LARGEST))
    except InputError as error:
        if file.name == _PYPROJECT and data is not None and b"evalproctor" not in data:
            return ""
        raise PolicyError(error.message, advice=error.advice, path=relative(file)) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _refuse(policy: Policy, faults: Iterator[policy_checks.Fault]) -> None:
    if fault := next(faults, None):
        raise PolicyError(fault.message, advice=fault.advice, path=place_in(policy, *fault.keys))


def place_in(policy: Policy, *keys: str | int) -> str:
    """`file:line` of a setting, for an error message."""
    name, line = relative(policy.file or policy.root), policy.line_of(*keys)
    return f"{name}:{line}" if line else name
