"""The audit as the library and the command line offer it: a policy, with flags added."""

import os
from collections.abc import Sequence
from pathlib import Path

from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.audit.cache import caching
from evalproctor.audit.runner import audit_project
from evalproctor.core.arguments import require_present
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report


def run_audit(
    *paths: str | os.PathLike[str],
    policy: str | os.PathLike[str] | None = None,
    dataset: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    id_fields: Sequence[str] = (),
    gold_fields: Sequence[str] = (),
    strict: bool = False,
    waivers: bool = True,
    cache: bool = True,
) -> Report:
    """Looks for code that recognises the test instead of solving it. Nothing inspected is imported or run.

    Without `paths` it reads what the policy covers, or else the working directory. Raises `UsageError` for
    wrong arguments, `PolicyError` for a wrong policy and `InputError` for a dataset that cannot be read.
    With `cache=False` the user's cache is neither read nor written.
    """
    tops = [_existing(path) for path in paths]
    dataset_file = None if dataset is None else _existing(dataset)
    loaded = _find_policy(tops, policy, need_datasets=dataset is None)
    benchmarks = load_benchmarks(
        loaded,
        dataset=dataset_file,
        preset=preset,
        id_fields=id_fields,
        gold_fields=gold_fields,
    )
    with caching([loaded.root, *tops], enabled=cache):
        report = audit_project(loaded, benchmarks, tops, waivers=waivers)
    report.strict |= strict
    return report


def _existing(path: str | os.PathLike[str]) -> Path:
    require_present(path)
    named = Path(path)
    # A file keeps its own name, which tells its format, even when it is a link.
    return named.resolve() if named.is_dir() else named.parent.resolve() / named.name


def _find_policy(tops: Sequence[Path], file: str | os.PathLike[str] | None, *, need_datasets: bool) -> Policy:
    """The policy nearest to the audited paths, or else the working directory's."""
    folders = [top if top.is_dir() else top.parent for top in tops]
    start = Path(os.path.commonpath(folders)) if folders else None
    nearest = load_policy(start, file=file, need_datasets=need_datasets)
    if nearest.file is None and start and (own := load_policy(need_datasets=need_datasets)).file:
        return own
    return nearest
