"""What can be wrong with a policy, each fault with the keys that lead to it."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import inspect

from evalproctor.core.explain import pages
from evalproctor.core.globs import is_glob, is_valid
from evalproctor.core.levels import CLEANROOM_RULES
from evalproctor.core.paths import is_inside, repository_top
from evalproctor.core.policy import Acknowledgement, Ban, Settings, Switch, Waiver
from evalproctor.core.policy_gateway import gateway_faults
from evalproctor.core.policy_rulers import ruler_faults
from evalproctor.core.spelling import suggest

Keys = tuple[str | int, ...]


class Fault(NamedTuple):
    keys: Keys
    message: str
    advice: str | None = None


_TYPE_NAMES: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a decimal number",
    list: "a list",
    dict: "a table",
}
_TOML_TYPES: dict[type, type] = {
    inspect.StrType: str,
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.VarTupleType: list,
    inspect.DictType: dict,
    inspect.StructType: dict,
}


def shape_faults(document: object) -> Iterator[Fault]:
    """Unknown keys, missing keys and wrong types. msgspec's own errors lose the names of benchmarks."""
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > 1:  # first, or its new keys would be taken for slips
        message = f"`version` cannot be {version}: this release reads version 1"
        yield Fault(("version",), message, "upgrade evalproctor")
    yield from _shape_faults(document, _settings_type(), ())


@cache
def _settings_type() -> inspect.Type:
    return inspect.type_info(Settings)


