"""A pytest plugin that sets the environment up before Django reads it."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tests.support import programs, servers

CLUSTER = "JURYBOX_TEST_CLUSTER"


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Run the database tests on PostgreSQL."
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config, args):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    # Whatever the developer's shell points at, tests must not touch it.
    for name in [name for name in os.environ if name.startswith("JURYBOX_") and name != CLUSTER]:
        del os.environ[name]
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    os.environ["JURYBOX_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
    os.environ["DJANGO_SETTINGS_MODULE"] = "jurybox.settings"
    os.environ["NO_PROXY"] = "127.0.0.1," + os.environ.get("NO_PROXY", "")
    if "--postgres" in args and CLUSTER not in os.environ and programs.find("postgres"):
        os.environ[CLUSTER] = stack.enter_context(servers.postgres())
    if CLUSTER in os.environ:
        os.environ["DATABASE_URL"] = os.environ[CLUSTER]


def pytest_collection_modifyitems(config, items):
    """Tests without a database run once, and those that need PostgreSQL run only with it."""
    on_postgres = config.getoption("--postgres")
    for item in list(items):
        stores = {"db", "transactional_db", "site"} & set(item.fixturenames)
        stores = stores or item.get_closest_marker("django_db")
        only_there = item.get_closest_marker("postgres")
        if (not stores) if on_postgres else only_there:
            items.remove(item)


def pytest_runtest_setup(item):
    if item.config.getoption("--postgres") and CLUSTER not in os.environ:
        programs.need("postgres")
