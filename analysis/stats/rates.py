"""Each generator's win rate, pass rate or mean score, and correcting a judge's by people's
labels."""

import numpy as np

from analysis.stats.bench import Bench, Verdicts
from analysis.stats.data import DUST, NOBODY, Array, divide
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Missing, Spread


class Responses:
    """The responses that have a rate: in a pair, both sides if two different models wrote them."""

    def __init__(self, bench: Bench) -> None:
        data = bench.data
        known = (data.model_a != NOBODY) & (data.model_b != NOBODY) & (data.model_a != data.model_b)
        self.units = np.flatnonzero(known | (not data.pairwise))
        sides = [data.model_a, data.model_b][: 1 + data.pairwise]
        self.unit = np.tile(self.units, len(sides))
        self.generator = np.concatenate([models[self.units] for models in sides])
        self._is_b = np.arange(len(self.unit)) >= len(self.units)
        self._prompts, first = bench.grouped(self.unit, self.generator)
        self.generators: Array = self.generator[first]
        self._bench = bench

    def of(self, outcome: Array) -> Array:
        """A unit's outcome as each of its responses fared."""
        return np.where(self._is_b, 1 - outcome[self.unit], outcome[self.unit])

    def count(self, present: Array) -> Array:
        return self._prompts.total(present[self.unit]).round().astype(int)

    def count_prompts(self, present: Array) -> Array:
        """By generator: the number of prompts that have one of these units."""
        return self._prompts.among(present[self.unit]).groups

    def find_units(self, is_generator_chosen: Array) -> Array:
        """Return the mask of units that have a response from one of the chosen generators."""
        mask = np.zeros(self._bench.data.units, bool)
        mask[self.unit[np.isin(self.generator, self.generators[is_generator_chosen])]] = True
        return mask

    def estimate_rate_leads(self, outcome: Array, weight: Array, leader: int) -> Estimates:
        """By generator: the rate of the generator at index `leader` minus its own, paired on the
        prompts on which both were rated."""
        prompt, weights = self._bench.prompt[self.unit], weight[self.unit]
        values, prompt_count = self.of(outcome), self._bench.prompt.max(initial=0) + 1
        leader_weights = weights * (self.generator == self.generators[leader])
        leader_rates = divide(
            np.bincount(prompt, values * leader_weights, prompt_count),
            np.bincount(prompt, leader_weights, prompt_count),
        )[prompt]
        weights = np.where(np.isnan(leader_rates), 0, weights)
        prompts = self._prompts.among(weights > DUST)
        leads = prompts.stack((np.nan_to_num(leader_rates) - values) * weights)
        return prompts.spread(divide(leads, prompts.stack(weights))).difference(1)

    def _mean(self, values: Array, weight: Array) -> Spread:
        weight = weight[self.unit]
        prompts = self._prompts.among(weight > DUST)
        return prompts.spread(divide(prompts.stack(values * weight), prompts.stack(weight)))

    def rate(self, outcome: Array, weight: Array) -> Estimates:
        return self._mean(self.of(outcome), weight).proportion()

    def delta(self, judge: Verdicts) -> Estimates:
        bench = self._bench
        return self._mean(
            self.of(judge.outcome) - self.of(bench.outcome), judge.valid * bench.labelled
        ).difference(1)

    def corrected(
        self,
        judge: Verdicts,
        chance: Array,
        sampled: Array,
        unheard: Array | None = None,
        among: Array | None = None,
    ) -> tuple[Estimates, Array]:
        """PPI++ (Angelopoulos, Duchi and Zrnic 2023): people's mean on the sample, plus λ times
        what the judge says of the rest less what it says of the sample. `chance` is each unit's of
        being `sampled`. On `unheard` units the judge is taken to say what it does on average. Also
        λ.

        The rates are of the units in `among`, by default all that the judge was asked. A
        generator's is undefined if one of its units had no chance of being sampled, or if its
        sample has too few prompts for an interval."""
        asked = judge.asked if among is None else among
        # An invalid reply takes the middle value, which cannot bias the result.
        f = self.of(judge.outcome * judge.valid + (1 - judge.valid) / 2)
        if unheard is not None and unheard.any():
            heard, own = (
                (asked & ~unheard)[self.unit],
                np.searchsorted(self.generators, self.generator),
            )
            f = np.where(
                heard, f, divide(np.bincount(own, f * heard), np.bincount(own, heard), 0.5)[own]
            )
        inside = divide(sampled & asked, chance, 0.0)[self.unit]
        # A unit that was certain to be labelled has to stand for itself among the rest too.
        outside = (divide(~sampled, 1 - chance, 1.0) * asked)[self.unit]
        prompts = self._prompts.among(asked[self.unit])
        size, rest, y, f_inside, f_outside = prompts.stack(
            np.column_stack(
                [inside, outside, inside * self.of(self._bench.outcome), inside * f, outside * f]
            )
        ).T
        people = divide(y, size)
        shift = np.nan_to_num(divide(f_outside, rest) - divide(f_inside, size))
        var_people, var_shift, var_sum = (
            prompts.spread(one).variance for one in (people, shift, people + shift)
        )
        trust = np.nan_to_num(
            np.clip(divide((var_people + var_shift - var_sum) * 1e6, 2e6 * var_shift), 0, 1)
        )
        spread = prompts.spread(people + prompts.stack_constant(trust) * shift)
        labelled = self._prompts.among(inside > 0).groups
        # λ is fitted to the same sample, which costs a degree of freedom and makes the rest look
        # surer.
        variance = spread.variance * np.where(trust > 0, divide(labelled - 1.0, labelled - 3.0), 1)
        rates = Spread(np.clip(spread.value, 0, 1), variance, labelled, labelled - 1.0).proportion()
        unreachable = self.count(asked & (chance <= 0)) > 0
        withheld = unreachable | (labelled < MIN_PROMPTS)
        reason = np.where(unreachable, Missing.NOT_RANDOM, Missing.SMALL_SAMPLE)
        value, low, high = np.where(withheld, np.nan, [rates.value, rates.low, rates.high])
        return Estimates(value, low, high, np.where(withheld, reason, rates.missing)), trust
