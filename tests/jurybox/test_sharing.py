"""Large imports beside annotators, as real processes."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.bare_browser import BareBrowser
from tests.support.factories import label, pairs, write
from tests.support.servers import wait_for

COUNT = 20_000


@pytest.fixture
def person(site):
    site.run("import", "live", write(site.folder / "live.jsonl", pairs(5_000)))
    person = BareBrowser(site.run("invite", "live", "--quota", 0))
    site.serve()
    person.start()
    return person


def large(site):
    rows = [row | label(row["pair"], "x", "a") for row in pairs(COUNT)]
    return write(site.folder / "large.jsonl", rows)


def stored(site, table):
    with closing(sqlite3.connect(site.folder / "home/jurybox.sqlite3")) as database:
        return database.execute(f"SELECT count(*) FROM studies_{table}").fetchone()[0]


def answers_until_half_stored(site, person, command):
    # The server may have closed the idle keep-alive connection. The next request reconnects.
    person.connection.close()
    answers = 0
    while not 5_000 < stored(site, "item") < COUNT:
        assert command.poll() is None
        person.answer()
        answers += 1
    return answers


def test_readers_see_all_of_an_import_or_none_while_annotators_work(site, person):
    api, answers, seen = site.api(), 0, set()
    command = site.start("import", "live", large(site))

    def read():
        while command.poll() is None:
            export = api.get("studies/live/export/").raise_for_status()
            seen.add(export.text.count('"overall","x"'))

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        while command.poll() is None and answers < 4_000:
            person.answer()
            answers += 1
        reading.result()
    assert command.wait(120) == 0 and seen <= {0, COUNT}
    assert api.get("studies/live/export/").text.count('"overall","x"') == COUNT
    labels = site.labels("live")
    assert len({one["pair"] for one in labels if one["rater"] != "x"}) == answers > 1


def test_a_killed_import_is_removed_unaided_and_pages_wait_for_that(site, person, page):
    if site.env["DATABASE_URL"]:
        pytest.skip("only SQLite needs slices")
    page.goto(site.run("login-link"))
    api = site.api()
    command = site.start("import", "live", large(site))
    answers = answers_until_half_stored(site, person, command)
    command.send_signal(signal.SIGSTOP)
    page.goto(f"{site.url}/studies/live/")
    assert page.get_by_role("heading").inner_text() == "An import is being stored"
    assert api.get("studies/live/imports/").status_code == 200
    command.kill()
    person.answer()
    page.get_by_role("navigation", name="Study").wait_for()
    wait_for(lambda: not stored(site, "pendingimport"), "the import to be undone")
    assert stored(site, "item") == 5_000 and len(site.labels("live")) == answers + 1


def test_a_study_goes_with_the_killed_import_that_made_it(site, person):
    if site.env["DATABASE_URL"]:
        pytest.skip("only SQLite needs slices")
    command = site.start("import", "other", large(site))
    answers_until_half_stored(site, person, command)
    command.kill()
    assert "no study called 'other'" in site.refusal("export", "other")
    assert stored(site, "item") == 5_000


def test_two_imports_at_once_take_turns(site, person):
    file = large(site)
    with ThreadPoolExecutor(2) as pool:
        said = sorted(pool.map(lambda _: site.run("import", "live", file), range(2)))
    assert "Added 0 items and 0 labels" in said[0] and "20,000 labels" in said[1]
    assert len(site.labels("live")) == COUNT
