"""Importing files over REST."""

from dataclasses import fields
from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers as s
from rest_framework.response import Response

from studies import uploads
from studies.api.base import STUDY, Call, Routes
from studies.formats.layouts import LAYOUTS
from studies.formats.rows import Reading
from studies.importing.options import PAIRINGS, ImportRefused, Options, Problem, assignments
from studies.models import Rater, Role, Upload
from studies.schemas import Strict

route = Routes()


class ImportSettings(Strict):
    """As the options of `jurybox import`."""

    column = s.ListField(child=s.CharField(), required=False, help_text="Each as FIELD=NAME.")
    answer = s.ListField(child=s.CharField(), required=False, help_text="Each as OLD=NEW.")
    grades = s.ListField(
        child=s.CharField(max_length=5000), required=False, help_text="Each as BEST,...,WORST."
    )
    encoding = s.CharField(required=False)
    sheet = s.CharField(required=False)
    layout = s.ChoiceField(list(LAYOUTS), required=False)
    task = s.CharField(required=False)
    criterion = s.CharField(required=False)
    rater_kind = s.ChoiceField(Rater.Kind.values, required=False)
    simulated = s.BooleanField(required=False)
    ties = s.BooleanField(required=False, allow_null=True)
    skip_unusable = s.BooleanField(required=False)
    more_votes = s.BooleanField(required=False)
    pairing = s.ChoiceField(list(PAIRINGS), required=False)
    baseline = s.CharField(required=False)
    per_prompt = s.IntegerField(required=False, min_value=1, max_value=1000)
    seed = s.IntegerField(required=False, min_value=0, max_value=2**31)
    same_meaning = s.BooleanField(required=False)
    prompts_only = s.BooleanField(required=False)
    random_sample = s.BooleanField(required=False)
    dry_run = s.BooleanField(required=False)


class NewImport(ImportSettings):
    file = s.ListField(
        child=s.FileField(allow_empty_file=True), min_length=1, max_length=uploads.MAX_FILES
    )


class ImportProblem(s.Serializer):
    file = s.CharField()
    row = s.IntegerField(allow_null=True)
    column = s.CharField()
    cause = s.CharField()
    unusable = s.BooleanField(help_text="`skip_unusable` would leave this answer out.")


class ImportSummary(s.Serializer):
    items = s.IntegerField()
    known_items = s.IntegerField()
    labels = s.IntegerField()
    known_labels = s.IntegerField()
    prompts = s.IntegerField()
    tasks = s.IntegerField()
    models = s.IntegerField()
    inferred = s.ListField(child=s.CharField())
    left_out = ImportProblem(many=True)
    left_out_count = s.IntegerField()
    # These have defaults for the summaries that earlier releases stored.
    updated_items = s.IntegerField(default=0, help_text="Known items with new metadata or purpose.")
    merged_rows = s.IntegerField(default=0, help_text="Rows without labels that repeat another.")
    merged_labels = s.IntegerField(default=0, help_text="A named person's repeated labels.")


class Import(s.Serializer):
    id = s.IntegerField()
    state = s.ChoiceField(Upload.State.values, help_text="A dry run ends as `checked`.")
    progress = s.FloatField()
    summary = ImportSummary(allow_null=True)
    problems = ImportProblem(many=True)
    created = s.DateTimeField()


def _visible(call: Call) -> Any:
    return uploads.visible(call.study, call.user, call.role)


def _settings(body: dict[str, Any]) -> tuple[Reading, Options]:
    body["columns"] = {name: field for field, name in assignments(body.get("column"), "FIELD=NAME")}
    body["answers"] = dict(assignments(body.get("answer"), "OLD=NEW"))

    def given(kind: Any) -> Any:
        return kind(**{one.name: body[one.name] for one in fields(kind) if one.name in body})

    return given(Reading), given(Options)


@route("get", STUDY + "imports/", needs=Role.EDITOR, returns=[Import], during_import=True)
def list_imports(call: Call) -> Any:
    """The latest 100 uploads"""
    return _visible(call)[:100]


@route("post", STUDY + "imports/", body=NewImport, files=True, returns=Import, status=201)
def import_files(call: Call) -> Any:
    """Import pairs, responses, labels, a set-up file or an archive

    Up to 1 MB is imported at once, and a refusal is then a 400. Larger files are imported in the
    background: ask again until `state` is no longer `working`."""
    return _outcome(
        uploads.receive(call.study, call.user, call.body["file"], *_settings(call.body))
    )


@route("get", STUDY + "imports/<int:id>/", needs=Role.EDITOR, returns=Import, during_import=True)
def read_import(call: Call, id: int) -> Upload:
    """How an import stands"""
    return get_object_or_404(_visible(call), pk=id)


@route("post", STUDY + "imports/<int:id>/", body=ImportSettings, returns=Import)
def import_again(call: Call, id: int) -> Any:
    """Import the files of a dry run or a refused import, with these settings"""
    upload, (reading, options) = get_object_or_404(_visible(call), pk=id), _settings(call.body)
    return _outcome(uploads.submit(upload, [reading] * len(upload.files), options))


def _outcome(upload: Upload) -> Upload | Response:
    if upload.state != Upload.State.REFUSED:
        return upload
    refusal = ImportRefused([Problem(**problem) for problem in upload.problems])
    return Response({"detail": str(refusal), **Import(upload).data}, 400)
