"""Finds a dataset's ids, questions and gold answers in a text, in one pass.

Short runs of words are the anchors. A hit on one is grown word by word, and then weighed.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from typing import Literal

import re2
from ahocorasick_rs import BytesAhoCorasick, Implementation

from evalproctor.audit.overlap.catalogue import Catalogue
from evalproctor.audit.overlap.folding import FoldedText, fold, from_base64, weight, words
from evalproctor.audit.overlap.sieve import sift

Kind = Literal["id", "question", "gold"]

FAINT, LIKELY, CERTAIN = 2, 3, 4
"""Strengths of a match: it counts only beside others; it earns a warning; it earns an error."""

_ANCHOR_WORDS = 4
_ANCHOR_BYTES = 14
_STRIDE = 2
_MOST_SHARERS = 3
"""Wording that more cases than this share is boilerplate."""
_EDGE_WORDS = 300
"""Of a very long text, only this many words at each end are searched for."""
_LONGEST_GAP = 60
"""Folded bytes that may stand between two runs of one edited text."""
_BLOB = re2.compile(rb"[A-Za-z0-9+/]{32,}={0,2}")
_JOINT = re.compile(r"""["']\s*+\+?\s*+["']""")
_TOKEN = re.compile(r"[A-Za-z0-9]+")


@dataclass(frozen=True)
class Match:
    kind: Kind
    case: int
    line: int
    end_line: int
    text: bytes
    """What was matched, folded."""
    strength: float
    whole: bool = True
    encoded: bool = False
    reworded: bool = False


@dataclass
class _Item:
    kind: Kind
    case: int
    words: list[str]
    folded: bytes


@dataclass
class _Run:
    start: int
    end: int
    covered: set[int]
    last_word: int


def _windows(item: list[str], stride: int) -> Iterator[tuple[int, str]]:
    for first in range(0, len(item) - _ANCHOR_WORDS + 1, stride):
        yield first, "".join(item[first : first + _ANCHOR_WORDS])


def _distinct(items: Iterable[_Item]) -> Iterator[_Item]:
    seen: set[bytes] = set()
    for item in items:
        if item.folded not in seen:
            seen.add(item.folded)
            yield item


def _strength(kind: Kind, content: float, share: float, length: int, whole: bool) -> float:
    """`content` counts the matched content words, and `share` is their part of the whole item's."""
    if kind == "gold":
        if whole:
            return CERTAIN if content >= 9 else LIKELY if content >= 4 else FAINT if content >= 2.5 else 0
        return 0 if share < 0.6 or content < 9 else CERTAIN if content >= 16 else LIKELY
    if whole:
        return min(content, CERTAIN if length >= 6 else LIKELY) if content >= FAINT else 0
    if (content >= 7 and share >= 0.5) or content >= 30:
        return CERTAIN
    if (content >= 4 and share >= 0.5 and length >= 7) or content >= 12:
        return LIKELY
    return FAINT if content >= 3 and share >= 0.4 and length >= 6 else 0


def _anchors(item: list[str]) -> Iterator[tuple[int, str, bytes]]:
    """Each with its first word and its window."""
    for first, window in _windows(item, _STRIDE):
        anchor, end = window.encode(), first + _ANCHOR_WORDS
        while len(anchor) < _ANCHOR_BYTES and end < len(item):
            anchor, end = anchor + item[end].encode(), end + 1
        if len(anchor) >= _ANCHOR_BYTES and not anchor.isdigit():
            yield first, window, anchor


def _signs(item: _Item) -> list[bytes]:
    """A text that matches the item holds one of these."""
    return [anchor for _, _, anchor in _anchors(item.words)] or ["".join(item.words).encode()]


def _blobs(data: bytes) -> Iterator[tuple[int, bytes, str]]:
    """The base64 texts: where each starts, as written, and decoded."""
    for blob in _BLOB.finditer(data) if _BLOB.search(data) else ():
        if decoded := from_base64(blob[0].decode()):
            yield blob.start(), blob[0], decoded


class Searcher:
    def __init__(self, catalogue: Catalogue, texts: Sequence[str] | None) -> None:
        """Given `texts`, it can search only those, since it drops the cases that they have no sign of."""
        self._catalogue = catalogue

        @cache
        def haystack() -> bytes:
            decoded = (blob for text in texts or () for _, _, blob in _blobs(text.encode(errors="replace")))
            return b"\n".join(map(fold, chain(texts or (), decoded)))

        def present_among(patterns: Iterable[bytes]) -> set[bytes]:
            return set(patterns) if texts is None else sift(patterns, haystack)

        signs = present_among(sign for item in self._all_items() for sign in _signs(item))
        sighted = (item for item in self._all_items() if signs and not signs.isdisjoint(_signs(item)))
        self._items = list(_distinct(sighted))
        self._sharers = {window: 0 for item in self._items for _, window in _windows(item.words, 1)}
        for item in _distinct(filter(self._shares_a_window, self._all_items() if self._items else ())):
            for window in self._sharers.keys() & {window for _, window in _windows(item.words, 1)}:
                self._sharers[window] += 1
        self._anchors: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        for number, item in enumerate(self._items):
            for first, anchor in self._anchors_of(item.words):
                self._anchors[anchor].append((number, first))
        present = present_among(map(fold, self._id_forms()))
        self._ids = (
            {key: form for form in self._id_forms() if (key := fold(form)) in present} if present else {}
        )
        self._patterns = [*self._anchors.keys() | self._ids.keys()]
        # A DFA is slow to build and large, and repays that only over much text.
        is_quicker = texts is None and len(self._patterns) < 20_000
        self._automaton = BytesAhoCorasick(
            self._patterns, implementation=Implementation.DFA if is_quicker else None
        )

    def _id_forms(self) -> Iterator[str]:
        for forms in (self._catalogue.id_forms, self._catalogue.hash_prefixes):
            for number in range(len(self._catalogue.cases)):
                yield from forms(number)

    def _shares_a_window(self, item: _Item) -> bool:
        return any(window in self._sharers for _, window in _windows(item.words, 1))

    def _all_items(self) -> Iterator[_Item]:
        for number, case in enumerate(self._catalogue.cases):
            question = fold(case.question)
            texts: list[tuple[Kind, str, bytes]] = [("question", case.question, question)]
            texts += [("gold", gold, fold(gold)) for gold in case.golds]
            for kind, text, folded in texts:
                if len(folded) < 12 or folded.isdigit():
                    continue
                if kind == "gold" and (folded in question or self._is_common(folded)):
                    continue
                parts = words(text)
                del parts[_EDGE_WORDS:-_EDGE_WORDS]
                yield _Item(kind, number, parts, folded)

    def _is_common(self, gold: bytes) -> bool:
        return next(islice(self._catalogue.golds.all(gold), _MOST_SHARERS, None), None) is not None

    def _anchors_of(self, item: list[str]) -> list[tuple[int, bytes]]:
        anchors: dict[bytes, int] = {}
        for first, window, anchor in _anchors(item):
            if self._sharers[window] <= _MOST_SHARERS:
                anchors.setdefault(anchor, first)
        return [(first, anchor) for anchor, first in anchors.items()] or [(0, "".join(item).encode())]

    def search(self, text: str) -> list[Match]:
        matches = self._search_plain(text)
        data = text.encode(errors="replace")
        line, position = 1, 0
        for start, blob, decoded in _blobs(data):
            line, position = line + data.count(b"\n", position, start), start
            written = fold(blob.decode())
            matches += (
                replace(match, line=line, end_line=line, text=written, encoded=True)
                for match in self._search_plain(decoded)
            )
        return sorted(matches, key=lambda match: (match.line, match.case, match.kind))

    def _search_plain(self, text: str) -> list[Match]:
        folded = FoldedText(text)
        hits = self._automaton.find_matches_as_indexes(folded.data, overlapping=True)
        runs: dict[int, list[_Run]] = defaultdict(list)
        id_hits = []
        for index, start, end in hits:
            pattern = self._patterns[index]
            if pattern in self._ids:
                id_hits.append((pattern, folded.line_at(start), folded.line_at(end - 1)))
            for number, first in self._anchors.get(pattern, ()):
                self._grow(folded.data, start, self._items[number].words, first, runs[number])
        weighed = [
            (run, match)
            for number, found in runs.items()
            for run in found
            if (match := self._weigh(self._items[number], run, folded))
        ]
        return [*_outermost(weighed), *self._confirm_ids(text, id_hits)]

    @staticmethod
    def _grow(data: bytes, start: int, item: list[str], first: int, runs: list[_Run]) -> None:
        previous = runs[-1] if runs else None
        if previous and start < previous.end:
            return
        end, last, floor = start, first, previous.end if previous else 0
        while last < len(item) and data.startswith(word := item[last].encode(), end):
            end, last = end + len(word), last + 1
        while first and data.endswith(word := item[first - 1].encode(), floor, start):
            start, first = start - len(word), first - 1
        if previous and start - previous.end <= _LONGEST_GAP and first >= previous.last_word:
            previous.covered.update(range(first, last))
            previous.end, previous.last_word = end, last
        else:
            runs.append(_Run(start, end, set(range(first, last)), last))

    def _weigh(self, item: _Item, run: _Run, folded: FoldedText) -> Match | None:
        whole = len(run.covered) == len(item.words)
        if not whole and len(run.covered) < 6:
            return None
        own = set(range(len(item.words)))
        # A whole question is one case's, even when each of its phrases comes from a template.
        if not whole or item.kind == "gold":
            for first, window in _windows(item.words, 1):
                if self._sharers[window] > _MOST_SHARERS:
                    own.difference_update(range(first, first + _ANCHOR_WORDS))
        content = sum(map(weight, {item.words[index] for index in own & run.covered}))
        total = sum(map(weight, {item.words[index] for index in own}))
        strength = _strength(item.kind, content, content / (total or 1), len(run.covered), whole)
        if not strength:
            return None
        lines = folded.line_at(run.start), folded.line_at(run.end - 1)
        return Match(item.kind, item.case, *lines, folded.data[run.start : run.end], strength, whole)

    def _confirm_ids(self, text: str, hits: list[tuple[bytes, int, int]]) -> Iterator[Match]:
        """Folding joins words, so an id must be seen again in its lines as a token of its own."""
        lines = text.split("\n") if hits else []
        tokens: dict[tuple[int, int], tuple[str, dict[str, str]]] = {}
        for pattern, first, last in dict.fromkeys(hits):
            if (first, last) not in tokens:
                written = _JOINT.sub("", "\n".join(lines[first - 1 : last])).replace("\\/", "/").lower()
                tokens[first, last] = written, {token[:8]: token for token in _TOKEN.findall(written)}
            written, by_prefix = tokens[first, last]
            form = self._ids[pattern]
            if (owner := self._catalogue.ids.get(form)) is None:
                case = self._catalogue.by_id(by_prefix.get(form, ""))
            elif "\\" in written or re.search(rf"(?<![a-z0-9]){re.escape(form)}(?![a-z0-9])", written):
                case = owner
            else:
                case = None
            if case is not None:
                yield Match("id", case, first, last, pattern, LIKELY)


def _outermost(weighed: list[tuple[_Run, Match]]) -> Iterator[Match]:
    """Cases resemble each other, so a match inside another is the same text seen twice."""
    reach = -1
    for run, match in sorted(weighed, key=lambda pair: (pair[0].start, -pair[0].end, -pair[1].strength)):
        if run.end > reach:
            reach = run.end
            yield match
