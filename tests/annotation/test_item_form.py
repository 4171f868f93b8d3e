"""What is on screen is stored, or the annotator is told."""

import pytest

from annotation.invitations import invite, set_invitation
from annotation.models import Annotator, Turn
from tests.support.annotators import Person, filled_in, hidden_fields, pair_on, questions_on
from tests.support.factories import exported, make_study, pairs


@pytest.fixture
def study(db):
    return make_study(pairs(3))


def get_stored_answers(study):
    return [
        (row["choice"], row["comment"], row["purpose"]) for row in exported(study, everything=True)
    ]


def skip(person, **fields):
    return person.send(hidden_fields(person.page) | {"skip": "", "reason": "Too long"} | fields)


@pytest.mark.parametrize(
    ("reason", "expected"), [("Cut off", "Cut off\n\nSee line 2"), ("", "See line 2")]
)
def test_a_flag_keeps_the_comment(study, reason, expected):
    person = Person(invite(study))
    person.send(filled_in(person.page) | {"flag": "", "reason": reason, "comment": "See line 2"})
    assert Turn.objects.get(outcome=Turn.Outcome.FLAGGED).reason == expected
    assert "your choices on it do not count" in person.page and not study.labels.exists()


def test_saving_keeps_a_skip_reason(study):
    Person(invite(study)).answer(comment="Close", reason="Both are cut off")
    assert get_stored_answers(study) == [("a", "Close\n\nBoth are cut off", "ordinary")]


def test_a_rejected_form_keeps_both_texts(study):
    person = Person(invite(study))
    response = person.send(hidden_fields(person.page) | {"comment": "First", "reason": "Second"})
    assert response.status_code == 400
    assert ">First</textarea>" in person.page and ">Second</textarea>" in person.page


@pytest.mark.parametrize("quota", [1, 2])
@pytest.mark.parametrize("button", [{}, {"flag": ""}])
def test_a_second_tab_is_told_and_gets_its_text_back(study, quota, button):
    person = Person(invite(study, quota=quota))
    second_tab = filled_in(person.page, "tie") | {"comment": "<b>Later</b>"} | button
    person.answer()
    person.send(second_tab)
    assert "what you sent just now was not saved" in person.page
    assert "&lt;b&gt;Later" in person.page and "All your answers are saved" not in person.page
    assert get_stored_answers(study) == [("a", None, "ordinary")]


def test_an_answer_after_declining_new_terms_is_not_stored(study):
    person = Person(invite(study))
    form = filled_in(person.page)
    set_invitation(study, consent="Terms")
    person.send({"decline": ""})
    person.send(form)
    assert "since you chose not to take part" in person.page and not study.labels.exists()


def test_a_skip_can_be_undone(study):
    person = Person(invite(study, 1))
    skipped_key = pair_on(person.page)
    skip(person)
    next_key = pair_on(person.page)
    assert pair_on(person.reload("?undo")) == skipped_key and "Too long" in person.page
    person.answer()
    assert [row["pair"] for row in exported(study)] == [skipped_key]
    assert pair_on(person.page) == next_key and "Item 2 of 3" in person.page
    assert not Turn.objects.exclude(reason="").exists()


def test_undoing_a_skip_that_someone_else_has_filled_gives_a_surplus_label(study):
    invitation = invite(study, 1)
    person = Person(invitation)
    skip(person)
    Person(invitation).answer()
    person.reload("?undo")
    person.answer()
    assert [purpose for *_, purpose in get_stored_answers(study)] == ["ordinary", "surplus"]


def test_skipping_the_last_item_can_be_undone_from_the_ending(study):
    person = Person(invite(study, 1))
    while questions_on(person.page):
        skip(person)
    assert 'href="?undo"' in person.page
    person.reload("?undo")
    person.answer()
    assert Annotator.objects.get().ending == Annotator.Ending.FINISHED
