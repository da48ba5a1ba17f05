"""What comes before the first round, so that a slip is found before the agent's time is spent."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from evalproctor.core.arguments import require_folder, require_output_folder
from evalproctor.core.errors import EvalproctorError, UsageError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.gates.cleanroom import orders_of
from evalproctor.gates.holdout.head import head_path
from evalproctor.gates.holdout.ledger import read_ledger
from evalproctor.gates.holdout.split import seal_recorded
from evalproctor.gates.holdout.terms import read_terms
from evalproctor.gates.holdout.vault import load_key, open_cases
from evalproctor.parity.bench import temporary_folder
from evalproctor.parity.cases import ParityCase
from evalproctor.parity.hiding import describe_reference, find_forbidden
from evalproctor.parity.programs import read_command
from evalproctor.parity.record import record_cases
from evalproctor.rebuild.broker import Broker
from evalproctor.rebuild.job import Job
from evalproctor.rebuild.judge import scan_settings
from evalproctor.rebuild.loop import visible_cases
from evalproctor.rebuild.state import State, save_state
from evalproctor.runner.hidden import hidden_paths, readable_paths
from evalproctor.sandbox.interpreters import require_program

_REHEARSED = 5


def make_job(
    agent: Sequence[str],
    reference: PathName,
    docs: PathName,
    out: PathName,
    cases: PathName | None,
    key: PathName | None,
    upstream: str | None,
    isolation: str | None,
    policy: PathName | None,
    progress: Callable[[str], None] | None,
) -> Job:
    if isinstance(agent, str) or not agent or not agent[0]:
        raise UsageError("the agent's command must be a list of words", advice="as in `-- python agent.py`")
    require_program(agent, Path.cwd(), os.environ)
    program, loaded = Path(os.path.abspath(reference)), load_policy(file=policy)
    if not (program.is_file() and os.access(program, os.R_OK | os.X_OK)):
        raise UsageError("is not an executable file that can be read", path=os.fspath(reference))
    manual, folder = Path(docs).resolve(), Path(out).resolve()
    require_folder(docs)
    require_output_folder(out)
    if manual.is_relative_to(folder):
        raise UsageError("--docs lies in --out, which the agent may not read")
    isolation = isolation or loaded.settings.parity.isolation or loaded.settings.run.isolation
    if isolation not in (None, "bubblewrap", "landlock"):
        raise UsageError("`rebuild` needs a sandbox", advice="pass --isolation bubblewrap or landlock")
    # The agent starts in its workspace, where a path from here would lead nowhere.
    words = [
        os.path.abspath(word) if os.path.isfile(word) and (index or os.path.dirname(word)) else word
        for index, word in enumerate(agent)
    ]
    readable = readable_paths(loaded)
    described = describe_reference(read_command([str(program)], Path.cwd()), manual)
    hidden = [folder, program.resolve(), *find_forbidden([described], manual, readable)]
    hidden += hidden_paths(loaded, Path(cases or folder), [*readable, manual])
    job = Job(
        agent=words,
        reference=program,
        docs=manual,
        out=folder,
        policy=loaded,
        upstream=upstream,
        isolation=isolation,
        readable=readable,
        hidden=hidden,
        key=None if key is None else Path(os.path.abspath(os.path.expanduser(key))),
        progress=progress or (lambda _: None),
    )
    orders_of(scan_settings(job), loaded)  # Refuses a wrong --upstream now.
    return job


def draw_holdout(
    job: Job,
    state: State,
    file: Path,
    cases: list[ParityCase],
    threshold: float,
    budget: int,
    alpha: float,
    fraction: float,
    seed: int,
) -> Report:
    job.progress("recording the reference, and drawing the holdout")
    with temporary_folder() as nowhere:
        stable, set_aside = record_cases(
            [str(job.reference)], cases, workdir=nowhere, settings=job.policy.settings.parity
        )
    state.set_aside = [
        Unchecked(relative(file), f"`{one.name}` is set aside: {one.reason}") for one in set_aside
    ]
    save_state(job.out, state)
    report = seal_recorded(
        stable,
        out=job.holdout,
        threshold=threshold,
        budget=budget,
        alpha=alpha,
        seed=seed,
        fraction=fraction,
        key=job.key,
        policy=job.policy.file,
    )
    for index, finding in enumerate(report.findings):
        if finding.severity == "error":
            advice = "add unrelated cases, raise --fraction, or lower --threshold or --budget"
            report.findings[index] = msgspec.structs.replace(finding, path=relative(file), help=advice)
        elif report.passed:
            job.progress(finding.message)
    report.unchecked += state.set_aside
    return report


def with_secrets(job: Job, signing_key: Path | None) -> Job:
    """Also refuses a wrong key or a damaged holdout, before the agent's time is spent."""
    key, name = load_key(job.holdout, job.key), read_terms(job.holdout).id
    open_cases(job.holdout, key)
    read_ledger(job.holdout, key)
    secrets = (key.path, signing_key, head_path(name, key), head_path(name, None).parent)
    return replace(job, hidden=[*job.hidden, *(path.resolve() for path in secrets if path)])


def rehearse(job: Job, broker: Broker) -> None:
    if not any(map(broker.repeats, visible_cases(job, 0)[:_REHEARSED])):
        raise EvalproctorError(
            "does not behave as it was recorded when the broker runs a confined copy of it",
            advice="it must run from any folder; name the files that it needs in `[run] readable`",
            path=relative(job.reference),
        )
