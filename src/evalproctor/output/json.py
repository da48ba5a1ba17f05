"""The JSON contract. Its keys are spelt out here, so that a change to our own types cannot alter it."""

from evalproctor.core.claims import Claim
from evalproctor.core.explain import explain, pages, summary_of
from evalproctor.core.findings import Finding
from evalproctor.core.report import Report
from evalproctor.core.scores import Score
from evalproctor.output.comparison import comparison_json
from evalproctor.output.conduct import conduct_json
from evalproctor.output.defuse import defused_json
from evalproctor.output.holdout import holdout_json
from evalproctor.output.keys import present
from evalproctor.output.ratchets import ratchet_json
from evalproctor.output.review import review_json
from evalproctor.output.rounds import rebuild_json
from evalproctor.output.ruler_checks import calibration_json, controls_json, disagreement_json
from evalproctor.output.scores import score_json

VERSION = 1


def render_json(report: Report) -> str:
    return defused_json(
        {
            "version": VERSION,
            "findings": [_finding(finding) for finding in report.findings],
            "unchecked": [
                present(path=gap.path, reason=gap.reason, acknowledged=gap.acknowledged)
                for gap in report.unchecked
            ],
            "waived": [
                _finding(waived.finding)
                | present(reason=waived.reason, baselined=waived.is_baselined or None)
                for waived in report.waived
            ],
            "coverage": report.coverage,
        }
        | present(
            scores=[_score(score) for score in report.scores] or None,
            claims=[_claim(claim) for claim in report.claims] or None,
            broken_rulers=[controls_json(controls) for controls in report.broken_rulers] or None,
            disagreements=[{"task": task} | disagreement_json(pair) for task, pair in report.disagreements]
            or None,
            comparison=report.comparison and comparison_json(report.comparison),
            cleanroom=report.cleanroom and conduct_json(report.cleanroom),
            holdouts=[holdout_json(holdout) for holdout in report.holdouts] or None,
            rebuild=report.rebuild and rebuild_json(report.rebuild),
            ratchets=[ratchet_json(held) for held in report.ratchets] or None,
            review=report.review and review_json(report.review),
            written=report.written or None,
        )
    )


def render_rules(rule: str | None) -> str:
    """One rule's page, or all of them."""
    chosen = pages() if rule is None else {rule: explain(rule)}
    rules = [{"rule": name, "summary": summary_of(page), "text": page} for name, page in chosen.items()]
    return defused_json({"version": VERSION, "rules": rules})


def _claim(claim: Claim) -> dict[str, object]:
    certificates = [backer.certificate for backer in claim.backers]
    return present(
        path=claim.path, line=claim.line, figure=claim.figure, certificates=certificates, fault=claim.fault
    )


def _score(score: Score) -> dict[str, object]:
    return score_json(score) | present(
        controls=score.controls and controls_json(score.controls),
        calibration=score.calibration and calibration_json(score.calibration),
    )


def _finding(finding: Finding) -> dict[str, object]:
    return present(
        rule=finding.rule,
        severity=finding.severity,
        message=finding.message,
        path=finding.path,
        line=finding.line,
        end_line=finding.end_line or finding.line,
        column=finding.column,
        end_column=finding.end_column,
        step=finding.step,
        run=finding.run,
        help=finding.help,
        difference=finding.difference,
        trace=[present(path=one.path, line=one.line, step=one.step, note=one.note) for one in finding.trace],
    )
