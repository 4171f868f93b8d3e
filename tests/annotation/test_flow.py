"""From consent to an ending, with all that is mixed in on the way."""

import re
from collections import Counter

import pytest

from analysis.report import build_report
from annotation.invitations import invite, pause, set_invitation
from annotation.known_answers import set_purpose
from annotation.models import Annotator, Consent, Seat, Turn
from studies.editing import save_criterion
from studies.errors import Refusal
from tests.support.annotators import (
    Person,
    filled_in,
    hidden_fields,
    pair_on,
    position_of_a,
    questions_on,
)
from tests.support.factories import exported, load, make_study, pairs, row_of

PROLIFIC = {"entry": "prolific", "completed": "DONE1", "screened_out": "OUT1", "no_work": "NONE1"}
QUIET = {"checks": 0, "attention_checks": 0, "repeats": 0}


@pytest.fixture
def study(db):
    study = make_study(pairs(20))
    study.criteria.create(name="overall", question="Which?")
    return study


def known(study, purpose, *keys):
    for key in keys:
        set_purpose(study.items.get(key=key), purpose, {"overall": "a"}, "It is the left one.")


def careful(page):
    asked = re.search(r"choose (A|B) for every", page)
    return {"A": "first", "B": "second"}[asked[1]] if asked else position_of_a(page)


def wrong(page):
    return "second" if careful(page) == "first" else "first"


def worker(invitation, name="W1", **options):
    return Person(invitation, f"?PROLIFIC_PID={name}&STUDY_ID=S&SESSION_ID=s{name}", **options)


def test_people_who_always_pick_the_same_response_agree_fully(study):
    invitation = invite(study, 3)

    def longer(page):
        return careful(page) if int(pair_on(page)[1:]) % 2 else wrong(page)

    for _ in range(3):
        Person(invitation).finish(longer)
    assert {row["shown_first"] for row in exported(study)} == {"a", "b"}
    assert row_of(build_report(study), "humans")["alpha_nominal"]["value"] == 1


def test_checks_and_repeats_are_mixed_in_look_alike_and_never_count(study):
    known(study, "check", "p0", "p1", "p2")
    person, shapes = worker(invite(study, 1, quota=10, **PROLIFIC)), set()
    while questions_on(person.page):
        if pair_on(person.page):
            bare = re.sub(r'(Left|Right) answer.*|value="\w+"|\d+', "", person.page)
            shapes.add(re.sub(r'<a href="\?undo".*', "", bare))
        person.answer(careful)
    assert len(shapes) == 1
    kinds = Counter(Turn.Kind(turn.kind).name for turn in Turn.objects.all())
    assert kinds == {"ORDINARY": 10, "CHECK": 3, "ATTENTION": 2, "REPEAT": 2}
    assert (len(exported(study)), len(exported(study, everything=True, rater_kind="human"))) == (
        10,
        15,
    )
    assert sum(turn.matched for turn in Turn.objects.all()) == 5
    assert "cc=DONE1" in person.page


def test_consent_is_recorded_by_version_and_asked_again_when_it_changes(study):
    person = Person(invite(study, consent="First terms"))
    assert "First terms" in person.page and not Turn.objects.exists()
    person.send({"agree": 1})
    person.send({"start": ""})
    set_invitation(study, consent="Second terms")
    person.answer()
    person.send({"agree": 1})
    assert "Second terms" in person.page
    person.send({"agree": 2})
    assert [one.text.text for one in Consent.objects.order_by("id")] == [
        "First terms",
        "Second terms",
    ]
    assert len(exported(study)) == 1 and pair_on(person.page)


def test_declining_gives_no_code_and_keeps_no_id(study):
    person = worker(invite(study, consent="Terms", **PROLIFIC), start=False)
    person.send({"decline": ""})
    assert "chosen not to take part" in person.page and "return this study" in person.page
    assert "DONE1" not in person.page and study.raters.get(kind="human").identity == ""


def test_practice_gives_feedback_by_the_side_shown(study):
    known(study, "practice", "p0")
    person = Person(invite(study))
    expected = "A" if position_of_a(person.page) == "first" else "B"
    person.answer(wrong)
    assert f"We would choose {expected}." in person.page and "It is the left one." in person.page
    person.send(hidden_fields(person.page) | {"next": ""})
    assert "Item 1 of 19" in person.page
    assert not exported(study, rater_kind="human")


