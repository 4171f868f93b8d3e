"""The causes of invalid replies: counting them, and deriving those that were not stored."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import batched

from django.db.models import Count, QuerySet

from judging.models import Call
from judging.protocols import stored_reply
from judging.protocols.base import InvalidCause
from judging.replies import get_unusable_cause

_BATCH_SIZE = 500


@dataclass(frozen=True)
class InvalidCount:
    cause: str
    description: str
    advice: str
    calls: int


def parse_cause(stored: str) -> InvalidCause:
    """An archive can hold any text in the column."""
    return InvalidCause(stored) if stored in InvalidCause else InvalidCause.NO_VERDICT


def count_invalid_causes(calls: QuerySet[Call]) -> list[InvalidCount]:
    """Return the causes of the invalid `calls`, the commonest first."""
    counts = calls.values_list("invalid_cause").annotate(count=Count("id"))
    causes = ((parse_cause(stored), count) for stored, count in counts.order_by("-count"))
    return [InvalidCount(cause.value, cause.label, cause.advice, count) for cause, count in causes]


def fill_invalid_causes(calls: QuerySet[Call]) -> None:
    """Derive `invalid_cause` from the stored reply, for those invalid `calls` that lack it."""
    call_ids = list(calls.filter(invalid=True, invalid_cause="").values_list("id", flat=True))
    for batch in batched(call_ids, _BATCH_SIZE, strict=False):
        ids_by_cause = defaultdict(list)
        for call_id, body in calls.filter(id__in=batch).values_list("id", "reply"):
            cause = get_unusable_cause(stored_reply(body)) or InvalidCause.NO_VERDICT
            ids_by_cause[cause.value].append(call_id)
        for stored_cause, ids in ids_by_cause.items():
            calls.filter(id__in=ids).update(invalid_cause=stored_cause)
