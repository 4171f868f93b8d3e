"""Figures that depend on which model wrote each response."""

import numpy as np

from analysis.stats.comparison import Comparison
from analysis.stats.data import DUST, NOBODY, TIE, A, Array, B, divide, numbered
from analysis.stats.jackknife import Estimates, Jackknife
from analysis.stats.judge_votes import by_sign, split_ties
from analysis.stats.people import People
from analysis.stats.threads import shared_property

FOLDS = 5
SATURATED = 0.9


class Generators:
    """A *match* is a criterion with a pair of generators, or with one for single responses."""

    def __init__(self, people: People) -> None:
        self._people, data = people, people.data
        first, second = np.sort([data.model_a, data.model_b], axis=0)
        self.known = (first != NOBODY) & (first != second) if data.pairwise else second != NOBODY
        self.match, _ = numbered(data.criterion, first * self.known, (second + 1) * self.known)
        # Outcomes are turned so that a match's first generator is always on the same side.
        self._turn = np.where(data.pairwise & (data.model_a > data.model_b), -1.0, 1.0)

    def stronger_generator(self) -> Comparison | None:
        """The rule that never reads a response: pick the generator that people prefer on other
        prompts. Mirrored tables give it credit, so a judge has to be seen to beat it."""
        people, data = self._people, self._people.data
        if not data.pairwise or not self.known.any():
            return None
        counts = np.where(
            people.uses_gold[:, None], people.gold_by_side.sum(1), people.by_side.sum(1)
        )
        lean = (divide(counts @ data.outcomes, counts.sum(-1), 0.5) - 0.5) * self._turn
        fold, _ = numbered(self.match, data.prompt % FOLDS)
        elsewhere = np.bincount(self.match, lean)[self.match] - np.bincount(fold, lean)[fold]
        weights = by_sign(elsewhere * self._turn, data.choices + 1)
        weights = split_ties(weights, data, people.conventions, np.arange(data.units))
        asked = np.zeros((data.units, 3), bool)
        asked[:, 0] = self.known
        return Comparison(people, weights[:, None] * asked[..., None], asked)

    @shared_property
    def _by_match(self) -> tuple[Jackknife, Array, Array]:
        """Prompts within each scope and match, with a member and the scope of each of those."""
        scopes = self._people.scopes
        cell, first = numbered(scopes.of_unit.ravel(), np.tile(self.match, 4))
        within = Jackknife.of(cell.reshape(4, -1), scopes.prompt, len(first))
        return within, first % len(self.match), scopes.of_unit.ravel()[first]

    @shared_property
    def _matches_by_prompt(self) -> Jackknife:
        within, _, scope = self._by_match
        scopes = self._people.scopes
        return Jackknife.of(scope[within.scope][None], scopes.prompt[within.member], scopes.count)

    def correlation(self, judge: Array, present: Array) -> tuple[Estimates, Array, Array]:
        """The correlation of a judge's outcomes with people's, centred within each match, so
        that knowing the stronger generator earns nothing. Also whether each of the two varies."""
        data = self._people.data
        x, y = (
            np.where(present, (one - 0.5) * self._turn, 0) for one in (judge, self._people.outcome)
        )
        within, member, scope = self._by_match
        n, sx, sy, xx, yy, xy = map(within.stack, (present, x, y, x * x, y * y, x * y))
        # Pairs without generators are mirrored instead, which makes their means zero.
        centre = divide(within.stack_constant(self.known[member] | (not data.pairwise)), n, 0.0)
        prompts = self._matches_by_prompt.among(within.parts(present) > 0)

        def over_matches(moment: Array) -> Array:
            whole, deleted = moment[: within.scopes], moment[within.scopes :]
            total = np.bincount(scope, whole, prompts.scopes)
            return prompts.stack(whole[within.scope] - deleted, total)

        xx, yy, xy = map(
            over_matches, (xx - centre * sx * sx, yy - centre * sy * sy, xy - centre * sx * sy)
        )
        varies = self._varies(judge, present)
        defined = (xx > 1e-7) & (yy > 1e-7) & prompts.stack_constant(varies)
        r = np.where(defined, divide(xy, np.sqrt(np.abs(xx * yy))), np.nan)
        whole = slice(prompts.scopes)
        return prompts.spread(r).coefficient(), varies & (xx[whole] > 1e-7), yy[whole] > 1e-7

    def _varies(self, outcome: Array, present: Array) -> Array:
        """Mirroring would make a judge that always says A look as if it had two answers."""
        x = np.where(present, outcome, 0)
        n, sx, xx = map(self._people.scopes.total, (present, x, x * x))
        return xx - divide(sx * sx, n, 0.0) > 1e-7

    @shared_property
    def _by_generator(self) -> tuple[Jackknife, Array, Array, Array, Array]:
        """Its members are responses: their units and signs, then each figure's scope and model."""
        data, scopes = self._people.data, self._people.scopes
        known = np.flatnonzero(self.known)
        sides = [(data.model_a, 1.0), (data.model_b, -1.0)][: 1 + data.pairwise]
        unit = np.tile(known, len(sides))
        model = np.tile(np.concatenate([models[known] for models, _ in sides]), 4)
        sign = np.repeat([sign for _, sign in sides], len(known))
        scope = scopes.of_unit[:, unit].ravel()
        cell, first = numbered(scope, model)
        jackknife = Jackknife.of(cell.reshape(4, len(unit)), scopes.prompt[unit], len(first))
        return jackknife, unit, sign, scope[first], model[first]

    def deltas(self, judge: Array, weight: Array) -> tuple[Estimates, Array, Array]:
        """The judge's win or pass rate minus people's, with each figure's scope and generator."""
        jackknife, unit, sign, scope, model = self._by_generator
        weight = weight[unit]
        delta = np.where(weight > DUST, (judge - self._people.outcome)[unit] * sign, 0)
        prompts = jackknife.among(weight > DUST)
        sums, counts = prompts.stack(delta * weight), prompts.stack(weight)
        return prompts.spread(divide(sums, counts)).difference(1), scope, model

    @shared_property
    def saturated(self) -> Array:
        """Scopes where nearly all votes are ties, share one grade or favour one generator."""
        people = self._people
        reference = people.standard.reference[:, 0]
        totals = people.scopes.by_prompt.total(reference)
        if not people.data.pairwise:
            return divide(totals.max(-1), totals.sum(-1), 0.0) >= SATURATED
        jackknife, unit, sign, scope, _ = self._by_generator
        # Where generators are unnamed, a file's column A is often one model throughout.
        unnamed = people.scopes.by_prompt.total(reference * ~self.known[:, None])
        top = np.maximum(totals[:, TIE], unnamed.max(-1))
        np.maximum.at(top, scope, jackknife.total(reference[unit, np.where(sign > 0, A, B)]))
        return divide(top, totals.sum(-1), 0.0) >= SATURATED
