"""What a candidate is made of, and what it must not read."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evalproctor.audit.discovery import GENERATED_MARKS
from evalproctor.benchmark.fingerprints import dataset_sha256
from evalproctor.core.digests import array_sha256, content_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.tables import table_files
from evalproctor.gates.holdout.entries import Candidate
from evalproctor.gates.holdout.head import head_path
from evalproctor.gates.holdout.job import Job
from evalproctor.gates.holdout.terms import Terms
from evalproctor.gates.holdout.vault import Key
from evalproctor.results.public_text import PublicText
from evalproctor.runner.hidden import hidden_paths, readable_paths
from evalproctor.runner.ledger import policy_sha256
from evalproctor.runner.project_files import is_documentation, own_output, project_top

_GENERATED = {".git", "__pycache__", "node_modules", "site-packages"}


def secret_paths(
    folder: Path, terms: Terms, key: Key, policy: Policy, workdir: Path, named: Sequence[Path]
) -> tuple[Path, ...]:
    """All that `run` hides, and the holdout, the keys, the heads and the split's source, known by digest."""
    readable = readable_paths(policy)
    paths = [folder, *named, *hidden_paths(policy, folder, [*readable, workdir])]
    paths += [head_path(terms.id, None).parent, head_path(terms.id, key), *filter(None, [key.path])]
    for top in dict.fromkeys([workdir.resolve(), *readable]):
        files = list(_files_under(top, ()))
        paths += [
            path for path in (*files, *{file.parent for file in files} - {top}) if is_source(path, terms)
        ]
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def is_source(path: Path, terms: Terms) -> bool:
    with suppress(InputError):
        return (path.is_file() or bool(table_files(path))) and dataset_sha256(path) == terms.source_sha256
    return False


def describe_candidate(job: Job) -> Candidate:
    """Files that git ignores count too: a build's product is often one. Installed packages do not."""
    top = project_top(job.policy)
    base = top if job.workdir.is_relative_to(top) else job.workdir
    found = list(_files_under(job.workdir, set(job.hidden)))
    # The policy counts by what it sets, and what evalproctor wrote is no code.
    skipped = {base / name for name in own_output(found, base)}
    policy_file = job.policy.file.resolve() if job.policy.file else None
    if policy_file and policy_file.name != "pyproject.toml":
        skipped.add(policy_file)
    named = [
        Path(os.path.normpath(job.workdir / (word.partition("=")[2] if word.startswith("-") else word)))
        for word in job.command
    ]
    # Publishing a score edits the documents, and must not make the code another.
    skipped |= {file for file in found if is_documentation(relative(file, base))}
    files = [file for file in found if file in named or skipped.isdisjoint((file, *file.parents))]
    return Candidate(
        files={_printable(relative(file, base)): content_sha256(file) for file in sorted(files)},
        outside={
            _printable(file.name): content_sha256(file)
            for file in named
            if os.path.isfile(file) and not file.is_relative_to(job.workdir)
        },
        command_sha256=array_sha256(PublicText(top).command(job.command)),
        policy_sha256=policy_sha256(job.policy),
        build_sha256=array_sha256([job.build]) if job.build else None,
        withheld=tuple(
            sorted(
                _printable(relative(path, base)) for path in job.hidden if path.is_relative_to(job.workdir)
            )
        ),
    )


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _files_under(top: Path, left_out: Collection[Path]) -> Iterator[Path]:
    if top.is_file():
        yield top
    for place, folders, names in os.walk(top):
        here = Path(place)
        folders[:] = [
            name for name in folders if here / name not in left_out and not _is_generated(here / name)
        ]
        for file in (here / name for name in names):
            if file not in left_out and os.path.isfile(file) and os.access(file, os.R_OK):
                yield file


def _is_generated(folder: Path) -> bool:
    return folder.name in _GENERATED or any(os.path.exists(folder / mark) for mark in GENERATED_MARKS)
