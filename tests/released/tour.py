"""The commands, run on the fixtures. `tour.json` keeps what the release that wrote them answered."""

import hashlib
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOLVER = "python3 -S solver.py"
KEY = "--key ../keys/test-only.key"
TOUR = {
    "init": ("adopted", "init --dry-run"),
    "audit": ("adopted", "audit --no-waivers"),
    "check-baseline": ("adopted", "check"),
    "baseline": ("adopted", "baseline"),
    "report": ("adopted", "report --out ../page.html"),
    "review": ("adopted", "review ."),
    "explain": ("adopted", "explain id-routing"),
    "check-every-key": ("sums", "check --policy every-key.toml"),
    "verify": ("sums", "verify certificates --dataset sums.jsonl --require-fresh"),
    "verify-signed": ("sums", "verify signed --trust test-only-signer.pub --dataset sums.slim.jsonl"),
    "verify-summary": ("sums", "verify older"),
    "verify-parity": ("twice", "verify certificates"),
    "verify-rebuild": ("finished", "verify out/certificate"),
    "claims": ("sums", "claims README.md --certificates signed"),
    "score-run": ("sums", "score runs/blind --dataset sums.jsonl --ruler numeric"),
    "score-record": ("sums", "score runs/recorded"),
    "score-parity": ("twice", "score run"),
    "compare": ("sums", "compare results.jsonl old.jsonl"),
    "certify": ("sums", "certify runs/blind --name new --benchmark Sums --dataset sums.jsonl --ruler exact"),
    "ratchet": ("sums", "ratchet floor.json old.jsonl"),
    "cleanroom": ("sums", "cleanroom agent --results agent-results.jsonl"),
    "dataset-show": ("sums", "dataset show sums.slim.jsonl"),
    "dataset-slim": ("sums", "dataset slim sums.jsonl --out again.jsonl"),
    "record": ("sums", "record --dataset sums.jsonl --out runs/new -- sh harness.sh"),
    "run-resumed": ("sums", f"run --dataset sums.jsonl --out runs/cut --isolation none -- {SOLVER}"),
    "run-dry": ("sums", "run --dataset sums.jsonl --dry-run"),
    "probe": ("sums", f"probe --dataset sums.jsonl --isolation none --seed 1 -- {SOLVER}"),
    "holdout-split": ("sums", f"holdout split sums.jsonl --out new --threshold 0.1 --similarity 1 {KEY}"),
    "holdout-status": ("sums", f"holdout status holdout {KEY}"),
    "holdout-ask": ("sums", f"holdout ask holdout {KEY} -- {SOLVER}"),
    "holdout-ask-again": ("sums", f"holdout ask retired {KEY} -- {SOLVER}"),
    "holdout-ask-parity": ("twice", f"holdout ask holdout {KEY} -- sh mine.sh"),
    "parity-record": ("rebuilt", "parity record cases.jsonl --out recording -- ./twice"),
    "parity-test": ("twice", "parity test recording --isolation none -- sh mine.sh"),
    "rebuild": (
        "rebuilt",
        "rebuild --reference twice --docs docs --cases cases.jsonl --out out --threshold 0.1 --budget 2"
        f" {KEY} --rounds 2 -- sh agent.sh",
    ),
}

ANY = "..."
_PROSE = {"message", "help", "note", "reason", "summary", "text", "detail", "next_command"}
_OPEN = {"unchecked", "not_covered", "lane_reasons", "files", "advice", "found", "guessed", "trace"}
"""What these hold may get better, and differs between machines."""


def arguments(line: str) -> list[str]:
    words, dashes, command = line.partition(" -- ")
    return f"{words} --format json{dashes}{command}".split()


def environment(scratch: Path) -> dict[str, str]:
    """The stored commands name `python3`, and nothing may be read from the user's own folders."""
    return {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "XDG_DATA_HOME": str(scratch / "data"),
        "EVALPROCTOR_CACHE": str(scratch / "cache"),
    }


def without_prose(value, key: str = ""):
    """Keys and figures are promised. Wording is not."""
    if key in _OPEN or (key in _PROSE and isinstance(value, str)):
        return ANY
    if key == "id" and re.fullmatch("x?[0-9a-f]{16,}", value):  # drawn at random
        return ANY
    if key == "coverage":
        return dict.fromkeys(value, ANY)
    if isinstance(value, dict):
        return {name: without_prose(item, name) for name, item in value.items()}
    return [without_prose(item) for item in value] if isinstance(value, list) else value


def losses(released, now, path: str = "") -> Iterator[str]:
    """Where `now` lacks or changes something. It may add keys, and objects to a list."""
    if released == ANY:
        return
    if isinstance(released, dict) and isinstance(now, dict):
        for key, item in released.items():
            yield from losses(item, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif isinstance(released, list) and isinstance(now, list) and released and isinstance(released[0], dict):
        for item in released:
            tries = (list(losses(item, other, f"{path}[]")) for other in now)
            yield from min(tries, key=len, default=[f"{path} is empty"])
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for pair in zip(released, now, strict=True):
            yield from losses(*pair, f"{path}[]")
    elif released != now and not (type(released) is type(now) is float and math.isclose(released, now)):
        yield f"{path} was {released!r}, and is {now!r}"


def checksums(folder: Path) -> str:
    """As `sha256sum` writes them."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    digests = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items() if name != "SHA256SUMS")
