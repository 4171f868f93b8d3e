"""JSON Lines, and JSON arrays of objects. Both are read a row at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

import orjson
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from studies.formats import limits
from studies.formats.containers import text
from studies.formats.rows import BadInput, NumberedRows, Reading, quoted
lazy from studies.formats.columns import METADATA, is_known

MEDIA_TYPE = "application/x-ndjson"
_CHUNK = 2**20
_SPACE = re.compile(r"\s*")


def read(stream: BinaryIO, reading: Reading, limit: int) -> NumberedRows:
    with text.decoded(stream, reading) as decoded:
        start = decoded.read(_CHUNK).lstrip()
        decoded.seek(0)
        spread = re.match(r"\[|\{[ \t]*[\r\n]", start)
        for number, value in _spread_values(decoded) if spread else _line_values(decoded):
            if not isinstance(value, dict):
                raise BadInput(f"a row must be a JSON object, not {quoted(value)}", row=number)
            if value:
                yield number, value


def _line_values(decoded: TextIO) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.lines(decoded), 1):
        if not line.isspace():
            try:
                yield number, orjson.loads(line)
            except orjson.JSONDecodeError as error:
                cause = f"it is not valid JSON ({error.msg}, at character {error.colno})"
                raise BadInput(cause, row=number) from None


def _spread_values(decoded: TextIO) -> Iterator[tuple[int, Any]]:
    """The elements of one array, or indented objects one after another."""
    window = _Window(decoded)
    in_array = window.take("[")
    number = 0
    while window.peek() not in ("", "]"):
        number += 1
        yield number, window.value(number)
        if in_array and not window.take(",") and window.peek() not in ("", "]"):
            raise BadInput("it is not valid JSON (a comma must follow this row)", row=number)
    if in_array and not window.take("]"):
        raise BadInput("it is not valid JSON (the array is never closed; is the file cut off?)")
    if window.peek():
        raise BadInput("it is not valid JSON (there is more after the last row)")


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class _Window:
    """A sliding view of a text that is too large to decode at once."""

    _decoder = json.JSONDecoder(parse_constant=_no_constant)

    def __init__(self, source: TextIO) -> None:
        self._source, self._text, self._at = source, "", 0

    def _extend(self) -> bool:
        rest = self._text[self._at :]
        more = self._source.read(max(_CHUNK, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)

    def peek(self) -> str:
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self, number: int) -> Any:
        while True:
            try:
                value, self._at = self._decoder.raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                # The window may merely end inside the row: only more text can tell.
                full = len(self._text) - self._at >= limits.ROW_BYTES
                if full or not self._extend():
                    cause = f"it is not valid JSON ({error.msg})"
                    raise BadInput(
                        f"{cause}, or {text.TOO_LONG}" if full else cause, row=number
                    ) from None
            except ValueError as error:
                raise BadInput(f"it is not valid JSON ({error})", row=number) from None
            except RecursionError:
                cause = f"it is nested more than {limits.NESTING} deep, the limit"
                raise BadInput(cause, row=number) from None


def as_objects(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    """Rows as JSON objects. Columns marked as JSON hold their values, not their text."""
    names = batch.schema.names
    columns = [
        [None if cell is None else orjson.loads(cell) for cell in column.to_pylist()]
        if field.metadata
        else column.to_pylist()
        for field, column in zip(batch.schema, batch.columns, strict=True)
    ]
    objects = [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]
    if METADATA in names:
        for row in objects:
            # Metadata goes back to plain keys, unless one would be read as a field of ours.
            metadata = row[METADATA] or {}
            if METADATA not in metadata and not any(map(is_known, metadata)):
                del row[METADATA]
                row.update(metadata)
    return objects


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    plain = not any(field.metadata or field.type.num_fields for field in schema)
    return text.written_aside(_plain_lines if plain else _nested_lines, filter(len, batches))


def _nested_lines(batch: pa.RecordBatch) -> bytes:
    return b"\n".join(map(orjson.dumps, as_objects(batch))) + b"\n"


def _plain_lines(batch: pa.RecordBatch) -> bytes:
    """Most cells repeat, so each value of a column is spelt once and Arrow joins the lines."""
    parts: list[Any] = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        key = (b"," if parts else b"{") + orjson.dumps(name) + b":"
        coded = column.dictionary_encode(null_encoding="encode")
        spelt = [key + orjson.dumps(value) for value in coded.dictionary.to_pylist()]
        parts.append(spelt[0] if len(spelt) == 1 else pa.array(spelt).take(coded.indices))
    lines = pc.binary_join_element_wise(*parts, pa.repeat(b"}\n", len(batch)), b"")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"")[0].as_py()
