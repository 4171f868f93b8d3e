"""Comparing ways of judging: repeats, wordings, panels and capability."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from analysis.stats.bench import Bench, Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.data import DUST, INVALID, TIE, Array, Votes, divide, shares, summed
from analysis.stats.generators import FOLDS
from analysis.stats.jackknife import Estimates, Missing
from analysis.stats.ranking import ranks

MIN_MODELS, _SHORTLIST = 4, 6
_Z = 1.959963984540054


def one_run(bench: Bench, judge: Verdicts, repeat: int) -> Verdicts:
    return bench.verdicts(judge.votes.where(judge.votes.repeat == repeat))


def two_runs(bench: Bench, judge: Verdicts) -> tuple[Array, Array]:
    """Its weights on the choices in its first two repeats, each with its orders combined."""
    if not (judge.votes.repeat == 1).any():
        return (np.zeros((bench.data.units, bench.data.choices)),) * 2
    return _decided(bench, one_run(bench, judge, 0)), _decided(bench, one_run(bench, judge, 1))


def said(bench: Bench, judge: Verdicts) -> Array:
    """Its weights on the choices, and last on giving no verdict."""
    return np.column_stack([_decided(bench, judge), judge.weights[:, -1]])


def _decided(bench: Bench, judge: Verdicts) -> Array:
    """Without the split of a tie into half A and half B, by which no tie would match another."""
    weights = judge.weights[:, :-1].copy()
    if bench.data.pairwise:
        even = np.minimum(weights[:, 0], weights[:, -1]) * ~bench.data.can_tie[bench.data.criterion]
        weights += even[:, None] * np.array([-1, 2, -1])
    return weights


def _flips(one: Array, other: Array) -> tuple[Array, Array]:
    weight = summed(one) * summed(other)
    return weight - np.einsum("uk,uk->u", one, other), weight


def mutual_kappa(bench: Bench, one: Verdicts, other: Verdicts) -> Estimates:
    return bench.kappa_between(_decided(bench, one), _decided(bench, other))


def tie_rate(bench: Bench, judge: Verdicts) -> Estimates:
    return bench.spread(
        judge.valid > DUST, divide, _decided(bench, judge)[:, TIE], judge.valid
    ).proportion()


def excess_flips(
    bench: Bench, changed: tuple[Array, Array], repeated: tuple[Array, Array]
) -> tuple[Estimates, Estimates]:
    """How often two sets of verdicts differ, and how much more often than plain repeats do."""
    (flips, weight), (noise, again) = _flips(*changed), _flips(*repeated)
    present = weight > DUST
    net = bench.spread(
        present,
        lambda a, n, b, m: divide(a, n) - divide(b, m),
        flips,
        weight,
        noise * present,
        again * present,
    )
    rate = bench.spread(present, divide, flips, weight).proportion()
    return rate, net.difference(1) if (again * present).any() else Estimates.undefined(
        Missing.NO_DATA
    )


def wording_flips(bench: Bench, one: Verdicts, other: Verdicts) -> tuple[Estimates, Estimates]:
    """Single runs are compared, since a mean of repeats flips less than one run does."""
    firsts = [_decided(bench, one_run(bench, judge, 0)) for judge in (one, other)]
    repeated = max(
        (two_runs(bench, judge) for judge in (one, other)), key=lambda runs: runs[1].sum()
    )
    return excess_flips(bench, (firsts[0], firsts[1]), repeated)


def panel_table(bench: Bench, members: Sequence[Verdicts]) -> Array:
    """The sign of the members' summed valid verdicts, or their commonest grade."""
    decided = [_decided(bench, member) for member in members]
    total = np.sum(decided, axis=0)
    if bench.data.pairwise:
        lean = np.sum([np.sign((one[:, 0] - one[:, -1]).round(9)) for one in decided], axis=0)
        choice = (TIE - np.sign(lean)).astype(int)
    else:
        alone = (total > total.max(-1, keepdims=True) - DUST).sum(-1) == 1
        median = (shares(total).cumsum(-1) >= 0.5 - DUST).argmax(-1)
        choice = median if bench.data.scale else np.where(alone, total.argmax(-1), INVALID)
    unit = np.flatnonzero(np.all([member.asked for member in members], axis=0))
    return bench.verdicts(Votes.of(unit, np.where(total.any(-1), choice, INVALID)[unit])).table


