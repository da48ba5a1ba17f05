"""Outlines files: from the cache where it can, and on every core where there is much to do."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

from evalproctor.audit.cache import remember_each
from evalproctor.audit.source import SourceFile, outline_text, words_of
from evalproctor.syntax.outline import Outline

PARSED_UP_TO = 2_000_000
"""Characters of code. In a larger project Python is skimmed, and parsed only where a rule looks."""


def outline_all(files: Sequence[SourceFile], *, exhaustive: bool = False) -> None:
    parsed = [file for file in files if file.has_parser]
    may_skim = not exhaustive and sum(len(file.text) for file in parsed) > PARSED_UP_TO
    outlines = remember_each(
        "outline",
        [(file.digest, may_skim) for file in parsed],
        [(file.parser_name.name, file.text) for file in parsed],
        partial(_outline, may_skim),
        tuple[Outline, str],
        sizes=[len(file.text) for file in parsed],
    )
    for file, (outline, words) in zip(parsed, outlines, strict=True):
        file.outline, file.words = outline, words


def _outline(may_skim: bool, named_text: tuple[str, str]) -> tuple[Outline, str]:
    name, text = named_text
    return outline_text(PurePath(name), text, may_skim=may_skim), words_of(text)
