"""Annotators who are members of the study's team, and may label only while they are editors."""

from django.db import transaction

from annotation.joining import personal_links
from annotation.models import Annotator, Invitation
from studies.access import get_role
from studies.errors import Refusal
from studies.models import Role, User


def is_editor(username: str, study_id: int) -> bool:
    user = User.objects.filter(username=username).first()
    role = get_role(user, study_id) if user else None
    return role is not None and role >= Role.EDITOR


@transaction.atomic
def get_member_annotator(
    invitation: Invitation, username: str, quota: int | None = None
) -> Annotator:
    """The annotator of the account `username`, created with `quota` on first use."""
    if not is_editor(username, invitation.pk):
        raise Refusal(f"{username} is not an editor of this study. Give them that role first.")
    (annotator,) = personal_links(invitation, [username], quota)
    annotator.username = username
    annotator.save(update_fields=["username"])
    return annotator
