"""Reads and parses one file. Whatever goes wrong costs that file, never the run."""

import codecs
import io
import os
import re
import tokenize
from pathlib import Path

from evalproctor.audit import file_kinds
from evalproctor.audit.source import SourceFile
from evalproctor.core.errors import InputError, reason_of
from evalproctor.core.paths import relative
from evalproctor.core.text import decode

MAX_PYTHON_BYTES = 5_000_000
MAX_TEXT_BYTES = 20_000_000
_HEAD_BYTES = 8192
_CODING = re.compile(rb"(?:.*\n)?.*coding[:=]")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def read_source(location: Path, root: Path) -> tuple[SourceFile | None, str | None]:
    """The file, as far as it could be read, and the reason for any gap. A binary file gives neither."""
    file, gap = read_unparsed(location, root)
    return file, syntax_gap(file) if file else gap


def read_unparsed(location: Path, root: Path) -> tuple[SourceFile | None, str | None]:
    try:
        text = _read_text(location)
    except OSError as error:
        return None, f"cannot be read: {error.strerror}"
    except InputError as error:
        return None, reason_of(error)
    if text is None:
        return None, None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return SourceFile(relative(location), relative(location, root), location, text), None


def _read_text(location: Path) -> str | None:
    if file_kinds.is_binary_format(location):
        return None
    is_python = location.suffix.lower() in file_kinds.PYTHON_SUFFIXES
    limit = MAX_PYTHON_BYTES if is_python else MAX_TEXT_BYTES
    with open(location, "rb") as stream:
        head = stream.read(_HEAD_BYTES)
        if b"\0" in head and not head.startswith(_WIDE_MARKS) and not file_kinds.should_be_text(location):
            return None
        if (size := os.fstat(stream.fileno()).st_size) > limit:
            raise InputError(f"larger than the limit of {limit // 1_000_000} MB")
        # Asking for `limit` bytes would allocate that many for each file.
        data = head + stream.read(size or limit)
    try:
        return _decode_python(data) if is_python else decode(data)
    except InputError:
        if file_kinds.should_be_text(location) or data.startswith(b"#!"):
            raise
        return None


def _decode_python(data: bytes) -> str:
    """As the interpreter would, so that we read the program that runs."""
    try:
        encoding = "utf-8-sig"
        if _CODING.match(data):
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding)
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError("cannot be decoded as UTF-8 or by its `coding` comment") from error
    if "\0" in text:
        raise InputError("cannot be decoded: it holds null bytes")
    return text


def syntax_gap(file: SourceFile) -> str | None:
    if failure := file.outline.failure or file.late_failure:
        return f"{failure}; it got text checks only"
    if damaged := file.outline.damaged_lines or sorted(file.late_damage):
        more = f" and {len(damaged) - 1} more" if len(damaged) > 1 else ""
        return f"cannot be parsed at line {damaged[0]}{more}; the rest of the file was checked"
    return None
