"""Tells which files hold a word, without a pass over all their text."""

import re
from collections.abc import Collection, Iterator, Sequence

from ahocorasick_rs import AhoCorasick

from evalproctor.audit.source import SourceFile

_PIECE = re.compile(r"[A-Za-z0-9_]+")


def files_with(words: Collection[str], files: Sequence[SourceFile]) -> dict[str, list[SourceFile]]:
    """For each word, or text of several, the files that may hold it whole."""
    keys = {word: max(_PIECE.findall(word), key=len, default="") for word in words}
    wanted = sorted(set(keys.values()) - {""})
    holders: list[list[SourceFile]] = [[] for _ in wanted]
    if len(wanted) == 1:
        spaced = f" {wanted[0]} "
        holders = [[file for file in files if spaced in file.words]]
    elif wanted:
        automaton = AhoCorasick([f" {key} " for key in wanted])
        for file in files:
            for number, _, _ in automaton.find_matches_as_indexes(file.words, overlapping=True):
                holders[number].append(file)
    by_key = dict(zip(wanted, holders, strict=True))
    return {
        word: by_key[key] if key == word else [f for f in by_key.get(key, files) if word and word in f.text]
        for word, key in keys.items()
    }


def starts_of(word: str, text: str) -> Iterator[int]:
    """Where it stands as a whole word."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        before, after = text[start - 1 : start], text[end : end + 1]
        if before == "n" and text[start - 2 : start] == "\\n":  # A line break in a notebook's JSON.
            before = ""
        if not (before.isalnum() or after.isalnum() or before == "_" or after == "_"):
            yield start
        start = text.find(word, end)
