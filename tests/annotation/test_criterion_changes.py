"""Editing the criteria of a study that annotators are working on."""

import threading
from collections import Counter

import pytest
from django.db import connection

from annotation import exclusion, flow, turns
from annotation.invitations import invite, pause
from annotation.joining import join, personal_links
from annotation.known_answers import set_purpose
from annotation.models import Annotator, Seat, Turn
from annotation.questions import with_choices
from annotation.visits import visiting
from improving import cards, samples
from judging.models import Connection
from studies.editing import remove_criterion, require_no_repeated_work, save_criterion
from studies.errors import Refusal
from studies.models import Label
from tests.support.annotators import Person, filled_in, hidden_fields, pair_on, questions_on
from tests.support.factories import exported, label, load, make_study, pairs
from tests.support.servers import wait_for


@pytest.fixture
def study(db):
    study = make_study(pairs(4, tasks=2))
    study.criteria.create(name="overall", question="Old wording?")
    return study


def reword(study, name="overall", **values):
    criterion = study.criteria.get(name__startswith=name, retired=False)
    return save_criterion(study, criterion, values or {"question": f"New wording {criterion.pk}?"})


def count_labels(study, criterion_name):
    labels = Label.objects.counted(study).filter(criterion__name=criterion_name)
    return Counter(labels.values_list("item__key", flat=True))


def expect_each(count, keys=("p0", "p1", "p2", "p3")):
    return dict.fromkeys(keys, count)


def run_new_people(invitation, count):
    for _ in range(count):
        Person(invitation).finish()


def add_known_items(study, purpose, count, answer="a"):
    rows = [row | {"pair": f"{purpose}{row['pair']}"} for row in pairs(len(purpose) * 10 + count)]
    load(study, {"known.jsonl": rows[-count:]})
    for row in rows[-count:]:
        set_purpose(study.items.get(key=row["pair"]), purpose, {"overall": answer}, "Because.")


@pytest.mark.parametrize("earlier_people", [1, 2])
def test_every_item_reaches_its_target_on_the_new_wording(study, earlier_people):
    invitation = invite(study, 2)
    run_new_people(invitation, earlier_people)
    reword(study)
    run_new_people(invitation, 3)
    assert count_labels(study, "overall@2") == expect_each(2)
    assert count_labels(study, "overall") == expect_each(earlier_people)


def test_the_same_people_can_answer_the_new_wording_with_the_same_sides(study):
    study.criteria.create(name="style", question="Nicer?")
    invitation = invite(study, 2)
    people = [
        Person(invitation, f"?person={annotator.personal_code}")
        for annotator in personal_links(invitation, ["ada", "bo"])
    ]
    for person in people:
        person.finish()
    reword(study)
    for person in reversed(people):
        assert "changed the questions" in person.reload() and person.page.count(" checked") == 1
        person.finish()
    assert count_labels(study, "overall@2") == count_labels(study, "style") == expect_each(2)
    assert Counter(row["shown_first"] for row in exported(study, everything=True)) == {
        "a": 12,
        "b": 12,
    }


def test_an_unchanged_criterion_stays_at_its_target_through_a_refill_and_an_exclusion(study):
    study.criteria.create(name="style", question="Nicer?")
    invitation = invite(study, 2)
    run_new_people(invitation, 2)
    reword(study)
    run_new_people(invitation, 2)
    assert count_labels(study, "style") == expect_each(2)
    first, *_, last = study.raters.filter(kind="human")
    exclusion.exclude([first, last])
    run_new_people(invitation, 1)
    exclusion.include(first)
    exclusion.include(last)
    for name in ("style", "overall", "overall@2"):
        assert count_labels(study, name) == expect_each(2)


def test_an_added_criterion_reopens_only_its_tasks_and_removing_it_refills_them(study):
    run_new_people(invite(study, 1), 1)
    values = {"name": "style", "question": "Nicer?", "tasks": [study.tasks.first()]}
    style = save_criterion(study, None, values)
    vacant = study.seats.exclude(state=Seat.State.FILLED)
    assert set(vacant.values_list("item__key", flat=True)) == {"p0", "p2"}
    save_criterion(study, style, {"tasks": []})
    assert vacant.count() == 4
    remove_criterion(style)
    assert not vacant.exists() and count_labels(study, "overall") == expect_each(1)


