"""Judges against each other, simple rules and cost."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from django.db.models import Sum

from analysis import wording
from analysis.context import Analysis, Slice, name_item_sets
from analysis.estimates import Row, estimate
from analysis.findings.base import (
    CRITERION,
    DIFFERENCE,
    FLAG,
    JUDGE,
    KAPPA,
    TOO_EARLY,
    Column,
    Finding,
    Grid,
    Intervals,
    N,
    P,
    Scatter,
    flagged,
    flags_said,
    get_comparable_rows,
    p_of,
)
from analysis.stats import experiments
from analysis.stats.bench import Bench, Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.data import TIE, Array, Votes
from analysis.stats.item_sets import group_by_shared_units
from analysis.stats.jackknife import MIN_PROMPTS, Estimates
from analysis.stats.threads import in_parallel
from judging.models import Call
from judging.rules import RULES
from studies.plurals import format_count

_LARGE_OVERLAP = "Each two on the items that both rated"
_SMALL_OVERLAP = "Judges with little overlap, each two on the items that both rated"


def _compare(bench: Bench, two: tuple[Verdicts, Verdicts]) -> tuple[Estimates, int, Estimates]:
    difference, n = bench.kappa_difference(two[0].table, two[1].table)
    return difference, n, experiments.mutual_kappa(bench, *two)


def _name_pair_item_set(first: Array, second: Array, prompt: Array) -> str:
    """Keep two judges whose masks of units share little, as with a trial, apart from the others."""
    is_comparable = len(group_by_shared_units([first, second], prompt)) == 1
    return _LARGE_OVERLAP if is_comparable else _SMALL_OVERLAP


def _judge_pairs(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.families:
        pairs = list(combinations(one.judges(), 2))
        masks = {rater: judge.asked for rater, judge in one.judges()}
        has_item_sets = any(name_item_sets(masks).values())
        compared = in_parallel(partial(_compare, one.bench), [(a[1], b[1]) for a, b in pairs])
        for (first, second), (difference, n, mutual) in zip(pairs, compared, strict=True):
            if difference.value[0] < -1e-12:
                first, second = second, first
                difference = replace(
                    difference, value=-difference.value, low=-difference.high, high=-difference.low
                )
            item_set = _name_pair_item_set(masks[first[0]], masks[second[0]], one.bench.prompt)
            rows.append(
                one.row(first[0], second[0])
                | {
                    "other": second[0].name,
                    "item_set": item_set if has_item_sets else None,
                    "n": n,
                    "difference": estimate(difference),
                    "mutual_kappa": estimate(mutual),
                    "p": p_of(difference),
                }
            )
    family = analysis.judge_count * (analysis.judge_count - 1) // 2 * analysis.family_count
    return sorted(
        flagged(rows, family, "difference", "better", None),
        key=lambda row: (row["item_set"] == _SMALL_OVERLAP, -(row["difference"]["value"] or 0)),
    )


def _describe_judge_pairs(rows: list[Row]) -> str:
    tested = [row for row in rows if row["p_holm"] is not None]
    if not tested:
        return (
            "It is too early to tell which agrees more with people: that needs their labels on "
            f"items that both judges rated, from {MIN_PROMPTS} prompts."
        )
    text = "No judge clearly agrees more with people than another."
    if clear_count := sum(bool(row["flag"]) for row in tested):
        text = (
            f"In {clear_count:,} of {format_count(len(tested), 'comparison')}, one judge clearly "
            "agrees more with people than the other."
        )
    if untested_count := len(rows) - len(tested):
        text += f" Too few shared labels to test: {format_count(untested_count, 'comparison')}."
    return text


JUDGE_PAIRS = Finding(
    "judge_pairs",
    "Judges against each other",
    "The grid is each two judges' kappa with each other, where both gave a verdict. The "
    "table tests the difference in their kappa with people, on the items that both judged. "
    "Overlapping intervals are no such test.",
    "Run two judges on the same items.",
    (
        JUDGE,
        Column("other", "Against"),
        CRITERION,
        N,
        DIFFERENCE,
        P,
        FLAG,
        Column("mutual_kappa", "Kappa with each other", "figure"),
    ),
    _judge_pairs,
    _describe_judge_pairs,
    Grid(("judge", "criterion"), "other", "mutual_kappa"),
    has_item_sets=True,
)


def _rule_votes(analysis: Analysis, one: Slice) -> Iterator[tuple[str, Votes]]:
    data, lead = one.bench.data, one.family.length_lead
    if data.pairwise:
        yield "longer wins", Votes.of(np.arange(data.units), TIE - np.sign(lead))
    referenced = analysis.study.items.exclude(prompt__references=[]).select_related(
        "prompt", "a", "b"
    )
    units = defaultdict(list)
    if referenced.exists():
        for unit in np.flatnonzero(one.bench.labelled).tolist():
            units[data.item[unit]].append(unit)
    said: dict[str, list[tuple[int, int]]] = {"exact": [], "contains": []}
    for item in referenced.iterator(1000) if units else ():
        for unit in units.get(item.pk, ()):
            for rule, choices in said.items():
                if (
                    choice := RULES[rule](item, one.family.criteria[data.criterion[unit]], 0)
                ) is not None:
                    choices.append((unit, choice))
    names = {"exact": "exact match", "contains": "contains"}
    yield from (
        (names[rule], Votes.of(*np.array(choices).T)) for rule, choices in said.items() if choices
    )


def _baselines(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.families:
        for rule, votes in _rule_votes(analysis, one):
            table = one.bench.verdicts(votes).table
            for rater, judge in one.judges():
                difference, n = one.bench.kappa_difference(judge.table, table)
                own = estimate(one.bench.kappa(table * has_weight(judge.table)[:, None, None]))
                if n:
                    rows.append(
                        one.build_judge_row(rater)
                        | {
                            "rule": rule,
                            "n": n,
                            "rule_kappa": own,
                            "difference": estimate(difference),
                            "p": p_of(difference),
                        }
                    )
    return flagged(
        rows,
        analysis.judge_count * analysis.family_count,
        "difference",
        "beats a simple rule",
        "loses to a simple rule",
    )


BASELINES = Finding(
    "baselines",
    "Judges against simple rules",
    "A judge is worth its cost only if it beats a rule: the longer response wins, or where "
    "there are reference answers, one matches exactly or is contained.",
    "Run a judge on pairs, or on responses with reference answers, that people have labelled.",
    (
        JUDGE,
        Column("rule", "Rule"),
        CRITERION,
        N,
        Column("rule_kappa", "The rule’s kappa", "figure"),
        DIFFERENCE,
        P,
        FLAG,
    ),
    _baselines,
    flags_said("No judge is clearly better or worse than a simple rule."),
    Intervals(("judge", "rule", "criterion"), "difference"),
    has_item_sets=True,
)


def _cost(analysis: Analysis) -> Iterator[Row]:
    priced = {pk: judge for pk, judge in analysis.judges.items() if judge.price_in is not None}
    for one in analysis.families:
        judges = [(rater, judge) for rater, judge in one.judges() if rater.pk in priced]
        for group in one.group_judges(judges):
            for rater, judge in group.judges:
                calls = Call.objects.filter(judge=priced[rater.pk], repeat=0)
                verdicts = (
                    rater.labels.filter(repeat=0).values("item", "criterion").distinct().count()
                )
                dollars = round(
                    1000 * calls.aggregate(cost=Sum("cost", default=0))["cost"] / max(verdicts, 1),
                    6,
                )
                yield one.row(rater) | {
                    "item_set": group.name,
                    "n": int(has_weight(judge.table).sum()),
                    "dollars": dollars,
                    "kappa": estimate(one.bench.kappa(judge.table)),
                }


def _cheapest(rows: list[Row]) -> str:
    rows = get_comparable_rows([row for row in rows if row["kappa"]["low"] is not None])
    if not rows:
        return TOO_EARLY
    cheapest = min(rows, key=lambda row: (row["dollars"], -row["kappa"]["value"]))
    is_alone = sum(row["dollars"] == cheapest["dollars"] for row in rows) == 1 and len(rows) > 1
    return (
        f"{cheapest['judge']} costs {'least, ' if is_alone else ''}${cheapest['dollars']:,.2f} for "
        f"a thousand verdicts, at kappa {wording.with_interval(cheapest['kappa'])}."
    )


COST = Finding(
    "cost",
    "Agreement against cost",
    "A verdict is one item on one criterion, with both its orders, at the prices that you gave.",
    "Give a judge its prices, and run it here.",
    (JUDGE, CRITERION, Column("dollars", "$ per 1,000 verdicts", "number"), KAPPA, N),
    _cost,
    _cheapest,
    Scatter("judge", "dollars", "kappa"),
    has_item_sets=True,
)
