"""Which votes the consensus, preference and battle tables are built from."""

from dataclasses import replace

from studies.errors import Refusal
from studies.exporting.filters import Filters
from studies.models import Criterion, Study


def by_people_unless_told(filters: Filters) -> Filters:
    """A majority, or a ranking, over people and judges together would mean nothing."""
    return filters if filters.rater or filters.rater_kind else replace(filters, rater_kind="human")


def select_pair_criterion(study: Study, filters: Filters) -> Filters:
    """Return `filters` narrowed to one criterion that compares pairs: the one that it names, or
    else the only one on which it selects votes."""
    filters = by_people_unless_told(filters)
    names = dict(study.criteria.filter(kind=Criterion.Kind.PAIR).values_list("id", "name"))
    if filters.criterion in names.values():
        return filters
    if not names:
        raise Refusal("This export is about pairs, and no criterion of this study compares pairs.")
    if filters.criterion:
        raise Refusal(
            f"This study has no criterion called {filters.criterion!r} that compares pairs. "
            f"It has: {', '.join(names.values())}."
        )
    candidates = list(names.values())
    if len(candidates) > 1:
        voted_ids = set(filters.labels(study).values_list("criterion", flat=True).distinct())
        candidates = [name for pk, name in names.items() if pk in voted_ids] or candidates[:1]
    if len(candidates) > 1:
        raise Refusal(
            "This export is about one criterion, and several have votes. "
            f"Choose one (--criterion NAME): {', '.join(candidates)}."
        )
    return replace(filters, criterion=candidates[0])