def test_removing_an_added_criterion_reseats_votes_in_bulk(db, django_assert_max_num_queries):
    study = make_study(pairs(40))
    invitation = invite(study, 2)
    run_new_people(invitation, 2)
    seats = study.seats.values_list("item", "annotator", "state")
    expected_seats = set(seats.all())
    style = save_criterion(study, None, {"name": "style", "question": "Nicer?"})
    Person(invitation)  # leases one of the released seats
    with django_assert_max_num_queries(70):
        remove_criterion(style)
    assert set(seats.all()) == expected_seats


def test_importing_labels_on_a_new_criterion_reopens_no_answered_item(study):
    invitation = invite(study, 1)
    load(study, {"early.jsonl": [label("p0", "bot", "a", "judge", criterion="style")]})
    assert not study.criteria.get(name="style").retired
    run_new_people(invitation, 1)
    summary = load(study, {"late.jsonl": [label("p0", "bot", "a", "judge", criterion="tone")]})
    assert "since 4 answers would have to be collected again" in " ".join(summary.inferred)
    assert study.seats.filter(state=Seat.State.FILLED).count() == 4
    assert count_labels(study, "tone") == {"p0": 1}


def test_a_setup_file_reports_the_answers_that_its_new_criterion_takes(study):
    run_new_people(invite(study, 1), 1)
    setup = '[[criteria]]\nname = "overall"\n[[criteria]]\nname = "tone"\nquestion = "Kinder?"'
    assert "up to 4 more answers" in " ".join(load(study, {"s.toml": setup}).inferred)
    assert not study.seats.filter(state=Seat.State.FILLED).exists()


def test_a_criterion_is_refused_only_if_it_would_reopen_answered_items(study):
    run_new_people(invite(study, 1), 1)
    require_no_repeated_work(study, {"name": "tone", "kind": "grade"})
    with pytest.raises(Refusal, match="up to 4 answers again"):
        require_no_repeated_work(study, {"name": "tone"})
    assert study.criteria.count() == 1


def test_a_judge_card_does_not_reopen_answered_items(study):
    run_new_people(invite(study, 1), 1)
    Connection.objects.create(name="local", protocol="openai", url="http://127.0.0.1:9/v1")
    card = {
        "format": cards.FORMAT,
        "version": cards.VERSION,
        "judge": {"name": "tone-judge", "model": "scripted"},
        "criteria": [{"name": "tone", "question": "Which is kinder?"}],
    }
    with pytest.raises(Refusal, match="up to 4 answers again"):
        cards.import_card(study, card, "local")
    assert study.seats.filter(state=Seat.State.FILLED).count() == 4


@pytest.mark.parametrize("change", [{"question": "New wording?"}, {"ties": False}])
def test_the_answer_on_screen_is_stored_under_the_wording_that_it_answered(study, change):
    person = Person(invite(study, 1))
    item_key, form = pair_on(person.page), filled_in(person.page, "tie") | {"comment": "Mine"}
    reword(study, **change)
    assert person.send(form).status_code == 200
    assert [
        (row["criterion"], row["choice"], row["comment"])
        for row in exported(study, everything=True)
    ] == [("overall", "tie", "Mine")]
    assert pair_on(person.page) == item_key and "changed the questions" in person.page
    person.send(form)
    person.finish()
    assert count_labels(study, "overall@2") == expect_each(1)
    assert Annotator.objects.get().answered == 5


def test_removing_the_only_criterion_keeps_the_answer_and_ends_no_visit(study):
    person = Person(invite(study, 1, completed="DONE1"))
    remove_criterion(study.criteria.get())
    person.answer()
    assert len(exported(study)) == 1 and "DONE1" not in person.page
    save_criterion(study, None, {"name": "style", "question": "Nicer?"})
    person.reload()
    person.finish()
    assert count_labels(study, "style") == expect_each(1)


def test_a_criteria_token_is_valid_for_its_own_turn_only(study):
    person = Person(invite(study))
    outdated_form = filled_in(person.page)
    reword(study)
    person.send(outdated_form)
    response = person.send(outdated_form | {"turn": hidden_fields(person.page)["turn"]})
    assert response.status_code == 400 and Annotator.objects.get().answered == 1


