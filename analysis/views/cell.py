"""A cell's confusion matrix, and the items behind each of its counts."""

from dataclasses import asdict
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from rest_framework import serializers

from analysis import wording
from analysis.cells import Cell
from analysis.estimates import Row
from analysis.presenting.verdicts import needs_judge_calls
from analysis.queries import CellQuery, PairsQuery
from analysis.stats.data import shares
from analysis.views.results import Dashboard, results_page
from judging.models import Call
from studies.access import StudyRequest
from studies.models import Item, Label, Rater, Study

_PAGE = 10
_FIGURES = {
    "cohen_kappa": ("Cohen’s kappa", "Agreement beyond chance: 0 is guessing, 1 is perfect."),
    "scott_pi": ("Scott’s pi", "Like kappa, with chance from both raters’ pooled shares."),
    "alpha": ("Krippendorff’s alpha", "Pi, corrected for a small sample."),
    "gwet_ac1": ("Gwet’s AC1", "Steadier when one answer dominates; not on kappa’s scale."),
    "correlation": ("Correlation", "With people’s mean vote, beyond knowing the generators."),
    "kappa_on_ceiling_items": ("The judge’s kappa", "On the items with a second human label."),
    "ceiling": ("Human ceiling", "The kappa of one person with the others."),
    "gap": ("Gap to the ceiling", "The judge’s kappa minus the ceiling, on the same items."),
    "kappa_on_baseline_items": ("The judge’s kappa", "On the pairs from two named generators."),
    "baseline_kappa": (
        "Stronger-generator rule",
        "The kappa of always picking the usual winner, unread.",
    ),
}
# For each figure that may rest on fewer items: their count, the judge's kappa on them, and itself.
_SUBSET_FIGURES = (
    ("ceiling_n", "kappa_on_ceiling_items", ("ceiling", "gap")),
    ("baseline_n", "kappa_on_baseline_items", ("baseline_kappa",)),
)


def _group_figures(row: Row) -> list[tuple[int, list[tuple[str, str, Row, Row | None]]]]:
    """Group a cell's figures by the items that they rest on, with the count of those items."""
    main_keys = ["cohen_kappa", "scott_pi", "alpha", "gwet_ac1", "correlation"]
    groups, unavailable_keys = [(row["n"], main_keys)], list[str]()
    for count_key, kappa_key, keys in _SUBSET_FIGURES:
        if not row[count_key]:
            unavailable_keys += keys
        elif row[count_key] == row["n"] and row[kappa_key] == row["cohen_kappa"]:
            main_keys += keys
        else:
            groups.append((row[count_key], [kappa_key, *keys]))
    widened = row["for_new_annotators"] or {}
    return [
        (count, [(*_FIGURES[key], row[key], widened.get(key)) for key in keys])
        for count, keys in [*groups, (0, unavailable_keys)]
        if keys
    ]


def _open(dashboard: Dashboard, judge: str) -> tuple[Cell, dict[str, Any]]:
    cell = Cell(dashboard.study, judge, dashboard.selection, dashboard.conventions)
    no_verdict = (
        "No verdict, or two that differ"
        if dashboard.conventions.orders == "agree"
        else "No verdict"
    )
    return cell, {"cell": cell, "said": [*cell.choices, no_verdict]}


@results_page
def cell(request: StudyRequest, study: Study) -> HttpResponse:
    dashboard = Dashboard(request, study, CellQuery)
    opened, context = _open(dashboard, dashboard.query["judge"])
    row, counts = opened.figures(), opened.confusion
    shade = shares(counts.ravel()).reshape(counts.shape)
    shade /= shade.max() or 1
    context |= {
        "row": row,
        "matrix": [
            (name, list(zip(counts[index].round(9).tolist(), shade[index].tolist(), strict=True)))
            for index, name in enumerate(context["said"])
        ],
        "needs_judge_calls": needs_judge_calls(row),
        "figure_groups": _group_figures(row),
        "pooled_tasks": wording.describe_pooled_tasks(asdict(dashboard.selection)).lower(),
    }
    return dashboard.render("cell", **context)


class _AnyJudge(PairsQuery):
    judge = serializers.CharField(required=False)


@results_page
def disagreements(request: StudyRequest, study: Study) -> HttpResponse:
    dashboard = Dashboard(request, study, _AnyJudge)
    query, report = dashboard.query, dashboard.report("judges", "taste")
    judges = [{"name": name} for name in dict.fromkeys(row["judge"] for row in report["judges"])]
    if not judges:
        return dashboard.render("pairs")
    opened, context = _open(dashboard, query.setdefault("judge", judges[0]["name"]))
    context |= {"judges": judges, "blocks": dashboard.blocks("disagreements", report)}
    said, voted = query["said"], query["voted"]
    page = Paginator(opened.units(said, voted), _PAGE).get_page(request.GET.get("page"))
    ids = [unit.item_id for unit in page]
    items = Item.objects.whole().in_bulk(ids)
    counted = (
        dashboard.selection.labels(study).filter(item__in=ids).exclude(purpose=Label.Purpose.REPEAT)
    )
    labels = list(
        counted.select_related("rater", "criterion", "comment").order_by("shown_first", "id")
    )
    calls = Call.objects.filter(item__in=ids, judge__rater=opened.judge)
    raw = {(c.item_id, c.criterion_id, c.shown_first, c.repeat): c.reply for c in calls}
    cards = []
    for unit in page:
        own = [
            one for one in labels if (one.item_id, one.criterion) == (unit.item_id, unit.criterion)
        ]
        cards.append(
            {
                "item": items[unit.item_id],
                "criterion": unit.criterion,
                "people": [one for one in own if one.rater.kind != Rater.Kind.JUDGE],
                "judge": [
                    (one, raw.get((one.item_id, one.criterion_id, one.shown_first, one.repeat)))
                    for one in own
                    if one.rater == opened.judge
                ],
            }
        )
    if said is not None and voted is not None:
        context |= {"judge_said": context["said"][said], "people_said": opened.choices[voted]}
    return dashboard.render("pairs", page=page, cards=cards, **context)
