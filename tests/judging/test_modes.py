"""The ways of asking."""

import json
import re
from collections import Counter

import pytest

from judging import probes, runs
from judging.judges import JudgeSpec, add_judge, add_ladder, latest_judges, remove_judge, spec_of
from judging.models import Call, Run
from judging.planning import Scope
from judging.results import read_again
from judging.worker import work_on_run
from studies.errors import Refusal
from tests.support.factories import exported, label, load, make_study, pairs
from tests.support.model_server import completion, verdict

pytestmark = pytest.mark.django_db
ANSWERS = [
    {
        "item": key,
        "prompt": "Capital of France?",
        "response": text,
        "references": ["Paris", "", "paris, france"],
    }
    for key, text in {"exact": " PARIS\n", "wordy": "It is Paris.", "wrong": "Lyon"}.items()
]


def response_in(request):
    return re.search(r"<(response-\w+)>\n(.*)\n</\1>", request["messages"][0]["content"], re.S)[2]


def choices(study, **filters):
    return {row["pair"]: row["choice"] for row in exported(study, **filters)}


def test_each_response_is_scored_once_and_its_pairs_are_derived(provider, new_judge, run_judge):
    def written(models):
        return [{"prompt": "Q", "model": model, "response": text} for model, text in models.items()]

    study = make_study(written({"w": "2", "x": "9", "y": "9", "z": "junk"}), pairing="all")
    provider.answer = lambda request: verdict(response_in(request))
    judge = new_judge(study, mode="score")
    run_judge(judge)
    load(study, {"more.jsonl": written({"v": "5"})}, pairing="all")
    run_judge(judge)
    assert len(provider.requests) == 5
    for row in exported(study):
        a, b = row["score_a"], row["score_b"]
        assert row["choice"] == (
            "invalid" if None in (a, b) else "a" if a > b else "b" if b > a else "tie"
        )
    assert Counter(choices(study).values())["invalid"] == 4 and len(exported(study)) == 10


@pytest.mark.parametrize("references", [True, False])
def test_grading_with_and_without_references(provider, new_judge, run_judge, references):
    study = make_study(ANSWERS)
    provider.answer = lambda request: verdict(
        "incorrect" if "Lyon" in response_in(request) else "correct"
    )
    run_judge(new_judge(study, references=references))
    assert choices(study) == {"exact": "correct", "wordy": "correct", "wrong": "incorrect"}
    assert ("paris, france" in json.dumps(provider.requests)) == references


def test_all_criteria_in_one_call_and_later_only_the_new_one(provider, new_judge, run_judge):
    study = make_study(pairs(1))
    for name in ("style", "facts"):
        study.criteria.create(name=name, question=f"Better {name}?")
    provider.answer = lambda request: completion(
        '{"q1_verdict": "tie", "q2_verdict": "?", "verdict": "tie"}'
    )
    judge = new_judge(study, together=True)
    run_judge(judge)
    study.criteria.create(name="wit", question="Wittier?")
    run_judge(judge)
    assert len(provider.requests) == 4 and "Better style" not in json.dumps(provider.requests[2:])
    assert Counter((row["criterion"], row["choice"]) for row in exported(study)) == {
        ("style", "tie"): 2,
        ("facts", "invalid"): 2,
        ("wit", "tie"): 2,
    }


def test_repeats_are_separate_labels(new_judge, run_judge):
    study = make_study(pairs(1))
    run_judge(new_judge(study), {"repeats": 3})
    assert sorted(row["repeat"] for row in exported(study)) == [0, 0, 1, 1, 2, 2]


def test_the_ladder_runs_from_a_bare_question_to_a_rubric(new_judge):
    study = make_study(pairs(1))
    bare, guided, rubric = map(runs.show_prompt, add_ladder(study, "m", spec_of(new_judge(study))))
    assert len(bare) < len(guided) < len(rubric)
    assert "Length alone" not in bare and "reasoning" not in bare and "Length alone" in guided


