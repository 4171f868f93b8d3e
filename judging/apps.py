from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_delete

from studies.signals import criterion_usage_requested, work_can_wait, work_changed


def _update_runs(study: Any, **signal: Any) -> None:
    from judging.models import Run

    if work_can_wait.get():
        return
    # Most imports have no run to update, and need not load the rest of this app.
    study_runs = Run.objects.filter(judge__study=study)
    if study_runs.filter(state__in=Run.UNFINISHED).exists():
        from judging.interruptions import stop_obsolete_runs

        stop_obsolete_runs(study)
    if study_runs.filter(follows=True).exists():
        from judging.runs import follow_study

        follow_study(study)


def _stop_runs_on_criterion(instance: Any, **signal: Any) -> None:
    from judging.interruptions import stop_runs_on_deleted_criterion

    stop_runs_on_deleted_criterion(instance)


def _has_concurrent_labels(criterion: Any, **signal: Any) -> bool:
    from judging.interruptions import has_labels_after_locking

    return has_labels_after_locking(criterion)


def _lock_study_connections(instance: Any, **signal: Any) -> None:
    """Workers write under the connection's lock, so none can deadlock with the deletion."""
    from judging.connections import lock_connections

    lock_connections(instance.judges.all())


class JudgingConfig(AppConfig):
    name = "judging"

    def ready(self) -> None:
        work_changed.connect(_update_runs)
        criterion_usage_requested.connect(_has_concurrent_labels)
        pre_delete.connect(_stop_runs_on_criterion, "studies.Criterion")
        pre_delete.connect(_lock_study_connections, "studies.Study")
