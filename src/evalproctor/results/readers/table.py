"""Any table with a row for each case: JSON, JSON Lines, CSV, TSV, Parquet, or a folder of one-case files."""

from msgspec.structs import replace

from evalproctor.core.errors import InputError
from evalproctor.core.tables import Row, table_files
from evalproctor.core.tables.streams import unpacked_name
from evalproctor.results.model import ReadOptions, Run
from evalproctor.results.plain.assembly import read_table
from evalproctor.results.plain.layouts import PART, Table, find_table
from evalproctor.results.source import Source

# A table names no task, and its file's name would make two runs of one benchmark look like different tasks.
_TASK = "results"


def recognises(source: Source) -> bool:
    return True


def read(source: Source, options: ReadOptions) -> Run:
    if source.is_folder:
        return _read_folder(source, options)
    table = find_table(source, options)
    if source.members and not options.group_field and any(PART in row.fields for row in table.rows()):
        options = replace(options, group_field=PART)
    return read_table(source, table, options, harness="table", task=_TASK)


def _read_folder(source: Source, options: ReadOptions) -> Run:
    files = table_files(source.path)
    rows = []
    for file in files:
        member = Source(file)
        if not member.members or _holds_rows(member, options):
            listed = ", ".join(f"`{file.name}`" for file in files[:8])
            raise InputError(
                f"is from no known harness, and holds several tables ({listed})",
                advice="pass the one you mean, or join the shards of one run into one file",
            )
        rows.append(Row(member.members, 1, "item", unpacked_name(file).rpartition(".")[0], file.name))
    run = read_table(source, Table(lambda: rows), options, harness="table", task=_TASK)
    run.evidence = files
    return run


def _holds_rows(member: Source, options: ReadOptions) -> bool:
    try:
        return next(iter(find_table(member, options).rows())).fields is not member.members
    except InputError:
        return False
