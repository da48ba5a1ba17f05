"""Options of the commands that read a harness's results."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypedDict, TypeVar, get_type_hints

from typer import Option

Command = TypeVar("Command", bound=Callable[..., None])

ExpectN = Annotated[int | None, Option(metavar="N", help="How many cases the benchmark has.")]
HumanVerdicts = Annotated[
    Path | None, Option(metavar="FILE", help="People's verdicts on some answers, to calibrate the grades.")
]


class Reading(TypedDict):
    """Which cases and columns to read. The library's functions take these under the same names."""

    dataset: Annotated[
        Path | None, Option(metavar="FILE", help="The benchmark's test set, which sets the cases.")
    ]
    expect_n: ExpectN
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task.")]
    metric: Annotated[str | None, Option(metavar="NAME", help="Only this metric.")]
    id_field: Annotated[str | None, Option(metavar="FIELD", help="A table's column for the case's id.")]
    verdict_field: Annotated[str | None, Option(metavar="FIELD", help="A table's column for the grade.")]
    answer_field: Annotated[
        str | None, Option(metavar="FIELD", help="A table's column for the system's answer.")
    ]
    gold_field: Annotated[
        str | None, Option(metavar="FIELD", help="A table's column for the right answer, without --dataset.")
    ]
    group_field: Annotated[
        str | None, Option(metavar="FIELD", help="A table's column to break the score down by.")
    ]
    cluster_field: Annotated[
        str | None, Option(metavar="FIELD", help="A table's column that related cases share.")
    ]
    attempt_field: Annotated[
        str | None, Option(metavar="FIELD", help="A table's column that numbers the repeats.")
    ]
    ignore_list: Annotated[
        Path | None, Option(metavar="FILE", help="ProgramBench's list of tests that do not count.")
    ]


def reads_results(command: Command) -> Command:
    """Spells out `**reading` after `policy`, since Typer makes a flag of each named parameter."""
    signature = inspect.signature(command)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    shared = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=hint)
        for name, hint in get_type_hints(Reading, include_extras=True).items()
    ]
    at = list(signature.parameters).index("policy") + 1
    command.__signature__ = signature.replace(parameters=[*own[:at], *shared, *own[at:]])  # type: ignore[attr-defined]
    command.__annotations__ |= {one.name: one.annotation for one in shared}
    return command
