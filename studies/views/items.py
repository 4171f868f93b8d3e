"""Browsing a study's items."""

from collections import defaultdict

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.db.models import Count
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.exporting.filters import STATES, Filters
from studies.models import Item, Label, Study
from studies.queries import ItemFilters, filters_of, page_query

_PAGE = 50


@study_page()
def items(request: StudyRequest, study: Study) -> HttpResponse:
    filters, refusal = Filters(), None
    try:
        filters = filters_of(page_query(ItemFilters, request), request.role)
        filters.check_metadata_key(study)
        found = (
            study.items.filter(purpose=Item.Purpose.PROBE)
            if "probes" in request.GET
            else filters.items(study)
        )
    except (BadRequest, Refusal) as error:
        found, refusal = study.items.none(), error
    page = Paginator(found.order_by("id").values_list("id", flat=True), _PAGE).get_page(
        request.GET.get("page")
    )
    ids = list(page)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    labels = Label.objects.filter(item__in=ids).counting(study)
    for item_id, kind, count in labels.values_list("item", "rater__kind").annotate(Count("id")):
        counts[item_id][kind] = count
    rows = (
        Item.objects.filter(id__in=ids)
        .annotate(opening=Left("prompt__text", 200), response=Left("a__text", 200))
        .values(
            "id",
            "key",
            "purpose",
            "task__name",
            "a__model__name",
            "b__model__name",
            "opening",
            "response",
        )
    )
    context = {
        "study": study,
        "page": page,
        "rows": [(row, counts[row["id"]]) for row in rows.order_by("id")],
        "filters": filters,
        "states": STATES,
        "refusal": refusal,
    }
    return render(request, "studies/items.html", context)


@study_page()
def item(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    found = get_object_or_404(Item.objects.whole(), study=study, pk=pk)
    labels = found.labels.select_related("rater", "criterion", "comment")
    context = {
        "study": study,
        "item": found,
        "labels": labels.order_by("criterion__position", "criterion", "rater__kind", "rater", "id"),
    }
    return render(request, "studies/item.html", context)
