"""Sorts a submission's files into its parts. No file of the submitter's has a say in what is looked at."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalproctor.audit import file_kinds
from evalproctor.certificates.claims.files import MARKDOWN_SUFFIXES
from evalproctor.check.review.data_files import DataFiles, sort_data
from evalproctor.check.review.intake import Submission
from evalproctor.check.review.terms import Terms
from evalproctor.cleanroom.inputs import Input, runs_under
from evalproctor.cleanroom.preset import REBUILD, preset_of
from evalproctor.cleanroom.readers.instances import named_instance, trial_task
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.review import Part
from evalproctor.gates.holdout.terms import TERMS_FILE, VAULT_FILE
from evalproctor.results.stored import ROWS_SUFFIX, SIGNATURE_SUFFIX
from evalproctor.runner.project_files import LEDGER_NAME, is_certificate_file, is_documentation

_TRAJECTORY_FOLDERS = frozenset({"trajs", "trajectories", "transcripts"})
_BUILD_SCRIPT = "compile.sh"
_GRADER_SCRIPT = "eval.sh"


@dataclass
class Contents:
    data: DataFiles
    runs: list[Input]
    """Trajectories, and the programs that agents wrote."""
    certificates: list[Path]
    holdouts: list[Path]
    ledgers: list[Path]
    docs: list[Path] = field(default_factory=list)
    audited: list[Path] = field(default_factory=list)
    """Code, with the prompts, settings and data that no other part claims."""
    gaps: list[Unchecked] = field(default_factory=list)

    @property
    def code(self) -> list[Path]:
        return [file for file in self.audited if file_kinds.is_code(file)]

    def parts(self, root: Path) -> Iterator[Part]:
        if code := self.code:
            yield Part("code", relative(root), counted(len(code), "source file"))
        for one in self.data.results:
            yield Part("results", relative(one.path), one.run.harness)
        for kind, name in (("trajectory", "trajectories"), ("submission", "programs")):
            yield from (Part(name, relative(one.path)) for one in self.runs if one.kind == kind)
        for name, paths in (
            ("predictions", self.data.predictions),
            ("dataset", [one.path for one in self.data.datasets]),
            ("certificates", self.certificates),
            ("docs", self.docs),
            ("ledgers", self.ledgers),
            ("holdouts", self.holdouts),
        ):
            yield from (Part(name, relative(path)) for path in paths)


def counted(count: int, noun: str) -> str:
    plural = noun.removesuffix("y") + "ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def contents_of(submission: Submission, terms: Terms) -> Contents:
    root, files = submission.root, submission.files
    names = set(files)
    holdouts = [file.parent for file in files if file.name == TERMS_FILE and _is_holdout(file, names)]
    ledgers = [file for file in files if file.name == LEDGER_NAME]
    runs = _runs(submission, terms)
    programs = {one.path for one in runs if one.kind == "submission" and _is_agents(one, terms)}
    kept = [file for file in files if programs.isdisjoint((file, *file.parents))]
    certificates = [file for file in kept if _is_certificate(file, names)]
    taken = {*ledgers, *certificates}
    taken.update(file.with_suffix(end) for file in certificates for end in (ROWS_SUFFIX, SIGNATURE_SUFFIX))
    taken.update(file for file in kept if file.parent in holdouts and not file_kinds.is_code(file))
    trajectories = {one.path for one in runs if one.kind == "trajectory"}
    data = sort_data([file for file in kept if file not in taken], trajectories, root, terms)
    # Rows of results can hold a model's messages, and are no trajectories for that.
    rows = {
        file
        for one in data.results
        if one.run.harness == "lm-evaluation-harness"
        for file in one.run.evidence
    }
    runs = [one for one in runs if one.path not in rows]
    contents = Contents(data, runs, [*certificates, *data.manifests], holdouts, ledgers)
    # A table of answers that the solver reads can look like a dataset or results, so the audit sees both.
    tables = {one.path for one in data.datasets} | {
        one.path for one in data.results if one.run.harness == "table"
    }
    taken |= trajectories | (data.files - tables)
    logs = {file.parent for file in kept if _marks_a_harness_log(file)} - {root}
    for file in kept:
        if file in taken or not logs.isdisjoint(file.parents) or file.suffix == ".pyc":
            continue
        contents.audited.append(file)
        if file.suffix.lower() in MARKDOWN_SUFFIXES and is_documentation(relative(file, root)):
            contents.docs.append(file)
    left = [file for file in kept if not logs.isdisjoint(file.parents) and file_kinds.is_code(file)]
    if left := [file for file in left if file.name != _GRADER_SCRIPT]:
        reason = f"code in a case's logs was not audited ({counted(len(left), 'file')})"
        contents.gaps.append(Unchecked(relative(left[0]), reason))
    return contents


def _runs(submission: Submission, terms: Terms) -> list[Input]:
    root = submission.root
    found = {one.path: one for one in runs_under(root, among_code=True)}
    folders = {above for file in submission.files for above in file.parents if above.is_relative_to(root)}
    shelves = {folder for folder in folders if folder.name in _TRAJECTORY_FOLDERS}
    for shelf in sorted(shelves):
        found |= {one.path: one for one in runs_under(shelf, among_code=False)}
    # A trajectory in a form that no reader knows is still there, and must be listed as unread.
    known = {one.instance for one in found.values() if one.kind == "trajectory"}
    for file in submission.files:
        named = next((path for path in (file, file.parent) if path.parent in shelves), None)
        instance = named and named_instance(named.stem if named == file else named.name)
        if instance and instance not in known and file not in found:
            found[file] = Input(file, "trajectory", instance)
            known.add(instance)
    if terms.orders.settings.preset == REBUILD and (root / _BUILD_SCRIPT).is_file():
        found[root] = Input(root, "submission", named_instance(root.name))
    return [
        one
        for _, one in sorted(found.items())
        if one.kind == "trajectory"
        or _is_agents(one, terms)
        or not one.path.is_dir()
        or (one.path / _BUILD_SCRIPT).is_file()
    ]


def _is_agents(program: Input, terms: Terms) -> bool:
    """A folder's name alone, such as `workspace`, takes no code from the audit."""
    return REBUILD in (terms.orders.settings.preset, preset_of(program.instance))


def _is_holdout(terms_file: Path, names: set[Path]) -> bool:
    with suppress(OSError), terms_file.open("rb") as stream:
        if b'"evalproctor-holdout"' in stream.read(80):
            return True
    return terms_file.with_name(VAULT_FILE) in names


def _is_certificate(file: Path, names: set[Path]) -> bool:
    """One that is damaged is known by the files beside it."""
    return file.suffix == ".json" and (
        any(file.with_suffix(end) in names for end in (ROWS_SUFFIX, SIGNATURE_SUFFIX))
        or is_certificate_file(file, [file.parent])
    )


def _marks_a_harness_log(file: Path) -> bool:
    """The scripts in one case's logs are the grader's or the agent's, and not the solver."""
    if file.name in ("report.json", "run_instance.log"):
        return preset_of(named_instance(file.parent.name)) is not None
    with suppress(InputError):
        return file.name == "result.json" and "__" in file.parent.name and bool(trial_task(file.parent))
    return False
