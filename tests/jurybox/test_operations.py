import json
import logging

import pytest
from django.db import connection
from pythonjsonlogger.orjson import OrjsonFormatter

from annotation.invitations import invite
from jurybox.logs import WithoutCodes
from tests.support import servers
from tests.support.annotators import Person, filled_in, text_of
from tests.support.factories import make_study, pairs, write
from tests.support.site import Site, browser_client


def test_behind_tls_djangos_deployment_checks_pass_and_plain_http_is_sent_on(tmp_path):
    with Site(tmp_path) as site:
        site.env["JURYBOX_URL"] = "https://jurybox.example.org"
        site.run("django", "check", "--deploy", "--fail-level", "WARNING")
        site.serve()
        client = site.enter_context(browser_client(base_url=site.url))
        plain = client.get("/sign-in/", follow_redirects=False)
        assert plain.headers["Location"] == "https://jurybox.example.org/sign-in/"
        proxied = client.get(
            "/sign-in/", headers={"X-Forwarded-Proto": "https"}, follow_redirects=False
        )
        assert (
            "Strict-Transport-Security" in proxied.headers
            and "Secure" in proxied.headers["Set-Cookie"]
        )
        assert "unsafe" not in proxied.headers["Content-Security-Policy"]


def test_the_server_stays_ready_without_redis_and_logs_one_object_a_line(site, redis_url):
    site.env["REDIS_URL"] = redis_url
    site.run("import", "study", write(site.folder / "p.jsonl", pairs(2)))
    site.serve()
    api = site.api()
    assert api.get(f"{site.url}/readyz").json()["redis"] is True
    with redis_url.down():
        ready = api.get(f"{site.url}/readyz")
    assert (ready.status_code, ready.json()["redis"]) == (200, False)
    api.delete("studies/study/")
    servers.wait_for(lambda: "deleted" in site.log.read_text(), "the log")
    logged = json.loads(site.log.read_text().splitlines()[-1])
    assert (
        logged.items()
        >= {"message": "deleted the study", "actor": "admin", "level": "INFO"}.items()
    )
    assert site.run("audit", "study").split("\t")[1:4] == ["admin", "study", "deleted the study"]


def test_the_log_holds_no_link_that_lets_anyone_in():
    record = logging.makeLogRecord(
        {"msg": "Error: %s", "args": ("/annotate/s3cret/",), "request": "?PROLIFIC_PID=w1"}
    )
    WithoutCodes().filter(record)
    assert json.loads(OrjsonFormatter().format(record)) == {"message": "Error: /annotate/…/"}


def test_a_full_disk_is_named_damages_nothing_and_the_answer_can_be_sent_again(transactional_db):
    if connection.vendor != "sqlite":
        pytest.skip("only SQLite can be told that its disk is full")
    study = make_study(pairs(3))
    person = Person(invite(study))
    form = filled_in(person.page) | {"comment": "long " * 400_000}
    connection.cursor().execute("VACUUM")
    connection.cursor().execute("PRAGMA max_page_count=1")
    try:
        refused = person.client.post(person.url, form)
    finally:
        connection.close()
    assert refused.status_code == 507 and "disk is full" in text_of(refused)
    assert not study.labels.exists() and connection.cursor().execute(
        "PRAGMA integrity_check"
    ).fetchall() == [("ok",)]
    person.send(form)
    assert study.labels.count() == 1
