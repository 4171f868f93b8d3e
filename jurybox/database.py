"""Starts Django with a database that is ready for use."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from studies.errors import Refusal
lazy from jurybox.temporary_database import open_temporary_database


def start() -> None:
    # At Python's default of 700, bulk work spends a quarter of its time looking for cycles.
    gc.set_threshold(50_000)
    django.setup()
    if _is_current():
        return
    with _migration_lock():
        if _is_current():
            return
        if connection.vendor == "sqlite":
            _back_up_before_upgrade()
            # These are kept in the file, so they are set here and not on every connection.
            connection.cursor().execute("PRAGMA page_size=8192")  # long texts waste less of a page
            connection.cursor().execute("PRAGMA journal_mode=WAL")
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def refuse_if_newer(database: Any) -> MigrationExecutor:
    executor = MigrationExecutor(database)
    if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        raise Refusal("This data was last opened by a newer Jurybox. Upgrade to use it.")
    return executor


def _is_current() -> bool:
    executor = refuse_if_newer(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def _back_up_before_upgrade() -> None:
    if connection.introspection.table_names():
        path = settings.JURYBOX_HOME / time.strftime("before-upgrade-%Y%m%d-%H%M%S.sqlite3")
        with open_temporary_database(settings.JURYBOX_HOME) as copy:
            copy.load_default_database()
            copy.save(path)
        print(f"Upgrading the database. It is kept as it was in {path}.", file=sys.stderr)


@contextmanager
def _migration_lock() -> Iterator[None]:
    """A server and its workers start together, and only one of them may migrate."""
    if connection.vendor == "sqlite":
        with FileLock(settings.JURYBOX_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(0, 0)")
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(0, 0)")
