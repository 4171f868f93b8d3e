"""Single annotators against each other, and against each judge."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from analysis import wording
from analysis.context import Analysis, Slice
from analysis.estimates import Row, estimate
from analysis.findings.base import (
    CRITERION,
    JUDGE,
    KAPPA,
    Column,
    Finding,
    Grid,
    N,
    find_extremes,
)
from analysis.stats.comparison import has_weight
from analysis.stats.data import NOBODY, Array, summed

MIN_SHARED, _MOST_PEOPLE = 30, 12


def busiest_people(one: Slice) -> dict[str, Array]:
    """The weights on the choices of those who have the most votes."""
    votes, data = one.bench.people.votes, one.bench.data
    raters, counts = (
        list(one.analysis.labels.raters.values()),
        np.bincount(votes.rater[votes.rater != NOBODY]),
    )
    enough = sorted(
        np.flatnonzero(counts >= MIN_SHARED).tolist(), key=lambda at: (-counts[at], raters[at].name)
    )[:_MOST_PEOPLE]
    return {
        raters[at].name: np.einsum(
            "usk->uk", votes.where(votes.rater == at).counts(data.units, data.choices)
        )
        for at in sorted(enough, key=lambda at: raters[at].name)
    }


def _annotator_pairs(analysis: Analysis) -> Iterator[Row]:
    for one in analysis.families:
        people = busiest_people(one)
        voted = {name: summed(votes) > 0 for name, votes in people.items()}
        for (name, votes), (other, theirs) in combinations(people.items(), 2):
            if (n := int(np.count_nonzero(voted[name] & voted[other]))) >= MIN_SHARED:
                yield one.row() | {
                    "annotator": name,
                    "other": other,
                    "n": n,
                    "kappa": estimate(one.bench.kappa_between(votes, theirs)),
                }


def _range(rows: list[Row]) -> str:
    lowest, highest = find_extremes(rows, "kappa", -1), find_extremes(rows, "kappa")
    if not lowest:
        return "Their labels vary too little, or come from too few prompts, to tell."
    low, high = lowest[0]["kappa"], highest[0]["kappa"]
    if low["value"] == high["value"]:
        return f"Between two people, kappa is {wording.with_interval(low)}."
    return (
        f"Between two people, on the items that both labelled, kappa runs from "
        f"{wording.figure(low['value'])} to {wording.figure(high['value'])}."
    )


ANNOTATOR_PAIRS = Finding(
    "annotator_pairs",
    "People against each other, two by two",
    f"Cohen's kappa among the {_MOST_PEOPLE} people with the most votes.",
    f"Two named annotators need {MIN_SHARED} items in common.",
    (Column("annotator", "Annotator"), Column("other", "With"), CRITERION, N, KAPPA),
    _annotator_pairs,
    _range,
    Grid(("annotator", "criterion"), "other", "kappa"),
)


def _taste(analysis: Analysis) -> Iterator[Row]:
    for one in analysis.families:
        for name, votes in busiest_people(one).items():
            for group in one.judge_groups:
                for rater, judge in group.judges:
                    table = np.einsum("uj,uk->ujk", judge.weights, votes)
                    if (n := int(has_weight(table).sum())) >= MIN_SHARED:
                        yield one.row(rater) | {
                            "annotator": name,
                            "item_set": group.name,
                            "n": n,
                            "kappa": estimate(one.bench.kappa(table, people=one.bench.people)),
                        }


def _closest(rows: list[Row]) -> str:
    """People labelled different items, so judges are compared for one person only."""
    annotator = max(rows, key=lambda row: row["n"])["annotator"]
    closest = find_extremes([row for row in rows if row["annotator"] == annotator], "kappa")
    if not closest:
        return "Their labels vary too little, or come from too few prompts, to tell."
    return (
        f"For {annotator}, the highest kappa is {wording.with_interval(closest[0]['kappa'])}, "
        f"with {wording.listed((row['judge'] for row in closest), 3)}."
    )


TASTE = Finding(
    "taste",
    "Whose taste does a judge share?",
    "Each judge's kappa with one person. Open a figure to make that person the reference. "
    "People may have labelled different items.",
    f"A named annotator needs {MIN_SHARED} items in common with a judge.",
    (Column("annotator", "Annotator"), JUDGE, CRITERION, N, KAPPA),
    _taste,
    _closest,
    Grid(("annotator", "criterion"), "judge", "kappa"),
    has_item_sets=True,
)
