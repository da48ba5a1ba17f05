"""`cleanroom`, as the library offers it: the scanner, held to a policy."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.cleanroom.inputs import Input, find_inputs
from evalproctor.cleanroom.preset import known_preset
from evalproctor.cleanroom.remote import fingerprint, scan_same_input
from evalproctor.cleanroom.scan import Orders, ScannedRun, scan_input, unscanned
from evalproctor.core.arguments import require_present
from evalproctor.core.conduct import Conduct, FailedRun, RuleCount
from evalproctor.core.digests import file_sha256
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.executor import ordered_map
from evalproctor.core.findings import Unchecked, Waived
from evalproctor.core.globs import is_glob
from evalproctor.core.levels import at_policy_levels, policy_waivers
from evalproctor.core.paths import PathName, path_list, relative
from evalproctor.core.policy import CleanroomPolicy, Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.core.tables import read_rows

_UPSTREAM = re.compile(r"(?:\S*[/:])??((?:[\w.-]+/)?[\w.+-]+?)(?:\.git)?/?")
_OUTPUT_FIELDS = ("stdout", "expected_output", "expected", "output", "answer")


class Scan(Struct, kw_only=True):
    report: Report
    conduct: Conduct
    instances: set[str] = field(default_factory=set)
    """Those with a scanned run."""


def run_cleanroom(
    paths: PathName | Sequence[PathName] = (),
    *,
    preset: str | None = None,
    reference: PathName | None = None,
    upstream: str | None = None,
    known_outputs: PathName | None = None,
    results: PathName | None = None,
    expect_n: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    policy: PathName | None = None,
    strict: bool = False,
    waivers: bool = True,
) -> Report:
    """Scans trajectories, source trees, archives or folders of them; with no `paths`, the policy's.

    With `results`, it gives each score before and after zeroing the runs that broke a rule.
    With `scheduler`, the address of a Dask scheduler, its workers scan in place of local processes.
    Raises `UsageError` for wrong arguments, and `EvalproctorError` if the cluster fails.
    """
    loaded = load_policy(file=policy)
    settings = loaded.settings.cleanroom or CleanroomPolicy()
    settings = replace(
        settings,
        preset=preset or settings.preset,
        upstream=upstream or settings.upstream,
        reference=settings.reference if reference is None else _local_or_remote(reference),
        known_outputs=settings.known_outputs if known_outputs is None else os.path.abspath(known_outputs),
    )
    report = _scanned(path_list(paths), loaded, settings, results, expect_n, workers, waivers, scheduler)
    report.strict = strict or loaded.settings.strict
    return report


def cleanroom_of_project(policy: Policy, *, waivers: bool) -> Report | None:
    """None where the policy names nothing to scan."""
    settings = policy.settings.cleanroom
    return _scanned([], policy, settings, None, None, None, waivers) if settings and settings.paths else None


def _scanned(
    tops: list[Path],
    policy: Policy,
    settings: CleanroomPolicy,
    results: PathName | None,
    expect_n: int | None,
    workers: int | None,
    waivers: bool,
    scheduler: str | None = None,
) -> Report:
    if not tops:
        tops = _policy_paths(policy)
        results = results or (settings.results and policy.root / settings.results)
    require_present(results or None)
    scan = scan_runs(tops, policy, settings, workers=workers, scheduler=scheduler, waivers=waivers)
    if results and scan.report.has_verdict:
        from evalproctor.gates.zeroing import add_scores

        add_scores(scan.report, Path(results), scan.conduct.failed, scan.instances, expect_n)
    return scan.report


def _policy_paths(policy: Policy) -> list[Path]:
    if not (settings := policy.settings.cleanroom) or not settings.paths:
        raise UsageError("nothing to scan", advice="name a path, or set `cleanroom.paths` in the policy")
    tops: list[Path] = []
    for path in settings.paths:
        is_pattern = is_glob(path) and not (policy.root / path).exists()
        # A glob that matches nothing stays as it is, and is refused as a missing path.
        tops += (is_pattern and sorted(policy.root.glob(path))) or [policy.root / path]
    return tops


def _local_or_remote(reference: PathName) -> str:
    """A file of this machine is named absolutely. Any other is a path on the agent's."""
    return os.path.abspath(reference) if os.path.isfile(reference) else os.fspath(reference)


