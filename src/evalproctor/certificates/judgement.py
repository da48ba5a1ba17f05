"""Decides whether a certificate holds. It takes bytes and digests, and does no I/O.

No figure is believed: the score that it gives is the one that it computed. Lane reasons are prose that a
later release may word differently, so the lane is judged by its grounds and never by their text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from evalproctor.benchmark.model import Dataset
from evalproctor.certificates import derivation, dsse, holdout_rules, lane_rules, ruler_record, run_rules
from evalproctor.certificates.dataset_check import dataset_faults
from evalproctor.certificates.encoding import (
    convert,
    decode_rows,
    differences,
    parse,
    text_sha256,
    unknown_keys,
)
from evalproctor.certificates.format import PREDICATE_TYPE, Attested, Predicate, Retry, Row, Statement
from evalproctor.certificates.rebuild_format import disclosures
from evalproctor.certificates.regrade_check import Caution, Fault, check_ruler
from evalproctor.core.digests import files_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding, Severity, Unchecked
from evalproctor.core.holdout import Holdout
from evalproctor.core.scores import Score
from evalproctor.gates.holdout.ledger import Ledger
from evalproctor.gates.holdout.status import cautions
from evalproctor.results.run_folder import Entry
from evalproctor.results.stored import ROWS_SUFFIX
from evalproctor.runner.provenance import fingerprint_sha256
from evalproctor.scoring.agreement import calibration_of
from evalproctor.scoring.grading import CONTROL_RULE
from evalproctor.scoring.lanes import only_failures_changed
from evalproctor.scoring.tally import Tally

INVALID, SIGNATURE, STALE = "invalid-certificate", "untrusted-certificate", "stale-certificate"
_TOLERANCE = 1e-9
_NAMED = 8
# The low surrogates from DC80 stand for bytes of a name that is not UTF-8.
_UNUSABLE = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")


class Demands(Struct, frozen=True, kw_only=True):
    """What the verifier asks for. Nothing in a certificate can relax it."""

    trusted: Mapping[str, dsse.Verifier] = field(default_factory=dict)
    dataset: Dataset | None = None
    wants_dataset: bool = True
    """Whether a fingerprint or an attempt that was not checked, or grades not given again, are gaps."""
    require_fresh: bool = False


class Material(Struct, frozen=True, kw_only=True):
    """A certificate, and what lies around it."""

    path: str
    document: Any
    statement: Statement
    rows: bytes | None
    envelope: bytes | None
    code: Mapping[str, str] | None = None
    """The digests of the solver's files today; None if nobody looked."""
    evidence: Mapping[str, str] = field(default_factory=dict)
    """The digests of those of the harness's files that are still there."""
    earlier: Mapping[str, bytes] = field(default_factory=dict)
    """The rows of the certificates beside it that it `could_retry`, by name."""
    ledger: Sequence[Entry] | None = None
    """Its project's attempt ledger, if there is one."""
    holdout_ledger: Ledger | None = None


class Judgement(Struct, kw_only=True):
    path: str
    score: Score | None = None
    """Only for a certificate that holds."""
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    def report(self, rule: str, message: str, severity: Severity = "error") -> None:
        self.findings.append(Finding(rule=rule, severity=severity, message=message, path=self.path))

    @property
    def holds(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)


def read_statement(document: object) -> Statement:
    """Raises `InputError` unless it is well formed, and every path in it is safe to open."""
    kind = document.get("predicateType") if isinstance(document, dict) else None
    if isinstance(kind, str) and kind != PREDICATE_TYPE:
        message = f"has the type `{kind[:80]}`, and this release reads only `{PREDICATE_TYPE}`"
        is_ours = kind.startswith(PREDICATE_TYPE.removesuffix("1"))
        raise InputError(f"{message}; upgrade evalproctor" if is_ours else message)
    statement = convert(document, Statement)
    name, attested = statement.predicate.name, statement.predicate.attested
    if "/" in name or not stays_inside(name):
        raise InputError(f"has the name `{name[:80]}`, which leads out of its folder")
    paths = [*attested.evidence.files] if attested.evidence else []
    paths += [*attested.code.files, *attested.code.paths] if attested.code else []
    paths += [attested.holdout.path] if attested.holdout else []
    for path in paths:
        if not stays_inside(path):
            raise InputError(f"names `{path[:80]}`, which leads out of the project")
    return statement


def stays_inside(path: str) -> bool:
    """On every platform."""
    forms = (PurePosixPath(path), PureWindowsPath(path))
    return (
        bool(path)
        and not _UNUSABLE.search(path)
        and not any(form.anchor or ".." in form.parts for form in forms)
    )


