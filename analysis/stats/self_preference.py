"""Self-preference, net of the judge's attenuation.

A noisy judge pulls every win rate towards one half, and a sharp judge pushes it away. Either
looks like a preference for a weak or a strong generator. So the judge's rate for its own model is
compared with the rate that its attenuation predicts from people's rate, not with people's rate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from analysis.stats.bench import Bench, Verdicts
from analysis.stats.data import DUST, NOBODY, Array, divide, numbered
from analysis.stats.item_sets import count_prompts
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Jackknife, Missing

# Standard errors by which people must separate the other generators for those to calibrate the
# judge. It corresponds to the usual first-stage F of 10 for an instrumental variable.
_MIN_SEPARATION = 3.2
# The lowest reliability allowed for people's outcome where repeated votes cannot measure it.
_MIN_RELIABILITY = 1 / 3


class SelfPreference(NamedTuple):
    # The judge's win rate for its own model, minus the rate that attenuation predicts.
    net: Estimates
    # The same, minus that figure for the unrelated judges pooled.
    beyond_others: Estimates


def _compute_strength_lead(bench: Bench, weight: Array) -> Array:
    """By unit: A's generator's win rate by people minus B's, from the other prompts only.

    Leaving the unit's prompt out keeps the lead independent of the noise in its own votes."""
    data, margin = bench.data, (bench.outcome - 0.5) * weight
    generator = np.concatenate([data.model_a, data.model_b])
    by_generator, _ = numbered(generator, np.tile(data.criterion, 2))
    by_prompt, _ = numbered(by_generator, np.tile(bench.prompt, 2))
    margins, weights = (
        np.bincount(by_generator, values)[by_generator] - np.bincount(by_prompt, values)[by_prompt]
        for values in (np.concatenate([margin, -margin]), np.tile(weight, 2))
    )
    strength_a, strength_b = np.split(divide(margins, weights, 0.0), 2)
    return strength_a - strength_b


def _compute_probit(margin: Array) -> Array:
    return ndtri(np.clip(0.5 + margin, 0.005, 0.995))


