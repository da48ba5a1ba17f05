"""Searches each file for the dataset: from the cache, or on every core where there is much to do."""

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from msgspec import Struct, msgpack

from evalproctor.audit.cache import remember_each
from evalproctor.audit.overlap.catalogue import Catalogue
from evalproctor.audit.overlap.echoes import Echoes
from evalproctor.audit.overlap.hints import DATA_HEAD, TableHints
from evalproctor.audit.overlap.rewording import Rewordings
from evalproctor.audit.overlap.search import Match, Searcher
from evalproctor.audit.source import SourceFile
from evalproctor.audit.wording.cues import Cues, cues_in
from evalproctor.benchmark.model import Case
from evalproctor.syntax.lexing import lex, lines_of

_LEAST_TEXT_SENT = 2_000_000
_MOST_CASES_SENT = 3000
"""A larger dataset costs more to send to workers, and to index in each, than they save."""


class Survey(Struct, array_like=True):
    matches: list[Match]
    echoes: list[int]
    """The lines of `Echoes`."""
    may_hold_table: bool
    cues: Cues


def survey(
    catalogue: Catalogue, id_fields: Sequence[str], texts: Mapping[SourceFile, str], *, with_echoes: bool
) -> dict[SourceFile, Survey]:
    key = hashlib.sha256(msgpack.encode((id_fields, with_echoes)) + catalogue.digest).digest()
    is_sent = len(catalogue.cases) <= _MOST_CASES_SENT and sum(map(len, texts.values())) > _LEAST_TEXT_SENT
    surveyor = _Surveyor(key, catalogue, id_fields, with_echoes)
    found = remember_each(
        "overlap",
        [(file.digest, file.language, key) for file in texts],
        [
            (text, file.language if text is file.text else None, bool(file.language))
            for file, text in texts.items()
        ],
        surveyor,
        Survey,
        sizes=[len(text) for text in texts.values()] if is_sent else None,
        prepare=surveyor.expect,
    )
    return dict(zip(texts, found, strict=True))


class _Surveyor:
    _received: ClassVar[dict[bytes, "_Surveyor"]] = {}

    def __init__(self, key: bytes, catalogue: Catalogue, id_fields: Sequence[str], with_echoes: bool) -> None:
        self._key, self._catalogue, self._id_fields, self._with_echoes = (
            key,
            catalogue,
            id_fields,
            with_echoes,
        )
        self._texts: list[str] | None = None

    def expect(self, sources: Sequence[tuple[str, str | None, bool]]) -> None:
        """It will be given only these, so it need index only the cases that they show a sign of."""
        self._texts = [text for text, _, _ in sources]

    def __reduce__(self) -> tuple[object, ...]:
        return self._receive, (self._key, self._packed, self._id_fields, self._with_echoes)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps(self._catalogue.cases)

    @classmethod
    def _receive(cls, key: bytes, packed: bytes, id_fields: Sequence[str], with_echoes: bool) -> "_Surveyor":
        """A worker indexes the dataset once, however many tasks it is given."""
        if key not in cls._received:
            cases: Sequence[Case] = pickle.loads(packed)
            cls._received = {key: cls(key, Catalogue(cases), id_fields, with_echoes)}
        return cls._received[key]

    @cached_property
    def _tools(self) -> tuple[Searcher, Rewordings, Echoes, TableHints]:
        catalogue, texts = self._catalogue, self._texts
        return (
            Searcher(catalogue, texts),
            Rewordings(catalogue.cases, texts),
            Echoes(catalogue.cases if self._with_echoes else ()),
            TableHints(catalogue, self._id_fields, texts),
        )

    def __call__(self, source: tuple[str, str | None, bool]) -> Survey:
        text, language, is_code = source
        searcher, rewordings, echoes, hints = self._tools
        lexed = lex(text, language) if language else None
        hint = hints.may_hold_table(text if is_code else text[:DATA_HEAD])
        cues = cues_in(lexed) if lexed and self._with_echoes else Cues()
        if not self._catalogue.cases:
            return Survey([], [], hint, cues)
        matches = searcher.search(text)
        reworded = rewordings.in_code(lexed) if lexed else rewordings.in_text(text)
        matches = rewordings.joined(matches, reworded)
        positions = set(echoes.among(lexed.strings)) if lexed else set()
        return Survey(matches, sorted(set(lines_of(lexed, positions).values())) if lexed else [], hint, cues)
