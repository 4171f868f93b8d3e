"""Holding a person's labels out of the analysis, letting them back in, and erasing a person."""

import random

from django.core.cache import cache
from django.db import transaction

from annotation import seats, votes
from annotation.joining import forget_identity
from annotation.models import Annotator, Invitation, Seat
from annotation.seat_plan import arrange_seats
from studies import audit, bulk
from studies.labels import note_edit
from studies.locks import lock_study
from studies.models import Comment, Label, Rater
from studies.plurals import format_count
from studies.raters import pseudonym


def _lock(rater: Rater) -> Annotator | None:
    lock_study(rater.study_id)
    annotator = Annotator.objects.select_for_update(no_key=True).filter(pk=rater.pk).first()
    rater.refresh_from_db()
    return annotator


@transaction.atomic
def exclude(raters: list[Rater]) -> int:
    """Nothing is deleted. They get no more work, and their seats, whose number this returns, go
    to others."""
    released = 0
    for rater in raters:
        _lock(rater)
        rater.excluded = True
        rater.save(update_fields=["excluded"])
        audit.record(rater.study, "excluded an annotator", rater.name)
        released += seats.release(Seat.objects.filter(annotator=rater.pk))
    if released:
        # The target may have been lowered since they sat there.
        arrange_seats(Invitation.objects.get(study=raters[0].study_id), random.Random())
    return released


@transaction.atomic
def include(rater: Rater) -> int:
    """Returns the number of items that have been refilled meanwhile. There their labels become
    surplus, so that no item passes its target."""
    annotator = _lock(rater)
    if not rater.excluded:
        return 0
    rater.excluded = False
    rater.save(update_fields=["excluded"])
    audit.record(rater.study, "let an annotator back in", rater.name)
    note_edit(rater.study_id)
    if annotator is None:
        return 0
    return votes.restore_votes(annotator)


def describe_inclusion(rater: Rater, refilled_count: int) -> str:
    """The outcome of `include`, which returned `refilled_count`, for the user."""
    if not refilled_count:
        return "The exclusion is undone, and their labels count again."
    counted = Label.objects.counted(rater.study).filter(rater=rater)
    counted_count = counted.values("item").distinct().count()
    refilled = format_count(refilled_count, "item")
    if not counted_count:
        return (
            "The exclusion is undone, but none of their labels counts: others have since filled "
            f"their seats on {refilled}. The labels are kept as surplus."
        )
    return (
        f"The exclusion is undone. Their labels count on {format_count(counted_count, 'item')}, "
        f"and are kept as surplus on {refilled} that others have since filled."
    )


@transaction.atomic
def erase(rater: Rater, with_labels: bool) -> None:
    _lock(rater)
    if with_labels:
        exclude([rater])
    erased = pseudonym("erased")
    own = audit.entries(rater.study).filter(subject=rater.name, action__contains="an annotator")
    own.update(subject=erased)
    audit.record(rater.study, "erased an annotator" + " and their labels" * with_labels, erased)
    transaction.on_commit(cache.clear)
    if with_labels:
        bulk.delete(Comment.objects.filter(label__rater=rater))
        bulk.delete(rater.labels.all())
        rater.delete()
        return
    forget_identity(rater.pk)
    Annotator.objects.filter(pk=rater.pk).update(personal_code="")
    # A blank username would lift the check of that account's role.
    Annotator.objects.filter(pk=rater.pk).exclude(username="").update(username=erased)
    rater.identity, rater.name = "", erased
    rater.save(update_fields=["identity", "name"])