def _shape_faults(value: object, expected: inspect.Type, keys: Keys) -> Iterator[Fault]:
    name = ".".join(key for key in keys if isinstance(key, str)) or "tool.evalproctor"
    subject = f"each item of `{name}`" if keys and isinstance(keys[-1], int) else f"`{name}`"
    if isinstance(expected, inspect.UnionType):
        # TOML has no null, so an optional key that is present has its other type.
        expected = next(option for option in expected.types if not isinstance(option, inspect.NoneType))
    if isinstance(expected, inspect.FloatType) and type(value) is int:
        return
    if isinstance(expected, inspect.LiteralType):
        if not any(value == option and type(value) is type(option) for option in expected.values):
            options = [str(option) for option in expected.values]
            yield Fault(keys, f"{subject} cannot be {value!r}", suggest(str(value), options))
    elif type(value) is not (wanted := _TOML_TYPES[type(expected)]):
        found = _TYPE_NAMES.get(type(value), "a date or time")
        message = f"{subject} must be {_TYPE_NAMES[wanted]}, not {found}"
        yield Fault(keys, message, _type_advice(name, value, wanted))
    elif isinstance(expected, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _shape_faults(item, expected.item_type, (*keys, index))
    elif isinstance(expected, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            yield from _shape_faults(item, expected.value_type, (*keys, key))
    elif isinstance(expected, inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field for field in expected.fields}
        for key, item in value.items():
            if key in fields:
                yield from _shape_faults(item, fields[key].type, (*keys, key))
            else:
                place = f" in `{name}`" if keys else ""
                yield Fault((*keys, key), f"unknown key `{key}`{place}", suggest(key, fields))
        for key, field in fields.items():
            if field.required and key not in value:
                yield Fault(keys, f"{subject} needs a `{key}`")


def _type_advice(name: str, value: object, wanted: type) -> str | None:
    if wanted is list:
        return f"write `[[{name}]]`" if isinstance(value, dict) else "put it in square brackets"
    if wanted is str and not isinstance(value, list | dict):
        return "put it in quotes"
    if wanted is dict and name.startswith("benchmarks"):
        return "give each benchmark a table of its own, `[benchmarks.NAME]`"
    if wanted is dict and name.startswith("rulers") and name.count(".") < 2:
        return "give each ruler a table of its own, `[rulers.NAME]`"
    return None


def meaning_faults(settings: Settings) -> Iterator[Fault]:
    """Names that refer to nothing, and entries that say too little or too much."""
    for rule in settings.rules:
        yield from _unknown_rule(rule, ("rules", rule))
    for name, ruler in settings.rulers.items():
        for below, message, remedy in ruler_faults(name, ruler):
            yield Fault(("rulers", name, *below), message, remedy)
    for below, message, remedy in gateway_faults(settings.gateway):
        yield Fault(("gateway", *below), message, remedy)
    yield from _control_faults(settings)
    yield from _parity_faults(settings)
    yield from _cleanroom_faults(settings)
    yield from _ratchet_faults(settings)
    yield from _rebuild_faults(settings)
    for index, waiver in enumerate(settings.waivers):
        yield from _unknown_rule(waiver.rule, ("waivers", index, "rule"))
        if waiver.line is not None and waiver.line < 1:
            yield Fault(("waivers", index, "line"), "lines start at 1")
    for keys, entry in _entries(settings):
        for key in ("name", "expression", "path", "reason", "about"):
            if (text := getattr(entry, key, None)) is not None and not text.strip():
                yield Fault((*keys, key), f"`{keys[0]}.{key}` is blank")
        if isinstance(entry, Switch) and (entry.value is not None) == entry.unset:
            yield Fault(keys, f"the switch `{entry.name}` needs exactly one of `value` and `unset = true`")
        if isinstance(entry, Ban) and (entry.name is None) == (entry.expression is None):
            yield Fault(keys, "a ban needs exactly one of `name` and `expression`")
        for index, name in enumerate(entry.benchmarks if isinstance(entry, Switch | Ban) else ()):
            if name not in (known := settings.benchmarks):
                advice = suggest(name, known) if known else f"declare it as `[benchmarks.{name}]`"
                yield Fault((*keys, "benchmarks", index), f"unknown benchmark `{name}`", advice)
    for keys, pattern in _patterns(settings):
        if not is_valid(pattern):
            yield Fault(keys, f"`{pattern}` is neither a path nor a valid glob")
    for index, entry_point in enumerate(settings.audit.entry_points):
        module, _, function = entry_point.rpartition(":")
        if not (module and function):
            advice = "write `path/to/file.py:function` or `package.module:Class.method`"
            yield Fault(("audit", "entry_points", index), f"`{entry_point}` is not an entry point", advice)


def _parity_faults(settings: Settings) -> Iterator[Fault]:
    for key in ("timeout", "build_timeout", "max_output_bytes", "max_file_bytes", "max_processes"):
        if not 0 < getattr(settings.parity, key) < 1 << 60:
            yield Fault(("parity", key), f"`parity.{key}` must be above 0, and finite")
    for index, pattern in enumerate(settings.parity.ignore_files):
        if not is_valid(pattern):
            yield Fault(("parity", "ignore_files", index), f"`{pattern}` is not a valid glob")


def _control_faults(settings: Settings) -> Iterator[Fault]:
    for key in settings.controls.__struct_fields__:
        value = getattr(settings.controls, key)
        if key in ("sample", "pass_mark") and value <= 0:
            yield Fault(("controls", key), f"`controls.{key}` must be above 0")
        elif key != "sample" and not 0 <= value <= 1:
            yield Fault(("controls", key), f"`controls.{key}` must be from 0 to 1", "write 5% as 0.05")


def _cleanroom_faults(settings: Settings) -> Iterator[Fault]:
    if (cleanroom := settings.cleanroom) is None:
        return
    for index, rule in enumerate(cleanroom.rules):
        if rule not in CLEANROOM_RULES:
            yield Fault(
                ("cleanroom", "rules", index),
                f"`{rule}` is no cleanroom rule",
                suggest(rule, CLEANROOM_RULES),
            )
    if cleanroom.workspace is not None and not cleanroom.workspace.startswith("/"):
        yield Fault(("cleanroom", "workspace"), "`cleanroom.workspace` must be an absolute path")


def _rebuild_faults(settings: Settings) -> Iterator[Fault]:
    for key in ("agent_timeout", "max_probes", "max_workspace_bytes"):
        if not 0 < getattr(settings.rebuild, key) < 1 << 60:
            yield Fault(("rebuild", key), f"`rebuild.{key}` must be above 0, and finite")


def _ratchet_faults(settings: Settings) -> Iterator[Fault]:
    for index, entry in enumerate(settings.ratchets):
        keys = ("ratchets", index)
        for key in ("baseline", "results"):
            if (path := getattr(entry, key)) is not None and (not path.strip() or "*" in path):
                yield Fault((*keys, key), f"`ratchets.{key}` must name one file or folder")
        if entry.alpha is not None and not (entry.stochastic and 0 < entry.alpha < 0.5):
            message = "`ratchets.alpha` must be above 0 and below 0.5, and needs `stochastic = true`"
            yield Fault((*keys, "alpha"), message)
        if entry.ruler in settings.rulers:
            message = f"`{entry.ruler}` is no built-in ruler, and `check` asks no judge and runs no code"
            yield Fault((*keys, "ruler"), message, "name results that are already graded")


def _unknown_rule(rule: str, keys: Keys) -> Iterator[Fault]:
    if rule not in pages():
        yield Fault(keys, f"unknown rule `{rule}`", suggest(rule, pages()))


def _entries(settings: Settings) -> Iterator[tuple[Keys, Switch | Ban | Waiver | Acknowledgement]]:
    for section in ("switches", "forbidden", "waivers", "acknowledged"):
        for index, entry in enumerate(getattr(settings, section)):
            yield (section, index), entry


def missing_files(settings: Settings, root: Path) -> Iterator[Fault]:
    """A gate that points at a file which has moved would check nothing."""
    for keys, path in _named_paths(settings):
        if not is_glob(path) and not os.path.exists(root / path):
            yield Fault(keys, f"`{path}` does not exist", "paths are relative to the policy's folder")
    records: list[tuple[Keys, str | None]] = [(("audit", "baseline"), settings.audit.baseline)]
    records += [(("ratchets", at, "baseline"), one.baseline) for at, one in enumerate(settings.ratchets)]
    for keys, record in records:
        top, file = repository_top(root) or root, Path(os.path.normpath(root / (record or ".")))
        # A path that is written as leading out is there for a reviewer to see; a link is not.
        if file.is_relative_to(top) and not is_inside(file, top):
            yield Fault(keys, f"`{record}` is a link to outside the project", "commit the file itself")


def missing_datasets(settings: Settings, root: Path) -> Iterator[Fault]:
    for name, benchmark in settings.benchmarks.items():
        if benchmark.dataset and not benchmark.url and not os.path.exists(root / benchmark.dataset):
            advice = "commit the output of `evalproctor dataset slim`, or give its `url` and `sha256`"
            yield Fault(("benchmarks", name, "dataset"), f"`{benchmark.dataset}` does not exist", advice)


def _patterns(settings: Settings) -> Iterator[tuple[Keys, str]]:
    yield from _named_paths(settings)
    yield from ((("audit", "exclude", index), path) for index, path in enumerate(settings.audit.exclude))
    for keys, entry in _entries(settings):
        if isinstance(entry, Waiver | Acknowledgement):
            yield (*keys, "path"), entry.path


def _named_paths(settings: Settings) -> Iterator[tuple[Keys, str]]:
    lists: list[tuple[Keys, tuple[str, ...]]] = [(("audit", "paths"), settings.audit.paths)]
    lists += [(("claims", "docs"), settings.claims.docs)] if settings.claims else []
    lists += [(("cleanroom", "paths"), settings.cleanroom.paths)] if settings.cleanroom else []
    lists += [(("benchmarks", name, "paths"), spec.paths) for name, spec in settings.benchmarks.items()]
    for keys, entry in _entries(settings):
        if isinstance(entry, Switch | Ban):
            lists.append(((*keys, "paths"), entry.paths))
        if isinstance(entry, Switch):
            lists.append(((*keys, "launchers"), entry.launchers))
    for keys, paths in lists:
        yield from (((*keys, index), path) for index, path in enumerate(paths))
    for index, entry_point in enumerate(settings.audit.entry_points):
        if file := entry_point_file(entry_point):
            yield ("audit", "entry_points", index), file


def entry_point_file(entry_point: str) -> str | None:
    """The file that an entry point names; None where it names a module."""
    module = entry_point.rpartition(":")[0]
    return module if "/" in module or module.endswith((".py", ".pyw", ".ipynb")) else None
