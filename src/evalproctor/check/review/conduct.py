"""Scans a submission's trajectories, and holds them to its results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from evalproctor.check.review.contents import Contents, counted
from evalproctor.check.review.data_files import Results
from evalproctor.check.review.sheet import Sheet, figure, named
from evalproctor.check.review.terms import Terms
from evalproctor.cleanroom.inputs import Input
from evalproctor.cleanroom.preset import preset_of
from evalproctor.cleanroom.scan import Orders, ScannedRun, scan_input, unscanned
from evalproctor.core.conduct import Conduct
from evalproctor.core.executor import ordered_map
from evalproctor.core.findings import Finding, Severity, Unchecked
from evalproctor.core.paths import relative
from evalproctor.gates.cleanroom import gathered
from evalproctor.gates.zeroing import case_ids, is_about
from evalproctor.results.model import Series
from evalproctor.scoring.tally import Tally, tally

_RULE = "unmatched-case"
_TERMINAL = ("harbor", "terminal-bench")
_AGENT_HARNESSES = ("swe-bench", "programbench", *_TERMINAL)
_NO_PRESET = "its benchmark is not known; pass --preset"


def review_conduct(
    contents: Contents, tallies: Sequence[Tally], terms: Terms, root: Path, sheet: Sheet
) -> None:
    harnesses = {one.run.harness for one in contents.data.results}
    runs = _scan(_with_cases(contents, root), terms, is_terminal=not harnesses.isdisjoint(_TERMINAL))
    # Its waivers are the reviewer's, and a run that they clear is not zeroed.
    scan = gathered(runs, terms.policy)
    report, conduct = scan.report, scan.conduct
    if unknown := [gap for gap in report.unchecked if gap.reason.endswith(_NO_PRESET)]:
        report.unchecked = [gap for gap in report.unchecked if not gap.reason.endswith(_NO_PRESET)]
        reason = f"{counted(len(unknown), 'run')}, as in {unknown[0].path}, went unscanned: {_NO_PRESET}"
        report.unchecked.append(Unchecked(relative(root), reason))
    if runs:
        sheet.add(report)
        sheet.report.waived += report.waived
    if conduct.runs:
        text = f"{len(conduct.failed):,} of {counted(conduct.runs, 'run')} broke a rule"
        sheet.derive("cleanroom", f"{text} of {', '.join(conduct.presets)}")
        _zero(tallies, conduct, scan.instances, sheet)
    trajectories = [run for run in runs if run.kind == "trajectory"]
    if trajectories:
        sheet.take_on_trust("trajectories", "that they are whole, unedited, and of the runs that were graded")
    for results in contents.data.results:
        is_agents = results.run.harness in _AGENT_HARNESSES
        if is_agents and not trajectories:
            reason = "has no trajectories, so nothing shows how its cases were solved"
            sheet.report.unchecked.append(Unchecked(relative(results.path), reason))
    if trajectories:
        _match(contents, trajectories, root, sheet)
    _match_predictions(contents, sheet)


def _with_cases(contents: Contents, root: Path) -> list[Input]:
    """A run whose path names a case of the results is that case's, whatever form the ids have."""
    series = (series for results in contents.data.results for series in results.run.series)
    cases = set[str]().union(*map(case_ids, series))

    def case_of(run: Input) -> str | None:
        folders = reversed(run.path.relative_to(root).parts[:-1])
        names = (run.instance, run.path.stem, run.path.name.partition(".")[0], *folders)
        return next((name for name in names if name in cases), run.instance)

    return [run._replace(instance=case_of(run)) for run in contents.runs]


def _scan(inputs: Sequence[Input], terms: Terms, *, is_terminal: bool) -> list[ScannedRun]:
    batches = ordered_map(
        partial(_scan_one, terms.orders, is_terminal),
        [(relative(one.path), one) for one in inputs],
        on_crash=lambda one: [unscanned(one, "it crashed the scanner")],
    )
    return [run for batch in batches for run in batch]


def _scan_one(orders: Orders, is_terminal: bool, one: tuple[str, Input]) -> list[ScannedRun]:
    """A terminal task's name does not tell its benchmark, but the results beside it do."""
    if is_terminal and not orders.settings.preset and not preset_of(one[1].instance):
        orders = replace(orders, settings=replace(orders.settings, preset="terminal-bench"))
    try:
        return scan_input(orders, one)
    except Exception as error:  # One file must not cost the others their scan.
        return [unscanned(one, f"it crashed the scanner ({type(error).__name__})")]


def _zero(tallies: Sequence[Tally], conduct: Conduct, scanned: set[str], sheet: Sheet) -> None:
    """A case with several attempts loses them all, since nothing ties a trajectory to one of them."""
    guilty = {run.run for run in conduct.failed}
    for before in tallies:
        series = before.series
        if scanned.isdisjoint(case_ids(series)) and not is_about(series, scanned):
            continue
        is_guilty = is_about(series, guilty)
        rows = [replace(row, value=0.0) if is_guilty or row.id in guilty else row for row in series.rows]
        zeroed = replace(series, metric=f"{series.metric} after cleanroom", rows=rows, reported=None)
        after = tally(zeroed, before.score.n).score
        sheet.report.scores.append(after)
        sheet.derive("zeroed", f"{figure(after)}, and {before.score.score:.1%} before")


