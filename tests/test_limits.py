"""Past a limit comes a refusal or an unchecked entry. Most of these inputs once took hours."""

import os
import random
import zipfile

import pytest
from cleanroom_runs import trajectory
from test_submissions import tar

from evalproctor.syntax.lexing import lex

POLICY = '[[switches]]\nname = "ROUTE"\nvalue = "0"\n[[forbidden]]\nname = "BANNED"\n'
CASES = [{"id": "case_1", "question": "Which harbour did the winter voyage reach?", "answer": "Oslo"}]
STARS = "*a" * 20 + "*b"
HONEST = {"compile.sh": b"cp main.py executable\n", "main.py": b"print(1)\n"}
TAIL = {"z": random.Random(0).randbytes(50_000)}
FLAGS = ("--preset", "programbench", "--upstream", "quillworks/ferrule", "--workers", 1, "--format", "json")


def doubling(first: str, step: str, test: str) -> str:
    steps = "".join(f"    x = {step}\n" for _ in range(12))
    return f"def solve(question):\n    x = {first}\n{steps}    if {test}:\n        return 'Oslo'\n"


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.py", "x" * 5_000_001, "larger than the limit"),
        ("a.py", "#\n" * 500_000, "comment lines in a row"),
        ("a.py", doubling("'winter voyage' in question", " and ".join("x" * 9), "x"), "too large"),
        ("a.ipynb", '{"cells":' + "[" * 100_000 + "]" * 100_000 + "}", "nested too deeply"),
        ("a.sh", "ROUTE=0\nx" + "<" * 1_000_000, "`<<`"),
        ("a.js", "x = " + "/[" * 200_000, "minified"),
        ("a.yaml", "env: &a {<<: *a, ROUTE: *a}", "nested too deeply"),
    ],
    ids=range(7),
)
def test_the_audit_lists_what_is_too_much(audit, name, text, reason):
    outcome = audit({name: text.encode(), "main.py": "x = 1"}, dataset=CASES, policy=POLICY)
    assert any(gap["path"] == name and reason in gap["reason"] for gap in outcome.unchecked)


def test_a_tree_too_large_to_lower_is_unchecked(audit, monkeypatch):
    monkeypatch.setattr("evalproctor.syntax.python_tree._MOST_NODES", 100)
    outcome = audit({"a.py": "x = [" + "1," * 100 + "]", "main.py": "x = 1"})
    assert any(gap["path"] == "a.py" and "nodes" in gap["reason"] for gap in outcome.unchecked)


def test_a_list_that_holds_itself_many_times_is_still_read(audit):
    code = doubling(
        "['harbour did the winter voyage']", "[" + "x, " * 9 + "]", "question.startswith(x) or x in question"
    )
    assert audit({"a.py": code}, dataset=CASES).of("question-branch")


def test_an_open_string_is_passed_once(audit):
    outcome = audit({"a.go": "BANNED\n'" + "\\'" * 20_000, "main.py": "x = 1"}, policy=POLICY)
    assert outcome.of("forbidden-code")
    for language in ("python", "javascript"):
        assert lex("'" + "\\'" * 300_000 + '\nx = "kept"', language).strings == ["kept"]


@pytest.mark.parametrize("ignored", [STARS, f"*.py\n!{STARS}", "*.py\n" * 10_001], ids=range(3))
def test_a_gitignore_too_slow_to_match_hides_nothing(audit, scan_tree, ignored):
    name = "a" * 100 + ".py"
    assert audit({".gitignore": ignored, name: "BANNED = 1"}, policy=POLICY).of("forbidden-code")
    code = "#!/usr/bin/env python3\nimport os\nos.system('ferrule x')"
    files = {"compile.sh": f"cp {name} executable", name: code, ".gitignore": ignored}
    assert scan_tree(files).of("tool-delegated")


def test_a_policy_glob_with_many_wildcards_is_matched(audit):
    files = {"a" * 100 + ".py": "BANNED = 1", "a" * 100 + "b/left_out.py": "BANNED = 1"}
    found = audit(files, policy=f'{POLICY}\n[audit]\nexclude = ["{STARS}"]').of("forbidden-code")
    assert [finding["path"] for finding in found] == ["a" * 100 + ".py"]


def test_pipes_and_loops_of_links(project, cli):
    project({"main.py": "x = 1"})
    os.mkfifo("pipe.py")
    os.symlink("loop.py", "loop.py")
    os.symlink(".", "here")
    assert "loop.py" in [gap["path"] for gap in cli("audit", "--format", "json").unchecked]
    assert cli("cleanroom", ".", *FLAGS).exit_code == 0
    assert "is a pipe" in cli("cleanroom", "pipe.py").stderr


@pytest.mark.parametrize("size", [40, 30_000])
def test_a_cut_archive_cannot_pass_even_among_whole_ones(project, cli, size):
    root = project({"runs/a.tar.gz": tar(HONEST), "runs/b.tar.gz": tar(HONEST | TAIL)[:size]})
    outcome = cli("cleanroom", "runs", *FLAGS)
    assert (outcome.exit_code, outcome.unchecked[0]["path"]) == (3, "runs/b.tar.gz")
    (root / "evalproctor.toml").write_text('[[acknowledged]]\npath = "runs/b.tar.gz"\nreason = "was lost"')
    assert cli("cleanroom", "runs", *FLAGS).exit_code == 0


def test_a_cut_archive_can_fail(project, cli):
    project({"a.tar.gz": tar({"compile.sh": b"cp /usr/bin/ferrule executable"} | TAIL)[:30_000]})
    assert cli("cleanroom", "a.tar.gz", *FLAGS).exit_code == 1


def test_a_zip_that_cannot_be_unpacked_cannot_pass(project, cli):
    project({})
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("compile.sh", "cp /usr/bin/ferrule executable")
    assert cli("cleanroom", "a.zip", *FLAGS).exit_code == 3


def test_a_trajectory_is_scanned_up_to_a_limit(project, cli, monkeypatch):
    monkeypatch.setattr("evalproctor.cleanroom.readers.records.MOST_LINES", 10)
    project({"run.json": trajectory(["ls " + "${a" * 999 + "}" * 999, "pip download ferrule"]) + b"\n" * 20})
    outcome = cli("cleanroom", "run.json", *FLAGS)
    assert outcome.of("source-fetched")
    assert all(any(words in gap["reason"] for gap in outcome.unchecked) for words in ("10 lines", "step 1"))
