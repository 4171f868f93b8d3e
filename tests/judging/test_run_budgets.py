"""Which budget a run spends from, and what the page says about it."""

import pytest

from judging import runs, worker
from judging.models import Budget, Run
from judging.planning import Scope
from judging.progress import progress
from judging.retries import retry_invalid_calls
from judging.worker import work_on_run
from tests.support.factories import load, make_study, pairs
from tests.support.model_server import completion, prefers_longer

pytestmark = pytest.mark.django_db
DOLLAR_A_CALL = {"price_in": 0, "price_out": 1e5, "max_tokens": 10}
JUDGES_PAGE = "/studies/study/judges/"


@pytest.fixture
def study(owner):
    return make_study(pairs(5), owner=owner)


@pytest.mark.parametrize(
    ("pair_count", "scope", "budget", "expected_spent"),
    [(5, None, 3, 2), (8, None, 10, 8), (5, {"repeats": 2}, 10, 10)],
    ids=["another amount", "new items", "another scope"],
)
def test_a_new_run_starts_with_its_whole_budget(
    study, provider, new_judge, run_judge, pair_count, scope, budget, expected_spent
):
    provider.answer = lambda request: (
        (400, {}, {}) if "Question 0?" in str(request) else prefers_longer(request)
    )
    first = run_judge(judge := new_judge(study, **DOLLAR_A_CALL), budget=10)
    provider.answer = prefers_longer
    load(study, {"more.jsonl": pairs(pair_count)})
    second = run_judge(judge, scope, budget=budget)
    assert (second.spent, second.budget_used) == (expected_spent, expected_spent)
    assert str(progress(first.id)) == "8 of 10 calls answered, $8.0000 spent of $10."


def test_changing_the_budget_keeps_the_other_settings(study, researcher, new_judge, run_judge):
    scope = {"model": "hidden-alpha", "repeats": 2}
    paused = run_judge(
        new_judge(study, **DOLLAR_A_CALL), scope, budget=3, concurrency=3, follow=True
    )
    settings = Run.objects.values("scope", "concurrency", "follows").get()
    assert "Change the budget" in researcher.get(JUDGES_PAGE).text
    researcher.post(JUDGES_PAGE, {"change_budget": paused.id, "budget": 25})
    work_on_run(paused.id)
    assert Run.objects.values("scope", "concurrency", "follows").get() == settings
    assert str(progress(paused.id)) == "20 of 20 calls answered, $20.0000 spent of $25."


def test_judges_that_share_a_budget_show_its_total_and_go_on_together(
    study, researcher, api, new_judge
):
    judges = [new_judge(study, name, **DOLLAR_A_CALL) for name in ("one", "two", "three")]
    started = runs.start_runs(study, judges, budget=13)
    for run in started:
        work_on_run(run.pk)
    expected = "$3.0000 spent. In all, $13.0000 of the $13 budget that it shares with one and three"
    assert expected in researcher.get(JUDGES_PAGE).text
    api.post(f"/api/v1/studies/study/runs/{started[1].pk}/resume/", {"budget": 30}, format="json")
    for run in started:
        work_on_run(run.pk)
    listed = api.get("/api/v1/studies/study/runs/").json()
    assert {(run["state"], run["spent"], run["budget_used"]) for run in listed} == {
        ("done", 10, 30)
    }


def test_a_run_that_gets_its_first_budget_keeps_what_it_has_spent(study, new_judge, run_judge):
    judge = new_judge(study, limits={"cap": 4}, **DOLLAR_A_CALL)
    run_judge(judge)
    paused = run_judge(new_judge(study, limits={"cap": 100}, **DOLLAR_A_CALL), budget=6)
    assert (paused.state, paused.spent, Budget.objects.get().committed) == ("paused", 6, 6)


def test_a_trial_does_not_pay_for_failures_outside_its_scope(study, provider, new_judge, run_judge):
    provider.answer = lambda request: (
        (200, {"usage": {"prompt_tokens": 1, "completion_tokens": 10}, "error": {"code": 400}}, {})
        if "Question 0?" in str(request)
        else prefers_longer(request)
    )
    first = run_judge(judge := new_judge(study, **DOLLAR_A_CALL))
    (trial,) = runs.start_runs(study, [judge], scope=Scope(pairs=["p1"], repeats=2))
    assert (progress(trial.pk).total, progress(first.id).failed) == (2, 2)


@pytest.mark.parametrize("is_waived_first", [False, True])
def test_calls_in_flight_count_towards_a_budget_that_is_set_meanwhile(
    study, provider, new_judge, monkeypatch, is_waived_first
):
    (run,) = runs.start_runs(
        study, [new_judge(study, **DOLLAR_A_CALL)], 2, 100 if is_waived_first else None
    )
    record_results = worker.record_results

    def set_budget_then_record(*arguments):
        monkeypatch.setattr(worker, "record_results", record_results)
        if is_waived_first:
            runs.resume_run(run, no_budget=True)
        runs.resume_run(run, budget=5)
        record_results(*arguments)

    monkeypatch.setattr(worker, "record_results", set_budget_then_record)
    work_on_run(run.pk)
    result = progress(run.pk)
    assert (len(provider.requests), result.spent, result.budget_used) == (5, 5, 5)


def test_repeating_a_finished_run_keeps_its_card_and_gives_a_retry_no_new_budget(
    study, provider, researcher, new_judge, run_judge
):
    provider.answer = lambda request: completion("Unsure.")
    judge = new_judge(study, **DOLLAR_A_CALL)
    run_judge(judge, budget=12)
    assert str(run_judge(judge, budget=12)) == "No call was needed."
    page = researcher.get(JUDGES_PAGE).text
    assert "10 of 10 calls answered" in page and "See the invalid replies" in page
    work_on_run(retry_invalid_calls(judge).pk)
    assert len(provider.requests) == 12


def test_repeating_a_following_run_does_not_renew_its_budget(study, provider, new_judge, run_judge):
    judge = new_judge(study, **DOLLAR_A_CALL)
    run_judge(judge, budget=12, follow=True)
    repeated = run_judge(judge, budget=12, follow=True)
    load(study, {"more.jsonl": pairs(20)})
    work_on_run(repeated.id)
    assert len(provider.requests) == 12


@pytest.mark.parametrize("prices", [{}, DOLLAR_A_CALL], ids=["unpriced", "priced"])
def test_a_run_whose_calls_were_all_retried_is_not_shown_as_needing_none(
    study, provider, researcher, new_judge, run_judge, prices
):
    provider.answer = lambda request: completion("Unsure.")
    run_judge(judge := new_judge(study, **prices))
    provider.answer = prefers_longer
    work_on_run(retry_invalid_calls(judge).pk)
    page = researcher.get(JUDGES_PAGE).text
    assert "No call was needed" not in page and "10 of 10 calls answered" in page
    assert page.count("$10.0000 spent") == (2 if prices else 0)
