"""The report over REST."""

from copy import deepcopy
from typing import Any

from django.http import HttpResponseBase
from rest_framework import serializers as s
from rest_framework.response import Response

from analysis import annotators
from analysis.cells import Cell
from analysis.findings import FINDINGS
from analysis.findings.base import Finding
from analysis.findings.judges import OVERALL
from analysis.presenting import document
from analysis.queries import ConventionsQuery, PairsQuery, ReportQuery, conventions_of, selection_of
from analysis.report import PARTS, build_report
from analysis.stats.verdict import Verdict
from analysis.views.annotators import person_of
from studies import bulk
from studies.api.base import FILE, STUDY, Call, Routes
from studies.labels import count_by_kind
from studies.schemas import from_dataclass
from studies.views.downloads import attachment

route = Routes()


class Figure(s.Serializer):
    """A figure with its 95% interval. `reason` says why any part is null."""

    value = s.FloatField(allow_null=True)
    low = s.FloatField(allow_null=True)
    high = s.FloatField(allow_null=True)
    reason = s.CharField(allow_null=True)


class Scope(s.Serializer):
    task = s.CharField(allow_null=True, help_text="Null pools all tasks.")
    criterion = s.CharField(allow_null=True, help_text="Null pools all pairwise criteria.")
    simulated = s.BooleanField()
    n = s.IntegerField()
    prompts = s.IntegerField()
    for_new_annotators = s.DictField(child=Figure(), allow_null=True)


class AnnotatorTest(s.Serializer):
    passed = s.BooleanField()
    annotators = s.IntegerField()
    winning_rate = s.FloatField()
    advantage = s.FloatField()


class JudgeAgreement(Scope):
    judge = s.CharField()
    reference = s.ChoiceField(["people", "gold", "people and gold"])
    invalid = s.IntegerField()
    without_reference = s.IntegerField()
    single_order = s.IntegerField()
    retained = s.FloatField(allow_null=True)
    percent = Figure()
    cohen_kappa = Figure()
    scott_pi = Figure()
    alpha = Figure()
    gwet_ac1 = Figure()
    item_set = s.IntegerField(
        help_text="Judges with the same number in a task and criterion rest on the same items."
    )
    unjudged = s.IntegerField(help_text="Labelled items that this judge has not been asked.")
    ceiling_n = s.IntegerField()
    ceiling = Figure(help_text="Compare it with `kappa_on_ceiling_items`, not `cohen_kappa`.")
    kappa_on_ceiling_items = Figure()
    gap = Figure()
    baseline_n = s.IntegerField()
    kappa_on_baseline_items = Figure()
    baseline_kappa = Figure()
    correlation = Figure()
    confusion = s.ListField(child=s.ListField(child=s.FloatField()))
    warnings = s.ListField(child=s.CharField())
    saturated = s.BooleanField()
    annotator_test = AnnotatorTest(allow_null=True)
    verdict = s.ChoiceField([verdict.value for verdict in Verdict])
    verdict_reason = s.CharField()
    items_needed = s.IntegerField(allow_null=True)


class HumanAgreement(Scope):
    votes = s.IntegerField()
    annotators = s.IntegerField(allow_null=True)
    both_bad = s.FloatField()
    counts = s.DictField(
        child=s.IntegerField(), help_text="Votes by choice, on items with two or more votes."
    )
    percent = Figure(help_text="Raw agreement between two votes on one item.")
    alpha_nominal = Figure()
    alpha_ordinal = Figure()
    alpha_interval = Figure(required=False)


class Summary(s.Serializer):
    """The opening answer. Its figures are on the items that all the ranked judges rated."""

    judge = s.CharField(allow_null=True, help_text="Null until some judge has enough evidence.")
    criterion = s.CharField(allow_null=True)
    n = s.IntegerField()
    kappa = Figure()
    ceiling_n = s.IntegerField()
    kappa_on_ceiling_items = Figure()
    ceiling = Figure()
    verdict = s.ChoiceField([verdict.value for verdict in Verdict])
    not_clearly_ahead_of = s.ListField(child=s.CharField())
    simulated = s.BooleanField()
    text = s.CharField()


