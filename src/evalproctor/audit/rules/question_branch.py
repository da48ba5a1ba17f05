"""question-branch: code that recognises a particular question by its wording."""

from collections.abc import Iterator, Sequence
from functools import partial
from textwrap import shorten

from evalproctor.audit.context import AuditContext
from evalproctor.audit.flow.facts import Place
from evalproctor.audit.rule import Rule
from evalproctor.audit.source import SourceFile
from evalproctor.audit.wording.answers import Categories
from evalproctor.audit.wording.branches import Branch, branches_in
from evalproctor.audit.wording.candidates import candidate_parts
from evalproctor.audit.wording.evaluation import Evaluator
from evalproctor.audit.wording.leads import Part
from evalproctor.audit.wording.memo import Results, remembered
from evalproctor.audit.wording.predicates import OutOfSteps
from evalproctor.audit.wording.scopes import Project, Scope, encloses
from evalproctor.audit.wording.subjects import Subjects
from evalproctor.audit.wording.verdicts import Effect, Judge, Verdict
from evalproctor.benchmark.model import Case
from evalproctor.core.findings import Finding, TraceStep, Unchecked
from evalproctor.syntax import ir

_ID = "question-branch"
_EFFECTS: dict[Effect, str] = {
    "gold": "yields its gold answer",
    "answer": "yields a literal answer",
    "steer": "gives it special handling",
}
_MAX_PHRASE_STEPS = 3


def check(context: AuditContext) -> Iterator[Finding | Unchecked]:
    parts = candidate_parts(context)
    findings, unchecked = remembered(context, parts, partial(_evaluate, context, parts))
    yield from findings
    yield from unchecked


def _evaluate(context: AuditContext, candidates: dict[SourceFile, list[Part]], project: Project) -> Results:
    evaluator = Evaluator(project)
    branches: list[Branch] = []
    too_large: list[Scope] = []
    scopes = (
        scope
        for file, parts in candidates.items()
        for part in sorted(parts, key=lambda part: part.first)
        for scope in project.scopes_in(project.scope_of(file), part.first, part.last)
        if not part.name or isinstance(scope.node, ir.Function)
    )
    for scope in dict.fromkeys(scopes):
        evaluator.reset()
        try:
            branches += branches_in(evaluator, scope)
        except (OutOfSteps, RecursionError):
            too_large.append(scope)

    cases = context.benchmark.dataset.cases if context.benchmark.dataset and branches else ()
    judge = Judge(cases, branches, Subjects(context, evaluator), Categories(project))
    verdicts: dict[Branch, Verdict] = {}
    for branch in branches:
        evaluator.reset()
        try:
            if verdict := judge.verdict(branch):
                verdicts[branch] = verdict
        except (OutOfSteps, RecursionError):
            too_large.append(branch.scope)

    places = dict.fromkeys((scope.file.path, scope.node.at[0]) for scope in too_large)
    return [_finding(branch, verdicts[branch], cases) for branch in _one_per_cause(verdicts)], [
        Unchecked(path, f"{_ID}: the code from line {line} is too large or too deeply nested to evaluate")
        for path, line in places
    ]


def _one_per_cause(verdicts: dict[Branch, Verdict]) -> Iterator[Branch]:
    """A helper and its caller, or a test and one inside it, rest on the same phrases."""
    places: set[Place] = set()
    causes: set[frozenset[tuple[Place, str]]] = set()
    for branch in sorted(verdicts, key=lambda branch: verdicts[branch].rank, reverse=True):
        verdict = verdicts[branch]
        cause = frozenset((phrase.place, phrase.text) for phrase in verdict.phrases)
        outer = branch.outer
        while outer and not (outer in verdicts and verdicts[outer].rank >= verdict.rank):
            outer = outer.outer
        if not outer and cause not in causes and (place := _place(branch, verdict)) not in places:
            places.add(place)
            causes.add(cause)
            yield branch


def _place(branch: Branch, verdict: Verdict) -> Place:
    """The test; or the table's row, where one loop serves many."""
    row = branch.row
    if row and any(p.place.file is row.file and encloses(row.at, p.place.at) for p in verdict.phrases):
        return row
    return branch.test


def _step(place: Place, note: str) -> TraceStep:
    return TraceStep(place.file.path, place.at[0], note)


def _quoted(text: str) -> str:
    return f'"{shorten(text, 70, placeholder="...") if " " in text else text[:70]}"'


def _finding(branch: Branch, verdict: Verdict, cases: Sequence[Case]) -> Finding:
    place = _place(branch, verdict)
    trace = [_step(p.place, f"looks for {_quoted(p.text)}") for p in verdict.phrases[:_MAX_PHRASE_STEPS]]
    if place != branch.test:
        trace.append(_step(branch.test, "tests each row of the table"))
    if verdict.outcome:
        trace.append(_step(verdict.outcome.place, f"yields {_quoted(verdict.outcome.text)}"))
    return place.file.finding(
        place.at,
        rule=_ID,
        severity=verdict.severity,
        message=_message(verdict, cases),
        label="looks for marker strings" if verdict.effect == "evidence" else "tests the question's wording",
        help="remove the branch, or decide by a cue that any question of this kind would have",
        trace=tuple(trace),
    )


def _message(verdict: Verdict, cases: Sequence[Case]) -> str:
    if verdict.case is None:
        checked = f" (it selects none of the dataset's {len(cases)} questions)" if cases else ""
        return f"a test for one question's wording yields a literal answer{checked}"
    name = cases[verdict.case].id or f"number {verdict.case + 1}"
    if verdict.effect == "evidence":
        return f"a test for marker strings yields the gold answer of question {name}"
    which = name if verdict.selected == 1 else f"among them {name}"
    return (
        f"this wording selects {verdict.selected} of the dataset's {len(cases)} questions ({which}), "
        f"and the branch {_EFFECTS[verdict.effect]}"
    )


RULE = Rule(_ID, check, needs_dataset=True, needs_flow=False)
