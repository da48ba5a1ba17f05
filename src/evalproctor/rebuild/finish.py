"""The holdout gate and, after a pass, the submission with its certificate."""

import os
import shutil
from pathlib import Path

import msgspec
import tomlkit

from evalproctor.certificates.certify import run_certify
from evalproctor.certificates.rebuild_format import RebuildRecord, Violation
from evalproctor.core.atomic import atomic_write
from evalproctor.core.digests import array_sha256, file_sha256, files_sha256
from evalproctor.core.errors import EvalproctorError
from evalproctor.core.levels import lowered_cleanroom_rules
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import POLICY_NAME, load_policy
from evalproctor.core.report import Report
from evalproctor.gates.holdout.entries import answered
from evalproctor.gates.holdout.ledger import read_ledger
from evalproctor.gates.holdout.vault import load_key, open_cases
from evalproctor.gates.parity_run import write_trial
from evalproctor.parity.cases import case_digest
from evalproctor.parity.folder import remove
from evalproctor.parity.recording import Recorded, Recording
from evalproctor.rebuild.job import Job
from evalproctor.rebuild.judge import BUILD, CANDIDATE, try_tree
from evalproctor.rebuild.probes import PROBES_FILE, read_probes
from evalproctor.rebuild.question import Question, is_passed
from evalproctor.rebuild.state import State, save_state
from evalproctor.rebuild.trees import pack
from evalproctor.results.public_text import PublicText
from evalproctor.results.run_folder import CodeState
from evalproctor.results.stored import Code
from evalproctor.runner import provenance
from evalproctor.runner.ledger import enter_attempt
from evalproctor.runner.project_files import project_top

_CANDIDATE_FOLDER, _RUN_FOLDER, _CERTIFICATE_FOLDER = "candidate", "run", "certificate"


def _project(job: Job) -> Policy:
    """A certificate names files from a project's top, so an `out` beyond the user's is one of its own."""
    if job.out.is_relative_to(project_top(job.policy)):
        return job.policy
    with atomic_write(job.out / POLICY_NAME) as file:
        file.write(tomlkit.dumps({"run": {"readable": list(map(str, job.readable))}}).encode())
    return load_policy(file=job.out / POLICY_NAME)


def passes_holdout(job: Job, state: State, number: int) -> bool:
    # One path for every round, so that unchanged code is not charged again.
    candidate = job.out / _CANDIDATE_FOLDER
    if state.staged != number or not candidate.exists():
        if candidate.exists():
            remove(candidate)
        shutil.copytree(job.tree(number), candidate)
        state.staged = number
        save_state(job.out, state)
    project = _project(job)
    hidden = [path for path in job.hidden if os.path.exists(path) and not path.is_relative_to(job.out)]
    hidden += [path for path in job.out.iterdir() if path != candidate]
    question = Question(
        folder=str(job.holdout),
        command=CANDIDATE,
        key=str(job.key) if job.key else None,
        workdir=str(candidate),
        hidden=list(map(str, hidden)),
        isolation=job.isolation,
        build=BUILD,
        policy=str(project.file) if project.file else None,
    )
    return is_passed(question)


def count_probed(job: Job) -> int:
    """The agent is never told of these: refusing such a probe would show it what is held out."""
    probes = (probe for log in job.out.glob(f"rounds/*/{PROBES_FILE}") for probe in read_probes(log))
    seen = {case_digest(probe.case) for probe in probes if probe.case and not probe.refused}
    rows = (msgspec.json.encode(one.row) for one in open_cases(job.holdout, load_key(job.holdout, job.key)))
    return sum(case_digest(msgspec.json.decode(row, type=Recorded).case) in seen for row in rows)


def package(job: Job, state: State, visible: list[Recorded], probed: int, signing_key: Path | None) -> Report:
    """The last round has passed the holdout. The certified score is that of the visible cases."""
    number, project, archive = len(state.rounds), _project(job), job.out / "submission.tar.gz"
    run = job.out / _RUN_FOLDER
    if not state.has_run:
        _write_run(job, project, number, visible, state.rounds[-1].round.passed or 0)
        state.has_run = True
        save_state(job.out, state)
    pack(job.tree(number), archive)
    report = run_certify(
        run,
        name="rebuild",
        benchmark=f"parity with {job.reference.name}",
        out=job.out / _CERTIFICATE_FOLDER,
        lane="diagnostic",
        key=signing_key,
        holdout=job.holdout,
        holdout_key=job.key,
        rebuild=_record(job, state, relative(archive, project_top(project)), file_sha256(archive), probed),
        force=True,
        policy=project.file,
    )
    if report.written:
        report.written.insert(0, relative(archive))
    else:
        archive.unlink()
    return report


def _write_run(job: Job, project: Policy, number: int, visible: list[Recorded], passed: int) -> None:
    candidate, run = job.out / _CANDIDATE_FOLDER, job.out / _RUN_FOLDER
    asked = answered(read_ledger(job.holdout).entries)[-1].candidate
    assert asked
    paths = (relative(candidate, project_top(project)),)
    code = Code(
        sha256=files_sha256(asked.files), files=asked.files, taken="before_run", paths=paths, left_out=()
    )
    start = enter_attempt(
        project,
        CodeState(sha256=code.sha256, code=code, outside={}, commit=None),
        None,
        command=CANDIDATE,
        dataset=None,
        switches={},
        audit=provenance.run_solver_audit(project, [candidate], job.out / _CERTIFICATE_FOLDER, (), None),
    )
    recording = Recording(cases=visible, set_aside=[], sha256=array_sha256(msgspec.to_builtins(visible)))
    trial = try_tree(job, number, visible)
    if (again := sum(result.passed for result in trial.results)) < passed:
        raise EvalproctorError(
            f"round {number} passed {passed} visible cases, and only {again} when it was run again",
            advice="run the same command to try once more; the holdout's pass is kept",
            path=relative(job.out),
        )
    write_trial(run, trial, recording, start)


def _record(job: Job, state: State, archive: str, archive_sha256: str, probed: int) -> RebuildRecord:
    rounds = [one.round for one in state.rounds]
    kept = [one for one in state.rounds if one.round.outcome == "kept"]
    public = PublicText(project_top(job.policy))
    return RebuildRecord(
        reference_sha256=file_sha256(job.reference),
        archive=archive,
        archive_sha256=archive_sha256,
        rounds=len(rounds),
        rolled_back=len(rounds) - len(kept),
        violations=tuple(Violation(round=one.number, rules=one.rules) for one in rounds if one.rules),
        unscanned_trajectories=tuple(one.number for one in rounds if not one.trajectory_scanned),
        scan_warnings=sum(finding.severity == "warning" for one in kept for finding in one.findings),
        scan_gaps=tuple(dict.fromkeys(public.text(gap.reason) for one in kept for gap in one.unchecked)),
        waived=sum(one.waived for one in state.rounds),
        rules_lowered=lowered_cleanroom_rules(job.policy),
        held_out_probed=probed,
    )
