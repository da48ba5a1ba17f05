"""The blind view: all that a solver is told about each case.

Cases wait in a temporary database that has no name on disk, so memory stays flat and no solver can open it.
"""

import pickle
import secrets
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from evalproctor.benchmark.cache import pinned_sha256
from evalproctor.benchmark.cases import read_drafts
from evalproctor.benchmark.fields import all_paths, fold, unclassed
from evalproctor.benchmark.fingerprints import dataset_sha256, fingerprint
from evalproctor.benchmark.flags import described_by
from evalproctor.benchmark.load import read_full
from evalproctor.benchmark.model import Case, FieldClasses
from evalproctor.benchmark.spool import CaseSpool
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import EvalproctorError, InputError, UsageError
from evalproctor.core.policy import BenchmarkPolicy, Policy
from evalproctor.core.spelling import suggest
from evalproctor.core.tables import Row
from evalproctor.runner.view_fields import Projection
from evalproctor.runner.view_names import Names, restored


class View(Struct, frozen=True):
    key: str
    """The case's `Case.key`. The solver never sees it."""
    opaque_id: str
    input: dict[str, Any]
    profile: dict[str, Any]
    old_names: dict[str, str] = {}
    """What each new name in the input stands for. The solver never sees it."""

    def line(self) -> bytes:
        """The protocol's JSON line, with its newline."""
        return (
            msgspec.json.encode({"id": self.opaque_id, "input": self.input, "profile": self.profile}) + b"\n"
        )


