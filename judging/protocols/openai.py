"""OpenAI's chat completions, and the many servers that speak them."""

import re
from typing import Any
from urllib.parse import urlsplit

from judging.protocols.base import (
    Failure,
    InvalidCause,
    Question,
    Reply,
    Request,
    Server,
    build_reply,
    endpoint,
    join_text_blocks,
    mapping,
)
from judging.protocols.errors import (
    build_unexpected_response_failure,
    classify_error,
    is_error_response,
)
from judging.protocols.usage import Usage, parse_count

# By lowercase finish_reason. Gateways pass on the values of the servers behind them.
_CAUSES = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")),
    **dict.fromkeys(("length", "max_tokens"), InvalidCause.TOKEN_LIMIT),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), InvalidCause.CONTEXT_LIMIT),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), InvalidCause.TOOL_CALL),
    **dict.fromkeys(
        ("content_filter", "safety", "recitation", "prohibited_content", "sensitive"),
        InvalidCause.FILTERED,
    ),
    "refusal": InvalidCause.REFUSED,
}


def _headers(server: Server) -> dict[str, str]:
    if not server.key:
        return {}
    by_deployment = "/openai/deployments/" in server.url
    return {"api-key": server.key} if by_deployment else {"Authorization": f"Bearer {server.key}"}


def models(server: Server) -> Request:
    base = re.sub(r"/deployments/[^?]*", "", server.url)
    return Request(endpoint(base, "/models", "/chat/completions"), _headers(server), {})


def _get_token_limit_field(server: Server) -> str:
    if server.token_limit_field:
        return server.token_limit_field
    # OpenAI's reasoning models reject the old name; Ollama silently ignores the new one.
    is_openai = f".{urlsplit(server.url).hostname}".endswith((".openai.com", ".azure.com"))
    return "max_completion_tokens" if is_openai else "max_tokens"


def request(server: Server, question: Question) -> Request:
    body: dict[str, Any] = {
        "model": question.model,
        "messages": question.messages,
        **question.parameters,
    }
    if question.max_tokens is not None:
        body[_get_token_limit_field(server)] = question.max_tokens
    if question.schema:
        schema = {"name": "verdict", "schema": question.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return Request(endpoint(server.url, "/chat/completions"), _headers(server), body)


def read(status: int, body: Any) -> Reply | Failure:
    choices = mapping(body).get("choices")
    choice = mapping(choices[0] if isinstance(choices, list) and choices else None)
    usage = _parse_usage(mapping(mapping(body).get("usage")))
    if is_error_response(status, body):
        return classify_error(status, body, usage)
    if choice.get("error") or choice.get("finish_reason") == "error":
        return classify_error(status, {"error": choice.get("error")}, usage)
    # Gemini appends the filter's name, as in "content_filter: PROHIBITED_CONTENT".
    finish_reason = str(choice.get("finish_reason")).partition(":")[0].lower()
    cause = _CAUSES.get(finish_reason, InvalidCause.ABNORMAL_FINISH)
    message = choice.get("message")
    if not isinstance(message, dict):
        # Gemini omits the message when a filter or the token limit leaves no text.
        if cause in (None, InvalidCause.ABNORMAL_FINISH):
            return build_unexpected_response_failure(body, usage)
        return build_reply("", cause, usage)
    content = message.get("content")
    if isinstance(content, list):
        content = join_text_blocks(content)
    if message.get("refusal"):
        cause = InvalidCause.REFUSED
    elif message.get("tool_calls"):
        cause = cause or InvalidCause.TOOL_CALL
    return build_reply(content if isinstance(content, str) else "", cause, usage)


def _parse_usage(usage: dict[str, Any]) -> Usage:
    input_details = mapping(usage.get("prompt_tokens_details"))
    write_counts = (
        input_details.get("cache_write_tokens"),
        # The names that gateways to Anthropic's models use.
        input_details.get("cache_creation_tokens"),
        usage.get("cache_creation_input_tokens"),
    )
    output_details = mapping(usage.get("completion_tokens_details"))
    thinking_tokens = parse_count(output_details.get("reasoning_tokens")) or 0
    output_tokens = parse_count(usage.get("completion_tokens"))
    has_separate_thinking = False
    if output_tokens is not None and thinking_tokens > output_tokens:
        output_tokens, has_separate_thinking = output_tokens + thinking_tokens, True
    return Usage(
        parse_count(usage.get("prompt_tokens")),
        output_tokens,
        cache_write_tokens=max(parse_count(count) or 0 for count in write_counts),
        has_separate_thinking=has_separate_thinking,
    ).reconcile(parse_count(usage.get("total_tokens")))
