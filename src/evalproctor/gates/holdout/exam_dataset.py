"""Asks a solver the held-out rows of a dataset, as `run` would, and grades them as the terms say."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from evalproctor.core.errors import EvalproctorError, InputError, PolicyError
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.tables import read_rows
from evalproctor.gates.holdout.candidate import is_source
from evalproctor.gates.holdout.job import Exam, Job, Marks, Ready
from evalproctor.gates.holdout.terms import Terms, benchmark_spec, visible_path
from evalproctor.gates.holdout.terms_ruler import ruler_sha256
from evalproctor.gates.holdout.vault import json_line, open_cases
from evalproctor.results.answers import answer_text
from evalproctor.rulers.model import Item, Ruler
from evalproctor.rulers.registry import resolve_ruler
from evalproctor.runner.request import benchmark_name
from evalproctor.runner.session import Session, open_session
from evalproctor.runner.view import Views, open_views
from evalproctor.scoring.regrading import dataset_case, grade_all


@contextmanager
def dataset_exam(job: Job, terms: Terms) -> Iterator[Exam]:
    policy, visible = job.policy, visible_path(job.folder, terms)
    ruler = _fixed_ruler(job, terms)
    with ExitStack() as stack:
        sample = (
            stack.enter_context(_views(_first_row(visible), terms, policy)) if terms.visible_cases else None
        )
        units: list[int] = []
        try:
            views = stack.enter_context(_views(_held_out_rows(job, units), terms, policy))
        except InputError:  # Its words could quote a case.
            raise InputError("its held-out rows cannot be read as cases", path=relative(job.folder)) from None
        if len(views) != len(units):
            raise InputError("its rows no longer give the cases that were split", path=relative(job.folder))
        session = stack.enter_context(
            open_session(
                job.command,
                policy,
                dataset=visible,
                hidden=job.hidden,
                isolation=job.isolation,
                workers=1 if job.workers is None else job.workers,
                benchmark=_benchmark(policy, visible, terms),
                workdir=job.workdir,
            )
        )
        if sample:
            _rehearse(session, sample, ruler)

        def examine() -> Marks:
            passed: set[int] = set()
            # An error's very presence could tell of a case, so every one is a plain fail.
            with suppress(Exception):
                passed = _passed_cases(session, views, ruler, policy.settings.controls.pass_mark)
            failed = {unit for position, unit in enumerate(units) if position not in passed}
            return Marks(len(set(units) - failed), _servers(policy, session.gateway.servers_reached, terms))

        yield Ready(session.sandbox.level, _servers(policy, policy.settings.gateway.servers, terms)), examine


def _fixed_ruler(job: Job, terms: Terms) -> Ruler:
    name = terms.ruler or ""
    if ruler_sha256(name, job.policy) != terms.ruler_sha256:
        raise PolicyError(
            f"the ruler `{name}` or the pass mark is not what it was at the split",
            advice="restore it: a holdout is graded as its terms say",
            path=relative(job.folder),
        )
    return resolve_ruler(name, job.policy)


def _benchmark(policy: Policy, visible: Path, terms: Terms) -> str | None:
    """Which of the policy's benchmarks this is, for the switches that are welded to one."""
    specs = policy.settings.benchmarks
    if len(specs) == 1:
        return next(iter(specs))
    sources = [
        name
        for name, spec in specs.items()
        if spec.dataset and (file := policy.root / spec.dataset).exists() and is_source(file, terms)
    ]
    return benchmark_name(policy, visible, None) or next(iter(sources), None)


def _first_row(visible: Path) -> list[object]:
    try:
        return [next(read_rows(visible)).fields]
    except (InputError, StopIteration):
        advice = "restore it from git: the candidate is tried on its first row before a question is charged"
        raise InputError("is missing or damaged", advice=advice, path=relative(visible)) from None


def _held_out_rows(job: Job, units: list[int]) -> Iterator[object]:
    """Adds each case's unit to `units`."""
    for held in open_cases(job.folder, job.key):
        units += [held.unit] * len(held.ids)
        yield held.row


@contextmanager
def _views(rows: Iterable[object], terms: Terms, policy: Policy) -> Iterator[Views]:
    """The rows' file is gone before any candidate starts. The views' own store has no name on disk."""
    fixed = replace(policy, settings=replace(policy.settings, benchmarks={"holdout": benchmark_spec(terms)}))
    with ExitStack() as stack:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "cases.jsonl"
            with file.open("wb") as stream:
                stream.writelines(map(json_line, rows))
            views = stack.enter_context(open_views(fixed, file, benchmark="holdout"))
        yield views


def _rehearse(session: Session, sample: Views, ruler: Ruler) -> None:
    """Finds, on a visible case, a solver that cannot start or a ruler that cannot grade."""
    case = sample.case(0)
    if case.golds:
        (grade,) = ruler.grade([replace(dataset_case(case), answer=case.golds[0])])
        if grade.value is None:
            raise EvalproctorError(f"the ruler `{ruler.name}` cannot grade a visible case: {grade.reason}")
    list(session.ask([sample.at(0)]))


def _passed_cases(session: Session, views: Views, ruler: Ruler, pass_mark: float) -> set[int]:
    items: dict[int, Item] = {}
    for reply in session.ask(views):
        position = views.position(reply.view.key)
        if reply.problem is None and (case := views.case(position)).golds:
            items[position] = replace(
                dataset_case(case), answer=answer_text(views.restore(reply.view, reply.answer))
            )
    for reply in session.withdrawn:
        items.pop(views.position(reply.view.key), None)
    grades = zip(items, grade_all(ruler, list(items.values())), strict=True)
    return {position for position, grade in grades if grade.value is not None and grade.value >= pass_mark}


def _servers(policy: Policy, names: Iterable[str], terms: Terms) -> tuple[str, ...]:
    """Those servers of the gateway, and the judge, which is shown the cases too."""
    urls = {name: policy.settings.gateway.servers[name].url for name in names}
    if (judge := policy.settings.rulers.get(terms.ruler or "")) and not judge.function:
        urls[f"the judge {terms.ruler}"] = judge.url
    return tuple(sorted(f"{name} ({urlsplit(url).hostname})" for name, url in urls.items()))
