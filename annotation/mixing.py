"""Schedules check items, attention checks and blind repeats among an annotator's items."""

import math
import random
from collections import Counter
from functools import lru_cache

from annotation import own_sample, seats
from annotation.desk import Desk
from annotation.models import DEFAULT_QUOTA, Turn
from annotation.visits import Visit
from studies import bulk
from studies.models import Item, Side
from studies.sampling import is_held_out

Kind = Turn.Kind
_RECENT = 200
# Bounds the query that counts an annotator's remaining items on every request.
_LOOKAHEAD = 50
_COUNT_EXTRAS = f"""SELECT kind, count(*) FROM annotation_turn
    WHERE annotator_id = %s AND id > %s AND outcome <> {Turn.Outcome.OPEN.value}
        AND kind IN ({Kind.CHECK.value}, {Kind.REPEAT.value}, {Kind.ATTENTION.value})
    GROUP BY kind"""


def count_extras(desk: Desk, item_count: int, quota: int) -> Counter[Kind]:
    """The checks and repeats of an annotator who answers `item_count` items of their `quota`."""
    # Each attention check or repeat needs its own answered item, and none follows a full quota.
    usable_count = item_count - 1 if item_count == quota else item_count
    if usable_count < 1:
        return Counter()
    return Counter(
        {
            kind: count if kind == Kind.CHECK else min(count, usable_count)
            for kind, count in desk.extras.items()
        }
    )


def count_steps(visit: Visit) -> int | None:
    """All that a person will be shown. Counting study items alone would give the others away."""
    annotator = visit.annotator
    if annotator.on_sample:
        item_count = annotator.answered + own_sample.unseen(annotator, visit.desk.criteria).count()
        return max(item_count + own_sample.repeats_with(visit.quota), annotator.step + 1)
    if not visit.quota:
        return None
    item_count = _count_remaining_items(visit, visit.quota - annotator.answered)
    planned = count_extras(visit.desk, annotator.answered + item_count, visit.quota)
    pending = planned - _count_completed_extras(visit, 0) if planned.total() else planned
    return annotator.step + max(item_count + pending.total(), 1)


def _count_remaining_items(visit: Visit, limit: int) -> int:
    """The items that the annotator can still get, up to `limit`. Beyond `_LOOKAHEAD` it assumes
    that every item that they have not answered has a free seat."""
    if limit < 1:
        return 0
    item_count = seats.count_available_items(
        visit.annotator, min(limit, _LOOKAHEAD), visit.desk.invitation.per_item
    )
    if item_count < _LOOKAHEAD or limit == _LOOKAHEAD:
        return item_count
    return min(limit, max(visit.desk.item_count - visit.annotator.answered, item_count))


def _count_completed_extras(visit: Visit, block_start: int) -> Counter[Kind]:
    """Those that followed the annotator's first `block_start` votes."""
    first_id = 0
    if block_start:
        votes = visit.annotator.turns.filter(kind__in=Turn.VOTES, outcome=Turn.Outcome.ANSWERED)
        vote_ids = votes.order_by("id").values_list("id", flat=True)
        first_id = next(iter(vote_ids[block_start - 1 : block_start]), 0)
    rows = bulk.run_often(_COUNT_EXTRAS, [visit.annotator.pk, first_id])
    return Counter({Kind(kind): count for kind, count in rows})


@lru_cache(maxsize=4096)
def _draw_positions(seed: int, kind: Kind, count: int) -> list[float]:
    """Fractions of a block of items. Repeats come late, when the first showing has faded."""
    rng = random.Random(hash((seed, kind.value)))
    return sorted(rng.uniform(0.5 if kind == Kind.REPEAT else 0, 1) for _ in range(count))


def get_due_extras(visit: Visit) -> list[Kind]:
    """The kinds of check that are due before the annotator's next item.

    They are spread over the items that the annotator can really get, which may be fewer than the
    quota. With no quota, they recur in every block of `DEFAULT_QUOTA` items.
    """
    if not any(visit.desk.extras.values()):
        return []
    block_size = visit.quota or DEFAULT_QUOTA
    block, answered_count = divmod(visit.annotator.answered, block_size)
    if not answered_count:
        return []
    item_count = answered_count + _count_remaining_items(visit, block_size - answered_count)
    completed = _count_completed_extras(visit, block * block_size)
    seed = hash((visit.annotator.joined, block))
    return [
        kind
        for kind, count in count_extras(visit.desk, item_count, block_size).items()
        if completed[kind] < count
        and answered_count
        >= math.ceil(_draw_positions(seed, kind, count)[completed[kind]] * (item_count - 1))
    ]


def unseen(visit: Visit, purpose: str) -> list[Item]:
    items = visit.desk.with_purpose(purpose)
    seen = set(visit.annotator.turns.filter(item__in=items).values_list("item", flat=True))
    return [item for item in items if item.pk not in seen]


def on_random_sides(item: Item) -> tuple[int, int]:
    return item.pk, (random.choice([Side.A, Side.B]) if item.is_pair else Side.UNKNOWN).value


def pick(visit: Visit, kind: Kind) -> tuple[int, int] | None:
    """An item for this kind of turn, and the side to show first."""
    if kind == Kind.CHECK:
        items = unseen(visit, Item.Purpose.CHECK)
        return on_random_sides(random.choice(items)) if items else None
    turns = visit.annotator.turns
    done = turns.filter(kind__in=Turn.VOTES, outcome=Turn.Outcome.ANSWERED, superseded_at=0)
    done = done.exclude(item__in=turns.filter(kind=kind).values("item")).select_related("item")
    items = [turn.item for turn in done.order_by("-id")[:_RECENT]]
    items = [item for item in items if visit.desk.criteria_for(item.task_id, item.is_pair)]
    if visit.annotator.on_sample:
        # A tuned judge is scored on these alone, and needs this person's ceiling there.
        items = [item for item in items if is_held_out(item.cluster)] or items
    older = items[len(items) // 2 :]
    if not older:
        return None
    item, side = on_random_sides(random.choice(older))
    # An attention check asks for the first or the last option by this, for single responses too.
    return item, random.choice([1, 2]) if kind == Kind.ATTENTION else side
