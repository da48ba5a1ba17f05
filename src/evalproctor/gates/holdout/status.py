"""`holdout status`, and the holdouts' part of `check`. Neither needs a key or spends a question."""

from collections.abc import Iterator
from pathlib import Path

from evalproctor.core.arguments import require_folder
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding
from evalproctor.core.holdout import Holdout
from evalproctor.core.paths import PathName, member, relative
from evalproctor.core.policy import Policy
from evalproctor.core.report import Report
from evalproctor.gates.holdout.entries import answered
from evalproctor.gates.holdout.ledger import read_ledger
from evalproctor.gates.holdout.terms import VAULT_FILE
from evalproctor.gates.holdout.vault import Key, load_key


def run_holdout_status(folder: PathName, *, key: PathName | None = None) -> Report:
    """The budget, and the latest answer. `key` is only for a head that lies beside a key file of your own.

    Raises `InputError` for a ledger that is missing, damaged or behind its head.
    """
    place = holdout_folder(folder)
    standing = _standing(place, None if key is None else load_key(place, key))
    return Report(holdouts=[standing], findings=list(cautions(standing)), coverage={"holdouts": 1})


def holdouts_of_project(policy: Policy) -> Report | None:
    """None when the policy names no holdout."""
    if not (paths := dict.fromkeys(policy.settings.holdout.paths)):
        return None
    report = Report(coverage={"holdouts": len(paths)})
    for folder in (policy.root / path for path in paths):
        try:
            standing = _standing(folder, None)
        except InputError as error:
            path = error.path or relative(folder)
            report.findings.append(
                Finding(
                    rule="holdout-ledger",
                    severity="error",
                    message=error.message,
                    path=path,
                    help=error.advice,
                )
            )
        else:
            report.holdouts.append(standing)
            report.findings += cautions(standing)
    return report


def holdout_folder(folder: PathName) -> Path:
    require_folder(folder, advice="name the --out of `holdout split`")
    return Path(folder)


def _standing(folder: Path, key: Key | None) -> Holdout:
    ledger = read_ledger(folder, key)
    if not member(folder, VAULT_FILE).is_file():
        raise InputError("is missing", advice="restore it from git", path=relative(folder / VAULT_FILE))
    return ledger.standing(next(reversed(answered(ledger.entries)), None))


def cautions(holdout: Holdout) -> Iterator[Finding]:
    """What weakens a holdout's claim."""
    messages = [f"the holdout's guarantee is void: {reason}" for reason in holdout.voided]
    if holdout.earlier_splits:
        messages.append(
            f"some of its cases were split before ({', '.join(holdout.earlier_splits)}), "
            "so they may have been seen, and asked about under another budget"
        )
    for message in messages:
        advice = "for a claim that holds, split cases that were never used"
        yield Finding(
            rule="holdout-guarantee", severity="warning", message=message, path=holdout.path, help=advice
        )
