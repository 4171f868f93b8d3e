"""The kinds of background work, and the built-in worker that does them without Redis."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from django.db import connection

from improving.tuning_work import unattended_tunings, work_on_tuning
from judging.runs import unattended_runs
from judging.worker import work_on_run
from studies.importing.whole import finish_import, unfinished_imports
from studies.uploads import unattended_uploads, work_on_upload

logger = logging.getLogger(__name__)


class Kind(NamedTuple):
    unattended: Callable[[], Iterable[int]]
    # Takes an id, and the seconds after which it may hand over to a successor.
    work: Callable[[int, float], None]


KINDS = {
    "run": Kind(unattended_runs, work_on_run),
    "tuning": Kind(unattended_tunings, work_on_tuning),
    "upload": Kind(unattended_uploads, work_on_upload),
    "import": Kind(unfinished_imports, finish_import),
}


def unattended() -> Iterator[tuple[str, int]]:
    return ((name, pk) for name, kind in KINDS.items() for pk in kind.unattended())


def start_thread(kind: str, pk: int) -> threading.Thread:
    def work() -> None:
        try:
            KINDS[kind].work(pk, float("inf"))
        except Exception:
            logger.exception("The work on %s %s broke off, and will be taken up again.", kind, pk)
        finally:
            connection.close()

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def run_built_in_worker() -> None:
    """Work until the process that started this one is gone."""
    parent = os.getppid()
    threads: dict[tuple[str, int], threading.Thread] = {}
    while os.getppid() == parent:
        threads = {job: thread for job, thread in threads.items() if thread.is_alive()}
        try:
            threads |= {job: start_thread(*job) for job in unattended() if job not in threads}
        except Exception:
            logger.exception("The worker cannot read the database.")
            connection.close()
        time.sleep(0.25)