class _Attenuation:
    """Two predictions of a rater's margin over one half on the own-model pairs. The truth is
    taken to lie between them. Every array returned is a jackknife stack."""

    def __init__(self, bench: Bench, sign: Array, weight: Array) -> None:
        data = bench.data
        self._bench, self._sign, self._people = bench, sign, bench.outcome - 0.5
        self._own_weight = weight * (sign != 0)
        named = (np.minimum(data.model_a, data.model_b) != NOBODY) & (data.model_a != data.model_b)
        other_weight = weight * (named & (sign == 0))
        lead = _compute_strength_lead(bench, other_weight)
        self._lead_sign, self._lead_weight = np.sign(lead), other_weight * np.abs(lead)
        separation = bench.mean(self._people * self._lead_sign, self._lead_weight)
        self._uses_other_generators = bool(
            separation.groups[0] >= MIN_PROMPTS
            and separation.value[0] > _MIN_SEPARATION * np.sqrt(separation.variance[0])
        )
        used = self._own_weight > DUST
        self._own_prompt_count = count_prompts(bench.prompt, used)
        if self._uses_other_generators:
            used = used | (self._lead_weight > DUST)
        self._prompts: Jackknife = bench.prompts.among(used)

    def _compute_mean(self, values: Array, weight: Array) -> Array:
        return divide(self._prompts.stack(values * weight), self._prompts.stack(weight))

    def _predict_from_other_generators(self, rater: Array, people_margin: Array) -> list[Array]:
        """Scale people's margin by the rater's slope on the other generators. The slope is linear
        for a rater that sometimes guesses, and linear in probits for one with normal noise."""
        rater_lead, people_lead = (
            self._compute_mean(values * self._lead_sign, self._lead_weight)
            for values in (rater, self._people)
        )
        probit_slope = divide(_compute_probit(rater_lead), _compute_probit(people_lead))
        return [
            people_margin * divide(rater_lead, people_lead),
            ndtr(probit_slope * _compute_probit(people_margin)) - 0.5,
        ]

    def _estimate_reliability(self, variance: Array) -> Array | float:
        """The share of `variance`, that of people's outcome, that is not vote-to-vote noise."""
        bench = self._bench
        counts, outcomes = bench.people.by_side.sum(1), bench.data.outcomes
        vote_count = counts.sum(-1)
        weight = self._own_weight * (vote_count >= 2)
        if (
            bench.conventions.reference != "each"
            or bench.people.uses_gold.any()
            or count_prompts(bench.prompt, weight > DUST) < MIN_PROMPTS
        ):
            return _MIN_RELIABILITY
        squares = counts @ outcomes**2 - vote_count * bench.outcome**2
        vote_variance = self._compute_mean(divide(squares, vote_count - 1, 0.0), weight)
        noise = vote_variance * self._compute_mean(1 / np.maximum(vote_count, 1), self._own_weight)
        return np.clip(1 - divide(noise, variance, 1.0), 0.05, 1)

    def _predict_from_own_pairs(self, rater: Array, people_margin: Array) -> list[Array]:
        """People's noise flattens the regression of the rater on them, so its slope is a lower
        bound. That slope divided by people's reliability is the upper one, unless the reverse
        regression (Frisch 1934) is lower still."""
        x, y = self._people * self._sign, rater * self._sign
        mean_y, mean_xx, mean_yy, mean_xy = (
            self._compute_mean(values, self._own_weight) for values in (y, x * x, y * y, x * y)
        )
        covariance = np.maximum(mean_xy - people_margin * mean_y, 0)
        variance_x, variance_y = mean_xx - people_margin**2, mean_yy - mean_y**2
        low = divide(covariance, variance_x)  # undefined if people never vary
        high = np.minimum(
            low / self._estimate_reliability(variance_x), divide(variance_y, covariance, 0.0)
        )
        return [np.clip(people_margin * slope, -0.5, 0.5) for slope in (low, high)]

    def compute_residuals(self, outcome: Array) -> Array:
        """The rater's margin for the own model minus each of the two predictions."""
        rater = outcome - 0.5
        margin, people_margin = (
            self._compute_mean(values * self._sign, self._own_weight)
            for values in (rater, self._people)
        )
        predict = (
            self._predict_from_other_generators
            if self._uses_other_generators
            else self._predict_from_own_pairs
        )
        return margin - np.array(predict(rater, people_margin))

    def estimate_span(self, residuals: Array) -> Estimates:
        """The midpoint of two residuals, with an interval and a p-value that hold for both."""
        count = np.array([self._own_prompt_count])
        first, second = (
            replace(self._prompts.spread(stack), groups=count, freedom=count - 1.0).difference(1)
            for stack in residuals
        )
        assert first.p is not None and second.p is not None
        missing = np.maximum(first.missing, second.missing)
        p = np.where(first.value * second.value > 0, np.maximum(first.p, second.p), 1.0)
        return Estimates(
            (first.value + second.value) / 2,
            np.minimum(first.low, second.low),
            np.maximum(first.high, second.high),
            missing,
            np.where(missing, np.nan, p),
        )


def estimate_self_preference(
    bench: Bench, judge: Verdicts, sign: Array, unrelated: Sequence[Verdicts] = ()
) -> SelfPreference:
    """`sign` is 1 where only A is by the judge's own model, −1 where only B is, and otherwise 0.

    `beyond_others` uses the `unrelated` judges that rated at least half of the own-model pairs,
    and is undefined if there are none."""
    weight = judge.valid * bench.labelled
    attenuation = _Attenuation(bench, sign, weight)
    net = attenuation.estimate_span(attenuation.compute_residuals(judge.outcome))
    own_pairs = (weight > DUST) & (sign != 0)
    peers = [peer for peer in unrelated if 2 * peer.valid[own_pairs].sum() >= own_pairs.sum()]
    if not peers:
        return SelfPreference(net, Estimates.undefined(Missing.NO_DATA))
    peer_weight = np.sum([peer.valid for peer in peers], axis=0)
    peer_outcome = divide(
        np.sum([peer.valid * peer.outcome for peer in peers], axis=0), peer_weight, 0.0
    )
    shared = _Attenuation(bench, sign, weight * (peer_weight > DUST))
    difference = shared.compute_residuals(judge.outcome) - shared.compute_residuals(peer_outcome)
    return SelfPreference(net, shared.estimate_span(difference))
