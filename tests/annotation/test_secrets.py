"""A viewer can read neither a code that claims pay nor a link that adds labels, by any route."""

import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver

from annotation.invitations import invite
from annotation.joining import personal_links
from studies.accounts import create_user, make_token
from studies.models import Role
from studies.queries import ExportQuery
from tests.support.annotators import Person
from tests.support.factories import make_study, pairs

CODES = {"completed": "DONE4242", "screened_out": "SCREEN4242", "no_work": "NOWORK4242"}


def list_routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from list_routes(pattern.url_patterns, route)
        else:
            yield route


def read_everything(study, role):
    """The body of every page, API resource and export of `study`, by path."""
    user = create_user(role.label)
    study.memberships.create(user=user, role=role)
    client = Client(headers={"Authorization": f"Bearer {make_token(user)[1]}"})
    client.force_login(user)
    routes = [route for route in list_routes(get_resolver().url_patterns) if "<slug:slug>" in route]
    paths = ["/" + route.replace("<slug:slug>", study.slug) for route in routes]
    paths += [
        f"{path}?what={what}"
        for path in paths
        if path.endswith("/export/")
        for what in ExportQuery().fields["what"].choices
    ]
    paths += [f"/studies/{study.slug}/annotators/preview/?step=Finished"]
    bodies = {}
    for rater in study.raters.all():
        for path in {re.sub(r"<int:\w+>", str(rater.pk), path) for path in paths} - bodies.keys():
            bodies[path] = client.get(path).getvalue()
    return bodies


@pytest.fixture
def secrets(db):
    invitation = invite(make_study(pairs(2)), **CODES)
    Person(invitation, identifier="ada@example.org").finish()
    (colleague,) = personal_links(invitation, ["colleague"])
    return invitation.study, [*CODES.values(), invitation.code, colleague.personal_code]


def find_paths_with(bodies, secret):
    return {path for path, body in bodies.items() if secret.encode() in body}


def test_a_viewer_finds_no_code_link_or_identifier(secrets):
    study, values = secrets
    bodies = read_everything(study, Role.VIEWER)
    assert b"per_item" in bodies["/api/v1/studies/study/export/?what=setup"]
    leaks = {secret: find_paths_with(bodies, secret) for secret in [*values, "ada@example.org"]}
    assert not any(leaks.values()), leaks


def test_an_editor_finds_the_codes_and_links_but_no_identifier(secrets):
    study, values = secrets
    bodies = read_everything(study, Role.EDITOR)
    assert all(find_paths_with(bodies, secret) for secret in values)
    assert "/api/v1/studies/study/export/?what=setup" in find_paths_with(bodies, CODES["completed"])
    assert not find_paths_with(bodies, "ada@example.org")
