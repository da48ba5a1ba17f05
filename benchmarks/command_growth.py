"""Measures each command at a usual size and at ten times that, and fails if a cost grows over twelve times.

    python benchmarks/command_growth.py [--only COMMAND]... [--scale N]

It prints a Markdown table. The audit has its own measure, in `audit_bench.py`.
"""

import argparse
import os
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from audit_measure import EVALPROCTOR, BenchError, Run, run
from command_growth_jobs import JOBS, Job

LARGER, MOST_GROWTH = 10, 12
HEAD = "| Command | Usual size | CPU, s | Growth | Peak, MB | Growth |\n|---|---|---|---|---|---|"


def measure(job: Job, size: int) -> Run:
    """In a new folder, with no cache, and with none of the user's keys."""
    with TemporaryDirectory() as name:
        folder = Path(name, "project")
        folder.mkdir()
        own = {"XDG_DATA_HOME": f"{name}/data", "EVALPROCTOR_CACHE": f"{name}/setup", "no_proxy": "127.0.0.1"}
        with chdir(folder), patch.dict(os.environ, own):
            for variable in ("EVALPROCTOR_SIGNING_KEY", "EVALPROCTOR_HOLDOUT_KEY"):
                os.environ.pop(variable, None)
            command, cold = [*EVALPROCTOR, *job.prepare(size)], {"EVALPROCTOR_CACHE": f"{name}/cache"}
            return run(command, env=cold, exits=(job.exit_code,), watch_memory=True)


def row(job: Job, size: int, usual: Run, large: Run) -> tuple[str, bool]:
    """The table's row, and whether both costs kept within the limit."""
    time, memory = large.cpu_seconds / usual.cpu_seconds, large.peak_bytes / usual.peak_bytes
    command, comma, variant = job.name.partition(",")
    cells = (
        f"`{command}`{comma}{variant}",
        f"{size:,} {job.unit}",
        f"{usual.cpu_seconds:.1f} → {large.cpu_seconds:.1f}",
        f"{time:.1f}",
        f"{usual.peak_bytes / 1e6:.0f} → {large.peak_bytes / 1e6:.0f}",
        f"{memory:.1f}",
    )
    return f"| {' | '.join(cells)} |", max(time, memory) <= MOST_GROWTH


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only",
        action="append",
        choices=sorted({job.name for job in JOBS} | {first_word(job) for job in JOBS}),
        metavar="COMMAND",
        help="a row of the table, or the first word of several; repeatable",
    )
    parser.add_argument("--scale", type=int, default=1, help="multiplies the sizes, so start-up hides less")
    options = parser.parse_args(arguments)
    if options.scale < 1:
        parser.error("--scale must be at least 1")
    unmet = []
    print(HEAD)
    for job in JOBS:
        if options.only and not {job.name, first_word(job)} & set(options.only):
            continue
        size = job.usual * options.scale
        try:
            line, is_met = row(job, size, measure(job, size), measure(job, size * LARGER))
        except BenchError as error:
            unmet.append(f"{job.name} was not measured: {error}")
            continue
        print(line, flush=True)
        if not is_met:
            unmet.append(f"{job.name} grew more than {MOST_GROWTH} times")
    for problem in unmet:
        print(problem, file=sys.stderr)
    return 1 if unmet else 0


def first_word(job: Job) -> str:
    return job.name.split()[0].rstrip(",")


if __name__ == "__main__":
    sys.exit(main())
