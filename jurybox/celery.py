"""The Celery app. A message holds only an id, so a sweep can rebuild all that Redis keeps."""

import time
from typing import Any

from celery import Celery
from celery.signals import after_task_publish
from django.conf import settings

from jurybox.redis_tls import add_tls_verification
from studies.background import SWEEP_SECONDS, wake
lazy from jurybox.background import KINDS, unattended

# Short, so that runs spread over the workers, and a worker can shut down promptly.
_TURN_SECONDS = 15
_LAST_SWEEP = settings.JURYBOX_HOME / "last-sweep"

app = Celery("jurybox", broker=add_tls_verification(settings.REDIS_URL) or "memory://")
app.set_default()
app.conf.update(
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_connect_timeout": 2},
    beat_schedule={
        "sweep": {
            "task": "jurybox.sweep",
            "schedule": SWEEP_SECONDS,
            "options": {"expires": SWEEP_SECONDS},
        }
    },
)


@app.task(name="jurybox.work")
def work(kind: str, pk: int) -> None:
    KINDS[kind].work(pk, _TURN_SECONDS)


@app.task(name="jurybox.sweep")
def sweep() -> None:
    for kind, pk in unattended():
        wake(kind, pk)


@after_task_publish.connect(sender="jurybox.sweep")
def _note_sweep(**signal: Any) -> None:
    _LAST_SWEEP.touch()


def scheduler_is_alive() -> bool:
    return _LAST_SWEEP.exists() and time.time() - _LAST_SWEEP.stat().st_mtime < 6 * SWEEP_SECONDS
