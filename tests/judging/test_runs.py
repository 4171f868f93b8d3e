import json
import time
from itertools import count

import pytest
from django.db import IntegrityError

from judging import calls, failures, results, runs
from judging.models import Call
from judging.protocols.base import Reply
from judging.transport import Result
from judging.worker import work_on_run
from studies.errors import Refusal
from tests.support.factories import exported, load, make_study, pairs
from tests.support.model_server import completion, model_server, prefers_longer, verdict
from tests.support.servers import free_port


@pytest.fixture
def study(db):
    return make_study(pairs(2))


def test_both_orders_are_asked_and_stored_by_the_pairs_own_sides(study, new_judge, run_judge):
    progress = run_judge(new_judge(study))
    assert (progress.state, progress.answered) == ("done", 4)
    assert sorted((row["pair"], row["shown_first"], row["choice"]) for row in exported(study)) == [
        ("p0", "a", "a"),
        ("p0", "b", "a"),
        ("p1", "a", "b"),
        ("p1", "b", "b"),
    ]
    assert exported(study)[0]["comment"] == "The longer one says more."
    assert json.loads(Call.objects.first().reply)["usage"]["prompt_tokens"] == 100


def test_a_judge_gets_the_annotators_wording_and_no_model_name(
    study, provider, new_judge, run_judge
):
    study.criteria.create(name="wit", question="Which is wittier?", guideline="Puns count double.")
    run_judge(new_judge(study))
    request = provider.requests[0]
    assert "Which is wittier?\nPuns count double." in request["messages"][0]["content"]
    assert "hidden" not in json.dumps(request)
    assert request.keys() == {"model", "messages", "response_format"}
    assert provider.heads[0][0] == "/v1/chat/completions"


def test_a_second_run_pays_only_for_new_pairs(study, provider, new_judge, run_judge):
    judge = new_judge(study)
    run_judge(judge)
    load(study, {"more.jsonl": pairs(3)})
    assert run_judge(judge).total == 2
    assert len(provider.requests) == len(exported(study)) == 6


def test_changing_a_judge_makes_a_version_but_changing_its_price_does_not(study, new_judge):
    names = [
        new_judge(study, **spec).rater.name
        for spec in ({}, {"price_in": 1, "price_out": 2}, {"max_tokens": 9})
    ]
    assert names == ["bot", "bot", "bot@2"]


def error(status, headers=None, **body):
    return status, {"error": {"message": "No.", **body}}, headers or {}


@pytest.mark.parametrize(
    "trouble",
    [
        error(408),
        error(409),
        error(429),
        error(500),
        error(529),
        error(200, code=502),
        (200, b"<html>", {}),
        (429, [{"error": {"code": 429}}], {}),
    ],
)
def test_a_passing_fault_is_retried(study, provider, new_judge, run_judge, trouble):
    turn = count()
    provider.answer = lambda request: trouble if next(turn) < 3 else verdict("A")
    assert run_judge(new_judge(study)).answered == 4
    assert len(provider.requests) == 7


@pytest.mark.parametrize(
    ("trouble", "requests"),
    [
        (error(400, code="content_filter"), 4),
        (error(403, metadata={"reasons": ["violence"]}), 4),
        (error(500, {"x-should-retry": "false"}), 4),
        (error(500), 4 * failures.MAX_ATTEMPTS),
    ],
)
def test_a_failed_call_is_missing_and_can_be_retried(
    study, provider, new_judge, run_judge, trouble, requests
):
    provider.answer = lambda request: trouble
    judge = new_judge(study)
    progress = run_judge(judge)
    assert (progress.failed, len(provider.requests), exported(study)) == (4, requests, [])
    assert [cause.calls for cause in progress.errors] == [4]
    provider.answer = prefers_longer
    assert run_judge(judge).answered == 4


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (error(401), "key was refused"),
        (error(402), "out of money"),
        (error(404), "not found"),
        (error(429, type="insufficient_quota"), "out of money"),
        (error(429, code="project_spend_limit_exceeded"), "out of money"),
        ((307, b"", {"Location": "/elsewhere"}), "redirects"),
    ],
)
def test_a_fault_that_every_call_shares_pauses_the_run(
    study, provider, new_judge, run_judge, trouble, said
):
    provider.answer = lambda request: trouble
    progress = run_judge(new_judge(study), concurrency=1)
    assert (progress.state, progress.failed, len(provider.requests)) == ("paused", 0, 1)
    assert said in progress.message


def test_a_server_that_is_down_pauses_the_run(study, new_judge, run_judge):
    progress = run_judge(new_judge(study, url=f"http://127.0.0.1:{free_port()}/v1"))
    assert "cannot be reached" in progress.message


