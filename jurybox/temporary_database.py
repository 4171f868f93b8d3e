"""A SQLite database in an unlinked file, so that a killed process leaves none of its data."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

from django.core.management import call_command
from django.db import connection, connections, router

from jurybox.files import open_atomically

ALIAS = "temporary"
# SQLite finds a journal on disk by the database's name. Secure deletion would put every page of a
# table that a migration rebuilds into this journal.
_PRAGMAS = "PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; PRAGMA secure_delete=OFF"
# The header's two file format versions: 1 means a rollback journal, and 2 means WAL.
_VERSIONS_OFFSET, _ROLLBACK_JOURNAL_VERSIONS = 18, b"\x01\x01"
_CHUNK_BYTES = 2**20


class _TemporaryRouter:
    """Keeps a data migration that names no database away from the installation's own."""

    def db_for_read(self, model: type, **hints: Any) -> str:
        return ALIAS

    db_for_write = db_for_read


class TemporaryDatabase:
    """Django reaches it as `connections[ALIAS]`."""

    def __init__(self, file: IO[bytes], loader: sqlite3.Connection) -> None:
        self._file, self._loader = file, loader

    def load(self, source: sqlite3.Connection) -> None:
        """Fill it, once, with a snapshot of `source`. That blocks no writer of `source`."""
        with connection.wrap_database_errors:
            source.backup(self._loader)
        # A copy of a WAL database is marked as WAL, and SQLite would look for its log by name.
        # The loader has that mark in its page cache, so it cannot be used again.
        self._loader.close()
        os.pwrite(self._file.fileno(), _ROLLBACK_JOURNAL_VERSIONS, _VERSIONS_OFFSET)

    def load_default_database(self) -> None:
        connection.ensure_connection()
        self.load(connection.connection)

    def migrate(self) -> None:
        routers: list[Any] = router.routers
        routers.insert(0, _TemporaryRouter())
        try:
            call_command("migrate", database=ALIAS, verbosity=0, skip_checks=True)
        finally:
            del routers[0]

    def save(self, path: Path) -> None:
        """Move it to `path`, readable by its owner only. It cannot be queried afterwards.

        An unlinked file cannot be linked again. It is copied from its end and truncated after each
        chunk, so that the two files together need the disk space of one.
        """
        size = self._file.seek(0, os.SEEK_END)
        with open_atomically(path, mode=0o600) as target:
            for offset in reversed(range(0, size, _CHUNK_BYTES)):
                self._file.seek(offset)
                target.seek(offset)
                target.write(self._file.read(_CHUNK_BYTES))
                self._file.truncate(offset)


@contextmanager
def open_temporary_database(directory: Path) -> Iterator[TemporaryDatabase]:
    """SQLite opens a file by name, so both connections are made first, while the file is empty."""
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile(dir=directory, delete=False))
        try:
            loader = stack.enter_context(closing(sqlite3.connect(file.name)))
            loader.executescript(_PRAGMAS)
            stack.enter_context(_connect_alias(file.name))
        finally:
            Path(file.name).unlink()
        yield TemporaryDatabase(file, loader)


@contextmanager
def _connect_alias(path: str) -> Iterator[None]:
    connections.settings[ALIAS] = connection.settings_dict | {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "OPTIONS": {"init_command": _PRAGMAS},
    }
    try:
        connections[ALIAS].ensure_connection()
        yield
    finally:
        connections[ALIAS].close()
        del connections[ALIAS], connections.settings[ALIAS]
