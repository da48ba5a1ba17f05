"""Lists the submitter's settings, which a review does not obey. They are read only to be named."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalproctor.audit.baseline import BASELINE_NAME
from evalproctor.check.review.sheet import named
from evalproctor.core.errors import InputError
from evalproctor.core.paths import relative
from evalproctor.core.policy_file import POLICY_NAME, parse_toml
from evalproctor.core.review import Statement
from evalproctor.core.text import decode

_IGNORE_FILES = (".gitignore", ".ignore")
_MARK = re.compile(rb"evalproctor[ \t]*:[ \t]*(?:ignore|not-a-claim)\b")
_LARGEST = 8 << 20
_SETTINGS = {
    "waivers": ("waivers",),
    "acknowledgements": ("acknowledged",),
    "rule levels": ("rules",),
    "excluded paths": ("audit", "exclude"),
    "baseline": ("audit", "baseline"),
    "trusted keys": ("certificates", "trust"),
    "rulers": ("rulers",),
}


def ignored_settings(files: Sequence[Path], inspected: Sequence[Path]) -> Iterator[Statement]:
    for file in files:
        if file.name in (POLICY_NAME, "pyproject.toml"):
            yield from _policy(file)
        elif file.name == BASELINE_NAME:
            yield Statement("baseline", relative(file))
    marks = [
        f"{relative(file)}:{number}"
        for file in inspected
        if _MARK.search(text := _bytes(file))
        for number, line in enumerate(text.split(b"\n"), 1)
        if _MARK.search(line)
    ]
    if marks:
        yield Statement("inline waivers", named(marks))
    if ignore_files := [relative(file) for file in files if file.name in _IGNORE_FILES]:
        yield Statement("ignore files", named(ignore_files))


def _policy(file: Path) -> Iterator[Statement]:
    document: dict[str, Any] = {}
    with suppress(InputError, ValueError, RecursionError):
        document = parse_toml(decode(_bytes(file)))
    settings = _at(document, ("tool", "evalproctor"))
    if settings is None and file.name != POLICY_NAME:
        return
    yield Statement("policy", relative(file))
    for subject, keys in _SETTINGS.items():
        if value := _at(settings or document, keys):
            amount = f"{len(value):,}" if isinstance(value, list | dict) else f"`{value!s:.80}`"
            yield Statement(subject, f"{amount} in {relative(file)}")


def _at(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(_LARGEST)
    except OSError:
        return b""
