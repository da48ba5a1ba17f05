"""Decides what each column of a table means, from the user's flags and a sample of the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from evalproctor.benchmark.fields import fold, values_at
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.spelling import suggest
from evalproctor.results.cells import grade, text
from evalproctor.results.model import ReadOptions
from evalproctor.results.plain import names

Fields = dict[str, Any]
_DEEPEST = 4
_LISTED = 12
_GRADE_WORDS = frozenset({"pass", "passed", "correct", "incorrect", "wrong", "resolved", "unresolved"})


class Column(Struct, frozen=True):
    name: str
    get: Callable[[Fields], Any]


class Columns(Struct, kw_only=True):
    id: Column | None
    verdicts: list[Column]
    roles: dict[str, Column]
    """`answer`, `gold` and the keys of `names.ROLES`, where the table has them."""


def choose_columns(sample: Sequence[Fields], options: ReadOptions) -> Columns:
    """Raises `InputError` when no column is a grade, and `UsageError` when a flag is wrong or needed."""
    table = _Table(sample)
    roles = {role: found[0] for role, known in names.ROLES.items() if (found := table.called(known))}
    for role in ("group", "cluster", "attempt"):
        if named := table.named(options, role):
            roles[role] = named
    roles |= _answer_and_gold(table, table.named(options, "answer"), table.named(options, "gold"))
    key = table.named(options, "id") or _id(table, roles)
    named = table.named(options, "verdict")
    # A line of totals has no id, and its figures are no grades.
    cases = _Table([row for row in sample if text(key.get(row))]) if key else table
    verdicts = [named] if named else _verdicts(cases) if options.needs_grades else _any_verdicts(cases, roles)
    if named and (judges := [column for column in table.columns if column.name == f"{named.name}.model"]):
        roles["judge"] = judges[0]
    return Columns(id=key, verdicts=verdicts, roles=roles)


def has_grades(sample: Sequence[Fields], options: ReadOptions) -> bool:
    if options.verdict_field:
        return any(values_at(row, options.verdict_field) for row in sample)
    return bool(_likely_verdicts(_Table(sample)))


def filled_paths(fields: Fields, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in fields.items():
        if value is not None and value != "":
            yield (*above, key)
        if isinstance(value, dict) and len(above) + 1 < _DEEPEST:
            yield from filled_paths(value, (*above, key))


class _Table:
    def __init__(self, sample: Sequence[Fields]) -> None:
        self.sample = sample
        paths = dict.fromkeys(
            path for row in sample for path in (*((key,) for key in row), *filled_paths(row))
        )
        self.columns = list(_columns(paths, sample))
        self._by_name: dict[str, Column] = {}
        for column in sorted(self.columns, key=lambda column: column.name.count(".")):
            *above, last = fold(column.name).split(".")
            if names.CONTAINERS.issuperset(above):
                self._by_name.setdefault(last, column)

    def values(self, column: Column) -> list[Any]:
        return [value for value in map(column.get, self.sample) if value is not None and value != ""]

    def called(self, known: Sequence[str]) -> list[Column]:
        return [self._by_name[name] for name in known if name in self._by_name]

    def named(self, options: ReadOptions, role: str) -> Column | None:
        if (path := getattr(options, f"{role}_field")) is None:
            return None
        for spell in (str, fold):
            if found := [column for column in self.columns if spell(column.name) == spell(path)]:
                return found[0]
        if any(values_at(row, path) for row in self.sample):
            return Column(path, lambda row: _one_or_all(values_at(row, path)))
        advice = suggest(path, (column.name for column in self.columns[:60]))
        raise UsageError(f"has no column `{path}` for --{role}-field", advice=advice)


def _columns(paths: Iterable[tuple[str, ...]], sample: Sequence[Fields]) -> Iterator[Column]:
    """Files that were joined may write one name in two cases. Names that share a row are two columns."""
    spellings: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for path in paths:
        spellings.setdefault((path[0].casefold(),) if len(path) == 1 else path, []).append(path)
    for alike in spellings.values():
        keys = [path[0] for path in alike]
        if len(keys) > 1 and all(sum(key in row for key in keys) < 2 for row in sample):
            yield Column(keys[0], partial(_first_of, keys))
        else:
            yield from (Column(".".join(path), _getter(path)) for path in alike)


def _first_of(keys: list[str], fields: Fields) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or None


def _getter(path: tuple[str, ...]) -> Callable[[Fields], Any]:
    if len(path) == 1:
        (name,) = path
        return lambda fields: fields.get(name)

    def get(value: Any) -> Any:
        for key in path:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    return get


def _answer_and_gold(table: _Table, named: Column | None, gold: Column | None) -> dict[str, Column]:
    """`answer` is the system's, unless another column plainly is: then it is the gold."""
    suffixed = [column for column in table.columns if column.name.endswith("_prediction")]
    likely = table.called(names.ANSWERS) or (suffixed if len(suffixed) == 1 else [])
    answers = [named] if named else [column for column in likely if column != gold]
    golds = [gold] if gold else [column for column in table.called(names.GOLDS) if column != named]
    bare = [column for column in table.called(["answer"]) if column not in (*answers, gold)]
    found = {"answer": answers or bare, "gold": golds or (bare if answers else [])}
    return {role: columns[0] for role, columns in found.items() if columns}


