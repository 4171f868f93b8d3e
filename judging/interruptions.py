"""Stopping the runs whose criteria are removed or reworded."""

from django.db import connection, transaction

from judging import runs
from judging.connections import lock_connections
from judging.models import Call, Run
from judging.obsolete import find_obsolete_calls
from studies import bulk
from studies.editing import has_labels
from studies.models import Criterion, Study


def describe_criterion_change(name: str) -> str:
    return f"The criterion {name!r} was removed, reworded or limited to other tasks."


@transaction.atomic
def stop_obsolete_runs(study: Study, deleted: Criterion | None = None) -> None:
    """Stop each unfinished run with calls left that the study's criteria no longer require."""
    unfinished = Run.objects.filter(judge__study=study, state__in=Run.UNFINISHED)
    for run in unfinished.select_related("judge").order_by("judge__connection"):
        calls = run.calls.filter(state__in=[Call.State.PENDING, Call.State.LEASED])
        names = find_obsolete_calls(study, calls, deleted).criterion_names
        if not names:
            continue
        cause = describe_criterion_change(min(names))
        if run.is_drift_check:
            # The new wording has no earlier verdicts to compare with.
            runs.cancel_run(run, cause)
        else:
            lock_connections([run.judge])
            unfinished.filter(pk=run.pk).update(
                state=Run.State.PAUSED,
                paused_at_limit=False,
                message=f"{cause} Resume the run to ask the study's current criteria.",
            )


def has_labels_after_locking(criterion: Criterion) -> bool:
    """Wait for workers that are storing labels, and block them until the transaction ends."""
    if connection.in_atomic_block:  # Otherwise the caller is a page that only reads.
        lock_connections(criterion.study.judges.all())
    return has_labels(criterion)


@transaction.atomic
def stop_runs_on_deleted_criterion(criterion: Criterion) -> None:
    study = criterion.study
    lock_connections(study.judges.all())
    stop_obsolete_runs(study, criterion)
    # `Call.also` holds names, which do not cascade. A late reply to the old wording must not pass
    # for an answer to a new criterion of the same name.
    combined = Call.objects.filter(judge__study=study, judge__together=True, invalid=False)
    obsolete = find_obsolete_calls(study, combined.exclude(state=Call.State.ANSWERED), criterion)
    bulk.delete(Call.objects.filter(bulk.among("id", obsolete.call_ids)))
