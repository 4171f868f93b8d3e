"""Storing labels, for imports, annotators and judges alike."""

import time
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Count, Max

from studies import bulk
from studies.errors import Busy
from studies.locks import PATIENCE_SECONDS, between_imports
from studies.models import Comment, Edit, Label, Rater, Study

_WRITERS_LOCK = 1


class NewLabel(NamedTuple):
    item_id: int
    criterion_id: int
    rater_id: int
    choice: int
    shown_first: int = 0
    repeat: int = 0
    purpose: int = 0
    score_a: float | None = None
    score_b: float | None = None
    seconds: float | None = None
    comment: str = ""


_COLUMNS = ("id", "study_id", *NewLabel._fields[:-1])


@transaction.atomic(savepoint=False)
def record_labels(study_id: int, labels: Sequence[NewLabel]) -> Sequence[int]:
    """Return the ids of `labels`, in order."""
    if connection.vendor == "postgresql":
        # Shared, so it blocks nobody. It only tells `settled_id` who is writing.
        bulk.run_often(
            "SELECT pg_advisory_xact_lock_shared(%s::integer, %s::integer)",
            [_WRITERS_LOCK, study_id],
        )
    ids = bulk.reserve_ids(Label, len(labels))
    numbered = list(zip(ids, labels, strict=True))
    bulk.insert(Label, _COLUMNS, [(pk, study_id, *label[:-1]) for pk, label in numbered])
    if comments := [(pk, label.comment) for pk, label in numbered if label.comment]:
        bulk.insert(Comment, ("label_id", "text"), comments)
    return ids


def note_edit(study_id: int) -> None:
    """Whoever updates labels or items calls this, so that no cached figure outlives them."""
    Edit.objects.create(study_id=study_id)


def put_labels(study_id: int, labels: Sequence[NewLabel]) -> None:
    """Record those that are new, and bring the others up to date. A changed label keeps its id,
    so that paging does not return it twice."""
    if not labels:
        return
    found = Label.objects.filter(
        bulk.among("item", {label.item_id for label in labels}),
        rater__in={label.rater_id for label in labels},
    )
    place = ("item_id", "criterion_id", "rater_id", "shown_first", "repeat")
    stored = {
        row[:5]: row[5:]
        for row in bulk.fetch(
            found.values_list(*place, "id", "choice", "score_a", "score_b", "comment__text")
        )
    }
    new, changed = [], False
    for label in labels:
        pk, *held = stored.get(attrgetter(*place)(label), [None])
        if pk is None:
            new.append(label)
        elif held != [label.choice, label.score_a, label.score_b, label.comment or None]:
            Label.objects.filter(pk=pk).update(
                choice=label.choice, score_a=label.score_a, score_b=label.score_b
            )
            changed = True
            Comment.objects.filter(label=pk).delete()
            if label.comment:
                Comment.objects.create(label_id=pk, text=label.comment)
    if changed:
        note_edit(study_id)
    if new:
        record_labels(study_id, new)


def settled_id(study_id: int) -> int:
    """An id at or below which no further label can appear, so that paging skips none.

    PostgreSQL commits ids out of order: 101 can be visible while 100 is still being written.
    """
    with between_imports(study_id):
        last = Label.objects.filter(study_id=study_id).aggregate(last=Max("id"))["last"] or 0
    if connection.vendor == "postgresql":
        deadline = time.monotonic() + PATIENCE_SECONDS
        writers = _writers(study_id)
        while writers:
            if time.monotonic() > deadline:
                raise Busy
            time.sleep(0.005)
            writers &= _writers(study_id)
    return last


def _writers(study_id: int) -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT virtualtransaction FROM pg_locks WHERE locktype = 'advisory'"
            " AND classid = %s AND objid = %s AND pid <> pg_backend_pid()"
            " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            [_WRITERS_LOCK, study_id],
        )
        return {row[0] for row in cursor.fetchall()}


def count_by_kind(study: Study) -> dict[str, int]:
    by_rater = dict(Label.objects.counted(study).values_list("rater").annotate(Count("id")))
    counts = dict.fromkeys(Rater.Kind.values, 0)
    for rater, kind in study.raters.values_list("id", "kind"):
        counts[kind] += by_rater.get(rater, 0)
    return counts
