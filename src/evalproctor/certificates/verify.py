"""`verify`, as the library and `check` offer it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.benchmark.model import Benchmark, Dataset
from evalproctor.certificates.judgement import Demands
from evalproctor.certificates.keys import trusted_keys
from evalproctor.certificates.store import Verified, Verifier, verify_path
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import InputError, PolicyError, UsageError
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import PathName, is_inside, relative, repository_top
from evalproctor.core.policy import CertificatesPolicy, Policy
from evalproctor.core.policy_file import load_policy, place_in
from evalproctor.core.report import Report
from evalproctor.results.stored import Fingerprint
from evalproctor.runner.project_files import project_top
from evalproctor.scoring.loading import load_dataset


def run_verify(
    *certificates: PathName,
    trust: PathName | Sequence[PathName] = (),
    dataset: PathName | None = None,
    require_fresh: bool = False,
    policy: PathName | None = None,
    strict: bool = False,
) -> Report:
    """Checks certificates, or folders of them, offline. Without any, it checks the policy's folder.

    `trust` takes the place of the policy's keys. Raises `UsageError` for wrong arguments.
    """
    loaded = load_policy(file=policy)
    settings = loaded.settings.certificates
    paths = list(dict.fromkeys(map(Path, certificates))) or [loaded.root / settings.folder]
    require_present(*paths)
    keys = [trust] if isinstance(trust, str | os.PathLike) else trust
    demands = Demands(
        trusted=trusted_keys(keys, Path()) if keys else trusted_keys(settings.trust, loaded.root),
        dataset=load_dataset(dataset, loaded),
        require_fresh=require_fresh or settings.require_fresh,
    )
    report = _verify(paths, loaded, demands, is_policy_named=policy is not None)
    report.strict |= strict
    report.has_verdict = bool(report.coverage["certificates"])
    return report


def verify_project(
    policy: Policy, benchmarks: Sequence[Benchmark] | None = None, into: Verified | None = None
) -> Report | None:
    """None when the policy says nothing of certificates and their default folder is absent."""
    settings = policy.settings.certificates
    folder = policy.root / settings.folder
    if not folder.is_dir():
        if settings == CertificatesPolicy(min_assurance=settings.min_assurance):
            return None
        advice = "make the first certificate with `evalproctor certify`, or correct `certificates.folder`"
        raise PolicyError(
            f"the folder `{settings.folder}` does not exist",
            advice=advice,
            path=place_in(policy, "certificates"),
        )
    demands = Demands(trusted=trusted_keys(settings.trust, policy.root), require_fresh=settings.require_fresh)
    return _verify([folder], policy, demands, is_policy_named=True, benchmarks=benchmarks, into=into)


def _verify(
    paths: Sequence[Path],
    policy: Policy,
    demands: Demands,
    *,
    is_policy_named: bool,
    benchmarks: Sequence[Benchmark] | None = None,
    into: Verified | None = None,
) -> Report:
    datasets = cache(lambda: _datasets_of(policy, benchmarks or load_benchmarks(policy)))

    def find_dataset(stated: Fingerprint) -> Dataset | None:
        known = [(one.fingerprints, one) for one in datasets() if one.fingerprints]
        same_file = (one for prints, one in known if prints.file_sha256 == stated.file_sha256)
        same_cases = (one for prints, one in known if prints.cases_sha256 == stated.cases_sha256)
        return next(same_file, None) or next(same_cases, None)

    verified = into or Verified()
    for path in paths:
        before = verified.count
        project = policy if is_policy_named else _project_of(path, policy)
        verify_path(path, Verifier(demands=demands, project=project, find_dataset=find_dataset), verified)
        if verified.count == before:
            verified.unchecked.append(Unchecked(relative(path), "holds no certificate"))
    return Report(
        findings=verified.findings,
        unchecked=[acknowledge(gap, policy) for gap in verified.unchecked],
        scores=verified.scores,
        coverage={"certificates": verified.count},
        strict=policy.settings.strict,
    )


def _project_of(path: Path, own: Policy) -> Policy:
    """Says where another project's files are. Whom to trust is never taken from it."""
    folder = (path if path.is_dir() else path.parent).resolve()
    with suppress(UsageError):
        if (nearest := load_policy(folder)).file:
            return nearest
    checkout = repository_top(folder)
    return Policy(root=checkout) if checkout and not is_inside(project_top(own), checkout) else own


def _datasets_of(policy: Policy, benchmarks: Sequence[Benchmark]) -> list[Dataset]:
    """Read exactly as `--dataset` reads them, or the fingerprints could differ."""
    datasets = []
    for benchmark in benchmarks:
        with suppress(InputError):
            if dataset := load_dataset(benchmark.dataset.path if benchmark.dataset else None, policy):
                datasets.append(dataset)
    return datasets
