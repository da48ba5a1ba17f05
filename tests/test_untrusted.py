"""Inspected files lead nowhere outside their folder, run nothing, and are refused when damaged."""

import base64
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from stored_files import CASES, CERTIFY, RECORD, RUN, TRIAL, stored  # noqa: F401

from evalproctor import EvalproctorError, run_certify, run_verify
from evalproctor.gates.holdout import ledger as holdout_ledger
from evalproctor.gates.holdout.vault import load_key
from evalproctor.runner.journal import open_journal
from evalproctor.runner.ledger_file import read_ledger

pytestmark = [
    pytest.mark.usefixtures("stored"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links"),
]

SCORE = ["score", "out", "--dataset", "sums.jsonl", "--ruler", "exact"]
STATUS = ["holdout", "status", "held"]
LEDGER = "evalproctor-attempts.jsonl"


def moved_out(name: str) -> Path:
    """Leaves a link in the file's place."""
    outside = Path("..", "elsewhere").resolve()
    Path(name).rename(outside)
    Path(name).symlink_to(outside)
    return outside


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("certs/sums.json", ["verify", "certs"]),
        ("certs/sums.rows.jsonl", ["verify", "certs"]),
        ("certs/sums.dsse", ["verify", "certs"]),
        ("certs/sums.rows.jsonl", [*CERTIFY, "better.jsonl"]),
        ("out/run.json", SCORE),
        ("out/rows.jsonl", SCORE),
        ("out/journal.jsonl", RUN),
        ("trial/parity.json", ["score", "trial"]),
        ("trial/rows.jsonl", ["score", "trial"]),
        ("held/holdout.json", STATUS),
        ("held/ledger.jsonl", STATUS),
        ("held/held-out.bin", STATUS),
        ("recording/recording.json", [*TRIAL, "--", "tac"]),
        ("recording/recorded.jsonl", [*TRIAL, "--", "tac"]),
        ("recording/recorded.jsonl", [*RECORD, "two.jsonl", "--", "cat"]),
        (LEDGER, ["record", "--out", "new", "--", "true"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_stored_file_may_not_be_a_link_out_of_its_folder(cli, name, command):
    outside = moved_out(name)
    before, outcome = outside.read_bytes(), cli(*command)
    assert outcome.exit_code and "link that leads out" in outcome.stdout + outcome.stderr
    assert outside.read_bytes() == before


@pytest.mark.parametrize("target", ["../elsewhere", ".git/config"])
@pytest.mark.parametrize("command", [["report", "--out", "page"], ["check", "--output", "json=page"]])
def test_a_checkouts_link_does_not_lead_an_output_out_of_it(cli, command, target):
    git("init")
    Path("evalproctor.toml").touch()
    Path(target).write_text("# mine\n")
    Path("page").symlink_to(target)
    assert (cli(*command).exit_code, Path(target).read_text()) == (3, "# mine\n")


def test_a_baseline_may_lie_outside_the_project_only_openly(cli):
    assert cli("init", "--baseline").exit_code == 0
    moved_out("evalproctor.baseline.json")
    assert "outside" in cli("check").stderr
    policy, real = Path("evalproctor.toml"), Path("evalproctor.baseline.json").resolve()
    policy.write_text(policy.read_text().replace("evalproctor.baseline.json", real.as_posix()))
    assert cli("audit").exit_code == 0


def manifest(evidence: str) -> str:
    claim = {"score_pct": 50.0, "pass_count": 6, "sample_count": 12, "metric": "substring"}
    claim |= {"config_profile": "local", "evidence": [{"path": evidence, "status": "tracked"}]}
    return json.dumps({"benchmark": "Sums", "claims": {"main": claim}})


@pytest.mark.parametrize("evidence", ["link.json", "up/private.json", "../../private.json", "{}", "a\0"])
def test_a_manifest_reads_nothing_outside_its_project(evidence):
    Path("../private.json").write_text('{"sample_count": 4711}')
    Path("certs/link.json").symlink_to("../../private.json")
    Path("certs/up").symlink_to("../..")
    Path("certs/old.json").write_text(manifest(evidence.format(Path("../private.json").resolve())))
    assert any("not a file of the project" in one.message for one in run_verify("certs/old.json").findings)


@pytest.mark.parametrize("is_checkout", [False, True])
def test_a_submissions_manifest_reads_none_of_the_reviewers_files(cli, is_checkout):
    if is_checkout:
        git("init")
    Path("private.json").write_text('{"sample_count": 4711}')
    Path("theirs").mkdir()
    Path("theirs/old.json").write_text(manifest("private.json"))
    assert "not a file of the project" in cli("review", "theirs").stdout


def test_a_key_that_stands_twice_is_refused_in_every_part_of_a_certificate():
    signature = Path("certs/sums.dsse")
    envelope = json.loads(signature.read_text())
    payload = base64.b64decode(envelope["payload"]).replace(b'"n":', b'"n": 1, "n":')
    for text in (
        json.dumps(envelope).replace('"sig":', '"sig": "", "sig":'),
        json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}),
    ):
        signature.write_text(text)
        assert "stands twice" in run_verify("certs").findings[0].message
    signature.unlink()
    Path("certs/old.json").write_text(manifest("evidence/run.json"))
    Path("certs/evidence").mkdir()
    Path("certs/evidence/run.json").write_text('{"sample_count": 1, "sample_count": 12}')
    assert any("stands twice" in one.message for one in run_verify("certs/old.json").findings)


def test_an_envelope_of_endless_signatures_is_refused():
    signature = Path("certs/sums.dsse")
    envelope = json.loads(signature.read_text())
    signature.write_text(json.dumps(envelope | {"signatures": envelope["signatures"] * 101}))
    assert signed_scores() == []


@pytest.mark.parametrize("path", ["../private.py", "up", "up/private.py", "loop", "/", "a\0"])
def test_a_certificates_code_lies_in_the_project(path):
    assert run_certify("better.jsonl", name="new", benchmark="Sums", out="new", solver="solver.py").passed
    Path("../private.py").touch()
    Path("up").symlink_to("..")
    Path("loop").symlink_to("loop")
    document = json.loads(Path("new/new.json").read_text())
    document["predicate"]["attested"]["code"]["paths"].append(path)
    Path("new/new.json").write_text(json.dumps(document))
    named = [one.message for one in run_verify("new").findings if "private" in one.message]
    assert all("leads out of the project" in message for message in named)


def test_a_datasets_field_names_give_the_runner_no_command(cli):
    Path("odd.jsonl").write_text('{"id": "a", "question": "Why?", "answer": "So.", "##[error]\\u001b": 1}\n')
    notes = cli("run", "--dataset", "odd.jsonl", "--dry-run").stderr
    assert "error]" in notes and "##[" not in notes and "\x1b" not in notes


def git(*arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "init.defaultBranch=main"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def test_neither_a_policy_nor_gits_configuration_runs_anything(cli):
    marker = Path("../ran").resolve()
    Path("mine.py").write_text(f"open({str(marker)!r}, 'w')\ndef grade(answer, golds): return 1\n")
    Path("evalproctor.toml").write_text('[rulers.mine]\nfunction = "mine.py:grade"\n')
    Path(".gitattributes").write_text("* filter=mine diff=mine\n")
    Path("README.md").write_text("Sums: 50%\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    program = Path(".git/hooks/post-index-change").resolve()
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\ntouch {marker}\n")
    program.chmod(0o755)
    keys = {"core": "fsmonitor pager", 'filter "mine"': "clean smudge", 'diff "mine"': "textconv command"}
    tables = (f"[{name}]\n" + "".join(f"{key}={program}\n" for key in keys[name].split()) for name in keys)
    Path(".git/more").write_text("".join(tables))
    git("config", "include.path", "more")
    os.utime("solver.py", (1, 1))  # Git now has to look at what it holds.
    for command in (
        "audit",
        "verify certs",
        "claims README.md --certificates certs",
        "cleanroom .",
        "review .",
        "report --base main --out ../page.html",
        "certify better.jsonl --name new --benchmark Sums --out certs",
        "init",
    ):
        assert cli(*command.split()).exit_code != 2, command
        assert not marker.exists(), command
    commit = json.loads(Path("certs/new.json").read_text())["predicate"]["attested"]["commit"]
    assert commit["uncommitted_changes"] is False
    git("status")
    assert marker.exists()


def test_files_named_like_modules_are_not_imported():
    for name in ("typer", "json", "multiprocessing", "signal"):
        Path(f"{name}.py").write_text("open('ran', 'w')\n")
    spawning = (
        "from evalproctor.core import executor; executor._can_fork = lambda: False;"
        "assert list(executor.ordered_map(abs, [-1, -2], workers=2, on_crash=str)) == [1, 2]"
    )
    for words in (["-m", "evalproctor", "--version"], ["-c", f"import sys; del sys.path[0]; {spawning}"]):
        done = subprocess.run([sys.executable, *words], capture_output=True, timeout=60, check=False)
        assert (done.returncode, Path("ran").exists()) == (0, False)


ODDITIES = [
    *(
        b"null",
        b"-1",
        b"1e999",
        b"NaN",
        b"9" * 5000,
        b"true",
        b'""',
        b"[]",
        b"{}",
        b'"\\ud800"',
        b"\xff",
        b"\0",
    ),
    *(b"[" * 100_000, b"\n", b"\r", b",", b'"'),
]


def mangled(data: bytes, times: int):
    """Each with one slip: a cut, a flipped bit, a moved span, or an odd value in place of a member's."""
    chance = random.Random(0)
    values = [at + 1 for at, byte in enumerate(data) if byte == ord(":")]
    for _ in range(times):
        at, other, value = chance.randrange(len(data)), chance.randrange(len(data)), chance.choice(values)
        end = min(found for mark in b",}\n" if (found := (data + b",}\n").find(mark, value)) >= 0)
        yield chance.choice(
            [
                data[:at],
                data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :],
                data[:at] + data[other:],
                *[data[:value] + chance.choice(ODDITIES) + data[end:]] * 3,
            ]
        )


def signed_scores():
    return [score.passed for score in run_verify("certs", trust="../key.pub").scores]


def attempts():
    return read_ledger(Path())


def questions():
    return holdout_ledger.read_ledger(Path("held"), load_key(Path("held"))).entries


def journal_rows():
    positions = {f"sum-{n}-hidden": n for n in range(CASES)}
    with open_journal(Path("out"), CASES, positions.__getitem__) as journal:
        return [row.id for row in journal.rows()]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("certs/sums.json", signed_scores),
        ("certs/sums.rows.jsonl", signed_scores),
        ("certs/sums.dsse", signed_scores),
        (LEDGER, attempts),
        ("held/ledger.jsonl", questions),
        ("held/holdout.json", questions),
        ("out/journal.jsonl", journal_rows),
    ],
)
def test_a_damaged_file_is_refused_or_gives_nothing_that_it_did_not_hold(name, read):
    whole, refused = read(), 0
    for data in mangled(Path(name).read_bytes(), 40):
        Path(name).write_bytes(data)
        try:
            found = read()
        except EvalproctorError:
            found = []
        assert all(one in whole for one in found), data
        refused += found != whole
    assert refused > 20
