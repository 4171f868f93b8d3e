"""Every billed token is counted, and spending limits hold when thinking exceeds the token limit."""

import random
import time

import pytest

from judging import budgets, runs
from judging.calls import claim_calls
from judging.models import Budget, Connection, Judge, Run
from judging.protocols import anthropic, ollama, openai
from judging.protocols.base import Question
from judging.results import record_results
from judging.single import ask_once
from judging.transport import Result
from studies.errors import Refusal
from tests.support.factories import make_study, pairs
from tests.support.model_server import verdict

PRICES = {"price_in": 2, "price_out": 10}
RESERVED = 0.5


def build_openai_body(**usage):
    return verdict("A")[1] | {"usage": usage}


def build_anthropic_body(**usage):
    return {"content": [], "stop_reason": "end_turn", "usage": usage}


# The expected costs are in millionths of a dollar, at $2 and $10 per million tokens.
@pytest.mark.parametrize(
    ("protocol", "body", "expected"),
    [
        (openai, build_openai_body(prompt_tokens=100, completion_tokens=5, total_tokens=955), 200 + 8550),
        (openai, build_openai_body(prompt_tokens=100, total_tokens=955), 200 + 8550),
        (openai, build_openai_body(prompt_tokens=100.0, completion_tokens=5, total_tokens=50), 200 + 50),
        (openai, build_openai_body(prompt_tokens=100, completion_tokens=905, total_tokens=1005, completion_tokens_details={"reasoning_tokens": 900}), 200 + 9050),
        (openai, build_openai_body(prompt_tokens=100, completion_tokens=5, total_tokens=1005, completion_tokens_details={"reasoning_tokens": 900}), 200 + 9050),
        (openai, build_openai_body(prompt_tokens=100, completion_tokens=5, completion_tokens_details={"reasoning_tokens": 900}), 200 + 9050),
        (openai, build_openai_body(prompt_tokens=2000, completion_tokens=5, prompt_tokens_details={"cached_tokens": 400, "cache_write_tokens": 1600}), 800 + 4000 + 50),
        (openai, build_openai_body(total_tokens=90_000), 900_000),
        (openai, build_openai_body(total_tokens=900), RESERVED * 1e6),
        (openai, build_openai_body(prompt_tokens=0, completion_tokens=0, total_tokens=0), RESERVED * 1e6),
        (openai, {"error": {"code": 502}, "usage": {"prompt_tokens": 100, "completion_tokens": 7}}, 200 + 70),
        (anthropic, build_anthropic_body(input_tokens=10, cache_read_input_tokens=90, cache_creation_input_tokens=1000, output_tokens=5), 200 + 2500 + 50),
        (anthropic, build_anthropic_body(input_tokens=0, cache_creation_input_tokens=1000, cache_creation={"ephemeral_5m_input_tokens": 600, "ephemeral_1h_input_tokens": 400}, output_tokens=5), 1500 + 1600 + 50),
        (ollama, {"message": {"content": "", "thinking": "Hm."}, "done_reason": "length", "prompt_eval_count": 100, "prompt_eval_cached_count": 60, "eval_count": 300}, 200 + 3000),
    ],
)  # fmt: skip
def test_the_cost_covers_every_billed_token(protocol, body, expected):
    cost = budgets.cost_of(Judge(**PRICES), RESERVED, protocol.read(200, body))
    assert cost == pytest.approx(expected / 1e6)


def test_the_reservation_covers_a_prompt_that_is_all_written_to_the_cache():
    judge, prompt = Judge(max_tokens=20, **PRICES), "7" * 10_000
    question = Question("m", [{"role": "user", "content": prompt}], None, 20, {})
    # One token for each digit, at 1.25 times $2, and 20 output tokens at $10.
    assert budgets.most_it_costs(judge, question, Connection()) >= (25_000 + 200) / 1e6


def bill_thinking(provider, get_thinking_tokens, is_in_completion_tokens=False):
    """Make `provider` bill thinking beyond any limit. Return the list of its charges."""
    charges = []

    def answer(request):
        output_tokens = 5 + get_thinking_tokens()
        charges.append((100 * PRICES["price_in"] + output_tokens * PRICES["price_out"]) / 1e6)
        time.sleep(0.01)  # so that calls overlap
        body = build_openai_body(
            prompt_tokens=100,
            completion_tokens=output_tokens if is_in_completion_tokens else 5,
            total_tokens=100 + output_tokens,
        )
        return 200, body, {}

    provider.answer = answer
    return charges


