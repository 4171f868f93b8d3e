"""What every exported table can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import orjson
import pyarrow as pa
from django.db.models import QuerySet

TURNS = pa.list_(pa.struct({"role": pa.string(), "content": pa.string()}))


class Table(ABC):
    schema: pa.Schema
    batch_size: int

    @abstractmethod
    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        """The rows past a position, and the position to go on from, if there are more."""

    @abstractmethod
    def describe_omissions(self) -> list[str]:
        """Return sentences that say how many labels or items the table leaves out, and why."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        after: int | None = 0
        while after is not None:
            batch, after = self.page(after, self.batch_size)
            yield batch

    def flattened(self) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """With conversations as JSON text, for file types whose cells cannot nest."""
        schema = pa.schema(
            field.with_type(pa.string()) if field.type == TURNS else field for field in self.schema
        )
        return schema, (
            pa.record_batch(list(map(_flat, one.columns)), schema) for one in self.batches()
        )


def _flat(column: pa.Array) -> pa.Array:
    if column.type != TURNS:
        return column
    return pa.array([orjson.dumps(cell).decode() for cell in column.to_pylist()], pa.string())


def next_rows(rows: QuerySet, after: int, limit: int) -> tuple[list[Any], int | None]:
    """A page of objects in order of id, and the id to go on from."""
    found = list(rows.filter(id__gt=after).order_by("id")[: limit + 1])
    return found[:limit], found[limit - 1].id if len(found) > limit else None
