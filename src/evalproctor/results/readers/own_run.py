"""The folder that `evalproctor run` writes, or a folder of its shards' folders."""

from collections.abc import Iterator
from pathlib import Path

from evalproctor.core.digests import content_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding
from evalproctor.core.paths import member, relative
from evalproctor.results.answers import answer_text
from evalproctor.results.merge import RunPart, diagnostic_reasons, parts_of, run_folders
from evalproctor.results.model import Attempt, ReadOptions, Run, Series
from evalproctor.results.run_folder import HARNESS, ROWS_FILE, RUN_FILE, is_run_folder, read_rows
from evalproctor.results.source import Source


def recognises(source: Source) -> bool:
    """Naming one of its files reads the whole folder, or the rows could be had without their record."""
    if source.is_folder:
        return bool(run_folders(source.path))
    return source.path.name in (RUN_FILE, ROWS_FILE) and is_run_folder(source.path.parent)


def read(source: Source, options: ReadOptions) -> Run:
    folder = source.path if source.is_folder else source.path.parent
    parts = parts_of(folder)
    rows = [row for part in parts for row in _rows(part)]
    if options.needs_grades:
        advice = "grade them with --dataset FILE --ruler NAME"
        raise InputError("holds a run's answers, which have no grades", advice=advice)
    first = parts[0].record
    start, shard = first.start, first.start.shard if len(parts) == 1 else None
    reasons = diagnostic_reasons(
        shard=(shard.index, shard.count) if shard else None,
        retry_failed=any(part.record.retry_failed for part in parts),
        stub_calls=sum(use.calls for part in parts if part.record.stub for use in part.record.usage.values()),
    )
    series = Series(
        task=first.task,
        metric="answer",
        path=relative(folder / ROWS_FILE if parts[0].folder == folder else folder),
        rows=rows,
        repeats=1,
        size=start.dataset.case_count if start.dataset else None,
        lane_reasons=tuple(reasons),
        is_primary=True,
    )
    return Run(
        harness=HARNESS,
        harness_version=first.created_by.removeprefix(f"{HARNESS} "),
        series=[series],
        evidence=[part.folder / name for part in parts for name in (RUN_FILE, ROWS_FILE)],
        config={
            "command": list(start.command),
            "switches": start.switches,
            "models": sorted({model for part in parts for model in part.record.usage}),
        },
        commit=start.code.commit.id if start.code.commit else None,
        findings=[_cut(part.folder) for part in parts if not part.record.finished],
        parts=parts,
    )


def _rows(part: RunPart) -> Iterator[Attempt]:
    record, file = part.record, member(part.folder, ROWS_FILE)
    if record.rows_sha256 is None:
        message = "is a run that did not finish and has no rows yet (cut-run)"
        raise InputError(message, advice="repeat its command to resume it", path=relative(part.folder))
    if content_sha256(file) != record.rows_sha256:
        advice = "restore it" if record.finished else "repeat the run's command to resume it"
        raise InputError(
            f"does not have the digest that {RUN_FILE} states", advice=advice, path=relative(file)
        )
    for line, row in enumerate(read_rows(part.folder), 1):
        yield Attempt(
            id=row.id,
            value=None,
            problem=row.problem,
            tries=row.tries,
            outage_retries=row.outage_retries,
            answer=None if row.problem else answer_text(row.answer),
            line=None if record.start.shard else line,
        )


def _cut(folder: Path) -> Finding:
    return Finding(
        rule="cut-run",
        severity="error",
        message="the run did not finish",
        path=relative(folder / RUN_FILE),
        help="repeat its command to resume it",
    )
