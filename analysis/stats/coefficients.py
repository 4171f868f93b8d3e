"""Agreement coefficients of square tables, stacked on any leading axes.

Each is (observed − chance) / (1 − chance), and is undefined for an empty table or where chance
agreement is certain.
"""

from typing import NamedTuple

import numpy as np

from analysis.stats.data import Array, divide


class Coefficient(NamedTuple):
    value: Array
    chance: Array


class Margins(NamedTuple):
    """All that the nominal coefficients need of a table."""

    size: Array
    observed: Array
    rows: Array
    columns: Array

    @classmethod
    def of(cls, weights: Array, tables: Array) -> Margins:
        """Of sums of these square tables, with the weights on the last axis."""
        each = [tables.sum((1, 2)), np.einsum("tjj->t", tables), tables.sum(2), tables.sum(1)]
        sums = np.tensordot(np.column_stack(each), weights, (0, -1))
        sums[1:] *= divide(np.ones_like(sums[0]), sums[0])
        rows, columns = np.split(np.moveaxis(sums[2:], 0, -1), 2, axis=-1)
        return cls(sums[0], sums[1], rows, columns)

    def beyond(self, chance: Array) -> Coefficient:
        return Coefficient(divide(self.observed - chance, 1 - chance), chance)


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("...k,...k->...", left, right)


def cohen_kappa(table: Margins) -> Coefficient:
    """Chance from each rater's own shares (Cohen 1960)."""
    return table.beyond(_dot(table.rows, table.columns))


def scott_pi(table: Margins) -> Coefficient:
    """Chance from the two raters' pooled shares (Scott 1955)."""
    pooled = (table.rows + table.columns) / 2
    return table.beyond(_dot(pooled, pooled))


def gwet_ac1(table: Margins, categories: Array) -> Coefficient:
    """Chance falls as one category dominates (Gwet 2008), so this is not on kappa's scale."""
    pooled = (table.rows + table.columns) / 2
    return table.beyond(divide(_dot(pooled, 1 - pooled), categories - 1.0))


def two_rater_alpha(table: Margins) -> Coefficient:
    """Krippendorff's nominal alpha with two values a unit: pi, corrected for sample size."""
    pi, values = scott_pi(table), 2 * table.size
    return Coefficient(1 - (1 - pi.value) * divide(values - 1, values), pi.chance)


def coincidences(counts: Array) -> Array:
    """Krippendorff's coincidence table of each unit, from its votes per category."""
    pairs = counts[..., :, None] * (counts[..., None, :] - np.eye(counts.shape[-1]))
    votes = counts.sum(-1)
    return pairs * divide(np.ones_like(votes), votes - 1, 0.0)[..., None, None]


def alpha(table: Array, level: str = "nominal") -> Coefficient:
    """Krippendorff's alpha of a coincidence table, at the nominal, ordinal or interval level."""
    margins = table.sum(-1)
    total, size = margins.sum(-1), table.shape[-1]
    if level == "nominal":
        distance = 1 - np.eye(size)
    else:
        place = margins.cumsum(-1) - margins / 2 if level == "ordinal" else np.arange(float(size))
        distance = (place[..., :, None] - place[..., None, :]) ** 2
    observed = np.einsum("...jk,...jk->...", table, distance)
    expected = np.einsum("...j,...k,...jk->...", margins, margins, distance)
    # Dust in an empty category is magnified by large margins, so test for variety directly.
    varied = (margins > 1e-6).sum(-1) > 1
    value = np.where(varied, 1 - (total - 1) * divide(observed, expected), np.nan)
    return Coefficient(value, divide(_dot(margins, margins), total**2))