def test_an_unclear_reply_is_followed_up_once(provider, new_judge, run_judge):
    study = make_study(pairs(2))
    provider.answer = lambda request: completion(
        "[[C]]" if request["messages"][1:] and "answer 0" in str(request) else "Hard to say."
    )
    ended = run_judge(new_judge(study, reply_format="brackets", ask_again=True))
    assert (len(provider.requests), ended.invalid) == (8, 2)
    assert choices(study) == {"p0": "tie", "p1": "invalid"}
    assert {row["comment"] for row in exported(study)} == {"Hard to say."}


def test_stored_replies_are_read_again_without_a_call(provider, new_judge, run_judge):
    study = make_study(pairs(2))
    provider.answer = lambda request: completion("Even.\nChoice: 3")
    run_judge(judge := new_judge(study))
    assert read_again(judge, "number") == (4, 0)
    assert (len(provider.requests), [row["choice"] for row in exported(study)]) == (4, ["tie"] * 4)


def test_rules_need_no_model():
    graded, paired = make_study(ANSWERS), make_study(pairs(40), slug="pairs")
    for study, rules in ((graded, ("exact", "contains")), (paired, ("longer", "random"))):
        runs.start_runs(study, [add_judge(study, rule, JudgeSpec(rule=rule)) for rule in rules])
    agreed = {"exact": "correct", "wrong": "incorrect"}
    assert choices(graded, rater="exact") == agreed | {"wordy": "incorrect"}
    assert choices(graded, rater="contains") == agreed | {"wordy": "correct"}
    assert choices(paired, rater="longer") == {f"p{n}": "ab"[n % 2] for n in range(40)}
    assert 10 < list(choices(paired, rater="random").values()).count("a") < 30


def test_a_panel_sums_valid_verdicts_and_follows_its_members(new_judge, run_judge):
    said = {
        "p0": ("a", "b"),
        "p1": ("a", "invalid"),
        "p2": ("invalid", "invalid"),
        "p3": ("tie", "tie"),
    }
    study = make_study(
        pairs(5),
        [
            label(key, name, c, "judge")
            for key, two in said.items()
            for name, c in zip("xy", two, strict=True)
        ],
    )
    longer = new_judge(study)
    runs.start_runs(study, [add_judge(study, "bench", JudgeSpec(members=["x", "y", "bot"]))])
    assert not choices(study, rater="bench")
    run_judge(longer)
    assert choices(study, rater="bench") == {"p0": "a", "p1": "tie", "p2": "a", "p3": "b"}


def test_probes_catch_a_judge_that_likes_length_and_stay_apart(new_judge, run_judge):
    study = make_study([row | {"references": ["one long reference", "two"]} for row in pairs(3)])
    run_judge(new_judge(study), {"probes": True})
    passed = {
        kind: all(one.passed for one in probes.outcomes(study) if one.kind == kind)
        for kind in probes.PROBES
    }
    assert {one.kind for one in probes.outcomes(study)} == probes.PROBES.keys()
    assert {kind for kind in passed if not passed[kind]} >= {"identical", "padded", "injection"}
    assert passed["empty"] and passed["yes"]
    assert (exported(study), len(exported(study, "pairs"))) == ([], 3)


def test_a_study_starts_from_prompts_alone(provider, new_judge):
    study = make_study(
        [{"prompt": f"Q{n}", "preference": "upbeat", "reference": "secret"} for n in range(3)]
    )
    provider.answer = lambda request: completion(
        f"<think>hm</think>\n{request['temperature']}",
        finish="length" if "Q2" in str(request) else "stop",
    )
    writers = [new_judge(study, f"w{n}", mode="generate", temperature=n) for n in range(3)]
    for run in runs.start_runs(study, writers):
        work_on_run(run.pk)
    made = exported(study, "pairs")
    assert len(made) == 6 and all(float(row["a"]) == int(row["a_model"][1]) for row in made)
    assert "upbeat" in str(provider.requests[0]) and "secret" not in str(provider.requests)
    assert Call.objects.filter(state=Call.State.FAILED).count() == 3
    assert latest_judges(study) == []


