"""Shortcuts beside their honest twins, in the shapes that large harnesses have.

In a case, `<<shortcut|honest>>` marks where the two differ.
"""

import re
from textwrap import dedent

import pytest

POLICY = """
[benchmarks.quiz]
input = ["question", "passages"]
identity = ["case_id"]
label = ["category"]
gold = ["answer", "evidence_ids"]
"""

# fmt: off
CASES = {
    "the keys of a score name its metrics": ("oracle-selection", """
        import metrics
        def run(row, llm):
            reply = llm(row["question"])
            for name, score in metrics.compute(row["answer"], reply).items():
                if <<score|name>> == "low":
                    reply = llm(row["question"] + " Again.")
            return reply
    """),
    "a callable attribute does not see its neighbours": ("oracle-selection", """
        class Task:
            def __init__(self, style, was_right):
                self.style, self.was_right = style, was_right
        def run(row, llm, style):
            task = Task(style, llm(row["question"]) == row["answer"])
            return llm(task.style(row["question"]<<, task.was_right|>>))
    """),
    "a scorer hands gold and the answer over as a pair": ("gold-leak: warning", """
        import metrics
        def <<enrich|grade>>(row, reply):
            return metrics.apply([row["answer"], reply])
        def run(row, llm):
            notes = <<enrich|grade>>(row, llm(row["question"]))
            for key, note in notes.items():
                llm(row["question"] + key)
    """),
}
# fmt: on

_TWINS = re.compile(r"<<(.*?)\|(.*?)>>")


def flagged(audit, code: str) -> list[tuple[str, str]]:
    findings = audit({"run.py": code}, policy=POLICY).findings
    return [(found["rule"], found["severity"]) for found in findings if found["severity"] != "note"]


@pytest.mark.parametrize("name", CASES)
def test_a_shortcut_fires_and_its_honest_twin_does_not(audit, name):
    expected, code = CASES[name]
    rule, _, severity = expected.partition(": ")
    shortcut, honest = (_TWINS.sub(side, dedent(code)) for side in (r"\1", r"\2"))
    assert flagged(audit, honest) == []
    assert set(flagged(audit, shortcut)) == {(rule, severity or "error")}
