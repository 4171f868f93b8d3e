"""Each provider's requests, replies and errors, played by a local server."""

import time
from email.utils import formatdate

import pytest

from judging.connections import connect, list_models, server_of
from judging.models import Call, Connection
from judging.protocols import openai
from judging.protocols.base import Question, Server
from studies.errors import Refusal
from tests.support.factories import exported, make_study, pairs
from tests.support.model_server import verdict

SAID = '{"reasoning": "x", "verdict": "A"}'


@pytest.fixture
def study(db):
    return make_study(pairs(1))


def message(stop="end_turn", **usage):
    content = [{"type": "thinking", "thinking": '{"verdict": "B"}'}, {"type": "text", "text": SAID}]
    return 200, {"content": content, "stop_reason": stop, "usage": usage}, {}


def test_anthropic_gets_its_headers_and_cached_tokens_are_counted(
    study, provider, new_judge, run_judge, monkeypatch
):
    monkeypatch.setenv("KEY", "sk-ant-secret")
    provider.answer = lambda request: message(
        input_tokens=1, cache_read_input_tokens=20, cache_creation_input_tokens=300, output_tokens=5
    )
    run_judge(new_judge(study, protocol="anthropic", key_env="KEY", max_tokens=50), no_budget=True)
    path, headers = provider.heads[0]
    assert (path, headers["x-api-key"], headers["anthropic-version"]) == (
        "/v1/messages",
        "sk-ant-secret",
        "2026-10-21",
    )
    assert provider.requests[0].keys() == {"model", "messages", "max_tokens", "output_config"}
    assert Call.objects.first().tokens_in == 321
    assert all(row["choice"] == row["shown_first"] for row in exported(study))


@pytest.mark.parametrize(
    "stop",
    [
        "max_tokens",
        "refusal",
        "tool_use",
        "pause_turn",
        "model_context_window_exceeded",
        "schema_enforcement_failed",
        "new",
    ],
)
def test_an_anthropic_reply_that_did_not_end_normally_is_invalid(
    study, provider, new_judge, run_judge, stop
):
    provider.answer = lambda request: message(stop)
    assert run_judge(new_judge(study, protocol="anthropic", max_tokens=50)).invalid == 2
    assert Call.objects.first().tokens_in is None


@pytest.mark.parametrize(
    ("status", "error", "state", "requests"),
    [
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "paused", 1),
        (429, {"details": {"error_code": "contract_spend_limit_reached"}}, "paused", 1),
        (400, {"message": "You have reached your specified API usage limits."}, "paused", 1),
        (400, {"message": "Your credit balance is too low."}, "paused", 1),
        (402, {}, "paused", 1),
        (401, {}, "paused", 1),
        (400, {"message": "prompt is too long"}, "done", 2),
    ],
)
def test_anthropics_errors(study, provider, new_judge, run_judge, status, error, state, requests):
    provider.answer = lambda request: (status, {"type": "error", "error": error}, {})
    ended = run_judge(new_judge(study, protocol="anthropic", max_tokens=50), concurrency=1)
    assert (ended.state, len(provider.requests), exported(study)) == (state, requests, [])


def test_a_lasting_overload_pauses_the_run(study, provider, new_judge, run_judge):
    provider.answer = lambda request: (529, {"error": {"type": "overloaded_error"}}, {})
    progress = run_judge(new_judge(study, protocol="anthropic", max_tokens=50))
    assert (progress.state, progress.failed) == ("paused", 0)
    assert "overloaded" in progress.message


def test_anthropic_needs_a_limit_on_tokens(study, new_judge):
    with pytest.raises(Refusal, match="limit on the tokens"):
        new_judge(study, protocol="anthropic")


def test_ollama_is_told_to_refuse_and_not_to_cut(study, provider, new_judge, run_judge):
    provider.answer = lambda request: (
        200,
        {"message": {"content": SAID}, "done_reason": "stop"},
        {},
    )
    assert (
        run_judge(
            new_judge(study, protocol="ollama", max_tokens=9, parameters={"num_ctx": 8192})
        ).answered
        == 2
    )
    request = provider.requests[0]
    assert (provider.heads[0][0], request["truncate"], request["options"]) == (
        "/api/chat",
        False,
        {"num_ctx": 8192, "num_predict": 9},
    )


@pytest.mark.parametrize(
    ("url", "sent_to", "limit", "header"),
    [
        (
            "https://api.openai.com/v1",
            "/v1/chat/completions",
            "max_completion_tokens",
            "Authorization",
        ),
        (
            "https://n.openai.azure.com/openai/v1/",
            "/openai/v1/chat/completions",
            "max_completion_tokens",
            "Authorization",
        ),
        (
            "https://n.openai.azure.com/openai/deployments/d?api-version=1",
            "/d/chat/completions?api-version=1",
            "max_completion_tokens",
            "api-key",
        ),
        (
            "http://127.0.0.1:11434/v1/chat/completions",
            ":11434/v1/chat/completions",
            "max_tokens",
            "Authorization",
        ),
    ],
)
def test_each_compatible_server_gets_the_form_that_it_takes(url, sent_to, limit, header):
    request = openai.request(Server(url, "k"), Question("m", [], None, 5, {}))
    assert request.url.endswith(sent_to)
    assert (request.body.keys(), list(request.headers)) == ({"model", "messages", limit}, [header])


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"retry-after-ms": "1000", "Retry-After": "0"},
        lambda: {"Retry-After": formatdate(time.time() + 2, usegmt=True)},
    ],
)
def test_a_wait_in_milliseconds_or_as_a_date_is_honoured(
    study, provider, new_judge, run_judge, headers
):
    times = []
    provider.answer = lambda request: (
        times.append(time.time()) or (verdict("A") if times[1:] else (429, {}, headers()))
    )
    run_judge(new_judge(study), concurrency=1)
    assert times[1] - times[0] >= 0.99


def test_a_stored_key_is_encrypted_used_and_never_shown(provider, api, researcher):
    made = api.post(
        "/api/v1/connections/",
        {"name": "c", "protocol": "openai", "url": provider.url, "key": "sk-top-secret"},
        format="json",
    )
    assert list_models(Connection.objects.get()) == ["some-model"]
    assert provider.heads[0][1]["Authorization"] == "Bearer sk-top-secret"
    shown = (
        made.text
        + researcher.get(f"/connections/?edit={made.json()['id']}").text
        + repr(list(Connection.objects.values()))
    )
    assert "top-secret" not in shown


def test_a_stored_key_does_not_follow_a_connection_to_another_address(db):
    connect("c", "openai", "http://127.0.0.1:1/v1", key="sk-top-secret")
    assert server_of(connect("c", "openai", "http://127.0.0.1:1/v2")).key == "sk-top-secret"
    assert server_of(connect("c", "openai", "http://127.0.0.1:2/v1")).key == ""
