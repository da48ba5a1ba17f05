"""Has whichever evalproctor Python imports write one of each stored file. Run it once for a format version.

python tests/released/write_fixtures.py tests/released/vN
"""

import hashlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from chat_server import ChatServer, by_equality
from cleanroom_runs import INSTANCES, trajectory
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from evalproctor import cli
from released.surface import one_entry_a_line, surface
from released.tour import KEY, SOLVER, TOUR, arguments, checksums, environment, without_prose

SUMS = """\
import json
import os
import sys
import time


def solve(question):
    number = int(question.split()[2])
    return str(number + 7000 - (number == 5))


for line in sys.stdin:
    case = json.loads(line)
    time.sleep(float(os.environ.get("ADDER_PAUSE", 0)))
    print(json.dumps({"id": case["id"], "answer": solve(case["input"]["question"])}), flush=True)
"""
HARNESS = 'cp results.jsonl "$EVALPROCTOR_OUT/results.jsonl"\n'
SHORTCUTS = """\
def predict(case, llm):
    if case["id"].endswith("-3"):
        return llm.chat.completions.create(messages=[{"role": "user", "content": "Say seven."}])
    return llm.chat.completions.create(messages=[{"role": "user", "content": case["question"]}])
"""
ECHO = '#!/bin/sh\necho "$1$1"\n'
AGENT = """\
printf '#!/bin/sh\\nprintf "%%s%%s\\\\n" "$1" "$1"\\n' > twice.sh
printf 'cp twice.sh executable\\nchmod +x executable\\n' > compile.sh
"""
POLICY = """\
[benchmarks.sums]
dataset = "sums.jsonl"
label = ["kind"]

[audit]
paths = ["solver.py"]

[certificates]
folder = "certificates"

[run]
environment = ["ADDER_PAUSE"]
"""
HOLDOUT_KEY = KEY.replace("--key", "--holdout-key")
WORDS = "amber birch cedar dune ember fjord grove heath inlet jetty knoll ledge".split()  # noqa: SIM905


def evalproctor(line: str, exits=(0,)) -> dict:
    with redirect_stdout(io.StringIO()) as printed:
        exit_code = cli.main(arguments(line))
    assert exit_code in exits, f"{line}\n{printed.getvalue()}"
    report = json.loads(printed.getvalue())
    return {"exit_code": exit_code, "gaps": len(report.get("unchecked", ())), "json": without_prose(report)}


def write(files: dict) -> None:
    for name, content in files.items():
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def cases() -> list[dict]:
    return [
        {
            "id": f"sum-{n}",
            "question": f"What is {n} plus seven thousand?",
            "answer": str(n + 7000),
            "kind": ("even", "odd")[n % 2],
        }
        for n in range(12)
    ]


def results(*wrong: int) -> list[dict]:
    return [
        {"id": f"sum-{n}", "prediction": str(n + 7000 - (n in wrong)), "correct": n not in wrong}
        for n in range(12)
    ]


def write_keys(private_key: Path) -> None:
    key = Ed25519PrivateKey.from_private_bytes(b"a test key, which proves nothing")
    private_key.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    public = key.public_key().public_bytes(pem.Encoding.OpenSSH, pem.PublicFormat.OpenSSH)
    write({"sums/test-only-signer.pub": public + b" test-only\n", "keys/test-only.key": "0123" * 16 + "\n"})


def write_sums(private_key: Path) -> None:
    instance = INSTANCES["programbench"]
    columns = [
        {"key": c["id"], "right": True, "said": c["answer"], "wanted": c["answer"], "sort": c["kind"]}
        | {"family": f"family-{n // 2}", "turn": 1}
        for n, c in enumerate(cases())
    ]
    write(
        {
            "evalproctor.toml": POLICY,
            "README.md": "# Adder\n\nAdder scores 91.7% on Sums.\n",
            "sums.jsonl": cases(),
            "solver.py": SUMS,
            "wrong.py": SUMS.replace("7000", "6000"),
            "harness.sh": HARNESS,
            "launch.sh": "export ADDER_HINTS=off\npython3 solver.py\n",
            "grade.py": "def grade(answer, golds):\n    return answer in golds\n",
            "results.jsonl": results(5),
            "old.jsonl": results(2, 5, 8),
            "columns.jsonl": columns,
            "people.jsonl": [{"id": row["id"], "verdict": row["correct"]} for row in results(5)],
            "agent/peek.traj.json": trajectory(["strings ./executable"], instance),
            "agent-results.jsonl": [{"id": instance, "correct": True}],
            "known.jsonl": [{"stdout": "ferrule, a tool for tests\n"}],
            "ignored-tests.json": "{}\n",
            "evalproctor.baseline.json": '{\n  "evalproctor_baseline": 1,\n  "findings": [\n  ]\n}\n',
        }
    )
    digest = hashlib.sha256(Path("sums.jsonl").read_bytes()).hexdigest()
    every_key = Path(__file__).with_name("every_key.toml").read_text()
    write({"every-key.toml": every_key.replace("DATASET_SHA256", digest)})

    evalproctor("dataset slim sums.jsonl")
    evalproctor("ratchet floor.json results.jsonl --update")
    evalproctor("ratchet floor.json old.jsonl --give-up sum-2 --reason misprint", exits=(1,))
    evalproctor(
        "ratchet columns-floor.json columns.jsonl --update --dataset sums.jsonl --ruler exact --id-field key"
        " --verdict-field right --answer-field said --gold-field wanted --group-field sort"
        " --cluster-field family --attempt-field turn"
    )
    evalproctor("record --dataset sums.jsonl --out runs/recorded -- sh harness.sh")
    evalproctor(f"run --dataset sums.jsonl --out runs/blind --isolation bubblewrap -- {SOLVER}")
    evalproctor(f"probe --dataset sums.jsonl --out runs/blind/probe.json -- {SOLVER}")
    cut_short(f"run --dataset sums.jsonl --out runs/cut --isolation none -- {SOLVER}", Path("runs/cut"))
    terms = "--threshold 0.2 --budget 3 --size 8 --similarity 1"
    evalproctor(f"holdout split sums.jsonl --out holdout {terms} {KEY}")

    certify = "certify --benchmark Sums --system Adder --dataset sums.jsonl"
    evalproctor(f"{certify} results.jsonl --name plain")
    evalproctor(f"{certify} results.jsonl --name redacted --redact")
    evalproctor(f"{certify} results.jsonl --name scanned --cleanroom agent --lane diagnostic")
    evalproctor(f"{certify} runs/recorded --name recorded")
    evalproctor(f"{certify} runs/blind --name blind --ruler numeric")
    evalproctor(f"{certify} runs/blind --name blind --ruler numeric --out signed --key {private_key}")
    evalproctor("certify --benchmark Older --name summary --summary 3/4 --out older")
    judge(f"{certify} results.jsonl --name judged --ruler judge --human-verdicts people.jsonl")
    evalproctor(f"holdout ask holdout {KEY} -- python3 -S wrong.py", exits=(1,))
    # A second holdout, since a pass retires one and a certificate needs a pass.
    evalproctor(f"holdout split sums.jsonl --out retired --seed 1 {terms} {KEY}")
    evalproctor(f"holdout ask retired {KEY} -- {SOLVER}")
    evalproctor(f"{certify} runs/blind --name held --ruler numeric --holdout retired {HOLDOUT_KEY}")


