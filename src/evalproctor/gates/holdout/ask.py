"""`holdout ask`, as the library offers it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.core.arguments import require_folder, require_present
from evalproctor.core.errors import EvalproctorError, UsageError
from evalproctor.core.findings import Finding
from evalproctor.core.holdout import Holdout
from evalproctor.core.paths import PathName, is_inside, path_list, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.gates.holdout import entries
from evalproctor.gates.holdout.candidate import describe_candidate, secret_paths
from evalproctor.gates.holdout.examiner import open_examiner
from evalproctor.gates.holdout.job import Job
from evalproctor.gates.holdout.ledger import LEDGER_FILE, Ledger, locked
from evalproctor.gates.holdout.status import cautions, holdout_folder
from evalproctor.gates.holdout.terms import read_terms
from evalproctor.gates.holdout.vault import load_key, open_cases
from evalproctor.stats.holdout import passes


def run_holdout_ask(
    folder: PathName,
    command: Sequence[str],
    *,
    key: PathName | None = None,
    workdir: PathName | None = None,
    hidden: PathName | Sequence[PathName] = (),
    isolation: str | None = None,
    workers: int | None = None,
    build: str | None = None,
    reveal: bool = False,
    policy: PathName | None = None,
) -> Report:
    """Runs a candidate blind on the held-out cases. `Report.holdout` says only whether it passed.

    The candidate's folder is `workdir`, or else the policy's. A question is about the digests of all the
    files there that the candidate can read, of its command and of the policy; `run_certify` accepts the
    verdict for code whose files are among those, unchanged. Files are named from the project's top, so keep
    `workdir` inside the project and certify with `solver=workdir`, or a run that was made there. `build` is
    a shell command that makes a parity candidate, as for `run_parity_test`.

    Raises `UsageError` for wrong arguments, and `EvalproctorError` for a wrong key, a damaged ledger, or a
    holdout that is spent or retired. None of these costs a question.
    """
    if isinstance(command, str) or not command or not command[0]:
        raise UsageError("the candidate's command is missing", advice="end with, say, `-- python solver.py`")
    place, loaded = holdout_folder(folder), load_policy(file=policy)
    home = loaded.root if workdir is None else Path(workdir)
    require_folder(home)
    require_present(*path_list(hidden))  # A slip here would leave the real file in view.
    if is_inside(home, place):
        raise UsageError("holds the candidate's folder, so it cannot be hidden from it", path=relative(place))
    terms = read_terms(place)
    if build and terms.kind != "parity":
        raise UsageError("--build is for a parity holdout, and this one holds a dataset")
    secret = load_key(place, key)
    open_cases(place, secret)  # Authenticates the terms, even for an answer that is recorded.
    with locked(place, secret) as ledger:
        job = Job(
            folder=place.resolve(),
            key=secret,
            command=tuple(command),
            policy=loaded,
            workdir=home.resolve(),
            hidden=secret_paths(place, terms, secret, loaded, home, path_list(hidden)),
            isolation=isolation,
            workers=workers,
            build=build,
        )
        candidate = describe_candidate(job)
        known = entries.answer_on(candidate, ledger.entries)
        if known and not reveal:
            return _report(replace(ledger.standing(known), recorded=True), written=[])
        if not known:
            _require_budget(ledger)
        holdout = _examine(ledger, job, candidate, known, reveal=reveal)
    return _report(holdout, written=[relative(place / LEDGER_FILE)])


def _require_budget(ledger: Ledger) -> None:
    standing = ledger.standing()
    why = {
        "spent": f"is spent: its budget of {standing.budget} is used up",
        "retired": f"is retired: question {standing.spent} passed it",
    }
    if standing.state in why:
        advice = "split cases that were never used"
        raise EvalproctorError(why[standing.state], advice=advice, path=standing.path)


def _examine(
    ledger: Ledger, job: Job, candidate: entries.Candidate, known: entries.Entry | None, *, reveal: bool
) -> Holdout:
    """The rate was never stored, so revealing it takes another run. The `known` verdict stands."""
    terms = ledger.terms
    number = known.question if known else len(entries.questions(ledger.entries)) + 1
    with open_examiner(job) as examiner:
        ready = examiner.prepare()
        question = ledger.append(
            event="rerun" if known else "question",
            question=number,
            candidate=None if known else candidate,
            isolation=ready.isolation,
            reveals=reveal,
            servers=ready.servers,
        )
        marks = examiner.examine()
    is_pass = passes(marks.units_passed, terms.units, terms.threshold, terms.alpha, terms.budget)
    verdict = "passed" if is_pass else "failed"
    # A confined candidate cannot write to its own files, so someone else did, and other code may have run.
    if ready.isolation != "none" and _has_changed(job, candidate):
        message = "the candidate's files changed while it ran, so there is no verdict"
        raise EvalproctorError(message, advice="the question is spent", path=relative(job.workdir))
    ledger.append(event="answer", question=number, verdict=None if known else verdict, servers=marks.servers)
    rate = marks.units_passed / terms.units if reveal else None
    return replace(ledger.standing(known or question), recorded=bool(known), rate=rate)


def _has_changed(job: Job, before: entries.Candidate) -> bool:
    """A new file, or a log that grows beside the code, must not cost a question."""
    now = describe_candidate(job)
    changed = (name for name, digest in before.files.items() if now.files.get(name) != digest)
    return now.outside != before.outside or any(
        not name.endswith((".log", ".out", ".err")) for name in changed
    )


def _report(holdout: Holdout, written: list[str]) -> Report:
    findings = list(cautions(holdout))
    if holdout.verdict == "failed":
        message = f"the candidate did not show a rate of at least {holdout.threshold * 100:.10g}%"
        advice = "improve it on the visible cases"
        findings.append(
            Finding(rule="holdout-failed", severity="error", message=message, path=holdout.path, help=advice)
        )
    return Report(findings=findings, holdouts=[holdout], written=written, coverage={"holdouts": 1})
