"""Holds a score's grades against people's verdicts, and against other rulers' grades."""

from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec.structs import replace

from evalproctor.core.arguments import require_present
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName
from evalproctor.core.ruler_checks import Calibration, Disagreement
from evalproctor.rulers.calibration import calibrate, disagreements, read_human_verdicts
from evalproctor.scoring.tally import Tally


def load_verdicts(path: PathName) -> dict[str, bool]:
    require_present(path)
    return read_human_verdicts(path)


def calibration_of(counted: Tally, verdicts: Mapping[str, bool], pass_mark: float) -> Calibration:
    """Raises `InputError` if the verdicts say nothing of this score."""
    series, score = counted.series, counted.score
    if score.repeats > 1:
        message = f"has {score.repeats} answers a case, so a verdict on a case does not say which it means"
        raise InputError(message, path=series.path)
    grades = _grades(counted)
    if series.omits_failures:  # A case with no row has a grade: it failed.
        named = [key for key in series.expected_ids or verdicts if key not in grades]
        unnamed = (f"\0{index}" for index in range(score.n))
        grades |= dict.fromkeys(islice((*named, *unnamed), score.n - len(grades)), 0.0)
    calibration = calibrate(score.ruler or score.metric, grades, verdicts, n=score.n, pass_mark=pass_mark)
    if series.average == "macro" and calibration.corrected is not None:
        reason = "the score is a mean of groups, and the correction is for pooled cases"
        return replace(calibration, corrected=None, interval=None, reason=reason)
    return calibration


def add_calibrations(
    tallies: Sequence[Tally], verdicts: Mapping[str, bool], pass_mark: float
) -> list[Unchecked]:
    """Gives the scores that got none. Raises `InputError` if that is all of them."""
    failures = []
    for counted in tallies:
        try:
            counted.score = replace(counted.score, calibration=calibration_of(counted, verdicts, pass_mark))
        except InputError as error:
            error.path = error.path or counted.series.path
            failures.append((counted.series, error))
    if failures and len(failures) == len(tallies):
        raise failures[0][1]
    return [
        Unchecked(series.path, f"{series.task} ({series.metric}) was not calibrated: {error.message}")
        for series, error in failures
    ]


def disagreements_of(tallies: Sequence[Tally], pass_mark: float) -> list[tuple[str, Disagreement]]:
    """For each set of answers, with its task."""
    by_answers: dict[tuple[str, str | None], dict[str, dict[str, float | None]]] = {}
    for counted in tallies:
        score = counted.score
        rulers = by_answers.setdefault((score.task, score.answers_sha256), {})
        rulers[score.ruler or score.metric] = _grades(counted)
    return [
        (task, pair)
        for (task, _), grades in by_answers.items()
        for pair in disagreements(grades, pass_mark=pass_mark)
    ]


def _grades(counted: Tally) -> dict[str, float | None]:
    return {outcome.id: outcome.value if outcome.is_graded else None for outcome in counted.outcomes}
