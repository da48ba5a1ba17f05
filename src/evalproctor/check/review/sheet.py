"""What the parts of a review write on."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalproctor.core.errors import EvalproctorError, reason_of
from evalproctor.core.findings import Unchecked
from evalproctor.core.paths import relative
from evalproctor.core.report import Report
from evalproctor.core.review import Statement
from evalproctor.core.scores import Score

_NAMED = 20


@dataclass
class Sheet:
    report: Report = field(default_factory=lambda: Report(has_verdict=False))
    rederived: list[Statement] = field(default_factory=list)
    asserted: list[Statement] = field(default_factory=list)
    absent: list[Statement] = field(default_factory=list)

    def add(self, part: Report) -> None:
        report = self.report
        report.findings += part.findings
        report.unchecked += part.unchecked
        report.scores += part.scores
        report.claims += part.claims
        report.disagreements += part.disagreements
        report.holdouts += part.holdouts
        report.broken_rulers += part.broken_rulers
        report.cleanroom = report.cleanroom or part.cleanroom
        report.coverage |= part.coverage
        report.has_verdict |= part.has_verdict

    def derive(self, subject: str, text: str) -> None:
        self.rederived.append(Statement(subject, text))

    def take_on_trust(self, subject: str, text: str) -> None:
        self.asserted.append(Statement(subject, text))

    def miss(self, subject: str, text: str) -> None:
        self.absent.append(Statement(subject, text))

    @contextmanager
    def part(self, path: Path) -> Iterator[None]:
        """A part that breaks is listed as unchecked, and the review goes on."""
        try:
            yield
        except Exception as error:
            if os.environ.get("EVALPROCTOR_DEBUG") and not isinstance(error, EvalproctorError | OSError):
                raise
            self.report.unchecked.append(gap_of(error, path))


def gap_of(error: Exception, path: Path) -> Unchecked:
    if isinstance(error, EvalproctorError):
        place = relative(Path(error.path) if error.path else path)
        return Unchecked(place, reason_of(error))
    if isinstance(error, OSError):
        return Unchecked(relative(path), f"cannot be read: {error.strerror}")
    return Unchecked(relative(path), f"internal error ({type(error).__name__}: {str(error)[:200]})")


def figure(score: Score) -> str:
    return f"{score.task}, {score.metric}: {score.score:.1%} of {score.n:,} cases"


def named(cases: Collection[str]) -> str:
    more = f" and {len(cases) - _NAMED:,} more" if len(cases) > _NAMED else ""
    return ", ".join(sorted(cases)[:_NAMED]) + more
