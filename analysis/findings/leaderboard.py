"""Generators, as people and each judge rank them."""

from collections.abc import Iterator

import numpy as np

from analysis import wording
from analysis.context import Analysis, Slice, name_item_sets
from analysis.estimates import Row, estimate
from analysis.findings.base import (
    CRITERION,
    FLAG,
    GENERATOR,
    JUDGE,
    LEVEL,
    TOO_EARLY,
    Column,
    Finding,
    Grid,
    Intervals,
    N,
    get_comparable_rows,
)
from analysis.stats import ranking
from analysis.stats.bench import Bench
from analysis.stats.data import DUST, NOBODY, Array
from analysis.stats.rates import Responses
from studies.models import Rater
from studies.plurals import format_count

PEOPLE, UNNAMED = "People", "all responses"
CLEARLY_FIRST = "clearly first"
_RATE = (
    "A rate is the share of pairs won, with a tie as half; the share given the first grade; or "
    "the mean score as a share of the scale."
)


RATE_OF = Column("rate_of", "Rate of")


def describe_rate_unit(one: Slice) -> str:
    data, criterion = one.bench.data, one.family.criteria[0]
    return (
        "wins"
        if data.pairwise
        else "of the scale"
        if data.scale
        else f"“{criterion.categories[0]}”"
    )


def _fit_strengths(
    bench: Bench, responses: Responses, outcome: Array, weight: Array
) -> list[ranking.Strengths]:
    data, unit = bench.data, responses.units[weight[responses.units] > DUST]
    if not data.pairwise or not len(unit):
        return []
    a, b = (
        np.searchsorted(responses.generators, models[unit])
        for models in (data.model_a, data.model_b)
    )
    return ranking.bradley_terry(bench.prompt[unit], a, b, outcome[unit], weight[unit])


def _build_strength_columns(groups: list[ranking.Strengths]) -> dict[int, Row]:
    return {
        int(member): {
            "strength": estimate(group.estimates, at),
            "note": ", ".join(
                [f"group {count}"] * (len(groups) > 1) + ["regularised"] * group.regularised
            )
            or None,
        }
        for count, group in enumerate(groups, 1)
        for at, member in enumerate(group.generators)
    }


def _find_clear_leader(
    responses: Responses, outcome: Array, weight: Array, rates: Array
) -> int | None:
    """For single responses: the index of the generator that beats each other rated one on their
    shared prompts, if there is one."""
    rated = np.flatnonzero(~np.isnan(rates) & (responses.generators != NOBODY))
    if len(rated) < 2:
        return None
    leader = int(rated[rates[rated].argmax()])
    leads, others = responses.estimate_rate_leads(outcome, weight, leader), rated[rated != leader]
    assert leads.p is not None
    return leader if ((leads.value[others] > 0) & (leads.p[others] < LEVEL)).all() else None


def _compute_rater_rows(one: Slice, responses: Responses, rater: Rater | None) -> Iterator[Row]:
    """The rows of one judge, or with no `rater` those of people."""
    bench = one.bench
    judge = bench.everywhere(rater.pk) if rater else None
    outcome, weight = (
        (judge.outcome, judge.valid) if judge else (bench.outcome, bench.labelled * 1.0)
    )
    rates, counts = responses.rate(outcome, weight), responses.count(weight > DUST)
    groups = _fit_strengths(bench, responses, outcome, weight)
    strengths = _build_strength_columns(groups)
    # A generator with too few prompts for an interval is ranked last, and cannot block a winner.
    is_sparse = (counts > 0) & np.isnan(rates.low)
    scores = np.where(is_sparse, rates.value - 2, rates.value)
    if is_sparse.any():
        weight = weight * ~responses.find_units(is_sparse)
        groups = _fit_strengths(bench, responses, outcome, weight)
    if bench.data.pairwise:
        leader = groups[0].clear_leader if len(groups) == 1 else None
    else:
        rate_values = np.where(is_sparse, np.nan, rates.value)
        leader = _find_clear_leader(responses, outcome, weight, rate_values)
    delta = responses.delta(bench.judges[rater.pk]) if rater else None
    invalid = responses.count(judge.weights[:, -1] > DUST) if judge else 0 * counts
    for index in np.flatnonzero(counts).tolist():
        row = (one.row(rater) if rater else one.row() | {"judge": None}) | {
            "rater": rater.name if rater else PEOPLE,
            "generator": one.analysis.model_name(responses.generators[index]) or UNNAMED,
            "rank": 1 + int((scores > scores[index] + DUST).sum()),
            "n": int(counts[index]),
            "invalid": int(invalid[index]),
            "rate_of": describe_rate_unit(one),
            "rate": estimate(rates, index),
            "delta": estimate(delta, index),
            "strength": estimate(None),
            "note": None,
            "flag": CLEARLY_FIRST if index == leader else None,
            **strengths.get(index, {}),
        }
        # Strength allows for the opponents and the rate does not. A winner leads on both.
        yield row if row["rank"] == 1 else row | {"flag": None}


