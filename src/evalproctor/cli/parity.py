"""`evalproctor parity`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from evalproctor.cli.options import Format, FormatOption, Level, PolicyOption, StrictOption
from evalproctor.cli.outcome import conclude

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Hold a program to what a reference does.")

Workers = Annotated[int | None, Option(metavar="N", help="Cases at once. By default one a core, up to 8.")]
Timeout = Annotated[
    float | None, Option(metavar="S", help="Seconds for each step; by default the policy's, or 10.")
]


@app.command()
def record(
    cases: Annotated[Path, Argument(metavar="CASES", help="A table of cases, such as JSON lines.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the recording.")],
    command: Annotated[list[str] | None, Argument(metavar="-- REFERENCE...", help="The reference.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the recording in --out.")] = False,
    isolation: Annotated[Level, Option(help="A sandbox, for cases that you do not trust.")] = Level.NONE,
    workers: Workers = None,
    timeout: Timeout = None,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Record what the reference does on each case."""
    from evalproctor.gates.parity import run_parity_record

    conclude(
        lambda: run_parity_record(
            cases,
            command or (),
            out=out,
            force=force,
            isolation=isolation.value,
            workers=workers,
            timeout=timeout,
            policy=policy,
            strict=strict,
        ),
        format,
    )


@app.command()
def test(
    recording: Annotated[Path, Argument(metavar="DIR", help="The recording.")],
    command: Annotated[list[str] | None, Argument(metavar="-- CANDIDATE...", help="The candidate.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a run here.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the run in --out.")] = False,
    build: Annotated[
        str | None, Option(metavar="CMD", help="A shell command that builds a copy of this folder first.")
    ] = None,
    isolation: Annotated[
        Level | None, Option(help="The sandbox; by default the best that works here.")
    ] = None,
    workers: Workers = None,
    timeout: Timeout = None,
    policy: PolicyOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Compare a candidate with a recording, out of the reference's reach."""
    from evalproctor.gates.parity import run_parity_test

    conclude(
        lambda: run_parity_test(
            recording,
            command or (),
            out=out,
            force=force,
            build=build,
            isolation=isolation.value if isolation else None,
            workers=workers,
            timeout=timeout,
            policy=policy,
        ),
        format,
    )
