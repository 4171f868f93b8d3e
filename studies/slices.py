"""Long writes on SQLite, which has one writer at a time.

Within `sliced`, a transaction is committed at a `give_way` if another writer is waiting, and goes
on after them. Anywhere else, and on PostgreSQL, nothing here cuts a transaction.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import batched
from typing import Any

from django.db import connection
from django.db.models import Max, QuerySet

SLICE_SECONDS = 0.04
# Deleting even one row can mean scanning a table for those that refer to it.
_FIRST_STRETCH, _LONGEST_STRETCH = 1, 10_000
# Its `connection` is `jurybox.sqlite`'s.
sqlite: Any = connection
type Cut = Callable[[], AbstractContextManager[object]]


@dataclass
class _Slice:
    cut: Cut
    ends: float = 0


_current: ContextVar[_Slice | None] = ContextVar("slice", default=None)


@contextmanager
def sliced(cut: Cut = nullcontext) -> Iterator[None]:
    """`cut` is entered before each commit, and left in the next transaction."""
    with _current.set(_Slice(cut) if connection.vendor == "sqlite" else None):
        yield


def uncut() -> AbstractContextManager[object]:
    return _current.set(None)


def begin_last_slice() -> None:
    """What follows is committed together, and may lock what annotators use, so it must be quick."""
    if connection.vendor == "postgresql":
        connection.check_constraints()  # or the commit would take that long
    give_way()
    _current.set(None)


def give_way() -> None:
    """Not while a query's rows are being read, nor between reserving ids and using them."""
    if (current := _current.get()) and time.monotonic() > current.ends:
        if connection.in_atomic_block and sqlite.is_awaited():
            with current.cut():
                sqlite.give_way()
        current.ends = time.monotonic() + SLICE_SECONDS


def paced[T](values: Iterable[T]) -> Iterator[T]:
    for batch in batched(values, 500, strict=False):
        give_way()
        yield from batch


def stretches[Rows: QuerySet[Any, Any]](
    rows: Rows, first: int = 1, last: int = 0
) -> Iterator[Rows]:
    """The rows with ids in this range, or all, in parts that each take about a slice."""
    if not (last or _current.get()):
        yield rows
        return
    last = last or rows.model._default_manager.aggregate(last=Max("pk"))["last"] or 0
    size = _FIRST_STRETCH
    while first <= last:
        give_way()
        began = time.monotonic()
        yield rows.filter(pk__gte=first, pk__lt=min(first + size, last + 1))
        first += size
        quick = time.monotonic() - began < SLICE_SECONDS / 2
        size = min(2 * size, _LONGEST_STRETCH) if quick else max(size // 2, _FIRST_STRETCH)


def meanwhile[T](work: Callable[[], T]) -> T:
    """For one long call that does not use the database."""
    if not _current.get():
        return work()
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(work)
        while not wait([result], SLICE_SECONDS).done:
            give_way()
        return result.result()
