"""One file under audit."""

import os
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePath

from evalproctor.audit.cache import digest, keep_nothing
from evalproctor.core.errors import InputError
from evalproctor.core.findings import Finding, Severity, TraceStep
from evalproctor.syntax import ir
from evalproctor.syntax.depth import FRAMES, at_any_depth, within
from evalproctor.syntax.languages import language_of, outliner_for, parser_for
from evalproctor.syntax.outline import Outline, outline_of
from evalproctor.syntax.python import comments_in, parse_python
from evalproctor.syntax.python_skeleton import parse_skeleton
from evalproctor.syntax.python_skim import skim_python

_WORD_BYTES = bytes(byte if bytes([byte]).isalnum() or byte == ord("_") else 32 for byte in range(256))


@dataclass(eq=False)
class SourceFile:
    path: str
    """As findings name it: relative to the working directory, with `/`."""
    project_path: str
    """As the policy's globs see it: relative to the policy's folder, with `/`."""
    location: Path
    text: str
    """Decoded, with `\\n` line ends."""
    is_unit_test: bool = False
    """Holds tests of the project's own code, and nothing else imports it."""
    read_as: str | None = None
    """A file name that chooses the parser in place of the file's own."""
    late_failure: str | None = None
    """Why lowering failed although the outline foresaw nothing."""
    late_damage: set[int] = field(default_factory=set)
    """The lines of a skimmed file that turned out not to parse."""

    @cached_property
    def parser_name(self) -> PurePath:
        return PurePath(self.read_as) if self.read_as else self.location

    @cached_property
    def has_parser(self) -> bool:
        return parser_for(self.parser_name, self.text) is not None

    @cached_property
    def digest(self) -> bytes:
        """Stands in a cache key for the text and the way it is parsed, but not for the path."""
        return digest(self.text) + os.fsencode(self.parser_name.suffix)

    @cached_property
    def outline(self) -> Outline:
        """Empty for a file that is not parsed."""
        return outline_text(self.parser_name, self.text)

    @cached_property
    def language(self) -> str | None:
        """None for a file that has no parser, or that its parser refuses."""
        return None if self.outline.failure else language_of(self.parser_name, self.text)

    @cached_property
    def module(self) -> ir.Module | None:
        """Lowered on first use, which is slow. None exactly when `language` is."""
        parse = parser_for(self.parser_name, self.text)
        if parse is None or self.language is None:
            return None
        if self.outline.is_skimmed:
            parse = partial(parse_skeleton, definitions=self.outline.definitions, on_damage=self._note_damage)
        try:
            return at_any_depth(lambda: parse(self.text))
        except (RecursionError, InputError) as error:
            self.late_failure = _reason(error)
            keep_nothing()
            return ir.Module((1, 0, 1, 0), [], [], [])

    def _note_damage(self, line: int) -> None:
        self.late_damage.add(line)
        keep_nothing()

    @cached_property
    def comments(self) -> list[ir.Span]:
        if self.outline.is_skimmed:
            return comments_in(self.text)
        return self.module.comments if self.module else []

    @cached_property
    def words(self) -> str:
        return words_of(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def finding(
        self,
        at: ir.Span | int,
        *,
        rule: str,
        severity: Severity,
        message: str,
        label: str | None = None,
        help: str | None = None,
        trace: tuple[TraceStep, ...] = (),
    ) -> Finding:
        """A finding at a span of the IR, or on a whole line."""
        first, start, last, end = (at, 0, at, 0) if isinstance(at, int) else at
        # Columns in a notebook's cell say nothing about columns in its JSON.
        has_columns = not isinstance(at, int) and self.location.suffix != ".ipynb"
        return Finding(
            rule=rule,
            severity=severity,
            message=message,
            path=self.path,
            line=first,
            end_line=last,
            column=self._column(first, start) if has_columns else None,
            end_column=self._column(last, end) if has_columns else None,
            label=label,
            help=help,
            trace=trace,
        )

    def _column(self, line: int, offset: int) -> int:
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return len(text.encode(errors="replace")[:offset].decode(errors="ignore")) + 1


def words_of(text: str) -> str:
    """Each run of ASCII letters, digits and underscores once, between spaces."""
    words = text.encode(errors="replace").replace(b"\\n", b" ").translate(_WORD_BYTES).split()
    return f" {b' '.join(dict.fromkeys(words)).decode()} "


def outline_text(name: PurePath, text: str, *, may_skim: bool = False) -> Outline:
    parse, outline = parser_for(name, text), outliner_for(name, text)
    if parse is None:
        return Outline()
    if may_skim and parse is parse_python and (skimmed := skim_python(text)):
        return skimmed
    try:
        return within(FRAMES, lambda: outline(text) if outline else outline_of(parse(text)))
    except (RecursionError, InputError) as error:
        return Outline(failure=_reason(error))


def _reason(error: RecursionError | InputError) -> str:
    if isinstance(error, InputError):
        return f"cannot be parsed: {error.message}"
    return "nested too deeply to parse"
