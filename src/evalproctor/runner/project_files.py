"""The solver's files and their digests, found the same way when running, certifying and verifying."""

import os
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from evalproctor.audit import file_kinds
from evalproctor.audit.discovery import discover
from evalproctor.core.atomic import DRAFTS
from evalproctor.core.digests import content_sha256
from evalproctor.core.globs import is_glob, matches
from evalproctor.core.paths import is_inside, relative, repository_top
from evalproctor.core.policy import Policy
from evalproctor.core.policy_checks import entry_point_file
from evalproctor.results.run_folder import RECORD_FILE, RUN_FILE, is_own_record
from evalproctor.results.stored import ROWS_SUFFIX, SIGNATURE_SUFFIX

LEDGER_NAME = "evalproctor-attempts.jsonl"
LEDGER_LOCK_NAME = ".evalproctor-attempts.lock"


def project_top(policy: Policy) -> Path:
    """What a certificate's paths start from: the policy's folder, or else the checkout's top."""
    root = policy.root.resolve()
    return root if policy.file else repository_top(root) or root


def digests_of(names: Iterable[str], top: Path) -> dict[str, str]:
    """Of those that are files in the project."""
    return {
        name: content_sha256(top / name)
        for name in sorted(names)
        if os.path.isfile(top / name) and is_inside(top / name, top)
    }


def solver_files(
    policy: Policy, paths: Sequence[str], certificates: Path, left_out: Collection[str]
) -> list[str]:
    """What lies under `paths` or, with none, what the policy's audit covers, from the project's top.

    Results, the ledger, certificates, documents and the policy are left out: publishing a score changes them.
    """
    top, settings = project_top(policy), policy.settings.audit
    scope = () if paths else settings.paths
    named = {*paths, *filter(None, map(entry_point_file, () if paths else settings.entry_points))}
    named |= {name for switch in policy.settings.switches for name in switch.launchers if not paths}
    named = {os.path.normpath(name).replace(os.sep, "/") for name in named if not is_glob(name) or paths}
    tops = [*named, *(name for name in scope if not is_glob(name))]
    tops += ["."] if not paths and (not scope or any(map(is_glob, scope))) else []
    datasets = [spec.dataset for spec in policy.settings.benchmarks.values() if spec.dataset]
    folders = {certificates.resolve(), (top / policy.settings.certificates.folder).resolve()}

    inside = {top / name for name in tops if os.path.exists(top / name) and is_inside(top / name, top)}
    found, _ = discover(sorted({path.resolve() for path in inside}), top, lambda _: False)
    left_out = {*left_out, *own_output(found, top)}
    if settings.baseline and settings.baseline.endswith(".json"):
        left_out.add(relative(top / settings.baseline, top))

    def is_solver(file: Path, name: str) -> bool:
        if name in named:
            return True
        if any(str(part) in left_out for part in (name, *PurePosixPath(name).parents)):
            return False
        if is_certificate_file(file, folders) or is_documentation(name):
            return False
        if file == policy.file and file.name != "pyproject.toml":
            return False
        return not matches((*settings.exclude, *datasets), name) and (not scope or matches(scope, name))

    return [name for file in found if is_solver(file, name := relative(file, top))]


def own_output(files: Iterable[Path], top: Path) -> list[str]:
    """What evalproctor wrote. If it counted as code, no two attempts would share a digest."""
    written = [top / LEDGER_NAME, top / LEDGER_LOCK_NAME]
    for file in files:
        if fnmatchcase(file.name, DRAFTS):  # another run is writing at this moment
            written.append(file)
        if file.suffix != ".json" and file.name != RECORD_FILE:
            continue
        if _is_holdout_terms(file) and file.parent != top:
            written.append(file.parent)
        elif is_own_record(file):
            is_folders = file.name in (RUN_FILE, RECORD_FILE) and file.parent != top
            written.append(file.parent if is_folders else file)
        elif is_certificate_file(file, [file.parent]):
            written += [file, file.with_suffix(ROWS_SUFFIX), file.with_suffix(SIGNATURE_SUFFIX)]
    return [relative(path, top) for path in written]


def _is_holdout_terms(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return file.name == "holdout.json" and b'"evalproctor-holdout"' in stream.read(80)
    except OSError:
        return False


def is_documentation(name: str) -> bool:
    """Markdown among the code may be a prompt, so it counts as the solver's."""
    path = PurePosixPath(name.lower())
    is_apart = len(path.parts) == 1 or path.parts[0] in ("doc", "docs") or path.stem.startswith("readme")
    return (
        is_apart
        and file_kinds.is_document(path)
        and not file_kinds.is_code(path)
        and "prompt" not in path.name
    )


def is_certificate_file(file: Path, folders: Collection[Path]) -> bool:
    """Other JSON files can share a certificate's folder, so a certificate is known by its first lines."""
    if file.parent not in folders:
        return False
    if file.name.endswith((ROWS_SUFFIX, SIGNATURE_SUFFIX)):
        return True
    try:
        with file.open("rb") as stream:
            return file.suffix == ".json" and b"in-toto.io/Statement" in stream.read(200)
    except OSError:
        return False
