"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import json
import os
from pathlib import Path

import pytest
import zstandard

from evalproctor.benchmark.load import load_benchmark
from evalproctor.core.errors import InputError
from evalproctor.core.policy import BenchmarkPolicy
from evalproctor.core.tables import limits, read_rows
from evalproctor.parity.cases import read_cases

CLEAN = "id,correct\na,1\nb,0\n"
LINES = '{"id": "a", "correct": true}\n{"id": "b", "correct": false}\n'
PACKED = zstandard.compress(LINES.encode())


def dataset(*ids):
    return "".join(json.dumps({"id": key, "question": "Which river?", "answer": "x"}) + "\n" for key in ids)


def table(*ids):
    return "id,correct\n" + "".join(f"{key},TRUE\n" for key in ids)


@pytest.mark.parametrize(
    "content",
    [
        "Run 3, May\n" + CLEAN,
        "Model,ours\nDate,today\n\nid,answer,correct\na,x,yes\nb,y,no\n",
        "Details,Grades\n" + CLEAN,
        "id;correct;note, if any\na;1,0;x\nb;0,0;y\n",
        "correct\n1,0\n0,0\n",
        "| id | correct |\n|---|:-:|\n| a | pass |\n| b | fail |\n",
        "id,correct\na,1\nID,Correct\nb,0\n",
        ",correct\nb,0\na,1\n",
        CLEAN + "合计,1\n",
        CLEAN + "Total (2),1\nAverage,0.5\n",
        LINES.replace('"correct": false', '"Correct": false'),
        LINES.replace("true", 'true, "correct": true'),
        "\ufeff\ufeff" + LINES,
        PACKED,
        zstandard.compress(LINES[:40].encode()) + zstandard.compress(LINES[40:].encode()),
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_results_are_read_as_the_clean_table(project, cli, content):
    project({"我的 结果/r 1.jsonl": content, "d.jsonl": dataset("a", "b")})
    scored = cli("score", "我的 结果/r 1.jsonl", "--dataset", "d.jsonl", "--format", "json")
    assert [(one["n"], one["passed"], one["ungraded"]) for one in scored.json["scores"]] == [(2, 1, 0)]
    assert scored.findings == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"a": false, "b": true, "a": true}', "the key `a` two values"),
        (LINES.replace("false", 'false, "correct": true'), "line 2 gives the key `correct` two values"),
        (LINES.replace("false", 'false, "x": "\\u003a", "correct": true'), "line 2 gives the key"),
        (LINES.replace('"b"', "NaN") + LINES, "line 2 has no `id`"),
        ("Run 3\n" + LINES, "a line of text above its JSON"),
        (LINES.replace("\n", ",\n"), "no comma after it"),
        ("{'id': 'a', 'correct': True}\n", "json.dumps"),
        (PACKED[:-4], "cut short"),
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_doubtful_results_are_refused(project, cli, content, words):
    project({"r": content})
    scored = cli("score", "r")
    assert scored.exit_code == 3 and words in scored.stderr


@pytest.mark.parametrize("header", [",correct", "index,correct"])
def test_a_shuffled_data_frame_keeps_its_index(project, header):
    root = project({"r.csv": f"{header}\n2,1\n0,0\n1,0\n"})
    assert next(read_rows(root / "r.csv")).fields == {"index": "2", "correct": "1"}


def test_a_datasets_unnamed_index_stays_out_of_its_fingerprints(project):
    project(
        {
            "with.csv": ",question,answer\n7,Why?,a\n2,How?,b\n",
            "bare.csv": "question,answer\nWhy?,a\nHow?,b\n",
        }
    )
    indexed, bare = (
        load_benchmark("quiz", BenchmarkPolicy(dataset=name), Path.cwd()) for name in ("with.csv", "bare.csv")
    )
    assert indexed.dataset.fingerprints.cases_sha256 == bare.dataset.fingerprints.cases_sha256


def test_a_group_typed_in_another_case_is_the_same_group(project, cli):
    project({"r.csv": "id,correct,category\na,1,ART\nb,0,art\nc,0,art\nd,1,geo\n"})
    (score,) = cli("score", "r.csv", "--format", "json").json["scores"]
    assert [(group["name"], group["n"]) for group in score["groups"]] == [("art", 3), ("geo", 1)]


def each_pairing(project, cli, ids, results):
    project({"d.jsonl": dataset(*ids), "old.csv": table(*ids), "new": results})
    commands = [("score", "new", "--dataset", "d.jsonl"), ("compare", "old.csv", "new")]
    return [cli(*command) for command in (*commands, ("ratchet", "old.csv", "new"))]


@pytest.mark.parametrize(
    ("ids", "results"),
    [
        ((1, 2), table("1.0", "2.0")),
        (("1", "2"), '[{"id": 1.0, "correct": 1}, {"id": 2, "correct": 1}]'),
        (("007", "7", "1e5", "100000", "1.0", "1"), table("1", "1.0", "100000", "1e5", "7", "007")),
        ((10**20 + 1, 10**20), json.dumps([{"id": 10**20 + n, "correct": 1} for n in (0, 1)])),
    ],
)
def test_ids_meet_across_files(project, cli, ids, results):
    assert [outcome.exit_code for outcome in each_pairing(project, cli, ids, results)] == [0, 0, 0]


@pytest.mark.parametrize(
    ("written", "retyped"), [("007", "7"), ("1e5", "100000"), ("12345678901234567890", "1.23457E+19")]
)
def test_a_retyped_id_is_named_and_never_matched(project, cli, written, retyped):
    for outcome in each_pairing(project, cli, (written, "a"), table(retyped, "a")):
        assert outcome.exit_code and "retyped as a number" in " ".join(outcome.stdout.split())


def test_metrics_meet_in_any_case(project, cli):
    project({"a.csv": "id,correct,f1\na,1,1\nb,0,0.5\n", "b.csv": "ID,Correct,F1\na,1,1\nb,0,0.5\n"})
    assert cli("compare", "a.csv", "b.csv", "--metric", "f1").exit_code == 0
    assert cli("ratchet", "a.csv", "b.csv").exit_code == 0


def test_parity_cases_from_a_spreadsheet(project):
    project({"c.csv": 'Name;ARGS\n007 ;"[""-r""]"\n', "bad.csv": "name,args\na,['-r']\n"})
    (case,) = read_cases("c.csv")
    assert (case.name, case.steps[0].args) == ("007", ("-r",))
    with pytest.raises(InputError, match=r"line 2: in the cell `args`.*json\.dumps"):
        read_cases("bad.csv")


@pytest.fixture
def small_limits(monkeypatch):
    for name in ("LONGEST_ROW", "LONGEST_CSV_ROW", "FREE_EXPANSION"):
        monkeypatch.setattr(limits, name, 1 << 20)
    monkeypatch.setattr(limits, "MOST_BLANK_ROWS", 100)


LONG = "x" * (3 << 19)
DEEP = "[" * 200 + "]" * 200


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f'{LINES}{{"id": "{LONG}"}}\n', "line 3 is longer than the limit of 1 MiB"),
        (f'[{{"id": "{LONG}"}}]', "a row is longer"),
        (f'{{"rows": [{{"id": "{LONG}"}}]}}', "a row is longer"),
        (f"{CLEAN}c,{LONG}\n", "line 4 is longer"),
        (CLEAN + "\n" * 200, "blank rows"),
        (CLEAN + "c" + "," * 100_000, "line 4 has more than 100,000 cells"),
        (f'{LINES}{{"id": {DEEP}}}\n', "line 3 is nested too deeply"),
        (f'[\n{{"id": {DEEP}}}]', "line 2 is nested too deeply"),
        (gzip.compress(LINES.encode() + b"\n" * (8 << 20), mtime=0), "expands to more than 400 times"),
        (PACKED + zstandard.compress(b"\n" * (8 << 20)), "expands to more than 400 times"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_limit_is_named(tmp_path, small_limits, content, words):
    (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=words):
        list(read_rows(tmp_path / "t"))


@pytest.mark.parametrize("layout", ["{0}\n{0}\n{0}\n", "[{0},{0},{0}]", '{{"rows": [{0},{0},{0}]}}'])
def test_the_limits_are_on_a_row_and_not_on_its_file_or_its_text(tmp_path, small_limits, layout):
    row = {"text": '[{\\"\\ and some words' * 20_000}
    (tmp_path / "t").write_text(layout.format(json.dumps(row)))
    assert [each.fields for each in read_rows(tmp_path / "t")] == [row] * 3


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("strict = TRUE", "write `true` or `false`"),
        ("[controls]\npass_mark = 0,5", "decimal point"),
        ("a" + ".a" * 100_000 + " = 1", "more than 100 parts"),
        ('x = """\n' + "a\n" * 20_000 + '"""', "unknown key `x`"),
        ("#" * 2**21, "larger than 1 MB"),
    ],
    ids=lambda value: value[:16],
)
def test_a_policy_is_refused_with_the_cause(project, cli, policy, words):
    project({"evalproctor.toml": policy})
    refused = cli("dataset", "show")
    assert refused.exit_code == 2 and words in refused.stderr


def test_a_pipe_is_no_policy(project, cli):
    os.mkfifo(project({}) / "evalproctor.toml")
    assert "not a regular file" in cli("dataset", "show").stderr
