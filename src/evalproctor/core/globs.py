"""Path patterns in a policy: those of `.gitignore`, always anchored at the policy's folder."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import re2
from pathspec import GitIgnoreSpec, PathSpec

_MOST_CHOICES = 3
_MOST_IGNORE_LINES = 10_000


def matches(patterns: Iterable[str], project_path: str) -> bool:
    """Whether a pattern names the path or a folder above it. No patterns match nothing.

    `*` stays within a folder, `**` crosses folders, and a later `!pattern` takes paths back.
    """
    patterns = tuple(patterns)
    # RE2 refuses a file name that is not UTF-8.
    spelt = project_path if project_path.isascii() else project_path.encode(errors="replace").decode()
    return project_path in patterns or _compile(patterns).match_file(spelt)


def is_glob(pattern: str) -> bool:
    return pattern.startswith("!") or any(character in pattern for character in "*?[")


def is_valid(pattern: str) -> bool:
    try:
        _compile((pattern,))
    except (ValueError, re.error, re2.error):
        return False
    return bool(pattern.removeprefix("!").strip())


def ignore_spec(text: str) -> GitIgnoreSpec:
    """An inspected `.gitignore`. Where it would be too slow to match, it hides less, never more."""
    lines = text.splitlines()
    kept: list[str] = []
    for line in lines if len(lines) <= _MOST_IGNORE_LINES else ["!*"]:
        if _backtracks(line):
            kept += ["!*"] if line.startswith("!") else []
            continue
        with suppress(ValueError, re.error):  # git passes over a bad pattern too
            GitIgnoreSpec.from_lines([line], backend="simple")
            kept.append(line)
    # The faster back ends refuse file names that are not UTF-8.
    return GitIgnoreSpec.from_lines(kept, backend="simple")


def _backtracks(pattern: str) -> bool:
    """Each inner `**`, and each `*` after a name's first, multiplies the time that a match can take."""
    names = pattern.removeprefix("!").strip("/").split("/")
    stars = sum(max(0, name.count("*") - 1) for name in names if name != "**")
    return stars + names[1:-1].count("**") > _MOST_CHOICES


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...]) -> PathSpec:  # type: ignore[type-arg]
    is_slow = any(map(_backtracks, patterns))
    return PathSpec.from_lines("gitignore", map(_anchored, patterns), backend="re2" if is_slow else "simple")


def _anchored(pattern: str) -> str:
    negation = "!" if pattern.startswith("!") else ""
    path = posixpath.normpath(pattern.removeprefix("!").replace("\\", "/")).lstrip("/")
    return f"{negation}/{'**' if path == '.' else path}"
