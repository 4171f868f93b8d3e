"""Labels as integer arrays."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INVALID, A, TIE, B = -1, 0, 1, 2
UNKNOWN_SIDE, A_FIRST, B_FIRST = SIDES = (0, 1, 2)
NOBODY = -1
# Sums of weights such as 1/3 leave dust when one is taken from another.
DUST = 1e-9


@dataclass(frozen=True)
class Votes:
    """Labels in the order in which they were stored."""

    unit: Array
    rater: Array  # NOBODY for an anonymous vote
    side: Array
    choice: Array
    repeat: Array

    @classmethod
    def of(
        cls,
        unit: Array,
        choice: Array,
        rater: Array | int = NOBODY,
        side: Array | int = 0,
        repeat: Array | int = 0,
    ) -> Votes:
        return cls(
            *(np.broadcast_to(one, len(unit)) for one in (unit, rater, side, choice, repeat))
        )

    def where(self, keep: Array) -> Votes:
        keep = np.flatnonzero(keep)
        return Votes(
            self.unit[keep], self.rater[keep], self.side[keep], self.choice[keep], self.repeat[keep]
        )

    def counts(self, units: int, choices: int) -> Array:
        """Votes by unit, side shown first and choice. Invalid ones fall in the last choice."""
        cell = (self.unit * len(SIDES) + self.side) * choices + self.choice % choices
        size = units * len(SIDES) * choices
        return np.bincount(cell, minlength=size).reshape(units, len(SIDES), choices).astype(float)


NO_VOTES = Votes.of(np.zeros(0, int), np.zeros(0, int))


@dataclass(frozen=True)
class Labelled:
    """Criteria that share their choices. A unit is one item on one of them."""

    choices: int
    pairwise: bool
    scale: bool
    tasks: int
    can_tie: Array  # by criterion
    # By unit:
    item: Array
    task: Array
    criterion: Array
    prompt: Array
    model_a: Array  # NOBODY where the generator is unknown
    model_b: Array
    humans: Votes
    gold: Votes
    judges: dict[int, Votes]
    gold_is_independent: bool = False
    # People's blind repeats, and experts' rulings. Neither is a vote.
    repeats: Votes = field(default_factory=lambda: NO_VOTES)
    rulings: Votes = field(default_factory=lambda: NO_VOTES)
    # A tuned judge's votes, with those on the prompts that taught it. They may rate generators, and
    # never the judge.
    with_taught: dict[int, Votes] = field(default_factory=dict)

    @property
    def units(self) -> int:
        return len(self.item)

    @property
    def outcomes(self) -> Array:
        """What each choice is worth: a win for A, the first grade, or a share of the scale."""
        if self.pairwise:
            return np.array([1.0, 0.5, 0.0])
        return np.linspace(0, 1, self.choices) if self.scale else np.eye(self.choices)[0]


def subset(data: Labelled, keep: Array) -> Labelled:
    """Only these units."""
    number = np.cumsum(keep) - 1

    def kept(votes: Votes) -> Votes:
        votes = votes.where(keep[votes.unit])
        return replace(votes, unit=number[votes.unit])

    by_unit = {
        name: getattr(data, name)[keep]
        for name in ("item", "task", "criterion", "prompt", "model_a", "model_b")
    }
    votes = {name: kept(getattr(data, name)) for name in ("humans", "gold", "repeats", "rulings")}
    judges = {pk: left for pk, own in data.judges.items() if len((left := kept(own)).unit)}
    taught = {pk: kept(own) for pk, own in data.with_taught.items()}
    return replace(data, **by_unit, **votes, judges=judges, with_taught=taught)  # type: ignore[arg-type]


def divide(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    with np.errstate(all="ignore"):
        result = np.asarray(np.divide(top, bottom))
    if not (usable := np.abs(bottom) > DUST).all():
        np.copyto(result, otherwise, where=~usable)
    return result


def summed(values: Array) -> Array:
    """Over the last axis. numpy's own sum is slow along a short one."""
    return values @ np.ones(values.shape[-1])


def shares(counts: Array) -> Array:
    """Counts as shares of their last axis; all zero where there are none."""
    total = summed(counts)
    return counts / np.where(total > DUST, total, np.inf)[..., None]


def numbered(*columns: Array) -> tuple[Array, Array]:
    """A number for each distinct combination of these columns, and a row that has it."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        low, high = column.min(initial=0), column.max(initial=0)
        combined *= high - low + 1
        combined += column - low if low else column
    if (size := combined.max(initial=0) + 1) > 8 * len(combined):
        met, number = np.unique(combined, return_inverse=True)
    else:
        # Few enough combinations to tick them off, which is far quicker than sorting.
        ticked, place = np.zeros(size, bool), np.empty(size, np.int32)
        ticked[combined] = True
        met = np.flatnonzero(ticked)
        place[met] = np.arange(len(met))
        number = place[combined].astype(int)
    first = np.full(len(met), len(combined))
    np.minimum.at(first, number, np.arange(len(combined)))
    return number, first


def alike(*tables: Array) -> tuple[Array, Array]:
    """The *kind* of each row, which rows share only if they hold the same in all these tables, and
    a row of each kind. A few votes on a few choices make few kinds, however many rows there are."""
    rng, rows = np.random.default_rng(0), len(tables[0])
    flat = [table.reshape(rows, math.prod(table.shape[1:])) for table in tables]
    # Two rows that differ have the same random sum with a chance of the order of rounding error.
    signature = sum(table @ rng.random(table.shape[1]) for table in flat)
    distinct, kind = np.unique(signature, return_inverse=True)
    row = np.empty(len(distinct), int)
    row[kind] = np.arange(rows)
    return kind, row
