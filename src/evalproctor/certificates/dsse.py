"""DSSE envelopes, version 1. It does no I/O and knows no algorithm."""

import base64
from collections.abc import Callable, Mapping
from typing import Annotated

from msgspec import Meta, Struct

from evalproctor.certificates.encoding import convert, encode, parse
from evalproctor.core.errors import InputError

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MOST_SIGNATURES = 100
"""Each costs a pass over the payload."""

Verifier = Callable[[bytes, bytes], bool]
"""Takes a signature and the message."""


class _Signature(Struct, frozen=True):
    sig: str
    keyid: str | None = None


class _Stored(Struct, frozen=True, rename="camel"):
    payload_type: str
    payload: str
    signatures: Annotated[tuple[_Signature, ...], Meta(max_length=_MOST_SIGNATURES)]


class Envelope(Struct, frozen=True):
    payload_type: str
    payload: bytes
    signatures: tuple[bytes, ...]

    def signer(self, trusted: Mapping[str, Verifier]) -> str | None:
        """The name of a trusted key that signed it. A `keyid` is only a hint, so every key is tried."""
        message = pae(self.payload_type, self.payload)
        for name, verifies in trusted.items():
            if any(verifies(signature, message) for signature in self.signatures):
                return name
        return None


def pae(payload_type: str, payload: bytes) -> bytes:
    """The bytes that are signed."""
    kind = payload_type.encode(errors="surrogatepass")
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def seal(payload: bytes, keyid: str, sign: Callable[[bytes], bytes]) -> bytes:
    signature = _Signature(base64.b64encode(sign(pae(PAYLOAD_TYPE, payload))).decode(), keyid)
    return encode(_Stored(PAYLOAD_TYPE, base64.b64encode(payload).decode(), (signature,)), indent=2)


def read_envelope(data: bytes) -> Envelope:
    stored = convert(parse(data), _Stored)
    signatures = tuple(_from_base64(signature.sig) for signature in stored.signatures)
    return Envelope(stored.payload_type, _from_base64(stored.payload), signatures)


def _from_base64(text: str) -> bytes:
    """Either alphabet, padded or not."""
    try:
        standard = text.replace("-", "+").replace("_", "/")
        return base64.b64decode(standard + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise InputError("holds text that is not base64") from None
