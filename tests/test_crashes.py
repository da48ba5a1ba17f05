"""Kills, full disks and internal errors: the old state or the new, and never exit 0."""

import errno
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from run_project import snapshot
from stored_files import CERTIFY, RECORD, SPLIT, TRIAL, stored  # noqa: F401

import evalproctor.check.adoption.init  # Once here, and not in every fork.
import evalproctor.check.gates  # noqa: F401
from evalproctor import run_score, run_verify
from evalproctor.cli import main
from evalproctor.parity.recording import read_recording

resource = pytest.importorskip("resource")
pytestmark = [pytest.mark.usefixtures("stored"), pytest.mark.filterwarnings("ignore:.*fork")]


def in_child(command, prepare) -> tuple[int, str]:
    """The exit code and the messages of a command, in a fork that first calls `prepare`."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        code = 99
        try:
            os.environ.pop("EVALPROCTOR_DEBUG", None)
            sys.stdout, sys.stderr = open(os.devnull, "w"), open(writer, "w", buffering=1)  # noqa: SIM115
            prepare()
            code = main(command)
        finally:
            os._exit(code)
    os.close(writer)
    with open(reader) as messages:
        text = messages.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), text


def copied_at_each_rename(folder: Path, moments: Path):
    """Each copy is what a kill at that moment would leave."""
    numbers = count()

    def watch(event, _):
        if event == "os.rename":
            shutil.copytree(folder, moments / f"{next(numbers):03}", symlinks=True)

    return lambda: sys.addaudithook(watch)


def killed_at_the_switch():
    def watch(event, arguments):
        if event == "os.rename" and Path(arguments[1]).name == "current":
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def room_for(size: int):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def certified():
    report = run_verify("certs", trust="../key.pub")
    assert not report.findings
    return [score.passed for score in report.scores]


def recorded():
    return len(read_recording("recording").cases) if Path("recording/recording.json").exists() else None


def tried():
    return run_score("trial").scores[0].passed


SIGNED = [*CERTIFY, "better.jsonl", "--key", "../key"]
UNFORCED_SIGNED = [word for word in SIGNED if word != "--force"]
RERECORD = [*RECORD, "two.jsonl", "--", "cat"]
# The command, a folder to empty first, what a reader then sees, and what it sees before and after.
TOGETHER = {
    "a certificate is replaced": (SIGNED, None, certified, [6], [9]),
    "a certificate is new": (UNFORCED_SIGNED, "certs", certified, [], [9]),
    "a recording is replaced": (RERECORD, None, recorded, 1, 2),
    "a recording is new": (RERECORD, "recording", recorded, None, 2),
    "a trial is replaced": ([*TRIAL, "--", "true"], None, tried, 1, 0),
}


@pytest.mark.parametrize(("command", "emptied", "seen", "old", "new"), TOGETHER.values(), ids=TOGETHER)
def test_files_that_belong_together_change_at_once(command, emptied, seen, old, new):
    folder, moments = Path(command[command.index("--out") + 1]), Path("../moments")
    if emptied:
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    assert in_child(command, copied_at_each_rename(folder, moments))[0] in (0, 1)
    assert seen() == new
    states = []
    for moment in sorted(moments.iterdir()):
        shutil.rmtree(folder)
        moment.rename(folder)
        states.append(seen())
    assert states == [old] * states.count(old) + [new] * states.count(new)
    assert (states[0], states[-1]) == (old, new)


@pytest.mark.parametrize("name", ["a certificate is replaced", "a certificate is new", "a recording is new"])
def test_after_a_kill_the_same_command_finishes_and_clears_up(name):
    command, emptied, seen, old, new = TOGETHER[name]
    folder = Path(command[command.index("--out") + 1])
    if emptied:
        shutil.rmtree(folder)
    assert (in_child(command, killed_at_the_switch)[0], seen()) == (-signal.SIGKILL, old)
    assert (main(command), seen()) == (0, new)
    assert not [path for path in folder.iterdir() if path.is_symlink() or path.name.startswith(".")]


def test_without_links_the_files_are_still_replaced(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse)
    assert (main(SIGNED), certified()) == (0, [9])
    assert main([*CERTIFY, "better.jsonl"]) == 0
    assert sorted(os.listdir("certs")) == ["sums.json", "sums.rows.jsonl"]


@pytest.mark.parametrize(
    ("command", "size"),
    [
        (SIGNED, 1000),
        (RERECORD, 200),
        ([*SPLIT, "--out", "other"], 700),
        (["ratchet", "floor.json", "better.jsonl", "--update"], 100),
        (["check", "--no-cache", "--policy", "../policy.toml", "--output", "json=floor.json"], 100),
        (["record", "--out", "other", "--", "true"], 1000),
        (["init", "--baseline"], 200),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_full_disk_changes_nothing_and_is_named(command, size):
    before = snapshot("..")
    code, messages = in_child(command, room_for(size))
    assert (code, len(messages.splitlines())) == (3, 1)
    assert "cannot be written: File too large" in messages and ".part" not in messages
    assert snapshot("..") == before


def full_stdout():
    sys.stdout = open("/dev/full", "w")  # noqa: SIM115


def abandoned_stdout():
    reader, writer = os.pipe()
    os.close(reader)
    sys.stdout = open(writer, "w")  # noqa: SIM115


def closed_stdout():
    sys.stdout = None


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("prepare", [full_stdout, abandoned_stdout, closed_stdout])
def test_a_report_that_reaches_nobody_is_no_pass(prepare):
    code, messages = in_child(
        ["check", "--policy", "../policy.toml", "--output", "json=report.json"], prepare
    )
    assert (code, messages.startswith("error: the output cannot be written")) == (3, True)
    assert Path("report.json").exists()


class Panic(BaseException):
    """As a native library raises."""


@pytest.mark.parametrize(
    "error", [MemoryError(), RecursionError(), SystemExit(0), EOFError(), Panic()], ids=repr
)
@pytest.mark.parametrize("place", ["certificates.verify.verify_path", "output.formats.render"])
def test_whatever_is_raised_ends_in_exit_3(cli, monkeypatch, place, error):
    def fail(*_, **__):
        raise error

    monkeypatch.delenv("EVALPROCTOR_DEBUG")
    monkeypatch.setattr(f"evalproctor.{place}", fail)
    outcome = cli("verify", "certs")
    assert (outcome.exit_code, len(outcome.stderr.splitlines())) == (3, 1)


@pytest.mark.parametrize("source", ["sys.exit(0)", "def grade(answer, golds): sys.exit(0)"])
def test_a_ruler_that_exits_gives_no_verdict(cli, source):
    Path("mine.py").write_text(f"import sys\n{source}\n")
    Path("evalproctor.toml").write_text('[rulers.mine]\nfunction = "mine.py:grade"\n')
    outcome = cli("score", "out", "--dataset", "sums.jsonl", "--ruler", "mine")
    assert (outcome.exit_code, "tried to end the process" in outcome.stderr) == (3, True)
