"""Teams, accounts and tokens over REST."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework import serializers as s

from studies import accounts, administration, audit, teams
from studies.api.base import STUDY, Call, Routes
from studies.errors import Refusal
from studies.models import AuditEntry, Membership, Role, User
from studies.schemas import ListedChoiceField, Strict

route = Routes()


class RoleName(ListedChoiceField):
    def __init__(self) -> None:
        super().__init__(Role.labels)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return str(Role(value).label)


class WithRole(Strict):
    role = RoleName()


class Member(WithRole):
    id = s.IntegerField()
    user = s.CharField(source="user.username")


class StoredTeamLink(WithRole):
    id = s.IntegerField()
    expires = s.DateTimeField()


class Link(s.Serializer):
    url = s.CharField(help_text="It works once, and cannot be shown again.")


class Code(Strict):
    code = s.CharField(help_text="The last part of the link's address.")


class NewToken(Strict):
    name = s.CharField(max_length=200, allow_blank=True, required=False)
    read_only = s.BooleanField(required=False)  # type: ignore[assignment]


class Token(NewToken):
    id = s.IntegerField()
    created = s.DateTimeField()
    secret = s.CharField(required=False, help_text="Given only when the token is made.")


class NewUser(Strict):
    username = s.CharField(max_length=150)


class Account(NewUser):
    id = s.IntegerField()
    administrator = s.BooleanField(source="is_superuser")
    active = s.BooleanField(source="is_active", help_text="False for a disabled account.")


class AccountChange(Strict):
    administrator = s.BooleanField(required=False)
    active = s.BooleanField(required=False, help_text="False disables the account.")


class NewPassword(Strict):
    password = s.CharField(max_length=1000, trim_whitespace=False)
    current = s.CharField(
        max_length=1000, trim_whitespace=False, default="", help_text="If there is one."
    )


@route("get", STUDY + "members/", returns=[Member])
def list_members(call: Call) -> Any:
    """A study's team"""
    return call.study.memberships.select_related("user").order_by("id")


@route("put", STUDY + "members/<int:id>/", needs=Role.OWNER, body=WithRole, returns=Member)
def set_role(call: Call, id: int) -> Membership:
    """Change a member's role"""
    member = get_object_or_404(call.study.memberships, pk=id)
    teams.set_role(member, call.body["role"])
    return member


@route("delete", STUDY + "members/<int:id>/", needs=Role.OWNER)
def remove_member(call: Call, id: int) -> None:
    """Remove a member"""
    teams.set_role(get_object_or_404(call.study.memberships, pk=id), None)


@route("get", STUDY + "team-links/", needs=Role.OWNER, returns=[StoredTeamLink])
def list_team_links(call: Call) -> Any:
    """The links that have not been used yet"""
    return teams.open_links().filter(study=call.study)


@route("post", STUDY + "team-links/", needs=Role.OWNER, body=WithRole, returns=Link, status=201)
def make_team_link(call: Call) -> dict[str, str]:
    """Make a link by which one colleague joins"""
    return {"url": teams.make_team_link(call.study, call.body["role"], call.user)[1]}


@route("delete", STUDY + "team-links/<int:id>/", needs=Role.OWNER)
def withdraw_team_link(call: Call, id: int) -> None:
    """Withdraw a link"""
    get_object_or_404(call.study.team_links, pk=id).delete()


@route("post", "me/teams/", body=Code)
def join_team(call: Call) -> None:
    """Join a study's team with a link's code"""
    link = teams.find_team_link(call.body["code"])
    if link is None:
        raise Refusal("This link has been used, withdrawn or has expired.")
    teams.join_team(link, call.user)


@route("get", "me/", returns=Account)
def read_account(call: Call) -> User:
    """Whose token this is"""
    return call.user


@route("put", "me/password/", body=NewPassword)
def set_password(call: Call) -> None:
    """Set your password"""
    accounts.set_password(call.user, **call.body)


@route("get", "me/tokens/", returns=[Token])
def list_tokens(call: Call) -> Any:
    """Your tokens"""
    return call.user.tokens.order_by("id")


@route("post", "me/tokens/", body=NewToken, returns=Token, status=201)
def make_token(call: Call) -> dict[str, Any]:
    """Make a token"""
    token, secret = accounts.make_token(call.user, **call.body)
    return vars(token) | {"secret": secret}


@route("delete", "me/tokens/<int:id>/")
def revoke_token(call: Call, id: int) -> None:
    """Revoke a token"""
    get_object_or_404(call.user.tokens, pk=id).delete()


@route("get", "users/", administrator=True, returns=[Account])
def list_users(call: Call) -> Any:
    """Everyone who has an account"""
    return User.objects.order_by("id")


@route("post", "users/", administrator=True, body=NewUser, returns=Account, status=201)
def create_user(call: Call) -> User:
    """Make an account"""
    return accounts.create_user(call.body["username"])


@route("patch", "users/<int:id>/", administrator=True, body=AccountChange, returns=Account)
def change_user(call: Call, id: int) -> User:
    """Disable or enable an account, or appoint or demote an administrator

    The only enabled administrator cannot be disabled or demoted."""
    user = get_object_or_404(User, pk=id)
    return administration.update_account(user, changed_by=call.user, **call.body)


@route("post", "users/<int:id>/sign-in-links/", administrator=True, returns=Link, status=201)
def make_sign_in_link(call: Call, id: int) -> dict[str, str]:
    """Make a link that signs someone in, and lets them set a new password"""
    return {"url": accounts.make_sign_in_link(get_object_or_404(User, pk=id), call.user)}


class Audited(s.Serializer):
    id = s.IntegerField()
    at = s.DateTimeField()
    actor = s.CharField()
    action = s.CharField()
    subject = s.CharField()


class AuditQuery(s.Serializer):
    after = s.IntegerField(min_value=0, max_value=2**62, default=0, help_text="An entry's id.")


@route("get", STUDY + "audit/", needs=Role.OWNER, query=AuditQuery, returns=[Audited])
def read_audit_log(call: Call) -> Any:
    """Exclusions, exports of identities, role changes and deletions, 1,000 at a time"""
    return _get_audit_page(audit.entries(call.study), call.query["after"])


@route("get", "audit/", administrator=True, query=AuditQuery, returns=[Audited])
def read_installation_audit_log(call: Call) -> Any:
    """Changes that belong to no study, such as those to accounts, 1,000 at a time"""
    return _get_audit_page(audit.get_installation_entries(), call.query["after"])


def _get_audit_page(entries: QuerySet[AuditEntry], after_id: int) -> QuerySet[AuditEntry]:
    return entries.filter(id__gt=after_id).reverse()[:1000]
