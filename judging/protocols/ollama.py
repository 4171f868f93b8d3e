"""Ollama's own chat endpoint, which can be told to refuse a prompt that it would otherwise cut."""

from typing import Any

from judging.protocols import base
from judging.protocols.base import Failure, InvalidCause, Question, Reply, Request, Server, mapping
from judging.protocols.errors import (
    build_unexpected_response_failure,
    classify_error,
    is_error_response,
)
from judging.protocols.usage import Usage, parse_count

_BASE_URL_SUFFIXES = ("/api/chat", "/api", "/chat/completions", "/messages", "/v1")
_CAUSES = {"stop": None, "length": InvalidCause.TOKEN_LIMIT}
# `think` is a boolean or the name of a level.
_THINK_VALUES = {"none": False, "false": False, "true": True}


def build_request(server: Server, path: str, body: dict[str, Any] | None = None) -> Request:
    headers = {"Authorization": f"Bearer {server.key}"} if server.key else {}
    url = base.endpoint(server.url, path, *_BASE_URL_SUFFIXES)
    return Request(url, headers, body or {})


def models(server: Server) -> Request:
    return build_request(server, "/api/tags")


def request(server: Server, question: Question) -> Request:
    body: dict[str, Any] = {"model": question.model, "messages": question.messages, "stream": False}
    # Shifting would drop the start of the prompt while the reply is being written.
    body |= {"truncate": False, "shift": False}
    limit = {} if question.max_tokens is None else {"num_predict": question.max_tokens}
    options = question.parameters | limit
    if "reasoning_effort" in options:
        effort = options.pop("reasoning_effort")
        body["think"] = _THINK_VALUES.get(str(effort).lower(), effort)
    if options:
        body["options"] = options
    if question.schema:
        body["format"] = question.schema
    return build_request(server, "/api/chat", body)


def build_length_check(server: Server, question: Question) -> Request:
    """Return a request for one token, which Ollama refuses if the prompt exceeds the context."""
    body = {
        "model": question.model,
        "messages": question.messages,
        "stream": False,
        "truncate": False,
        "options": {"num_predict": 1},
    }
    return build_request(server, "/api/chat", body)


def read(status: int, body: Any) -> Reply | Failure:
    if is_error_response(status, body):
        return classify_error(status, body)
    body = mapping(body)
    message = mapping(body.get("message"))
    # eval_count includes thinking, and prompt_eval_count includes the cached prefix.
    usage = Usage(parse_count(body.get("prompt_eval_count")), parse_count(body.get("eval_count")))
    if not isinstance(message.get("content"), str):
        return build_unexpected_response_failure(body, usage)
    cause = _CAUSES.get(str(body.get("done_reason")), InvalidCause.ABNORMAL_FINISH)
    if message.get("tool_calls"):
        cause = InvalidCause.TOOL_CALL
    return base.build_reply(message["content"], cause, usage)