def _table(finding: Finding) -> s.Serializer:
    plain: dict[str, Any] = {"count": s.IntegerField, "number": s.FloatField}
    members = {
        column.key: Figure()
        if column.is_estimate
        else plain.get(column.kind, s.CharField)(allow_null=True)
        for column in document.TABLES[finding.key][1]
    }
    if finding is OVERALL:
        members |= {
            "prompts": s.IntegerField(),
            "reference": s.CharField(),
            "shared": s.DictField(
                allow_null=True, help_text="The same figures on `item_set`, if that is smaller."
            ),
        }
    kind = type(
        f"{finding.key.title().replace('_', '')}Row",
        (s.Serializer,),
        members | {"simulated": s.BooleanField(), "__doc__": finding.explanation},
    )
    return kind(many=True, required=False, help_text=finding.title)


class Report(s.Serializer):
    study = s.CharField()
    conventions = ConventionsQuery()
    selection = s.DictField(child=s.CharField(allow_blank=True))
    simulated = s.BooleanField()
    summary = Summary(required=False)
    agreement = JudgeAgreement(many=True, required=False)
    humans = HumanAgreement(many=True, required=False)

    def get_fields(self) -> dict[str, s.Field]:
        return super().get_fields() | deepcopy(_TABLES)


_TABLES = {key: _table(finding) for key, finding in FINDINGS.items()}


class PartsQuery(ReportQuery):
    parts = s.CharField(
        default="", help_text=f"With commas between them; all unless told: {', '.join(PARTS)}."
    )


class FileQuery(ReportQuery):
    table = s.ChoiceField(
        list(document.TABLES), required=False, help_text="Without it, the whole report as HTML."
    )
    format = s.ChoiceField(list(document.FORMATS), default="csv")


class Disagreement(s.Serializer):
    pair = s.CharField()
    criterion = s.CharField()


class Progress(s.Serializer):
    items = s.IntegerField()
    labels = s.DictField(child=s.IntegerField(), help_text="By kind of rater.")


@route("get", STUDY + "report/", query=PartsQuery, returns=Report)
def read_report(call: Call) -> Response:
    """The same object as `jurybox report --json`"""
    return Response(_report(call, *filter(None, call.query["parts"].split(","))))


def _report(call: Call, *parts: str) -> dict[str, Any]:
    return build_report(call.study, conventions_of(call.query), selection_of(call.query), parts)


@route("get", STUDY + "report/file/", query=FileQuery, returns=FILE)
def download_report(call: Call) -> HttpResponseBase:
    """The report as one HTML file, or one of its tables as CSV, LaTeX or an SVG chart"""
    if table := call.query.get("table"):
        return attachment(document.download(_report(call, table), table, call.query["format"]))
    return attachment(document.html_report(call.study, _report(call)))


@route("get", STUDY + "disagreements/", query=PairsQuery, returns=[Disagreement])
def list_disagreements(call: Call) -> list[dict[str, str]]:
    """The items on which a judge differs from people, clearest first

    With `said` and `voted`, those in that row and column of the confusion matrix."""
    query = call.query
    cell = Cell(call.study, query["judge"], selection_of(query), conventions_of(query))
    units = cell.units(query["said"], query["voted"])
    items = call.study.items.filter(bulk.among("id", {unit.item_id for unit in units}))
    keys = dict(items.values_list("id", "key"))
    return [{"pair": keys[unit.item_id], "criterion": unit.criterion.name} for unit in units]


@route("get", STUDY + "progress/", returns=Progress)
def read_progress(call: Call) -> dict[str, object]:
    """How many items and labels a study has"""
    return {
        "items": call.study.items.filter(purpose="study").count(),
        "labels": count_by_kind(call.study),
    }


@route("get", STUDY + "annotators/", returns=[from_dataclass(annotators.Measures)])
def list_annotators(call: Call) -> list[annotators.Measures]:
    """Each person's measures, those with a flag first"""
    return annotators.measure_all(call.study)


@route("get", STUDY + "annotators/<int:id>/", returns=from_dataclass(annotators.Profile))
def read_annotator(call: Call, id: int) -> annotators.Profile:
    """A person's measures, and what excluding them would do"""
    return annotators.profile(person_of(call.study, id))
