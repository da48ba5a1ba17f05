"""Opens a file as plain UTF-8, whatever its compression and its form of Unicode."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.text import unicode_encoding

_BUFFER = 1 << 18
# Zstandard can turn this many bytes into 32 MiB at one call.
_ZSTANDARD_STEP = 1 << 10
_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def unpacked_name(path: Path) -> str:
    return path.stem if path.suffix.lower() in (".gz", ".zst") else path.name


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, unpacked if need be. Only a plain file can seek."""
    if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
        raise InputError("is not a regular file")
    file: io.BufferedReader = io.BufferedReader(io.FileIO(path), _BUFFER)
    with file:
        mark = file.peek(len(_ZSTANDARD))
        if mark.startswith((_GZIP, _ZSTANDARD)):
            chunks = _from_gzip(file) if mark.startswith(_GZIP) else _from_zstandard(file)
            yield _stream(_within_ratio(chunks, file))
        else:
            yield file


@contextmanager
def open_utf8(path: Path) -> Iterator[io.BufferedReader]:
    """The file's text as UTF-8 with no byte order mark. Its readers check that it is valid."""
    with open_bytes(path) as stream:
        encoding = unicode_encoding(stream.peek(64)[:64])
        if not encoding.startswith("utf-8"):
            stream = _stream(_transcoded(stream, encoding))
        while stream.peek(3).startswith(codecs.BOM_UTF8):  # A second save can add a second mark.
            stream.read(3)
        yield stream


def read_at_most(stream: IO[bytes], limit: int) -> bytes | None:
    """None if there is more. `read(limit)` would reserve the whole limit first."""
    held = io.BytesIO()
    for chunk in _chunks(stream):
        if held.tell() + len(chunk) > limit:
            return None
        held.write(chunk)
    return held.getvalue()


@contextmanager
def faults_of(name: str) -> Iterator[None]:
    """Whatever goes wrong in reading becomes an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        error.path = error.path or name
        raise
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", path=name) from None
    except RecursionError:
        raise InputError("is nested too deeply", path=name) from None
    except MemoryError:
        advice = "save it as JSON Lines, which is read a row at a time"
        raise InputError("needs more memory than there is", advice=advice, path=name) from None


def _chunks(stream: IO[bytes], size: int = _BUFFER) -> Iterator[bytes]:
    return iter(lambda: stream.read(size), b"")


def _from_gzip(file: IO[bytes]) -> Iterator[bytes]:
    try:
        with gzip.open(file) as unpacked:
            yield from iter(lambda: unpacked.read(_BUFFER), b"")
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError("is a gzip file that is damaged or cut short") from None


def _from_zstandard(file: IO[bytes]) -> Iterator[bytes]:
    """Frame by frame, since the library's own stream takes a cut file for a whole one."""
    import zstandard

    damaged = InputError("is a Zstandard file that is damaged or cut short")
    frame = zstandard.ZstdDecompressor().decompressobj()
    try:
        for packed in _chunks(file, _ZSTANDARD_STEP):
            while packed:
                if frame.eof:
                    frame = zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(packed)
                packed = frame.unused_data
    except zstandard.ZstdError:
        raise damaged from None
    if not frame.eof:
        raise damaged


def _within_ratio(chunks: Iterable[bytes], packed: IO[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limits.FREE_EXPANSION + limits.LARGEST_RATIO * packed.tell():
            raise limits.LimitError(
                f"expands to more than {limits.LARGEST_RATIO} times its size",
                advice="if you trust it, unpack it and pass the result",
            )
        yield chunk


def _transcoded(stream: IO[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(_chunks(stream), encoding))
    except UnicodeError:
        raise InputError(f"is cut short or is not valid {encoding.upper()}") from None


def _stream(chunks: Iterable[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Joined(chunks), _BUFFER)


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(pending))
        buffer[:size], self._pending = pending[:size], pending[size:]
        return size
