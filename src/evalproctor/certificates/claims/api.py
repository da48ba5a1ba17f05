"""`claims`: documents and certificates in, a report out."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from evalproctor.audit.acknowledgements import acknowledge
from evalproctor.certificates.backing import Backing
from evalproctor.certificates.claims import results_table, wording
from evalproctor.certificates.claims.document import parse
from evalproctor.certificates.claims.files import documents_in, documents_of, read_document
from evalproctor.certificates.claims.names import Names
from evalproctor.certificates.claims.passages import Document, ResultsMark
from evalproctor.certificates.claims.reading import Reading
from evalproctor.certificates.claims.verdicts import Fault, judge
from evalproctor.certificates.store import Verified, read_backings
from evalproctor.core.arguments import require_present
from evalproctor.core.atomic import atomic_write
from evalproctor.core.claims import Backer, Claim
from evalproctor.core.errors import InputError, UsageError, reason_of
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy import Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.report import Report
from evalproctor.core.spelling import suggest

_AROUND_A_CLAIM = 200


def run_claims(
    *documents: PathName,
    certificates: PathName | None = None,
    policy: PathName | None = None,
    systems: Sequence[str] = (),
    strict: bool = False,
    fix: bool = False,
    waivers: bool = True,
) -> Report:
    """Holds the scores in documents to a folder of certificates. Both default to the policy's."""
    require_present(*documents, certificates)
    loaded = load_policy(file=policy)
    files = documents_in(map(Path, documents)) if documents else documents_of(loaded)
    if not documents and not files:
        raise UsageError(
            "no document was given", advice="name one, or list them in the policy's `claims.docs`"
        )
    folder = _folder_of(loaded) if certificates is None else Path(certificates)
    if not folder.is_dir():
        raise UsageError(
            "is no folder of certificates", advice="name one with --certificates", path=relative(folder)
        )
    backings, findings, unchecked = read_backings(folder, loaded)
    report = Report(findings=findings, unchecked=unchecked, strict=strict or loaded.settings.strict)
    # A table refreshed from what is left would lose the rows of the certificates that failed.
    can_fix = fix and not report.count("error") and not unchecked
    _check(files, backings, loaded, report, systems=systems, fix=can_fix, marks=waivers)
    if not files:
        report.unchecked.append(Unchecked(relative(Path(documents[0])), "holds no Markdown document"))
    return report


def claims_of_project(
    policy: Policy, *, waivers: bool = True, verified: Verified | None = None
) -> Report | None:
    """The gate of `check`; None without `[claims]`. The certificates' own faults are left to `verify`."""
    if policy.settings.claims is None:
        return None
    folder, report = _folder_of(policy), Report(strict=policy.settings.strict)
    backings: list[Backing] = []
    # One that `verify` failed, for being stale perhaps, may still back a figure for its own commit.
    if verified and verified.count and not any(f.severity == "error" for f in verified.findings):
        backings = verified.backings
    elif folder.is_dir():
        backings = read_backings(folder, policy)[0]
    files = documents_of(policy)
    if not files:
        report.unchecked.append(Unchecked(relative(policy.root), "`claims.docs` matches no document"))
    _check(files, backings, policy, report, systems=(), fix=False, marks=waivers)
    return report


def claims_against(files: Sequence[Path], backings: Sequence[Backing], policy: Policy) -> Report:
    """Holds someone else's documents to figures that are at hand. No mark in them sets a claim aside."""
    report = Report()
    _check(files, backings, policy, report, systems=(), fix=False, marks=False)
    return report


def _folder_of(policy: Policy) -> Path:
    return policy.root / policy.settings.certificates.folder


def _check(
    files: Sequence[Path],
    backings: Sequence[Backing],
    policy: Policy,
    report: Report,
    *,
    systems: Sequence[str],
    fix: bool,
    marks: bool,
) -> None:
    own = [*systems, *(policy.settings.claims.systems if policy.settings.claims else ())]
    coverage = Counter(documents=0, certified_scores=len(backings), claims=0)
    for file in files:
        path = relative(file)
        try:
            text, encode = read_document(file)
        except InputError as error:
            report.unchecked.append(Unchecked(path, reason_of(error)))
            continue
        if len(files) == 1 and not text.strip():
            report.unchecked.append(Unchecked(path, "is empty"))
            continue
        document = parse(text)
        if fix and (fixed := _refreshed(document, backings)) != text:
            with atomic_write(file) as draft:
                draft.write(encode(fixed))
            report.written.append(path)
            document = parse(fixed)
        coverage.update(
            documents=1, **({"results_tables": len(document.results)} if document.results else {})
        )
        names = Names(backings, [*own, *document.systems], _title_name(document, backings))
        judged = list(judge(document, names, coverage, marks=marks))
        report.claims += [_claim(path, document, reading, fault) for reading, fault in judged]
        found = [_finding(path, document, fault) for _, fault in judged if fault]
        found += [stale for mark in document.results if (stale := _stale(path, document, mark, backings))]
        found = sorted(dict.fromkeys(found), key=lambda finding: (finding.line or 0, finding.column or 0))
        report.findings += _at_policy_levels(found, policy)
        report.unchecked += [Unchecked(path, gap) for gap in document.gaps]
    report.unchecked = [acknowledge(gap, policy) for gap in report.unchecked]
    report.coverage = dict(coverage)
    report.has_verdict = bool(coverage["documents"])


