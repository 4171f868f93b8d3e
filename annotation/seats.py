"""Taking and filling seats. Each change locks its rows, and names the state it expects."""

import time
from collections import defaultdict
from typing import NamedTuple

from django.db import connection
from django.db.models import Q, QuerySet

from annotation.models import Annotator, Seat, Turn
from studies import bulk

LEASE_SECONDS = 30 * 60
OPEN, HELD, FILLED = Seat.State.values

_NEW_TO_THEM = f"""NOT EXISTS (
    SELECT 1 FROM annotation_turn turn
    WHERE turn.annotator_id = %(annotator)s AND turn.item_id = seat.item_id
        AND turn.outcome <> {Turn.Outcome.OPEN.value} AND turn.superseded_at = 0
        AND turn.kind NOT IN ({Turn.Kind.REPEAT.value}, {Turn.Kind.ATTENTION.value}))"""
_LAPSED = f"state = {HELD} AND lease_ends < %(now)s"
_QUEUED = f"study_id = %(study)s AND state = {OPEN} AND id > %(after)s AND {_NEW_TO_THEM}"
_ABANDONED = f"study_id = %(study)s AND {_LAPSED} AND {_NEW_TO_THEM}"
_THEIRS = f"item_id = %(item)s AND annotator_id = %(annotator)s AND state = {HELD}"
_FREE_ON_ITEM = f"item_id = %(item)s AND (state = {OPEN} OR ({_LAPSED}))"
_FREE_ON_SIDE = f"{_FREE_ON_ITEM} AND shown_first = %(side)s"
_COUNT_AVAILABLE = f"""SELECT count(DISTINCT item_id) FROM (
    SELECT * FROM (SELECT item_id FROM annotation_seat seat WHERE {_QUEUED}
        ORDER BY id LIMIT %(seat_limit)s) queued
    UNION ALL SELECT * FROM (SELECT item_id FROM annotation_seat seat
        WHERE study_id = %(study)s AND state = {HELD}
            AND (lease_ends < %(now)s OR annotator_id = %(annotator)s) AND {_NEW_TO_THEM}
        ORDER BY id LIMIT %(seat_limit)s) held) available"""
# Reads two indexes only. Each of the annotator's turns rules out one item at most.
_HAS_AMPLE_SEATS = f"""SELECT 1 FROM annotation_seat WHERE study_id = %s AND state = {OPEN}
    LIMIT 1 OFFSET %s * (%s + (SELECT count(*) FROM annotation_turn WHERE annotator_id = %s))"""
# With more steps than this, `_HAS_AMPLE_SEATS` is slower than `_COUNT_AVAILABLE`.
_MAX_STEPS_FOR_SHORTCUT = 1_000


class Taken(NamedTuple):
    seat_id: int
    item_id: int
    shown_first: int


class Vote(NamedTuple):
    """The columns of an answered `Turn` that seating needs."""

    turn_id: int
    item_id: int
    annotator_id: int
    kind: int
    shown_first: int


def _one_seat(where: str, wait: bool) -> str:
    lock = "FOR UPDATE" if wait else "FOR UPDATE SKIP LOCKED"
    # SQLite has one writer at a time, so there is nothing to lock.
    lock = lock if connection.features.has_select_for_update else ""
    return f"SELECT id FROM annotation_seat seat WHERE {where} ORDER BY id LIMIT 1 {lock}"


def _take(annotator: Annotator, where: str, state: int, **values: int) -> Taken | None:
    now = time.time()
    rows = bulk.run_often(
        f"""UPDATE annotation_seat
        SET state = {state}, annotator_id = %(annotator)s, lease_ends = %(ends)s
        WHERE id = ({_one_seat(where, wait=where is _THEIRS)})
        RETURNING id, item_id, shown_first""",
        {
            "annotator": annotator.pk,
            "study": annotator.invitation_id,
            "now": now,
            "ends": now + LEASE_SECONDS,
            **values,
        },
    )
    return Taken(*rows[0]) if rows else None


