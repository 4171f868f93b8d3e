"""Adding a judge, a panel or a writer."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from judging import built_in, schemas
from judging.judges import draft
from judging.models import Connection, Judge
from judging.rules import RULES
from judging.runs import show_prompt, start_runs
from studies.access import StudyRequest, study_page
from studies.models import Rater, Role, Study
from studies.schemas import checked
from studies.views.errors import refusals_on
from studies.views.forms import Pairs, Text, picked

_FORMATS = {
    "": "JSON, or what your template asks for",
    "json": "JSON, by structured output",
    "brackets": "[[A]], [[correct]] or [[7]]",
    "output": "Output (a) or Output (b)",
    "number": "1, 2 or 3 on the last line",
    "score": "A score on the last line",
    "word": "A grade on the last line",
}


class WriterForm(forms.Form):
    name = forms.CharField(help_text="The same name with other settings makes a new version.")
    connection = forms.ChoiceField()
    model = forms.CharField(
        widget=forms.TextInput({"list": "served"}), help_text="As the server names it."
    )
    max_tokens = forms.IntegerField(
        label="Most tokens in a reply",
        required=False,
        help_text="A budget needs this and both prices.",
    )
    price_in = forms.FloatField(label="$ per million tokens in", required=False)
    price_out = forms.FloatField(label="$ per million tokens out", required=False)
    temperature = forms.FloatField(required=False)
    parameters = Pairs(
        rows=2,
        label="Further parameters",
        help_text="One a line: top_p, top_k, seed, reasoning_effort or num_ctx = its value.",
    )
    template = Text(
        rows=8,
        label="Your own template",
        help_text="It can place {{ prompt }} and {{ preference }}.",
    )

    def clean_parameters(self) -> dict[str, Any]:
        return schemas.typed(self.cleaned_data["parameters"])


class JudgeForm(WriterForm):
    mode = forms.ChoiceField(choices=Judge.Mode.choices[:3])
    style = forms.ChoiceField(
        label="Built-in prompt",
        choices=[*built_in.STYLES.items(), ("ladder", "All three, to compare them")],
        initial="guideline",
    )
    reply_format = forms.ChoiceField(choices=list(_FORMATS.items()), required=False)
    top_score = forms.IntegerField(initial=10)
    together = forms.BooleanField(
        label="Ask all criteria in one call, which costs less", required=False
    )
    references = forms.BooleanField(
        label="Show the reference answers", initial=True, required=False
    )
    ask_again = forms.BooleanField(
        label="After an unclear reply, ask once more for the bare verdict", required=False
    )
    template = Text(
        rows=8,
        label="Your own template",
        help_text="In place of the built-in prompt. It can place {{ prompt }}, {{ first }} and {{ "
        "second }} or {{ response }}, "
        "{{ criterion }}, {{ preference }}, {{ reference }}, {{ instructions }} and {{ "
        "reply_instruction }}.",
    )
    field_order = [
        "name",
        "connection",
        "model",
        "mode",
        "style",
        "max_tokens",
        "price_in",
        "price_out",
        "reply_format",
        "temperature",
        "top_score",
        "together",
        "references",
        "ask_again",
    ]


class SimpleForm(forms.Form):
    name = forms.CharField()
    rule = forms.ChoiceField(
        choices=[("", "None: this is a panel"), *((rule, rule) for rule in RULES)],
        required=False,
        help_text="Exact and contains need reference answers.",
    )
    members = forms.MultipleChoiceField(
        label="Or a panel of these judges", required=False, widget=forms.CheckboxSelectMultiple
    )


def _initial(study: Study, judge: Judge | None) -> dict[str, Any]:
    if judge is None:
        return {
            "mode": Judge.Mode.PAIRWISE
            if study.items.exclude(b=None).exists()
            else Judge.Mode.GRADE
        }
    styles = {built_in.template(judge.mode, style): style for style in built_in.STYLES}
    as_built = {"template": "", "style": styles[judge.template]} if judge.template in styles else {}
    return dict(schemas.JudgeValues(judge).data) | as_built


@study_page(read=Role.EDITOR)
def new_judge(request: StudyRequest, study: Study, writer: bool = False) -> HttpResponse:
    original = picked(study.judges, request.GET["from"]) if "from" in request.GET else None
    connections, initial = Connection.objects.exclude(url=""), _initial(study, original)
    form = (WriterForm if writer else JudgeForm)(request.POST or None, initial=initial)
    form.fields["connection"].choices = [(one.name, one.name) for one in connections]  # type: ignore[attr-defined]
    context = {
        "study": study,
        "form": form,
        "writer": writer,
        "connections": connections,
        "original": original,
    }
    if form.is_valid():
        with refusals_on(form):
            kept = initial.keys() & {"advice", "tuned_on", "fixed_instructions"}
            given = {"mode": Judge.Mode.GENERATE, **{name: initial[name] for name in kept}}
            given |= form.cleaned_data
            ladder = given.get("style") == "ladder" and given.pop("style")
            values = checked(schemas.JudgeValues(), given)
            if "render" not in request.POST:
                saved = schemas.save_judges(study, values | {"ladder": ladder})
                return _to_run(study, saved)
            judge = draft(study, values["name"], schemas.spec_from(values))
            context |= {"rendered": show_prompt(judge), "template": judge.template}
    return render(request, "judging/new_judge.html", context)


@study_page(read=Role.EDITOR)
def new_rule(request: StudyRequest, study: Study) -> HttpResponse:
    form = SimpleForm(request.POST or None)
    raters = study.raters.filter(kind=Rater.Kind.JUDGE).exclude(judge__candidate=True)
    names = raters.values_list("name", flat=True)
    form.fields["members"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
    if form.is_valid():
        with refusals_on(form):
            start_runs(
                study, schemas.save_judges(study, checked(schemas.JudgeValues(), form.cleaned_data))
            )
            return redirect("judges", study.slug)
    return render(request, "judging/new_rule.html", {"study": study, "form": form})


def _to_run(study: Study, saved: list[Judge]) -> HttpResponse:
    query = urlencode({"judges": [f"{judge.name}@{judge.version}" for judge in saved]}, doseq=True)
    return redirect(f"{reverse('new-run', args=[study.slug])}?{query}")
