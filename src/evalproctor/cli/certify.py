"""`evalproctor certify`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from evalproctor.cli import result_options as flags
from evalproctor.cli.options import Format, FormatOption, PolicyOption, StrictOption
from evalproctor.cli.outcome import conclude


class Lane(StrEnum):
    HEADLINE = "headline"
    DIAGNOSTIC = "diagnostic"


@flags.reads_results
def certify(
    name: Annotated[str, Option("--name", metavar="NAME", help="The certificate's name, and its files'.")],
    benchmark: Annotated[str, Option(metavar="TITLE", help="The benchmark, as documents name it.")],
    results: Annotated[
        Path | None, Argument(metavar="RESULTS", help="A run's folder, or what a harness wrote.")
    ] = None,
    summary: Annotated[
        str | None, Option(metavar="PASSED/N", help="An old score with no rows, in place of RESULTS.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default the policy's folder, or docs/benchmark_claims.")
    ] = None,
    lane: Annotated[Lane, Option(help="A diagnostic score can never be a headline.")] = Lane.HEADLINE,
    key: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="An Ed25519 private key to sign with. By default $EVALPROCTOR_SIGNING_KEY."
        ),
    ] = None,
    alias: Annotated[
        list[str] | None, Option(metavar="TITLE", help="Another name for the benchmark. Repeatable.")
    ] = None,
    system: Annotated[str | None, Option(metavar="NAME", help="The system that was measured.")] = None,
    ruler: Annotated[
        str | None, Option(metavar="NAME", help="Grade the answers again with this ruler.")
    ] = None,
    human_verdicts: flags.HumanVerdicts = None,
    ruler_name: Annotated[
        str | None, Option(metavar="NAME", help="What documents call the way that answers were graded.")
    ] = None,
    solver: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="The solver's files. Repeatable. By default, all that the policy audits."
        ),
    ] = None,
    probe: Annotated[
        Path | None,
        Option(metavar="FILE", help="What `probe --out` wrote. By default probe.json in the run's folder."),
    ] = None,
    cleanroom: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH", help="Scan these trajectories or submissions, and record the verdict. Repeatable."
        ),
    ] = None,
    holdout: Annotated[
        Path | None, Option(metavar="DIR", help="Carry this holdout's verdict on the certified code.")
    ] = None,
    holdout_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key, if that is not where `holdout ask` looks.")
    ] = None,
    cleanroom_preset: Annotated[str | None, Option(metavar="NAME", help="The preset for that scan.")] = None,
    accept: Annotated[
        list[str] | None,
        Option(
            metavar="RULE", help="Keep the headline despite an error that only lowers the score. Repeatable."
        ),
    ] = None,
    tuned_on: Annotated[bool, Option("--tuned-on", help="The system was tuned on this benchmark.")] = False,
    redact: Annotated[bool, Option("--redact", help="Keep questions, answers and golds out.")] = False,
    force: Annotated[bool, Option("--force", help="Replace a certificate of this name.")] = False,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
    **reading: Unpack[flags.Reading],
) -> None:
    """Write a score's certificate, with the rows to recompute it."""
    from evalproctor.certificates.certify import run_certify

    conclude(
        lambda: run_certify(
            results,
            name=name,
            benchmark=benchmark,
            summary=summary,
            out=out,
            lane=lane.value,
            key=key,
            aliases=alias or (),
            system=system,
            ruler=ruler,
            human_verdicts=human_verdicts,
            ruler_name=ruler_name,
            solver=solver or (),
            probe=probe,
            cleanroom=cleanroom or (),
            cleanroom_preset=cleanroom_preset,
            holdout=holdout,
            holdout_key=holdout_key,
            accept=accept or (),
            tuned_on=tuned_on,
            redact=redact,
            force=force,
            policy=policy,
            strict=strict,
            **reading,
        ),
        format,
    )