class PanelTrial(NamedTuple):
    n: int
    panel: Estimates
    best_single: Estimates
    difference: Estimates


def panel_trial(
    bench: Bench, judges: Sequence[Verdicts], fixed: Verdicts | None = None
) -> PanelTrial:
    """The best single judge, and unless one is `fixed` the best panel of two or three, each chosen
    on four folds of prompts and scored on the fifth. That understates what the best choice gains,
    and choosing on all five overstates it, so the difference's interval spans both."""
    shared = np.all(
        [has_weight(one.table) for one in [*judges, *([fixed] if fixed else [])]], axis=0
    )
    fold = bench.data.prompt % FOLDS

    @cache
    def candidate(members: tuple[int, ...]) -> tuple[Array, Array]:
        table = (
            panel_table(bench, [judges[at] for at in members])
            if members[1:]
            else judges[members[0]].table
        )
        by_fold = np.tensordot(np.eye(FOLDS)[fold].T * shared, table, 1)
        rest = by_fold.sum(0) - np.concatenate([by_fold, 0 * by_fold[:1]])
        return table, np.nan_to_num(bench.kappa_of_totals(rest), nan=-2).round(10)

    def chosen_without(held: int) -> tuple[Array, Array]:
        ranked = sorted(range(len(judges)), key=lambda at: -candidate((at,))[1][held])
        if fixed:
            return fixed.table, judges[ranked[0]].table
        shortlist = sorted(ranked[:_SHORTLIST])
        options = [*combinations(shortlist, 2), *combinations(shortlist, 3)]
        best = max(options, key=lambda members: candidate(members)[1][held])
        return candidate(best)[0], judges[ranked[0]].table

    panel, single = np.zeros((2, *judges[0].table.shape))
    for held in range(FOLDS):
        inside = (fold == held) & shared
        panel[inside], single[inside] = (table[inside] for table in chosen_without(held))
    fair = bench.kappa_difference(panel, single)[0]
    hopeful = bench.kappa_difference(
        *(one * shared[:, None, None] for one in chosen_without(FOLDS))
    )[0]
    p = np.where(fair.value * hopeful.value > 0, np.fmax(fair.p, hopeful.p), 1)
    low, high = np.minimum(fair.low, hopeful.low), np.maximum(fair.high, hopeful.high)
    return PanelTrial(
        int(shared.sum()),
        bench.kappa(panel),
        bench.kappa(single),
        replace(fair, low=low, high=high, p=np.where(fair.missing, np.nan, p)),
    )


def _pearson(x: Array, y: Array) -> Array:
    x, y = x - x.mean(), y - y.mean()
    return divide(np.array([x @ y]), np.sqrt(np.array([(x @ x) * (y @ y)])))


def capability_correlation(score: Array, kappa: Array) -> tuple[Estimates, float]:
    """Pearson's r with Fisher's interval, and Spearman's beside it. Each model is one point."""
    if len(score) < MIN_MODELS:
        return Estimates.undefined(Missing.FEW_MODELS), np.nan
    r = _pearson(score, kappa)
    centre, reach = np.arctanh(np.clip(r, DUST - 1, 1 - DUST)), _Z / np.sqrt(len(score) - 3)
    missing = np.where(np.isnan(r), Missing.NO_VARIETY, Missing.NOTHING)
    return Estimates(r, np.tanh(centre - reach), np.tanh(centre + reach), missing), float(
        _pearson(ranks(score), ranks(kappa))[0]
    )
