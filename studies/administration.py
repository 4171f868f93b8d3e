"""Disabling and enabling accounts, and appointing administrators."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from studies import audit
from studies.accounts import unlock_account
from studies.errors import Refusal
from studies.models import Role, SignInLink, TeamLink, User


@transaction.atomic
def update_account(
    user: User,
    *,
    active: bool | None = None,
    administrator: bool | None = None,
    changed_by: User | None = None,
) -> User:
    """Set the flags that are not None, and return the stored user.

    `changed_by` is None for a command. Raises `Refusal` if no enabled administrator would remain.
    """
    # The row locks serialise two administrators who demote each other at the same time.
    locked_users = list(
        User.objects.filter(Q(pk=user.pk) | Q(is_superuser=True, is_active=True))
        .select_for_update(no_key=True)
        .order_by("pk")
    )
    user = next(candidate for candidate in locked_users if candidate.pk == user.pk)
    was_active, was_administrator = user.is_active, user.is_superuser
    user.is_active = was_active if active is None else active
    user.is_superuser = was_administrator if administrator is None else administrator
    has_administrator = any(other.is_active and other.is_superuser for other in locked_users)
    if was_active and was_administrator and not has_administrator:
        raise Refusal(
            f"{user.username} is the only enabled administrator. Make someone else one first."
        )
    user.save(update_fields=["is_active", "is_superuser"])

    if user.is_superuser and not was_administrator:
        audit.record(None, "made an administrator", user.username)
    elif was_administrator and not user.is_superuser:
        _withdraw_administrator_links(user, is_voluntary=changed_by == user)
        audit.record(None, "demoted an administrator", user.username)
    if user.is_active and not was_active:
        unlock_account(user)
        audit.record(None, "enabled an account", user.username)
    elif was_active and not user.is_active:
        _end_access(user, is_voluntary=changed_by == user)
        audit.record(None, "disabled an account", user.username)
    return user


def describe_account(user: User) -> str:
    """Return a sentence that states the account's present status."""
    if not user.is_active:
        return f"{user.username} is disabled: they are signed out, and their tokens do not work."
    if user.is_superuser:
        return f"{user.username} is enabled, and is an administrator."
    return f"{user.username} is enabled, and is not an administrator."


def _withdraw_administrator_links(user: User, is_voluntary: bool) -> None:
    """Delete the unused links with which `user` could regain an administrator's access."""
    owned_studies = user.memberships.filter(role=Role.OWNER).values("study")
    TeamLink.objects.filter(made_by=user).exclude(study__in=owned_studies).delete()
    # Someone who steps down may have just sent their successor the only way to sign in.
    if not is_voluntary:
        SignInLink.objects.filter(made_by=user).delete()


def _end_access(user: User, is_voluntary: bool) -> None:
    """Delete sessions and unused links, so that enabling the account does not revive them."""
    _withdraw_administrator_links(user, is_voluntary)
    TeamLink.objects.filter(made_by=user).delete()
    SignInLink.objects.filter(user=user).delete()
    session_keys = [
        session.pk
        for session in Session.objects.filter(expire_date__gt=timezone.now()).iterator()
        if session.get_decoded().get(SESSION_KEY) == str(user.pk)
    ]
    Session.objects.filter(pk__in=session_keys).delete()
