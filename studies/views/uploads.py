"""Uploading files, checking how they will be read, and importing them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from studies import uploads
from studies.access import StudyRequest, study_page
from studies.formats import columns, limits
from studies.formats.layouts import LAYOUTS
from studies.formats.rows import BadInput, Reading
from studies.importing.inspection import Inspection
from studies.importing.options import PAIRINGS, Options, Problem, Source, Summary
from studies.middleware import takes_files
from studies.models import Role, Study, Upload, User
from studies.views import guide
from studies.views.errors import refusals_on
from studies.views.forms import Files, Pairs

_FIELDS = {
    **{field: described for field, (described, _) in columns.FIELDS.items()},
    columns.ROW_ID: "Id of the vote",
    columns.METADATA: "Keep as metadata",
    columns.IGNORE: "Leave out",
}
_ENCODINGS = {
    "": "UTF-8",
    "cp1252": "Western (Excel’s plain CSV)",
    "utf-16": "UTF-16 (Excel’s Unicode text)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
    "mac-roman": "Mac Roman",
}
_EXAMPLES = 3


class FilesForm(forms.Form):
    files = Files(  # type: ignore[assignment]
        allow_empty_file=True,
        help_text="CSV, Excel, JSON, JSON Lines or Parquet, with pairs, responses or labels. "
        "You check how they are read before anything is imported.",
    )


class ReadingForm(forms.Form):
    layout = forms.ChoiceField(
        label="Format",
        choices=[("", "Recognise it"), *((name, one.title) for name, one in LAYOUTS.items())],
        required=False,
    )
    encoding = forms.ChoiceField(choices=list(_ENCODINGS.items()), required=False)
    sheet = forms.CharField(required=False, help_text="For a workbook with several.")


class GradeLists(forms.CharField):
    """`Options.grades`, one list a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return super().clean(value).splitlines()


class OptionsForm(forms.Form):
    skip_unusable = forms.BooleanField(
        label="Leave out the answers that are no choice",
        help_text="And a person’s later answers that contradict their first.",
        required=False,
    )
    answers = Pairs(
        rows=2, label="What the file’s answers mean", help_text="One a line, such as 1 = a"
    )
    grades = GradeLists(
        label="Grades, from best to worst",
        help_text="Separated by commas, such as Excellent, Good, Poor. The first counts as a pass. "
        "Use one line for each set of grades.",
        required=False,
        max_length=5000,
        widget=forms.Textarea({"rows": 2}),
    )
    pairing = forms.ChoiceField(
        label="Single responses", choices=list(PAIRINGS.items()), required=False
    )
    baseline = forms.CharField(label="Baseline model", required=False)
    per_prompt = forms.IntegerField(label="Pairs a prompt, in a sample", min_value=1)
    seed = forms.IntegerField(label="Seed of the sample", min_value=0, max_value=2**31)
    task = forms.CharField(required=False, help_text="For a file without that column.")
    criterion = forms.CharField(required=False, help_text="For a file without that column.")
    rater_kind = forms.ChoiceField(
        label="The labels are by",
        choices=[
            ("", "Whom the file says, or people"),
            ("human", "People"),
            ("judge", "An LLM judge"),
            ("gold", "A gold key"),
        ],
        required=False,
    )
    ties = forms.NullBooleanField(
        label="New criteria offer a tie",
        widget=forms.Select(
            choices=[("", "If the labels suggest so"), ("True", "Yes"), ("False", "No")]
        ),
        required=False,
    )
    simulated = forms.BooleanField(label="Mark these raters as simulated", required=False)
    more_votes = forms.BooleanField(
        label="These are further votes, even where they equal stored ones", required=False
    )
    prompts_only = forms.BooleanField(
        label="The file holds prompts alone, for models to answer", required=False
    )
    random_sample = forms.BooleanField(
        label="The items that people labelled here were chosen at random", required=False
    )
    same_meaning = forms.BooleanField(
        label="A set-up file’s new wording only corrects the old", required=False
    )


@dataclass(frozen=True)
class Column:
    name: str
    field: forms.BoundField
    examples: list[str]

    @property
    def is_left_out(self) -> bool:
        return bool(self.field.initial == columns.IGNORE)


