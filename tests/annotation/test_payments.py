"""Every submission is in a pay list of its own Prolific study, or is named for a decision."""

import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from annotation import exclusion, payments
from annotation.invitations import invite
from annotation.models import Annotator, Submission
from tests.support.annotators import Person, pair_on
from tests.support.factories import exported_bytes, load, make_study, pairs
from tests.support.payments import assert_pay_accounts_for_everyone

API = "/api/v1/studies/study/"
PAGE = "/studies/study/annotators/payments/"
CODE = "DONE42"


@pytest.fixture
def study(db):
    return make_study(pairs(6))


@pytest.fixture
def invitation(study):
    return invite(
        study, 5, quota=3, entry="prolific", completed=CODE, attention_checks=0, repeats=0
    )


def build_query(participant, submission, platform_study="A"):
    return f"?PROLIFIC_PID={participant}&STUDY_ID={platform_study}&SESSION_ID={submission}"


def submit(invitation, participant, submission, platform_study="A", answer_count=3):
    person = Person(invitation, build_query(participant, submission, platform_study))
    for _ in range(answer_count):
        person.answer()
    return person


def get_actions(api):
    rows = api.get(API + "payments/submissions/").json()
    return {row["submission_id"]: row["action"] for row in rows}


def get_list(api, path):
    return api.get(f"{API}payments/{path}").getvalue().decode().splitlines()


def upload(api, *rows, header="Submission id,Participant id,Status"):
    file = SimpleUploadedFile("export.csv", "\n".join([header, *rows]).encode())
    return api.post(API + "submissions/", {"file": file}).json()


def decide(api, submission_id, decision):
    path = f"{API}payments/submissions/{Submission.objects.get(external_id=submission_id).pk}/"
    assert api.put(path, {"decision": decision}, content_type="application/json").status_code == 204


@pytest.mark.parametrize("is_same_browser", [True, False])
def test_a_second_submission_gets_no_code_and_is_in_no_list(invitation, api, is_same_browser):
    person = submit(invitation, "W1", "S1")
    assert CODE in person.page
    if not is_same_browser:
        person = Person(invitation, start=False)
    for query in (build_query("W1", "S2", "B"), ""):
        page = person.reload(query)
        assert CODE not in page and "already taken part" in page and "Please return" in page
    person.send({"finish": ""})
    assert CODE not in person.page
    assert CODE in person.reload(build_query("W1", "S1"))

    assert get_actions(api) == {"S1": "approve", "S2": "decide"}
    assert get_list(api, "approvals/?platform_study=B") == []
    assert_pay_accounts_for_everyone(invitation.study, {("W1", "S1"), ("W1", "S2")})


def test_a_second_submission_continues_unfinished_work_and_is_the_one_paid(invitation, api):
    first = submit(invitation, "W1", "S1", answer_count=1)
    upload(api, "S1,W1,TIMED-OUT")
    assert CODE in submit(invitation, "W1", "S2", answer_count=2).page
    assert CODE not in first.reload(build_query("W1", "S1"))
    assert get_actions(api) == {"S1": "decide", "S2": "approve"}
    assert not payments.to_hold_out(invitation.study)
    assert get_list(api, "bonuses/?each=1&per_item=0.1&ids=submission") == ["S2,1.30"]

    decide(api, "S1", "pay")
    assert get_list(api, "bonuses/?each=1&per_item=0.1&ids=submission") == ["S1,1.10", "S2,0.20"]
    assert get_list(api, "bonuses/?each=1&per_item=0.1") == ["W1,1.30"]


def test_a_second_submission_that_finds_no_work_gets_no_code(invitation, api):
    submit(invitation, "W1", "S1", answer_count=1)
    invitation.study.seats.filter(state__lt=2).delete()
    person = Person(invitation, build_query("W1", "S2"), start=False)
    assert "no work left" in person.page and CODE not in person.page
    assert get_actions(api) == {"S1": "decide", "S2": "unpaid"}


def test_reopening_a_link_or_typing_the_id_makes_no_second_submission(invitation):
    Person(invitation, "?PROLIFIC_PID=W1").answer()
    submit(invitation, "W1", "S1", answer_count=2)
    assert CODE in Person(invitation, "?PROLIFIC_PID=W1", start=False).page
    assert list(Submission.objects.values_list("external_id", "platform_study")) == [("S1", "A")]


def test_lists_and_exports_cover_one_prolific_study_each(invitation, api):
    submit(invitation, "W1", "S1", "A"), submit(invitation, "W2", "S2", "B")
    submit(invitation, "W3", "S3", "A")
    assert get_list(api, "approvals/?platform_study=A") == ["W1", "W3"]
    assert get_list(api, "bonuses/?platform_study=B&each=2") == ["W2,2.00"]
    for query in ("", "?platform_study=C"):
        response = api.get(f"{API}payments/approvals/{query}")
        assert response.status_code == 400 and "A, B" in response.json()["detail"]

    held_out = upload(api, "S1,W1,AWAITING REVIEW")["to_hold_out"]
    assert [person["status"] for person in held_out] == ["unknown"]
    assert get_actions(api) == {"S1": "approve", "S2": "approve", "S3": "decide"}


def test_a_submission_without_a_study_id_does_not_make_the_parameter_required(invitation, api):
    submit(invitation, "W1", "S1", ""), submit(invitation, "W2", "S2", "A")
    assert get_list(api, "approvals/") == ["W1", "W2"]
    assert get_list(api, "bonuses/?each=1") == ["W1,1.00", "W2,1.00"]
    assert get_list(api, "approvals/?platform_study=A") == ["W2"]


