"""How much of a table is held at once. A table's own size has no limit, since its rows are streamed."""

from evalproctor.core.errors import InputError

LONGEST_ROW = 256 << 20
# `csv` takes four bytes for each character of a cell.
LONGEST_CSV_ROW = 64 << 20
LARGEST_DOCUMENT = 2 << 30
MOST_COLUMNS = 100_000
# A spreadsheet may export each of its 1,048,576 rows.
MOST_BLANK_ROWS = 1_100_000
DEEPEST = 200
# Haystacks of repeated filler gzip to about a 300th, and no gzip file reaches an 1,100th.
FREE_EXPANSION = 64 << 20
LARGEST_RATIO = 400


class LimitError(InputError):
    """Reading the file in another way would not help."""


def too_long(what: str, limit: int) -> LimitError:
    advice = "save the table with one case a line, and keep large attachments in files of their own"
    return LimitError(f"{what} is longer than the limit of {limit >> 20} MiB", advice=advice)


def too_deep(line: int) -> LimitError:
    return LimitError(f"line {line} is nested too deeply: the limit is {DEEPEST} levels")
