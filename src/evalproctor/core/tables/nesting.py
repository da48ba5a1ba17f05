"""Measures how deep JSON goes without parsing it, since the parsers' stack and memory grow with the depth."""

from itertools import accumulate

from evalproctor.core.tables import limits

_UNSTRUCTURAL = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_CHUNK = 1 << 18


class Nesting:
    """Is fed a text in pieces, which may end anywhere."""

    def __init__(self, line: int = 1) -> None:
        self._depth = 0
        self._line = line
        self._open = b""
        """The quote of a string that the last piece left open, and its last backslash."""

    def feed(self, piece: bytes) -> list[int]:
        """The depth after each bracket. Raises `LimitError` past the limit."""
        before = self._depth, self._open
        depths = self._depths(piece)
        if max(depths, default=0) > limits.DEEPEST:
            self._depth, self._open = before
            for number, line in enumerate(piece.split(b"\n"), self._line):
                if max(self._depths(line), default=0) > limits.DEEPEST:
                    raise limits.too_deep(number)
            raise limits.too_deep(self._line)
        self._line += piece.count(b"\n")
        return depths

    def _depths(self, piece: bytes) -> list[int]:
        text = self._open + piece
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = text.translate(None, _UNSTRUCTURAL).replace(b'""', b"").split(b'"')
        self._open = b"" if len(parts) % 2 else b'"\\' if text.endswith(b"\\") else b'"'
        steps = memoryview(b"".join(parts[::2]).translate(_STEPS)).cast("b")
        depths = list(accumulate(steps, initial=self._depth))
        self._depth = depths[-1]
        return depths[1:]


def refuse_deep(data: bytes, line: int = 1) -> None:
    if len(data) <= limits.DEEPEST:
        return
    nesting = Nesting(line)
    for start in range(0, len(data), _CHUNK):
        nesting.feed(data[start : start + _CHUNK])
