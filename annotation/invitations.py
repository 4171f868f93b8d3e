"""Opening a study to annotators, and changing how it is run."""

import random
from typing import Any

from django.db import transaction

from annotation import platforms
from annotation.desk import Desk
from annotation.models import Invitation, new_revision
from annotation.seat_plan import arrange_seats
from studies.criteria import ensure_criteria
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Item, Study
from studies.plurals import format_count

MAX_PER_ITEM = 100


def invitation_of(study: Study) -> Invitation:
    """The stored one, or else the defaults."""
    return Invitation.objects.filter(study=study).first() or Invitation(study=study)


@transaction.atomic
def set_invitation(study: Study, seed: int | None = None, **values: Any) -> Invitation:
    """Settings that are not given stay as they are, and so does the link."""
    lock_study(study.pk)
    invitation = invitation_of(study)
    consent = invitation.consent
    for field, value in values.items():
        setattr(invitation, field, value)
    if not 1 <= invitation.per_item <= MAX_PER_ITEM:
        raise Refusal(f"An item can have from 1 to {MAX_PER_ITEM} annotators.")
    if invitation.is_open and study.items.exists():
        ensure_criteria(study)
    platforms.check_settings(invitation)
    _check_qualification(invitation)
    if invitation.consent != consent and invitation.consent.strip():
        invitation.consent_version += 1
        study.consent_texts.create(version=invitation.consent_version, text=invitation.consent)
    invitation.revision = new_revision()
    invitation.save()
    arrange_seats(invitation, random.Random(seed))
    return invitation


def _check_qualification(invitation: Invitation) -> None:
    there = len(Desk(invitation).with_purpose(Item.Purpose.CHECK))
    if invitation.is_open and invitation.qualifying > there:
        raise Refusal(
            f"The qualification needs {format_count(invitation.qualifying, 'check item')} "
            f"with known answers, and the study has {there}."
        )


@transaction.atomic
def invite(
    study: Study, per_item: int | None = None, seed: int | None = None, **values: Any
) -> Invitation:
    """Open a study that has work to give."""
    ensure_criteria(study)
    given = {} if per_item is None else {"per_item": per_item}
    invitation = set_invitation(study, seed, is_open=True, **given, **values)
    if not study.seats.exists():
        raise Refusal("None of this study's criteria applies to any of its items.")
    return invitation


def pause(study: Study) -> None:
    """Hand out no more items. Answers to those already on screen still count."""
    Invitation.objects.filter(study=study).update(is_open=False, revision=new_revision())


def follow_settings(instance: Study, **signal: Any) -> None:
    Invitation.objects.filter(study=instance).update(revision=new_revision())


def follow_study(study: Study, **signal: Any) -> None:
    if invitation := Invitation.objects.filter(study=study).first():
        if invitation.is_open and study.items.exists():
            ensure_criteria(study)
        arrange_seats(invitation, random.Random())
        follow_settings(study)
