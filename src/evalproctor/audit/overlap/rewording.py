"""Finds test questions that were shortened or reworded, by the rare words that they keep."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files

from evalproctor.audit.overlap.folding import fold, spaced, weight
from evalproctor.audit.overlap.search import LIKELY, Match
from evalproctor.audit.wording.vocabulary import is_topical
from evalproctor.benchmark.model import Case
from evalproctor.syntax.lexing import Lexed, lines_of

_WORD = re.compile(r"[^\W_]+")
_BREAK = re.compile(r"\\[nrt]")
_SENTENCE_END = re.compile(r"""[.?!](?!\d)|[\n"“”|]|\\n|->|→|\s'|'\s|:\s""")
_ASKS = re.compile(r"(?i)\?|\b(?:how|what)\b|^\W*(?:wh(?:ich|en|ere|o|y)|did|do|does|name|list|tell|find)\b")
_CONTINUED = re.compile(r'"(?<=[\d\n]")\s*[+\\]?\s*[rf]{0,2}"(\d{1,9})')
_PLURAL_OF_Y = re.compile(r"(?<=..)ie[sd]$")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|(?<!s)s|(?<![pi])ly)$")
_IRREGULAR_FORMS = """bought:buy sold:sell caught:catch ran:run ate:eat eaten:eat flown:fly flew:fly
met:meet won:win lost:lose built:build grew:grow rode:ride taught:teach wore:wear fed:feed kept:keep
led:lead drank:drink swam:swim sang:sing threw:throw children:child feet:foot men:man women:woman"""
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())

_ORDINARY = 0.4
"""The weight of a word that any program's text may hold, or that many questions do. A rare one has 1."""
_MOST_HOLDERS = 40
"""A word in more questions than this starts no comparison, which keeps the search linear."""
_MOST_SHARERS = 3
"""A passage that is as close to more questions than this is their boilerplate."""
_LONGEST_GAP = 12
_LONGEST_SENTENCE = 300
_MOST_WORDS = 200


@lru_cache(maxsize=1 << 17)
def _stem(word: str) -> str:
    """Empty for a word of grammar."""
    if not weight(word) or (len(word) < 3 and word.isalpha()):
        return ""
    if not word.isalpha():
        return word
    stem = _ENDING.sub("", _IRREGULAR.get(word) or _PLURAL_OF_Y.sub("y", word))
    stem = stem.removesuffix("e") if len(stem) > 3 else stem
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] != "s" else stem


