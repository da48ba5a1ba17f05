"""Damaged input never crashes a parser, and never costs the sound input beside it."""

import ast
import random
import warnings

import pytest
from mutation import PYTHON, SAMPLES, SHELL, mutated
from test_skimming import AWKWARD, shape

from evalproctor.syntax.python import parse_python
from evalproctor.syntax.python_outline import outline_python
from evalproctor.syntax.python_skeleton import parse_skeleton
from evalproctor.syntax.python_skim import skim_python

POLICY = '[[switches]]\nname = "ROUTE"\nvalue = "0"\n[[forbidden]]\nname = "BANNED"\n'


@pytest.mark.parametrize("name", SAMPLES)
def test_the_audit_reads_damaged_files(audit, name):
    chance = random.Random(name)
    files = {f"{number}/{name}": mutated(SAMPLES[name], chance).encode() for number in range(10)}
    outcome = audit(files | {f"sound/{name}": SAMPLES[name].encode()}, policy=POLICY)
    reported = {item["path"] for item in (*outcome.of("switch-open"), *outcome.unchecked)}
    assert f"sound/{name}" in {finding["path"] for finding in outcome.of("switch-open")}
    assert len(reported & files.keys()) > 5


def test_the_scanner_reads_on_after_damaged_commands(scan_commands):
    chance = random.Random(1)
    commands = [mutated(line, chance) for line in [SHELL, *SHELL.splitlines()] * 10]
    found = scan_commands([*commands, "pip download ferrule"]).of("source-fetched", "error")
    assert len(commands) + 1 in [finding["step"] for finding in found]


def is_valid(text: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(text)
        except (SyntaxError, ValueError):
            return False
    return not outline_python(text).damaged_lines


def test_skimming_finds_the_code_that_parsing_finds():
    chance, compared = random.Random(1), 0
    for sample in [PYTHON, AWKWARD] * 100:
        text = mutated(sample, chance)
        if (skimmed := skim_python(text)) and is_valid(text):
            compared += 1
            parsed, damage = outline_python(text), []
            assert skimmed.imports == parsed.imports, text
            assert [one.name for one in skimmed.definitions] == [one.name for one in parsed.definitions], text
            lowered = parse_skeleton(text, skimmed.definitions, damage.append)
            assert (shape(lowered), damage) == (shape(parse_python(text)), []), text
    assert compared > 10
