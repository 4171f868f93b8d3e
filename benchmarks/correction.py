"""What correcting a judge's win rates is worth on a study whose items people have all labelled:
`python -m benchmarks.correction STUDY CRITERION [SHARE] [RUNS]`.

Each run hides people's labels on all but a random share of the items.
"""

import sys

import numpy as np

from jurybox.commands.terminal import open_study
lazy from analysis.context import Analysis
lazy from analysis.loading import Selection
lazy from analysis.stats.rates import Responses


def main(slug: str, criterion: str, share: str = "0.2", runs: str = "1000") -> None:
    study = open_study(slug)
    (one,) = Analysis(study, selection=Selection(criterion=criterion)).families
    bench, responses, rng = one.bench, Responses(one.bench), np.random.default_rng(0)
    for rater, judge in one.judges():
        if not bench.labelled[judge.asked].all():
            judge = bench.verdicts(judge.votes.where(bench.labelled[judge.votes.unit]))
        units = np.flatnonzero(judge.asked)
        truth = responses.rate(bench.outcome, judge.asked * 1.0).value
        size, held, errors = round(float(share) * len(units)), [], []
        for _ in range(int(runs)):
            sampled = np.zeros(bench.data.units, bool)
            sampled[rng.choice(units, size, replace=False)] = True
            chance = np.full(bench.data.units, size / len(units))
            found = responses.corrected(judge, chance, sampled)[0]
            alone = responses.rate(bench.outcome, sampled * 1.0)
            given = found.missing == 0
            held += list(((found.low <= truth) & (truth <= found.high))[given])
            errors += list(np.column_stack([found.value - truth, alone.value - truth])[given] ** 2)
        corrected, uncorrected = np.mean(errors, axis=0)
        # The error of a sample's mean is in proportion to 1/n − 1/N.
        matching = 1 / ((1 / size - 1 / len(units)) * corrected / uncorrected + 1 / len(units))
        print(
            f"{rater.name}: {size} of {len(units)} items labelled; {np.mean(held):.1%} of "
            f"{len(held):,} intervals cover; the sample alone would need {matching:.0f} for the "
            f"same error, so {1 - size / matching:.0%} are saved"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
