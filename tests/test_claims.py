"""`claims`, on certificates that the real `certify` wrote."""

import json
import os
import shutil

import pytest

import evalproctor
from evalproctor.certificates.claims.api import claims_of_project
from evalproctor.cli import main
from evalproctor.core.policy_file import load_policy

OK, CONTRADICTED, UNBACKED, DIAGNOSTIC = None, "contradicted-claim", "unbacked-claim", "diagnostic-claim"
RUNS = {
    "strict": (287, "substring", ()),
    "judged": (371, "llm_judge", ()),
    "retried": (433, "llm_judge", ("--tuned-on", "--lane", "diagnostic")),
}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """57.4% by substring, 74.2% judged and a diagnostic 86.6%, all of Heron on TriviaBench-S."""
    root, home = tmp_path_factory.mktemp("certified"), os.getcwd()
    os.chdir(root)
    try:
        for name, (passed, ruler, flags) in RUNS.items():
            rows = [
                {
                    "id": f"q{i}",
                    "answer": f"{name}{i}",
                    ruler: i < passed,
                    "kind": ("dates", "places")[i >= 300],
                }
                for i in range(500)
            ]
            (root / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            arguments = ["certify", f"{name}.jsonl", "--name", name, "--benchmark", "TriviaBench-S", *flags]
            arguments += ["--alias", "问答集", "--system", "Heron", "--out", "certs", "--expect-n", "500"]
            assert main([*arguments, "--verdict-field", ruler, "--group-field", "kind"]) == 0
    finally:
        os.chdir(home)
    return root / "certs"


@pytest.fixture
def claims(project, cli, certificates):
    def run(text, *arguments, files=None):
        root = project({"README.md": text, **(files or {})})
        shutil.copytree(certificates, root / "certs")
        return cli("claims", "README.md", "--certificates", "certs", "--format", "json", *arguments)

    return run


def badge(message):
    return f"![score](https://img.shields.io/badge/TriviaBench--S-{message}-blue)"


def table(*rows):
    return "\n".join(
        [f"| {rows[0]} |", "|---" * (rows[0].count("|") + 1) + "|", *(f"| {r} |" for r in rows[1:])]
    )


def card(value, metric="accuracy", dataset="TriviaBench-S"):
    return (
        f"---\nmodel-index:\n- name: Heron\n  results:\n  - dataset:\n      name: {dataset}\n"
        f"    metrics:\n    - type: {metric}\n      value: {value}\n---\n"
    )


BACKED = [
    "Heron scores 74.2% on TriviaBench-S.",
    "We reach **74%** on TriviaBench.",
    "On trivia bench-s the accuracy is 0.742.",
    "We answer 371 of 500 questions on TriviaBench correctly.",
    "TriviaBench: 57.4% (287/500) substring / 74.2% (371/500) LLM-judge",
    "TriviaBench: substring 57.4%, judge 74.2%.",
    "We score 74,2 % on TriviaBench.",
    "We score over 70% on TriviaBench.",
    "TriviaBench, judged: 35.5% on places.",
    "我们在问答集上的准确率为７４．２％，子串匹配为57.4%。",
    "A diagnostic run scores 86.6% on TriviaBench.",
    "问答集 86.6%（诊断，非头条）",
    "## Diagnostic runs\n\nWe score 86.6% on TriviaBench.",
    badge("57.4%25_strict_%7C_74.2%25_judge"),
    table("Benchmark | Heron", "TriviaBench | 74.2"),
    table("Benchmark | Score | Lane", "TriviaBench | 86.6% | diagnostic"),
    card(0.742),
    card("'74.2'"),
]
NOT_OURS = [
    "Egret scores 81.0% on TriviaBench.",
    "Egret reports 86.6% on TriviaBench.",
    "Heron gets 74.2% on TriviaBench, compared with Egret's 70.1%.",
    "Heron gets 74.2% on TriviaBench vs. 70.1% for Egret.",
    "Egret 在 TriviaBench 上达到 70.1%。",
    "We beat the baseline on TriviaBench by 12.5%, a +3.1pp gain, with 40% fewer tokens.",
    "在问答集上提升了 12.5%。",
    "We score 74.2% ± 3.8% (95% CI 70.2%–77.8%) on TriviaBench.",
    "We score 74.2% [70.2, 77.8] on TriviaBench.",
    "TriviaBench needs Python 3.11, v0.8.2, 1.5 GB and temperature 0.7, as of 12/25/2025.",
    "30% of TriviaBench questions are about dates. Test coverage is 93%. It is 100% local.",
    "The gate fails if accuracy on TriviaBench is below 70%.",
    "```\nWe score 99% on TriviaBench\n```\n\n    TriviaBench accuracy 98%\n\n<!-- TriviaBench: 97% -->",
    "![coverage](https://img.shields.io/badge/coverage-86.6%25-green)",
    table("Model | TriviaBench | Cost | Δ", "Heron | 74.2 | 0.42 | 4.1", "Egret | 70.1 | 0.9 | 0.0"),
    table("Benchmark | Egret | Ours", "TriviaBench | 86.6 | 74.2"),
    table("Model | TriviaBench", "our-run-7 | 74.2", "Egret | 70.1"),
]
FAULTY = [
    (table("System | TriviaBench", "Ours | 79,5"), CONTRADICTED),
    ("Our accuracy on TriviaBench is 0,795.", CONTRADICTED),
    ("We score 79.5\u200b% on Trivia\u00adBench.", CONTRADICTED),
    ("- " * 12 + "Deep.\n\nWe score 79.5% on TriviaBench.", CONTRADICTED),
    ("Heron scores 79.0% on TriviaBench-S.", CONTRADICTED),
    ("We score 74.3% on TriviaBench.", CONTRADICTED),
    ("Our best model gets 79% on TriviaBench.", CONTRADICTED),
    ("Achieves 79.0% accuracy on TriviaBench with Kestrel-7B.", CONTRADICTED),
    ("With Kestrel-7B, Heron resolves 79% of TriviaBench.", CONTRADICTED),
    ("We outperform Egret, and score 79% on TriviaBench.", CONTRADICTED),
    ("We get 74.2% (372/500) on TriviaBench.", CONTRADICTED),
    ("Without any fine-tuning, we score 79% on TriviaBench.", CONTRADICTED),
    ("We score 79.0% on TriviaBench, up from 74.2%.", CONTRADICTED),
    ("TriviaBench: 0.79", CONTRADICTED),
    ("We score over 90% on TriviaBench.", CONTRADICTED),
    ("We score 74.2% substring on TriviaBench.", CONTRADICTED),
    ("TriviaBench: 59.4% substring / 74.2% judge", CONTRADICTED),
    ("## TriviaBench\n\nOur accuracy is 79.0%.", CONTRADICTED),
    ("TriviaBench has two lanes:\n\n- **79.0% (395/500)**: judge", CONTRADICTED),
    ("我们在问答集上的准确率提升到 79.0%。", CONTRADICTED),
    (badge("79.0%25"), CONTRADICTED),
    ('<img alt="x" src="https://img.shields.io/static/v1?label=TriviaBench&message=79%25">', CONTRADICTED),
    ("![TriviaBench 79%][b]\n\n[b]: https://img.shields.io/endpoint?url=x", CONTRADICTED),
    (table("Model | TriviaBench", "Heron | 79.0", "Egret | 70.1"), CONTRADICTED),
    (table("Benchmark | Score", "TriviaBench | 79.0%"), CONTRADICTED),
    ("## TriviaBench\n\n" + table("Kind | Accuracy", "places | 74.2%"), CONTRADICTED),
    (
        "<table><tr><th>Model<th>TriviaBench</tr>\n<tr><td>Heron</td><td><b>79.0</b></td></tr></table>",
        CONTRADICTED,
    ),
    (card(79.0), CONTRADICTED),
    ("We score 74.2% on MMLU.", UNBACKED),
    ("We score 74.2% on TriviaBench-M.", UNBACKED),
    ("We score 74.2% on TriviaBench and 61.3% on OtherEval.", UNBACKED),
    ("The baseline scores 41.0% on TriviaBench.", UNBACKED),
    ("We went from 60.0% to 74.2% on TriviaBench.", UNBACKED),
    ("Our F1 on TriviaBench is 0.66.", UNBACKED),
    (table("Benchmark | Heron | Baseline", "TriviaBench | 74.2% | 41.0%"), UNBACKED),
    (table("Benchmark | Score", "TriviaBench | 74.2%", "Riddles | 74.2%"), UNBACKED),
    (table("Model | TriviaBench", "Heron | 74.2", "Heron, first release | 70.1"), UNBACKED),
    ("Our TriviaBench headline needs the cloud (a laptop gets ~20% substring).", UNBACKED),
    (card(74.2, dataset="Riddles"), UNBACKED),
    ("We score 86.6% on TriviaBench.", DIAGNOSTIC),
    ("We score 86.6% on TriviaBench with no retries.", DIAGNOSTIC),
    ("# Heron: 86.6% on TriviaBench (diagnostic)", DIAGNOSTIC),
    ('<h1 align="center">Heron, 86.6% (diagnostic)</h1>', DIAGNOSTIC),
    (badge("86.6%25%20diagnostic"), DIAGNOSTIC),
    (card(0.866), DIAGNOSTIC),
]


@pytest.mark.parametrize("text", BACKED)
def test_a_certified_score_is_seen_and_passes(claims, text):
    outcome = claims(text, "--strict")
    assert (outcome.findings, outcome.exit_code) == ([], 0)
    assert outcome.json["coverage"]["backed_claims"] >= 1


@pytest.mark.parametrize("text", NOT_OURS)
def test_other_figures_are_no_claims(claims, text):
    assert claims(text).findings == []


@pytest.mark.parametrize(("text", "rule"), FAULTY)
def test_a_faulty_claim_is_reported_once(claims, text, rule):
    outcome = claims(text)
    assert [finding["rule"] for finding in outcome.findings] == [rule]
    assert outcome.exit_code == (rule != UNBACKED)


def test_strict_lets_no_unbacked_score_through(claims):
    assert claims("We score 50.5% on MMLU.", "--strict").exit_code == 1


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_findings_mark_the_figure_itself(claims, end):
    lines = ["# 苍鹭", "", "> - [x](y) we *score*", ">   **79.0%** on TriviaBench", "", badge("78.5%25")]
    spans = [
        lines[found["line"] - 1][found["column"] - 1 : found["end_column"] - 1]
        for found in claims(end.join(lines).encode()).findings
    ]
    assert spans == ["79.0%", "78.5%25"]


MARK = "<!-- evalproctor: not-a-claim -->"


@pytest.mark.parametrize(
    "text",
    [
        f"MMLU accuracy: 11.1% {MARK} and accuracy 22.2%",
        table(f"Benchmark | A {MARK} | Ours", "MMLU | 11.1 | 22.2"),
        table("Benchmark | Score", f"GSM8K {MARK} | 11.1", "MMLU | 22.2"),
        f"## A {MARK}\n\n### B\n\nMMLU: 11.1%\n\n## C\n\nMMLU: 22.2%",
        f"## A\n\n{MARK}\n\nMMLU: 11.1%\n\n## C\n\nMMLU: 22.2% `{MARK}`",
    ],
)
def test_a_comment_marks_its_own_figures_only(claims, text):
    outcome = claims(text)
    assert [finding["message"][-5:].strip(" %") for finding in outcome.findings] == ["22.2"]
    assert outcome.json["coverage"]["marked_figures"] == 1
    assert len(claims(text, "--no-waivers").findings) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("> " * 120 + "We score 79.5% on TriviaBench.", "line 1 is nested too deeply"),
        ("<table>" + "<tr><td colspan=99 rowspan=99>1" * 500 + "</table>", "paragraphs and cells"),
        ("We score 74.2% on TriviaBench. " * 4, "over 3 figures"),
    ],
    ids=["deep", "cells", "figures"],
)
def test_what_lies_past_a_limit_is_listed(claims, monkeypatch, text, words):
    monkeypatch.setattr("evalproctor.certificates.claims.verdicts._MOST_FIGURES", 3)
    assert words in claims(text).unchecked[0]["reason"]


