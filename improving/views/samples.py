"""Labelling a random sample."""

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotation import own_sample
from annotation.models import Annotator
from improving import samples
from studies.access import StudyRequest, study_page
from studies.criteria import active_criteria
from studies.models import Study
from studies.views.errors import refusals_on


class SampleForm(forms.Form):
    size = forms.IntegerField(label="Items to draw", min_value=0, max_value=10**7)


@study_page()
def sample(request: StudyRequest, study: Study) -> HttpResponse:
    name = request.user.username
    form = SampleForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            size = form.cleaned_data["size"]
            if "crowd" not in request.POST:
                return redirect(samples.label_myself(study, name, size))
            samples.send_to_crowd(study, size)
            return redirect("annotators", study.slug)
    me = Annotator.objects.filter(invitation=study.pk, rater__name=name, on_sample=True).first()
    planned = samples.plan(study)
    form.fields["size"].initial = planned.suggested
    context = {
        "study": study,
        "form": form,
        "plan": planned,
        "me": me,
        "waiting": own_sample.unseen(me, active_criteria(study.pk)).count()
        if me
        else planned.drawn,
        "draws": study.samples.exclude(method="seats").annotate(size=Count("members")),
    }
    return render(request, "improving/sample.html", context)
