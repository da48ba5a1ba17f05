"""Tells from its content which harness wrote a file or folder, and hands it to that reader."""

from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from evalproctor.core.errors import EvalproctorError, InputError, UsageError
from evalproctor.core.tables import table_files
from evalproctor.results.model import ReadOptions, Run
from evalproctor.results.source import Source

# Modules in `readers/`, asked in this order. The plain table takes whatever is left.
READERS: tuple[str, ...] = (
    "parity",
    "own_run",
    "inspect_ai",
    "lm_eval",
    "helm",
    "openai_evals",
    "promptfoo",
    "evalplus",
    "humaneval",
    "swe_bench",
    "harbor",
    "terminal_bench",
    "programbench",
    "longmemeval",
    "locomo",
    "table",
)
TABLE_READERS = ("longmemeval", "locomo", "table")
_MOST_DECLARED = 10**8
_FIELD_FLAGS = ("id", "verdict", "answer", "gold", "group", "cluster", "attempt")


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, options: ReadOptions) -> Run: ...


def read_run(path: Path, options: ReadOptions) -> Run:
    source = Source(path)
    try:
        run = _read(source, options)
        _check_counts(run)
    except EvalproctorError as error:
        error.path = error.path or source.name
        raise
    if options.ignore_list and run.harness != "programbench":
        raise UsageError("is not from ProgramBench, so --ignore-list does not apply", path=source.name)
    run.findings += [finding for finding in source.findings if finding not in run.findings]
    return run


def reader_of(source: Source) -> str:
    return next(name for name in READERS if _reader(name).recognises(source))


def _read(source: Source, options: ReadOptions) -> Run:
    name = reader_of(source)
    if name == "table" and source.is_folder and len(files := table_files(source.path)) == 1:
        return read_run(files[0], options)
    flags = [f"--{role}-field" for role in _FIELD_FLAGS if getattr(options, f"{role}_field")]
    if name in ("parity", "own_run") and flags:
        raise UsageError(f"is a run's folder, so {flags[0]} does not apply")
    if name in TABLE_READERS or not flags:
        return _reader(name).read(source, options)
    try:
        return _reader("table").read(source, options)
    except EvalproctorError as error:
        raise UsageError(
            f"{flags[0]} has it read as a plain table, and as one it {error.message}",
            advice="leave the field flags out, since its harness is known",
        ) from None


def _check_counts(run: Run) -> None:
    """Scoring makes room for every case and attempt that a file declares."""
    for series in run.series:
        for count, what in (
            (series.size, "cases"),
            (series.limit, "cases"),
            (series.repeats, "attempts a case"),
        ):
            if count is not None and not 0 <= count <= _MOST_DECLARED:
                raise InputError(f"declares {count} {what}, which cannot be right")


def _reader(name: str) -> Reader:
    return cast(Reader, import_module(f"evalproctor.results.readers.{name}"))
