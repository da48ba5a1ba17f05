"""A project too large to analyse whole gives the findings that it would give whole."""

import pytest

from evalproctor.audit import outlines
from evalproctor.audit.flow import analysis
from evalproctor.core import executor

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
    "the last method of a class reads it": {
        "run.py": """
            from client import llm
            class Solver:
                def begin(self, case_id):
                    self.tries = 5 if case_id.startswith("hard") else 1
                def solve(self, text):
                    if self.tries > 1:
                        text = llm("Plan: " + text)
                    return llm(text)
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
    def switch():
        monkeypatch.setattr(analysis, "WHOLE_UP_TO", 0)
        monkeypatch.setattr(outlines, "PARSED_UP_TO", 0)
        monkeypatch.setattr("evalproctor.audit.overlap.uses._LARGE", 0)

    return switch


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
    runs, start = [], executor.in_background
    monkeypatch.setattr(executor, "in_background", lambda work: runs.append(1) or start(work))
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


BROKEN = "def {name}(row):\n    first = 1\n    second = = 2\n    third = 3\n    return row[{key!r}]\n"


def test_damage_is_listed_where_a_rule_looks_and_everywhere_when_exhaustive(audit, as_large):
    files = {
        "needed.py": BROKEN.format(name="pick", key="case_id"),
        "apart.py": BROKEN.format(name="colour", key="shade"),
        "open.py": "def cut(:\n    pass\n",
    }

    def damaged(policy):
        return {gap["path"] for gap in audit(files, policy=policy).unchecked if "parsed" in gap["reason"]}

    as_large()
    assert damaged(POLICY) == damaged(POLICY) == {"needed.py", "open.py"}
    assert damaged(POLICY + "[audit]\nexhaustive = true\n") == set(files)


def test_a_waiver_inside_a_skimmed_function_counts(audit, as_large):
    run = """
        from client import llm
        def solve(row):
            text = row["question"]
            # evalproctor: ignore[id-routing] the suffix names the language
            careful = row["case_id"].endswith("_hard")
            return llm("Think. " + text if careful else text)
    """
    as_large()
    outcome = audit({"client.py": CLIENT, "run.py": run}, policy=POLICY)
    assert not outcome.of("id-routing") and len(outcome.json["waived"]) == 1


@pytest.mark.parametrize(("sent", "rules"), [("texts", []), ("golds", ["gold-leak"])])
def test_a_helper_with_a_closure_keeps_its_callers_apart(audit, sent, rules):
    run = f"""
        from client import llm
        def collect(jobs):
            results = []
            def run_one(job):
                results.append(job())
            for job in jobs:
                run_one(job)
            return results
        def solve(row):
            text, gold = row["question"], row["answer"]
            golds = collect([lambda: gold])
            texts = collect([lambda: text])
            return llm({sent}[0])
    """
    findings = audit({"client.py": CLIENT, "run.py": run}, policy=POLICY).findings
    assert [finding["rule"] for finding in findings] == rules
