"""A parity trial as a run, which `score`, `compare`, `ratchet` and `certify` read."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from evalproctor.benchmark.model import Fingerprints
from evalproctor.core.arguments import require_output_folder
from evalproctor.core.atomic import atomic_write
from evalproctor.core.digests import array_sha256, content_sha256
from evalproctor.core.errors import UsageError
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.together import is_vacant, replaced_together
from evalproctor.parity.cases import case_digest
from evalproctor.parity.recording import Recorded, Recording, recorded_digest
from evalproctor.parity.trial import CaseResult, Trial
from evalproctor.results.model import Series
from evalproctor.results.readers import parity as stored
from evalproctor.results.run_folder import ROWS_FILE, RUN_FILE, RunRecord, RunRow, Start, write_run
from evalproctor.runner.ledger import describe_code, enter_attempt


def require_room_for_run(out: Path, *, force: bool) -> None:
    name = relative(out)
    require_output_folder(out)
    if stored.is_parity_run(out):
        if not force:
            raise UsageError("already holds a run", advice="pass --force to replace it", path=name)
    elif out.is_dir() and not is_vacant(out):
        raise UsageError("is not empty, and is no parity run", advice="give --out another folder", path=name)


def start_run(
    policy: Policy, command: Sequence[str], recording: Recording, left_out: Sequence[Path] = ()
) -> Start:
    """Notes the code and enters the attempt in the ledger. Call it before the trial."""
    prints = Fingerprints(
        file_sha256=recording.sha256,
        case_count=len(recording.cases),
        sample_ids_sha256=array_sha256(sorted(one.case.name for one in recording.cases)),
        cases_sha256=array_sha256(sorted((one.case.name, _digest(one)) for one in recording.cases)),
    )
    code = describe_code(policy, command, left_out)
    return enter_attempt(policy, code, prints, command=command, dataset=None, switches={})


def write_trial(out: Path, trial: Trial, recording: Recording, start: Start) -> list[Path]:
    """Gives the files that it wrote."""
    grading = stored.Grading(
        ruler=trial.ruler, recording_sha256=recording.sha256, set_aside=len(recording.set_aside)
    )
    record = RunRecord(
        start=start,
        task=stored.TASK,
        cases=len(recording.cases),
        isolation=(trial.isolation,),
        finished=True,
    )
    rows = (
        RunRow(id=result.name, answer=_verdict(one, result), reason=result.reason or None)
        for one, result in zip(recording.cases, trial.results, strict=True)
    )
    names = (RUN_FILE, ROWS_FILE, stored.PARITY_FILE)
    with replaced_together(out, names) as draft:
        with atomic_write(draft / stored.PARITY_FILE) as file:
            file.write(msgspec.json.format(msgspec.json.encode(grading)) + b"\n")
        digests = {stored.PARITY_FILE: content_sha256(draft / stored.PARITY_FILE)}
        write_run(draft, replace(record, files=digests), rows)
    return [out / name for name in names]


def trial_series(trial: Trial, cases: Sequence[Recorded], path: str) -> Series:
    pairs = zip(cases, trial.results, strict=True)
    rows = [stored.attempt_of(result.name, _verdict(one, result)) for one, result in pairs]
    return stored.series_of(rows, trial.ruler, path, len(cases))


def _verdict(one: Recorded, result: CaseResult) -> stored.Verdict:
    case = one.case
    return stored.Verdict(
        passed=result.passed, case_sha256=_digest(one), group=case.group, stratum=case.stratum
    )


def _digest(one: Recorded) -> str:
    return array_sha256([case_digest(one.case), recorded_digest(one)])