def judge(material: Material, demands: Demands) -> Judgement:
    outcome, predicate = Judgement(path=material.path), material.statement.predicate
    signer = _signer(material, demands, outcome)
    try:
        counted, rows = _recount(material)
    except InputError as error:
        outcome.report(INVALID, error.message)
        return outcome
    derived = derivation.derive(counted, rows)
    stated, computed = msgspec.to_builtins(predicate.derived), msgspec.to_builtins(derived)
    for key, claim, truth in list(differences(stated, computed, _TOLERANCE))[:_NAMED]:
        outcome.report(INVALID, f"states `{key}` as {claim!s:.80}, but its evidence gives {truth!s:.80}")
    grounds = list(lane_rules.diagnostic_grounds(counted.score, derived, predicate.attested))
    grounds += _retries(counted, material.earlier)
    for message in (*_lane_faults(predicate, grounds), *_contradictions(predicate)):
        outcome.report(INVALID, message)
    _check_run(material, demands, outcome)
    holdout = _checked_holdout(material, demands, outcome)
    for item in dataset_faults(material.path, predicate.attested.dataset, counted, demands.dataset):
        if isinstance(item, Finding):
            outcome.findings.append(item)
        elif demands.wants_dataset:
            outcome.unchecked.append(item)
    if outcome.holds:
        _check_ruler(predicate, rows, counted, demands, outcome)
    score = _with_ruler_checks(predicate.attested, counted, outcome)
    _check_freshness(material, demands, outcome)
    if unknown := unknown_keys(material.document, material.statement):
        outcome.unchecked.append(Unchecked(material.path, f"this release does not know {_some(unknown)}"))
    if outcome.holds:
        outcome.score = replace(
            score,
            lane=predicate.lane,
            lane_reasons=tuple(dict.fromkeys([*grounds, *predicate.lane_reasons])),
            certificate=material.path,
            benchmark=predicate.benchmark,
            assurance=predicate.assurance,
            signer=signer,
            run=predicate.attested.run and run_rules.observation(predicate.attested.run),
            cleanroom=run_rules.cleanroom_verdict(predicate.attested),
            holdout=holdout,
            probe=run_rules.probe_verdict(predicate.attested),
        )
    return outcome


def _signer(material: Material, demands: Demands, outcome: Judgement) -> str | None:
    if material.envelope is None:
        if demands.trusted:
            outcome.report(SIGNATURE, "is not signed, and a trusted key's signature is required")
        return None
    try:
        envelope = dsse.read_envelope(material.envelope)
        signer = envelope.signer(demands.trusted)
        if demands.trusted and signer is None:
            outcome.report(SIGNATURE, f"was not signed by a trusted key ({_some(list(demands.trusted))})")
            return None
        if envelope.payload_type != dsse.PAYLOAD_TYPE:
            raise InputError("is not for an in-toto Statement")
        signed = parse(envelope.payload)
    except InputError as error:
        outcome.report(SIGNATURE, f"its signature's file {error.message}")
        return None
    if changed := [key or "its top level" for key, _, _ in differences(material.document, signed)]:
        outcome.report(SIGNATURE, f"is not what was signed: it differs at {_some(changed)}")
    elif not demands.trusted:
        reason = "its signature was not checked; pass --trust, or set `certificates.trust` in the policy"
        outcome.unchecked.append(Unchecked(material.path, reason))
    return signer


def _recount(material: Material) -> tuple[Tally, list[Row]]:
    predicate, (subject,) = material.statement.predicate, material.statement.subject
    task, metric, scoring = predicate.task, predicate.metric, predicate.attested.scoring
    if scoring is None:
        passed, n = predicate.derived.passed, predicate.derived.n
        if subject != derivation.summary_subject(passed, n):
            raise InputError(f"has no rows, and its subject is not the summary {passed}/{n}")
        return derivation.summary_tally(task, metric, passed, n, material.path), []
    name = predicate.name + ROWS_SUFFIX
    if subject.name != name:
        raise InputError(f"has the subject `{subject.name[:80]}`, which is not its rows' file, {name}")
    if material.rows is None:
        raise InputError(f"its rows are missing: {name} should lie beside it")
    if text_sha256(material.rows) != subject.digest.sha256:
        raise InputError(f"{name} does not have the digest that the certificate states")
    rows = decode_rows(material.rows)
    return derivation.retally(task, metric, rows, scoring, material.path), rows


def _check_run(material: Material, demands: Demands, outcome: Judgement) -> None:
    attested = material.statement.predicate.attested
    for message in run_rules.contradictions(attested, material.document["predicate"]["attested"]):
        outcome.report(INVALID, message)
    if attested.run is None or not outcome.holds:
        return
    if material.ledger is None:
        if demands.wants_dataset:
            outcome.unchecked.append(
                Unchecked(material.path, "there is no ledger to check its attempt against")
            )
    elif fault := run_rules.ledger_fault(attested.run, material.ledger):
        outcome.report(INVALID, fault)
    elif remark := run_rules.later_attempts(attested.run, material.ledger):
        outcome.report("later-attempt", remark, "note")


