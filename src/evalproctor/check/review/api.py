"""`review`, as the library offers it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.runner import audit_project
from evalproctor.check.review.conduct import review_conduct
from evalproctor.check.review.contents import Contents, contents_of, counted
from evalproctor.check.review.ignored import ignored_settings
from evalproctor.check.review.intake import Submission, opened
from evalproctor.check.review.records import review_certificates, review_claims, review_ledgers
from evalproctor.check.review.scores import review_results
from evalproctor.check.review.sheet import Sheet
from evalproctor.check.review.terms import Terms, terms_of
from evalproctor.core.findings import SEVERITY_ORDER, Unchecked, Waived
from evalproctor.core.levels import at_policy_levels, policy_waivers
from evalproctor.core.paths import PathName, is_inside, relative
from evalproctor.core.policy import AuditPolicy, Policy
from evalproctor.core.report import Report
from evalproctor.core.review import Review, Statement


def run_review(
    submission: PathName,
    *,
    policy: PathName | None = None,
    dataset: PathName | None = None,
    expect_n: int | None = None,
    preset: str | None = None,
    trust: PathName | Sequence[PathName] = (),
    rulers: str | Sequence[str] = (),
    ignore_list: PathName | None = None,
    strict: bool = False,
) -> Report:
    """Checks someone else's folder, obeying none of its settings and running none of its code.

    `policy` and the other arguments are the reviewer's. Raises `UsageError` when they are wrong.
    """
    with opened(Path(submission)) as theirs:
        terms = terms_of(
            theirs,
            policy=policy,
            dataset=dataset,
            expect_n=expect_n,
            preset=preset,
            trust=[trust] if isinstance(trust, str | os.PathLike) else trust,
            rulers=[rulers] if isinstance(rulers, str) else rulers,
            ignore_list=ignore_list,
        )
        report = theirs.as_original(_reviewed(theirs, terms))
    _apply(terms.policy, report)
    report.strict = strict or terms.policy.settings.strict
    return report


def _reviewed(submission: Submission, terms: Terms) -> Report:
    root, sheet = submission.root, Sheet()
    contents = contents_of(submission, terms)
    report = sheet.report
    report.unchecked += [*submission.gaps, *contents.data.gaps, *contents.gaps]
    tallies = []
    for results in contents.data.results:
        with sheet.part(results.path):
            tallies += review_results(results, contents.data.datasets, terms, sheet)
    with sheet.part(root):
        review_conduct(contents, tallies, terms, root, sheet)
    backings = review_certificates(contents, terms, root, sheet)
    review_ledgers(contents, root, sheet)
    if contents.docs:
        with sheet.part(contents.docs[0]):
            review_claims(contents, backings, terms, sheet)
    if contents.code:
        with sheet.part(root):
            _audit(contents, terms, root, sheet)
    _state_sources(submission, contents, terms, sheet)
    _state_absences(contents, terms, sheet)
    report.has_verdict |= bool(report.count("error"))
    if not report.has_verdict:
        reason = "holds no code, results, certificate or trajectory that could be checked"
        report.unchecked.insert(0, Unchecked(relative(root), reason))
    others = [file for file in submission.files if relative(file, root) != _own_policy(submission, terms)]
    report.review = Review(
        submission=relative(root),
        found=tuple(contents.parts(root)),
        rederived=_shortened(sheet.rederived, root),
        asserted=_shortened(sheet.asserted, root),
        absent=tuple(sheet.absent),
        ignored=_shortened(ignored_settings(others, contents.audited), root),
    )
    return report


def _shortened(statements: Iterable[Statement], root: Path) -> tuple[Statement, ...]:
    """Each once, those of a subject together, and with paths from the submission's top."""
    prefix = re.compile(
        "(?!)" if Path.cwd().is_relative_to(root) else rf"(?<!\S){re.escape(relative(root))}/"
    )
    distinct = list(dict.fromkeys(replace(one, text=prefix.sub("", one.text)) for one in statements))
    subjects = [one.subject for one in distinct]
    return tuple(sorted(distinct, key=lambda one: subjects.index(one.subject)))


