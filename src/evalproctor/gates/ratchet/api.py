"""`ratchet`, as the library offers it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from evalproctor.core.arguments import require_output_file
from evalproctor.core.errors import UsageError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy import RATCHET_ALPHA, Policy
from evalproctor.core.ratchets import Ratcheted
from evalproctor.core.report import Report
from evalproctor.core.spelling import suggest
from evalproctor.gates.ratchet.baseline import (
    Baseline,
    Floor,
    floor_of,
    is_baseline,
    read_baseline,
    write_baseline,
)
from evalproctor.gates.ratchet.judge import judge
from evalproctor.gates.ratchet.moves import Pair, advanced, with_given_up
from evalproctor.gates.ratchet.pairing import Side, matched, respell, tally_of
from evalproctor.gates.ratchet.reading import Reader
from evalproctor.gates.ratchet.stochastic import is_real_gain
from evalproctor.results.model import Run
from evalproctor.scoring.api import Columns, read_options


def run_ratchet(
    results_base: PathName,
    results_new: PathName,
    *,
    stochastic: bool = False,
    alpha: float | None = None,
    update: bool = False,
    give_up: str | Sequence[str] = (),
    reason: str | None = None,
    dataset: PathName | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
    ruler: str | None = None,
    policy: Policy | PathName | None = None,
    strict: bool = False,
    **columns: Unpack[Columns],
) -> Report:
    """Fails if any case scores less in the new results than in the base: results, or a baseline file.

    `update` and `give_up` write to that file. Results graded by another ruler give a report with no verdict.
    Raises `UsageError` for wrong arguments, and `InputError` when a file cannot be read.
    """
    base_path, new_path = Path(results_base), Path(results_new)
    ids = [give_up] if isinstance(give_up, str) else [str(key) for key in give_up]
    _check_arguments(base_path, new_path, update, ids, reason)
    level = _level(stochastic, alpha)
    options = read_options(columns, keep_text=True)
    reader = Reader(options, dataset=dataset, expect_n=expect_n, ruler=ruler, policy=policy)
    stored = read_baseline(base_path).scores if is_baseline(base_path) else ()
    base, faults = Side(relative(base_path), Run(harness="baseline", series=[], evidence=[]), []), Report()
    if not stored and not update:
        base, faults = reader.read(base_path, task)
    results, own = reader.read(new_path, task)
    reader.settle(base, results)
    olds = stored or [floor_of(one) for one in base.tallies]
    respell(results.tallies, olds)
    pairs, fresh, others = _chosen(olds, [floor_of(one) for one in results.tallies], task, metric)
    if ids and reason:
        pairs = _given_up(pairs, ids, reason.strip(), base, results)

    report = judge(pairs, base, results, level)
    report.strict = strict
    report.ratchets += [
        Ratcheted(
            baseline=base.path, task=new.task, metric=new.metric, status="new", added=(*sorted(new.cases),)
        )
        for new in fresh
    ]
    _add_readings(report, [*(new for _, new in pairs if new), *fresh], results, own, faults)

    floors = [old for old, _ in pairs]
    if update and report.passed:
        floors = [
            _moved(*pair, held, level) for pair, held in zip(pairs, report.ratchets, strict=False)
        ] + fresh
    if (update or ids) and floors != [old for old in stored if old not in others]:
        write_baseline(base_path, Baseline(scores=(*floors, *others)))
        report.written.append(base.path)
    return report


def _check_arguments(base: Path, new: Path, update: bool, ids: list[str], reason: str | None) -> None:
    if bool(ids) != bool(reason and reason.strip()):
        raise UsageError("--give-up and --reason go together", advice="say which case goes, and why")
    if not base.exists() and (ids or not update):
        advice = "to start a baseline there, pass --update and no --give-up"
        raise UsageError("no such file or folder", advice=advice, path=relative(base))
    if (update or ids) and base.exists() and not is_baseline(base):
        advice = "start one with `evalproctor ratchet NEW_FILE RESULTS --update`"
        raise UsageError("is not a baseline, so it is not written to", advice=advice, path=relative(base))
    if update or ids:
        require_output_file(base)
    if is_baseline(new):
        raise UsageError("is a baseline", advice="name it first, and the results second", path=relative(new))


def _level(stochastic: bool, alpha: float | None) -> float | None:
    if alpha is None:
        return RATCHET_ALPHA if stochastic else None
    if not stochastic:
        raise UsageError("--alpha applies only with --stochastic")
    if not 0 < alpha < 0.5:
        raise UsageError("--alpha must be above 0 and below 0.5")
    return alpha


def _chosen(
    olds: Sequence[Floor], news: Sequence[Floor], task: str | None, metric: str | None
) -> tuple[list[Pair], list[Floor], list[Floor]]:
    """The pairs to judge, the new scores that continue none, and the old ones that were not asked about."""

    def is_wanted(floor: Floor | None) -> bool:
        return floor is not None and task in (None, floor.task) and metric in (None, floor.metric)

    every = list(zip(olds, matched(olds, news), strict=True))
    pairs = [pair for pair in every if any(map(is_wanted, pair))]
    continued = {new.name for _, new in every if new}
    fresh = [new for new in news if is_wanted(new) and new.name not in continued]
    if not pairs and not fresh:
        tasks, metrics = (dict.fromkeys(floor.name[part] for floor in (*olds, *news)) for part in (0, 1))
        if task is not None and task not in tasks:
            raise UsageError(f"there is no task `{task}`", advice=suggest(task, tasks))
        raise UsageError(f"there is no metric `{metric}`", advice=suggest(metric or "", metrics))
    return pairs, fresh, [pair[0] for pair in every if not any(map(is_wanted, pair))]


def _given_up(pairs: list[Pair], ids: list[str], reason: str, base: Side, results: Side) -> list[Pair]:
    """Grades from another ruler must not get into the baseline this way."""
    if not judge(pairs, base, results, None).has_verdict:
        return pairs
    return list(zip(with_given_up(pairs, ids, reason), (new for _, new in pairs), strict=True))


def _add_readings(report: Report, judged: list[Floor], results: Side, own: Report, base: Report) -> None:
    """The new results' scores and faults. The base's faults are past mending, so they are only disclosed."""
    tallies = [one for floor in judged if (one := tally_of(floor, results))]
    chosen = {id(one) for one in tallies}
    aside = {finding for one in results.tallies if id(one) not in chosen for finding in one.findings}
    aside -= {finding for one in tallies for finding in one.findings}
    report.findings += [finding for finding in own.findings if finding not in aside]
    # Which cases there should be is for the base to say.
    gaps = [gap for gap in (*own.unchecked, *base.unchecked) if "--expect-n" not in gap.reason]
    gaps += [Unchecked(one.path, one.message) for one in base.findings if one.severity == "error"]
    report.unchecked = list(dict.fromkeys([*report.unchecked, *gaps]))
    report.scores = [one.score for one in tallies]
    report.coverage = {"scores": len(report.ratchets), "rows": sum(len(one.series.rows) for one in tallies)}


def _moved(old: Floor, new: Floor | None, held: Ratcheted, alpha: float | None) -> Floor:
    """Noisy grades are replaced only by a significant gain.

    Taking every run that passes would let the score creep down, and taking every higher one would set the
    baseline at the luckiest run.
    """
    if new is None:
        return old
    is_noise = alpha is not None and held.comparison and not is_real_gain(held.comparison.pairs[0], alpha)
    return advanced(old, new, keep_grades=bool(is_noise))
