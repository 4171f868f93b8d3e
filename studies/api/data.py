"""Labels and pairs over REST: by the page, or as one file."""

from django.http import HttpResponseBase
from rest_framework import serializers as s
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from studies.accounts import absolute
from studies.api.base import FILE, STUDY, Call, Routes
from studies.exporting.run import open_table
from studies.formats.containers.json_rows import as_objects
from studies.models import Label, Rater
from studies.queries import ExportQuery, ItemFilters, LabelFilters, filters_of
from studies.views.downloads import attachment, prepare_requested_export

route = Routes()


class Paging(s.Serializer):
    cursor = s.IntegerField(
        default=0, min_value=0, max_value=2**63 - 1, help_text="As given in the last page's `next`."
    )
    limit = s.IntegerField(default=1000, min_value=1, max_value=10_000)


class LabelQuery(LabelFilters, Paging):
    pass


class PairQuery(ItemFilters, Paging):
    limit = s.IntegerField(default=100, min_value=1, max_value=1000)


class LabelRow(s.Serializer):
    pair = s.CharField()
    task = s.CharField()
    criterion = s.CharField()
    rater = s.CharField(help_text="Empty for an anonymous vote.")
    rater_kind = s.ChoiceField(Rater.Kind.values)
    choice = s.CharField(help_text="The pair's own a or b, tie, both_bad, a grade, or invalid.")
    shown_first = s.ChoiceField(["a", "b"], allow_null=True)
    score_a = s.FloatField(allow_null=True)
    score_b = s.FloatField(allow_null=True)
    seconds = s.FloatField(allow_null=True)
    repeat = s.IntegerField()
    purpose = s.ChoiceField(Label.Purpose.labels)
    simulated = s.BooleanField()
    excluded = s.BooleanField()
    comment = s.CharField(allow_null=True)
    offered = s.CharField(help_text="The criterion's choices, with | between them.")
    worker = s.CharField(required=False, help_text="With `identities` only.")


class PairRow(s.Serializer):
    """Any other key is metadata."""

    pair = s.CharField(required=False)
    item = s.CharField(required=False, help_text="In place of `pair`, for single responses.")
    task = s.CharField()
    prompt = s.CharField()
    preference = s.CharField()
    a = s.CharField(required=False)
    b = s.CharField(required=False, allow_null=True)
    a_model = s.CharField(required=False, allow_null=True)
    b_model = s.CharField(required=False, allow_null=True)
    response = s.CharField(required=False)
    model = s.CharField(required=False, allow_null=True)
    references = s.ListField(child=s.CharField(), allow_null=True)
    history = s.ListField(child=s.DictField(), allow_null=True)


class LabelPage(s.Serializer):
    next = s.CharField(allow_null=True)
    results = LabelRow(many=True)


class PairPage(s.Serializer):
    next = s.CharField(allow_null=True)
    results = PairRow(many=True)


def _page(call: Call, what: str) -> Response:
    table = open_table(call.study, what, filters_of(call.query, call.role))
    batch, after = table.page(call.query["cursor"], call.query["limit"])
    here = absolute(call.request.get_full_path())
    following = after and replace_query_param(here, "cursor", after)
    return Response({"next": following, "results": as_objects(batch)})


@route("get", STUDY + "labels/", query=LabelQuery, returns=LabelPage)
def list_labels(call: Call) -> Response:
    """Labels, oldest first

    Paging neither skips nor repeats while more arrive."""
    return _page(call, "labels")


@route("get", STUDY + "pairs/", query=PairQuery, returns=PairPage)
def list_pairs(call: Call) -> Response:
    """Pairs and single responses with their texts, oldest first"""
    return _page(call, "pairs")


@route("get", STUDY + "export/", query=ExportQuery, returns=FILE)
def export(call: Call) -> HttpResponseBase:
    """One streamed file, as `jurybox export` writes it

    The header `Jurybox-Note` says how many labels or items were left out, and why."""
    prepared = prepare_requested_export(call.study, call.query, call.role, call.read_only)
    return attachment(prepared.start())
