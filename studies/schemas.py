"""The parts of a study as plain data, checked in the same way for the API and the set-up file."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, NoReturn, get_args, get_origin, get_type_hints

from rest_framework import serializers as s

from studies.errors import Refusal
from studies.models import Criterion, Study, Task

LONG_TEXT = 100_000


class Strict(s.Serializer):
    """A misspelt key is refused: ignoring it would silently leave a setting as it was."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys()):
            raise s.ValidationError({min(unknown): [f"Unknown. Use {', '.join(self.fields)}."]})
        return super().to_internal_value(data)


class ListedChoiceField(s.ChoiceField):
    """A `ChoiceField` whose error lists the valid values."""

    def fail(self, key: str, **kwargs: Any) -> NoReturn:
        if key != "invalid_choice":
            super().fail(key, **kwargs)
        valid_values = ", ".join(str(value) for value in self.choices if value != "")
        raise s.ValidationError(
            f'"{kwargs["input"]}" is not a valid choice. Use one of: {valid_values}.', code=key
        )


def sentences(errors: Any, path: str = "") -> list[str]:
    """A serializer's nested errors, each with the place that it concerns."""
    if isinstance(errors, dict):
        places = {
            key: ""
            if key == "non_field_errors"
            else f"{key + 1}: "
            if isinstance(key, int)
            else f"{key}: "
            for key in errors
        }
        return [
            line for key, inner in errors.items() for line in sentences(inner, path + places[key])
        ]
    if isinstance(errors, list):
        if any(isinstance(inner, dict) for inner in errors):
            return sentences(dict(enumerate(errors)), path)
        return [line for inner in errors for line in sentences(inner, path)]
    return [f"{path}{errors}"]


def checked(schema: s.BaseSerializer, values: Any) -> Any:
    try:
        return schema.run_validation(values)
    except s.ValidationError as error:
        raise Refusal(" ".join(sentences(error.detail))) from None


def long_text(**options: Any) -> s.CharField:
    return s.CharField(
        max_length=LONG_TEXT, allow_blank=True, trim_whitespace=False, required=False, **options
    )


class StudyValues(Strict):
    name = s.CharField(max_length=200, required=False)
    instructions = long_text(help_text="Markdown, for annotators and judges.")
    plain_text = s.BooleanField(required=False, help_text="Show texts as written, not as Markdown.")
    gold_is_independent = s.BooleanField(
        required=False,
        help_text="People's votes did not produce the gold, so they can be scored on it.",
    )


class TaskValues(Strict):
    name = s.CharField(max_length=200)


class ModelValues(Strict):
    name = s.CharField(max_length=200)
    family = s.CharField(max_length=200, allow_blank=True, required=False)
    scores = s.DictField(child=s.FloatField(), required=False, help_text='Such as {"MMLU": 86.4}.')

    def validate_scores(self, scores: dict[str, float]) -> dict[str, float]:
        return {
            s.CharField(max_length=200).run_validation(name): one for name, one in scores.items()
        }


class TaskNames(s.ListField):
    child = s.CharField(max_length=200)

    def to_representation(self, value: Any) -> list[str]:
        return [task.name for task in value.all()]


class CriterionValues(Strict):
    name = s.CharField(max_length=200)
    kind = ListedChoiceField(Criterion.Kind.values, required=False)
    question = s.CharField(max_length=2000)
    guideline = long_text()
    ties = s.BooleanField(required=False)
    both_bad = s.BooleanField(required=False)
    categories = s.ListField(
        child=s.CharField(max_length=200),
        required=False,
        help_text="Grades, best first, or the points of a scale, lowest first.",
    )
    tasks = TaskNames(required=False, help_text="Empty for every task.")
    retired = s.BooleanField(required=False)


def with_tasks(study: Study, values: Mapping[str, Any]) -> dict[str, Any]:
    """A criterion's values, with its tasks looked up by name."""
    if "tasks" not in values:
        return dict(values)
    known: dict[str, Task] = {name: task for task in study.tasks.all() for name in task.all_names}
    if unknown := set(values["tasks"]) - known.keys():
        raise Refusal(f"This study has no task called {min(unknown)!r}.")
    return {**values, "tasks": [known[name] for name in values["tasks"]]}


@cache
def from_dataclass(kind: type) -> type[s.Serializer]:
    """The schema of a result that is made of plain values, lists and other such results."""
    members = {name: _field(hint) for name, hint in get_type_hints(kind).items()}
    return type(kind.__name__, (s.Serializer,), members | {"__doc__": ""})


_PLAIN: dict[Any, Any] = {
    int: s.IntegerField,
    float: s.FloatField,
    bool: s.BooleanField,
    str: s.CharField,
    datetime: s.DateTimeField,
}


def _field(hint: Any, **options: Any) -> Any:
    inner = [one for one in get_args(hint) if one is not NoneType]
    if NoneType in get_args(hint):
        return _field(inner[0], allow_null=True)
    if get_origin(hint) is list:
        return s.ListField(child=_field(inner[0]), **options)
    if get_origin(hint) is dict:
        return s.DictField(child=_field(inner[1]), **options)
    return (_PLAIN.get(hint) or from_dataclass(hint))(**options)