def _match(contents: Contents, trajectories: Sequence[ScannedRun], root: Path, sheet: Sheet) -> None:
    # One log that holds both cannot differ from itself.
    logs = {relative(one.path) for one in contents.data.results} & {run.path for run in trajectories}
    trajectories = [run for run in trajectories if run.path not in logs]
    present = _cases(trajectories)
    known: set[str] = set()
    faults: list[Finding] = []
    is_closed = True
    for results in contents.data.results:
        if relative(results.path) in logs:
            continue
        own = _beside(results, trajectories) if len(contents.data.results) > 1 else trajectories
        read = {run.instance or run.name for run in own if run.steps}
        for series in [one for one in results.run.series if one.is_primary] or results.run.series[:1]:
            passes = _passes(series, results.run.harness, results.run.series)
            if results.run.harness not in _AGENT_HARNESSES and present.keys().isdisjoint(passes):
                continue
            known.update(passes)
            is_closed &= not series.omits_failures
            faults += _without_trajectory(series.path, passes, _cases(own), read)
    if not known:
        if present and len(logs) < len(contents.data.results):
            reason = "no trajectory names a case of the results, so they could not be matched"
            sheet.report.unchecked.append(Unchecked(relative(root), reason))
        return
    strays = present.keys() - known
    if strays and is_closed:
        message = f"{counted(len(strays), 'case')} with a trajectory and no result: {named(strays)}"
        faults.append(_finding("warning", message, relative(root), "ask whether failures were left out"))
    sheet.report.findings += faults
    rest = "" if is_closed else ", which this format counts as failed"
    sheet.derive(
        "coverage",
        f"{len(known & present.keys()):,} of {counted(len(known), 'case')} in the results have a trajectory; "
        f"{len(strays):,} with a trajectory have no result{rest}",
    )


def _cases(trajectories: Sequence[ScannedRun]) -> Counter[str]:
    return Counter(case for run in trajectories if (case := run.instance or run.name))


def _beside(results: Results, trajectories: Sequence[ScannedRun]) -> Sequence[ScannedRun]:
    """Of several runs, each answers with the trajectories that lie nearest to it."""
    for folder in (results.path, *results.path.parents):
        if near := [run for run in trajectories if Path(os.path.abspath(run.path)).is_relative_to(folder)]:
            return near
    return trajectories


def _passes(series: Series, harness: str, siblings: Sequence[Series]) -> dict[str, int]:
    """For each case, how many of its attempts earned anything."""
    if harness == "programbench":
        if series.task != harness:  # The tests of one program.
            return {series.task: int(any(row.value for row in series.rows))}
        series = siblings[0]  # Its mean score, to which a partly right program adds.
    earned = Counter(row.id for row in series.rows if row.value)
    return {row.id: earned[row.id] for row in series.rows}


def _without_trajectory(
    path: str, passes: dict[str, int], present: Counter[str], read: set[str | None]
) -> Iterator[Finding]:
    ask = "ask for them, or count those cases as failed"
    if cases := [case for case, count in passes.items() if count > present[case]]:
        message = f"{counted(len(cases), 'case')} scored in an attempt that has no trajectory"
        yield _finding("error", f"{message}: {named(cases)}", path, ask)
    if cases := [case for case, count in passes.items() if count and present[case] and case not in read]:
        message = f"{counted(len(cases), 'case')} scored with a trajectory in which no step was scanned"
        yield _finding("warning", f"{message}: {named(cases)}", path, "read those trajectories yourself")
    if cases := [case for case, count in passes.items() if not count and not present[case]]:
        message = f"{counted(len(cases), 'case')} without a score or a trajectory: {named(cases)}"
        yield _finding("note", message, path, "the score does not rest on them")


def _match_predictions(contents: Contents, sheet: Sheet) -> None:
    if not contents.data.predictions:
        return
    patched = set[str]().union(*contents.data.predictions.values())
    for series in (one for results in contents.data.results for one in results.run.series):
        if series.task != "swe-bench":
            continue
        passed = {row.id for row in series.rows if row.value}
        sheet.derive(
            "patches", f"{len(passed & patched):,} of {counted(len(passed), 'resolved case')} have one"
        )
        if cases := passed - patched:
            message = (
                f"{counted(len(cases), 'case')} resolved with no patch in the predictions: {named(cases)}"
            )
            sheet.report.findings.append(
                _finding("error", message, series.path, "ask for the graded patches")
            )


def _finding(severity: Severity, message: str, path: str, advice: str) -> Finding:
    return Finding(rule=_RULE, severity=severity, message=message, path=path, help=advice)
