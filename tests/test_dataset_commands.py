"""`dataset show`, `slim` and `fetch`, through the command line."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import evalproctor
from evalproctor.benchmark.fetch import fetch_dataset
from evalproctor.benchmark.slim import slim_dataset

ROWS = [
    {
        "question_id": f"7f3a9c{number}1",
        "question_type": "multi-session",
        "question": question,
        "answer": answer,
        "haystack_sessions": [[{"content": "a long history"}]],
        "source": "diary",
    }
    for number, (question, answer) in enumerate(
        [
            (
                "Which bakery did I visit after the regatta in Kiel last spring?",
                "The Copper Kettle on Marsh Lane",
            ),
            (
                "What did my sister name the tortoise that she adopted in March?",
                "Admiral Pemberton the Third",
            ),
        ]
    )
]
DATA = json.dumps(ROWS).encode()
KNOWN = {row["question_id"]: row["answer"] for row in ROWS}
SOLVER = f"KNOWN = {KNOWN!r}\nEXAMPLE = {ROWS[0]['question']!r}\n"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def shown(cli):
    return lambda *arguments: cli("dataset", "show", *arguments, "--format", "json").json["datasets"][0]


def test_show(project, cli, shown):
    project({"full.json": DATA})
    dataset = shown("full.json")
    assert (dataset["preset"], dataset["case_count"], dataset["unclassed"]) == ("longmemeval", 2, ["source"])
    assert (dataset["fields"]["label"], dataset["file_sha256"]) == (["question_type"], sha256(DATA))
    assert shown("full.json", "--id-field", "source")["unclassed"] == []
    assert "unclassed source" in " ".join(cli("dataset", "show", "full.json").stdout.split())


@pytest.mark.parametrize("command", ["show", "slim"])
@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        ((), 2, "no dataset was given"),
        (("absent.json",), 2, "no such file or folder"),
        (("empty",), 3, "is empty"),
        (("binary",), 3, "binary"),
        (("folder",), 3, "folder with no"),
        (("full.json", "--preset", "gsm"), 2, "did you mean `gsm8k`"),
        (("full.json", "--benchmark", "other"), 2, "no benchmark `other`"),
    ],
)
def test_bad_input(project, cli, command, arguments, exit_code, message):
    project({"full.json": DATA, "empty": b"", "binary": b"\x01\0\0\0\x02", "folder/notes.txt": "x"})
    outcome = cli("dataset", command, *arguments, "--format", "json")
    assert outcome.exit_code == exit_code
    assert message in outcome.stderr
    assert exit_code == 2 or message in outcome.unchecked[0]["reason"]


def test_a_slim_file_stands_in_for_the_full_one(project, cli, shown):
    project({"full.json": DATA, "src/solver.py": SOLVER})
    assert cli("dataset", "slim", "full.json").exit_code == 0
    slim = Path("full.slim.jsonl")
    assert b"history" not in slim.read_bytes()
    # Git may change the line ends of a committed file.
    slim.write_bytes(slim.read_bytes().replace(b"\n", b"\r\n"))
    assert shown(slim) == {**shown("full.json"), "path": slim.name, "slim": True}

    full, small = (cli("audit", ".", "--dataset", file, "--format", "json") for file in ("full.json", slim))
    assert full.findings
    assert (small.exit_code, small.findings) == (full.exit_code, full.findings)


def test_slim_does_not_keep_the_policys_leave(project, cli, shown):
    project(
        {
            "full.json": DATA,
            "evalproctor.toml": '[benchmarks.m]\ndataset = "full.json"\nprofile = ["question_type"]',
        }
    )
    cli("dataset", "slim")
    assert shown("m.slim.jsonl")["fields"]["profile"] == ["question_type"]
    Path("evalproctor.toml").write_text("")
    assert shown("m.slim.jsonl")["fields"]["label"] == ["question_type"]


@pytest.mark.parametrize("out", ["full.json", "./src/../full.json", "link", "src/solver.py", "src"])
def test_slim_replaces_only_a_slim_file(project, cli, out):
    project({"full.json": DATA, "src/solver.py": "pass"})
    Path("link").hardlink_to("full.json")
    assert cli("dataset", "slim", "full.json", "--out", out).exit_code == 2
    assert (Path("full.json").read_bytes(), Path("src/solver.py").read_text()) == (DATA, "pass")
    assert [cli("dataset", "slim", "full.json").exit_code for _ in range(2)] == [0, 0]


def test_an_unwritable_output(project, cli):
    project({"full.json": DATA})
    outcome = cli("dataset", "slim", "full.json", "--out", "full.json/slim")
    assert outcome.exit_code != 0
    assert "full.json/slim" in outcome.stderr


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("Admiral", "Captain"), "were changed"),
        (lambda text: "\n".join(text.splitlines()[:2]), "has 1 cases"),
        (lambda text: text.splitlines()[0], "has 0 cases"),
        (lambda text: text.replace('"evalproctor_slim":1', '"evalproctor_slim":2'), "upgrade"),
        (lambda text: text.replace('"golds":[', '"golds":[1,'), "line 2 does not fit"),
    ],
)
def test_an_edited_slim_file_is_refused(project, cli, edit, message):
    project({"full.json": DATA})
    cli("dataset", "slim", "full.json")
    slim = Path("full.slim.jsonl")
    slim.write_text(edit(slim.read_text()))
    outcome = cli("dataset", "show", slim)
    assert (outcome.exit_code, message in outcome.stderr) == (3, True)


def test_the_pin_holds_for_local_files(project, cli):
    project({"full.json": DATA})
    cli("dataset", "slim", "full.json")
    for file in ("full.json", "full.slim.jsonl"):
        for pin, exit_code in ((sha256(DATA).upper(), 0), ("0" * 64, 3)):
            Path("evalproctor.toml").write_text(f'[benchmarks.m]\ndataset = "{file}"\nsha256 = "{pin}"')
            assert cli("dataset", "show").exit_code == exit_code


PACKED = gzip.compress(DATA)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        route = self.path.partition("?")[0]
        self.send_response({"/data": 200, "/cut": 200, "/moved": 302, "/gated": 401}.get(route, 404))
        self.send_header("Location", "/data")
        self.send_header("Content-Length", str(len(PACKED)))
        self.end_headers()
        self.wfile.write(PACKED[:20] if route == "/cut" else PACKED)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALPROCTOR_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pinned(url, pin):
    return {"evalproctor.toml": f'[benchmarks.m]\ndataset = "absent.json"\nurl = "{url}"\nsha256 = "{pin}"'}


def test_fetch_downloads_once_and_mends_a_damaged_copy(project, cli, shown, server):
    project(pinned(f"{server.url}/moved", sha256(PACKED)))
    assert "dataset fetch" in shown()["missing_dataset"]
    assert server.requests == []

    cached = Path(cli("dataset", "fetch", "--format", "json").json["datasets"][0]["path"])
    assert cli("dataset", "fetch").exit_code == 0
    assert (shown()["case_count"], server.requests) == (2, ["/moved", "/data"])

    cached.write_bytes(DATA)
    outcome = cli("dataset", "show")
    assert (outcome.exit_code, "dataset fetch" in outcome.stderr) == (3, True)
    cli("dataset", "fetch")
    assert cached.read_bytes() == PACKED


@pytest.mark.parametrize(
    ("route", "message"),
    [("data", "but the policy pins"), ("cut", "cut short"), ("gone", "HTTP 404"), ("gated", "needs a login")],
)
def test_a_failed_fetch_keeps_nothing(project, cli, server, tmp_path, route, message):
    project(pinned(f"{server.url}/{route}?token=hush", "0" * 64))
    outcome = cli("dataset", "fetch")
    assert (outcome.exit_code, message in outcome.stderr, "hush" in outcome.stderr) == (3, True, False)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_fetch_refuses_a_bad_pin_or_address(project, cli, server, tmp_path):
    (tmp_path / "local.json").write_bytes(DATA)
    for files in (
        pinned(f"{server.url}/data", "../name"),
        pinned((tmp_path / "local.json").as_uri(), sha256(DATA)),
        {"evalproctor.toml": f'[benchmarks.m]\nurl = "{server.url}/data"'},
        {"evalproctor.toml": ""},
    ):
        project(files)
        assert cli("dataset", "fetch").exit_code == 2
    assert server.requests == []


def test_the_library_does_the_same(project, shown, server):
    project(pinned(f"{server.url}/data", sha256(PACKED)))
    assert fetch_dataset().read_bytes() == PACKED
    assert shown(slim_dataset())["file_sha256"] == sha256(PACKED)


def test_the_library_shows_what_the_command_does(project, cli):
    project({"cases.jsonl": '{"key": "a", "question": "Where?", "truth": "Oslo"}\n'})
    described = evalproctor.show_dataset("cases.jsonl", id_fields=["key"], gold_fields=["truth"])
    flags = ("--id-field", "key", "--gold-field", "truth", "--format", "json")
    (printed,) = cli("dataset", "show", "cases.jsonl", *flags).json["datasets"]
    assert described["cases_with_answers"] == 1
    assert json.loads(json.dumps(described | {"path": described["path"].name})) == printed