@pytest.mark.parametrize("through_file", [False, True])
def test_practice_qualification_and_checks_survive_a_rewording(study, through_file):
    add_known_items(study, "practice", 1)
    add_known_items(study, "check", 2)
    invitation = invite(study, qualifying=1, checks=1)
    if through_file:
        load(study, {"s.toml": '[[criteria]]\nname = "overall"\nquestion = "New wording?"'})
    else:
        reword(study)
    person = Person(invitation)
    person.answer()
    assert "Because." in person.page and "New wording" in person.page
    person.send(hidden_fields(person.page) | {"next": ""})
    person.finish()
    scored = Turn.objects.filter(known=1, matched=1).values_list("kind", flat=True)
    assert sorted(scored) == [Turn.Kind.PRACTICE, Turn.Kind.QUALIFICATION, Turn.Kind.CHECK]


def test_a_qualification_answer_on_screen_is_scored_on_the_old_wording(study):
    add_known_items(study, "check", 1, answer="tie")
    person = Person(invite(study, qualifying=1))
    reword(study)
    person.answer()
    assert "not a match" in person.page


def test_a_qualification_item_that_lost_its_known_answer_passes_nobody(study):
    study.criteria.create(name="style", question="Nicer?")
    for key in ("p0", "p1"):
        set_purpose(study.items.get(key=key), "check", {"overall": "tie"})
    person = Person(invite(study, qualifying=1))
    other_tasks = study.tasks.exclude(items__key=pair_on(person.page))
    reword(study, tasks=list(other_tasks))
    person.reload()
    person.finish()
    assert "not a match" in person.page and not count_labels(study, "style")


def test_an_edit_that_would_disable_the_qualification_needs_a_pause(study, researcher):
    add_known_items(study, "check", 1, answer="tie")
    invite(study, qualifying=1)
    with pytest.raises(Refusal, match="needs 1 check item with known answers"):
        reword(study, ties=False)
    assert study.criteria.get().ties
    pause(study)
    reword(study, ties=False)
    page = researcher.get("/studies/study/settings/criteria/").text
    assert "do not see 1 practice or check item with" in page


def test_a_researcher_is_asked_their_sample_again(study, owner):
    _, _, query = samples.label_myself(study, owner.username, 3).partition("?")
    person = Person(study.invitation, f"?{query}")
    person.finish()
    reword(study)
    assert "Item 4 of 6" in person.reload()
    person.finish()
    assert count_labels(study, "overall@2") == count_labels(study, "overall")


def test_the_pages_say_what_a_rewording_leaves_to_do(study, researcher):
    add_known_items(study, "practice", 1)
    invitation = invite(study, 1)
    person = Person(invitation)
    person.answer()
    person.send(hidden_fields(person.page) | {"next": ""})
    person.answer()
    form = {"name": "overall", "kind": "pair", "question": "New wording?", "ties": "on"}
    url = f"/studies/study/settings/criteria/{study.criteria.get().pk}/"
    page = researcher.post(url, form, follow=True).text
    assert "known answers of 1 practice or check item were copied" in page
    assert "They still need 1 answer." in page and questions_on(person.reload())


@pytest.mark.postgres
def test_an_answer_stored_during_the_edit_does_not_keep_its_seat(transactional_db, at_once):
    study = make_study(pairs(1))
    annotator = join(invite(study, 1))
    with visiting(annotator.pk) as visit:
        flow.begin(visit)
        flow.advance(visit)
    has_begun = threading.Event()

    def is_reworded():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM studies_criterion WHERE retired")
            return cursor.fetchone()

    def answer():
        with visiting(annotator.pk) as visit:
            has_begun.set()
            wait_for(is_reworded, "the edit")
            turn, criteria = visit.turn(visit.annotator.current)
            turns.answer_turn(visit, turn, turns.Answer(with_choices(dict.fromkeys(criteria, 0))))

    def edit():
        has_begun.wait()
        reword(study)

    at_once(lambda action: action(), [answer, edit])
    assert study.labels.count() == 1 and study.seats.get().state != Seat.State.FILLED
