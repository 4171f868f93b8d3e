"""Anthropic's messages."""

from typing import Any

from judging.protocols import base
from judging.protocols.base import Failure, InvalidCause, Question, Reply, Request, Server, mapping
from judging.protocols.errors import (
    build_unexpected_response_failure,
    classify_error,
    is_error_response,
)
from judging.protocols.usage import Usage, parse_count

VERSION = "2026-10-21"
_CAUSES = {
    "end_turn": None,
    "max_tokens": InvalidCause.TOKEN_LIMIT,
    "model_context_window_exceeded": InvalidCause.CONTEXT_LIMIT,
    "refusal": InvalidCause.REFUSED,
    "tool_use": InvalidCause.TOOL_CALL,
}


def _request(server: Server, path: str, body: dict[str, Any]) -> Request:
    headers = {"anthropic-version": server.version or VERSION} | (
        {"x-api-key": server.key} if server.key else {}
    )
    return Request(base.endpoint(server.url, path, "/v1/messages", "/v1"), headers, body)


def models(server: Server) -> Request:
    return _request(server, "/v1/models", {})


def request(server: Server, question: Question) -> Request:
    body: dict[str, Any] = {
        "model": question.model,
        "messages": question.messages,
        "max_tokens": question.max_tokens,
        **question.parameters,
    }
    output_config = {}
    if "reasoning_effort" in body:
        output_config["effort"] = body.pop("reasoning_effort")
    if question.schema:
        output_config["format"] = {"type": "json_schema", "schema": question.schema}
    if output_config:
        body["output_config"] = output_config
    return _request(server, "/v1/messages", body)


def read(status: int, body: Any) -> Reply | Failure:
    if is_error_response(status, body):
        return classify_error(status, body)
    body = mapping(body)
    usage = _parse_usage(mapping(body.get("usage")))
    if not isinstance(body.get("content"), list):
        return build_unexpected_response_failure(body, usage)
    cause = _CAUSES.get(str(body.get("stop_reason")), InvalidCause.ABNORMAL_FINISH)
    return base.build_reply(base.join_text_blocks(body["content"]), cause, usage)


def _parse_usage(usage: dict[str, Any]) -> Usage:
    uncached_tokens = parse_count(usage.get("input_tokens"))
    read_tokens = parse_count(usage.get("cache_read_input_tokens")) or 0
    writes_by_ttl = mapping(usage.get("cache_creation"))
    long_write_tokens = parse_count(writes_by_ttl.get("ephemeral_1h_input_tokens")) or 0
    write_tokens = max(
        parse_count(usage.get("cache_creation_input_tokens")) or 0,
        (parse_count(writes_by_ttl.get("ephemeral_5m_input_tokens")) or 0) + long_write_tokens,
    )
    return Usage(
        None if uncached_tokens is None else uncached_tokens + read_tokens + write_tokens,
        parse_count(usage.get("output_tokens")),
        cache_write_tokens=write_tokens,
        long_cache_write_tokens=long_write_tokens,
    ).reconcile(parse_count(usage.get("total_tokens")))
