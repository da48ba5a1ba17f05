"""What is noted before a run starts: the code, its audit, and a line in the attempt ledger."""

import os
import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.benchmark.model import Fingerprints
from evalproctor.core.digests import array_sha256, content_sha256, files_sha256
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import is_inside, relative
from evalproctor.core.policy import Policy
from evalproctor.core.report import Report
from evalproctor.results.public_text import PublicText
from evalproctor.results.run_folder import CodeState, Entry, Start, entry_sha256
from evalproctor.results.secrets import scrub
from evalproctor.results.stored import Code, Shard
from evalproctor.runner import ledger_file, provenance
from evalproctor.runner.project_files import digests_of, project_top, solver_files


def describe_code(policy: Policy, command: Sequence[str], left_out: Sequence[Path] = ()) -> CodeState:
    """What the policy's audit covers, and the files that the command names.

    `left_out` is for the dataset and the output. Earlier runs' folders and the ledger never count.
    """
    top = project_top(policy)
    inside = {relative(path.resolve(), top) for path in left_out if is_inside(path, top)}
    skipped = tuple(sorted(inside - {"."}))
    names = set(solver_files(policy, (), top / policy.settings.certificates.folder, skipped))
    outside = {}
    for file in _named_files(command, top):
        if any(is_inside(file, path) for path in left_out):
            continue
        if file.is_relative_to(top):
            names.add(relative(file, top))
        else:
            outside[file.name] = content_sha256(file)
    files = digests_of(names, top)
    code = Code(sha256=files_sha256(files), files=files, taken="before_run", paths=(), left_out=skipped)
    commit = provenance.current_commit(top, code)
    return CodeState(
        sha256=provenance.state_sha256(code, outside),
        code=code,
        outside=outside,
        commit=commit and replace(commit, taken="before_run"),
    )


def _named_files(command: Sequence[str], top: Path) -> Iterator[Path]:
    """Without an installed program, such as the interpreter, which differs from machine to machine."""
    for index, word in enumerate(command):
        name = word.partition("=")[2] if word.startswith("-") else word
        if not os.path.isfile(name):
            continue
        file = Path(name).resolve()
        is_program = os.access(file, os.X_OK) and file.parent.name in ("bin", "sbin", "Scripts")
        in_environment = any((file.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        is_installed = is_program and (in_environment or not file.is_relative_to(top))
        if not is_installed and (index or os.path.dirname(name)):
            yield file


def policy_sha256(policy: Policy) -> str:
    """Of what the policy sets, so that comments, layout and a later release's new defaults change nothing."""
    return array_sha256([_without_defaults(policy.settings)])


def _without_defaults(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        return {
            field.name: _without_defaults(item)
            for field in msgspec.structs.fields(value)
            if (item := getattr(value, field.name))
            != (field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
        }
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items()}
    return [_without_defaults(item) for item in value] if isinstance(value, tuple | list) else value


def audit_code(policy: Policy, code: CodeState, dataset: Path | None) -> Report:
    top = project_top(policy)
    folder, left_out = top / policy.settings.certificates.folder, code.code.left_out
    report = provenance.run_solver_audit(policy, (), folder, left_out, dataset)
    reason = "the command names it, and the policy's audit does not cover it"
    for name in sorted(code.code.files.keys() - set(solver_files(policy, (), folder, left_out))):
        report.unchecked.append(acknowledge(Unchecked(relative(top / name), reason), policy))
    return report


def enter_attempt(
    policy: Policy,
    code: CodeState,
    dataset_fingerprints: Fingerprints | None,
    *,
    command: Sequence[str],
    dataset: Path | None,
    switches: dict[str, str | None],
    shard: Shard | None = None,
    kind: Literal["run", "record"] = "run",
    audit: Report | None = None,
) -> Start:
    """Audits the code, unless given its `audit`, and appends to the ledger. A failed audit stops nothing.

    A resumed run keeps its `Start` and does not call this. Sibling shards each call it, and count as one.
    """
    top = project_top(policy)
    public = PublicText(top)
    audit = audit or audit_code(policy, code, dataset)
    verdict, words = provenance.stored_audit(audit, policy), public.command(command)
    with ledger_file.locked(top) as entries:
        entry = Entry(
            version=1,
            started=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            kind=kind,
            code_sha256=code.sha256,
            cases_sha256=dataset_fingerprints.cases_sha256 if dataset_fingerprints else None,
            command_sha256=array_sha256(words),
            policy_sha256=policy_sha256(policy),
            commit=code.commit.id if code.commit else None,
            audit=verdict.verdict,
            shard=shard,
            nonce=secrets.token_hex(4),
            previous=ledger_file.heads(entries),
            sha256="",
        )
        entry = replace(entry, sha256=entry_sha256(entry))
        ledger_file.append(top, [entry])
    return Start(
        command=words,
        policy_sha256=entry.policy_sha256,
        code=code,
        dataset=provenance.stored_fingerprint(dataset_fingerprints) if dataset_fingerprints else None,
        shard=shard,
        switches={name: value and public.text(value) for name, value in scrub(switches).items()},
        audit=verdict,
        audit_gaps=tuple(map(public.gap, audit.unchecked)),
        entry=entry,
    )


def changes_since(
    start: Start,
    policy: Policy,
    code: CodeState,
    dataset_fingerprints: Fingerprints | None,
    *,
    command: Sequence[str],
    shard: Shard | None = None,
) -> list[str]:
    """What forbids resuming: any of `code`, `dataset`, `policy`, `command` and `shard`."""
    dataset = provenance.stored_fingerprint(dataset_fingerprints) if dataset_fingerprints else None
    pairs = {
        "code": (start.code.sha256, code.sha256),
        "dataset": (start.dataset, dataset),
        "policy": (start.policy_sha256, policy_sha256(policy)),
        "command": (start.command, PublicText(project_top(policy)).command(command)),
        "shard": (start.shard, shard),
    }
    return [name for name, (then, now) in pairs.items() if then != now]
