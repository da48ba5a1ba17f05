"""`score`, as the library offers it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from evalproctor.core.paths import PathName
from evalproctor.core.report import Report
from evalproctor.results.model import ReadOptions
from evalproctor.scoring.agreement import add_calibrations, disagreements_of, load_verdicts
from evalproctor.scoring.grading import Grader, report_of
from evalproctor.scoring.loading import load_dataset, load_scored, load_sheets, policy_for


class Columns(TypedDict, total=False):
    """How to read a results file, where its content does not settle that."""

    id_field: str | None
    verdict_field: str | None
    answer_field: str | None
    gold_field: str | None
    group_field: str | None
    cluster_field: str | None
    attempt_field: str | None
    ignore_list: PathName | None


def read_options(columns: Columns, *, keep_text: bool) -> ReadOptions:
    ignore_list = columns.get("ignore_list")
    fields = {**columns, "ignore_list": Path(ignore_list) if ignore_list else None}
    return ReadOptions(**fields, keep_text=keep_text)  # type: ignore[arg-type]


def run_score(
    results: PathName,
    *,
    dataset: PathName | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    rulers: str | Sequence[str] = (),
    human_verdicts: PathName | None = None,
    policy: PathName | None = None,
    strict: bool = False,
    **columns: Unpack[Columns],
) -> Report:
    """Recomputes every score in a harness's results from its rows, or grades its answers with `rulers`.

    Raises `UsageError` for wrong arguments, `InputError` when the file allows no verdict, and
    `EvalproctorError` when a judge cannot be reached.
    """
    options = read_options(columns, keep_text=dataset is not None)
    loaded = policy_for(policy, is_needed=bool(rulers) or dataset is not None or human_verdicts is not None)
    cases = load_dataset(dataset, loaded)
    pass_mark = loaded.settings.controls.pass_mark
    verdicts = None if human_verdicts is None else load_verdicts(human_verdicts)
    if rulers:
        graders = [
            Grader(name, loaded) for name in dict.fromkeys([rulers] if isinstance(rulers, str) else rulers)
        ]
        run, sheets = load_sheets(
            results, options, dataset=cases, expect_n=expect_n, task=task, metric=metric
        )
        graded = [grader.grade(sheet, expect_n) for sheet in sheets for grader in graders]
        report, tallies = report_of([run], graded, strict=strict), [one.tally for one in graded if one.tally]
        report.coverage = {"files": len(run.evidence), "rows": sum(len(sheet.items) for sheet in sheets)}
        report.disagreements = disagreements_of(tallies, pass_mark)
    else:
        scored = load_scored(results, options, dataset=cases, expect_n=expect_n, task=task, metric=metric)
        report, tallies = (
            Report(findings=scored.findings, unchecked=scored.unchecked, strict=strict),
            scored.tallies,
        )
        report.coverage = {
            "files": len(scored.run.evidence),
            "rows": sum(len(one.series.rows) for one in tallies),
        }
    if verdicts is not None:
        report.unchecked += add_calibrations(tallies, verdicts, pass_mark)
    report.scores = [one.score for one in tallies]
    return report
