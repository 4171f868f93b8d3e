"""Classification of error responses. It is shared by all protocols, because gateways pass on
the errors of one provider in the envelope of another."""

import html
import re
from dataclasses import replace
from typing import Any

from judging.protocols.base import mapping
from judging.protocols.failures import Failure, FailureKind, Remedy
from judging.protocols.usage import Usage

_MAX_DETAIL_LENGTH = 300
# Patterns are matched against this many leading characters of a provider's message.
_MAX_SEARCH_LENGTH = 2000

_SUMMARIES_AND_REMEDIES = {
    FailureKind.AUTHENTICATION: ("The key was refused", Remedy.PAUSE),
    FailureKind.PERMISSION: ("The provider refused", Remedy.PAUSE),
    FailureKind.OUT_OF_CREDIT: ("The account is out of money", Remedy.PAUSE),
    FailureKind.NOT_FOUND: ("The URL or the model was not found", Remedy.PAUSE),
    FailureKind.REDIRECT: ("The URL redirects elsewhere", Remedy.PAUSE),
    FailureKind.TOKEN_LIMIT_FIELD: ("The provider rejected the token limit field", Remedy.PAUSE),
    FailureKind.UNEXPECTED_RESPONSE: ("The response is not a model's reply", Remedy.PAUSE),
    FailureKind.BAD_REQUEST: ("The provider rejected the request", Remedy.GIVE_UP),
    FailureKind.CONTENT_FILTER: ("The provider's content filter blocked the item", Remedy.GIVE_UP),
    FailureKind.PROMPT_TOO_LONG: ("The prompt is too long for the model", Remedy.GIVE_UP),
    FailureKind.RATE_LIMIT: ("The provider's limit was reached", Remedy.RETRY),
    FailureKind.OVERLOADED: ("The provider is overloaded or unavailable", Remedy.RETRY),
    FailureKind.SERVER_ERROR: ("The provider answered with an error", Remedy.RETRY),
}
_KINDS_BY_STATUS = {
    401: FailureKind.AUTHENTICATION,
    402: FailureKind.OUT_OF_CREDIT,
    403: FailureKind.PERMISSION,
    404: FailureKind.NOT_FOUND,
    405: FailureKind.NOT_FOUND,
    408: FailureKind.SERVER_ERROR,
    409: FailureKind.SERVER_ERROR,
    413: FailureKind.PROMPT_TOO_LONG,
    429: FailureKind.RATE_LIMIT,
    503: FailureKind.OVERLOADED,
    529: FailureKind.OVERLOADED,
}
# By the lowercase code, type or reason of an error. These take precedence over the status.
_KINDS_BY_CODE = {
    "insufficient_quota": FailureKind.OUT_OF_CREDIT,
    "credit_balance_exhausted": FailureKind.OUT_OF_CREDIT,
    "organization_usage_limit_exceeded": FailureKind.OUT_OF_CREDIT,
    "enforced_spend_limit_reached": FailureKind.OUT_OF_CREDIT,
    "contract_spend_limit_reached": FailureKind.OUT_OF_CREDIT,
    "billing_hard_limit_reached": FailureKind.OUT_OF_CREDIT,
    "budget_exceeded": FailureKind.OUT_OF_CREDIT,
    "api_key_invalid": FailureKind.AUTHENTICATION,
    "invalid_api_key": FailureKind.AUTHENTICATION,
    "authentication_error": FailureKind.AUTHENTICATION,
    "failed_precondition": FailureKind.PERMISSION,
    "model_not_found": FailureKind.NOT_FOUND,
    "overloaded_error": FailureKind.OVERLOADED,
    "content_filter": FailureKind.CONTENT_FILTER,
    "content_policy_violation": FailureKind.CONTENT_FILTER,
    "invalid_prompt": FailureKind.CONTENT_FILTER,
    "data_inspection_failed": FailureKind.CONTENT_FILTER,
    "context_length_exceeded": FailureKind.PROMPT_TOO_LONG,
    "exceed_context_size_error": FailureKind.PROMPT_TOO_LONG,
    "string_above_max_length": FailureKind.PROMPT_TOO_LONG,
}
_CONTENT_FILTER_PATTERN = r"moderation|content[ _](filter|management policy|policy|exists risk)"
# For a 400 or 422, which many providers tell apart only by the message.
_KINDS_BY_MESSAGE = {
    r"usage limit|credit balance": FailureKind.OUT_OF_CREDIT,
    r"api[ _]key (not valid|expired)|(invalid|incorrect|a valid) api[ _]key": (
        FailureKind.AUTHENTICATION
    ),
    r"(unsupported parameter|unrecognized request argument supplied|unknown (name|field))\W+"
    r"max_(completion_)?tokens": FailureKind.TOKEN_LIMIT_FIELD,
    r"max_completion_tokens\W+msg\W+extra inputs": FailureKind.TOKEN_LIMIT_FIELD,
    r"prompt is too long|input is too long|maximum (context|prompt|model) length|"
    r"(exceeds?|longer than) (the )?(model's |available )?context|"
    r"input token count.{0,40}exceeds": (FailureKind.PROMPT_TOO_LONG),
    _CONTENT_FILTER_PATTERN: FailureKind.CONTENT_FILTER,
}

