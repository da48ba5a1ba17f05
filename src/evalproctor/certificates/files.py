"""A certificate's three files: reading them within limits, and writing them together."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evalproctor.certificates.encoding import parse
from evalproctor.certificates.format import Statement
from evalproctor.certificates.judgement import read_statement
from evalproctor.core.atomic import atomic_write
from evalproctor.core.errors import InputError
from evalproctor.core.paths import is_inside, relative
from evalproctor.core.together import is_leftover, replaced_together
from evalproctor.results.stored import ROWS_SUFFIX, SIGNATURE_SUFFIX
from evalproctor.runner.project_files import is_certificate_file

_LARGEST_DOCUMENT = 1 << 27
_LARGEST_ROWS = 1 << 32


def documents_in(folder: Path) -> list[Path]:
    try:
        named = (file for file in folder.iterdir() if file.suffix == ".json")
        return sorted(file for file in named if not (file.is_dir() or is_leftover(file)))
    except OSError as error:
        raise InputError(f"cannot be listed: {error.strerror}", path=relative(folder)) from None


def load_document(file: Path) -> object:
    return parse(_read(file, _LARGEST_DOCUMENT) or b"")


def statements_in(folder: Path) -> dict[Path, Statement]:
    """Unverified, and without the files that are not well-formed certificates."""
    statements = {}
    for file in documents_in(folder):
        if file.is_file() and is_certificate_file(file, [folder]):
            with suppress(InputError):
                statements[file] = read_statement(load_document(file))
    return statements


def load_envelope(file: Path) -> bytes | None:
    return _read_beside(file, file.stem + SIGNATURE_SUFFIX, 2 * _LARGEST_DOCUMENT)


def load_rows(file: Path, statement: Statement) -> bytes | None:
    if statement.predicate.attested.scoring is None:
        return None
    return _read_beside(file, statement.predicate.name + ROWS_SUFFIX, _LARGEST_ROWS)


def _read_beside(certificate: Path, name: str, limit: int) -> bytes | None:
    file = certificate.parent / name
    if "\0" in name or file.name != name:
        raise InputError("has a name that is no file's name")
    try:
        return _read(file, limit)
    except InputError as error:
        raise InputError(f"{name} {error.message}") from None


def _read(file: Path, limit: int) -> bytes | None:
    if not os.path.lexists(file) or is_leftover(file):
        return None
    if not is_inside(file, file.parent):
        raise InputError("is a link that leads out of the certificate's folder")
    try:
        if not file.is_file():
            raise InputError("is not a regular file")
        if file.stat().st_size > limit:
            raise InputError(f"is larger than {limit >> 20} MB")
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def files_of(folder: Path, name: str) -> Sequence[Path]:
    """The certificate, its rows and its signature."""
    return [folder / (name + end) for end in (".json", ROWS_SUFFIX, SIGNATURE_SUFFIX)]


def write_together(files: Sequence[Path], contents: Sequence[bytes | None]) -> None:
    """All of the files change, or none. None removes a file."""
    with replaced_together(files[0].parent, [file.name for file in files]) as draft:
        for file, data in zip(files, contents, strict=True):
            if data is not None:
                with atomic_write(draft / file.name) as stream:
                    stream.write(data)
