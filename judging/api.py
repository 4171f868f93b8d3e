"""Connections, judges and runs over REST."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers as s

from judging import connections, judges, planning, results, retries, runs, schemas
from judging.call_items import find_call_items
from judging.models import Call as JudgeCall
from judging.models import Connection, Judge, Run
from judging.progress import RunProgress, progress
from judging.replies import REPLY_FORMATS
from studies.api.base import STUDY, Call, Routes
from studies.schemas import Strict, from_dataclass

route = Routes()
JUDGE, RUN = STUDY + "judges/<int:id>/", STUDY + "runs/<int:id>/"
Progress = from_dataclass(RunProgress)


class Offered(s.Serializer):
    name = s.CharField()
    has_key = s.BooleanField()
    served = s.ListField(
        child=s.CharField(), help_text="The models that it listed when last tested."
    )


class StoredConnection(schemas.ConnectionValues, Offered):
    id = s.IntegerField()
    url = s.CharField(allow_blank=True)
    committed = s.FloatField(help_text="Spent, or set aside for calls in flight.")


class NewJudge(schemas.JudgeValues):
    ladder = s.BooleanField(required=False, help_text="One judge for each built-in prompt.")


class StoredJudge(schemas.JudgeValues):
    candidate = s.BooleanField(help_text="Tuning tried it, and it has not been adopted.")
    id = s.IntegerField()
    version = s.IntegerField()


class Rendered(s.Serializer):
    prompt = s.CharField()


class Rereading(Strict):
    reply_format = s.ChoiceField(list(REPLY_FORMATS), required=False)


class Reread(s.Serializer):
    invalid_before = s.IntegerField()
    invalid_now = s.IntegerField()


class ReplyQuery(s.Serializer):
    after = s.IntegerField(
        default=0, min_value=0, max_value=2**62, help_text="The last id that you have."
    )


class StoredReply(s.ModelSerializer):
    pair = s.CharField(source="item.key", allow_null=True)
    pairs = s.ListField(
        child=s.CharField(), help_text="Its item, or the items with its response or its prompt."
    )
    criterion = s.CharField(source="criterion.name", allow_null=True)

    class Meta:
        model = JudgeCall
        fields = [
            "id",
            "pair",
            "pairs",
            "criterion",
            "repeat",
            "first_reply",
            "reply",
            "invalid",
            "invalid_cause",
            "error",
            "tokens_in",
            "tokens_out",
            "cost",
        ]


def _judge(call: Call, pk: int) -> Judge:
    return get_object_or_404(call.study.judges, pk=pk)


def _run(call: Call, pk: int) -> Run:
    return get_object_or_404(Run, judge__study=call.study, pk=pk)


@route("get", "connections/", administrator=True, returns=[StoredConnection])
def list_connections(call: Call) -> Any:
    """The model servers"""
    return Connection.objects.all()


@route(
    "post",
    "connections/",
    administrator=True,
    body=schemas.ConnectionValues,
    returns=StoredConnection,
)
def connect(call: Call) -> Connection:
    """Make a connection, or change the one of this name"""
    return connections.connect(**call.body)


@route(
    "patch",
    "connections/<int:id>/",
    administrator=True,
    body=schemas.ConnectionValues,
    returns=StoredConnection,
)
def update_connection(call: Call, id: int) -> Connection:
    """Change or rename a connection

    A new address, protocol, key, API version or token limit field pauses its runs.
    """
    return connections.update_connection(get_object_or_404(Connection, pk=id), **call.body)


@route("delete", "connections/<int:id>/", administrator=True)
def disconnect(call: Call, id: int) -> None:
    """Remove a connection's address and key"""
    connections.disconnect(get_object_or_404(Connection, pk=id))


@route("post", "connections/<int:id>/test/", administrator=True, returns=Offered)
def test_connection(call: Call, id: int) -> Connection:
    """Test a connection by listing its models"""
    connections.list_models(connection := get_object_or_404(Connection, pk=id))
    return connection


@route("get", STUDY + "connections/", returns=[Offered])
def list_offered_connections(call: Call) -> Any:
    """The connections that a judge can use"""
    return Connection.objects.exclude(url="")


