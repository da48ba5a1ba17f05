"""One value of a results file, read as a grade, a count, a time or text."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from evalproctor.benchmark.answers import as_text

_PASSES = "true t yes y pass passed correct right success succeeded resolved solved accepted ok ✓ ✔ ✅"
_FAILS = "false f no n fail failed failure incorrect wrong unresolved unsolved rejected ✗ ✘ ❌"
# Spreadsheets write booleans in their user's language.
_PASSES += " wahr ja vrai oui verdadero sí vero verdadeiro sim waar истина 是 对 正确 通过"
_FAILS += " falsch nein faux non falso não onwaar ложь 否 错 错误 不正确 失败 未通过"
_WORDS = dict.fromkeys(_PASSES.split(), 1.0) | dict.fromkeys(_FAILS.split(), 0.0)
_WORDS |= dict.fromkeys(("not correct", "not passed", "not resolved", "not attempted", "wrong answer"), 0.0)
_NUMBER = re.compile(r"([-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity))\s*(%?)")
_WRAPPING = " \t\r\n[]*\"'`"
_INNER_GRADES = ("label", "correct", "is_correct", "passed", "pass", "verdict", "score", "value")
_YEAR_5000 = 1e11


def grade(value: Any) -> float | None:
    """None for an empty cell and for words that are no known grade. An impossible number is kept."""
    if isinstance(value, str):
        return _written_grade(value) if len(value) < 64 else None
    if isinstance(value, dict):
        return next((grade(value[key]) for key in _INNER_GRADES if key in value), None)
    if isinstance(value, list):
        return grade(value[0]) if len(value) == 1 else None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return None


@lru_cache(maxsize=4096)
def _written_grade(cell: str) -> float | None:
    word = unicodedata.normalize("NFKC", cell).strip(_WRAPPING).casefold().replace("\u2212", "-")
    if (known := _WORDS.get(word.rstrip(".!。\ufe0f").replace("_", " "))) is not None:
        return known
    if not (match := _NUMBER.fullmatch(word)):
        return None
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)


def number(value: Any) -> float | None:
    """A JSON number, and nothing else."""
    return grade(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def whole(value: Any) -> int | None:
    found = grade(value)
    return int(found) if found is not None and found.is_integer() else None


def text(value: Any) -> str | None:
    """None for an empty cell."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    return str(value)


def case_id(value: Any) -> str | None:
    """Spelt as a dataset's ids are: text as it is written, and the numbers 7 and 7.0 as `7`."""
    return (as_text(value) if isinstance(value, float) else text(value) or "").strip() or None


def seconds(value: Any) -> float | None:
    """Seconds since 1970, from ISO 8601 or a number. A time with no zone is taken as UTC on every machine."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    found = grade(value)
    if found is None or not 1e8 < found < math.inf:  # A smaller number is a duration.
        return None
    while found > _YEAR_5000:  # Milliseconds or finer.
        found /= 1000
    return found


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """The value if it is a list of objects; otherwise empty."""
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else []