# xAI sends this with a 403 or a 429.
_OUT_OF_CREDIT_PHRASE = "used all available credits"
# A gateway stopped waiting, so the model behind it may have finished the call.
_GATEWAY_TIMEOUT_STATUSES = (504, 524)

_SECONDS_BY_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|milliseconds?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?)"
    r"(?![a-z])"
)
_RETRY_PHRASE = re.compile(rf"(?:retry|try again) (?:in|after) ((?:{_DURATION_PART.pattern} ?)+)")
_HTML_TAG = re.compile(r"<(!doctype|html|head|body|title|meta|script|h1|div|p)\b", re.I)
_REPLY_KEYS = {"choices", "content", "message", "output", "candidates", "usage"}


def _unwrap_body(body: Any) -> dict[str, Any]:
    # Gemini wraps its errors in an array.
    return mapping(body[0] if isinstance(body, list) and body else body)


def is_error_response(status: int, body: Any) -> bool:
    return status != 200 or bool(_unwrap_body(body).get("error"))


def classify_error(status: int, body: Any, usage: Usage | None = None) -> Failure:
    """Return the failure for the JSON `body` of an error. `usage` is what that body reports."""
    body = _unwrap_body(body)
    error = body.get("error") or body
    if not isinstance(error, dict):
        error = body | {"message": error}
    if status == 200:
        # OpenRouter reports the real status inside a 200.
        code = str(error.get("code"))
        status = int(code) if re.fullmatch(r"[45][0-9]{2}", code) else 500
    message = str(error.get("message") or error.get("detail") or "")[:_MAX_SEARCH_LENGTH]
    failure = _build_failure(_get_kind(status, error, message), status, message)
    return replace(
        failure,
        wait=_get_retry_delay(error, message) if failure.remedy == Remedy.RETRY else None,
        usage=usage if usage and usage.is_complete else None,
    )


def _build_failure(kind: FailureKind, status: int, detail: str) -> Failure:
    summary, remedy = _SUMMARIES_AND_REMEDIES[kind]
    ending = f": {detail[:_MAX_DETAIL_LENGTH]}" if detail else "."
    return Failure(
        f"{summary} (HTTP {status}){ending}",
        remedy,
        maybe_billed=status in _GATEWAY_TIMEOUT_STATUSES,
        pause_at_last=kind in (FailureKind.RATE_LIMIT, FailureKind.OVERLOADED),
        kind=kind,
        status=status,
    )


def _get_details(error: dict[str, Any]) -> list[dict[str, Any]]:
    """`details` is a list in Google's errors and an object in Anthropic's."""
    details = error.get("details")
    return [mapping(detail) for detail in (details if isinstance(details, list) else [details])]


