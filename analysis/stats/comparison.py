"""One rater's verdicts set against people's, unit by unit."""

import numpy as np

from analysis.stats.coefficients import Margins
from analysis.stats.data import DUST, TIE, UNKNOWN_SIDE, A, Array, B, Votes, alike, shares, summed
from analysis.stats.judge_votes import judge_weights, pooled
from analysis.stats.people import People, Standard, as_shown
from analysis.stats.threads import shared_property


class Comparison:
    """Tables have the judge's choices and "no verdict" as rows, and people's as columns."""

    def __init__(self, people: People, weights: Array, asked: Array) -> None:
        self.people = people
        self.asked: Array = summed(asked) > 0
        self.weights = (
            self._by_order(weights, asked) if people.shown else pooled(weights, asked)[:, None]
        )

    @classmethod
    def of(cls, people: People, votes: Votes) -> Comparison:
        return cls(people, *judge_weights(people.data, votes, people.conventions))

    def _by_order(self, weights: Array, asked: Array) -> Array:
        people = self.people
        voted = np.where(
            people.uses_gold[:, None], people.gold_by_side.any(-1), people.by_side.any(-1)
        )
        voted[:, UNKNOWN_SIDE] &= ~voted[:, 1:].any(-1)
        # A verdict whose order is unknown meets people in each order that they saw.
        borrowed = asked[:, [UNKNOWN_SIDE]] & voted
        asked = asked.copy()
        asked[:, UNKNOWN_SIDE] = False
        weights = np.where(asked[..., None], weights, weights[:, [UNKNOWN_SIDE]])
        present = (asked | borrowed) & people.standard.reference.any(-1)
        return as_shown(weights) * shares(present.astype(float))[..., None]

    @shared_property
    def kinds(self) -> tuple[Array, Array]:
        """Units that are alike in all that the judge and people said of them, and one of each."""
        return alike(self.weights, self.asked, self.people.kind)

    def before_dropping_ties(self, unit: Array) -> Array:
        return np.einsum("uvj,uvk->u", self.weights[unit], self.people.standard.reference[unit])

    def table(self, reference: Array, unit: Array | None = None) -> Array:
        weights = self.weights if unit is None else self.weights.take(unit, axis=0)
        return self._counted(np.einsum("uvj,uvk->ujk", weights, reference))

    def ceiling_table(self, standard: Standard, unit: Array) -> Array:
        """People against people, on just the units where the judge counts."""
        weight = np.einsum("uvj->uv", self.weights[unit])
        return self._counted(np.einsum("uv,uvjk->ujk", weight, standard.held_out))

    def against_the_ceiling(self, unit: Array) -> tuple[Array, Array]:
        """A held-out person against the others, and the judge against those same others."""
        standard = self.people.standard.at(unit)
        return self.ceiling_table(standard, unit), self.table(standard.rest, unit)

    def _counted(self, table: Array) -> Array:
        if self.people.data.pairwise and self.people.conventions.ties == "drop":
            table[:, TIE] = table[:, :, TIE] = 0
        return table


def oriented(table: Array, people: People) -> Array:
    """Averaged with its mirror image, if that is the convention."""
    if not people.data.pairwise or people.conventions.orientation != "mirrored":
        return table
    mirror = [B, TIE, A, -1][: table.shape[-2]]
    return (table + table[..., mirror, ::-1]) / 2


def margins(table: Array, people: People) -> Margins:
    """They are sums of cells, so one product finds them all, mirrored or not."""
    *stacked, height, width = table.shape
    # People never say "no verdict", so that row, if there is one, matches nothing.
    cells = np.zeros((height * width, height, height))
    cells[..., :width] = oriented(np.eye(height * width).reshape(-1, height, width), people)
    return Margins.of(table.reshape(*stacked, height * width), cells)


def has_weight(table: Array) -> Array:
    return np.einsum("ujk->u", table) > DUST
