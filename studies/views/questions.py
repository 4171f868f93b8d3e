"""Editing criteria, tasks and models."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from studies import editing, schemas
from studies.access import StudyRequest, study_page
from studies.criteria import PRESETS
from studies.errors import Refusal
from studies.models import Criterion, LanguageModel, Prompt, Role, Study, Task
from studies.plurals import format_count
from studies.signals import criteria_warnings_requested
from studies.views import guide
from studies.views.errors import refusals_on
from studies.views.forms import Lines, Pairs, Text, picked, press


class CriterionForm(forms.Form):
    name = forms.CharField(help_text="Short. It heads columns in reports and files.")
    kind = forms.ChoiceField(choices=Criterion.Kind.choices)
    question = Text(
        rows=2, required=True, help_text="Annotators and judges are asked exactly this."
    )
    guideline = Text(help_text="What to look at, and what to ignore.")
    ties = forms.BooleanField(label="Offer a tie", required=False, initial=True)
    both_bad = forms.BooleanField(label="Offer “both bad”", required=False)
    categories = Lines(
        label="Grades or points",
        help_text="One a line: grades best first, or a scale such as 1 to 5.",
    )
    tasks = forms.MultipleChoiceField(
        label="Ask it only of these tasks",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked it is asked of every task, later ones included.",
    )
    same_meaning = forms.BooleanField(
        label="This only corrects the wording, so the labels so far still answer it", required=False
    )


class ModelForm(forms.Form):
    name = forms.CharField()
    family = forms.CharField(
        required=False, help_text="Models of one family may favour each other."
    )
    scores = Pairs(label="Capability scores", help_text="One a line, such as MMLU = 86.4")


def _presets(study: Study, taken: set[str]) -> list[dict[str, Any]]:
    """The ready-made criteria that suit this study's items."""
    pairs, singles = (study.items.filter(b__isnull=single).exists() for single in (False, True))
    stated = Prompt.objects.filter(task__study=study).exclude(preference="").exists()
    return [
        {"name": name} | values
        for name, values in PRESETS.items()
        if name not in taken
        and (not (pairs or singles) or (singles if "kind" in values else pairs))
        and (name != "preference" or stated or not pairs)
    ]


@study_page()
def criteria(request: StudyRequest, study: Study) -> HttpResponse:
    def add(name: str) -> None:
        if name not in PRESETS:
            raise Http404
        editing.save_criterion(study, None, {"name": name} | PRESETS[name])

    def stop_asking(pk: str) -> str:
        criterion = picked(study.criteria, pk)
        editing.remove_criterion(criterion, keep_unused=True)
        return f"{criterion.name} is no longer asked. It is kept, and you can ask it again."

    def restore(pk: str) -> str:
        criterion = editing.save_criterion(study, picked(study.criteria, pk), {"retired": False})
        return f"{criterion.name} is asked again."

    def delete(pk: str) -> str:
        criterion = picked(study.criteria.filter(retired=True), pk)
        if editing.has_labels(criterion):
            raise Refusal(f"{criterion.name} has labels, so it cannot be deleted.")
        editing.remove_criterion(criterion)
        return f"Deleted {criterion.name}, which had no labels."

    buttons = {
        "add": add,
        "remove": stop_asking,
        "restore": restore,
        "delete": delete,
    }
    if done := press(request, buttons):
        return done
    listed = list(study.criteria.prefetch_related("tasks"))
    context = {
        "study": study,
        "criteria": listed,
        "deletable": [
            criterion
            for criterion in listed
            if criterion.retired and not editing.has_labels(criterion)
        ],
        "warnings": [
            warning
            for _, warnings in criteria_warnings_requested.send(Study, study=study)
            for warning in warnings or ()
        ],
        "presets": _presets(study, {one.name for one in listed}),
    }
    return render(request, "studies/criteria.html", context)


@study_page(read=Role.EDITOR)
def criterion(request: StudyRequest, study: Study, pk: int | None = None) -> HttpResponse:
    old = None if pk is None else get_object_or_404(study.criteria, pk=pk)
    labelled = old is not None and editing.is_in_use(old)
    form = CriterionForm(
        request.POST or None, initial=schemas.CriterionValues(old).data if old else {}
    )
    tasks = [(task.name, task.name) for task in study.tasks.all()]
    form.fields["tasks"].choices = tasks  # type: ignore[attr-defined]
    if not labelled:
        del form.fields["same_meaning"]
    if form.is_valid():
        with refusals_on(form):
            same_meaning = form.cleaned_data.pop("same_meaning", False)
            values = schemas.with_tasks(
                study, schemas.checked(schemas.CriterionValues(), form.cleaned_data)
            )
            new = editing.save_criterion(study, old, values, same_meaning)
            if labelled and new.pk != pk:
                messages.info(request, _describe_new_version(new))
            return guide.go("criteria", study.slug, guided=guide.is_on(request))
    context = {"study": study, "form": form, "criterion": old, "labelled": labelled}
    return render(request, "studies/criterion.html", context)


def _describe_new_version(criterion: Criterion) -> str:
    message = f"{criterion.name} is asked from now on. The old question keeps its labels."
    if item_count := editing.get_known_answers(criterion).values("item").distinct().count():
        message += (
            f" The known answers of {format_count(item_count, 'practice or check item')} were "
            "copied to it. If the new wording changes one, correct it under Data."
        )
    return message


@study_page()
def tasks(request: StudyRequest, study: Study) -> HttpResponse:
    def save(pk: str) -> None:
        values = schemas.checked(schemas.TaskValues(), {"name": request.POST.get("name")})
        editing.save_named(picked(study.tasks, pk) if pk else Task(study=study), values)

    if done := press(
        request, {"save": save, "remove": lambda pk: editing.remove_task(picked(study.tasks, pk))}
    ):
        return done
    counts = dict(study.items.values_list("task").annotate(Count("id")))
    listed = [(task, counts.get(task.pk, 0)) for task in study.tasks.all()]
    return render(request, "studies/tasks.html", {"study": study, "tasks": listed})


@study_page(read=Role.EDITOR)
def model(request: StudyRequest, study: Study, pk: int | None = None) -> HttpResponse:
    stored = (
        LanguageModel(study=study)
        if pk is None
        else get_object_or_404(study.language_models, pk=pk)
    )
    form = ModelForm(request.POST or None, initial=vars(stored))
    if form.is_valid():
        with refusals_on(form):
            editing.save_named(stored, schemas.checked(schemas.ModelValues(), form.cleaned_data))
            return redirect("tasks", study.slug)
    return render(request, "studies/model.html", {"study": study, "form": form, "model": stored})
