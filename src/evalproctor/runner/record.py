"""`record`, as the library offers it: the ledger, for a run that the user's own harness makes."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evalproctor.benchmark.load import load_benchmark
from evalproctor.benchmark.model import Fingerprints
from evalproctor.core.arguments import require_output_folder, require_present
from evalproctor.core.errors import EvalproctorError, UsageError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.policy import BenchmarkPolicy, Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.core.together import is_vacant
from evalproctor.results.run_folder import RECORD_FILE, RunRecord, write_record
from evalproctor.runner.environment import welded_switches
from evalproctor.runner.ledger import audit_code, describe_code, enter_attempt
from evalproctor.runner.ledger_count import standing_of
from evalproctor.runner.ledger_file import read_ledger
from evalproctor.runner.project_files import LEDGER_NAME, digests_of, project_top
from evalproctor.runner.record_binding import files_in
from evalproctor.runner.request import benchmark_name

_STDERR = 2
_GRACE_SECONDS = 5
_SIGNALLED = (128 + 2, 128 + 9, 128 + 15)
"""How a shell reports that its child was interrupted, killed or terminated."""


def run_record(
    command: Sequence[str | os.PathLike[str]],
    *,
    out: str | os.PathLike[str],
    dataset: str | os.PathLike[str] | None = None,
    policy: str | os.PathLike[str] | None = None,
    strict: bool = False,
) -> Report:
    """Enters an attempt in the ledger, runs a harness, and binds the files that it writes in `out`.

    The harness is not confined, and its output goes to stderr. Raises `UsageError` for wrong arguments,
    and `InputError` for a damaged ledger.
    """
    if isinstance(command, str) or not command:
        raise UsageError("give the harness's command as a list of words", advice="put it after `--`")
    words, folder = [os.fspath(word) for word in command], Path(out)
    if shutil.which(words[0]) is None:
        raise UsageError("is not a program that can be run", path=words[0])
    loaded = load_policy(file=policy)
    top, data = project_top(loaded), None if dataset is None else Path(dataset)
    _check_room(folder)
    fingerprints, switches = _fingerprints(data), _switches(loaded, data)
    code = describe_code(loaded, words, [folder, *filter(None, [data])])
    report = audit_code(loaded, code, data)
    start = enter_attempt(
        loaded,
        code,
        fingerprints,
        command=words,
        dataset=data,
        switches=switches,
        kind="record",
        audit=report,
    )
    record = RunRecord(start=start)
    write_record(folder, record, RECORD_FILE)

    exit_code = _run(words, switches, folder)

    finished = exit_code is not None and exit_code >= 0 and exit_code not in _SIGNALLED
    files = files_in(folder) if finished else {}
    now = digests_of(code.code.files, top)
    if changed := [name for name, digest in code.code.files.items() if now.get(name) != digest]:
        reason = f"changed while the harness ran, with {len(changed) - 1} other files of the solver"
        report.unchecked.append(Unchecked(relative(top / changed[0]), reason))
        start = replace(start, audit_gaps=(*start.audit_gaps, f"{changed[0]}: {reason}"))
    record = replace(record, start=start, finished=finished, files=files, exit_code=exit_code)
    write_record(folder, record, RECORD_FILE)

    if fault := _fault(record):
        report.findings.append(
            Finding(rule="cut-run", severity="error", message=fault, path=relative(folder))
        )
    standing = standing_of([start.entry], [*dict.fromkeys([*(read_ledger(top) or []), start.entry])])
    report.coverage |= {"attempt": standing.number, "bound_files": len(files)}
    report.written = [relative(folder / RECORD_FILE), relative(top / LEDGER_NAME)]
    report.has_verdict = True  # An audit that found no source says so among the gaps.
    report.strict |= strict
    return report


def _check_room(folder: Path) -> None:
    """A file that was there before would be bound as if this code had made it."""
    if os.path.lexists(folder) and not (folder.is_dir() and is_vacant(folder)):
        raise UsageError("is not an empty folder", advice="choose a new --out", path=relative(folder))
    require_output_folder(folder)


def _fingerprints(dataset: Path | None) -> Fingerprints | None:
    if dataset is None:
        return None
    require_present(dataset)
    loaded = load_benchmark("(unnamed)", BenchmarkPolicy(dataset=os.fspath(dataset)), Path()).dataset
    return loaded.fingerprints if loaded else None


def _switches(policy: Policy, dataset: Path | None) -> dict[str, str | None]:
    name = benchmark_name(policy, dataset, None) if dataset else None
    if name is None and len(policy.settings.benchmarks) == 1:
        (name,) = policy.settings.benchmarks
    if name is None and (scoped := [switch.name for switch in policy.settings.switches if switch.benchmarks]):
        advice = "pass the --dataset of one of the policy's benchmarks"
        raise UsageError(f"whether the switch `{scoped[0]}` applies depends on the benchmark", advice=advice)
    return welded_switches(policy, name)


def _run(command: Sequence[str], switches: dict[str, str | None], folder: Path) -> int | None:
    """None after Ctrl-C."""
    merged = {**os.environ, **switches, "EVALPROCTOR_OUT": os.path.abspath(folder)}
    merged |= {"EVALPROCTOR_SIGNING_KEY": None, "EVALPROCTOR_KEY_PASSPHRASE": None}
    environment = {name: value for name, value in merged.items() if value is not None}
    try:
        harness = subprocess.Popen(command, env=environment, stdout=_STDERR)
    except OSError as error:
        raise EvalproctorError(f"cannot be started: {error.strerror}", path=command[0]) from None
    try:
        return harness.wait()
    except KeyboardInterrupt:
        return None
    finally:
        harness.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            harness.wait(_GRACE_SECONDS)
        harness.kill()
        harness.wait()


def _fault(record: RunRecord) -> str | None:
    if not record.finished:
        return "the harness was stopped, so its files are not bound; the attempt counts"
    if record.exit_code:
        return f"the harness exited with {record.exit_code}; its files are bound, and the attempt counts"
    return None if record.files else "the harness wrote no file here; point its output at this folder"
