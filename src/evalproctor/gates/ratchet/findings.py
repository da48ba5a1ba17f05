"""What a ratchet says of one score."""

from collections.abc import Iterator, Sequence

from evalproctor.core.findings import Finding
from evalproctor.core.ratchets import Ratcheted, Regression
from evalproctor.scoring.ids import retyping_advice
from evalproctor.scoring.tally import Tally

_MOST_FINDINGS = 50
_NAMED = 10
_GIVE_UP = "mend it, or record why it goes with --give-up ID --reason TEXT"


def findings_of(held: Ratcheted, path: str, tally: Tally | None) -> Iterator[Finding]:
    """`path` is that of the new results."""
    title = f"{held.task} ({held.metric})"
    if held.status == "vanished":
        yield Finding(
            rule="vanished-case",
            severity="error",
            message=f"{title} has vanished, with its cases {_some(held.regressions)}",
            path=path,
            help="run it, or record why it goes with --task NAME --metric NAME --give-up '*' --reason TEXT",
        )
    else:
        gone = [one for one in held.regressions if one.after is None]
        advice = retyping_advice(held.added, (one.id for one in gone)) or _GIVE_UP
        yield from _cases(title, gone, path, None, advice)
    fallen = [one for one in held.regressions if one.after is not None]
    if held.drop_test is None:
        yield from _cases(title, fallen, path, tally)
    elif held.drop_test.is_significant and held.comparison:
        points = 100 * held.comparison.pairs[0].difference
        message = (
            f"{title} fell by {points:.1f} points, more than chance explains "
            f"(one-sided p = {held.drop_test.p_value:.2g}); worse: {_some(fallen or held.regressions)}"
        )
        yield Finding(rule="regression", severity="error", message=message, path=path, help=_GIVE_UP)
    by_reason: dict[str, list[str]] = {}
    for entry in held.given_up:
        by_reason.setdefault(entry.reason, []).append(f"`{entry.id}`")
    for reason, ids in by_reason.items():
        message = f"{title} gave up {_listed(ids, _MOST_FINDINGS)}: {reason}"
        yield Finding(rule="given-up", severity="note", message=message, path=held.baseline)


def _cases(
    title: str, cases: Sequence[Regression], path: str, tally: Tally | None, advice: str = _GIVE_UP
) -> Iterator[Finding]:
    if not cases:
        return
    rule = "vanished-case" if cases[0].after is None else "regression"
    lines = {outcome.id: outcome.row.line for outcome in tally.outcomes} if tally else {}
    for one in cases[:_MOST_FINDINGS]:
        yield Finding(
            rule=rule,
            severity="error",
            message=f"`{one.id[:200]}` of {title} {_change(one)}",
            path=tally.series.path if tally else path,
            line=lines.get(one.id),
            help=advice,
        )
    if rest := cases[_MOST_FINDINGS:]:
        message = f"so it is with {len(rest):,} more cases of {title}: {_some(rest)}"
        yield Finding(rule=rule, severity="error", message=message, path=path, help="--format json lists all")


def _change(one: Regression) -> str:
    was = {1.0: "passed", 0.0: "failed"}.get(one.before, f"scored {one.before:g}")
    if one.after is None:
        return f"{was}, and has vanished"
    now = {"failed": "now fails", "ungraded": "now lacks a grade"}.get(one.kind, f"now scores {one.after:g}")
    return f"{was}, and {now}"


def _some(cases: Sequence[Regression]) -> str:
    return _listed([f"`{one.id[:80]}`" for one in cases], _NAMED) or "(unnamed)"


def _listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
