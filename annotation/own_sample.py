"""A researcher's own way through the study's random sample, with blind repeats."""

from django.db import transaction
from django.db.models import QuerySet

from annotation import invitations, seats
from annotation.members import get_member_annotator
from annotation.models import Annotator, Seat, Turn
from annotation.visits import Visit
from studies.criteria import active_criteria, asked_of
from studies.models import Criterion, Item, Study

# So many give a person a ceiling of their own.
MOST_REPEATS = 20


def repeats_with(items: int) -> int:
    return min(items // 4, MOST_REPEATS)


@transaction.atomic
def enrol(study: Study, name: str) -> Annotator:
    """Give this person all that has been drawn and that they have not seen."""
    invitation = invitations.invitation_of(study)
    if invitation._state.adding:
        invitation = invitations.set_invitation(study)
    person = get_member_annotator(invitation, name)
    person = Annotator.objects.select_for_update(no_key=True).get(pk=person.pk)
    if not person.on_sample:
        seats.release(Seat.objects.filter(annotator=person, state=seats.HELD))
        person.on_sample, person.current = True, 0
    person.quota = person.answered + unseen(person, active_criteria(study.pk)).count()
    person.save(update_fields=["on_sample", "current", "quota"])
    return person


def unseen(person: Annotator, criteria: list[Criterion]) -> QuerySet[Item]:
    """In random order within each draw, so that a sample left half done is still a random one."""
    seen = person.turns.filter(kind__in=Turn.VOTES, superseded_at=0).exclude(
        kind=Turn.Kind.SAMPLE, outcome=Turn.Outcome.OPEN
    )
    drawn = Item.objects.filter(asked_of(criteria), drawn__sample__study=person.invitation_id)
    return drawn.exclude(id__in=seen.values("item")).order_by("drawn__sample", "digest")


def repeat_is_due(visit: Visit) -> bool:
    """They are spread over the second half, when the first showing has faded."""
    half, answered = visit.quota // 2, visit.annotator.answered
    due = repeats_with(visit.quota) * min((answered - half + 1) / max(visit.quota - half, 1), 1)
    return visit.annotator.turns.filter(kind=Turn.Kind.REPEAT).count() + 1 <= due
