from collections import Counter
from types import SimpleNamespace

import pytest

from analysis.report import build_report
from annotation.invitations import invitation_of, invite
from improving import samples
from studies.models import Label, User
from tests.support.annotators import Person, pair_on, questions_on
from tests.support.factories import label, load, make_study, pairs


@pytest.fixture(autouse=True)
def researchers(db):
    for username in ("me", "researcher"):
        User.objects.create_superuser(username)


def me(url):
    address, _, query = url.partition("?")
    return Person(SimpleNamespace(url=address), f"?{query}")


def drawn(study):
    return set(study.items.exclude(drawn=None).values_list("key", flat=True))


def test_i_label_exactly_the_sample_blind_with_repeats_and_nobody_else_is_let_in():
    study = make_study(pairs(200, tasks=4))
    person, seen = me(samples.label_myself(study, "me", 40)), []
    assert Counter(study.items.exclude(drawn=None).values_list("task")).most_common()[-1][1] == 10
    while questions_on(person.page):
        assert "hidden-alpha" not in person.page and "of 50" in person.page
        seen.append(pair_on(person.page))
        person.answer()
    assert set(seen) == drawn(study) and len(seen) == 50 and len(set(seen[:20])) == 20
    assert Counter(study.labels.values_list("purpose", flat=True)) == {
        Label.Purpose.ORDINARY: 40,
        Label.Purpose.REPEAT: 10,
    }
    assert "Back to the study" in person.page
    assert not questions_on(Person(invitation_of(study)).page)

    samples.label_myself(study, "me", 8)
    person.reload()
    person.finish()
    assert set(Label.objects.counted(study).values_list("item__key", flat=True)) == drawn(study)
    assert len(drawn(study)) == 48 and study.samples.count() == 2


def test_asking_again_draws_nothing_new_while_work_is_waiting():
    study = make_study(pairs(300))
    assert samples.label_myself(study, "me") == samples.label_myself(study, "me")
    assert len(drawn(study)) == samples.FIRST_SIZE


def test_the_crowd_gets_the_same_items_and_my_labels_take_none_of_their_seats():
    study = make_study(pairs(60))
    me(samples.label_myself(study, "me", 12)).finish()
    samples.send_to_crowd(study)
    for _ in range(4):
        Person(invitation_of(study)).finish()
    votes = Counter(Label.objects.counted(study).values_list("item__key", flat=True))
    assert votes == dict.fromkeys(drawn(study), 4)


def test_a_running_crowd_study_keeps_its_seats():
    study = make_study(pairs(30))
    invite(study, 2)
    me(samples.label_myself(study, "me", 8)).finish()
    assert study.seats.filter(state=0).count() == 60


def test_the_planner_promises_more_for_more():
    options = samples.plan(make_study(pairs(600))).options
    assert [one.more for one in options] == [50, 150, 200, 500, 600]
    assert options[2].kappa_reach == pytest.approx(options[0].kappa_reach / 2, abs=0.001)
    assert options[2].crowd_cost == pytest.approx(4 * options[0].crowd_cost, abs=0.03)


def corrected(study):
    return next(
        row for row in build_report(study)["corrected"] if row["generator"] == "hidden-alpha"
    )


def test_items_that_arrive_after_a_draw_wait_for_a_top_up_and_then_weigh_what_they_should():
    """All of the first 40 are won by a, and none of the later 160."""
    rows = pairs(200)
    truth = {row["pair"]: "ab"[n >= 40] for n, row in enumerate(rows)}
    study = make_study(rows[:40])

    def label_sample(size):
        samples.label_myself(study, "researcher", size)
        load(study, {"votes.csv": [label(key, "x", truth[key]) for key in drawn(study)]})

    label_sample(40)
    load(
        study,
        {
            "more.jsonl": rows[40:],
            "judge.csv": [label(key, "bot", said, "judge") for key, said in truth.items()],
        },
    )
    assert "not known to be a random sample" in corrected(study)["corrected"]["reason"]
    label_sample(20)
    assert corrected(study)["corrected"]["value"] == pytest.approx(0.2)
