"""Recomputes one series' score from its rows, and says what is wrong with them. It does no I/O."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from evalproctor.core.digests import array_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding, Severity, Unchecked
from evalproctor.core.scores import Mean, Score, Slice
from evalproctor.results.answers import answer_digest
from evalproctor.results.model import Attempt, Series
from evalproctor.scoring.cases import Cases, Outcome, gather
from evalproctor.scoring.ids import retyping_advice
from evalproctor.scoring.lanes import diagnostic_reasons
from evalproctor.stats.intervals import macro_interval, mean_interval, standard_error, wilson

_NAMED = 5
_MOST_GROUPS = 200
_UNGROUPED = "(no group)"


class Tally(Struct, kw_only=True):
    series: Series
    score: Score
    outcomes: list[Outcome]
    """The benchmark's cases that have rows. The other `score.n - len(outcomes)` scored 0."""
    findings: list[Finding]
    unchecked: list[Unchecked]


def tally(series: Series, n: int | None = None) -> Tally:
    """`n` is the number of cases, where the user knows better than the harness.

    Raises `InputError` when the rows allow no verdict.
    """
    cases = gather(series)
    if not cases.graded_rows and not cases.impossible and not (series.omits_failures and not series.rows):
        raise InputError(f"has no graded row for {_title(series)}", path=series.path)
    declared = n or series.limit or series.size or len(series.expected_ids)
    if series.omits_failures and not declared:
        raise InputError(
            "lists only some of the cases, and not how many there are",
            advice="pass --expect-n or --dataset",
            path=series.path,
        )
    expected = set(series.expected_ids)
    outcomes = (
        [outcome for outcome in cases.outcomes if outcome.id in expected] if expected else cases.outcomes
    )
    total = max(declared, len(outcomes))
    score = _score(series, cases, outcomes, total)
    findings = [*_row_faults(series, cases), *_case_faults(series, cases, score, declared)]
    findings += _reported_faults(series, score, outcomes)
    if score.lane_reasons:
        message = f"{_title(series)} can only be diagnostic: {'; '.join(score.lane_reasons)}"
        findings.append(_finding(series, "diagnostic-run", message, severity="note"))
    unchecked = []
    if not declared:
        reason = "the file does not say how many cases there should be; pass --expect-n or --dataset"
        unchecked.append(Unchecked(series.path, reason))
    return Tally(series=series, score=score, outcomes=outcomes, findings=findings, unchecked=unchecked)


def _score(series: Series, cases: Cases, outcomes: list[Outcome], n: int) -> Score:
    absent = n - len(outcomes)
    missing = 0 if series.omits_failures else absent
    whole = _slice("", outcomes, absent)
    score, interval = whole.score, whole.interval
    ceiling = (math.fsum(outcome.ceiling for outcome in outcomes) + missing) / n
    members: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        members[outcome.row.group or _UNGROUPED].append(outcome)
    groups: list[Slice] = []
    if len(members) > 1 and (len(members) <= _MOST_GROUPS or series.average == "macro"):
        groups = [_slice(name, members[name], 0) for name in sorted(members)]
    macro = None
    # With cases absent, the groups' sizes are unknown and the mean of their means would flatter.
    if groups and not absent:
        mean = math.fsum(group.score for group in groups) / len(groups)
        macro = Mean(score=mean, interval=macro_interval([(group.score, group.interval) for group in groups]))
    if macro and series.average == "macro":
        score, interval = macro.score, macro.interval
        ceiling = math.fsum(
            math.fsum(o.ceiling for o in part) / len(part) for part in members.values()
        ) / len(members)
    clusters = _clusters(outcomes, absent)
    reasons = tuple(diagnostic_reasons(series, cases, n))
    return Score(
        task=series.task,
        metric=series.metric,
        n=n,
        passed=whole.passed,
        ungraded=missing + sum(not outcome.is_graded for outcome in outcomes),
        missing=missing,
        score=score,
        interval=interval,
        bounds=(score, max(score, ceiling)),
        lane="diagnostic" if reasons else "headline",
        lane_reasons=reasons,
        reported=series.reported if series.reported is not None and math.isfinite(series.reported) else None,
        clusters=len(set(clusters)) if clusters else None,
        repeats=cases.repeats,
        outage_retries=cases.outage_retries,
        groups=tuple(groups) if not absent else (),
        macro=macro,
        answers_sha256=answers_sha256(series.rows),
    )


def _slice(name: str, outcomes: Sequence[Outcome], absent: int) -> Slice:
    values = [outcome.value for outcome in outcomes] + [0.0] * absent
    passed, n, clusters = values.count(1.0), len(values), _clusters(outcomes, absent)
    is_binary = passed + values.count(0.0) == n
    interval = wilson(passed / n, n) if is_binary and not clusters else mean_interval(values, clusters)
    return Slice(name=name, n=n, passed=passed, score=math.fsum(values) / n, interval=interval)


