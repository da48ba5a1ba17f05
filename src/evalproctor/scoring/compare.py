"""`compare`, as the library offers it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.report import Report
from evalproctor.results.model import Run
from evalproctor.scoring.api import Columns, read_options
from evalproctor.scoring.comparability import Entrant, unknown_rulers
from evalproctor.scoring.compared_settings import differing_settings
from evalproctor.scoring.comparison import compare
from evalproctor.scoring.grading import Grader, report_of
from evalproctor.scoring.ids import respelt
from evalproctor.scoring.loading import (
    ScoredRun,
    load_dataset,
    load_scored,
    load_sheets,
    only_sheet,
    policy_for,
)
from evalproctor.scoring.regrading import Sheet
from evalproctor.scoring.splits import with_splits
from evalproctor.scoring.tally import Tally, tally


def run_compare(
    results_a: PathName,
    results_b: PathName,
    *more: PathName,
    dataset: PathName | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    ruler: str | None = None,
    policy: PathName | None = None,
    explain: bool = False,
    strict: bool = False,
    **columns: Unpack[Columns],
) -> Report:
    """Compares runs case by case, by their own grades or all under one `ruler`. Differences are A minus B.

    Runs of different cases, rulers or judges give a report with no verdict. Raises `UsageError` for wrong
    arguments, and `InputError` when a file cannot be scored.
    """
    paths = (results_a, results_b, *more)
    own = policy_for(policy, is_needed=dataset is not None or ruler is not None)
    options, cases = read_options(columns, keep_text=True), load_dataset(dataset, own)
    names = [relative(Path(path)) for path in paths]
    if ruler is not None:
        grader = Grader(ruler, own)
        read = [
            load_sheets(path, options, dataset=cases, expect_n=expect_n, task=task, metric=metric)
            for path in paths
        ]
        runs, sheets = [run for run, _ in read], _chosen_sheets([sheets for _, sheets in read])
        graded = [grader.grade(sheet, expect_n) for sheet in sheets]
        report = report_of(runs, graded, strict=strict)
        tallies = [one.tally for one in graded if one.tally]
        if len(tallies) < len(paths):
            report.has_verdict = False
            return report
        for one in tallies:  # A judge's fingerprint is whole only once it has graded every run.
            one.series.ruler = grader.ruler.fingerprint()
        report.unchecked += _other_golds(sheets)
    else:
        loaded = [
            load_scored(path, options, dataset=cases, expect_n=expect_n, task=task, metric=metric)
            for path in paths
        ]
        runs, tallies, sheets = [scored.run for scored in loaded], _chosen(loaded), []
        tallies = [_spelt_as(tallies[0], one, expect_n) for one in tallies]
        parts: list[Run | Tally] = [part for pair in zip(runs, tallies, strict=True) for part in pair]
        report = Report(
            findings=list(dict.fromkeys(finding for part in parts for finding in part.findings)),
            unchecked=[gap for part in parts for gap in part.unchecked],
            scores=[one.score for one in tallies],
            strict=strict,
        )
    entrants = [
        Entrant(_label(index), *entry) for index, entry in enumerate(zip(names, runs, tallies, strict=True))
    ]
    comparison, unchecked = compare(entrants)
    unchecked += unknown_rulers(entrants)
    if explain and sheets:
        comparison, gaps = with_splits(comparison, entrants, sheets, expect_n)
        unchecked += gaps
    elif explain:
        comparison = replace(comparison, settings=differing_settings(entrants))
    report.unchecked = list(dict.fromkeys([*unchecked, *report.unchecked]))
    report.comparison, report.has_verdict = comparison, not comparison.differs_in
    report.coverage = {"runs": len(entrants), "rows": sum(len(one.series.rows) for one in entrants)}
    return report


def _chosen_sheets(loaded: list[list[Sheet]]) -> list[Sheet]:
    """The one task that all the runs have, or else the main one of each."""
    shared = set.intersection(*({sheet.series.task for sheet in sheets} for sheets in loaded))
    matches = [[sheet for sheet in sheets if sheet.series.task in shared] for sheets in loaded]
    if all(len(found) == 1 for found in matches):
        return [found[0] for found in matches]
    return [only_sheet(sheets) for sheets in loaded]


def _other_golds(sheets: list[Sheet]) -> Iterator[Unchecked]:
    first = {case.id: set(case.golds) for case in sheets[0].cases}
    for sheet in sheets[1:]:
        if count := sum(first.get(case.id, set(case.golds)) != set(case.golds) for case in sheet.cases):
            reason = (
                f"was graded against its own golds, which differ from A's in {count:,} cases; pass --dataset"
            )
            yield Unchecked(sheet.series.path, reason)


def _chosen(loaded: list[ScoredRun]) -> list[Tally]:
    """The one score that all the runs have, or else the main score of each."""
    names = [[(one.score.task, one.score.metric.casefold()) for one in scored.tallies] for scored in loaded]
    shared = set(names[0]).intersection(*names)
    matches = [
        [one for one, name in zip(scored.tallies, own, strict=True) if name in shared]
        for scored, own in zip(loaded, names, strict=True)
    ]
    if all(len(found) == 1 for found in matches):
        return [found[0] for found in matches]
    return [scored.only() for scored in loaded]


def _spelt_as(first: Tally, other: Tally, expect_n: int | None) -> Tally:
    if other is first or other.series.expected_ids:
        return other
    ids = respelt((one.id for one in other.outcomes), {one.id for one in first.outcomes})
    if not ids:
        return other
    rows = [replace(row, id=ids.get(row.id, row.id)) for row in other.series.rows]
    return tally(replace(other.series, rows=rows), expect_n)


def _label(index: int) -> str:
    """A to Z, then AA."""
    rest, letter = divmod(index, 26)
    return (_label(rest - 1) if rest else "") + chr(ord("A") + letter)
