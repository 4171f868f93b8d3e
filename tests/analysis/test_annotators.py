import random

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from analysis.annotators import measure_all, profile
from analysis.report import build_report
from analysis.stats.annotators import dawid_skene, wilson
from analysis.stats.data import Votes
from annotation.exclusion import exclude
from tests.support.factories import label, make_study, pairs, row_of


def test_wilson_equals_statsmodels():
    successes, trials = np.array([0, 3, 20]), np.array([5, 10, 20])
    assert np.allclose(
        wilson(successes, trials)[1:], proportion_confint(successes, trials, method="wilson")
    )


def test_dawid_skene_finds_planted_confusions():
    rng = np.random.default_rng(0)
    planted = np.array([np.eye(3) * skill + (1 - skill) / 3 for skill in (0.9, 0.8, 0.7, 0.6, 0.0)])
    truth, (unit, rater) = rng.integers(3, size=4000), np.divmod(np.arange(20_000), 5)
    choice = (rng.random((len(unit), 1)) > planted[rater, truth[unit]].cumsum(-1)).sum(-1)
    found = dawid_skene(Votes.of(unit, choice, rater), 3, 5, mirrored=True)
    assert np.abs(found - planted).max() < 0.03


@pytest.fixture
def study(db):
    rng, labels = random.Random(0), []
    items = [row | {"item_purpose": "check" * (n < 10)} for n, row in enumerate(pairs(50))]
    for n in range(50):
        truth, other = rng.sample("ab", 2)
        side = rng.choice("ab")
        labels += [label(f"p{n}", name, truth, seconds=40) for name in ("one", "two")]
        labels += [label(f"p{n}", "hasty", other, shown_first=other, seconds=2)]
        labels += [
            label(f"p{n}", "own-taste", truth if n < 10 else other, shown_first=side, seconds=50)
        ]
        labels += [label(f"p{n}", "key", truth, "gold")] * (n < 10)
    return make_study(items, labels)


def test_low_agreement_alone_is_no_flag(study):
    people = {one.name: one for one in measure_all(study)}
    assert people["hasty"].flags == ["misses known answers", "very fast"]
    assert (people["hasty"].chose_first.value, people["hasty"].items) == (1, 40)
    assert (people["own-taste"].agreement, people["own-taste"].flags) == (pytest.approx(1 / 3), [])


def test_what_exclusion_would_do_is_what_it_does(study, researcher):
    rater = study.raters.get(name="hasty")
    (change,) = profile(rater).exclusion.changes
    assert change.with_them == row_of(build_report(study), "humans")["alpha_nominal"]["value"]
    exclude([rater])
    assert change.without_them == row_of(build_report(study), "humans")["alpha_nominal"]["value"]
    assert "Dawid" in researcher.get(f"/studies/study/annotators/people/{rater.pk}/").text


def test_the_matrix_has_no_choice_that_nobody_made(study):
    (matrix,) = profile(study.raters.get(name="one")).matrices
    assert matrix.choices == ["A", "B"]


def test_the_matrix_gives_no_share_to_ties_that_only_others_chose(db):
    labels = [label(f"p{n}", "decisive", "ab"[n % 2]) for n in range(60)]
    labels += [
        label(f"p{n}", name, "tie" if n % 3 == 0 else "ab"[n % 2])
        for n in range(60)
        for name in ("one", "two")
    ]
    (matrix,) = profile(make_study(pairs(60), labels).raters.get(name="decisive")).matrices
    assert [row[matrix.choices.index("Tie")] for row in matrix.rows] == [0, 0, 0]
