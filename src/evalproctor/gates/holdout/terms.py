"""What a holdout fixes when it is made, and the layout of its folder.

The terms are in the clear, so `check` needs no secret. The vault authenticates their digest, so a holdout
whose terms were edited no longer opens.
"""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from evalproctor.benchmark.fields import CLASS_NAMES
from evalproctor.core.atomic import atomic_write
from evalproctor.core.digests import array_sha256
from evalproctor.core.errors import InputError
from evalproctor.core.paths import member, relative
from evalproctor.core.policy import BenchmarkPolicy

FORMAT, VERSION = "evalproctor-holdout", 1
TERMS_FILE = "holdout.json"
VAULT_FILE = "held-out.bin"
VISIBLE_FILE = "visible.jsonl"
"""A dataset's visible rows."""
VISIBLE_FOLDER = "visible"
"""The visible part of a parity recording."""
_LARGEST = 1 << 20
_MOST_QUESTIONS = 1_000_000

Kind = Literal["dataset", "parity"]


# Defaults are left out, so that a field added in a later release does not change an older holdout's digest.
class Terms(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    """Random: 32 hexadecimal digits."""
    kind: Kind
    threshold: float
    budget: int
    alpha: float
    seed: int
    cases: int
    """How many are held out."""
    units: int
    """The `n` of the bound. Related cases are one unit, which passes only when all of them do."""
    visible_cases: int
    visible_ids_sha256: str
    """`array_sha256` of the visible cases' ids, sorted."""
    held_out_ids_hmac: str
    """The same for the held-out cases, but keyed, so that no guess at them can be tested."""
    key_check: str
    """Tells a wrong key from edited terms."""
    source_sha256: str | None = None
    ruler: str | None = None
    """Grades a dataset's answers. Parity has none."""
    ruler_sha256: str | None = None
    """See `terms_ruler.ruler_sha256`."""
    preset: str | None = None
    fields: dict[str, tuple[str, ...]] = {}
    """The fields that the policy declared at the split, by class."""
    comparison: dict[str, Any] = {}
    """For parity: the policy's `[parity]` table at the split."""


def terms_sha256(terms: Terms) -> str:
    """Does not depend on how the file is indented or ends its lines."""
    return array_sha256([FORMAT, VERSION, msgspec.to_builtins(terms)])


def benchmark_spec(terms: Terms) -> BenchmarkPolicy:
    """How the held-out rows are read, whatever the policy has come to say since."""
    classes = {name: terms.fields.get(name, ()) for name in CLASS_NAMES}
    return msgspec.convert({"preset": terms.preset, **classes}, BenchmarkPolicy)


def visible_path(folder: Path, terms: Terms) -> Path:
    return folder / (VISIBLE_FILE if terms.kind == "dataset" else VISIBLE_FOLDER)


def rule_fault(threshold: float, alpha: float, budget: int) -> str | None:
    if not 0 < threshold < 1:
        return f"the threshold must lie between 0 and 1, as 0.8 does, and is {threshold:g}"
    if not 1e-12 <= alpha <= 0.5:
        return f"alpha must lie between 1e-12 and 0.5, as 0.05 does, and is {alpha:g}"
    if not 1 <= budget <= _MOST_QUESTIONS:
        return f"the budget must be from 1 to {_MOST_QUESTIONS:,} questions, and is {budget}"
    return None


def write_terms(folder: Path, terms: Terms) -> None:
    document = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(terms)}
    with atomic_write(folder / TERMS_FILE) as file:
        file.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def read_terms(folder: Path) -> Terms:
    """Raises `InputError` for terms that are absent, damaged or from a later release."""
    file = member(folder, TERMS_FILE)
    if not file.is_file():
        advice = "make one with `evalproctor holdout split`"
        raise InputError(f"is no holdout: it has no {TERMS_FILE}", advice=advice, path=relative(folder))
    try:
        if file.stat().st_size > _LARGEST:
            raise ValueError("it is too large")
        document = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
        if document.pop("format", None) != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        if (version := document.pop("version", None)) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor", path=relative(file))
        terms = msgspec.convert(document, Terms)
        if fault := rule_fault(terms.threshold, terms.alpha, terms.budget):
            raise ValueError(fault)
        # The id names the key's file.
        if len(terms.id) != 32 or terms.id.strip("0123456789abcdef"):
            raise ValueError("its id is not 32 hexadecimal digits")
        if not 1 <= terms.units <= terms.cases:
            raise ValueError(f"{terms.cases} cases cannot make {terms.units} units")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"is damaged: {error!s:.200}", advice="restore it from git", path=relative(file)
        ) from None
    return terms
