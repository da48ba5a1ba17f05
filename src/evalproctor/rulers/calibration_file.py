"""Reads people's verdicts on answers from a table."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalproctor.benchmark.fields import fold
from evalproctor.core.errors import InputError
from evalproctor.core.tables import Row, read_rows
from evalproctor.results import cells
from evalproctor.results.plain import names

_PLAIN_VERDICTS = ("verdict", "correct", "iscorrect", "acceptable", "judgment", "judgement", "label")
_ADVICE = "give each row an `id` and a `verdict`, such as true or false"


def read_human_verdicts(path: str | os.PathLike[str]) -> dict[str, bool]:
    """Whether each answer is right, by case id. A blank verdict is skipped; a fault is an `InputError`."""
    try:
        return _verdicts(list(read_rows(Path(path))))
    except InputError as error:
        error.path = error.path or str(path)
        raise


def _verdicts(rows: Sequence[Row]) -> dict[str, bool]:
    columns = list(dict.fromkeys(column for row in rows for column in row.fields))
    id_column = _first(columns, ("id", *names.IDS, *names.LESSER_IDS))
    verdict_column = _verdict_column([column for column in columns if column != id_column])
    verdicts: dict[str, bool] = {}
    first_rows: dict[str, Row] = {}
    for row in rows:
        if _is_blank(cell := row.fields.get(verdict_column)):
            continue
        value = cells.grade(cell)
        if value not in (0, 1):
            message = f"{row.position}: `{verdict_column}` is {cell!r:.60}, neither a pass nor a fail"
            raise InputError(message, advice="write true or false, or leave it blank")
        case = cells.case_id(row.fields.get(id_column) if id_column else row.key)
        if not case:
            raise InputError(f"{row.position} has no id", advice=_ADVICE)
        first = first_rows.setdefault(case, row)
        if verdicts.setdefault(case, value == 1) != (value == 1):
            message = f"{first.position} and {row.position} give opposite verdicts on `{case}`"
            raise InputError(message, advice="settle it, and keep one")
    if not verdicts:
        raise InputError("holds no verdicts", advice=_ADVICE)
    return verdicts


def _verdict_column(columns: Sequence[str]) -> str:
    """A column that says `human` comes first, since the table may hold a ruler's grades as well."""
    human = [column for column in columns if "human" in names.words(column)]
    likely = (
        [column for column in human if names.names_a_verdict(column) or fold(column) == "humanlabel"]
        or [column for column in human if fold(column) == "human"]
        or [column for column in columns if fold(column) == "verdict"]
        or [column for column in columns if fold(column) in _PLAIN_VERDICTS or names.names_a_verdict(column)]
        or human
    )
    if not likely:
        raise InputError("has no column of verdicts", advice=_ADVICE)
    if len(likely) > 1:
        listed = ", ".join(f"`{column}`" for column in likely)
        raise InputError(f"has several columns of verdicts: {listed}", advice="call only one of them `human`")
    return likely[0]


def _first(columns: Sequence[str], wanted: Sequence[str]) -> str | None:
    by_folded = {fold(column): column for column in reversed(columns)}
    return next((by_folded[name] for name in wanted if name in by_folded), None)


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell)) or not str(cell).strip()