def test_an_approved_pilot_does_not_make_the_parameter_required(invitation, api):
    submit(invitation, "W1", "S1", "A"), submit(invitation, "W2", "S2", "B")
    upload(api, "S1,W1,APPROVED")
    assert get_list(api, "approvals/") == ["W2"]
    assert api.get(f"{API}payments/bonuses/?each=1").status_code == 400


def test_the_excluded_are_paid_and_those_who_stopped_are_named(invitation, api, researcher):
    submit(invitation, "W1", "S1", answer_count=1), submit(invitation, "W2", "S2", answer_count=2)
    exclusion.exclude([invitation.study.raters.get(identity="W1")])
    Annotator.objects.update(seen=1)
    assert get_actions(api) == {"S1": "approve", "S2": "decide"}
    assert get_list(api, "approvals/") == ["W1"]
    page = researcher.get(PAGE).text
    assert "W2" in page and "Stopped part-way" in page and "1 to approve, 1 for you" in page

    stopped_id = Submission.objects.get(external_id="S2").pk
    researcher.post(PAGE, {"pay": stopped_id})
    assert researcher.get(PAGE + "?list=approvals&platform_study=A").getvalue() == b"W1\nW2\n"
    researcher.post(PAGE, {"undecide": stopped_id})
    assert get_actions(api)["S2"] == "decide"


def test_statuses_are_matched_by_submission_and_absent_workers_stay_named(invitation, api):
    submit(invitation, "W1", "S1"), submit(invitation, "W2", "S2")
    Person(invitation, build_query("W1", "S3"), start=False)
    rows = ["S1,W1,AWAITING REVIEW", "S2,W2,TIMED-OUT", "S3,W1,APPROVED"]
    for _ in range(2):
        assert upload(api, *rows, "S9,W9,AWAITING REVIEW")["never_came"] == ["W9"]
    assert get_actions(api) == {"S1": "approve", "S2": "decide", "S3": "paid", "S9": "decide"}
    assert get_list(api, "bonuses/?each=1&ids=submission") == ["S1,1.00"]

    decide(api, "S2", "pay")
    assert not payments.to_hold_out(invitation.study)
    upload(api, *rows, "S9,W9,RETURNED")
    assert "S9" not in get_actions(api)


def test_an_export_without_submission_ids_is_matched_by_participant(invitation, api):
    submit(invitation, "W1", "S1", answer_count=1), submit(invitation, "W1", "S2", answer_count=2)
    upload(api, "W1,RETURNED", "W1,APPROVED", header="Participant id,Status")
    assert get_actions(api) == {"S1": "decide", "S2": "paid"}


def test_an_export_gives_its_ids_to_a_submission_that_came_without(invitation, api):
    submit(invitation, "W1", "S1"), submit(invitation, "W2", "", "")
    assert get_list(api, "approvals/?platform_study=unknown") == ["W2"]
    submit(invitation, "IMPOSTOR", "", "")
    upload(api, "S1,W1,AWAITING REVIEW", "S2,W2,AWAITING REVIEW")
    assert payments.to_hold_out(invitation.study).get().rater.identity == "IMPOSTOR"
    assert get_list(api, "approvals/?ids=submission") == ["S1", "S2"]


def test_an_export_with_a_formula_for_an_id_changes_nothing(invitation, api):
    submit(invitation, "W1", "S1")
    assert "no id that Prolific uses" in upload(api, "S1,W1,RETURNED", "S2,=1+1,APPROVED")["detail"]
    assert get_actions(api) == {"S1": "approve"}


def test_declining_and_erasure_delete_the_submission(study, invitation):
    submit(invitation, "W1", "S1")
    exclusion.erase(study.raters.get(identity="W1"), with_labels=False)
    person = Person(invite(study, consent="Terms"), build_query("W2", "S2"), start=False)
    person.send({"decline": ""})
    assert not Submission.objects.exists()


def test_people_on_an_open_link_are_in_no_list(study):
    person = Person(invite(study), identifier="ada")
    person.finish()
    assert not pair_on(person.page) and payments.list_entries(study) == []


@pytest.mark.parametrize("has_table", [True, False])
def test_a_restored_archive_has_the_same_pay_list(study, invitation, has_table):
    submit(invitation, "W1", "S1")
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(exported_bytes(study, "archive", ""))) as source,
        zipfile.ZipFile(content, "w") as target,
    ):
        members = {name: source.read(name) for name in source.namelist()}
        if not has_table:
            manifest = json.loads(members["study.json"])
            del members["annotation_submission.jsonl"], manifest["row_counts"]
            members["study.json"] = json.dumps(manifest | {"format": 1})
        for name, member in members.items():
            target.writestr(name, member)
    copy = make_study(slug="copy")
    load(copy, {"archive.zip": content.getvalue()})
    assert payments.approval_list(copy, "A" if has_table else "unknown") == ["W1\n"]
    assert copy.submissions.get().external_id == "S1"


def test_the_migration_copies_each_workers_submission(transactional_db):
    invitation = invite(make_study(pairs(3)), entry="prolific", completed=CODE, attention_checks=0)
    submit(invitation, "W1", "S1", answer_count=1)
    Annotator.objects.update(status="approved")
    Submission.objects.all().delete()
    executor = MigrationExecutor(connection)
    migration = executor.loader.get_migration("annotation", "0003_copy_submissions")
    state = executor.loader.project_state(migration.dependencies)
    with connection.schema_editor() as editor:
        migration.apply(state, editor)
    (entry,) = payments.list_entries(invitation.study)
    assert (entry.submission.external_id, entry.answered, entry.action) == ("S1", 1, "paid")
