"""Verifies certificates and manifests where they lie: it gathers what `judgement` needs."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from evalproctor.benchmark.model import Dataset
from evalproctor.certificates.backing import Backing, Figure
from evalproctor.certificates.files import (
    documents_in,
    load_document,
    load_envelope,
    load_rows,
    statements_in,
)
from evalproctor.certificates.format import Predicate, Statement
from evalproctor.certificates.holdout_format import HoldoutVerdict
from evalproctor.certificates.judgement import (
    INVALID,
    SIGNATURE,
    STALE,
    Demands,
    Judgement,
    Material,
    judge,
    read_statement,
)
from evalproctor.certificates.keys import trusted_keys
from evalproctor.certificates.lane_rules import could_retry
from evalproctor.certificates.legacy.manifest import is_manifest, read_manifest
from evalproctor.certificates.regrade_check import ruler_kind
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import is_inside, relative
from evalproctor.core.policy import Policy
from evalproctor.core.scores import Score
from evalproctor.gates.holdout.ledger import Ledger, read_chain
from evalproctor.gates.holdout.terms import TERMS_FILE, read_terms
from evalproctor.results.run_folder import Entry
from evalproctor.results.stored import ROWS_SUFFIX, SIGNATURE_SUFFIX, Fingerprint
from evalproctor.runner.ledger_file import read_ledger
from evalproctor.runner.project_files import digests_of, project_top, solver_files
from evalproctor.stats.intervals import wilson


class Verified(Struct, kw_only=True):
    """What some certificates come to. One that fails gives no backing and no score."""

    backings: list[Backing] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    count: int = 0


class Verifier(Struct, frozen=True, kw_only=True):
    demands: Demands
    project: Policy | None = None
    """Where the solver's files are. Without it, nobody looks at them."""
    find_dataset: Callable[[Fingerprint], Dataset | None] | None = None
    within: Path | None = None
    """A folder that a manifest's evidence may not leave, whatever checkout lies around it."""


def read_backings(
    folder: Path, policy: Policy | None = None
) -> tuple[list[Backing], list[Finding], list[Unchecked]]:
    """Every certificate and manifest in a folder, verified under the policy's trusted keys.

    Freshness and datasets are left to `verify`: a certificate backs a figure for its own commit.
    """
    trusted = trusted_keys(policy.settings.certificates.trust, policy.root) if policy else {}
    verified = Verified()
    verify_path(folder, Verifier(demands=Demands(trusted=trusted, wants_dataset=False)), verified)
    return verified.backings, verified.findings, verified.unchecked


def verify_path(path: Path, verifier: Verifier, into: Verified) -> None:
    """Adds a certificate, or all that lie directly in a folder."""
    neighbours = statements_in(path if path.is_dir() else path.parent)
    for file in documents_in(path) if path.is_dir() else [path]:
        outcome = Judgement(path=relative(file))
        try:
            document = load_document(file)
            if _is_statement(document, file):
                outcome = _verify_statement(file, document, neighbours, verifier, into)
            elif isinstance(document, dict) and is_manifest(document):
                _verify_manifest(file, document, verifier, outcome, into)
            elif file == path:
                outcome.report(INVALID, "is neither a certificate nor a claim manifest")
            else:
                into.unchecked.append(
                    Unchecked(outcome.path, "is neither a certificate nor a claim manifest")
                )
                continue
        except InputError as error:
            outcome.report(INVALID, f"{error.path} {error.message}" if error.path else error.message)
        except RecursionError:
            outcome.report(INVALID, "is nested too deeply")
        into.count += 1
        into.findings += outcome.findings
        into.unchecked += outcome.unchecked


def _is_statement(document: object, file: Path) -> bool:
    """A damaged certificate must fail, and not be passed over as some other file."""
    has_marks = isinstance(document, dict) and bool(document.keys() & {"_type", "predicateType", "predicate"})
    return has_marks or any(os.path.lexists(file.with_suffix(end)) for end in (ROWS_SUFFIX, SIGNATURE_SUFFIX))