def test_a_misspelt_comment_is_listed(claims):
    assert "not understood" in claims("<!-- evalproctor: result -->").unchecked[0]["reason"]


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_fix_writes_the_table_and_nothing_else(claims, cli, encoding, end):
    head, tail = f"# 苍鹭  {end}{end}<!-- evalproctor: results -->{end}", f"Last  words{end}no end"
    assert claims((head + tail).encode(encoding)).of("stale-table", "error")
    arguments = ("claims", "README.md", "--certificates", "certs", "--strict")
    assert cli(*arguments, "--fix").exit_code == 0
    with open("README.md", "rb") as file:
        fixed = file.read()
    text = fixed.decode(encoding)
    assert text.startswith(head) and text.endswith(tail) and text.encode(encoding) == fixed
    assert text.count("\n") == text.count(end)
    assert all(part in text for part in ("74.2% (371/500)", "| diagnostic", "| recomputed"))
    with open("README.md", "wb") as file:
        file.write(text.replace("74.2%", "79.2%").encode(encoding))
    assert cli(*arguments).exit_code == 1
    assert cli(*arguments, "--fix").exit_code == 0
    with open("README.md", "rb") as file:
        assert file.read() == fixed


def test_a_failed_certificate_backs_nothing_and_stops_fix(claims, cli):
    claims("<!-- evalproctor: results -->\n\nWe score 57.4% substring on TriviaBench.")
    os.remove("certs/strict.rows.jsonl")
    outcome = cli("claims", "README.md", "--certificates", "certs", "--fix", "--format", "json")
    assert outcome.of(UNBACKED) and outcome.of("stale-table") and "written" not in outcome.json