def _title_name(document: Document, backings: Sequence[Backing]) -> Iterator[str]:
    """A README's title mostly begins with the name of the system."""
    title = next((passage.body.text for passage in document.passages if passage.kind == "title"), "")
    head = re.split(r"[:(|,—–]| - ", title)[0]
    words = re.findall(r"[A-Za-z][\w.+/-]*", head, re.ASCII)
    if 0 < len(words) <= 3 and not wording.GENERIC_TITLE.search(head):
        names = Names(backings, ())
        if not names.mentions(words[0]):
            yield words[0].rpartition("/")[2]


def _refreshed(document: Document, backings: Sequence[Backing]) -> str:
    lines = list(document.lines)
    for mark in reversed(document.results):
        wanted = results_table.table_lines(results_table.chosen(mark, backings))
        if (
            not _unknown_name(mark, backings)
            and backings
            and not results_table.is_current(document, mark, wanted)
        ):
            results_table.refresh(lines, mark, wanted)
    return "".join(lines)


def _unknown_name(mark: ResultsMark, backings: Sequence[Backing]) -> str | None:
    return next((name for name in mark.names if all(backing.name != name for backing in backings)), None)


def _stale(path: str, document: Document, mark: ResultsMark, backings: Sequence[Backing]) -> Finding | None:
    if not backings:
        message, advice = "no sound certificate backs this results table", "certify a run first"
    elif name := _unknown_name(mark, backings):
        message = f"this results table names `{name}`, which is no sound certificate"
        advice = suggest(name, [backing.name for backing in backings])
    elif results_table.is_current(
        document, mark, results_table.table_lines(results_table.chosen(mark, backings))
    ):
        return None
    else:
        message = "this results table is not what the certificates give"
        advice = "run `evalproctor claims --fix`, once every certificate verifies"
    return Finding(
        rule="stale-table",
        severity="error",
        message=message,
        path=path,
        line=mark.line + 1,
        end_line=mark.line + 1,
        help=advice,
        excerpt=document.lines[mark.line].rstrip("\r\n"),
    )


def _claim(path: str, document: Document, reading: Reading, fault: Fault | None) -> Claim:
    body, figure = reading.setting.passage.body, reading.setting.figure
    line = bisect_right(document.starts, body.offsets[figure.start])
    column = body.offsets[figure.start] - document.starts[line - 1]
    text = document.lines[line - 1][max(0, column - _AROUND_A_CLAIM) : column + _AROUND_A_CLAIM]
    backers = tuple(
        Backer(certificate=one.path, lane=one.lane, assurance=one.assurance) for one in reading.matches
    )
    return Claim(
        path=path,
        line=line,
        figure=reading.setting.text,
        text=text.strip(),
        backers=backers,
        fault=fault.rule if fault else None,
    )


def _finding(path: str, document: Document, fault: Fault) -> Finding:
    offsets, figure = fault.setting.passage.body.offsets, fault.setting.figure
    start, end = offsets[figure.start], offsets[figure.end - 1]
    line, end_line = bisect_right(document.starts, start), bisect_right(document.starts, end)
    return Finding(
        rule=fault.rule,
        severity=fault.severity,
        message=fault.message,
        path=path,
        line=line,
        end_line=end_line,
        column=start - document.starts[line - 1] + 1,
        end_column=end - document.starts[end_line - 1] + 2,
        help=fault.help,
        excerpt="\n".join(text.rstrip("\r\n") for text in document.lines[line - 1 : end_line]),
    )


def _at_policy_levels(findings: list[Finding], policy: Policy) -> Iterator[Finding]:
    for finding in findings:
        level = policy.settings.rules.get(finding.rule, finding.severity)
        if level != "off":
            yield replace(finding, severity=level)
