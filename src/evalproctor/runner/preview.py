"""`run --dry-run`: what the solver would be sent. Nothing is run or written."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy_file import load_policy
from evalproctor.runner.environment import solver_environment, welded_switches
from evalproctor.runner.hidden import hidden_paths, readable_paths
from evalproctor.runner.request import benchmark_name, parse_shard, positions_of
from evalproctor.runner.view import open_views


def preview_run(
    dataset: PathName,
    *,
    benchmark: str | None = None,
    shard: str | None = None,
    policy: PathName | None = None,
    notes: TextIO | None = None,
) -> Iterator[dict[str, Any]]:
    """The cases as a solver would get them. Their ids and their order are drawn anew for each run.

    `notes` is told the fields withheld, the solver's variables and the paths hidden.
    """
    loaded, file = load_policy(file=policy), Path(dataset)
    with open_views(loaded, file, benchmark=benchmark) as views:
        positions = positions_of(parse_shard(shard), len(views))
        switches = welded_switches(loaded, benchmark_name(loaded, file, benchmark))
        readable = readable_paths(loaded)
        facts = {
            "input": views.input_fields,
            "profile": views.profile_fields,
            "withheld": views.withheld_fields,
            "variables": sorted(solver_environment(loaded, switches)),
            "switches": [f"{name} unset" if to is None else f"{name}={to}" for name, to in switches.items()],
            "readable": [relative(path) for path in (loaded.root, *readable)],
            "hidden": [relative(path) for path in hidden_paths(loaded, file, readable) if path.exists()],
        }
        for title, items in facts.items() if notes else ():
            # Field names come from the dataset, and could hold a terminal's escapes or a runner's commands.
            print(f"{title}:", json.dumps(list(items)).replace("##[", "##\\u005b"), file=notes)
        for view in views:
            if views.position(view.key) in positions:
                yield json.loads(view.line())
