"""A circuit breaker, which tells an error that hits every call from one that hits some items.

It opens after `FAILURE_THRESHOLD` calls have failed with no reply between them. The run then
sends one test call at a time, each about a random item. Any reply closes it. If enough test calls
fail as well, the run pauses. Its state is in the run's row, so that all workers share it.
"""

import math
import random
import time
from dataclasses import dataclass

from django.db.models import Count, Q

from judging.models import Call, Run
from studies import bulk

FAILURE_THRESHOLD = 5
MIN_TEST_CALLS, MAX_TEST_CALLS = 5, 30
CLOSED = {"failure_count": 0, "failure_message": "", "failed_test_count": 0, "next_test_time": 0}
# The accepted probability that all test calls of a healthy run fail by chance.
_FALSE_ALARM_PROBABILITY = 1e-4
_CANDIDATE_COUNT = 500


def select_test_calls(run: Run) -> list[int] | None:
    """Return the id of the test call that `run` may send now, in a list that is empty if it has
    to wait. Return None if the breaker does not restrict it."""
    if run.failure_count < FAILURE_THRESHOLD:
        return None
    now = time.time()
    pending = run.calls.filter(state=Call.State.PENDING)
    candidates = pending.filter(attempts=0)
    if not candidates.exists():
        # Only retries are left. They are bounded, and a run that has had replies can finish.
        if run.calls.filter(state=Call.State.ANSWERED).exists():
            return None
        candidates = pending
    if now < run.next_test_time or run.calls.filter(state=Call.State.LEASED).exists():
        return []
    due = candidates.filter(due__lte=now).order_by("id").values_list("id", "error")
    rows = bulk.fetch(due[:_CANDIDATE_COUNT])
    call_ids = [pk for pk, error in rows if not error] or [pk for pk, _ in rows]
    # Consecutive calls are about one item, whose failure says nothing about the others.
    return random.Random(run.failure_count).sample(call_ids, min(len(call_ids), 1))


@dataclass(frozen=True)
class CountedFailure:
    message: str
    is_test: bool
    is_item_specific: bool
    # Seconds before the first test call after it. Zero if waiting would not help.
    base_delay: float


def count_failures(run: Run, failures: list[CountedFailure]) -> str:
    """Add `failures` to the breaker of `run`. Return why it has to pause, or an empty string."""
    state = run.get_current_launch().values(*CLOSED).first()
    if state is None:
        return ""
    last = failures[-1]
    failure_count = state["failure_count"] + len(failures)
    test_count = state["failed_test_count"] + sum(failure.is_test for failure in failures)
    run.get_current_launch().update(
        failure_count=failure_count,
        failure_message=last.message,
        failed_test_count=test_count,
        next_test_time=time.time() + last.base_delay * 2 ** min(test_count, MIN_TEST_CALLS - 1),
    )
    if test_count < MIN_TEST_CALLS or test_count < _get_test_limit(run, last, failure_count):
        return ""
    return describe_failures(failure_count, last.message)


def describe_failures(failure_count: int, last_message: str) -> str:
    count = "last call" if failure_count == 1 else f"last {failure_count:,} calls"
    return f"The {count} failed. {last_message}"


def _get_test_limit(run: Run, failure: CountedFailure, failure_count: int) -> int:
    """Return how many failed test calls are too many for the run's earlier rate of failure."""
    if failure.is_item_specific:
        return MAX_TEST_CALLS
    counts = run.calls.aggregate(
        answered=Count("id", filter=Q(state=Call.State.ANSWERED)),
        failed=Count("id", filter=~Q(error="")),
    )
    earlier_failures = counts["failed"] - failure_count
    if not counts["answered"] or earlier_failures <= 0:
        return MIN_TEST_CALLS
    failure_rate = earlier_failures / (earlier_failures + counts["answered"])
    return min(math.ceil(math.log(_FALSE_ALARM_PROBABILITY, failure_rate)), MAX_TEST_CALLS)
