"""Every URL, as everyone who might try it, with bodies that a permitted role succeeds with."""

import re
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db import connection, transaction
from django.urls import URLResolver, get_resolver, resolve
from rest_framework.test import APIClient

from studies.accounts import make_token
from studies.models import Role, Study, Upload, User
from tests.jurybox.write_requests import (
    ADMINISTRATOR,
    ANY_USER,
    API,
    PAGE,
    PAGE_REQUESTS,
    READ_ONLY_PAGES,
    WRITE_REQUESTS,
    IdOf,
    RouteRequest,
    Scene,
    add_judge_version,
    post,
)
from tests.support.factories import make_study
from tests.support.full_study import WORKER_ID, full_study

PUBLIC = ("annotate/", "sign-in/", "sign-out/", "join/", "healthz", "readyz", "api/schema/")
# Reading a study needs a viewer, except for these.
ADMINISTRATORS_READ = (
    "people/",
    "connections/",
    "api/v1/users/",
    "api/v1/connections/",
    "api/v1/audit/",
)
EDITORS_READ = (
    r"import|/new/$|criteria/<int:pk>|models/<int:pk>|annotators/setup|preview|known-answer/|/try/"
)
OWNERS_READ = r"team-links|submissions|payments|audit"
# Routes that a viewer can read, with a query that reveals crowd workers' ids.
IDENTITY_REQUESTS = [
    RouteRequest("get", route, Role.OWNER, query)
    for route, query in [
        (PAGE + "data/export/", {"what": "archive"}),
        (PAGE + "data/export/", {"what": "labels", "identities": "true"}),
        (PAGE + "annotators/people/", {"worker": WORKER_ID}),
        (API + "export/", {"what": "archive"}),
        (API + "export/", {"identities": "true"}),
        (API + "labels/", {"identities": "true"}),
    ]
]
SIGN_IN, SUCCESS = "asked to sign in", "success"


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern.callback


def requests():
    for route, view in routes():
        if not route.startswith(PUBLIC) and route != "api/":
            resource = getattr(view, "cls", None)
            methods = ("get", "post", "put", "patch", "delete") if resource else ("get", "post")
            yield from ((route, one) for one in methods if not resource or hasattr(resource, one))


def build_path(route, ids, slug="study"):
    path = route.replace("<slug:slug>", slug).replace("<slug:key>.<slug:format>", "judges.csv")
    return "/" + re.sub(r"([\w-]+)/<int:\w+>", lambda match: f"{match[1]}/{ids[match[1]]}", path)


def get_read_role(route):
    if route.startswith(ADMINISTRATORS_READ):
        return ADMINISTRATOR
    if "<slug:slug>" not in route:
        return ANY_USER
    if re.search(OWNERS_READ, route):
        return Role.OWNER
    return Role.EDITOR if re.search(EDITORS_READ, route) else Role.VIEWER


def list_read_requests():
    """The query gives each operation the parameters that it requires."""
    queries = {
        "cell|disagree": {"judge": "bot"},
        "/check/": {"judge": "bot", "min_kappa": 0},
    }
    return [
        RouteRequest(
            method,
            route,
            get_read_role(route),
            next((query for pattern, query in queries.items() if re.search(pattern, route)), {}),
            add_judge_version if route.endswith("/changes/") else None,
        )
        for route, method in requests()
        if method == "get" and not route.endswith("annotators/me/")
    ]


def dump_database():
    with connection.cursor() as cursor:
        tables = set(connection.introspection.table_names(cursor)) - {"django_session"}
        return {
            table: sorted(map(repr, cursor.execute(f'SELECT * FROM "{table}"').fetchall()))
            for table in tables
        }


@dataclass
class Installation:
    scene: Scene
    upload_backup: Path

    @contextmanager
    def rolled_back(self):
        with transaction.atomic():
            yield
            transaction.set_rollback(True)
        shutil.copytree(self.upload_backup, Upload.objects.get().folder, dirs_exist_ok=True)

    def add_user(self, role):
        """`role` is a `Role`, `ADMINISTRATOR`, or `ANY_USER` for someone outside the study."""
        user = User.objects.create_user("member", is_superuser=role == ADMINISTRATOR)
        if role in Role:
            self.scene.study.memberships.create(user=user, role=role)
        Upload.objects.update(user=user)
        return user

    def send(self, request, user, slug="study", read_only=False, disabled=False):
        """Return `SUCCESS`, `SIGN_IN`, a status code, or a description of anything else."""
        with self.rolled_back():
            study = Study.objects.get(slug="study")
            scene = Scene(study, user or self.scene.user, dict(self.scene.ids))
            if request.prepare:
                request.prepare(scene)
            body = {
                name.format_map(scene.ids): value(scene) if callable(value) else value
                for name, value in request.body.items()
            }
            client, options = APIClient(), {}
            if request.route.startswith("api/"):
                has_file = any(isinstance(value, UploadedFile) for value in body.values())
                options["format"] = "multipart" if has_file else "json"
                if user:
                    client.credentials(
                        HTTP_AUTHORIZATION=f"Bearer {make_token(user, '', read_only)[1]}"
                    )
            elif user:
                client.force_login(user)
            if disabled:
                User.objects.filter(pk=user.pk).update(is_active=False)
            before = request.method != "get" and dump_database()
            response = getattr(client, request.method)(
                build_path(request.route, scene.ids, slug), body, **options
            )
            content = response.getvalue().decode(errors="replace")
            has_stored = request.method != "get" and dump_database() != before
        return classify(request, response, content, has_stored)


