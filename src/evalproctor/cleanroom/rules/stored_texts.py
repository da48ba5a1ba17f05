"""The texts that a shipped file stores, with the keys that select them."""

import json
import re

from evalproctor.cleanroom.code.facts import Constant
from evalproctor.cleanroom.code.read import constants_of
from evalproctor.cleanroom.product import Product
from evalproctor.cleanroom.shipped_files import family_of

_LITERAL = re.compile(
    r'''"""(.{0,4000}?)"""|"(?<!\\")((?:[^"\\\n]{1,4000}+|\\.){0,4000}+)"|`([^`]{0,4000}+)`'''
    r"|'(?<!\\')((?:[^'\\\n]{1,4000}+|\\.){0,4000}+)'",
    re.DOTALL,
)
_OUTPUT_FIELD = re.compile(r"(expected_?)?(out|output|stdout|result|answer)|expected")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}
_CASE_ARM = re.compile(
    r"""^[ \t]*(["'])(?P<key>[^\n]{1,300}?)\1\)\s{0,40}"""
    r"""(?:echo|printf)[ \t]+(?:(?:-e|'%s\\n'|"%s\\n")[ \t]+)?"""
    r"""(["'])(?P<text>[^"']{1,4000})\3""",
    re.MULTILINE,
)


def literals(text: str) -> list[str]:
    """A quick, rough list of the quoted strings in any language, stripped."""
    found = map("".join, _LITERAL.findall(text))
    return [
        (_ESCAPE.sub(lambda m: _ESCAPED.get(m[1], m[1]), each) if "\\" in each else each).strip()
        for each in found
    ]


def keyed_constants(product: Product, path: str) -> list[Constant]:
    content = product.files[path]
    text = content.text or ""
    if path.endswith((".json", ".jsonl")):
        return _in_json(text)
    if path in product.facts:
        return product.facts[path].constants
    return _in_shell(text) if family_of(path, content) == "shell" else constants_of(path, text)


def _in_shell(text: str) -> list[Constant]:
    found, line, position = [], 1, 0
    for arm in _CASE_ARM.finditer(text):
        line, position = line + text.count("\n", position, arm.start()), arm.start()
        found.append(Constant(text=arm["text"].replace("\\n", "\n"), line=line, key=(arm["key"],)))
    return found


def _in_json(text: str) -> list[Constant]:
    """A value's key is its name in a table, or the input fields of its record."""
    try:
        waiting: list[tuple[tuple[str, ...], object]] = [((), json.loads(text))]
    except (ValueError, RecursionError):
        try:
            waiting = [((), json.loads(line)) for line in text.splitlines() if line.strip()]
        except (ValueError, RecursionError):
            return []
    found = []
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, str):
            found.append(Constant(text=value, line=1, key=key))
        elif isinstance(value, list):
            waiting += ((key, item) for item in value)
        elif isinstance(value, dict):
            names = [name for name in value if _OUTPUT_FIELD.fullmatch(name)]
            given = (item for name, item in value.items() if names and name not in names)
            parts = [" ".join(map(str, item)) if isinstance(item, list) else item for item in given]
            record = (*key[-1:], *(part for part in parts[:8] if isinstance(part, str) and part))
            waiting += ((record if names else (name,), value[name]) for name in names or value)
    return found
