"""Each argument that takes a path, given each kind of wrong one: it is refused by name, before any work."""

import json
import os
import shlex
from pathlib import Path

import pytest
import typer
from rebuild_project import case_lines
from run_project import SOLVER, solver, sums

import evalproctor

WRONG = {
    "empty": "odd/empty",
    "folder": "odd/folder",
    "binary": "odd/binary",
    "missing": "odd/missing",
    "below": "odd/empty/below",
}
_CERTIFY = "certify --name new --benchmark Sums"
_RUN = "run --isolation none"
_PROBE = "probe --isolation none"
_SPLIT = "holdout split --threshold 0.3 --budget 1 --size 8"
_ASK = "holdout ask --isolation none"
_PARITY = "parity test --isolation none"
_REBUILD = "rebuild --rounds 1 --threshold 0.3 --budget 1"
_JOB = "--reference ./program --docs docs --cases cases.jsonl"

# A command, with `?` for the path, and the kinds of path that are not wrong there.
POLICY = "empty"
NEW_FILE = "empty binary missing"
NEW_FOLDER = "folder missing"
NEW_KEY = "missing"
SLOTS = {
    "init ?": "folder",
    "check ?": "folder",
    "check --policy ?": POLICY,
    "check --output json=?": NEW_FILE,
    "baseline ?": "folder",
    "baseline --policy ?": POLICY,
    "review ?": "",
    "review run --policy ?": POLICY,
    "review run --dataset ?": "",
    "review run --trust ?": "",
    "review tested --ignore-list ?": "",
    "review run --out ?": NEW_FILE,
    "report ? --out page.html": "folder",
    "report --out ?": NEW_FILE,
    "report --out page.html --markdown ?": NEW_FILE,
    "report --out page.html --badge ?": "",
    "report --out page.html --policy ?": POLICY,
    "audit ? --dataset sums.jsonl": "",
    "audit --dataset ?": "",
    "audit --policy ?": POLICY,
    "record --out ? -- SOLVER": NEW_FOLDER,
    "record --out new --dataset ? -- SOLVER": "",
    "record --out new --policy ? -- SOLVER": POLICY,
    f"{_RUN} --dataset ? --out new -- SOLVER": "",
    f"{_RUN} --dataset ? --dry-run": "",
    f"{_RUN} --dataset sums.jsonl --out ? -- SOLVER": NEW_FOLDER,
    f"{_RUN} --dataset sums.jsonl --out new --policy ? -- SOLVER": POLICY,
    f"{_PROBE} --dataset ? -- SOLVER": "",
    f"{_PROBE} --dataset sums.jsonl --out ? -- SOLVER": "empty missing",
    f"{_PROBE} --dataset sums.jsonl --policy ? -- SOLVER": POLICY,
    "score ?": "",
    "score rows.jsonl --dataset ?": "",
    "score rows.jsonl --human-verdicts ?": "",
    "score tested/p --ignore-list ?": "",
    "score rows.jsonl --policy ?": POLICY,
    "compare ? rows.jsonl": "",
    "compare rows.jsonl ?": "",
    "compare rows.jsonl rows.jsonl ?": "",
    "compare rows.jsonl rows.jsonl --dataset ?": "",
    "compare tested/p tested/p --ignore-list ?": "",
    "compare rows.jsonl rows.jsonl --policy ?": POLICY,
    f"{_CERTIFY} ?": "",
    f"{_CERTIFY} rows.jsonl --out ?": NEW_FOLDER,
    f"{_CERTIFY} rows.jsonl --key ?": "",
    f"{_CERTIFY} rows.jsonl --human-verdicts ?": "",
    f"{_CERTIFY} rows.jsonl --solver ?": "binary",
    f"{_CERTIFY} run --dataset sums.jsonl --ruler exact --probe ?": "",
    f"{_CERTIFY} rows.jsonl --cleanroom ?": "",
    f"{_CERTIFY} run --dataset sums.jsonl --ruler exact --holdout ?": "",
    f"{_CERTIFY} run --dataset sums.jsonl --ruler exact --holdout held --holdout-key ?": "",
    f"{_CERTIFY} rows.jsonl --dataset ?": "",
    f"{_CERTIFY} tested/p --ignore-list ?": "",
    f"{_CERTIFY} rows.jsonl --policy ?": POLICY,
    "verify ?": "",
    "verify certificates --trust ?": "",
    "verify certificates --dataset ?": "",
    "verify certificates --policy ?": POLICY,
    "claims ? --certificates certificates": "",
    "claims docs --certificates ?": "folder",
    "claims docs --certificates certificates --policy ?": POLICY,
    "cleanroom ? --preset programbench": "",
    # This one may be a path on the agent's machine.
    "cleanroom tree --preset programbench --reference ?": "folder binary missing below",
    "cleanroom tree --preset programbench --known-outputs ?": "",
    "cleanroom tree --preset programbench --results ?": "",
    "cleanroom tree --preset programbench --policy ?": POLICY,
    "ratchet ? rows.jsonl": "",
    "ratchet ? rows.jsonl --update": "missing",
    "ratchet rows.jsonl ?": "",
    "ratchet rows.jsonl rows.jsonl --dataset ?": "",
    "ratchet tested/p tested/p --ignore-list ?": "",
    "ratchet rows.jsonl rows.jsonl --policy ?": POLICY,
    f"{_REBUILD} {_JOB} --out new --reference ? -- SOLVER": "",
    f"{_REBUILD} {_JOB} --out new --docs ? -- SOLVER": "folder",
    f"{_REBUILD} {_JOB} --out new --cases ? -- SOLVER": "",
    f"{_REBUILD} {_JOB} --out ? -- SOLVER": NEW_FOLDER,
    f"{_REBUILD} {_JOB} --out new --key ? -- SOLVER": NEW_KEY,
    f"{_REBUILD} {_JOB} --out new --signing-key ? -- SOLVER": "",
    f"{_REBUILD} {_JOB} --out new --policy ? -- SOLVER": POLICY,
    "parity record ? --out new -- ./program": "",
    "parity record cases.jsonl --out ? -- ./program": NEW_FOLDER,
    "parity record cases.jsonl --out new --policy ? -- ./program": POLICY,
    f"{_PARITY} ? -- SOLVER": "",
    f"{_PARITY} recording --out ? -- SOLVER": NEW_FOLDER,
    f"{_PARITY} recording --policy ? -- SOLVER": POLICY,
    "dataset show ?": "",
    "dataset show sums.jsonl --policy ?": POLICY,
    "dataset slim ?": "",
    "dataset slim sums.jsonl --out ?": "empty missing",
    "dataset slim sums.jsonl --policy ?": POLICY,
    "dataset fetch --policy ?": "",
    f"{_SPLIT} ? --out new": "",
    f"{_SPLIT} sums.jsonl --out ?": NEW_FOLDER,
    f"{_SPLIT} sums.jsonl --out new --key ?": NEW_KEY,
    f"{_SPLIT} sums.jsonl --out new --policy ?": POLICY,
    f"{_ASK} ? -- SOLVER": "",
    f"{_ASK} held --key ? -- SOLVER": "",
    f"{_ASK} held --workdir ? -- SOLVER": "folder",
    f"{_ASK} held --hide ? -- SOLVER": "empty folder binary",
    f"{_ASK} held --policy ? -- SOLVER": POLICY,
    "holdout status ?": "",
    "holdout status held --key ?": "",
}


