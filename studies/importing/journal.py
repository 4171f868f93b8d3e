"""Which rows an import has committed before its end, so that they can be taken out again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Model

from studies import bulk, slices
from studies.models import PendingImport, Study
lazy from studies import parts


def _models() -> list[type[Model]]:
    return [Study, *(one.model for one in parts.tables() if one.model is not PendingImport)]


def _numbered_as(model: type[Model]) -> type[Model]:
    """A comment has the id of its label, and came with it."""
    owner: Any = model._meta.pk.related_model
    return model if owner in (None, Study) else _numbered_as(owner)


class Journal:
    """A transaction is SQLite's one writer, so every id that is handed out in it is its own."""

    def __init__(self) -> None:
        self._rows: dict[str, list[list[int]]] = {}
        self._last = self._last_ids()

    @staticmethod
    def _last_ids() -> dict[str, int]:
        return dict(bulk.run("SELECT name, seq FROM sqlite_sequence"))

    def open(self, study: Study) -> None:
        self._study = study
        self._lacked = [
            model
            for model in _models()
            if model._meta.pk.related_model is Study
            and not model._default_manager.filter(pk=study.pk).exists()
        ]

    @contextmanager
    def cut(self) -> Iterator[None]:
        for table, last in self._last_ids().items():
            ranges, first = self._rows.setdefault(table, []), self._last.get(table, 0) + 1
            if ranges and ranges[-1][1] + 1 == first:
                ranges[-1][1] = last
            elif first <= last:
                ranges.append([first, last])
        own = {model._meta.db_table: [[self._study.pk] * 2] for model in self._lacked}
        PendingImport(study=self._study, rows=self._rows | own).save()
        yield
        self._last = self._last_ids()


@transaction.atomic
def undo(study_id: int) -> None:
    """For whoever holds the import lock. If this is cut short, it can be done again."""
    unfinished = PendingImport.objects.filter(study=study_id, stored=False)
    if (pending := unfinished.first()) is None:
        return
    for model in reversed(_models()):
        for first, last in pending.rows.get(_numbered_as(model)._meta.db_table, []):
            for rows in slices.stretches(model._default_manager.all(), first, last):
                bulk.delete(rows)
    parts.tell("after_undo")
    unfinished.delete()
