"""Sets new scores against their floors, case by case. It does no I/O."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from evalproctor.core.findings import Unchecked
from evalproctor.core.scores import Comparison
from evalproctor.gates.ratchet.baseline import Floor
from evalproctor.results.model import Attempt, Run, Series
from evalproctor.scoring.cases import Outcome
from evalproctor.scoring.comparability import Entrant, unknown_rulers
from evalproctor.scoring.comparison import compare
from evalproctor.scoring.ids import respelt
from evalproctor.scoring.tally import Tally


class Side(NamedTuple):
    path: str
    run: Run
    tallies: list[Tally]
    """Empty for a baseline file, which keeps no questions, golds or answers."""


def matched(old: Sequence[Floor], new: Sequence[Floor]) -> list[Floor | None]:
    """For each old score, the new one that continues it.

    Tasks may be named after a file or a model, and metrics after a column, so a lone task, or a task's
    lone metric, is matched under any name. Whether the two are comparable is judged later.
    """
    is_lone_task = len({floor.task for floor in old if floor.cases or floor.size}) <= 1
    is_lone_task &= len({floor.task for floor in new}) == 1
    by_name = {floor.name: floor for floor in new}
    found: list[Floor | None] = []
    for floor in old:
        if floor.name in by_name or not (floor.cases or floor.size):
            found.append(by_name.get(floor.name))
            continue
        offered = [other for other in new if is_lone_task or other.task == floor.task]
        is_lone_metric = len(offered) == 1 == sum(other.task == floor.task for other in old)
        same = (one for one in offered if is_lone_metric or one.metric.casefold() == floor.metric.casefold())
        found.append(next(same, None))
    return found


def respell(tallies: Sequence[Tally], old: Sequence[Floor]) -> None:
    """New ids take the old spelling, where that leaves no doubt."""
    known = {key for floor in old for key in floor.cases}
    for tally in tallies:
        ids = respelt((outcome.id for outcome in tally.outcomes), known)
        for outcome in tally.outcomes:
            outcome.id = ids.get(outcome.id, outcome.id)


def grades(old: Floor, new: Floor) -> tuple[dict[str, float], dict[str, float]]:
    """Before and after. Where results list only some cases by design, one that they leave out failed."""
    before = dict.fromkeys(new.cases if old.size else (), 0.0) | old.cases
    after = dict.fromkeys(old.cases if new.size else (), 0.0) | new.cases
    return before, after


def compared(old: Floor, new: Floor, base: Side, results: Side) -> tuple[Comparison, list[Unchecked]]:
    """As `compare` would, on the old score's cases; one that has vanished scores 0."""
    before, after = grades(old, new)
    earlier, later = tally_of(old, base), tally_of(new, results)
    assert later is not None
    n = max(len(before), old.size or 0)
    entrants = [
        _entrant("A", base, old, earlier, later, before, n),
        _entrant("B", results, new, later, later, {key: after.get(key, 0.0) for key in before}, n),
    ]
    comparison, gaps = compare(entrants)
    gaps += unknown_rulers(entrants)
    if old.task != new.task:
        gaps.append(Unchecked(results.path, f"its task `{new.task}` was taken to continue `{old.task}`"))
    digest = earlier and earlier.score.answers_sha256
    if digest and digest == later.score.answers_sha256 and before != after and not comparison.differs_in:
        reason = f"has the same answers as {base.path} and other grades, so the ruler may have changed"
        gaps.append(Unchecked(results.path, reason))
    return comparison, gaps


def tally_of(floor: Floor, side: Side) -> Tally | None:
    return next((one for one in side.tallies if (one.series.task, one.series.metric) == floor.name), None)


def _entrant(
    label: str, side: Side, floor: Floor, own: Tally | None, model: Tally, values: dict[str, float], n: int
) -> Entrant:
    """A score cut down to `values`. A baseline has no tally of its `own`, and borrows from `model`."""
    known = {outcome.id: outcome for outcome in own.outcomes} if own else {}
    outcomes = []
    for key, value in values.items():
        if outcome := known.get(key):
            outcomes.append(replace(outcome, value=value))
        else:
            row = Attempt(id=key, value=value, cluster=floor.clusters.get(key), group=floor.groups.get(key))
            outcomes.append(Outcome(key, value, value, True, row))
    series = Series(
        task=floor.task,
        metric=floor.metric,
        path=side.path,
        ruler=floor.ruler,
        reducer=floor.reducer,
        average=floor.average,
        ids_are_positions=floor.ids_are_positions,
    )
    is_macro = bool(floor.groups) and n == len(values)
    score = replace(
        (own or model).score,
        task=floor.task,
        n=n,
        score=_macro_mean(outcomes) if is_macro else math.fsum(values.values()) / n,
        ungraded=sum(not outcome.is_graded for outcome in outcomes),
        repeats=floor.repeats,
        macro=(own or model).score.macro if is_macro else None,
        lane=own.score.lane if own else "headline",
        answers_sha256=None,
    )
    tally = Tally(series=series, score=score, outcomes=outcomes, findings=[], unchecked=[])
    return Entrant(label, side.path, side.run, tally)


def _macro_mean(outcomes: list[Outcome]) -> float:
    groups: dict[str | None, list[float]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.row.group, []).append(outcome.value)
    return math.fsum(math.fsum(values) / len(values) for values in groups.values()) / len(groups)
