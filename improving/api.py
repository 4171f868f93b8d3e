"""Samples, tuning, rulings, checks and cards over REST."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework import serializers as s

from analysis.api import Figure
from analysis.queries import selection_of
from improving import cards, changes, drift, gate, rulings, samples, schemas, tuning, wording
from improving.models import FormerRuling, Tuning
from judging import judges
from judging.api import JUDGE, Progress, StoredJudge
from judging.models import Judge
from judging.progress import RunProgress, progress
from studies.api.base import FILE, STUDY, Call, Routes
from studies.schemas import Strict, from_dataclass
from studies.views.downloads import attachment

route = Routes()
TUNING = STUDY + "tunings/<int:id>/"


class SampleLink(s.Serializer):
    url = s.CharField()


class PairedChange(s.Serializer):
    n = s.IntegerField()
    prompts = s.IntegerField()
    before = Figure()
    after = Figure()
    difference = Figure()
    p = s.FloatField(allow_null=True)
    outcome = s.ChoiceField([changes.BETTER, changes.WORSE, changes.NO_EVIDENCE])


class Candidate(s.Serializer):
    kind = s.CharField()
    version = s.IntegerField()
    development = PairedChange(required=False, allow_null=True)


class StoredTuning(s.Serializer):
    id = s.IntegerField()
    judge = s.CharField(source="title")
    criterion = s.CharField(source="criterion.name")
    annotators = s.CharField()
    state = s.ChoiceField(Tuning.State.values)
    summary = s.SerializerMethodField()
    candidates = Candidate(many=True)
    winner = s.CharField(source="winner_title", allow_null=True)
    test_use = s.IntegerField()
    result = PairedChange(allow_null=True)

    def get_summary(self, one: Tuning) -> str:
        return wording.outcome(one)


class MovedItem(s.Serializer):
    pair = s.CharField()
    criterion = s.CharField()
    gain = s.FloatField(help_text="In the share of votes that the judge matches.")


class VersionChange(PairedChange):
    criterion = s.CharField(allow_null=True)
    fixed = MovedItem(many=True)
    broken = MovedItem(many=True)


class VersionComparison(s.Serializer):
    before = s.CharField()
    after = s.CharField()
    diff = s.ListField(child=s.CharField(), help_text="The lines of a unified diff.")
    changes = VersionChange(many=True)


class VersionQuery(s.Serializer):
    against = s.CharField(required=False, help_text="The version before it unless told.")
    annotators = s.CharField(default="")


class Drift(s.Serializer):
    criterion = s.CharField(allow_null=True)
    n = s.IntegerField()
    changed = Figure()
    noise = Figure()
    excess = Figure()
    agreement = PairedChange(allow_null=True)
    drifted = s.BooleanField(allow_null=True)


class Recheck(s.Serializer):
    run = Progress()
    results = Drift(many=True)


class CheckQuery(s.Serializer):
    judge = s.CharField()
    min_kappa = s.FloatField()
    task = s.CharField(required=False)
    criterion = s.CharField(required=False)
    annotators = s.CharField(required=False)


class Ruling(s.Serializer):
    id = s.IntegerField()
    pair = s.CharField(source="item.key")
    criterion = s.CharField(source="criterion.name")
    choice = s.CharField(source="choice_name")
    by = s.CharField(source="rater.name")
    reason = s.CharField(source="comment.text", default="")


class StoredFormerRuling(s.Serializer):
    pair = s.CharField(source="item.key")
    criterion = s.CharField(source="criterion.name")
    choice = s.CharField()
    by = s.CharField(source="rater_name")
    reason = s.CharField()
    outcome = s.ChoiceField(FormerRuling.Outcome.values)
    ended_by = s.CharField()
    ended_at = s.DateTimeField()


class NewRuling(Ruling):
    replaced = StoredFormerRuling(many=True, help_text="The ruling that this one replaced, if any.")


class CardImport(Strict):
    card = s.DictField()
    connection = s.CharField(max_length=80)
    name = s.CharField(max_length=150, default="", allow_blank=True)


class ImportedCard(s.Serializer):
    judge = StoredJudge()
    notes = s.ListField(child=s.CharField())


def _judge(call: Call, pk: int) -> Judge:
    return get_object_or_404(call.study.judges, pk=pk)


def _named(call: Call) -> Judge:
    return judges.latest_judges(call.study, [call.body.pop("judge")])[0]


@route("get", STUDY + "sample/", returns=from_dataclass(samples.SamplePlan))
def plan_sample(call: Call) -> samples.SamplePlan:
    """What more labels would buy, and cost"""
    return samples.plan(call.study)


@route("post", STUDY + "sample/", body=schemas.SampleValues, returns=SampleLink, status=201)
def draw_sample(call: Call) -> dict[str, str]:
    """Draw a random sample or top it up, and get the link at which to label it"""
    if call.body.get("crowd"):
        return {"url": samples.send_to_crowd(call.study, call.body.get("size"))}
    return {"url": samples.label_myself(call.study, call.user.username, call.body.get("size"))}


@route(
    "post", STUDY + "tunings/plan/", body=schemas.Taste, returns=from_dataclass(tuning.TuningPlan)
)
def plan_tuning(call: Call) -> tuning.TuningPlan:
    """The splits, the gain that they could show, and the cost"""
    return tuning.plan_tuning(_named(call), **call.body)


@route("get", STUDY + "tunings/", returns=[StoredTuning])
def list_tunings(call: Call) -> Any:
    """Every tuning, newest first"""
    return call.study.tunings.select_related("criterion").defer("splits")


@route("post", STUDY + "tunings/", body=schemas.TuningValues, returns=StoredTuning, status=201)
def start_tuning(call: Call) -> Tuning:
    """Tune a judge to some people's taste"""
    return tuning.start_tuning(_named(call), **call.body)


