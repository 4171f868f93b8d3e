from collections import Counter

import pytest

from studies.errors import Refusal
from tests.support.factories import exported, load, make_study

pytestmark = pytest.mark.django_db


def responses(models="wxyz", prompts=30):
    return [
        {"prompt": f"Q{n}", "model": model, "response": f"{model} on {n}", "topic": "maths"}
        for n in range(prompts)
        for model in models
    ]


def meetings(study):
    return Counter(
        "".join(sorted(row["a_model"] + row["b_model"])) for row in exported(study, "pairs")
    )


def test_all_against_all_favours_no_model_with_a_side():
    study = make_study(responses(), pairing="all")
    assert meetings(study) == dict.fromkeys(["wx", "wy", "wz", "xy", "xz", "yz"], 30)
    first = Counter(row["a_model"] for row in exported(study, "pairs"))
    assert all(25 < count < 65 for count in first.values())
    assert exported(study, "pairs")[0]["topic"] == "maths"


def test_all_against_a_baseline():
    assert meetings(make_study(responses(), baseline="x")) == {"wx": 30, "xy": 30, "xz": 30}
    with pytest.raises(Refusal, match="not among the models"):
        make_study(responses(), slug="other", baseline="v")


def test_a_sample_is_balanced_and_follows_its_seed():
    one, same, other = (
        make_study(responses(), slug=slug, pairing="sample", per_prompt=2, seed=seed)
        for slug, seed in (("one", 1), ("same", 1), ("other", 2))
    )
    assert set(meetings(one).values()) == {10}
    assert exported(one, "pairs") == exported(same, "pairs") != exported(other, "pairs")


def test_a_later_model_meets_the_earlier_ones_and_nothing_is_paired_twice():
    study = make_study(responses("wx"), pairing="all")
    assert load(study, {"y.csv": responses("y")}, pairing="all").items == 60
    assert load(study, {"all.csv": responses("wxy")}, pairing="all").items == 0
