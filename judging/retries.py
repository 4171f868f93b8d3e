"""Asking again the calls whose replies were invalid."""

from dataclasses import asdict

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet

from judging import call_queue, judges, runs
from judging.models import FIRST_RECHECK, Budget, Call, Judge, Run
from judging.obsolete import find_obsolete_calls
from judging.planning import Scope
from judging.protocols.base import InvalidCause
from studies import bulk
from studies.errors import Refusal

_LIMIT_FACTOR, _MIN_RAISED_LIMIT = 4, 1024
# With these causes, a reply to several criteria can still hold verdicts on some of them.
_PARTIAL_CAUSES = (InvalidCause.NO_VERDICT, InvalidCause.OPTION_NOT_OFFERED)


def get_retriable_calls(judge: Judge) -> QuerySet[Call]:
    """Return the settled calls with an invalid reply, on criteria that are still asked."""
    calls = Call.objects.filter(
        Q(state__in=[Call.State.ANSWERED, Call.State.FAILED])
        # It was in flight when its run was cancelled, and then failed.
        | Q(state=Call.State.PENDING, run__state=Run.State.CANCELLED),
        judge=judge,
        repeat__lt=FIRST_RECHECK,
    ).exclude(invalid_cause="")
    return calls.exclude(bulk.among("id", find_obsolete_calls(judge.study, calls).call_ids))


def suggest_token_limit(judge: Judge, calls: QuerySet[Call]) -> int | None:
    """Return the judge's token limit, raised if it has cut off any of `calls`."""
    cut_off = calls.filter(invalid_cause=InvalidCause.TOKEN_LIMIT)
    longest = cut_off.aggregate(longest=Max("tokens_out", default=0))["longest"]
    if not cut_off.exists():
        return judge.max_tokens
    # Without a limit of its own, the judge met the server's default one.
    return max(_LIMIT_FACTOR * (judge.max_tokens or longest), _MIN_RAISED_LIMIT)


def get_default_budget(judge: Judge) -> Budget | None:
    """Return the budget that a retry spends from, unless it is given one."""
    own_runs = [run for run in judge.runs.all() if not (run.is_auxiliary or run.is_empty)]
    run = runs.unfinished_run(judge) or next(iter(own_runs), None)
    return run.budget if run else None


@transaction.atomic
def retry_invalid_calls(
    judge: Judge,
    max_tokens: int | None = None,
    budget: float | None = None,
    no_budget: bool = False,
    concurrency: int | None = None,
    attended: bool = False,
) -> Run:
    """Ask those calls again whose replies were invalid. New replies replace the invalid labels.

    `max_tokens` becomes the judge's token limit, and defaults to `suggest_token_limit`. An
    unfinished run takes the calls and resumes. Otherwise they get a run of their own, which
    without a `budget` spends what is left of the last run's.
    """
    runs.lock_runs(judge.study_id, [judge])
    judge.refresh_from_db()
    calls, run = get_retriable_calls(judge), runs.unfinished_run(judge)
    if run and run.is_auxiliary:
        raise Refusal(
            f"{judge.title!r} has an unfinished tuning or drift check. Finish or cancel that first."
        )
    if run and run.is_retry:
        # Repeating the command resumes it, and must not raise the limit a second time.
        calls = calls.exclude(run=run)
    elif not calls.exists():
        raise Refusal(f"{judge.title!r} has no invalid replies to ask for again.")
    _set_token_limit(judge, max_tokens or suggest_token_limit(judge, calls))
    run = run or _build_retry_run(judge, keep_budget=budget is None)
    run.judge, run.concurrency = judge, concurrency or run.concurrency
    runs.fund_runs([run], budget, no_budget)
    run.save()
    # The follow-up question after a `first_reply` only fills in the verdicts that it lacks.
    calls.filter(also=[]).update(first_reply="")
    partial = calls.exclude(also=[]).filter(first_reply="", invalid_cause__in=_PARTIAL_CAUSES)
    partial.update(first_reply=F("reply"))
    call_queue.requeue_calls(calls, run)
    runs.launch_run(run, attended)
    return run


def _build_retry_run(judge: Judge, keep_budget: bool) -> Run:
    run = runs.build_run(judge)
    run.is_retry, run.scope = True, asdict(Scope())
    if last_run := runs.get_main_run(judge):
        run.concurrency = last_run.concurrency
        run.scope = asdict(Scope(pairing=Scope(**last_run.scope).pairing))
    run.budget = get_default_budget(judge) if keep_budget else None
    return run


def _set_token_limit(judge: Judge, max_tokens: int | None) -> None:
    """It needs no new version, since a limit changes no reply that fits within it."""
    if max_tokens is None or max_tokens == judge.max_tokens:
        return
    valid = Call.objects.filter(judge=judge, state=Call.State.ANSWERED, invalid=False)
    longest = valid.aggregate(longest=Max("tokens_out", default=0))["longest"]
    minimum = min(longest, judge.max_tokens or longest)
    if max_tokens < minimum:
        raise Refusal(
            f"The token limit must be at least {minimum:,}, which stored replies have used. "
            f"Got {max_tokens:,}."
        )
    judge.max_tokens = max_tokens
    judges.check(judge)
    judge.save(update_fields=["max_tokens"])
