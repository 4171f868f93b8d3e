"""The delete-one-group jackknife, for many figures at once.

A *scope* is what one figure is about, such as a task and a criterion. A *group* is what gets
deleted: a prompt, or an annotator. Figures are functions of sums, so all of them are computed on
one *stack*: first each scope's total, then that total without each of its groups in turn.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from analysis.stats.data import DUST, Array, alike, divide, numbered

MIN_PROMPTS = 10


class Missing(IntEnum):
    """Why an estimate lacks its value or its interval."""

    NOTHING = 0
    NO_DATA = 1
    NO_VARIETY = 2
    FEW_PROMPTS = 3
    FRAGILE = 4
    FEW_MODELS = 5
    NOT_RANDOM = 6
    DISCONNECTED = 7
    SMALL_SAMPLE = 8


@dataclass(frozen=True)
class Estimates:
    """One figure in every scope, with its 95% interval."""

    value: Array
    low: Array
    high: Array
    missing: Array
    # Two-sided, for a difference: the chance of one this large if there were none.
    p: Array | None = None

    @classmethod
    def undefined(cls, why: Missing, count: int = 1) -> Estimates:
        nothing = np.full(count, np.nan)
        return cls(nothing, nothing, nothing, np.full(count, why))


@dataclass(frozen=True)
class Spread:
    """One figure in every scope, with its jackknife variance."""

    value: Array
    variance: Array
    groups: Array
    freedom: Array

    def plus(self, other: Spread) -> Spread:
        """With a second source of variance, and Satterthwaite's degrees of freedom."""
        variance = self.variance + other.variance
        share = divide(self.variance * 1e9, variance * 1e9, 1.0)
        parts = divide(share**2, self.freedom) + divide((1 - share) ** 2, other.freedom)
        return Spread(self.value, variance, self.groups, 1 / parts)

    def coefficient(self, chance: Array | float = 0.0) -> Estimates:
        """For figures between −1 and 1: symmetric on the atanh scale."""
        with np.errstate(all="ignore"):
            centre, reach = np.arctanh(self.value), self._reach() / (1 - self.value**2)
            low, high = np.tanh(centre - reach), np.tanh(centre + reach)
        return self._finish(low, high, (-1, 1), chance, np.abs(self.value) > 1 - DUST)

    def proportion(self) -> Estimates:
        """Wilson's interval at the sample size that the variance implies."""
        p, t = self.value, self._t()
        with np.errstate(all="ignore"):
            pull = t**2 * self.variance / (p * (1 - p))
            centre = (p + pull / 2) / (1 + pull)
            reach = np.sqrt(t**2 * self.variance + pull**2 / 4) / (1 + pull)
        return self._finish(centre - reach, centre + reach, (0, 1), 0.0, p * (1 - p) < DUST)

    def difference(self, limit: float = 2.0) -> Estimates:
        reach = self._reach()
        found = self._finish(self.value - reach, self.value + reach, (-limit, limit), 0.0, False)
        size = np.abs(self.value)
        p = 2 * stdtr(np.fmax(self.freedom, 1), -divide(size, np.sqrt(self.variance)))
        # With no variation, this is what the rule of three amounts to.
        p = np.where(np.isnan(p), np.exp(-size * self.groups), p)
        return replace(found, p=np.where(found.missing, np.nan, p))

    def _t(self) -> Array:
        return stdtrit(np.fmax(self.freedom, 1), 0.975)

    def _reach(self) -> Array:
        return self._t() * np.sqrt(self.variance)

    def _finish(
        self,
        low: Array,
        high: Array,
        bounds: tuple[float, float],
        chance: Array | float,
        at_edge: Array | bool,
    ) -> Estimates:
        # With no observed variation the jackknife claims certainty; the rule of three does not.
        flat = at_edge | (self.variance < DUST**2)
        reach = divide(np.array(3.0), self.groups * (1 - chance))
        low = np.clip(np.where(flat, self.value - reach, low), *bounds)
        high = np.clip(np.where(flat, self.value + reach, high), *bounds)
        missing = np.select(
            [
                self.groups == 0,
                np.isnan(self.value),
                self.groups < MIN_PROMPTS,
                np.isnan(self.variance),
            ],
            [Missing.NO_DATA, Missing.NO_VARIETY, Missing.FEW_PROMPTS, Missing.FRAGILE],
            Missing.NOTHING,
        )
        return Estimates(
            self.value, np.where(missing, np.nan, low), np.where(missing, np.nan, high), missing
        )


