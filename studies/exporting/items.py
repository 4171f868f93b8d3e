"""Pairs and single responses as a table."""

from dataclasses import replace
from typing import Any

import orjson
import pyarrow as pa
from django.db.models import Max

from studies import bulk
from studies.exporting.filters import Filters
from studies.exporting.omissions import describe_count
from studies.exporting.table import Table, next_rows
from studies.locks import whole_study
from studies.models import Item, Study

# Each column and where it is stored.
_TEXTS = {
    "pair": "key",
    "task": "task__name",
    "prompt": "prompt__text",
    "a": "a__text",
    "b": "b__text",
    "a_model": "a__model__name",
    "b_model": "b__model__name",
    "preference": "prompt__preference",
    "item_purpose": "purpose",
}
_STRUCTURES = {
    "references": "prompt__references",
    "history": "prompt__history",
    "a_history": "a__history",
    "b_history": "b__history",
    "metadata": "metadata",
}
_WHEN_SINGLE = {"pair": "item", "a": "response", "a_model": "model"}


class ItemTable(Table):
    """A study of single responses gets their own column names. In a study with both kinds,
    a single response is in `a`, and `single` is true."""

    batch_size = 500

    def __init__(self, study: Study, filters: Filters) -> None:
        with whole_study(study.pk):  # an import that begins later may yet be undone
            last = study.items.aggregate(last=Max("id", default=0))["last"]
        self._study, self._filters = study, filters
        self._items = filters.items(study).filter(id__lte=last)
        self._mixed = singles = study.items.filter(b=None).exists()
        self._sources = _TEXTS | _STRUCTURES
        if singles and not study.items.exclude(b=None).exists():
            self._mixed = False
            self._sources = {
                _WHEN_SINGLE.get(name, name): source
                for name, source in self._sources.items()
                if not source.startswith("b__")
            }
        # Field metadata marks the columns that hold JSON text.
        fields = [
            pa.field(name, pa.string(), metadata={"json": "1"} if name in _STRUCTURES else None)
            for name in self._sources
        ]
        self.schema = pa.schema(fields + [pa.field("single", pa.bool_())] * self._mixed)

    def describe_omissions(self) -> list[str]:
        if self._filters.everything:
            return []
        matching = replace(self._filters, everything=True).items(self._study)
        with bulk.snapshot():
            omitted_count = matching.count() - self._filters.items(self._study).count()
        if not omitted_count:
            return []
        probe_count = matching.filter(purpose=Item.Purpose.PROBE).count()
        return [
            *describe_count("Probe items left out", probe_count),
            *describe_count(
                "Items left out because none of their selected labels counts",
                omitted_count - probe_count,
            ),
            "To include every item, ask for the labels that do not count (--all).",
        ]

    def page(self, after: int, limit: int) -> tuple[pa.RecordBatch, int | None]:
        stored = self._items.values_list("id", *self._sources.values(), named=True)
        rows, following = next_rows(stored, after, limit)
        return pa.RecordBatch.from_pylist(list(map(self._cells, rows)), self.schema), following

    def _cells(self, row: tuple) -> dict[str, Any]:
        cells = dict(zip(self._sources, row[1:], strict=True))
        for name in cells.keys() & _STRUCTURES:
            cells[name] = (
                orjson.dumps(cells[name], option=orjson.OPT_SORT_KEYS).decode()
                if cells[name]
                else None
            )
        if cells["item_purpose"] == Item.Purpose.STUDY:
            cells["item_purpose"] = None
        return cells | {"single": cells.get("b") is None}
