"""A study's whole set-up as one TOML file, which can live in git."""

import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w
from rest_framework import serializers

from studies import editing, parts, schemas
from studies.errors import Refusal
from studies.importing.options import Source
from studies.models import Criterion, LanguageModel, Study, Task

MAX_BYTES = 10 * 2**20


class _Criterion(schemas.CriterionValues):
    question = serializers.CharField(max_length=2000, required=False)


class _Setup(schemas.StudyValues):
    tasks = schemas.TaskNames(required=False)
    criteria = _Criterion(many=True, required=False)
    models = schemas.ModelValues(many=True, required=False, source="language_models")


def _present(value: Any) -> Any:
    """TOML has no null, so a setting without a value is left out."""
    if isinstance(value, dict):
        return {key: _present(inner) for key, inner in value.items() if inner is not None}
    return [_present(inner) for inner in value] if isinstance(value, list) else value


def _read_sections(study: Study) -> Iterator[tuple[parts.Section, Any]]:
    for section in parts.sections():
        if stored := section.read(study):
            yield section, section.schema().to_representation(stored)


def write_setup(study: Study, with_secrets: bool = True) -> Iterator[bytes]:
    setup = dict(_Setup(study).data)
    for section, values in _read_sections(study):
        if not with_secrets:
            for key in section.secret_keys:
                del values[key]
        setup[section.key] = values
    yield tomli_w.dumps(_present(setup), multiline_strings=True).encode()


def describe_hidden_keys(study: Study) -> str:
    """Name the keys with a value that `write_setup` leaves out when `with_secrets` is false."""
    keys = [
        f"{section.key}.{key}"
        for section, values in _read_sections(study)
        for key in section.secret_keys
        if values[key]
    ]
    return f"Left out because you may only read this study: {', '.join(keys)}." if keys else ""


class SetupFile:
    """Keys that the file leaves out stay as they are."""

    def __init__(self, source: Source, same_meaning: bool) -> None:
        self._same_meaning = same_meaning
        try:
            if source.path.stat().st_size > MAX_BYTES:
                raise ValueError(f"a set-up file has at most {MAX_BYTES >> 20} MB")
            written = tomllib.loads(source.path.read_text("utf-8-sig"))
        except OSError as error:
            raise Refusal(f"{source.name} cannot be opened ({error.strerror}).") from None
        except (ValueError, RecursionError) as error:
            raise Refusal(f"{source.name} is not valid TOML in UTF-8: {error}.") from None
        setup = _Setup(data=written)
        for section in parts.sections():
            setup.fields[section.key] = section.schema()
            setup.fields[section.key].required = False
        if not setup.is_valid():
            raise Refusal(
                "\n".join(f"{source.name}: {line}" for line in schemas.sentences(setup.errors))
            )
        self._values = dict(setup.validated_data)

    def add_tasks(self, study: Study) -> None:
        for name in self._values.get("tasks", []):
            if not study.tasks.named(name).exists():
                editing.save_named(Task(study=study), {"name": name})

    def apply_questions(self, study: Study, ids: Mapping[int, int] = {}) -> list[str]:
        """Apply the part that labels depend on, and say which criteria were replaced or retired.
        New criteria get the `ids` that are given for their positions."""
        values = self._values
        own = {key: values[key] for key in schemas.StudyValues().get_fields() if key in values}
        editing.save_study(study, own)
        for model in values.get("language_models", []):
            known = study.language_models.named(model["name"]).first()
            editing.save_named(
                known or LanguageModel(study=study),
                model | {"name": known.name} if known else model,
            )
        if "criteria" not in values:
            return []
        before = set(study.criteria.filter(retired=False).values_list("name", flat=True))
        names = [criterion["name"] for criterion in values["criteria"]]
        if len(set(names)) < len(names):
            raise Refusal("The set-up file names a criterion twice.")
        listed = [
            self._criterion(study, position, one, ids.get(position)).pk
            for position, one in enumerate(values["criteria"])
        ]
        for criterion in study.criteria.filter(retired=False).exclude(pk__in=listed):
            editing.remove_criterion(criterion)
        retired_by_name = dict(study.criteria.values_list("name", "retired"))
        return [
            f"The criterion {name!r} is no longer asked, and keeps its labels."
            if name in retired_by_name
            else f"The criterion {name!r} had no labels, and is deleted."
            for name in sorted(before)
            if retired_by_name.get(name, True)
        ]

    def _criterion(
        self, study: Study, position: int, values: dict[str, Any], new_id: int | None
    ) -> Criterion:
        if values.get("retired"):
            old = study.criteria.filter(name=values["name"]).first()
        else:
            old = editing.current_version(study, values["name"])
        values = schemas.with_tasks(study, values) | {"position": position}
        values |= {
            "retired": values.get("retired", False),
            "name": old.name if old else values["name"],
        }
        return editing.save_criterion(study, old, values, self._same_meaning, new_id)

    def apply_rest(self, study: Study) -> None:
        for section in parts.sections():
            if section.key in self._values:
                section.apply(study, self._values[section.key])
