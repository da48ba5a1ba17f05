"""The ratchets that a policy names, for `check`."""

from msgspec.structs import replace

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.core.errors import EvalproctorError, reason_of
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy, RatchetPolicy
from evalproctor.core.ratchets import Ratcheted
from evalproctor.core.report import Report


def ratchets_of_project(policy: Policy) -> Report | None:
    if not policy.settings.ratchets:
        return None
    whole = Report(coverage={"baselines": len(policy.settings.ratchets)})
    for entry in policy.settings.ratchets:
        try:
            report = _ratcheted(entry, policy)
        except EvalproctorError as error:
            reason = reason_of(error)
            gap = Unchecked(error.path or relative(policy.root / entry.baseline), reason)
            report = Report(unchecked=[gap], has_verdict=False)
        whole.findings += report.findings
        whole.unchecked += [acknowledge(gap, policy) for gap in report.unchecked]
        whole.scores += report.scores
        whole.ratchets += report.ratchets
        whole.has_verdict &= report.has_verdict
    return whole


def _ratcheted(entry: RatchetPolicy, policy: Policy) -> Report:
    from evalproctor.gates.ratchet.api import run_ratchet
    from evalproctor.gates.ratchet.baseline import read_baseline
    from evalproctor.gates.ratchet.findings import findings_of

    path = policy.root / entry.baseline
    baseline = read_baseline(path)
    results = policy.root / entry.results if entry.results else None
    if results and results.exists() and not (results.is_dir() and not any(results.iterdir())):
        return run_ratchet(
            path,
            results,
            stochastic=entry.stochastic,
            alpha=entry.alpha,
            dataset=policy.root / entry.dataset if entry.dataset else None,
            expect_n=entry.expect_n,
            task=entry.task,
            metric=entry.metric,
            ruler=entry.ruler,
            policy=policy,
            id_field=entry.id_field,
            verdict_field=entry.verdict_field,
            answer_field=entry.answer_field,
            gold_field=entry.gold_field,
            group_field=entry.group_field,
            cluster_field=entry.cluster_field,
            attempt_field=entry.attempt_field,
            ignore_list=policy.root / entry.ignore_list if entry.ignore_list else None,
        )
    idle = Ratcheted(baseline=relative(path), task="", metric="", status="no_results")
    report = Report(
        ratchets=[
            replace(idle, task=one.task, metric=one.metric, given_up=one.given_up) for one in baseline.scores
        ]
    )
    report.findings = [
        finding for held in report.ratchets for finding in findings_of(held, idle.baseline, None)
    ]
    if results:
        reason = f"is absent, so nothing was held to {idle.baseline}"
        report.unchecked.append(Unchecked(relative(results), reason, "a check needs no new run"))
    return report
