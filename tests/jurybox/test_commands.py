import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
from django.core.management import call_command

from tests.support.factories import noisy_labels, pairs, write
from tests.support.servers import wait_for
from tests.support.site import ROOT


def test_data_goes_to_standard_output_and_progress_to_standard_error(site):
    files = (
        write(site.folder / "p.jsonl", pairs(12)),
        write(site.folder / "l.csv", noisy_labels(pairs(12))),
    )
    done = site.attempt("import", "study", *files)
    assert done.stdout == "Added 12 items and 60 labels.\n"
    assert "100%" in done.stderr
    assert "bot agrees with people at kappa" in site.run("report", "study")
    site.run("export", "study", "--what", "pairs", "-o", "out.jsonl")
    assert len((site.folder / "out.jsonl").read_text().splitlines()) == 12


def test_mistakes_get_one_plain_message(site):
    assert "cannot be opened" in site.refusal("import", "study", "missing.csv")
    assert "no study called 'study'" in site.refusal("report", "study")
    assert "cannot name a study" in site.refusal("import", "my study", "missing.csv")
    pasted_key = site.refusal("connect", "x", "--url", "http://127.0.0.1:1", "--key-env", "sk-abc")
    assert "not the key" in pasted_key and "sk-abc" not in pasted_key
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in site.refusal("serve", "--port", taken.getsockname()[1])


def test_commands_that_start_together_make_the_database_once(site):
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: site.run("token"), range(3)))) == 3
    assert (site.folder / "home" / "secret").stat().st_mode & 0o077 == 0


def test_a_stopped_server_leaves_no_process_behind(site):
    server = site.serve()
    children = psutil.Process(server.pid).children
    wait_for(lambda: any("worker" in child.cmdline() for child in children()), "its worker")
    family = children()
    server.terminate()
    assert server.wait(30) == 0
    wait_for(
        lambda: all(not c.is_running() or c.status() == "zombie" for c in family), "its children"
    )


def test_manage_py_is_the_same_command_and_help_does_not_load_django():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", ROOT / "manage.py", "--help"],
        capture_output=True,
        text=True,
    )
    assert "login-link" in done.stdout
    assert " django" not in done.stderr


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
