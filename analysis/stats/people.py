"""What people said: the reference that judges are held to, and the ceiling."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.stats.conventions import Conventions
from analysis.stats.data import (
    B_FIRST,
    DUST,
    INVALID,
    NOBODY,
    UNKNOWN_SIDE,
    A,
    Array,
    B,
    Labelled,
    Votes,
    alike,
    divide,
    numbered,
    shares,
    summed,
)
from analysis.stats.jackknife import Jackknife
from analysis.stats.judge_votes import by_sign, split_ties
from analysis.stats.scopes import Scopes
from analysis.stats.threads import shared_property


@dataclass(frozen=True)
class Standard:
    """By unit and view. A view is a display order under "shown", and otherwise there is one."""

    reference: Array  # weights on the choices; all zero where there is no reference
    # For the ceiling: a held-out vote against the rest, and the rest alone for the judge to face.
    held_out: Array
    rest: Array

    def at(self, rows: Array) -> Standard:
        return Standard(*(one.take(rows, axis=0) for one in vars(self).values()))


def as_shown(by_side: Array) -> Array:
    """Recode A and B as first and second. The second axis is the side shown first."""
    recoded = by_side.copy()
    recoded[:, B_FIRST, A], recoded[:, B_FIRST, B] = by_side[:, B_FIRST, B], by_side[:, B_FIRST, A]
    return recoded


class People:
    def __init__(self, data: Labelled, scopes: Scopes, conventions: Conventions) -> None:
        self.data, self.scopes, self.conventions = data, scopes, conventions
        self.shown = data.pairwise and conventions.orientation == "shown"
        self.votes = self._one_vote_each(data.humans.where(data.humans.choice != INVALID))
        self.by_side = self.votes.counts(data.units, data.choices)
        gold = data.gold.where(data.gold.choice != INVALID)
        self.gold_by_side = gold.counts(data.units, data.choices)
        voted_on = np.bincount(data.criterion[self.votes.unit], minlength=len(data.can_tie)) > 0
        self.criterion_uses_gold = ~voted_on | (conventions.reference == "gold")
        self.uses_gold = self.criterion_uses_gold[data.criterion]
        self.counts, self._gold = self._views(self.by_side), self._views(self.gold_by_side)
        self._rulings = shares(self._views(data.rulings.counts(data.units, data.choices)))
        self.standard, self.kind = self._by_kind(self.counts)
        named = self.votes.rater[:1] != NOBODY
        # With one person, the ceiling is how well they agree with themselves.
        self.solo = bool(len(data.repeats.unit) and named.any() and not np.ptp(self.votes.rater))
        if self.solo:
            again = data.repeats.where(data.repeats.rater == self.votes.rater[0])
            both = self.counts + self._views(again.counts(data.units, data.choices))
            with_repeats, kind = self._by_kind(both)
            self.standard = replace(with_repeats, reference=self.standard.reference)
            self.kind, _ = numbered(self.kind, kind)

    def _by_kind(self, counts: Array) -> tuple[Standard, Array]:
        kind, unit = alike(
            counts,
            self._gold,
            self._rulings,
            self.uses_gold,
            self.data.can_tie[self.data.criterion],
        )
        return self._standard(counts[unit], unit).at(kind), kind

    def _one_vote_each(self, votes: Votes) -> Votes:
        """A person's first vote on a unit is the one that counts. Anonymous votes all count."""
        _, first = numbered(votes.unit, votes.rater, votes.side * self.shown)
        keep = votes.rater == NOBODY
        keep[first] = True
        return votes.where(keep)

    def _views(self, by_side: Array) -> Array:
        if not self.shown:
            return by_side.sum(1, keepdims=True)
        # A vote whose order is unknown stands in either order.
        views = by_side.copy()
        views[:, 1:] += by_side[:, [UNKNOWN_SIDE]]
        return as_shown(views)

    def _aggregate(self, counts: Array) -> Array:
        data, rule = self.data, self.conventions.reference
        votes = counts.sum(-1, keepdims=True)
        if rule == "mean" and data.pairwise:
            return by_sign(counts[..., A] - counts[..., B], data.choices) * (votes > 0)
        if rule == "mean" and data.scale:
            # The nearest point; a mean exactly between two points counts half for each.
            points = np.arange(data.choices)
            return shares(np.abs(shares(counts) @ points[:, None] - points) < 0.5 + DUST) * (
                votes > 0
            )
        if rule in ("majority", "mean"):
            return (counts > votes / 2).astype(float)
        return shares(counts)

    def _standard(self, counts: Array, unit: Array) -> Standard:
        def split(weights: Array) -> Array:
            return split_ties(weights, self.data, self.conventions, unit)

        gold, uses_gold = shares(self._gold[unit]), self.uses_gold[unit, None, None]
        reference = split(np.where(uses_gold, gold, self._aggregate(counts)))
        if self.conventions.reference == "adjudicated":
            ruled = self._rulings[unit]
            reference = np.where(ruled.any(-1, keepdims=True), ruled, reference)
        # Row c: the chance that a held-out vote is c, times what the remaining votes then say.
        remaining = np.maximum(counts[..., None, :] - np.eye(self.data.choices), 0)
        against_gold = gold[..., None, :] * self.data.gold_is_independent
        others = split(np.where(uses_gold[..., None], against_gold, self._aggregate(remaining)))
        held_out = shares(counts)[..., None] * others
        return Standard(reference, held_out, held_out.sum(-2))

    @shared_property
    def by_annotator(self) -> Jackknife:
        """Its members are the votes."""
        scope = self.scopes.of_unit[:, self.votes.unit]
        return Jackknife.of(scope, self.votes.rater, self.scopes.count)

    @shared_property
    def identified(self) -> Array:
        """The scopes in which an annotator can be deleted: every vote has a name to it."""
        anonymous = self.by_annotator.total(self.votes.rater == NOBODY)
        return (anonymous == 0) & (self.by_annotator.groups > 1) & (not self.shown)

    def kinds_of_vote(self, kind: Array) -> tuple[Array, Array]:
        """From the kind of each unit: the kind of each vote, and a vote of each kind."""
        return numbered(kind[self.votes.unit], self.votes.choice)

    def without(self, vote: Array) -> Array:
        """For each of these votes, the counts of its unit with that vote taken away."""
        unit, choice = self.votes.unit[vote], self.votes.choice[vote]
        return self.counts[unit] - np.eye(self.data.choices)[choice, None]

    def lost_with(self, vote: Array) -> Standard:
        unit = self.votes.unit[vote]
        whole, left = self.standard.at(unit), self._standard(self.without(vote), unit)
        return Standard(
            whole.reference - left.reference, whole.held_out - left.held_out, whole.rest - left.rest
        )

    @shared_property
    def outcome(self) -> Array:
        """Each unit's mean outcome by the reference, NaN where there is none."""
        reference = self.standard.reference[:, 0]
        return divide(reference @ self.data.outcomes, summed(reference))
