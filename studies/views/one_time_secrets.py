"""Showing a new token or link once, on the page that a POST redirects to.

The redirect keeps a reload from making a second one. In between, the browser holds the secret
encrypted and the session holds the key, so neither a cookie file nor the database has it in clear.
"""

import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

_COOKIE_NAME = "jurybox_secret"
_MAX_AGE_SECONDS = 300


def _get_session_key(request: HttpRequest) -> str:
    return f"secret_key:{request.path}"


def redirect_with_secret(request: HttpRequest, **context: str) -> HttpResponse:
    """Redirect to the same page, where `pop_secret` returns `context` once."""
    key = Fernet.generate_key()
    request.session[_get_session_key(request)] = key.decode()
    response = redirect(request.path)
    response.set_cookie(
        _COOKIE_NAME,
        Fernet(key).encrypt(json.dumps(context).encode()).decode(),
        max_age=_MAX_AGE_SECONDS,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def pop_secret(request: HttpRequest) -> dict[str, Any]:
    """Return the context given to `redirect_with_secret`, or {} if it has been shown."""
    key = request.session.pop(_get_session_key(request), None)
    if key is None:
        return {}
    try:
        return json.loads(Fernet(key).decrypt(request.COOKIES.get(_COOKIE_NAME, "").encode()))
    except InvalidToken:
        return {}