def _verify_statement(
    file: Path, document: object, neighbours: Mapping[Path, Statement], verifier: Verifier, into: Verified
) -> Judgement:
    statement, demands = read_statement(document), verifier.demands
    attested = statement.predicate.attested
    material = Material(
        path=relative(file),
        document=document,
        statement=statement,
        rows=load_rows(file, statement),
        envelope=load_envelope(file),
        earlier=_earlier_rows(statement.predicate, neighbours),
    )
    if project := verifier.project:
        top, evidence = project_top(project), attested.evidence.files if attested.evidence else {}
        material = replace(material, evidence=digests_of(evidence, top))
        if attested.run:
            material = replace(material, ledger=_ledger_for(file, attested.run.entries, top))
        if attested.holdout:
            material = replace(material, holdout_ledger=_holdout_ledger(attested.holdout, top))
        if code := attested.code:
            names = solver_files(project, code.paths, file.parent, {*evidence, *code.left_out})
            material = replace(material, code=digests_of({*names, *code.files}, top))
    if attested.dataset and verifier.find_dataset and not demands.dataset:
        demands = replace(demands, dataset=verifier.find_dataset(attested.dataset))
    outcome = judge(material, demands)
    if outcome.score:
        into.scores.append(outcome.score)
        into.backings.append(_backing(material.path, statement.predicate, outcome.score))
    return outcome


def _ledger_for(file: Path, own: Sequence[Entry], top: Path) -> list[Entry] | None:
    """A stranger's certificate that lies outside the project is not held to the project's ledger."""
    ledger = read_ledger(top)
    return ledger if is_inside(file.parent, top) or not set(own).isdisjoint(ledger or ()) else None


def _holdout_ledger(stated: HoldoutVerdict, top: Path) -> Ledger | None:
    """None unless this very holdout still lies where the certificate says."""
    folder = top / stated.path
    if not (os.path.isfile(folder / TERMS_FILE) and is_inside(folder, top)):
        return None
    return read_chain(folder) if read_terms(folder).id == stated.id else None


def _earlier_rows(predicate: Predicate, neighbours: Mapping[Path, Statement]) -> dict[str, bytes]:
    rows = {}
    for file, other in neighbours.items():
        if predicate.lane == "headline" and could_retry(predicate, other.predicate):
            with suppress(InputError):
                rows[other.predicate.name] = load_rows(file, other) or b""
    return rows


def _backing(path: str, predicate: Predicate, score: Score) -> Backing:
    return Backing(
        path=path,
        name=predicate.name,
        benchmark=predicate.benchmark,
        aliases=predicate.aliases,
        system=predicate.system,
        metric=predicate.metric,
        ruler=score.ruler,
        ruler_kind=ruler_kind(predicate.attested),
        lane=score.lane,
        lane_reasons=score.lane_reasons,
        assurance=predicate.assurance,
        figure=Figure(score=score.score, passed=score.passed, n=score.n, interval=score.interval),
        slices=tuple(
            (part.name, Figure(score=part.score, passed=part.passed, n=part.n, interval=part.interval))
            for part in score.groups
        ),
        answers_sha256=score.answers_sha256,
        tuned_on=predicate.attested.tuned_on,
    )


def _verify_manifest(
    file: Path, document: dict[str, object], verifier: Verifier, outcome: Judgement, into: Verified
) -> None:
    demands = verifier.demands
    prints = demands.dataset.fingerprints if demands.dataset else None
    backings, findings, unchecked = read_manifest(file, document, prints, verifier.within)
    outcome.findings += findings
    outcome.unchecked += unchecked
    if demands.trusted:
        outcome.report(SIGNATURE, "is a manifest, which cannot be signed; replace it by `certify --summary`")
    if demands.require_fresh:
        outcome.report(STALE, "has no digest of the solver's files, so it cannot be shown to be fresh")
    # The manifest's reader has already left out each of its claims that breaks a rule.
    if not demands.trusted and not demands.require_fresh:
        into.backings += backings
        into.scores += filter(None, map(_manifest_score, backings))


def _manifest_score(backing: Backing) -> Score | None:
    figure = backing.figure
    if not figure.n:
        return None
    return Score(
        task=backing.name,
        metric=backing.metric,
        n=figure.n,
        passed=round(figure.score * figure.n) if figure.passed is None else figure.passed,
        ungraded=0,
        missing=0,
        score=figure.score,
        interval=figure.interval or wilson(figure.score, figure.n),
        bounds=(figure.score, figure.score),
        lane=backing.lane,
        lane_reasons=backing.lane_reasons,
        certificate=backing.path,
        benchmark=backing.benchmark,
        assurance=backing.assurance,
        ruler=backing.ruler,
    )
