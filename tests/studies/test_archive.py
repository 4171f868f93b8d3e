import io
import json
import os
import zipfile

import pytest
from django.apps import apps

from analysis.report import build_report
from annotation import exclusion
from annotation.invitations import invite
from annotation.joining import personal_links
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from judging.runs import start_runs
from judging.worker import work_on_run
from studies import audit, parts
from studies.errors import Refusal
from studies.lifecycle import create_study, delete_study
from studies.models import AuditEntry, Role, Study, User
from tests.support.annotators import answer_one
from tests.support.environment import CLUSTER
from tests.support.factories import (
    exported,
    exported_bytes,
    load,
    make_study,
    noisy_labels,
    pairs,
    write,
)
from tests.support.site import ROOT, Site

FORMAT_1 = ROOT / "tests/jurybox/released/v2/judged.zip"


@pytest.fixture
def study(transactional_db, provider, owner):
    rows = pairs(12, tasks=2)
    study = make_study(rows, noisy_labels(rows), owner=owner)
    answer_one(*personal_links(invite(study, 2, consent=""), ["colleague"]))
    judge = add_judge(study, "j", JudgeSpec(connect("local", "openai", provider.url), "m"))
    work_on_run(start_runs(study, [judge])[0].pk)
    return study


def sizes(study):
    return {table.name: table.rows(study).count() for table in parts.tables() if table.archived}


def test_every_table_about_a_study_is_archived_and_deleted_with_it():
    ours = [
        m
        for m in apps.get_models()
        if m._meta.app_label in ("studies", "annotation", "judging", "improving")
    ]
    outside = {model.__name__ for model in set(ours) - {table.model for table in parts.tables()}}
    accounts = {"User", "SignInLink", "ApiToken", "FailedSignIn"}
    # The audit log outlives a study, to say who deleted it.
    assert outside == accounts | {"Study", "Connection", "AuditEntry"}


def test_an_archive_restores_whole_and_holds_no_secret(study, provider):
    archive, copy = exported_bytes(study, "archive", ""), make_study(slug="copy")
    load(copy, {"study.zip": archive})
    assert sizes(copy) == sizes(study)
    assert exported(copy, everything=True) == exported(study, everything=True)
    assert build_report(copy) == build_report(study) | {"study": "copy"}
    held = b"".join(read_members(archive).values()).decode()
    secrets = (study.invitation.code, study.invitation.annotators.get().personal_code, provider.url)
    assert not any(secret in held for secret in secrets)


def test_deleting_a_study_leaves_the_others_whole(study):
    copy = make_study(slug="copy")
    load(copy, {"study.zip": exported_bytes(study, "archive", "")})
    before = sizes(copy)
    delete_study(study)
    assert {t.name: t.model.objects.count() for t in parts.tables() if t.archived} == before


def read_members(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def build_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return buffer.getvalue()


def assert_refused(archive, cause):
    entry_count = AuditEntry.objects.count()
    copy = Study.objects.filter(slug="copy").first() or create_study("copy")
    with pytest.raises(Refusal, match=cause):
        load(copy, {"study.zip": archive})
    assert not any(sizes(copy).values())
    assert AuditEntry.objects.count() == entry_count


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_damaged_archive_is_refused_with_its_cause_and_restores_nothing(study, format_version):
    archive = exported_bytes(study, "archive", "") if format_version == 2 else FORMAT_1.read_bytes()
    members, name = read_members(archive), "studies_label.jsonl"
    labels = members[name]
    for changes, cause in [
        ({name: None, "studies_vote.jsonl": labels}, "unknown member 'studies_vote.jsonl'"),
        ({name: labels[:-5]}, f"in {name}, the last line is truncated"),
        ({name: b""}, f"in {name}, the line of column names is missing"),
        ({"study.json": b'{"format": 3}'}, "newer Jurybox"),
        ({"study.json": b'{"format": 2}'}, "'row_counts' is missing"),
    ]:
        assert_refused(build_archive(members | changes), cause)
    for name in members:
        assert_refused(build_archive(members | {name: None}), f"(lacks|has no) {name}")
    assert_refused(archive[: len(archive) // 2], "it is truncated")


@pytest.mark.parametrize("name", ["judging_call.jsonl", "studies_auditentry.jsonl"])
def test_a_member_that_lost_whole_lines_is_refused(study, name):
    members = read_members(exported_bytes(study, "archive", ""))
    lines = members[name].splitlines(keepends=True)
    cause = f"in {name}, the row count is {len(lines) - 2}, but study.json lists {len(lines) - 1}"
    assert_refused(build_archive(members | {name: b"".join(lines[:-1])}), cause)


def test_the_format_number_is_above_that_of_versions_that_skip_unknown_members(study):
    manifest = read_members(exported_bytes(study, "archive", ""))["study.json"]
    assert json.loads(manifest)["format"] > 1


def list_audit_entries(study):
    return list(audit.entries(study).reverse().values_list("at", "actor", "action", "subject"))


def test_the_audit_log_travels_in_the_archive_and_erasure_reaches_it(study):
    audit.record(make_study(slug="other"), "deleted a task", "of another study")
    exclusion.exclude([study.raters.get(name="colleague")])
    archive, copy = exported_bytes(study, "archive", ""), make_study(slug="copy")
    load(copy, {"study.zip": archive})
    *restored, last = list_audit_entries(copy)
    assert restored == list_audit_entries(study)
    assert ("excluded an annotator", "colleague") in [entry[2:] for entry in restored]
    assert last[2:] == (
        "restored an archive",
        f"of study, with {len(restored)} earlier entries of this log",
    )
    exclusion.erase(copy.raters.get(name="colleague"), with_labels=False)
    content = b"".join(read_members(exported_bytes(copy, "archive", "")).values())
    assert b"colleague" not in content and b"of another study" not in content


def test_only_an_owner_may_download_the_archive(study, client):
    editor = User.objects.create_user("editor")
    study.memberships.create(user=editor, role=Role.EDITOR)
    client.force_login(editor)
    assert client.get("/studies/study/data/export/?what=archive").status_code == 403


@pytest.mark.parametrize("name", ["Second wave", "copy"])
def test_a_restore_keeps_the_name_that_the_user_typed(owner, name):
    load(create_study("copy", name, owner), {"study.zip": FORMAT_1.read_bytes()})
    assert Study.objects.get().name == name


def test_a_study_made_from_a_slug_alone_takes_the_name_in_the_archive(db):
    load(create_study("copy"), {"study.zip": FORMAT_1.read_bytes()})
    assert Study.objects.get().name == "judged"


@pytest.mark.postgres
def test_an_archive_moves_between_the_two_databases(study, tmp_path):
    file = write(tmp_path / "0.zip", exported_bytes(study, "archive", ""))
    for step, cluster in enumerate([None, os.environ[CLUSTER]], 1):
        with Site(tmp_path / str(step), cluster) as site:
            site.run("import", "study", file)
            assert site.report("study") == build_report(study)
            site.run("export", "study", "--what", "archive", "-o", file := tmp_path / f"{step}.zip")
