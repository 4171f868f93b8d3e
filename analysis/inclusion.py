"""The probability with which each item was chosen for human labels."""

from typing import NamedTuple

import numpy as np

from analysis.stats.bench import Bench
from analysis.stats.data import Array, numbered
from analysis.stats.jackknife import MIN_PROMPTS
from analysis.stats.rates import Responses
from annotation.models import Seat
from studies.models import Drawn, Study


class Inclusion(NamedTuple):
    """Arrays by unit."""

    probability: Array
    sampled: Array
    # Units of generators that the sample does not cover yet. Their probability is 0.
    pending: Array
    # By generator, in the order of `Responses.generators`.
    is_generator_pending: Array


class SamplingDesign:
    """A study's draws. Items that arrived between the same two draws form a cohort."""

    def __init__(self, study: Study) -> None:
        drawn = Drawn.objects.filter(sample__study=study).values_list("item", flat=True)
        seated = study.seats.filter(state=Seat.State.FILLED).values_list("item", flat=True)
        self._chosen_item_ids = [*drawn, *seated]
        self._newest_item_ids = sorted(study.samples.values_list("newest_item", flat=True))

    def get_cohorts(self, bench: Bench) -> Array:
        return np.searchsorted(self._newest_item_ids, bench.data.item)

    def compute_inclusion(self, bench: Bench, responses: Responses, among: Array) -> Inclusion:
        """Compute inclusion probabilities for the units in `among`, within each cohort.

        Generators that the sample does not cover are set aside first, so that importing a new
        generator leaves the older items' probabilities unchanged."""
        data, cohort = bench.data, self.get_cohorts(bench)
        labelled = bench.labelled & among
        # Where people labelled all of a cohort's items of some generators, no choice was made.
        stratum, _ = numbered(cohort, *np.sort([data.model_a, data.model_b], axis=0))
        complete = (np.bincount(stratum, among & ~labelled) == 0)[stratum]
        sampled = labelled & (complete | np.isin(data.item, self._chosen_item_ids))

        prompt_counts = responses.count_prompts(sampled)
        is_new = responses.count(among & (cohort == cohort[among].min())) == 0
        is_generator_pending = prompt_counts < np.where(is_new, MIN_PROMPTS, 1)
        pending = responses.find_units(is_generator_pending)
        sampled &= ~pending
        drawable = among & ~pending & ~complete
        sizes = np.maximum(np.bincount(cohort, drawable), 1)
        fraction = (np.bincount(cohort, sampled & drawable) / sizes)[cohort]
        probability = np.select([pending, complete], [0.0, 1.0], fraction)
        return Inclusion(probability, sampled, pending, is_generator_pending)
