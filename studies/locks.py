"""Taking turns at a study: those who change it, and those who must not see an import half done."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from math import inf

from django.conf import settings
from django.db import Error, connection
from filelock import FileLock, Timeout

from studies import bulk
from studies.errors import Busy
from studies.models import PendingImport, Study
from studies.slices import sliced, sqlite
lazy from studies.importing.journal import undo

PATIENCE_SECONDS = 120.0
_STUDY_LOCK = 2
_POLL_SECONDS = 0.05
_importing: ContextVar[bool] = ContextVar("importing", default=False)


def lock_study(pk: int) -> Study:
    """Until this transaction ends. Labels from annotators and judges do not wait for it."""
    if connection.vendor == "postgresql":
        bulk.run("SELECT pg_advisory_xact_lock(%s::integer, %s::integer)", [_STUDY_LOCK, pk])
    else:
        while not _is_clear(pk):
            if sqlite.has_written():
                raise Busy
            sqlite.give_way(_POLL_SECONDS)
    return Study.objects.select_for_update(no_key=True).get(pk=pk)


def wait_for_import(study_id: int, patience: float = inf) -> None:
    deadline = time.monotonic() + patience
    while not _is_clear(study_id):
        if time.monotonic() > deadline:
            raise Busy
        time.sleep(_POLL_SECONDS)


@contextmanager
def whole_study(study_id: int, patience: float = inf) -> Iterator[None]:
    """Reads inside see one moment, at which no import was half stored."""
    half_stored = PendingImport.objects.filter(study=study_id, stored=False)
    while True:
        wait_for_import(study_id, patience)
        with bulk.snapshot():
            if not half_stored.exists():
                yield
                return


@contextmanager
def between_imports(study_id: int) -> Iterator[None]:
    """No import has handed out ids that are still unseen, so the last id inside splits none."""
    if connection.vendor == "sqlite":
        with whole_study(study_id, PATIENCE_SECONDS):
            yield
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _advise("try_advisory_lock_shared", study_id):
        if time.monotonic() > deadline:
            raise Busy
        time.sleep(_POLL_SECONDS)
    with _unlocking("advisory_unlock_shared", study_id):
        yield


def _is_clear(study_id: int) -> bool:
    """Of others' imports. What a dead one left is removed."""
    pending = PendingImport.objects.filter(study=study_id)
    if _importing.get() or not pending.exists():
        return True
    with suppress(Busy), import_lock(study_id, wait=False):
        if pending.filter(stored=False).exists():
            if connection.in_atomic_block and sqlite.has_written():
                return False  # undoing it in slices would commit that
            with sliced():
                undo(study_id)
        return True
    return False


@contextmanager
def import_lock(study_id: int, wait: bool = True) -> Iterator[None]:
    """Held across an import's transactions, and freed by its death. SQLite has one for all its
    studies."""
    with ExitStack() as held:
        if connection.vendor == "sqlite":
            try:
                path = settings.JURYBOX_HOME / "import.lock"
                held.enter_context(FileLock(path, blocking=wait))
            except Timeout:
                raise Busy from None
        else:
            if _advise("advisory_lock" if wait else "try_advisory_lock", study_id) is False:
                raise Busy
            held.enter_context(_unlocking("advisory_unlock", study_id))
        held.enter_context(_importing.set(True))
        yield


def _advise(verb: str, study_id: int) -> object:
    return bulk.run(f"SELECT pg_{verb}(%s::integer, %s::integer)", [_STUDY_LOCK, study_id])[0][0]


@contextmanager
def _unlocking(verb: str, study_id: int) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(Error):  # a connection that broke holds no lock
            _advise(verb, study_id)
