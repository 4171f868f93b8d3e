"""Deciding which annotator a request to the invitation's link belongs to."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from annotation import devices, flow, joining, platforms, submissions
from annotation.desk import desk_at
from annotation.models import Annotator, Invitation
from annotation.views.cookies import Session, SessionCookie, State
from annotation.views.screens import stage_page
from annotation.visits import Visit
from studies.errors import Refusal
from studies.models import Rater
from studies.views.errors import explain

Visitor = tuple[int, int]  # the annotator's id, and their browser's
type Serve = Callable[[HttpRequest, Visitor], HttpResponse]
Ending = Annotator.Ending


def admit(request: HttpRequest, code: str, annotator_id: int | None, serve: Serve) -> HttpResponse:
    """Call `serve` for the request's annotator, or respond with a page that establishes one.

    `annotator_id` is in the path of a browser's second and later personal links only."""
    cookie = SessionCookie(request, code, annotator_id)
    session = cookie.read()
    changes_identity = request.GET.keys() - {"undo"} or request.POST.keys() & {
        "identifier",
        "reconsider",
    }
    if session and session.state != State.REPEAT and not changes_identity:
        # The path of every answer, which must make no query of its own.
        with suppress(Annotator.DoesNotExist):
            return _serve_session(request, session, serve)
    invitation = get_object_or_404(Invitation, code=code)
    admission = _Admission(request, invitation, cookie, session, serve)
    return admission.respond(has_own_path=annotator_id is not None)


def _serve_session(request: HttpRequest, session: Session, serve: Serve) -> HttpResponse:
    request.annotator_session = session  # type: ignore[attr-defined]
    return serve(request, (session.annotator_id, session.browser_id))


def get_page_context(request: HttpRequest, visit: Visit) -> dict[str, Any]:
    """Withholds the ending's code from a browser that only typed a finished person's identifier."""
    session: Session = request.annotator_session  # type: ignore[attr-defined]
    invitation = visit.desk.invitation
    if session.state != State.ENDED_ELSEWHERE or visit.annotator.last_browser == visit.browser:
        return {}
    codes = {Ending.FINISHED: invitation.completed, Ending.SCREENED_OUT: invitation.screened_out}
    if not any(code and visit.annotator.ending == ending for ending, code in codes.items()):
        return {}
    return {"way_back": None, "is_code_withheld": True}


