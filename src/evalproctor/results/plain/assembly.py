"""From a table to a run: one series for each verdict column and each system."""

import unicodedata
from collections import Counter, defaultdict
from itertools import islice
from operator import attrgetter
from typing import Any

from evalproctor.benchmark.fields import fold
from evalproctor.core.errors import EvalproctorError, InputError, UsageError
from evalproctor.results.cells import text
from evalproctor.results.model import Attempt, ReadOptions, Run, Series
from evalproctor.results.plain import names
from evalproctor.results.plain.attempts import Attempts, NewColumn, read_attempts
from evalproctor.results.plain.columns import Columns, Fields, choose_columns, filled_paths
from evalproctor.results.plain.layouts import Table
from evalproctor.results.plain.summary import apply_summary
from evalproctor.results.source import Source

_SAMPLE_ROWS = 200
_MOST_SAMPLE_ROWS = 1000
_SETTINGS = ("config", "settings", "args", "params", "parameters")


def read_table(source: Source, table: Table, options: ReadOptions, *, harness: str, task: str) -> Run:
    columns, found = _read(table, options)
    by_position = columns.id is None and next(iter(table.rows())).key is None
    if by_position and len({row.attempt for row in found.by_verdict[0]}) > 1:
        raise UsageError("numbers its attempts but has no id column", advice="name it with --id-field")
    beside = table.beside | found.totals
    judges = found.judges or set(filter(None, [_stated(beside, "judge")]))
    series = []
    for verdict, rows in zip(columns.verdicts, found.by_verdict, strict=True):
        _settle(rows, columns, options)
        systems = _by_system(rows) if "model" in columns.roles else {None: rows}
        for system, part in systems.items():
            series.append(
                Series(
                    task=f"{task}/{system}" if system else task,
                    metric=verdict.name,
                    path=source.name,
                    rows=part,
                    ids_are_positions=by_position,
                    ruler={"judge": ", ".join(sorted(judges))} if judges else {},
                    system=system,
                )
            )
    if beside and not any(one.system for one in series):
        apply_summary(series, beside)
    models = {row.model for row in found.by_verdict[0]} - {None} if "model" in columns.roles else set()
    return Run(
        harness=harness,
        series=series,
        evidence=[source.path],
        system=models.pop() if len(models) == 1 else _stated(beside, "model"),
        config=next((beside[name] for name in _SETTINGS if isinstance(beside.get(name), dict)), {}),
    )


def _read(table: Table, options: ReadOptions) -> tuple[Columns, Attempts]:
    sample = [row.fields for row in islice(table.rows(), _SAMPLE_ROWS)]
    if not sample:
        raise InputError(
            "has no rows", advice="expected a harness's results, or a table with a row for each case"
        )
    known = {name for fields in sample for name in fields}
    while True:
        try:
            columns = choose_columns(sample, options)
        except EvalproctorError:
            if len(sample) < _SAMPLE_ROWS or not (more := _unlike(table, sample)):
                raise
            sample += more
            continue
        try:
            return columns, read_attempts(table.rows(), columns, known, keep_text=options.keep_text)
        except NewColumn as new:
            sample.append(new.fields)
            if len(sample) > _MOST_SAMPLE_ROWS:
                raise InputError("has different columns in every row") from None


def _unlike(table: Table, sample: list[Fields]) -> list[Fields]:
    """Rows that fill a column which the sample leaves empty, as when a run began with an outage."""
    seen = {path for fields in sample for path in filled_paths(fields)}
    more: list[Fields] = []
    for row in table.rows():
        if len(sample) + len(more) >= _MOST_SAMPLE_ROWS:
            break
        if not seen.issuperset(filled_paths(row.fields)):
            seen.update(filled_paths(row.fields))
            more.append(row.fields)
    return more


def _settle(rows: list[Attempt], columns: Columns, options: ReadOptions) -> None:
    """What only the whole table shows."""
    if "group" in columns.roles:
        _join_groups(rows)
    if "cluster" in columns.roles and not options.cluster_field and len({row.cluster for row in rows}) == 1:
        for row in rows:
            row.cluster = None
    scopes = [role for role in ("cluster", "group") if role in columns.roles]
    numbered = columns.roles.get("attempt")
    if not scopes and not numbered:
        return
    count = len(set(map(attrgetter("id"), rows)))
    for scope in map(attrgetter, scopes if count < len(rows) else ()):
        # Ids that start again in each conversation or subject.
        if all(map(scope, rows)) and len({(scope(row), row.id) for row in rows}) >= 1.5 * count:
            for row in rows:
                row.id = f"{scope(row)}/{row.id}"
            break
    if numbered and fold(numbered.name).startswith(("attempt", "try")):
        _count_replaced_tries(rows)


def _join_groups(rows: list[Attempt]) -> None:
    """`Art` typed once among many `art` is the same group, and takes the commonest spelling."""
    spellings: dict[str, str] = {}
    usual = {
        group: spellings.setdefault(unicodedata.normalize("NFKC", group).casefold(), group)
        for group, _ in Counter(map(attrgetter("group"), rows)).most_common()
        if group
    }
    # Symbols such as `a` and `A` may well differ.
    if others := {group: name for group, name in usual.items() if group != name and len(group) > 1}:
        for row in rows:
            row.group = others.get(row.group or "", row.group)


def _count_replaced_tries(rows: list[Attempt]) -> None:
    """A case's only row, numbered higher than other cases' rows, took the place of earlier tries."""
    first = min(1 if row.attempt is None else row.attempt for row in rows)
    counts = Counter(row.id for row in rows)
    for row in rows:
        if row.attempt is not None and row.attempt > first and counts[row.id] == 1:
            row.tries = max(row.tries, row.attempt - first + 1 - row.outage_retries)


def _by_system(rows: list[Attempt]) -> dict[str | None, list[Attempt]]:
    """Models that each took all the cases are separate runs. Models that shared them are one, stitched."""
    parts: dict[str | None, list[Attempt]] = defaultdict(list)
    for row in rows:
        parts[row.model].append(row)
    if len(parts) > 1 and None not in parts:
        count = len({row.id for row in rows})
        if all(len({row.id for row in part}) >= 0.9 * count for part in parts.values()):
            return parts
    return {None: rows}


def _stated(beside: dict[str, Any], role: str) -> str | None:
    places = [beside, *(beside.get(name) for name in (*_SETTINGS, "meta", "metadata", "summary"))]
    for place in places:
        for key, value in place.items() if isinstance(place, dict) else ():
            if fold(key) in names.ROLES[role] and isinstance(value, str):
                return text(value)
    return None