def test_a_results_table_cannot_name_an_unknown_certificate(claims):
    assert "judged" in claims("<!-- evalproctor: results judgd -->", "--fix").of("stale-table")[0]["help"]


def test_the_policy_gives_documents_folder_and_names(claims):
    policy = '[certificates]\nfolder = "certs"\n[claims]\ndocs = ["docs/*.md"]\nsystems = ["Wader"]\n'
    claims("", files={"evalproctor.toml": policy, "docs/a.md": "Wader scores 79.0% on TriviaBench."})
    assert [(found.path, found.rule) for found in evalproctor.run_claims().findings] == [
        ("docs/a.md", CONTRADICTED)
    ]


def test_the_project_gate_runs_only_with_a_claims_table(claims):
    claims("We score 79.0% on TriviaBench.", files={"evalproctor.toml": '[certificates]\nfolder = "certs"\n'})
    assert claims_of_project(load_policy()) is None
    with open("evalproctor.toml", "a") as policy:
        policy.write("[claims]\n")
    assert [found.rule for found in claims_of_project(load_policy()).findings] == [CONTRADICTED]


def test_bad_input_gets_a_clear_answer(claims, cli):
    assert claims(b"\x00\x01\xff\xfe\x80").exit_code == 3
    assert "YAML" in claims("---\nmodel-index: [\n---\n").unchecked[0]["reason"]
    assert cli("claims", "absent.md", "--certificates", "certs").exit_code == 2
    assert cli("claims", "README.md").exit_code == 2
