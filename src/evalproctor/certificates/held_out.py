"""Carries a holdout's verdict into a certificate, if it is about the certified code."""

import os
from pathlib import Path

from msgspec.structs import replace

from evalproctor.certificates.format import Attested
from evalproctor.certificates.holdout_rules import is_about, stored_verdict
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.paths import PathName, is_inside, relative
from evalproctor.core.policy import Policy
from evalproctor.gates.holdout.entries import answered
from evalproctor.gates.holdout.ledger import read_ledger
from evalproctor.gates.holdout.status import holdout_folder
from evalproctor.gates.holdout.terms import read_terms
from evalproctor.gates.holdout.vault import KEY_VARIABLE, Key, load_key
from evalproctor.gates.holdout.vault_key import default_key_path
from evalproctor.runner.project_files import project_top, solver_files


def with_holdout(attested: Attested, named: PathName, key: PathName | None, policy: Policy) -> Attested:
    """Takes the latest answer on the certified files. Raises `InputError` if there is none."""
    folder, top, code = holdout_folder(named), project_top(policy), attested.code
    if code is None:
        raise UsageError("--holdout needs the certified code's digest", advice="name the code with --solver")
    ledger = read_ledger(folder, _key_at_hand(folder, key))
    left_out = {*code.left_out, *(attested.evidence.files if attested.evidence else ())}
    today = solver_files(policy, code.paths, top / policy.settings.certificates.folder, left_out)
    added = set(today) - code.files.keys()
    for question in reversed(answered(ledger.entries)):
        # A file that joined the solver after its run could be what passed.
        if question.candidate and is_about(question, attested) and added.isdisjoint(question.candidate.files):
            path = relative(folder.resolve(), top) if is_inside(folder, top) else "(outside the project)"
            return replace(
                attested, tuned_on=True, holdout=stored_verdict(ledger, question, path, code.sha256)
            )
    advice = "run `evalproctor holdout ask` with the code and command that are being certified"
    raise InputError("has no verdict on the certified code", advice=advice, path=relative(folder))


def _key_at_hand(folder: Path, file: PathName | None) -> Key | None:
    is_there = (
        file or os.environ.get(KEY_VARIABLE, "").strip() or default_key_path(read_terms(folder).id).exists()
    )
    return load_key(folder, file) if is_there else None