def test_retry_after_is_honoured(study, provider, new_judge, run_judge):
    times = []

    def answer(request):
        times.append(time.time())
        return error(429, {"Retry-After": "0.4"}) if len(times) == 1 else verdict("A")

    provider.answer = answer
    run_judge(new_judge(study), concurrency=1)
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    "reply",
    [
        completion('{"verdict": "A"}', finish="length"),
        completion('{"verdict": "A"}', finish="something_new"),
        completion('{"verdict": "A"}', refusal="No."),
        completion(None),
        completion("Both have merit. \0 \ud800"),
    ],
)
def test_a_reply_without_a_clear_verdict_is_invalid(study, provider, new_judge, run_judge, reply):
    provider.answer = lambda request: reply
    assert run_judge(new_judge(study)).invalid == 4
    assert {row["choice"] for row in exported(study)} == {"invalid"}


def test_the_key_is_sent_and_never_kept(study, provider, new_judge, run_judge, monkeypatch):
    judge = new_judge(study, key_env="SOME_KEY")
    assert "SOME_KEY is not set" in run_judge(judge, no_budget=True).message
    monkeypatch.setenv("SOME_KEY", "sk-very-secret")
    provider.answer = lambda request: error(401, message="Incorrect key: sk-very-secret")
    assert "[key]" in run_judge(judge, no_budget=True).message
    assert provider.heads[0][1]["Authorization"] == "Bearer sk-very-secret"
    assert "very-secret" not in repr(list(Call.objects.values()))


def test_a_budget_is_a_hard_stop_that_a_restart_does_not_reset(db, provider, new_judge, run_judge):
    judge = new_judge(make_study(pairs(20)), price_in=0, price_out=1e5, max_tokens=10)  # $1 a call
    for budget, paid in ((7.5, 7), (7.5, 7), (12, 12)):
        progress = run_judge(judge, budget=budget, concurrency=16)
        assert (len(provider.requests), progress.spent, progress.state) == (
            paid,
            paid,
            "paused",
        )


def test_a_budget_that_cannot_be_enforced_starts_nothing(study, new_judge, run_judge):
    with pytest.raises(Refusal, match="cannot be enforced"):
        run_judge(new_judge(study), budget=5)


def test_several_workers_keep_to_one_limit_and_ask_once(
    transactional_db, provider, new_judge, at_once
):
    study = make_study(pairs(30))
    provider.answer = lambda request: time.sleep(0.03) or verdict("A")
    (run,) = runs.start_runs(study, [new_judge(study)], concurrency=4)
    at_once(work_on_run, [run.pk] * 3)
    assert (len(provider.requests), len(exported(study))) == (60, 60)
    assert 1 < provider.peak <= 4


@pytest.mark.parametrize("guarded", [True, False])
def test_a_call_answered_twice_is_stored_once_and_unguarded_would_not_be(
    study, new_judge, monkeypatch, guarded
):
    (run,) = runs.start_runs(study, [new_judge(study)], concurrency=1)
    (slow,) = calls.claim_calls(run, token=1).calls
    Call.objects.update(due=0)
    (rival,) = calls.claim_calls(run, token=2).calls
    result = Result(slow.id, Reply('{"verdict": "A"}', True, 1, 1))
    results.record_results(run, 2, [(rival, result)])
    if guarded:
        results.record_results(run, 1, [(slow, result)])
        assert len(exported(study)) == 1
    else:
        stored = results._StoredCall(token=1, first_reply="", cost=0, reply="")
        monkeypatch.setattr(results, "_unanswered", lambda ids: dict.fromkeys(ids, stored))
        with pytest.raises(IntegrityError):
            results.record_results(run, 1, [(slow, result)])


def test_a_rate_limit_holds_across_workers(transactional_db, provider, new_judge, at_once):
    study, times = make_study(pairs(15)), []
    provider.answer = lambda request: times.append(time.time()) or verdict("A")
    (run,) = runs.start_runs(study, [new_judge(study, limits={"per_minute": 1200})], concurrency=30)
    began = time.time()
    at_once(work_on_run, [run.pk] * 2)
    assert len(times) == 30
    assert all(at - began >= (count - 6) / 20 for count, at in enumerate(sorted(times), 1))


@pytest.mark.parametrize("exempt", [False, True])
def test_calls_go_through_the_environments_proxy(
    study, provider, new_judge, run_judge, monkeypatch, exempt
):
    with model_server() as proxy:
        monkeypatch.setenv("http_proxy", f"http://user:word@127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "")
        assert run_judge(new_judge(study)).answered == 4
    assert (len(provider.requests), len(proxy.requests)) == ((4, 0) if exempt else (0, 4))
    for path, headers in proxy.heads:
        assert path == f"{provider.url}/chat/completions"
        assert headers["Proxy-Authorization"] == "Basic dXNlcjp3b3Jk"


def test_a_proxy_that_refuses_pauses_the_run_and_keeps_its_password(
    study, new_judge, run_judge, monkeypatch
):
    with model_server() as proxy:  # which knows no CONNECT
        monkeypatch.setenv("https_proxy", f"http://user:very-secret@127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        progress = run_judge(new_judge(study, url=f"https://127.0.0.1:{free_port()}/v1"))
    assert progress.state == "paused" and "501" in progress.message
    assert "very-secret" not in progress.message + repr(list(Call.objects.values()))
