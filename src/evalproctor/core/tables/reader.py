"""Tells a table's format, and hands it to that format's reader."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.tables.delimited import ColumnNamer, read_delimited
from evalproctor.core.tables.json_document import load_document, read_json_document
from evalproctor.core.tables.json_lines import is_json_lines, read_json_lines
from evalproctor.core.tables.parquet import read_parquet
from evalproctor.core.tables.row import Row
from evalproctor.core.tables.streams import faults_of, open_utf8, unpacked_name

_FORMATS = "JSON, JSON Lines, CSV, TSV or Parquet"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
_NOT_TABLES = (
    (b"version https://git-lfs", "is a Git LFS pointer, not the data", "run `git lfs pull`"),
    (b"pk\x03\x04", "is a zip archive or a spreadsheet", f"unpack it, or save it as {_FORMATS}"),
    (b"\xd0\xcf\x11\xe0", "is an Excel workbook", "save it as CSV"),
    (b"\xfd7zxz", "is packed with xz", "unpack it"),
    (b"bzh91ay&sy", "is packed with bzip2", "unpack it"),
    (b"<!doctype", "is a web page, not a table", "download the raw file"),
    (b"```", "starts with a Markdown fence", "remove the fence"),
    (b"//", "starts with a comment, which no table format allows", "remove it"),
    (b"<html", "is a web page, not a table", "download the raw file"),
)
_TITLED_JSON = re.compile(rb'[^\t\n]*\n\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')


def read_rows(path: Path, *, name_columns: ColumnNamer | None = None) -> Iterator[Row]:
    """The rows of a file, or of the tables in a folder. Any fault is an `InputError` that names the file."""
    with faults_of(str(path)):
        if not path.is_dir():
            yield from _file_rows(path, name_columns)
            return
        for file in table_files(path):
            with faults_of(str(file)):
                for row in _member_rows(file, name_columns):
                    row.file = file.name
                    yield row


def table_files(folder: Path) -> list[Path]:
    """The tables directly in a folder, by name. Folders below it are usually other splits."""
    files = [
        file
        for file in folder.iterdir()
        if unpacked_name(file).lower().endswith(_SUFFIXES) and not file.name.startswith(".")
    ]
    if not files:
        raise InputError(f"is a folder with no {_FORMATS} file directly in it", path=str(folder))
    return sorted(files, key=lambda file: file.name)


def _file_rows(path: Path, name_columns: ColumnNamer | None) -> Iterator[Row]:
    head = _head(path)
    if head.startswith(b"PAR1") and b"\x15" in head:
        return read_parquet(path)
    for start, problem, advice in _NOT_TABLES:
        if head.lower().startswith(start):
            raise InputError(problem, advice=advice)
    if b"\0" in head:
        raise InputError(f"holds binary data (a zero byte), not {_FORMATS}")
    if head.startswith(b"{") and is_json_lines(path):
        return read_json_lines(path)
    if head.startswith((b"{", b"[")):
        return read_json_document(path, is_array=head.startswith(b"["))
    if _TITLED_JSON.match(head):
        raise InputError("has a line of text above its JSON", advice="remove the first line")
    return read_delimited(path, name_columns)


def _member_rows(file: Path, name_columns: ColumnNamer | None) -> Iterator[Row]:
    """In a folder, a JSON file that holds one object is one row, keyed by the file's name."""
    name = Path(unpacked_name(file))
    if name.suffix.lower() == ".json" and _head(file).startswith(b"{") and not is_json_lines(file):
        return iter([Row(load_document(file, limits.LONGEST_ROW, "is one row"), 1, "item", name.stem)])
    return _file_rows(file, name_columns)


def _head(path: Path) -> bytes:
    with open_utf8(path) as stream:
        while chunk := stream.read(4096):
            if head := chunk.lstrip():
                return head
    raise InputError("is empty")
