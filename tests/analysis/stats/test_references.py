"""Each figure against an independent implementation, on random data with gaps."""

from dataclasses import replace

import evalica
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from statsmodels.stats.multitest import multipletests

from analysis.stats import biases, experiments, ranking, simulation
from analysis.stats.bench import Bench
from analysis.stats.conventions import Conventions
from analysis.stats.jackknife import Missing, holm
from analysis.stats.rates import Responses
from analysis.stats.simulation import Planted

pytestmark = pytest.mark.parametrize("seed", range(3))


def graded(seed):
    rng = np.random.default_rng(seed)
    data = simulation.gradings(rng, 60, [Planted(), Planted(leniency=0.8)]).data
    gaps = {pk: votes.where(rng.random(data.units) < 0.8) for pk, votes in data.judges.items()}
    return Bench(replace(data, judges=gaps), Conventions(orientation="stored"))


def test_holm(seed):
    p = np.random.default_rng(seed).random(9) ** 3
    assert np.allclose(holm(p, 12), multipletests([*p, 1, 1, 1], method="holm")[1][:9])


def test_precision_recall_and_leniency(seed):
    bench = graded(seed)
    votes = bench.data.judges[1]
    true, said = bench.data.humans.choice[votes.unit] == 0, votes.choice == 0
    found = biases.leniency(bench, bench.judges[1])
    assert found.precision.value[0] == pytest.approx(precision_score(true, said))
    assert found.recall.value[0] == pytest.approx(recall_score(true, said))
    false_rate = said[~true].mean()
    assert found.passes_otherwise.value[0] == pytest.approx(
        false_rate / (1 - said[true].mean() + false_rate)
    )


def test_a_paired_difference_and_its_jackknife(seed):
    bench = graded(seed)
    shared, *at = np.intersect1d(
        *(votes.unit for votes in bench.data.judges.values()), return_indices=True
    )
    true, one, other = (
        bench.data.humans.choice[shared],
        *(bench.data.judges[pk].choice[at[pk]] for pk in (0, 1)),
    )

    def difference(keep):
        return cohen_kappa_score(true[keep], one[keep]) - cohen_kappa_score(true[keep], other[keep])

    prompt = bench.data.prompt[shared]
    deleted = np.array([difference(prompt != gone) for gone in np.unique(prompt)])
    error, value = np.sqrt((len(deleted) - 1) * deleted.var()), difference(prompt >= 0)
    found, n = bench.kappa_difference(bench.judges[0].table, bench.judges[1].table)
    assert (n, found.value[0]) == (len(shared), pytest.approx(value))
    assert found.high[0] == pytest.approx(value + stats.t.ppf(0.975, len(deleted) - 1) * error)
    assert found.p[0] == pytest.approx(2 * stats.t.sf(abs(value) / error, len(deleted) - 1))
    assert experiments.mutual_kappa(bench, *bench.judges.values()).value[0] == pytest.approx(
        cohen_kappa_score(one, other)
    )


def test_bradley_terry(seed):
    data = simulation.comparisons(np.random.default_rng(seed), 40, [], people=1).data
    winners = [
        [evalica.Winner.X, evalica.Winner.Draw, evalica.Winner.Y][choice]
        for choice in data.humans.choice
    ]
    theirs = np.log(
        evalica.bradley_terry(
            data.model_a.tolist(), data.model_b.tolist(), winners, tolerance=1e-12, limit=10_000
        ).scores.sort_index()
    )
    (ours,) = ranking.bradley_terry(
        data.prompt,
        data.model_a,
        data.model_b,
        data.outcomes[data.humans.choice],
        np.ones(data.units),
    )
    assert (
        np.allclose(ours.estimates.value, theirs - theirs.mean(), atol=1e-6)
        and not ours.regularised
    )


def test_an_undefeated_generator_is_regularised_and_strangers_are_ranked_apart(seed):
    a, b = np.tile([0, 2], 20), np.tile([1, 3], 20)
    outcome = np.where(a == 0, 1.0, np.random.default_rng(seed).integers(2, size=40))
    swept, even = ranking.bradley_terry(np.arange(40), a, b, outcome, np.ones(40))
    assert (swept.regularised, even.regularised, even.generators.tolist()) == (True, False, [2, 3])
    assert swept.estimates.value[0] == pytest.approx(np.log(20.5 / 0.5) / 2)


def test_rank_correlations(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.integers(2, size=(2, 12, 7)).astype(float)
    prompt, generator = np.divmod(np.arange(84), 7)
    rho, tau = ranking.rank_correlations(prompt, generator, one.ravel(), other.ravel(), np.ones(84))
    assert rho.value[0] == pytest.approx(stats.spearmanr(one.sum(0), other.sum(0)).statistic)
    assert tau.value[0] == pytest.approx(stats.kendalltau(one.sum(0), other.sum(0)).statistic)


def test_capability_correlation(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 6))
    pearson, spearman = experiments.capability_correlation(x, y)
    theirs = stats.pearsonr(x, y)
    assert [pearson.value[0], pearson.low[0], pearson.high[0]] == pytest.approx(
        [theirs.statistic, *theirs.confidence_interval()]
    )
    assert spearman == pytest.approx(stats.spearmanr(x, y).statistic)
    assert experiments.capability_correlation(x[:3], y[:3])[0].missing[0] == Missing.FEW_MODELS


def test_the_corrected_rate_is_the_published_formula(seed):
    bench, sampled = graded(seed), np.random.default_rng(seed).random(300) < 0.4
    judge, responses = bench.judges[0], Responses(bench)
    found, trust = responses.corrected(judge, np.full(300, 0.4), sampled)
    own = (bench.data.model_a == 0) & (judge.valid > 0)
    shift = judge.outcome[own & ~sampled].mean() - judge.outcome[own & sampled].mean()
    assert found.value[0] == pytest.approx(bench.outcome[own & sampled].mean() + trust[0] * shift)
    assert trust.max() > 0
