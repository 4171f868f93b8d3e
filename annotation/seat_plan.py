"""Keeping a study's seats in step with its items and its target."""

import random
from collections import defaultdict
from itertools import batched

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q

from annotation import votes
from annotation.models import Invitation, Seat
from studies import bulk
from studies.criteria import active_criteria, asked_of
from studies.models import Sample, Side, Study
from studies.sampling import record_sample
from studies.signals import work_can_wait

_ITEMS_AT_ONCE = 2_000
_UNFILLED = ~Q(state=Seat.State.FILLED)
_COLUMNS = ("study_id", "item_id", "number", "shown_first", "state", "lease_ends")
Existing = tuple[int, float, int, int, int]  # what makes it worth keeping, then number, side and id


def arrange_seats(invitation: Invitation, rng: random.Random) -> None:
    """Give each item that is asked anything exactly its target of seats. Filled seats stay.

    Outside a transaction each batch of items is one, and annotators work on between them."""
    study, target = invitation.study, invitation.per_item
    if not invitation.is_open and not study.seats.exists():
        return  # they are made when it opens
    wanted = asked_of(active_criteria(study.pk))
    wanted &= Q(drawn__isnull=False) if invitation.sample_only else Q()
    Seat.objects.filter(_UNFILLED, item__in=study.items.exclude(wanted)).delete()
    if work_can_wait.get():
        return
    counted = study.items.filter(wanted).annotate(count=Count("seats"), begun=Max("seats__state"))
    found = bulk.fetch(counted.order_by("id").values_list("id", "b", "count", "begun"))
    # New seats would queue behind all the old ones, so items that nobody has begun are dealt again
    # with them.
    deal = any(count < target for _, _, count, _ in found)
    items = [item for item in found if item[2] != target or (deal and not item[3])]
    rng.shuffle(items)
    items.sort(key=lambda item: not item[3])  # begun items are finished first
    for number, batch in enumerate(batched(items, _ITEMS_AT_ONCE, strict=False)):
        with transaction.atomic(savepoint=False):
            # Whoever finds no free seat waits for this row before they give up.
            Study.objects.select_for_update(no_key=True).get(pk=study.pk)
            if deal and number == 0 and not invitation.sample_only:
                _note_shuffle(study)
            _seat(invitation, {item: bool(b) for item, b, *_ in batch}, deal, rng)
    votes.reinstate_complete_votes(invitation)


def _seat(invitation: Invitation, is_pair: dict[int, bool], deal: bool, rng: random.Random) -> None:
    target, stored = invitation.per_item, Seat.objects.filter(bulk.among("item", is_pair))
    if deal:
        begun = Seat.objects.filter(item=OuterRef("item")).exclude(state=Seat.State.OPEN)
        stored.filter(~Exists(begun), state=Seat.State.OPEN).delete()
    seats: dict[int, list[Existing]] = defaultdict(list)
    for item, state, lease, number, side, pk in bulk.fetch(
        stored.values_list("item", "state", "lease_ends", "number", "shown_first", "id")
    ):
        seats[item].append((-state, -lease, number, side, pk))
    if extra := [seat[-1] for held in seats.values() for seat in sorted(held)[target:]]:
        Seat.objects.filter(_UNFILLED, bulk.among("id", extra)).delete()
    unknown, free = Side.UNKNOWN.value, Seat.State.OPEN.value
    bulk.insert(
        Seat,
        _COLUMNS,
        (
            (invitation.pk, item, number, side if pair else unknown, free, 0)
            for item, pair in is_pair.items()
            for number, side in _further_seats(seats.get(item, []), target, rng)
        ),
    )


def _note_shuffle(study: Study) -> None:
    """A shuffle that nobody took a seat from gave no item a head start."""
    if not study.seats.exclude(state=Seat.State.OPEN).exists():
        study.samples.filter(method=Sample.Method.SEATS).delete()
    record_sample(study, Sample.Method.SEATS)


def _further_seats(seats: list[Existing], target: int, rng: random.Random) -> list[tuple[int, int]]:
    """Numbers and sides. Sides alternate from a random start, so a pair is seen both ways."""
    start = max((seat[2] for seat in seats), default=-1) + 1
    a_first = sum(seat[3] == Side.A for seat in seats)
    first = rng.getrandbits(1) if 2 * a_first == len(seats) else 2 * a_first > len(seats)
    return [(start + step, 1 + (first + step) % 2) for step in range(target - len(seats))]
