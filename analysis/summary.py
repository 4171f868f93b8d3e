"""The report's opening answer, as data and as text, for pages, the API and the terminal."""

from collections import Counter

from analysis import wording
from analysis.estimates import Row, estimate
from analysis.findings.judges import (
    apply_shared_figures,
    describe_best_judge,
    get_ranked_rows,
    is_ceiling_on_all_items,
)
from analysis.loading import Selection
from analysis.stats.conventions import Conventions
from analysis.stats.verdict import Verdict

_FIGURES = ("kappa", "kappa_on_ceiling_items", "ceiling")
_VERDICT_PHRASES = {
    Verdict.CAN_REPLACE: "can replace an annotator",
    Verdict.STANDS_IN: "can stand in for this person",
    Verdict.USABLE: "is usable with correction",
    Verdict.NOT_USABLE: "is not usable",
    Verdict.HUMANS_DISAGREE: "has no human consensus to match",
    Verdict.NOT_ENOUGH: "needs more labels",
}


def build_summary(cells: Row, judge_rows: list[Row], scope: str) -> Row:
    """Name the judge that agrees most, on items that all the ranked judges rated.

    `cells` holds the report's `agreement` and `humans`, and `judge_rows` its `judges`. `judge` is
    None, and `n` is 0, if no judge has a defined kappa from enough prompts. `scope` ends a
    statement that labels are missing: see `describe_scope`."""
    rows = apply_shared_figures(judge_rows)
    ranked = get_ranked_rows(rows)
    if not ranked:
        text = describe_best_judge(rows) if rows else _explain_no_comparison(cells, scope)
        return {
            "judge": None,
            "criterion": None,
            "n": 0,
            "ceiling_n": 0,
            **{key: estimate(None, if_empty=text) for key in _FIGURES},
            "verdict": Verdict.NOT_ENOUGH.value,
            "not_clearly_ahead_of": [],
            "simulated": any(row["simulated"] for row in rows),
            "text": text,
        }
    best = ranked[0]
    details = [_describe_ceiling(best), _describe_verdicts(cells["agreement"], best)]
    return {
        **{key: best[key] for key in ("judge", "criterion", "n", "ceiling_n", *_FIGURES)},
        "verdict": best["verdict"],
        "not_clearly_ahead_of": [row["judge"] for row in ranked[1:] if not row["flag"]],
        "simulated": best["simulated"],
        "text": describe_best_judge(rows, details),
    }


def describe_scope(conventions: Conventions, selection: Selection) -> str:
    """Name the settings that could hide labels which the study has."""
    names = ["filters"] if selection != Selection() else []
    if conventions != Conventions():
        names.append("conventions")
    return f"under these {wording.listed(names)}" if names else "yet"


def _explain_no_comparison(cells: Row, scope: str) -> str:
    if cells["agreement"]:
        return f"No item has both a judge's label and a reference to compare it with {scope}."
    missing = "judge's labels" if cells["humans"] else "labels"
    return f"There are no {missing} {scope}, so no judge can be compared with people."


def _describe_ceiling(row: Row) -> str:
    if row["ceiling"]["low"] is None:
        return ""
    ceiling = wording.with_interval(row["ceiling"])
    if is_ceiling_on_all_items(row):
        return f"On the same items, the human ceiling is {ceiling}."
    return (
        f"On the {row['ceiling_n']:,} with a second human label, {row['judge']} has kappa "
        f"{wording.with_interval(row['kappa_on_ceiling_items'])} and the human ceiling is "
        f"{ceiling}."
    )


def _describe_verdicts(agreement: list[Row], best: Row) -> str:
    rows = [
        row
        for row in agreement
        if row["judge"] == best["judge"] and row["task"] and row["criterion"] and row["n"]
    ]
    counts = Counter(row["verdict"] for row in rows)
    if len(rows) == 1 or counts[Verdict.NOT_ENOUGH] > len(rows) / 2:
        task_count = len({row["task"] for row in rows})
        scope = f" over {task_count:,} tasks" if task_count > 1 else ""
        if best["shared"]:
            scope += ", from all its items"
        return f"The verdict on {best['judge']}{scope}: {best['verdict'].lower()}."
    outcomes = wording.listed(
        f"{phrase} in {counts[verdict]}"
        for verdict, phrase in _VERDICT_PHRASES.items()
        if counts[verdict]
    )
    return f"Across {len(rows):,} combinations of task and criterion, {best['judge']} {outcomes}."
