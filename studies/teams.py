"""Who belongs to a study, and the links by which colleagues join."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from studies import audit
from studies.accounts import create_user, digest, public_url
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Membership, Role, Study, TeamLink, User

LINK_LIFE = timedelta(days=7)


def make_team_link(study: Study, role: int, made_by: User) -> tuple[TeamLink, str]:
    """The stored link and its address, which cannot be shown again."""
    code = secrets.token_urlsafe(24)
    link = study.team_links.create(
        role=role, digest=digest(code), made_by=made_by, expires=timezone.now() + LINK_LIFE
    )
    return link, public_url("join-team", code)


def open_links() -> QuerySet[TeamLink]:
    return TeamLink.objects.filter(expires__gt=timezone.now(), made_by__is_active=True).order_by(
        "id"
    )


def find_team_link(code: str) -> TeamLink | None:
    return open_links().select_related("study").filter(digest=digest(code)).first()


@transaction.atomic
def join_team(link: TeamLink, user: User) -> None:
    """A link never lowers a role."""
    if not TeamLink.objects.filter(pk=link.pk).delete()[0]:
        raise Refusal("Someone else has just used this link.")
    member, _ = link.study.memberships.get_or_create(user=user, defaults={"role": link.role})
    member.role = max(member.role, link.role)
    member.save()
    audit.actor.set(user.username)
    audit.record(
        link.study, f"joined as {Role(member.role).label}", f"by a link from {link.made_by}"
    )


@transaction.atomic
def join_as_new_user(link: TeamLink, name: str, password: str) -> User:
    user = create_user(name, password)
    join_team(link, user)
    return user


@transaction.atomic
def set_role(member: Membership, role: int | None) -> None:
    """A role of None removes the member."""
    study = lock_study(member.study_id)
    if role != Role.OWNER:
        owners = study.memberships.filter(role=Role.OWNER)
        other_owners = owners.filter(user__is_active=True).exclude(pk=member.pk)
        if owners.filter(pk=member.pk).exists() and not other_owners.exists():
            raise Refusal("A study needs an owner. Make someone else one first.")
        # Otherwise they could let themselves back in.
        study.team_links.filter(made_by=member.user_id).delete()
    done = "removed a member" if role is None else f"gave the role of {Role(role).label}"
    audit.record(study, done, member.user.username)
    if role is None:
        member.delete()
    else:
        member.role = role
        member.save(update_fields=["role"])
