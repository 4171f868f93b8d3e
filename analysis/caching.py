"""Figures are kept for as long as all that they rest on stays the same, and no longer."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache as once
from hashlib import sha256
from pathlib import Path
from typing import Any

from django.core.cache import cache
from django.db.models import Max

from judging.models import Connection
from studies import bulk
from studies.models import Study
from studies.models.items import ASIDE

_SECONDS = 24 * 3600


@once
def _code() -> list[int]:
    """So that an upgrade computes everything afresh."""
    return [path.stat().st_mtime_ns for path in sorted(Path(__file__).parent.rglob("*.py"))]


def _state(study: Study) -> list[Any]:
    """Small tables are read whole. Large ones only grow, or leave an `Edit`. They are counted,
    since PostgreSQL can commit a lower id after a higher one."""
    small = (
        study.tasks,
        study.criteria,
        study.language_models,
        study.raters,
        study.judges,
        study.samples,
    )
    return [
        bulk.fetch(Study.objects.filter(pk=study.pk).values_list()),
        *(bulk.fetch(rows.order_by("id").values_list()) for rows in small),
        bulk.fetch(study.items.filter(ASIDE).order_by("id").values_list("id", "purpose")),
        *(
            (rows.count(), rows.aggregate(Max("id")))
            for rows in (study.labels, study.items, study.edits)
        ),
        bulk.fetch(
            Connection.objects.filter(judges__study=study).order_by("id").values_list("committed")
        ),
        _code(),
    ]


class Figures:
    """One study's, as it stands now."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._state = self._now()
        self._fresh: dict[str, Any] = {}

    def _now(self) -> str:
        return sha256(repr(_state(self._study)).encode()).hexdigest()

    def get[T](self, name: object, compute: Callable[[], T]) -> T:
        # Keyed by the question alone, so that a study's newer figures replace its older ones.
        key = sha256(repr((self._study.pk, name)).encode()).hexdigest()
        state, value = cache.get(key, (None, None))
        if state != self._state:
            value = compute()
            self._fresh[key] = (self._state, value)
        return value

    def __enter__(self) -> Figures:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        # If anything changed meanwhile, the figures may belong to neither state.
        if self._fresh and not failure and self._now() == self._state:
            with suppress(OSError):  # a full disk need not keep anyone from reading
                cache.set_many(self._fresh, _SECONDS)
