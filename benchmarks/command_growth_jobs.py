"""What `command_growth.py` measures. A job writes its inputs in the working directory and gives a command."""

import hashlib
import json
import random
import shutil
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import evalproctor

WORDS = ["".join(random.Random(n).choices("abcdefghijklmnop", k=7)) for n in range(5_000)]
SOLVER = """\
import json, sys
for line in sys.stdin:
    case = json.loads(line)
    print(json.dumps({"id": case["id"], "answer": case["input"]["question"].split()[2]}), flush=True)
"""
SHORTCUT = """\
def predict_{n}(case, llm):
    prompt = "Say no." if case["id"].endswith("_{n}") else case["question"]
    return llm.chat.completions.create(messages=[{{"role": "user", "content": prompt}}])
"""
AGENT = """\
printf '#!/usr/bin/perl\\nprint while <STDIN>;\\n' > copy.pl
printf 'cp copy.pl executable\\nchmod +x executable\\n' > compile.sh
"""
SOLVE = ["--", sys.executable, "-S", "solver.py"]
CERTIFY = {"name": "main", "benchmark": "Words", "dataset": "cases.jsonl", "out": "certificates"}


@dataclass(frozen=True)
class Job:
    name: str
    usual: int
    unit: str
    prepare: Callable[[int], list[str]]
    exit_code: int
    """Any other is refused, since failing early is quick."""


JOBS: list[Job] = []


def job(name: str, usual: int, unit: str, exit_code: int = 0):
    return lambda prepare: JOBS.append(Job(name, usual, unit, prepare, exit_code))


def write(name: str, text: str) -> None:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def write_rows(name: str, rows: Iterable[dict]) -> None:
    write(name, "".join(json.dumps(row) + "\n" for row in rows))


def prose(seed: int, words: int = 12) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def dataset(size: int) -> None:
    rows = (
        {"id": f"q-{n}", "question": f"Repeat this: {n} {prose(n)}?", "answer": str(n), "category": n % 7}
        for n in range(size)
    )
    write_rows("cases.jsonl", rows)
    write("solver.py", SOLVER)


def results(size: int, name: str = "results.jsonl", wrong_every: int = 4) -> None:
    marks = ((n, n % wrong_every > 0) for n in range(size))
    write_rows(
        name, ({"id": f"q-{n}", "prediction": str(n) if ok else "no", "correct": ok} for n, ok in marks)
    )


def certified(size: int) -> None:
    dataset(size)
    results(size)
    assert evalproctor.run_certify("results.jsonl", ruler="exact", **CERTIFY).passed


