"""What a judge said about each unit, once its repeats and its two orders are combined."""

import numpy as np

from analysis.stats.conventions import Conventions
from analysis.stats.data import (
    DUST,
    TIE,
    A,
    Array,
    B,
    Labelled,
    Votes,
    alike,
    divide,
    shares,
    summed,
)


def split_ties(weights: Array, data: Labelled, conventions: Conventions, unit: Array) -> Array:
    """Where people could not tie, a tie counts half for A and half for B."""
    if not data.pairwise or conventions.ties == "drop" or data.can_tie.all():
        return weights
    forbidden = ~data.can_tie[data.criterion[unit]]
    tie = weights[..., TIE] * forbidden.reshape(-1, *[1] * (weights.ndim - 2))
    weights = weights.copy()
    weights[..., TIE] -= tie
    weights[..., A] += tie / 2
    weights[..., B] += tie / 2
    return weights


def by_sign(lean: Array, width: int) -> Array:
    """All the weight on A, tie or B, by whether the lean is positive, zero or negative."""
    return np.eye(width)[TIE - (lean > DUST) + (lean < -DUST)]


def judge_weights(data: Labelled, votes: Votes, conventions: Conventions) -> tuple[Array, Array]:
    """The verdict in each display order, as weights on the choices and then on "no verdict",
    and whether the judge was asked in that order. Unless orders count separately, all of a
    unit's orders hold the same, combined verdict."""
    counts = votes.counts(data.units, data.choices + 1)
    kind, unit = alike(counts, data.can_tie[data.criterion])
    counts = counts[unit]
    asked = summed(counts) > 0
    weights = shares(counts)
    wrong = np.zeros(asked.shape)
    if data.pairwise and conventions.orders != "each":
        weights, wrong = _combine_orders(counts, asked, conventions)
    if conventions.invalid == "tie" and data.pairwise:
        weights[..., TIE] += weights[..., -1]
    if conventions.invalid == "drop" or (conventions.invalid == "tie" and data.pairwise):
        weights[..., -1] = 0
    weights[..., -1] += wrong
    return split_ties(weights, data, conventions, unit).take(kind, axis=0), asked.take(kind, axis=0)


def _combine_orders(counts: Array, asked: Array, conventions: Conventions) -> tuple[Array, Array]:
    replies, invalid = summed(counts), counts[..., -1]
    lean = divide(counts[..., A] - counts[..., B], replies - invalid, 0.0)
    # One invalid order spoils the pair; with repeats, in proportion to the invalid ones.
    valid = (1 - divide(invalid, replies, 0.0)).prod(-1)
    verdict = by_sign(summed(lean), counts.shape[-1])
    clash = np.zeros(len(counts), bool)
    if conventions.orders != "net":
        sign = np.sign(lean)
        clash = np.where(asked, sign, -1).max(-1) > np.where(asked, sign, 1).min(-1)
        verdict[clash] = 0
        verdict[clash, TIE] = conventions.orders == "tie"
    verdict *= valid[:, None]
    verdict[:, -1] = 1 - valid
    wrong = clash * valid * (conventions.orders == "agree")
    return verdict[:, None] * asked[..., None], wrong[:, None] * asked


def pooled(weights: Array, asked: Array) -> Array:
    """One verdict a unit: the mean over the orders in which the judge was asked."""
    return np.einsum("usk,us->uk", weights, shares(asked.astype(float)))
