"""Annotators' measures, and deciding about one of them."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from analysis.annotators import measure_all, profile
from annotation import devices, exclusion, joining
from annotation.models import Annotator
from studies.access import StudyRequest, require, study_page
from studies.models import Rater, Role, Study
from studies.plurals import format_count
from studies.views.forms import press


def person_of(study: Study, pk: int) -> Rater:
    return get_object_or_404(study.raters.exclude(name=""), pk=pk, kind=Rater.Kind.HUMAN)


@study_page()
def quality(request: StudyRequest, study: Study) -> HttpResponse:
    # The form uses POST, which keeps a name or email address out of the URLs that proxies log.
    identity = (request.POST or request.GET).get("worker", "").strip()
    people = measure_all(study)
    if identity:
        require(request.role, Role.OWNER)
        rater_ids = joining.find_rater_ids(study, identity)
        people = [person for person in people if person.id in rater_ids]
    sharing = devices.find_shared_device_users(study)
    context = {"study": study, "people": people, "sharing": sharing, "identity": identity}
    return render(request, "analysis/quality.html", context)


@study_page()
def annotator(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    rater = person_of(study, pk)
    if "erase" in request.POST:
        require(request.role, Role.OWNER)
        exclusion.erase(rater, with_labels="labels" in request.POST)
        messages.success(
            request, "Erased. Exports, archives and backups made earlier are yours to clean."
        )
        return redirect("quality", study.slug)

    def exclude(_: str) -> str:
        return f"Excluded. This reopened {format_count(exclusion.exclude([rater]), 'seat')}."

    def include(_: str) -> str:
        return exclusion.describe_inclusion(rater, exclusion.include(rater))

    buttons = {"exclude": exclude, "include": include}
    if done := press(request, buttons):
        return done
    found, person = profile(rater), Annotator.objects.filter(pk=pk).first()
    context = {
        "study": study,
        "rater": rater,
        "annotator": person,
        "device_sharers": devices.find_device_sharers(person) if person else [],
        "profile": found,
        "matrices": [
            (one, list(zip(one.choices, one.rows, strict=True))) for one in found.matrices
        ],
    }
    return render(request, "analysis/annotator.html", context)
