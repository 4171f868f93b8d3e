"""The signed cookie by which a browser is recognised as an annotator."""

from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote, unquote

from django.conf import settings
from django.http import HttpRequest, HttpResponse

_NAME = "jurybox_annotator"
_MAX_AGE_SECONDS = 365 * 24 * 3600


class State(StrEnum):
    NORMAL = ""
    # Declined on an open link before giving an identifier.
    DECLINED = "declined"
    # Came with another submission than the one under which the annotator's work ended.
    REPEAT = "repeat"
    # Typed the identifier of an annotator whose work had already ended.
    ENDED_ELSEWHERE = "elsewhere"


class Session(NamedTuple):
    annotator_id: int
    # Tells this browser from another that came with the same worker id or identifier.
    browser_id: int
    state: State = State.NORMAL
    # As typed in this browser, so the page never reveals what another browser typed.
    identifier: str = ""


class SessionCookie:
    """The cookie for `request.path`. A path that includes `annotator_id` has its own name, since
    browsers also send it the cookie of the parent path."""

    def __init__(self, request: HttpRequest, code: str, annotator_id: int | None) -> None:
        self._request, self._salt = request, code
        self._name = _NAME if annotator_id is None else f"{_NAME}_{annotator_id}"

    def read(self) -> Session | None:
        value = self._request.get_signed_cookie(self._name, "", salt=self._salt)
        if not value:
            return None
        annotator_id, browser_id, state, identifier = [*value.split(".", 3), "", ""][:4]
        return Session(int(annotator_id), int(browser_id), State(state), unquote(identifier))

    def write(self, response: HttpResponse, session: Session) -> HttpResponse:
        response.set_signed_cookie(
            self._name,
            ".".join(quote(str(value), safe="") for value in session),
            salt=self._salt,
            max_age=_MAX_AGE_SECONDS,
            path=self._request.path,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response

    def delete(self, response: HttpResponse) -> HttpResponse:
        response.delete_cookie(self._name, path=self._request.path, samesite="Lax")
        return response