class FileView:
    """One file, with a form for how it is read and a choice for each of its columns."""

    def __init__(self, number: int, source: Source, data: Any) -> None:
        self.source = source
        self.form = ReadingForm(data, prefix=f"file{number}", initial=vars(source.reading))
        self.mapping = forms.Form(data, prefix=f"file{number}")
        self.columns: list[Column] = []
        self.fields: dict[str, str] = {}
        self.title, self.pairing = (
            {"setup": "a study’s set-up", "archive": "a study’s archive"}.get(source.kind, ""),
            "",
        )
        if source.kind == "table":
            with suppress(BadInput):  # the check has already said what is wrong
                self._inspect(Inspection.of(source))

    def _inspect(self, inspection: Inspection) -> None:
        self.title, self.pairing = inspection.layout.title, inspection.layout.pairing
        self.fields = dict(islice(inspection.fields().items(), limits.COLUMNS))
        for index, (name, field) in enumerate(self.fields.items()):
            self.mapping.fields[str(index)] = forms.ChoiceField(
                choices=list(_FIELDS.items()),
                initial=field,
                required=False,
                widget=forms.Select({"aria-label": f"What {name} holds"}),
            )
            cells = (
                str(row[name])[:90]
                for row in inspection.sample
                if row.get(name) not in (None, "", [], {})
            )
            self.columns.append(
                Column(name, self.mapping[str(index)], list(dict.fromkeys(cells))[:_EXAMPLES])
            )

    def reading(self) -> Reading:
        old = self.source.reading
        if not (self.form.is_valid() and self.mapping.is_valid()):
            return old
        if self.form.has_changed():
            # The columns that were on the page may not be the ones that this way of reading finds.
            return Reading(**self.form.cleaned_data)
        # Metadata is what is left over, so an untouched one may yet turn out to name the rater.
        # Likewise an untouched id may turn out to number the votes, once those are mapped, and a
        # column without examples is mapped by its first value.
        chosen = {
            one.name: self.mapping.cleaned_data[one.field.name] or self.fields[one.name]
            for one in self.columns
            if (one.examples and self.fields[one.name] not in (columns.METADATA, "pair"))
            or one.name in old.columns
            or one.field.name in self.mapping.changed_data
        }
        return replace(old, columns=chosen)


def check_first(study: Study, user: User, form: FilesForm) -> Upload:
    return uploads.receive(
        study, user, form.cleaned_data["files"], Reading(), Options(dry_run=True)
    )


@takes_files
@study_page(read=Role.EDITOR)
def add_data(request: StudyRequest, study: Study) -> HttpResponse:
    form = FilesForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            return guide.go(
                "upload",
                study.slug,
                check_first(study, request.user, form).pk,
                guided=guide.is_on(request),
            )
    return render(
        request,
        "studies/add_data.html",
        {
            "study": study,
            "form": form,
            "uploads": uploads.visible(study, request.user, request.role)[:10],
        },
    )


@study_page(read=Role.EDITOR, during_import=True)
def upload(request: StudyRequest, study: Study, pk: int) -> HttpResponse:
    found = get_object_or_404(uploads.visible(study, request.user, request.role), pk=pk)
    context: dict[str, Any] = {"study": study, "upload": found}
    if found.state in (Upload.State.CHECKED, Upload.State.REFUSED):
        data = request.POST or None
        files = [
            FileView(number, source, data) for number, source in enumerate(uploads.sources(found))
        ]
        pairing = found.options.get("pairing") or next(
            (one.pairing for one in files if one.pairing), ""
        )
        form = OptionsForm(data, initial=vars(Options()) | found.options | {"pairing": pairing})
        singles = any("response" in file.fields.values() for file in files)
        if form.is_valid():
            with refusals_on(form):
                _submit(found, files, form.cleaned_data, dry_run="import" not in request.POST)
                if (
                    guide.is_on(request)
                    and found.state == Upload.State.DONE
                    and study.items.exists()
                ):
                    messages.success(request, str(Summary(**found.summary or {})))
                    return guide.go("criteria", study.slug)
                return redirect(request.get_full_path())
        unusable = any(problem["unusable"] for problem in found.problems)
        context |= {
            "files": files,
            "form": form,
            "singles": singles,
            "has_grades": any({"response", "choice"} <= set(file.fields.values()) for file in files)
            or any("--grades" in problem["cause"] for problem in found.problems)
            or found.options.get("grades"),
            "has_contradictions": any(
                "--more-votes" in problem["cause"] for problem in found.problems
            ),
            "unusable": unusable
            or found.options.get("skip_unusable")
            or found.options.get("answers"),
        }
    context["problems"] = [Problem(**problem) for problem in found.problems]
    context["repeats"] = Summary(**found.summary or {}).describe_repeats()
    context["left_out"] = [Problem(**one) for one in (found.summary or {}).get("left_out", [])]
    return render(request, "studies/upload.html", context)


def _submit(found: Upload, files: list[FileView], values: dict[str, Any], dry_run: bool) -> None:
    if values["pairing"] != "baseline":
        values["baseline"] = ""
    # Nobody has seen yet what another format or sheet makes of a file.
    unseen = any(file.form.has_changed() for file in files)
    uploads.submit(
        found, [file.reading() for file in files], Options(**values, dry_run=dry_run or unseen)
    )
