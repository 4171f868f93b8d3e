"""Filling a run's queue of calls, and emptying it."""

import time
from collections.abc import Mapping

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from judging import derived
from judging.cases import Subject
from judging.models import Call, Judge, Run
from judging.obsolete import find_obsolete_calls
from judging.planning import Scope, missing_calls
from studies import bulk
from studies.slices import paced

PENDING, LEASED, ANSWERED, FAILED = Call.State.values
_NEW_CALL = {
    "state": PENDING,
    "due": 0,
    "token": 0,
    "attempts": 0,
    "first_reply": "",
    "reply": "",
    "invalid": False,
    "invalid_cause": "",
    "cost": 0,
}


def rebuild_queue(run: Run) -> None:
    """Queue all that the run still has to ask, its failed calls included."""
    judge = run.judge
    store_missing_totals(judge)
    unanswered = Call.objects.filter(judge=judge).exclude(state=ANSWERED)
    other_calls = unanswered.exclude(run=run)
    if not run.is_retry and other_calls.exists():
        discard_calls(_exclude_in_flight(other_calls).filter(invalid=True))
        other_calls.filter(_build_scope_filter(judge, Scope(**run.scope))).update(run=run)
    idle = _exclude_in_flight(run.calls.exclude(state=ANSWERED))
    errors: dict[Subject, str] = {}
    if not run.is_retry:
        # A call stays if money was spent on it or it has a reply. The others are planned afresh.
        unpaid = idle.filter(first_reply="", cost=0, invalid=False)
        rows = bulk.fetch(unpaid.exclude(error="").values_list("error", *Subject._fields))
        errors = {_get_key(Subject._make(row[1:])): row[0] for row in rows}
        bulk.delete(unpaid)
    obsolete = find_obsolete_calls(judge.study, idle)
    discard_calls(idle.filter(bulk.among("id", obsolete.call_ids)))
    idle.update(state=PENDING, due=0, attempts=0)
    add_missing_calls(run, errors)


def add_missing_calls(run: Run, errors: Mapping[Subject, str] | None = None) -> None:
    """`errors` holds the last error of the subjects that have failed before. They go last."""
    errors = errors or {}
    subjects = [] if run.is_retry else list(missing_calls(run.judge, Scope(**run.scope), Q()))
    if errors:
        subjects.sort(key=lambda subject: _get_key(subject) in errors)
    bulk.insert(
        Call,
        ("run_id", "judge_id", *Subject._fields, *_NEW_CALL, "error"),
        (
            (
                run.pk,
                run.judge_id,
                *subject,
                *_NEW_CALL.values(),
                errors.get(_get_key(subject), "") if errors else "",
            )
            for subject in paced(subjects)
        ),
    )
    if len(subjects) >= 1_000:
        bulk.refresh_statistics(Call)
    run.call_count = run.calls.count()
    run.save(update_fields=["call_count"])
    if run.judge.mode == Judge.Mode.SCORE:
        derived.compare_scores(run.judge)  # new pairs of responses that are scored already


def discard_calls(calls: QuerySet[Call]) -> None:
    """Drop unanswered `calls`. One that was being asked again keeps its invalid reply."""
    bulk.delete(calls.filter(invalid=False))
    for run in Run.objects.filter(pk__in=calls.values("run")):
        # In a retry run, it would count as asked again.
        earlier_runs = Run.objects.filter(judge=run.judge_id, pk__lte=run.pk, is_retry=False)
        owner = earlier_runs.first() or run
        restored_count = calls.filter(run=run).update(state=ANSWERED, error="", run=owner)
        if owner != run:
            earlier_runs.filter(pk=owner.pk).update(call_count=F("call_count") + restored_count)


def requeue_calls(calls: QuerySet[Call], run: Run) -> None:
    """Move settled `calls` to `run`, which asks them again."""
    store_missing_totals(run.judge)
    for run_id, moved_count in list(calls.values_list("run").annotate(Count("id"))):
        Run.objects.filter(pk=run_id).update(call_count=F("call_count") - moved_count)
    calls.update(run=run, state=PENDING, due=0, attempts=0, error="")


def store_missing_totals(judge: Judge) -> None:
    """Derive `Run.spent` from the calls where it is null, before any of them is moved."""
    costs = Call.objects.filter(run=OuterRef("pk")).values("run").annotate(total=Sum("cost"))
    judge.runs.filter(spent=None).update(spent=Coalesce(Subquery(costs.values("total")), 0.0))


def _get_key(subject: Subject) -> Subject:
    """The databases write the JSON of `also` with different spacing."""
    return subject._replace(also="")


def _exclude_in_flight(calls: QuerySet[Call]) -> QuerySet[Call]:
    return calls.exclude(state=LEASED, due__gte=time.time())


def _build_scope_filter(judge: Judge, scope: Scope) -> Q:
    if judge.mode == Judge.Mode.GENERATE:
        return Q(prompt__in=scope.prompts(judge.study))
    items = scope.items(judge)
    subjects = Q(item__in=items)
    if judge.mode == Judge.Mode.SCORE:
        subjects = Q(response__in=items.values("a")) | Q(response__in=items.values("b"))
    # A combined call can ask the scope's criterion among its further ones.
    criteria = Q() if judge.together else Q(criterion__in=scope.criteria(judge))
    repeats = Q(repeat__gte=scope.first_repeat, repeat__lt=scope.first_repeat + scope.repeats)
    return subjects & criteria & repeats
