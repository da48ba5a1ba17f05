"""test-in-source: test questions or gold answers stand in a prompt or another live string."""

from collections.abc import Iterator

from evalproctor.audit.context import AuditContext
from evalproctor.audit.overlap.answers import find_answer_tables
from evalproctor.audit.overlap.blocks import Block, find_blocks
from evalproctor.audit.overlap.scan import Scan
from evalproctor.audit.overlap.search import CERTAIN, Match
from evalproctor.audit.rule import Rule
from evalproctor.core.findings import Finding, Severity, TraceStep

_NOUNS = {"question": "test question", "gold": "gold answer", "id": "test id"}


def _check(context: AuditContext) -> Iterator[Finding]:
    scan = context.shared(Scan)
    tabled = {(table.file, line) for table in context.shared(find_answer_tables) for line in table.span}
    for block in find_blocks(scan):
        if not all((block.file, sighting.match.line) in tabled for sighting in block.sightings):
            yield _finding(scan, block)


def _finding(scan: Scan, block: Block) -> Finding:
    matches = [sighting.match for sighting in block.sightings]
    kind = next(kind for kind in _NOUNS if any(match.kind == kind for match in matches))
    count = len({match.case for match in matches if match.kind == kind})
    subject = f"a {_NOUNS[kind]} stands" if count == 1 else f"{count} {_NOUNS[kind]}s stand"
    if all(match.reworded for match in matches if match.kind == kind):
        subject = subject.replace("test question", "reworded test question")
    severity: Severity
    if block.purpose == "harmless":
        role = block.sightings[0].role
        place = "a string that does not seem to shape an answer" if role == "live" else f"a {role}"
        severity, place = "note", "help text" if role == "help text" else place
    else:
        severity = "error" if block.purpose == "prompt" and block.strength >= CERTAIN else "warning"
        place = "text that the solver can use"
    return Finding(
        rule=RULE.id,
        severity=severity,
        message=f"{subject} in {place}",
        path=block.file.path,
        line=block.line,
        end_line=block.end_line,
        label="from the test set",
        help=None if severity == "note" else "write your own examples, or take them from a training split",
        trace=tuple(dict.fromkeys(TraceStep(block.file.path, m.line, _describe(scan, m)) for m in matches)),
    )


def _describe(scan: Scan, match: Match) -> str:
    case_id = scan.catalogue.cases[match.case].id
    case = f"case {case_id}" if case_id else f"row {match.case + 1} of the dataset"
    noun = "gold answer" if match.kind == "gold" else match.kind
    extent = "a rewording of the" if match.reworded else "the" if match.whole else "part of the"
    return f"{extent} {noun} of {case}"


RULE = Rule("test-in-source", _check, needs_dataset=True, needs_flow=False)