def classify(request, response, content, has_stored):
    location = response.get("Location", "")
    if response.status_code == 401 or location.startswith("/sign-in/"):
        return "stored without signing in" if has_stored else SIGN_IN
    if response.status_code in (403, 404):
        return f"stored despite {response.status_code}" if has_stored else response.status_code
    errors = re.findall(r'class="(?:notice error|wrong)"[^>]*>([^<]*)', content)
    errors += [
        str(message)
        for message in messages.get_messages(response.wsgi_request)
        if message.level == messages.ERROR
    ]
    if response.status_code >= 400 or (errors and request.method != "get"):
        return f"refused with {response.status_code}: {errors or content[:300]}"
    if request.expected_text:
        return SUCCESS if request.expected_text in location + content else "unexpected response"
    return SUCCESS if has_stored or request.method == "get" else "stored nothing"


@pytest.fixture
def installation(owner, provider, tmp_path, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    study, ids = full_study(owner, provider.url)
    backup = shutil.copytree(Upload.objects.get().folder, tmp_path / "upload")
    return Installation(Scene(study, owner, ids), backup)


@pytest.fixture(params=["read", "write"])
def all_requests(request):
    return list_read_requests() + IDENTITY_REQUESTS if request.param == "read" else WRITE_REQUESTS


def assert_outcomes(outcomes):
    """`outcomes` has a request, its actual outcome and its expected outcome in each row."""
    failures = [
        f"{request}: {actual}, expected {expected}"
        for request, actual, expected in outcomes
        if actual != expected
    ]
    assert not failures, "\n".join(failures)


def test_every_write_route_has_a_valid_body():
    expected = {(route, method) for route, method in requests() if method != "get"}
    covered = {(request.route, request.method) for request in WRITE_REQUESTS}
    assert covered | {(route, "post") for route in READ_ONLY_PAGES} == expected


class PageActions(HTMLParser):
    """Collects a page's internal links, and the route and name of each button that posts a form."""

    def __init__(self, path, page):
        super().__init__()
        self.path, self.form_route, self.links, self.buttons = path, None, set(), set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "a" and (url := urljoin(self.path, attributes.get("href"))).startswith("/"):
            self.links.add(url)
        elif tag == "form" and attributes.get("method") == "post":
            route = resolve(urlsplit(urljoin(self.path, attributes.get("action"))).path).route
            self.form_route = None if route.startswith(PUBLIC) else route
        elif tag == "button" and self.form_route and attributes.get("type") != "button":
            self.buttons.add((self.form_route, attributes.get("name")))

    def handle_endtag(self, tag):
        if tag == "form":
            self.form_route = None


def parse_pages(client, ids):
    """Yield the `PageActions` of each page that `client` can open."""
    for request in list_read_requests():
        if not request.route.startswith("api/"):
            path = build_path(request.route, ids)
            response = client.get(path, request.body)
            page = response.getvalue().decode(errors="replace")
            if response.status_code == 200 and "html" in response["Content-Type"]:
                yield PageActions(path, page)


def find_minimum_role(route, button_name):
    """Return None if no request in `PAGE_REQUESTS` presses this button."""
    roles = [
        request.minimum_role
        for request in PAGE_REQUESTS
        if request.route == route and (button_name is None or button_name in request.body)
    ]
    return min(roles, default=None)


@pytest.mark.parametrize("role", [*Role, ADMINISTRATOR])
def test_pages_offer_only_tested_buttons_and_only_what_their_reader_may_do(
    installation, client, role
):
    client.force_login(installation.add_user(role))
    pages = list(parse_pages(client, installation.scene.ids))
    buttons = {button for page in pages for button in page.buttons}
    roles = {button: find_minimum_role(*button) for button in buttons}
    assert [button for button, minimum in roles.items() if minimum is None] == []
    assert [button for button, minimum in roles.items() if minimum > role] == []
    links = {link for page in pages for link in page.links}
    forbidden_links = [
        link for link in links if get_read_role(resolve(urlsplit(link).path).route) > role
    ]
    assert forbidden_links == []
    assert buttons and links


def test_a_post_to_a_read_only_page_stores_nothing(installation, owner):
    outcomes = {route: installation.send(post(route, ANY_USER), owner) for route in READ_ONLY_PAGES}
    assert SUCCESS not in outcomes.values(), outcomes


@pytest.mark.parametrize("role", [*Role, ADMINISTRATOR])
def test_each_role_succeeds_where_it_should_and_nowhere_else(installation, all_requests, role):
    user = installation.add_user(role)
    assert_outcomes(
        (
            request,
            installation.send(request, user),
            SUCCESS if role >= request.minimum_role else 403,
        )
        for request in all_requests
    )


def test_a_stranger_is_asked_to_sign_in(installation, all_requests):
    assert_outcomes(
        (request, installation.send(request, None), SIGN_IN) for request in all_requests
    )


def test_a_disabled_administrator_is_asked_to_sign_in(installation, all_requests):
    user = installation.add_user(ADMINISTRATOR)
    assert_outcomes(
        (request, installation.send(request, user, disabled=True), SIGN_IN)
        for request in all_requests
    )


def names_a_row(request):
    """Whether the URL or the pressed button holds the id of a row of the study."""
    return "<int:" in request.route or any(
        isinstance(value, IdOf) for value in request.body.values()
    )


def test_the_owner_of_another_study_finds_nothing(installation, all_requests):
    user = installation.add_user(ANY_USER)
    make_study(slug="theirs", owner=user)
    in_study = [request for request in all_requests if "<slug:slug>" in request.route]
    assert_outcomes((request, installation.send(request, user), 404) for request in in_study)
    assert_outcomes(
        (request, installation.send(request, user, slug="theirs"), 404)
        for request in filter(names_a_row, in_study)
    )


def test_a_read_only_token_changes_nothing(installation, owner):
    assert_outcomes(
        (request, installation.send(request, owner, read_only=True), 403)
        for request in WRITE_REQUESTS
        if request.route.startswith("api/")
    )
