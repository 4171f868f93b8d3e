"""A prompt that Ollama cuts silently yields no verdict, and no honest reply is failed."""

import pytest

from judging.protocols import PROTOCOLS
from judging.protocols.base import FailureKind, Question, Reply, Server
from judging.transport import Transport
from tests.support.model_server import completion

CHINESE = "今天的天气很好，我们一起去公园散步。" * 500
ENGLISH = "The weather is fine today. " * 330
REFUSAL = 400, {"error": "the input length exceeds the context length"}, {}
ACCEPTANCE = 200, {"message": {"content": "I"}, "done_reason": "length"}, {}


def send_prompt(provider, texts, protocol="openai"):
    messages = [{"role": "user", "content": text} for text in texts]
    with Transport(PROTOCOLS[protocol], Server(provider.url)) as transport:
        transport.send([(0, Question("small", messages, None, 10, {}))], 1)
        (result,) = transport.collect(60)
    return result.outcome


def build_ollama_reply(token_count, protocol="openai"):
    if protocol == "anthropic":
        usage = {"input_tokens": token_count, "output_tokens": 5}
        body = {"id": "msg_" + "0a" * 12, "content": [], "stop_reason": "end_turn", "usage": usage}
        return 200, body, {}
    _, body, _ = completion("[[A]]", usage=(token_count, 5))
    return 200, body | {"system_fingerprint": "fp_ollama"}, {}


@pytest.fixture
def serve_ollama(provider, monkeypatch):
    def configure(reply, context_length, native_response):
        pages = {
            "/api/version": {"version": "0.24.0"},
            "/api/ps": {"models": [{"name": "small:latest", "context_length": context_length}]},
        }
        monkeypatch.setattr(
            provider.RequestHandlerClass,
            "do_GET",
            lambda handler: handler.reply(200, pages[handler.path], {}),
        )
        provider.answer = lambda request: native_response if "truncate" in request else reply

    return configure


@pytest.mark.parametrize("token_count", [1023, 1024, 2048, 2050, 4096])
def test_other_servers_are_not_checked(provider, token_count):
    provider.answer = lambda request: completion("[[A]]", usage=(token_count, 5))
    assert isinstance(send_prompt(provider, [ENGLISH * 4]), Reply)
    assert len(provider.heads) == 1


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("texts", "token_count", "context_length"),
    [
        ([CHINESE], 2050, 4096),
        ([CHINESE], 4096, 4096),
        ([ENGLISH * 2], 3000, 3000),
        ([ENGLISH * 3], 2502, 5000),
        ([ENGLISH], 2048, None),
        (["An earlier message. " * 50, ENGLISH], 1990, 2048),
    ],
)
def test_ollamas_own_refusal_fails_a_cut_prompt(
    provider, serve_ollama, protocol, texts, token_count, context_length
):
    serve_ollama(build_ollama_reply(token_count, protocol), context_length, REFUSAL)
    failure = send_prompt(provider, texts, protocol)
    assert (failure.kind, failure.is_item_specific) == (FailureKind.PROMPT_TOO_LONG, True)
    assert "exceeds the context length" in failure.message
    assert failure.usage.input_tokens == token_count
    assert (provider.heads[-1][0], provider.requests[-1]["truncate"]) == ("/api/chat", False)


@pytest.mark.parametrize("token_count", [1024, 2048, 4096])
def test_a_suspicious_count_passes_if_ollama_accepts_the_prompt(
    provider, serve_ollama, token_count
):
    serve_ollama(build_ollama_reply(token_count), 4096, ACCEPTANCE)
    assert send_prompt(provider, [ENGLISH]).text == "[[A]]"


def test_a_plausible_count_needs_no_second_request(provider, serve_ollama):
    serve_ollama(build_ollama_reply(2200), 4096, REFUSAL)
    assert isinstance(send_prompt(provider, [ENGLISH]), Reply)
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("text", "token_count", "is_cut"),
    [
        (CHINESE, 2050, True),
        (CHINESE, 4096, True),
        (CHINESE, 1502, True),
        (ENGLISH * 3, 2050, True),
        (CHINESE, 5400, False),
        (ENGLISH, 2048, False),
        (ENGLISH[:4500], 1024, False),
    ],
    ids=lambda value: str(value)[:6],
)
def test_the_count_decides_if_a_proxy_hides_ollamas_endpoint(provider, text, token_count, is_cut):
    provider.answer = lambda request: build_ollama_reply(token_count)
    assert isinstance(send_prompt(provider, [text]), Reply) != is_cut
    assert len(provider.requests) == 1
