"""Storing failed calls: when each is tried again, and when its run pauses."""

import random
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import F

from judging import breaker
from judging.calls import Claimed, storable
from judging.models import Call, Connection, Judge, Run
from judging.protocols.base import Failure, Remedy

MAX_ATTEMPTS = 6


class FailedCall(NamedTuple):
    call: Claimed
    failure: Failure
    cost: float
    # For a writer's reply that arrived, but cannot be kept.
    invalid_cause: str = ""


def get_error_pattern(message: str) -> str:
    """Providers put ids and counts in their messages, which would make each a cause of its own."""
    own_part, _, provider_part = message.partition(": ")
    return own_part + re.sub(r"\S*\d\S*", "", provider_part)


def record_failures(run: Run, failed_calls: Sequence[FailedCall], first_delay: float) -> None:
    """A failed call stays missing. It never becomes a label.

    Retries wait `first_delay` seconds, and twice as long each further time."""
    pause_messages = [_record_failure(run, failed, first_delay) for failed in failed_calls]
    has_replies = run.calls.filter(state=Call.State.ANSWERED).exists()
    counted = [
        breaker.CountedFailure(
            storable(failure.message_with_advice),
            call.is_test,
            failure.is_item_specific,
            first_delay if failure.remedy == Remedy.RETRY and failure.wait is None else 0,
        )
        for call, failure, *_ in failed_calls
        if _is_new_evidence(call, failure) and not (failure.is_item_specific and has_replies)
    ]
    if counted:
        pause_messages.append(breaker.count_failures(run, counted))
    if message := next(filter(None, pause_messages), ""):
        # If it was launched again meanwhile, the cause may have been corrected.
        running = run.get_current_launch().filter(state=Run.State.RUNNING)
        running.update(state=Run.State.PAUSED, message=message)


def _is_new_evidence(call: Claimed, failure: Failure) -> bool:
    """A call that fails as it did before says nothing more about the other calls."""
    if failure.remedy == Remedy.RETRY:
        return call.attempts == 0 or call.is_test
    return get_error_pattern(storable(failure.message)) != get_error_pattern(call.previous_error)


def _record_failure(run: Run, failed: FailedCall, first_delay: float) -> str:
    """Return why the run has to pause for this failure alone, or an empty string."""
    call, failure = failed.call, failed.failure
    attempts, now, remedy = call.attempts + 1, time.time(), failure.remedy
    if remedy == Remedy.RETRY and attempts >= MAX_ATTEMPTS:
        remedy = Remedy.PAUSE if failure.pause_at_last else Remedy.GIVE_UP
    delay = first_delay * 2**call.attempts * random.uniform(1, 1.5)
    if failure.wait is not None:
        delay = failure.wait
        connection = Connection.objects.filter(pk=run.judge.connection_id or 0)
        connection.filter(resting_until__lt=now + delay).update(resting_until=now + delay)
    is_writer = run.judge.mode == Judge.Mode.GENERATE
    Call.objects.filter(pk=call.id).update(
        state=Call.State.FAILED if remedy == Remedy.GIVE_UP else Call.State.PENDING,
        attempts=attempts,
        error=storable(failure.message),
        due=now + delay,
        cost=F("cost") + failed.cost,
        invalid_cause=failed.invalid_cause if is_writer else F("invalid_cause"),
    )
    return storable(failure.message_with_advice) if remedy == Remedy.PAUSE else ""
