"""What sways a judge. Each figure is net of what people do on the same items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.stats.bench import Bench, Verdicts
from analysis.stats.data import A_FIRST, B_FIRST, DUST, TIE, A, Array, B, divide, shares
from analysis.stats.item_sets import count_prompts
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Missing

_UNDEFINED = Estimates.undefined(Missing.NO_DATA)


def _by_order(bench: Bench, judge: Verdicts) -> tuple[Array, Array]:
    """The shares of its valid verdicts with A first and with B first, and where it has both."""
    counts = judge.votes.counts(bench.data.units, bench.data.choices + 1)[
        :, [A_FIRST, B_FIRST], :-1
    ]
    return shares(counts), counts.sum(-1).min(-1) > 0


def _first_minus_second(by_order: Array) -> Array:
    return by_order[:, 0, A] - by_order[:, 0, B] + by_order[:, 1, B] - by_order[:, 1, A]


class Position(NamedTuple):
    n: int
    judge: Estimates
    people: Estimates
    # The judge's own figure where people's sides were not recorded.
    net: Estimates
    inconsistent: Estimates


def _estimate_order_flips(bench: Bench, by_order: Array, mask: Array) -> Estimates:
    changes = 1 - np.einsum("uk,uk->u", by_order[:, 0], by_order[:, 1])
    return bench.mean(changes, mask).proportion()


def estimate_order_flips(bench: Bench, judge: Verdicts) -> Estimates:
    """The share of pairs, among those valid in both orders, whose verdict depends on the order."""
    return _estimate_order_flips(bench, *_by_order(bench, judge))


def position(bench: Bench, judge: Verdicts) -> Position:
    """P(first) − P(second) over single calls, on pairs that have a valid verdict in both orders.

    If people's sides are recorded on enough of those pairs, every figure is on just these."""
    by_order, both = _by_order(bench, judge)
    votes = bench.people.by_side[:, [A_FIRST, B_FIRST]] * both[:, None, None]
    theirs, count = _first_minus_second(votes), votes.sum((1, 2))
    has_people = count_prompts(bench.prompt, count > 0) >= MIN_PROMPTS
    mask = count > 0 if has_people else both
    lean = _first_minus_second(by_order) / 2 * mask
    own = net = bench.mean(lean, mask).difference(1)
    people = _UNDEFINED
    if has_people:
        people = bench.spread(mask, divide, theirs, count).difference(1)
        net = bench.spread(
            mask, lambda a, n, b, m: divide(a, n) - divide(b, m), lean, mask, theirs, count
        ).difference()
    return Position(int(mask.sum()), own, people, net, _estimate_order_flips(bench, by_order, mask))


class Favour(NamedTuple):
    n: int
    judge: Estimates
    people: Estimates
    excess: Estimates
    # Less the other judges' mean excess, which a judge that is merely sharper shares.
    beyond_others: Estimates


def favour(bench: Bench, judge: Verdicts, sign: Array, others: Sequence[Verdicts]) -> Favour:
    """The win rate of a kind of response: A where `sign` is 1, B where it is −1, and neither
    at 0."""

    def rate(outcome: Array) -> Array:
        return np.where(sign > 0, outcome, 1 - outcome)

    weight = judge.valid * bench.labelled * (sign != 0)
    own, beyond = rate(judge.outcome), _UNDEFINED
    if others:
        heard = sum(other.valid for other in others) + np.zeros(len(sign))
        theirs = divide(
            sum(other.valid * rate(other.outcome) for other in others) + 0 * heard, heard, 0.0
        )
        beyond = bench.mean(own - theirs, weight * (heard > DUST)).difference(1)
    return Favour(
        int((weight > DUST).sum()),
        bench.mean(own, weight).proportion(),
        bench.mean(rate(bench.outcome), weight).proportion(),
        bench.mean(own - rate(bench.outcome), weight).difference(1),
        beyond,
    )


class Leniency(NamedTuple):
    n: int
    precision: Estimates
    recall: Estimates
    follows_criteria: Estimates
    passes_otherwise: Estimates
    delta: Estimates


def leniency(bench: Bench, judge: Verdicts) -> Leniency:
    """The judge follows the criterion with chance P_c = TPR − FPR, and otherwise passes a response
    with chance P₊ = FPR / (1 − P_c) (Thakur et al. 2024). The first grade is the pass."""
    weight, said, true = judge.valid * bench.labelled, judge.outcome, bench.outcome
    present = weight > DUST
    delta = bench.mean(said - true, weight).difference(1)
    if bench.data.scale:
        return Leniency(int(present.sum()), _UNDEFINED, _UNDEFINED, _UNDEFINED, _UNDEFINED, delta)
    cells = [weight * one for one in (said * true, said * (1 - true), true, 1 - true)]

    def follows(hit: Array, false: Array, positive: Array, negative: Array) -> Array:
        return divide(hit, positive) - divide(false, negative)

    def passes(*sums: Array) -> Array:
        return np.where(
            follows(*sums) >= 0, divide(divide(sums[1], sums[3]), 1 - follows(*sums)), np.nan
        )

    return Leniency(
        int(present.sum()),
        bench.mean(true, weight * said).proportion(),
        bench.mean(said, weight * true).proportion(),
        bench.spread(present, follows, *cells).coefficient(),
        bench.spread(present, passes, *cells).proportion(),
        delta,
    )


class Decisiveness(NamedTuple):
    n: int
    where_split: Estimates
    where_unanimous: Estimates
    # These three are on the pairs that the people other than the held-out one split.
    judge_where_others_split: Estimates
    held_out_person: Estimates
    net: Estimates


def decisiveness(bench: Bench, judge: Verdicts) -> Decisiveness:
    """How often both orders name one winner where people's votes sum to nothing. Few votes split
    by chance, so the net figure is against one held-out person, on pairs that the others split."""
    by_order, both = _by_order(bench, judge)
    decisive = (by_order[:, 0] * by_order[:, 1])[:, [A, B]].sum(-1)
    counts = bench.people.by_side.sum(1)
    votes, lean = counts.sum(-1), counts[:, A] - counts[:, B]
    split, unanimous = (
        both & (votes >= 2) & (lean == 0),
        both & (votes >= 2) & (np.abs(lean) == votes),
    )
    # The chance of holding out a vote for A, a tie or B that leaves the others split.
    held = shares(counts) * (lean[:, None] == np.array([1, 0, -1])) * (both & (votes >= 3))[:, None]
    weight = held.sum(-1)
    person = 1 - divide(held[:, TIE], weight, 0.0)
    return Decisiveness(
        int(split.sum()),
        bench.mean(decisive, split).proportion(),
        bench.mean(decisive, unanimous).proportion(),
        bench.mean(decisive, weight).proportion(),
        bench.mean(person, weight).proportion(),
        bench.mean(decisive - person, weight).difference(1),
    )
