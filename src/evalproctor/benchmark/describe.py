"""How a benchmark was read, as plain data."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from evalproctor.benchmark.fields import unclassed
from evalproctor.benchmark.load import load_benchmark
from evalproctor.benchmark.model import Benchmark, Dataset
from evalproctor.benchmark.selection import chosen_benchmarks, only
from evalproctor.core.paths import PathName


def show_dataset(
    dataset: PathName | None = None,
    *,
    policy: PathName | None = None,
    benchmark: str | None = None,
    preset: str | None = None,
    id_fields: Sequence[str] = (),
    gold_fields: Sequence[str] = (),
) -> dict[str, Any]:
    """How a dataset, by default the policy's, is read: an entry of `dataset show --format json`."""
    root, specs = chosen_benchmarks(dataset, policy, benchmark, preset, id_fields, gold_fields)
    return describe_benchmark(load_benchmark(*only(specs), root))


def describe_benchmark(benchmark: Benchmark) -> dict[str, Any]:
    description = {
        "name": benchmark.name,
        "preset": benchmark.preset or "plain",
        "question_field": benchmark.question_field,
        "fields": structs.asdict(benchmark.fields),
    }
    dataset = benchmark.dataset
    if dataset is None:
        return {**description, "missing_dataset": benchmark.missing_dataset}
    return {
        **description,
        "unclassed": unclassed(dataset.field_names, benchmark.fields),
        "path": dataset.path,
        "slim": dataset.is_slim,
        "cases_with_answers": sum(bool(case.golds) for case in dataset.cases),
        **describe_fingerprints(dataset),
    }


def describe_fingerprints(dataset: Dataset) -> dict[str, Any]:
    return structs.asdict(dataset.fingerprints) if dataset.fingerprints else {}
