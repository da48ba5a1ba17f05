"""A score before and after zeroing the cases whose runs broke a cleanroom rule."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.core.conduct import FailedRun
from evalproctor.core.errors import InputError, reason_of
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.report import Report
from evalproctor.results.model import ReadOptions, Series
from evalproctor.scoring.loading import load_scored
from evalproctor.scoring.tally import tally

_NAMED = 3


def case_ids(series: Series) -> set[str]:
    return {*(row.id for row in series.rows), *series.expected_ids}


def is_about(series: Series, runs: Collection[str | None]) -> bool:
    """Whether the whole series is one run's, as the tests of one rebuilt program are."""
    return series.task in runs


def add_scores(
    report: Report, results: Path, failed: Sequence[FailedRun], scanned: set[str], expect_n: int | None
) -> None:
    """A case with several attempts loses them all, since nothing ties a trajectory to one of them."""
    path, guilty = relative(results), {run.run for run in failed}
    try:
        scored = load_scored(results, ReadOptions(keep_text=False), expect_n=expect_n)
    except InputError as error:
        report.unchecked.append(Unchecked(path, reason_of(error)))
        report.has_verdict = False
        return
    report.findings += scored.findings
    report.unchecked += scored.unchecked
    known: set[str | None] = set()
    unseen: set[str] = set()
    for before in scored.tallies:
        series = before.series
        rows = [
            replace(row, value=0.0) if row.id in guilty or is_about(series, guilty) else row
            for row in series.rows
        ]
        after = tally(
            replace(series, metric=f"{series.metric} after cleanroom", rows=rows, reported=None), expect_n
        )
        report.scores += [before.score, after.score]
        known.update(case_ids(series), [series.task])
        if not is_about(series, scanned):
            unseen.update(row.id for row in series.rows if row.value and row.id not in scanned)
    if strays := [run.run or run.path for run in failed if run.run not in known]:
        reason = f"{len(strays):,} runs that broke a rule match no case, so nothing was zeroed for them"
        report.unchecked.append(Unchecked(path, f"{reason}: {', '.join(strays[:_NAMED])}"))
    if unseen:
        reason = f"{len(unseen):,} cases that scored have no scanned run, such as"
        report.unchecked.append(Unchecked(path, f"{reason} {', '.join(sorted(unseen)[:_NAMED])}"))
