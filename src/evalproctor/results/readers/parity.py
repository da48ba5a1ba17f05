"""The folder that `evalproctor parity test --out` writes: a run of our own, with grades and their ruler."""

from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct

from evalproctor.core.digests import content_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.paths import member, relative
from evalproctor.results.merge import RunPart
from evalproctor.results.model import Attempt, ReadOptions, Run, Series
from evalproctor.results.run_folder import HARNESS, ROWS_FILE, RUN_FILE, is_run_folder, read_record, read_rows
from evalproctor.results.source import Source

PARITY_FILE: Final = "parity.json"
TASK: Final = "parity"
METRIC: Final = "pass"
VERSION: Final = 1


class Grading(Struct, frozen=True, kw_only=True):
    """`parity.json`, whose digest is in `run.json`."""

    format: Literal["evalproctor-parity"] = "evalproctor-parity"
    version: int = VERSION
    ruler: dict[str, str]
    recording_sha256: str
    set_aside: int


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The `answer` of a row. It holds no expected output."""

    passed: bool
    case_sha256: str
    """Of what the case does and what it expects."""
    group: str | None = None
    stratum: str | None = None


def attempt_of(name: str, verdict: Verdict, line: int | None = None) -> Attempt:
    return Attempt(
        id=name,
        value=float(verdict.passed),
        group=verdict.stratum,
        cluster=verdict.group,
        golds=(verdict.case_sha256,),
        line=line,
    )


def series_of(rows: list[Attempt], ruler: dict[str, str], path: str, size: int) -> Series:
    return Series(
        task=TASK, metric=METRIC, path=path, rows=rows, repeats=1, size=size, ruler=ruler, is_primary=True
    )


def is_parity_run(folder: Path) -> bool:
    return is_run_folder(folder) and (folder / PARITY_FILE).is_file()


def recognises(source: Source) -> bool:
    if source.is_folder:
        return is_parity_run(source.path)
    return source.path.name in (RUN_FILE, ROWS_FILE, PARITY_FILE) and is_parity_run(source.path.parent)


def read(source: Source, options: ReadOptions) -> Run:
    folder = source.path if source.is_folder else source.path.parent
    record = read_record(folder)
    for name, digest in ((ROWS_FILE, record.rows_sha256), (PARITY_FILE, record.files.get(PARITY_FILE))):
        if content_sha256(member(folder, name)) != digest:
            message = f"does not have the digest that {RUN_FILE} states"
            raise InputError(message, advice="restore it", path=relative(folder / name))
    try:
        document = msgspec.json.decode((folder / PARITY_FILE).read_bytes(), type=dict[str, Any])
        if (version := document.get("version")) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor", path=relative(folder / PARITY_FILE))
        grading = msgspec.convert(document, Grading)
        rows = [
            attempt_of(row.id, msgspec.convert(row.answer, Verdict), line)
            for line, row in enumerate(read_rows(folder), 1)
        ]
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is damaged: {str(error)[:200]}", path=relative(folder)) from None
    start = record.start
    return Run(
        harness=HARNESS,
        harness_version=record.created_by.removeprefix(f"{HARNESS} "),
        series=[series_of(rows, grading.ruler, relative(folder / ROWS_FILE), record.cases)],
        evidence=[folder / name for name in (RUN_FILE, ROWS_FILE, PARITY_FILE)],
        config={
            "command": list(start.command),
            "recording_sha256": grading.recording_sha256,
            "set_aside": grading.set_aside,
        },
        commit=start.code.commit.id if start.code.commit else None,
        parts=[RunPart(folder, record)],
    )
