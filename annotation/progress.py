"""How a running study stands."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any

from django.db.models import Count, Q, QuerySet

from annotation import seats
from annotation.models import Annotator, Invitation, Turn
from annotation.planning import recent_seconds
from studies import bulk
from studies.models import Study

_ACTIVE_SECONDS, _PACE_SECONDS = 10 * 60, 30 * 60
_MAX_TIMED_FINISHERS = 200


@dataclass(frozen=True)
class SeatCounts:
    open: int
    held: int
    filled: int
    task: str = ""

    @property
    def total(self) -> int:
        return self.open + self.held + self.filled


def _counts() -> dict[str, Count]:
    return {
        "open": Count("id", filter=seats.free()),
        "held": Count("id", filter=Q(state=seats.HELD) & ~seats.free()),
        "filled": Count("id", filter=Q(state=seats.FILLED)),
    }


def count_seats(study: Study) -> SeatCounts:
    return SeatCounts(**study.seats.aggregate(**_counts()))


@dataclass(frozen=True)
class Progress:
    seats: SeatCounts
    tasks: list[SeatCounts]
    working: list[Annotator]
    endings: dict[str, int]
    median_seconds: float | None
    expected_finish: datetime | None
    # The reward over the median time that recent finishers spent.
    hourly_pay: float | None


def progress(invitation: Invitation) -> Progress:
    study, now = invitation.study, time.time()
    by_task = (
        study.seats.values("item__task__name").annotate(**_counts()).order_by("item__task__name")
    )
    states = ("open", "held", "filled")
    tasks = [SeatCounts(*row) for row in by_task.values_list(*states, "item__task__name")]
    sums: list[Any] = [sum(getattr(task, state) for task in tasks) for state in states]
    total = SeatCounts(*sums)
    people = invitation.annotators
    working = people.filter(
        ending="", seen__gt=now - _ACTIVE_SECONDS, rater__excluded=False
    ).select_related("rater")
    times = recent_seconds(study.pk)
    return Progress(
        total,
        tasks,
        list(working.order_by("-answered")),
        dict(people.exclude(ending="").values_list("ending").annotate(Count("pk"))),
        median(times) if times else None,
        _expected_finish(invitation, total.total - total.filled, now) if working else None,
        _compute_hourly_pay(invitation),
    )


def _compute_hourly_pay(invitation: Invitation) -> float | None:
    if invitation.reward is None:
        return None
    finishers = invitation.annotators.filter(ending=Annotator.Ending.FINISHED, on_sample=False)
    counted = finishers.annotate(submission_count=Count("submissions"))
    recent = list(counted.order_by("-seen")[:_MAX_TIMED_FINISHERS])
    turn_times: dict[int, list[float]] = defaultdict(list)
    turns = Turn.objects.filter(annotator__in=[annotator.pk for annotator in recent])
    for annotator_id, *times in bulk.fetch(turns.values_list("annotator", "started", "finished")):
        turn_times[annotator_id] += filter(None, times)
    durations = [
        # A platform's clock runs from the start of a submission to its end, breaks included.
        annotator.seen - annotator.joined
        if annotator.submission_count == 1
        else _sum_working_seconds(annotator, turn_times[annotator.pk])
        for annotator in recent
    ]
    positive = [seconds for seconds in durations if seconds > 0]
    return invitation.reward * 3600 / median(positive) if positive else None


def _sum_working_seconds(annotator: Annotator, turn_times: list[float]) -> float:
    """The time between their first and last request, less breaks that outlast a seat's lease."""
    # For a personal link, `joined` is when the link was made.
    start = [] if annotator.personal_code else [annotator.joined]
    times = sorted([*start, *turn_times, annotator.seen])
    gaps = (later - earlier for earlier, later in pairwise(times))
    return sum(gap for gap in gaps if gap <= seats.LEASE_SECONDS)


def _expected_finish(invitation: Invitation, left: int, now: float) -> datetime | None:
    """At the pace of the last half hour."""
    turns = Turn.objects.filter(
        annotator__invitation=invitation, kind=Turn.Kind.ORDINARY, outcome=Turn.Outcome.ANSWERED
    )
    starts = [
        one
        for one in turns.order_by("-id").values_list("started", flat=True)[:2_000]
        if one > now - _PACE_SECONDS
    ]
    if len(starts) < 5 or not left or not invitation.is_open:
        return None
    return datetime.fromtimestamp(now + left * (now - min(starts)) / len(starts), UTC)


def passed_over(study: Study) -> QuerySet[Turn]:
    """Skipped and flagged items, flags first."""
    turns = Turn.objects.filter(annotator__invitation=study.pk, outcome__gte=Turn.Outcome.SKIPPED)
    return (
        turns.exclude(kind=Turn.Kind.ATTENTION)
        .select_related("item", "annotator__rater")
        .order_by("-outcome", "-id")
    )
