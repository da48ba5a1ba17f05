"""The reviewer's terms: their policy and flags. Nothing here is looked for in the working directory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit.benchmarks import load_benchmarks
from evalproctor.benchmark.model import Benchmark, Dataset
from evalproctor.benchmark.preset import find_preset, named_preset
from evalproctor.certificates.judgement import Demands
from evalproctor.certificates.keys import trusted_keys
from evalproctor.check.review.intake import Submission
from evalproctor.cleanroom.preset import known_preset
from evalproctor.cleanroom.scan import Orders
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import UsageError
from evalproctor.core.paths import PathName, is_inside
from evalproctor.core.policy import CleanroomPolicy, Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.gates.cleanroom import orders_of
from evalproctor.scoring.grading import Grader
from evalproctor.scoring.loading import load_dataset


@dataclass(frozen=True)
class Terms:
    policy: Policy
    benchmarks: list[Benchmark]
    preset: str | None
    """A dataset's preset. The cleanroom's is in `orders`."""
    datasets: list[Dataset]
    expect_n: int | None
    graders: list[Grader]
    demands: Demands
    orders: Orders
    ignore_list: Path | None


def terms_of(
    submission: Submission,
    *,
    policy: PathName | None,
    dataset: PathName | None,
    expect_n: int | None,
    preset: str | None,
    trust: Sequence[PathName],
    rulers: Sequence[str],
    ignore_list: PathName | None,
) -> Terms:
    """The reviewer's own mistakes are raised here, so that none is taken for a fault of the submission."""
    own = (
        Policy(root=submission.root)
        if policy is None
        else load_policy(file=policy, need_datasets=not dataset)
    )
    if own.file and is_inside(own.file, submission.original) and set(rulers) & set(own.settings.rulers):
        message = "lies in the submission, so none of its rulers is run"
        raise UsageError(message, advice="keep your policy and its rulers elsewhere", path=str(policy))
    require_present(dataset, ignore_list)
    if expect_n is not None and expect_n < 1:
        raise UsageError("--expect-n must be at least 1")
    of_dataset, of_cleanroom = _presets(preset)
    benchmarks = load_benchmarks(
        own, dataset=Path(dataset).absolute() if dataset else None, preset=of_dataset
    )
    files = [dataset] if dataset else [one.dataset.path for one in benchmarks if one.dataset]
    datasets = [loaded for file in files if (loaded := load_dataset(file, own))]
    if expect_n and len(datasets) == 1 and expect_n != len(datasets[0].cases):
        raise UsageError(f"--expect-n is {expect_n}, but the dataset has {len(datasets[0].cases)} cases")
    cleanroom, certificates = own.settings.cleanroom or CleanroomPolicy(), own.settings.certificates
    return Terms(
        policy=own,
        # A benchmark's `paths` name the reviewer's code. All of the submitter's is held to each benchmark.
        benchmarks=[replace(one, paths=()) for one in benchmarks],
        preset=of_dataset,
        datasets=datasets,
        expect_n=expect_n,
        graders=[Grader(name, own) for name in dict.fromkeys(rulers)],
        demands=Demands(
            trusted=trusted_keys(trust, Path()) if trust else trusted_keys(certificates.trust, own.root),
            dataset=datasets[0] if len(datasets) == 1 else None,
            require_fresh=certificates.require_fresh,
        ),
        orders=orders_of(replace(cleanroom, preset=of_cleanroom or cleanroom.preset), own),
        ignore_list=None if ignore_list is None else Path(ignore_list),
    )


def _presets(name: str | None) -> tuple[str | None, str | None]:
    """One flag names a dataset's preset, a cleanroom's, or both."""
    if name is None:
        return None, None
    try:
        cleanroom = known_preset(name)
    except UsageError:
        named_preset(name)
        return name, None
    return name if find_preset(name) else None, cleanroom