def project(size: int) -> None:
    """A certificate of `size` rows, with a claim and a file that holds a shortcut for each 50."""
    certified(size)
    for n in range(size // 50):
        write(f"src/part_{n}.py", SHORTCUT.format(n=n))
    readme(size // 50)
    policy = (
        '[benchmarks.words]\ndataset = "cases.jsonl"\n[certificates]\nfolder = "certificates"\n[claims]\n'
    )
    write("evalproctor.toml", policy)


def readme(claims: int) -> None:
    write(
        "README.md",
        "".join(f"## Part {n}\n\n{prose(n, 40)}. We score 75% on Words.\n\n" for n in range(claims)),
    )


def trajectory(name: str, steps: int) -> None:
    commands = (
        "./executable --help | head -n {n}",
        "cat > part_{n}.py <<'END'\ndef part(text):\n    return text[{n}:]\nEND",
        "grep -n part *.py | sort | tail -{n}",
        "mkdir -p notes/{n} && echo seen > notes/{n}/today.txt",
    )
    messages = [{"role": "user", "content": "Rebuild the program."}]
    for n in range(steps):
        function = {"name": "bash", "arguments": json.dumps({"command": commands[n % 4].format(n=n)})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": str(n), "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": str(n), "content": prose(n, 50)},
        ]
    write(name, json.dumps({"messages": messages}))


def parity_cases(size: int) -> None:
    write_rows("parity.jsonl", ({"name": f"case-{n}", "stdin": prose(n) + "\n"} for n in range(size)))


def split(size: int) -> None:
    dataset(size)
    assert evalproctor.run_holdout_split("cases.jsonl", out="holdout", threshold=0.5).passed


@job("init", 200, "files")
def _(size):
    dataset(500)
    for n in range(size // 2):
        write(f"src/{WORDS[n % 50]}/part_{n}.py", SHORTCUT.format(n=n))
        results(20, f"runs/{prose(n, 2)}.jsonl")
    return ["init"]


@job("check", 1_000, "cases", exit_code=1)
def _(size):
    project(size)
    return ["check"]


@job("baseline", 30, "findings")
def _(size):
    dataset(100)
    write("evalproctor.toml", '[benchmarks.words]\ndataset = "cases.jsonl"\n')
    for n in range(size):
        write(f"src/part_{n}.py", SHORTCUT.format(n=n))
    return ["baseline"]


@job("review", 1_000, "cases", exit_code=1)
def _(size):
    project(size)
    return ["review", ".", "--dataset", "cases.jsonl"]


@job("report", 1_000, "cases", exit_code=1)
def _(size):
    project(size)
    return ["report", "--out", "../report.html"]


@job("record", 200, "files")
def _(size):
    write("solver.py", SOLVER)
    for n in range(size):
        write(f"../made/{n}.txt", prose(n, 500))
    return ["record", "--out", "run", "--", "cp", "-R", "../made", "run"]


@job("run", 500, "cases")
def _(size):
    dataset(size)
    return ["run", "--dataset", "cases.jsonl", "--out", "run", *SOLVE]


@job("probe", 200, "cases")
def _(size):
    dataset(size)
    return ["probe", "--dataset", "cases.jsonl", "--sample", str(size), *SOLVE]


@job("score", 10_000, "rows")
def _(size):
    results(size)
    return ["score", "results.jsonl"]


@job("score --ruler", 2_000, "rows")
def _(size):
    dataset(size)
    results(size)
    return ["score", "results.jsonl", "--dataset", "cases.jsonl", "--ruler", "substring"]


@job("compare", 5_000, "rows")
def _(size):
    results(size, "a.jsonl")
    results(size, "b.jsonl", wrong_every=5)
    return ["compare", "a.jsonl", "b.jsonl"]


@job("certify", 2_000, "rows")
def _(size):
    dataset(size)
    results(size)
    return ["certify", "results.jsonl", "--ruler=exact", *(f"--{k}={v}" for k, v in CERTIFY.items())]


@job("verify", 2_000, "rows")
def _(size):
    certified(size)
    return ["verify", "certificates", "--dataset", "cases.jsonl"]


@job("claims", 200, "claims")
def _(size):
    certified(100)
    readme(size)
    return ["claims", "README.md", "--certificates", "certificates", "--strict"]


@job("cleanroom", 10, "runs")
def _(size):
    for n in range(size):
        trajectory(f"runs/acme__tool{n}.1a2b3c4.traj.json", 40)
    return ["cleanroom", "runs"]


@job("cleanroom, one run", 200, "steps")
def _(size):
    trajectory("acme__tool.1a2b3c4.traj.json", size)
    return ["cleanroom", "acme__tool.1a2b3c4.traj.json"]


@job("cleanroom, one tree", 100, "files")
def _(size):
    write("tree/compile.sh", "cp main.py executable\n")
    write("tree/main.py", "".join(f"import part_{n}\n" for n in range(size)))
    for n in range(size):
        write(f"tree/part_{n}.py", "".join(f"def f{k}(text):\n    return text[{k}:]\n" for k in range(20)))
    return ["cleanroom", "tree", "--upstream", "acme/tool"]


@job("ratchet", 5_000, "rows", exit_code=1)
def _(size):
    results(size)
    assert evalproctor.run_ratchet("floor.json", "results.jsonl", update=True).passed
    results(size, wrong_every=5)
    return ["ratchet", "floor.json", "results.jsonl"]


@job("rebuild", 4, "cases")
def _(size):
    parity_cases(size)
    write("docs/copy.md", "Copies its input.\n")
    write("agent.sh", AGENT)
    given = ["--reference", shutil.which("cat"), "--docs", "docs", "--cases", "parity.jsonl", "--out", "out"]
    return ["rebuild", *given, "--threshold", "0.1", "--", "sh", "agent.sh"]


@job("parity record", 5, "cases")
def _(size):
    parity_cases(size)
    return ["parity", "record", "parity.jsonl", "--out", "recording", "--", "cat"]


@job("parity test", 5, "cases")
def _(size):
    parity_cases(size)
    assert evalproctor.run_parity_record("parity.jsonl", ["cat"], out="recording").passed
    return ["parity", "test", "recording", "--", "tee"]


@job("dataset show", 5_000, "cases")
def _(size):
    dataset(size)
    return ["dataset", "show", "cases.jsonl"]


@job("dataset slim", 5_000, "cases")
def _(size):
    dataset(size)
    return ["dataset", "slim", "cases.jsonl"]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@job("dataset fetch", 10, "MB")
def _(size):
    write("served.jsonl", (json.dumps({"question": "x" * 983}) + "\n") * 1_000 * size)
    digest = hashlib.sha256(Path("served.jsonl").read_bytes()).hexdigest()
    server = HTTPServer(("127.0.0.1", 0), _Quiet)

    def serve_once():
        with server:
            server.handle_request()

    threading.Thread(target=serve_once, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/served.jsonl"
    write("evalproctor.toml", f'[benchmarks.words]\nurl = "{url}"\nsha256 = "{digest}"\n')
    return ["dataset", "fetch"]


@job("holdout split", 1_000, "cases")
def _(size):
    dataset(size)
    return ["holdout", "split", "cases.jsonl", "--out", "holdout", "--threshold", "0.5"]


@job("holdout ask", 1_000, "cases")
def _(size):
    split(size)
    return ["holdout", "ask", "holdout", *SOLVE]


@job("holdout status", 500, "cases")
def _(size):
    split(size)
    return ["holdout", "status", "holdout"]
