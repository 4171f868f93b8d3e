import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import sync_playwright
from rest_framework.test import APIClient

from studies.accounts import find_user, make_token
from tests.support import servers
from tests.support.environment import CLUSTER
from tests.support.model_server import model_server
from tests.support.programs import need
from tests.support.site import Site

hypothesis_settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("quick")


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings_parallel_suffix):
    if connection.vendor == "sqlite":
        # A file and not memory, so that threads really contend for it.
        database = settings.DATABASES["default"]
        database.setdefault("TEST", {})["NAME"] = str(settings.JURYBOX_HOME / "test.sqlite3")
        database["OPTIONS"]["init_command"] += "; PRAGMA journal_mode=WAL"


@pytest.fixture
def owner(db):
    return find_user()


@pytest.fixture
def researcher(client, owner):
    client.force_login(owner)
    return client


@pytest.fixture
def api(owner):
    return APIClient(headers={"Authorization": f"Bearer {make_token(owner)[1]}"})


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, os.environ.get(CLUSTER)) as installation:
        yield installation


@pytest.fixture
def provider():
    with model_server() as server:
        yield server


@pytest.fixture
def redis_url():
    with servers.redis() as url:
        yield url


@pytest.fixture
def at_once():
    """Runs a function on each argument, each in a thread with its own connection."""

    def run(function, arguments):
        def closing(argument):
            try:
                return function(argument)
            finally:
                connection.close()

        with ThreadPoolExecutor(len(arguments)) as pool:
            return list(pool.map(closing, arguments))

    return run


@pytest.fixture
def browser():
    quiet = ["background-networking", "component-update", "sync", "quic"]
    executable = need("chromium")
    with sync_playwright() as playwright:
        arguments = ["--no-first-run", *(f"--disable-{name}" for name in quiet)]
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


@pytest.fixture
def page(browser):
    """A page on which a script error or a breach of the security policy fails the test."""
    page, errors = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    yield page
    assert not errors
