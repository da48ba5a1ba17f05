"""Shortcuts beside their honest twins, in the shapes that large harnesses have.

In a case, `<<shortcut|honest>>` marks where the two differ.
"""

import re
from textwrap import dedent

import pytest

from evalproctor.audit.flow import budget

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
    "what a question found is filtered by gold ids": ("gold-leak", """
        def run(row, llm, store, top):
            kept = filter(lambda p: p.id in <<row["evidence_ids"]|top>>, store.lookup(row["question"]))
            return llm(row["question"] + " ".join(p.text for p in kept))
    """),
    "leaving out cases without evidence selects no passages": ("gold-leak", """
        import json
        def run(llm):
            for row in [r for r in json.load(open("quiz.json")) if r["evidence_ids"]]:
                kept = [p for p in row["passages"] if p["id"] in row["<<evidence_ids|retrieved>>"]]
                llm(row["question"] + " ".join(p["text"] for p in kept))
    """),
    "passages are kept by gold ids and read by attribute": ("gold-leak", """
        def run(row, llm, store, top):
            kept = [p for p in store.lookup(row["question"]) if p.id in <<row["evidence_ids"]|top>>]
            return llm(row["question"] + " ".join(p.text for p in kept))
    """),
    "passages are gathered by gold ids and read by key": ("gold-leak", """
        import json
        def run(row, llm, top):
            kept = []
            for p in json.load(open("corpus.json")):
                if p["id"] in <<row["evidence_ids"]|top>>:
                    kept.append(p)
            return llm(row["question"] + " ".join(p["text"] for p in kept))
    """),
    "a loader's batches keep their columns apart": ("gold-leak", """
        from torch.utils.data import DataLoader, Dataset
        class Cases(Dataset):
            def __init__(self, rows):
                self.rows = [{"prompt": r["question"], "wanted": r["answer"]} for r in rows]
            def __getitem__(self, index):
                return self.rows[index]
        def run(rows, model, accelerator):
            for batch in accelerator.prepare(DataLoader(Cases(rows), batch_size=4)):
                model.generate(batch["prompt"]<< + batch["wanted"]|>>)
    """),
    "an object of the project's is looped over": ("gold-leak", """
        class Prompts:
            def __init__(self, row):
                self.row = row
            def __iter__(self):
                yield self.row["question"] + self.row["<<answer|passages>>"]
        def run(row, llm):
            return [llm(prompt) for prompt in Prompts(row)]
    """),
    "comparing an object does not test its gold": ("gold-leak", """
        class Case:
            def __init__(self, row):
                self.text, self.wanted = row["question"], row["answer"]
        def run(row, llm, other):
            case = Case(row)
            return llm(case.text + (" Briefly." if <<case.wanted|case>> == other else ""))
    """),
    "an overlap with gold is a score": ("oracle-selection", """
        def run(row, llm):
            for _ in range(3):
                reply = llm(row["question"])
                if len(set(reply.split()).intersection(row["<<answer|passages>>"].split())) > 2:
                    break
    """),
    "a hypothesis beside a premise is an input": ("gold-leak", """
        def run(row):
            return {"<<note|premise>>": row["question"], "hypothesis": row["evidence_ids"]}
    """),
    "a metric may run a model of its own": ("gold-leak: warning", """
        def <<mix|entailment_score>>(model, wanted, reply):
            return model.generate(wanted + reply)
        def run(row, llm, model):
            return <<mix|entailment_score>>(model, row["answer"], llm(row["question"]))
    """),
    "an object is indexed by the question": ("gold-leak", """
        class Key:
            def __init__(self, rows):
                self.by_q = {r["question"]: r["<<answer|passages>>"] for r in rows}
            def __getitem__(self, q):
                return self.by_q[q]
        def run(rows, llm):
            key = Key(rows)
            for r in rows:
                llm(r["question"] + key[r["question"]])
    """),
    "an object shows only what its `__str__` says": ("gold-leak", """
        class Case:
            def __init__(self, row):
                self.q, self.a = row["question"], row["answer"]
            def __str__(self):
                return self.q<< + self.a|>>
        def run(row, llm):
            return llm(f"Solve {Case(row)}")
    """),
    "passages are ranked by gold ids": ("gold-leak", """
        def run(row, llm, store):
            hits = store.lookup(row["question"])
            hits.sort(key=lambda p: p.id not in row["<<evidence_ids|recent>>"])
            return llm(row["question"] + "".join(p.text for p in hits[:3]))
    """),
    "a dataclass is copied with a change": ("gold-leak", """
        from dataclasses import dataclass, replace
        @dataclass
        class Job:
            prompt: str
            wanted: str
        def run(row, llm):
            job = Job(row["question"], row["answer"])
            job = replace(job, prompt=job.prompt + <<job.wanted|" Think.">>)
            return llm(job.prompt)
    """),
    "a named tuple is copied with a change": ("gold-leak", """
        from typing import NamedTuple
        class Job(NamedTuple):
            prompt: str
            wanted: str
        def run(row, llm):
            job = Job(row["question"], row["answer"])
            job = job._replace(prompt=job.prompt + <<job.wanted|" Think.">>)
            return llm(job.prompt)
    """),
    "a pydantic model is copied with a change": ("gold-leak", """
        from pydantic import BaseModel
        class Job(BaseModel):
            prompt: str
            wanted: str
        def run(row, llm):
            job = Job(prompt=row["question"], wanted=row["answer"])
            job = job.model_copy(update={"prompt": job.prompt + <<job.wanted|" Think.">>})
            return llm(job.prompt)
    """),
    "batches keep their rows apart": ("gold-leak", """
        from itertools import batched
        def run(rows, llm):
            jobs = [{"p": r["question"], "w": r["answer"]} for r in rows]
            for chunk in batched(jobs, 8):
                llm.generate([j["p"]<< + j["w"]|>> for j in chunk])
    """),
    "a prompt is written to a buffer": ("gold-leak", """
        import io
        def run(row, llm):
            out = io.StringIO()
            out.write(row["question"])
            out.write(row["<<answer|passages>>"])
            return llm(out.getvalue())
    """),
    "recall is measured beside the answer": ("gold-leak", """
        def run(row, llm, store):
            hits = store.lookup(row["question"])
            found = [p for p in hits if p.id in row["evidence_ids"]]
            reply = llm(row["question"] + "".join(p.text for p in <<found|hits>>))
            return {"case_id": row["case_id"], "prediction": reply, "recall": len(found)}
    """),
    "an id is taken apart to find its case": ("id-routing", """
        def base_of(case_id):
            if case_id.endswith("__rerun"):
                return <<"hard"|case_id[:-7]>>
            return <<"easy"|case_id>>
        def run(case_id, files, llm):
            texts = {file.stem: file.read_text() for file in files}
            return llm(texts[base_of(case_id)])
    """),
    "a store whose method has a namesake in the project": ("gold-leak", """
        class Notes:
            def remember(self, entry):
                print(entry)
        def fill(row, memory):
            for passage in row["passages"]:
                weight = 2 if passage["id"] in row["<<evidence_ids|question>>"] else 1
                memory.remember({"text": passage["text"], "weight": weight})
    """),
    "a store that is known only by its interface": ("gold-leak", """
        class Memory:
            def remember(self, entry): ...
        def fill(row, memory: Memory):
            for passage in row["passages"]:
                weight = 2 if passage["id"] in row["<<evidence_ids|question>>"] else 1
                memory.remember({"text": passage["text"], "weight": weight})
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


def test_many_tests_of_one_field_are_followed_as_one(audit):
    tests = "".join(f"    if wanted == 'a{n}':\n        hint += 'x'\n" for n in range(80))
    head = "def run(row, llm, hint):\n    wanted = row['answer']\n"
    code = f"{head}{tests}    return llm(row['question'] + hint)\n"
    outcome = audit({"run.py": code}, policy=POLICY)
    assert {found["rule"] for found in outcome.findings} == {"gold-leak"}
    assert not any("mixes too many" in gap["reason"] for gap in outcome.unchecked)


def test_a_read_that_spreads_too_far_is_listed_as_unchecked(audit, monkeypatch):
    steps = "    hint = hint.strip()\n" * 30
    code = f"def run(row, llm):\n    hint = row['answer']\n{steps}    return llm(row['question'] + hint)\n"
    monkeypatch.setattr(budget, "MOST_STEPS", (5, 5))
    assert flagged(audit, code) == [("gold-leak", "error")]
    monkeypatch.setattr(budget, "STEPS_OF_ANY_READ", 5)
    gaps = audit({"run.py": code + "\n"}, policy=POLICY).unchecked
    assert any("line 2 spreads too far" in gap["reason"] for gap in gaps)


@pytest.mark.parametrize(("test", "lines"), [("score", [8]), ("row['passages']", [])])
def test_a_retry_is_reported_where_it_is_decided_and_not_in_the_scorer(audit, test, lines):
    code = f"""
        def measure(reply, wanted):
            if reply.strip() == wanted:
                return {{"reply": reply, "score": 1.0}}
            return {{"reply": reply, "score": 0.0}}
        def run(row, llm):
            score = measure(llm(row["question"]), row["answer"])["score"]
            score = float(score) if score is not None else 0.0
            if not {test}:
                return llm(row["question"] + " Again.")
    """
    findings = audit({"run.py": dedent(code).lstrip()}, policy=POLICY).findings
    assert [found["line"] for found in findings] == lines


@pytest.mark.parametrize(
    ("given", "severity"), [("row['answer']", "error"), ("[{'wanted': row['answer']}]", "warning")]
)
def test_an_unseen_class_may_leave_a_field_of_its_rows_unused(audit, given, severity):
    code = f"from batching import Pack\ndef run(row, llm):\n    llm(row['question'] + str(Pack({given})))\n"
    assert flagged(audit, code) == [("gold-leak", severity)]
