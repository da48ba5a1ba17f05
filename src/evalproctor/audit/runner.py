"""Runs every rule over every benchmark's code, and gathers one report."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit import file_kinds
from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.audit.baseline import baseline_file, load_baseline
from evalproctor.audit.baseline_match import REASON, Matching, summary
from evalproctor.audit.benchmarks import UNNAMED
from evalproctor.audit.causes import one_per_cause, reading_order, without_repeats
from evalproctor.audit.context import AuditContext
from evalproctor.audit.inventory import Inventory, take_inventory
from evalproctor.audit.reading import syntax_gap
from evalproctor.audit.rule import Rule
from evalproctor.audit.rules import all_rules
from evalproctor.audit.source import SourceFile
from evalproctor.audit.waivers import Waivers
from evalproctor.benchmark.load import load_benchmark
from evalproctor.benchmark.model import Benchmark
from evalproctor.core.findings import Finding, Unchecked, Waived
from evalproctor.core.globs import matches
from evalproctor.core.levels import at_policy_levels
from evalproctor.core.paths import relative
from evalproctor.core.policy import BenchmarkPolicy, Policy
from evalproctor.core.report import Report

_UNCLAIMED = "(unclaimed)"


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """An audit makes millions of objects that last, and seeking cycles in them took a tenth of its time."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 200_000), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_collecting_seldom()
def audit_project(
    policy: Policy,
    benchmarks: Sequence[Benchmark],
    paths: Sequence[Path] = (),
    *,
    waivers: bool = True,
    matching: Matching | None = None,
    inventory: Inventory | None = None,
) -> Report:
    """Audits absolute `paths` or, with none, all that the policy covers.

    `matching` takes the place of the policy's baseline, and is filled in.

    `inventory` is the files, if they have been read already.
    """
    baseline = baseline_file(policy)
    if matching is None and waivers and baseline:
        matching = Matching(load_baseline(policy))
    datasets = [benchmark.dataset for benchmark in benchmarks if benchmark.dataset]
    inventory = inventory or take_inventory(paths, policy, [dataset.path for dataset in datasets])
    rules = [rule for rule in all_rules() if policy.settings.rules.get(rule.id) != "off"]
    report = Report(strict=policy.settings.strict, unchecked=list(inventory.unchecked))
    report.coverage = {
        "files": len(inventory.files),
        "parsed_files": sum(file.language is not None for file in inventory.files),
        "sources": 0,
        "sinks": 0,
        "cases": sum(len(dataset.cases) for dataset in datasets),
    }
    found: list[Finding] = []
    lacking_dataset: set[SourceFile] = set()
    for context in _contexts(inventory.files, benchmarks, policy):
        for item in _run_rules(context, rules, is_declared=context.benchmark.name != _UNCLAIMED):
            if isinstance(item, Finding):
                found.append(item)
            else:
                report.unchecked.append(item)
        report.coverage["sources"] += context.flow.sources
        report.coverage["sinks"] += context.flow.sinks
        if context.benchmark.dataset is None:
            lacking_dataset.update(context.files)

    def was_checked(rule_id: str, file: SourceFile) -> bool:
        hindered = file in lacking_dataset and any(r.id == rule_id and r.needs_dataset for r in rules)
        return not hindered and policy.settings.rules.get(rule_id) != "off"

    by_path = {file.path: file for file in inventory.files}
    book = Waivers(inventory.files, policy) if waivers else None
    findings = without_repeats(at_policy_levels(found, policy))
    reasons = {finding: book.reason_for(finding) if book else None for finding in findings}
    outcomes = one_per_cause(reasons, [rule.id for rule in rules])
    whole_project = not paths or any(map(policy.root.is_relative_to, paths))
    if matching:
        standing = sorted((finding for finding, reason in outcomes if reason is None), key=reading_order)
        matching.match(standing, by_path, policy, was_checked, whole_project=whole_project)
        stale = matching.stale_findings(baseline) if baseline else []
        outcomes += [(fault, None) for fault in at_policy_levels(stale, policy)]
    if book:
        faults = book.faults(was_checked, whole_project=whole_project)
        outcomes += [(fault, None) for fault in at_policy_levels(faults, policy)]
    for finding, reason in sorted(outcomes, key=lambda outcome: reading_order(outcome[0])):
        is_baselined = matching is not None and finding in matching.matched
        finding = _with_excerpt(finding, by_path.get(finding.path))
        if is_baselined:
            report.waived.append(Waived(finding, REASON, is_baselined=True))
        elif reason is None:
            report.findings.append(finding)
        else:
            report.waived.append(Waived(finding, reason))
    if baseline and (held := [one.finding for one in report.waived if one.is_baselined]):
        report.findings.append(summary(held, baseline))
    failed = (file for file in inventory.files if file.late_failure or file.late_damage)
    report.unchecked += [Unchecked(file.path, gap) for file in failed if (gap := syntax_gap(file))]
    gaps = {gap if gap.acknowledged else acknowledge(gap, policy) for gap in report.unchecked}
    report.unchecked = sorted(gaps, key=lambda gap: (gap.path, gap.reason))
    if not found and not _has_source(inventory, policy, has_dataset=bool(datasets)):
        report.has_verdict = False
        place = relative(paths[0] if len(paths) == 1 else policy.root)
        report.unchecked.insert(0, Unchecked(place, "no readable source was found"))
    return report


