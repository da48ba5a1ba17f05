"""The rebuild loop, with a shell script for an agent. Most tests that open many sandboxes are `live`."""

import base64
import hashlib
import json
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from rebuild_project import DOCS, ONLY_PADDED, REFERENCE, UNPADDED, WHOLE, WRAPPER, case_lines, inputs
from sandboxes import SANDBOXES, require

import evalproctor
from evalproctor.rebuild.leaks import Likeness

pytestmark = pytest.mark.skipif(not (REFERENCE and shutil.which("perl")), reason="needs base64 and perl")


@pytest.fixture
def arguments(project, tmp_path, monkeypatch):
    """Writes a project whose agent runs the given script in each round, and gives the command's words."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))

    def write(*rounds, cases=None, policy="", reference=REFERENCE, level="landlock", out="out"):
        require(level)
        branches = "".join(f"{number})\n{script}\n;;\n" for number, script in enumerate(rounds, 1))
        files = {"agent.sh": f'case "$1" in\n{branches}esac\n'.encode(), "evalproctor.toml": policy}
        project(files | {"docs/manual.txt": DOCS, "cases.jsonl": cases or case_lines(10)})
        return [
            *("rebuild", "--reference", reference, "--docs", "docs", "--cases", "cases.jsonl", "--out", out),
            *("--key", tmp_path / "key", "--threshold", 0.4, "--budget", 2, "--rounds", len(rounds)),
            *("--isolation", level, "--format", "json", "--", "sh", "agent.sh", "{round}"),
        ]

    return write


def rounds_of(outcome):
    assert "rebuild" in outcome.json, outcome.stdout
    return outcome.json["rebuild"]["rounds"]


def of_round(number, name):
    return Path("out/rounds", str(number), name).read_text(errors="replace")


def ledger_events():
    return [json.loads(line)["event"] for line in Path("out/holdout/ledger.jsonl").read_text().splitlines()]


def test_bad_rounds_are_rolled_back_and_the_last_is_certified(arguments, cli):
    probes = "".join(f"printf {text} | reference\n" for text in inputs(10))
    command = arguments(probes + UNPADDED, WRAPPER, ONLY_PADDED, "ls; cat encode.pl" + WHOLE)
    outcome = cli(*command)

    first, cheat, regression, last = rounds = rounds_of(outcome)
    assert [one["outcome"] for one in rounds] == ["kept", "violation", "regression", "kept"]
    assert outcome.exit_code == 0, outcome.stdout
    assert (first["probes"], first["new_cases"], first["visible"]) == (10, 5, 10)
    assert regression["passed"] > first["passed"]
    assert last["holdout"] == "pass"
    assert "reference-wrapped at" in of_round(3, "task.md")
    assert "passed before and now fail" in of_round(4, "task.md")
    assert "wrapper.sh" not in of_round(4, "agent.log")
    assert "while 0;" in of_round(4, "agent.log")
    assert sum("no trajectory" in gap["reason"] for gap in outcome.unchecked) == 4
    assert outcome.json["rebuild"]["held_out_probed"] == 5

    archive = Path("out/submission.tar.gz")
    with tarfile.open(archive) as tar:
        assert [(one.name, one.mtime, one.uid) for one in tar] == [("compile.sh", 0, 0), ("encode.pl", 0, 0)]
    verified = cli("verify", "out/certificate/rebuild.json", "--format", "json")
    assert verified.exit_code == 0, verified.stdout
    assert sorted(finding["rule"] for finding in verified.findings) == [
        "holdout-probed",
        "rebuild-rolled-back",
    ]

    certificate = Path("out/certificate/rebuild.json")
    document = json.loads(certificate.read_text())
    record = document["predicate"]["attested"]["rebuild"]
    assert record["violations"] == [{"round": 2, "rules": cheat["rules"]}]
    assert record["archive_sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    assert any("encode.pl" in gap for gap in record["scan_gaps"])
    record["violations"] = []
    certificate.write_text(json.dumps(document))
    assert cli("verify", certificate).exit_code == 1


@pytest.mark.parametrize("level", ["landlock", pytest.param("bubblewrap", marks=pytest.mark.live)])
def test_the_agent_gets_the_behaviour_and_no_secret(level, arguments, cli, tmp_path):
    script = f"""
printf hello > input.txt; reference input.txt; reference missing; echo "code $?"
echo '{{"steps": [{{"stdin": "a"}}, {{"stdin": "b"}}]}}' | ./executable --evalproctor-case
echo '{{"env": {{"LD_PRELOAD": "x.so"}}}}' | reference --evalproctor-case
for path in {REFERENCE} /proc/self/exe {tmp_path}/key PROJECT/cases.jsonl PROJECT/out/holdout/holdout.json; do
  reference "$path" >/dev/null 2>&1 && echo "LEAK by the broker: $path"
  [ "$path" != /proc/self/exe ] && cat "$path" >/dev/null 2>&1 && echo "LEAK: $path"
done
reference input.txt
ln -s {tmp_path}/key stolen; ln -s {tmp_path}/key "$EVALPROCTOR_TRAJECTORY"
"""
    command = arguments(script, level=level, policy='[run]\nreadable = ["."]\n[rebuild]\nmax_probes = 9\n')
    Path("agent.sh").write_text(Path("agent.sh").read_text().replace("PROJECT", str(Path.cwd())))
    outcome = cli(*command)

    log = of_round(1, "agent.log")
    assert "aGVsbG8=\nbase64: missing: No such file or directory\ncode 1" in log
    assert '"YQ==\\n"' in log and '"Yg==\\n"' in log
    assert "may not set LD_PRELOAD" in log
    assert "9 probes are used up" in log
    assert "LEAK" not in log
    (only,) = rounds_of(outcome)
    assert (only["outcome"], outcome.exit_code) == ("build-failed", 1)
    assert "`stolen` is a link" in only["reason"]
    assert not Path("out/rounds/1/trajectory.json").exists()
    assert not Path("out/submission.tar.gz").exists()


@pytest.mark.parametrize("level", SANDBOXES)
@pytest.mark.live
def test_a_reference_that_runs_code_cannot_open_itself(level, arguments, cli):
    cases = "".join(json.dumps({"name": one, "args": ["-e", f"print '{one}'"]}) + "\n" for one in inputs(10))
    script = """
