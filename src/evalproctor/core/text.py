"""Turns users' bytes into text. An encoding is known or the file is refused: it is never guessed."""

import codecs
import re
import stat
from pathlib import Path

from evalproctor.core.errors import InputError

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODING_COMMENT = re.compile(rb"(?:[ \t\f]*(?:#[^\n]*)?\r?\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
SAVE_AS_UTF8 = "save it as UTF-8"


def unicode_encoding(head: bytes) -> str:
    """The form of Unicode that a file's first bytes show."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero beside each ASCII character.
    even, odd = head[0:64:2], head[1:64:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if len(zeros) >= 2 and zeros.count(0) * 2 > len(zeros) and 0 not in letters:
            return encoding
    return "utf-8"


def read_small(file: Path, limit: int) -> bytes:
    """A file that is read whole. Raises `InputError`, which leaves it to the caller to name the file."""
    try:
        if not stat.S_ISREG(file.stat().st_mode):  # Opening a pipe would wait for ever.
            raise InputError("is not a regular file")
        with file.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"is larger than {limit >> 20} MB")
    return data


def decode(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16, UTF-32 or the encoding that its `coding:` comment declares.

    Line ends are left as they are. Raises `InputError` for anything else, and for binary data.
    """
    encoding = unicode_encoding(data)
    try:
        text = _decode_unmarked(data) if encoding == "utf-8" else data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and b"\0" in data:
            raise InputError("holds binary data, not text") from None
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise InputError(f"line {line} is not valid {error.encoding.upper()}", advice=SAVE_AS_UTF8) from None
    if "\0" in text:
        raise InputError("holds binary data, not text")
    return text


def _decode_unmarked(data: bytes) -> str:
    declared = _CODING_COMMENT.match(data[:1024])
    if declared is None:
        return data.decode()
    # Editors save UTF-8 under a stale comment. Plain ASCII still obeys it, since UTF-7 can hide code.
    if not data.isascii():
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    try:
        return data.decode(declared[1].decode())
    except (LookupError, UnicodeError):
        return data.decode()