def _contexts(
    files: list[SourceFile], benchmarks: Sequence[Benchmark], policy: Policy
) -> Iterator[AuditContext]:
    unclaimed = set(files)
    for benchmark in benchmarks:
        own = [file for file in files if not benchmark.paths or matches(benchmark.paths, file.project_path)]
        unclaimed.difference_update(own)
        yield AuditContext(own, benchmark, policy)
    if unclaimed:
        default = load_benchmark(_UNCLAIMED, BenchmarkPolicy(), policy.root)
        yield AuditContext([file for file in files if file in unclaimed], default, policy)


def _run_rules(
    context: AuditContext, rules: Sequence[Rule], *, is_declared: bool
) -> Iterator[Finding | Unchecked]:
    # The flow analysis may be running on another core, so the rules that wait for it come last.
    results = {rule.id: list(rule.check(context)) for rule in sorted(rules, key=lambda rule: rule.needs_flow)}
    for rule in rules:
        yield from results[rule.id]
    yield from context.flow.unchecked
    benchmark, project = context.benchmark, relative(context.policy.root)
    programs = [file for file in context.files if file.language and not file.is_unit_test]
    if not is_declared:
        if programs:
            yield Unchecked(
                project,
                f"code that no benchmark claims, such as {programs[0].path}, was checked with default field "
                "classes and no dataset; add it to a benchmark's `paths`",
            )
        return
    whose = "" if benchmark.name == UNNAMED else f" for `{benchmark.name}`"
    hindered = ", ".join(rule.id for rule in rules if rule.needs_dataset)
    if context.files and benchmark.dataset is None and hindered:
        why = benchmark.missing_dataset or "no dataset was given"
        yield Unchecked(project, f"overlap with the dataset{whose} was not checked ({hindered}): {why}")
    if programs and not context.flow.sinks:
        yield Unchecked(
            project,
            f"no sink (a model call or a prediction) was found{whose}, so the flow rules checked nothing; "
            "name yours in the policy's `audit.entry_points` or `audit.model_calls`",
        )


def _with_excerpt(finding: Finding, file: SourceFile | None) -> Finding:
    if file is None or finding.line is None:
        return finding
    return replace(
        finding, excerpt="\n".join(file.lines[finding.line - 1 : finding.end_line or finding.line])
    )


def _has_source(inventory: Inventory, policy: Policy, *, has_dataset: bool) -> bool:
    """Prompts and configuration count where they are all there is, and something could check them."""
    if inventory.has_readable_code or inventory.has_unreadable_code:
        return inventory.has_readable_code
    can_check_text = has_dataset or bool(policy.settings.switches or policy.settings.forbidden)
    texts = (file for file in inventory.files if not file_kinds.is_document(file.location))
    return can_check_text and any(file.text.strip() for file in texts)