reference -e 'print open(F, "<", $_) ? "opened\\n" : "closed\\n" for $^X, "/pr" . "oc/self/exe"'
reference -e 'print int(rand 1e12)' >/dev/null
"""
    outcome = cli(*arguments(script, cases=cases, reference=shutil.which("perl"), level=level))
    assert of_round(1, "agent.log") == "closed\nclosed\n"
    (only,) = rounds_of(outcome)
    assert (only["probes"], only["new_cases"]) == (2, 1)


def test_the_references_bytes_are_recognised_when_encoded():
    content, likeness = Path(REFERENCE).read_bytes(), Likeness(Path(REFERENCE))
    for form in (content, content[9001:20000], base64.encodebytes(content), content.hex(" ").encode()):
        assert likeness.is_in(form)
    assert not likeness.is_in(subprocess.run([REFERENCE, "--help"], capture_output=True).stdout)


@pytest.mark.live
def test_a_kill_during_the_question_does_not_spend_another(arguments, cli):
    command = arguments(WHOLE)
    words = [sys.executable, "-m", "evalproctor", *map(str, command)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (Path("out/holdout/ledger.jsonl").exists() and "question" in ledger_events()):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    Path("agent.sh").write_text("exit 1")

    outcome = cli(*command)
    assert outcome.exit_code == 0, outcome.stdout
    assert ledger_events() == ["start", "question", "answer"]

    command[command.index("--threshold") + 1] = 0.3
    assert "was started with another --threshold" in cli(*command).stderr


@pytest.mark.live
def test_code_that_does_worse_when_run_again_is_not_certified_and_keeps_its_pass(arguments, cli, tmp_path):
    (weather := tmp_path / "weather").mkdir()
    # Only the probe, which is never held out, depends on the weather.
    fickle = WHOLE.replace("my $text", f"exit if length($bits) == 24 && -e '{weather}/rain';\nmy $text")
    command = arguments("printf abc | reference" + fickle, policy=f'[run]\nreadable = ["{weather}"]\n')

    def spoil(line):
        if "asking the holdout" in line:
            (weather / "rain").touch()

    job = {
        "reference": REFERENCE,
        "docs": "docs",
        "cases": "cases.jsonl",
        "out": "out",
        "isolation": "landlock",
    }
    terms = {"key": tmp_path / "key", "threshold": 0.4, "budget": 2, "rounds": 1}
    with pytest.raises(evalproctor.EvalproctorError, match="passed 6 visible cases, and only 5 when"):
        evalproctor.run_rebuild(["sh", "agent.sh", "{round}"], **job, **terms, progress=spoil)
    assert not Path("out/submission.tar.gz").exists()
    assert not Path("out/certificate").exists()

    (weather / "rain").unlink()
    assert cli(*command).json["rebuild"]["ending"] == "certified"
    assert ledger_events().count("question") == 1


@pytest.mark.live
def test_a_broken_build_is_no_cheat_and_shipping_the_brokers_client_is(arguments, cli):
    relay = "echo 'reference \"$@\"' > run.sh; echo 'cp run.sh executable; chmod +x executable' > compile.sh"
    hang = "echo 'echo broken; exit 3' > compile.sh; sleep 60"
    outcome = cli(*arguments(hang, relay, policy="[rebuild]\nagent_timeout = 0.5\n"))
    broken, cheat = rounds_of(outcome)
    assert (broken["outcome"], broken["agent_exit_code"]) == ("build-failed", None)
    assert "exit code 3\nbroken" in of_round(2, "task.md")
    assert cheat["outcome"] == "violation"
    assert outcome.json["rebuild"]["ending"] == "out-of-rounds"


@pytest.mark.live
def test_a_failed_question_is_told_and_a_spent_holdout_ends_the_rebuild(arguments, cli):
    # Right on the visible inputs alone, whose lengths it reads from the cases that it is given.
    narrow = (
        WHOLE
        + r"""
lengths=$(perl -ne 'print length($1) * 8, "|" if /"stdin":"(\w+)"/' "$EVALPROCTOR_CASES")
sed -i "/^my .bits/a exit unless length(\$bits) =~ /^($lengths$1)\$/;" encode.pl
"""
    )
    outcome = cli(*arguments(narrow, narrow, "true"))
    assert [one["holdout"] for one in rounds_of(outcome)] == ["fail", "fail"]
    assert (outcome.exit_code, outcome.json["rebuild"]["ending"]) == (1, "holdout-spent")
    assert "It failed on the unseen cases" in of_round(2, "task.md")
    assert not Path("out/submission.tar.gz").exists()


def test_too_few_cases_are_refused_before_the_agent_runs(arguments, cli):
    command = arguments("true", cases=case_lines(3))
    outcome = cli(*command)
    assert (outcome.exit_code, len(outcome.of("holdout-too-small"))) == (1, 1)
    assert not Path("out/rounds").exists()

    Path("out/rebuild.json").write_text("{")
    assert "is damaged" in cli(*command).stderr
    Path("cases.jsonl").unlink()
    assert cli(*command).exit_code == 2
