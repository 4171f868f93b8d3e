"""Deciding how a study is put before people."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation import invitations, known_answers
from annotation.desk import Desk
from annotation.joining import personal_links
from annotation.models import Annotator, Invitation
from annotation.schemas import InvitationValues
from studies.access import StudyRequest, study_page
from studies.models import Item, Role, Study
from studies.views import guide
from studies.views.errors import refusals_on
from studies.views.forms import Lines, Text


def _usual(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=0, required=False, help_text=help_text)


class InvitationForm(forms.Form):
    entry = forms.ChoiceField(label="People come from", choices=Invitation.Entry.choices)
    anonymous = forms.BooleanField(
        label="Do not ask people who they are",
        required=False,
        help_text="Each browser then counts as a person, so one person can label a pair twice.",
    )
    per_item = forms.IntegerField(
        label="People for each item",
        min_value=1,
        help_text="Two or more give a human ceiling. Imported labels come on top.",
    )
    quota = forms.IntegerField(
        label="Items for each person",
        min_value=0,
        help_text="The annotator test needs 30. Use 0 for no limit.",
    )
    completed = forms.CharField(label="Completion code or address", required=False)
    screened_out = forms.CharField(label="Code for the screened out", required=False)
    no_work = forms.CharField(label="Code for finding no work", required=False)
    id_parameter = forms.CharField(
        label="Name of the id in the link", required=False, help_text="Only if you renamed it."
    )
    signed = forms.BooleanField(
        label="Accept only Prolific’s signed links (its secure external URL)", required=False
    )
    consent = Text(
        rows=6,
        help_text="Markdown. Each change is a new version, which everyone is asked to accept.",
    )
    qualifying = forms.IntegerField(label="Check items to qualify on", min_value=0)
    pass_percent = forms.IntegerField(label="Percent right to pass", min_value=0, max_value=100)
    checks = _usual("Check items", "For each person; 3 on a platform.")
    attention_checks = _usual("Attention checks", "For each person; 2 on a platform.")
    repeats = _usual("Blind repeats", "For each person; 2 on a platform.")
    reward = forms.FloatField(
        label="Reward for each place",
        min_value=0,
        required=False,
        help_text="In the platform’s currency.",
    )
    hourly_pay = forms.FloatField(label="Hourly pay to aim at", min_value=0)
    fee_percent = forms.FloatField(label="Platform’s fee, in percent", min_value=0)

    def clean(self) -> dict[str, Any]:
        """Apply the limits of the API's schema, with each error beside its own field."""
        schema = InvitationValues(data=self.cleaned_data)
        if not schema.is_valid():
            for name, errors in schema.errors.items():
                self.add_error(name, [str(error) for error in errors])
            return self.cleaned_data
        values = dict(schema.validated_data)
        values["signed"] &= values.get("entry") == Invitation.Entry.PROLIFIC
        return values

    def groups(self) -> dict[str, list[forms.BoundField]]:
        fields = list(self)
        return {
            "Who": fields[:9],
            "Consent": fields[9:10],
            "Quality": fields[10:15],
            "Pay": fields[15:],
        }


class NamesForm(forms.Form):
    # It shares an HTML form with the settings, which can be saved without any name.
    use_required_attribute = False
    names = Lines(
        rows=3, required=True, help_text="One a line. They appear in reports and exports."
    )


@study_page(read=Role.EDITOR)
def setup(request: StudyRequest, study: Study) -> HttpResponse:
    """Either button keeps what was typed for the other."""
    invitation = invitations.invitation_of(study)
    is_saving, is_linking = "save" in request.POST, "links" in request.POST
    has_settings = is_saving or (is_linking and "entry" in request.POST)
    has_names = is_linking or (is_saving and bool(request.POST.get("names", "").strip()))
    form = InvitationForm(request.POST if has_settings else None, initial=vars(invitation))
    names = NamesForm(request.POST if has_names else None)
    has_unsaved_edits = False
    if is_saving and form.is_valid() and (names.is_valid() or not has_names):
        with refusals_on(form), transaction.atomic():
            saved = invitations.set_invitation(study, **form.cleaned_data)
            if not has_names:
                return guide.go("annotators", study.slug, guided=guide.is_on(request))
            personal_links(saved, names.cleaned_data["names"])
            messages.success(request, "The settings are saved, and the links are made.")
            return redirect(f"{request.get_full_path()}#links")
    elif is_linking and names.is_valid():
        with refusals_on(names):
            personal_links(invitations.set_invitation(study), names.cleaned_data["names"])
            if not (has_settings and form.has_changed()):
                return redirect(f"{request.get_full_path()}#links")
            names, has_unsaved_edits = NamesForm(), True
    desk = Desk(invitation)
    people = Annotator.objects.filter(invitation=study.pk).exclude(personal_code="")
    context = {
        "study": study,
        "form": form,
        "names": names,
        "has_unsaved_edits": has_unsaved_edits,
        "people": people.select_related("rater", "invitation").order_by("pk"),
        "known": {
            one.label: desk.with_purpose(one) for one in (Item.Purpose.PRACTICE, Item.Purpose.CHECK)
        },
    }
    return render(request, "annotation/setup.html", context)


class PurposeForm(forms.Form):
    purpose = forms.ChoiceField(
        label="Use this item",
        choices=[
            ("check", "As a check"),
            ("practice", "For practice, with feedback"),
            ("study", "As an ordinary item"),
        ],
    )
    explanation = Text(
        rows=2, help_text="Shown after practice. Sides are random, so do not call them A and B."
    )


@study_page(read=Role.EDITOR)
def known_answer(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.whole(), study=study, pk=pk)
    known = Desk(invitations.invitation_of(study)).known.get(pk, {})
    initial: dict[str, Any] = {"purpose": item.purpose if known else "check"}
    form, criteria = (
        PurposeForm(request.POST or None, initial=initial),
        known_answers.criteria_of(item),
    )
    for criterion in criteria:
        names = [criterion.choice_names[code] for code in criterion.offered]
        choices = [("", "No known answer"), *((name, name.capitalize()) for name in names)]
        form.fields[f"q{criterion.pk}"] = forms.ChoiceField(
            label=criterion.question, choices=choices, required=False
        )
        if answer := known.get(criterion.pk):
            initial |= {
                f"q{criterion.pk}": criterion.choice_names[answer.choice],
                "explanation": answer.explanation,
            }
    if form.is_valid():
        with refusals_on(form):
            given = form.cleaned_data
            answers = {one.name: given[f"q{one.pk}"] for one in criteria if given[f"q{one.pk}"]}
            known_answers.set_purpose(item, given["purpose"], answers, given["explanation"])
            return redirect("item", study.slug, item.pk)
    return render(
        request, "annotation/known_answer.html", {"study": study, "item": item, "form": form}
    )
