"""Every figure is given per task and criterion, and pooled over either or both."""

import numpy as np

from analysis.stats.data import Array, Labelled, numbered
from analysis.stats.jackknife import Jackknife
from analysis.stats.threads import shared_property


class Scopes:
    """Scopes form a grid of tasks by criteria, whose last row and column pool the others."""

    def __init__(self, data: Labelled) -> None:
        self._data = data
        self.shape = (data.tasks + 1, len(data.can_tie) + 1)
        self.count = self.shape[0] * self.shape[1]
        every_task = np.full(data.units, data.tasks)
        every_criterion = np.full(data.units, len(data.can_tie))
        self.of_unit = np.array(
            [
                task * self.shape[1] + criterion
                for criterion in (data.criterion, every_criterion)
                for task in (data.task, every_task)
            ]
        )
        self.prompt = np.unique(data.prompt, return_inverse=True)[1]

    @shared_property
    def by_prompt(self) -> Jackknife:
        return Jackknife.of(self.of_unit, self.prompt, self.count)

    def place(self, scope: int) -> tuple[int | None, int | None]:
        """The task and criterion of a scope, None standing for all."""
        task, criterion = divmod(scope, self.shape[1])
        return (
            None if task == self.shape[0] - 1 else task,
            None if criterion == self.shape[1] - 1 else criterion,
        )

    def by_criterion(self, flags: Array) -> Array:
        """A criterion's flag in each of its scopes. Pooled criteria have it if any does."""
        return np.tile(np.append(flags, flags.any()), self.shape[0])

    def total(self, values: Array) -> Array:
        """Of one number a unit, in each scope."""
        grid = np.bincount(self.of_unit[0], values, self.count).reshape(self.shape)
        grid[-1] = grid.sum(0)
        grid[:, -1] = grid.sum(1)
        return grid.ravel()

    @shared_property
    def _unit_keys(self) -> Array:
        # Integers, and small enough that their sums are exact as floats.
        return np.random.default_rng(0).integers(2**29, size=self._data.units)

    def compute_signature(self, present: Array) -> Array:
        """In each scope, a checksum of which units are `present`."""
        return self.total(self._unit_keys * present)

    def items(self, present: Array) -> Array:
        """Distinct items among these units: one that has three criteria is still one item."""
        units, once = np.flatnonzero(present), np.zeros(len(present))
        once[units[numbered(self._data.item[units])[1]]] = 1
        pools_criteria = np.arange(self.count) % self.shape[1] == self.shape[1] - 1
        return np.where(pools_criteria, self.total(once), self.total(present)).astype(int)
