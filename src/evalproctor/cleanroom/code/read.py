"""The facts of one file, whatever its language."""

from functools import lru_cache

from evalproctor.cleanroom.code import builds, makefile, manifests
from evalproctor.cleanroom.code.constants import read_constants
from evalproctor.cleanroom.code.facts import CodeFacts, Constant
from evalproctor.cleanroom.code.grammars import FAMILIES
from evalproctor.cleanroom.code.languages import language_of, unparsed_language_of
from evalproctor.cleanroom.code.source import read_source
from evalproctor.syntax.python_tree import has_endless_comments

__all__ = ["constants_of", "language_of", "read_code", "unparsed_language_of"]

_MAX_CHARACTERS = 16_000_000
_MAX_CACHED_CHARACTERS = 300_000
_BUILD_READERS = {
    "make": makefile.read_makefile,
    "cmake": builds.read_cmake,
    "meson": builds.read_meson,
    "assembly": builds.read_assembly,
    "cargo": manifests.read_cargo,
    "gomod": manifests.read_go_mod,
    "npm": manifests.read_package_json,
    "pyproject": manifests.read_pyproject,
    "requirements": manifests.read_requirements,
    "gitmodules": manifests.read_gitmodules,
}


def read_code(
    path: str, text: str, language: str | None = None, *, with_files: bool = True
) -> CodeFacts | None:
    """What the file does, or None if it is no code that we parse. The result is shared: do not change it.

    Without `with_files` it is faster, and may leave out what is read, written, copied or listed.
    """
    language = language or language_of(path, text)
    if language is None:
        return None
    if _is_too_large(language, text):
        return CodeFacts(language=language, is_damaged=True)
    return (_read_cached if len(text) <= _MAX_CACHED_CHARACTERS else _read)(language, text, with_files)


def constants_of(path: str, text: str) -> list[Constant]:
    """The strings and byte arrays of a source file, in order."""
    language = language_of(path, text) or ""
    return (
        read_constants(language, text) if language in FAMILIES and not _is_too_large(language, text) else []
    )


def _is_too_large(language: str, text: str) -> bool:
    if len(text) > _MAX_CHARACTERS:
        return True
    return language == "python" and has_endless_comments(text.encode(errors="replace"))


def _read(language: str, text: str, with_files: bool) -> CodeFacts | None:
    if language in FAMILIES:
        return read_source(language, text, with_files)
    reader = _BUILD_READERS.get(language)
    return reader(text) if reader else None


_read_cached = lru_cache(maxsize=64)(_read)
