"""The baseline file: each case's grade on a line of its own, sorted, so that a diff shows what moved."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Struct, field

from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import InputError
from evalproctor.core.paths import relative
from evalproctor.core.ratchets import GivenUp
from evalproctor.core.text import decode, unicode_encoding
from evalproctor.results.secrets import scrub
from evalproctor.scoring.tally import Tally

FORMAT: Final = "evalproctor-baseline"
VERSION: Final = 1
_MARK = re.compile(rf'"format"\s*:\s*"{FORMAT}"')
_HEAD_BYTES = 1024
_RESTORE = "restore it from version control"


class Floor(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one task must keep under one metric."""

    task: str
    metric: str
    ruler: dict[str, str] = field(default_factory=dict)
    reducer: str = "mean"
    repeats: Annotated[int, Meta(ge=1)] = 1
    average: Literal["micro", "macro"] = "micro"
    ids_are_positions: bool = False
    size: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    """The number of cases, where the results list only some and the rest failed."""
    given_up: tuple[GivenUp, ...] = ()
    cases: dict[str, Annotated[float, Meta(ge=0, le=1)]]
    clusters: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    """Kept only where the score is the mean of the groups' means."""

    @property
    def name(self) -> tuple[str, str]:
        return self.task, self.metric


class Baseline(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal["evalproctor-baseline"] = FORMAT
    version: Literal[1] = VERSION
    scores: tuple[Floor, ...]


def floor_of(tally: Tally) -> Floor:
    series, rows = tally.series, {outcome.id: outcome.row for outcome in tally.outcomes}
    is_macro = series.average == "macro" and tally.score.macro is not None
    return Floor(
        task=series.task,
        metric=series.metric,
        ruler=scrub(series.ruler),
        reducer=series.reducer,
        repeats=tally.score.repeats,
        average=series.average,
        ids_are_positions=series.ids_are_positions,
        size=tally.score.n if series.omits_failures else None,
        cases={outcome.id: round(float(outcome.value), 12) for outcome in tally.outcomes},
        clusters={key: row.cluster for key, row in rows.items() if row.cluster},
        groups={key: row.group for key, row in rows.items() if row.group and is_macro},
    )


def is_baseline(path: Path) -> bool:
    """Whether it claims to be one, so that a damaged baseline is never read as results."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return bool(_MARK.search(head.decode(unicode_encoding(head), "ignore")))


def read_baseline(path: Path) -> Baseline:
    try:
        return parse_baseline(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(path)) from None
    except InputError as error:
        error.path = relative(path)
        raise


def parse_baseline(data: bytes) -> Baseline:
    """Raises `InputError` for damage, and for a later version."""
    try:
        document = json.loads(decode(data), object_pairs_hook=_without_repeats)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("is not a baseline", advice="write one with `evalproctor ratchet --update`")
        if (version := document.get("version")) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor")
        baseline = msgspec.convert(document, Baseline)
        _check(baseline)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"is a damaged baseline: {error}", advice=_RESTORE) from None
    return baseline


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge that keeps both sides' lines would otherwise let the later grade win."""
    if len(table := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"`{key[:60]}` stands twice")
    return table


def _check(baseline: Baseline) -> None:
    if not any(floor.cases or floor.size or floor.given_up for floor in baseline.scores):
        raise ValueError("it holds no case")
    if len({floor.name for floor in baseline.scores}) < len(baseline.scores):
        raise ValueError("a task and metric stand twice")
    for floor in baseline.scores:
        for entry in floor.given_up:
            if not entry.reason.strip():
                raise ValueError(f"`{entry.id[:60]}` is given up without a reason")


def write_baseline(path: Path, baseline: Baseline) -> None:
    document = msgspec.to_builtins(baseline)
    document["scores"] = [
        {
            key: dict(sorted(value.items())) if isinstance(value, dict) else value
            for key, value in floor.items()
        }
        for floor in sorted(document["scores"], key=lambda floor: (floor["task"], floor["metric"]))
    ]
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))
