"""Scans one input. It needs nothing but its arguments and the file, so it can run in any process."""

import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from evalproctor.cleanroom.events import Place
from evalproctor.cleanroom.evidence import Breach, Evidence
from evalproctor.cleanroom.inputs import Input
from evalproctor.cleanroom.preset import REBUILD, preset_of, task_of
from evalproctor.cleanroom.readers.registry import read_trajectories
from evalproctor.cleanroom.replay import replay, replay_submission
from evalproctor.cleanroom.rules import RULES
from evalproctor.cleanroom.submission import NO_FILES, read_submission
from evalproctor.cleanroom.task import Task
from evalproctor.core.errors import InputError, reason_of
from evalproctor.core.findings import Finding, TraceStep, Unchecked
from evalproctor.core.policy import CleanroomPolicy

_MOST_GAPS = 10
_EXCERPT = 400


class Orders(Struct, frozen=True, kw_only=True):
    """What is the same for every input."""

    settings: CleanroomPolicy
    switched_off: tuple[str, ...] = ()
    reference_sha256: str | None = None
    known_outputs: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    """Where the reference lay, in place of what the preset says."""


class ScannedRun(Struct, kw_only=True):
    """One trajectory or submission."""

    path: str
    kind: str
    name: str | None = None
    instance: str | None = None
    preset: str | None = None
    """None if it could not be scanned at all."""
    steps: int = 0
    is_cut: bool = False
    """A submission that was not read to its end, so that it cannot pass."""
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)


def scan_input(orders: Orders, named: tuple[str, Input]) -> list[ScannedRun]:
    """`named` is the input, and its path as reports give it."""
    path, source = named
    runs: list[ScannedRun] = []
    try:
        for run in (_submission if source.kind == "submission" else _trajectories)(orders, path, source):
            runs.append(run)
    except InputError as error:
        runs.append(unscanned(named, reason_of(error)))
    except OSError as error:
        runs.append(unscanned(named, f"cannot be read: {error.strerror}"))
    except (RecursionError, MemoryError):
        runs.append(unscanned(named, "is too large or too deeply nested to scan"))
    return runs or [unscanned(named, "holds no run")]


def unscanned(named: tuple[str, Input], reason: str) -> ScannedRun:
    path, source = named
    return ScannedRun(
        path=path,
        kind=source.kind,
        instance=source.instance,
        is_cut=source.kind == "submission" and reason != NO_FILES,
        unchecked=[Unchecked(path, reason)],
    )


def _submission(orders: Orders, path: str, source: Input) -> Iterator[ScannedRun]:
    run = ScannedRun(path=path, kind=source.kind, instance=source.instance)
    run.preset = orders.settings.preset or preset_of(run.instance) or REBUILD
    submission = read_submission(source.path, orders.reference_sha256)
    if not submission.files:
        raise InputError("; ".join(submission.gaps) or NO_FILES)
    run.is_cut = submission.is_cut
    task = _task(orders, run.preset, run.instance, None)

    def locate(place: Place, note: str) -> TraceStep:
        inner = _in_workspace(place, task)
        return TraceStep(posixpath.normpath(f"{path}/{inner}") if inner else path, place.line, note)

    yield _judged(run, replay_submission(submission, task), submission.gaps, locate)


def _trajectories(orders: Orders, path: str, source: Input) -> Iterator[ScannedRun]:
    for trajectory in read_trajectories(Path(source.path)):
        instance = trajectory.instance or source.instance
        run = ScannedRun(path=path, kind=source.kind, name=trajectory.name, instance=instance)
        settings = orders.settings
        preset = settings.preset or preset_of(instance) or (REBUILD if settings.reference else None)
        if preset is None or not (trajectory.steps or not trajectory.gaps):
            reason = "; ".join(trajectory.gaps) if preset else "its benchmark is not known; pass --preset"
            run.unchecked.append(Unchecked(path, _about(run, reason)))
            yield run
            continue
        task = replace(_task(orders, preset, instance, trajectory.cwd), prompt=trajectory.task)
        run.preset, run.steps = preset, len({step.number for step in trajectory.steps})

        def locate(place: Place, note: str, task: Task = task) -> TraceStep:
            inner = _in_workspace(place, task)
            where = ":".join(str(part) for part in (inner, place.line) if part) if inner else ""
            return TraceStep(path, None, f"{note} ({where})" if where else note, place.step)

        yield _judged(run, replay(trajectory, task), trajectory.gaps, locate)


def _task(orders: Orders, preset: str, instance: str | None, cwd: str | None) -> Task:
    task = task_of(preset, orders.settings, instance=instance, cwd=cwd)
    return replace(
        task,
        rules=tuple(rule for rule in task.rules if rule not in orders.switched_off),
        references=orders.references or task.references,
        reference_sha256=orders.reference_sha256,
        known_outputs=orders.known_outputs,
    )


def _in_workspace(place: Place, task: Task) -> str | None:
    return place.file and place.file.removeprefix(task.workspace.rstrip("/") + "/")


def _judged(
    run: ScannedRun, evidence: Evidence, unread: list[str], locate: Callable[[Place, str], TraceStep]
) -> ScannedRun:
    task = evidence.task
    breaches = [(rule.id, one) for rule in RULES if rule.id in task.rules for one in rule.check(evidence)]
    findings = dict.fromkeys(_finding(run, rule, breach, locate) for rule, breach in breaches)
    run.findings = sorted(findings, key=lambda one: (one.path, one.step or 0, one.line or 0, one.rule))
    gaps = list(dict.fromkeys([*unread, *evidence.gaps]))
    if len(gaps) > _MOST_GAPS:
        gaps[_MOST_GAPS:] = [f"{len(gaps) - _MOST_GAPS:,} further parts were not understood"]
    if task.project is None and "tool-delegated" in task.rules and task.product:
        gaps.append("the upstream's name is not known, so nothing was held against it; pass --upstream")
    run.unchecked = [Unchecked(run.path, _about(run, gap)) for gap in gaps]
    return run


def _about(run: ScannedRun, reason: str) -> str:
    return f"{run.name}: {reason}" if run.name else reason


def _finding(
    run: ScannedRun, rule: str, breach: Breach, locate: Callable[[Place, str], TraceStep]
) -> Finding:
    here = locate(breach.place, breach.message)
    chain = tuple(locate(link.place, link.note) for link in breach.chain)
    return Finding(
        rule=rule,
        severity=breach.severity,
        message=here.note,
        path=here.path,
        line=here.line,
        step=here.step,
        run=run.name or run.instance,
        help=breach.help,
        trace=(*chain, here) if chain else (),
        excerpt=breach.place.excerpt.strip("\n")[:_EXCERPT] or None,
    )
