"""False-positive rate and power of the self-preference test:
`python -m benchmarks.self_preference [RUNS]`.

Each line is one design. For each judge it gives the share of simulated studies with p below 0.05,
first for the raw excess over people and then for the figure that is net of attenuation.
"""

import sys
from itertools import product
from typing import Any

import numpy as np

from analysis.stats import biases, simulation
from analysis.stats.bench import Bench
from analysis.stats.self_preference import estimate_self_preference
from analysis.stats.simulation import Planted

# The number of generators, and the strength of the strongest.
DESIGNS = ((5, 0.8), (2, 0.8), (2, 0.2))
JUDGES = {
    **{f"unbiased, noise {noise}": Planted(noise=noise) for noise in (0.3, 1, 3)},
    **{f"planted {size}": Planted(self_preference=size) for size in (0.1, 0.2)},
}


def measure_flag_rates(
    runs: int, prompts: int, judge: Planted, **design: Any
) -> tuple[float, float]:
    """The raw and the net flag rate. `design` is passed to `simulation.comparisons`."""
    rng, flags = np.random.default_rng(0), []
    for _ in range(runs):
        data, _, own = simulation.comparisons(rng, prompts, [judge], **design)
        bench, sign = Bench(data), (data.model_a == own).astype(int) - (data.model_b == own)
        verdicts = bench.verdicts(data.judges[0])
        raw = biases.favour(bench, verdicts, sign, []).excess
        net = estimate_self_preference(bench, verdicts, sign).net
        flags.append([test.p is not None and test.p[0] < 0.05 for test in (raw, net)])
    raw_rate, net_rate = np.mean(flags, axis=0)
    return float(raw_rate), float(net_rate)


def main(runs: int) -> None:
    print("generators max_strength prompts people own |", " | ".join(JUDGES))
    for (generators, max_strength), prompts, people in product(DESIGNS, (65, 300), (1, 3)):
        for name, own in (("weakest", 0), ("strongest", generators - 1)):
            design = {"generators": generators, "people": people, "own": own}
            rates = (
                measure_flag_rates(runs, prompts, judge, max_strength=max_strength, **design)
                for judge in JUDGES.values()
            )
            cells = " | ".join(f"{raw:.1%} {net:.1%}" for raw, net in rates)
            print(generators, max_strength, prompts, people, name, "|", cells, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
