"""A run's folder, as `run` and `record` write it. Users keep these files, so keys are only ever added.

`run.json` is written before the first case, and again when the run stops. It binds the other files only once
it is `finished`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from evalproctor.core.atomic import atomic_write
from evalproctor.core.digests import array_sha256, content_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.paths import member, relative
from evalproctor.core.version import installed_version
from evalproctor.results.stored import (
    Audit,
    Code,
    Commit,
    Count,
    Fingerprint,
    ModelUse,
    Ordinal,
    Part,
    Sha256,
    Shard,
    Time,
)

RUN_FILE: Final = "run.json"
ROWS_FILE: Final = "rows.jsonl"
RECORD_FILE: Final = "evalproctor.record"
"""What `record` writes in place of `run.json`, under a name that no harness writes and no reader takes."""
HARNESS: Final = "evalproctor"
PROBE_FILE: Final = "probe.json"
VERSION: Final = 1

_MARK = re.compile(rb'\s*\{\s*"format"\s*:\s*"evalproctor-([a-z]+)"')
_LARGEST = 1 << 27


class CodeState(Part, frozen=True, kw_only=True):
    """The solver before a run. Two states are the same code if their `sha256` is the same."""

    sha256: Sha256
    code: Code
    outside: dict[str, Sha256]
    """The digests of files outside the project that the command names, by their last part."""
    commit: Commit | None


class Entry(Part, frozen=True, kw_only=True):
    """A line of the attempt ledger. `sha256` covers the other keys."""

    version: Literal[1]
    started: Time
    kind: Literal["run", "record"]
    code_sha256: Sha256
    cases_sha256: Sha256 | None
    command_sha256: Sha256
    policy_sha256: Sha256
    commit: str | None
    audit: Literal["passed", "failed", "no_verdict"]
    shard: Shard | None
    nonce: str
    previous: tuple[Sha256, ...]
    """The lines that no other line named yet: one, or several after branches were merged."""
    sha256: Sha256


class Start(Part, frozen=True, kw_only=True):
    """All that was noted before the first case. A resumed run keeps it."""

    command: tuple[str, ...]
    """Without secrets and absolute paths."""
    policy_sha256: Sha256
    code: CodeState
    dataset: Fingerprint | None
    shard: Shard | None
    switches: dict[str, str | None]
    """The welded switches; None for one that is kept unset."""
    audit: Audit
    audit_gaps: tuple[str, ...]
    entry: Entry


class Isolation(Part, frozen=True, kw_only=True):
    """The sandbox of one sitting."""

    level: str
    blind: bool
    not_covered: tuple[str, ...]


class RunRecord(Part, frozen=True, kw_only=True):
    """`run.json`."""

    format: Literal["evalproctor-run"] = "evalproctor-run"
    version: Literal[1] = VERSION
    created_by: str = field(default_factory=lambda: f"evalproctor {installed_version()}")
    start: Start
    task: str = "run"
    """The benchmark's name, where it has one."""
    cases: Count = 0
    """How many cases this folder is to hold."""
    isolation: tuple[Isolation, ...] = ()
    """Each sandbox that the run has had: a resumed run adds its own. Empty for `record`."""
    profile_fields: tuple[str, ...] = ()
    stub: bool = False
    """Whether the gateway was a stub in any sitting."""
    usage: dict[str, ModelUse] = field(default_factory=dict)
    """By model, over all sittings."""
    outage_retries: Count = 0
    retry_failed: bool = False
    finished: bool = False
    rows_sha256: Sha256 | None = None
    files: dict[str, Sha256] = field(default_factory=dict)
    """For `record`: the digests of what the harness wrote, by path from the folder."""
    exit_code: int | None = None
    """For `record`: the harness's."""


class RunRow(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A line of `rows.jsonl`."""

    id: str
    """The dataset's key for the case."""
    answer: Any
    """Any JSON value; None with a `problem`."""
    problem: Literal["outage", "error"] | None = None
    reason: str | None = None
    stderr: str | None = None
    seconds: float | None = None
    outage_retries: Count = 0
    tries: Ordinal = 1
    """More than 1 once `--retry-failed` has asked again."""
    usage: dict[str, ModelUse] = field(default_factory=dict)


def entry_sha256(entry: Entry) -> str:
    return array_sha256(
        [{key: value for key, value in msgspec.to_builtins(entry).items() if key != "sha256"}]
    )


def is_as_entered(start: Start) -> bool:
    entry = start.entry
    return (
        entry.sha256 == entry_sha256(entry)
        and entry.code_sha256 == start.code.sha256
        and entry.cases_sha256 == (start.dataset.cases_sha256 if start.dataset else None)
        and entry.command_sha256 == array_sha256(start.command)
        and (entry.policy_sha256, entry.shard) == (start.policy_sha256, start.shard)
        and entry.audit == start.audit.verdict
    )


def record_kind(file: Path) -> str | None:
    """`run` or `probe`, for a file that we wrote. Its first key tells, so a damaged one is still known."""
    try:
        if not file.is_file():
            return None
        with file.open("rb") as stream:
            mark = _MARK.match(stream.read(200))
    except OSError:
        return None
    return mark[1].decode() if mark else None


def is_own_record(file: Path) -> bool:
    return record_kind(file) in ("run", "probe")


def is_run_folder(folder: Path) -> bool:
    return record_kind(folder / RUN_FILE) == "run"


def read_record(folder: Path, name: str = RUN_FILE) -> RunRecord:
    """Raises `InputError` for a file that is absent, damaged or from a later release."""
    file = member(folder, name)
    try:
        if file.stat().st_size > _LARGEST:
            raise ValueError("it is too large")
        document = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
        if (version := document.get("version")) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor", path=relative(file))
        # A default is for the writer. A key that went missing must not read as a clean run.
        if missing := [key for key in RunRecord.__struct_fields__ if key not in document]:
            raise ValueError(f"it lacks `{missing[0]}`")
        record = msgspec.convert(document, RunRecord)
        if not is_as_entered(record.start):
            raise ValueError("it is not what was entered in the ledger")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is damaged: {str(error)[:200]}", path=relative(file)) from None
    return record


def write_record(folder: Path, record: RunRecord, name: str = RUN_FILE) -> None:
    with atomic_write(member(folder, name)) as file:
        file.write(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def write_run(folder: Path, record: RunRecord, rows: Iterable[RunRow]) -> RunRecord:
    """Streams the rows to their file, then writes the record with their digest, and gives that record."""
    encode = msgspec.json.Encoder().encode
    with atomic_write(member(folder, ROWS_FILE)) as file:
        for row in rows:
            file.write(encode(row) + b"\n")
    record = replace(record, rows_sha256=content_sha256(folder / ROWS_FILE))
    write_record(folder, record)
    return record


def read_rows(folder: Path) -> Iterator[RunRow]:
    """Does not check their digest."""
    file, decode = member(folder, ROWS_FILE), msgspec.json.Decoder(RunRow).decode
    try:
        with file.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    row = decode(line)
                except (ValueError, RecursionError, msgspec.MsgspecError) as error:
                    raise InputError(
                        f"line {number} is damaged: {str(error)[:200]}", path=relative(file)
                    ) from None
                yield row
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