def _name_item_sets(one: Slice, responses: Responses) -> dict[Rater | None, str | None]:
    masks: dict[Rater | None, Array] = {None: one.bench.labelled}
    masks |= {rater: one.bench.everywhere(rater.pk).asked for rater, _ in one.judges()}
    return name_item_sets({rater: mask[responses.units] for rater, mask in masks.items()})


def _leaderboard(analysis: Analysis) -> Iterator[Row]:
    for one in analysis.criteria:
        responses, order = Responses(one.bench), dict[str, int]()
        for rater, item_set in _name_item_sets(one, responses).items():
            rows = list(_compute_rater_rows(one, responses, rater))
            # Generators that no earlier rater rated follow the others.
            order = {row["generator"]: len(order) + row["rank"] for row in rows} | order
            rows.sort(key=lambda row: (order[row["generator"]], row["generator"]))
            yield from (row | {"item_set": item_set} for row in rows)


def _describe_rate(row: Row) -> str:
    rate = row["rate"]
    return (
        f"{wording.percent(rate['value'])} {row['rate_of']} ({wording.percent(rate['low'])} to "
        f"{wording.percent(rate['high'])})"
    )


def _describe_ranking(rows: list[Row]) -> str:
    """`rows` are one rater's, each with an interval."""
    rater = rows[0]["judge"] or "people"
    if len(rows) == 1:
        return f"by {rater}, the rate of {rows[0]['generator']} is {_describe_rate(rows[0])}."
    best_rank = min(row["rank"] for row in rows)
    top = [row for row in rows if row["rank"] == best_rank]
    if len(top) > 1:
        names = wording.listed((row["generator"] for row in top), 4)
        rate = wording.percent(top[0]["rate"]["value"])
        return f"by {rater}, {names} tie, with {rate} {top[0]['rate_of']}."
    if top[0]["flag"]:
        return f"by {rater}, {top[0]['generator']} comes first, with {_describe_rate(top[0])}."
    return (
        f"by {rater}, no generator is clearly ahead of all the others; {top[0]['generator']} has "
        f"{_describe_rate(top[0])}."
    )


def _describe_consensus(rows: list[Row], others: list[list[Row]]) -> str:
    """Count the judges that rated the same generators and put the same one on top."""
    winners = [row["generator"] for row in rows if row["flag"]]
    generators = {row["generator"] for row in rows}
    peers = [own for own in others if {row["generator"] for row in own} == generators]
    if not winners or not peers:
        return ""
    count = sum([row["generator"] for row in own if row["rank"] == 1] == winners for own in peers)
    judges = "Other judges" if rows[0]["judge"] else "Judges"
    return f"{judges} that also give it the highest rate: {count:,} of {len(peers):,}."


def _leader(rows: list[Row]) -> str:
    usable = [row for row in rows if row["rate"]["low"] is not None]
    if not usable:
        return TOO_EARLY
    criterion = usable[0]["criterion"]
    by_rater: dict[str | None, list[Row]] = {}
    for row in usable:
        if row["criterion"] == criterion:
            by_rater.setdefault(row["judge"], []).append(row)
    # People speak first. Without them, the judge that rated the most items does.
    first, *others = sorted(
        by_rater.values(),
        key=lambda own: (
            own[0]["judge"] is not None,
            -sum(row["n"] + row["invalid"] for row in own),
        ),
    )
    rated = {row["generator"] for row in first} | {UNNAMED}
    unrated = [
        row["generator"]
        for row in rows
        if row["criterion"] == criterion and row["generator"] not in rated
    ]
    if not unrated:
        sentences = [
            f"On {criterion}, {_describe_ranking(first)}",
            _describe_consensus(first, others),
        ]
        return " ".join(filter(None, sentences))
    scope = f" among {wording.listed((row['generator'] for row in first), 4)}" if first[1:] else ""
    rater = first[0]["judge"] or "people"
    return (
        f"On {criterion}{scope}, {_describe_ranking(first)} There are too few labels by {rater} "
        f"to compare {wording.listed(unrated, 4)}."
    )


