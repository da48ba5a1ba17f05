"""Turns "we did not cheat on this benchmark" into a CI check.

The names in `__all__` are the whole public API. Each is imported when first used, so the command starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalproctor.audit.api import run_audit
    from evalproctor.benchmark.describe import show_dataset
    from evalproctor.benchmark.fetch import fetch_dataset
    from evalproctor.benchmark.slim import slim_dataset
    from evalproctor.certificates.certify import run_certify
    from evalproctor.certificates.claims.api import run_claims
    from evalproctor.certificates.verify import run_verify
    from evalproctor.check.adoption.baseline import run_baseline
    from evalproctor.check.adoption.init import run_init
    from evalproctor.check.dossier import run_report
    from evalproctor.check.gates import run_check
    from evalproctor.check.review.api import run_review
    from evalproctor.core.errors import EvalproctorError, InputError, PolicyError, UsageError
    from evalproctor.core.explain import explain
    from evalproctor.core.findings import Finding, TraceStep, Unchecked, Waived
    from evalproctor.core.report import Report
    from evalproctor.gates.blind_run import run_blind
    from evalproctor.gates.cleanroom import run_cleanroom
    from evalproctor.gates.holdout.ask import run_holdout_ask
    from evalproctor.gates.holdout.split import run_holdout_split
    from evalproctor.gates.holdout.status import run_holdout_status
    from evalproctor.gates.parity import run_parity_record, run_parity_test
    from evalproctor.gates.probe import run_probe
    from evalproctor.gates.ratchet.api import run_ratchet
    from evalproctor.output.formats import render
    from evalproctor.rebuild.api import run_rebuild
    from evalproctor.runner.preview import preview_run
    from evalproctor.runner.record import run_record
    from evalproctor.runner.serve import serve
    from evalproctor.scoring.api import run_score
    from evalproctor.scoring.compare import run_compare
    from evalproctor.testing import assert_check_passes

__all__ = [
    "EvalproctorError",
    "Finding",
    "InputError",
    "PolicyError",
    "Report",
    "TraceStep",
    "Unchecked",
    "UsageError",
    "Waived",
    "assert_check_passes",
    "explain",
    "fetch_dataset",
    "preview_run",
    "render",
    "run_audit",
    "run_baseline",
    "run_blind",
    "run_certify",
    "run_check",
    "run_claims",
    "run_cleanroom",
    "run_compare",
    "run_holdout_ask",
    "run_holdout_split",
    "run_holdout_status",
    "run_init",
    "run_parity_record",
    "run_parity_test",
    "run_probe",
    "run_ratchet",
    "run_rebuild",
    "run_record",
    "run_report",
    "run_review",
    "run_score",
    "run_verify",
    "serve",
    "show_dataset",
    "slim_dataset",
]

_HOMES = {
    "audit.api": ("run_audit",),
    "benchmark.describe": ("show_dataset",),
    "benchmark.fetch": ("fetch_dataset",),
    "benchmark.slim": ("slim_dataset",),
    "certificates.certify": ("run_certify",),
    "certificates.verify": ("run_verify",),
    "certificates.claims.api": ("run_claims",),
    "check.adoption.baseline": ("run_baseline",),
    "check.adoption.init": ("run_init",),
    "check.dossier": ("run_report",),
    "check.gates": ("run_check",),
    "check.review.api": ("run_review",),
    "core.errors": ("EvalproctorError", "InputError", "PolicyError", "UsageError"),
    "core.explain": ("explain",),
    "core.findings": ("Finding", "TraceStep", "Unchecked", "Waived"),
    "core.report": ("Report",),
    "gates.blind_run": ("run_blind",),
    "gates.cleanroom": ("run_cleanroom",),
    "gates.holdout.split": ("run_holdout_split",),
    "gates.holdout.ask": ("run_holdout_ask",),
    "gates.holdout.status": ("run_holdout_status",),
    "gates.parity": ("run_parity_record", "run_parity_test"),
    "gates.probe": ("run_probe",),
    "gates.ratchet.api": ("run_ratchet",),
    "output.formats": ("render",),
    "rebuild.api": ("run_rebuild",),
    "runner.preview": ("preview_run",),
    "runner.serve": ("serve",),
    "runner.record": ("run_record",),
    "scoring.api": ("run_score",),
    "scoring.compare": ("run_compare",),
    "testing": ("assert_check_passes",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
