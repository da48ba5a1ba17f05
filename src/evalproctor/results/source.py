"""One look at a results file or folder, shared by every reader that is asked to recognise it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding
from evalproctor.core.paths import relative
from evalproctor.core.tables import Row, limits, read_rows
from evalproctor.core.tables.json_document import load_document
from evalproctor.core.tables.json_lines import batches, is_json_lines
from evalproctor.core.tables.streams import faults_of, open_utf8

_HEAD_BYTES = 1 << 16
_SAMPLE_ROWS = 200


class Source:
    """Each view is cached. A file that cannot be read, or a broken JSON document, raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = relative(path)
        """The path as findings and series give it."""
        self.is_folder = path.is_dir()
        self.findings: list[Finding] = []
        """What `rows` met, such as a cut last line. The registry adds these to the run."""

    @cached_property
    def head(self) -> bytes:
        """The first bytes after any white space: unpacked, and as UTF-8. Empty for a folder."""
        if self.is_folder:
            return b""
        with faults_of(self.name), open_utf8(self.path) as stream:
            return stream.read(_HEAD_BYTES).lstrip()

    @cached_property
    def is_json_lines(self) -> bool:
        """Whether it holds an object a line, on two lines or more."""
        with faults_of(self.name):
            return self.head.startswith(b"{") and is_json_lines(self.path)

    @cached_property
    def document(self) -> Any:
        """The whole file, if it is one JSON object or array; otherwise None."""
        if not self.head.startswith((b"{", b"[")) or self.is_json_lines:
            return None
        with faults_of(self.name):
            return load_document(self.path, limits.LARGEST_DOCUMENT, "is one JSON document")

    @property
    def members(self) -> dict[str, Any]:
        """The document if it is an object; otherwise empty."""
        return self.document if isinstance(self.document, dict) else {}

    @cached_property
    def first_record(self) -> dict[str, Any]:
        """The first object of JSON Lines or an array, or a document that is one object; else empty."""
        if self.is_json_lines:
            return self.sample[0].fields if self.sample else {}
        first = self.document[0] if isinstance(self.document, list) and self.document else self.document
        return first if isinstance(first, dict) else {}

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows of the file as a table, up to any fault. `rows` reports the fault."""
        sample: list[Row] = []
        if not self.is_folder:
            with suppress(InputError):
                for row in islice(read_rows(self.path), _SAMPLE_ROWS):
                    sample.append(row)
        return sample

    def rows(self) -> Iterator[Row]:
        """Streams the file as a table. A last line that was cut becomes a `cut-run` error in `findings`."""
        try:
            yield from read_rows(self.path)
        except InputError as error:
            error.path = self.name
            if isinstance(error, limits.LimitError) or not self.is_json_lines:
                raise
            if (line := self._cut_line()) is None:
                raise
            if not error.message.startswith(f"line {line} is not valid "):
                raise
            message = "the last line is cut short, so the run did not finish writing"
            cut = Finding(rule="cut-run", severity="error", message=message, path=self.name, line=line)
            if cut not in self.findings:
                self.findings.append(cut)

    def files(self, pattern: str) -> list[Path]:
        """The files in the folder that match a glob pattern, by name. None for a file."""
        with faults_of(self.name):
            return (
                sorted(file for file in self.path.glob(pattern) if file.is_file()) if self.is_folder else []
            )

    def _cut_line(self) -> int | None:
        """The number of the last line, if it opens an object and does not close it."""
        number, last = 0, b""
        with faults_of(self.name):
            for start, data in batches(self.path):
                above = data.rstrip().rfind(b"\n") + 1
                number, last = start + data.count(b"\n", 0, above), data[above:]
        is_open = not last.endswith(b"\n") or not last.rstrip().endswith(b"}")
        return number if last.lstrip().startswith(b"{") and is_open else None
