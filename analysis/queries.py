"""What a URL can ask of the analysis, for pages and the API alike."""

import json
from dataclasses import fields
from typing import Any

from rest_framework import serializers

from analysis.loading import Selection
from analysis.stats.conventions import DESCRIPTIONS, Conventions
from studies.errors import Refusal
from studies.exporting.filters import Filters
from studies.models import Study
from studies.schemas import ListedChoiceField


class ConventionsQuery(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {
            name: ListedChoiceField(
                list(options),
                default=next(iter(options)),
                help_text=f"{lead} "
                + "; ".join(f"{said} (`{key}`)" for key, said in options.items()),
            )
            for name, (lead, options) in DESCRIPTIONS.items()
        }


class ReportQuery(ConventionsQuery):
    task = serializers.CharField(required=False)
    criterion = serializers.CharField(required=False)
    model = serializers.CharField(required=False, help_text="Items with a response from it.")
    against = serializers.CharField(required=False, help_text="And with one from this model.")
    metadata = serializers.CharField(required=False, help_text="As key=value.")
    annotators = serializers.CharField(
        required=False, help_text="Only their votes; commas between names."
    )


class CellQuery(ReportQuery):
    judge = serializers.CharField()


class PairsQuery(CellQuery):
    said = serializers.IntegerField(min_value=0, default=None)
    voted = serializers.IntegerField(min_value=0, default=None)


def check_metadata_filter(study: Study, metadata: str) -> None:
    """Raise a `Refusal` that lists known keys or values, if no item matches `metadata`."""
    if not metadata or Filters(metadata=metadata).items(study).exists():
        return
    key = metadata.partition("=")[0].strip()
    examples = list(study.items.exclude(metadata={}).values_list("metadata", flat=True)[:5000])
    values = [example[key] for example in examples if key in example]
    if values:
        texts = (value if isinstance(value, str) else json.dumps(value) for value in values)
        known = f"Values of {key!r} include: {', '.join(list(dict.fromkeys(texts))[:20])}."
    else:
        keys = dict.fromkeys(name for example in examples for name in example)
        known = f"Keys include: {', '.join(list(keys)[:20])}." if keys else "No item has any."
    raise Refusal(f"No item has the metadata {metadata!r}. {known}")


def selection_of(query: dict[str, Any]) -> Selection:
    return Selection(**{field.name: query.get(field.name) or "" for field in fields(Selection)})


def conventions_of(query: dict[str, Any]) -> Conventions:
    return Conventions(**{field.name: query[field.name] for field in fields(Conventions)})
