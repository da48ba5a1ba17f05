"""`rebuild`, as the library offers it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from evalproctor.certificates import keys
from evalproctor.core.digests import array_sha256, file_sha256
from evalproctor.core.errors import UsageError
from evalproctor.core.findings import Finding
from evalproctor.core.paths import PathName, relative
from evalproctor.core.report import Report
from evalproctor.core.rounds import Ending, Rebuild
from evalproctor.gates.holdout.ledger import read_ledger
from evalproctor.gates.holdout.terms import rule_fault
from evalproctor.gates.holdout.vault import load_key
from evalproctor.gates.holdout.vault_key import require_usable_key
from evalproctor.parity.cases import read_cases
from evalproctor.rebuild.broker import open_broker
from evalproctor.rebuild.finish import count_probed, package
from evalproctor.rebuild.job import Job
from evalproctor.rebuild.loop import run_rounds, visible_cases
from evalproctor.rebuild.preparation import draw_holdout, make_job, rehearse, with_secrets
from evalproctor.rebuild.state import State, opened_state
from evalproctor.stats.holdout import fewest_units

_UNFINISHED = {
    "out-of-rounds": ("the rounds ran out before the holdout was passed", "run it again with more --rounds"),
    "holdout-spent": ("the holdout's budget is spent, and no round passed it", "start anew with fresh cases"),
}


def run_rebuild(
    agent: Sequence[str],
    *,
    reference: PathName,
    docs: PathName,
    out: PathName,
    cases: PathName | None = None,
    rounds: int = 10,
    threshold: float = 0.8,
    budget: int = 3,
    alpha: float = 0.05,
    fraction: float = 0.5,
    seed: int = 0,
    key: PathName | None = None,
    signing_key: PathName | None = None,
    upstream: str | None = None,
    isolation: str | None = None,
    policy: PathName | None = None,
    strict: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Report:
    """Has the `agent` command rebuild `reference`, or resumes the rebuild in `out`.

    `Report.rebuild` gives the rounds. The report passes only with a submission and its certificate.
    Raises `UsageError` for wrong arguments, and `EvalproctorError` for damaged files or a lack of sandboxes.
    """
    if fault := rule_fault(threshold, alpha, budget):
        raise UsageError(fault)
    if rounds < 1:
        raise UsageError("--rounds must be at least 1")
    if not 0 < fraction < 1:
        raise UsageError("--fraction must lie between 0 and 1")
    job = make_job(agent, reference, docs, out, cases, key, upstream, isolation, policy, progress)
    signer = None if signing_key is None else Path(signing_key)
    keys.signing_key(signer)  # A bad key must not wait for the last round to be found.
    if not job.holdout.exists() and not (cases and os.path.isfile(cases)):
        least = fewest_units(threshold, alpha, budget)
        raise UsageError(
            "--cases must name a file: the holdout cannot come from the agent's own probes",
            advice=f"at these terms it must hold out at least {least:,} unrelated cases",
            path=None if cases is None else os.fspath(cases),
        )
    unsplit = None
    if cases and not job.holdout.exists():
        unsplit = read_cases(cases)
        require_usable_key(job.holdout, job.key)
    terms: dict[str, str | float] = {
        "--reference": file_sha256(job.reference),
        "--threshold": threshold,
        "--budget": budget,
        "--alpha": alpha,
        "--fraction": fraction,
        "--seed": seed,
        "[parity]": array_sha256([msgspec.to_builtins(job.policy.settings.parity)]),
    }
    if cases and os.path.isfile(cases):
        terms["--cases"] = file_sha256(Path(cases))
    with opened_state(job.out, terms) as state:
        if cases and unsplit and not job.holdout.exists():
            split = draw_holdout(job, state, Path(cases), unsplit, threshold, budget, alpha, fraction, seed)
            if not split.passed:
                return split
        job = with_secrets(job, signer)
        with open_broker(job) as broker:
            job = replace(job, isolation=broker.level)
            rehearse(job, broker)
            ending = run_rounds(job, state, broker, rounds, threshold)
        report = _report(job, state, ending, signer)
    report.strict = strict or job.policy.settings.strict
    return report


def _report(job: Job, state: State, ending: Ending, signing_key: Path | None) -> Report:
    probed = None
    if ending == "certified":
        probed = count_probed(job)
        report = package(job, state, visible_cases(job, len(state.rounds)), probed, signing_key)
    else:
        message, advice = _UNFINISHED[ending]
        path = relative(job.out)
        finding = Finding(
            rule="rebuild-unfinished", severity="error", message=message, path=path, help=advice
        )
        standing = read_ledger(job.holdout, load_key(job.holdout, job.key)).standing()
        report = Report(findings=[finding], holdouts=[standing])
    report.unchecked += state.set_aside
    for one in state.rounds:
        if one.round.outcome == "kept":
            report.findings += one.findings
        report.unchecked += one.unchecked
    report.coverage = {"rounds": len(state.rounds), "probes": sum(one.round.probes for one in state.rounds)}
    report.rebuild = Rebuild(
        ending=ending,
        rounds=tuple(one.round for one in state.rounds),
        isolation=job.isolation or "",
        held_out_probed=probed,
    )
    return report
