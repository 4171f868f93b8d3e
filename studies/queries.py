"""What a URL can ask of a study's data, for pages and the API alike."""

from dataclasses import fields
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest
from rest_framework import serializers

from studies.access import require
from studies.exporting.filters import STATES, Filters
from studies.exporting.run import EXPORTS, TABLE_FORMATS
from studies.models import Rater, Role
from studies.schemas import ListedChoiceField, sentences


def page_query(kind: type[serializers.Serializer], request: HttpRequest) -> dict[str, Any]:
    query = kind(data={name: value for name, value in request.GET.items() if value})
    if not query.is_valid():
        raise BadRequest(" ".join(sentences(query.errors)))
    return query.validated_data


class ItemFilters(serializers.Serializer):
    task = serializers.CharField(required=False)
    model = serializers.CharField(required=False, help_text="Items with a response from it.")
    pair = serializers.CharField(required=False, help_text="One item's id.")
    metadata = serializers.CharField(required=False, help_text="As key=value.")
    search = serializers.CharField(
        required=False, max_length=1000, help_text="Part of a text or id."
    )
    state = ListedChoiceField(list(STATES), required=False)


class LabelFilters(ItemFilters):
    criterion = serializers.CharField(required=False)
    rater = serializers.CharField(required=False)
    rater_kind = ListedChoiceField(Rater.Kind.values, required=False)
    all = serializers.BooleanField(default=False, help_text="Also the labels that do not count.")
    identities = serializers.BooleanField(
        default=False, help_text="Add crowd workers' own ids. For owners only."
    )


class ExportQuery(LabelFilters):
    what = ListedChoiceField(EXPORTS, default="labels", help_text="The archive is for owners.")
    format = ListedChoiceField(
        TABLE_FORMATS,
        required=False,
        help_text="Default: jsonl for preferences and battles, else csv. FastChat reads json.",
    )
    conversational = serializers.BooleanField(
        default=False, help_text="Preference data as lists of messages."
    )


def filters_of(query: dict[str, Any], role: Role) -> Filters:
    # An archive holds crowd workers' ids too.
    if query.get("identities") or query.get("what") == "archive":
        require(role, Role.OWNER)
    named = {field.name: query[field.name] for field in fields(Filters) if field.name in query}
    return Filters(**named, everything=query.get("all", False))
