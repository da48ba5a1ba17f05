"""Answers as text, and by their digests, which is enough to tell whether two runs gave the same ones."""

import hashlib

import msgspec

_PREFIX = "sha256:"
_LENGTH = 32


def answer_text(answer: object) -> str:
    """What a ruler sees of a solver's answer, which may be any JSON."""
    if answer is None:
        return ""
    return answer if isinstance(answer, str) else msgspec.json.encode(answer).decode()


def answer_digest(answer: str) -> str:
    """A digest that is given one comes back unchanged."""
    if answer.startswith(_PREFIX) and len(answer) == len(_PREFIX) + _LENGTH:
        return answer
    return _PREFIX + hashlib.sha256(answer.encode(errors="surrogatepass")).hexdigest()[:_LENGTH]
