import gzip
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from jurybox.files import write_atomically
from jurybox.temporary_database import TemporaryDatabase
from tests.support.bare_browser import BareBrowser
from tests.support.factories import noisy_labels, pairs, write
from tests.support.site import Site

RELEASED = Path(__file__).with_name("released")


def fill(site, count=40):
    rows = [row | {"note": "naïve ✓"} for row in pairs(count)]
    site.run(
        "import",
        "study",
        write(site.folder / "p.jsonl", rows),
        write(site.folder / "l.csv", noisy_labels(rows[:40])),
    )


def test_a_backup_taken_amid_work_is_of_one_moment_and_moves_between_databases(site, tmp_path):
    fill(site, 3000)
    person, over, token = (
        BareBrowser(site.run("invite", "study", "--quota", 0)),
        threading.Event(),
        site.run("token"),
    )
    site.serve()
    person.start()
    person.answer()

    def work():
        while not over.wait(0.005):
            person.answer()

    (thread := threading.Thread(target=work)).start()
    site.run("backup", "one.db")
    over.set()
    thread.join()
    assert (site.folder / "one.db").stat().st_mode & 0o777 == 0o600
    assert "overwrites nothing" in site.refusal("backup", "one.db")
    assert "has studies" in site.refusal("restore", "one.db")
    assert (site.folder / "home/secret").read_bytes() not in (site.folder / "one.db").read_bytes()

    cluster = site.env.get("JURYBOX_TEST_CLUSTER")
    with Site(tmp_path / "plain") as plain, Site(tmp_path / "again", cluster) as again:
        plain.run("restore", site.folder / "one.db")
        plain.run("backup", "two.db")
        again.run("token")
        again.run("restore", plain.folder / "two.db")
        labels = again.labels("study")
        assert (
            200 < len(labels) < len(site.labels("study"))
            and labels == site.labels("study")[: len(labels)]
        )
        assert again.run("export", "study", "--what", "pairs") == site.run(
            "export", "study", "--what", "pairs"
        )
        assert again.report("study") == plain.report("study")
        again.serve()
        progress = again.api().get(
            "studies/study/invitation/progress/", headers={"Authorization": f"Bearer {token}"}
        )
        assert progress.json()["seats"]["filled"] == len(labels) - 200
        newcomer = BareBrowser(again.run("invite", "study"))
        newcomer.start()
        newcomer.answer()
        assert len(again.labels("study")) == len(labels) + 1


