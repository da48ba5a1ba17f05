"""How much a piece of wording says about one question in particular."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files

from evalproctor.audit.wording.patterns import required_text
from evalproctor.audit.wording.predicates import Phrase
from evalproctor.core.names import split_name

_SEPARATORS = re.compile(r"[\W_]+")
# Scripts that are written without spaces: three characters stand for a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,3}|[^\s\u3040-\u30ff\u3400-\u9fff]+")
_LONGEST_LINK = 600
_LINK = re.compile(r"\w\.[a-z]{2,}/\S*?\d|\b(?=[\w-]*[a-z][A-Z])(?=[\w-]*\d)[\w-]{10,}")
_CODE = re.compile(r"^\s*[/!<#\[]|\b(?:SELECT|INSERT|UPDATE|DELETE|CREATE|FROM|WHERE)\b|\w_\w|\w\(|:\s*$|://")
_ENDINGS = (
    ("ies", "y"),
    ("ied", "y"),
    ("ing", ""),
    ("ing", "e"),
    ("ed", ""),
    ("ed", "e"),
    ("es", ""),
    ("s", ""),
    ("ly", ""),
)


@cache
def _cue_words() -> frozenset[str]:
    lines = files(__package__).joinpath("cue_words.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def fold(text: str) -> str:
    """Drops case and punctuation, as the wrappers around a question do to one degree or another."""
    return _SEPARATORS.sub(" ", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(fold(text)))


def name_parts(name: str) -> list[str]:
    return split_name(name)


@lru_cache(maxsize=65536)
def is_topical(word: str) -> bool:
    stems = (word.removesuffix(ending) + rest for ending, rest in _ENDINGS if word.endswith(ending))
    return len(word) > 2 and word not in _cue_words() and _cue_words().isdisjoint(stems)


def topical_words(text: str) -> list[str]:
    return list(dict.fromkeys(filter(is_topical, words(text))))


def has_link(text: str) -> bool:
    """A link to one page, or the id of one."""
    return _LINK.search(text[:_LONGEST_LINK]) is not None


def is_code_like(text: str) -> bool:
    return _CODE.search(text) is not None


def literal_text(phrase: Phrase) -> str:
    return " ".join(required_text(phrase.text)) if phrase.match == "regex" else phrase.text
