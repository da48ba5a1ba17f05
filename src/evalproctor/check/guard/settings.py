"""Classes every key of a policy, and joins two into the stricter. An unclassed key may not change."""

from collections.abc import Callable
from typing import Any, get_args

from msgspec.structs import replace

from evalproctor.benchmark.fields import fold
from evalproctor.certificates.backing import Assurance
from evalproctor.check.guard.file_judges import findings_baseline, trust
from evalproctor.check.guard.judges import (
    Judge,
    Names,
    Place,
    allowances,
    ceiling,
    covers,
    demands,
    entry_points,
    exclusions,
    fixed,
    fixed_once_set,
    floor,
    followed,
    narrowing,
    neutral,
    ranked,
    required_paths,
    same_file,
    same_file_once_set,
    scope,
    shown,
    unless,
    widening,
)
from evalproctor.core import policy
from evalproctor.core.policy import Section

_LEVELS = ("off", "note", "warning", None, "error")


def table(old: Any, new: Any, place: Place) -> Any:
    judges = JUDGES.get(type(old), {})
    values = {
        key: judges.get(key, fixed)(getattr(old, key), getattr(new, key), place.at(key))
        for key in old.__struct_fields__
    }
    return replace(new, **values)


def _optional_table(empty: Section, *, is_gate: bool) -> Judge:
    def judge(old: Any, new: Any, place: Place) -> Any:
        if old is None:
            return new
        if new is None and is_gate:
            place.loosen(f"the table {place.name} was removed")
        return table(old, new or (old if is_gate else empty), place)

    return judge


def _field_roles(old: dict[str, Any], new: dict[str, Any], place: Place) -> dict[str, Any]:
    """Classes and fields may be added. A field keeps its role."""
    for name, roles in old.items():
        for key, role in roles.items():
            fixed(role, new.get(name, {}).get(key), place.at(name).at(key))
    return {name: new.get(name, {}) | old.get(name, {}) for name in {**old, **new}}


def _named_tables(*, may_add: bool, may_remove: bool) -> Judge:
    def judge(old: dict[str, Any], new: dict[str, Any], place: Place) -> dict[str, Any]:
        joined = {}
        for name in {**old, **new}:
            here = place.at(name)
            if name in old and name in new:
                joined[name] = table(old[name], new[name], here)
            elif name in old and not may_remove:
                here.loosen(f"{here.name} was removed")
                joined[name] = table(old[name], old[name], here.trial())
            elif name in new and may_add:
                joined[name] = new[name]
            elif name in new:
                here.loosen(f"{here.name} was added")
        return joined

    return judge


def _is_as_strict(old: Section, new: Section, place: Place) -> bool:
    table(old, new, trial := place.trial())
    return not trial.found


def _required(noun: str, name_of: Callable[[Any], str]) -> Judge:
    """Entries that each ask for something, in any order."""

    def judge(old: tuple[Any, ...], new: tuple[Any, ...], place: Place) -> tuple[Any, ...]:
        joined = list(new)
        for entry in old:
            if any(_is_as_strict(entry, other, place) for other in new):
                continue
            index = next((i for i, other in enumerate(new) if name_of(other) == name_of(entry)), None)
            trial = place.at(index or 0).trial()
            kept = table(entry, entry if index is None else new[index], trial)
            if index is None:
                place.loosen(f"the {noun} `{name_of(entry)}` was removed")
                joined.append(kept)
            else:
                lead = f"the {noun} `{name_of(entry)}` was weakened: "
                place.found.extend((keys, lead + message) for keys, message in trial.found)
                joined[index] = kept
        return tuple(joined)

    return judge


def _granted(describe: Callable[[Any], str]) -> Judge:
    """Entries that each excuse something. One that is refused gives way to those of the base."""

    def judge(old: tuple[Any, ...], new: tuple[Any, ...], place: Place) -> tuple[Any, ...]:
        kept = []
        for index, entry in enumerate(new):
            if any(_is_as_strict(other, entry, place) for other in old):
                kept.append(entry)
            else:
                place.at(index).loosen(f"{describe(entry)} was added or widened")
        return tuple(kept if len(kept) == len(new) else dict.fromkeys([*kept, *old]))

    return judge


