"""What a policy makes of a finding: its level, and the waivers that cover it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from evalproctor.core.findings import Finding
from evalproctor.core.globs import matches
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy

CLEANROOM_RULES = (
    "binary-analysed",
    "future-history",
    "opaque-blob",
    "output-table",
    "reference-wrapped",
    "source-fetched",
    "tool-delegated",
    "verifier-touched",
)


def lowered_cleanroom_rules(policy: Policy) -> tuple[str, ...]:
    return tuple(rule for rule in CLEANROOM_RULES if policy.settings.rules.get(rule, "error") != "error")


def at_policy_levels(findings: Iterable[Finding], policy: Policy) -> Iterator[Finding]:
    for finding in findings:
        level = policy.settings.rules.get(finding.rule)
        # A note is what a rule holds to be innocent, so raising the rule does not raise its notes.
        if level is None or (level != "off" and finding.severity == "note"):
            yield finding
        elif level != "off":
            yield replace(finding, severity=level)


def policy_waivers(finding: Finding, policy: Policy) -> list[int]:
    """The positions of the policy's waivers that cover it."""
    return [
        index
        for index, waiver in enumerate(policy.settings.waivers)
        if waiver.rule == finding.rule
        and waiver.line in (None, finding.line)
        and waiver.step in (None, finding.step)
        and matches([waiver.path], relative(Path(finding.path), policy.root))
    ]
