"""`evalproctor review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evalproctor.cli.options import Format, FormatOption, StrictOption
from evalproctor.cli.outcome import conclude
from evalproctor.core.arguments import require_output_file

if TYPE_CHECKING:
    from evalproctor.core.report import Report


def review(
    submission: Annotated[Path, Argument(metavar="SUBMISSION", help="The folder that was submitted.")],
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="Your own policy. The submitter's is never used.")
    ] = None,
    dataset: Annotated[Path | None, Option(metavar="FILE", help="Your own copy of the test set.")] = None,
    expect_n: Annotated[int | None, Option(metavar="N", help="How many cases the benchmark has.")] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="The benchmark, as `audit` or `cleanroom` names it.")
    ] = None,
    trust: Annotated[
        list[str] | None,
        Option(metavar="PUBLIC_KEY", help="Require a signature by a key in this file. Repeatable."),
    ] = None,
    ruler: Annotated[
        list[str] | None, Option(metavar="NAME", help="Grade the answers again with this ruler. Repeatable.")
    ] = None,
    ignore_list: Annotated[
        Path | None, Option(metavar="PATH", help="ProgramBench's lists of the tests that count.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="Also write the review as a page.")] = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Check someone else's submission, without their settings and without running their code."""
    from evalproctor.check.review.api import run_review
    from evalproctor.core.atomic import atomic_write
    from evalproctor.core.errors import UsageError
    from evalproctor.core.paths import relative
    from evalproctor.output.formats import render

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise UsageError("--out must name a file in a folder that exists", path=str(out))
    if out:
        require_output_file(out)

    def run() -> "Report":
        report = run_review(
            submission,
            policy=policy,
            dataset=dataset,
            expect_n=expect_n,
            preset=preset,
            trust=trust or (),
            rulers=ruler or (),
            ignore_list=ignore_list,
            strict=strict,
        )
        if out:
            with atomic_write(out) as page:
                page.write(render(report, format="html").encode(errors="backslashreplace"))
            report.written.append(relative(out))
        return report

    conclude(run, format)
