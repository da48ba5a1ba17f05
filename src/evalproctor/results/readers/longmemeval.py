"""LongMemEval: the answers with the judge's `autoeval_label`, which is an object, a boolean or an integer."""

from msgspec.structs import replace

from evalproctor.benchmark.fields import fold
from evalproctor.core.errors import InputError
from evalproctor.core.tables.streams import unpacked_name
from evalproctor.results.model import ReadOptions, Run
from evalproctor.results.plain.assembly import read_table
from evalproctor.results.plain.columns import has_grades
from evalproctor.results.plain.layouts import find_table, first_rows
from evalproctor.results.source import Source

_LABEL = "autoeval_label"


def recognises(source: Source) -> bool:
    names = _column_names(source)
    return "questionid" in names and not names.isdisjoint({"hypothesis", fold(_LABEL)})


def read(source: Source, options: ReadOptions) -> Run:
    if not options.verdict_field and fold(_LABEL) in _column_names(source):
        options = replace(options, verdict_field=_LABEL)
    table = find_table(source, options)
    must_find_grades = options.needs_grades and not options.verdict_field
    if must_find_grades and not any(has_grades([row.fields], options) for row in table.rows()):
        raise InputError(
            "holds LongMemEval answers that have not been graded",
            advice="grade them with --ruler, pass the judge's `.eval-results-MODEL` file,"
            " or name the grade with --verdict-field",
        )
    run = read_table(source, table, options, harness="longmemeval", task="longmemeval")
    judge = unpacked_name(source.path).partition(".eval-results-")[2]
    for series in run.series:
        if judge and fold(series.metric) == fold(_LABEL):
            series.ruler.setdefault("judge", judge)
    return run


def _column_names(source: Source) -> set[str]:
    return {fold(name) for fields in first_rows(source) for name in fields}
