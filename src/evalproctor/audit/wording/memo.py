"""Keeps the wording rule's results for as long as nothing that it read has changed."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from msgspec import Struct

from evalproctor.audit.cache import remember
from evalproctor.audit.context import AuditContext
from evalproctor.audit.overlap.scan import Scan
from evalproctor.audit.source import SourceFile
from evalproctor.audit.word_index import files_with
from evalproctor.audit.wording.leads import Part
from evalproctor.audit.wording.scopes import Project
from evalproctor.audit.wording.subjects import entry_points, question_field
from evalproctor.core.findings import Finding, Unchecked

Results = tuple[list[Finding], list[Unchecked]]


class _Run(Struct):
    results: Results
    opened: set[str]
    """The paths of the files that it lowered."""
    sought: set[str]
    """The texts that it looked for in all files."""


def remembered(
    context: AuditContext, parts: Mapping[SourceFile, Sequence[Part]], evaluate: Callable[[Project], Results]
) -> Results:
    """What a run reads is known only afterwards, so an earlier run says which files the key must cover."""
    files = [file for file in context.files if file.language]

    @cache
    def run() -> _Run:
        project = Project(files)
        return _Run(evaluate(project), project.opened, project.sought)

    key = (
        context.shared(Scan).catalogue.digest,
        question_field(context),
        sorted(entry_points(context)),
        [(file.path, file.project_path, file.is_unit_test) for file in files],
        [(file.path, file.digest, sorted(own)) for file, own in parts.items()],
        sorted((place.file.path, place.at) for place in context.question_places),
    )
    earlier = remember("wording-reads", key, run, _Run)
    holders = {file for found in files_with(earlier.sought, files).values() for file in found}
    read = [(file.path, file.digest) for file in files if file.path in earlier.opened or file in holders]
    kept = remember("wording", (key, read, sorted(earlier.opened), sorted(earlier.sought)), run, _Run)
    is_covered = kept.opened <= earlier.opened and kept.sought <= earlier.sought
    return (kept if is_covered else run()).results
