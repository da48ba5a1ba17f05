"""The audit as the base would have made it, with sheltered files in plain sight. Most changes need none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.inventory import Inventory
from evalproctor.audit.runner import audit_project
from evalproctor.audit.source import SourceFile
from evalproctor.benchmark.fields import CLASS_NAMES
from evalproctor.check.guard.change import Change
from evalproctor.check.guard.excuses import gist
from evalproctor.check.guard.loosening import loosened
from evalproctor.core.findings import Finding
from evalproctor.core.policy import Policy, Settings
from evalproctor.core.report import Report


def hidden_findings(
    change: Change,
    base: Policy,
    judging: Policy,
    inventory: Inventory,
    sheltered: Sequence[tuple[SourceFile, bool]],
    seen: Report,
) -> Iterator[Finding]:
    """Each failing finding that the first audit missed, after the loosening that hid it."""
    settings = _in_base_terms(base.settings, judging.settings)
    is_redescribed = settings != judging.settings
    if not sheltered and not is_redescribed:
        return
    exposed = {file.path: file for file, _ in sheltered}
    reached = {file.path for file, is_reached in sheltered if is_reached}
    names = tuple(file.project_path for file in exposed.values())
    policy = replace(judging, settings=settings)
    benchmarks = [replace(one, paths=one.paths and (*one.paths, *names)) for one in load_benchmarks(policy)]
    files = [*(file for file in inventory.files if file.path not in exposed), *exposed.values()]
    report = audit_project(policy, benchmarks, inventory=Inventory(files, has_readable_code=True))
    failing = ("error", "warning") if seen.strict else ("error",)
    known = {(f.path, f.line) for f in seen.findings if f.severity in failing}
    known |= {(waived.finding.path, waived.finding.line) for waived in seen.waived}
    # A waiver in a sheltered file is one that nobody was asked about.
    waived = [w.finding for w in report.waived if w.finding.path in exposed and not w.is_baselined]
    for finding in (*report.findings, *waived):
        if finding.severity not in failing or (finding.path, finding.line) in known:
            continue
        file = Path(finding.path).absolute()
        involved = exposed.keys() & {finding.path, *(step.path for step in finding.trace)}
        is_idle = finding.path in exposed and not involved & reached
        if is_idle and gist(finding.excerpt or "") in gist(change.old_text(file.resolve())):
            continue
        if involved or not is_redescribed:
            cause = f"{min(involved or exposed)} lies where the audit skips it, or checks it less"
        else:
            cause = "the policy now describes the benchmarks or the solver otherwise"
        yield loosened(file, f"a finding of `{finding.rule}` is hidden: {cause}", finding.line)
        yield finding


def _in_base_terms(base: Settings, judging: Settings) -> Settings:
    """Naming one more field, call or benchmark is a tightening, but it can also change how code is read."""
    benchmarks = {
        name: replace(
            judging.benchmarks[name],
            **{key: getattr(spec, key) for key in CLASS_NAMES},
            dataset=spec.dataset and judging.benchmarks[name].dataset,
        )
        for name, spec in base.benchmarks.items()
    }
    audit = replace(
        judging.audit,
        entry_points=tuple(entry for entry in judging.audit.entry_points if entry in base.audit.entry_points),
        model_calls=base.audit.model_calls,
        prediction_fields=base.audit.prediction_fields,
        model_makers=base.audit.model_makers,
        dataset_loaders=base.audit.dataset_loaders,
        search_calls=base.audit.search_calls,
        objects=base.audit.objects,
    )
    return replace(judging, benchmarks=benchmarks, audit=audit)
