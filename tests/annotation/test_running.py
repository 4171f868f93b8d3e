"""What the researcher does while a study runs."""

import time
from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F

from annotation import exclusion
from annotation.invitations import invite
from annotation.models import Annotator
from tests.support.annotators import Person, pair_on
from tests.support.factories import exported, exported_bytes, make_study, pairs

API = "/api/v1/studies/study/"


@pytest.fixture
def study(db):
    return make_study(pairs(6))


@pytest.fixture
def invitation(study):
    return invite(
        study,
        2,
        quota=3,
        entry="prolific",
        completed="C1",
        attention_checks=0,
        repeats=0,
        reward=2,
        fee_percent=25,
    )


def work(invitation, name, items=3):
    person = Person(invitation, f"?PROLIFIC_PID={name}")
    for _ in range(items):
        person.answer()
    return person, invitation.study.raters.get(identity=name)


def votes(study):
    return Counter(row["pair"] for row in exported(study))


def test_the_plan_counts_places_and_cost(invitation, api):
    plan = api.get(API + "invitation/plan/").json()
    assert (plan["seats_left"], plan["places"], plan["cost"]) == (12, 4, 10)


def test_the_live_figures(invitation, api, researcher):
    work(invitation, "W1")
    work(invitation, "W2", 2)
    Annotator.objects.update(joined=F("seen") - 600)
    live = api.get(API + "invitation/progress/").json()
    assert live["tasks"] == [{"task": "task0", "open": 6, "held": 1, "filled": 5}]
    assert (len(live["working"]), live["hourly_pay"]) == (1, pytest.approx(12))
    assert live["expected_finish"] > time.strftime("%Y-%m-%dT%H:%M", time.gmtime())
    assert "1 working now" in researcher.get("/studies/study/annotators/").text
    invitation.study.raters.filter(identity="W2").update(excluded=True)
    assert api.get(API + "invitation/progress/").json()["working"] == []


def test_exclusion_refills_seats_and_undoing_it_never_passes_the_target(study, invitation):
    person, rater = work(invitation, "W1", 2)
    exclusion.exclude([rater])
    person.answer()
    assert not votes(study) and "cc=C1" in person.page
    work(invitation, "W2", 1), work(invitation, "W3", 3)
    exclusion.include(rater)
    assert max(votes(study).values()) <= 2
    assert votes(study).total() == study.seats.filter(state=2).count()
    assert len(exported(study, everything=True)) == 7


def test_undoing_an_exclusion_at_once_restores_everything(study, invitation):
    _, rater = work(invitation, "W1")
    before = exported(study)
    exclusion.exclude([rater])
    assert (exclusion.include(rater), exported(study)) == (0, before)


def test_prolifics_list_holds_out_the_unpaid_and_the_rest_are_paid(study, invitation, api):
    for name, items in (("W1", 3), ("W2", 3), ("W3", 1), ("W4", 3)):
        work(invitation, name, items)
    rows = [
        "Submission id,Participant id,Status,Age",
        "1,W1,AWAITING REVIEW,30",
        "2,W2,RETURNED,",
        "3,W3,TIMED-OUT,",
        "9,W9,AWAITING REVIEW,",
    ]
    matched = api.post(
        API + "submissions/", {"file": SimpleUploadedFile("p.csv", "\n".join(rows).encode())}
    ).json()
    assert [one["status"] for one in matched["to_hold_out"]] == ["returned", "timed out", "unknown"]
    assert matched["never_came"] == ["W9"]
    api.post(API + "submissions/hold-out/")
    assert votes(study).total() == study.seats.filter(state=2).count() == 3
    assert api.get(API + "payments/approvals/").getvalue() == b"W1\n"
    assert api.get(API + "payments/bonuses/?each=1.2&per_item=0.1").getvalue() == b"W1,1.50\n"


def test_another_studys_list_holds_nobody_out(invitation, api):
    work(invitation, "W1")
    file = SimpleUploadedFile("p.csv", b"Participant id,Status\nX,APPROVED\n")
    assert "another study" in api.post(API + "submissions/", {"file": file}).json()["detail"]


@pytest.mark.parametrize("labels", [False, True])
def test_erasure_leaves_no_trace_of_the_id(study, invitation, api, labels):
    person, rater = work(invitation, "SECRET1", 2)
    api.delete(f"{API}annotators/{rater.pk}/identity/?labels={labels}")
    assert b"SECRET1" not in exported_bytes(
        study, "labels", "csv", identities=True, everything=True
    )
    assert votes(study).total() == study.seats.filter(state=2).count() == (0 if labels else 2)
    assert bool(pair_on(person.reload())) != labels
