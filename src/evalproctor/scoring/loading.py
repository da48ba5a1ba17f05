"""Reads a results file and tallies it: the first step of `score`, `compare` and `certify`."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evalproctor.benchmark.flags import is_dataset_of, with_flags
from evalproctor.benchmark.load import load_benchmark
from evalproctor.benchmark.model import Dataset
from evalproctor.core.arguments import require_present
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.findings import Finding, Unchecked
from evalproctor.core.paths import PathName, relative
from evalproctor.core.policy import BenchmarkPolicy, Policy
from evalproctor.core.policy_file import load_policy
from evalproctor.core.spelling import suggest
from evalproctor.results.model import ReadOptions, Run, Series
from evalproctor.results.registry import read_run
from evalproctor.scoring.alignment import aligned
from evalproctor.scoring.regrading import Sheet, sheet_of
from evalproctor.scoring.tally import Tally, answers_sha256, tally


class ScoredRun(Struct, kw_only=True):
    run: Run
    tallies: list[Tally]
    """Never empty."""
    findings: list[Finding]
    """The run's own and every tally's, without repeats."""
    unchecked: list[Unchecked]

    def only(self) -> Tally:
        """The one score that a command is about. Raises `UsageError` if the user has to choose."""
        return self.tallies[_only([one.series for one in self.tallies])]


def policy_for(file: PathName | None, *, is_needed: bool) -> Policy:
    """A named policy is always read. The nearest is not where only the harness's own grades are counted."""
    return load_policy(file=file) if is_needed or file is not None else Policy(root=Path())


def load_dataset(path: PathName | None, policy: Policy | PathName | None = None) -> Dataset | None:
    """Where the policy names this very file, its field classes say which fields are the ids and the golds."""
    if path is None:
        return None
    require_present(path)
    if not isinstance(policy, Policy):
        policy = load_policy(file=policy)
    specs = (
        spec for spec in policy.settings.benchmarks.values() if is_dataset_of(spec, policy.root, Path(path))
    )
    return load_benchmark(
        "(unnamed)", with_flags(next(specs, BenchmarkPolicy()), dataset=path), Path()
    ).dataset


def load_scored(
    results: PathName,
    options: ReadOptions,
    *,
    dataset: Dataset | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
) -> ScoredRun:
    """Raises `InputError` when nothing in the file can be scored."""
    run, chosen = _read(results, options, dataset, expect_n, task, metric)
    tallies, failures = [], []
    for series in chosen:
        try:
            tallies.append(tally(aligned(series, dataset) if dataset else series, expect_n))
        except InputError as error:
            error.path = error.path or series.path
            failures.append(error)
    if not tallies:
        causes = "; ".join(finding.message for finding in run.findings[:1])
        nothing = InputError(
            f"holds no graded row{': ' if causes else ''}{causes}", path=relative(Path(results))
        )
        raise failures[0] if failures else nothing
    findings = [*run.findings, *(finding for one in tallies for finding in one.findings)]
    unchecked = [*run.unchecked, *(gap for one in tallies for gap in one.unchecked)]
    unchecked += [Unchecked(error.path or ".", error.message) for error in failures]
    return ScoredRun(
        run=run,
        tallies=tallies,
        findings=list(dict.fromkeys(findings)),
        unchecked=list(dict.fromkeys(unchecked)),
    )


def load_sheets(
    results: PathName,
    options: ReadOptions,
    *,
    dataset: Dataset | None = None,
    expect_n: int | None = None,
    task: str | None = None,
    metric: str | None = None,
) -> tuple[Run, list[Sheet]]:
    """Each set of answers once, however many metrics the harness gave it. Raises `InputError` with none."""
    options = replace(options, needs_grades=False, keep_text=True)
    run, chosen = _read(results, options, dataset, expect_n, task, metric)
    distinct: dict[tuple[str, str | None], Series] = {}
    for series in chosen:
        key = (series.task, answers_sha256(series.rows))
        if key not in distinct or (series.is_primary and not distinct[key].is_primary):
            distinct[key] = series
    sheets, failures = [], []
    for series in distinct.values():
        try:
            sheets.append(sheet_of(aligned(series, dataset) if dataset else series, dataset))
        except InputError as error:
            failures.append(error)
    if not sheets:
        raise failures[0] if failures else InputError("keeps no answers", path=relative(Path(results)))
    run.unchecked += [Unchecked(error.path or ".", error.message) for error in failures]
    return run, sheets


def only_sheet(sheets: list[Sheet]) -> Sheet:
    """Raises `UsageError` if the user has to choose."""
    return sheets[_only([sheet.series for sheet in sheets])]


def _only(series: list[Series]) -> int:
    primary = [index for index, one in enumerate(series) if one.is_primary or len(series) == 1]
    if len(primary) == 1:
        return primary[0]
    names = "; ".join(f"--task '{one.task}' --metric '{one.metric}'" for one in series[:8])
    raise UsageError(f"holds {len(series)} scores", advice=f"choose one: {names}", path=series[0].path)


def _read(
    results: PathName,
    options: ReadOptions,
    dataset: Dataset | None,
    expect_n: int | None,
    task: str | None,
    metric: str | None,
) -> tuple[Run, list[Series]]:
    require_present(results, options.ignore_list)
    if expect_n is not None and expect_n < 1:
        raise UsageError("--expect-n must be at least 1")
    if dataset and expect_n and expect_n != len(dataset.cases):
        raise UsageError(f"--expect-n is {expect_n}, but the dataset has {len(dataset.cases)} cases")
    run = read_run(Path(results), options)
    ran_on = run.parts[0].record.start.dataset if run.parts else None
    if ran_on and dataset and dataset.fingerprints and ran_on.file_sha256 != dataset.fingerprints.file_sha256:
        message = f"was run on another file than {relative(dataset.path)}"
        path = relative(Path(results))
        run.findings.append(Finding(rule="other-dataset", severity="warning", message=message, path=path))
    chosen = _narrowed(run.series, "task", task, lambda series: series.task)
    return run, _narrowed(chosen, "metric", metric, lambda series: series.metric)


def _narrowed(
    series: list[Series], kind: str, wanted: str | None, name_of: Callable[[Series], str]
) -> list[Series]:
    if wanted is None or not series:
        return series
    for spell in (str, str.casefold):
        if kept := [one for one in series if spell(name_of(one)) == spell(wanted)]:
            return kept
    raise UsageError(
        f"there is no {kind} `{wanted}`", advice=suggest(wanted, dict.fromkeys(map(name_of, series)))
    )
