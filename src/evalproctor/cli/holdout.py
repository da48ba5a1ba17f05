"""`evalproctor holdout`: split, ask and status."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalproctor.cli.options import Format, FormatOption, Level, PolicyOption
from evalproctor.cli.outcome import conclude

app = typer.Typer(
    help="Keep cases that a system never sees, and ask whether it passes them.", no_args_is_help=True
)


@app.command()
def split(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A dataset, or a parity recording's folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the holdout.")],
    threshold: Annotated[
        float, Option(metavar="T", help="The true rate that a pass must show, such as 0.8.")
    ],
    budget: Annotated[int, Option(metavar="B", help="How many questions may ever be asked.")] = 10,
    alpha: Annotated[
        float, Option(metavar="A", help="The chance of a false pass, over all questions.")
    ] = 0.05,
    seed: Annotated[int, Option(metavar="S", help="Decides which cases are held out.")] = 0,
    size: Annotated[int | None, Option(metavar="N", help="How many units to hold out.")] = None,
    fraction: Annotated[
        float | None, Option(metavar="F", help="The share of units to hold out; 0.3 by default.")
    ] = None,
    stratify: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Keep this field's shares. By default, the labels'.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Cases that agree in this field are one unit.")
    ] = None,
    similarity: Annotated[
        float, Option(metavar="J", help="The overlap from which texts are near-duplicates; 1 for equal only.")
    ] = 0.7,
    ruler: Annotated[
        str | None, Option(metavar="NAME", help="Grades a dataset's answers. By default, as `run` chooses.")
    ] = None,
    key: Annotated[
        Path | None, Option(metavar="FILE", help="The key, outside the repository; made if it is not there.")
    ] = None,
    benchmark: Annotated[str | None, Option(metavar="NAME", help="One of the policy's benchmarks.")] = None,
    policy: PolicyOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Encrypt a share of the cases, and fix the terms on which a system passes them."""
    from evalproctor.gates.holdout.split import run_holdout_split

    conclude(
        lambda: run_holdout_split(
            source,
            out=out,
            threshold=threshold,
            budget=budget,
            alpha=alpha,
            seed=seed,
            size=size,
            fraction=fraction,
            stratify=stratify or (),
            group=group or (),
            similarity=similarity,
            ruler=ruler,
            key=key,
            benchmark=benchmark,
            policy=policy,
        ),
        format,
    )


@app.command()
def ask(
    folder: Annotated[Path, Argument(metavar="DIR", help="The holdout.")],
    command: Annotated[list[str] | None, Argument(metavar="-- COMMAND...", help="The candidate.")] = None,
    key: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default, EVALPROCTOR_HOLDOUT_KEY or where `split` put it."),
    ] = None,
    workdir: Annotated[
        Path | None, Option(metavar="DIR", help="The candidate's folder. By default, the policy's.")
    ] = None,
    hide: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Also hide this from the candidate. Repeatable.")
    ] = None,
    isolation: Annotated[
        Level | None, Option(help="The sandbox; by default the best that works. `none` voids the guarantee.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="How many processes to run at once.")] = None,
    build: Annotated[
        str | None, Option(metavar="COMMAND", help="For parity: builds the candidate, in the sandbox.")
    ] = None,
    reveal: Annotated[
        bool, Option("--reveal", help="Also give the aggregate rate, which voids the guarantee for good.")
    ] = False,
    policy: PolicyOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Spend a question: run a candidate blind on the held-out cases, and learn only pass or fail."""
    from evalproctor.gates.holdout.ask import run_holdout_ask

    conclude(
        lambda: run_holdout_ask(
            folder,
            command or (),
            key=key,
            workdir=workdir,
            hidden=hide or (),
            isolation=isolation.value if isolation else None,
            workers=workers,
            build=build,
            reveal=reveal,
            policy=policy,
        ),
        format,
    )


@app.command()
def status(
    folder: Annotated[Path, Argument(metavar="DIR", help="The holdout.")],
    key: Annotated[
        Path | None, Option(metavar="FILE", help="Also check the ledger against this key and its head.")
    ] = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Verify a holdout's ledger and show its budget. It needs no key."""
    from evalproctor.gates.holdout.status import run_holdout_status

    conclude(lambda: run_holdout_status(folder, key=key), format)
