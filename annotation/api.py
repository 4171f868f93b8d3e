"""Annotation over REST."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework import serializers as s

from annotation import (
    exclusion,
    invitations,
    joining,
    known_answers,
    payments,
    planning,
    platforms,
    progress,
    submission_statuses,
)
from annotation.desk import Desk
from annotation.models import Annotator, Invitation, Submission
from annotation.schemas import SECRET_KEYS, Bonus, InvitationValues, PayList
from annotation.views.payments import download_pay_list
from studies import audit
from studies.api.base import FILE, STUDY, Call, Routes
from studies.models import Item, Rater, Role
from studies.schemas import Strict, from_dataclass, long_text

route = Routes()
PERSON = STUDY + "annotators/<int:id>/"


class StoredInvitation(InvitationValues):
    url = s.CharField(allow_null=True, help_text="To hand out. Null for those who may only read.")
    consent_version = s.IntegerField()
    completed = s.CharField(allow_null=True, help_text="Null for those who may only read.")
    screened_out = s.CharField(allow_null=True, help_text="Null for those who may only read.")
    no_work = s.CharField(allow_null=True, help_text="Null for those who may only read.")


class Person(s.Serializer):
    id = s.IntegerField(source="pk")
    name = s.CharField(source="rater.name")
    answered = s.IntegerField()
    ending = s.CharField()
    status = s.CharField(help_text="As the platform's list of submissions has it.")
    consent_version = s.IntegerField()


class Seats(s.Serializer):
    task = s.CharField()
    open = s.IntegerField()
    held = s.IntegerField()
    filled = s.IntegerField()


class AnnotationProgress(s.Serializer):
    seats = Seats()
    tasks = Seats(many=True)
    working = Person(many=True)
    endings = s.DictField(child=s.IntegerField())
    median_seconds = s.FloatField(allow_null=True)
    expected_finish = s.DateTimeField(allow_null=True)
    hourly_pay = s.FloatField(allow_null=True)


class Names(Strict):
    names = s.ListField(child=s.CharField(max_length=200), max_length=1000)


class PersonalLink(s.Serializer):
    name = s.CharField(source="rater.name")
    url = s.CharField()


class Skip(s.Serializer):
    pair = s.CharField(source="item.key")
    annotator = s.CharField(source="annotator.rater.name")
    outcome = s.CharField(source="get_outcome_display")
    reason = s.CharField()


class KnownAnswers(Strict):
    pair = s.CharField()
    purpose = s.ChoiceField(["practice", "check", "study"])
    answers = s.DictField(child=s.CharField(), default=dict, help_text='Such as {"overall": "a"}.')
    explanation = long_text()


class Erasure(s.Serializer):
    labels = s.BooleanField(default=False, help_text="Delete their labels too.")


class Submissions(Strict):
    file = s.FileField()


class Reconciled(s.Serializer):
    to_hold_out = Person(many=True)
    never_came = s.ListField(child=s.CharField())


class SubmissionEntry(s.Serializer):
    id = s.IntegerField(source="submission.pk")
    participant = s.CharField(source="submission.participant")
    submission_id = s.CharField(source="submission.external_id", help_text="The SESSION_ID.")
    platform_study = s.CharField(help_text="The STUDY_ID, or `unknown`.")
    annotator = s.IntegerField(source="submission.annotator_id", allow_null=True)
    answered = s.IntegerField(help_text="Study items answered under this submission.")
    status = s.CharField(source="submission.status", help_text="From Prolific's export.")
    action = s.CharField(help_text="One of `approve`, `paid`, `decide` and `unpaid`.")
    reason = s.CharField(help_text="What happened in Jurybox.")
    decision = s.CharField(source="submission.decision")


class PayDecision(Strict):
    decision = s.ChoiceField(
        Submission.Decision.values, allow_blank=True, help_text="Blank undoes a decision."
    )


def _described(call: Call, invitation: Invitation) -> dict[str, Any]:
    # Whoever has the link can add labels, and whoever has a code can claim pay.
    may_have = call.role >= Role.EDITOR and not call.read_only
    if not may_have:
        return vars(invitation) | dict.fromkeys(("url", *SECRET_KEYS))
    return vars(invitation) | {"url": platforms.entry_url(invitation)}


def _person(call: Call, pk: int) -> Rater:
    return get_object_or_404(call.study.raters, pk=pk, kind=Rater.Kind.HUMAN)


@route("get", STUDY + "invitation/", returns=StoredInvitation)
def read_invitation(call: Call) -> dict[str, Any]:
    """The annotators' link, and how the study is run"""
    return _described(call, get_object_or_404(Invitation, study=call.study))


