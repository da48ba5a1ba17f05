"""Turns a table's rows into attempts. This loop runs once a row, so a column that is absent costs nothing."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from msgspec import Struct, field

from evalproctor.benchmark.fields import fold
from evalproctor.core.errors import InputError
from evalproctor.core.tables import Row
from evalproctor.results.answers import answer_digest
from evalproctor.results.cells import case_id, grade, seconds, text, whole
from evalproctor.results.model import Attempt
from evalproctor.results.plain import names
from evalproctor.results.plain.columns import Columns, Fields
from evalproctor.results.problems import ERROR_STATUS, classify, is_error_text

_TOTALS = re.compile(
    r"(?:(?:grand)?totals?|overall|summary|summe|gesamt|totale|totaal|итого|合计|总计|合計)(?:\((?:n=)?\d+\))?"
)
# A programming problem may well be called `sum`, so these need a figure that no pass or failure has.
_STATISTICS = frozenset({"sum", "average", "avg", "mean", "accuracy", "mittelwert", "moyenne", "平均"})
_MOST_TOTALS = 3
_DIGEST_LENGTH = len(answer_digest(""))
_FAILED_CHECK = re.compile(r"assert|wrong|mismatch|expected|tests? failed", re.IGNORECASE)


class Attempts(Struct):
    by_verdict: list[list[Attempt]]
    totals: Fields = field(default_factory=dict)
    """The fields of a first or last line that is about the whole run."""
    judges: set[str] = field(default_factory=set)


class NewColumn(Exception):
    """A row has a column that matters and that the sample lacked, as when only failed rows have `error`."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields


def read_attempts(rows: Iterable[Row], columns: Columns, known: set[str], *, keep_text: bool) -> Attempts:
    """`known` holds the names from which `columns` was chosen."""
    found = Attempts([[] for _ in columns.verdicts])
    attempts = found.by_verdict[0]
    get_verdict, *other_verdicts = (column.get for column in columns.verdicts)
    get = {role: column.get for role, column in columns.roles.items()}
    get_id = columns.id.get if columns.id else None
    get_answer, get_group, get_error = get.get("answer"), get.get("group"), get.get("error")
    get_status = get.get("status")
    details = _details(get, found, keep_text)
    groups: dict[str, str] = {}
    stray: Row | None = None
    last: deque[Fields] = deque(maxlen=_MOST_TOTALS)
    for row in rows:
        fields = row.fields
        if stray:
            raise _no_id(stray, columns)
        key = get_id(fields) if get_id else row.key or str(len(attempts))
        if type(key) is not str:
            key = case_id(key)
        if not key or not (key := key.strip()):
            is_case = get_verdict(fields) is not None or (get_answer and get_answer(fields))
            if not attempts and (found.totals or is_case):
                raise _no_id(row, columns)
            stray = row if attempts else None
            found.totals |= fields
            continue
        if not known.issuperset(fields):
            _meet_columns(fields, known)
        value = get_verdict(fields)
        attempt = Attempt(
            id=key,
            value=1.0 if value is True else 0.0 if value is False else grade(value),
            line=row.number if row.unit == "line" else None,
        )
        if get_answer and (answer := get_answer(fields)) is not None:
            if type(answer) is not str:
                answer = text(answer)
            attempt.answer = answer if keep_text or len(answer) < _DIGEST_LENGTH else answer_digest(answer)
        if get_group and (group := get_group(fields)) is not None:
            group = group if type(group) is str else text(group) or ""
            attempt.group = groups.get(group) or groups.setdefault(group, group.strip()) or None
        for fill in details:
            fill(attempt, fields)
        error = get_error(fields) if get_error else None
        if not error and get_status and ERROR_STATUS.search(status := str(get_status(fields))):
            error = status
        if other_verdicts:
            for series, get_other in zip(found.by_verdict[1:], other_verdicts, strict=True):
                series.append(twin := copy(attempt))
                twin.value = grade(get_other(fields))
                _note_error(twin, error)
        if error:
            _note_error(attempt, error)
        attempts.append(attempt)
        last.append(fields)
    verdicts = {column.name for column in columns.verdicts}
    if stray and stray.fields.keys() >= verdicts and not _is_totals(stray.fields, None):
        raise _no_id(stray, columns)
    while last and len(attempts) > 1 and not attempts[-1].answer and _is_totals(last[-1], attempts[-1].value):
        found.totals = last.pop() | found.totals
        for series in found.by_verdict:
            series.pop()
    return found


