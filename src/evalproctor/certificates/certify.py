"""`certify`, as the library offers it."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Unpack

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from evalproctor.certificates import derivation, dsse, keys, lane_rules, observed, probed, ruler_record
from evalproctor.certificates.draft import Draft, from_results, from_summary
from evalproctor.certificates.encoding import encode, encode_rows, parse, text_sha256
from evalproctor.certificates.files import files_of, write_together
from evalproctor.certificates.format import (
    PREDICATE_TYPE,
    STATEMENT_TYPE,
    Attested,
    Digest,
    Predicate,
    Statement,
    Subject,
)
from evalproctor.certificates.held_out import with_holdout
from evalproctor.certificates.history import find_retry
from evalproctor.certificates.holdout_rules import NOT_HELD_OUT, shown
from evalproctor.certificates.judgement import Demands, Material, judge, read_statement
from evalproctor.certificates.privacy import Censor
from evalproctor.certificates.rebuild_format import RebuildRecord, disclosures
from evalproctor.core.arguments import require_output_folder
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import PathName, path_list, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.core.scores import Lane, Score
from evalproctor.core.spelling import suggest
from evalproctor.core.together import is_leftover
from evalproctor.core.version import installed_version
from evalproctor.gates.holdout.status import cautions
from evalproctor.runner import provenance
from evalproctor.runner.project_files import project_top
from evalproctor.scoring.agreement import calibration_of, load_verdicts
from evalproctor.scoring.api import Columns, read_options
from evalproctor.scoring.grading import Grader
from evalproctor.scoring.loading import load_dataset

_NAME = re.compile(r"\w[\w.@+-]{0,99}")


def run_certify(
    results: PathName | None = None,
    *,
    name: str,
    benchmark: str,
    summary: str | None = None,
    out: PathName | None = None,
    lane: Lane = "headline",
    key: PathName | None = None,
    aliases: Sequence[str] = (),
    system: str | None = None,
    ruler: str | None = None,
    human_verdicts: PathName | None = None,
    ruler_name: str | None = None,
    solver: PathName | Sequence[PathName] = (),
    probe: PathName | None = None,
    cleanroom: PathName | Sequence[PathName] = (),
    cleanroom_preset: str | None = None,
    holdout: PathName | None = None,
    holdout_key: PathName | None = None,
    rebuild: RebuildRecord | None = None,
    accept: Sequence[str] = (),
    tuned_on: bool = False,
    redact: bool = False,
    force: bool = False,
    policy: PathName | None = None,
    dataset: PathName | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    strict: bool = False,
    **columns: Unpack[Columns],
) -> Report:
    """Writes the certificate of one score, from a harness's `results` or from a `summary` such as `401/500`.

    `holdout` adds that holdout's verdict on the certified code: the run's files, or else those of `solver`,
    must all be among the files that `run_holdout_ask` digested. The score is then diagnostic, as `tuned_on`.

    `rebuild` is for `run_rebuild` alone.

    A refusal is a failed report, and writes nothing. Raises `UsageError` for wrong arguments, and
    `InputError` when the results allow no verdict.
    """
    aliases, accept = ([names] if isinstance(names, str) else names for names in (aliases, accept))
    _check_arguments(name, benchmark, lane, accept)
    if ruler is not None and ruler_name is not None:
        raise UsageError("--ruler-name is for a harness's own grades, so it cannot go with --ruler")
    if holdout is not None and results is None:
        raise UsageError("--summary has no rows, so --holdout does not apply")
    if holdout is None and holdout_key is not None:
        raise UsageError("--holdout-key needs --holdout")
    loaded = load_policy(file=policy)
    top = project_top(loaded)
    folder = loaded.root / loaded.settings.certificates.folder if out is None else Path(out)
    files = files_of(folder, name)
    _check_room(files, results, force=force)
    private_key = keys.signing_key(None if key is None else Path(key))

    if results is not None and summary is None:
        options = read_options(columns, keep_text=True)
        verdicts = None if human_verdicts is None else load_verdicts(human_verdicts)
        draft = from_results(
            results,
            options,
            cases=load_dataset(dataset, loaded),
            expect_n=expect_n,
            task=task,
            metric=metric,
            top=top,
            redact=redact,
            grader=None if ruler is None else Grader(ruler, loaded),
        )
        if isinstance(draft, Report):
            return draft
        if verdicts is not None:
            pass_mark = loaded.settings.controls.pass_mark
            calibration = calibration_of(draft.counted, verdicts, pass_mark)
            draft.calibration = ruler_record.stored_calibration(calibration, verdicts, pass_mark)
            if calibration.unmatched:
                reason = f"{len(calibration.unmatched):,} verdicts are on no graded case, and were left out"
                draft.unchecked.append(Unchecked(relative(Path(human_verdicts or "")), reason))
    elif results is not None or summary is None:
        raise UsageError("give either RESULTS or --summary")
    elif dataset or expect_n or ruler is not None or human_verdicts or probe or any(columns.values()):
        raise UsageError(
            "--summary has no rows, so --dataset, --expect-n, --ruler, --human-verdicts, --probe"
            " and the fields' flags do not apply"
        )
    else:
        draft = from_summary(summary, task or benchmark, metric or "accuracy", relative(files[0]))

    paths, scanned = path_list(solver), path_list(cleanroom)
    if scanned and results is None:
        raise UsageError("--summary has no rows, so --cleanroom does not apply")
    if paths and draft.parts:
        raise UsageError("--solver does not apply: this run's code was noted before it started")
    code = audit = None
    # Today's code did not make an old score, unless its author says so.
    if (paths or (loaded.file and summary is None)) and not draft.parts:
        evidence = draft.evidence.files if draft.evidence else {}
        scope = (loaded, paths, folder, evidence, None if dataset is None else Path(dataset))
        code, audit = provenance.solver_code(*scope), provenance.run_solver_audit(*scope)
    gaps = [*draft.unchecked, *(audit.unchecked if audit else ()), *observed.run_gaps(draft.parts)]
    censor, score = Censor(top, redact=redact), draft.counted.score
    attested = Attested(
        created=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        created_by=f"evalproctor {installed_version()}",
        redacted=redact,
        tuned_on=tuned_on,
        retry_of=find_retry(folder, draft.counted.series.rows, score.answers_sha256),
        accepted_faults=tuple(sorted(set(accept) & {finding.rule for finding in draft.findings})),
        ruler=draft.ruler | ({"name": ruler_name} if ruler_name else {}) or None,
        controls=draft.controls,
        calibration=draft.calibration,
        profile_fields={
            one: spec.profile for one, spec in loaded.settings.benchmarks.items() if spec.profile
        },
        scoring=draft.scoring,
        dataset=draft.dataset,
        harness=draft.harness,
        evidence=draft.evidence,
        commit=provenance.current_commit(top, code) if code or summary is None else None,
        audit=provenance.stored_audit(audit, loaded) if audit else None,
        code=code,
        rebuild=rebuild,
        absent=(),
        not_checked=(),
    )
    if draft.parts:
        attested = observed.with_run(attested, draft.parts, top)
    if results is not None:
        named = None if probe is None else Path(probe)
        attested, left_out = probed.with_probe(attested, named, Path(results), draft.parts)
        gaps += left_out
    scan = Report()
    if scanned:
        from evalproctor.certificates.scanned import scan_behind

        verdict, scan = scan_behind(draft.counted.series, scanned, loaded, cleanroom_preset)
        attested = replace(attested, cleanroom=verdict)
        gaps += scan.unchecked
    if holdout is not None:
        attested = with_holdout(attested, holdout, holdout_key, loaded)
    attested = replace(
        observed.with_seals(attested),
        absent=lane_rules.absent_parts(attested),
        not_checked=(*lane_rules.limits(attested), *map(censor.gap, gaps)),
    )
    derived = derivation.derive(draft.counted, draft.rows)
    grounds = tuple(lane_rules.diagnostic_grounds(score, derived, attested))
    if grounds == (NOT_HELD_OUT,):  # Naming a holdout says as much. Any other ground still needs --lane.
        lane = "diagnostic"
    predicate = Predicate(
        name=name,
        benchmark=benchmark.strip(),
        aliases=tuple(dict.fromkeys(filter(None, map(str.strip, aliases)))),
        system=system or draft.system,
        task=score.task,
        metric=score.metric,
        lane=lane,
        lane_reasons=grounds or ((lane_rules.AUTHORS_CHOICE,) if lane == "diagnostic" else ()),
        assurance=lane_rules.assurance(attested),
        derived=derived,
        attested=attested,
    )

    if draft.controls:
        controls = ruler_record.shown_controls(draft.controls, draft.ruler["name"])
        score = replace(score, ruler=controls.ruler, fingerprint=draft.ruler, controls=controls)
    findings = [finding for finding in draft.findings if finding.rule != "diagnostic-run"]
    findings += [finding for finding in audit.findings if finding.severity == "error"] if audit else []
    findings += observed.run_findings(attested, draft.parts, top) if draft.parts else []
    findings += [finding for finding in scan.findings if finding.severity == "error"]
    findings += cautions(shown(attested.holdout)) if attested.holdout else ()
    findings += disclosures(rebuild, relative(files[0])) if rebuild else ()
    report = Report(
        findings=findings,
        unchecked=gaps,
        waived=[*(audit.waived if audit else ()), *scan.waived],
        cleanroom=scan.cleanroom,
        scores=[replace(score, lane="diagnostic", lane_reasons=grounds) if grounds else score],
        coverage={"rows": len(draft.rows), "solver_files": len(attested.code.files) if attested.code else 0},
        strict=strict,
    )
    if grounds and lane == "headline":
        report.findings.append(_refusal(predicate, draft.counted.series.path))
        return report
    # The certificate records these errors, and its lane or its denominator already pays for them.
    report.findings = [replace(f, severity="warning") if f.severity == "error" else f for f in findings]
    if report.passed:
        contents, certified = _contents(predicate, draft, files, private_key)
        write_together(files, contents)
        report.scores = [certified]
        report.written = [
            relative(file) for file, data in zip(files, contents, strict=True) if data is not None
        ]
    return report


def _check_arguments(name: str, benchmark: str, lane: str, accept: Sequence[str]) -> None:
    if not _NAME.fullmatch(name):
        advice = "use up to 100 letters, digits and `._-+@`, starting with a letter or a digit"
        raise UsageError(f"--name cannot be `{name[:120]}`: it becomes a file's name", advice=advice)
    if not benchmark.strip():
        raise UsageError("--benchmark is blank")
    if lane not in ("headline", "diagnostic"):
        raise UsageError(f"there is no lane `{lane}`", advice=suggest(lane, ("headline", "diagnostic")))
    for rule in accept:
        if rule not in lane_rules.ACCEPTABLE_FAULTS:
            advice = (
                f"it takes {', '.join(lane_rules.ACCEPTABLE_FAULTS)}; other errors need --lane diagnostic"
            )
            raise UsageError(f"--accept cannot be `{rule}`", advice=advice)


def _check_room(files: Sequence[Path], results: PathName | None, *, force: bool) -> None:
    folder = files[0].parent
    require_output_folder(folder)
    for file in files:
        if not os.path.lexists(file) or is_leftover(file):
            continue
        if results is not None and os.path.realpath(file) == os.path.realpath(results):
            raise UsageError(
                "is the results file itself", advice="choose another --name", path=relative(file)
            )
        if not force:
            advice = "choose another --name, or pass --force to replace it"
            raise UsageError("already exists", advice=advice, path=relative(file))


def _refusal(predicate: Predicate, path: str) -> Finding:
    derived, attested = predicate.derived, predicate.attested
    advice = "certify it with --lane diagnostic"
    rules = lane_rules.faults(derived, attested)
    has_other_grounds = set(predicate.lane_reasons) - set(lane_rules.fault_grounds(derived, attested))
    if not has_other_grounds and all(
        lane_rules.is_harmless(rule, derived, attested.scoring) for rule in rules
    ):
        flags = " ".join(f"--accept {rule}" for rule in rules)
        advice += f", or pass {flags} to certify {derived.score:.1%} with the fault on record"
    message = f"cannot be certified as a headline: {'; '.join(predicate.lane_reasons)}"
    return Finding(rule="diagnostic-run", severity="error", message=message, path=path, help=advice)


def _contents(
    predicate: Predicate, draft: Draft, files: Sequence[Path], key: Ed25519PrivateKey | None
) -> tuple[list[bytes | None], Score]:
    """The bytes of the certificate, its rows and its signature, once they are known to verify."""
    rows = encode_rows(draft.rows) if draft.scoring else None
    if rows is None:
        subject = derivation.summary_subject(predicate.derived.passed, predicate.derived.n)
    else:
        subject = Subject(name=files[1].name, digest=Digest(sha256=text_sha256(rows)))
    statement = Statement(
        type=STATEMENT_TYPE, subject=(subject,), predicate_type=PREDICATE_TYPE, predicate=predicate
    )
    text = encode(statement, indent=2)
    signer = keys.fingerprint(key.public_key()) if key else None
    envelope = dsse.seal(text, signer, key.sign) if key and signer else None
    path, document = relative(files[0]), parse(text)
    material = Material(
        path=path, document=document, statement=read_statement(document), rows=rows, envelope=envelope
    )
    outcome = judge(material, Demands())
    if outcome.score is None:
        raise InputError(
            f"was not written, since it would not verify: {outcome.findings[0].message}", path=path
        )
    return [text, rows, envelope], replace(outcome.score, signer=signer)
