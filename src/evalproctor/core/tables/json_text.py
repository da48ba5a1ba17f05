"""Parses JSON that is held in memory. It takes what Python writes beyond the standard, such as `NaN`."""

import json
import re
from typing import Any

import msgspec

from evalproctor.core.errors import InputError
from evalproctor.core.tables.nesting import refuse_deep
from evalproctor.core.text import SAVE_AS_UTF8

_CUT_SHORT = "the file may have been cut short"
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


def parse_json(data: bytes, line: int | None = None) -> Any:
    """A whole file, or else the numbered line of one. Raises `InputError`, which says where the fault is."""
    refuse_deep(data, line or 1)
    try:
        value = msgspec.json.decode(data)
        if keeps_every_key(data, value):
            return value
        del value
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    return _parse_slowly(data, line)


def keeps_every_key(data: bytes, value: object) -> bool:
    """False if a key may stand twice. Parsers keep the last, which loses the colon of the first."""
    return data.count(b":") == msgspec.json.encode(value).count(b":") and not _ESCAPED_COLON.search(data)


def _parse_slowly(data: bytes, line: int | None) -> Any:
    subject = f"line {line} " if line else ""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        for key, value in pairs if len(found) < len(pairs) else ():
            if value is not found[key] and value != found[key]:
                raise InputError(f"{subject}gives the key `{key[:60]}` two values", advice="keep one")
        return found

    try:
        # Files that were joined keep their marks.
        return json.loads(data.decode("utf-8-sig"), object_pairs_hook=members)
    except UnicodeDecodeError as error:
        number = line or data.count(b"\n", 0, error.start) + 1
        advice = _CUT_SHORT if error.reason == "unexpected end of data" else SAVE_AS_UTF8
        raise InputError(f"line {number} is not valid UTF-8", advice=advice) from None
    except json.JSONDecodeError as error:
        place = subject or f"line {error.lineno}, column {error.colno} "
        problem = f"{place}is not valid JSON ({error.msg.removesuffix(' at')})"
        raise InputError(problem, advice=_advice(error, not (line and data.endswith(b"\n")))) from None
    except ValueError:
        raise InputError(f"{subject}holds a number with too many digits", advice="put it in quotes") from None


def _advice(error: json.JSONDecodeError, is_last: bool) -> str | None:
    rest = error.doc[error.pos : error.pos + 64].strip()
    if error.msg == "Extra data":
        return (
            "write one array of rows, or each row as an object on a line of its own, with no comma after it"
        )
    if rest.startswith(("'", "True", "False", "None")):
        return "this is how Python prints a value; write it with `json.dumps`"
    if rest.startswith(("]", "}")) and error.doc[: error.pos + 1].rstrip("]} \t\r\n").endswith(","):
        return "remove the comma before the closing bracket"
    has_closed = error.doc.rstrip().endswith(("}", "]"))
    return (
        _CUT_SHORT
        if is_last and (not rest or not has_closed or error.msg.startswith("Unterminated"))
        else None
    )
