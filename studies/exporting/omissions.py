"""Sentences that say how many labels or items an export leaves out, and why."""

from dataclasses import replace
from functools import reduce
from operator import or_

from django.db.models import Case, Count, Q, QuerySet, Value, When

from studies.exporting.filters import Filters
from studies.models import Choice, Label, Study
from studies.models.items import ASIDE
from studies.plurals import format_count

_PURPOSE_REASONS = {
    Label.Purpose.TUNED_ON: "on prompts that the judge was tuned on",
    Label.Purpose.RECHECK: "from drift checks",
    Label.Purpose.ADJUDICATED: "from adjudication",
    Label.Purpose.REPEAT: "from blind repeats",
    Label.Purpose.SURPLUS: "beyond the item's target",
}


def describe_count(description: str, count: int) -> list[str]:
    return [f"{description}: {count:,}."] if count else []


def describe_uncounted_labels(study: Study, filters: Filters) -> list[str]:
    """Describe the labels that match `filters` and that only `filters.everything` would add. Each
    is counted once, under the first reason that applies."""
    if filters.everything:
        return []
    conditions = {
        "by excluded raters": Q(rater__in=study.raters.filter(excluded=True)),
        "on practice, check or probe items": Q(item__in=study.items.filter(ASIDE)),
    } | {
        reason: Q(purpose=purpose)
        for purpose, reason in _PURPOSE_REASONS.items()
        if not (filters.tuned_on and purpose == Label.Purpose.TUNED_ON)
    }
    first_reason = Case(*(When(test, then=Value(reason)) for reason, test in conditions.items()))
    labels = replace(filters, everything=True).labels(study)
    counts = dict(
        labels.filter(reduce(or_, conditions.values()))
        .values_list(first_reason)
        .annotate(Count("id"))
    )
    if not counts:
        return []
    reasons = ", ".join(f"{counts[reason]:,} {reason}" for reason in conditions if reason in counts)
    return [
        f"Left out {format_count(sum(counts.values()), 'label')}: {reasons}.",
        "To include every label, ask for those that do not count (--all).",
    ]


def describe_vote_selection(study: Study, filters: Filters, labels: QuerySet[Label]) -> list[str]:
    """For a table that is built from the verdicts among `labels`, and has no `purpose` column."""
    counts = labels.aggregate(
        invalid=Count("id", filter=Q(choice=Choice.INVALID)),
        tuned_on=Count("id", filter=Q(purpose=Label.Purpose.TUNED_ON) & ~Q(choice=Choice.INVALID)),
    )
    return [
        *describe_uncounted_labels(study, filters),
        *describe_count(
            "Verdicts on prompts that the judge was tuned on, which are used here but are unfit "
            "for scoring it",
            counts["tuned_on"],
        ),
        *describe_count("Replies left out for having no verdict", counts["invalid"]),
    ]
