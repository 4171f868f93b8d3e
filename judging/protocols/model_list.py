"""Fetching the names of the models that a server offers."""

from typing import Any

lazy import httpx

from judging.protocols import parsed, read_response
from judging.protocols.base import Failure, Protocol, Server, mapping
from judging.protocols.errors import is_error_response
from studies.errors import Refusal
lazy from judging.transport import without_key

_TIMEOUT_SECONDS = 20
_MAX_PAGE_COUNT = 100


def fetch_model_names(protocol: Protocol, server: Server) -> list[str]:
    """Return the sorted names from all pages of the list, or raise `Refusal` with the cause."""
    names: set[str] = set()
    cursor = None
    for _ in range(_MAX_PAGE_COUNT):
        models, next_cursor = _fetch_page(protocol, server, cursor)
        names.update(str(model.get("id") or model.get("name") or "") for model in models)
        if next_cursor in (None, cursor):
            return sorted(name for name in names if name and name.isprintable())
        cursor = next_cursor
    raise Refusal(f"The server's model list has more than {_MAX_PAGE_COUNT} pages.")


def _fetch_page(
    protocol: Protocol, server: Server, cursor: str | None
) -> tuple[list[dict[str, Any]], str | None]:
    """Return the models after `cursor`, and the cursor of the next page if there is one."""
    request = protocol.models(server)
    try:
        url = httpx.URL(request.url)
        if cursor is not None:
            url = url.copy_set_param("after_id", cursor)
        response = httpx.get(url, headers=request.headers, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        message = f"The server cannot be reached ({str(error) or 'no answer'})."
        raise Refusal(without_key(message, server)) from None
    text = without_key(response.text, server)
    body = parsed(text)
    page = mapping(body)
    # Together returns a bare array.
    models = body if isinstance(body, list) else page.get("data", page.get("models"))
    if is_error_response(response.status_code, body) or not isinstance(models, list):
        outcome = read_response(protocol, response.status_code, text, body)
        if isinstance(outcome, Failure) and (body is None or outcome.status != 200):
            raise Refusal(outcome.message_with_advice)
        raise Refusal("The server lists no models.")
    last_id = page.get("last_id")
    has_more = page.get("has_more") is True and isinstance(last_id, str)
    return [mapping(model) for model in models], last_id if has_more else None
