"""Every error page has a link out, and the link suits its reader."""

import html
import re

import pytest
from django.core.exceptions import BadRequest
from django.db import OperationalError
from django.test import Client

from annotation.invitations import invite
from studies.accounts import create_user
from studies.models import Role
from studies.views.errors import explain
from tests.support.factories import make_study, pairs

OVERVIEW, ITEMS = "/studies/study/", "/studies/study/data/"


@pytest.fixture
def study(owner):
    return make_study(pairs(2), owner=owner)


def get_status_and_links(response):
    links = re.findall(r'<a href="([^"]*)"', response.text)
    return response.status_code, [html.unescape(link) for link in links]


def make_raiser(error):
    def raise_error(*args, **kwargs):
        raise error

    return raise_error


def test_a_researcher_is_led_back_to_the_study(study, researcher):
    assert get_status_and_links(researcher.get(f"{ITEMS}999/")) == (404, [OVERVIEW, "/"])
    assert get_status_and_links(researcher.get(f"{OVERVIEW}typo/")) == (404, [OVERVIEW, "/"])
    response = researcher.get(f"{OVERVIEW}annotators/me/")
    assert get_status_and_links(response) == (405, [OVERVIEW, "/"])
    assert response["Allow"] == "POST" and int(response["Content-Length"]) == len(response.content)


def test_links_reveal_no_study_to_those_who_cannot_open_it(study, client):
    assert get_status_and_links(client.get(f"{OVERVIEW}typo/")) == (404, ["/sign-in/"])
    assert get_status_and_links(client.get("/sign-in/expired/")) == (403, ["/sign-in/"])
    client.force_login(user := create_user("ann"))
    assert get_status_and_links(client.get(ITEMS)) == (404, ["/"])
    study.memberships.create(user=user, role=Role.VIEWER)
    assert get_status_and_links(client.get(f"{ITEMS}import/")) == (403, [OVERVIEW, "/"])


def test_an_unverified_form_leads_back_to_its_page_on_this_site_only(study, owner):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner)
    for referrer, expected in [
        ("http://testserver/account/", ["http://testserver/account/", "/"]),
        ("http://elsewhere.example/", ["/"]),
    ]:
        response = client.post("/account/", headers={"Referer": referrer})
        assert get_status_and_links(response) == (403, expected)


@pytest.mark.parametrize(
    ("error", "status", "expected"),
    [
        (BadRequest("no"), 400, [ITEMS, OVERVIEW, "/"]),
        (ZeroDivisionError(), 500, [f"{ITEMS}?page=2", "/"]),
        (OperationalError(), 503, [f"{ITEMS}?page=2", "/"]),
    ],
)
def test_a_failed_page_can_be_tried_again(study, researcher, monkeypatch, error, status, expected):
    monkeypatch.setattr("studies.views.items.render", make_raiser(error))
    researcher.raise_request_exception = False
    assert get_status_and_links(researcher.get(f"{ITEMS}?page=2")) == (status, expected)


def test_a_server_error_in_the_api_is_json(study, api, monkeypatch):
    monkeypatch.setattr("studies.api.studies.visible_studies", make_raiser(ZeroDivisionError()))
    api.raise_request_exception = False
    response = api.get("/api/v1/studies/")
    assert response.status_code == 500 and "Try again" in response.json()["detail"]


def test_an_unknown_host_is_pointed_to_the_configured_address(db, client, settings):
    response = client.get("/new/", headers={"Host": "elsewhere.example"})
    assert get_status_and_links(response) == (400, [f"{settings.JURYBOX_URL}/new/"])


def test_an_annotator_is_led_to_their_own_link_and_never_to_the_workspace(study, rf):
    path = f"/annotate/{invite(study).code}/"
    client = Client(enforce_csrf_checks=True)
    assert get_status_and_links(client.get(f"{path}).")) == (404, [path])
    assert get_status_and_links(client.post(f"{path}?person=x")) == (403, [f"{path}?person=x"])
    assert get_status_and_links(Client().put(path)) == (405, [path])
    response = client.get("/annotate/unknown/")
    assert get_status_and_links(response) == (404, ["/annotate/unknown/"])
    assert "whoever invited you" in response.text
    for status in (400, 429, 500, 503):
        response = explain(rf.post(path), status, "Title", "Detail")
        assert get_status_and_links(response) == (status, [path])
    own_path = f"{path}7/"
    assert get_status_and_links(explain(rf.post(own_path), 503, "", "")) == (503, [own_path])
    assert get_status_and_links(explain(rf.get(own_path), 403, "", "")) == (403, [path])
