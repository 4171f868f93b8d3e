"""Requests that cannot be served, whatever they ask: a wrong size or method, or no storage."""

import logging
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.utils.deprecation import MiddlewareMixin

from studies.errors import Busy, is_disk_full
from studies.formats import limits
from studies.views.errors import explain, method_not_allowed

logger = logging.getLogger(__name__)


def takes_files[View: Callable[..., Any]](view: View) -> View:
    view.takes_files = True  # type: ignore[attr-defined]
    return view


class BodyLimit(MiddlewareMixin):
    """Django's own limit leaves files out, and its CSRF check would store a stranger's first."""

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        length = request.META.get("CONTENT_LENGTH") or "0"
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        # An API view checks its token before it reads the body.
        if getattr(view, "takes_files", False) and (
            getattr(view, "csrf_exempt", False) or request.user.is_authenticated
        ):
            limit = limits.FILE_BYTES
        if str(length).isdecimal() and int(length) > limit:
            return explain(
                request, 413, "That is too large", f"The limit here is {limits.size(limit)}."
            )
        return None


class MethodNotAllowedPage(MiddlewareMixin):
    """Django's `require_http_methods` answers with an empty body, and has no handler setting."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if isinstance(response, HttpResponseNotAllowed):
            page = method_not_allowed(request)
            response.content, response["Content-Type"] = page.content, page["Content-Type"]
        return response


def _importing(request: HttpRequest, busy: Busy) -> HttpResponse:
    title = "An import is being stored"
    if request.method != "GET":
        return explain(request, 503, title, busy)
    # Not a 5xx, or each reload would be logged as an error.
    response = explain(request, 409, title, "This page opens by itself when the import ends.")
    response.headers["Refresh"] = "1"
    return response


class StorageFaults(MiddlewareMixin):
    """The annotator's page sends its answer again after any 5xx, so nothing is lost to these."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Busy):
            return _importing(request, error)
        if is_disk_full(error):
            detail = "Nothing of this was saved, and all that was saved before is safe."
            return explain(request, 507, "The server’s disk is full", f"The disk is full. {detail}")
        if isinstance(error, OperationalError):
            logger.error("The database cannot be used: %s", error)
            detail = "The database does not answer just now. Try again in a moment."
            return explain(request, 503, "One moment", detail)
        return None
