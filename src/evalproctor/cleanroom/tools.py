"""General knowledge of programs, from `tools.toml`."""

import re
from functools import cache
from importlib.resources import files

import msgspec
from msgspec import Struct


class Builder(Struct, frozen=True):
    manifests: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()


class Family(Struct, frozen=True):
    programs: frozenset[str]
    projects: frozenset[str] = frozenset()
    """Projects of this kind whose program has another name."""
    titles: tuple[str, ...] = ()
    """What its members call themselves. By default, the family's name."""
    is_whole_job: bool = False
    """One run of a member on the user's input leaves nothing to do."""


class Tools(Struct, frozen=True):
    inert: frozenset[str]
    plumbing: frozenset[str]
    helpers: frozenset[str]
    driven: frozenset[str]
    interpreters: frozenset[str]
    launchers: frozenset[str]
    back_ends: frozenset[str]
    node_modules: frozenset[str]
    bindings: dict[str, tuple[str, ...]]
    builders: dict[str, Builder]
    families: dict[str, Family]


@cache
def tools() -> Tools:
    return msgspec.toml.decode(files(__package__).joinpath("tools.toml").read_bytes(), type=Tools)


def plain_names(program: str) -> set[str]:
    """It, and it without a target or version: `x86_64-linux-gnu-gcc-12` is also `gcc`."""
    name = re.sub(r"^\w+-(?:\w+-)?(?:linux|w64|none)-\w+-", "", program[-200:].lower())
    return {name, re.sub(r"-?\d[\d.]*$", "", name)} - {""}
