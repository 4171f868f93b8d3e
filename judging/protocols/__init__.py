"""One module for each way of talking to a model."""

import json

from judging.protocols import anthropic, ollama, openai
from judging.protocols.base import Failure, InvalidCause, Protocol, Reply
from judging.protocols.errors import classify_unparsed_response

PROTOCOLS: dict[str, Protocol] = {"openai": openai, "anthropic": anthropic, "ollama": ollama}


def parsed(body: str) -> object:
    try:
        # Unlike orjson, this accepts the half characters that a cut-off model can emit.
        return json.loads(body)
    except ValueError, RecursionError:
        return None


def read_response(protocol: Protocol, status: int, text: str, body: object) -> Reply | Failure:
    """`body` is the result of `parsed(text)`."""
    return classify_unparsed_response(status, text) if body is None else protocol.read(status, body)


def stored_reply(body: str) -> Reply:
    """Its connection may have changed protocol since, but only one of them reads it."""
    parsed_body = parsed(body)
    for protocol in PROTOCOLS.values():
        if isinstance(outcome := protocol.read(200, parsed_body), Reply):
            return outcome
    return Reply("", False, None, None, InvalidCause.EMPTY)
