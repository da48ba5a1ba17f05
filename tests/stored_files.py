"""A project with one of each thing that evalproctor stores, for the tests that damage or interrupt them."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from run_project import arguments, solver, sums

from evalproctor.cli import main
from evalproctor.parity import record

RUN = arguments("--ruler", "exact")
CERTIFY = ["certify", "--name", "sums", "--benchmark", "Sums", "--out", "certs", "--force"]
SPLIT = ["holdout", "split", "sums.jsonl", "--threshold", "0.3", "--budget", "1", "--size", "8"]
RECORD = ["parity", "record", "--out", "recording", "--force", "--workers", "1"]
TRIAL = ["parity", "test", "recording", "--out", "trial", "--force", "--isolation", "none", "--workers", "1"]
CASES = 12


def _results(passed: int) -> str:
    return "".join(json.dumps({"id": f"q{n}", "correct": n < passed}) + "\n" for n in range(CASES))


@cache
def _stored_once(top: Path) -> Path:
    top.mkdir()
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    (top / "key").write_bytes(private)
    public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    (top / "key.pub").write_bytes(public)
    (top / "policy.toml").touch()
    (top / "project").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        _enter(top, patch)
        Path("sums.jsonl").write_bytes(sums(CASES))
        Path("solver.py").write_bytes(solver())
        Path("worse.jsonl").write_text(_results(6))
        Path("better.jsonl").write_text(_results(9))
        Path("one.jsonl").write_text('{"name": "a", "stdin": "a"}\n')
        Path("two.jsonl").write_text('{"name": "a", "stdin": "b"}\n{"name": "b", "stdin": "c"}\n')
        for command in (
            [*CERTIFY, "worse.jsonl", "--key", "../key"],
            ["ratchet", "floor.json", "worse.jsonl", "--update"],
            [*SPLIT, "--out", "held"],
            [*RECORD, "one.jsonl", "--", "cat"],
            [*TRIAL, "--", "tac"],
            RUN,
        ):
            assert main(command) == 0, command
    return top


def _enter(top: Path, patch: pytest.MonkeyPatch) -> None:
    patch.chdir(top / "project")
    patch.setenv("XDG_DATA_HOME", str(top / "data"))
    patch.setattr(record, "_await_next_second", lambda: None)
    for name in ("EVALPROCTOR_SIGNING_KEY", "EVALPROCTOR_HOLDOUT_KEY"):
        patch.delenv(name, raising=False)


@pytest.fixture
def stored(tmp_path_factory, monkeypatch):
    """Enters a copy of the project, whose keys lie in the folder above."""
    top = tmp_path_factory.mktemp("copy")
    shutil.copytree(_stored_once(tmp_path_factory.getbasetemp() / "stored"), top, dirs_exist_ok=True)
    _enter(top, monkeypatch)
