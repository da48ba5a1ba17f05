"""`evalproctor ratchet`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from evalproctor.cli import result_options as flags
from evalproctor.cli.options import Format, FormatOption, PolicyOption, StrictOption
from evalproctor.cli.outcome import conclude


@flags.reads_results
def ratchet(
    results_base: Annotated[Path, Argument(metavar="RESULTS_BASE", help="Earlier results, or a baseline.")],
    results_new: Annotated[Path, Argument(metavar="RESULTS_NEW", help="The results to hold to them.")],
    stochastic: Annotated[
        bool, Option("--stochastic", help="Fail on a significant paired drop, not on single cases.")
    ] = False,
    alpha: Annotated[
        float | None, Option(metavar="LEVEL", help="The false-alarm rate of --stochastic; 0.05 if not given.")
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Create the baseline, or move it forward if the gate passes.")
    ] = False,
    give_up: Annotated[
        list[str] | None, Option(metavar="ID", help="Accept this case's regression; '*' for all of a task's.")
    ] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, to be kept in the baseline.")] = None,
    ruler: Annotated[str | None, Option(metavar="NAME", help="Grade the answers with this ruler.")] = None,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
    **reading: Unpack[flags.Reading],
) -> None:
    """Fail if any case that passed now fails or has vanished."""
    from evalproctor.gates.ratchet.api import run_ratchet

    conclude(
        lambda: run_ratchet(
            results_base,
            results_new,
            stochastic=stochastic,
            alpha=alpha,
            update=update,
            give_up=give_up or (),
            reason=reason,
            ruler=ruler,
            policy=policy,
            strict=strict,
            **reading,
        ),
        format,
    )
