"""The held-out cases, encrypted.

After a header line come chunks of AES-256-GCM. A chunk's nonce holds its number and whether it is the last,
so none can be moved, dropped or added. Each authenticates the terms' digest. No error quotes a case.
"""

import json
import secrets
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from evalproctor.benchmark.answers import as_text
from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import InputError
from evalproctor.core.paths import member, relative
from evalproctor.gates.holdout.terms import TERMS_FILE, VAULT_FILE, Terms, read_terms, terms_sha256
from evalproctor.gates.holdout.vault_key import KEY_VARIABLE, Key, load_key, require_fit

__all__ = ["KEY_VARIABLE", "HeldOut", "Key", "json_line", "load_key", "open_cases", "seal_cases"]

# The zero byte makes git take the file for binary, and leave its line ends alone.
_HEADER = b'{"format":"evalproctor-holdout-cases","version":1}\n\0'
_CHUNK, _TAG, _SALT = 1 << 16, 16, 16


class HeldOut(NamedTuple):
    unit: int
    """From 0. A unit passes only when every case of every row in it does."""
    ids: tuple[str, ...]
    """The id of each case in the row, in order, as the source had it."""
    row: dict[str, Any]
    """A dataset's whole row, or one line of a parity recording."""


def json_line(value: object) -> bytes:
    """Also writes what a table can hold beyond JSON: NaN, half a surrogate pair, dates and bytes."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=as_text)
    return text.encode(errors="backslashreplace") + b"\n"


def seal_cases(folder: Path, terms: Terms, key: Key, cases: Iterable[HeldOut]) -> None:
    salt = secrets.token_bytes(_SALT)
    cipher, bound, numbers = _cipher(key, terms, salt), terms_sha256(terms).encode(), count()
    pending = bytearray()
    with atomic_write(folder / VAULT_FILE) as file:
        file.write(_HEADER + salt)
        for case in cases:
            pending += json_line(case)
            while len(pending) >= _CHUNK:
                file.write(cipher.encrypt(_nonce(next(numbers), last=False), bytes(pending[:_CHUNK]), bound))
                del pending[:_CHUNK]
        file.write(cipher.encrypt(_nonce(next(numbers), last=True), bytes(pending), bound))


def open_cases(folder: Path, key: Key) -> Iterator[HeldOut]:
    """The rows, in the source's order. The whole file is authenticated before this returns.

    Raises `InputError` for a wrong key, edited terms or a damaged file.
    """
    terms = read_terms(folder)
    require_fit(key, terms)
    vault = member(folder, VAULT_FILE)
    for _ in _chunks(vault, terms, key):
        pass
    return _rows(_chunks(vault, terms, key))


def _rows(chunks: Iterable[bytes]) -> Iterator[HeldOut]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for unit, ids, row in map(json.loads, lines):
                yield HeldOut(unit, tuple(ids), row)


def _chunks(path: Path, terms: Terms, key: Key) -> Iterator[bytes]:
    advice = "restore the folder from git"
    try:
        if not path.is_file():
            raise InputError("is missing", advice=advice, path=relative(path))
        with path.open("rb") as file:
            if file.read(len(_HEADER)) != _HEADER:
                advice += ", or upgrade evalproctor"
                raise InputError("is damaged, or from a later release", advice=advice, path=relative(path))
            yield from _decrypted(file, terms, key)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=relative(path)) from None
    except InvalidTag:
        message = f"does not open: it is damaged, or the terms in {TERMS_FILE} were changed after the split"
        raise InputError(message, advice=advice, path=relative(path)) from None


def _decrypted(file: BinaryIO, terms: Terms, key: Key) -> Iterator[bytes]:
    cipher, bound = _cipher(key, terms, file.read(_SALT)), terms_sha256(terms).encode()
    for number in count():
        chunk = file.read(_CHUNK + _TAG)
        last = len(chunk) < _CHUNK + _TAG
        yield cipher.decrypt(_nonce(number, last=last), chunk, bound)
        if last:
            return


def _cipher(key: Key, terms: Terms, salt: bytes) -> AESGCM:
    return AESGCM(key.derive(terms.id, f"cases {salt.hex()}"))


def _nonce(number: int, *, last: bool) -> bytes:
    return number.to_bytes(11, "big") + bytes([last])