def _get_kind(status: int, error: dict[str, Any], message: str) -> FailureKind:
    codes = [error.get("code"), error.get("type"), error.get("status")]
    codes += [detail.get("reason") or detail.get("error_code") for detail in _get_details(error)]
    for code in (code.lower() for code in codes if isinstance(code, str)):
        if code.endswith("_spend_limit_exceeded"):
            return FailureKind.OUT_OF_CREDIT
        if code in _KINDS_BY_CODE:
            return _KINDS_BY_CODE[code]
    if _OUT_OF_CREDIT_PHRASE in message:
        return FailureKind.OUT_OF_CREDIT
    if status in (400, 422):
        for pattern, kind in _KINDS_BY_MESSAGE.items():
            if re.search(pattern, message, re.I):
                return kind
    # OpenRouter's moderation.
    if status == 403 and (
        "reasons" in mapping(error.get("metadata"))
        or re.search(_CONTENT_FILTER_PATTERN, message, re.I)
    ):
        return FailureKind.CONTENT_FILTER
    return _get_kind_for_status(status)


def _get_kind_for_status(status: int) -> FailureKind:
    if status in _KINDS_BY_STATUS:
        return _KINDS_BY_STATUS[status]
    if status >= 500:
        return FailureKind.SERVER_ERROR
    if status >= 400:
        return FailureKind.BAD_REQUEST
    return FailureKind.REDIRECT if status >= 300 else FailureKind.UNEXPECTED_RESPONSE


def _get_retry_delay(error: dict[str, Any], message: str) -> float | None:
    """Return the longest delay in seconds that the fields or the `message` of `error` request."""
    durations = [str(detail.get("retryDelay", ""))[:40] for detail in _get_details(error)]
    if phrase := _RETRY_PHRASE.search(message.lower()):
        durations.append(phrase[1])
    if type(error.get("retry_after")) in (int, float) and 0 <= error["retry_after"] < 1e9:
        durations.append(f"{error['retry_after']:f}s")
    delays = [
        sum(float(number) * _get_unit_seconds(unit) for number, unit in parts)
        for parts in map(_DURATION_PART.findall, durations)
        if parts
    ]
    return max(delays, default=None)


def _get_unit_seconds(unit: str) -> float:
    return _SECONDS_BY_UNIT["ms" if unit.startswith(("ms", "milli")) else unit[0]]


def build_unexpected_response_failure(body: Any, usage: Usage) -> Failure:
    """Return the failure for a 200 whose JSON `body` is neither a reply nor an error."""
    keys = mapping(body).keys()
    description = f"JSON with the keys {', '.join(keys)}" if keys else "JSON without a reply"
    failure = _build_failure(FailureKind.UNEXPECTED_RESPONSE, 200, description)
    return replace(
        failure,
        remedy=Remedy.RETRY,
        maybe_billed=not _REPLY_KEYS.isdisjoint(keys),
        usage=usage if usage.is_complete else None,
    )


def classify_unparsed_response(status: int, text: str) -> Failure:
    """Return the failure for a response whose `text` is not JSON."""
    text = text.lstrip("\ufeff \t\r\n")[: 10 * _MAX_SEARCH_LENGTH]
    is_web_page = text.startswith("<") and bool(_HTML_TAG.search(text))
    if is_web_page:
        title = re.search(r"<title[^<>]{0,200}>([^<]{1,200})<", text, re.I)
        text = f"a web page titled “{html.unescape(title[1]).strip()}”" if title else "a web page"
    description = " ".join(text.split())
    if status != 200:
        return classify_error(status, {"message": description})
    if is_web_page:
        return Failure(
            f"The server answered with {description} (HTML), not with a model's reply.",
            Remedy.RETRY,
            pause_at_last=True,
            kind=FailureKind.WEB_PAGE,
            status=status,
        )
    failure = _build_failure(FailureKind.UNEXPECTED_RESPONSE, status, description)
    # A truncated reply, an event stream, or only the padding that keeps a slow call open.
    maybe_billed = not text or text.startswith(("{", "[", "data:", "event:", ":"))
    return replace(failure, remedy=Remedy.RETRY, maybe_billed=maybe_billed)
