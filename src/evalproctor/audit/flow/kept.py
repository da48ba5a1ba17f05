"""Keeps an analysis between audits, for as long as nothing that it looked at has changed.

An analysis depends on the whole of each file that it opened. Of any other it depends only on the imports,
the names of methods and base classes, and the lines that hold a word that it searched for.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from evalproctor.audit.cache import digest, recall, remember
from evalproctor.audit.flow.facts import FieldKind, Flow, FlowFacts, Influence, Place, SinkKind
from evalproctor.audit.flow.names import Names
from evalproctor.audit.flow.program import Program
from evalproctor.audit.source import SourceFile
from evalproctor.core.findings import TraceStep, Unchecked
from evalproctor.syntax import ir

_KeptPlace = tuple[int, ir.Span]


class _KeptFlow(Struct):
    kind: FieldKind
    field: str
    influence: Influence
    sink: SinkKind
    cause: _KeptPlace
    trace: tuple[TraceStep, ...]
    sure: bool
    optional: bool


class _Kept(Struct):
    digests: list[bytes]
    seen: list[bytes]
    """For each file, a hash of what the analysis saw of it."""
    opened: set[int]
    words: list[str]
    words_read: list[list[str]]
    """For each file, the words whose surroundings were looked at."""
    failures: dict[int, str]
    damage: dict[int, set[int]]
    flows: list[_KeptFlow]
    sources: int
    sinks: int
    unchecked: list[Unchecked]
    question_places: set[_KeptPlace]
    reply_places: set[_KeptPlace]


def kept_facts(
    program: Program, settings: Sequence[object], analyse: Callable[[], FlowFacts], *, is_slow: bool
) -> Callable[[], FlowFacts]:
    """Gives the function that waits for `analyse()`, or for what it gave before.

    `settings` is all that it depends on besides the files. A slow one starts at once, on another core.
    """
    files = program.files
    key: list[object] = [
        *settings,
        [(file.path, file.project_path, str(file.location.absolute()), file.language) for file in files],
    ]
    # Each analysis that an edit has outdated leads to the key of the next.
    while kept := recall("flow", key, _Kept):
        if (seen := _seen_now(kept, files)) == kept.seen:
            return partial(_restore, kept, files)
        key.append(seen)

    def work() -> _Kept:
        return _keep(program, analyse())

    if is_slow:
        from evalproctor.core.executor import in_background

        result = in_background(work)
    else:
        result = work
    return lambda: _restore(remember("flow", key, result, _Kept), files)


def _seen_now(kept: _Kept, files: Sequence[SourceFile]) -> list[bytes]:
    changed = [index for index, file in enumerate(files) if file.digest != kept.digests[index]]
    names = Names([files[index] for index in changed if index not in kept.opened])
    names.search(kept.words)
    for index in set(changed) - kept.opened:
        for word in kept.words_read[index]:
            names.uses_in(files[index], word)
    glimpses, seen = names.glimpses(), list(kept.seen)
    for index in changed:
        file = files[index]
        seen[index] = file.digest if index in kept.opened else digest(repr(glimpses[file]))
    return seen


def _at(flow: dict[str, Any], cause: Place | _KeptPlace) -> dict[str, Any]:
    return flow | {"cause": cause}


def _keep(program: Program, facts: FlowFacts) -> _Kept:
    files, position = program.files, program.names.position
    glimpses = program.names.glimpses(but=program.opened)

    def place(found: Place) -> _KeptPlace:
        return position[found.file], found.at

    return _Kept(
        [file.digest for file in files],
        [file.digest if file in program.opened else digest(repr(glimpses[file])) for file in files],
        {position[file] for file in program.opened},
        program.names.searched,
        [[] if file in program.opened else program.names.read_in(file) for file in files],
        {position[file]: file.late_failure for file in program.opened if file.late_failure},
        {position[file]: file.late_damage for file in program.opened if file.late_damage},
        [_KeptFlow(**_at(vars(flow), place(flow.cause))) for flow in facts.flows],
        facts.sources,
        facts.sinks,
        facts.unchecked,
        set(map(place, facts.question_places)),
        set(map(place, facts.reply_places)),
    )


def _restore(kept: _Kept, files: Sequence[SourceFile]) -> FlowFacts:
    def place(found: _KeptPlace) -> Place:
        return Place(files[found[0]], found[1])

    for index, failure in kept.failures.items():
        files[index].late_failure = failure
    for index, lines in kept.damage.items():
        files[index].late_damage |= lines
    return FlowFacts(
        [Flow(**_at(asdict(flow), place(flow.cause))) for flow in kept.flows],
        kept.sources,
        kept.sinks,
        kept.unchecked,
        set(map(place, kept.question_places)),
        set(map(place, kept.reply_places)),
    )
