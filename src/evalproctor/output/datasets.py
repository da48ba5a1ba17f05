"""Renders what the `dataset` commands did."""

from collections.abc import Iterator
from typing import Any

from evalproctor.core.errors import EvalproctorError, reason_of
from evalproctor.core.paths import relative
from evalproctor.output.defuse import defuse, defused_json
from evalproctor.output.json import VERSION
from evalproctor.output.markdown_text import fenced


def render_datasets(datasets: list[dict[str, Any]], failure: EvalproctorError | None, *, format: str) -> str:
    datasets = [{**each, "path": relative(each["path"])} if "path" in each else each for each in datasets]
    if format == "markdown":
        return "".join(f"{fenced(_lines(dataset))}\n" for dataset in datasets)
    if format == "text":
        return "".join(f"{defuse(line)}\n" for dataset in datasets for line in _lines(dataset))
    document: dict[str, Any] = {"version": VERSION, "datasets": datasets}
    if failure:
        reason = reason_of(failure)
        document["unchecked"] = [{"path": failure.path or ".", "reason": reason}]
    return defused_json(document)


def _lines(dataset: dict[str, Any]) -> Iterator[str]:
    yield f"benchmark {dataset['name']}"
    for key, value in dataset.items():
        for label, item in value.items() if key == "fields" else [(key, value)]:
            if label != "name" and item is not False:
                yield f"  {label:<20}{_words(item)}"


def _words(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(value) or "none"
    return "none" if value is None else "yes" if value is True else str(value)
