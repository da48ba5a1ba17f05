"""`evalproctor run`."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evalproctor.cli.options import Format, FormatOption, Level, PolicyOption
from evalproctor.cli.outcome import conclude, emit
from evalproctor.core.errors import UsageError


def run(
    dataset: Annotated[Path, Option(metavar="FILE", help="The benchmark's test set.")],
    command: Annotated[list[str] | None, Argument(metavar="-- COMMAND...", help="The solver.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write the run, or resume it.")] = None,
    benchmark: Annotated[
        str | None, Option(metavar="NAME", help="Which of the policy's benchmarks the dataset is.")
    ] = None,
    isolation: Annotated[
        Level | None, Option(help="The sandbox; by default the best that works here.")
    ] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run only part I of N, from 1.")] = None,
    workers: Annotated[int, Option(metavar="N", help="How many solver processes to run at once.")] = 1,
    timeout: Annotated[
        float | None, Option(metavar="S", help="Seconds for each case; by default the policy's, or 600.")
    ] = None,
    ruler: Annotated[
        list[str] | None, Option(metavar="NAME", help="Grade with this ruler. Repeatable.")
    ] = None,
    no_grade: Annotated[bool, Option("--no-grade", help="Only collect the answers.")] = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Ask failed cases again, which makes the run diagnostic.")
    ] = False,
    stub: Annotated[bool, Option("--stub", help="Answer model calls from a stub.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what the solver would see; run and write nothing.")
    ] = False,
    policy: PolicyOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Run a solver in a sandbox, without showing it ids or answers, and grade it."""
    if dry_run:
        from evalproctor.runner.preview import preview_run

        _show(preview_run(dataset, benchmark=benchmark, shard=shard, policy=policy, notes=sys.stderr), format)
        return
    if out is None:
        raise UsageError("--out is missing", advice="name a folder for the run")
    if not command:
        raise UsageError("the solver's command is missing", advice="end with, say, `-- python solver.py`")
    if no_grade and ruler:
        raise UsageError("--ruler and --no-grade contradict each other")
    from evalproctor.gates.blind_run import run_blind

    with _stopping_as_for_ctrl_c():
        conclude(
            lambda: run_blind(
                command,
                dataset=dataset,
                out=out,
                benchmark=benchmark,
                isolation=isolation.value if isolation else None,
                shard=shard,
                workers=workers,
                timeout=timeout,
                rulers=ruler or (),
                grade=not no_grade,
                retry_failed=retry_failed,
                stub=stub,
                policy=policy,
                progress=sys.stderr,
            ),
            format,
        )


def _show(cases: Iterator[dict[str, Any]], format: Format) -> None:
    """One case a line, in ASCII, so that no dataset can send escapes to a terminal or to CI."""
    lines = (json.dumps(case).replace("##[", "#\\u0023[") for case in cases)
    if format is not Format.JSON:
        for line in lines:
            emit(f"{line}\n")
        return
    emit(f'{{"version": 1, "findings": [], "unchecked": [], "cases": [\n{next(lines)}')
    for line in lines:
        emit(f",\n{line}")
    emit("\n]}\n")


@contextmanager
def _stopping_as_for_ctrl_c() -> Iterator[None]:
    """Schedulers and closing terminals send these. One that `nohup` ignores stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