@route("get", STUDY + "judges/", returns=[StoredJudge])
def list_judges(call: Call) -> Any:
    """Every version of every judge and writer"""
    return call.study.judges.select_related("connection")


@route("post", STUDY + "judges/", body=NewJudge, returns=[StoredJudge], status=201)
def add_judge(call: Call) -> list[Judge]:
    """Add a judge, a rule, a panel or a writer, or a new version of one"""
    return schemas.save_judges(call.study, call.body)


@route("post", STUDY + "judges/render/", body=schemas.JudgeValues, returns=Rendered)
def render_prompt(call: Call) -> dict[str, str]:
    """A judge's prompt for one real item, without saving or sending anything"""
    return {
        "prompt": runs.show_prompt(
            judges.draft(call.study, call.body["name"], schemas.spec_from(call.body))
        )
    }


@route("delete", JUDGE)
def remove_judge(call: Call, id: int) -> None:
    """Delete one version, with its labels and replies"""
    judges.remove_judge(_judge(call, id))


@route("get", JUDGE + "replies/", query=ReplyQuery, returns=[StoredReply])
def list_replies(call: Call, id: int) -> Any:
    """A judge's calls with their raw replies, 500 at a time"""
    calls = _judge(call, id).calls.filter(id__gt=call.query["after"])
    page = list(calls.select_related("item", "criterion").order_by("id")[:500])
    items = find_call_items(page)
    for judge_call in page:
        vars(judge_call)["pairs"] = [item.key for item in items[judge_call.pk]]
    return page


@route("post", JUDGE + "retry/", body=schemas.RetryValues, returns=Progress, status=201)
def retry_invalid_calls(call: Call, id: int) -> RunProgress:
    """Ask again the calls whose replies were invalid"""
    return progress(retries.retry_invalid_calls(_judge(call, id), **call.body).pk)


@route("post", JUDGE + "reread/", body=Rereading, returns=Reread)
def read_replies_again(call: Call, id: int) -> dict[str, int]:
    """Read the stored replies afresh, at no cost"""
    return dict(
        zip(
            ("invalid_before", "invalid_now"),
            results.read_again(_judge(call, id), **call.body),
            strict=True,
        )
    )


@route(
    "post",
    STUDY + "runs/estimate/",
    body=schemas.RunValues,
    returns=[from_dataclass(planning.Estimate)],
)
def estimate_runs(call: Call) -> list[planning.Estimate]:
    """The calls, tokens and cost that these runs would take"""
    chosen = judges.latest_judges(call.study, call.body["judges"])
    return runs.estimates(call.study, chosen, schemas.scope_from(call.body))


@route("get", STUDY + "runs/", returns=[Progress])
def list_runs(call: Call) -> list[RunProgress]:
    """The latest 50 runs"""
    return [progress(run.pk) for run in Run.objects.filter(judge__study=call.study)[:50]]


@route("post", STUDY + "runs/", body=schemas.RunValues, returns=[Progress], status=201)
def start_runs(call: Call) -> list[RunProgress]:
    """Start runs, or resume them with another budget"""
    chosen = judges.latest_judges(call.study, call.body["judges"])
    return [
        progress(run.pk)
        for run in runs.start_runs(call.study, chosen, **schemas.run_options(call.body))
    ]


@route("get", RUN, returns=Progress)
def read_run(call: Call, id: int) -> RunProgress:
    """How a run stands"""
    return progress(_run(call, id).pk)


@route("post", RUN + "pause/", returns=Progress)
def pause_run(call: Call, id: int) -> RunProgress:
    """Send no further calls"""
    runs.pause_run(_run(call, id).pk)
    return progress(id)


@route("post", RUN + "resume/", body=schemas.BudgetValues, returns=Progress)
def resume_run(call: Call, id: int) -> RunProgress:
    """Go on, or try the failures again, on the same budget unless given another"""
    runs.resume_run(_run(call, id), **call.body)
    return progress(id)


@route("post", RUN + "cancel/", returns=Progress)
def cancel_run(call: Call, id: int) -> RunProgress:
    """Drop the calls that are left, and stop following new items"""
    runs.cancel_run(_run(call, id))
    return progress(id)