def _has_moved(old: str, new: str, place: Place) -> bool:
    moves = place.change.moves(place.root) if place.is_gone(old) else ()
    return any(was.startswith(old) and now == new + was.removeprefix(old) for was, now in moves)


def _excused_path(old: str, new: str, place: Place) -> str:
    """It may narrow, or follow its file. To an acknowledgement, `.` is not the folder but one item."""
    is_narrower = covers([old], [new]) and (old != "." or place.keys[0] == "waivers")
    if old == new or is_narrower or _has_moved(old, new, place):
        return new
    place.loosen(f"{place.name} was changed from {shown(old)} to {shown(new)}")
    return old


def _rules(old: dict[str, str], new: dict[str, str], place: Place) -> dict[str, str]:
    joined = {}
    for rule in {**old, **new}:
        before, after = old.get(rule), new.get(rule)
        level = max(before, after, key=_LEVELS.index)
        if level != after:
            place.at(rule).loosen(
                f"the rule `{rule}` was lowered from {before or 'its default'} to {after or 'its default'}"
            )
        if level:
            joined[rule] = level
    return joined


def _benchmarks(old: dict[str, Any], new: dict[str, Any], place: Place) -> dict[str, Any]:
    """A field may move to a class that the solver may use less. That is no loss to the class it leaves."""
    adjusted = dict(old)
    for name in old.keys() & new.keys():
        spec = new[name]
        stricter = {"label": (*spec.identity, *spec.gold), "identity": spec.gold}
        for key, fields in stricter.items():
            stays = (
                path
                for path in getattr(old[name], key)
                if path in getattr(spec, key) or fold(path) not in map(fold, fields)
            )
            adjusted[name] = replace(adjusted[name], **{key: tuple(stays)})
    joined: dict[str, Any] = _named_tables(may_add=True, may_remove=False)(adjusted, new, place)
    return joined


def _inputs(old: Names, new: Names, place: Place) -> Names:
    """The first one names the question, whose wording the audit looks for."""
    if old and new and new[0] in old[1:]:
        place.loosen(f"{place.name} now names {shown(new[0])} as the question, in place of {shown(old[0])}")
        return old
    return allowances(old, new, place)


def _all(judge: Judge, keys: str) -> dict[str, Judge]:
    return dict.fromkeys(keys.split(), judge)


_isolation = ranked("none", "landlock", None, "bubblewrap")
_on, _off = ranked(False, True), ranked(True, False)

