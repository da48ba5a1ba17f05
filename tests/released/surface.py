"""Lists what a caller can lean on, and finds what a later list has broken.

`python tests/released/surface.py` prints the list of whichever evalproctor Python imports.
"""

import inspect
import json
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import msgspec
from typer.main import get_command

import evalproctor
import evalproctor.testing
from evalproctor import cli
from evalproctor.core import ruler_checks
from evalproctor.core.explain import pages
from evalproctor.core.policy import Settings

Entries = Iterator[tuple[str, dict]]
"""Each is named `OWNER` or `OWNER: PART`, and has its traits."""

_MAY_GROW = ("choices", "flags", "bases")
_NAMES_CHOSEN_BY_USERS = ("by_rule", "models", "switches", "values", "fingerprint")


def surface() -> dict[str, dict]:
    return dict([*_library(), *_commands(), *_policy("policy", Settings), *_rules(), *_report_keys()])


def breaks(released: dict[str, dict], now: dict[str, dict]) -> list[str]:
    """Additions are free, unless they are something more that an old caller must give."""
    found = [f"{name} is gone" for name in released if name not in now]
    for name, traits in now.items():
        before = released.get(name, {})
        if traits.get("required") and not before.get("required") and name.partition(": ")[0] in released:
            found.append(f"{name} is now required")
        for trait, old in before.items():
            new = traits.get(trait)
            is_kept = set(old) <= set(new or ()) if trait in _MAY_GROW else old == new
            if trait != "required" and not is_kept:
                found.append(f"{name} had {trait} {old}, and now has {new}")
    return found


def parameters(owner: str, function) -> Entries:
    yield owner, {}
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind is one.VAR_POSITIONAL:
            yield f"{owner}: *", {"position": position}
        elif one.kind is one.VAR_KEYWORD:
            (options,) = get_args(one.annotation)
            for name in options.__annotations__:
                yield f"{owner}: {name}", {"keyword": True, "required": name in options.__required_keys__}
        else:
            traits = {"required": True} if one.default is one.empty else {"default": _shown(one.default)}
            traits |= {"position": position} if one.kind is not one.KEYWORD_ONLY else {}
            traits |= {"keyword": True} if one.kind is not one.POSITIONAL_ONLY else {}
            yield f"{owner}: {one.name}", traits


