"""How a command ends: a report on stdout, messages on stderr, and an exit code that no format changes."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import typer
from typer.core import TyperGroup

from evalproctor.cli.options import Format
from evalproctor.core.arguments import require_output_file
from evalproctor.core.errors import EvalproctorError, UsageError, reason_of

if TYPE_CHECKING:
    from evalproctor.core.report import Report

_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class Commands(TyperGroup):
    """Lets nothing that a command raises choose the exit code."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            # Typer would turn these two into exit 1, which says that a gate failed.
            if isinstance(error, Exception) and not isinstance(error, EOFError | OSError):
                raise
            raise as_failure(error) from error


def conclude(run: "Callable[[], Report]", format: Format, outputs: Sequence[str] | None = None) -> NoReturn:
    """Prints the report of `run`. When there can be no verdict, it prints one that says why."""
    from evalproctor.output.formats import render

    files = _files_to_write(outputs or ())
    report = report_of(run)
    try:
        emit(render(report, format=format, color=_wants_color()))
    finally:
        for path, file_format in files.items():
            _write(path, render(report, format=file_format))
    raise typer.Exit(report.exit_code)


def report_of(run: "Callable[[], Report]") -> "Report":
    from evalproctor.core.findings import Unchecked
    from evalproctor.core.report import Report

    try:
        return run()
    except (UsageError, KeyboardInterrupt):
        raise
    except BaseException as error:
        failure = as_failure(error)
        complain(failure)
        reason = reason_of(failure)
        return Report(unchecked=[Unchecked(failure.path or ".", reason)], has_verdict=False)


def _files_to_write(outputs: Sequence[str]) -> dict[Path, Format]:
    """Reads each `FORMAT=FILE`, before the run, so that a slip costs no wait."""
    from evalproctor.core.spelling import suggest

    files: dict[Path, Format] = {}
    formats = [format.value for format in Format]
    for output in outputs:
        name, _, file = output.partition("=")
        if not file:
            raise UsageError(
                f"`--output {output}` is not FORMAT=FILE", advice="try `--output sarif=out.sarif`"
            )
        if name not in formats:
            raise UsageError(f"unknown format `{name}`", advice=suggest(name, formats))
        if os.path.isdir(file):
            raise UsageError("`--output` needs a file, not a folder", path=file)
        require_output_file(file)
        if any(os.path.realpath(file) == os.path.realpath(other) for other in files):
            raise UsageError("`--output` names this file twice", path=file)
        files[Path(file)] = Format(name)
    return files


def _write(path: Path, text: str) -> None:
    from evalproctor.core.atomic import atomic_write, unwritable

    data = text.encode(errors="backslashreplace")
    # A pipe, a device or `/dev/stdout` is written to, and cannot be replaced.
    is_special = path.exists() and not path.is_file() and not path.is_symlink()
    if not (is_special or path.parent in _DESCRIPTORS):
        with atomic_write(path) as file:
            file.write(data)
        return
    try:
        path.write_bytes(data)
    except OSError as error:
        raise unwritable(error, path) from None


def as_failure(error: BaseException) -> EvalproctorError:
    if isinstance(error, EvalproctorError):
        return error
    if os.environ.get("EVALPROCTOR_DEBUG"):
        if isinstance(error, SystemExit):
            raise RuntimeError("something tried to end the process") from error
        raise error
    if isinstance(error, MemoryError):
        return EvalproctorError("ran out of memory")
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):  # `copytree` lists its faults.
        _, target, reason = error.args[0][0]
        return EvalproctorError(f"cannot be copied: {reason.partition(': ')[0]}", path=str(target))
    if isinstance(error, OSError) and error.strerror:
        return EvalproctorError(error.strerror, path=error.filename and str(error.filename))
    return EvalproctorError(
        f"internal error ({type(error).__name__}: {str(error)[:200]})",
        advice="set EVALPROCTOR_DEBUG=1 for the traceback, and please report it",
    )


def complain(error: EvalproctorError) -> None:
    from evalproctor.output.defuse import defuse

    if sys.stderr is not None:
        try:
            print(defuse(f"error: {error}"), file=sys.stderr, flush=True)
        except OSError:
            _abandon(sys.stderr)


def emit(text: str) -> None:
    if sys.stdout is None:
        raise EvalproctorError("the output cannot be written: stdout is closed")
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        _abandon(sys.stdout)
        raise EvalproctorError(f"the output cannot be written: {error.strerror}") from error


def _abandon(stream: TextIO) -> None:
    """Python would fail again, and change the exit code, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _wants_color() -> bool:
    if os.environ.get("NO_COLOR") or sys.stdout is None:
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
