"""The words that an identifier is made of."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def split_name(name: str) -> list[str]:
    """`apiKey`, `API_KEY` and `api-key` all give `api` and `key`."""
    return [word.lower() for word in _WORD.findall(name)]
