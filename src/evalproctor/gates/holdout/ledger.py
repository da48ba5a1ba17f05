"""A holdout's ledger on disk. Whatever is wrong with it is a refusal: nothing here starts a budget again."""

import hmac
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import EvalproctorError, InputError
from evalproctor.core.holdout import Holdout
from evalproctor.core.paths import member, relative
from evalproctor.gates.holdout import entries as rules
from evalproctor.gates.holdout.entries import Entry
from evalproctor.gates.holdout.head import Head, earlier_splits, head_path, read_head, sample_of, write_head
from evalproctor.gates.holdout.terms import Terms, read_terms, terms_sha256
from evalproctor.gates.holdout.vault import Key

LEDGER_FILE = "ledger.jsonl"
_RESTORE = "restore its latest version from git, or from the checkout that asked last"


@dataclass
class Ledger:
    folder: Path
    terms: Terms
    entries: list[Entry]
    head: Head | None = None
    key: Key | None = None

    @property
    def is_self_reported(self) -> bool:
        """Without the key, lines beyond the head could be anyone's."""
        if self.head is None or not (self.key or self.head.lines == len(self.entries)):
            return True
        return not all(entry.head_kept for entry in self.entries)

    def standing(self, question: Entry | None = None) -> Holdout:
        terms, entries = self.terms, self.entries
        return Holdout(
            path=relative(self.folder),
            id=terms.id,
            kind=terms.kind,
            threshold=terms.threshold,
            alpha=terms.alpha,
            budget=terms.budget,
            cases=terms.cases,
            units=terms.units,
            spent=len(rules.questions(entries)),
            state=rules.state_of(entries, terms.budget),
            self_reported=self.is_self_reported,
            voided=rules.voided(entries),
            shown_to=rules.shown_to(entries),
            earlier_splits=entries[0].earlier_splits,
            verdict=rules.verdicts(entries).get(question.question) if question else None,
            question=question.question if question else None,
            code_sha256=question.candidate.sha256 if question and question.candidate else None,
        )

    def append(self, **fields: Any) -> Entry:
        """Needs the lock. The head follows the ledger, so a kill between the two leaves both sound."""
        assert self.key
        previous = self.entries[-1].sha256
        entry = rules.new_entry(self.key.secret, previous=previous, head_kept=bool(self.head), **fields)
        self.entries.append(entry)
        self.save()
        return entry

    def save(self) -> None:
        with atomic_write(member(self.folder, LEDGER_FILE)) as file:
            file.writelines(msgspec.json.encode(entry) + b"\n" for entry in self.entries)
        if self.head:
            self.head = replace(self.head, lines=len(self.entries), sha256=self.entries[-1].sha256)
            write_head(head_path(self.terms.id, self.key), self.head)


def start_ledger(folder: Path, terms: Terms, key: Key) -> Holdout:
    """Call it once the terms, the vault and the visible cases are written. A key file gets a head."""
    if os.path.lexists(folder / LEDGER_FILE) or os.path.lexists(head_path(terms.id, key)):
        raise InputError("has had a ledger, and a budget never starts again", path=relative(folder))
    sample = sample_of(folder, terms, key)
    start = rules.new_entry(
        key.secret,
        event="start",
        previous=terms_sha256(terms),
        head_kept=key.path is not None,
        earlier_splits=earlier_splits(terms, sample, key),
    )
    head = Head(id=terms.id, lines=1, sha256=start.sha256, source_sha256=terms.source_sha256, sample=sample)
    ledger = Ledger(folder, terms, [start], head if key.path else None, key)
    ledger.save()
    return ledger.standing()


def read_chain(folder: Path) -> Ledger:
    """What the folder shows by itself. Raises `InputError` for a ledger that is missing or damaged."""
    terms, file = read_terms(folder), member(folder, LEDGER_FILE)
    path, bound = relative(file), terms_sha256(terms)
    try:
        lines = file.read_bytes().splitlines() if file.is_file() else []
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=path) from None
    entries: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = _decode(line, path)
            if fault := rules.fault_of(entry, entries, bound, terms.budget):
                raise ValueError(fault)
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(
                f"is damaged at line {number}: {error!s:.200}", advice=_RESTORE, path=path
            ) from None
        entries.append(entry)
    if not entries:
        raise InputError("is missing or empty, so the budget is unknown", advice=_RESTORE, path=path)
    return Ledger(folder, terms, entries)


def _decode(line: bytes, path: str) -> Entry:
    document = msgspec.json.decode(line, type=dict[str, Any])
    if isinstance(version := document.get("version"), int) and version > rules.VERSION:
        message = f"has a line of version {version}, and this release reads version {rules.VERSION}"
        raise InputError(message, advice="upgrade evalproctor", path=path)
    return msgspec.convert(document, Entry)


def read_ledger(folder: Path, key: Key | None = None) -> Ledger:
    """The chain, held to its head where this machine keeps one, and to the key if it is given."""
    # The head is read first: it never runs ahead of the ledger, even while another process asks.
    head = read_head(head_path(read_terms(folder).id, key))
    ledger, path = read_chain(folder), relative(folder / LEDGER_FILE)
    entries = ledger.entries
    for number, entry in enumerate(entries, 1):
        if key and not hmac.compare_digest(
            entry.mac.encode(), rules.mac_of(entry.sha256, key.secret).encode()
        ):
            message = f"is damaged at line {number}: it was not written with the holdout's key"
            raise InputError(message, advice=_RESTORE, path=path)
    if head and (len(entries) < head.lines or entries[head.lines - 1].sha256 != head.sha256):
        message = f"was cut, or is a parallel branch: it lacks line {head.lines} as the kept head has it"
        raise InputError(message, advice=_RESTORE, path=path)
    ledger.head, ledger.key = head, key
    return ledger


@contextmanager
def locked(folder: Path, key: Key) -> Iterator[Ledger]:
    """Waits until no other question is under way, in this checkout or in another that shares the head."""
    from filelock import FileLock

    head = head_path(read_terms(folder).id, key)
    with ExitStack() as locks:
        shared = [head.with_suffix(".lock")] if head.exists() else []
        for file in (*shared, member(folder, ".ledger.lock")):
            try:
                locks.enter_context(FileLock(file))
            except OSError as error:
                raise EvalproctorError(f"cannot be written: {error.strerror}", path=relative(file)) from None
        yield read_ledger(folder, key)
