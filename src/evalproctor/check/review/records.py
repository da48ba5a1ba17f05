"""Checks a submission's certificates, ledgers and holdouts, and the figures in its documents."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.benchmark.model import Dataset
from evalproctor.certificates.backing import Backing, Figure
from evalproctor.certificates.claims.api import claims_against
from evalproctor.certificates.store import Verified, Verifier, verify_path
from evalproctor.check.review.contents import Contents, counted
from evalproctor.check.review.sheet import Sheet, figure
from evalproctor.check.review.terms import Terms
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding
from evalproctor.core.paths import relative
from evalproctor.core.policy import HoldoutPolicy, Policy, Settings
from evalproctor.core.policy_file import POLICY_NAME
from evalproctor.core.report import Report
from evalproctor.core.scores import Score
from evalproctor.gates.holdout.status import holdouts_of_project
from evalproctor.results.stored import Fingerprint
from evalproctor.runner.ledger_file import read_ledger
from evalproctor.runner.project_files import LEDGER_NAME

_PROJECT_MARKS = (POLICY_NAME, LEDGER_NAME, "pyproject.toml")


def review_certificates(contents: Contents, terms: Terms, root: Path, sheet: Sheet) -> list[Backing]:
    def find_dataset(stated: Fingerprint) -> Dataset | None:
        for one in terms.datasets or contents.data.datasets:
            if one.fingerprints and one.fingerprints.cases_sha256 == stated.cases_sha256:
                return one
        return None

    verified = Verified()
    for file in contents.certificates:
        with sheet.part(file):
            verifier = Verifier(
                demands=terms.demands, project=_project(file, root), find_dataset=find_dataset, within=root
            )
            verify_path(file, verifier, verified)
    if verified.count:
        report = Report(findings=verified.findings, unchecked=verified.unchecked, scores=verified.scores)
        report.coverage = {"certificates": verified.count}
        sheet.add(report)
    for score in verified.scores:
        _describe(score, sheet)
        if terms.expect_n and score.n != terms.expect_n and score.lane == "headline":
            message = f"counts {score.n:,} cases, and you expect {terms.expect_n:,}"
            sheet.report.findings.append(
                Finding(
                    rule="other-dataset", severity="error", message=message, path=score.certificate or "."
                )
            )
    return verified.backings


def _project(certificate: Path, root: Path) -> Policy:
    """Where a certificate's paths start. Their policy marks the place, and is not read."""
    folders = (folder for folder in certificate.parents if folder.is_relative_to(root))
    top = next((one for one in folders if any((one / name).exists() for name in _PROJECT_MARKS)), root)
    return Policy(root=top, file=top / POLICY_NAME)


def _describe(score: Score, sheet: Sheet) -> None:
    name = score.certificate
    if score.assurance == "summary_only_legacy":
        sheet.take_on_trust("reported", f"{figure(score)}, in {name}, which has no rows")
        return
    sheet.derive("certificate", f"{figure(score)}, counted from the rows of {name} ({score.lane} lane)")
    if score.signer:
        sheet.derive("signature", f"{name} is signed by your trusted key {score.signer}")
    word = "the signer's word" if score.signer else "self-reported"
    sheet.take_on_trust("assurance", f"{name} says `{score.assurance}`; how its answers were made is {word}")
    if run := score.run:
        sheet.take_on_trust("sandbox", f"that {name} ran under {', '.join(run.isolation) or 'no isolation'}")
        sheet.take_on_trust("attempts", f"that {name} is attempt {run.attempt} of {run.attempts}")


def review_ledgers(contents: Contents, root: Path, sheet: Sheet) -> None:
    for file in contents.ledgers:
        try:
            entries = read_ledger(file.parent) or []
        except InputError as error:
            sheet.report.findings.append(
                Finding(rule="attempt-ledger", severity="error", message=error.message, path=relative(file))
            )
        else:
            sheet.derive(
                "ledger", f"{relative(file)} is an unbroken chain of {counted(len(entries), 'attempt')}"
            )
            sheet.take_on_trust("ledger", "that every attempt was entered, and none cut from its end")
    for folder in contents.holdouts:
        with sheet.part(folder):
            settings = Settings(holdout=HoldoutPolicy(paths=(relative(folder, root),)))
            report = holdouts_of_project(Policy(root=root, settings=settings)) or Report()
            report.coverage, report.has_verdict = {"holdouts": len(contents.holdouts)}, False
            sheet.add(report)
            if report.holdouts:
                sheet.derive("holdout", f"the ledger of {relative(folder)} is an unbroken chain")
                sheet.take_on_trust("holdout", "its answers, and that nobody with its key read its cases")


def review_claims(contents: Contents, certified: Sequence[Backing], terms: Terms, sheet: Sheet) -> None:
    """Without certificates, the documents are held to the scores that were worked out here."""
    recounted = [_backing(score) for score in sheet.report.scores if not score.certificate]
    report = claims_against(contents.docs, certified if contents.certificates else recounted, terms.policy)
    report.has_verdict = False
    if not contents.certificates:
        report.findings = list(map(_uncertified, report.findings))
    sheet.add(report)
    if claims := report.coverage.get("claims"):
        against = "certificates" if contents.certificates else "scores above"
        text = f"{counted(claims, 'figure')} in the documents, held to the {against}"
        sheet.derive("claims", f"{text}: {counted(len(report.findings), 'finding')}")


def _uncertified(finding: Finding) -> Finding:
    """Nobody promised a certificate, so only a figure that the results contradict is an error."""
    is_error = finding.severity == "error" and finding.rule != "contradicted-claim"
    return replace(
        finding,
        severity="warning" if is_error else finding.severity,
        message=finding.message.replace("no certificate backs", "no result here backs"),
        help="ask which run the figure is from",
    )


def _backing(score: Score) -> Backing:
    return Backing(
        path="the results",
        name=score.metric,
        benchmark=score.task,
        metric=score.metric,
        ruler=score.ruler,
        lane=score.lane,
        lane_reasons=score.lane_reasons,
        assurance="recomputed",
        figure=Figure(score=score.score, passed=score.passed, n=score.n, interval=score.interval),
        slices=tuple(
            (one.name, Figure(score=one.score, passed=one.passed, n=one.n, interval=one.interval))
            for one in score.groups
        ),
    )
