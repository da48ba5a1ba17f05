"""Writes a dataset's small, committable copy."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from evalproctor.benchmark.fields import reclass
from evalproctor.benchmark.load import load_benchmark
from evalproctor.benchmark.model import Dataset, FieldClasses
from evalproctor.benchmark.selection import chosen_benchmarks, only
from evalproctor.benchmark.slim_format import MARKER, Header, encode_slim
from evalproctor.core.arguments import require_output_file
from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.paths import PathName
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.tables import read_rows


def slim_dataset(
    dataset: PathName | None = None,
    out: PathName | None = None,
    *,
    policy: PathName | None = None,
    benchmark: str | None = None,
    preset: str | None = None,
    id_fields: Sequence[str] = (),
    gold_fields: Sequence[str] = (),
) -> Path:
    """Writes the slim copy of a dataset, by default the policy's, and returns its path.

    `out` is `NAME.slim.jsonl` by default. Of existing files, only another slim file is replaced.
    """
    root, specs = chosen_benchmarks(dataset, policy, benchmark, preset, id_fields, gold_fields)
    return write_slim(*only(specs), root, out)[0]


def write_slim(name: str, spec: BenchmarkPolicy, root: Path, out: PathName | None) -> tuple[Path, Dataset]:
    """The file that was written, and the dataset that it stands for."""
    target = Path(out or f"{Path(name).name}.slim.jsonl")
    if not os.path.exists(target):
        require_output_file(target)
    benchmark = load_benchmark(name, spec, root)
    dataset = benchmark.dataset
    if dataset is None or dataset.fingerprints is None:
        raise InputError(benchmark.missing_dataset or "there is no dataset")
    _check_target(target, dataset.path)
    header = Header(
        preset=benchmark.preset,
        fingerprints=dataset.fingerprints,
        # Leave to use a field is the policy's to give and to take back, so the file does not keep it.
        fields=reclass(
            benchmark.fields, FieldClasses(label=spec.profile), _case_prefix(benchmark.question_field)
        ),
        question_field=benchmark.question_field,
        field_names=dataset.field_names,
    )
    with atomic_write(target) as file:
        file.writelines(encode_slim(header, dataset.cases))
    return target, dataset


def _case_prefix(question_field: str | None) -> str:
    holder, separator, _ = (question_field or "").rpartition("[].")
    return holder + separator


def _check_target(target: Path, source: Path) -> None:
    advice = "choose another --out"
    if os.path.isdir(target.parent) and target.parent.samefile(source):
        raise UsageError("is inside the dataset's own folder", advice=advice, path=str(target))
    if not os.path.exists(target):
        return
    if target.samefile(source):
        raise UsageError("is the dataset itself", advice=advice, path=str(target))
    if not target.is_file() or (target.stat().st_size and not _is_slim(target)):
        raise UsageError("exists and is not a slim file", advice=advice, path=str(target))


def _is_slim(path: Path) -> bool:
    try:
        return any(MARKER in row.fields for row in islice(read_rows(path), 1))
    except InputError:
        return False
