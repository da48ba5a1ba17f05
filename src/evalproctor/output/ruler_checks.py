"""Controls, calibrations and disagreements, for people and for programs."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from evalproctor.core.ruler_checks import Calibration, Control, Controls, Disagreement
from evalproctor.output.keys import present
from evalproctor.output.scores import span

_MOST_IDS = 10
_LONGEST_ANSWER = 60


def controls_json(controls: Controls) -> dict[str, object]:
    best = controls.constant
    return present(
        ruler=controls.ruler,
        passed=controls.passed,
        broken=controls.is_broken,
        controls=[_control_json(control) for control in controls.controls],
        best_constant=best and {"answer": best.answer, "score": best.score, "n": best.n},
        failures=controls.failures,
        unchecked=controls.unchecked,
    )


def _control_json(control: Control) -> dict[str, object]:
    return present(
        name=control.name,
        n=control.n,
        passed=control.passed,
        ungraded=control.ungraded,
        rate=control.rate,
        mean=control.mean,
        limit=control.limit,
        met=control.is_met,
        examples=control.examples,
    )


def controls_lines(controls: Controls) -> Iterator[str]:
    verdict = "BROKEN" if controls.is_broken else "passed" if controls.passed else "FAILED"
    yield f"controls of {controls.ruler}: {verdict}"
    for control in controls.controls:
        bound = "at least" if control.name == "gold" else "at most"
        notes = ["only reported" if control.limit is None else f"{bound} {control.limit * 100:g}%"]
        if abs(control.mean - control.rate) >= 0.0005:
            notes.append(f"mean grade {control.mean:.1%}")
        if control.ungraded:
            notes.append(f"{control.ungraded:,} ungraded")
        mark = "" if control.is_met else "  FAILED"
        yield f"  {control.name:12} {control.rate:6.1%} of {control.n:,} passed ({', '.join(notes)}){mark}"
    if best := controls.constant:
        answer = shorten(best.answer, _LONGEST_ANSWER)
        yield f'  the best constant answer, "{answer}", scores {best.score:.1%} on {best.n:,} cases'


def calibration_json(calibration: Calibration) -> dict[str, object]:
    return present(
        ruler=calibration.ruler,
        n=calibration.n,
        agreement=calibration.agreement,
        agreement_interval=calibration.agreement_interval,
        false_accepts=len(calibration.false_accepts),
        false_rejects=len(calibration.false_rejects),
        false_accept_ids=calibration.false_accepts,
        false_reject_ids=calibration.false_rejects,
        sensitivity=calibration.sensitivity,
        specificity=calibration.specificity,
        corrected=calibration.corrected,
        interval=calibration.interval,
        reason=calibration.reason,
        unmatched=calibration.unmatched,
    )


def calibration_lines(calibration: Calibration) -> Iterator[str]:
    yield (
        f"{calibration.ruler} agrees with {calibration.agreement:.1%} of {calibration.n:,} human verdicts; "
        f"95% interval {span(calibration.agreement_interval)}"
    )
    yield f"  false accepts: {_counted(calibration.false_accepts)}"
    yield f"  false rejects: {_counted(calibration.false_rejects)}"
    if calibration.unmatched:
        yield f"  verdicts on no graded case: {_counted(calibration.unmatched)}"
    if calibration.corrected is None or calibration.interval is None:
        yield f"  no corrected score: {calibration.reason}"
    else:
        yield f"  corrected score {calibration.corrected:.1%}; 95% interval {span(calibration.interval)}"


def disagreement_json(pair: Disagreement) -> dict[str, object]:
    return {"a": pair.a, "b": pair.b, "n": pair.n, "only_a": pair.only_a, "only_b": pair.only_b}


def disagreement_lines(pair: Disagreement) -> Iterator[str]:
    count = len(pair.only_a) + len(pair.only_b)
    yield f"{pair.a} and {pair.b} disagree on {count:,} of the {pair.n:,} cases that both graded"
    for ruler, ids in ((pair.a, pair.only_a), (pair.b, pair.only_b)):
        if ids:
            yield f"  only {ruler} passes {_counted(ids)}"


def _counted(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _MOST_IDS:,} more, which --format json lists" if len(ids) > _MOST_IDS else ""
    return f"{len(ids):,} ({', '.join(ids[:_MOST_IDS])}{more})" if ids else "0"
