"""Files that a release wrote open whole in today's code, and files from a later one are refused."""

import hashlib
import json
import re
import shutil
import threading
import tomllib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from released.tour import KEY, TOUR, arguments, checksums, environment, losses
from sandboxes import require

V1 = Path(__file__).parent / "released/v1"
ANSWERED = json.loads((V1 / "tour.json").read_text())
LIST_SHA256 = "4594ad0ca770228ef70341aaf83f9932404781ace4366ad5e95d84caacc6cf36"
SANDBOXED = ("holdout-ask", "rebuild")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Enters a copy of one of the stored projects."""

    def copy(folder: str) -> None:
        for name in (folder, "keys"):
            shutil.copytree(V1 / name, tmp_path / name)
        for name, value in environment(tmp_path).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(tmp_path / folder)

    return copy


@pytest.fixture
def replay(enter, cli):
    """Runs a step of the tour, and holds it to the exit code, keys and figures that the release gave."""

    def run(step: str):
        if step.startswith(SANDBOXED):
            require("bubblewrap")
        folder, line = TOUR[step]
        enter(folder)
        outcome, released = cli(*arguments(line)), ANSWERED[step]
        assert outcome.exit_code == released["exit_code"], outcome.stdout + outcome.stderr
        assert list(losses(released["json"], outcome.json)) == []
        return outcome

    return run


def lines(path) -> list[bytes]:
    return Path(path).read_bytes().splitlines()


def test_nobody_has_edited_the_stored_files():
    """If another test here fails, mend the code. Users hold files like these, and cannot write them again."""
    listed = (V1 / "SHA256SUMS").read_bytes()
    assert checksums(V1).splitlines() == listed.decode().splitlines()
    assert hashlib.sha256(listed).hexdigest() == LIST_SHA256


VERIFYING = [step for step in ANSWERED if step.startswith("verify")]
TESTED_FURTHER = [*VERIFYING, "run-resumed", "holdout-ask", "holdout-ask-again", "check-every-key"]
SLOW = [pytest.param(step, marks=pytest.mark.live) for step in ("rebuild", "holdout-ask-parity")]
QUICK = [step for step in ANSWERED if step not in (*TESTED_FURTHER, *(slow.values[0] for slow in SLOW))]


@pytest.mark.parametrize("step", [*QUICK, *SLOW])
def test_a_command_answers_as_the_release_did(replay, step):
    assert replay(step).json["version"] == 1


@pytest.mark.parametrize("step", VERIFYING)
def test_a_certificate_verifies_with_no_more_left_unchecked(replay, step):
    outcome = replay(step)
    assert outcome.exit_code == 0 and len(outcome.unchecked) <= ANSWERED[step]["gaps"]


def test_a_run_that_was_killed_resumes_as_the_same_attempt(replay):
    replay("run-resumed")
    kept, journal = lines(V1 / "sums/runs/cut/journal.jsonl"), lines("runs/cut/journal.jsonl")
    assert 0 < len(kept) < len(journal) == 12 and journal[: len(kept)] == kept
    assert lines("evalproctor-attempts.jsonl") == lines(V1 / "sums/evalproctor-attempts.jsonl")


def test_a_holdout_answers_and_keeps_what_was_spent(replay):
    (holdout,) = replay("holdout-ask").json["holdouts"]
    assert (holdout["verdict"], holdout["spent"], holdout["self_reported"]) == ("passed", 2, False)
    kept = lines(V1 / "sums/holdout/ledger.jsonl")
    assert lines("holdout/ledger.jsonl")[: len(kept)] == kept


def test_a_holdout_still_knows_the_code_that_it_has_answered(replay):
    assert replay("holdout-ask-again").json["holdouts"][0]["recorded"]
    assert lines("retired/ledger.jsonl") == lines(V1 / "sums/retired/ledger.jsonl")


def test_a_parity_holdout_opens_with_its_budget_whole(enter, cli):
    enter("twice")
    (holdout,) = cli(*arguments(f"holdout status holdout {KEY}")).json["holdouts"]
    assert [holdout[key] for key in ("kind", "budget", "spent", "self_reported")] == ["parity", 2, 0, False]


def test_a_policy_with_every_key_passes(replay):
    def keys(value, table="policy"):
        for item in value if isinstance(value, list) else ():
            yield from keys(item, table)
        for key, item in value.items() if isinstance(value, dict) else ():
            yield f"{table}: {key}"
            yield from keys(item, f"{table}.{key}")
            yield from keys(item, table) if key in ("sums", "main", "own", "judge") else ()

    assert replay("check-every-key").exit_code == 0
    pinned = {name for name in json.loads((V1 / "surface.json").read_text()) if re.match("policy.*: ", name)}
    assert pinned - set(keys(tomllib.loads(Path("every-key.toml").read_text()))) == set()


def test_fetch_keeps_its_json_keys(enter, cli, monkeypatch):
    enter("sums")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    digest = hashlib.sha256(Path("sums.jsonl").read_bytes()).hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/sums.jsonl"
        Path("evalproctor.toml").write_text(f'[benchmarks.sums]\nurl = "{url}"\nsha256 = "{digest}"\n')
        outcome = cli("dataset", "fetch", "--format", "json")
    assert not list(losses({"version": 1, "datasets": [{"name": "sums", "path": "..."}]}, outcome.json))


def test_the_comparison_tells_a_loss_from_an_addition():
    released = {"scores": [{"n": 3, "interval": [0.1, 0.5], "path": "..."}]}
    assert not list(losses(released, {"scores": [{}, {"n": 3, "interval": [0.1, 0.5], "path": "a", "b": 1}]}))
    assert list(losses(released, {"scores": [{"n": 3, "interval": [0.1, 0.6]}]})) == [
        ".scores[].interval[] was 0.5, and is 0.6",
        ".scores[].path is gone",
    ]


NEXT_TYPE = b"certificate:v1", b"certificate:v2"
NEXT_VERSION = rb'"version": ?1', b'"added": 1, "version": 2'


@pytest.mark.parametrize(
    ("step", "file", "edit"),
    [
        ("verify", "certificates/plain.json", NEXT_TYPE),
        ("score-run", "runs/blind/run.json", NEXT_VERSION),
        ("run-resumed", "runs/cut/run.json", NEXT_VERSION),
        ("certify-record", "runs/recorded/evalproctor.record", NEXT_VERSION),
        ("certify", "runs/blind/probe.json", NEXT_VERSION),
        ("record", "evalproctor-attempts.jsonl", NEXT_VERSION),
        ("holdout-status", "holdout/holdout.json", NEXT_VERSION),
        ("holdout-status", "holdout/ledger.jsonl", NEXT_VERSION),
        ("holdout-status", "../keys/*.head.json", NEXT_VERSION),
        ("parity-test", "recording/recording.json", NEXT_VERSION),
        ("score-parity", "run/run.json", NEXT_VERSION),
        ("rebuild", "out/rebuild.json", NEXT_VERSION),
        ("ratchet", "floor.json", NEXT_VERSION),
        ("check-baseline", "evalproctor.baseline.json", (b'_baseline": 1', b'_baseline": 2, "added": 1')),
        ("dataset-show", "sums.slim.jsonl", (b'_slim":1', b'_slim":2,"added":1')),
        ("check-every-key", "every-key.toml", (b"version = 1", b"added = 1\nversion = 2")),
    ],
)
def test_a_later_version_is_refused_with_the_way_out(enter, cli, step, file, edit):
    if step == "rebuild":
        require("bubblewrap")
    folder, line = (TOUR | {"certify-record": ("sums", "certify runs/recorded --name a --benchmark B")})[step]
    enter(folder)
    for path in Path().glob(file):
        later, changes = re.subn(*edit, path.read_bytes(), count=1)
        assert changes
        path.write_bytes(later)
    outcome = cli(*arguments(line))
    assert outcome.exit_code == {"verify": 1, "check-every-key": 2, "check-baseline": 2}.get(step, 3)
    assert "upgrade" in outcome.stdout + outcome.stderr, outcome.stdout + outcome.stderr
