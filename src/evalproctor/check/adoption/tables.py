"""Tells from its first rows whether a table is a benchmark's cases or a system's results."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evalproctor.benchmark.fields import all_paths, fold
from evalproctor.benchmark.preset import PLAIN, name_columns, recognise
from evalproctor.benchmark.schema import infer_schema
from evalproctor.benchmark.slim_format import MARKER
from evalproctor.core.errors import EvalproctorError
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.tables import read_rows
from evalproctor.results.plain import names
from evalproctor.results.registry import READERS, TABLE_READERS
from evalproctor.results.source import Source

_SAMPLE_ROWS = 10
# A harness's reader may load the whole document to recognise it.
_LARGEST_FOR_HARNESSES = 8 << 20
_SAYS_PREDICTION = re.compile(
    r"predict|^pred|generated|hypothes|submitted|^(?:model|llm|agent)(?:answer|patch)"
)
_GRADES = (
    "correct",
    "iscorrect",
    "passed",
    "ispassed",
    "resolved",
    "solved",
    "issolved",
    "success",
    "verdict",
)
_GRADE_WORDS = ("true", "false", "yes", "no", "0", "1", "0.0", "1.0", "pass", "fail", "correct", "incorrect")
_SAYS_GOLD = re.compile(r"correct(?:option|choice)?|ans|gt")


class Table(NamedTuple):
    kind: Literal["dataset", "results"]
    preset: str | None = None
    has_answers: bool = True
    is_slim: bool = False
    gold: str | None = None
    """The answer's field, where the policy must name it."""


def classify(file: Path) -> Table | None:
    """None for a table that is neither, and for one that cannot be read."""
    records: list[dict[str, Any]] = []
    with suppress(EvalproctorError), closing(read_rows(file, name_columns=name_columns)) as rows:  # type: ignore[type-var]
        records += (row.fields for row in islice(rows, _SAMPLE_ROWS))
    if records and MARKER in records[0]:
        preset = records[0].get("preset")
        return Table("dataset", preset if isinstance(preset, str) else None, is_slim=True)
    with suppress(EvalproctorError):
        if table := _by_columns(records):
            return table
        if file.stat().st_size <= _LARGEST_FOR_HARNESSES and is_harness_output(file):
            return Table("results")
    return None


def is_harness_output(path: Path) -> bool:
    source = Source(path)
    readers = (
        import_module(f"evalproctor.results.readers.{name}") for name in READERS if name not in TABLE_READERS
    )
    return any(reader.recognises(source) for reader in readers)


def _by_columns(records: Sequence[Mapping[str, Any]]) -> Table | None:
    if not records:
        return None
    preset = recognise(records)
    schema = infer_schema(records, preset, BenchmarkPolicy())
    known = None if preset.name == PLAIN else preset.name
    own = set(map(fold, all_paths(schema.classes)))
    others = {
        fold(name): value for record in records for name, value in record.items() if fold(name) not in own
    }
    has_prediction = any(name in names.ANSWERS or _SAYS_PREDICTION.search(name) for name in others)
    has_grade = any(_is_grade(name, value) for name, value in others.items())
    if (has_prediction or has_grade) and (schema.ids or schema.question or schema.answers):
        return Table("results", known)
    if known:
        return Table("dataset", known, has_answers=bool(schema.answers))
    if len(records) < 2:
        return None
    if schema.question and not schema.answers:
        # Where `correct` is no grade, it holds the right option.
        gold = next((name for name in records[0] if _SAYS_GOLD.fullmatch(fold(name))), None)
        return Table("dataset", has_answers=bool(gold), gold=gold) if gold or schema.ids else None
    if schema.question:
        return Table("dataset")
    # Answers to questions that are kept elsewhere.
    return Table("results") if schema.ids and schema.answers and len(others) <= 2 else None


def _is_grade(name: str, value: object) -> bool:
    if name in _GRADES or name in names.VERDICTS:
        return isinstance(value, int | float) or str(value).lower() in _GRADE_WORDS
    return False
