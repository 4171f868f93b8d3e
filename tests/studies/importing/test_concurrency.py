"""Imports that overlap with a worker or with each other, interleaved deterministically."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from jurybox.commands import data
from studies import bulk, uploads
from studies.formats.rows import Reading
from studies.importing import run
from studies.importing.options import Options
from studies.models import Study, Upload
from tests.support.factories import make_study, pairs, write
from tests.support.servers import wait_for

FORM = {"import": "", "per_prompt": 3, "seed": 0}


@pytest.fixture
def upload(owner):
    files = [SimpleUploadedFile("pairs.csv", b"prompt,a,b\nWhy?,Because.,No idea.\n")]
    return uploads.receive(make_study(owner=owner), owner, files, Reading(), Options(dry_run=True))


def submit_page(client, upload):
    return client.post(f"/studies/study/data/import/{upload.pk}/", FORM, follow=True)


def assert_imported(response, upload):
    assert "<h1>Imported</h1>" in response.text
    assert upload.study.items.count() == 1
    assert not upload.folder.exists() and not upload.lock_path.exists()


def test_a_worker_that_loses_the_lock_leaves_the_directory(researcher, upload, monkeypatch):
    """The worker reads WORKING, the request commits DONE, and the worker's lock attempt fails."""
    import_into, file_lock = uploads.import_into, uploads.FileLock
    directory_exists = []

    def import_during_worker(*arguments):
        def commit_then_lock(*lock_arguments, **keywords):
            import_into(*arguments)
            return file_lock(*lock_arguments, **keywords)

        with monkeypatch.context() as patch:
            patch.setattr(uploads, "FileLock", commit_then_lock)
            uploads.work_on_upload(upload.pk)
        directory_exists.append(upload.folder.exists())

    monkeypatch.setattr(uploads, "import_into", import_during_worker)
    assert_imported(submit_page(researcher, upload), upload)
    assert directory_exists == [True]


def test_a_worker_may_finish_before_the_request_takes_the_lock(researcher, upload, monkeypatch):
    file_lock = uploads.FileLock

    def run_worker_then_lock(*arguments, **keywords):
        monkeypatch.setattr(uploads, "FileLock", file_lock)
        uploads.work_on_upload(upload.pk)
        return file_lock(*arguments, **keywords)

    monkeypatch.setattr(uploads, "FileLock", run_worker_then_lock)
    assert_imported(submit_page(researcher, upload), upload)


def test_an_error_after_the_commit_is_not_reported_as_a_refusal(researcher, upload, monkeypatch):
    import_into = uploads.import_into

    def import_then_fail(*arguments):
        import_into(*arguments)
        raise FileNotFoundError

    monkeypatch.setattr(uploads, "import_into", import_then_fail)
    assert_imported(submit_page(researcher, upload), upload)


def test_missing_files_are_a_refusal_that_names_the_remedy(researcher, upload):
    shutil.rmtree(upload.folder)
    response = submit_page(researcher, upload)
    assert response.status_code == 200 and "Upload them again" in response.text


@pytest.mark.parametrize(("state", "is_kept"), [("working", True), ("checked", False)])
def test_an_old_upload_expires_unless_it_is_being_imported(upload, owner, state, is_kept):
    created = timezone.now() - 2 * uploads.KEPT
    Upload.objects.update(state=state, created=created)
    os.utime(upload.folder, (created.timestamp(), created.timestamp()))
    files = [SimpleUploadedFile("other.csv", b"a,b\nx,y\n")]
    uploads.receive(upload.study, owner, files, Reading(), Options(dry_run=True))
    assert upload.folder.exists() is Upload.objects.filter(pk=upload.pk).exists() is is_kept


@pytest.mark.postgres
def test_two_first_imports_share_one_new_study(transactional_db, tmp_path, monkeypatch):
    """The first import commits only once the second is blocked on inserting the same slug."""
    import_sources, study_created = run._import, threading.Event()

    def import_once_rival_is_blocked(*arguments):
        if not study_created.is_set():
            study_created.set()
            blocked = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            wait_for(lambda: bulk.run(blocked), "the second import")
        return import_sources(*arguments)

    def run_command(name, rows):
        try:
            data.import_("new", [write(tmp_path / name, rows)])
        finally:
            connection.close()

    monkeypatch.setattr(run, "_import", import_once_rival_is_blocked)
    monkeypatch.setattr(data, "start", lambda: None)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run_command, "first.jsonl", pairs(2))
        assert study_created.wait(60)
        second = pool.submit(run_command, "second.jsonl", pairs(5)[2:])
        first.result()
        second.result()
    assert Study.objects.get().items.count() == 5
