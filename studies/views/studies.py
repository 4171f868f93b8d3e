"""The list of studies, starting one, and a study's own settings."""

from uuid import UUID, uuid4

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import redirect, render

from studies import editing, lifecycle, schemas, uploads
from studies.access import StudyRequest, require, study_page, visible_studies
from studies.middleware import takes_files
from studies.models import Rater, Role, Study
from studies.views import guide
from studies.views.errors import refusals_on
from studies.views.forms import Text, posted
from studies.views.uploads import FilesForm, check_first


class NewStudyForm(FilesForm):
    name = forms.CharField(
        label="Name of the study", max_length=200, widget=forms.TextInput({"autofocus": True})
    )
    # The same after the browser's Back button (see workspace.js), and different on a new visit.
    form_id = forms.UUIDField(widget=forms.HiddenInput, initial=uuid4, required=False)
    field_order = ["name"]

    def clean_files(self) -> list[UploadedFile]:
        """Checked before the study is created, so that a refusal leaves none behind."""
        files = self.cleaned_data["files"]
        if len(files) > uploads.MAX_FILES:
            raise forms.ValidationError(f"Upload at most {uploads.MAX_FILES} files at a time.")
        return files


class StudyForm(forms.Form):
    name = forms.CharField()
    instructions = Text(
        rows=9,
        help_text="Markdown. Say who wrote the prompts and what a good response does for them. "
        "Annotators read this first, and judges get it too.",
    )
    plain_text = forms.BooleanField(
        label="Show prompts and responses as plain text, not as Markdown", required=False
    )
    gold_is_independent = forms.BooleanField(
        label="The gold was made without these people’s votes, so they can be scored on it",
        required=False,
    )


@login_required
def studies(request: StudyRequest) -> HttpResponse:
    simulated = Exists(Rater.objects.filter(study=OuterRef("pk"), simulated=True))
    listed = visible_studies(request.user).annotate(simulated=simulated).order_by("-created")
    return render(request, "studies/studies.html", {"studies": listed})


def _start_study(request: StudyRequest, name: str, form_id: UUID | None) -> Study:
    if form_id is None:
        return lifecycle.start_study(name, request.user)
    session_key = f"new_study:{form_id}"
    study = lifecycle.start_study(name, request.user, request.session.get(session_key))
    request.session[session_key] = study.pk
    return study


@takes_files
@login_required
def new_study(request: StudyRequest) -> HttpResponse:
    form = NewStudyForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            study = _start_study(request, form.cleaned_data["name"], form.cleaned_data["form_id"])
            return guide.go("upload", study.slug, check_first(study, request.user, form).pk)
    return render(request, "studies/new_study.html", {"form": form})


@study_page()
def settings(request: StudyRequest, study: Study) -> HttpResponse:
    if "delete" in request.POST:
        require(request.role, Role.OWNER)
        if request.POST.get("slug") == study.slug:
            lifecycle.delete_study(study)
            messages.success(request, f"{study.name} is deleted.")
            return redirect("studies")
        messages.error(request, f"Nothing was deleted. To confirm, type {study.slug}.")
    form = StudyForm(posted(request, "save"), initial=vars(study))
    if guide.is_on(request):
        form.fields = {name: form.fields[name] for name in ("instructions", "plain_text")}
    if form.is_valid():
        with refusals_on(form):
            editing.save_study(study, schemas.checked(schemas.StudyValues(), form.cleaned_data))
            if guide.is_on(request):
                return guide.go("preview", study.slug)
            messages.success(request, "Saved.")
            return redirect(request.path)
    return render(request, "studies/settings.html", {"study": study, "form": form})
