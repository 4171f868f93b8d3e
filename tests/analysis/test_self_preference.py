"""Self-preference is told apart from a judge's noise, wherever the responses came from."""

import random

import pytest

from analysis.report import build_report
from analysis.stats.simulation import Planted
from benchmarks.self_preference import measure_flag_rates
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from tests.support.factories import label, make_study, pairs


@pytest.mark.parametrize("generators", [2, 5])
@pytest.mark.parametrize("noise", [0.3, 3])
def test_noise_alone_is_flagged_no_more_often_than_chance(generators, noise):
    raw, net = measure_flag_rates(150, 200, Planted(noise=noise), generators=generators, own=0)
    assert raw > 0.7 and net <= 0.1


@pytest.mark.parametrize(("generators", "max_strength"), [(2, 0.2), (5, 0.8)])
def test_planted_self_preference_is_found(generators, max_strength):
    design = {"generators": generators, "max_strength": max_strength, "own": 0}
    assert measure_flag_rates(30, 200, Planted(self_preference=0.15), **design)[1] >= 0.8


def make_weak_generator_study(generator, judge, choose):
    """People prefer A, by `generator`, on a quarter of the pairs."""
    items = [item | {"a_model": generator} for item in pairs(400)]
    choices = {item["pair"]: "ab"[n % 4 > 0] for n, item in enumerate(items)}
    labels = [label(key, "ann", choice) for key, choice in choices.items()]
    labels += [label(key, judge, choose(choice), "judge") for key, choice in choices.items()]
    return make_study(items, labels)


def test_a_guessing_judge_does_not_favour_its_weak_model(db):
    rng = random.Random(0)
    study = make_weak_generator_study("m", "m", lambda true: rng.choice([true, true, "a", "b"]))
    (row,) = build_report(study, parts=["self_preference"])["self_preference"]
    assert row["excess"]["low"] > 0 and row["flag"] is None


def test_a_writers_responses_belong_to_the_model_that_it_called(db):
    rng = random.Random(0)
    study = make_weak_generator_study("drafts", "m/v1", lambda true: rng.choice([true, "a"]))
    assert not build_report(study, parts=["self_preference"])["self_preference"]
    connection = connect("local", "openai", "http://127.0.0.1:9/v1")
    add_judge(study, "drafts", JudgeSpec(connection, "m", mode="generate"))
    (row,) = build_report(study, parts=["self_preference"])["self_preference"]
    assert row["flag"] == "favours its own model"
