from collections import Counter

import pytest

from annotation.invitations import invite, pause
from annotation.models import Annotator, Seat
from tests.support.annotators import (
    Person,
    filled_in,
    hidden_fields,
    pair_on,
    position_of_a,
    questions_on,
    text_of,
)
from tests.support.factories import exported, label, load, make_study, pairs


@pytest.fixture
def study(db):
    return make_study(pairs(8))


def abandon_all():
    Seat.objects.filter(state=Seat.State.HELD).update(lease_ends=0)


def test_a_choice_is_stored_by_the_pairs_own_sides(study):
    invitation = invite(study, 2)
    for _ in range(2):
        Person(invitation).finish(position_of_a)
    labels = exported(study)
    assert {row["choice"] for row in labels} == {"a"}
    assert Counter(row["shown_first"] for row in labels) == {"a": 8, "b": 8}


def test_sides_are_random_across_pairs(db):
    study = make_study(pairs(200))
    invite(study, 1, seed=1)
    assert 70 < study.seats.filter(shown_first=1).count() < 130


def test_each_pair_gets_its_people_and_no_more(study):
    invitation = invite(study, 2)
    people = [Person(invitation) for _ in range(3)]
    for person in people * 2:
        person.reload()
        person.finish()
    labels = exported(study, everything=True)
    assert Counter(row["pair"] for row in labels) == {f"p{n}": 2 for n in range(8)}
    assert len({(row["pair"], row["rater"]) for row in labels}) == 16


def test_the_page_reveals_no_model_pair_id_or_label(db):
    items = [pairs(1)[0] | {"pair": "hidden-id", "note": "hidden-note"}]
    study = make_study(items, [label("hidden-id", "hidden-rater", "a", comment="hidden-remark")])
    person = Person(invite(study))
    assert "Left answer" in person.page
    assert "hidden-" not in person.page.replace("aria-hidden", "")
    assert " checked" not in person.page


def test_looking_at_the_link_takes_no_seat(client, study):
    assert "Start" in text_of(client.get(invite(study).url))
    assert not Annotator.objects.exists()


def test_a_reload_keeps_the_pair_and_its_sides(study):
    person = Person(invite(study))
    before = (pair_on(person.page), position_of_a(person.page))
    assert (pair_on(person.reload()), position_of_a(person.page)) == before
    assert study.seats.exclude(state=Seat.State.OPEN).count() == 1


def test_a_double_submit_stores_one_answer(study):
    person = Person(invite(study))
    form = filled_in(person.page, "tie")
    person.send(form)
    person.send(form | dict.fromkeys(questions_on(person.page), "first"))
    assert [row["choice"] for row in exported(study, everything=True)] == ["tie"]


def test_a_half_filled_form_stores_nothing_and_keeps_its_answers(study):
    for name in ("style", "facts"):
        study.criteria.create(name=name, question=name)
    person = Person(invite(study))
    response = person.send(hidden_fields(person.page) | {questions_on(person.page)[0]: "tie"})
    assert response.status_code == 400
    assert person.page.count(" checked") == 1
    assert not study.labels.exists()


def test_a_tie_is_refused_where_it_is_not_offered(study):
    study.criteria.create(name="forced", question="Which?", ties=False)
    person = Person(invite(study))
    assert person.send(filled_in(person.page, "tie")).status_code == 400


def test_one_person_cannot_answer_for_another(study):
    invitation = invite(study)
    first, second = Person(invitation), Person(invitation)
    assert second.send(filled_in(first.page)).status_code == 404


def test_an_abandoned_seat_returns_to_the_pool_behind_every_cursor(study):
    invitation = invite(study, 1)
    leaver, stayer = Person(invitation), Person(invitation)
    stayer.finish()
    abandon_all()
    assert pair_on(stayer.reload()) == pair_on(leaver.page)


def test_a_late_answer_is_kept_but_not_counted_past_the_target(db):
    study = make_study(pairs(1))
    invitation = invite(study, 1)
    late = Person(invitation)
    abandon_all()
    Person(invitation).finish()
    late.send(filled_in(late.page))
    assert [row["purpose"] for row in exported(study, everything=True)] == ["ordinary", "surplus"]


def test_a_late_answer_counts_if_nobody_took_the_seat(study):
    late = Person(invite(study, 1))
    abandon_all()
    late.send(filled_in(late.page))
    assert len(exported(study)) == 1


def test_closing_hands_out_no_more_but_keeps_the_answer_on_screen(study):
    person = Person(invite(study))
    pause(study)
    person.send(filled_in(person.page))
    assert "not taking answers" in person.page
    assert len(exported(study)) == 1


def test_seats_follow_the_target_and_new_pairs(study):
    Person(invite(study, 3)).finish()
    invite(study, 1)
    assert set(study.seats.values_list("state", flat=True)) == {Seat.State.FILLED}
    invitation = invite(study, 2)
    load(study, {"more.jsonl": pairs(10)})
    for _ in range(3):
        Person(invitation).finish()
    assert Counter(row["pair"] for row in exported(study)) == {f"p{n}": 2 for n in range(10)}
