"""Reads the results that a ratchet compares, by their own grades or under one ruler."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from evalproctor.core.errors import InputError
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy import Policy
from evalproctor.core.report import Report
from evalproctor.gates.ratchet.pairing import Side
from evalproctor.results.model import ReadOptions
from evalproctor.scoring.grading import Grader, report_of
from evalproctor.scoring.loading import load_dataset, load_scored, load_sheets, policy_for
from evalproctor.scoring.tally import Tally


class Reader:
    def __init__(
        self,
        options: ReadOptions,
        *,
        dataset: PathName | None,
        expect_n: int | None,
        ruler: str | None,
        policy: Policy | PathName | None,
    ) -> None:
        self.options, self.expect_n = options, expect_n
        if not isinstance(policy, Policy):
            policy = policy_for(policy, is_needed=dataset is not None or ruler is not None)
        self.dataset = load_dataset(dataset, policy)
        self.grader = None if ruler is None else Grader(ruler, policy)

    def read(self, path: Path, task: str | None) -> tuple[Side, Report]:
        """With what is wrong in the results. `task`, if they have it, spares a ruler the others."""
        if self.grader is None:
            scored = load_scored(path, self.options, dataset=self.dataset, expect_n=self.expect_n)
            run, tallies = scored.run, scored.tallies
            report = Report(findings=scored.findings, unchecked=scored.unchecked)
        else:
            run, sheets = load_sheets(path, self.options, dataset=self.dataset, expect_n=self.expect_n)
            sheets = [sheet for sheet in sheets if sheet.series.task == task] or sheets
            graded = [self.grader.grade(sheet, self.expect_n) for sheet in sheets]
            report, tallies = (
                report_of([run], graded, strict=False),
                [one.tally for one in graded if one.tally],
            )
            if len(tallies) < len(graded):
                reasons = "; ".join(gap.reason for one in graded if not one.tally for gap in one.unchecked)
                raise InputError(f"cannot be graded: {reasons}", path=relative(path))
        _name_apart(tallies)
        return Side(relative(path), run, tallies), report

    def settle(self, *sides: Side) -> None:
        """A judge's fingerprint is whole only once it has graded every run."""
        if self.grader:
            for one in (one for side in sides for one in side.tallies):
                one.series.ruler = self.grader.ruler.fingerprint()


def _name_apart(tallies: list[Tally]) -> None:
    """One file may score several systems, or several sets of answers, under one task and metric."""
    sharing = Counter((one.series.task, one.series.metric) for one in tallies)
    seen: Counter[tuple[str, str]] = Counter()
    for one in tallies:
        if sharing[one.series.task, one.series.metric] > 1:
            task = f"{one.series.task} [{one.series.system}]" if one.series.system else one.series.task
            seen[task, one.series.metric] += 1
            if (number := seen[task, one.series.metric]) > 1:
                task = f"{task} #{number}"
            one.series, one.score = replace(one.series, task=task), replace(one.score, task=task)
