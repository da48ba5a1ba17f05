"""Scans the runs behind a score, and carries the verdict into its certificate."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.certificates.cleanroom_format import BrokenRun, Cleanroom
from evalproctor.core.errors import InputError
from evalproctor.core.levels import lowered_cleanroom_rules
from evalproctor.core.policy import CleanroomPolicy, Policy
from evalproctor.core.report import Report
from evalproctor.gates.cleanroom import Scan, scan_runs
from evalproctor.gates.zeroing import case_ids, is_about
from evalproctor.results.model import Series


def scan_behind(
    series: Series, paths: Sequence[Path], policy: Policy, preset: str | None
) -> tuple[Cleanroom, Report]:
    """Raises `InputError` if nothing could be scanned."""
    settings = policy.settings.cleanroom or CleanroomPolicy()
    scan = scan_runs(paths, policy, replace(settings, preset=preset or settings.preset))
    if not scan.report.has_verdict:
        gap = scan.report.unchecked[0]
        raise InputError(f"has no cleanroom verdict: {gap.reason}", path=gap.path)
    return stored_scan(scan, series, policy), scan.report


def stored_scan(scan: Scan, series: Series, policy: Policy) -> Cleanroom:
    """A broken run is credited unless its case is known to have scored nothing."""
    conduct, scoring = scan.conduct, {row.id for row in series.rows if row.value}
    cleared = case_ids(series) - scoring
    return Cleanroom(
        verdict="failed" if conduct.failed else "passed",
        presets=tuple(conduct.presets),
        runs=conduct.runs,
        partly_checked=conduct.partly_checked,
        unscanned=conduct.unscanned,
        waived=len(scan.report.waived),
        rules_lowered=lowered_cleanroom_rules(policy),
        broken=tuple(BrokenRun(run=run.run, rules=run.rules) for run in conduct.failed),
        credited=sum(run.run not in cleared for run in conduct.failed),
        cases_unscanned=0 if is_about(series, scan.instances) else len(scoring - scan.instances),
    )
