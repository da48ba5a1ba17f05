"""`report`: the outcome of `check`, with the evidence that a reader wants and the gate does not need."""

import os
from pathlib import Path

from evalproctor.certificates.rival_rulers import disagreements_among
from evalproctor.check.gates import run_check
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report


def run_report(
    directory: str | os.PathLike[str] = ".",
    *,
    policy: str | os.PathLike[str] | None = None,
    strict: bool = False,
    waivers: bool = True,
    base: str | None = None,
    accept_loosening: bool = False,
    cache: bool = True,
) -> Report:
    """As `run_check`, and with its verdict; adds the rulers' disagreements."""
    report = run_check(
        directory,
        policy=policy,
        strict=strict,
        waivers=waivers,
        base=base,
        accept_loosening=accept_loosening,
        cache=cache,
    )
    pass_mark = load_policy(Path(directory), file=policy).settings.controls.pass_mark
    report.disagreements = disagreements_among(report.scores, pass_mark)
    return report
