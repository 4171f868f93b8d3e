"""A first look at a file: its format, its columns, and what each would be read as."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import BinaryIO

from studies.formats import columns
from studies.formats.columns import IGNORE, METADATA, ROW_ID, plain
from studies.formats.containers import read_rows
from studies.formats.inference import get_cells, infer_fields
from studies.formats.layouts import LAYOUTS, Layout
from studies.formats.rows import BadInput, NumberedRows, Row
from studies.importing.options import Source

_SAMPLE_ROWS = 100


@contextmanager
def opened(source: Source) -> Iterator[tuple[BinaryIO, NumberedRows]]:
    try:
        stream = source.path.open("rb", buffering=2**20)
    except OSError as error:
        raise BadInput(f"it cannot be opened ({error.strerror})") from None
    with stream, closing(read_rows(stream, source.name, source.reading)) as rows:
        yield stream, rows


@dataclass(frozen=True)
class Inspection:
    source: Source
    layout: type[Layout]
    first: Row
    # The first rows, once the format has converted them.
    sample: list[Row]

    @classmethod
    def of(cls, source: Source) -> Inspection:
        reading = source.reading
        for field in reading.columns.values():
            if field not in (*columns.FIELDS, ROW_ID, METADATA, IGNORE):
                raise BadInput(
                    f"{field!r} is not a field. The fields are {', '.join(columns.FIELDS)}"
                )
        if reading.layout and reading.layout not in LAYOUTS:
            raise BadInput(f"{reading.layout!r} is not a layout. They are {', '.join(LAYOUTS)}")
        with opened(source) as (_, rows):
            top = [row for _, row in islice(rows, 1)]
            # A fault further down is reported by the import itself, among any others.
            with suppress(BadInput):
                top.extend(row for _, row in islice(rows, _SAMPLE_ROWS))
        if not top:
            raise BadInput("it has no rows below a header")
        layout = LAYOUTS.get(reading.layout) or next(
            one for one in LAYOUTS.values() if one.recognises(top[0])
        )
        scratch, sample = layout(), list[Row]()
        for row in top:
            with suppress(BadInput):
                sample.extend(scratch.rows(row))
        return cls(source, layout, top[0], sample)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.sample for name in row))

    @cached_property
    def _suggested(self) -> dict[str, str]:
        return self.layout().suggest(self.sample) if self.sample else {}

    @cached_property
    def _inferred(self) -> dict[str, str]:
        return infer_fields(self.sample, self.names, self._choose_by_name(self.names))

    def chosen(self, names: list[str]) -> dict[str, str]:
        """Fields by column: the user's first, then the format's, then what the values reveal."""
        return self._inferred | self._choose_by_name(names)

    def list_unsampled_columns(self, names: list[str]) -> list[str]:
        """Return those of `names` that have no value in the sample."""
        return [name for name in names if not get_cells(self.sample, name)]

    def infer_from_row(self, row: Row) -> dict[str, str]:
        """Return what `chosen` would, had the sample been `row`."""
        return replace(self, sample=[row]).chosen(list(row))

    def _choose_by_name(self, names: list[str]) -> dict[str, str]:
        """The user's choice of fields, and the format's for the fields that they left open."""
        theirs, layout = self.source.reading.columns, self.layout()
        wanted, settled = set(map(plain, theirs)), set(theirs.values()) - {METADATA, IGNORE}
        suggested = {name: self._suggested.get(name) or layout.field_for(name) for name in names}
        return {
            name: IGNORE if field in settled else field
            for name, field in suggested.items()
            if field and plain(name) not in wanted
        } | theirs

    def unchosen(self, field: str) -> bool:
        return (
            field in self.layout.must_choose and field not in self.source.reading.columns.values()
        )

    def fields(self) -> dict[str, str]:
        """What each column would be read as."""
        found = columns.recognise(self.names, self.chosen(self.names))
        field_of = {name: field for field, names in found.items() for name in names}
        return {
            name: METADATA if self.unchosen(field_of[name]) else field_of[name]
            for name in self.names
        }

    @property
    def stage(self) -> int:
        """Labels refer to items, so a file of labels alone is read last."""
        labels_alone = self.sample and not {"a", "b", "response"} & set(self.fields().values())
        return (
            2 if labels_alone and not self.layout.must_choose else self.layout().stage(self.first)
        )
