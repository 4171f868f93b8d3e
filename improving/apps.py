from typing import Any

from django.apps import AppConfig

from judging.signals import connection_changed
from studies.signals import work_can_wait, work_changed


def _pause_tunings(connection: Any, message: str, **signal: Any) -> None:
    from improving.tuning import pause_tunings_on_connection

    pause_tunings_on_connection(connection, message)


def _cancel_tunings(study: Any, **signal: Any) -> None:
    # Most imports have no tuning to cancel, and need not load the statistics.
    if not work_can_wait.get() and study.tunings.filter(criterion__retired=True).exists():
        from improving.tuning import cancel_obsolete_tunings

        cancel_obsolete_tunings(study)


class ImprovingConfig(AppConfig):
    name = "improving"

    def ready(self) -> None:
        connection_changed.connect(_pause_tunings)
        work_changed.connect(_cancel_tunings)