class Views:
    """The cases of one run. Every iteration gives the same order and the same ids; no other run does."""

    def __init__(
        self, database: sqlite3.Connection, dataset: Path, spec: BenchmarkPolicy, attachments: Path
    ) -> None:
        schema, classes, rows = read_full(dataset, spec)
        prefix = schema.preset.case_prefix
        classed = set(map(fold, all_paths(classes)))
        options = (path for path in schema.choices if fold(path) not in classed)
        classes = structs.replace(classes, input=(*classes.input, *options))
        self.attachments = attachments
        """The folder that holds the renamed copies of attached files. The solver must be able to read it."""
        self.question_field = (schema.question or "").removeprefix(prefix)
        self.option_fields = schema.choices
        self._database = database
        self._names = Names(dataset, attachments)
        self._cases = CaseSpool(database, schema)
        self._projection = Projection(classes, prefix)
        self._holder = schema.preset.cases if prefix and (schema.question or "").startswith(prefix) else None
        self._shared: tuple[Row | None, int | None] = (None, None)

        database.execute("CREATE TABLE shared (row INTEGER PRIMARY KEY, fields)")
        database.execute("CREATE TABLE views (position INTEGER PRIMARY KEY, turn, row, fields)")
        seen: dict[str, None] = {}
        for draft, row, record in read_drafts(rows, schema, classes, seen):
            self._store(self._cases.add(draft), row, record, draft.ids)
        if not len(self._cases):
            raise InputError("holds no cases")
        self._cases.seal()
        database.execute("CREATE INDEX by_turn ON views (turn)")

        self.fingerprints = fingerprint(self._cases, dataset_sha256(dataset))
        self.input_fields = _present(classes.input, seen, prefix)
        self.profile_fields = _present(classes.profile, seen, prefix)
        self.withheld_fields = (
            *_present((*classes.identity, *classes.label, *classes.gold), seen, prefix),
            *unclassed(seen, classes),
            *sorted(self._projection.marks),
        )

    def __len__(self) -> int:
        return len(self._cases)

    def __iter__(self) -> Iterator[View]:
        return (self.at(position) for (position,) in self._database.execute(_SHUFFLED))

    def position(self, key: str) -> int:
        """The case's index in the dataset. Raises `KeyError` if no case has the key."""
        return self._cases.position(key)

    def case(self, position: int) -> Case:
        """With its gold, for the grader."""
        return self._cases[position]

    def at(self, position: int, *, real_ids: bool = False) -> View:
        """The view of one case. With `real_ids`, gold is still withheld but nothing is renamed."""
        key, own, shared = self._database.execute(_ONE, (position,)).fetchone()
        ids, input, profile = pickle.loads(own)
        if shared is not None:
            shared_input, shared_profile = pickle.loads(shared)
            input, profile = shared_input | input, shared_profile | profile
        (input, profile), old_names = self._names.rename([input, profile], ids, keeps_ids=real_ids)
        return View(
            key, key if real_ids else self._names.token("case", str(position)), input, profile, old_names
        )

    def restore(self, view: View, answer: Any) -> Any:
        """The answer with the dataset's own ids and file names, so that it can be graded."""
        return restored(answer, view.old_names)

    def _store(self, position: int, row: Row, record: Mapping[str, Any], ids: tuple[str, ...]) -> None:
        if self._holder:
            # The cases of one row share most of it, which is stored once.
            if self._shared[0] is not row:
                outer = {name: value for name, value in record.items() if fold(name) != fold(self._holder)}
                self._database.execute(
                    "INSERT INTO shared VALUES (?, ?)", (position, pickle.dumps(self._cut(outer)))
                )
                self._shared = (row, position)
            record = record[self._holder][0]
        own = pickle.dumps((tuple(filter(None, ids)), *self._cut(record)))
        values = (position, secrets.randbits(63), self._shared[1], own)
        self._database.execute("INSERT INTO views VALUES (?, ?, ?, ?)", values)

    def _cut(self, record: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._projection.of(record, "input"), self._projection.of(record, "profile")


_SHUFFLED = "SELECT position FROM views ORDER BY turn"
_ONE = """SELECT key, views.fields, shared.fields FROM views JOIN keys USING (position)
          LEFT JOIN shared USING (row) WHERE position = ?"""


@contextmanager
def open_views(policy: Policy, dataset: Path, *, benchmark: str | None = None) -> Iterator[Views]:
    """Reads the whole dataset first, so a fault in its last row is found before any solver starts."""
    require_present(dataset)
    spec = spec_for(policy, dataset, benchmark)
    with (
        closing(sqlite3.connect("", check_same_thread=False)) as database,
        tempfile.TemporaryDirectory(prefix="evalproctor-files-") as attachments,
    ):
        try:
            views = Views(database, dataset, spec, Path(attachments).resolve())
        except InputError as error:
            error.path = error.path or str(dataset)
            raise
        except RecursionError:
            raise InputError("is nested too deeply", path=str(dataset)) from None
        except sqlite3.OperationalError as error:
            advice = "set TMPDIR to a folder with room for a copy of the dataset"
            raise EvalproctorError(f"the cases cannot be spooled: {error}", advice=advice) from None
        yield views


def spec_for(policy: Policy, dataset: Path, benchmark: str | None) -> BenchmarkPolicy:
    specs = policy.settings.benchmarks
    if benchmark is not None:
        if benchmark not in specs:
            advice = suggest(benchmark, specs) if specs else None
            raise UsageError(f"the policy has no benchmark `{benchmark}`", advice=advice)
        return specs[benchmark]
    if not specs:
        return BenchmarkPolicy()
    names = described_by(specs, policy.root, dataset)
    if not names:
        digest = dataset_sha256(dataset)
        names = [name for name, spec in specs.items() if pinned_sha256(name, spec) == digest]
    # To guess would hand the solver fields that the right benchmark withholds.
    if len(names) != 1:
        raise UsageError(
            "the policy has several benchmarks, and does not say which one this is",
            advice=f"pass --benchmark with one of {', '.join(specs)}",
            path=str(dataset),
        )
    return specs[names[0]]


def _present(paths: Iterable[str], seen: Mapping[str, None], prefix: str) -> tuple[str, ...]:
    """The paths that start at a field of this file, each in one spelling."""
    names = [name.removeprefix(prefix) for name in seen]
    found: dict[str, str] = {}
    for path in paths:
        inner = path.removeprefix(prefix)
        if len(unclassed(names, FieldClasses(input=(inner,)))) < len(names):
            found.setdefault(fold(inner), path)
    return tuple(found.values())
