"""What a protocol module provides."""

import typing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from judging.protocols.causes import InvalidCause
from judging.protocols.failures import Failure, FailureKind, Remedy
from judging.protocols.usage import Usage

__all__ = [
    "TOKEN_LIMIT_FIELDS",
    "Failure",
    "FailureKind",
    "InvalidCause",
    "Protocol",
    "Question",
    "Remedy",
    "Reply",
    "Request",
    "Server",
]

TOKEN_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_CHAT_TEMPLATE_TOKENS = 256


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(default="", repr=False)
    version: str = ""
    # For the openai protocol: one of `TOKEN_LIMIT_FIELDS`, or "" to choose by the host name.
    token_limit_field: str = ""


@dataclass(frozen=True)
class Question:
    model: str
    messages: list[dict[str, str]]
    schema: dict[str, Any] | None
    max_tokens: int | None
    # Temperature and the like. Only those that the user set are here.
    parameters: dict[str, Any]

    @property
    def byte_count(self) -> int:
        return sum(len(message["content"].encode(errors="replace")) for message in self.messages)

    @property
    def max_input_tokens(self) -> int:
        """An upper bound, since a token is at least a byte."""
        return self.byte_count + len(str(self.schema)) + _CHAT_TEMPLATE_TOKENS


@dataclass(frozen=True)
class Request:
    url: str
    headers: dict[str, str]
    body: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str
    # False if it was cut off, filtered or refused. Such a text never yields a verdict.
    finished: bool
    # Every billed token, including cached input and thinking. None if it was not reported.
    tokens_in: int | None
    tokens_out: int | None
    # Why `finished` is false.
    cause: InvalidCause | None = None
    # The counts in full, for pricing.
    usage: Usage | None = None


def build_reply(text: str, cause: InvalidCause | None, usage: Usage) -> Reply:
    return Reply(text, cause is None, usage.input_tokens, usage.output_tokens, cause, usage)


class Protocol(typing.Protocol):
    def request(self, server: Server, question: Question) -> Request: ...

    def models(self, server: Server) -> Request:
        """A GET that lists them."""

    def read(self, status: int, body: Any) -> Reply | Failure: ...


def endpoint(base: str, path: str, *also: str) -> str:
    """People paste the base URL with or without a path, and Azure's comes with a query."""
    parts = urlsplit(base)
    stem = parts.path.rstrip("/")
    for ending in (path, *also):
        stem = stem.removesuffix(ending)
    return parts._replace(path=stem + path).geturl()


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def join_text_blocks(blocks: list[Any]) -> str:
    """Concatenate the blocks of type "text". Thinking and other blocks are skipped."""
    texts = (block.get("text") for block in map(mapping, blocks) if block.get("type") == "text")
    return "".join(text for text in texts if isinstance(text, str))