@cache
def _ordinary_stems() -> frozenset[str]:
    lines = files(__package__).joinpath("ordinary_words.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(_stem(word) for line in lines if not line.startswith("#") for word in line.split())


def is_ordinary(word: str) -> bool:
    return _stem(word) in _ordinary_stems()


def _stems(text: str) -> set[str]:
    text = _BREAK.sub("  ", text) if "\\" in text else text
    return set(map(_stem, spaced(text).split() if text.isascii() else _WORD.findall(text.lower()))) - {""}


class Rewordings:
    def __init__(self, cases: Sequence[Case], texts: Sequence[str] | None) -> None:
        """Given `texts`, it indexes only the words that they hold."""
        self._cases = cases
        wanted = None if texts is None else set[str]().union(*map(_stems, texts))
        self._counts = Counter[str]()
        holders: dict[str, list[int]] = defaultdict(list)
        for number in range(len(cases)):
            stems = {_stem(word) for word in self._words(number)}
            self._counts.update(stems)
            for stem in stems if wanted is None else stems & wanted:
                if len(holders[stem]) <= _MOST_HOLDERS:
                    holders[stem].append(number)
        self._holders = {
            stem: found
            for stem, found in holders.items()
            if stem and len(found) <= _MOST_HOLDERS and stem not in _ordinary_stems() and not stem.isdigit()
        }
        self._weights: dict[int, dict[str, float]] = {}

    def _words(self, case: int) -> list[str]:
        return _WORD.findall(self._cases[case].question.lower())[:_MOST_WORDS]

    def _weights_of(self, case: int) -> dict[str, float]:
        if case not in self._weights:
            self._weights[case] = {
                _stem(word): self._weight(word) for word in self._words(case) if _stem(word)
            }
        return self._weights[case]

    def _weight(self, word: str) -> float:
        stem = _stem(word)
        if word.isdigit():
            return weight(word)
        if not is_topical(word):
            return _ORDINARY / 2
        is_frequent = self._counts[stem] > max(10, len(self._cases) // 25)
        return _ORDINARY if is_frequent or stem in _ordinary_stems() else 1

    def in_code(self, lexed: Lexed) -> list[Match]:
        continued = {int(number) for number in _CONTINUED.findall(lexed.code)}
        found: list[tuple[int, int, Match]] = []
        first = 0
        for end in range(1, len(lexed.strings) + 1):
            if end not in continued:
                text = lexed.strings[first] if end == first + 1 else "".join(lexed.strings[first:end])
                if text.count(" ") > 2:
                    found += (_placed(lexed, first, text, *each) for each in self._search(text))
                first = end
        lines = lines_of(lexed, {position for *positions, _ in found for position in positions})
        return [
            replace(
                match, line=lines.get(first, 1) + match.line, end_line=lines.get(last, 1) + match.end_line
            )
            for first, last, match in found
        ]

    def in_text(self, text: str) -> list[Match]:
        found, line, scanned = [], 1, 0
        for start, end, case in sorted(self._search(text)):
            line, scanned = line + text.count("\n", scanned, start), start
            found.append(_match(case, line, line + text.count("\n", start, end), text[start:end]))
        return found

    def _search(self, text: str) -> list[tuple[int, int, int]]:
        """The start, the end and the case of each. Of the cases that one passage resembles, the closest."""
        anchors = [stem for stem in _stems(text) if stem in self._holders]
        if len(anchors) < 2:
            return []
        holders = [case for stem in anchors for case in self._holders[stem]]
        if len(holders) == len(set(holders)):
            return []
        votes = Counter(holders)
        words = [(stem, w) for w in _WORD.finditer(_BREAK.sub("  ", text)) if (stem := _stem(w[0].lower()))]
        stems = [stem for stem, _ in words]
        hits: dict[int, list[int]] = defaultdict(list)
        for position, stem in enumerate(stems):
            for case in self._holders.get(stem, ()):
                if votes[case] > 1:
                    hits[case].append(position)
        weighed = []
        for case, positions in hits.items():
            for first, last in _runs(positions, stems):
                start, end = _sentences(text, words[first][1].start(), words[last][1].end())
                if score := self._score(case, text[start : end + 1]):
                    weighed.append((-score, start, end, case))
        kept, taken = [], set[int]()
        ties = Counter(found[:3] for found in weighed)
        for score, start, end, case in sorted(weighed):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                if ties[score, start, end] <= _MOST_SHARERS:
                    kept.append((start, end, case))
        return kept

    def _score(self, case: int, passage: str) -> float:
        """The weight of the words in common, if they are most of the passage and much of the question."""
        weights, stems = self._weights_of(case), _stems(passage)
        shared = [weights[stem] for stem in stems if stem in weights]
        content, rare = sum(shared), shared.count(1)
        share, density = content / sum(weights.values()), len(shared) / (len(stems) or 1)
        if rare < 2 or len(shared) < 3 or density < 0.5:
            return 0
        # A few words that ask nothing are a name or a term, which the question and the code may both know.
        figures = sum(stem.isdigit() for stem in stems if stem in weights)
        if rare < 5 and figures < 2 and not _ASKS.search(passage):
            return 0
        is_close = content >= 2.2 and share >= 0.65 and density >= 0.6
        is_shortened = rare >= 3 and content >= 3.4 and density >= 0.8 and share >= 0.25
        is_loose = (rare >= 3 and share >= 0.55) or (rare >= 5 and share >= 0.4)
        return content if is_close or is_shortened or is_loose else 0

    @staticmethod
    def joined(exact: list[Match], reworded: Iterable[Match]) -> list[Match]:
        """A rewording counts where no run of the same words says as much."""
        questions = [match for match in exact if match.kind == "question"]
        taken = {
            line
            for match in questions
            if match.strength >= LIKELY or match.whole
            for line in range(match.line, match.end_line + 1)
        }
        new = [match for match in reworded if taken.isdisjoint(range(match.line, match.end_line + 1))]
        return sorted([*exact, *new], key=lambda match: (match.line, match.case, match.kind))


def _runs(positions: list[int], stems: list[str]) -> Iterator[tuple[int, int]]:
    """The stretches in which different rare words of one question stand close together."""
    first = last = positions[0]
    for position in [*positions[1:], len(stems) + _LONGEST_GAP]:
        if position - last > _LONGEST_GAP or position - first > _MOST_WORDS:
            if first != last:
                yield first, last
            first = position
        last = position


def _sentences(text: str, start: int, end: int) -> tuple[int, int]:
    floor = max(0, start - _LONGEST_SENTENCE)
    start = max((stop.end() for stop in _SENTENCE_END.finditer(text, floor, start)), default=floor)
    stop = _SENTENCE_END.search(text, end, end + _LONGEST_SENTENCE)
    return start, stop.start() if stop else min(len(text), end + _LONGEST_SENTENCE)


def _match(case: int, line: int, end_line: int, text: str) -> Match:
    return Match("question", case, line, end_line, fold(text), LIKELY, whole=False, reworded=True)


def _placed(
    lexed: Lexed, position: int, text: str, start: int, end: int, case: int
) -> tuple[int, int, Match]:
    """The strings in which a passage of adjacent strings starts and ends, and its lines within them."""
    places, offset = [], 0
    for at in (start, end - 1):
        while at >= offset + len(lexed.strings[position]):
            offset, position = offset + len(lexed.strings[position]), position + 1
        places.append((position, text.count("\n", offset, at)))
    (first, line), (last, end_line) = places
    return first, last, _match(case, line, end_line, text[start:end])
