"""Everything that an audit reads, and what it could not."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from os.path import commonpath, isdir, realpath, sep
from pathlib import Path

from evalproctor.audit import file_kinds
from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.audit.cache import remember
from evalproctor.audit.discovery import discover
from evalproctor.audit.outlines import outline_all
from evalproctor.audit.reading import read_unparsed, syntax_gap
from evalproctor.audit.source import SourceFile
from evalproctor.audit.unit_tests import mark_unit_tests
from evalproctor.core.findings import Unchecked
from evalproctor.core.globs import is_glob, matches
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.policy_checks import entry_point_file
from evalproctor.syntax import ir


@dataclass
class Inventory:
    files: list[SourceFile] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    has_readable_code: bool = False
    has_unreadable_code: bool = False


def take_inventory(paths: Sequence[Path], policy: Policy, datasets: Collection[Path]) -> Inventory:
    """Reads the files under `paths` or, with none, those that the policy covers."""
    named = _named_by(policy)
    declared = [policy.root / spec.dataset for spec in policy.settings.benchmarks.values() if spec.dataset]
    not_source = {realpath(path) for path in (*datasets, *declared, policy.file) if path}
    dataset_folders = tuple(path + sep for path in not_source if isdir(path))
    locations, unchecked = _locate(paths, policy, named)
    inventory = Inventory(unchecked=[gap for gap in unchecked if realpath(gap.path) not in not_source])
    read = []
    for location in locations:
        real = realpath(location) if location.is_symlink() else str(location)
        if real in not_source or (real.startswith(dataset_folders) and not file_kinds.is_code(location)):
            continue
        read.append((location, *read_unparsed(location, policy.root)))
    inventory.files = [file for _, file, _ in read if file]
    outline_all(inventory.files, exhaustive=policy.settings.audit.exhaustive)
    for location, file, unread in read:
        if gap := syntax_gap(file) if file else unread:
            inventory.unchecked.append(Unchecked(relative(location), gap))
        if (file and file.language) or file_kinds.is_code(location):
            readable = gap is None or bool(
                file and remember("sound part", [file.digest], partial(_has_sound_part, file))
            )
            inventory.has_readable_code |= readable
            inventory.has_unreadable_code |= not readable
    mark_unit_tests(inventory.files, never={file for file in inventory.files if file.location in named})
    inventory.unchecked += _unparsed_languages(inventory.files, policy)
    return inventory


def _named_by(policy: Policy) -> set[Path]:
    """Launchers and entry points, which are audited even where git ignores them."""
    names = [launcher for switch in policy.settings.switches for launcher in switch.launchers]
    names += filter(None, map(entry_point_file, policy.settings.audit.entry_points))
    return {(policy.root / name).resolve() for name in names if not is_glob(name)}


def _locate(paths: Sequence[Path], policy: Policy, named: set[Path]) -> tuple[list[Path], list[Unchecked]]:
    settings, root = policy.settings.audit, policy.root
    scope = () if paths else settings.paths
    has_globs = any(map(is_glob, scope))
    takes_back = any(pattern.startswith("!") for pattern in settings.exclude)

    def is_excluded(path: Path) -> bool:
        if path in named or not (settings.exclude or has_globs):
            return False
        name = relative(path, root)
        if matches(settings.exclude, name):
            return not (takes_back and path.is_dir())
        return has_globs and not path.is_dir() and not matches(scope, name)

    if paths:
        tops = [*paths, *(file for file in named if any(map(file.is_relative_to, paths)))]
    else:
        tops = [(root / path).resolve() for path in scope if not is_glob(path)]
        tops += [root, *named] if has_globs or not scope else named
    return discover(sorted(set(tops)), root, is_excluded)


def _has_sound_part(file: SourceFile) -> bool:
    """Whether a damaged module keeps a whole statement that does something."""
    module = file.module
    return module is not None and any(
        isinstance(node, ir.Function | ir.Class | ir.Assign | ir.Import | ir.For | ir.If)
        and not any(node.at[0] <= line <= node.at[2] for line in module.damaged_lines)
        for node in module.body
    )


def _unparsed_languages(files: Sequence[SourceFile], policy: Policy) -> list[Unchecked]:
    """One entry a language, or two where the policy acknowledges some of its files."""
    groups: dict[tuple[str, str | None], list[SourceFile]] = defaultdict(list)
    for file in files:
        if not file.has_parser and (language := file_kinds.unparsed_language(file.location)):
            reason = f"text checks only: there is no flow analysis for {language}"
            groups[reason, acknowledge(Unchecked(file.path, reason), policy).acknowledged].append(file)
    entries = []
    for (reason, acknowledged), group in groups.items():
        place = relative(Path(commonpath([file.location for file in group])))
        count = f" ({len(group)} files, such as {group[0].path})" if len(group) > 1 else ""
        entries.append(Unchecked(place, reason + count, acknowledged))
    return entries
