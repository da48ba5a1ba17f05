"""What callers of a released version lean on stays as it is. Adding is free."""

import json
from pathlib import Path

import pytest
from released.surface import breaks, key_paths, parameters, surface

from evalproctor import Finding, Report, Unchecked

RELEASED = Path(__file__).parent / "released"


def test_names_arguments_flags_rules_policy_keys_and_json_keys_are_kept():
    assert breaks(json.loads((RELEASED / "v1/surface.json").read_text()), surface()) == []


def released(results, other=None, *more, dataset, strict=False): ...


@pytest.mark.parametrize(
    ("later", "problem"),
    [
        (lambda results, other=None, *more, dataset, strict=False, added=1: 0, None),
        (lambda results, other=None, *more, strict=False, dataset=None: 0, None),
        (lambda results, other=None, *more, dataset: 0, "strict is gone"),
        (lambda rows, other=None, *more, dataset, strict=False: 0, "results is gone"),
        (lambda other, results=None, *more, dataset, strict=False: 0, "results had position 0"),
        (lambda results, other=None, added=1, *more, dataset, strict=False: 0, "* had position 2"),
        (lambda results, /, other=None, *more, dataset, strict=False: 0, "results had keyword"),
        (lambda results, other=None, *more, dataset, added, strict=False: 0, "added is now required"),
        (lambda results, other=None, *more, dataset, strict=True: 0, "strict had default False"),
    ],
)
def test_the_pin_tells_a_break_from_an_addition(later, problem):
    found = breaks(dict(parameters("f", released)), dict(parameters("f", later)))
    assert problem in " ".join(found) if problem else not found


def test_the_pin_sees_a_json_key_that_is_lost_or_retyped():
    before = dict(key_paths({"scores": [{"n": 3, "task": "t"}]}))
    assert not breaks(before, dict(key_paths({"scores": [{"n": 3.0, "task": "u", "added": 1}]})))
    assert breaks(before, dict(key_paths({"scores": [{"n": "3"}]}))) == [
        ".scores[].task is gone",
        ".scores[].n had type number, and now has str",
    ]


def test_a_report_keeps_its_exit_codes():
    def found(severity):
        return [Finding(rule="id-routing", severity=severity, message="why", path="a.py")]

    gaps = [Unchecked("a.py", "why")]
    assert Report(findings=found("warning"), unchecked=gaps).exit_code == 0
    assert Report(findings=found("note"), strict=True).exit_code == 0
    assert Report(findings=found("error")).exit_code == 1
    assert Report(findings=found("warning"), strict=True).exit_code == 1
    assert Report(unchecked=gaps, strict=True).exit_code == 1
    assert Report(has_verdict=False).exit_code == 3


def test_the_command_keeps_its_exit_codes(project, cli):
    project({"results.jsonl": '{"id": "a", "correct": true}\n', "broken.jsonl": b"\0\1\2"})
    assert cli("score", "results.jsonl").exit_code == 0
    assert cli("score", "results.jsonl", "--expect-n", 2).exit_code == 1
    assert cli("score", "results.jsonl", "--no-such-flag").exit_code == 2
    assert cli("score", "broken.jsonl").exit_code == 3
