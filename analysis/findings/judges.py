"""Each judge's agreement with people, and which judge agrees most."""

from collections.abc import Iterator, Sequence
from math import comb

import numpy as np

from analysis import wording
from analysis.cell_rows import build_figures
from analysis.context import Analysis, JudgeGroup, Slice
from analysis.estimates import Row
from analysis.findings.base import (
    CRITERION,
    FLAG,
    JUDGE,
    KAPPA,
    LEVEL,
    Column,
    Finding,
    Intervals,
    N,
    Panel,
    get_comparable_rows,
    p_of,
    split_by_item_set,
)
from analysis.stats.agreement import judge_agreement
from analysis.stats.bench import Verdicts
from analysis.stats.comparison import has_weight
from analysis.stats.generators import Generators
from analysis.stats.jackknife import MIN_PROMPTS, holm
from analysis.stats.threads import in_parallel
from studies.plurals import format_count

BEHIND = "clearly behind the first"
_FIGURE_KEYS = (
    *("n", "prompts", "percent"),
    *("ceiling_n", "kappa_on_ceiling_items", "ceiling"),
    *("baseline_n", "kappa_on_baseline_items", "baseline_kappa"),
)


def _get_figures(cell: Row, family: Slice, judge: Verdicts) -> Row:
    criterion_indexes = np.unique(family.bench.data.criterion[has_weight(judge.table)])
    return {
        "kappa": cell["cohen_kappa"],
        **{key: cell[key] for key in _FIGURE_KEYS},
        "criteria": [family.family.criteria[index].name for index in criterion_indexes],
    }


def _get_pooled_cells(agreement: list[Row], family: Slice) -> dict[str, Row]:
    scope = (None, family.criterion and family.criterion.name)
    return {row["judge"]: row for row in agreement if (row["task"], row["criterion"]) == scope}


def _compute_shared_cells(family: Slice, group: JudgeGroup) -> dict[str, Row]:
    people = family.bench.chosen
    baseline, pooled_scope = Generators(people).stronger_generator(), people.scopes.count - 1

    def compute_cell(judge: Verdicts) -> Row:
        agreement = judge_agreement(
            judge.comparison, judge.votes, baseline, with_annotator_variance=False
        )
        return build_figures(agreement, pooled_scope)

    judges = {rater.name: judge for rater, judge in group.judges}
    return dict(zip(judges, in_parallel(compute_cell, judges.values()), strict=True))


def find_clearly_behind(p_values: Sequence[float]) -> list[bool]:
    """Return which judges are clearly behind the first, from their paired tests against it.

    That the first beats all the others needs no correction (Hung and Fithian 2019). Any weaker
    claim is corrected by Holm's method over every pair of judges, since the data chose the first.
    """
    if all(p_value < LEVEL for p_value in p_values):
        return [True] * len(p_values)
    pair_count = comb(len(p_values) + 1, 2)
    return [bool(p_value < LEVEL) for p_value in holm(np.array(p_values, float), pair_count)]


def _compute_group_rows(family: Slice, group: JudgeGroup) -> Iterator[Row]:
    """Yield a row for each judge of `group`, best first."""
    own_cells = _get_pooled_cells(family.analysis.cells["agreement"], family)
    cells = _compute_shared_cells(family, group) if group.is_restricted else own_cells
    judges = sorted(group.judges, key=lambda pair: wording.get_kappa_order(cells[pair[0].name]))
    best = judges[0][1]
    p_values = [
        p_of(family.bench.kappa_difference(best.table, judge.table)[0]) for _, judge in judges[1:]
    ]
    for (rater, judge), is_behind in zip(
        judges, [False, *find_clearly_behind(p_values)], strict=True
    ):
        own_cell = own_cells[rater.name]
        yield {
            **{key: own_cell[key] for key in ("criterion", "judge", "simulated", "reference")},
            **_get_figures(own_cell, family, family.bench.judges[rater.pk]),
            "verdict": own_cell["verdict"],
            "flag": BEHIND if is_behind else None,
            "item_set": group.name,
            "shared": _get_figures(cells[rater.name], family, judge)
            if group.is_restricted
            else None,
        }


def _compute_rows(analysis: Analysis) -> Iterator[Row]:
    for family in analysis.families:
        for group in family.judge_groups:
            yield from _compute_group_rows(family, group)


def apply_shared_figures(rows: list[Row]) -> list[Row]:
    """Replace each judge's figures with those on its item set, for showing judges together."""
    return [row | (row.get("shared") or {}) for row in rows]


def get_ranked_rows(rows: list[Row]) -> list[Row]:
    """Return the judges that can be ranked with the best-covered one, best first."""
    return get_comparable_rows(
        [row for row in rows if row["prompts"] >= MIN_PROMPTS and row["kappa"]["value"] is not None]
    )


def _describe_evidence(row: Row) -> str:
    shared = "shared " if row["shared"] else ""
    if (criterion_count := len(row["criteria"])) > 1:
        return f"{format_count(row['n'], f'{shared}comparison')} over {criterion_count} criteria"
    return format_count(row["n"], f"{shared}item")