def key_paths(value, path: str = "") -> Entries:
    """Every key in a JSON value, as `.scores[].n`, with the type of what it holds."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        is_free = path.rpartition(".")[2] in _NAMES_CHOSEN_BY_USERS
        for key, item in value.items():
            below = f"{path}.{'*' if is_free else key}"
            kind = "number" if type(item) in (int, float) else type(item).__name__
            yield below, {} if item is None or is_free else {"type": kind}
            yield from key_paths(item, below)


def one_entry_a_line(entries: dict) -> str:
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _library() -> Entries:
    public = {name: getattr(evalproctor, name) for name in evalproctor.__all__}
    public["testing.assert_check_passes"] = evalproctor.testing.assert_check_passes
    for name, thing in public.items():
        owner = f"evalproctor.{name}"
        if inspect.isclass(thing) and issubclass(thing, Exception):
            yield from parameters(owner, thing.__init__)
            bases = [base.__name__ for base in thing.__mro__[1:-2]]
            yield owner, {"exit_code": thing.exit_code, "bases": bases}
            yield from ((f"{owner}.{attribute}", {}) for attribute in vars(thing("why")))
            continue
        yield from parameters(owner, thing)
        if inspect.isclass(thing):
            yield from _attributes(owner, thing)
        elif (result := thing.__annotations__.get("return")) in public.values():
            yield owner, {"returns": result.__name__}
        else:
            yield from _attributes(f"{owner}()", result)


def _attributes(path: str, hint) -> Entries:
    """By the way to them, since the classes inside a report have no public names."""
    if not _is_struct(hint):
        for part in get_args(hint):
            yield from _attributes(path, part)
        return
    is_public = hint.__name__ in evalproctor.__all__
    if is_public and path != f"evalproctor.{hint.__name__}":
        return
    for name, kind in _fields(hint).items():
        yield f"{path}.{name}", {}
        yield from _attributes(f"{path}.{name}", kind)
    for name, member in inspect.getmembers(hint) if is_public else ():
        if not name.startswith("_") and inspect.isfunction(member):
            yield from parameters(f"{path}.{name}", member)
        elif not name.startswith("_") and isinstance(member, property):
            yield f"{path}.{name}", {}


def _commands(command=None, owner: str = "evalproctor") -> Entries:
    command = command or get_command(cli.app)
    hints = get_type_hints(command.callback) if command.callback else {}
    yield owner, {}
    operands = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        traits = {"required": True} if one.required else {"default": _shown(one.default)}
        traits |= {"repeats": True} if one.multiple or one.nargs == -1 else {}
        traits |= {"choices": choices} if (choices := _choices(hints.get(one.name))) else {}
        if one in operands:
            yield f"{owner}: operand {operands.index(one) + 1}", traits
        else:
            flags = [*one.opts, *one.secondary_opts]
            yield f"{owner}: {flags[0]}", traits | {"flags": flags, "takes_value": not one.is_flag}
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{owner} {name}")


def _policy(table: str, hint) -> Entries:
    if not _is_struct(hint):
        for part in get_args(hint):
            yield from _policy(table, part)
        return
    yield table, {}
    for field in msgspec.structs.fields(hint):
        traits = {"required": True} if field.required else {}
        traits |= {"default": _shown(field.default)} if field.default is not msgspec.NODEFAULT else {}
        traits |= {"choices": choices} if (choices := _choices(field.type)) else {}
        yield f"{table}: {field.encode_name}", traits
        yield from _policy(f"{table}.{field.encode_name}", field.type)


def _rules() -> Entries:
    return ((f"rule {rule}", {}) for rule in pages())


def _report_keys() -> Entries:
    """A report with every part filled in shows the keys that few real ones have."""
    for length in (1, 2):  # one pair of runs is not shown as several are
        report = _filled(evalproctor.Report, length)
        document = json.loads(evalproctor.render(report, format="json")) | {"coverage": {}}
        yield from key_paths(document, "json ")


def _filled(hint, length: int):
    origin, parts = get_origin(hint), get_args(hint)
    if _is_struct(hint):
        return hint(**{name: _filled(kind, length) for name, kind in _fields(hint).items()})
    if origin is Literal:
        return parts[0]
    if origin in (Union, UnionType):
        return _filled(next(part for part in parts if part is not NoneType), length)
    if origin is tuple and parts[-1] is not ...:
        return tuple(_filled(part, length) for part in parts)
    if origin in (list, tuple):
        return origin(_filled(parts[0], length) for _ in range(length))
    if origin is dict:
        return {"name": _filled(parts[1], length)}
    return {bool: True, int: 1, float: 0.5}.get(hint, "text")


def _fields(struct) -> dict:
    """A score names some types that its own module cannot import."""
    return get_type_hints(struct, localns=vars(ruler_checks) | vars(sys.modules[struct.__module__]))


def _is_struct(hint) -> bool:
    return get_origin(hint) is None and inspect.isclass(hint) and issubclass(hint, msgspec.Struct)


def _choices(hint) -> list:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    if get_origin(hint) is None and inspect.isclass(hint) and issubclass(hint, Enum):
        return [member.value for member in hint]
    return [choice for part in get_args(hint) for choice in _choices(part)]


def _shown(default) -> str:
    if isinstance(default, Enum):
        return repr(default.value)
    return repr(default.as_posix() if isinstance(default, PurePath) else default)


if __name__ == "__main__":
    print(one_entry_a_line(surface()), end="")