def _own_policy(submission: Submission, terms: Terms) -> str | None:
    return relative(terms.policy.file, submission.original) if terms.policy.file else None


def _audit(contents: Contents, terms: Terms, root: Path, sheet: Sheet) -> None:
    """Each file is named outright, so neither git nor an ignore file is asked about it."""
    policy, benchmarks = terms.policy, terms.benchmarks
    if not terms.datasets and contents.data.datasets:
        largest = max(contents.data.datasets, key=lambda one: len(one.cases))
        benchmarks = load_benchmarks(policy, dataset=largest.path, preset=terms.preset)
        benchmarks = [replace(one, paths=()) for one in benchmarks]
    if not root.is_relative_to(policy.root):
        # The policy's paths lead to the reviewer's own files, and say nothing about these.
        audit = policy.settings.audit
        settings = replace(
            policy.settings,
            audit=AuditPolicy(
                entry_points=audit.entry_points,
                model_calls=audit.model_calls,
                prediction_fields=audit.prediction_fields,
                model_makers=audit.model_makers,
                dataset_loaders=audit.dataset_loaders,
                search_calls=audit.search_calls,
                objects=audit.objects,
            ),
            switches=tuple(replace(one, launchers=()) for one in policy.settings.switches),
        )
        policy = replace(policy, root=root, settings=settings)
    report = audit_project(policy, benchmarks, contents.audited, waivers=False)
    sheet.add(report)
    if report.has_verdict:
        errors, files = counted(report.count("error"), "error"), counted(report.coverage["files"], "file")
        sheet.derive("audit", f"{errors} in {files}, read and not run")
        sheet.take_on_trust("code", "that this code, and no other, made the results")


def _state_sources(submission: Submission, contents: Contents, terms: Terms, sheet: Sheet) -> None:
    inside = [one for one in terms.datasets if is_inside(one.path, submission.original)]
    for one in inside if terms.datasets else contents.data.datasets:
        text = f"that {relative(one.path)}, which is theirs, is the whole benchmark with its true golds"
        sheet.take_on_trust("dataset", f"{text}; pass your own with --dataset")
    if (file := terms.policy.file) and is_inside(file, submission.original):
        sheet.take_on_trust(
            "policy", f"{relative(file)} lies in the submission, and counts because you named it"
        )


def _state_absences(contents: Contents, terms: Terms, sheet: Sheet) -> None:
    has_trajectories = any(one.kind == "trajectory" for one in contents.runs)
    for subject, present, cost in (
        ("code", contents.code, "no solver or harness was audited"),
        ("results", contents.data.results, "no harness's rows were counted"),
        ("dataset", terms.datasets or contents.data.datasets, "no answer or code was held to the test set"),
        ("certificates", contents.certificates, "nothing binds a score to its code and dataset"),
        ("docs", contents.docs, "no published figure was checked"),
        ("trajectories", has_trajectories, "no agent's conduct was checked"),
        ("ledgers", contents.ledgers, "nothing records how many attempts were made"),
        ("holdouts", contents.holdouts, "nothing shows that the score holds on unseen cases"),
    ):
        if not present:
            sheet.miss(subject, cost)


def _apply(policy: Policy, report: Report) -> None:
    """The reviewer's levels, waivers and acknowledgements, and none that a stored record carries."""
    findings = at_policy_levels(dict.fromkeys(report.findings), policy)
    report.findings = []
    for finding in sorted(findings, key=lambda finding: SEVERITY_ORDER[finding.severity]):
        if found := policy_waivers(finding, policy):
            report.waived.append(Waived(finding, policy.settings.waivers[found[0]].reason))
        else:
            report.findings.append(finding)
    gaps = (acknowledge(replace(gap, acknowledged=None), policy) for gap in report.unchecked)
    report.unchecked = list(dict.fromkeys(gaps))
