"""The alternative annotator test (Calderon, Reichart and Dror 2025), with errors by prompt."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from analysis.stats.comparison import Comparison
from analysis.stats.data import DUST, NOBODY, Array, divide, numbered, shares, summed
from analysis.stats.jackknife import Jackknife
from analysis.stats.people import People
from analysis.stats.threads import shared_property

MIN_ITEMS, MIN_ANNOTATORS = 30, 3
MARGIN = 0.1  # what a judge may lose by, in return for costing less than a crowd worker
LEVEL = 0.05


@dataclass(frozen=True)
class Replacement:
    annotators: int
    winning_rate: float
    advantage: float

    @property
    def passed(self) -> bool:
        return self.winning_rate >= 0.5


class Contest:
    """People's side of the test, which is the same for every judge."""

    def __init__(self, people: People) -> None:
        self._people = people

    @shared_property
    def _cells(self) -> tuple[Array, Jackknife, Array, Array]:
        """The votes that can be held out, their prompts within each hypothesis, and the scope and
        annotator of that. There is one per annotator and criterion."""
        people, votes = self._people, self._people.votes
        others = np.bincount(votes.unit, minlength=people.data.units) > 1
        vote = np.flatnonzero((votes.rater != NOBODY) & others[votes.unit])
        unit, rater = votes.unit[vote], np.tile(votes.rater[vote], 2)
        scope = people.scopes.of_unit[:2, unit].ravel()
        cell, first = numbered(scope, rater)
        prompts = Jackknife.of(cell.reshape(2, -1), people.scopes.prompt[unit], len(first))
        return vote, prompts, scope[first], rater[first]

    def tests(self, comparison: Comparison) -> dict[int, Replacement]:
        """The test in each scope where it applies."""
        people, (held_out, prompts, scope, rater) = self._people, self._cells
        kind, vote = people.kinds_of_vote(comparison.kinds[0])
        judge = comparison.weights[people.votes.unit[vote], 0]
        lead = _human_lead(people, judge, people.votes.choice[vote], people.without(vote)[:, 0])
        judged, kind = summed(judge) > 0, kind[held_out]
        if not judged[kind].any():
            return {}
        prompts = prompts.among(judged[kind])
        count, total = (prompts.stack(one[kind]) for one in (judged, lead * judged))
        spread, count = prompts.spread(divide(total, count)), count[: len(scope)]
        advantage = divide(prompts.total((judged & (lead <= 0))[kind]), count)
        p = stdtr(
            np.fmax(spread.freedom, 1), divide(spread.value - MARGIN, np.sqrt(spread.variance))
        )
        never_varies = np.where(spread.value <= 0, (1 - MARGIN) ** spread.groups, 1.0)
        p = np.where(np.isnan(p), never_varies, p)

        enough, width = np.flatnonzero(count >= MIN_ITEMS), people.scopes.shape[1]
        own = scope[enough]
        # A claim about all criteria pools their hypotheses.
        pooled = own - own % width + width - 1
        tests = {}
        for claim in np.unique([own, pooled]):
            cells = enough[(own == claim) | (pooled == claim)]
            if (annotators := len(np.unique(rater[cells]))) >= MIN_ANNOTATORS:
                won = benjamini_yekutieli_rejections(p[cells]) / len(cells)
                tests[int(claim)] = Replacement(annotators, won, float(advantage[cells].mean()))
        return tests


def _human_lead(people: People, judge: Array, choice: Array, others: Array) -> Array:
    """+1 where the held-out person is closer to the others than the judge is, −1 where further."""
    score = shares(others)
    if people.data.scale:
        points = np.arange(people.data.choices)
        score = -np.sqrt(score @ (points[:, None] - points) ** 2)
    judge_score = np.einsum("vk,vk->v", shares(judge[:, :-1]), score)
    lead = score[np.arange(len(choice)), choice] - judge_score
    return np.where(judge[:, -1] >= 0.5, 1.0, np.sign(lead) * (np.abs(lead) > DUST))


def benjamini_yekutieli_rejections(p: Array) -> int:
    ranks = np.arange(1, len(p) + 1)
    below = np.sort(p) <= LEVEL * ranks / (len(p) * (1 / ranks).sum())
    return int(ranks[below].max(initial=0))
