"""How one model's verdicts change with the way it is asked: mode, order, repeats and wording."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from analysis import wording
from analysis.context import Analysis, Judges, Slice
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
    Intervals,
    N,
    P,
    find_extremes,
    flagged,
    flags_said,
    p_of,
)
from analysis.stats import biases, experiments
from analysis.stats.bench import Verdicts
from analysis.stats.comparison import has_weight
from studies.models import Rater


def _by_model(analysis: Analysis, one: Slice) -> dict[str, Judges]:
    groups: dict[str, Judges] = defaultdict(list)
    for rater, judge in one.judges():
        groups[analysis.model_name_of(rater)].append((rater, judge))
    return groups


def _repeat_kappa(one: Slice, judge: Verdicts) -> Row:
    return estimate(
        one.bench.kappa_between(*experiments.two_runs(one.bench, judge)),
        0,
        "It has been run only once.",
    )


def _modes(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.comparisons:
        for judges in _by_model(analysis, one).values():
            for (rater, paired), (scorer, scoring) in product(judges, repeat=2):
                if scorer.pk in analysis.scorers and rater.pk not in analysis.scorers:
                    difference, n = one.bench.kappa_difference(paired.table, scoring.table)
                    shared = paired.asked & scoring.asked
                    by_mode = {
                        "paired": one.bench.restrict(paired, shared),
                        "scoring": one.bench.restrict(scoring, shared),
                    }
                    rows.append(
                        one.row(rater, scorer)
                        | {
                            "other": scorer.name,
                            "n": n,
                            "difference": estimate(difference),
                            "p": p_of(difference),
                        }
                        | {
                            f"{mode}_ties": estimate(experiments.tie_rate(one.bench, judge))
                            for mode, judge in by_mode.items()
                        }
                        | {
                            f"{mode}_consistency": _repeat_kappa(one, judge)
                            for mode, judge in by_mode.items()
                        }
                    )
    return flagged(
        rows, analysis.tests_in(rows), "difference", "better than scoring", "worse than scoring"
    )


MODES = Finding(
    "modes",
    "Compare two, or score each alone?",
    "The paired judge's kappa less that of the same model scoring, on shared items. Coarse "
    "scores make ties. Consistency is the kappa between two runs.",
    "Run one model both in pairwise mode and in score mode.",
    (
        Column("judge", "Paired"),
        Column("other", "Scoring"),
        CRITERION,
        N,
        DIFFERENCE,
        P,
        FLAG,
        *(Column(f"{mode}_ties", f"Ties, {mode}", "share") for mode in ("paired", "scoring")),
        *(
            Column(f"{mode}_consistency", f"Consistency, {mode}", "figure")
            for mode in ("paired", "scoring")
        ),
    ),
    _modes,
    flags_said("Neither way is clearly better."),
    Intervals(("judge", "other"), "difference"),
)


def _consistency(analysis: Analysis) -> Iterator[Row]:
    for one in analysis.families:
        for group in one.group_judges(list(one.judges()), lambda judge: judge.asked):
            for rater, judge in group.judges:
                is_pairwise = one.bench.data.pairwise
                flips = biases.estimate_order_flips(one.bench, judge) if is_pairwise else None
                row = {"repeat_kappa": _repeat_kappa(one, judge), "order_flips": estimate(flips)}
                if any(figure["value"] is not None for figure in row.values()):
                    count = int(judge.asked.sum())
                    yield one.row(rater) | {"item_set": group.name, "n": count} | row


def _least_steady(rows: list[Row]) -> str:
    sentences = []
    if most_flips := find_extremes(rows, "order_flips"):
        rate = most_flips[0]["order_flips"]["value"]
        judges = wording.listed((row["judge"] for row in most_flips), 3)
        sentences.append(
            f"Verdicts change with the order on up to {wording.percent(rate)} of pairs ({judges})."
            if rate
            else f"No verdict of {judges} changes with the order."
        )
    if least_stable := find_extremes(rows, "repeat_kappa", -1):
        sentences.append(
            "The lowest kappa between two runs is "
            f"{wording.with_interval(least_stable[0]['repeat_kappa'])}, for "
            f"{wording.listed((row['judge'] for row in least_stable), 3)}."
        )
    return " ".join(sentences) or TOO_EARLY


CONSISTENCY = Finding(
    "consistency",
    "Does a judge agree with itself?",
    "These are two things: giving the same verdict when asked again, and giving it when the "
    "responses change places.",
    "Run a judge in both orders, or with two repeats.",
    (
        JUDGE,
        CRITERION,
        Column("order_flips", "Changes with the order", "share"),
        Column("repeat_kappa", "Kappa between two runs", "figure"),
        N,
    ),
    _consistency,
    _least_steady,
    Intervals(("judge", "criterion"), "order_flips"),
    has_item_sets=True,
)


def _wordings(analysis: Analysis) -> list[Row]:
    def length(rater: Rater) -> int | None:
        judge = analysis.judges.get(rater.pk)
        return len(judge.template) + sum(map(len, judge.advice.values())) if judge else None

    rows = []
    for one, scoring in product(analysis.families, (False, True)):
        # A trial must not be the base that every other wording is compared with.
        well_covered = {rater for rater, _ in one.well_covered()}
        for judges in _by_model(analysis, one).values():
            alike = sorted(
                (pair for pair in judges if (pair[0].pk in analysis.scorers) == scoring),
                key=lambda pair: (
                    pair[0] not in well_covered,
                    length(pair[0]) or 0,
                    len(pair[0].name),
                ),
            )
            for rater, judge in alike[1:]:
                (first, base) = alike[0]
                difference, n = one.bench.kappa_difference(judge.table, base.table)
                flips, excess = experiments.wording_flips(one.bench, judge, base)
                rows.append(
                    one.row(rater, first)
                    | {
                        "other": first.name,
                        "characters": length(rater),
                        "n": n,
                        "kappa": estimate(
                            one.bench.kappa(judge.table * has_weight(base.table)[:, None, None])
                        ),
                    }
                    | {
                        "difference": estimate(difference),
                        "p": p_of(difference),
                        "flips": estimate(flips),
                    }
                    | {"excess_flips": estimate(excess, 0, "It needs a run with two repeats.")}
                )
    return flagged(
        rows,
        analysis.tests_in(rows),
        "difference",
        "gains from its wording",
        "loses by its wording",
    )


WORDINGS = Finding(
    "wordings",
    "Does the prompt's wording matter?",
    "Each judge against the same model's shortest prompt, or among imported judges the one "
    "with the shortest name. Some verdicts flip on a plain repeat too, so that rate is taken "
    "off.",
    "Run one model with several prompts. “All three” built-in prompts set that up.",
    (
        JUDGE,
        Column("other", "Against"),
        CRITERION,
        Column("characters", "Template length", "count"),
        N,
        KAPPA,
        DIFFERENCE,
        P,
        FLAG,
        Column("flips", "Verdicts that flip", "share"),
        Column("excess_flips", "Beyond repeats", "points"),
    ),
    _wordings,
    flags_said("No wording is clearly better or worse than the plainest."),
    Intervals(("judge", "criterion"), "difference"),
)
