"""The audit's cache saves time and changes nothing else."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalproctor
from evalproctor.audit import cache_store, outlines
from evalproctor.audit.cache import caching, remember

QUESTION = "Which harbour did the lighthouse keeper's daughter sail from in the spring of the flood?"
DATASET = json.dumps({"question_id": "q-7731", "question": QUESTION, "answer": "Port Ellery"}) + "\n"
SOLVER = """
import json
from openai import OpenAI
from hints import hint

for line in open("dataset.jsonl"):
    row = json.loads(line)
    OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": hint(row)}])
"""
HONEST = "def hint(row):\n    return row['question']\n"
LEAKING = "def hint(row):\n    return row['question'] + row['answer']\n"
VERSIONS = {
    "hints.py": [
        HONEST,
        LEAKING,
        "\n\n" + LEAKING,
        LEAKING + "def broken(:\n",
        "from extra import more\ndef hint(row):\n    return more(row)\n",
        "from tests.test_extra import more\ndef hint(row):\n    return more(row)\n",
    ],
    "extra.py": [
        None,
        HONEST.replace("hint", "more"),
        LEAKING.replace("hint", "more"),
        f"def more(row):\n    return 'Port Ellery' if row['question'] == {QUESTION!r} else row['question']\n",
        "x = " + "(" * 600 + "1" + ")" * 600,
    ],
    "tests/test_extra.py": [
        None,
        "import pytest\n" + LEAKING.replace("hint", "more") + f"def test_it():\n    assert {QUESTION!r}\n",
    ],
    "prompt.txt": [None, "Be brief.", QUESTION],
    "dataset.jsonl": [DATASET, DATASET.replace("lighthouse keeper's daughter sail", "old pilot row out")],
    "evalproctor.toml": [None, 'version = 1\n[[forbidden]]\nname = "more"\n'],
}


@pytest.fixture
def root(project):
    return project({"solver.py": SOLVER, "hints.py": LEAKING, "dataset.jsonl": DATASET})


@pytest.fixture
def outlined(monkeypatch):
    """The names of the files that were outlined rather than recalled."""
    names, outline = [], outlines.outline_text
    monkeypatch.setattr(
        outlines, "outline_text", lambda n, *a, **k: names.append(n.name) or outline(n, *a, **k)
    )
    return names


def audited(**options) -> str:
    return evalproctor.render(evalproctor.run_audit(dataset="dataset.jsonl", **options), format="json")


def database(cache_folder: Path) -> Path:
    return cache_folder / "audit" / "audit.sqlite"


def test_cached_and_uncached_reports_agree_over_random_edits(root):
    chance, seen = random.Random(4), set()
    (root / "tests").mkdir()
    for _ in range(30):
        name = chance.choice([*VERSIONS, "hints.py", "extra.py"])
        if (text := chance.choice(VERSIONS[name])) is None:
            (root / name).unlink(missing_ok=True)
        else:
            (root / name).write_text(text)
        seen.add(report := audited())
        assert report == audited(cache=False)
    assert len(seen) > 8


def test_only_an_edited_file_is_outlined_again(root, outlined):
    assert json.loads(audited())["findings"]
    outlined.clear()
    (root / "hints.py").write_text(HONEST)
    assert not json.loads(audited())["findings"]
    assert outlined == ["hints.py"]


@pytest.mark.parametrize("command", ["audit", "check"])
def test_no_cache_neither_writes_nor_reads(root, cli, cache_folder, outlined, command):
    (root / "evalproctor.toml").write_text("version = 1\n")
    cli(command, "--no-cache")
    assert not cache_folder.exists()
    cli(command)
    assert database(cache_folder).exists()
    outlined.clear()
    cli(command, "--no-cache")
    assert sorted(outlined) == ["hints.py", "solver.py"]


def test_review_leaves_the_cache_alone(root, cli, cache_folder):
    assert cli("review", root, "--dataset", "dataset.jsonl", "--format", "json").findings
    assert not database(cache_folder).exists()


@pytest.mark.parametrize("through_link", [False, True])
def test_a_cache_inside_the_project_is_not_used(root, monkeypatch, tmp_path, through_link):
    (inside := root / "kept").mkdir()
    (tmp_path / "link").symlink_to(inside)
    monkeypatch.setenv("EVALPROCTOR_CACHE", str(tmp_path / "link" if through_link else inside))
    assert json.loads(audited())["findings"]
    assert not list(inside.iterdir())


def test_a_folder_that_others_can_write_is_not_used(root, cache_folder):
    (cache_folder / "audit").mkdir(parents=True)
    (cache_folder / "audit").chmod(0o777)
    audited()
    assert not database(cache_folder).exists()


def test_a_value_is_believed_only_under_its_own_key_and_secret(tmp_path, cache_folder):
    def recalled(fresh: str) -> list[str]:
        with caching([tmp_path]):
            return [remember("word", [key], lambda key=key: f"{fresh} {key}") for key in "ab"]

    assert recalled("first") == recalled("second") == ["first a", "first b"]
    with closing(sqlite3.connect(database(cache_folder))) as connection, connection:
        connection.execute("UPDATE entries SET value = (SELECT value FROM entries WHERE rowid = 1)")
    assert recalled("third") == ["first a", "third b"]
    (cache_folder / "audit" / "secret").unlink()
    assert recalled("fourth") == ["fourth a", "fourth b"]


def test_other_code_of_ours_starts_afresh(root, outlined, monkeypatch):
    audited()
    monkeypatch.setattr(cache_store, "_code_digest", lambda: b"another release")
    audited()
    assert outlined.count("solver.py") == 2


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 500, lambda data: data[:5000], lambda data: b""])
def test_a_damaged_cache_is_replaced(root, cache_folder, outlined, damage):
    expected, file = audited(), database(cache_folder)
    file.write_bytes(damage(file.read_bytes()))
    assert audited() == audited() == expected
    outlined.clear()
    assert audited() == expected and not outlined


def test_a_busy_or_unusable_cache_costs_only_time(root, cache_folder, monkeypatch):
    expected = audited()
    monkeypatch.setattr(cache_store, "_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(database(cache_folder))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert audited() == expected
    assert database(cache_folder).exists()
    monkeypatch.setenv("EVALPROCTOR_CACHE", str(database(cache_folder) / "not a folder"))
    assert audited() == expected


def test_the_oldest_entries_make_room(tmp_path, cache_folder, monkeypatch):
    monkeypatch.setattr(cache_store, "MAX_BYTES", 100_000)
    for number in range(30):
        with caching([tmp_path]):
            remember("filler", [number], lambda: "x" * 10_000)
    assert database(cache_folder).stat().st_size <= 100_000
    with caching([tmp_path]):
        assert [remember("filler", [number], str) for number in (0, 29)] == ["", "x" * 10_000]


def test_what_would_come_back_changed_is_not_kept(tmp_path):
    for _ in range(2):
        with caching([tmp_path]):
            assert remember("pair", [], lambda: (1, 2)) == (1, 2)
            assert remember("odd", ["\ud800"], lambda: "\ud800") == "\ud800"
