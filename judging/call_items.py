"""The items that calls are about."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from judging.models import Call
from studies.models import Item


class ItemLink(NamedTuple):
    id: int
    key: str


def find_call_items(calls: Sequence[Call]) -> dict[int, list[ItemLink]]:
    """Return the items by call id: its own, those with its response, or those on its prompt."""
    response_ids = {call.response_id for call in calls} - {None}
    items = Item.objects.filter(
        Q(pk__in={call.item_id for call in calls} - {None})
        | Q(a__in=response_ids)
        | Q(b__in=response_ids)
        | Q(prompt__in={call.prompt_id for call in calls} - {None})
    )
    # By the `item_id`, `response_id` and `prompt_id` of a call, of which only one is set.
    by_subject: dict[tuple[int | None, ...], list[ItemLink]] = defaultdict(list)
    for item_id, key, prompt_id, a_id, b_id in items.order_by("id").values_list(
        "id", "key", "prompt", "a", "b"
    ):
        for subject in {
            (item_id, None, None),
            (None, a_id, None),
            (None, b_id, None),
            (None, None, prompt_id),
        }:
            by_subject[subject].append(ItemLink(item_id, key))
    return {call.pk: by_subject[call.item_id, call.response_id, call.prompt_id] for call in calls}
