"""`init`: writes a policy and a workflow for an existing project, and overwrites nothing."""

import os
import shlex
import tomllib
from pathlib import Path

import msgspec
from msgspec import Struct, field

from evalproctor.audit.baseline import BASELINE_NAME, Entry, encode_baseline
from evalproctor.check.adoption.baseline import audit_for_baseline
from evalproctor.check.adoption.plan import make_plan, policy_text
from evalproctor.check.adoption.survey import survey
from evalproctor.check.adoption.workflow import ACTION, LABEL, WORKFLOW, workflow_text
from evalproctor.core.arguments import require_folder
from evalproctor.core.atomic import write_in_order
from evalproctor.core.paths import relative, repository_top
from evalproctor.core.policy import Policy, Settings
from evalproctor.core.policy_file import POLICY_NAME, load_policy


class Adoption(Struct, kw_only=True):
    """What `init` found and did. Paths are relative to the working directory."""

    found: list[str]
    guessed: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The text of each new file."""
    written: list[str] = field(default_factory=list)
    """Empty after a dry run."""
    kept: list[str] = field(default_factory=list)
    """Files that were there already."""
    next_command: str


def run_init(
    directory: str | os.PathLike[str] = ".", *, baseline: bool = False, dry_run: bool = False
) -> Adoption:
    """Nothing in the project is imported or run. With `baseline`, today's findings will not fail the gate."""
    require_folder(directory)
    root = Path(directory).resolve()
    existing = load_policy(root)
    parts = survey(root)
    plan = make_plan(parts)
    where = "" if relative(root) == "." else f" {shlex.quote(relative(root))}"
    adoption = Adoption(found=plan.found, next_command=f"evalproctor check{where}")
    new: dict[Path, str] = {}
    if existing.file and existing.root == root:
        adoption.kept.append(relative(existing.file))
        if baseline:
            adoption.advice.append("the policy was kept as it is, so no baseline was made")
            adoption.next_command = f"evalproctor baseline{where}"
    else:
        adoption.guessed, adoption.advice = plan.guessed, plan.advice
        if existing.file:
            adoption.advice.append(
                f"in this folder, the new policy takes the place of {relative(existing.file)}"
            )
        text = policy_text(parts, plan, with_baseline=baseline)
        if baseline and not os.path.lexists(root / BASELINE_NAME):
            policy = Policy(root=root, settings=msgspec.convert(tomllib.loads(text), Settings), text=text)
            entries = audit_for_baseline(policy, (), add=True)[1]
            new[root / BASELINE_NAME] = encode_baseline(entries).decode()
            adoption.advice.append(_baseline_advice(entries))
        elif baseline:
            adoption.kept.append(relative(root / BASELINE_NAME))
        else:
            adoption.advice.append(
                f"if old findings fail the gate, `evalproctor baseline{where}` sets them aside"
            )
        new[root / POLICY_NAME] = text
    top = repository_top(root) or root
    if os.path.lexists(top / WORKFLOW):
        adoption.kept.append(relative(top / WORKFLOW))
    elif not Path(os.path.realpath(top / WORKFLOW)).is_relative_to(top):
        adoption.advice.append("no workflow was written: `.github` leads out of the project")
    else:
        new[top / WORKFLOW] = workflow_text(relative(root, top))
        adoption.advice.append(
            f"in the workflow, replace the placeholder `{ACTION}`; create the label `{LABEL}`"
        )
    adoption.files = {relative(file): text for file, text in new.items()}
    if not dry_run:
        write_in_order({file: text.encode(errors="surrogateescape") for file, text in new.items()})
        adoption.written = list(adoption.files)
    if dry_run and new:
        adoption.next_command = f"evalproctor init{where}{' --baseline' * baseline}"
    return adoption


def _baseline_advice(entries: list[Entry]) -> str:
    errors = sum(entry.severity == "error" for entry in entries)
    counts = f"the baseline holds errors: {errors}, warnings: {len(entries) - errors}"
    return (
        f"{counts}; until the errors are mended, this code's scores can only be diagnostic"
        if errors
        else counts
    )
