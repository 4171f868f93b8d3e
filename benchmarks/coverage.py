"""How often each kind of 95% interval holds the truth: `python -m benchmarks.coverage [RUNS]`.

The truth is each figure's value in one very large simulated study.
"""

import sys
from collections import defaultdict

import numpy as np

from analysis.stats import biases, experiments, ranking, simulation
from analysis.stats.agreement import human_agreement, judge_agreement
from analysis.stats.bench import Bench
from analysis.stats.comparison import Comparison
from analysis.stats.generators import Generators
from analysis.stats.jackknife import Estimates
from analysis.stats.rates import Responses
from analysis.stats.self_preference import estimate_self_preference
from analysis.stats.simulation import Planted

PROMPTS, LARGE = 65, 60_000
JUDGES = [
    Planted(noise=1.5, position=0.1, length=0.05, self_preference=0.05, repeats=2),
    Planted(noise=2.5),
    Planted(noise=1.5),
]


def figures(rng: np.random.Generator, prompts: int) -> dict[str, tuple[Estimates, int]]:
    """Each figure, and which of its scopes to look at."""
    made = simulation.comparisons(rng, prompts, JUDGES)
    bench, data = Bench(made.data), made.data
    judge, noisy, plain = bench.judges.values()
    agreement = judge_agreement(Comparison.of(bench.people, judge.votes), judge.votes)
    people, responses = human_agreement(bench.people), Responses(bench)
    own = (data.model_a == made.own) * 1 - (data.model_b == made.own)
    position, decisive = biases.position(bench, judge), biases.decisiveness(bench, judge)
    found = {
        name: agreement.estimates[name]
        for name in ("percent", "cohen_kappa", "scott_pi", "gwet_ac1", "ceiling", "gap")
    } | {
        "people's alpha": people.estimates["alpha_ordinal"],
        "correlation": Generators(bench.people).correlation(judge.outcome, bench.labelled)[0],
        "two judges' difference": bench.kappa_difference(judge.table, noisy.table)[0],
        "position bias": position.net,
        "order flips": position.inconsistent,
        "length bias": biases.favour(bench, judge, made.longer, []).excess,
        "self-preference": estimate_self_preference(bench, judge, own, [plain]).net,
        "decisiveness": decisive.net,
        "repeat kappa": bench.kappa_between(*experiments.two_runs(bench, judge)),
        "flips beyond repeats": experiments.wording_flips(bench, judge, noisy)[1],
        "panel's gain": experiments.panel_trial(bench, [judge, noisy, plain]).difference,
        "win rate": responses.rate(judge.outcome, judge.valid),
        "delta": responses.delta(judge),
        "corrected win rate": responses.corrected(
            judge, np.full(data.units, 0.3), rng.random(data.units) < 0.3
        )[0],
    }
    few = prompts < LARGE  # a resample of the large study would only take time
    resamples, ranking.RESAMPLES = ranking.RESAMPLES, ranking.RESAMPLES if few else 2
    found["Bradley–Terry"] = ranking.bradley_terry(
        bench.prompt, data.model_a, data.model_b, judge.outcome, judge.valid
    )[0].estimates
    columns = (
        bench.prompt[responses.unit],
        responses.generator,
        responses.of(noisy.outcome),
        responses.of(bench.outcome),
    )
    found["Spearman, conservative"], found["Kendall, conservative"] = ranking.rank_correlations(
        *columns, np.ones(len(responses.unit))
    )
    ranking.RESAMPLES = resamples

    graded = Bench(simulation.gradings(rng, prompts, [Planted(leniency=0.7)]).data)
    lenient, grader = biases.leniency(graded, graded.judges[0]), graded.judges[0]
    found |= {
        "precision": lenient.precision,
        "recall": lenient.recall,
        "follows the criterion": lenient.follows_criteria,
        "passes otherwise": lenient.passes_otherwise,
    }
    units = graded.data.units
    found["corrected pass rate"] = Responses(graded).corrected(
        grader, np.full(units, 0.5), rng.random(units) < 0.5
    )[0]
    # Models, not prompts, are this one's sample.
    x, noise = rng.normal(size=(2, 6 if few else 3_000))
    found["capability correlation"] = experiments.capability_correlation(x, x + noise)[0]
    return {name: (estimates, -1) for name, estimates in found.items()}


def coverage(runs: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    truth = {name: estimates.value[at] for name, (estimates, at) in figures(rng, LARGE).items()}
    held = defaultdict(list)
    for _ in range(runs):
        for name, (estimates, at) in figures(rng, PROMPTS).items():
            if not estimates.missing[at]:
                held[name].append(
                    estimates.low[at] - 1e-9 <= truth[name] <= estimates.high[at] + 1e-9
                )
    return {name: float(np.mean(hits)) for name, hits in held.items()}


if __name__ == "__main__":
    for name, share in coverage(int(sys.argv[1]) if sys.argv[1:] else 2_000).items():
        print(f"{name:28} {share:.1%}")
