import random

import pytest

from analysis.report import build_report
from analysis.stats.conventions import Conventions
from tests.support.factories import label, make_study, pairs, row_of


def verdict_for(judge, person=0.8, people=3, count=300, truths="ab", conventions=None):
    """`judge` and `person` are the chance of seeing the truth, or a fixed answer."""
    rng, labels = random.Random(2), []
    for n in range(count):
        truth = rng.choice(truths)
        for name, kind, skill in [
            *((f"h{k}", "human", person) for k in range(people)),
            ("bot", "judge", judge),
        ]:
            said = (
                skill
                if isinstance(skill, str)
                else truth
                if rng.random() < skill
                else rng.choice("ab")
            )
            labels.append(label(f"p{n}", name, said, kind))
    return row_of(build_report(make_study(pairs(count), labels), conventions))


@pytest.mark.parametrize(
    ("setting", "verdict", "reason"),
    [
        ({"judge": 0.95}, "Can replace an annotator", "passed the alternative annotator test"),
        ({"judge": 0.95, "people": 2}, "Can replace an annotator", "skipped"),
        ({"judge": 0.95, "people": 1}, "Usable with correction", "two or more people"),
        ({"judge": 0.6}, "Usable with correction", "below the human ceiling"),
        ({"judge": 0.0}, "Not usable", "correlation"),
        ({"judge": "a"}, "Not usable", "never varies"),
        ({"judge": 0.0, "person": 0.0}, "Humans disagree: revise the criterion", "hardly agree"),
        ({"judge": 0.95, "count": 49}, "Not enough data", "needs 50"),
        ({"judge": 0.35, "count": 100}, "Not enough data", "either side"),
        ({"judge": 0.95, "person": "a"}, "Not enough data", "never vary"),
    ],
)
def test_verdicts(db, setting, verdict, reason):
    row = verdict_for(**setting)
    assert row["verdict"] == verdict
    assert reason in row["verdict_reason"]


def test_knowing_the_stronger_generator_earns_kappa_but_no_verdict(db):
    row = verdict_for("a", person=1.0, truths="aaaab")
    assert row["cohen_kappa"]["value"] == row["baseline_kappa"]["value"] > 0.5
    assert row["verdict"] == "Not usable"


def test_other_conventions_do_not_move_the_verdict(db):
    row = verdict_for(0.95, conventions=Conventions(reference="gold"))
    assert (row["n"], row["verdict"]) == (0, "Can replace an annotator")


@pytest.mark.parametrize(("slips", "verdict"), [(0, "Not usable"), (2, "Usable with correction")])
def test_always_saying_a_is_never_certified_where_generators_are_unnamed(db, slips, verdict):
    rng = random.Random(1)
    items = [row | {"a_model": "", "b_model": ""} for row in pairs(300)]
    labels = [label(f"p{n}", "bot", "b" if n < slips else "a", "judge") for n in range(300)]
    for n in range(300):
        labels += [label(f"p{n}", f"h{k}", "ab"[rng.random() < 0.07]) for k in range(3)]
    assert row_of(build_report(make_study(items, labels)))["verdict"] == verdict
