import json
import re

import pytest

from analysis.report import build_report
from improving import advice, cards, tuning, wording
from improving.changes import compare_versions
from improving.splits import split_labelled
from improving.tuning_work import carry_out, unattended_tunings, work_on_tuning
from judging.judges import JudgeSpec, add_judge, latest_judges, remove_judge
from judging.runs import start_runs
from judging.worker import work_on_run
from studies.errors import Refusal
from studies.models import Label
from studies.sampling import draw_sample
from tests.support.factories import exported, label, load, make_study, row_of
from tests.support.taste import colour_pairs, liked, outputs, player, study_with_taste

pytestmark = pytest.mark.usefixtures("transactional_db")


def tuned(judge, **options):
    started = tuning.start_tuning(judge, attended=True, concurrency=32, **options)
    carry_out(started.pk)
    started.refresh_from_db()
    return started


def run(judge):
    work_on_run(start_runs(judge.study, [judge], 32, attended=True)[0].pk)


@pytest.mark.parametrize("rows", [colour_pairs(150), outputs(150)], ids=["pairs", "grades"])
def test_a_planted_taste_is_found_and_proven_on_prompts_that_taught_nothing(provider, rows):
    provider.answer = player(learns=True)
    study, judge = study_with_taste(rows, provider.url)
    done = tuned(judge)
    assert (done.state, done.result["outcome"], done.test_use) == ("done", "better", 1)
    assert done.result["n"] == len(done.splits["test"]) and done.result["after"]["value"] > 0.6
    (winner,) = latest_judges(study)
    assert winner.version == done.winner and "is better than j@1" in wording.outcome(done)
    assert {one["kind"] for one in done.candidates} == {"examples", "guideline", "both"}

    # Whatever a request says outside its own case comes from the example split.
    number = {name: {key[1:] for key in keys} for name, keys in done.splits.items()}
    taught, on_test = set(), set()
    for request in provider.requests:
        prompt = request["messages"][0]["content"]
        own = set(re.findall(r"<prompt-\w+>\nDescribe thing 0-(\d+)", prompt))
        rest = re.sub(r"<((?:prompt|response)[-\w]+)>\n.*?</\1>", "", prompt, flags=re.S)
        taught |= set(re.findall(r"(?:thing 0-|Thing |remark-on-i)(\d+)", rest))
        if own & number["test"]:
            on_test.add(re.sub(r"[0-9a-f]{12}", "", rest))
    assert len(taught) >= advice.EXAMPLES and taught <= number["examples"]
    assert len(on_test) == 2  # the starting judge and the winner, and no loser

    run(winner)
    assert winner.rater.labels.values("item").distinct().count() == len(rows)
    criterion = None if "a" in rows[0] else "overall"
    report = build_report(study)
    assert row_of(report, criterion=criterion, judge=winner.title)["n"] == len(number["test"])
    assert {row["judge"] for row in report["agreement"]} == {"j", winner.title}
    again = make_study(rows, exported(study, everything=True), "again")
    assert row_of(build_report(again), criterion=criterion, judge=winner.title)["n"] == len(
        number["test"]
    )

    compared = compare_versions(winner)
    assert compared["before"] == "j" and any(
        line.startswith("+Their verdict") for line in compared["diff"]
    )
    (change,) = compared["changes"]
    assert change["difference"] == done.result["difference"]
    assert len(change["fixed"]) > len(change["broken"])
    assert {unit["pair"] for unit in change["fixed"]} <= set(done.splits["test"])


def test_a_judge_that_ignores_its_examples_is_seldom_called_better(provider):
    outcomes = []
    for seed in range(40):
        provider.answer = player(learns=False, seed=seed, skill=0.5)
        study, judge = study_with_taste(outputs(70, seed), provider.url, f"s{seed}")
        done = tuned(judge, anyway=True)
        outcomes.append(done.result["outcome"])
        assert (latest_judges(study) == [judge]) == (outcomes[-1] != "better")
    assert outcomes.count("better") <= 0.05 * len(outcomes)


def test_examples_teach_no_side_and_keep_a_comment_with_the_order_that_its_writer_saw():
    rows = [
        row | {"a": f"Thing {n} is amber.", "b": f"Thing {n} is blue."}
        for n, row in enumerate(colour_pairs(20))
    ]
    labels = [
        label(row["pair"], "me", "a", shown_first="ab"[n % 2], comment=f"I like {'AB'[n % 2]}.")
        for n, row in enumerate(rows)
    ]
    study = make_study(rows, labels)
    judge, criterion = add_judge(study, "j", JudgeSpec(rule="longer")), study.criteria.get()
    text = advice.examples(
        advice.lessons(judge, criterion, "", [row["pair"] for row in rows]), criterion
    )
    shown = re.findall(
        r"First response: Thing \d+ is (\w+).*?I like (\w).*?verdict: the (\w+)", text, re.S
    )
    assert sorted(shown) == [("amber", "A", "first")] * 3 + [("blue", "B", "second")] * 3


def test_only_the_chosen_peoples_taste_is_taught(provider):
    provider.answer, rows = player(learns=True), colour_pairs(120)
    study, judge = study_with_taste(rows, provider.url)
    load(
        study,
        {
            "more.csv": [
                label(row["pair"], name, "ab"[liked(row) == "a"])
                for row in rows
                for name in ("x", "y")
            ]
        },
    )
    done = tuned(judge, annotators="x,y")
    assert done.result["outcome"] == "better" and done.result["before"]["value"] < 0
    assert not any("remark-on" in json.dumps(request) for request in provider.requests)


