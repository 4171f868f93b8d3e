"""Agreement by the model that wrote the response."""

from collections.abc import Iterator

import numpy as np

from analysis import wording
from analysis.context import Analysis, Slice
from analysis.estimates import Row, estimate
from analysis.findings.base import (
    CRITERION,
    GENERATOR,
    JUDGE,
    KAPPA,
    Column,
    Finding,
    Grid,
    N,
    find_extremes,
)
from analysis.stats.bench import Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.data import NOBODY, Array
from analysis.stats.jackknife import Estimates
from analysis.stats.rates import Responses
from analysis.stats.threads import in_parallel


def _within(analysis: Analysis, one: Slice, unit: Array, keys: dict[str, Array]) -> Iterator[Row]:
    bench = one.bench
    grouped, first = bench.grouped(unit, *keys.values())

    def figures(judge: Verdicts) -> tuple[Estimates, Estimates, Array]:
        kind, example = judge.comparison.kinds
        prompts, table = grouped.of_kinds(kind[unit], len(example)), judge.table[example]
        human, own = judge.comparison.against_the_ceiling(example)
        overlap = prompts.among(has_weight(human) | has_weight(own))
        gap = overlap.spread(
            bench.kappa_of_totals(overlap.stack(own)) - bench.kappa_of_totals(overlap.stack(human))
        ).difference()
        return bench.kappa(table, prompts), gap, prompts.total(has_weight(table))

    judges = {rater: judge for group in one.judge_groups for rater, judge in group.judges}
    item_sets = {rater: group.name for group in one.judge_groups for rater, _ in group.judges}
    for rater, (kappa, gap, counts) in zip(
        judges, in_parallel(figures, judges.values()), strict=True
    ):
        for scope in np.flatnonzero(counts).tolist():
            names = [analysis.model_name(models[first[scope]]) or "" for models in keys.values()]
            yield (
                one.row(rater)
                | dict(zip(keys, sorted(names), strict=True))
                | {
                    "item_set": item_sets[rater],
                    "n": int(counts[scope]),
                    "kappa": estimate(kappa, scope),
                    "gap": estimate(gap, scope),
                }
            )


def _by_generator(analysis: Analysis) -> list[Row]:
    rows: list[Row] = []
    for one in analysis.families:
        responses = Responses(one.bench)
        known = responses.generator != NOBODY
        rows += _within(
            analysis, one, responses.unit[known], {"generator": responses.generator[known]}
        )
    return sorted(rows, key=lambda row: row["generator"])


def _by_pairing(analysis: Analysis) -> list[Row]:
    rows: list[Row] = []
    for one in analysis.comparisons:
        unit, data = Responses(one.bench).units, one.bench.data
        low, high = np.sort([data.model_a[unit], data.model_b[unit]], axis=0)
        rows += _within(analysis, one, unit, {"generator": low, "against": high})
    return sorted(rows, key=lambda row: (row["generator"], row["against"]))


def _describe_cell(row: Row) -> str:
    generators = " against ".join(filter(None, [row["generator"], row.get("against")]))
    return f"{row['judge']} on {generators}"


def _weakest(rows: list[Row]) -> str:
    lowest = find_extremes(rows, "kappa", -1)
    if not lowest:
        return "There are too few prompts for any generator."
    return (
        f"The lowest estimate is for {wording.listed(map(_describe_cell, lowest), 3)}: kappa "
        f"{wording.with_interval(lowest[0]['kappa'])}."
    )


_GAP = Column("gap", "Gap to the ceiling", "figure")
_HARD = (
    "Kappa also reflects how hard the items are, so the gap to the human ceiling is the fairer "
    "figure."
)
BY_GENERATOR = Finding(
    "by_generator",
    "Agreement by generator",
    _HARD,
    "Name the model that wrote each response.",
    (GENERATOR, JUDGE, CRITERION, N, KAPPA, _GAP),
    _by_generator,
    _weakest,
    Grid(("generator", "criterion"), "judge", "kappa"),
    has_item_sets=True,
)
BY_PAIRING = Finding(
    "by_pairing",
    "Agreement by pairing of generators",
    f"Two close generators are harder to tell apart. {_HARD}",
    "Name the models that wrote each pair.",
    (GENERATOR, Column("against", "Against"), JUDGE, CRITERION, N, KAPPA, _GAP),
    _by_pairing,
    _weakest,
    Grid(("generator", "against", "criterion"), "judge", "kappa"),
    has_item_sets=True,
)
