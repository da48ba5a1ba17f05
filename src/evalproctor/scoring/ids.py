"""Ids that a data frame or a spreadsheet has retyped on the way from one file to another."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

_WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0)?")
_NUMBER = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?")


def respelt(own: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """A data frame writes the id 3 as `3.0`. Gives each id's known spelling, where that leaves no doubt."""
    own, found = set(own), {}
    for key in own.difference(known):
        if number := _WHOLE_NUMBER.fullmatch(key):
            other = number[1] if number[2] else f"{number[1]}.0"
            if other in known and other not in own:
                found[key] = other
    return found


def retyping_advice(ours: Iterable[str], theirs: Iterable[str]) -> str | None:
    """For ids that found no partner. `7` is never taken for `007`, but the user is told of the likeness."""
    by_value = {value: key for key in theirs if (value := _as_spreadsheets_keep(key))}
    for key in ours:
        if (other := by_value.get(_as_spreadsheets_keep(key) or "")) and _may_be_one(key, other):
            return (
                f"`{key[:60]}` may be `{other[:60]}` retyped as a number; save the ids as text in both files"
            )
    return None


def _as_spreadsheets_keep(key: str) -> str | None:
    with suppress(ValueError):
        if _NUMBER.fullmatch(key):
            value = float(key.replace(",", ""))
            # From twelve digits on, a cell shows and exports only six.
            return f"{value:.5e}" if abs(value) >= 1e11 else repr(value)
    return None


def _may_be_one(key: str, other: str) -> bool:
    """Two long runs of digits that merely start alike are two ids."""
    return not (key.isdecimal() and other.isdecimal()) or key.lstrip("0")[:15] == other.lstrip("0")[:15]
