"""Builds a benchmark from its policy and its dataset. Never uses the network."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec import structs

from evalproctor.benchmark.cache import cached_path, pinned_sha256
from evalproctor.benchmark.cases import read_cases
from evalproctor.benchmark.fields import reclass, unclassed
from evalproctor.benchmark.fingerprints import dataset_sha256, fingerprint
from evalproctor.benchmark.model import Benchmark, Dataset, FieldClasses
from evalproctor.benchmark.preset import PLAIN, Preset, find_preset, name_columns, named_preset, recognise
from evalproctor.benchmark.schema import Schema, declared_classes, infer_schema
from evalproctor.benchmark.slim_format import MARKER, decode_slim
from evalproctor.core.errors import InputError
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.tables import Row, read_rows

# Rows can be megabytes each, so few are held to work out the schema.
_SAMPLE_ROWS = 10
_FETCH = "run `evalproctor dataset fetch`"


def load_benchmark(name: str, spec: BenchmarkPolicy, root: Path) -> Benchmark:
    """The benchmark that `spec` describes. Its dataset is the file under `root`, or else the fetched copy."""
    preset = named_preset(spec.preset) if spec.preset else None
    pin = pinned_sha256(name, spec)
    if spec.dataset and _exists(root / spec.dataset):
        path, advice = root / spec.dataset, "restore the file, or change the policy's `sha256`"
    elif pin and _exists(cached_path(pin)):
        path, advice = cached_path(pin), f"{_FETCH} again"
    else:
        preset = preset or find_preset(name) or named_preset(PLAIN)
        benchmark = _benchmark(name, spec, preset, preset.fields, preset.question or "question")
        return structs.replace(benchmark, missing_dataset=_why_missing(spec))
    try:
        return _read(name, spec, preset, path, pin, advice)
    except InputError as error:
        error.path = error.path or str(path)
        raise


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=str(path)) from None


def _why_missing(spec: BenchmarkPolicy) -> str:
    if spec.url:
        return f"the dataset has not been fetched; {_FETCH}"
    if spec.dataset:
        return f"the dataset {spec.dataset} does not exist; commit a copy made by `evalproctor dataset slim`"
    return "no dataset was given; set the benchmark's `dataset` in the policy, or give `audit` --dataset FILE"


def _read(
    name: str, spec: BenchmarkPolicy, preset: Preset | None, path: Path, pin: str | None, advice: str
) -> Benchmark:
    rows = read_rows(path, name_columns=name_columns)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError("holds no cases")
    digest = dataset_sha256(path)

    if MARKER in sample[0].fields:
        header, dataset = decode_slim(path, sample[0], chain(sample[1:], rows))
        if pin not in (None, digest, header.fingerprints.file_sha256):
            source = header.fingerprints.file_sha256
            raise InputError(f"was not made from the dataset that the policy pins, but from {source}")
        preset = preset or find_preset(header.preset or PLAIN) or named_preset(PLAIN)
        base = header.fields if preset.name == PLAIN else reclass(preset.fields, header.fields)
        return _benchmark(name, spec, preset, base, header.question_field, dataset)

    if pin not in (None, digest):
        raise InputError(f"is not the dataset that the policy pins: its SHA-256 is {digest}", advice=advice)
    schema, classes = _described(sample, preset, spec)
    cases, names = read_cases(chain(sample, rows), schema, classes)
    dataset = Dataset(path=path, cases=cases, fingerprints=fingerprint(cases, digest), field_names=names)
    question = schema.question or schema.preset.question or "question"
    return _benchmark(name, spec, schema.preset, schema.classes, question, dataset)


def read_full(path: Path, spec: BenchmarkPolicy) -> tuple[Schema, FieldClasses, Iterator[Row]]:
    """The rows of a dataset that must hold the solver's inputs, and how to read them."""
    rows = read_rows(path, name_columns=name_columns)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError("holds no cases")
    if MARKER in sample[0].fields:
        raise InputError(
            "is a slim file, which lacks the inputs that a solver needs",
            advice="pass the full dataset that it was made from",
        )
    schema, classes = _described(sample, named_preset(spec.preset) if spec.preset else None, spec)
    if schema.question is None:
        raise InputError("holds no questions to ask a solver", advice="pass the full dataset")
    return schema, classes, chain(sample, rows)


def _described(
    sample: list[Row], preset: Preset | None, spec: BenchmarkPolicy
) -> tuple[Schema, FieldClasses]:
    records = [row.fields for row in sample]
    schema = infer_schema(records, preset or recognise(records), spec)
    classes = declared_classes(schema.classes, schema.preset, spec)
    _require_cases(schema, classes, sample)
    return schema, classes


def _require_cases(schema: Schema, classes: FieldClasses, sample: list[Row]) -> None:
    """Refuses a table whose questions would be passed over in silence. A bare list of ids is fine."""
    fields = sample[0].fields
    has_prose = any(_is_prose(fields[name]) for name in unclassed(fields, classes))
    has_ids = bool(schema.ids) or (sample[0].key is not None and bool(schema.answers))
    if schema.question is None and (not has_ids or (has_prose and schema.preset.name == PLAIN)):
        names = ", ".join(f"`{name[:40]}`" for name in islice(fields, 12)) or "no fields"
        raise InputError(
            f"has no field that is known to hold the question (it has {names})",
            advice="list that field first under `input` in the policy, or call it `question`",
        )
    if len(sample) == 1 and any(isinstance(fields.get(path), list) for path in schema.ids):
        raise InputError("holds a list for each column", advice="save it with one object a case")


def _is_prose(value: object) -> bool:
    return isinstance(value, str) and (" " in value.strip() or not value.isascii())


def _benchmark(
    name: str,
    spec: BenchmarkPolicy,
    preset: Preset,
    base: FieldClasses,
    question_field: str | None,
    dataset: Dataset | None = None,
) -> Benchmark:
    return Benchmark(
        name=name,
        fields=declared_classes(base, preset, spec),
        question_field=question_field,
        dataset=dataset,
        paths=spec.paths,
        preset=None if preset.name == PLAIN else preset.name,
    )
