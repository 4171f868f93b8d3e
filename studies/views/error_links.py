"""The links out of an error page, for a researcher or for an annotator."""

import re
from contextlib import suppress
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import DatabaseError
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

from studies.access import visible_studies
from studies.models import User

# Also matches a link that a mail program has extended, such as "/annotate/CODE/)."
_ANNOTATOR_PATH = re.compile(r"/annotate(?:$|/(?P<code>[\w-]*)(?P<annotator>/\d+/$)?)", re.ASCII)
_STUDY_PATH = re.compile(r"/studies/(?P<slug>[\w-]+)/", re.ASCII)
_TEMPORARY_STATUSES = {409, 429, 500, 503, 507}


class Link(NamedTuple):
    text: str
    url: str


def is_annotator_request(request: HttpRequest) -> bool:
    return _ANNOTATOR_PATH.match(request.path) is not None


def get_error_links(request: HttpRequest, status: int) -> list[Link]:
    """Return at least one link, the most specific first."""
    try:
        host = request.get_host()
    except DisallowedHost:
        return [Link(_("Open Jurybox at its own address"), _get_canonical_url(request))]
    if match := _ANNOTATOR_PATH.match(request.path):
        return [_get_annotator_link(request, match, status)]
    links = [_get_retry_link(request, host, status), *_get_workspace_links(request, status)]
    return list({link.url: link for link in links if link}.values())


def _get_canonical_url(request: HttpRequest) -> str:
    return settings.JURYBOX_URL + request.get_full_path()


def _get_annotator_link(request: HttpRequest, match: re.Match[str], status: int) -> Link:
    """Annotators have no account, so no page of the workspace is of use to them."""
    is_address_refused = request.method == "GET" and status in (403, 404)
    if not match["code"] or (match["annotator"] and not is_address_refused):
        path = request.path
    else:
        path = f"/annotate/{match['code']}/"
    # The query may hold their personal code or worker id.
    url = f"{path}?{request.GET.urlencode()}" if request.GET else path
    if status in _TEMPORARY_STATUSES:
        return Link(_("Try again"), url)
    if request.method == "GET" and path == request.path:
        return Link(_("Try this link again"), url)
    return Link(_("Back to the study"), url)


def _get_retry_link(request: HttpRequest, host: str, status: int) -> Link | None:
    if request.method not in ("GET", "HEAD"):
        link = Link("Back to the page", request.headers.get("Referer", ""))
    elif status in _TEMPORARY_STATUSES:
        link = Link("Try again", request.get_full_path())
    elif status == 400 and request.GET:
        link = Link("Open the page without its filters", request.path)
    else:
        return None
    return link if url_has_allowed_host_and_scheme(link.url, {host}) else None


def _get_workspace_links(request: HttpRequest, status: int) -> list[Link]:
    all_studies = Link("All studies", reverse("studies"))
    # After a 5xx the database may be the cause, and a query could block until its timeout.
    if status < 500 and hasattr(request, "user"):
        with suppress(DatabaseError):
            if not isinstance(request.user, User):
                return [Link("Sign in", reverse("sign-in"))]
            match = _STUDY_PATH.match(request.path)
            if match and (
                study := visible_studies(request.user).filter(slug=match["slug"]).first()
            ):
                return [Link(f"Overview of {study.name}", study.get_absolute_url()), all_studies]
    return [all_studies]
