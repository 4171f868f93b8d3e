"""Each generator's rate by a judge, corrected by people's labels on a random sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from analysis import wording
from analysis.context import Analysis, Slice
from analysis.estimates import Row, estimate, number
from analysis.findings.base import CRITERION, GENERATOR, JUDGE, Column, Finding, Intervals
from analysis.findings.leaderboard import RATE_OF, UNNAMED, describe_rate_unit
from analysis.stats.bench import Verdicts
from analysis.stats.data import divide
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Missing
from analysis.stats.rates import Responses
from studies.models import Rater
from studies.plurals import format_count
from studies.sampling import is_held_out


def _compute_judge_rows(
    criterion: Slice, responses: Responses, rater: Rater, scored: Verdicts
) -> Iterator[Row]:
    analysis, bench = criterion.analysis, criterion.bench
    judge = bench.everywhere(rater.pk)
    # Where people have labelled all that the judge has, there is nothing to correct.
    if bench.labelled[judge.asked].all():
        return
    inclusion = analysis.sampling_design.compute_inclusion(bench, responses, judge.asked)
    covered = judge.asked & ~inclusion.pending
    # Which prompts taught a judge depends on which were sampled. So among the items that
    # could have, it is heard only on the test split, which is fixed beforehand.
    cohort = analysis.sampling_design.get_cohorts(bench)
    unheard = np.isin(cohort, cohort[judge.asked & ~scored.asked]) & ~is_held_out(bench.data.prompt)
    corrected, trust = responses.corrected(
        judge, inclusion.probability, inclusion.sampled, unheard, covered
    )
    alone = responses.rate(bench.outcome, divide(inclusion.sampled, inclusion.probability, 0.0))
    sample_sizes = responses.count(inclusion.sampled)
    # A generator with a corrected rate has all its figures on the covered units.
    on_covered, on_all = (
        (responses.count(mask), responses.rate(judge.outcome, judge.valid * mask))
        for mask in (covered, judge.asked)
    )
    for index in np.flatnonzero(responses.count_prompts(judge.asked) >= MIN_PROMPTS).tolist():
        rate = estimate(corrected, index)
        if inclusion.is_generator_pending[index]:
            rate = estimate(Estimates.undefined(Missing.NOT_RANDOM))
        is_defined = rate["value"] is not None
        item_counts, judge_rates = on_covered if is_defined else on_all
        yield criterion.row(rater) | {
            "generator": analysis.model_name(responses.generators[index]) or UNNAMED,
            "judged": int(item_counts[index]),
            "n": int(sample_sizes[index]),
            "rate_of": describe_rate_unit(criterion),
            "judge_rate": estimate(judge_rates, index),
            "people_alone": estimate(alone, index) if is_defined else rate,
            "corrected": rate,
            "weight": number(trust[index]) if is_defined else None,
        }


def _compute_rows(analysis: Analysis) -> Iterator[Row]:
    if analysis.conventions.reference == "adjudicated":
        # Rulings are made where a judge disagreed, so they are no part of a random sample.
        analysis = replace(analysis, conventions=replace(analysis.conventions, reference="each"))
    for criterion in analysis.criteria:
        responses = Responses(criterion.bench)
        for rater, scored in criterion.judges():
            yield from _compute_judge_rows(criterion, responses, rater, scored)


def _describe_rate(row: Row) -> str:
    rate = row["corrected"]
    return (
        f"{row['generator']} about {wording.percent(rate['value'])} {row['rate_of']} "
        f"({wording.percent(rate['low'])} to {wording.percent(rate['high'])}) on "
        f"{format_count(row['judged'], 'item')}, where {row['judge']} alone says "
        f"{wording.percent(row['judge_rate']['value'])}"
    )


def _describe_corrected_rates(rows: list[Row]) -> str:
    usable = [row for row in rows if row["corrected"]["low"] is not None]
    if not usable:
        return (
            "No rate can be corrected yet: that needs people's labels on a random sample of "
            f"these items, from {MIN_PROMPTS} prompts or more. Draw one, or top it up, under "
            "Improve."
        )
    criterion = usable[0]["criterion"]
    by_judge: dict[str, list[Row]] = {}
    for row in usable:
        if row["criterion"] == criterion:
            by_judge.setdefault(row["judge"], []).append(row)
    # The judge is chosen for its coverage and then its weight, never for the rate that it gives.
    chosen = max(
        by_judge.values(),
        key=lambda own: [sum(row[key] for row in own) for key in ("judged", "weight")],
    )
    shown = sorted(chosen, key=lambda row: -row["corrected"]["value"])[:2]
    text = f"On {criterion}, people would give {'; and '.join(map(_describe_rate, shown))}."
    if len(chosen) > len(shown):
        text += f" The table has all {len(chosen)} generators."
    corrected = {row["generator"] for row in usable if row["criterion"] == criterion}
    if uncorrected := [
        row["generator"]
        for row in rows
        if row["criterion"] == criterion and row["generator"] not in corrected
    ]:
        text += f" Top up the random sample to correct {wording.listed(uncorrected, 4)}."
    return text


CORRECTED = Finding(
    "corrected",
    "What rate would people give?",
    "The judge's many labels, corrected by people's labels on a random sample (PPI++). It is "
    "right on average however poor the judge; a good judge makes it more precise than the "
    "sample alone. Each rate is for the items that the judge rated, without any pairs against a "
    "generator that the sample does not cover yet.",
    "Run a judge on all the items, and have people label a random part of them.",
    (
        GENERATOR,
        JUDGE,
        CRITERION,
        Column("judged", "Items", "count"),
        Column("n", "Labelled at random", "count"),
        RATE_OF,
        Column("judge_rate", "Judge alone", "share"),
        Column("people_alone", "Sample alone", "share"),
        Column("corrected", "Corrected", "share"),
        Column("weight", "Weight on the judge", "number"),
    ),
    _compute_rows,
    _describe_corrected_rates,
    Intervals(("generator", "judge", "criterion"), "corrected", ("judge_rate",), None),
)
