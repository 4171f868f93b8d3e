"""Measures of single annotators."""

import numpy as np
from scipy import sparse

from analysis.stats.data import Array, Votes, divide, shares

_Z = 1.959963984540054
_ROUNDS, _SETTLED = 100, 1e-6


def wilson(successes: Array, trials: Array) -> tuple[Array, Array, Array]:
    """A share with its 95% interval (Wilson 1927). Undefined with no trials."""
    share, pull = divide(successes, trials), divide(np.array(_Z**2), trials)
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return share, np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)


def leave_one_out(votes: Votes, choices: int, raters: int) -> tuple[Array, Array]:
    """By rater: the sum of the shares of other votes that match theirs, and the number of their
    votes that have others beside them."""
    counts = votes.counts(votes.unit.max(initial=-1) + 1, choices).sum(1)
    others = counts.sum(-1)[votes.unit] - 1
    matched = divide(counts[votes.unit, votes.choice] - 1, others, 0.0)
    return np.bincount(votes.rater, matched, raters), np.bincount(votes.rater, others > 0, raters)


def _fit_dawid_skene(
    votes: Votes,
    choices: int,
    raters: int,
    mirrored: bool,
    pseudocount: float,
    rounds: int,
) -> Array:
    """Return each rater's expected count of each answer given each true one, by EM from the shares
    of the votes. `pseudocount` smooths the fit, and is not part of the counts."""
    unit = np.unique(votes.unit, return_inverse=True)[1]
    shape = (unit.max(initial=-1) + 1, raters * choices)
    said = sparse.csr_array(
        (np.ones(len(unit)), (unit, votes.rater * choices + votes.choice)), shape
    )
    truth = shares(said @ np.tile(np.eye(choices), (raters, 1)))
    for _ in range(rounds):
        counts = (said.T @ truth).reshape(raters, choices, choices).swapaxes(1, 2)
        prior = truth.sum(0)
        if mirrored:
            counts, prior = (counts + counts[:, ::-1, ::-1]) / 2, prior + prior[::-1]
        confusion = shares(counts + pseudocount)
        weights = np.log(np.maximum(confusion, 1e-10)).swapaxes(1, 2).reshape(-1, choices)
        odds = said @ weights + np.log(np.maximum(shares(prior), 1e-10))
        truth, before = shares(np.exp(odds - odds.max(-1, keepdims=True))), truth
        if np.abs(truth - before).max(initial=0) < _SETTLED:
            break
    return counts


def dawid_skene(
    votes: Votes,
    choices: int,
    raters: int,
    mirrored: bool,
    pseudocount: float = 1,
    rounds: int = _ROUNDS,
) -> Array:
    """Each rater's chance of each answer given each true one (Dawid and Skene 1979). Mirroring
    treats the first and last choices as interchangeable.

    An answer that a rater never gave has a chance of 0. A row is NaN if the rater is expected to
    have met that truth on less than one unit."""
    counts = _fit_dawid_skene(votes, choices, raters, mirrored, pseudocount, rounds)
    return np.where(counts.sum(-1, keepdims=True) < 1, np.nan, shares(counts))