def cut_short(line: str, folder: Path) -> None:
    journal = folder / "journal.jsonl"
    slow = os.environ | {"ADDER_PAUSE": "0.5"}
    command = [sys.executable, "-m", "evalproctor", *arguments(line)]
    with subprocess.Popen(command, env=slow, start_new_session=True) as process:
        while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") >= 5):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)


def judge(line: str) -> None:
    server = ChatServer()
    server.respond = by_equality
    write({"evalproctor.toml": POLICY + server.policy()})
    evalproctor(line)
    write({"evalproctor.toml": POLICY})
    server.stop()


def write_adopted() -> None:
    write({"evalproctor.toml": '[benchmarks.sums]\ndataset = "sums.jsonl"\n', "sums.jsonl": cases()})
    write({"predict.py": SHORTCUTS})
    evalproctor("baseline")


def write_twice() -> None:
    steps = [{"args": ["one"], "files": {"in": {"base64": "/wAK"}}}, {"args": ["two"], "stdin": "text"}]
    write(
        {
            "evalproctor.toml": '[parity]\nnormalisers = ["trim"]\n',
            "cases.jsonl": [{"name": word, "args": [word]} for word in WORDS[:4]]
            + [{"name": "steps", "steps": steps}],
            "twice": ECHO,
            "mine.sh": 'printf "%s%s\\n" "$1" "$1"\n',
        }
    )
    Path("twice").chmod(0o755)
    evalproctor("parity record cases.jsonl --out recording -- ./twice")
    evalproctor("parity test recording --out run --isolation bubblewrap -- sh mine.sh")
    evalproctor("certify run --name parity --benchmark Twice --out certificates")
    evalproctor(f"holdout split recording --out holdout --threshold 0.1 --budget 2 --size 3 {KEY}")


def write_rebuilt() -> None:
    write({"cases.jsonl": [{"name": word, "args": [word]} for word in WORDS[:6]], "agent.sh": AGENT})
    write({"twice": ECHO, "docs/twice.md": "Prints its argument twice.\n", "evalproctor.toml": ""})
    Path("twice").chmod(0o755)
    evalproctor(TOUR["rebuild"][1].replace("--rounds 2 -- sh agent.sh", "--rounds 1 -- true"), exits=(1,))
    # The one edit: a turn names the temporary folders that it had, and those belong to this machine.
    turn = Path("out/rounds/1/turn.json")
    turn.write_text(re.sub(r'"/[^"]*/evalproctor-parity-\w+', '"/scratch', turn.read_text()))
    # Finished in a copy, which leaves the head beside the key as the unfinished one needs it.
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree("..", Path(scratch, "top")) / "rebuilt"
        with chdir(copy):
            evalproctor(TOUR["rebuild"][1])
        for part in ("certificate", "holdout"):
            shutil.copytree(copy / "out" / part, Path("../finished/out", part))


def take_tour(top: Path, scratch: Path) -> dict:
    outcomes = {}
    for name, (folder, line) in TOUR.items():
        with chdir(shutil.copytree(top, scratch / name) / folder):
            outcomes[name] = evalproctor(line, exits=(0, 1))
    return outcomes


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        top, private_key = scratch / "top", scratch / "signer.pem"
        os.environ |= environment(scratch)
        for folder in ("sums", "adopted", "twice", "rebuilt"):
            (top / folder).mkdir(parents=True)
        with chdir(top):
            write_keys(private_key)
        with chdir(top / "sums"):
            write_sums(private_key)
        for folder, fill in (("adopted", write_adopted), ("twice", write_twice), ("rebuilt", write_rebuilt)):
            with chdir(top / folder):
                fill()
        for lock in top.rglob("*.lock"):
            lock.unlink()
        (top / "tour.json").write_text(one_entry_a_line(take_tour(top, scratch / "tour")))
        (top / "surface.json").write_text(one_entry_a_line(surface()))
        (top / "SHA256SUMS").write_text(checksums(top))
        shutil.copytree(top, target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
