"""Picks the benchmarks that a `dataset` command works on."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalproctor.benchmark.flags import described_by, with_flags
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import UsageError
from evalproctor.core.paths import PathName
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.spelling import suggest


def declared_benchmarks(policy: PathName | None, name: str | None) -> tuple[Path, dict[str, BenchmarkPolicy]]:
    """The policy's folder, and its benchmarks or the named one."""
    loaded = load_policy(file=policy)
    specs = loaded.settings.benchmarks
    if name is None:
        return loaded.root, specs
    if name not in specs:
        raise UsageError(
            f"the policy has no benchmark `{name}`", advice=suggest(name, specs) if specs else None
        )
    return loaded.root, {name: specs[name]}


def chosen_benchmarks(
    file: PathName | None,
    policy: PathName | None,
    name: str | None,
    preset: str | None,
    id_fields: Sequence[str],
    gold_fields: Sequence[str],
) -> tuple[Path, dict[str, BenchmarkPolicy]]:
    """The same with the flags added. A file stands for the only benchmark, or its own, or else a new one."""
    root, specs = declared_benchmarks(policy, name)
    if file is not None:
        require_present(file)
        specs = {n: specs[n] for n in described_by(specs, root, Path(file))}
        specs = specs or {
            Path(os.path.abspath(file)).name.partition(".")[0] or "benchmark": BenchmarkPolicy()
        }
        root = Path()
    elif not specs:
        if preset is None:
            raise UsageError(
                "no dataset was given", advice="name a file, or declare a benchmark in the policy"
            )
        specs = {preset: BenchmarkPolicy()}
    # A file that is named outright need not be the pinned one: this is how its digest is learnt.
    return root, {
        n: with_flags(spec, dataset=file, preset=preset, id_fields=id_fields, gold_fields=gold_fields)
        for n, spec in specs.items()
    }


def fetchable_benchmarks(policy: PathName | None, name: str | None) -> dict[str, BenchmarkPolicy]:
    specs = {n: spec for n, spec in declared_benchmarks(policy, name)[1].items() if spec.url}
    if not specs:
        advice = "give the benchmark a `url` and a `sha256`"
        raise UsageError(
            "there is nothing to fetch", advice=advice, path=os.fspath(policy) if policy else None
        )
    return specs


def only(specs: Mapping[str, BenchmarkPolicy]) -> tuple[str, BenchmarkPolicy]:
    if len(specs) > 1:
        raise UsageError("the policy has several benchmarks", advice=f"name one of {', '.join(specs)}")
    return next(iter(specs.items()))
