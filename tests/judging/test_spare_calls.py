"""With many calls at once, a worker holds some ready beyond those that are in flight."""

import time

import pytest

from judging import calls, runs
from judging.models import Budget, Call, Run
from judging.protocols import PROTOCOLS
from judging.protocols.base import Question, Server
from judging.transport import Transport
from judging.worker import work_on_run
from tests.support.factories import exported, make_study, pairs
from tests.support.model_server import verdict

DOLLAR_A_CALL = {"price_in": 0, "price_out": 1e5, "max_tokens": 10}
QUESTION = Question("m", [{"role": "user", "content": "?"}], None, None, {})


@pytest.fixture
def study(transactional_db):
    return make_study(pairs(200))


@pytest.mark.parametrize("workers", [1, 3])
def test_the_provider_never_sees_more_than_the_limit(study, provider, new_judge, at_once, workers):
    provider.answer = lambda request: time.sleep(0.1) or verdict("A")
    (run,) = runs.start_runs(study, [new_judge(study)], concurrency=32)
    at_once(work_on_run, [run.pk] * workers)
    assert len(provider.requests) == len(exported(study)) == 400
    assert 8 < provider.peak <= 32


def test_only_a_worker_that_is_alone_gets_them_and_they_keep_others_out(study, new_judge):
    (run,) = runs.start_runs(study, [new_judge(study)], concurrency=40)
    claim = calls.claim_calls(run, token=1, spare=10)
    assert (len(claim.calls), claim.at_once) == (50, 40)
    calls.give_back(run, 1, claim.calls[:5])
    assert not calls.claim_calls(run, token=2, spare=10).calls
    calls.give_back(run, 1, claim.calls[5:20])
    rival = calls.claim_calls(run, token=2, spare=10)
    assert (len(rival.calls), rival.at_once) == (10, 10)
    assert calls.claim_calls(run, token=1, spare=10) == ([], 30)


def test_a_pause_gives_back_the_unsent_calls_and_their_money(
    study, provider, new_judge, monkeypatch
):
    provider.answer = lambda request: time.sleep(0.1) or verdict("A")
    (run,) = runs.start_runs(study, [new_judge(study, **DOLLAR_A_CALL)], 32, budget=1000)
    claim = calls.claim_calls

    def pausing(*arguments):
        if Call.objects.filter(state=Call.State.LEASED).count() > 32:
            runs.pause_run(run.pk)
        return claim(*arguments)

    monkeypatch.setattr(calls, "claim_calls", pausing)
    monkeypatch.setattr("judging.worker._POLL_SECONDS", 0.001)
    work_on_run(run.pk)
    assert Run.objects.get().state == "paused"
    assert not Call.objects.filter(state=Call.State.LEASED).exists()
    assert Budget.objects.get().committed == len(provider.requests) == len(exported(study))


@pytest.mark.parametrize(("reply", "sent"), [(verdict("A"), 5), ((429, {}, {}), 1)])
def test_they_stop_going_out_once_a_call_has_failed(provider, reply, sent):
    provider.answer = lambda request: reply
    with Transport(PROTOCOLS["openai"], Server(provider.url, "", "")) as transport:
        transport.send(((n, QUESTION) for n in range(5)), at_once=1)
        while transport.collect(0.5):
            pass
        assert (len(provider.requests), len(transport.unsent)) == (sent, 5 - sent)
