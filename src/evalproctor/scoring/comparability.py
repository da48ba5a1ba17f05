"""Whether two runs were asked the same and graded alike, so that a gap between them is the systems'."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from evalproctor.core.findings import Unchecked
from evalproctor.results.model import Attempt, Run
from evalproctor.results.secrets import scrub
from evalproctor.scoring.ids import retyping_advice
from evalproctor.scoring.tally import Tally

# Names for "the grade", which say nothing of how it was given.
_PLAIN_METRIC = re.compile(
    r"(is_)?(correct|pass|passed|success|resolved|solved|score|verdict|grade|label|reward|result|acc|accuracy)"
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class Entrant:
    """One run's score in a comparison."""

    def __init__(self, label: str, path: str, run: Run, tally: Tally) -> None:
        self.label, self.path, self.run, self.tally = label, path, run, tally
        self.series, self.score = tally.series, tally.score
        self.values = {outcome.id: outcome.value for outcome in tally.outcomes}
        self.rows = {outcome.id: outcome.row for outcome in tally.outcomes}

    @cached_property
    def questions(self) -> dict[str, str]:
        return {key: " ".join(row.question.split()) for key, row in self.rows.items() if row.question}


class Obstacle(NamedTuple):
    kind: Literal["cases", "rulers", "judges"]
    detail: str


def obstacles(a: Entrant, b: Entrant) -> list[Obstacle]:
    found = [Obstacle("cases", detail)] if (detail := _other_cases(a, b)) else []
    found += _other_rulers(a, b)
    regraded = sum(value != b.values.get(key, 0.0) for key, value in a.values.items())
    if not found and regraded and have_same_answers(a, b):
        found.append(Obstacle("rulers", f"the same answers have other grades in {regraded:,} of the cases"))
    return found


def have_same_answers(a: Entrant, b: Entrant) -> bool:
    """A few answers among rows that mostly have none show nothing."""
    digest = a.score.answers_sha256
    answered = sum(row.answer is not None for row in a.rows.values())
    return digest is not None and digest == b.score.answers_sha256 and 2 * answered > len(a.rows)


def unknown_rulers(entrants: list[Entrant]) -> Iterator[Unchecked]:
    """What one run records of its ruler and another does not may differ unseen."""
    recorded = {key for entrant in entrants for key in entrant.series.ruler}
    for entrant in entrants:
        if absent := sorted(recorded - entrant.series.ruler.keys()):
            reason = f"does not record its ruler's {', '.join(absent)}, so it may have been graded otherwise"
            yield Unchecked(entrant.path, reason)


def _other_cases(a: Entrant, b: Entrant) -> str | None:
    n = a.score.n
    if n != b.score.n:
        return (
            f"{a.label} has {n:,} cases and {b.label} has {b.score.n:,}; "
            "if one only lacks rows, pass --expect-n or --dataset"
        )
    first, second = (one.values.keys() | set(one.series.expected_ids) for one in (a, b))
    # Lists of passes can be disjoint; runs that list every case cannot.
    list_all = not a.series.omits_failures and not b.series.omits_failures
    if first != second and (len(first | second) > n or (list_all and first.isdisjoint(second))):
        own = [(one.label, ids) for one, ids in ((a, first - second), (b, second - first)) if ids]
        advice = retyping_advice(sorted(first - second), sorted(second - first))
        return "; ".join(filter(None, [*(f"only {label} has {_some(ids)}" for label, ids in own), advice]))
    if changed := _changed_cases(a, b):
        return f"{a.label} and {b.label} have different questions or golds under the ids {_some(changed)}"
    are_numbered = a.series.ids_are_positions or b.series.ids_are_positions
    if are_numbered and a.score.task != b.score.task and not (a.questions and b.questions):
        return f"{a.label} ran `{a.score.task}` and {b.label} `{b.score.task}`, and their ids only count rows"
    return None


def _changed_cases(a: Entrant, b: Entrant) -> set[str]:
    """A new prompt around a question is the system's business, so unequal text is not enough."""
    elsewhere = set(b.questions.values())
    changed = set()
    for key, question in a.questions.items():
        if (other := b.questions.get(key, question)) == question:
            continue
        ours, theirs = _words(question), _words(other)
        if question in elsewhere or 2 * len(ours & theirs) < min(len(ours), len(theirs)):
            changed.add(key)
    if (
        a.run.harness == b.run.harness
    ):  # Harnesses write one gold in many ways: `B`, `1` or the option's text.
        changed.update(key for key, row in a.rows.items() if _golds_clash(row, b.rows.get(key, row)))
    return changed


def _golds_clash(first: Attempt, second: Attempt) -> bool:
    if not first.golds or not second.golds or first.golds == second.golds:
        return False
    pairs = [(_words(ours), _words(theirs)) for ours in first.golds for theirs in second.golds]
    return not any(ours <= theirs or theirs <= ours for ours, theirs in pairs)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _other_rulers(a: Entrant, b: Entrant) -> Iterator[Obstacle]:
    def contrast(what: str, ours: object, theirs: object) -> str:
        return f"the {what} is `{ours}` in {a.label} and `{theirs}` in {b.label}"

    first, second = a.series, b.series
    metrics = {first.metric.casefold(), second.metric.casefold()}
    if len(metrics) > 1 and not all(map(_PLAIN_METRIC.fullmatch, metrics)):
        yield Obstacle("rulers", contrast("metric", first.metric, second.metric))
    ours, theirs = scrub(first.ruler), scrub(second.ruler)
    for key in sorted(ours.keys() & theirs.keys()):
        if ours[key] != theirs[key]:
            is_judge = "judge" in key or ("rubric" in key and "judge" in ours)
            detail = contrast(f"ruler's {key}", ours[key][:80], theirs[key][:80])
            yield Obstacle("judges" if is_judge else "rulers", detail)
    if _reducer(a) != _reducer(b):
        yield Obstacle("rulers", contrast("score of a case", _reducer(a), _reducer(b)))
    if first.average != second.average:
        yield Obstacle("rulers", contrast("average", first.average, second.average))


def _reducer(entrant: Entrant) -> str:
    """The mean of any number of attempts estimates what one attempt would score."""
    reducer, repeats = entrant.series.reducer, entrant.score.repeats
    if repeats == 1 or reducer in ("mean", "pass@1"):
        return "one attempt's"
    return reducer if reducer.startswith("pass@") else f"{reducer} of {repeats} attempts"


def _some(ids: set[str]) -> str:
    more = f" and {len(ids) - 3:,} more" if len(ids) > 3 else ""
    return ", ".join(f"`{key[:60]}`" for key in sorted(ids)[:3]) + more
