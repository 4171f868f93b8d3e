"""Starting, pausing, finishing and cancelling runs."""

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce

from judging import breaker, budgets, call_queue, derived, generation, judges
from judging.cases import load_cases
from judging.connections import lock_connections
from judging.models import LEASE_SECONDS, Budget, Call, Judge, Run
from judging.planning import Estimate, Scope, estimate, missing_calls, nothing_to_ask
from judging.probes import ensure_probes
from studies import background, editing
from studies.criteria import ensure_criteria
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Study

Mode, State = Judge.Mode, Run.State
PENDING, LEASED, ANSWERED, FAILED = Call.State.values
DEFAULT_CONCURRENCY, MAX_CONCURRENCY = 8, 2048


def lock_runs(study_id: int, involved: Sequence[Judge]) -> None:
    """Always in this order, so that no two wait for each other."""
    lock_study(study_id)
    lock_connections(involved)


def unfinished_run(judge: Judge) -> Run | None:
    return judge.runs.filter(state__in=Run.UNFINISHED).first()


def get_main_run(judge: Judge) -> Run | None:
    """Return the latest run that is not a drift check, a tuning step, a retry, or an empty
    repetition of a finished run."""
    candidates = [run for run in judge.runs.filter(is_retry=False) if not run.is_auxiliary]
    for run, previous in pairwise(candidates):
        if not (run.is_empty and previous.state == State.DONE and previous.scope == run.scope):
            return run
    return candidates[-1] if candidates else None


def scope_for(judge: Judge, scope: Scope | None) -> Scope:
    """With none given, an unfinished run goes on with its own."""
    run = None if scope else unfinished_run(judge)
    return scope or Scope(**(run.scope if run else {}))


def estimates(study: Study, chosen: Sequence[Judge], scope: Scope | None) -> list[Estimate]:
    """A study without criteria or probes gets them here, as starting the runs would give it."""
    _prepare(study, chosen, scope)
    return [estimate(judge, scope_for(judge, scope)) for judge in chosen]


def show_prompt(judge: Judge) -> str:
    """As it would be sent for one of the study's own items. The judge need not be saved."""
    if judge.connection is None:
        raise Refusal("A rule or a panel has no prompt.")
    _prepare(judge.study, [judge], None)
    subject = next(missing_calls(judge, Scope(sample=1), Q(pk=0)), None)
    if subject is None:
        raise Refusal(nothing_to_ask(judge))
    return "\n\n".join(
        turn["content"] for turn in load_cases(judge, [subject])[0].question().messages
    )


@transaction.atomic
def _prepare(study: Study, chosen: Sequence[Judge], scope: Scope | None) -> None:
    lock_runs(study.pk, [])
    if any(judge.mode != Mode.GENERATE for judge in chosen):
        ensure_criteria(study)
    if scope and scope.probes:
        ensure_probes(study)
    if (
        scope
        and scope.criterion
        and not study.criteria.filter(name=scope.criterion, retired=False).exists()
    ):
        raise Refusal(f"This study asks no criterion called {scope.criterion!r}.")


@transaction.atomic
def start_runs(
    study: Study,
    chosen: Sequence[Judge],
    concurrency: int | None = None,
    budget: float | None = None,
    *,
    no_budget: bool = False,
    scope: Scope | None = None,
    follow: bool | None = None,
    attended: bool = False,
    sharing: Budget | None = None,
    for_tuning: bool = False,
) -> list[Run]:
    """Ask each judge whatever it has not yet answered. An unfinished run is resumed.

    `attended` says that the caller will do the work itself, so no worker needs to. `sharing` is
    a budget from which other runs have already spent.
    """
    if not chosen:
        raise Refusal("This study has no judge to run. Add one first.")
    if concurrency is not None and not 1 <= concurrency <= MAX_CONCURRENCY:
        raise Refusal(f"Calls at once must be from 1 to {MAX_CONCURRENCY:,}.")
    _prepare(study, chosen, scope)
    lock_connections(chosen)
    repeated_runs = {} if for_tuning else _find_repeated_runs(chosen, scope, budget, follow)
    runs = []
    # A panel comes last, to hear the rules that are run with it.
    for judge in sorted(chosen, key=lambda judge: judge.mode == Mode.PANEL):
        judges.check(judge)
        judges.adopt_instructions(judge, study)
        run = unfinished_run(judge) or repeated_runs.get(judge.pk) or build_run(judge)
        if run.pk:
            _check_resumable(run, scope, for_tuning)
        run.for_tuning = for_tuning
        run.judge, run.scope = judge, asdict(scope_for(judge, scope))
        run.concurrency, run.budget = concurrency or run.concurrency, sharing or run.budget
        run.follows = run.follows if follow is None else follow
        if run.follows and (run.scope["sample"] or run.scope["probes"]):
            raise Refusal("A run on a sample, or on the probes, cannot follow new items.")
        if judge.mode == Mode.GENERATE:
            generation.check_pairing(study, run.scope["pairing"], chosen)
        runs.append(run)
    fund_runs([run for run in runs if run.judge.connection_id], budget, no_budget)
    for run in runs:
        if run.follows or follow is False:
            run.judge.runs.exclude(pk=run.pk).update(follows=False)
        launch_run(run, attended)
        if run.judge.connection_id and not Call.objects.filter(judge=run.judge).exists():
            raise Refusal(nothing_to_ask(run.judge))
    return runs