@dataclass(frozen=True)
class Jackknife:
    """Which members make up each group of each scope."""

    scopes: int
    scope: Array  # of each group
    membership: sparse.csr_array  # groups × bundles
    # Members that are always in the same groups, and so are added up only once. None if few are.
    bundles: sparse.csr_array | None  # bundles × members
    member: Array  # one of each group
    copies: Array  # how many groups each stands for

    @classmethod
    def of(cls, scope: Array, group: Array, scopes: int) -> Jackknife:
        """`scope` has a row for each way in which the members are pooled, each coarser than the
        first. `group` has just one."""
        bundle, lead = numbered(scope[0], group)
        bundled = len(scope) > 1 and 2 * len(lead) < len(group)
        lead = lead if bundled else np.arange(len(group))
        scope = scope[:, lead].ravel()
        column = np.resize(np.arange(len(lead)), len(scope))
        row, first = numbered(scope, group[lead][column])
        bundles = _ones(bundle, np.arange(len(group))) if bundled else None
        member = lead[column[first]]
        return cls(scopes, scope[first], _ones(row, column), bundles, member, np.ones(len(first)))

    def of_kinds(self, kind: Array, count: int) -> Jackknife:
        """With kinds for members, in place of members that have the same values. Groups of a scope
        that hold the same kinds become one, since deleting any of them gives the same figure."""
        rng = np.random.default_rng(0)
        held = self.parts(rng.random(count)[kind])
        same, group = alike(held * rng.random(self.scopes)[self.scope])
        order = np.argsort(group)
        group, copies = group[order], np.bincount(same, self.copies)[order]
        kinds = sparse.csr_array(
            (np.ones(len(kind)), kind, np.arange(len(kind) + 1)), (len(kind), count)
        )
        membership = self.membership[group] @ (
            kinds if self.bundles is None else self.bundles @ kinds
        )
        return Jackknife(
            self.scopes, self.scope[group], membership, None, kind[self.member[group]], copies
        )

    def among(self, present: Array) -> Jackknife:
        """Without the groups that have none of these members, which would only add zeros."""
        if present.all() or (keep := self.parts(present) > 0).all():
            return self
        return replace(
            self,
            scope=self.scope[keep],
            membership=self.membership[keep],
            member=self.member[keep],
            copies=self.copies[keep],
        )

    @cached_property
    def groups(self) -> Array:
        return np.bincount(self.scope, self.copies, self.scopes).astype(int)

    def parts(self, values: Array) -> Array:
        """Each group's sum of its members' values."""
        bundled = values if self.bundles is None else _product(self.bundles, values)
        return _product(self.membership, bundled)

    def total(self, values: Array) -> Array:
        return self._by_scope(self.parts(values))

    def stack(self, values: Array, total: Array | None = None) -> Array:
        """With `total` given, `values` are what deleting each member takes away from it."""
        parts = self.parts(values)
        total = self._by_scope(parts) if total is None else total
        stacked = total.take(self._scope_of_row, axis=0)
        stacked[self.scopes :] -= parts
        return stacked

    def stack_constant(self, by_scope: Array) -> Array:
        return by_scope.take(self._scope_of_row, axis=0)

    @cached_property
    def _scope_of_row(self) -> Array:
        return np.concatenate([np.arange(self.scopes), self.scope])

    def spread(self, stacked: Array) -> Spread:
        value, deleted, groups = stacked[: self.scopes], stacked[self.scopes :], self.groups
        mean = divide(self._by_scope(deleted), groups)
        squares = self._by_scope((deleted - mean[self.scope]) ** 2)
        return Spread(value, divide((groups - 1) * squares, groups), groups, groups - 1.0)

    def largest_share(self, weight: Array) -> Array:
        parts, largest = self.parts(weight), np.zeros(self.scopes)
        np.maximum.at(largest, self.scope, parts)
        return divide(largest, self._by_scope(parts))

    @cached_property
    def _scope_sums(self) -> sparse.csr_array:
        # Groups are sorted by scope.
        starts = np.searchsorted(self.scope, np.arange(self.scopes + 1))
        columns = np.arange(len(self.scope))
        return sparse.csr_array((self.copies, columns, starts), (self.scopes, len(columns)))

    def _by_scope(self, parts: Array) -> Array:
        return _product(self._scope_sums, parts)


def _product(matrix: sparse.csr_array, values: Array) -> Array:
    flat = values.reshape(len(values), math.prod(values.shape[1:])).astype(float, copy=False)
    return (matrix @ flat).reshape(matrix.shape[0], *values.shape[1:])


def _ones(row: Array, column: Array) -> sparse.csr_array:
    shape = (row.max(initial=-1) + 1, column.max(initial=-1) + 1)
    return sparse.csr_array((np.ones(len(row)), (row, column)), shape)


def holm(p: Array, family: int) -> Array:
    """Holm's adjusted p-values, in a family of this size whose other tests could not be made."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(
        np.maximum.accumulate(p[order] * (max(family, len(p)) - np.arange(len(p)))), 1
    )
    return adjusted