def claim_seat(annotator: Annotator) -> Taken | None:
    """Lease a seat on an item that this person has not done, and move their cursor past it."""
    if taken := _take(annotator, _ABANDONED, HELD):
        return taken
    taken = _take(annotator, _QUEUED, HELD, after=annotator.cursor)
    if taken is None and annotator.cursor:
        # A seat behind the cursor is open if a rival's claim on it was rolled back.
        taken = _take(annotator, _QUEUED, HELD, after=0)
    if taken:
        annotator.cursor = taken.seat_id
    return taken


def count_available_items(annotator: Annotator, limit: int, seats_per_item: int) -> int:
    """The items on which `annotator` holds a seat or could claim one, up to `limit`."""
    if annotator.step <= _MAX_STEPS_FOR_SHORTCUT and bulk.run_often(
        _HAS_AMPLE_SEATS, [annotator.invitation_id, seats_per_item, limit, annotator.pk]
    ):
        return limit
    parameters = {
        "annotator": annotator.pk,
        "study": annotator.invitation_id,
        "now": time.time(),
        "after": annotator.cursor,
        "seat_limit": limit * seats_per_item,
    }
    ((item_count,),) = bulk.run_often(_COUNT_AVAILABLE, parameters)
    return min(item_count, limit)


def _keep(annotator: Annotator, turn: Turn, state: int) -> bool:
    wheres = (_THEIRS, _FREE_ON_SIDE, _FREE_ON_ITEM)
    return any(
        _take(annotator, where, state, item=turn.item_id, side=turn.shown_first) for where in wheres
    )


def renew_seat(annotator: Annotator, turn: Turn) -> bool:
    """Extend their lease. If someone else took the seat, another on the same item will do."""
    return _keep(annotator, turn, HELD)


def move_to_matching_side(annotator: Annotator, turn: Turn) -> None:
    """Exchange their seat for one with the turn's sides, to keep the pair's sides balanced."""
    release(Seat.objects.filter(annotator=annotator, item=turn.item_id, state=HELD))
    renew_seat(annotator, turn)


def fill_seat(annotator: Annotator, turn: Turn) -> bool:
    """False if the item has all its people without this one."""
    return _keep(annotator, turn, FILLED)


def seat_votes(votes: list[Vote]) -> list[Vote]:
    """Fill a seat with each of `votes` whose item has an unfilled one, and return those votes.

    A vote takes its annotator's own seat, or else a free one, on its side if possible. Failing
    that it takes a leased one, since a stored answer comes before one that may never arrive."""
    unfilled = Seat.objects.filter(
        bulk.among("item", {vote.item_id for vote in votes}), state__in=[OPEN, HELD]
    )
    rows = unfilled.select_for_update(no_key=True, skip_locked=True).values_list(
        "id", "item", "annotator", "shown_first", "lease_ends", named=True
    )
    seats_by_item = defaultdict(list)
    for seat in rows:
        seats_by_item[seat.item].append(seat)
    holders = {(seat.item, seat.annotator) for seat in rows}
    now, votes_by_seat_id = time.time(), {}
    for vote in sorted(votes, key=lambda vote: (vote.item_id, vote.annotator_id) not in holders):
        if item_seats := seats_by_item[vote.item_id]:
            seat = min(
                item_seats,
                key=lambda seat: (
                    seat.annotator != vote.annotator_id,
                    seat.lease_ends >= now,
                    seat.shown_first != vote.shown_first,
                    seat.id,
                ),
            )
            item_seats.remove(seat)
            votes_by_seat_id[seat.id] = vote
    changes = [(FILLED, vote.annotator_id, seat_id) for seat_id, vote in votes_by_seat_id.items()]
    bulk.update(Seat, ["state", "annotator_id"], changes)
    return list(votes_by_seat_id.values())


def release(seats: QuerySet[Seat]) -> int:
    """As if their leases had ended, which puts them ahead of every cursor."""
    return seats.update(state=HELD, annotator=None, lease_ends=0)


def free() -> Q:
    return Q(state=OPEN) | Q(state=HELD, lease_ends__lt=time.time())
