"""The command line. Only the command asked for is loaded, and it imports its machinery when it runs."""

import sys
from collections.abc import Callable, Collection, Sequence
from functools import cache
from importlib import import_module
from typing import Annotated

import typer

from evalproctor.cli.outcome import Commands, as_failure, complain, emit
from evalproctor.core.version import installed_version

# Each is a module here, which holds a function of its name or else a group named `app`.
_SUMMARIES = {
    "init": "Write a policy and a workflow for an existing project.",
    "check": "Run every check that the policy configures.",
    "baseline": "Set today's findings aside, or drop the mended ones from the baseline.",
    "review": "Check someone else's submission, without their settings and without running their code.",
    "report": "Run `check`, and write its outcome as one HTML page.",
    "audit": "Find code that recognises the test instead of solving it.",
    "record": "Enter an attempt in the ledger, run your own harness, and bind its files.",
    "run": "Run a solver in a sandbox, without showing it ids or answers, and grade it.",
    "probe": "Run a solver without its model, to see whether it holds answers or depends on ids.",
    "score": "Recompute a run's scores from its rows, or grade its answers again.",
    "compare": "Tell whether the gap between runs is more than noise.",
    "certify": "Write a score's certificate, with the rows to recompute it.",
    "verify": "Check certificates offline, recomputing their scores.",
    "claims": "Hold the scores in documents to the certificates.",
    "cleanroom": "Find where an agent peeked, in its trajectory or its code.",
    "ratchet": "Fail if any case that passed now fails or has vanished.",
    "rebuild": "Have an agent rebuild a program from its behaviour, and certify the result.",
    "explain": "Say what a rule finds, and how to mend it.",
    "parity": "Hold a program to what a reference does.",
    "dataset": "Inspect, slim and fetch datasets.",
    "holdout": "Keep cases that a system never sees, and ask whether it passes them.",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        emit(f"evalproctor {installed_version()}\n")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turns "we did not cheat on this benchmark" into a CI check."""


def _app(loaded: Collection[str], listed: Collection[str] = ()) -> typer.Typer:
    """`listed` commands are good for the help's list alone."""
    app = typer.Typer(
        cls=Commands,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Exit codes: 0 passed, 1 a gate failed, 2 wrong usage or policy, 3 no verdict was possible.",
    )
    for name in listed:
        app.command(name, help=_SUMMARIES[name])(lambda: None)
    for name in loaded:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command()(getattr(module, name))
    return app


@cache
def _parser(loaded: tuple[str, ...], listed: tuple[str, ...] = ()) -> Callable[..., object]:
    return typer.main.get_command(_app(loaded, listed))


def _parser_for(arguments: Sequence[str]) -> Callable[..., object]:
    if arguments and arguments[0] in _SUMMARIES:
        return _parser((arguments[0],))
    if len(arguments) == 1 and arguments[0] in ("-h", "--help", "--version"):
        return _parser((), tuple(_SUMMARIES))
    return _parser(tuple(_SUMMARIES))


def __getattr__(name: str) -> typer.Typer:
    """`app` is the whole command line."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _app(_SUMMARIES)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and gives its exit code."""
    try:
        _parser_for(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="evalproctor")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        failure = as_failure(error)
        complain(failure)
        return failure.exit_code
    return 0