def _clusters(outcomes: Sequence[Outcome], absent: int) -> list[str | int] | None:
    if not any(outcome.row.cluster for outcome in outcomes):
        return None
    clusters: list[str | int] = [outcome.row.cluster or index for index, outcome in enumerate(outcomes)]
    clusters += range(len(outcomes), len(outcomes) + absent)
    return clusters if len(set(clusters)) < len(clusters) else None


def answers_sha256(rows: Sequence[Attempt]) -> str | None:
    """Depends on neither the rows' order nor their grades, and survives redaction."""
    answered = sorted((row for row in rows if row.answer is not None), key=attrgetter("id"))
    return array_sha256(_answer_lines(answered)) if answered else None


def _answer_lines(rows: Sequence[Attempt]) -> Iterator[str]:
    """One at a time: a list of them all would be the largest thing in memory."""
    for key, attempts in groupby(rows, attrgetter("id")):
        yield from sorted([f"{key} {answer_digest(row.answer or '')}" for row in attempts])


def _title(series: Series) -> str:
    return f"{series.task} ({series.metric})"


def _finding(
    series: Series, rule: str, message: str, row: Attempt | None = None, severity: Severity = "error"
) -> Finding:
    return Finding(
        rule=rule, severity=severity, message=message, path=series.path, line=row.line if row else None
    )


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(name[:80] for name in names[:_NAMED]) + more


def _row_faults(series: Series, cases: Cases) -> Iterator[Finding]:
    if rows := cases.impossible:
        named = _some([f"{row.id} ({row.value})" for row in rows])
        yield _finding(
            series, "impossible-score", f"{series.metric} is not between 0 and 1 for {named}", rows[0]
        )
    if rows := cases.duplicates:
        message = (
            f"{series.task} has extra rows, which were not counted, for {_some([row.id for row in rows])}"
        )
        yield _finding(series, "duplicate-case", message, rows[0])
    if cases.short:
        message = f"{series.task} lacks some of the {cases.repeats} attempts at {_some(cases.short)}"
        yield _finding(series, "missing-case", message)


def _case_faults(series: Series, cases: Cases, score: Score, declared: int) -> Iterator[Finding]:
    seen, expected = (
        {outcome.id for outcome in cases.outcomes} if series.expected_ids else set(),
        set(series.expected_ids),
    )
    if unknown := [outcome for outcome in cases.outcomes if expected and outcome.id not in expected]:
        named = _some([outcome.id for outcome in unknown])
        message = (
            f"{series.task} has rows, which were not counted, for cases that the benchmark lacks: {named}"
        )
        absent = [key for key in series.expected_ids if key not in seen]
        advice = retyping_advice((outcome.id for outcome in unknown), absent)
        yield replace(_finding(series, "unknown-case", message, unknown[0].row), help=advice)
    if declared and score.n > declared:
        yield _finding(
            series, "unknown-case", f"{series.task} has {score.n} cases, but should have {declared}"
        )
    if score.missing:
        absent = [key for key in series.expected_ids if key not in seen]
        named = f": {_some(absent)}" if absent else ""
        yield _finding(
            series,
            "missing-case",
            f"{series.task} has no row for {score.missing} of its {score.n} cases{named}",
        )
    if ungraded := [outcome.id for outcome in cases.outcomes if not outcome.is_graded]:
        message = f"{series.task} has no grade for {_some(ungraded)}, counted as not passed"
        yield _finding(series, "ungraded-case", message, severity="warning")


def _reported_faults(series: Series, score: Score, outcomes: list[Outcome]) -> Iterator[Finding]:
    if series.reported is None:
        return
    slack = 0.5 * 10.0**-series.reported_places if series.reported_places is not None else 0
    if not abs(series.reported - score.score) <= slack + 1e-6:
        message = (
            f"{_title(series)} is reported as {series.reported:.2%}, but its rows give {score.score:.2%}"
        )
        graded = [outcome.value for outcome in outcomes if outcome.is_graded]
        if graded and abs(math.fsum(graded) / len(graded) - series.reported) <= slack + 1e-6:
            message += f"; the harness divided by the {len(graded)} graded cases rather than all {score.n}"
        yield _finding(series, "reported-score", message)
    elif series.reported_error is not None and len(outcomes) > 1 and series.average == "micro":
        error = standard_error([outcome.value for outcome in outcomes])
        # Harnesses bootstrap, pool and cluster their errors, so only a gross understatement is a fault.
        if series.reported_error < error / 2:
            stated = f"{series.reported_error:.4f}"
            message = f"{_title(series)} is reported with a standard error of {stated}; it is {error:.4f}"
            yield _finding(series, "reported-score", message, severity="warning")
