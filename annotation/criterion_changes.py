"""Signal receivers that keep a running study consistent when its criteria change."""

from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from annotation import seats, votes
from annotation.desk import Desk
from annotation.invitations import follow_study
from annotation.models import Annotator, Invitation, Turn
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Criterion, Item, Study
from studies.plurals import format_count
from studies.signals import work_can_wait


def reopen_seats(study: Study, **signal: Any) -> None:
    """Release the seats of votes that lack a current criterion. Runs before `follow_study`."""
    if work_can_wait.get() or not Annotator.objects.filter(invitation=study.pk).exists():
        return
    votes.supersede_incomplete_votes(study.pk)
    if connection.vendor == "postgresql":
        transaction.on_commit(partial(_reopen_after_concurrent_requests, study), robust=True)


def _reopen_after_concurrent_requests(study: Study) -> None:
    """A request that began before the commit may still fill a seat under the old criteria."""
    with transaction.atomic():
        annotators = Annotator.objects.filter(invitation=study.pk).order_by("pk")
        list(annotators.select_for_update(no_key=True).values_list("pk"))
    with transaction.atomic():
        lock_study(study.pk)
        if votes.supersede_incomplete_votes(study.pk):
            follow_study(study)


def check_qualification(study: Study, **signal: Any) -> None:
    """Refuse an edit that would admit people to an open study without the full qualification."""
    invitation = Invitation.objects.filter(study=study, is_open=True, qualifying__gt=0).first()
    if invitation is None:
        return
    check_count = len(Desk(invitation).with_purpose(Item.Purpose.CHECK))
    if check_count < invitation.qualifying:
        raise Refusal(
            f"The qualification needs {format_count(invitation.qualifying, 'check item')} with "
            f"known answers, and this change would leave {check_count}. Pause the study, make the "
            "change, and give the known answers again under Data."
        )


def has_open_turns(criterion: Criterion, **signal: Any) -> bool:
    """Whether an annotator's page may be showing `criterion`, so that an answer can still come."""
    turns = Turn.objects.filter(
        annotator__invitation=criterion.study_id,
        outcome=Turn.Outcome.OPEN,
        item__b__isnull=not criterion.compares,
    )
    tasks = list(criterion.tasks.all())
    return (turns.filter(item__task__in=tasks) if tasks else turns).exists()


def list_warnings(study: Study, **signal: Any) -> list[str]:
    """What earlier changes to the criteria have left to do, as sentences for the Criteria page."""
    invitation = Invitation.objects.filter(study=study).first()
    if invitation is None:
        return []
    warnings = []
    superseded = Turn.objects.filter(item=OuterRef("item"), superseded_at__gt=0)
    if seat_count := study.seats.filter(Exists(superseded)).exclude(state=seats.FILLED).count():
        warnings.append(
            "Items that people answered before the questions changed are handed out again. "
            f"They still need {format_count(seat_count, 'answer')}."
        )
    unused = study.items.filter(purpose__in=[Item.Purpose.PRACTICE, Item.Purpose.CHECK])
    if item_count := unused.exclude(pk__in=list(Desk(invitation).known)).count():
        warnings.append(
            f"Annotators do not see {format_count(item_count, 'practice or check item')} with no "
            "known answer to a current question. Known answers are given under Data."
        )
    return warnings
