"""Finds documents, and reads each so that it can be written back byte for byte."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from evalproctor.core.errors import InputError
from evalproctor.core.globs import is_glob, matches
from evalproctor.core.paths import relative
from evalproctor.core.policy import Policy
from evalproctor.core.text import decode, read_small, unicode_encoding

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
_LARGEST = 8 * 2**20
_BYTE_ORDER_MARK = "\ufeff"


def documents_in(paths: Iterable[Path]) -> list[Path]:
    found = (file for path in paths for file in (_markdown_under(path) if path.is_dir() else [path]))
    return list({os.path.realpath(file): file for file in found}.values())


def documents_of(policy: Policy) -> list[Path]:
    patterns = policy.settings.claims.docs if policy.settings.claims else ()
    named = documents_in(policy.root / pattern for pattern in patterns if not is_glob(pattern))
    found = _markdown_under(policy.root) if any(map(is_glob, patterns)) else ()
    return [file for file in documents_in([*named, *found]) if matches(patterns, relative(file, policy.root))]


def _markdown_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(parent, name)))
        yield from (Path(parent, name) for name in sorted(files) if name.lower().endswith(MARKDOWN_SUFFIXES))


def _is_foreign(folder: Path) -> bool:
    return folder.name in (".git", "node_modules") or os.path.exists(folder / "pyvenv.cfg")


def read_document(file: Path) -> tuple[str, Callable[[str], bytes]]:
    """Its text, and the function that encodes a text as the file was encoded."""
    data = read_small(file, _LARGEST)
    text = decode(data)
    encoding, mark = unicode_encoding(data), ""
    if encoding in ("utf-8-sig", "utf-16", "utf-32"):
        order = "-le" if data.startswith(b"\xff") else "-be"
        encoding, mark = "utf-8" if encoding == "utf-8-sig" else encoding + order, _BYTE_ORDER_MARK

    def encode(new: str) -> bytes:
        if (mark + text).encode(encoding) != data:
            raise InputError(
                "cannot be rewritten in its encoding", advice="save it as UTF-8", path=relative(file)
            )
        return (mark + new).encode(encoding)

    return text, encode