def _id(table: _Table, roles: dict[str, Column]) -> Column | None:
    for known in (names.IDS, names.LESSER_IDS):
        if found := [column for column in table.called(known) if table.values(column)]:
            break
    else:
        return None
    counts = [len(set(map(text, table.values(column)))) for column in found]
    if 2 * counts[0] > max(counts) or (counts[0] > 1 and roles.keys() & {"attempt", "model", "cluster"}):
        return found[0]
    # One may number the rows and the other the cases, or one the cases and the other their families.
    rival = found[counts.index(max(counts))]
    raise UsageError(
        f"either `{found[0].name}` or `{rival.name}` could be the cases' id",
        advice="name one with --id-field",
    )


def _verdicts(table: _Table) -> list[Column]:
    if found := _likely_verdicts(table):
        are_means = all(fold(column.name).endswith(("accuracy", "acc")) for column in found)
        if are_means and table.called(sorted(names.COUNTS)) and not table.called(names.IDS):
            advice = "pass the file with a row for each case, or name the grade with --verdict-field"
            raise InputError("holds totals, not a row for each case", advice=advice)
        return found
    if empty := [c.name for c in table.columns if names.names_a_verdict(c.name) and not table.values(c)]:
        raise InputError(f"has no graded row: `{empty[0]}` is empty")
    listed = ", ".join(f"`{column.name[:40]}`" for column in table.columns[:_LISTED])
    raise InputError(
        f"is from no known harness, and none of its columns ({listed}) is plainly a grade",
        advice="expected one such as `correct`, `passed` or `score`, holding true, false or 0 to 1;"
        " name it with --verdict-field, or grade the answers with --ruler",
    )


def _any_verdicts(table: _Table, roles: dict[str, Column]) -> list[Column]:
    """A table of answers alone gets one column in which nothing is graded."""
    if "answer" not in roles:
        listed = ", ".join(f"`{column.name[:40]}`" for column in table.columns[:_LISTED])
        raise InputError(
            f"keeps no answers to grade: none of its columns ({listed}) is plainly one",
            advice="name it with --answer-field",
        )
    return _likely_verdicts(table) or [Column(roles["answer"].name, lambda fields: None)]


def _likely_verdicts(table: _Table) -> list[Column]:
    plain, doubtful, lesser = [], [], []
    for column in table.columns:
        is_named = names.names_a_verdict(column.name)
        if not is_named and fold(column.name) not in names.LESSER_VERDICTS:
            continue
        values = [value for value in table.values(column) if not isinstance(value, dict | list)]
        grades = [found for found in map(grade, values) if found is not None]
        if not grades:
            continue
        if not is_named:
            if any(str(value).strip().lower() in _GRADE_WORDS for value in values):
                lesser.append(column)
        elif sum(0 <= found <= 1 for found in grades) >= 0.8 * max(len(grades), len(values) / 2):
            plain.append(column)
        elif fold(column.name).removeprefix("is") in names.VERDICTS:
            doubtful.append(column)
    # Beside a verdict on the answer, `success` says only that the call went through.
    if any("correct" in names.words(column.name) for column in plain):
        plain = [column for column in plain if fold(column.name) != "success"]
    return plain or lesser or doubtful
