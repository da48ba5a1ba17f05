"""`evalproctor score`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from evalproctor.cli import result_options as flags
from evalproctor.cli.options import Format, FormatOption, PolicyOption, StrictOption
from evalproctor.cli.outcome import conclude


@flags.reads_results
def score(
    results: Annotated[Path, Argument(metavar="RESULTS", help="What the harness wrote: a file or a folder.")],
    ruler: Annotated[
        list[str] | None, Option(metavar="NAME", help="Grade the answers again with this ruler. Repeatable.")
    ] = None,
    human_verdicts: flags.HumanVerdicts = None,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
    **reading: Unpack[flags.Reading],
) -> None:
    """Recompute a run's scores from its rows, or grade its answers again."""
    from evalproctor.scoring.api import run_score

    conclude(
        lambda: run_score(
            results,
            rulers=ruler or (),
            human_verdicts=human_verdicts,
            policy=policy,
            strict=strict,
            **reading,
        ),
        format,
    )
