"""Picks the code that can test a question's wording, so that the rest of a large project is never lowered.

It starts from the literals that could be wording, and follows the names under which they are kept.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from evalproctor.audit.cache import remember_each
from evalproctor.audit.context import AuditContext
from evalproctor.audit.overlap.scan import Scan
from evalproctor.audit.source import SourceFile
from evalproctor.audit.wording.leads import (
    LONGEST_HELPER,
    Kept,
    Leads,
    Part,
    Start,
    Task,
    functions_in,
    leads_in,
)
from evalproctor.audit.wording.subjects import entry_points, question_field

_MOST_STEPS = 3
"""From a literal to a constant made of it, to a helper that tests with that, to the branch on the helper."""
_MOST_NAMESAKES = 6
_MOST_IMPORTERS = 60
"""Past this, a module's names are looked for only where they are imported one by one."""
_MOST_USERS = 12
"""A name that more files use than this belongs to a library, and not to one question."""


Place = tuple[SourceFile, Part]


def candidate_parts(context: AuditContext) -> dict[SourceFile, list[Part]]:
    program = context.shared(Scan).program
    files = program.files
    if not program.is_large or context.policy.settings.audit.exhaustive:
        return {file: [_whole(file)] for file in files}
    found: dict[SourceFile, list[Part]] = defaultdict(list)
    for file, part in _Search(context, files).places():
        found[file].append(part)
    return {file: found[file] for file in files if file in found}


def _whole(file: SourceFile) -> Part:
    return Part("", 1, file.text.count("\n") + 1)


class _Search:
    def __init__(self, context: AuditContext, files: Sequence[SourceFile]) -> None:
        self._context, self._files = context, files
        self._field, self._entry_points = question_field(context), sorted(entry_points(context))
        self._asked: dict[SourceFile, set[int]] = defaultdict(set)
        for file, at in context.question_places:
            self._asked[file].add(at[0])
        self._found: set[Place] = set()

    def places(self) -> set[Place]:
        surveys = self._context.shared(Scan).surveys
        pending: dict[SourceFile, Start] = {}
        for file in self._files:
            if file.location.suffix == ".ipynb":
                self._found.add((file, _whole(file)))
            elif seen := surveys.get(file):
                sure = sorted({*seen.echoes, *(match.line for match in seen.matches), *seen.cues.tested})
                if sure or seen.cues.words or seen.cues.stored:
                    pending[file] = Start([seen.cues.words, seen.cues.stored, sure], [])
        followed: set[tuple[SourceFile, Kept]] = set()
        for _ in range(_MOST_STEPS + 1):
            shared: dict[SourceFile, list[Kept]] = defaultdict(list)
            for file, leads in self._leads(pending):
                self._found.update((file, part) for part in leads.parts)
                self._found.update(place for name in leads.helpers for place in self._helpers(file, name))
                for kept in leads.kept:
                    for other in self._users(file, kept.name):
                        if (other, kept) not in followed:
                            followed.add((other, kept))
                            shared[other].append(kept)
            pending = {file: Start([], sorted(names)) for file, names in shared.items()}
        return self._found

    def _leads(self, pending: dict[SourceFile, Start]) -> Iterator[tuple[SourceFile, Leads]]:
        settings = [(self._field, self._entry_points, sorted(self._asked.get(f, ()))) for f in pending]
        starts = list(zip(pending.items(), settings, strict=True))
        found = remember_each(
            "wording-leads",
            [(file.digest, start, known) for (file, start), known in starts],
            [
                Task(file.text, file.language or "", file.outline.definitions, start, *known)
                for (file, start), known in starts
            ],
            leads_in,
            Leads,
            sizes=[len(file.text) for file in pending],
        )
        return zip(pending, found, strict=True)

    def _users(self, home: SourceFile, name: str) -> list[SourceFile]:
        """The other files that may use a name of this one."""
        importers = self._importing.get(_stem(home), {})
        importers = self._importing.get(name, {}) | (importers if len(importers) <= _MOST_IMPORTERS else {})
        spaced = f" {name} "
        users = [file for file in importers if file is not home and spaced in file.words]
        return users if len(users) <= _MOST_USERS else []

    def _helpers(self, caller: SourceFile, name: str) -> list[Place]:
        """The short functions of that name in the caller's file, or else in what it imports."""
        modules = {
            word
            for one in caller.outline.imports
            if one.alias == name or one.member in (None, "*") or f"{one.alias}.{name}(" in caller.text
            for word in (_last_part(one.module), one.member or "")
        }
        near = (file for stem in sorted(modules) for file in self._within.get(stem, ()))
        for files in ([caller], (file for file in near if f" {name} " in file.words)):
            places = [(file, part) for file in files for part in functions_in(file.outline.definitions)]
            if found := [(f, p) for f, p in places if p.name == name and p.last - p.first <= LONGEST_HELPER]:
                return found[:_MOST_NAMESAKES]
        return []

    @cached_property
    def _within(self) -> dict[str, list[SourceFile]]:
        """The files of each module and package, by its last name."""
        found: dict[str, list[SourceFile]] = defaultdict(list)
        for file in self._files:
            for stem in {_stem(file), *file.path.split("/")[-2:-1]}:
                found[stem].append(file)
        return found

    @cached_property
    def _importing(self) -> dict[str, dict[SourceFile, None]]:
        """The files that import a module, by its last name, or a member."""
        found: dict[str, dict[SourceFile, None]] = defaultdict(dict)
        folders = {folder for file in self._files for folder in file.path.split("/")[:-1]}
        for file in self._files:
            for one in file.outline.imports:
                found[_last_part(one.module)][file] = found[one.member or ""][file] = None
                if one.member is None and one.module in folders:  # `import a.b` shows as `a`.
                    line = file.text.split("\n", one.line)[one.line - 1]
                    found[_last_part(line.partition("#")[0].strip())][file] = None
        return found


@lru_cache(maxsize=4096)
def _last_part(module: str) -> str:
    return re.split(r"[./]", re.sub(r"\.[cm]?[jt]sx?$", "", module))[-1]


def _stem(file: SourceFile) -> str:
    folder, _, name = file.path.rpartition("/")
    stem = name.partition(".")[0]
    return folder.rpartition("/")[2] if stem in ("__init__", "index") else stem
