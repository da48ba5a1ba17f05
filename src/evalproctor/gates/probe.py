"""`run_probe`: three experiments on a solver, none of which needs a real model."""

import os
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from evalproctor.core.arguments import require_output_file
from evalproctor.core.errors import UsageError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.core.version import installed_version
from evalproctor.gates.evidence import Evidence
from evalproctor.gates.grading import Grader
from evalproctor.gates.identity import has_ids, identity, run_with_real_ids
from evalproctor.gates.injected_answers import injected_answers
from evalproctor.gates.probe_record import VERSION, ProbeRecord, verdict_of, write_probe
from evalproctor.gates.stored_answers import stored_answers
from evalproctor.gates.trials import Bench, Result
from evalproctor.results.public_text import PublicText
from evalproctor.results.run_folder import record_kind
from evalproctor.runner.ledger import describe_code, policy_sha256
from evalproctor.runner.project_files import project_top
from evalproctor.runner.provenance import stored_fingerprint
from evalproctor.runner.session import check_request, open_session
from evalproctor.runner.view import open_views

_LARGEST_SAMPLE = 10_000


def run_probe(
    command: Sequence[str],
    *,
    dataset: PathName,
    out: PathName | None = None,
    policy: PathName | None = None,
    benchmark: str | None = None,
    ruler: str | None = None,
    sample: int = 200,
    seed: int | None = None,
    isolation: str | None = None,
    workers: int = 1,
    timeout: float | None = None,
    strict: bool = False,
) -> Report:
    """Runs the solver against a stub of its model, to see whether it holds answers or depends on ids.

    `out` receives the verdict, for a certificate. The seed defaults to one drawn from the code's digest.
    """
    loaded = load_policy(file=policy)
    check_request(command, loaded, workers=workers, timeout=timeout)
    file, target = Path(dataset), None if out is None else Path(out)
    _check_options(sample, seed, target)
    grader = Grader(ruler, loaded)
    outputs = [target] if target else []

    with open_views(loaded, file, benchmark=benchmark) as views:
        code = describe_code(loaded, command, [file, *outputs])
        # A fixed default would tell a solver's author which cases are never probed.
        seed = int(code.sha256[:8], 16) if seed is None else seed
        positions = random.Random(seed).sample(range(len(views)), min(sample, len(views)))
        session = partial(
            open_session,
            command,
            loaded,
            dataset=file,
            hidden=[path for path in outputs if path.exists()],
            readable=[views.attachments],
            isolation=isolation,
            stub=True,
            keep_requests=True,
            workers=workers,
            timeout=timeout,
            benchmark=benchmark,
        )
        bench = Bench(views, positions, session, _place(command, file))
        results = _experiments(bench, grader)

    experiments = tuple(result.experiment for result in results)
    verdict = verdict_of(experiments)
    if target:
        public = PublicText(project_top(loaded))
        record = ProbeRecord(
            format="evalproctor-probe",
            version=VERSION,
            evalproctor=installed_version(),
            code_sha256=code.sha256,
            command=public.command(command),
            policy_sha256=policy_sha256(loaded),
            dataset=stored_fingerprint(views.fingerprints),
            isolation=bench.isolation,
            ruler=grader.name,
            seed=seed,
            sample=len(positions),
            verdict=verdict,
            # A solver's last words may quote the test.
            experiments=tuple(
                replace(one, reason=one.reason and one.reason.partition("; first: ")[0])
                for one in experiments
            ),
        )
        write_probe(target, record)
    return Report(
        findings=[finding for result in results for finding in result.findings],
        unchecked=[Unchecked(bench.path, f"{one.name}: {one.reason}") for one in experiments if one.reason],
        written=[relative(path) for path in outputs],
        coverage={
            "cases": len(positions),
            "experiments": sum(one.outcome in ("passed", "failed") for one in experiments),
        },
        strict=strict or loaded.settings.strict,
        # Where no experiment applies, nothing went wrong, but the record claims no pass either.
        has_verdict=verdict == "failed" or all(one.outcome != "no_verdict" for one in experiments),
    )


def _experiments(bench: Bench, grader: Grader) -> list[Result]:
    keys = list(bench.cases)
    evidence = Evidence(bench)
    # First, while no cache outside the scratch folder can hold an answer from the real evidence.
    swapped = bench.run(keys, evidence.swapped)
    stored = stored_answers(bench, evidence, grader, swapped)
    real = run_with_real_ids(bench, keys) if has_ids(bench) else None
    blind = bench.run(keys, bench.view) if evidence or real else swapped
    calls_no_model = not any(trial.calls for trial in blind.values())
    may_know = not evidence and calls_no_model and stored.experiment.outcome != "failed"
    injected = injected_answers(bench, evidence, blind, swapped, may_know=may_know)
    return [stored, injected, identity(bench, real, blind)]


def _check_options(sample: int, seed: int | None, out: Path | None) -> None:
    if not 1 <= sample <= _LARGEST_SAMPLE:
        raise UsageError(f"--sample must be from 1 to {_LARGEST_SAMPLE:,}")
    if seed is not None and not 0 <= seed < 2**53:
        raise UsageError("--seed must be from 0 to 2^53 - 1")
    if out and out.exists() and record_kind(out) != "probe" and (out.is_dir() or out.stat().st_size):
        raise UsageError("exists, and is not a probe's verdict", advice="name another file", path=str(out))
    if out:
        require_output_file(out)


def _place(command: Sequence[str], dataset: Path) -> str:
    """The solver's script, where the command names one."""
    scripts = (word for word in (*command[1:], command[0]) if os.path.isfile(word))
    return relative(Path(next(scripts, dataset)))
