"""People and judges on the same units, ready for any figure over all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analysis.stats import coefficients as co
from analysis.stats.comparison import Comparison, has_weight, margins
from analysis.stats.conventions import Conventions
from analysis.stats.data import DUST, Array, Labelled, Votes, divide, numbered, summed
from analysis.stats.jackknife import Estimates, Jackknife, Spread
from analysis.stats.judge_votes import judge_weights, pooled
from analysis.stats.people import People
from analysis.stats.scopes import Scopes
from analysis.stats.threads import in_parallel


@dataclass(frozen=True)
class Verdicts:
    """One judge's verdict on each unit."""

    votes: Votes
    # Weights on the choices, and last on "no verdict".
    weights: Array
    valid: Array
    outcome: Array  # 0 where it is not valid
    # With people, and against their reference, under the chosen conventions.
    comparison: Comparison
    table: Array

    @property
    def asked(self) -> Array:
        return summed(self.weights) > 0


class Bench:
    def __init__(self, data: Labelled, conventions: Conventions | None = None) -> None:
        self.data, self.conventions, self._scopes = data, conventions or Conventions(), Scopes(data)
        self.prompt = self._scopes.prompt
        self.prompts = Jackknife.of(np.zeros((1, data.units), int), self.prompt, 1)
        self.chosen = People(data, self._scopes, self.conventions)
        # Rates and biases leave invalid replies out, keep ties, and know nothing of the screen.
        stored = self.conventions.orientation == "stored"
        plain = replace(
            self.conventions,
            invalid="wrong",
            ties="keep",
            orientation="stored" if stored else "mirrored",
        )
        self.people = (
            self.chosen if plain == self.conventions else People(data, self._scopes, plain)
        )
        self.labelled: Array = ~np.isnan(self.people.outcome)
        self.outcome: Array = np.nan_to_num(self.people.outcome)

    @cached_property
    def judges(self) -> dict[int, Verdicts]:
        judges = self.data.judges
        return dict(zip(judges, in_parallel(self.verdicts, judges.values()), strict=True))

    def everywhere(self, pk: int) -> Verdicts:
        """For rates. Without the prompts that taught it, a judge's would be of other items."""
        taught = self.data.with_taught.get(pk)
        return self.judges[pk] if taught is None else self.verdicts(taught)

    def verdicts(self, votes: Votes) -> Verdicts:
        by_order, asked = judge_weights(self.data, votes, self.people.conventions)
        weights = pooled(by_order, asked)
        valid = summed(weights[:, :-1])
        comparison = (
            Comparison(self.people, by_order, asked)
            if self.chosen is self.people
            else Comparison.of(self.chosen, votes)
        )
        outcome = divide(weights[:, :-1] @ self.data.outcomes, valid, 0.0)
        return Verdicts(
            votes,
            weights,
            valid,
            outcome,
            comparison,
            comparison.table(self.chosen.standard.reference),
        )

    def restrict(self, judge: Verdicts, mask: Array) -> Verdicts:
        """Return the judge's verdicts on just the units in `mask`."""
        keep = mask[judge.votes.unit]
        return judge if keep.all() else self.verdicts(judge.votes.where(keep))

    def spread(self, present: Array, figure: Callable[..., Array], *values: Array) -> Spread:
        """Of a figure that is a function of the sums of these values."""
        prompts = self.prompts.among(present)
        return prompts.spread(figure(*map(prompts.stack, values)))

    def mean(self, values: Array, weight: Array) -> Spread:
        return self.spread(weight > DUST, divide, values * weight, weight)

    def _kappa(self, stack: Array, people: People | None = None) -> co.Coefficient:
        return co.cohen_kappa(margins(stack, people or self.chosen))

    def kappa_of_totals(self, tables: Array) -> Array:
        return self._kappa(tables).value

    def kappa(
        self, table: Array, prompts: Jackknife | None = None, people: People | None = None
    ) -> Estimates:
        prompts = (prompts or self.prompts).among(has_weight(table))
        found = self._kappa(prompts.stack(table), people)
        return prompts.spread(found.value).coefficient(found.chance[: prompts.scopes])

    def kappa_between(self, one: Array, other: Array) -> Estimates:
        """Of two raters' weights on the choices, where both have some."""
        return self.kappa(np.einsum("uj,uk->ujk", one, other), people=self.people)

    def kappa_difference(self, one: Array, other: Array) -> tuple[Estimates, int]:
        """Paired, on the units that both tables have, with their number."""
        shared = has_weight(one) & has_weight(other)
        tables = (one, other) if shared.all() else (t * shared[:, None, None] for t in (one, other))
        spread = self.spread(
            shared, lambda a, b: self.kappa_of_totals(a) - self.kappa_of_totals(b), *tables
        )
        return spread.difference(), int(shared.sum())

    def grouped(self, unit: Array, *keys: Array) -> tuple[Jackknife, Array]:
        """A scope for each combination of keys, whose members are these units, and a member
        of each."""
        scope, first = numbered(*keys)
        return Jackknife.of(scope[None], self.prompt[unit], len(first)), first