@route("get", TUNING, returns=StoredTuning)
def read_tuning(call: Call, id: int) -> Tuning:
    """How a tuning stands"""
    return get_object_or_404(call.study.tunings, pk=id)


@route("post", TUNING + "resume/", body=schemas.Funding, returns=StoredTuning)
def resume_tuning(call: Call, id: int) -> Tuning:
    """Go on, perhaps with a larger budget"""
    return tuning.resume_tuning(read_tuning(call, id), **call.body)


@route("post", TUNING + "cancel/", returns=StoredTuning)
def cancel_tuning(call: Call, id: int) -> Tuning:
    """Stop for good"""
    tuning.cancel_tuning(found := read_tuning(call, id))
    return found


@route("post", JUDGE + "adopt/", returns=StoredJudge)
def adopt_candidate(call: Call, id: int) -> Judge:
    """Let the judge's bare name stand for a candidate"""
    judges.adopt(judge := _judge(call, id))
    return judge


@route("get", JUDGE + "changes/", query=VersionQuery, returns=VersionComparison)
def compare_versions(call: Call, id: int) -> dict[str, Any]:
    """The prompt's diff, the change in agreement, and the items fixed and broken"""
    against = call.query.get("against")
    other = judges.latest_judges(call.study, [against])[0] if against else None
    return changes.compare_versions(_judge(call, id), other, call.query["annotators"])


@route("get", JUDGE + "drift/", returns=[Recheck])
def list_rechecks(call: Call, id: int) -> list[dict[str, Any]]:
    """The ten latest tests for drift"""
    return [
        {"run": progress(run.pk), "results": drift.drift(run) if run.state == "done" else []}
        for run in drift.rechecks(_judge(call, id))[:10]
    ]


@route("post", JUDGE + "drift/", body=schemas.RecheckValues, returns=Progress, status=201)
def start_recheck(call: Call, id: int) -> RunProgress:
    """Ask the judge again, twice, to see whether its model has drifted"""
    return progress(drift.start_recheck(_judge(call, id), **call.body).pk)


@route("get", JUDGE + "card/", returns=FILE)
def download_card(call: Call, id: int) -> HttpResponseBase:
    """The judge's exact prompt and settings, with the evidence for and against it"""
    return attachment(cards.card_file(_judge(call, id)))


@route("post", STUDY + "cards/", body=CardImport, returns=ImportedCard, status=201)
def import_card(call: Call) -> dict[str, Any]:
    """Add the judge that a card describes"""
    judge, notes = cards.import_card(call.study, call.body.pop("card"), **call.body)
    return {"judge": judge, "notes": notes}


@route("get", STUDY + "check/", query=CheckQuery, returns=from_dataclass(gate.Check))
def check_judge(call: Call) -> gate.Check:
    """Whether the lower bound of a judge's kappa reaches a bound"""
    return gate.check(
        call.study, call.query["judge"], call.query["min_kappa"], selection_of(call.query)
    )


@route("get", STUDY + "rulings/queue/", returns=[from_dataclass(rulings.Disputed)])
def list_disputed(call: Call) -> list[rulings.Disputed]:
    """The first 1,000 items on which people split, or every judge opposes them"""
    return rulings.queue(call.study)[:1000]


@route("get", STUDY + "rulings/", returns=[Ruling])
def list_rulings(call: Call) -> Any:
    """Every ruling, newest first"""
    return rulings.rulings(call.study)


@route("post", STUDY + "rulings/", body=schemas.RulingValues, returns=NewRuling, status=201)
def make_ruling(call: Call) -> dict[str, Any]:
    """Set gold on an item, with a reason. The votes stay

    The caller's earlier ruling on the item moves to the history, and is returned in `replaced`.
    Another expert's is replaced only with `replace`."""
    replaceable_ids = None if call.body.pop("replace") else ()
    result = rulings.rule(
        call.study, call.user.username, **call.body, replaceable_ids=replaceable_ids
    )
    attributes = ("id", "item", "criterion", "choice_name", "rater", "comment")
    return {name: getattr(result.ruling, name) for name in attributes} | {
        "replaced": result.replaced
    }


@route("delete", STUDY + "rulings/<int:id>/")
def withdraw_ruling(call: Call, id: int) -> None:
    """Move a ruling to the history"""
    ruling = get_object_or_404(rulings.rulings(call.study), pk=id)
    subject = (ruling.item.key, ruling.criterion.name)
    rulings.withdraw_ruling(call.study, call.user.username, *subject, [id])


@route("get", STUDY + "rulings/history/", returns=[StoredFormerRuling])
def list_former_rulings(call: Call) -> Any:
    """The rulings that were replaced or withdrawn, newest first"""
    return rulings.list_former_rulings(call.study)
