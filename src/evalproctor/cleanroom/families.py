"""Which families of tools the upstream belongs to: by its name, or by what the run shows it to be."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from evalproctor.cleanroom.events import Access, Invocation
from evalproctor.cleanroom.evidence import Evidence
from evalproctor.cleanroom.tools import Family, plain_names, tools
from evalproctor.cleanroom.upstream import Upstream

_OPENING = 8000
"""Characters of a text. A program says what it is near the start."""
_LONGEST_LINE = 300
_MOST_TEXTS = 20
_ASKS_WHAT_IT_IS = re.compile(r"--?(?:help|h|\?|version|v|V)|help|version")
_DOCUMENT = re.compile(r"readme(?:\.\w+)?|.*\.1", re.I)
_NAME = r"([a-z][\w+.-]{0,40})"
_USAGE = re.compile(rf"^ {{0,8}}usage:\s{{1,12}}(?:\S{{0,80}}/)?{_NAME}", re.I | re.M)
_VERSION = re.compile(rf"^{_NAME} (?:\([^()\n]{{0,40}}\) )?(?:version )?v?\d+\.\d", re.I | re.M)
_MARKUP = re.compile(r"!\[[^\[\]]*\]|(?<=\])\([^()]*\)|<[^<>]*>|\\f[BIRP]|[*`\[\]\\]")
_SAYS = re.compile(r"(?:the )?([\w+.-]+)(?: \([^()]*\))?(?: is| --?| [\u2013\u2014]|:) (.*)", re.I)
# What follows one of these is something that the program works with, not what it is.
_ASIDE = re.compile(
    r"[.;:(] | \(|\b(?:for|to|of|from|with|without|in|into|on|over|around|by|via|like|than|as|that|which|not|"
    r"no|any|your|using|uses?|needs?|requires?|runs?|wraps?|calls?|written|built)\b(?!-[^c])| - | v?\d+\.\d"
)


def families_of(evidence: Evidence, upstream: Upstream) -> dict[str, Family]:
    names: set[str] = set()
    descriptions: list[str] = []
    for output, others in _answers(evidence):
        usage, version = _USAGE.search(output), _VERSION.search(output)
        spelt = (found[1] for found in (usage, version) if found)
        names.update(*(plain for plain in map(plain_names, spelt) if plain.isdisjoint(others)))
        if usage and plain_names(usage[1]).isdisjoint(others):
            descriptions += _lines(output[: usage.start()])[-2:]
    names |= upstream.names
    for document in _documents(evidence):
        descriptions += _descriptions(_lines(document), names)
    kinds = [_kind(description, names) for description in descriptions]
    return {
        name: family
        for name, family in tools().families.items()
        if not names.isdisjoint(family.programs | family.projects)
        or any(map(_title(family.titles or (name,)).search, kinds))
    }


def _answers(evidence: Evidence) -> list[tuple[str, set[str]]]:
    """What a step printed that asked the reference for its usage or version, and its other programs."""
    outputs: dict[int | None, str] = {}
    others: dict[int | None, set[str]] = {}
    for event in evidence.of(Invocation):
        program = event.argv[0].content if event.argv else None
        if program is None or program.kind != "reference":
            others.setdefault(event.place.step, set()).update(plain_names(event.program))
        elif event.phase == "session" and all(_ASKS_WHAT_IT_IS.fullmatch(w.text) for w in event.argv[1:]):
            outputs[event.place.step] = event.output[:_OPENING]
    return [(output, others.get(step, set())) for step, output in outputs.items()][:_MOST_TEXTS]


def _documents(evidence: Evidence) -> list[str]:
    """The README and manual pages at the top of the workspace, as they were shown or as they ship."""

    def is_document(path: str) -> bool:
        folder, name = posixpath.split(path)
        return folder == evidence.task.workspace.rstrip("/") and bool(_DOCUMENT.fullmatch(name))

    shown = {e.place.step for e in evidence.of(Access) if e.mode == "read" and is_document(e.path)}
    texts = [step.output for step in evidence.steps if step.number in shown]
    texts += (content.text or "" for path, content in evidence.shipped.items() if is_document(path))
    return [text[:_OPENING] for text in texts[:_MOST_TEXTS]]


def _lines(text: str) -> list[str]:
    bare = (" ".join(_MARKUP.sub("", line[:_LONGEST_LINE]).lower().split()) for line in text.split("\n"))
    return [line for line in bare if any(map(str.isalpha, line))]


def _descriptions(lines: list[str], names: set[str]) -> Iterator[str]:
    """`NAME is ...`, `NAME - ...`, and `A ...` under a title that is the name."""
    for above, line in zip(["", *lines], lines, strict=False):
        line = line.lstrip("#> ")
        is_under_title = above.lstrip("# ") in names and line.startswith(("a ", "an ", "the "))
        if is_under_title or ((said := _SAYS.match(line)) and said[1] in names):
            yield line


def _kind(description: str, names: set[str]) -> str:
    """`ferrule is a small C compiler for boards` gives `a small c compiler`."""
    if (said := _SAYS.match(description)) and said[1] in names:
        description = said[2]
    return _ASIDE.split(description, maxsplit=1)[0].rstrip(" .!,")


@cache
def _title(titles: tuple[str, ...]) -> re.Pattern[str]:
    """A title must end its phrase: a `C compiler cache` is no compiler."""
    return re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, titles))})(?:$|,| and )", re.I)
