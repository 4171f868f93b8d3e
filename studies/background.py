"""Asking for work to be done in the background.

The database holds all work. A message only makes a Celery worker look sooner than its next sweep
would, and the built-in worker needs none.
"""

import logging

from django.conf import settings
from django.db import transaction
lazy from celery import current_app
lazy from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 5


def wake(kind: str, pk: int, delay: float = 0) -> None:
    if settings.REDIS_URL:
        transaction.on_commit(lambda: _send(kind, pk, delay))


def _send(kind: str, pk: int, delay: float) -> None:
    try:
        # It expires so that messages do not pile up behind busy workers; the sweep sends another.
        current_app.send_task(
            "jurybox.work", (kind, pk), countdown=delay, expires=6 * SWEEP_SECONDS, retry=False
        )
    except OperationalError as error:
        logger.warning("Redis is unreachable, so the work waits for the next sweep: %s", error)
