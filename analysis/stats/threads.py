"""Using several cores. numpy leaves Python's lock while it works."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from threading import Lock
from typing import Any


def in_parallel[T, R](work: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    # Each thread holds one job's tables.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return list(pool.map(work, jobs))


class shared_property[T](cached_property[T]):
    """Computed by the first thread that asks, while any others wait."""

    def __get__(self, instance: Any, owner: Any = None) -> T:  # type: ignore[override]
        with vars(instance).setdefault(f"{self.attrname} lock", Lock()):
            return super().__get__(instance, owner)
