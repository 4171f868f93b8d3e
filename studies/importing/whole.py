"""Storing an import whole or not at all, without holding up annotators.

Its rows go in first, on SQLite in slices if others need to write. Nobody sees those, and they are
removed unless the last transaction is committed. Seats and judge calls follow after that, and a
worker makes them if the import dies in between.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.db import Error, connection, transaction
from django.db.models import QuerySet

from studies import slices
from studies.errors import Busy
from studies.importing.journal import Journal, undo
from studies.locks import import_lock, lock_study
from studies.models import PendingImport, Study
from studies.signals import work_can_wait, work_changed

logger = logging.getLogger(__name__)


@contextmanager
def whole(find_study: Callable[[], Study], keep: bool) -> Iterator[Study]:
    """The block calls `begin_last_slice`, and before that changes no row that was there."""
    if connection.in_atomic_block:
        with transaction.atomic():
            study = find_study()
            lock_study(study.pk)
            with work_can_wait.set(True):
                yield study
            work_changed.send(Study, study=study)
            transaction.set_rollback(not keep)
        return
    with ExitStack() as held:
        with _undoable(find_study, held) as study, work_can_wait.set(True):
            yield study
            work_changed.send(Study, study=study)
            PendingImport(study=study, stored=True).save()
            transaction.set_rollback(not keep)
        _finish(study.pk)


@contextmanager
def _undoable(find_study: Callable[[], Study], held: ExitStack) -> Iterator[Study]:
    if connection.vendor == "postgresql":
        with transaction.atomic():
            study = find_study()
            held.enter_context(import_lock(study.pk))
            yield study
        return
    held.enter_context(import_lock(0))
    _undo_all()
    for study_id in unfinished_imports():  # or this one's journal would take the place of theirs
        _finish(study_id)
    try:
        with slices.sqlite.late_checkpoints(), transaction.atomic():
            journal, study = Journal(), find_study()
            journal.open(study)
            with slices.sliced(journal.cut):
                yield study
    except BaseException:
        with suppress(Error):  # as on a full disk. Whoever comes next tries again
            _undo_all()
        raise


def _finish(study_id: int) -> None:
    """Whether its rows stay is already settled, so a failure here is not the import's."""
    try:
        with slices.sliced():
            undo(study_id)
            if pending := PendingImport.objects.filter(study=study_id).first():
                work_changed.send(Study, study=pending.study)
                pending.delete()
    except Exception:
        logger.exception("What follows an import broke off, and will be taken up again.")


def _undo_all() -> None:
    with slices.sliced():
        for study_id in unfinished_imports():
            undo(study_id)


def unfinished_imports() -> QuerySet[PendingImport, int]:
    return PendingImport.objects.values_list("study", flat=True)


def finish_import(study_id: int, seconds: float = 0) -> None:
    """Unless it is alive, and will do so itself."""
    with suppress(Busy), import_lock(study_id, wait=False):
        _finish(study_id)