# A file that is offered as a certificate, and is none, fails the gate.
FAILS = {("verify ?", "empty"), ("verify ?", "binary")}
RAN = "ran"


@pytest.fixture(scope="module")
def sound_project(tmp_path_factory):
    """All that the commands need beside the wrong path. Its programs leave a file if they run."""
    top = tmp_path_factory.mktemp("paths")
    rows = ({"id": f"sum-{n}-hidden", "correct": n > 2} for n in range(12))
    tests = {"test_branches": ["b"], "test_results": [{"name": "t", "branch": "b", "status": "passed"}]}
    files = {
        "evalproctor.toml": '[benchmarks.sums]\ndataset = "sums.jsonl"\n',
        "sums.jsonl": sums(12).decode(),
        "solver.py": solver(before=f"open({RAN!r}, 'w')").decode(),
        "rows.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "tested/p/p.eval.json": json.dumps(tests),
        "cases.jsonl": case_lines(8),
        "program": f"#!/bin/sh\n: > {shlex.quote(str(top / 'project' / RAN))}\ncat\n",
        "tree/main.py": "print(input())\n",
        "docs/scores.md": "We score 75% on Sums.\n",
        "odd/empty": "",
        "odd/binary": "".join(map(chr, range(256))),
    }
    for name, text in files.items():
        (top / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "project" / name).write_text(text, "latin-1")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(top / "project")
        patch.setenv("XDG_DATA_HOME", str(top / "data"))
        Path("odd/folder").mkdir()
        Path("program").chmod(0o755)
        reports = (
            evalproctor.run_blind(SOLVER, dataset="sums.jsonl", out="run", isolation="none", grade=False),
            evalproctor.run_certify("rows.jsonl", name="old", benchmark="Sums", out="certificates"),
            evalproctor.run_holdout_split("sums.jsonl", out="held", threshold=0.3, budget=1, size=8),
            evalproctor.run_parity_record("cases.jsonl", ["./program"], out="recording"),
        )
        assert all(report.passed for report in reports)
        Path(RAN).unlink()
    return top


def stamps(top: Path) -> dict[str, int]:
    files = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return {file: os.stat(file).st_mtime_ns for file in files}


@pytest.mark.parametrize("line", SLOTS)
def test_a_wrong_path_is_refused_by_name_and_nothing_is_run_or_written(line, sound_project, cli, monkeypatch):
    monkeypatch.chdir(sound_project / "project")
    monkeypatch.setenv("XDG_DATA_HOME", str(sound_project / "data"))
    before, faults = stamps(sound_project), {}
    for kind, path in WRONG.items():
        if kind in SLOTS[line].split():
            continue
        outcome = cli(*shlex.split(line.replace("?", path).replace("SOLVER", shlex.join(SOLVER))))
        said = outcome.stderr + outcome.stdout
        if outcome.exit_code not in ((1,) if (line, kind) in FAILS else (2, 3)) or path not in said:
            faults[kind] = (outcome.exit_code, said)
    assert not faults, faults
    assert stamps(sound_project) == before


def test_every_flag_that_takes_a_path_is_tried():
    def flags(command, words):
        for name, below in getattr(command, "commands", {}).items():
            yield from flags(below, f"{words} {name}".strip())
        for parameter in getattr(command, "params", ()):
            if parameter.opts[0].startswith("--") and parameter.metavar in (
                "FILE",
                "DIR",
                "PATH",
                "PUBLIC_KEY",
            ):
                yield words, parameter.opts[0]

    wanted = set(flags(typer.main.get_command(evalproctor.cli.app), ""))
    untried = {
        (words, flag)
        for words, flag in wanted
        if not any(line.startswith(f"{words} ") and f"{flag} ?" in line for line in SLOTS)
    }
    assert wanted and not untried
