"""Parquet."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from studies.formats import limits
from studies.formats.rows import BadInput, NumberedRows, Reading

MEDIA_TYPE = "application/vnd.apache.parquet"


def read(stream: BinaryIO, reading: Reading, limit: int) -> NumberedRows:
    too_large = BadInput(f"it unpacks to more than {limits.size(limit)}, the limit")
    try:
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        if file.metadata.num_rows > limits.ROWS:
            raise BadInput(f"it has more than {limits.ROWS:,} rows, the limit")
        if sum(group.total_byte_size for group in groups) > limit:
            raise too_large
        number = unpacked = 0
        # Batches are small because a dictionary can repeat one huge text in every row.
        for batch in file.iter_batches(batch_size=128, use_threads=False):
            unpacked += batch.nbytes
            if unpacked > limit:
                raise too_large
            for row in batch.to_pylist():
                number += 1
                if any(value is not None for value in row.values()):
                    yield number, row
    except (pa.ArrowException, OSError, OverflowError) as error:
        raise BadInput(f"it is not a readable Parquet file ({error})") from None


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)
            # Arrow counts its own position, so the buffer can start afresh for each row group.
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()
