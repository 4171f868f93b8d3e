"""Detecting that Ollama cut a prompt to fit its context window.

Its OpenAI and Anthropic endpoints drop earlier messages, then tokens, and still answer with 200.
Other servers refuse an overlong prompt themselves, so their replies are not checked.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from judging.protocols import ollama
from judging.protocols.base import (
    Failure,
    FailureKind,
    Question,
    Remedy,
    Reply,
    Request,
    Server,
    mapping,
)
from judging.protocols.usage import parse_count

# Sends a GET if the request has no body, else a POST. Returns the status and the parsed body.
Fetch = Callable[[Request], Awaitable[tuple[int, Any]]]

_OLLAMA_MESSAGE_ID = re.compile(r"msg_[0-9a-f]{24}")
# A cut prompt has the length of the context or of half of it, give or take this many tokens.
_TOLERANCE_TOKENS = 4
# Typical of English (4 to 5) and of Chinese in recent tokenizers (5, as 0.6 tokens a character).
_BYTES_PER_TOKEN = 5
# Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED_CHARACTER = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
)
_MIN_TOKENS_PER_WORD, _MIN_TOKENS_PER_UNSPACED_CHARACTER = 0.9, 0.25


@dataclass(frozen=True)
class _ServerInfo:
    has_native_api: bool
    context_length: int | None


class TruncationDetector:
    def __init__(self, server: Server, fetch: Fetch) -> None:
        self._server, self._fetch = server, fetch
        self._info_by_model: dict[str, _ServerInfo] = {}

    async def check_reply(self, question: Question, reply: Reply, body: Any) -> Reply | Failure:
        """Return a failure if the model did not read all of `question`, and otherwise `reply`.

        `body` is the parsed response. A suspicious token count is confirmed by Ollama's own
        endpoint. The count decides only if a proxy hides that endpoint."""
        has_fingerprint = mapping(body).get("system_fingerprint") == "fp_ollama"
        if not (has_fingerprint or _OLLAMA_MESSAGE_ID.fullmatch(str(mapping(body).get("id")))):
            return reply
        if question.model not in self._info_by_model:
            self._info_by_model[question.model] = await self._fetch_server_info(question.model)
        info = self._info_by_model[question.model]
        # Other servers can have message ids of the same form.
        if not reply.tokens_in or not (has_fingerprint or info.has_native_api):
            return reply
        is_implausible = _is_count_implausible(question, reply.tokens_in)
        if info.has_native_api and (
            is_implausible or _may_exceed_context(question, reply.tokens_in, info.context_length)
        ):
            outcome = ollama.read(
                *await self._fetch(ollama.build_length_check(self._server, question))
            )
            if isinstance(outcome, Reply):
                return reply
            if outcome.kind == FailureKind.PROMPT_TOO_LONG:
                return replace(outcome, usage=reply.usage, maybe_billed=True)
        if not is_implausible:
            return reply
        return Failure(
            f"Ollama seems to have cut the prompt to fit its context: it read {reply.tokens_in:,} "
            "tokens. The ollama protocol can tell for certain.",
            Remedy.GIVE_UP,
            maybe_billed=True,
            kind=FailureKind.PROMPT_TOO_LONG,
            usage=reply.usage,
        )

    async def _fetch_server_info(self, model: str) -> _ServerInfo:
        _, version = await self._fetch(ollama.build_request(self._server, "/api/version"))
        if "version" not in mapping(version):
            return _ServerInfo(False, None)
        _, body = await self._fetch(ollama.build_request(self._server, "/api/ps"))
        loaded_models = mapping(body).get("models")
        for loaded_model in map(mapping, loaded_models if isinstance(loaded_models, list) else []):
            if str(loaded_model.get("name")).lower() in (model.lower(), f"{model.lower()}:latest"):
                return _ServerInfo(True, parse_count(loaded_model.get("context_length")))
        return _ServerInfo(True, None)


def _is_near(token_count: int, length: float) -> bool:
    return abs(token_count - length) <= _TOLERANCE_TOKENS


def _is_usual_cut_length(token_count: int) -> bool:
    """Default context lengths are powers of two, from 2,048."""
    return any(_is_near(token_count, 2**exponent) for exponent in range(10, 21))


def _is_count_implausible(question: Question, token_count: int) -> bool:
    """Return whether `token_count` is too low for the text of `question`."""
    text = " ".join(message["content"] for message in question.messages)
    spaced_text, unspaced_count = _UNSPACED_CHARACTER.subn("", text)
    min_token_count = (
        _MIN_TOKENS_PER_WORD * len(spaced_text.split())
        + _MIN_TOKENS_PER_UNSPACED_CHARACTER * unspaced_count
    )
    return token_count < min_token_count or (
        _is_usual_cut_length(token_count) and token_count < question.byte_count / _BYTES_PER_TOKEN
    )


def _may_exceed_context(question: Question, token_count: int, context_length: int | None) -> bool:
    if context_length is None:
        return _is_usual_cut_length(token_count)
    if question.max_input_tokens <= context_length:
        return False
    # Dropping a whole message can leave any count.
    return (
        len(question.messages) > 1
        or _is_near(token_count, context_length)
        or _is_near(token_count, context_length / 2)
    )
