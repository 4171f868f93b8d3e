"""Studies and their set-up over REST."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers as s

from studies import editing, lifecycle, schemas
from studies.access import visible_studies
from studies.api.base import STUDY, Call, Routes
from studies.criteria import PRESETS
from studies.models import Criterion, LanguageModel, Rater, Role, Study, Task

route = Routes()


class NewStudy(schemas.StudyValues):
    slug = s.RegexField(r"^[-a-zA-Z0-9_]+$", max_length=80)


class StoredStudy(NewStudy):
    created = s.DateTimeField()


class StoredTask(schemas.TaskValues):
    id = s.IntegerField()


class StoredModel(schemas.ModelValues):
    id = s.IntegerField()


class StoredCriterion(schemas.CriterionValues):
    id = s.IntegerField()


class CriterionChange(schemas.CriterionValues):
    same_meaning = s.BooleanField(required=False, help_text="New wording only corrects the old.")


class StoredRater(s.ModelSerializer):
    class Meta:
        model = Rater
        fields = ["id", "name", "kind", "simulated", "excluded"]


@route("get", "studies/", returns=[StoredStudy])
def list_studies(call: Call) -> Any:
    """The studies that this token's user may see"""
    return visible_studies(call.user).order_by("slug")


@route("post", "studies/", body=NewStudy, returns=StoredStudy, status=201)
def create_study(call: Call) -> Study:
    """Make a study, with you as its owner"""
    study = lifecycle.create_study(call.body.pop("slug"), owner=call.user)
    return editing.save_study(study, call.body)


@route("get", STUDY, returns=StoredStudy)
def read_study(call: Call) -> Study:
    """A study"""
    return call.study


@route("patch", STUDY, body=schemas.StudyValues, returns=StoredStudy)
def change_study(call: Call) -> Study:
    """Change a study's name, instructions or settings"""
    return editing.save_study(call.study, call.body)


@route("delete", STUDY, needs=Role.OWNER)
def delete_study(call: Call) -> None:
    """Delete a study and all its labels, for good"""
    lifecycle.delete_study(call.study)


@route("get", STUDY + "tasks/", returns=[StoredTask])
def list_tasks(call: Call) -> Any:
    """A study's tasks"""
    return call.study.tasks.all()


@route("post", STUDY + "tasks/", body=schemas.TaskValues, returns=StoredTask, status=201)
def add_task(call: Call) -> Task:
    """Add a task"""
    return editing.save_named(Task(study=call.study), call.body)


@route("patch", STUDY + "tasks/<int:id>/", body=schemas.TaskValues, returns=StoredTask)
def rename_task(call: Call, id: int) -> Task:
    """Rename a task"""
    return editing.save_named(get_object_or_404(call.study.tasks, pk=id), call.body)


@route("delete", STUDY + "tasks/<int:id>/")
def remove_task(call: Call, id: int) -> None:
    """Remove a task that has no items"""
    editing.remove_task(get_object_or_404(call.study.tasks, pk=id))


@route("get", STUDY + "models/", returns=[StoredModel])
def list_models(call: Call) -> Any:
    """The models that write or judge in a study"""
    return call.study.language_models.all()


@route("post", STUDY + "models/", body=schemas.ModelValues, returns=StoredModel, status=201)
def add_model(call: Call) -> LanguageModel:
    """Add a model"""
    return editing.save_named(LanguageModel(study=call.study), call.body)


@route("patch", STUDY + "models/<int:id>/", body=schemas.ModelValues, returns=StoredModel)
def change_model(call: Call, id: int) -> LanguageModel:
    """Change a model's name, family or capability scores"""
    return editing.save_named(get_object_or_404(call.study.language_models, pk=id), call.body)


@route("get", "presets/", returns=[schemas.CriterionValues])
def list_presets(call: Call) -> Any:
    """Ready-made criteria, each of which can be posted as it is"""
    return [{"name": name} | values for name, values in PRESETS.items()]


@route("get", STUDY + "criteria/", returns=[StoredCriterion])
def list_criteria(call: Call) -> Any:
    """A study's criteria, retired ones included"""
    return call.study.criteria.prefetch_related("tasks")


@route(
    "post", STUDY + "criteria/", body=schemas.CriterionValues, returns=StoredCriterion, status=201
)
def add_criterion(call: Call) -> Criterion:
    """Add a criterion"""
    return editing.save_criterion(call.study, None, schemas.with_tasks(call.study, call.body))


@route("patch", STUDY + "criteria/<int:id>/", body=CriterionChange, returns=StoredCriterion)
def change_criterion(call: Call, id: int) -> Criterion:
    """Change a criterion

    If its wording or choices change, the answer is a new criterion with a new id. Labels stay with
    the old one, which is retired."""
    old, values = (
        get_object_or_404(call.study.criteria, pk=id),
        schemas.with_tasks(call.study, call.body),
    )
    same_meaning = values.pop("same_meaning", False)
    return editing.save_criterion(call.study, old, values, same_meaning)


@route("delete", STUDY + "criteria/<int:id>/")
def remove_criterion(call: Call, id: int) -> None:
    """Stop asking a criterion

    One that has labels is retired, and keeps them. Any other is deleted. To keep it, change it
    with `retired` set to true."""
    editing.remove_criterion(get_object_or_404(call.study.criteria, pk=id))


@route("get", STUDY + "raters/", returns=[StoredRater])
def list_raters(call: Call) -> Any:
    """The people, judges and gold keys that have labelled"""
    return call.study.raters.all()