def _checked_holdout(material: Material, demands: Demands, outcome: Judgement) -> Holdout | None:
    attested, ledger = material.statement.predicate.attested, material.holdout_ledger
    for message in holdout_rules.contradictions(attested):
        outcome.report(INVALID, message)
    if attested.holdout is None or not outcome.holds:
        return None
    if ledger and (fault := holdout_rules.ledger_fault(attested.holdout, attested, ledger)):
        outcome.report(INVALID, fault)
        return None
    if ledger is None and demands.wants_dataset:
        outcome.unchecked.append(Unchecked(material.path, "its holdout's ledger is not at hand"))
    holdout = holdout_rules.shown(attested.holdout, ledger)
    outcome.findings += [replace(finding, path=material.path) for finding in cautions(holdout)]
    outcome.findings += disclosures(attested.rebuild, material.path) if attested.rebuild else ()
    return holdout


def _check_ruler(
    predicate: Predicate, rows: Sequence[Row], counted: Tally, demands: Demands, outcome: Judgement
) -> None:
    for remark in check_ruler(predicate, rows, counted.series, demands.dataset):
        if isinstance(remark, Fault):
            outcome.report(INVALID, str(remark))
        elif isinstance(remark, Caution):
            outcome.report(CONTROL_RULE, str(remark), "warning")
        elif demands.wants_dataset:
            outcome.unchecked.append(Unchecked(outcome.path, str(remark)))


def _with_ruler_checks(attested: Attested, counted: Tally, outcome: Judgement) -> Score:
    name = (attested.ruler or {}).get("name")
    score = replace(counted.score, ruler=name)
    if attested.controls:
        controls = ruler_record.shown_controls(attested.controls, name or "")
        score = replace(score, fingerprint=attested.ruler, controls=controls)
    if stated := attested.calibration:
        try:
            calibration = calibration_of(replace(counted, score=score), stated.verdicts, stated.pass_mark)
        except InputError as error:
            outcome.report(INVALID, f"its calibration does not hold: {error.message}")
            return score
        again = ruler_record.stored_calibration(calibration, stated.verdicts, stated.pass_mark)
        changed = differences(msgspec.to_builtins(stated), msgspec.to_builtins(again), _TOLERANCE)
        if keys := [key for key, _, _ in changed]:
            outcome.report(INVALID, f"its verdicts and rows do not give its calibration's {_some(keys)}")
        score = replace(score, calibration=calibration)
    return score


def _retries(counted: Tally, earlier: Mapping[str, bytes]) -> Iterator[str]:
    for name, data in earlier.items():
        with suppress(InputError):  # that certificate's own fault
            before = derivation.attempts(decode_rows(data))
            if changed := only_failures_changed(before, counted.series.rows):
                yield lane_rules.retry_ground(Retry(name=name, changed=changed))


def _lane_faults(predicate: Predicate, grounds: Sequence[str]) -> Iterator[str]:
    if predicate.lane == "headline" and (reasons := grounds or predicate.lane_reasons):
        yield f"is in the headline lane, but can only be diagnostic: {'; '.join(reasons)}"
    if predicate.lane == "diagnostic" and not predicate.lane_reasons:
        yield "is diagnostic, and gives no reason"


def _contradictions(predicate: Predicate) -> Iterator[str]:
    attested = predicate.attested
    shown = lane_rules.assurance(attested)
    if predicate.assurance != shown:
        yield f"states the assurance `{predicate.assurance}`, but its evidence shows `{shown}`"
    for name, part in (("evidence", attested.evidence), ("code", attested.code)):
        if part and part.sha256 != files_sha256(part.files):
            yield f"`{name}.sha256` is not the digest of the files that it lists"
    if attested.dataset and attested.dataset.sha256 != fingerprint_sha256(attested.dataset):
        yield "`dataset.sha256` is not the digest of the dataset's fingerprint"
    if attested.audit and (attested.audit.verdict == "failed") != bool(attested.audit.errors):
        yield "its audit's verdict does not follow from the errors that it lists"
    absent = lane_rules.absent_parts(attested)
    if disputed := set(absent) ^ (set(attested.absent) & set(lane_rules.OPTIONAL_PARTS)):
        yield f"`absent` is wrong about {_some(sorted(disputed))}"


def _check_freshness(material: Material, demands: Demands, outcome: Judgement) -> None:
    attested = material.statement.predicate.attested
    severity: Severity = "error" if demands.require_fresh else "note"
    if attested.code and material.code is not None:
        then, now = attested.code.files, material.code
        changes = [
            f"{path} ({'new' if path not in then else 'changed' if path in now else 'gone'})"
            for path in sorted({*then, *now})
            if then.get(path) != now.get(path)
        ]
        if changes:
            since = f"commit {attested.commit.id[:12]}" if attested.commit else "it was certified"
            outcome.report(STALE, f"the solver's files differ since {since}: {_some(changes)}", severity)
    elif demands.require_fresh:
        outcome.report(STALE, "has no digest of the solver's files, so it cannot be shown to be fresh")
    recorded = attested.evidence.files if attested.evidence else {}
    if rewritten := [path for path, digest in material.evidence.items() if recorded.get(path) != digest]:
        outcome.report(STALE, f"the results that it was made from have changed: {_some(rewritten)}", severity)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(name[:120] for name in names[:_NAMED]) + more
