"""The user's own function as a ruler."""

import hashlib
from pathlib import Path

import pytest
from judged import SCORE, counts, files

from evalproctor.core.policy_file import load_policy
from evalproctor.rulers.registry import resolve_ruler

POLICY = '[rulers.mine]\nfunction = "graders/mine.py:grade"\n'


@pytest.fixture
def score(project, cli):
    def run(source, policy=POLICY, ruler="mine"):
        neighbour = "def last(text): return text.removeprefix('It is ')"
        project({**files(policy), "graders/mine.py": source, "graders/capital_words.py": neighbour})
        return cli(*SCORE, "--ruler", ruler)

    return run


def test_a_function_grades_and_is_pinned_by_its_file(score):
    outcome = score("""
        from capital_words import last
        def grade(answer, golds, question):
            print("grading")
            return "capital" in question and last(answer) in golds
    """)
    assert (outcome.exit_code, counts(outcome)) == (0, (4, 3, 0))
    fingerprint = resolve_ruler("mine", load_policy()).fingerprint()
    assert fingerprint["kind"] == "function"
    assert fingerprint["file_sha256"] == hashlib.sha256(Path("graders/mine.py").read_bytes()).hexdigest()


@pytest.mark.parametrize("result", ["1 / 0", "2", "-0.1", "float('nan')", "10**999", "'1'", "None"])
def test_an_exception_or_an_impossible_value_leaves_that_case_ungraded(score, result):
    outcome = score(f"""
        def grade(answer, golds):
            return {result} if answer == "It is Lima" else answer.removeprefix("It is ") in golds
    """)
    assert counts(outcome) == (4, 2, 1)


def test_the_file_runs_only_when_its_ruler_is_asked_for(score, cli):
    source = "open('ran', 'w').close()\ndef grade(answer, golds): return answer in golds"
    assert counts(score(source, ruler="substring")) == (4, 3, 0)
    cli("check")
    assert not Path("ran").exists()
    cli(*SCORE, "--ruler", "mine")
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("source", "policy", "message"),
    [
        ("def grade(", POLICY, "evalproctor.toml:2: `graders/mine.py` failed to load: SyntaxError"),
        ("def grader(a, g): ...", POLICY, "did you mean `grader`?"),
        ("def grade(answer): ...", POLICY, "the wrong parameters"),
        ("async def grade(a, g): ...", POLICY, "plain function"),
        ("", POLICY.replace("mine.py", "absent.py"), "cannot be read"),
        ("", POLICY.replace(":grade", ""), "names no function"),
        ("", POLICY + "retries = 1", "a judge's setting"),
        ("", POLICY.replace(".mine", ""), "`[rulers.NAME]`"),
    ],
)
def test_a_wrong_function_is_refused(score, source, policy, message):
    outcome = score(source, policy)
    assert outcome.exit_code == 2 and message in outcome.stderr


def test_a_built_in_ruler_cannot_be_replaced(score):
    outcome = score("def grade(a, g): return True", POLICY.replace(".mine", ".exact"), "exact")
    assert outcome.exit_code == 2 and "is a built-in ruler" in outcome.stderr
