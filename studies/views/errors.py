"""Telling a visitor what went wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import BadRequest, DisallowedHost, RequestDataTooBig
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from studies.errors import Refusal
from studies.views.error_links import get_error_links, is_annotator_request


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal above the form, and carry on after the block."""
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))


def explain(request: HttpRequest, status: int, title: str, detail: object) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": str(detail)}, status=status)
    context = {"title": title, "detail": detail, "links": get_error_links(request, status)}
    if is_annotator_request(request) and status != 403:
        context["advice"] = _("If this goes on, tell whoever invited you to the study.")
    # Without the request, since its context processors would query the database.
    return HttpResponse(render_to_string("error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = {
        BadRequest: str(exception),
        DisallowedHost: "Jurybox does not know itself by this address. Set JURYBOX_URL to it.",
        RequestDataTooBig: "The request is too large.",
    }.get(type(exception), "The request is malformed.")
    return explain(request, 400, "That request makes no sense to Jurybox", detail)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return explain(request, 403, "You may not do that", exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    said = exception.args[0] if exception.args else None
    ours = isinstance(said, str) and "matches the given query" not in said
    return explain(
        request,
        404,
        "Nothing is here",
        said if ours else "The link is incomplete, or what it led to has been deleted.",
    )


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    detail = "Go back, reload the page and send it again. Jurybox needs cookies to be allowed."
    return explain(request, 403, "That form could not be verified", detail)


def method_not_allowed(request: HttpRequest) -> HttpResponse:
    detail = f"This address does not take a {request.method} request."
    if request.method == "GET":
        detail = "This address belongs to a button on another page. Press that button instead."
    return explain(request, 405, "That cannot be done here", detail)


def server_error(request: HttpRequest) -> HttpResponse:
    detail = "What you had already saved is safe. Try again in a moment."
    if not is_annotator_request(request):
        detail += " The server’s log has the cause."
    return explain(request, 500, "Something went wrong on our side", detail)