class _Admission:
    """A request that a cookie alone does not settle."""

    def __init__(
        self,
        request: HttpRequest,
        invitation: Invitation,
        cookie: SessionCookie,
        session: Session | None,
        serve: Serve,
    ) -> None:
        self.request, self.invitation, self.cookie, self.serve = request, invitation, cookie, serve
        annotators = invitation.annotators.select_related("rater")
        # The annotator that the cookie names, unless they have been erased.
        self.current = annotators.filter(pk=session.annotator_id).first() if session else None
        self.session = session if self.current else None

    def respond(self, has_own_path: bool) -> HttpResponse:
        request, invitation = self.request, self.invitation
        if "person" in request.GET:
            return self._admit_personal_link(has_own_path)
        if has_own_path:
            return self._resume() or self._refuse_without_link()
        if invitation.on_platform:
            names_worker = platforms.id_parameter(invitation) in request.GET
            return (None if names_worker else self._resume()) or self._admit_worker()
        if invitation.entry == Invitation.Entry.PERSONAL:
            return self._resume() or self._refuse_without_link()
        if invitation.asks_identifier:
            if "switch" in request.GET:
                return self._welcome()
            if "identifier" in request.POST:
                self._withdraw_decline()
                return self._welcome()
            if "reconsider" in request.POST and self._withdraw_decline():
                return self.cookie.delete(redirect(request.path))
        return self._resume() or self._welcome()

    def _resume(self) -> HttpResponse | None:
        if self.session is None:
            return None
        if self.session.state == State.REPEAT:
            return self._render_repeat()
        return _serve_session(self.request, self.session, self.serve)

    def _create_session(
        self, annotator: Annotator, state: State = State.NORMAL, identifier: str = ""
    ) -> Session:
        """The browser keeps its id if its annotator is the same, and so may still undo."""
        if state != State.DECLINED:
            devices.record_device(self.request, annotator)
        if self.session and self.current == annotator:
            return Session(annotator.pk, self.session.browser_id, state, identifier)
        return Session(annotator.pk, secrets.randbits(62), state, identifier)

    def _redirect_with_cookie(self, session: Session) -> HttpResponse:
        """To the path without its query, so that the id does not stay in the address bar."""
        return self.cookie.write(redirect(self.request.path), session)

    # Personal links

    def _admit_personal_link(self, has_own_path: bool) -> HttpResponse:
        personal_code = self.request.GET["person"].replace("\0", "")
        people = self.invitation.annotators.exclude(personal_code="")
        annotator = people.filter(personal_code=personal_code).first()
        if annotator is None:
            return self._refuse_without_link()
        own_path = reverse("annotate", args=[self.invitation.code, annotator.pk])
        # Replacing another annotator's cookie would hand their open tabs to this annotator.
        is_path_taken = self.current is not None and self.current != annotator
        if self.request.path != own_path and (is_path_taken or has_own_path):
            return redirect(f"{own_path}?{urlencode({'person': personal_code})}")
        return self._redirect_with_cookie(self._create_session(annotator))

    def _refuse_without_link(self) -> HttpResponse:
        title = _("This study needs a personal link")
        return explain(self.request, 403, title, _("Ask whoever invited you for yours."))

    # Crowd platforms

    def _admit_worker(self) -> HttpResponse:
        invitation, query = self.invitation, self.request.GET.dict()
        arrival = platforms.parse_arrival(invitation, query)
        # A signed link lives two minutes, and the back button may lead to it long after.
        is_verified = (
            self.current is not None
            and arrival.identity == self.current.rater.identity != ""
            and self.current.submissions.filter(external_id=arrival.submission).exists()
        )
        try:
            arrival = arrival if is_verified else platforms.arrival(invitation, query)
            annotator = joining.join(invitation, arrival)
        except Refusal as refusal:
            context = {
                "refusal": refusal,
                "platform": invitation.get_entry_display(),
                "parameter": None if invitation.signed else platforms.id_parameter(invitation),
            }
            return render(self.request, "annotation/identify.html", context, status=403)
        state = State.REPEAT if submissions.is_repeat(annotator, arrival) else State.NORMAL
        return self._redirect_with_cookie(self._create_session(annotator, state))

    def _render_repeat(self) -> HttpResponse:
        invitation = self.invitation
        context = {
            "platform": invitation.get_entry_display(),
            "way_back": platforms.way_back(invitation, invitation.no_work),
        }
        return render(self.request, "annotation/repeat.html", context)

    # Open links

    def _welcome(self) -> HttpResponse:
        request, invitation = self.request, self.invitation
        if "turn" in request.POST:
            return self._render_welcome(403, unrecognised=True)
        # Joining takes a POST, so that a chat app's link preview does not become an annotator.
        if request.method != "POST" or not invitation.is_open:
            return self._render_welcome()
        try:
            session = self._join_open_link()
        except joining.TooManyJoins as refusal:
            return explain(request, 429, _("One moment"), refusal)
        except Refusal as refusal:
            return self._render_welcome(400, identifier_error=str(refusal))
        return self.cookie.write(_serve_session(request, session, self.serve), session)

    def _join_open_link(self) -> Session:
        invitation, form = self.invitation, self.request.POST
        if "decline" in form and invitation.consent.strip():
            annotator = joining.join(invitation)
            # Set here, since without it this annotator could work without an identifier.
            invitation.annotators.filter(pk=annotator.pk).update(ending=Ending.DECLINED)
            return self._create_session(annotator, State.DECLINED)
        if not invitation.asks_identifier:
            return self._create_session(joining.join(invitation))
        typed = form.get("identifier", "")
        annotator = joining.join_with_identifier(invitation, typed)
        if self.session and self.current == annotator:
            state = self.session.state
        elif annotator.ending in (Ending.FINISHED, Ending.SCREENED_OUT):
            state = State.ENDED_ELSEWHERE
        else:
            state = State.NORMAL
        return self._create_session(annotator, state, joining.clean_text(typed))

    def _withdraw_decline(self) -> bool:
        """Whether the cookie's annotator had declined. They start again, with an identifier."""
        annotator = self.current
        if annotator is None or annotator.ending != Ending.DECLINED or annotator.personal_code:
            return False
        if not annotator.turns.exists():
            Rater.objects.filter(pk=annotator.pk).delete()
        return True

    def _render_welcome(self, status: int = 200, **context: Any) -> HttpResponse:
        invitation = self.invitation
        desk = desk_at(invitation.pk, invitation.revision)
        context |= {"quota": invitation.quota, "asks_identifier": invitation.asks_identifier}
        return stage_page(self.request, desk, flow.first_stage(desk), status, **context)
