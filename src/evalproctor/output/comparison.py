"""A comparison of runs, for people and for programs."""

import json
from collections.abc import Iterator

from evalproctor.core.scores import Comparison, Gap, Setting, Split, Standing
from evalproctor.output.keys import present

_TESTS = {"mcnemar": "exact McNemar test", "sign-flip": "paired sign-flip test"}
_WIDEST_VALUE = 100
_LEAD_IN = 30


def comparison_json(comparison: Comparison) -> dict[str, object]:
    pairs, settings = comparison.pairs, comparison.settings
    return present(
        summary=comparison.summary,
        comparable=not comparison.differs_in,
        **(_gap_json(pairs[0]) if len(pairs) == 1 else {}),
        runs=[
            present(label=run.label, path=run.path, score=run.score, lane=run.lane, rank=run.rank)
            for run in comparison.runs
        ],
        pairs=[_pair_json(gap) for gap in pairs] if len(pairs) > 1 else None,
        differs_in=comparison.differs_in or None,
        same_answers=comparison.same_answers or None,
        settings=settings and [{"name": one.name, "values": one.values} for one in settings],
        splits=[_split_json(split) for split in comparison.splits] or None,
    )


def _split_json(split: Split) -> dict[str, object]:
    return {
        "a": split.a,
        "b": split.b,
        "own_scores": split.own_scores,
        "own_metrics": split.own_metrics,
        "own_difference": split.own_scores[0] - split.own_scores[1],
        "ruler": split.ruler,
        "answers": split.answers,
    }


def _gap_json(gap: Gap) -> dict[str, object]:
    return present(
        only_a=gap.only_a,
        only_b=gap.only_b,
        difference=gap.difference,
        interval=gap.interval,
        p_value=gap.p_value,
        test=gap.test,
        detectable=gap.detectable,
        clusters=gap.clusters,
        winner=gap.winner,
    )


def _pair_json(gap: Gap) -> dict[str, object]:
    return {"a": gap.a, "b": gap.b, **_gap_json(gap), "adjusted_p_value": gap.adjusted_p_value}


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    if len(comparison.pairs) > 1:
        yield from _ranking_lines(comparison)
    else:
        yield from map(_run_line, comparison.runs)
        for gap in comparison.pairs:
            yield from _gap_lines(gap)
    yield comparison.summary
    for split in comparison.splits:
        yield from _split_lines(split)
    if comparison.settings is not None:
        yield ""
        yield "settings that differ:" if comparison.settings else "no recorded setting differs"
        for setting in comparison.settings:
            yield from _setting_lines(setting, [run.label for run in comparison.runs])


def _split_lines(split: Split) -> Iterator[str]:
    (first, second), (first_metric, second_metric) = split.own_scores, split.own_metrics
    yield ""
    yield (
        f"by their own grades, {split.a} ({first:.1%}, {first_metric}) minus {split.b} "
        f"({second:.1%}, {second_metric}) is {100 * (first - second):+.1f} points"
    )
    yield f"  {100 * split.ruler:+5.1f} from the rulers"
    yield f"  {100 * split.answers:+5.1f} from the answers"


def _run_line(run: Standing) -> str:
    return f"{run.label}  {run.score:6.1%}  {run.path}{'  DIAGNOSTIC' if run.lane == 'diagnostic' else ''}"


def _gap_lines(gap: Gap) -> Iterator[str]:
    low, high = (f"{100 * end:+.1f}" for end in gap.interval)
    clusters = f", over {gap.clusters} clusters" if gap.clusters else ""
    points = f"{100 * gap.difference:+.1f} points"
    yield f"  {gap.a} minus {gap.b}: {points}; 95% interval {low} to {high}{clusters}"
    p_value = "p < 0.0001" if gap.p_value < 0.0001 else f"p = {gap.p_value:.3g}"
    yield f"  cases won: {gap.a} {gap.only_a:,}, {gap.b} {gap.only_b:,}; {p_value} ({_TESTS[gap.test]})"
    if gap.detectable is None:
        yield "  too few independent cases to detect any gap"
    else:
        yield f"  smallest gap that these cases could detect: about {100 * gap.detectable:.1f} points"


def _ranking_lines(comparison: Comparison) -> Iterator[str]:
    yield "rank"
    for run in sorted(comparison.runs, key=lambda run: (run.rank, -run.score)):
        tied = [
            gap.b if gap.a == run.label else gap.a
            for gap in comparison.pairs
            if gap.winner is None and run.label in (gap.a, gap.b)
        ]
        yield f"{run.rank:4}  {_run_line(run)}" + (f"  (within noise of {', '.join(tied)})" if tied else "")


def _setting_lines(setting: Setting, labels: list[str]) -> Iterator[str]:
    yield f"  {setting.name}"
    texts = {label: json.dumps(value, ensure_ascii=False) for label, value in setting.values.items()}
    # Long prompts tend to start alike, so they are shown from where they part.
    columns = enumerate(zip(*texts.values(), strict=False))
    parting = next(
        (index for index, column in columns if len(set(column)) > 1), min(map(len, texts.values()))
    )
    start = parting - _LEAD_IN if len(texts) > 1 and parting > _WIDEST_VALUE - _LEAD_IN else 0
    for label in labels:
        if (text := texts.get(label)) is None:
            yield f"    {label}  (not recorded)"
        else:
            end = start + _WIDEST_VALUE
            yield f"    {label}  {'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}"
