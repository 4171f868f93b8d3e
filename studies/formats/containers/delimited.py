"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import BinaryIO

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv

from studies.formats import limits
from studies.formats.containers import grid, text
from studies.formats.rows import BadInput, NumberedRows, Reading

MEDIA_TYPE = "text/csv; charset=utf-8"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Apostrophes
# that were already there are matched too, so that taking one off always restores the text.
_FORMULA = r"'*[=+\-@\t\r]"
_ESCAPED = re.compile("'" + _FORMULA)
# Only a file with this column is unescaped: in any other, an apostrophe is the user's own.
MARKER = "jurybox_csv"

csv.field_size_limit(limits.ROW_BYTES)


def read(stream: BinaryIO, reading: Reading, limit: int) -> NumberedRows:
    with text.decoded(stream, reading) as decoded:
        lines = text.lines(decoded)
        top = list(islice(lines, 4 * grid.HEADER_WITHIN))
        separator = max(",;\t|", key=lambda candidate: _fit(top, candidate, reading))
        cells = _cells(chain(top, lines), separator, _is_padded(top, separator, reading))
        for number, row in grid.named_rows(cells, reading):
            if row.pop(MARKER, None):
                for name, cell in row.items():
                    if cell and cell[0] == "'" and _ESCAPED.match(cell):
                        row[name] = cell[1:]
            yield number, row


def _parse_top(top: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(csv.reader(top, delimiter=separator), grid.HEADER_WITHIN))
    return rows


def _fit(top: list[str], separator: str, reading: Reading) -> tuple[int, int]:
    return grid.find_header(_parse_top(top, separator), reading)[0]


def _is_padded(top: list[str], separator: str, reading: Reading) -> bool:
    """Whether the header has a space after each separator. That is then no part of any cell."""
    rows = _parse_top(top, separator)
    names = rows[grid.find_header(rows, reading)[1]][1:] if rows else []
    return bool(names) and all(name.startswith(" ") for name in names)


def _cells(lines: Iterable[str], separator: str, is_padded: bool) -> Iterator[list[str]]:
    number = 1
    try:
        for cells in csv.reader(
            lines, delimiter=separator, skipinitialspace=is_padded, strict=True
        ):
            yield cells
            number += 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise BadInput(text.TOO_LONG, row=number) from None
        raise BadInput(
            f"its quotes do not match ({error}). A quote inside a quoted text is written twice",
            row=number,
        ) from None


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    # Without the byte order mark Excel reads UTF-8 as the local code page.
    yield ",".join([*schema.names, MARKER]).encode("utf-8-sig") + b"\n"
    yield from text.written_aside(_lines, batches)


def _lines(batch: pa.RecordBatch) -> bytes:
    cells = [
        pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")
        if column.type == pa.string()
        and pc.any(pc.match_substring_regex(column.unique(), f"^{_FORMULA}")).as_py()
        else column
        for column in batch.columns
    ]
    marked = pa.record_batch([*cells, pa.repeat(1, len(batch))], [*batch.schema.names, MARKER])
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(marked, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()
