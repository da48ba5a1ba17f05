"""`holdout split`, as the library offers it."""

import hmac
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from evalproctor.core.arguments import require_present
from evalproctor.core.atomic import DRAFTS, unwritable
from evalproctor.core.digests import array_sha256
from evalproctor.core.errors import EvalproctorError, InputError, UsageError
from evalproctor.core.findings import Finding
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.gates.holdout.grouping import group_entries
from evalproctor.gates.holdout.head import head_path
from evalproctor.gates.holdout.ledger import start_ledger
from evalproctor.gates.holdout.split_dataset import dataset_source
from evalproctor.gates.holdout.split_draw import draw
from evalproctor.gates.holdout.split_figures import exposure, grouped, odds, too_small
from evalproctor.gates.holdout.split_parity import recorded_source, recording_source
from evalproctor.gates.holdout.split_source import Source
from evalproctor.gates.holdout.terms import Terms, rule_fault, visible_path, write_terms
from evalproctor.gates.holdout.vault import HeldOut, seal_cases
from evalproctor.gates.holdout.vault_key import KEY_VARIABLE, Key, choose_key, save_key
from evalproctor.parity.recording import Recorded, is_recording
from evalproctor.stats.holdout import needed

_FRACTION, _SIMILARITY = 0.3, 0.7


@dataclass(frozen=True)
class _Plan:
    out: Path
    threshold: float
    budget: int
    alpha: float
    seed: int
    size: int | None
    fraction: float | None
    similarity: float

    def __post_init__(self) -> None:
        if fault := rule_fault(self.threshold, self.alpha, self.budget):
            raise UsageError(fault)
        if self.size is not None and self.fraction is not None:
            raise UsageError("--size and --fraction say the same thing", advice="give one of them")
        if self.size is not None and self.size < 1:
            raise UsageError("--size must be 1 or more")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise UsageError("--fraction must be above 0 and at most 1")
        if not 0.5 <= self.similarity <= 1:
            raise UsageError("--similarity must be from 0.5 to 1")
        if not 0 <= self.seed < 2**53:
            raise UsageError("--seed must be a whole number from 0, below 2^53")
        if self.out.exists() and not (self.out.is_dir() and not any(self.out.iterdir())):
            raise UsageError(
                "is already there, and a split never replaces anything",
                advice="name a new folder; to split the same cases again does not renew their budget",
                path=relative(self.out),
            )


def run_holdout_split(
    source: PathName,
    *,
    out: PathName,
    threshold: float,
    budget: int = 10,
    alpha: float = 0.05,
    seed: int = 0,
    size: int | None = None,
    fraction: float | None = None,
    stratify: str | Sequence[str] = (),
    group: str | Sequence[str] = (),
    similarity: float = _SIMILARITY,
    ruler: str | None = None,
    key: PathName | None = None,
    benchmark: str | None = None,
    policy: PathName | None = None,
) -> Report:
    """Splits a dataset or a parity recording into visible cases and encrypted ones, in the new folder `out`.

    A holdout too small ever to pass fails the report, and nothing is written. Raises `UsageError` for wrong
    arguments, and `InputError` for a source or a key that cannot be read.
    """
    path = Path(source)
    plan = _Plan(Path(out), threshold, budget, alpha, seed, size, fraction, similarity)
    require_present(path)
    strata, groups = ([names] if isinstance(names, str) else names for names in (stratify, group))
    loaded = load_policy(file=policy)
    try:
        if not is_recording(path):
            cases = dataset_source(
                path, loaded, benchmark=benchmark, ruler=ruler, stratify=strata, group=groups
            )
        elif ruler or benchmark:
            raise UsageError("--ruler and --benchmark are for a dataset, and this is a parity recording")
        else:
            cases = recording_source(path, loaded, stratify=strata, group=groups)
        report = _split(cases, plan, key, relative(path))
    except InputError as error:
        error.path = error.path or relative(path)
        raise
    if report.written:
        report.findings.append(exposure(path))
    return report


def seal_recorded(
    recorded: Iterable[Recorded],
    *,
    out: PathName,
    threshold: float,
    budget: int = 10,
    alpha: float = 0.05,
    seed: int = 0,
    fraction: float = 1.0,
    exclude: Collection[str] = (),
    key: PathName | None = None,
    policy: PathName | None = None,
) -> Report:
    """Makes a holdout of parity cases that are in memory: by default, of all of them.

    A case whose `case_digest` is in `exclude` stays visible, and so does the rest of its unit. So put the
    cases that the system has seen in `recorded` too, and their near-duplicates are not held out either.
    A holdout too small ever to pass fails the report, and nothing is written.
    """
    plan = _Plan(Path(out), threshold, budget, alpha, seed, None, fraction, _SIMILARITY)
    source = recorded_source(list(recorded), load_policy(file=policy), exclude=frozenset(exclude))
    return _split(source, plan, key, relative(plan.out))


