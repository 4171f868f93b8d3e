"""A judge's versions, its drift and its card."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from improving import cards, changes, drift, wording
from judging.models import Connection, Judge, Run
from judging.progress import progress
from judging.views.funding import FundingForm, funding
from studies.access import StudyRequest, study_page
from studies.middleware import takes_files
from studies.models import Role, Study
from studies.views.downloads import attachment
from studies.views.errors import refusals_on
from studies.views.forms import picked, press


def _judge(study: Study, pk: int) -> Judge:
    judge = get_object_or_404(study.judges, pk=pk)
    if judge.connection_id is None or judge.rater_id is None:
        raise Http404("Only a model that judges has a history and a card.")
    return judge


@study_page()
def history(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    judge = _judge(study, pk)
    if done := press(
        request, {"recheck": lambda _: drift.start_recheck(judge, **funding(request))}
    ):
        return done
    against = request.GET.get("against")
    other = picked(study.judges.exclude(pk=pk), against) if against else changes.predecessor(judge)
    compared = changes.compare_versions(judge, other) if other else None
    rechecks = [
        (
            run,
            progress(run.pk),
            [wording.drift(row) for row in drift.drift(run)] if run.state == Run.State.DONE else [],
        )
        for run in drift.rechecks(judge)[:5]
    ]
    context: dict[str, Any] = {
        "study": study,
        "judge": judge,
        "other": other,
        "versions": study.judges.filter(name=judge.name),
        "compared": compared,
        "changes": [(row, wording.change(row)) for row in compared["changes"]] if compared else [],
        "evidence": cards.evidence(judge),
        "rechecks": rechecks,
        "form": FundingForm(),
    }
    return render(request, "improving/history.html", context)


@study_page()
def card_file(request: StudyRequest, study: Study, pk: int) -> HttpResponseBase:
    return attachment(cards.card_file(_judge(study, pk)))


class CardForm(forms.Form):
    card = forms.FileField(label="Judge card")
    connection = forms.ChoiceField(help_text="Where the card’s model is served.")
    name = forms.CharField(required=False, max_length=150, help_text="The card’s own unless told.")


@takes_files
@study_page(read=Role.EDITOR)
def import_card(request: StudyRequest, study: Study) -> HttpResponse:
    form = CardForm(request.POST or None, request.FILES or None)
    names = Connection.objects.exclude(url="").values_list("name", flat=True)
    form.fields["connection"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
    if form.is_valid():
        with refusals_on(form):
            given = cards.read_card(form.cleaned_data.pop("card").read(cards.MAX_BYTES + 1))
            judge, notes = cards.import_card(study, given, **form.cleaned_data)
            messages.success(request, " ".join([f"Saved {judge.title}.", *notes]))
            return redirect("judge", study.slug, judge.pk)
    return render(request, "improving/import_card.html", {"study": study, "form": form})