def test_a_damaged_backup_is_refused(site, tmp_path):
    fill(site)
    site.run("backup", "whole.db")
    whole = (site.folder / "whole.db").read_bytes()
    with Site(tmp_path / "new") as new:
        for content in (b"", b"pair,a,b\n" * 100, whole[: len(whole) // 2]):
            assert "no whole backup" in new.refusal(
                "restore", write(new.folder / "bad.db", content)
            )


def test_an_upgrade_first_keeps_the_file_as_it_was_and_a_downgrade_is_refused(tmp_path):
    with Site(tmp_path) as site:
        fill(site)
        assert not list(tmp_path.glob("home/before-upgrade-*"))
        site.run("django", "migrate", "sessions", "zero")
        labels = site.labels("study")
        (kept,) = tmp_path.glob("home/before-upgrade-*")
        old = sqlite3.connect(kept)
        assert old.execute("SELECT count(*) FROM studies_label").fetchone() == (len(labels),)
        assert not old.execute(
            "SELECT 1 FROM sqlite_master WHERE name = 'django_session'"
        ).fetchall()
        with sqlite3.connect(tmp_path / "home/jurybox.sqlite3") as live:
            live.execute(
                "INSERT INTO django_migrations (app, name, applied) VALUES ('studies', '9999_next', '2030-01-01')"
            )
        assert "newer Jurybox" in site.refusal("export", "study")


@pytest.mark.parametrize(
    "stored", sorted(RELEASED.glob("*.sqlite3.gz")), ids=lambda path: path.name
)
def test_what_each_release_stored_opens_whole(site, stored):
    """As the installation's own file on SQLite, and as a backup on PostgreSQL."""
    (site.folder / "home").mkdir()
    place = site.folder / ("old.db" if site.env["DATABASE_URL"] else "home/jurybox.sqlite3")
    place.write_bytes(gzip.decompress(stored.read_bytes()))
    if site.env["DATABASE_URL"]:
        site.run("restore", place)
    expected = json.loads(
        gzip.decompress(stored.with_name(stored.name.replace("sqlite3", "json")).read_bytes())
    )
    for what, rows in expected["exports"].items():
        found = site.run(
            "export", "study", "--what", what, "--all", "--format", "jsonl"
        ).splitlines()
        assert all(
            row.items() <= json.loads(line).items() for row, line in zip(rows, found, strict=True)
        )
    kappas = {row["judge"]: row["kappa"]["value"] for row in site.report("study")["judges"]}
    assert kappas == pytest.approx(expected["kappas"])
    assert (
        json.loads(site.run("judge", "card", "study", "j"))["judge"].items()
        >= expected["judge"].items()
    )


# Runs `jurybox`, and sends it SIGKILL when the function that the first argument names is called.
KILL_AT_CALL = """
import os, signal, sys
from jurybox.cli import main
function_name = sys.argv.pop(1)
def kill_at_call(frame, event, argument):
    name = frame.f_code.co_name if event == "call" else getattr(argument, "__name__", "")
    if event in ("call", "c_call") and name == function_name:
        os.kill(os.getpid(), signal.SIGKILL)
import jurybox.database
start = jurybox.database.start
jurybox.database.start = lambda: (start(), sys.setprofile(kill_at_call))
main()
"""


def kill_command(site, function_name, *arguments):
    command = [sys.executable, "-c", KILL_AT_CALL, function_name, *map(str, arguments)]
    result = subprocess.run(command, env=site.env, cwd=site.folder, capture_output=True)
    assert result.returncode == -signal.SIGKILL, result.stderr


def list_files(directory):
    """Without the installation's own database and locks, which any command may create."""
    return {path for path in directory.rglob("*") if not path.name.startswith("jurybox.sqlite3")}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs unnamed files")
def test_killed_backup_and_restore_leave_no_copy(site, tmp_path_factory):
    fill(site)
    files_before = list_files(site.folder)
    kill_command(site, "fsync", "backup", "whole.db")
    assert list_files(site.folder) == files_before
    site.run("backup", "whole.db")
    with Site(tmp_path_factory.mktemp("new"), site.env.get("JURYBOX_TEST_CLUSTER")) as new:
        new.run("audit")
        files_before = list_files(new.folder)
        kill_command(new, "_settle", "restore", site.folder / "whole.db")
        assert list_files(new.folder) == files_before
        new.run("restore", site.folder / "whole.db")
        assert new.labels("study") == site.labels("study")


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_failed_write_keeps_the_older_file_and_leaves_no_other(
    tmp_path, monkeypatch, has_unnamed_files
):
    def fail_after_first_chunk():
        yield b"new"
        raise OSError("simulated")

    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    path = write(tmp_path / "file", b"old")
    write(tmp_path / ".file.partial", b"left by a killed process")
    with pytest.raises(OSError, match="simulated"):
        write_atomically(fail_after_first_chunk(), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    write_atomically([b"n", b"ew"], path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"new")


def test_saving_a_temporary_database_frees_its_disk_space(tmp_path):
    content = bytes(range(251)) * 10_000  # several chunks, the last one partial
    source_path = write(tmp_path / "source", content)
    with source_path.open("r+b") as file:
        TemporaryDatabase(file, loader=None).save(tmp_path / "backup")
    assert (tmp_path / "backup").read_bytes() == content
    assert source_path.stat().st_size == 0
