"""A recording's folder. Users keep these files, so keys are only ever added."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct, field

from evalproctor.core.arguments import require_output_folder
from evalproctor.core.atomic import atomic_write
from evalproctor.core.digests import array_sha256, content_sha256
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.paths import PathName, member, relative
from evalproctor.core.together import is_vacant, replaced_together
from evalproctor.parity.cases import Data, ParityCase
from evalproctor.results.run_folder import record_kind

RECORDING_FILE: Final = "recording.json"
CASES_FILE: Final = "recorded.jsonl"
VERSION: Final = 1


class Entry(Struct, frozen=True, omit_defaults=True):
    """What a step left at a path. A link's content is its target."""

    kind: Literal["file", "executable", "folder", "link", "special", "deleted"]
    content: Data = ""


class Behaviour(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one step did. Death by signal N is exit code 128 + N."""

    exit_code: int
    stdout: Data = ""
    stderr: Data = ""
    files: dict[str, Entry] = field(default_factory=dict)
    """Only what the step wrote, changed or deleted."""


class ReferenceFile(Struct, frozen=True, kw_only=True):
    name: str
    path: str | None
    """From the working directory, or absolute in the system's folders. None elsewhere."""
    size: int
    sha256: str | None
    """None for a file that may be run and not read."""


class Reference(Struct, frozen=True, kw_only=True):
    """Enough to find the reference and its copies, also on another machine."""

    name: str
    """What it calls itself in its messages."""
    files: tuple[ReferenceFile, ...] = ()


class Recorded(Struct, frozen=True):
    """A line of `recorded.jsonl`. It stands alone, so that a holdout can keep it apart."""

    case: ParityCase
    expected: tuple[Behaviour, ...]
    reference: Reference = Reference(name="")

    def __post_init__(self) -> None:
        if len(self.expected) != len(self.case.steps):
            raise ValueError("it lacks what a step did")


class SetAside(Struct, frozen=True):
    """A case that no candidate can be held to."""

    name: str
    reason: str
    difference: str = ""


class Recording(Struct, frozen=True, kw_only=True):
    cases: list[Recorded]
    set_aside: list[SetAside]
    sha256: str
    """Of `recorded.jsonl`."""


class _Header(Struct, kw_only=True):
    format: Literal["evalproctor-recording"] = "evalproctor-recording"
    version: int = VERSION
    cases: int
    cases_sha256: str
    set_aside: list[SetAside]


def recorded_digest(recorded: Recorded) -> str:
    """Of what the case expects."""
    return array_sha256([msgspec.to_builtins(recorded.expected)])


def is_recording(folder: Path) -> bool:
    return record_kind(folder / RECORDING_FILE) == "recording"


def require_room(folder: Path, *, force: bool) -> None:
    """Even `force` replaces only a recording."""
    name = relative(folder)
    require_output_folder(folder)
    if is_recording(folder):
        if not force:
            raise UsageError("already holds a recording", advice="pass --force to replace it", path=name)
    elif folder.is_dir() and not is_vacant(folder):
        raise UsageError("is not empty, and is no recording", advice="give --out another folder", path=name)


def write_recording(
    folder: PathName, cases: Sequence[Recorded], set_aside: Sequence[SetAside] = (), *, force: bool = False
) -> Recording:
    folder = Path(folder)
    require_room(folder, force=force)
    with replaced_together(folder, (RECORDING_FILE, CASES_FILE)) as draft:
        with atomic_write(draft / CASES_FILE) as file:
            for recorded in cases:
                file.write(msgspec.json.encode(recorded) + b"\n")
        digest = content_sha256(draft / CASES_FILE)
        header = _Header(cases=len(cases), cases_sha256=digest, set_aside=list(set_aside))
        with atomic_write(draft / RECORDING_FILE) as file:
            file.write(msgspec.json.format(msgspec.json.encode(header)) + b"\n")
    return Recording(cases=list(cases), set_aside=header.set_aside, sha256=digest)


def read_recording(folder: PathName) -> Recording:
    """Raises `InputError` for a recording that is absent, damaged, edited or from a later release."""
    folder = Path(folder)
    file = member(folder, RECORDING_FILE)
    if not file.is_file():
        advice = "make one with `evalproctor parity record`"
        raise InputError(f"is no recording: it has no {RECORDING_FILE}", advice=advice, path=relative(folder))
    try:
        document = msgspec.json.decode(file.read_bytes(), type=dict[str, Any])
        if (version := document.get("version")) != VERSION:
            message = f"has version {version!s:.20}, and this release reads version {VERSION}"
            raise InputError(message, advice="upgrade evalproctor", path=relative(file))
        header = msgspec.convert(document, _Header)
        file = member(folder, CASES_FILE)
        if content_sha256(file) != header.cases_sha256:
            raise ValueError(f"it does not have the digest that {RECORDING_FILE} states")
        cases = msgspec.json.Decoder(Recorded).decode_lines(file.read_bytes())
        if not len(cases) == len({one.case.name for one in cases}) == header.cases:
            raise ValueError(f"it does not hold {header.cases} cases with different names")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(file)) from None
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        advice = "restore it, or record again"
        raise InputError(f"is damaged: {str(error)[:200]}", advice=advice, path=relative(file)) from None
    return Recording(cases=cases, set_aside=header.set_aside, sha256=header.cases_sha256)