@pytest.mark.parametrize("is_in_completion_tokens", [False, True])
@pytest.mark.parametrize("concurrency", [1, 64])
def test_a_budget_holds_when_thinking_exceeds_the_token_limit(
    db, provider, new_judge, run_judge, concurrency, is_in_completion_tokens
):
    charges = bill_thinking(provider, lambda: 850, is_in_completion_tokens)
    judge = new_judge(make_study(pairs(40)), max_tokens=20, **PRICES)
    progress = run_judge(judge, budget=0.25, concurrency=concurrency)
    assert progress.state == "paused"
    assert 0.22 < sum(charges) <= 0.25
    assert progress.spent == pytest.approx(sum(charges))


def test_a_cap_holds_when_later_calls_think_much_longer(db, provider, new_judge, run_judge):
    generator = random.Random(0)
    charges = bill_thinking(provider, lambda: generator.randint(5000, 20_000) if charges else 30)
    judge = new_judge(make_study(pairs(40)), max_tokens=20, limits={"cap": 3}, **PRICES)
    assert run_judge(judge, concurrency=64).state == "paused"
    assert 2.5 < sum(charges) <= 3
    assert provider.peak > 1


def test_a_budget_holds_when_the_first_replies_have_no_thinking(db, provider, new_judge, run_judge):
    charges = bill_thinking(provider, lambda: 2000 if len(charges) >= 3 else 0)
    judge = new_judge(make_study(pairs(40)), max_tokens=20, **PRICES)
    assert run_judge(judge, budget=0.25, concurrency=64).state == "paused"
    assert 0.2 < sum(charges) <= 0.25


def test_a_budget_holds_on_resuming_a_run_that_recorded_no_peak(db, provider, new_judge, run_judge):
    """Earlier releases stored the replies, but not `Connection.output_token_peaks`."""
    charges = bill_thinking(provider, lambda: 850)
    judge = new_judge(make_study(pairs(40)), max_tokens=20, **PRICES)
    run_judge(judge, budget=0.15, concurrency=64)
    Connection.objects.update(output_token_peaks={})
    judge = Judge.objects.get(pk=judge.pk)
    assert run_judge(judge, budget=0.25, concurrency=64).state == "paused"
    assert 0.22 < sum(charges) <= 0.25


def test_runs_that_share_a_budget_leave_each_others_margins(db, new_judge):
    study = make_study(pairs(10))
    judges = [new_judge(study, name, max_tokens=20, **PRICES) for name in ("first", "second")]
    # The margin is $0.33 a call, so $1.10 covers three of them besides each run's first call.
    started_runs = runs.start_runs(study, judges, concurrency=64, budget=1.1)
    claims = [claim_calls(run, token) for token, run in enumerate(started_runs)]
    assert [len(claim.calls) for claim in claims] == [4, 1]


def test_a_call_in_flight_is_charged_to_a_budget_that_is_set_meanwhile(db, new_judge):
    study = make_study(pairs(1))
    judge = new_judge(study, max_tokens=20, **PRICES)
    (run,) = runs.start_runs(study, [judge], concurrency=1)
    (call,) = claim_calls(run, 1).calls
    runs.pause_run(run.pk)
    runs.start_runs(study, [judge], concurrency=1, budget=1)
    reply = openai.read(200, build_openai_body(prompt_tokens=100, completion_tokens=5))
    record_results(run, 1, [(call, Result(call.id, reply, "{}"))])
    assert Budget.objects.get().committed == pytest.approx(250e-6)
    assert Run.objects.get().spent == pytest.approx(250e-6)


def test_a_provider_that_keeps_to_the_limit_gets_full_concurrency(
    db, provider, new_judge, run_judge
):
    bill_thinking(provider, lambda: 0)
    judge = new_judge(make_study(pairs(20)), max_tokens=20, **PRICES)
    assert run_judge(judge, budget=0.1).state == "done"
    assert provider.peak > 1
    assert Connection.objects.get().output_token_peaks == {}


def test_single_requests_reserve_for_thinking_too(db, provider, new_judge):
    charges = bill_thinking(provider, lambda: 5000)
    judge = new_judge(make_study(pairs(1)), max_tokens=20, limits={"cap": 0.22}, **PRICES)
    with pytest.raises(Refusal, match="could exceed the cap"):
        for _ in range(10):
            ask_once(Run(judge=judge), "Summarize.", 20)
    assert 0 < sum(charges) <= 0.22
