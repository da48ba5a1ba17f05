"""What a rebuild has done so far. Each file is written whole, so a kill at any point leaves a sound one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct, field

from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.rounds import Round
from evalproctor.core.together import is_leftover

STATE_FILE, LOCK_FILE = "rebuild.json", ".rebuild.lock"
VERSION = 1
T = TypeVar("T")


class Judged(Struct, kw_only=True):
    round: Round
    findings: list[Finding] = field(default_factory=list)
    """The scan's, errors included."""
    unchecked: list[Unchecked] = field(default_factory=list)
    waived: int = 0


class State(Struct, kw_only=True):
    terms: dict[str, str | float]
    """What a resumed rebuild may not change, by the name of its flag."""
    rounds: list[Judged] = field(default_factory=list)
    grades: dict[str, float] = field(default_factory=dict)
    """The last kept round's, by case."""
    failures: dict[str, str] = field(default_factory=dict)
    """How the first of its failing cases differ."""
    set_aside: list[Unchecked] = field(default_factory=list)
    staged: int | None = None
    """The round whose work lies ready for the holdout."""
    has_run: bool = False
    """Whether the run behind the certificate is written."""

    @property
    def kept(self) -> Round | None:
        return next((one.round for one in reversed(self.rounds) if one.round.outcome == "kept"), None)


def store(file: Path, kind: str, value: Struct) -> None:
    document = {"format": f"evalproctor-{kind}", "version": VERSION, **msgspec.to_builtins(value)}
    with atomic_write(file) as stream:
        stream.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def load(file: Path, kind: str, shape: type[T]) -> T:
    try:
        document = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
        if document.get("format") != f"evalproctor-{kind}":
            raise ValueError(f"its format is not evalproctor-{kind}")
        if (version := document.get("version")) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor", path=relative(file))
        return msgspec.convert(document, shape)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is damaged: {error!s:.200}", advice="restore it", path=relative(file)) from None


def save_state(out: Path, state: State) -> None:
    store(out / STATE_FILE, "rebuild", state)


@contextmanager
def opened_state(out: Path, terms: dict[str, str | float]) -> Iterator[State]:
    """Holds the folder's lock. Until a holdout is drawn, the terms may still change."""
    is_free = not out.exists() or (out.is_dir() and all(map(_is_leftover, out.iterdir())))
    if not (is_free or os.path.exists(out / STATE_FILE)):
        raise UsageError("is neither empty nor a rebuild", advice="choose another --out", path=relative(out))
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError("another rebuild is running in it", path=relative(out)) from None
    try:
        state = load(out / STATE_FILE, "rebuild", State) if (out / STATE_FILE).exists() else None
        if state is None or not (state.rounds or (out / "holdout").exists()):
            state = State(terms=terms)
            save_state(out, state)
        if changed := [name for name, value in terms.items() if state.terms.get(name) != value]:
            advice = "resume it as it was started, or choose another --out"
            raise UsageError(
                f"was started with another {', '.join(changed)}", advice=advice, path=relative(out)
            )
        yield state
    finally:
        lock.release()


def _is_leftover(path: Path) -> bool:
    return path.name == LOCK_FILE or is_leftover(path)
