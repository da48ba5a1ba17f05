"""Damaged tables, policies and documents are read or refused, and never crash their parsers."""

import json
import os
import random
from collections import Counter
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from mutation import mutated

import evalproctor
from evalproctor.benchmark.load import load_benchmark
from evalproctor.certificates.claims.document import parse
from evalproctor.certificates.claims.names import Names
from evalproctor.certificates.claims.verdicts import judge
from evalproctor.core.errors import EvalproctorError, PolicyError
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.tables.nesting import Nesting
from evalproctor.parity.cases import read_cases

ROUNDS = int(os.environ.get("EVALPROCTOR_FUZZ_ROUNDS", "80"))
ROWS = [
    {"id": key, "question": "Which one?", "choices": ["a", "b"], "answer": 1, "correct": key != 7}
    | {"score": 0.5, "attempt": 1, "category": "x", "timestamp": "2025-01-01"}
    for key in ("a", 7, "007")
]
TABLES = [
    "".join(json.dumps(row) + "\n" for row in ROWS),
    json.dumps(ROWS, indent=1),
    json.dumps({"summary": {"accuracy": 0.67, "total": 3}, "results": ROWS}),
    json.dumps({str(row["id"]): row for row in ROWS}),
    "Quiz\n,id,question,choices,answer,score\n0,a,\"Why, then?\",\"['a', 'b']\",A,1\n"
    "1,b,Who?,[],x,0\n,Total,,,,1\n",
    "sep=;\nid;question;correct;tries\n1;Who is it?;0,5;1\n2;Why so?;TRUE;2\n",
    'id\tquestion\tpassed\n1\t"Who" is it?\tyes\n2\tWhy so?\tno\n',
    '{"name": "a", "args": ["-r"], "stdin": {"base64": "/w=="}}\n'
    '{"name": 2, "steps": [{"files": {"f": ""}}]}\n',
]
POLICY = """\
strict = true
rules = { id-routing = "warning" }
[benchmarks.quiz]
profile = ["language", 'a.b[]']
paths = ["**/*.py", "!old/*"]
[audit]
entry_points = ["solver:solve"]
[controls]
pass_mark = 0.5
[[switches]]
name = "ROUTE"
value = "0"
benchmarks = ["quiz"]
[[waivers]]
rule = "id-list"
path = "src/*.py"
line = 3
reason = \"\"\"
Withdrawn upstream.\"\"\"
"""
DOCUMENT = """\
---
title: Heron, 74.2% on Quiz
model-index:
- name: Heron
  results: [{dataset: {name: Quiz}, metrics: [{type: accuracy, value: 0.742}]}]
---
# Heron ![acc 74%](https://img.shields.io/badge/Quiz-74.2%25-blue) ![b][r]
> - We score **74.2%** (371/500) on `Quiz` <!-- evalproctor: not-a-claim -->, 我们得分 ７９，5&nbsp;%.

| System | Quiz \\| F1 |
|---|--:|
| Ours | 79,5 ± 0.3 |
Note.
| Other | over 70% |

<h2>Results</h2><table><tr><th rowspan=2>Quiz<th colspan="2">Accuracy</tr><tr><td>0.74<td>80</table>

<!-- evalproctor: results main -->
| a |
|---|

[r]: https://img.shields.io/static/v1?label=Quiz&message=74%25
"""


def damaged(*samples):
    for seed in range(ROUNDS):
        yield mutated(samples[seed % len(samples)], random.Random(seed))


def test_a_damaged_table_is_read_or_refused(project):
    root, read = project({}), Counter()
    for text in damaged(*TABLES):
        (root / "t").write_text(text, encoding="utf-8")
        with suppress(EvalproctorError):
            for score in evalproctor.run_score("t").scores:
                assert 0 <= score.passed <= score.n and 0 <= score.score <= 1, text
                read["results"] += 1
        with suppress(EvalproctorError):
            cases = load_benchmark("quiz", BenchmarkPolicy(dataset="t"), root).dataset.cases
            assert len({case.key for case in cases}) == len(cases), text
            read["datasets"] += 1
        with suppress(EvalproctorError):
            assert all(case.name and case.steps for case in read_cases("t")), text
    assert min(read["results"], read["datasets"]) > ROUNDS / 20


def test_a_damaged_policy_is_read_or_refused_at_a_line_that_it_has(project):
    root, read = project({}), 0
    for text in damaged(POLICY):
        (root / "evalproctor.toml").write_text(text, encoding="utf-8")
        try:
            read += bool(load_policy().file)
        except PolicyError as error:
            assert 1 <= int(error.path.partition(":")[2] or 1) <= text.count("\n") + 1, text
    assert read > ROUNDS / 20


def test_every_figure_of_a_damaged_document_points_into_it():
    figures = 0
    for text in damaged(DOCUMENT):
        document = parse(text)
        for passage in document.passages:
            assert len(passage.body.offsets) == len(passage.body.text), text
        for reading, _ in judge(document, Names([], ["Heron"]), Counter(), marks=True):
            body, figure = reading.setting.passage.body, reading.setting.figure
            assert all(0 <= at < len(text) for at in body.offsets[figure.start : figure.end]), text
            figures += 1
    assert figures > ROUNDS


TEXT = st.text('[]{}"\\\na', max_size=6)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8),
    st.integers(1, 7),
)
def test_depth_is_measured_wherever_the_text_is_cut(value, size):
    data, nesting = json.dumps(value).encode(), Nesting()
    depths = [
        each for start in range(0, len(data), size) for each in nesting.feed(data[start : start + size])
    ]
    assert max(depths, default=0) == depth(value) and depths[-1:] in ([], [0])
