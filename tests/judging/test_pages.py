"""What the Judges pages show."""

import pytest

from improving import drift
from judging import runs
from judging.judges import add_judge, remove_judge, spec_of
from judging.models import Run
from judging.progress import progress
from judging.worker import work_on_run
from studies.editing import save_named
from tests.support.factories import exported, make_study, pairs
from tests.support.model_server import completion, verdict

pytestmark = pytest.mark.django_db
JUDGES_PAGE = "/studies/study/judges/"
PROMPTS = [{"prompt": "Name a colour."}, {"prompt": "Name a fruit."}]


@pytest.fixture
def study(owner):
    return make_study(pairs(4), owner=owner)


def test_a_cancelled_run_says_how_far_it_got(study, researcher, new_judge, run_judge):
    paused = run_judge(new_judge(study, price_in=0, price_out=1e5, max_tokens=10), budget=3)
    page = researcher.post(JUDGES_PAGE, {"cancel": paused.id}, follow=True).text
    assert "3 of 8 calls answered, 5 cancelled" in page and "Raise it" not in page
    Run.objects.update(call_count=None, spent=None)  # as an earlier version stored it
    expected = "3 calls answered before it was cancelled, $3.0000 spent of $3."
    assert str(progress(paused.id)) == expected


def test_a_drift_check_does_not_replace_the_judges_run(study, researcher, new_judge, run_judge):
    run_judge(judge := new_judge(study))
    check = drift.start_recheck(judge)
    page = researcher.get(JUDGES_PAGE).text
    assert "8 of 8 calls" in page and "Drift check" in page and "0 of 16 calls" in page
    work_on_run(check.pk)
    page = researcher.get(JUDGES_PAGE).text
    assert "8 of 8 calls" in page and "16 calls" not in page


def test_a_score_judges_replies_link_to_their_items(
    study, provider, researcher, api, new_judge, run_judge
):
    provider.answer = lambda request: verdict("7")
    run_judge(judge := new_judge(study, mode="score"))
    page = researcher.get(f"{JUDGES_PAGE}{judge.pk}/").text
    assert page.count("Score 7") == 8
    assert all(page.count(f'/{item.pk}/">{item.key}</a>') == 2 for item in study.items.all())
    replies = api.get(f"/api/v1{JUDGES_PAGE}{judge.pk}/replies/").json()
    assert sorted(reply["pairs"] for reply in replies) == [[f"p{n // 2}"] for n in range(8)]


def test_changing_a_judge_is_not_called_adding_one(study, researcher, new_judge):
    page = researcher.get(f"{JUDGES_PAGE}new/?from={new_judge(study).pk}").text
    assert "<h1>Change bot</h1>" in page and "Add a judge" not in page


def test_tuning_candidates_are_not_listed_as_judges(study, researcher, new_judge):
    judge = new_judge(study)
    candidate = add_judge(study, "bot", spec_of(judge), candidate=True)
    runs.start_runs(study, [candidate], for_tuning=True)
    for path in ("", "rules/new/", "runs/new/", f"{judge.pk}/"):
        page = researcher.get(JUDGES_PAGE + path).text
        assert "bot@2" not in page and f"{JUDGES_PAGE}{candidate.pk}/" not in page
    assert "has not been adopted" in researcher.get(f"{JUDGES_PAGE}{candidate.pk}/").text


@pytest.mark.parametrize("path", ["judges/", "", "data/"])
def test_a_study_of_prompts_shows_them_and_its_writers(owner, researcher, new_judge, path):
    new_judge(make_study(PROMPTS, owner=owner), "small-writer", mode="generate")
    page = researcher.get(f"/studies/study/{path}").text
    assert "2 prompts" in page and "Name a fruit." in page and "small-writer" in page
    assert "Upload a file" not in page


def test_a_writer_named_after_a_renamed_model_skips_its_answered_prompts(
    provider, new_judge, run_judge
):
    study = make_study(PROMPTS)
    provider.answer = lambda request: completion(f"Response {len(provider.requests)}.")
    run_judge(new_judge(study, "draft", mode="generate"), {"sample": 1})
    save_named(study.language_models.get(), {"name": "final"})
    run_judge(new_judge(study, "final", mode="generate"))
    assert len(provider.requests) == len(PROMPTS)


def test_a_deleted_writers_name_can_be_used_again(provider, new_judge, run_judge):
    study = make_study(PROMPTS)
    provider.answer = lambda request: completion(f"Written at {request['temperature']}.")
    run_judge(deleted := new_judge(study, "small", mode="generate", temperature=0))
    remove_judge(deleted)
    assert run_judge(new_judge(study, "small", mode="generate", temperature=1)).answered == 2
    authors = {
        (row[f"{side}_model"], row[side][:12]) for row in exported(study, "pairs") for side in "ab"
    }
    assert authors == {("small", "Written at 0"), ("small@2", "Written at 1")}
