"""Django's SQLite backend, with writers that queue.

SQLite has a waiting writer sleep and try again, for up to 100 ms at a time, so under load the lock
lies idle while some writers starve. A file lock wakes the next one at once, and dies with its
holder. Whoever is next holds a second one, the gate, so that nobody takes two turns in a row.
"""

import fcntl
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from django.db.backends.sqlite3 import base


class DatabaseWrapper(base.DatabaseWrapper):
    _turn: IO[bytes] | None = None
    _changes_before = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute_wrappers.append(self._queue_lone_write)

    def _lock_file(self, name: str) -> IO[bytes]:
        return Path(f"{self.settings_dict['NAME']}-{name}").open("ab", buffering=0)

    def _take_turn(self) -> None:
        with self._lock_file("gate") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            self._turn = self._lock_file("queue")
            fcntl.flock(self._turn, fcntl.LOCK_EX)

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.close()
            self._turn = None

    def _queue_lone_write(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self._turn or not sql.startswith(("INSERT", "UPDATE", "DELETE")):
            return execute(sql, *rest)
        try:
            self._take_turn()
            return execute(sql, *rest)
        finally:
            self._end_turn()

    def _start_transaction_under_autocommit(self) -> None:
        try:
            self._take_turn()
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._end_turn()
            raise
        self._changes_before = self.connection.total_changes

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._end_turn()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._end_turn()

    def has_written(self) -> bool:
        return self.connection.total_changes != self._changes_before

    def is_awaited(self) -> bool:
        with self._lock_file("gate") as gate:
            try:
                fcntl.flock(gate, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def give_way(self, seconds: float = 0) -> None:
        """Commit in the middle of an atomic block, let those who wait write, and go on."""
        with self.wrap_database_errors:
            self._commit()
            self.connection.execute("PRAGMA wal_checkpoint")
        time.sleep(seconds)
        self._start_transaction_under_autocommit()
        for savepoint in filter(None, self.savepoint_ids):
            self._savepoint(savepoint)  # type: ignore[attr-defined]

    @contextmanager
    def late_checkpoints(self) -> Iterator[None]:
        """A commit copies the log into the database before it returns, and so before its turn
        ends. After a large write that takes seconds."""
        with self.cursor() as cursor:
            (usual,) = cursor.execute("PRAGMA wal_autocheckpoint").fetchone()
            cursor.execute("PRAGMA wal_autocheckpoint=0")
        try:
            yield
        finally:
            if self.connection:
                self.connection.execute(f"PRAGMA wal_autocheckpoint={usual}")
                # If it fails, the log keeps everything for the next one.
                with suppress(sqlite3.Error):
                    self.connection.execute("PRAGMA wal_checkpoint")