def test_a_run_covers_only_its_scope(new_judge, run_judge):
    study = make_study(pairs(20, tasks=2), [label("p3", "x", "a")])

    def covered(name, **scope):
        run_judge(new_judge(study, name), scope)
        return set(choices(study, rater=name))

    assert covered("a", labelled=True) == {"p3"}
    assert covered("b", task="task1") == {f"p{n}" for n in range(1, 20, 2)}
    assert len(few := covered("c", sample=5)) == 5 and few < covered("d", sample=9)


def test_a_judge_follows_new_pairs_on_the_same_budget(new_judge, run_judge):
    study = make_study(pairs(1))
    ended = run_judge(
        new_judge(study, price_in=0, price_out=1e5, max_tokens=10), budget=5, follow=True
    )
    load(study, {"more.jsonl": pairs(4)})
    work_on_run(ended.id)
    assert (len(exported(study)), Run.objects.get().state) == (5, "paused")


def test_a_key_needs_a_budget_or_a_waiver(new_judge, run_judge, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    judge = new_judge(make_study(pairs(1)), key_env="KEY")
    with pytest.raises(Refusal, match="needs a budget"):
        run_judge(judge)
    assert run_judge(judge, no_budget=True).answered == 2


def test_an_administrators_cap_outranks_a_waiver(new_judge, run_judge):
    study = make_study(pairs(5))
    ended = run_judge(
        new_judge(study, limits={"cap": 3.5}, price_in=0, price_out=1e5, max_tokens=10),
        no_budget=True,
    )
    assert (ended.answered, "administrator" in ended.message) == (3, True)
    with pytest.raises(Refusal, match="cannot be enforced"):
        run_judge(new_judge(study, "unpriced"))


def test_the_estimate_counts_what_is_left(provider, new_judge, run_judge):
    study = make_study(pairs(10))
    judge = new_judge(study, price_in=0, price_out=1e5, max_tokens=10)
    run_judge(judge, {"sample": 3})
    (left,) = runs.estimates(study, [judge], Scope())
    assert (left.calls, left.cost) == (14, pytest.approx(14))


def test_cancelling_keeps_the_answers_and_deleting_a_version_does_not(new_judge, run_judge):
    study = make_study(pairs(5))
    judge = new_judge(study, price_in=0, price_out=1e5, max_tokens=10)
    run_judge(judge, budget=3.5)
    runs.cancel_run(Run.objects.get())
    assert (Run.objects.get().state, Call.objects.count(), len(exported(study))) == (
        "cancelled",
        3,
        3,
    )
    remove_judge(judge)
    assert not study.raters.exists()


def test_a_judge_is_added_tried_and_run_from_the_pages(provider, new_judge, researcher):
    study = make_study(pairs(8))
    new_judge(study, "other")
    form = {
        "name": "j",
        "connection": "local",
        "model": "m",
        "mode": "pairwise",
        "style": "rubric",
        "top_score": 10,
    }
    assert (
        "Left answer" in researcher.post("/studies/study/judges/new/", form | {"render": ""}).text
    )
    to_run = researcher.post("/studies/study/judges/new/", form).url
    assert researcher.get(to_run).context["estimates"][0].calls == 16
    shown = researcher.post(to_run, {"judges": "j@1", "try": ""}).url
    work_on_run(Run.objects.get().pk)
    assert researcher.get(shown).text.count("The longer one says more.") == 10


def test_trying_failures_again_spends_from_the_same_budget(provider, new_judge, run_judge):
    study = make_study([{"prompt": "Q1"}, {"prompt": "Q2"}])
    provider.answer = lambda request: completion("Cut", finish="length")
    writer = new_judge(study, mode="generate", price_in=0, price_out=1e5, max_tokens=10)
    ended = [run_judge(writer, budget=3.5) for _ in range(3)][-1]
    assert (len(provider.requests), ended.spent, ended.state) == (3, 3, "paused")


def test_a_sample_does_not_replace_an_unfinished_run(new_judge, run_judge):
    judge = new_judge(make_study(pairs(4)))
    runs.start_runs(judge.study, [judge])
    with pytest.raises(Refusal, match="unfinished run"):
        run_judge(judge, {"sample": 1})
