"""An error that hits every call pauses the run. One that hits some items does not."""

import random
import re
import time
from itertools import count

import pytest

from judging import runs
from judging.models import Run
from judging.progress import progress
from judging.worker import work_on_run
from tests.support.factories import exported, make_study, pairs
from tests.support.model_server import prefers_longer

pytestmark = pytest.mark.django_db
PRICES = {"price_in": 0, "price_out": 1e5, "max_tokens": 10}
# Calls in flight, failures that open the breaker, and test calls.
MAX_CALL_COUNT = 8 + 5 + 5
BAD_REQUEST = 400, {"error": {"message": "Unknown parameter: 'seed'."}}, {}
SERVER_ERROR = 500, {"error": {"message": "Crashed."}}, {}
FILTERED = 400, {"error": {"code": "content_filter", "message": "Filtered."}}, {}


def get_item_number(request):
    return int(re.search(r"Question (\d+)\?", str(request))[1])


def assert_few_requests(requests):
    assert len({str(request) for request in requests}) <= MAX_CALL_COUNT
    # With the tests' short backoff, four calls can use five retries each before the breaker opens.
    assert len(requests) <= MAX_CALL_COUNT + 4 * 5


def resume_and_work(run_id):
    runs.resume_run(Run.objects.get(pk=run_id))
    work_on_run(run_id)
    return progress(run_id)


@pytest.mark.parametrize(
    ("response", "cause", "advice"),
    [
        (BAD_REQUEST, "Unknown parameter: 'seed'", "Check the judge's model"),
        ((529, {"error": {"message": "Overloaded"}}, {}), "HTTP 529", "has recovered"),
        (SERVER_ERROR, "Crashed", "server's log"),
        ((200, b"<!doctype html><html>Sign in</html>", {}), "web page", "base URL"),
        ((400, [{"error": {"message": "API key not valid."}}], {}), "API key", "valid key"),
    ],
)
def test_an_error_that_hits_every_call_pauses_the_run_until_it_is_fixed(
    provider, new_judge, run_judge, response, cause, advice
):
    study = make_study(pairs(40))
    provider.answer = lambda request: response
    paused = run_judge(new_judge(study, **PRICES), budget=100)
    assert paused.state == "paused"
    assert_few_requests(provider.requests)
    assert cause in paused.message and advice in paused.message and "budget" not in paused.message

    provider.requests.clear()
    assert resume_and_work(paused.id).state == "paused"
    assert_few_requests(provider.requests)

    provider.answer = prefers_longer
    done = resume_and_work(paused.id)
    assert (done.state, done.failed, done.errors, len(exported(study))) == ("done", 0, [], 80)


def test_billed_failures_that_use_up_the_budget_are_named_as_the_cause(
    provider, new_judge, run_judge
):
    provider.answer = lambda request: (200, b'{"choices": [', {})
    paused = run_judge(new_judge(make_study(pairs(20)), **PRICES), budget=3.5)
    assert (paused.state, paused.spent) == ("paused", 3)
    assert "base URL" in paused.message and "budget" not in paused.message


def test_an_error_that_begins_midway_pauses_the_run(provider, new_judge, run_judge):
    request_index = count()
    provider.answer = lambda request: (
        prefers_longer(request) if next(request_index) < 30 else BAD_REQUEST
    )
    paused = run_judge(new_judge(make_study(pairs(60))), concurrency=1)
    assert (paused.state, paused.answered, paused.failed) == ("paused", 30, 10)


def test_a_short_outage_does_not_pause_the_run(provider, new_judge, run_judge, monkeypatch):
    # Long enough that no single call uses up its attempts during the outage.
    monkeypatch.setattr("judging.results.FIRST_WAIT_SECONDS", 0.05)
    request_index = count()
    provider.answer = lambda request: (
        SERVER_ERROR if 10 <= next(request_index) < 19 else prefers_longer(request)
    )
    assert run_judge(new_judge(make_study(pairs(20))), concurrency=1).answered == 40


@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize(
    ("response", "failing_count"), [(BAD_REQUEST, 16), (SERVER_ERROR, 6), (FILTERED, 32)]
)
def test_failures_of_particular_items_do_not_pause_the_run(
    provider, new_judge, run_judge, response, failing_count, concurrency
):
    failing_items = random.Random(0).sample(range(40), failing_count)

    def answer(request):
        if get_item_number(request) in failing_items:
            return response
        time.sleep(0.001 * concurrency)  # Errors come back sooner than replies.
        return prefers_longer(request)

    provider.answer = answer
    ended = run_judge(new_judge(make_study(pairs(40))), concurrency=concurrency)
    assert (ended.state, ended.failed) == ("done", 2 * failing_count)
    if response is not SERVER_ERROR:
        provider.requests.clear()
        assert resume_and_work(ended.id).state == "done"
        assert len(provider.requests) == 2 * failing_count


def test_a_filter_that_blocks_every_item_pauses_the_run(provider, new_judge, run_judge):
    provider.answer = lambda request: FILTERED
    paused = run_judge(new_judge(make_study(pairs(50))), concurrency=1)
    assert (paused.state, len(provider.requests)) == ("paused", 35)
