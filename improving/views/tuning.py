"""Tuning a judge."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from improving import schemas, tuning, wording
from judging import judges
from judging.progress import progress
from judging.views.funding import FundingForm, funding
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.models import Rater, Study
from studies.schemas import checked
from studies.views.forms import picked, press


class TuningForm(FundingForm):
    judge = forms.ChoiceField()
    criterion = forms.ChoiceField()
    annotators = forms.MultipleChoiceField(
        label="Whose taste",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With nobody ticked, everyone’s.",
    )
    anyway = forms.BooleanField(label="Tune it although the splits are small", required=False)
    field_order = ["judge", "criterion", "budget", "annotators"]

    def __init__(self, study: Study, data: Any) -> None:
        super().__init__(data)
        people = study.raters.filter(kind=Rater.Kind.HUMAN, excluded=False).exclude(name="")
        self.names = {
            "judge": [one.name for one in judges.latest_judges(study) if one.connection_id],
            "criterion": [one.name for one in study.criteria.filter(retired=False)],
            "annotators": list(people.values_list("name", flat=True)[:500]),
        }
        for field, names in self.names.items():
            self.fields[field].choices = [(name, name) for name in names]  # type: ignore[attr-defined]

    def values(self) -> dict[str, Any]:
        """As they were sent, or else as the form first shows them."""
        if not self.is_bound:
            return {field: self.names[field][0] for field in ("judge", "criterion")}
        joined = {"annotators": ",".join(self.cleaned_data["annotators"])}
        return dict(checked(schemas.TuningValues(), self.cleaned_data | joined))


@study_page()
def tunings(request: StudyRequest, study: Study) -> HttpResponse:
    form = TuningForm(study, request.POST or None)
    ready = form.names["judge"] and form.names["criterion"]
    context: dict[str, Any] = {"study": study, "form": form, "ready": ready}
    if ready and (not form.is_bound or form.is_valid()):
        try:
            values = form.values()
            judge = judges.latest_judges(study, [values.pop("judge")])[0]
            context["plan"] = tuning.plan_tuning(
                judge, values["criterion"], values.get("annotators", "")
            )
            context["said"] = wording.plan(context["plan"])
            if "start" in request.POST:
                return redirect("tuning", study.slug, tuning.start_tuning(judge, **values).pk)
        except Refusal as refusal:
            context["refusal"] = refusal
    if not (context.get("plan") and context["plan"].too_small):
        del form.fields["anyway"]
    listed = study.tunings.select_related("criterion").defer("splits")[:50]
    context["tunings"] = [(one, wording.outcome(one)) for one in listed]
    return render(request, "improving/tunings.html", context)


@study_page()
def tuning_page(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    found = get_object_or_404(study.tunings, pk=pk)
    buttons = {
        "pause": lambda _: tuning.pause_tuning(found),
        "resume": lambda _: tuning.resume_tuning(found, **funding(request)),
        "cancel": lambda _: tuning.cancel_tuning(found),
        "adopt": lambda pk: judges.adopt(picked(study.judges, pk)),
    }
    if done := press(request, buttons):
        return done
    versions = {
        one.version: one
        for one in study.judges.filter(name=found.judge).exclude(version__in=found.deleted)
    }
    context = {
        "study": study,
        "tuning": found,
        "said": wording.outcome(found),
        "progress": progress(found.run_id) if found.run_id and found.state == "running" else None,
        "candidates": [(one, versions.get(one["version"])) for one in found.candidates],
        "winner": versions.get(found.winner or 0),
        "form": FundingForm(),
    }
    return render(request, "improving/tuning.html", context)
