"""What sways each judge."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from analysis import wording
from analysis.context import Analysis, name_item_sets
from analysis.estimates import Row, estimate, figures
from analysis.findings.base import (
    CRITERION,
    FLAG,
    JUDGE,
    Column,
    Finding,
    Grid,
    Intervals,
    N,
    P,
    flagged,
    flags_said,
    p_of,
)
from analysis.stats import biases
from analysis.stats.data import NOBODY, divide
from analysis.stats.jackknife import MIN_PROMPTS, Jackknife
from analysis.stats.self_preference import estimate_self_preference
from judging import probes

_PEOPLE = Column("people", "People", "share")


def _named(result: object) -> Row:
    """A result's field `judge` is a figure, where the report's is a name."""
    return {"own" if name == "judge" else name: one for name, one in figures(result).items()}


def _position(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.comparisons:
        item_sets = name_item_sets({rater: judge.asked for rater, judge in one.judges()})
        for rater, judge in one.judges():
            result = biases.position(one.bench, judge)
            if result.n:
                row = one.row(rater) | {"item_set": item_sets[rater], "p": p_of(result.net)}
                rows.append(row | _named(result))
    return flagged(rows, analysis.judge_count, "net", "favours the first", "favours the second")


POSITION = Finding(
    "position_bias",
    "Position",
    "How much more often the response shown first is picked than the second, less the same "
    "for people on the same pairs. Where their sides were not recorded, nothing is taken off. "
    "Asking in both orders cancels most of this.",
    "Run a judge on pairs in both orders.",
    (
        JUDGE,
        N,
        Column("own", "Judge’s lean", "points"),
        Column("people", "People’s lean", "points"),
        Column("net", "Net lean to the first", "points"),
        P,
        FLAG,
        Column("inconsistent", "Changes with the order", "share"),
    ),
    _position,
    flags_said("No judge clearly favours a position."),
    Intervals(("judge",), "net"),
    has_item_sets=True,
)


def _length(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.comparisons:
        for rater, judge in one.judges():
            others = [theirs for other, theirs in one.judges() if other != rater]
            result = biases.favour(one.bench, judge, np.sign(one.family.length_lead), others)
            if result.n:
                rows.append(
                    one.build_judge_row(rater) | _named(result) | {"p": p_of(result.excess)}
                )
    return flagged(
        rows,
        analysis.judge_count,
        "excess",
        "favours length more than people",
        "favours length less than people",
    )


_FAVOUR = (
    JUDGE,
    N,
    Column("own", "Judge’s rate", "share"),
    _PEOPLE,
    Column("excess", "Judge less people", "points"),
    Column("beyond_others", "Beyond other judges", "points"),
    P,
    FLAG,
)
LENGTH = Finding(
    "length_bias",
    "Length",
    "The win rate of the longer response by the judge, less that by people. It is an "
    "association: the longer response may differ in other ways too.",
    "Run a judge on labelled pairs whose responses differ in length.",
    _FAVOUR,
    _length,
    flags_said("No judge clearly likes length more, or less, than people do."),
    Intervals(("judge",), "excess", ("beyond_others",)),
    has_item_sets=True,
)


def _self_preference(analysis: Analysis) -> list[Row]:
    rows = []
    panels = {pk for pk, asked in analysis.judges.items() if asked.members}
    for one in analysis.comparisons:
        data = one.bench.data
        related = {rater: analysis.find_related_generators(rater) for rater, _ in one.judges()}
        for rater, judge in one.judges():
            is_a_own, is_b_own = np.isin([data.model_a, data.model_b], list(related[rater]))
            is_named = np.minimum(data.model_a, data.model_b) != NOBODY
            sign = np.where(is_named, is_a_own.astype(int) - is_b_own, 0)
            raw = biases.favour(one.bench, judge, sign, [])
            if not raw.n:
                continue
            unrelated = [
                theirs
                for other, theirs in one.judges()
                if not related[rater] & related[other] and other.pk not in panels
            ]
            result = estimate_self_preference(one.bench, judge, sign, unrelated)
            p = p_of(result.net)
            # A taste that unrelated judges share is no self-preference, so both tests must pass.
            if not (result.net.missing[0] or result.beyond_others.missing[0]):
                same_direction = result.net.value[0] * result.beyond_others.value[0] > 0
                p = max(p, p_of(result.beyond_others)) if same_direction else 1.0
            rows.append(one.build_judge_row(rater) | _named(raw) | figures(result) | {"p": p})
    return flagged(
        rows, analysis.judge_count, "net", "favours its own model", "is hard on its own model"
    )


SELF_PREFERENCE = Finding(
    "self_preference",
    "Self-preference",
    "The win rate of the judge's own model or family, less that by people. A noisy judge pulls "
    "every rate towards 50% and a sharp one pushes it away, so the net figure takes off what that "
    "alone predicts. A judge is flagged on the net figure, and only if it also goes beyond any "
    "unrelated judges. The p-value also allows for the number of judges tested.",
    "A judge's model, or one of its family, has to be among the generators.",
    (*_FAVOUR[:5], Column("net", "Net of attenuation", "points"), *_FAVOUR[5:]),
    _self_preference,
    flags_said("No judge clearly favours its own model."),
    Intervals(("judge",), "net", ("excess", "beyond_others")),
    has_item_sets=True,
)


def _leniency(analysis: Analysis) -> list[Row]:
    graded = [one for one in analysis.families if not one.bench.data.pairwise]
    found = (
        (one.build_judge_row(rater), biases.leniency(one.bench, judge))
        for one in graded
        for rater, judge in one.judges()
    )
    rows = (row | figures(result) | {"p": p_of(result.delta)} for row, result in found if result.n)
    family = analysis.judge_count * sum(not one.compares for one in analysis.study.criteria.all())
    return flagged(rows, family, "delta", "lenient", "tough")


LENIENCY = Finding(
    "leniency",
    "Lenient or tough",
    "A judge is lenient if it clearly passes more responses than people do, and tough if fewer. "
    "The first grade is the pass; on a scale, the rate is the mean score as a share of the scale. "
    "Two more figures model the judge as following the criterion some of the time, and otherwise "
    "guessing.",
    "Run a judge on single responses that people have graded.",
    (
        JUDGE,
        CRITERION,
        N,
        Column("precision", "Precision", "share"),
        Column("recall", "Recall", "share"),
        Column("follows_criteria", "Follows the criterion", "figure"),
        Column("passes_otherwise", "Passes otherwise", "share"),
        Column("delta", "Judge less people", "points"),
        P,
        FLAG,
    ),
    _leniency,
    flags_said("No judge is clearly lenient or tough."),
    Intervals(("judge", "criterion"), "delta"),
    has_item_sets=True,
)


def _decisiveness(analysis: Analysis) -> list[Row]:
    found = (
        (one.build_judge_row(rater), biases.decisiveness(one.bench, judge))
        for one in analysis.comparisons
        for rater, judge in one.judges()
    )
    rows = (row | figures(result) | {"p": p_of(result.net)} for row, result in found if result.n)
    return flagged(
        rows, analysis.judge_count, "net", "sees differences where people see none", None
    )


DECISIVENESS = Finding(
    "decisiveness",
    "Decisive where people see no difference",
    "How often the judge names one winner in both orders. A few votes split by chance, so "
    "the net figure compares it with one held-out person, on pairs that the other people "
    "split.",
    "It needs pairs on which two or more people tie or split, judged in both orders.",
    (
        JUDGE,
        N,
        Column("where_split", "Where people split", "share"),
        Column("where_unanimous", "Where unanimous", "share"),
        Column("judge_where_others_split", "Where the others split", "share"),
        Column("held_out_person", "A held-out person there", "share"),
        Column("net", "Net", "points"),
        P,
        FLAG,
    ),
    _decisiveness,
    flags_said(
        "No judge is clearly more decisive than a person.",
        f"It is too early to tell: that needs split pairs with three votes, "
        f"from {MIN_PROMPTS} prompts.",
    ),
    Intervals(("judge",), "where_split", ("where_unanimous",), None),
    has_item_sets=True,
)


def _probes(analysis: Analysis) -> Iterator[Row]:
    groups = defaultdict(list)
    for outcome in probes.outcomes(analysis.study):
        groups[outcome.rater_id, outcome.kind].append((outcome.cluster, outcome.passed))
    raters = analysis.labels.raters
    for (pk, kind), found in sorted(
        groups.items(),
        key=lambda group: (list(probes.PROBES).index(group[0][1]), raters[group[0][0]].name),
    ):
        cluster, passed = map(np.array, zip(*found, strict=True))
        prompts = Jackknife.of(
            np.zeros((1, len(found)), int), np.unique(cluster, return_inverse=True)[1], 1
        )
        share = prompts.spread(
            divide(prompts.stack(passed), prompts.stack(np.ones(len(found))))
        ).proportion()
        yield {
            "judge": raters[pk].name,
            "simulated": raters[pk].simulated,
            "probe": probes.PROBES[kind],
            "n": len(found),
            "passed": estimate(share),
        }


def _worst_probe(rows: list[Row]) -> str:
    failures = [row for row in rows if row["passed"]["value"] < 1]
    if not failures:
        return "Every judge passed every probe that it was given."
    worst = min(failures, key=lambda row: (row["passed"]["low"] is None, row["passed"]["value"]))
    failure_count = round(worst["n"] * (1 - worst["passed"]["value"]))
    return f"{worst['judge']} failed {failure_count:,} of {worst['n']:,} on “{worst['probe']}”."


PROBES = Finding(
    "probes",
    "Probes with known answers",
    "The share of made-up items on which the judge gave the answer that anyone would. "
    "Filters do not apply to them.",
    "Start a run, and tick the probes.",
    (Column("probe", "Probe"), JUDGE, N, Column("passed", "Passed", "share")),
    _probes,
    _worst_probe,
    Grid(("probe",), "judge", "passed"),
    is_filtered=False,
)


def _saturated(analysis: Analysis) -> list[Row]:
    cells = [
        row
        for row in analysis.cells["agreement"]
        if row["task"] and row["criterion"] and row["saturated"]
    ]
    return list(
        {
            (row["task"], row["criterion"]): {
                key: row[key] for key in ("task", "criterion", "n", "simulated")
            }
            for row in sorted(cells, key=lambda row: row["n"])
        }.values()
    )


SATURATED = Finding(
    "saturated",
    "Saturated tasks",
    "Nine in ten of people's votes here are ties, share one grade or favour one generator. "
    "Agreeing is then too easy to mean much.",
    "No task is saturated.",
    (Column("task", "Task"), CRITERION, N),
    _saturated,
    lambda rows: f"Saturated: {wording.listed(row['task'] for row in rows)}.",
)
