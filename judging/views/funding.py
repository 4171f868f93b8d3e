"""The budget fields that runs, retries, tunings and drift checks share."""

from typing import Any

from django import forms

from studies.access import StudyRequest
from studies.errors import Refusal


class FundingForm(forms.Form):
    budget = forms.FloatField(label="Budget in $", required=False, help_text="A hard stop.")
    no_budget = forms.BooleanField(label="Run without a budget", required=False)


def funding(request: StudyRequest) -> dict[str, Any]:
    form = FundingForm(request.POST)
    if not form.is_valid():
        raise Refusal("A budget is an amount above zero.")
    return form.cleaned_data
