"""Judges and their runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from judging import runs, schemas
from judging.judges import latest_judges
from judging.models import Connection, Judge, Run
from judging.progress import RunProgress, progress
from judging.views.funding import funding
from studies.access import StudyRequest, study_page
from studies.errors import Refusal
from studies.importing.options import PAIRINGS
from studies.models import Rater, Role, Study
from studies.schemas import checked
from studies.views.forms import picked, press

TRIAL = 5


class RunForm(forms.Form):
    judges = forms.MultipleChoiceField(label="Run", widget=forms.CheckboxSelectMultiple)
    task = forms.ChoiceField(required=False)
    criterion = forms.ChoiceField(required=False)
    metadata = forms.CharField(required=False, help_text="As key=value.")
    sample = forms.IntegerField(label="A random sample of", required=False, min_value=1)
    repeats = forms.IntegerField(
        label="Times to ask", required=False, min_value=1, help_text="Twice measures consistency."
    )
    pairing = forms.ChoiceField(
        label="Then",
        choices=[(key, PAIRINGS[key]) for key in ("all", "baseline", "sample", "none")],
        required=False,
    )
    baseline = forms.CharField(label="Baseline model", required=False)
    concurrency = forms.IntegerField(label="Calls at once", required=False, min_value=1)
    budget = forms.FloatField(
        label="Budget in $", required=False, help_text="A hard stop, for all of them together."
    )
    no_budget = forms.BooleanField(label="Run without a budget", required=False)
    labelled = forms.BooleanField(label="Only what people have labelled", required=False)
    probes = forms.BooleanField(
        label="The probes with known answers, in place of the study’s items", required=False
    )
    follow = forms.BooleanField(
        label="Also take on items that arrive later, on the same budget", required=False
    )

    def __init__(self, study: Study, data: Any, asked: list[str]) -> None:
        writing = (
            any(judge.mode == Judge.Mode.GENERATE for judge in latest_judges(study, asked))
            if asked
            else False
        )
        offered = {
            f"{one.name}@{one.version}": one
            for one in [
                *latest_judges(study, writers=writing),
                *(latest_judges(study, asked) if asked else []),
            ]
        }
        chosen = [name for name, one in offered.items() if writing or not asked or name in asked]
        super().__init__(data, initial={"judges": chosen})
        choices = {
            "judges": [(name, one.title) for name, one in offered.items()],
            "task": [("", "All"), *((one.name, one.name) for one in study.tasks.all())],
            "criterion": [
                ("", "All"),
                *((one.name, one.name) for one in study.criteria.filter(retired=False)),
            ],
        }
        for name, listed in choices.items():
            self.fields[name].choices = listed  # type: ignore[attr-defined]
        for name in (
            ("criterion", "metadata", "repeats", "labelled", "probes")
            if writing
            else ("pairing", "baseline")
        ):
            del self.fields[name]


def get_run_actions(request: StudyRequest, study: Study) -> dict[str, Callable[[str], object]]:
    study_runs = Run.objects.filter(judge__study=study)

    def change_budget(run_id: str) -> None:
        run, values = picked(study_runs, run_id), funding(request)
        if values["budget"] is None and not values["no_budget"]:
            raise Refusal("Enter the new budget, or choose to run without one.")
        runs.resume_run(run, **values)

    return {
        "pause": lambda pk: runs.pause_run(picked(study_runs, pk).pk),
        "resume": lambda pk: runs.resume_run(picked(study_runs, pk)),
        "cancel": lambda pk: runs.cancel_run(picked(study_runs, pk)),
        "change_budget": change_budget,
    }


@dataclass(frozen=True)
class RunCard:
    """The runs that a judge's card shows, oldest first."""

    runs: list[RunProgress]

    @property
    def unfinished(self) -> RunProgress | None:
        return next((run for run in self.runs if run.state in Run.UNFINISHED), None)

    @property
    def follower(self) -> RunProgress | None:
        return next((run for run in self.runs if run.follows), None)

    @property
    def retriable(self) -> RunProgress | None:
        """The ended run whose failed calls can be tried again."""
        main_runs = (run for run in self.runs if run.purpose in ("verdicts", "responses"))
        return next((run for run in main_runs if run.state == Run.State.DONE and run.failed), None)

    @property
    def is_running(self) -> bool:
        return any(run.state == Run.State.RUNNING for run in self.runs)

    @property
    def has_invalid_replies(self) -> bool:
        return any(run.invalid for run in self.runs if run.purpose != "drift check")


def build_run_card(judge: Judge) -> RunCard:
    """A drift check, a tuning step or a retry is shown beside the judge's run, not in its place."""
    run_ids = set(runs.open_runs(judge.study).filter(judge=judge).values_list("id", flat=True))
    main_run = runs.get_main_run(judge) or judge.runs.filter(for_tuning=True).first()
    if main_run:
        later_retries = judge.runs.filter(is_retry=True, pk__gt=main_run.pk)
        run_ids.update(retry_ids := later_retries.values_list("id", flat=True)[:1])
        # A retry can have taken all its calls.
        if not (retry_ids and main_run.is_empty):
            run_ids.add(main_run.pk)
    return RunCard([progress(run_id) for run_id in sorted(run_ids)])


@study_page()
def judges(request: StudyRequest, study: Study) -> HttpResponse:
    if done := press(request, get_run_actions(request, study)):
        return done
    # A candidate's tuning steps belong on the tuning's page.
    open_runs = runs.open_runs(study).filter(Q(judge__candidate=False) | Q(for_tuning=False))
    active = study.judges.filter(runs__in=open_runs)
    shown = dict.fromkeys([*latest_judges(study, writers=True), *latest_judges(study), *active])
    listed = [(judge, build_run_card(judge)) for judge in shown]
    context = {
        "study": study,
        "judges": listed,
        "running": any(card.is_running for _, card in listed),
        "has_items": study.items.exists(),
        "imported": study.raters.filter(kind=Rater.Kind.JUDGE, judge=None),
        "has_connection": Connection.objects.exclude(url="").exists(),
    }
    return render(request, "judging/judges.html", context)


@study_page(read=Role.EDITOR)
def new_run(request: StudyRequest, study: Study) -> HttpResponse:
    try:
        form = RunForm(study, request.POST or None, request.GET.getlist("judges"))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("judges", study.slug)
    context: dict[str, Any] = {"study": study, "form": form}
    if not form.is_bound or form.is_valid():
        try:
            values = checked(
                schemas.RunValues(), form.cleaned_data if form.is_bound else form.initial
            )
            values |= {"sample": TRIAL, "follow": False} if "try" in request.POST else {}
            chosen = latest_judges(study, values["judges"])
            context["estimates"] = estimates = runs.estimates(
                study, chosen, schemas.scope_from(values)
            )
            context["cost"] = (
                None
                if any(one.cost is None for one in estimates)
                else sum(one.cost or 0 for one in estimates)
            )
            if request.POST.keys() & {"start", "try"}:
                runs.start_runs(
                    study,
                    chosen,
                    **schemas.run_options(values | {"follow": values["follow"] or None}),
                )
                return (
                    redirect("judge", study.slug, chosen[0].pk)
                    if len(chosen) == 1
                    else redirect("judges", study.slug)
                )
        except Refusal as refusal:
            context["refusal"] = refusal
    return render(request, "judging/new_run.html", context)