def build_run(judge: Judge) -> Run:
    return Run(judge=judge, concurrency=DEFAULT_CONCURRENCY, spent=0)


def _check_resumable(run: Run, scope: Scope | None, for_tuning: bool) -> None:
    title = run.judge.title
    if run.for_tuning and not for_tuning:
        raise Refusal(f"{title!r} is being tuned. Finish or cancel that first.")
    if run.is_retry:
        raise Refusal(
            f"{title!r} is being asked again for its invalid replies. Finish or cancel that first."
        )
    if run.is_drift_check and scope != Scope(**run.scope):
        raise Refusal(f"{title!r} has an unfinished drift check. Finish or cancel that first.")
    if scope and scope != Scope(**run.scope):
        raise Refusal(
            f"{title!r} has an unfinished run on other items. Let it finish, or cancel it."
        )


def _find_repeated_runs(
    chosen: Sequence[Judge], scope: Scope | None, budget: float | None, follow: bool | None
) -> dict[int, Run]:
    """Return, by judge id, the ended runs that this start only repeats, to try their failures or
    to keep following new items.

    Those go on with what they have spent. Another scope, another `budget` or any new call makes
    it a new run, whose budget starts from zero.
    """
    scope = scope or Scope()
    idle_judges = [judge for judge in chosen if judge.connection_id and not unfinished_run(judge)]
    repeated_runs = {
        judge.pk: run
        for judge in idle_judges
        if (run := get_main_run(judge))
        and run.state == State.DONE
        and Scope(**run.scope) == scope
        and budget in (None, run.budget and run.budget.limit)
        and ((follow and run.follows) or run.calls.filter(state=FAILED).exists())
    }
    if repeated_runs and any(any(missing_calls(judge, scope, Q())) for judge in idle_judges):
        return {}
    return repeated_runs


def fund_runs(runs: Sequence[Run], limit: float | None, waive: bool) -> None:
    """As `budgets.fund`. A run that gets its first budget brings along what it has spent."""
    unbudgeted = [run for run in runs if run.pk and run.budget_id is None]
    budgets.fund(runs, limit, waive)
    for run in runs:
        if run.pk:
            call_queue.store_missing_totals(run.judge)
            run.refresh_from_db(fields=["spent"])
    for run in unbudgeted:
        Budget.objects.filter(pk=run.budget_id or 0).update(committed=F("committed") + run.spent)


def launch_run(run: Run, attended: bool = False) -> None:
    """For a caller that holds `lock_runs`. Workers of an earlier launch reload the run."""
    _update_criterion(run)
    judge, scope = run.judge, Scope(**run.scope)
    run.state, run.message, run.started = State.RUNNING, "", time.time()
    run.paused_at_limit = False
    vars(run).update(breaker.CLOSED)
    run.heartbeat = run.started if attended else 0
    run.save()
    if judge.connection is None:
        if judge.mode == Mode.RULE:
            derived.apply_rule(judge, scope.items(judge), scope.criteria(judge), scope.repeats)
        else:
            derived.convene_panel(judge, scope.items(judge))
        _finish(run, State.DONE)
        return
    # Someone who starts a run has reason to think that the provider is ready again.
    judge.connection.resting_until = 0
    judge.connection.save(update_fields=["resting_until"])
    call_queue.rebuild_queue(run)
    run.settled_at_start = run.calls.filter(state=ANSWERED).count()
    run.save(update_fields=["settled_at_start"])
    if not attended:
        background.wake("run", run.pk)


def _update_criterion(run: Run) -> None:
    """A run that is limited to a criterion goes on with that criterion's current wording."""
    judge, scope = run.judge, Scope(**run.scope)
    if scope.criterion and not run.for_tuning:
        current = editing.current_version(judge.study, scope.criterion)
        scope = replace(scope, criterion=current.name) if current else scope
        run.scope = asdict(scope)
    is_resumed = run.pk and judge.connection_id and judge.mode != Mode.GENERATE
    if is_resumed and not scope.criteria(judge):
        raise Refusal(
            f"The study no longer asks any criterion of this run of {judge.title!r}. Cancel it."
        )