JUDGES: dict[type, dict[str, Judge]] = {
    policy.Settings: {
        "version": fixed,
        "strict": _on,
        "benchmarks": _benchmarks,
        **_all(table, "audit certificates controls gateway holdout rebuild parity run"),
        "claims": _optional_table(policy.ClaimsPolicy(), is_gate=True),
        "cleanroom": _optional_table(policy.CleanroomPolicy(), is_gate=False),
        "rulers": _named_tables(may_add=True, may_remove=False),
        "rules": _rules,
        "ratchets": _required("ratchet", lambda entry: entry.baseline),
        "switches": _required("switch", lambda entry: entry.name),
        "forbidden": _required("ban on", lambda entry: entry.name or entry.expression),
        "waivers": _granted(lambda entry: f"a waiver of `{entry.rule}` for `{entry.path}`"),
        "acknowledged": _granted(lambda entry: f"an acknowledgement for `{entry.path}`"),
    },
    policy.BenchmarkPolicy: {
        "preset": fixed,
        "dataset": same_file_once_set,
        **_all(fixed_once_set, "url sha256"),
        "paths": scope,
        "input": _inputs,
        "profile": allowances,
        **_all(demands, "label identity gold"),
    },
    policy.AuditPolicy: {
        "paths": scope,
        "exclude": exclusions,
        "entry_points": entry_points,
        **_all(demands, "model_calls prediction_fields model_makers dataset_loaders search_calls"),
        "objects": _field_roles,
        "baseline": findings_baseline,
        "exhaustive": _on,
    },
    policy.Switch: {
        **_all(fixed, "name value unset"),
        "launchers": required_paths,
        "paths": scope,
        "benchmarks": widening,
        "reason": neutral,
    },
    policy.Ban: {**_all(fixed, "name expression"), "paths": scope, "benchmarks": widening, "reason": neutral},
    policy.Waiver: {
        "rule": fixed,
        "path": _excused_path,
        # A line number follows its code. What the waiver then covers is compared with the base.
        "line": unless(lambda old, new: new is not None),
        "step": fixed_once_set,
        "reason": neutral,
    },
    policy.Acknowledgement: {
        "path": _excused_path,
        "about": unless(lambda old, new: (old or "") in (new or "")),
        "reason": neutral,
    },
    policy.CertificatesPolicy: {
        "folder": followed,
        "trust": trust,
        "require_fresh": _on,
        "min_assurance": ranked(*get_args(Assurance)),
    },
    policy.ClaimsPolicy: {"docs": required_paths, "systems": demands},
    policy.RulerPolicy: {
        **_all(fixed, "function model url select upgrade_only reasons temperature max_tokens seed"),
        "rubric": same_file,
        **_all(neutral, "api_key_env concurrency retries timeout"),
    },
    policy.RubricChoice: _all(fixed, "rubric id labels"),
    policy.ControlsPolicy: {
        **_all(floor, "sample min_gold broken_below"),
        "pass_mark": fixed,  # Either way, it lets one of the controls pass more easily.
        **_all(ceiling, "max_empty max_other_gold max_vague max_every_option max_instruction"),
        "max_partial_credit": ceiling,
    },
    policy.GatewayPolicy: {
        "servers": _named_tables(may_add=False, may_remove=True),
        "max_tokens": ceiling,
        "allow_web": _off,
        **_all(neutral, "timeout stub_dimensions"),
    },
    policy.ServerPolicy: {**_all(fixed, "protocol url"), "api_key_env": neutral, "models": narrowing},
    policy.RunPolicy: {
        **_all(allowances, "environment readable"),
        "hidden": demands,
        "timeout": neutral,
        "isolation": _isolation,
    },
    policy.CleanroomPolicy: {
        "paths": required_paths,
        **_all(fixed, "preset workspace build_script product"),
        "upstream": fixed_once_set,
        **_all(same_file_once_set, "reference known_outputs"),
        "results": followed,
        **_all(demands, "aliases rules forbid_paths forbid_programs forbid_packages forbid_urls"),
        **_all(allowances, "allow_paths allow_programs allow_packages allow_urls"),
    },
    policy.HoldoutPolicy: {"paths": required_paths},
    policy.RebuildPolicy: {
        "agent_timeout": neutral,
        **_all(ceiling, "max_probes max_workspace_bytes"),
        "probe_environment": allowances,
    },
    policy.RatchetPolicy: {
        **_all(followed, "baseline results"),
        "stochastic": _off,
        # A lower alpha asks for more evidence before a fall counts.
        "alpha": unless(lambda old, new: (new or policy.RATCHET_ALPHA) >= (old or policy.RATCHET_ALPHA)),
        "dataset": same_file_once_set,
        "expect_n": floor,
        "ignore_list": lambda old, new, place: new and same_file(old, new, place),
        **_all(fixed, "task metric ruler id_field verdict_field answer_field gold_field"),
        **_all(fixed, "group_field cluster_field attempt_field"),
    },
    policy.ParityPolicy: {
        **_all(allowances, "normalisers substitutions"),
        "ignore_files": exclusions,
        **_all(neutral, "timeout build_timeout max_output_bytes max_file_bytes max_processes"),
        "isolation": _isolation,
    },
    policy.Substitution: _all(fixed, "pattern replacement apply_to"),
}
