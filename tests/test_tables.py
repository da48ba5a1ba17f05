"""The shared reader: the same rows from every form of a table, or a message that names the fault."""

import codecs
import csv
import gzip
import io
import json
import math
import sys

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import EvalproctorError, InputError
from evalproctor.core.tables import read_rows
from evalproctor.core.text import decode

ROWS = [
    {"id": "007", "question": 'Who said "no", and when?\nName the year.', "answer": "1.50"},
    {"id": "1e5", "question": "哪条河最长; why?", "answer": "NaN"},
    {"id": "TRUE", "question": "Café, tea or both?", "answer": ""},
]


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return text.getvalue()


def parquet(rows):
    data = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), data)
    return data.getvalue()


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TEXTS = {
    "lines": LINES,
    "lines with blanks": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS, indent=1),
    "holder": json.dumps({"version": 2, "meta": {"by": "us"}, "my.cases": ROWS}),
    "usual holder": json.dumps({"authors": [{"name": "us"}], "data": ROWS}, indent=1),
    "keyed": json.dumps({row["id"]: row for row in ROWS}),
    "keyed in a holder": json.dumps({"meta": {"v": 1}, "tasks": {row["id"]: row for row in ROWS}}),
    "csv": delimited(ROWS),
    "tsv": delimited(ROWS, "\t"),
    "semicolons": "sep=;\r\n" + delimited(ROWS, ";"),
    "title": "River quiz,,\nExported today, by us\n\n" + delimited(ROWS) + ",,\n",
    "joined": delimited(ROWS[:1]) + delimited(ROWS[1:]),
}


@pytest.fixture
def read(tmp_path):
    def run(content, name="table"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(path))

    return run


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("form", TEXTS)
def test_every_form_gives_the_same_rows(read, form, encoding, pack):
    assert [row.fields for row in read(pack(TEXTS[form].encode(encoding)))] == ROWS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet(read, pack):
    assert [row.fields for row in read(pack(parquet(ROWS)))] == ROWS


def test_parquet_without_the_extra(read, monkeypatch):
    data = parquet(ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"evalproctor\[parquet\]"):
        read(data)


@pytest.mark.parametrize(
    ("form", "position"),
    [
        ("lines with blanks", "line 4"),
        ("csv", "line 4"),
        ("array", "item 2"),
        ("keyed", "item 2 (key '1e5')"),
    ],
)
def test_positions(read, form, position):
    assert read(TEXTS[form])[1].position == position


@pytest.mark.parametrize(
    "text", ['{"s": 1}\n{"s": NaN}\n%s', '[{"s": 1}, {"s": NaN}, %s]', '{"r": [{"s": 1}, {"s": NaN}, %s]}']
)
def test_what_python_writes_is_read(read, text):
    one, nan, large = (row.fields["s"] for row in read(text % json.dumps({"s": 2**70 + 1})))
    assert (one, math.isnan(nan), large) == (1, True, 2**70 + 1)


def test_quotes_in_unquoted_tsv_are_text(read):
    rows = read('id\tquestion\n1\t"Hamlet" is by whom?\n2\t"Open\n3\tshut"\n')
    assert [row.fields["question"] for row in rows] == ['"Hamlet" is by whom?', '"Open', 'shut"']


def test_one_line_of_json_lines_is_one_row(read):
    row = {"id": "a", "turns": [{"text": "hello"}]}
    assert [each.fields for each in read(json.dumps(row) + "\n", "one.jsonl")] == [row]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"PK\x03\x04\0\0", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (gzip.compress(LINES.encode())[:-12], "cut short"),
        (parquet(ROWS)[:-20], "not valid Parquet"),
        (LINES[:-9], "line 3 is not valid JSON.*cut short"),
        (LINES + "[1]\n", "line 4 is not a JSON object"),
        ('[{"a": 1},\n{"a": 2},\n]', "line [23], column"),
        ('[{"a": 1}]\n[{"a": 2}]', "line 2, column 1"),
        ('{"rows": [{"a": ' + "9" * 5000 + "}]}", "too many digits"),
        ("[1, 2]", "item 1 is not a JSON object"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "several arrays"),
        ('{"a": 1}\n{"a": ' + "[" * 100_000 + "\n", "nested too deeply"),
        ("id,q\n1,a\n2,café\n".encode("cp1252"), "line 3 is not valid UTF-8"),
        ('{"q": "a"}\n{"q": "é"}\n'.encode("cp1252"), "line 2 is not valid UTF-8"),
        ('[\n{"q": "é"}]'.encode("cp1252"), "line 2 is not valid UTF-8"),
        (LINES.encode("utf-16")[:-1], "not valid UTF-16"),
        ("id,q\n1,a\n2,b,c\n3,d\n", "line 3 has 3 cells"),
        ("id,q\n1,a,b\n2,b,c\n3,d,e\n", "line 2 has 3 cells"),
        ("id,q,a\n1,a,b\n2,b", "line 3 has 2 cells"),
        ('id,q\n1,a\n2,"b\n3,c\n', "line 3 is not valid CSV"),
        ('id\tq\n1\t"Open\n2\tshut"\n', "line 2 has a quote"),
        ("id,q,q\n1,a,b\n", "`q` twice"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    assert refusal.value.path.endswith("table")


CELL = st.text(st.sampled_from(list('ab 7,;|\t"\né河')), max_size=8).map(lambda text: f"x{text}")


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.lists(st.builds(lambda a, b: {"id": a, "question": b}, CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_cells_survive(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "cells"
    path.write_bytes(delimited(rows, delimiter).encode())
    try:
        assert [row.fields for row in read_rows(path)] == rows
    except InputError as error:
        assert delimiter == "\t" and "may be text" in error.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_decode_unicode(encoding):
    assert decode("name = 'é河'\r\n".encode(encoding)) == "name = 'é河'\r\n"


def test_decode_obeys_a_coding_comment():
    text = "#!/usr/bin/python\n# -*- coding: gbk -*-\nname = '河'\n"
    assert decode(text.encode("gbk")) == decode(text.encode()) == text
    assert decode(b"# coding: utf-7\n#+AAo-x = 1\n").endswith("\nx = 1\n")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\ncaf\xe9\n", "line 2 is not valid UTF-8"),
        (b"# coding: nonsense\n\xe9", "line 2"),
        (b"\x7fELF\2\1\0\0\0", "binary"),
        (codecs.BOM_UTF16_LE + b"a\0b", "UTF-16"),
    ],
)
def test_decode_never_guesses(data, message):
    with pytest.raises(InputError, match=message):
        decode(data)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(EvalproctorError, match="No space"), atomic_write(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "old")]
