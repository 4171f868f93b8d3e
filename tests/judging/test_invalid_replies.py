"""The causes of invalid replies, and asking their calls again."""

import io
import json
import zipfile
from collections import Counter
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from judging import runs
from judging.models import Call, Run
from judging.progress import progress
from judging.retries import retry_invalid_calls
from judging.worker import work_on_run
from studies.errors import Refusal
from studies.lifecycle import create_study
from tests.support.factories import exported, exported_bytes, load, make_study, pairs, write
from tests.support.model_server import completion, prefers_longer, verdict

pytestmark = pytest.mark.django_db
PRICED = {"price_in": 0, "price_out": 1e3, "max_tokens": 10}
EXPECTED_CAUSES = {"": 2, "token_limit": 4, "refused": 2}


def answer_by_token_limit(request):
    """Items 0 and 1 need 100 tokens, and item 2 is always refused."""
    if "Question 2?" in str(request):
        return completion("", refusal="No.")
    if "Question 3?" not in str(request) and request["max_tokens"] < 100:
        return completion('{"reasoning": "The fi', finish="length")
    return prefers_longer(request)


def count_causes(study):
    return Counter(Call.objects.filter(judge__study=study).values_list("invalid_cause", flat=True))


def count_choices(study):
    return Counter(row["choice"] for row in exported(study))


@pytest.fixture
def study(owner):
    return make_study(pairs(4), owner=owner)


@pytest.fixture
def judge(study, provider, new_judge, run_judge):
    provider.answer = answer_by_token_limit
    judge = new_judge(study, **PRICED)
    run_judge(judge, budget=20)
    provider.requests.clear()
    return judge


def test_each_cause_is_stored_and_shown(study, judge, researcher, api):
    assert count_causes(study) == EXPECTED_CAUSES
    page = researcher.get(f"/studies/study/judges/{judge.pk}/").text
    assert "4 of them cut off at the token limit, 2 of them refused by the model" in page
    assert page.count("Invalid: cut off at the token limit") == 4
    replies = api.get(f"/api/v1/studies/study/judges/{judge.pk}/replies/").json()
    assert Counter(reply["invalid_cause"] for reply in replies) == EXPECTED_CAUSES


def test_the_migration_derives_the_causes_of_old_rows(study, judge):
    Call.objects.update(invalid_cause="")
    migration = import_module("judging.migrations.0003_fill_invalid_causes")
    migration.fill_causes(apps, SimpleNamespace(connection=connection))
    assert count_causes(study) == EXPECTED_CAUSES


def test_restoring_an_archive_derives_the_causes_that_it_lacks(study, judge):
    Call.objects.update(invalid_cause="")
    archive = exported_bytes(study, "archive", "zip")
    assert b"token_limit" not in zipfile.ZipFile(io.BytesIO(archive)).read("judging_call.jsonl")
    load(restored := create_study("restored"), {"study.zip": archive})
    assert count_causes(restored) == EXPECTED_CAUSES


@pytest.mark.parametrize("through", ["page", "api"])
def test_one_action_asks_them_again_with_a_higher_limit(
    study, judge, provider, researcher, api, through
):
    if through == "page":
        researcher.post(f"/studies/study/judges/{judge.pk}/", {"retry": ""})
    else:
        assert api.post(f"/api/v1/studies/study/judges/{judge.pk}/retry/").status_code == 201
    work_on_run(Run.objects.first().pk)
    assert [request["max_tokens"] for request in provider.requests] == [1024] * 6
    assert count_choices(study) == {"a": 2, "b": 4, "invalid": 2}
    assert count_causes(study) == {"": 6, "refused": 2}
    assert study.judges.get().max_tokens == 1024
    assert progress(Run.objects.first().pk).budget_used == pytest.approx(0.14)


def test_a_retry_keeps_to_its_budget_and_a_cancelled_one_loses_nothing(study, judge, provider):
    provider.answer = lambda request: completion('{"verdict": "tie"}', usage=(1, 100))
    run = retry_invalid_calls(judge, max_tokens=100, budget=0.25)
    work_on_run(run.pk)
    assert (progress(run.pk).state, len(provider.requests)) == ("paused", 2)
    runs.cancel_run(run)
    assert str(progress(run.pk)).startswith("2 of 6 calls answered, 4 cancelled")
    assert count_choices(study) == {"b": 2, "tie": 2, "invalid": 4}
    assert judge.calls.filter(state=Call.State.ANSWERED).exclude(reply="").count() == 8
    work_on_run(retry_invalid_calls(judge, max_tokens=100, budget=1).pk)
    assert count_choices(study) == {"b": 2, "tie": 6}


def test_a_paused_run_takes_the_calls_and_goes_on(study, provider, new_judge, run_judge):
    provider.answer = lambda request: completion("The fi", finish="length")
    paused = run_judge(judge := new_judge(study, **PRICED), budget=0.035)
    provider.answer = prefers_longer
    work_on_run(retry_invalid_calls(judge, budget=10).pk)
    assert str(progress(paused.id)) == "8 of 8 calls answered, $0.1100 spent of $10."


def test_a_combined_call_keeps_the_verdicts_that_it_had(study, provider, new_judge, run_judge):
    for name in ("style", "facts"):
        study.criteria.create(name=name, question=f"Better {name}?")
    provider.answer = lambda request: completion('{"q1_verdict": "tie", "q2_verdict": "?"}')
    run_judge(judge := new_judge(study, together=True))
    provider.answer = lambda request: completion('{"q1_verdict": "?", "q2_verdict": "tie"}')
    work_on_run(retry_invalid_calls(judge).pk)
    assert count_choices(study) == {"tie": 16}


def test_a_score_judges_pairs_get_their_verdicts(study, provider, new_judge, run_judge):
    provider.answer = lambda request: completion("The sc", finish="length")
    run_judge(judge := new_judge(study, mode="score"))
    provider.answer = lambda request: verdict("7")
    work_on_run(retry_invalid_calls(judge).pk)
    assert count_choices(study) == {"tie": 4}


def test_a_writers_cut_off_responses_are_written_again(provider, new_judge, run_judge):
    study = make_study([{"prompt": "Q1"}, {"prompt": "Q2"}])
    provider.answer = lambda request: completion(
        json.dumps(request), finish="length" if request["max_tokens"] < 100 else "stop"
    )
    run_judge(new_judge(study, "long", mode="generate", max_tokens=100))
    ended = run_judge(writer := new_judge(study, "short", mode="generate", max_tokens=10))
    assert "cut off at the token limit" in ended.errors[0].message
    work_on_run(retry_invalid_calls(writer).pk)
    assert study.items.count() == 2


def test_a_retry_that_cannot_start_changes_nothing(study, judge):
    for options, message in (({"max_tokens": 5}, "at least 10"), ({"budget": -1}, "above zero")):
        with pytest.raises(Refusal, match=message):
            retry_invalid_calls(judge, **options)
    assert (study.judges.get().max_tokens, Run.objects.count()) == (10, 1)


def test_the_command_asks_them_again(site, provider):
    provider.answer = answer_by_token_limit
    site.run("import", "study", write(site.folder / "pairs.jsonl", pairs(2)))
    site.run("connect", "local", "--url", provider.url)
    site.run(
        "judge", "add", "study", "bot", "--connection", "local", "--model", "m", "--max-tokens", 10
    )
    assert "4 of them cut off at the token limit" in site.run("judge", "run", "study")
    assert site.run("judge", "retry", "study", "bot") == "bot: 4 of 4 calls answered."
