"""Claiming calls within every limit. The database settles every race."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, QuerySet

from judging import breaker, budgets
from judging.cases import Subject, load_cases
from judging.connections import lock_connections
from judging.models import LEASE_SECONDS, Call, Connection, Run
from judging.prompts import Case
from judging.protocols import stored_reply
from judging.protocols.base import Question
from judging.runs import pause_run
from studies import bulk

_CLAIM_AT_LEAST = 64
PENDING, LEASED, ANSWERED, FAILED = Call.State.values


@dataclass(frozen=True)
class Claimed:
    id: int
    subject: Subject
    attempts: int
    first_reply: str
    case: Case
    question: Question
    most_it_costs: float
    # Why it failed the last time, in this launch or an earlier one.
    previous_error: str = ""
    # The circuit breaker sends it, to see whether every call fails.
    is_test: bool = False


class Claim(NamedTuple):
    calls: list[Claimed]
    # How many of all its calls the worker may have in flight.
    at_once: int


@transaction.atomic
def claim_calls(run: Run, token: int, spare: int = 0) -> Claim | None:
    """Lease as many calls as the limits allow just now. None once there is no more to claim.

    A worker that has the connection to itself also gets so many `spare` ones, to send as soon as
    others come back. They count against the limit for everyone else."""
    (connection,) = lock_connections([run.judge])
    current = _get_unchanged_run(run).values(*breaker.CLOSED).first()
    if current is None:
        return None
    vars(run).update(current)
    if obstacle := budgets.unfunded(run, connection):
        pause_run(run.pk, obstacle)
        return None
    now = time.time()
    run.calls.filter(state=LEASED, due__lt=now).update(state=PENDING)
    room, at_once = _room(run, connection, token, spare)
    # Calls that go out together come back together, and then wait for each other to be recorded.
    room = min(room, max(run.concurrency // 4, _CLAIM_AT_LEAST, spare))
    # Asked for one state in order of id, PostgreSQL would read past all the answered calls.
    due = run.calls.filter(state__lte=PENDING, due__lte=now).order_by("state", "id")
    test_ids = breaker.select_test_calls(run)
    if test_ids is not None:
        due, at_once = due.filter(bulk.among("id", test_ids)), min(at_once, len(test_ids))
    if room <= 0:
        return Claim([], at_once)
    columns = ("id", "attempts", "first_reply", "error", *Subject._fields)
    claimed = _prepare(
        run, connection, bulk.fetch(due.values_list(*columns)[:room]), test_ids is not None
    )
    if not claimed:
        unsettled = run.calls.filter(state__in=[PENDING, LEASED]).exists()
        return Claim([], at_once) if unsettled else None
    count, obstacle = budgets.set_aside(run, connection, [call.most_it_costs for call in claimed])
    if obstacle:
        _pause_at_limit(run, obstacle)
    calls = Call.objects.filter(bulk.among("id", [call.id for call in claimed[:count]]))
    calls.update(state=LEASED, token=token, due=now + LEASE_SECONDS)
    if connection.per_minute:
        connection.paced_until = (
            max(connection.paced_until, now - 0.25) + count * 60 / connection.per_minute
        )
        connection.save(update_fields=["paced_until"])
    return Claim(claimed[:count], at_once)


def _get_unchanged_run(run: Run) -> QuerySet[Run]:
    """Return its row, if it is running with the settings that the worker loaded. A change to its
    connection or budget pauses or launches it. Only its judge's prices change without that."""
    return run.get_current_launch().filter(
        state=Run.State.RUNNING,
        judge__price_in=run.judge.price_in,
        judge__price_out=run.judge.price_out,
    )


def needs_reload(run: Run) -> bool:
    """Return whether `run` is running with other settings than this instance holds."""
    is_running = Run.objects.filter(pk=run.pk, state=Run.State.RUNNING).exists()
    return is_running and not _get_unchanged_run(run).exists()


def _pause_at_limit(run: Run, obstacle: str) -> None:
    """If failed calls have just used up the money, more of it would not help."""
    billed_failures = run.calls.exclude(error="").filter(cost__gt=0, reply="", first_reply="")
    if run.failure_count and billed_failures.exists():
        pause_run(run.pk, breaker.describe_failures(run.failure_count, run.failure_message))
    else:
        Run.objects.filter(pk=run.pk, state=Run.State.RUNNING).update(
            state=Run.State.PAUSED, message=obstacle, paused_at_limit=True
        )


def _room(run: Run, connection: Connection, token: int, spare: int) -> tuple[int, int]:
    """For further leases, and for this worker's calls in flight."""
    now = time.time()
    if connection.resting_until > now or connection.paced_until > now:
        return 0, 0
    runs = Run.objects.filter(judge__connection=connection).exclude(state=Run.State.DONE)
    sharing = dict(bulk.fetch(runs.values_list("id", "state")))
    leased = Call.objects.filter(run__in=sharing, state=LEASED, due__gte=now)
    busy = dict(bulk.fetch(leased.values_list("token").annotate(Count("id"))))
    own = busy.pop(token, 0)
    at_once = min(run.concurrency, connection.at_once or run.concurrency) - sum(busy.values())
    if connection.per_minute:
        # Calls are spread evenly, with at most a quarter of a second's worth in one burst.
        burst = 1 + int(min(now - connection.paced_until, 0.25) * connection.per_minute / 60)
        return min(at_once - own, burst), at_once
    alone = not busy and list(sharing.values()).count(Run.State.RUNNING) == 1
    return at_once - own + min(spare, at_once) * alone, at_once


def _prepare(run: Run, connection: Connection, rows: list[tuple], is_test: bool) -> list[Claimed]:
    subjects = [Subject._make(row[4:]) for row in rows]
    claimed = []
    for (pk, attempts, first_reply, error, *_), subject, case in zip(
        rows, subjects, load_cases(run.judge, subjects) if rows else [], strict=True
    ):
        question = case.question(storable(stored_reply(first_reply).text) if first_reply else None)
        claimed.append(
            Claimed(
                pk,
                subject,
                attempts,
                first_reply,
                case,
                question,
                budgets.most_it_costs(run.judge, question, connection),
                error,
                is_test,
            )
        )
    return claimed


def storable(text: str) -> str:
    """PostgreSQL takes neither NUL nor half a character, and models emit both."""
    return re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)


@transaction.atomic
def give_back(run: Run, token: int, unsent: list[Claimed]) -> None:
    lock_connections([run.judge])
    calls = Call.objects.filter(bulk.among("id", [call.id for call in unsent]))
    calls.filter(state=LEASED, token=token).update(state=PENDING, due=0)
    budgets.commit(run, -sum(call.most_it_costs for call in unsent))


@transaction.atomic
def renew_leases(run: Run, token: int, call_ids: Iterable[int]) -> bool:
    """Return False if `run` has been deleted. A later run may have taken over some calls."""
    lock_connections([run.judge])
    now = time.time()
    calls = Call.objects.filter(bulk.among("id", call_ids), state=LEASED, token=token)
    calls.update(due=now + LEASE_SECONDS)
    return bool(Run.objects.filter(pk=run.pk).update(heartbeat=now))