def test_failing_the_qualification_has_its_own_code_and_takes_no_seat(study):
    known(study, "check", "p0", "p1")
    invitation = invite(study, qualifying=2, **PROLIFIC)
    failing, passing = worker(invitation, "W1"), worker(invitation, "W2")
    for _ in range(2):
        failing.answer(wrong)
        passing.answer(careful)
    assert "cc=OUT1" in failing.page and "DONE1" not in failing.page
    assert "cc=OUT1" in worker(invitation, "W1").page
    assert "Item 1" in passing.page and Seat.objects.exclude(annotator=None).count() == 1


def test_running_out_early_is_paid_and_finding_nothing_is_not(study):
    invitation = invite(study, 1, **PROLIFIC, **QUIET)
    early = worker(invitation, "W1")
    early.finish()
    late = worker(invitation, "W2", start=False)
    assert "cc=DONE1" in early.page
    assert "cc=NONE1" in late.page and "DONE1" not in late.page
    invite(study, 2)
    assert "cc=DONE1" in early.reload() and "Start" in late.reload()


def test_someone_caught_by_a_pause_can_finish_and_be_paid(study):
    person = worker(invite(study, **PROLIFIC))
    pause(study)
    person.answer()
    assert "paused" in person.page
    assert "cc=DONE1" in person.send({"finish": ""}).text


def test_a_worker_id_resumes_the_work_but_shows_no_answer(study):
    invitation = invite(study, **PROLIFIC, **QUIET)
    first = worker(invitation)
    answered = filled_in(first.page, "tie") | {"comment": "my own words"}
    first.send(answered)
    other = worker(invitation, start=False)
    assert pair_on(other.page) == pair_on(first.page) and Annotator.objects.count() == 1
    assert "my own words" not in other.reload("?undo") and " checked" not in other.page
    other.send(answered | {"revise": 1, questions_on(other.page)[0]: "first"})
    assert [row["choice"] for row in exported(study)] == ["tie"]


def test_the_last_answer_can_be_changed_in_place(study):
    person = Person(invite(study))
    first = pair_on(person.page)
    person.answer(wrong, comment="oops")
    second = pair_on(person.page)
    assert pair_on(person.reload("?undo")) == first and " checked" in person.page
    person.answer(careful, comment="better")
    assert [
        (row["pair"], row["choice"], row["comment"]) for row in exported(study, everything=True)
    ] == [(first, "a", "better")]
    assert pair_on(person.page) == second


def test_a_skipped_item_goes_to_the_next_person_and_never_back(study):
    invitation = invite(study, 1)
    person = Person(invitation)
    skipped = pair_on(person.page)
    assert person.send(hidden_fields(person.page) | {"flag": ""}).status_code == 400
    person.send(hidden_fields(person.page) | {"flag": "", "reason": "Cut off"})
    person.finish()
    assert skipped not in {row["pair"] for row in exported(study)}
    assert pair_on(Person(invitation).page) == skipped


@pytest.mark.parametrize(
    ("claimed", "stored"), [("7.5", 7.5), ("9999", 60), ("nan", 60), ("-1", 60)]
)
def test_time_is_what_the_browser_saw_but_no_more_than_passed(study, claimed, stored):
    person = Person(invite(study))
    Turn.objects.update(started=Turn.objects.get().started - 60)
    person.answer(seconds=claimed)
    assert stored <= exported(study)[0]["seconds"] < stored + 30


def test_items_that_come_later_are_shuffled_in_with_the_rest(study):
    invite(study, 1)
    load(study, {"more.jsonl": pairs(60)})
    early = study.seats.order_by("id").values_list("item__key", flat=True)[:20]
    assert any(int(key[1:]) >= 20 for key in early)


def test_single_responses_are_graded_and_scored(db):
    study = make_study([{"item": "i", "prompt": "2+2?", "response": "4", "reference": "four"}])
    study.criteria.create(name="right", kind="grade", question="Right?", categories=["yes", "no"])
    study.criteria.create(name="good", kind="score", question="Good?", categories=["0", "1", "2"])
    person = Person(invite(study))
    assert "four" in person.page
    person.send(
        hidden_fields(person.page) | dict(zip(questions_on(person.page), ["no", "2"], strict=True))
    )
    assert [row["choice"] for row in exported(study)] == ["no", "2"]


