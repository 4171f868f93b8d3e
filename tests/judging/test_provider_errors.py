"""Classification of error responses, request parameters, and the model list."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from judging.protocols import PROTOCOLS, anthropic, ollama, openai
from judging.protocols.base import Failure, FailureKind, Question, Remedy, Server
from judging.protocols.model_list import fetch_model_names
from judging.transport import Transport
from studies.errors import Refusal

SIGN_IN_PAGE = b"<!DOCTYPE html>\n<html><head><title>Campus sign-in</title></head></html>"
GEMINI_BAD_KEY = {
    "code": 400,
    "message": "API key not valid. Please pass a valid API key.",
    "status": "INVALID_ARGUMENT",
    "details": [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}],
}


@pytest.fixture
def get_outcome(provider):
    def send(status, body, headers=None, protocol="openai"):
        provider.answer = lambda request: (status, body, headers or {})
        question = Question("m", [{"role": "user", "content": "Hi"}], None, 10, {})
        with Transport(PROTOCOLS[protocol], Server(provider.url)) as transport:
            transport.send([(0, question)], 1)
            (result,) = transport.collect(60)
        return result.outcome

    return send


@pytest.mark.parametrize("protocol", PROTOCOLS.values())
@pytest.mark.parametrize(
    ("status", "error", "identity", "remedy"),
    [
        (400, GEMINI_BAD_KEY, "authentication:400", Remedy.PAUSE),
        (400, {"message": "API key expired. Please renew it."}, "authentication:400", Remedy.PAUSE),
        (400, "Incorrect API key provided: xa***12.", "authentication:400", Remedy.PAUSE),
        (400, {"status": "FAILED_PRECONDITION"}, "permission:400", Remedy.PAUSE),
        (400, {"message": "Unsupported parameter: 'max_tokens' is not supported with this model."}, "token_limit_field:400", Remedy.PAUSE),
        (429, {"type": "insufficient_quota"}, "out_of_credit:429", Remedy.PAUSE),
        (429, {"code": "project_spend_limit_exceeded"}, "out_of_credit:429", Remedy.PAUSE),
        (429, "Your team has either used all available credits or hit its limit.", "out_of_credit:429", Remedy.PAUSE),
        (400, {"type": "budget_exceeded"}, "out_of_credit:400", Remedy.PAUSE),
        (422, {"detail": [{"loc": ["body", "max_completion_tokens"], "msg": "Extra inputs are not permitted"}]}, "token_limit_field:422", Remedy.PAUSE),
        (200, {"code": "429"}, "rate_limit:429", Remedy.RETRY),
        (400, {"message": "temperature is not supported"}, "bad_request:400", Remedy.GIVE_UP),
        (400, {"code": "content_filter"}, "content_filter:400", Remedy.GIVE_UP),
        (403, {"metadata": {"reasons": ["violence"]}}, "content_filter:403", Remedy.GIVE_UP),
        (400, {"code": "context_length_exceeded"}, "prompt_too_long:400", Remedy.GIVE_UP),
        (400, {"message": "prompt is too long: 210000 tokens"}, "prompt_too_long:400", Remedy.GIVE_UP),
        (400, {"message": "This model's maximum context length is 8192 tokens."}, "prompt_too_long:400", Remedy.GIVE_UP),
        (400, "the input length exceeds the context length", "prompt_too_long:400", Remedy.GIVE_UP),
        (413, {"type": "request_too_large"}, "prompt_too_long:413", Remedy.GIVE_UP),
        (429, {"status": "RESOURCE_EXHAUSTED"}, "rate_limit:429", Remedy.RETRY),
        (529, {"type": "overloaded_error"}, "overloaded:529", Remedy.RETRY),
        (200, {"code": 502, "message": "Upstream failed"}, "server_error:502", Remedy.RETRY),
    ],
)  # fmt: skip
def test_errors_are_classified_in_an_object_or_an_array(protocol, status, error, identity, remedy):
    for body in ({"error": error}, [{"error": error}]):
        failure = protocol.read(status, body)
        assert (failure.identity, failure.remedy, failure.maybe_billed) == (identity, remedy, False)
        assert failure.is_item_specific == identity.startswith(("content_filter", "prompt_too"))


def test_every_failure_kind_has_advice():
    for kind in FailureKind:
        assert Failure("It failed", Remedy.PAUSE, kind=kind).message_with_advice.endswith(".")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_web_page_in_a_200_is_named_and_not_billed(get_outcome, protocol):
    failure = get_outcome(200, SIGN_IN_PAGE, protocol=protocol)
    assert (failure.identity, failure.maybe_billed) == ("web_page:200", False)
    assert "Campus sign-in" in failure.message
    assert "base URL" in failure.advice


def test_an_error_page_is_named_without_its_markup(get_outcome):
    failure = get_outcome(502, b"<html><title>Bad gateway</title><body>nginx</body></html>")
    assert failure.message.endswith("(HTTP 502): a web page titled “Bad gateway”")


@pytest.mark.parametrize(
    ("body", "maybe_billed"),
    [
        (b'{"choices": [{"message": {"content": "cut', True),
        (b'data: {"choices": []}\n\n', True),
        (b"\n \n", True),
        ({"choices": []}, True),
        (b"Ollama is running", False),
        ({"status": "ok"}, False),
    ],
)
def test_an_unexpected_200_is_billed_only_if_it_may_be_a_reply(get_outcome, body, maybe_billed):
    failure = get_outcome(200, body)
    assert (failure.identity, failure.maybe_billed) == ("unexpected_response:200", maybe_billed)


@pytest.mark.parametrize(("status", "maybe_billed"), [(502, False), (504, True), (524, True)])
def test_a_gateway_timeout_may_be_billed(get_outcome, status, maybe_billed):
    failure = get_outcome(status, b"<html><body>Gateway error</body></html>")
    assert (failure.remedy, failure.maybe_billed) == (Remedy.RETRY, maybe_billed)


def test_a_reply_can_start_with_a_byte_order_mark(get_outcome):
    body = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}
    assert get_outcome(200, json.dumps(body).encode("utf-8-sig")).text == "Hello"


@pytest.mark.parametrize(
    ("error", "headers", "expected"),
    [
        ({"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}]}, {}, 37),
        ({"message": "Quota exceeded. Please retry in 12.5s."}, {}, 12.5),
        ({"message": "Please try again in 1m30s. Visit our site."}, {}, 90),
        ({"message": "Please try again in 250ms."}, {}, 0.25),
        ({"message": "Please retry after 6 seconds."}, {}, 6),
        ({"retry_after": 4}, {}, 4),
        ({"details": [{"retryDelay": "3s"}]}, {"Retry-After": "9"}, 9),
        ({"details": [{"retryDelay": "9s"}]}, {"Retry-After": "1"}, 9),
        ({"message": "Try again in 20 hours."}, {}, 3600),
        ({"message": "Limit: 3 requests in 60s."}, {}, None),
        ({"details": [{"retryDelay": None}], "retry_after": -1}, {}, None),
    ],
)
def test_a_retry_delay_is_read_from_the_body(get_outcome, error, headers, expected):
    assert get_outcome(429, [{"error": error}], headers).wait == expected


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("https://gateway.example/v1", "max_completion_tokens"),
        ("https://n.azure.com", "max_tokens"),
    ],
)
def test_the_token_limit_field_overrides_the_host_name(url, field):
    request = openai.request(Server(url, token_limit_field=field), Question("m", [], None, 5, {}))
    assert request.body == {"model": "m", "messages": [], field: 5}


def test_reasoning_effort_goes_where_each_protocol_takes_it():
    server, schema = Server("https://example.org"), {"type": "object"}
    question = Question("m", [], schema, 5, {"reasoning_effort": "low"})
    anthropic_body = anthropic.request(server, question).body
    assert "reasoning_effort" not in anthropic_body
    assert anthropic_body["output_config"] == {
        "effort": "low",
        "format": {"type": "json_schema", "schema": schema},
    }
    ollama_body = ollama.request(server, question).body
    assert (ollama_body["think"], ollama_body["options"]) == ("low", {"num_predict": 5})
    assert openai.request(server, question).body["reasoning_effort"] == "low"
    no_thinking = Question("m", [], None, None, {"reasoning_effort": "none"})
    assert ollama.request(server, no_thinking).body["think"] is False


@pytest.fixture
def serve_model_list(provider, monkeypatch):
    def configure(get_response):
        monkeypatch.setattr(
            provider.RequestHandlerClass,
            "do_GET",
            lambda handler: handler.reply(
                *get_response(parse_qs(urlsplit(handler.path).query)), {}
            ),
        )
        return Server(provider.url)

    return configure


def test_all_pages_of_anthropics_model_list_are_fetched(serve_model_list):
    names = [f"model-{index:02}" for index in range(45)]

    def get_page(query):
        start = names.index(query["after_id"][0]) + 1 if "after_id" in query else 0
        page = names[start : start + 20]
        models = [{"id": name} for name in page]
        return 200, {"data": models, "has_more": page[-1] != names[-1], "last_id": page[-1]}

    assert fetch_model_names(anthropic, serve_model_list(get_page)) == names


def test_paging_ends_if_the_server_ignores_the_cursor(serve_model_list):
    page = {"data": [{"id": "a"}], "has_more": True, "last_id": "a"}
    assert fetch_model_names(anthropic, serve_model_list(lambda query: (200, page))) == ["a"]


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (400, [{"error": GEMINI_BAD_KEY}], "The key was refused"),
        (200, [{"error": GEMINI_BAD_KEY}], "The key was refused"),
        (200, SIGN_IN_PAGE, "Campus sign-in"),
        (200, {"status": "ok"}, "lists no models"),
    ],
)
def test_a_failed_model_list_names_the_cause(serve_model_list, status, body, expected):
    with pytest.raises(Refusal, match=expected):
        fetch_model_names(openai, serve_model_list(lambda query: (status, body)))
