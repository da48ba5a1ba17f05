"""A project too large to analyse whole gives the findings that it would give whole."""

import pytest

from evalproctor.audit.flow import analysis

POLICY = """
[benchmarks.quiz]
input = ["question"]
identity = ["case_id"]
gold = ["answer"]
"""

CLIENT = """
    from openai import OpenAI
    def llm(text):
        return OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
"""
PICK = "def pick(row):\n    return row['case_id'].endswith('_hard')\n"

SHORTCUTS = {
    "a caller receives it under another name": {
        "pick.py": PICK,
        "run.py": """
            from client import llm
            from pick import pick as choose
            def solve(item):
                return llm("Think." if choose(item) else "Go.")
        """,
    },
    "an environment variable carries it": {
        "mode.py": """
            import os
            def prepare(row):
                os.environ["QUIZ_MODE"] = "a" if "_x" in row["case_id"] else "b"
        """,
        "run.py": """
            import os
            from client import llm
            def solve(text):
                return llm(("Refuse. " if os.getenv("QUIZ_MODE") == "a" else "Go. ") + text)
        """,
    },
    "an attribute carries it": {
        "run.py": """
            from client import llm
            class Solver:
                def prepare(self, row):
                    self.careful = row["case_id"].endswith("_hard")
                def solve(self, text):
                    return llm(("Think. " if self.careful else "Go. ") + text)
        """,
    },
    "a constant names the key": {
        "keys.py": "KEY = 'case_id'\n",
        "run.py": """
            from client import llm
            from keys import KEY
            def solve(row):
                return llm("Think." if row[KEY].endswith("_hard") else "Go.")
        """,
    },
}


@pytest.fixture
def as_large(monkeypatch):
    return lambda: monkeypatch.setattr(analysis, "WHOLE_UP_TO", 0)


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_shortcut_is_followed_into_code_that_names_no_field(audit, as_large, name):
    files = {"client.py": CLIENT, **SHORTCUTS[name]}
    whole = audit(files, policy=POLICY).of("id-routing")
    as_large()
    assert whole and audit(files, policy=POLICY).of("id-routing") == whole


def test_a_sink_that_no_source_reaches_still_counts(audit, as_large):
    def lacks_a_sink(files):
        return any("no sink" in gap["reason"] for gap in audit(files, policy=POLICY).unchecked)

    as_large()
    assert lacks_a_sink({"pick.py": PICK})
    assert not lacks_a_sink({"pick.py": PICK, "client.py": CLIENT})


def test_a_reply_is_known_where_no_source_reaches(audit, as_large):
    check = "from client import llm\ndef passes(text):\n    return 'correct' in llm(text)\n"
    as_large()
    assert audit({"client.py": CLIENT, "check.py": check}, policy=POLICY).of("verdict-parse")


def test_the_analysis_is_kept_until_an_edit_can_matter(project, cli, as_large, monkeypatch):
    as_large()
    runs, sliced = [], analysis._Analysis.sliced
    monkeypatch.setattr(analysis._Analysis, "sliced", lambda self: runs.append(1) or sliced(self))
    root = project({"evalproctor.toml": POLICY, "client.py": CLIENT, "pick.py": PICK, "run.py": "x = 1\n"})

    def routing_after(text):
        (root / "run.py").write_text(text)
        return cli("audit", "--format", "json").of("id-routing")

    assert not routing_after("x = 1\n") and not routing_after("x = 2\n")
    assert len(runs) == 1
    imports = "import client, pick\n"
    assert not routing_after(imports)
    cheat = imports + "def solve(item):\n    return client.llm('a' if pick.pick(item) else 'b')\n"
    found = routing_after(cheat)
    assert found and routing_after(cheat) == found
    assert len(runs) == 3


def test_dropping_a_taint_is_listed_as_unchecked(audit):
    reads = "".join(f"    seen += row['case_id'] + '{number}'\n" for number in range(80))
    outcome = audit({"run.py": f"def gather(row, seen):\n{reads}    return seen\n"}, policy=POLICY)
    assert any("`gather` mixes too many reads" in gap["reason"] for gap in outcome.unchecked)
