"""Runs the gates that a policy configures, as one report."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.cache import caching
from evalproctor.audit.inventory import Inventory
from evalproctor.audit.runner import audit_project
from evalproctor.benchmark.model import Benchmark
from evalproctor.certificates.claims.api import claims_of_project
from evalproctor.certificates.store import Verified
from evalproctor.certificates.verify import verify_project
from evalproctor.check.adoption.headlines import baselined_headlines
from evalproctor.core.arguments import require_folder
from evalproctor.core.errors import UsageError
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import POLICY_NAME, load_policy
from evalproctor.core.report import Report
from evalproctor.gates.cleanroom import cleanroom_of_project
from evalproctor.gates.holdout.status import holdouts_of_project
from evalproctor.gates.ratchet.project import ratchets_of_project


@dataclass(frozen=True)
class Request:
    policy: Policy
    waivers: bool
    benchmarks: list[Benchmark]
    inventory: Inventory | None
    verified: Verified = field(default_factory=Verified)
    """Filled in by `verify`, for `claims`."""


# A gate gives None when the policy does not configure it. Every policy configures the audit.
_GATES: tuple[Callable[[Request], Report | None], ...] = (
    lambda request: audit_project(
        request.policy, request.benchmarks, waivers=request.waivers, inventory=request.inventory
    ),
    lambda request: cleanroom_of_project(request.policy, waivers=request.waivers),
    lambda request: holdouts_of_project(request.policy),
    lambda request: ratchets_of_project(request.policy),
    lambda request: verify_project(request.policy, request.benchmarks, request.verified),
    lambda request: baselined_headlines(request.policy) if request.waivers else None,
    lambda request: claims_of_project(request.policy, waivers=request.waivers, verified=request.verified),
)


def run_check(
    directory: str | os.PathLike[str] = ".",
    *,
    policy: str | os.PathLike[str] | None = None,
    strict: bool = False,
    waivers: bool = True,
    base: str | None = None,
    accept_loosening: bool = False,
    cache: bool = True,
) -> Report:
    """Runs whatever the policy of `directory` configures. Raises `UsageError` if it has none.

    With `base`, a git ref, the working tree is judged by the policy at that ref, and each loosening is an
    error. With `accept_loosening` too, it is judged by its own, and each loosening is listed as waived.
    """
    if accept_loosening and base is None:
        raise UsageError("--accept-loosening needs --base")
    require_folder(directory)
    loaded = load_policy(Path(directory), file=policy, need_datasets=True)

    def gates(chosen: Policy, benchmarks: list[Benchmark] | None, inventory: Inventory | None) -> Report:
        if chosen.file is None:
            raise UsageError(
                "no policy was found",
                advice=f"write `{POLICY_NAME}`, or run `evalproctor audit`, which needs none",
                path=os.fspath(directory),
            )
        return _run_gates(Request(chosen, waivers, benchmarks or load_benchmarks(chosen), inventory), strict)

    folder = Path(directory).resolve()
    with caching([loaded.root, folder], enabled=cache):
        if base is None:
            return gates(loaded, None, None)
        from evalproctor.check.guard.api import guarded

        return guarded(folder, loaded, gates, ref=base, accept=accept_loosening, is_named=policy is not None)


def _run_gates(request: Request, strict: bool) -> Report:
    reports = [report for gate in _GATES if (report := gate(request))]
    coverage: dict[str, int] = {}
    for report in reports:
        coverage |= report.coverage  # Not summed: two gates may see the same certificates.
    return Report(
        findings=[finding for report in reports for finding in report.findings],
        unchecked=[gap for report in reports for gap in report.unchecked],
        waived=[waived for report in reports for waived in report.waived],
        scores=[score for report in reports for score in report.scores],
        cleanroom=next((report.cleanroom for report in reports if report.cleanroom), None),
        holdouts=[holdout for report in reports for holdout in report.holdouts],
        ratchets=[held for report in reports for held in report.ratchets],
        claims=[claim for report in reports for claim in report.claims],
        coverage=coverage,
        strict=strict or request.policy.settings.strict,
        has_verdict=all(report.has_verdict for report in reports),
    )
