"""A study's home: how far it has come, and the next useful step."""

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from annotation.models import Invitation
from annotation.progress import count_seats
from judging.models import Run
from studies.access import StudyRequest, study_page
from studies.labels import count_by_kind
from studies.models import Item, Study


@study_page()
def home(request: StudyRequest, study: Study) -> HttpResponse:
    by_task = dict(
        study.items.filter(purpose=Item.Purpose.STUDY).values_list("task").annotate(Count("id"))
    )
    context = {
        "study": study,
        "items": sum(by_task.values()),
        "tasks": [(task, by_task.get(task.pk, 0)) for task in study.tasks.all()],
        "criteria": study.criteria.filter(retired=False),
        "labels": count_by_kind(study),
        "invitation": Invitation.objects.filter(study=study).first(),
        "seats": count_seats(study),
        "running": Run.objects.filter(judge__study=study, state=Run.State.RUNNING).exists(),
    }
    return render(request, "analysis/home.html", context)