def _describe_lead(ranked: list[Row], scope: str) -> str:
    best = ranked[0]
    reference = "the gold labels" if best["reference"] == "gold" else "people"
    kappa = f"kappa {wording.with_interval(best['kappa'])}{scope}, from {_describe_evidence(best)}"
    if len(ranked) == 1:
        return f"{best['judge']} agrees with {reference} at {kappa}."
    tied = [row["judge"] for row in ranked if row["kappa"]["value"] == best["kappa"]["value"]]
    if len(tied) > 1:
        return (
            f"Of {len(ranked)} judges, {wording.listed(tied)} tie for the highest agreement with "
            f"{reference}: {kappa}."
        )
    if rivals := [row["judge"] for row in ranked[1:] if not row["flag"]]:
        return (
            f"Of {len(ranked)} judges, {best['judge']} has the highest agreement with {reference}: "
            f"{kappa}. It is not clearly ahead of {wording.listed(rivals, 4)}."
        )
    return f"Of {len(ranked)} judges, {best['judge']} agrees most with {reference}: {kappa}."


def describe_best_judge(rows: list[Row], details: Sequence[str] = ()) -> str:
    """`rows` are not empty, and have been through `apply_shared_figures`. `details` are further
    sentences about the best judge."""
    ranked = get_ranked_rows(rows)
    if not ranked:
        largest = max(rows, key=lambda row: row["prompts"])
        if largest["prompts"] >= MIN_PROMPTS:
            return "The labels so far never vary, so agreement beyond chance is undefined."
        return (
            f"It is too early to tell: no judge has been compared with people on more than "
            f"{format_count(largest['prompts'], 'prompt')}, and an interval needs {MIN_PROMPTS}."
        )
    best = ranked[0]
    has_other_criteria = best["criterion"] is None or any(
        row["criterion"] != best["criterion"] for row in rows
    )
    scope = f" on {best['criteria'][0]}" if has_other_criteria and not best["criteria"][1:] else ""
    sentences = [_describe_lead(ranked, scope), *details]
    if unranked_count := sum(
        row["criterion"] == best["criterion"] and row["item_set"] != best["item_set"]
        for row in rows
    ):
        judges = format_count(unranked_count, "other judge shares", "other judges share")
        sentences.append(f"{judges} too few of these items to be ranked.")
    return " ".join(filter(None, sentences))


def is_ceiling_on_all_items(row: Row) -> bool:
    """Whether the row's `ceiling` can stand beside its `kappa`."""
    return bool(row["ceiling_n"] == row["n"] and row["kappa_on_ceiling_items"] == row["kappa"])


def _build_panels(rows: list[Row]) -> list[Panel]:
    """The ceiling is drawn only beside the judge's kappa on the ceiling's own items."""
    labels, panels = ("judge", "criterion"), []
    for group in split_by_item_set(rows, "criterion"):
        first = group[0]
        heading = first["item_set"] or f"On {_describe_evidence(first)}"
        if all(is_ceiling_on_all_items(row) for row in group):
            panels.append(Panel(heading, group, Intervals(labels, "kappa", ("percent", "ceiling"))))
            continue
        panels.append(Panel(heading, group, Intervals(labels, "kappa", ("percent",))))
        panels.append(
            Panel(
                f"On the {first['ceiling_n']:,} of them with a second human label",
                group,
                Intervals(labels, "kappa_on_ceiling_items", ("ceiling",)),
            )
        )
    return panels


OVERALL = Finding(
    "judges",
    "Each judge’s agreement with people",
    "Kappa is agreement beyond chance: 0 is guessing and 1 is perfect. The plain share that "
    "agrees flatters a judge, because guessing earns much of it. The ceiling is the kappa "
    "that one person reaches with the others, so it is compared with the judge only on items "
    "that have a second human label. The baseline is the kappa of always picking the generator "
    "that usually wins, unread. A verdict rests on all of a judge’s items.",
    "Run a judge on items that people have labelled.",
    (
        JUDGE,
        CRITERION,
        N,
        KAPPA,
        Column("percent", "Plain agreement", "share"),
        Column("baseline_n", "Baseline items", "count", redundant_with="n"),
        Column("kappa_on_baseline_items", "Kappa on baseline items", "figure", "kappa"),
        Column("baseline_kappa", "Baseline", "figure"),
        Column("ceiling_n", "Ceiling items", "count", redundant_with="n"),
        Column("kappa_on_ceiling_items", "Kappa on ceiling items", "figure", "kappa"),
        Column("ceiling", "Human ceiling", "figure"),
        Column("verdict", "Verdict"),
        FLAG,
    ),
    _compute_rows,
    describe_best_judge,
    Intervals(("judge", "criterion"), "kappa", ("percent", "ceiling")),
    has_item_sets=True,
    build_panels=_build_panels,
)
