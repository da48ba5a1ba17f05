"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    MARKDOWN = "markdown"


class Level(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the report.")]
OutputOption = Annotated[
    list[str] | None,
    typer.Option("--output", metavar="FORMAT=FILE", help="Also write the report to a file. Can be repeated."),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option(
        "--policy", metavar="FILE", help="The policy to use instead of the nearest evalproctor.toml."
    ),
]
StrictOption = Annotated[
    bool, typer.Option("--strict", help="Also fail on warnings and on anything unchecked.")
]
NoCacheOption = Annotated[
    bool, typer.Option("--no-cache", help="Analyse every file afresh; neither read nor write the cache.")
]
NoWaiversOption = Annotated[
    bool, typer.Option("--no-waivers", help="Ignore every waiver, inline or in the policy.")
]
