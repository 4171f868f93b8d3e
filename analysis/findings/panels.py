"""Whether a panel beats its best member."""

from analysis.context import Analysis
from analysis.estimates import Row, figures
from analysis.findings.base import (
    CRITERION,
    DIFFERENCE,
    FLAG,
    TOO_EARLY,
    Column,
    Finding,
    Intervals,
    N,
    P,
    flagged,
    p_of,
)
from analysis.stats import experiments


def _panels(analysis: Analysis) -> list[Row]:
    rows = []
    for one in analysis.families:
        named = {rater.name: (rater, judge) for rater, judge in one.judges()}
        panels = {
            judge.title: judge.members
            for judge in analysis.judges.values()
            if judge.members and {judge.title, *judge.members} <= named.keys()
        }
        trials = [
            (name, [named[member] for member in members], named[name][1])
            for name, members in panels.items()
        ]
        singles = [pair for pair in one.well_covered() if pair[0].name not in panels]
        for name, members, fixed in [*trials, *[(None, singles, None)] * (len(singles) > 1)]:
            trial = experiments.panel_trial(one.bench, [judge for _, judge in members], fixed)
            place = one.row(*(rater for rater, _ in members)) | {
                "judge": name,
                "name": name or "the best panel of two or three",
            }
            rows += [place | figures(trial) | {"p": p_of(trial.difference)}] * bool(trial.n)
    return flagged(
        rows,
        analysis.tests_in(rows),
        "difference",
        "beats its best member",
        "loses to its best member",
    )


def _describe_panels(rows: list[Row]) -> str:
    if all(row["p_holm"] is None for row in rows):
        return TOO_EARLY
    findings = [
        f"{row['name'][:1].upper()}{row['name'][1:]} {row['flag']}." for row in rows if row["flag"]
    ]
    return " ".join(findings) or "No panel is clearly better than the best single judge."


PANELS = Finding(
    "panels",
    "Does a panel beat its best member?",
    "Whatever is picked as best is picked on four fifths of the prompts and scored on the "
    "other fifth, in turn. The intervals leave out the luck of that picking. Members often "
    "share their errors.",
    "Run two judges on the same labelled items.",
    (
        Column("name", "Panel"),
        CRITERION,
        N,
        Column("panel", "Its kappa", "figure"),
        Column("best_single", "Best single judge", "figure"),
        DIFFERENCE,
        P,
        FLAG,
    ),
    _panels,
    _describe_panels,
    Intervals(("name", "criterion"), "difference"),
)
