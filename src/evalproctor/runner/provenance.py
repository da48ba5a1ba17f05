"""What is recorded of the project: its results' files, its commit, its solver and their audit."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.discovery import discover
from evalproctor.audit.git import ask_git, changed_files
from evalproctor.audit.runner import audit_project
from evalproctor.benchmark.model import Fingerprints
from evalproctor.core.arguments import require_present
from evalproctor.core.digests import array_sha256, content_sha256, files_sha256
from evalproctor.core.errors import UsageError
from evalproctor.core.findings import Finding, Severity
from evalproctor.core.paths import is_inside, relative, repository_top
from evalproctor.core.policy import Policy
from evalproctor.core.report import Report
from evalproctor.results.stored import Audit, Code, Commit, Files, Fingerprint, Place, WaivedPlace
from evalproctor.runner.project_files import (
    digests_of,
    is_certificate_file,
    own_output,
    project_top,
    solver_files,
)

_OUTSIDE = "(outside the project)"


def stored_fingerprint(prints: Fingerprints) -> Fingerprint:
    return Fingerprint(
        sha256=fingerprint_sha256(prints),
        file_sha256=prints.file_sha256,
        case_count=prints.case_count,
        sample_ids_sha256=prints.sample_ids_sha256,
        cases_sha256=prints.cases_sha256,
    )


def fingerprint_sha256(prints: Fingerprint | Fingerprints) -> str:
    return array_sha256(
        [prints.file_sha256, prints.case_count, prints.sample_ids_sha256, prints.cases_sha256]
    )


def state_sha256(code: Code, outside: Mapping[str, str]) -> str:
    return array_sha256([code.sha256, files_sha256(outside)]) if outside else code.sha256


def evidence_files(files: Sequence[Path], top: Path) -> Files:
    real = {Path(os.path.realpath(file)) for file in files if file.is_file()}
    outside = [file.parent for file in real if not file.is_relative_to(top)]
    base = Path(os.path.commonpath(outside)) if outside else top
    digests = {}
    for file in sorted(real):
        name = relative(file, top) if file.is_relative_to(top) else f"{_OUTSIDE}/{relative(file, base)}"
        digests[name] = content_sha256(file)
    return Files(sha256=files_sha256(digests), files=digests)


def solver_code(
    policy: Policy, paths: Sequence[Path], out: Path, evidence: Collection[str], dataset: Path | None
) -> Code | None:
    top = project_top(policy)
    require_present(*paths)
    for path in paths:
        if not is_inside(path, top):
            advice = "run `certify` in the solver's project, or name its policy with --policy"
            raise UsageError("lies outside the project", advice=advice, path=os.fspath(path))
    named = tuple(relative(path.resolve(), top) for path in paths)
    left_out = (relative(dataset.resolve(), top),) if dataset and is_inside(dataset, top) else ()
    files = digests_of(solver_files(policy, named, out, {*evidence, *left_out}), top)
    if paths and not any((top / name).lstat().st_size for name in files):
        raise UsageError("--solver names no file of a solver", path=os.fspath(paths[0]))
    if not files:
        return None
    return Code(sha256=files_sha256(files), files=files, taken="after_run", paths=named, left_out=left_out)


def run_solver_audit(
    policy: Policy, paths: Sequence[Path], out: Path, evidence: Collection[str], dataset: Path | None
) -> Report:
    """Results and certificates hold the test's text by their nature, and are not the solver's."""
    top = project_top(policy)
    folders = {out.resolve(), (top / policy.settings.certificates.folder).resolve()}
    beside = [file for folder in folders if folder.is_dir() for file in folder.iterdir()]
    skipped = [*evidence, *(relative(file, top) for file in beside if is_certificate_file(file, folders))]
    skipped += own_output(discover([top], top, lambda _: False)[0], top)
    # The baseline excuses old findings from the gate, but never from the lane of a score.
    audit = replace(policy.settings.audit, exclude=(*policy.settings.audit.exclude, *skipped), baseline=None)
    policy = replace(policy, root=top, settings=replace(policy.settings, audit=audit))
    benchmarks = load_benchmarks(policy, dataset=dataset and dataset.resolve())
    return audit_project(policy, benchmarks, [path.resolve() for path in paths])


def stored_audit(report: Report, policy: Policy) -> Audit:
    def path_of(finding: Finding) -> str:
        return relative(Path(finding.path).absolute(), project_top(policy))

    def places(severity: Severity) -> tuple[Place, ...]:
        found = (finding for finding in report.findings if finding.severity == severity)
        return tuple(Place(rule=finding.rule, path=path_of(finding), line=finding.line) for finding in found)

    return Audit(
        verdict="failed" if report.count("error") else "passed" if report.has_verdict else "no_verdict",
        errors=places("error"),
        warnings=places("warning"),
        waivers=tuple(
            WaivedPlace(
                rule=one.finding.rule, path=path_of(one.finding), line=one.finding.line, reason=one.reason
            )
            for one in report.waived
        ),
        rule_levels=dict(policy.settings.rules),
    )


def current_commit(top: Path, code: Code | None) -> Commit | None:
    checkout = repository_top(top)
    head = os.fsdecode(ask_git(checkout, "rev-parse", "--verify", "HEAD") or b"").strip() if checkout else ""
    if checkout is None or not re.fullmatch("[0-9a-f]{40,64}", head):
        return None
    is_changed = None
    if code and (names := changed_files(checkout)) is not None:
        changed = {relative(checkout / name, top) for name in names}
        is_changed = not changed.isdisjoint(code.files)
    return Commit(id=head, taken="after_run", uncommitted_changes=is_changed)
