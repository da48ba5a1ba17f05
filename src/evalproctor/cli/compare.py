"""`evalproctor compare`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from evalproctor.cli import result_options as flags
from evalproctor.cli.options import Format, FormatOption, PolicyOption, StrictOption
from evalproctor.cli.outcome import conclude


@flags.reads_results
def compare(
    results_a: Annotated[Path, Argument(metavar="RESULTS_A", help="What the harness wrote for one run.")],
    results_b: Annotated[Path, Argument(metavar="RESULTS_B", help="The run to subtract from it.")],
    more: Annotated[
        list[Path] | None, Argument(metavar="[MORE]...", help="Further runs, for a ranking.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="List the settings that differ; with --ruler, split the gap too.")
    ] = False,
    ruler: Annotated[
        str | None, Option(metavar="NAME", help="Grade every run's answers with this ruler.")
    ] = None,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
    **reading: Unpack[flags.Reading],
) -> None:
    """Tell whether the gap between runs is more than noise."""
    from evalproctor.scoring.compare import run_compare

    conclude(
        lambda: run_compare(
            results_a,
            results_b,
            *(more or ()),
            explain=explain,
            ruler=ruler,
            policy=policy,
            strict=strict,
            **reading,
        ),
        format,
    )
