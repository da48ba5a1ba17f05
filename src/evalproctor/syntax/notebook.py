"""Reads a Jupyter notebook's code cells as one Python module, numbered by the lines of the JSON file."""

import json
import re

from evalproctor.core.errors import InputError
from evalproctor.syntax import ir
from evalproctor.syntax.python import parse_python

_SOURCE_KEY = re.compile(r'(?<!\\)"source"\s*:\s*')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_MAGIC = re.compile(r"^(\s*+)(?:[\w, ]+=\s*)?(?:!(?!=)|%[A-Za-z]|%%|\?).*|^(\s*+)[\w.]+\?\??\s*$")
_TIMED = re.compile(r"^(\s*)%(?:time|timeit|prun)\s+")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%writefile")


def parse_notebook(text: str) -> ir.Module:
    lines: list[str] = []
    numbers: list[int] = []
    for cell in code_cells(text):
        head = cell[0][1].lstrip() if cell else ""
        if head.startswith("%%") and not _holds_python(head):
            continue
        continued = False
        for number, line in cell:
            line = _TIMED.sub(r"\1", line)
            magic = _MAGIC.match(line)
            lines.append("" if continued else f"{magic[1] or magic[2] or ''}pass" if magic else line)
            numbers.append(number)
            continued = bool(magic or continued) and line.endswith("\\")
    return parse_python("\n".join(lines), numbers or [1])


def _holds_python(magic: str) -> bool:
    if magic.startswith("%%writefile"):
        return magic.rstrip().endswith(".py")
    return magic.startswith(_PYTHON_CELL_MAGICS)


def code_cells(text: str) -> list[list[tuple[int, str]]]:
    """The lines of each code cell, each with its line number in the file."""
    try:
        cells = json.loads(text)["cells"]
        sources = [(cell["cell_type"], cell.get("source", [])) for cell in cells]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("not a Jupyter notebook of format 4") from error
    except RecursionError as error:
        raise InputError("its JSON is nested too deeply") from error
    found, position, line = [], 0, 1
    decoder = json.JSONDecoder()
    keys = _SOURCE_KEY.finditer(text)
    for kind, source in sources:
        # Outputs and metadata may have a `source` key too.
        for key in keys if source else ():
            value, end = decoder.raw_decode(text, key.end())
            if value != source:
                continue
            pieces: list[tuple[int, str]] = []
            open_line = False
            for literal in _STRING.finditer(text, key.end(), end):
                line, position = line + text.count("\n", position, literal.start()), literal.start()
                piece = json.loads(literal[0])
                parts = [(line, part.rstrip("\r")) for part in piece.removesuffix("\n").split("\n")]
                if open_line:
                    pieces[-1] = (pieces[-1][0], pieces[-1][1] + parts.pop(0)[1])
                pieces += parts
                open_line = not piece.endswith("\n")
            if kind == "code":
                found.append(pieces)
            break
    return found
