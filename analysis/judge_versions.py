"""Which versions of a study's judges count in its results."""

from django.db.models import QuerySet

from studies.models import Rater, Study


def get_rejected_candidates(study: Study) -> QuerySet[Rater]:
    """Return the raters of versions that tuning tried and did not adopt.

    A candidate that a user has since run by name is a judge like any other."""
    run_by_user = study.judges.filter(runs__for_tuning=False)
    return study.raters.filter(judge__candidate=True).exclude(judge__in=run_by_user)


def get_current_rater_ids(study: Study) -> set[int]:
    """Return the rater ids of the imported judges, and of each other judge's version in use."""
    versions = study.judges.filter(candidate=False).exclude(rater=None).order_by("version")
    imported = study.raters.filter(kind=Rater.Kind.JUDGE, judge=None)
    return {*dict(versions.values_list("name", "rater")).values()} | {
        *imported.values_list("id", flat=True)
    }
