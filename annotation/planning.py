"""The places, minutes and money that a study needs."""

import heapq
import math
from dataclasses import dataclass
from statistics import mean, median

from django.db.models import Count, F, Max, Min, QuerySet
from django.db.models.functions import Coalesce, Length

from annotation.desk import Desk
from annotation.mixing import count_extras
from annotation.models import Seat, Turn
from studies import bulk
from studies.criteria import asked_of
from studies.models import Item, Study

# About 240 words a minute.
_CHARACTERS_A_SECOND, _SECONDS_A_QUESTION = 24, 5
_ENOUGH_TIMES, _SAMPLE = 20, 2_000


@dataclass(frozen=True)
class Plan:
    items: int
    seats_left: int
    places: int
    items_each: int
    seconds_an_item: float
    # False while the time is estimated from the length of the texts.
    measured: bool
    minutes: int
    reward: float
    cost: float


def recent_seconds(study_id: int) -> list[float]:
    turns = Turn.objects.filter(
        annotator__invitation=study_id, kind__in=Turn.VOTES, outcome=Turn.Outcome.ANSWERED
    )
    return [
        seconds or 0
        for seconds in turns.order_by("-id").values_list("seconds", flat=True)[:_SAMPLE]
    ]


def _list_unfilled_seats(study: Study) -> list[int]:
    """The number of unfilled seats of each item that has any, in the order of the queue."""
    items = study.seats.exclude(state=Seat.State.FILLED).values("item")
    # Seats that were held before are handed out ahead of open ones.
    queue = items.annotate(count=Count("id"), held=Max("state"), first=Min("id"))
    return [count for (count,) in bulk.fetch(queue.order_by("-held", "first").values_list("count"))]


def count_places(seat_counts: list[int], quota: int) -> int:
    """The number of new annotators who fill all seats if they come one after another.

    Each takes one seat on each of the first `quota` items that still have one. So an item
    occupies one of `quota` slots for as many consecutive annotators as it has seats."""
    slot_ends = [0] * quota
    for seat_count in seat_counts:
        heapq.heapreplace(slot_ends, slot_ends[0] + seat_count)
    return max(slot_ends, default=0)


def plan(desk: Desk) -> Plan:
    invitation, study = desk.invitation, desk.study
    # With no criterion yet, opening the study will add the obvious one.
    asked = study.items.filter(asked_of(desk.criteria)) if desk.criteria else study.items.all()
    asked = asked.exclude(drawn=None) if invitation.sample_only else asked
    items = asked.count()
    unfilled = (
        _list_unfilled_seats(study) if study.seats.exists() else [invitation.per_item] * items
    )
    left = sum(unfilled)
    each = min(invitation.quota or len(unfilled), len(unfilled))
    places = count_places(unfilled, each)
    times = recent_seconds(study.pk)
    measured = len(times) >= _ENOUGH_TIMES
    seconds = median(times) if measured else _reading_seconds(desk, asked)
    others = (
        count_extras(desk, each, invitation.quota).total()
        + invitation.qualifying
        + len(desk.with_purpose(Item.Purpose.PRACTICE))
    )
    briefing = 30 + len(invitation.consent + study.instructions) / _CHARACTERS_A_SECOND
    minutes = math.ceil((briefing + (each + others) * seconds) / 60)
    reward = invitation.reward
    reward = math.ceil(minutes * invitation.hourly_pay / 0.6) / 100 if reward is None else reward
    cost = round(places * reward * (1 + invitation.fee_percent / 100), 2)
    return Plan(items, left, places, each, round(seconds, 1), measured, minutes, reward, cost)


def _reading_seconds(desk: Desk, asked: QuerySet[Item]) -> float:
    length = Length("prompt__text") + F("a__length") + Coalesce("b__length", 0)
    sample = Item.objects.filter(
        pk__in=list(asked.order_by("digest").values_list("id", flat=True)[:_SAMPLE])
    )
    seconds = [
        size / _CHARACTERS_A_SECOND
        + _SECONDS_A_QUESTION * max(len(desk.criteria_for(task, b is not None)), 1)
        for size, task, b in sample.values_list(length, "task", "b")
    ]
    return mean(seconds) if seconds else 0
