"""Reduces text to its letters and digits, so that quotes, escapes, case and line breaks hide nothing."""

import base64
import html
import re
import string
import unicodedata
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

import re2

from evalproctor.core.names import split_name

_ESCAPE = re.compile(
    r"\\\\*(?:u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|x([0-9a-fA-F]{2})|[nrt]|)"
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_STRING_PREFIX = re.compile(r"""(["'][\s+\\]+)(?:[fFrRbu]|rf|fr)(?=["'])""")
_HAS_STRING_PREFIX = re2.compile(rb"""["'][\s+\\]+(?:[fFrRbu]|rf|fr)["']""")
_WIDE_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]+")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_DROPPED = bytes(set(range(128)) - set((string.ascii_letters + string.digits + "\n").encode()))
_SPACED = bytes.maketrans(_DROPPED + b"\n", b" " * (len(_DROPPED) + 1))
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}={0,2}")

_COMMON_WORDS = """a about after again all also am an and any are as at be been before being both but by can
could d did do does doing each for from had has have he her here him his how i if in into is it its just ll m
many me more most much my no not of on one or other our out s she should so some t than that the their them
then there these they this those to too up us ve very was we were what when where which while who whom whose
why will with would yes you your true false none null return def import self
over under during between through since until without within off down
的 了 是 在 我 你 他 她 它 们 这 那 有 和 与 吗 呢 什 么 哪 谁 多 少 个 一 不 为 怎 样 几 请 问"""
_COMMON = frozenset(_COMMON_WORDS.split())


def _unescape(match: re.Match[str]) -> str:
    code = int(match[match.lastindex], 16) if match.lastindex else 0
    return chr(code) if 32 <= code <= 0x10FFFF else " "


def _plain(text: str) -> str:
    """Lower case with escapes decoded, on the same lines as before."""
    if len(text) < 1000 or _HAS_STRING_PREFIX.search(text.encode(errors="replace")):
        text = _STRING_PREFIX.sub(r"\1", text)
    if "\\" in text:
        text = _ESCAPE.sub(_unescape, text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]).replace("\n", " "), text)
    if text.isascii():
        return text.lower()
    return "\n".join(line.lower() if line.isascii() else _plain_wide(line) for line in text.split("\n"))


def _plain_wide(line: str) -> str:
    return _WIDE_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", line).casefold())


def fold(text: str) -> bytes:
    return _plain(text).encode().translate(None, _DROPPED + b"\n")


def words(text: str) -> list[str]:
    """The pieces of `fold(text)`. In scripts without spaces, each character is one."""
    return _WORD.findall(_plain(text))


def spaced(text: str) -> str:
    """Lower case, with a space for each ASCII character that is no letter or digit. It is quick."""
    return text.lower().encode(errors="replace").translate(_SPACED).decode()


def weight(word: str) -> float:
    """How much a word says about where a text came from, in content words."""
    if word in _COMMON:
        return 0
    if word.isdigit() or (len(word) == 1 and word.isascii()):
        return 0.25 if len(word) == 1 else 0.5
    return 0.5 if _UNSPACED_LETTER.match(word) else 1


def substance(text: str) -> float:
    return sum(map(weight, set(words(text))))


def name_words(name: str) -> set[str]:
    """The words of an identifier or a path, in any naming style."""
    return set(split_name(name))


def from_base64(text: str) -> str | None:
    if not _BASE64.fullmatch(text):
        return None
    try:
        return base64.urlsafe_b64decode(text + "==").decode()
    except ValueError:
        return None


class FoldedText:
    """A folded file that remembers its lines."""

    def __init__(self, text: str) -> None:
        self._lined = _plain(text).encode().translate(None, _DROPPED)
        self.data = self._lined.replace(b"\n", b"")

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(map(len, self._lined.split(b"\n"))))

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_ends, offset) + 1