def _is_totals(fields: Fields, value: float | None) -> bool:
    """A spreadsheet's last line, which names itself in its first filled cell."""
    first = next((value for value in fields.values() if value not in (None, "")), None)
    label = fold(str(first)).rstrip(":：")
    return bool(_TOTALS.fullmatch(label)) or (label in _STATISTICS and value not in (0, 1))


def _no_id(row: Row, columns: Columns) -> InputError:
    name = columns.id.name if columns.id else "id"
    advice = "fill it in, remove the row if it is no case, or name another column with --id-field"
    return InputError(f"{row.position} has no `{name}`", advice=advice)


def _meet_columns(fields: Fields, known: set[str]) -> None:
    new = fields.keys() - known
    known |= new
    if any(fold(name) in names.ALL | names.CONTAINERS or names.names_a_verdict(name) for name in new):
        raise NewColumn(fields)


def _note_error(attempt: Attempt, error: Any) -> None:
    """A row that has an answer or a pass was graded, whatever else went wrong."""
    if attempt.value or not (problem := classify(error)):
        return
    if attempt.answer and not is_error_text(attempt.answer):
        return
    if attempt.value is None or not _FAILED_CHECK.search(str(error)):
        attempt.problem, attempt.value = problem, None


def _details(
    get: dict[str, Callable[[Fields], Any]], found: Attempts, keep_text: bool
) -> list[Callable[[Attempt, Fields], None]]:
    shared: dict[str | None, str | None] = {}
    labels: dict[str, int] = {}

    def label(value: Any) -> str | None:
        name = text(value)
        return shared.setdefault(name, name)

    def repeat(value: Any) -> int | None:
        if (count := whole(value)) is not None or (name := text(value)) is None:
            return count
        return labels.setdefault(name, len(labels) + 1)

    def setter(role: str, name: str, read: Callable[[Any], Any]) -> Callable[[Attempt, Fields], None]:
        get_value = get[role]
        return lambda attempt, fields: setattr(attempt, name, read(get_value(fields)))

    def retries(attempt: Attempt, fields: Fields) -> None:
        count = _count(get["retries"](fields)) if "retries" in get else 0
        attempt.tries = max(attempt.tries, count + 1)
        if "retry_reason" in get and classify(get["retry_reason"](fields)) == "outage":
            attempt.outage_retries, attempt.tries = max(attempt.outage_retries, attempt.tries - 1), 1

    def judge(attempt: Attempt, fields: Fields) -> None:
        if name := text(get["judge"](fields)):
            found.judges.add(name)

    readers: list[tuple[str, str, Callable[[Any], Any]]] = [
        ("cluster", "cluster", label),
        ("run_id", "run_id", label),
        ("model", "model", label),
        ("attempt", "attempt", repeat),
        ("time", "time", seconds),
        ("tries", "tries", lambda value: _count(value) or 1),
        ("outage_retries", "outage_retries", _count),
    ]
    if keep_text:
        readers += [("question", "question", text), ("gold", "golds", _golds)]
    details = [setter(*reader) for reader in readers if reader[0] in get]
    details += [retries] if get.keys() & {"retries", "retry_reason"} else []
    return details + ([judge] if "judge" in get else [])


def _count(value: Any) -> int:
    return len(value) if isinstance(value, list) else max(whole(value) or 0, 0)


def _golds(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(text, value if isinstance(value, list) else [value])))