def _split(source: Source, plan: _Plan, key_file: PathName | None, path: str) -> Report:
    holdout_id = secrets.token_hex(16)
    key, is_new_key = choose_key(holdout_id, plan.out, key_file)
    entries, rule = source.entries, (plan.threshold, plan.alpha, plan.budget)
    grouping = group_entries(entries, plan.similarity)
    unseen = [unit for unit in grouping.units if not any(entries[place].is_seen for place in unit)]
    size = plan.size or round((plan.fraction or _FRACTION) * len(unseen))
    if size > len(unseen):
        raise UsageError(f"--size is {size:,}, and the units that could be held out number {len(unseen):,}")
    notes = [Finding(rule="holdout-split", severity="note", message=note, path=path) for note in source.notes]
    coverage = {"cases": sum(len(entry.ids) for entry in entries), "units": len(grouping.units)}
    if needed(size, *rule) is None:
        findings = [too_small(size, len(unseen), path, *rule), *grouped(source, grouping, [], path), *notes]
        return Report(findings=findings, coverage=coverage)

    held = draw(entries, unseen, size, plan.seed)
    unit_of = {place: number for number, unit in enumerate(held) for place in unit}
    held_ids = sorted(id for place in unit_of for id in entries[place].ids)
    visible_ids = sorted(
        id for place, entry in enumerate(entries) if place not in unit_of for id in entry.ids
    )
    terms = Terms(
        id=holdout_id,
        kind=source.kind,
        threshold=float(plan.threshold),
        budget=plan.budget,
        alpha=float(plan.alpha),
        seed=plan.seed,
        cases=len(held_ids),
        units=size,
        visible_cases=len(visible_ids),
        visible_ids_sha256=array_sha256(visible_ids),
        held_out_ids_hmac=hmac.digest(
            key.derive(holdout_id, "ids"), array_sha256(held_ids).encode(), "sha256"
        ).hex(),
        key_check=key.check(holdout_id),
        **source.terms,
    )
    if earlier := _write(source, terms, unit_of, plan.out, key, is_new_key=is_new_key):
        message = f"these cases were split before (earlier holdouts: {earlier:,}), and the ledger records it"
        advice = "a case that was visible or asked about there is not fresh here"
        notes.append(
            Finding(rule="holdout-source", severity="warning", message=message, path=path, help=advice)
        )
    return Report(
        findings=[_summary(source, terms, key, plan.out), *grouped(source, grouping, held, path), *notes],
        written=[relative(file) for file in sorted(plan.out.iterdir())],
        coverage=coverage | {"held_out_cases": terms.cases, "held_out_units": size},
    )


def _write(
    source: Source, terms: Terms, unit_of: dict[int, int], out: Path, key: Key, *, is_new_key: bool
) -> int:
    """The folder appears whole or not at all. Gives the number of earlier holdouts of these cases."""
    target = Path(os.path.realpath(out))
    draft = target.parent / DRAFTS.replace("*", terms.id)
    try:
        with ExitStack() as undo:
            draft.mkdir(parents=True)
            undo.callback(shutil.rmtree, draft, ignore_errors=True)
            write_terms(draft, terms)
            rows = enumerate(source.rows())
            held = (HeldOut(unit_of[at], source.entries[at].ids, row) for at, row in rows if at in unit_of)
            seal_cases(draft, terms, key, held)
            if terms.visible_cases:
                visible = (row for at, row in enumerate(source.rows()) if at not in unit_of)
                source.write_visible(visible_path(draft, terms), visible)
            if is_new_key and key.path:
                save_key(key)
                undo.callback(key.path.unlink)
            undo.callback(head_path(terms.id, key).unlink, missing_ok=True)
            earlier = start_ledger(draft, terms, key).earlier_splits
            # This fails on a folder that holds anything, so of two splits at once only one wins.
            draft.rename(target)
            undo.pop_all()
    except OSError as error:
        raise unwritable(error, relative(out)) from None
    except EvalproctorError as error:
        if error.path and draft.name in error.path:
            error.path = relative(out)
        raise
    return len(earlier)


def _summary(source: Source, terms: Terms, key: Key, out: Path) -> Finding:
    strata = ", ".join(sorted({f"`{name}`" for entry in source.entries for name, _ in entry.stratum}))
    return Finding(
        rule="holdout-split",
        severity="note",
        message=f"held out {terms.cases:,} of {terms.cases + terms.visible_cases:,} cases"
        f"{f', stratified by {strata}' if strata else ''}, at threshold {terms.threshold:g}, "
        f"alpha {terms.alpha:g}, budget {terms.budget:,}{f', ruler `{terms.ruler}`' if terms.ruler else ''}: "
        f"{odds(terms.units, terms.threshold, terms.alpha, terms.budget)}",
        path=relative(out),
        help=f"commit the folder, and back up the key, which alone opens it: {key.path or KEY_VARIABLE}",
    )
