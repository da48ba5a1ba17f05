"""Parquet, through the `parquet` extra."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from evalproctor.core.errors import InputError
from evalproctor.core.tables import limits
from evalproctor.core.tables.row import Row
from evalproctor.core.tables.streams import open_bytes, read_at_most

_BATCH_BYTES = 4 << 20


def read_parquet(path: Path) -> Iterator[Row]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        advice = "run `pip install 'evalproctor[parquet]'`"
        raise InputError("is Parquet, which needs the `parquet` extra", advice=advice) from None
    number = 0
    try:
        with open_bytes(path) as stream:
            table = pyarrow.parquet.ParquetFile(_seekable(stream), buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
            if row_bytes > limits.LONGEST_ROW:
                raise limits.too_long("a row", limits.LONGEST_ROW)
            batch_size = max(1, min(1024, _BATCH_BYTES // max(row_bytes, 1)))
            for batch in table.iter_batches(batch_size=batch_size, use_threads=False):
                for fields in batch.to_pylist():
                    number += 1
                    yield Row(fields, number, "row")
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"is not valid Parquet ({error})") from None


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    if stream.seekable():
        return stream
    if (data := read_at_most(stream, limits.LARGEST_DOCUMENT)) is None:
        raise limits.LimitError("is Parquet that is too large to unpack in memory", advice="unpack it first")
    return io.BytesIO(data)
