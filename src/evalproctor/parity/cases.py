"""A parity case: what a program is given, in one step or in several that share a folder."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from evalproctor.benchmark.answers import as_text
from evalproctor.core.digests import array_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.paths import PathName, relative
from evalproctor.core.spelling import suggest
from evalproctor.core.tables import read_rows
from evalproctor.core.tables.json_text import parse_json

_STEP_KEYS = ("args", "stdin", "files", "env")
_CASE_KEYS = ("name", "steps", *_STEP_KEYS, "group", "stratum", "labels", "note")
_NESTED_KEYS = ("args", "files", "env", "steps", "labels")
_LONGEST_NAME = 255


class Binary(Struct, frozen=True, forbid_unknown_fields=True):
    """Bytes that are not text. In JSON, `{"base64": "..."}`."""

    base64: bytes


Data = str | Binary


def as_bytes(data: Data) -> bytes:
    return data.encode() if isinstance(data, str) else data.base64


def as_data(content: bytes) -> Data:
    try:
        return Binary(content) if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return Binary(content)


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One start of the program. `files` are written just before it."""

    args: tuple[str, ...] = ()
    stdin: Data = ""
    files: dict[str, Data] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Here, so that a case from a recording or a holdout is checked as one from a table is.
        if any("\0" in text for text in (*self.args, *self.env, *self.env.values(), *self.files)):
            raise ValueError("an argument, a variable or a file's name holds a zero byte")
        for name in self.env:
            if not name or "=" in name:
                raise ValueError(f"`{name}` cannot name a variable")
        for name in self.files:
            parts = name.split("/")
            if name.startswith("/") or ".." in parts:
                raise ValueError(f"the file `{name}` would lie outside the case's folder")
            if parts[-1] in ("", ".") or any(len(part.encode()) > _LONGEST_NAME for part in parts):
                raise ValueError(f"`{name[:80]}` cannot name a file")
            if any("/".join(parts[:end]) in self.files for end in range(1, len(parts))):
                raise ValueError(f"the file `{name}` lies inside another file")


class ParityCase(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    steps: tuple[Step, ...]
    group: str | None = None
    """Shared by related cases, which a holdout keeps on one side."""
    stratum: str | None = None
    """The kind of case, by which scores are broken down and a holdout is balanced."""
    labels: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("`name` is blank")
        if not self.steps:
            raise ValueError("`steps` is empty")


def case_digest(case: ParityCase) -> str:
    """Of what the case does, whatever its name and however its bytes are spelt."""

    def spelt(data: Data) -> str:
        return base64.b64encode(as_bytes(data)).decode()

    return array_sha256(
        [step.args, spelt(step.stdin), {name: spelt(data) for name, data in step.files.items()}, step.env]
        for step in case.steps
    )


def read_cases(path: PathName) -> list[ParityCase]:
    """Raises `InputError`, with the line, for the first case that is wrong."""
    cases, places, shown = [], dict[str, str](), relative(Path(path))
    for row in read_rows(Path(path)):
        try:
            case = parse_case(row.fields, row.key)
        except ValueError as error:
            raise InputError(f"{row.position}: {error}", path=shown) from None
        if case.name in places:
            message = f"{row.position}: the name `{case.name}` is already that of {places[case.name]}"
            raise InputError(message, path=shown)
        places[case.name] = row.position
        cases.append(case)
    if not cases:
        raise InputError("holds no case", path=shown)
    return cases


def parse_case(fields: Mapping[str, Any], name: str | None = None) -> ParityCase:
    """From the form that users write. Raises `ValueError` with words for them."""
    given = ({"name": name} if name else {}) | _known(fields, _CASE_KEYS)
    for key in _NESTED_KEYS:
        if isinstance(cell := given.get(key), str) and cell.startswith(("[", "{")):  # as in CSV
            try:
                given[key] = parse_json(cell.encode())
            except InputError as error:
                raise ValueError(f"in the cell `{key}`, {error}") from None
    if "name" not in given:
        raise ValueError("the case has no `name`")
    for key in ("name", "group", "stratum"):
        if type(given.get(key)) in (int, float, str):
            given[key] = as_text(given[key]).strip()
    given.pop("note", None)
    shared = {key: given.pop(key) for key in _STEP_KEYS if key in given}
    try:
        msgspec.json.encode(fields)
        first = msgspec.convert(shared, Step)
        if "steps" not in given:
            return msgspec.convert(given | {"steps": [shared]}, ParityCase)
        if "args" in shared or "stdin" in shared:
            raise ValueError("with `steps`, `args` and `stdin` belong in a step")
        steps = msgspec.convert(given, _Steps).steps
        case = msgspec.convert(given | {"steps": [_known(step, _STEP_KEYS) for step in steps]}, ParityCase)
    except UnicodeError:
        raise ValueError('it holds text that is not Unicode; write bytes as {"base64": "..."}') from None
    except (msgspec.MsgspecError, TypeError) as error:
        raise ValueError(str(error).replace("`$.", "`").replace(" - at", " at")) from None
    merged = (
        Step(
            args=step.args,
            stdin=step.stdin,
            files=step.files if index else first.files | step.files,
            env=first.env | step.env,
        )
        for index, step in enumerate(case.steps)
    )
    return msgspec.structs.replace(case, steps=tuple(merged))


class _Steps(Struct):
    steps: list[dict[str, Any]]


def _known(fields: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """Without empty cells. A misspelt key would silently make another case of it."""
    given: dict[str, Any] = {}
    for written, value in fields.items():
        if (key := written.strip().lower()) not in keys:
            raise ValueError(f"unknown key `{written}`; {suggest(written, keys)}")
        if key in given:
            raise ValueError(f"`{key}` stands twice")
        given[key] = value
    return {key: value for key, value in given.items() if value is not None and value != ""}