def test_the_preview_walks_every_screen_and_stores_nothing(study, researcher):
    known(study, "practice", "p0")
    set_invitation(study, consent="Terms", **PROLIFIC)
    url, seen = "/studies/study/annotators/preview/", []
    for _ in range(8):
        seen.append(researcher.get(url).context["preview"]["step"])
        url = researcher.post(url, {"next": ""}).url
    assert seen == [
        "Consent",
        "Instructions",
        "Practice 1",
        "Item 1",
        "Item 2",
        "Item 3",
        "Attention check",
        "Finished",
    ]
    assert not Annotator.objects.exists() and not Seat.objects.exclude(state=0).exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"entry": "prolific"}, "completion code first"),
        (
            PROLIFIC | {"screened_out": "https://app.prolific.com/submissions/complete?cc=DONE1"},
            "another code",
        ),
        ({"completed": "javascript:alert(1)"}, "neither"),
        ({"qualifying": 2}, "the study has 0"),
    ],
)
def test_a_set_up_that_would_wrong_people_is_refused(study, values, cause):
    with pytest.raises(Refusal, match=cause):
        invite(study, **values)


def test_skipping_every_item_after_practice_earns_no_completion_code(study):
    known(study, "practice", "p0")
    person = worker(invite(study, **PROLIFIC, **QUIET))
    person.answer()
    person.send(hidden_fields(person.page) | {"next": ""})
    while pair_on(person.page):
        person.send(hidden_fields(person.page) | {"skip": "", "reason": "x"})
    assert "cc=NONE1" in person.page


def test_undo_stores_the_answer_to_a_question_that_was_added_meanwhile(study):
    person = Person(invite(study))
    person.answer()
    save_criterion(study, None, {"name": "style", "question": "Nicer?"})
    person.reload("?undo")
    person.answer(wrong)
    assert [(row["criterion"], row["choice"]) for row in exported(study)] == [
        ("overall", "b"),
        ("style", "b"),
    ]


def list_headings(person):
    headings = []
    while questions_on(person.page):
        headings.append(re.search(r"<title>(.*?)</title>", person.page, re.DOTALL)[1].strip())
        person.answer(careful)
    return headings


@pytest.mark.parametrize(
    ("item_count", "quota", "step_count", "attention_count"),
    [(8, 40, 12, 2), (1, 40, 3, 1), (8, 2, 4, 1), (55, 100, 59, 2)],
)
def test_a_small_study_shows_its_real_length_and_gives_its_checks(
    db, item_count, quota, step_count, attention_count
):
    person = worker(invite(make_study(pairs(item_count)), quota=quota, **PROLIFIC))
    assert list_headings(person) == [f"Item {n + 1} of {step_count}" for n in range(step_count)]
    assert Turn.objects.filter(kind=Turn.Kind.ATTENTION, matched=1).count() == attention_count


def test_checks_are_given_when_others_take_the_remaining_items(study):
    invitation = invite(study, 1, **PROLIFIC)
    slow = worker(invitation, "W1")
    for _ in range(2):
        slow.answer(careful)
    worker(invitation, "W2").finish(careful)
    slow.finish(careful)
    turns = Turn.objects.filter(annotator__rater__identity="W1", kind=Turn.Kind.ATTENTION)
    assert turns.count() == 2


def test_checks_recur_in_each_block_when_there_is_no_quota(db):
    invitation = invite(make_study(pairs(45)), 1, quota=0, attention_checks=1)
    Person(invitation).finish(careful)
    assert Turn.objects.filter(kind=Turn.Kind.ATTENTION).count() == 2


@pytest.mark.parametrize(
    ("answers", "code"),
    [([wrong, wrong], "OUT1"), ([careful], "NONE1"), ([careful, careful], "DONE1")],
)
def test_a_pause_pays_only_those_who_passed_the_qualification(study, answers, code):
    known(study, "check", "p0", "p1")
    person = worker(invite(study, qualifying=2, **PROLIFIC))
    for choose in answers[:-1]:
        person.answer(choose)
    pause(study)
    person.answer(answers[-1])
    assert ("get my code" in person.page) == (code == "DONE1")
    person.send({"finish": ""})
    assert re.findall(r"cc=(\w+)", person.reload()) == [code]


@pytest.mark.parametrize("has_answered", [False, True])
def test_someone_in_practice_can_leave_during_a_pause_and_return_after_it(study, has_answered):
    known(study, "practice", "p0", "p1")
    known(study, "check", "p2")
    person = worker(invite(study, qualifying=1, **PROLIFIC))
    if has_answered:
        person.answer()
    pause(study)
    if has_answered:
        person.send(hidden_fields(person.page) | {"next": ""})
    assert "Leave the study" in person.reload()
    assert "cc=NONE1" in person.send({"finish": ""}).text
    invite(study)
    assert "Practice" in person.reload()


def test_the_preview_shows_the_default_criterion_without_storing_it(researcher):
    study = make_study(pairs(8))
    page = researcher.get("/studies/study/annotators/preview/", {"step": "Item 1"}).text
    assert "Which response is better overall?" in page and pair_on(page) and "Item 1 of 8" in page
    assert not study.criteria.exists()