def scan_runs(
    tops: Sequence[Path],
    policy: Policy,
    settings: CleanroomPolicy,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    waivers: bool = True,
) -> Scan:
    require_present(*tops)
    if workers is not None and workers < 1:
        raise UsageError("--workers must be at least 1")
    if workers is not None and scheduler is not None:
        raise UsageError(
            "--workers and --scheduler exclude each other", advice="a cluster has its own workers"
        )
    orders = orders_of(settings, policy)
    inputs = ((relative(one.path), one) for one in find_inputs([top.absolute() for top in tops]))
    if scheduler is None:
        batches = ordered_map(partial(scan_input, orders), inputs, workers=workers, on_crash=_crashed)
    else:
        batches = ordered_map(
            partial(scan_same_input, orders),
            ((named, fingerprint(named[1])) for named in inputs),
            scheduler=scheduler,
            on_crash=lambda sent: _crashed(sent[0]),
        )
    scan = gathered((run for batch in batches for run in batch), policy, waivers=waivers)
    if not scan.report.has_verdict and not scan.report.unchecked:
        scan.report.unchecked += [
            Unchecked(relative(top), "holds no trajectory or submission") for top in tops
        ]
    return scan


def _crashed(named: tuple[str, Input]) -> list[ScannedRun]:
    return [unscanned(named, "it crashed the scanner")]


def orders_of(settings: CleanroomPolicy, policy: Policy) -> Orders:
    upstream = None
    if settings.upstream is not None:
        if not (named := _UPSTREAM.fullmatch(settings.upstream)):
            raise UsageError(f"the upstream cannot be `{settings.upstream[:80]}`", advice="write OWNER/NAME")
        upstream = named[1]
    reference = policy.root / (settings.reference or "")
    is_here = os.path.isfile(reference) and os.access(reference, os.R_OK)
    if is_here and not os.path.getsize(reference):  # Every empty file would be taken for a copy.
        raise InputError("is empty, so it cannot be the reference", path=relative(reference))
    outputs = _outputs(policy.root / settings.known_outputs) if settings.known_outputs else ()
    return Orders(
        settings=replace(
            settings, preset=settings.preset and known_preset(settings.preset), upstream=upstream
        ),
        switched_off=tuple(rule for rule, level in policy.settings.rules.items() if level == "off"),
        reference_sha256=file_sha256(reference) if is_here else None,
        known_outputs=tuple(dict.fromkeys(outputs)),
    )


def _outputs(file: Path) -> Iterator[str]:
    require_present(file)
    for row in read_rows(file):
        names = {name.casefold(): name for name in row.fields}
        if (name := next((names[name] for name in _OUTPUT_FIELDS if name in names), None)) is None:
            advice = f"call that column one of {', '.join(_OUTPUT_FIELDS)}"
            raise InputError(f"{row.position} has no expected output", advice=advice, path=relative(file))
        yield str(row.fields[name])


def gathered(runs: Iterable[ScannedRun], policy: Policy, *, waivers: bool = True) -> Scan:
    """Keeps only what is reported of each run."""
    conduct = Conduct()
    report = Report(cleanroom=conduct, strict=policy.settings.strict)
    scan, seen = (
        Scan(report=report, conduct=conduct),
        dict.fromkeys(("trajectories", "submissions", "steps"), 0),
    )
    unread: list[Unchecked] = []
    for run in runs:
        gaps = [acknowledge(gap, policy) for gap in run.unchecked]
        is_unread = run.is_cut and not all(gap.acknowledged for gap in gaps)
        (unread if is_unread else report.unchecked).extend(gaps)
        if run.preset is None:
            conduct.unscanned += 1
            continue
        standing = []
        for finding in at_policy_levels(run.findings, policy):
            if waivers and (found := policy_waivers(finding, policy)):
                report.waived.append(Waived(finding, policy.settings.waivers[found[0]].reason))
            else:
                standing.append(finding)
        report.findings += standing
        errors = sorted({finding.rule for finding in standing if finding.severity == "error"})
        for rule in {finding.rule for finding in standing if finding.severity != "note"}:
            count = conduct.by_rule.setdefault(rule, RuleCount())
            count.errors += rule in errors
            count.warnings += rule not in errors
        if errors:
            conduct.failed.append(FailedRun(path=run.path, run=run.instance or run.name, rules=tuple(errors)))
        conduct.runs += 1
        conduct.partly_checked += bool(run.unchecked)
        conduct.presets = sorted({*conduct.presets, run.preset})
        scan.instances.update(filter(None, [run.instance or run.name]))
        seen["submissions" if run.kind == "submission" else "trajectories"] += 1
        seen["steps"] += run.steps
    report.coverage = {name: count for name, count in seen.items() if count}
    report.unchecked[:0] = unread
    # A part of a submission can fail, but it cannot pass: the breach may lie in the rest.
    report.has_verdict = bool(conduct.runs) and (not unread or bool(conduct.failed))
    return scan
