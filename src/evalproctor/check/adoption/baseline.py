"""`baseline`: makes the findings baseline, or shrinks it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from msgspec.structs import replace
from tomlkit.exceptions import TOMLKitError

from evalproctor.audit.baseline import BASELINE_NAME, Entry, baseline_file, encode_baseline, load_baseline
from evalproctor.audit.baseline_match import REASON, STALE, SUMMARY, Matching, summary
from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.runner import audit_project
from evalproctor.core.arguments import require_folder
from evalproctor.core.atomic import write_in_order
from evalproctor.core.errors import PolicyError, UsageError
from evalproctor.core.findings import Finding, Waived
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report


def run_baseline(
    directory: str | os.PathLike[str] = ".",
    *,
    policy: str | os.PathLike[str] | None = None,
    add: bool = False,
) -> Report:
    """Makes a baseline of the audit's errors and warnings, and names it in the policy.

    A baseline that exists only loses its mended entries, unless `add` is set. The report is the audit
    under the new baseline.
    """
    require_folder(directory)
    loaded = load_policy(Path(directory), file=policy, need_datasets=True)
    if loaded.file is None:
        advice = "run `evalproctor init --baseline`"
        raise UsageError("no policy was found", advice=advice, path=os.fspath(directory))
    is_named = bool(loaded.settings.audit.baseline)
    file = baseline_file(loaded) or loaded.root / BASELINE_NAME
    if not Path(os.path.realpath(file)).is_relative_to(loaded.root):
        raise PolicyError("the baseline lies outside the policy's folder", path=relative(file))
    audit = replace(loaded.settings.audit, baseline=relative(file, loaded.root))
    loaded = replace(loaded, settings=replace(loaded.settings, audit=audit))
    exists = os.path.lexists(file)
    known = load_baseline(loaded) if exists else ()
    report, entries = audit_for_baseline(loaded, known, add=add or not exists)
    if not report.has_verdict:
        return report
    changes = {}
    if not exists or sorted(entries) != sorted(known):
        changes[file] = encode_baseline(entries)
    if not is_named and loaded.file:
        changes[loaded.file] = _policy_with_baseline(loaded.file, loaded.table)
    write_in_order(changes)
    report.written += map(relative, changes)
    return report


def audit_for_baseline(policy: Policy, known: Sequence[Entry], *, add: bool) -> tuple[Report, list[Entry]]:
    """The entries that the baseline should now have, and the audit as it is with them."""
    matching = Matching(known)
    report = audit_project(policy, load_benchmarks(policy), matching=matching)
    kept = [entry for finding, entry in matching.found.items() if add or finding in matching.matched]
    held = {_place(finding) for finding in matching.found} if add else set()
    report.waived += [
        Waived(one, REASON, is_baselined=True) for one in report.findings if _place(one) in held
    ]
    report.findings = [
        one for one in report.findings if one.rule not in (STALE, SUMMARY) and _place(one) not in held
    ]
    if (file := baseline_file(policy)) and (aside := [w.finding for w in report.waived if w.is_baselined]):
        report.findings.append(summary(aside, file))
    entries = [*kept, *matching.undecided]
    report.coverage |= {"baseline_entries": len(entries), "dropped_entries": len(matching.mended)}
    return report, entries


def _place(finding: Finding) -> Finding:
    return replace(finding, excerpt=None)


def _policy_with_baseline(file: Path, table: Sequence[str]) -> bytes:
    """Adds one key, and keeps the comments and the layout."""
    try:
        document = tomlkit.parse(file.read_bytes().decode("utf-8-sig"))
        settings = document
        for key in table:
            settings = settings[key]
        settings.setdefault("audit", {})["baseline"] = BASELINE_NAME
        text = _above_comments(tomlkit.dumps(document))
    except (ValueError, TOMLKitError):
        advice = f'add `baseline = "{BASELINE_NAME}"` to its `audit` table'
        raise PolicyError("cannot be edited", advice=advice, path=relative(file)) from None
    return text.encode()


def _above_comments(text: str) -> str:
    """tomlkit puts the key last in its table, where a header that is commented out would later capture it."""
    pattern = rf'((?:^[ \t]*(?:#.*)?\r?\n)+)(^[ \t]*baseline = "{re.escape(BASELINE_NAME)}"\r?\n)'
    return re.sub(pattern, r"\2\1", text, count=1, flags=re.MULTILINE)