def test_small_splits_are_named_before_anything_is_spent(provider):
    _, judge = study_with_taste(outputs(40), provider.url)
    assert "too few labelled prompts" in tuning.plan_tuning(judge).too_small
    with pytest.raises(Refusal, match=r"the test split has \d+ and needs 20.*anyway"):
        tuning.start_tuning(judge)
    _, judge = study_with_taste(outputs(12), provider.url, "tiny")
    with pytest.raises(Refusal, match="needs 10"):
        tuning.start_tuning(judge, anyway=True)
    assert not provider.requests


def test_one_budget_holds_over_all_stages_and_resuming_pays_for_nothing_twice(provider):
    provider.answer = player(learns=True)
    prices = {"price_in": 0.0, "price_out": 100.0, "max_tokens": 10}
    _, judge = study_with_taste(outputs(100), provider.url, **prices)
    planned = tuning.plan_tuning(judge)
    done = tuned(judge, budget=0.17)
    assert done.state == "paused" and done.stage == done.Stage.DEVELOPMENT
    assert "budget of $0.17" in done.message and len(provider.requests) * 0.001 <= 0.17
    tuning.resume_tuning(done, budget=5)
    assert list(unattended_tunings()) == [done.pk]
    work_on_tuning(done.pk)
    done.refresh_from_db()
    assert done.state == "done" and len(provider.requests) == planned.calls
    assert done.budget.committed == pytest.approx(planned.calls * 0.001)


def test_each_use_of_the_test_split_is_counted_even_after_its_judges_are_deleted(provider):
    provider.answer = player(learns=False)
    study, judge = study_with_taste(outputs(60), provider.url)
    first = tuned(judge, anyway=True)
    for version in study.judges.exclude(pk=judge.pk):
        remove_judge(version)
    assert tuning.plan_tuning(judge).earlier_test_uses == 1
    second = tuned(judge, anyway=True)
    assert second.test_use == 2 and "use 2 of the test split" in wording.outcome(second)
    assert second.splits == first.splits


def test_a_template_with_no_place_for_a_guideline_still_gets_its_examples(provider):
    provider.answer = player(learns=True)
    _, judge = study_with_taste(outputs(120), provider.url, style="bare")
    assert tuned(judge).result["outcome"] == "better"


def test_a_panel_with_a_tuned_member_is_not_scored_on_what_taught_it(provider):
    provider.answer = player(learns=True)
    study, judge = study_with_taste(outputs(120), provider.url)
    done = tuned(judge)
    run(latest_judges(study)[0])
    panel = add_judge(study, "both", JudgeSpec(members=["j@1", "j"]))
    start_runs(study, [panel])
    counted = Label.objects.counted(study).filter(rater=panel.rater)
    assert set(counted.values_list("item__key", flat=True)) == set(done.splits["test"])


def test_items_that_share_a_prompt_share_a_split():
    rows = [row | {"prompt": f"Prompt {n % 30}"} for n, row in enumerate(colour_pairs(120))]
    study = make_study(rows, [label(row["pair"], "me", "a") for row in rows])
    splits = split_labelled(study, study.criteria.get(), "").values()
    assert sum(len(one.clusters) for one in splits) == 30
    assert all(len(one.keys) == 4 * len(one.clusters) > 0 for one in splits)


def test_a_tuned_judges_corrected_rate_is_still_about_all_the_items(provider):
    """A first batch that mostly fails is all labelled and taught it. A second mostly passes."""
    provider.answer, rows = player(learns=True), outputs(900)
    good, bad = ([row for row in rows if liked(row) == grade] for grade in ("pass", "fail"))
    first, second = good[:20] + bad[:180], good[20:200] + bad[180:200]
    study, judge = study_with_taste(first, provider.url)
    draw_sample(study, 200)
    tuned(judge)
    load(study, {"second.jsonl": second})
    keys = set(draw_sample(study, 100, seed=0).members.values_list("item__key", flat=True))
    load(
        study,
        {
            "more.csv": [
                label(row["item"], "me", liked(row)) for row in second if row["item"] in keys
            ]
        },
    )
    run(latest_judges(study)[0])
    (row,) = build_report(study)["corrected"]
    assert (row["n"], row["rate_of"]) == (300, "“pass”")
    assert [row[key]["value"] for key in ("corrected", "judge_rate")] == pytest.approx(
        [0.5, 0.5], abs=0.03
    )


def test_no_other_run_takes_over_a_paused_tunings_budget(provider):
    provider.answer = player(learns=True)
    study, judge = study_with_taste(
        outputs(100), provider.url, price_in=0.0, price_out=100.0, max_tokens=10
    )
    assert tuned(judge, budget=0.01).state == "paused"
    with pytest.raises(Refusal, match="being tuned"):
        start_runs(study, [judge], budget=5)


def test_failures_on_the_test_split_pause_it_and_give_no_result(provider):
    study, judge = study_with_taste(outputs(100), provider.url)
    held = split_labelled(study, study.criteria.get(), "")["test"].keys[:20]

    def answer(request):
        own = re.search(r"<response-\w+>\nThing (\d+)", request["messages"][0]["content"])
        return (
            (400, {"error": "Too long."}, {})
            if own and f"i{own[1]}" in held
            else player(True)(request)
        )

    provider.answer = answer
    done = tuned(judge)
    assert (done.state, done.result) == ("paused", None) and "Too long." in done.message


def test_a_new_version_with_a_deleted_ones_number_inherits_no_evidence(provider):
    provider.answer = player(learns=True)
    study, judge = study_with_taste(outputs(100), provider.url)
    winner = tuned(judge).winner
    for version in study.judges.exclude(pk=judge.pk):
        remove_judge(version)
    for number in range(1, winner):
        other = add_judge(study, "j", JudgeSpec(judge.connection, f"other-{number}"))
    assert other.version == winner and cards.evidence(other)["for"] == []
