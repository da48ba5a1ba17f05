"""A holdout's key, which never lies in the repository."""

import hmac
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from evalproctor.core.arguments import require_output_file
from evalproctor.core.atomic import create_private, unwritable
from evalproctor.core.errors import InputError, UsageError
from evalproctor.core.paths import PathName, repository_top
from evalproctor.gates.holdout.terms import Terms, read_terms

KEY_VARIABLE = "EVALPROCTOR_HOLDOUT_KEY"
_BYTES = 32


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)
    path: Path | None
    """Its file, absolute; None where it came from the environment."""

    def derive(self, holdout_id: str, purpose: str) -> bytes:
        """32 bytes for one use in one holdout, so that a key may serve several."""
        return hmac.digest(self.secret, f"evalproctor-holdout\0{holdout_id}\0{purpose}".encode(), "sha256")

    def check(self, holdout_id: str) -> str:
        return self.derive(holdout_id, "check")[:8].hex()


def default_key_path(holdout_id: str) -> Path:
    return user_data_path("evalproctor", appauthor=False) / "holdouts" / f"{holdout_id}.key"


def load_key(folder: Path, file: PathName | None = None) -> Key:
    """From `file`, or else the environment, or else where `split` put it. Refuses another holdout's key."""
    terms = read_terms(folder)
    key = _from_environment() if file is None else None
    if key is None:
        path = _outside(file or default_key_path(terms.id), folder)
        if not path.exists():
            advice = f"pass --key FILE, or set {KEY_VARIABLE}"
            raise InputError("the holdout's key is not there", advice=advice, path=str(path))
        key = _from_file(path)
    require_fit(key, terms)
    return key


def require_fit(key: Key, terms: Terms) -> None:
    if key.check(terms.id) != terms.key_check:
        raise InputError("is not this holdout's key", path=str(key.path or KEY_VARIABLE))


def choose_key(holdout_id: str, folder: Path, file: PathName | None) -> tuple[Key, bool]:
    """The key for a new holdout, and whether it is new too and has yet to be saved."""
    if file is None and (key := _from_environment()):
        return key, False
    path = _outside(file or default_key_path(holdout_id), folder)
    if path.exists():
        return _from_file(path), False
    require_output_file(path)
    return Key(secrets.token_bytes(_BYTES), path), True


def require_usable_key(folder: Path, file: PathName | None) -> None:
    """Refuses now what `choose_key` would refuse once the work before a split is done."""
    choose_key(secrets.token_hex(16), folder, file)


def save_key(key: Key) -> None:
    """Never replaces a file, which could be another holdout's only key."""
    assert key.path
    try:
        key.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(error, key.path) from None
    create_private(key.path, f"{key.secret.hex()}\n".encode())


def _outside(file: PathName, folder: Path) -> Path:
    path, holdout = Path(os.path.realpath(os.path.expanduser(file))), Path(os.path.realpath(folder))
    for place in (repository_top(holdout), repository_top(Path.cwd()), holdout):
        if place and path.is_relative_to(place):
            raise UsageError(
                f"a holdout's key must lie outside {place}, where it could be read or committed",
                advice=f"pass --key with a file elsewhere, or set {KEY_VARIABLE}",
                path=os.fspath(file),
            )
    return path


def _from_environment() -> Key | None:
    text = os.environ.get(KEY_VARIABLE, "")
    return Key(_parsed(text, KEY_VARIABLE), None) if text.strip() else None


def _from_file(path: Path) -> Key:
    try:
        if not path.is_file():
            raise InputError("is not a regular file, so it holds no key", path=str(path))
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return Key(_parsed(file.read(1024), str(path)), path)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path=str(path)) from None


def _parsed(text: str, source: str) -> bytes:
    digits = text.strip().lower()
    if len(digits) != 2 * _BYTES or digits.strip("0123456789abcdef"):
        raise InputError(f"is no holdout key, which is {2 * _BYTES} hexadecimal digits", path=source)
    return bytes.fromhex(digits)
