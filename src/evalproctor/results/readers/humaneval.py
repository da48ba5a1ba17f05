"""HumanEval: a line for each sample, with `task_id` and `passed`."""

from evalproctor.core.errors import InputError
from evalproctor.results.cells import case_id, grade
from evalproctor.results.json_values import text
from evalproctor.results.model import Attempt, ReadOptions, Run, Series
from evalproctor.results.pass_at_k import benchmark_name, pass_at_k
from evalproctor.results.source import Source


def recognises(source: Source) -> bool:
    if b'"task_id"' not in source.head:
        return False
    first = source.first_record
    if "task_id" not in first or not isinstance(first.get("passed"), bool):
        return False
    return {"completion", "result"} <= first.keys() or benchmark_name(str(first["task_id"])) == "HumanEval"


def read(source: Source, options: ReadOptions) -> Run:
    rows = []
    for row in source.rows():
        if (key := case_id(row.fields.get("task_id"))) is None:
            raise InputError(f"{row.position} has no `task_id`", path=source.name)
        rows.append(
            Attempt(
                id=key,
                value=grade(row.fields.get("passed")),
                answer=text(row.fields.get("completion", row.fields.get("solution"))),
                line=row.number if row.unit == "line" else None,
            )
        )
    task = benchmark_name(rows[0].id) or source.path.name.partition(".")[0]
    series = pass_at_k(Series(task=task, metric="", path=source.name, rows=rows, ruler={"name": "tests"}))
    series[0].is_primary = True
    return Run(harness="human-eval", series=series, evidence=[source.path])
