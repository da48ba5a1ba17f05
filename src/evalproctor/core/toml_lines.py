"""Finds the line on which a TOML document sets a key. No TOML library keeps positions."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

_CLOSERS = ("", "]", "]}]", '"""', "'''")
_MOST_PARSED = 8 << 20


def line_of(text: str, keys: Sequence[str | int]) -> int | None:
    """Searches for the shortest beginning of a valid document that holds the key. It may give up."""
    lines = text.split("\n")
    parsed = 0

    def read_through(last: int) -> dict[str, Any]:
        """The document up to a line, or up to the end of the value that the line is in."""
        nonlocal parsed
        for end, closers in product(range(last + 1, len(lines) + 1), _CLOSERS):
            beginning = "\n".join([*lines[:end], closers])
            if (parsed := parsed + len(beginning)) > _MOST_PARSED:
                break
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(beginning)
        return {}

    index = bisect_left(range(len(lines)), True, key=lambda last: _holds(read_through(last), keys))
    return index + 1 if index < len(lines) and parsed <= _MOST_PARSED else None


def _holds(value: Any, keys: Sequence[str | int]) -> bool:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True
