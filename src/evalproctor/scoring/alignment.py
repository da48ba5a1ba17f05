"""Ties a series' rows to the cases of a dataset, which then sets the denominator."""

from collections import Counter, defaultdict, deque

from msgspec.structs import replace

from evalproctor.benchmark.model import Case, Dataset
from evalproctor.core.errors import InputError
from evalproctor.results.model import Attempt, Series
from evalproctor.scoring.ids import respelt, retyping_advice


def aligned(series: Series, dataset: Dataset) -> Series:
    """The series with the dataset's keys for ids, and its groups and clusters where the rows have none."""
    keys = _keys(series, dataset)
    by_key = {case.key: case for case in dataset.cases}
    sharing = Counter(case.id for case in dataset.cases)
    rows: list[Attempt] = []
    for row in series.rows:
        if case := by_key.get(keys.get(row.id, row.id)):
            group = row.group or (case.labels[0][1] if case.labels else None)
            cluster = row.cluster or (case.id if sharing[case.id] > 1 else None)
            if (row.id, row.group, row.cluster) != (case.key, group, cluster):
                row = replace(row, id=case.key, group=group, cluster=cluster)
        rows.append(row)
    if rows and not any(row.id in by_key for row in rows):
        raise InputError(
            f"shares no case with the dataset: it has `{rows[0].id[:60]}`, "
            f"the dataset `{dataset.cases[0].key[:60]}`",
            advice=retyping_advice((row.id for row in rows), by_key)
            or "name the ids with --id-field, choose a --task, or pass --expect-n instead",
            path=series.path,
        )
    # A harness that ran on more cases than this file holds shows the file to be a cut of the benchmark.
    size = max(series.size or 0, len(by_key))
    return replace(
        series, rows=rows, expected_ids=tuple(by_key), size=size, limit=None, ids_are_positions=False
    )


def _keys(series: Series, dataset: Dataset) -> dict[str, str]:
    """The dataset's key for each of the rows' ids that is not one already."""
    has_own_ids = dataset.cases[0].id is not None
    known = {case.key for case in dataset.cases}
    ids = {row.id for row in series.rows}
    spelt = {} if series.ids_are_positions else respelt(ids, known)
    if has_own_ids and not series.ids_are_positions and (spelt or not ids.isdisjoint(known)):
        return spelt
    if by_question := _by_question(series, dataset):
        return by_question
    if series.ids_are_positions:
        return {str(index): case.key for index, case in enumerate(dataset.cases)}
    from_one = {str(index): case.key for index, case in enumerate(dataset.cases, 1)}
    numbers = {key.removesuffix(".0") for key in ids}
    if not has_own_ids and "0" not in numbers and str(len(known)) in numbers:
        return from_one | {key: from_one[number] for key, number in respelt(ids, from_one).items()}
    return spelt


def _by_question(series: Series, dataset: Dataset) -> dict[str, str]:
    """Questions that repeat are paired in order."""
    waiting: dict[str, deque[Case]] = defaultdict(deque)
    for case in dataset.cases:
        waiting[" ".join(case.question.split())].append(case)
    keys: dict[str, str] = {}
    for row in series.rows:
        if row.id not in keys and row.question and (cases := waiting.get(" ".join(row.question.split()))):
            keys[row.id] = cases.popleft().key
    ids = dict.fromkeys(row.id for row in series.rows)
    if 2 * len(keys) <= len(ids):
        return {}
    # An unmatched row must not be taken for the case that happens to have its number.
    return {key: keys.get(key, f"{key} (unmatched)") for key in ids}
