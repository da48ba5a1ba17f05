"""`evalproctor report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evalproctor.cli.options import (
    Format,
    FormatOption,
    NoCacheOption,
    NoWaiversOption,
    PolicyOption,
    StrictOption,
)
from evalproctor.cli.outcome import conclude, report_of
from evalproctor.core.arguments import require_output_file
from evalproctor.core.errors import PolicyError, UsageError

if TYPE_CHECKING:
    from evalproctor.core.report import Report

_BADGES = {".svg": "badge", ".json": "badge-json"}


def report(
    directory: Annotated[Path, Argument(metavar="DIR", help="The project's folder.")] = Path(),
    *,
    out: Annotated[
        Path, Option(metavar="FILE", help="The HTML page. Keep it where the audit does not read.")
    ],
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write a Markdown summary.")] = None,
    badge: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a badge: .svg, or .json for shields.io.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="GIT_REF", help="Judge by the policy at this commit, as `check` does.")
    ] = None,
    accept_loosening: Annotated[
        bool, Option("--accept-loosening", help="Accept what was loosened since --base, and show it.")
    ] = False,
    policy: PolicyOption = None,
    strict: StrictOption = False,
    no_waivers: NoWaiversOption = False,
    no_cache: NoCacheOption = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Run `check`, and write its outcome as one HTML page."""
    from evalproctor.check.dossier import run_report

    files = _files(out, markdown, badge)

    def check() -> "Report":
        return run_report(
            directory,
            policy=policy,
            strict=strict,
            waivers=not no_waivers,
            cache=not no_cache,
            base=base,
            accept_loosening=accept_loosening,
        )

    try:
        conclude(lambda: _write(report_of(check), files), format)
    except PolicyError as error:
        _withdraw(error, files)
        raise


def _files(out: Path, markdown: Path | None, badge: Path | None) -> dict[str, Path]:
    files = {"html": out} | ({"markdown": markdown} if markdown else {})
    if badge:
        if badge.suffix.lower() not in _BADGES:
            raise UsageError("a badge's name must end in .svg or .json", path=str(badge))
        files[_BADGES[badge.suffix.lower()]] = badge
    if len({path.resolve() for path in files.values()}) < len(files):
        raise UsageError("--out, --markdown and --badge must name different files")
    for path in files.values():
        require_output_file(path)
    return files


def _withdraw(error: PolicyError, files: dict[str, Path]) -> None:
    """An earlier run's green badge must not outlive a policy that no longer loads."""
    from evalproctor.core.findings import Unchecked
    from evalproctor.core.report import Report

    outcome = Report(unchecked=[Unchecked(error.path or ".", error.message)], has_verdict=False)
    _write(outcome, {format: path for format, path in files.items() if path.is_file()})


def _write(outcome: "Report", files: dict[str, Path]) -> "Report":
    from evalproctor.core.atomic import atomic_write
    from evalproctor.core.paths import relative
    from evalproctor.output.formats import render

    for format, path in files.items():
        with atomic_write(path) as file:
            file.write(render(outcome, format=format).encode())
    outcome.written += map(relative, files.values())
    return outcome