@transaction.atomic
def resume_run(run: Run, budget: float | None = None, no_budget: bool = False) -> None:
    """Go on with a run, or try the failures of one that has ended, with all its settings.

    `budget` replaces the limit, towards which earlier spending still counts. The runs that were
    paused at the same budget then go on too.
    """
    lock_runs(run.judge.study_id, list(run.judge.study.judges.all()))
    run.refresh_from_db()
    if run.for_tuning:
        raise Refusal("This run is a step of a tuning. Resume the tuning instead.")
    is_current = run.follows or run in (run.judge.runs.first(), get_main_run(run.judge))
    if run.state not in Run.UNFINISHED and (unfinished_run(run.judge) or not is_current):
        raise Refusal("A later run has taken this one's place.")
    fund_runs([run] if run.judge.connection_id else [], budget, no_budget)
    launch_run(run)
    if budget is not None and run.budget:
        for sharing_run in run.budget.runs.filter(state=State.PAUSED, paused_at_limit=True):
            launch_run(sharing_run)


@transaction.atomic
def follow_study(study: Study, **signal: Any) -> None:
    following = list(Run.objects.filter(judge__study=study, follows=True).select_related("judge"))
    lock_connections([run.judge for run in following])
    for run in sorted(following, key=lambda run: run.judge.mode == Mode.PANEL):
        run.refresh_from_db(fields=["state"])
        # It catches up when the other run ends.
        if unfinished_run(run.judge) not in (None, run):
            continue
        try:
            _catch_up(run)
        except Refusal as refusal:  # as when the task that it is limited to has been renamed
            Run.objects.filter(pk=run.pk).update(message=f"It cannot follow new items. {refusal}")


@transaction.atomic
def _catch_up(run: Run) -> None:
    if run.judge.connection_id is None:
        launch_run(run)
        return
    call_queue.add_missing_calls(run)
    if run.state == State.DONE and run.calls.filter(state=PENDING).exists():
        Run.objects.filter(pk=run.pk).update(
            state=State.RUNNING, message="", started=time.time(), heartbeat=0, **breaker.CLOSED
        )
        background.wake("run", run.pk)


def pause_run(run_id: int, message: str = "") -> None:
    """Send no further calls. Those in flight are still recorded."""
    Run.objects.filter(pk=run_id, state=State.RUNNING).update(state=State.PAUSED, message=message)


@transaction.atomic
def cancel_run(run: Run, message: str = "") -> None:
    """What has been answered stays, and the run follows new items no longer."""
    lock_runs(run.judge.study_id, [run.judge])
    run.refresh_from_db()
    Run.objects.filter(pk=run.pk).update(follows=False)
    if run.state in Run.UNFINISHED:
        call_queue.store_missing_totals(run.judge)
        # The reason for an earlier pause, and its advice, no longer apply.
        Run.objects.filter(pk=run.pk).update(
            message=message, call_count=Coalesce("call_count", run.calls.count())
        )
        call_queue.discard_calls(run.calls.filter(state=PENDING))
        _finish(run, State.CANCELLED)


def open_runs(study: Study) -> QuerySet[Run]:
    """Those that may yet spend, whichever version they belong to."""
    return Run.objects.filter(Q(state__in=Run.UNFINISHED) | Q(follows=True), judge__study=study)


@transaction.atomic
def finish_if_done(run: Run) -> None:
    lock_runs(run.judge.study_id, [run.judge])
    run.refresh_from_db(fields=["state", "scope", "follows"])
    if run.state == State.RUNNING and not run.calls.filter(state__in=[PENDING, LEASED]).exists():
        _finish(run, State.DONE)
        if not run.follows and run.judge.runs.filter(follows=True).exists():
            follow_study(run.judge.study)


def _finish(run: Run, state: str) -> None:
    run.state, judge = state, run.judge
    run.save(update_fields=["state"])
    if judge.mode == Mode.GENERATE:
        generation.pair_responses(run)
    else:
        reconvene_panels(judge)


def reconvene_panels(member: Judge) -> None:
    for panel in member.study.judges.filter(mode=Mode.PANEL):
        if member.title in panel.members:
            derived.convene_panel(panel, member.study.items.all())
            reconvene_panels(panel)


def unattended_runs() -> QuerySet[Run, int]:
    quiet = Run.objects.filter(state=State.RUNNING, heartbeat__lt=time.time() - LEASE_SECONDS)
    return quiet.values_list("id", flat=True)
