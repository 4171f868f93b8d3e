"""Excel workbooks."""

import datetime
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import python_calamine as calamine
lazy import pyarrow as pa
lazy import xlsxwriter

from studies.errors import Refusal
from studies.formats import limits
from studies.formats.containers import grid
from studies.formats.rows import BadInput, NumberedRows, Reading

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MAX_ROWS = 1_048_575
MAX_CELL = 32_767

_ADDRESS = re.compile(rb"""\br=["']([A-Za-z]+)(\d+)""")
_SHARED = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")


def read(stream: BinaryIO, reading: Reading, limit: int) -> NumberedRows:
    try:
        _check_size(stream, min(limit, limits.SHEET_BYTES))
        stream.seek(0)
        sheet = _choose_sheet(calamine.CalamineWorkbook.from_filelike(stream), reading.sheet)
    except (zipfile.BadZipFile, calamine.CalamineError, RuntimeError, ValueError) as error:
        raise BadInput(f"it is not a readable xlsx workbook ({error})") from None
    rows = sheet.iter_rows(preserve_errors=True)
    yield from grid.named_rows(([_text(cell) for cell in row] for row in rows), reading)


def _check_size(stream: BinaryIO, limit: int) -> None:
    """The reader fills the whole rectangle of cells and copies a shared text into each of its
    cells, so a tiny file can ask for any amount of memory."""
    too_large = BadInput(f"it unpacks to more than {limits.size(limit)}, the limit")
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        shared = [
            len(entry)
            for name in archive.namelist()
            if name.lower().endswith("sharedstrings.xml")
            for entry in re.split(rb"<(?:\w+:)?si\b", archive.read(name))[1:]
        ]
        for name in archive.namelist():
            width = height = copied = 0
            for chunk in _xml_chunks(archive, name):
                if addresses := _ADDRESS.findall(chunk):
                    letters, numbers = zip(*addresses, strict=True)
                    width = max(width, *map(_column_number, set(letters)))
                    height = max(height, *map(int, set(numbers)))
                copied += sum(
                    shared[i] for i in map(int, _SHARED.findall(chunk)) if i < len(shared)
                )
                if copied > limit:
                    raise too_large
                if width * height > limits.SHEET_CELLS:
                    raise BadInput(
                        f"a sheet spans more than {limits.SHEET_CELLS:,} cells, the limit"
                    )


def _xml_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        rest = b""
        while chunk := member.read(2**20):
            # Each chunk keeps the end of the one before, in case a cell lies across the cut.
            yield rest + chunk
            rest = chunk[-200:]


def _column_number(letters: bytes) -> int:
    return sum((byte - 64) * 26**place for place, byte in enumerate(letters.upper()[::-1][:8]))


def _choose_sheet(workbook: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (sheet.name == name if name else sheet.visible == calamine.SheetVisibleEnum.Visible)
    ]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) == 1:
        return filled[0]
    found = (
        "several sheets with data" if filled else f"no sheet {name + ' ' if name else ''}with data"
    )
    raise BadInput(f"it has {found}. Name one of {', '.join(workbook.sheet_names)} (--sheet NAME)")


def _text(cell: Any) -> str:
    """A cell as its author most likely typed it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    if isinstance(cell, calamine.CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as file:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(file, options) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, schema.names, workbook.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                _write_row(sheet, number, row)
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")


def _write_row(sheet: Any, number: int, row: dict[str, Any]) -> None:
    instead = "Export as CSV, JSON Lines or Parquet instead."
    if number > MAX_ROWS:
        raise Refusal(f"A sheet holds at most {MAX_ROWS:,} rows, and there are more. {instead}")
    for index, (name, value) in enumerate(row.items()):
        if isinstance(value, str):
            # Excel counts UTF-16 units, so an emoji is two.
            if len(value) > MAX_CELL // 2 and len(value.encode("utf-16-le")) > 2 * MAX_CELL:
                raise Refusal(
                    f"A cell holds at most {MAX_CELL:,} characters, and {name!r} of "
                    f"{next(iter(row.values()))!r} is longer. {instead}"
                )
            if value.startswith("<r>") and value.endswith("</r>"):
                # The library takes such a text for its own rich-text XML; two runs avoid that.
                sheet.write_rich_string(number, index, value[:1], value[1:2], value[2:])
            else:
                sheet.write_string(number, index, value)
        elif value is not None:
            sheet.write(number, index, value)