@route("put", STUDY + "invitation/", body=InvitationValues, returns=StoredInvitation)
def set_invitation(call: Call) -> dict[str, Any]:
    """Open or pause the study, or change how it is run

    What is not given stays as it is. The study is closed until `is_open` is set."""
    return _described(call, invitations.set_invitation(call.study, **call.body))


@route("get", STUDY + "invitation/plan/", returns=from_dataclass(planning.Plan))
def read_plan(call: Call) -> planning.Plan:
    """The places, minutes and cost that the rest of the study needs"""
    return planning.plan(Desk(invitations.invitation_of(call.study)))


@route("get", STUDY + "invitation/progress/", returns=AnnotationProgress)
def read_annotation_progress(call: Call) -> progress.Progress:
    """Seats by task, who is working, and the pace"""
    return progress.progress(get_object_or_404(Invitation, study=call.study))


@route("post", STUDY + "personal-links/", body=Names, returns=[PersonalLink])
def make_personal_links(call: Call) -> list[Annotator]:
    """A link for each name; the same one each time"""
    return joining.personal_links(
        get_object_or_404(Invitation, study=call.study), call.body["names"]
    )


@route("get", STUDY + "skips/", returns=[Skip])
def list_skips(call: Call) -> Any:
    """The items that people skipped or flagged, and why"""
    return progress.passed_over(call.study)


@route("put", STUDY + "known-answers/", body=KnownAnswers)
def set_known_answers(call: Call) -> None:
    """Make an item a practice or check item, or a study item again"""
    item: Item = get_object_or_404(call.study.items, key=call.body.pop("pair"))
    known_answers.set_purpose(item, **call.body)


@route("put", PERSON + "exclusion/")
def exclude_annotator(call: Call, id: int) -> None:
    """Hold out a person's labels, and give their seats to others"""
    exclusion.exclude([_person(call, id)])


@route("delete", PERSON + "exclusion/")
def include_annotator(call: Call, id: int) -> None:
    """Undo an exclusion"""
    exclusion.include(_person(call, id))


@route("delete", PERSON + "identity/", needs=Role.OWNER, query=Erasure)
def erase_annotator(call: Call, id: int) -> None:
    """Erase who a person is, for good"""
    exclusion.erase(_person(call, id), call.query["labels"])


@route(
    "post",
    STUDY + "submissions/",
    needs=Role.OWNER,
    body=Submissions,
    files=True,
    returns=Reconciled,
)
def read_submissions(call: Call) -> dict[str, Any]:
    """Match Prolific's list of submissions to the people who came"""
    file = call.body["file"]
    never_came = submission_statuses.read_submissions(call.study, file, file.name)
    return {"to_hold_out": payments.to_hold_out(call.study), "never_came": never_came}


@route("get", STUDY + "payments/submissions/", needs=Role.OWNER, returns=[SubmissionEntry])
def list_submissions(call: Call) -> list[payments.Entry]:
    """Every submission, and whether it is to approve, paid, unpaid or in need of a decision"""
    audit.record(call.study, "exported identities", "the list of submissions")
    return payments.list_entries(call.study)


@route("put", STUDY + "payments/submissions/<int:id>/", needs=Role.OWNER, body=PayDecision)
def decide_submission(call: Call, id: int) -> None:
    """Put a submission in the pay lists, or keep it out of them"""
    payments.set_decision(get_object_or_404(call.study.submissions, pk=id), call.body["decision"])


@route("post", STUDY + "submissions/hold-out/", needs=Role.OWNER, returns=[Person])
def hold_out_unpaid(call: Call) -> list[Annotator]:
    """Exclude everyone who returned, timed out, was rejected or is unknown to Prolific"""
    people = list(payments.to_hold_out(call.study))
    exclusion.exclude([person.rater for person in people])
    return people


@route("get", STUDY + "payments/approvals/", needs=Role.OWNER, query=PayList, returns=FILE)
def list_approvals(call: Call) -> HttpResponseBase:
    """The participant ids to approve in one Prolific study, one a line"""
    return download_pay_list(call.study, "approvals", call.query)


@route("get", STUDY + "payments/bonuses/", needs=Role.OWNER, query=Bonus, returns=FILE)
def list_bonuses(call: Call) -> HttpResponseBase:
    """Lines of participant id and amount, for one Prolific study"""
    return download_pay_list(call.study, "bonuses", call.query)