_NO_MODELS = "Name the model that wrote each response, and get some labels."
LEADERBOARD = Finding(
    "leaderboard",
    "Generators, by people and by each judge",
    f"{_RATE} Invalid replies are left out. Strength is Bradley–Terry's, in log odds, which "
    "allows for whom each one met; it is regularised if someone is undefeated, and groups "
    "that never met cannot be compared. The delta is the judge's rate less people's on "
    "shared items. Raters who rated different items are shown apart.",
    _NO_MODELS,
    (
        GENERATOR,
        Column("rater", "By"),
        CRITERION,
        Column("rank", "Rank", "count"),
        N,
        Column("invalid", "Invalid", "count"),
        RATE_OF,
        Column("rate", "Rate", "share"),
        Column("strength", "Strength", "figure"),
        Column("delta", "Delta", "points"),
        Column("note", "Note"),
        FLAG,
    ),
    _leaderboard,
    _leader,
    Grid(("generator", "criterion"), "rater", "rate"),
    has_item_sets=True,
)


def _rankings(analysis: Analysis) -> Iterator[Row]:
    for one in analysis.criteria:
        bench, responses = one.bench, Responses(one.bench)
        judges = [(group, *pair) for group in one.judge_groups for pair in group.judges]
        for group, rater, judge in judges:
            weight = (judge.valid * bench.labelled)[responses.unit]
            keep = (weight > DUST) & (responses.generator != NOBODY)
            columns = (
                bench.prompt[responses.unit],
                responses.generator,
                responses.of(judge.outcome),
                responses.of(bench.outcome),
                weight,
            )
            if len(np.unique(responses.generator[keep])) >= ranking.MIN_GENERATORS:
                rho, tau = ranking.rank_correlations(*(column[keep] for column in columns))
                delta = responses.delta(judge)
                worst = int(np.nanargmax(np.abs(delta.value).round(10)))
                yield one.row(rater) | {
                    "item_set": group.name,
                    "n": len(np.unique(responses.unit[keep])),
                    "spearman": estimate(rho),
                    "kendall": estimate(tau),
                    "generator": analysis.model_name(responses.generators[worst]),
                    "delta": estimate(delta, worst),
                }


def _same_order(rows: list[Row]) -> str:
    rows = get_comparable_rows([row for row in rows if row["delta"]["low"] is not None])
    if not rows:
        return TOO_EARLY
    same_count = sum(row["spearman"]["value"] == 1 for row in rows)
    text = (
        f"On {rows[0]['criterion']}, the order is the same as people's for {same_count:,} of "
        f"{format_count(len(rows), 'judge')}."
    )
    worst = max(rows, key=lambda row: abs(row["delta"]["value"]))
    value, low, high = (wording.points(worst["delta"][end]) for end in ("value", "low", "high"))
    if worst["delta"]["value"]:
        text += (
            f" The largest delta is {worst['judge']}'s on {worst['generator']}: {value} points "
            f"({low} to {high})."
        )
    return text


RANKINGS = Finding(
    "rankings",
    "Does a judge rank them as people do?",
    "Rank correlations of the rates on shared items. A perfect ranking can hide large "
    "errors, so the largest delta is beside it.",
    "It needs four generators that both people and a judge have rated.",
    (
        JUDGE,
        CRITERION,
        Column("spearman", "Spearman", "figure"),
        Column("kendall", "Kendall", "figure"),
        Column("generator", "Most misjudged"),
        Column("delta", "Its delta", "points"),
        N,
    ),
    _rankings,
    _same_order,
    Intervals(("judge", "criterion"), "spearman", (), None),
    has_item_sets=True,
)
