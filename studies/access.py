"""The one door to a study. Missing and not yours look the same from outside."""

from collections.abc import Callable
from functools import wraps
from math import inf
from threading import BoundedSemaphore
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase

from studies import audit
from studies.errors import Busy, Refusal
from studies.locks import PATIENCE_SECONDS, wait_for_import
from studies.models import PendingImport, Role, Study, User

View = Callable[..., HttpResponseBase]
# Most of a process's threads stay free for annotators.
_waiting_room = BoundedSemaphore(4)


class StudyRequest(HttpRequest):
    """A request that has passed `study_page`."""

    user: User
    role: Role
    may_edit: bool


def visible_studies(user: User) -> QuerySet[Study]:
    return (
        Study.objects.all() if user.is_superuser else Study.objects.filter(memberships__user=user)
    )


def get_role(user: User, study_id: int) -> Role | None:
    """Return the role that `user` has now, or None for a non-member or a disabled account."""
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.OWNER
    membership = user.memberships.filter(study=study_id).first()
    return Role(membership.role) if membership else None


def access_study(
    user: User, slug: str, needs: Role = Role.VIEWER, patience: float | None = PATIENCE_SECONDS
) -> tuple[Study, Role]:
    """It waits so long for an import that is half stored. None is for asking how that stands."""
    study = visible_studies(user).filter(slug=slug).first()
    role = get_role(user, study.pk) if study else None
    if study is None or role is None:
        raise Http404("There is no such study, or it is not shared with you.")
    require(role, needs)
    audit.actor.set(user.username)
    if patience is not None and _had_to_wait(study, patience):
        return access_study(user, slug, needs, None)
    return study, role


def _had_to_wait(study: Study, patience: float) -> bool:
    """If so, the study may have changed, or gone with the import that made it."""
    if not PendingImport.objects.filter(study=study).exists():
        return False
    if not _waiting_room.acquire(blocking=False):
        raise Busy
    try:
        wait_for_import(study.pk, patience)
    finally:
        _waiting_room.release()
    return True


def require(role: Role, needs: Role) -> None:
    if role < needs:
        raise PermissionDenied(f"This needs the role of {needs.label}; yours is {role.label}.")


def require_administrator(user: User) -> None:
    if not user.is_superuser:
        raise PermissionDenied("This is for administrators.")
    audit.actor.set(user.username)


def operator_study(slug: str) -> Study:
    """For commands: whoever can run one already holds the database."""
    named = Study.objects.filter(slug=slug)
    if (study := named.first()) and _had_to_wait(study, inf):
        study = named.first()
    if study:
        return study
    known = ", ".join(Study.objects.order_by("slug").values_list("slug", flat=True)[:20])
    hint = f"The studies are: {known}." if known else "Make one with `jurybox import`."
    raise Refusal(f"There is no study called {slug!r}. {hint}")


def study_page(
    read: Role = Role.VIEWER, write: Role = Role.EDITOR, during_import: bool = False
) -> Callable[[View], View]:
    """Hand a view the study that its URL names, if the user's role allows this request."""

    def decorate(view: View) -> View:
        @login_required
        @wraps(view)
        def guarded(request: StudyRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            needs, patience = max(read, write), PATIENCE_SECONDS
            if request.method in ("GET", "HEAD"):
                # The page that says why reloads itself. A form would be lost to it.
                needs, patience = read, 1
            study, request.role = access_study(
                request.user, slug, needs, None if during_import else patience
            )
            request.may_edit = request.role >= Role.EDITOR
            return view(request, study, **kwargs)

        return guarded

    return decorate
