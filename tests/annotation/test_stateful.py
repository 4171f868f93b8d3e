"""Seeded random interleavings of annotators' and researchers' actions, checked after every step."""

import os
import random
import re
from collections import Counter
from functools import partial

import pytest
from django.test import Client

from annotation import exclusion, payments, progress
from annotation.invitations import invite, pause, set_invitation
from annotation.known_answers import criteria_of, set_purpose
from annotation.models import Annotator, Invitation, Seat, Turn
from studies import editing, teams
from studies.errors import Refusal
from studies.models import Choice, Item, Label, Role, User
from tests.support.annotators import (
    Person,
    filled_in,
    hidden_fields,
    pair_on,
    position_of_a,
    questions_on,
)
from tests.support.factories import make_study, pairs
from tests.support.payments import assert_pay_accounts_for_everyone

SEED_COUNT = int(os.environ.get("STATEFUL_SEED_COUNT", "6"))
STEP_COUNT = 120
QUOTA = 5
NOTICE = '<div class="notice page-notice" role="alert">'
ACTION_WEIGHTS = {
    "join_worker": 6,
    "answer_item": 45,
    "answer_in_old_tab": 4,
    "skip_item": 4,
    "undo_last_item": 6,
    "reload_page": 8,
    "expire_leases": 2,
    "toggle_pause": 5,
    "pause_during_qualification": 2,
    "reword_criterion": 3,
    "toggle_second_criterion": 3,
    "rescope_criterion": 1,
    "toggle_exclusion": 5,
    "change_target": 3,
    "toggle_membership": 3,
}


class Simulation:
    """A Prolific study with a qualification, and a model of what its users have been told."""

    def __init__(self, rng, owner):
        self.rng = rng
        self.study = make_study(pairs(6, tasks=2), owner=owner)
        for name in ("overall", "style"):
            self.study.criteria.create(name=name, question=f"Which has the better {name}?")
        for key in ("p4", "p5"):
            set_purpose(self.study.items.get(key=key), "check", {"overall": "a"})
        codes = {"completed": "DONE1", "screened_out": "OUT1", "no_work": "NONE1"}
        extras = {"qualifying": 1, "checks": 1, "attention_checks": 1, "repeats": 1}
        invite(self.study, 2, entry="prolific", quota=QUOTA, **codes, **extras)
        self.people, self.arrivals, self.old_tabs = [], set(), []
        # By rater id, item key, criterion id and repeat: the choice and the comment.
        self.acknowledged = {}
        self.qualified_ids, self.label_counts = set(), Counter()
        self.member, self.is_editor = User.objects.create_user("colleague"), True
        self.study.memberships.create(user=self.member, role=Role.EDITOR)
        client = Client()
        client.force_login(self.member)
        link = client.post("/studies/study/annotators/me/").url
        self.colleague = self.add_person(link[link.index("?") :], rater__name="colleague")
        self.join_worker()

    def get_invitation(self):
        return Invitation.objects.get(study=self.study)

    def add_person(self, query, **annotator_filter):
        person = Person(self.get_invitation(), query, start=False)
        annotators = Annotator.objects.filter(**annotator_filter)
        annotators.update(joined=len(self.people))  # which seeds the positions of their checks
        person.rater_id = annotators.get().pk
        self.people.append(person)
        return person

    def pick_person(self):
        working = [person for person in self.people if hidden_fields(person.page).get("turn")]
        return self.rng.choice(working if working and self.rng.random() < 0.8 else self.people)

    # Annotators' actions

    def join_worker(self):
        name = f"W{len(self.people)}"
        self.arrivals.add((name, f"s{name}"))
        query = f"?PROLIFIC_PID={name}&STUDY_ID=S&SESSION_ID=s{name}"
        return self.add_person(query, rater__identity=name)

    def answer_item(self):
        person = self.pick_person()
        if questions_on(person.page):
            self.old_tabs.append((person, person.page))
            self.submit_answer(person, person.page, self.rng.choice("aaaab"))
        elif 'name="start"' in person.page:
            self.send(person, {"start": ""})
        elif 'name="finish"' in person.page and self.rng.random() < 0.5:
            self.send(person, {"finish": ""})
        else:
            self.load(person)

    def answer_in_old_tab(self):
        if self.old_tabs:
            self.submit_answer(*self.rng.choice(self.old_tabs[-8:]), self.rng.choice("ab"))

    def skip_item(self):
        person = self.pick_person()
        if 'name="skip"' in person.page:
            self.send(person, hidden_fields(person.page) | {"skip": "", "reason": "Too long"})

    def undo_last_item(self):
        person = self.pick_person()
        self.load(person, "?undo")
        if "revise" in hidden_fields(person.page) and self.rng.random() < 0.7:
            self.submit_answer(person, person.page, self.rng.choice("ab"))

    def reload_page(self):
        self.load(self.pick_person())

    def expire_leases(self):
        self.study.seats.filter(state=Seat.State.HELD).update(lease_ends=0)

    def submit_answer(self, person, page, choice):
        item_key, comment = pair_on(page), f"Comment {self.rng.getrandbits(32)}"
        is_first = item_key is None or (position_of_a(page) == "first") == (choice == "a")
        form = filled_in(page, "first" if is_first else "second") | {"comment": comment}
        turn = Turn.objects.get(pk=form["turn"])
        is_first_attempt = turn.outcome == Turn.Outcome.OPEN
        criterion_ids = [int(field[1:]) for field in questions_on(page)]
        has_known_answer = self.study.criteria.filter(
            pk__in=criterion_ids, name__startswith="overall"
        ).exists()
        is_passing = is_first_attempt and has_known_answer and choice == "a"
        if turn.kind == Turn.Kind.QUALIFICATION and is_passing:
            self.qualified_ids.add(person.rater_id)
        if self.send(person, form).status_code != 200 or NOTICE in person.page or not item_key:
            return
        for criterion_id in criterion_ids:
            key = (person.rater_id, item_key, criterion_id, int(turn.kind == Turn.Kind.REPEAT))
            self.acknowledged[key] = (Choice[choice.upper()], comment)

    def send(self, person, form):
        was_open = Turn.objects.filter(pk=form.get("turn"), outcome=Turn.Outcome.OPEN).exists()
        response = person.send(form)
        if self.check_page(person) and was_open:
            assert response.status_code == 200 and NOTICE not in person.page, "answer rejected"
        return response

    def load(self, person, query=""):
        person.reload(query)
        self.check_page(person)

    # Researchers' actions

    def toggle_pause(self):
        is_pausing = self.get_invitation().is_open and self.rng.random() < 0.5
        (pause if is_pausing else invite)(self.study)

    def pause_during_qualification(self):
        invite(self.study)
        person = self.join_worker()
        self.send(person, {"start": ""})
        pause(self.study)
        if questions_on(person.page) and self.rng.random() < 0.7:
            self.submit_answer(person, person.page, self.rng.choice("ab"))
        self.send(person, {"finish": ""})
        assert "cc=" in person.page, "no way to leave the paused study"
        invite(self.study)

    def pick_criterion(self, name):
        return self.study.criteria.filter(name__startswith=name).order_by("id").last()

    def reword_criterion(self):
        criterion = self.pick_criterion(self.rng.choice(["overall", "style"]))
        if criterion and not criterion.retired:
            question = f"Wording {self.rng.getrandbits(32)}?"
            editing.save_criterion(self.study, criterion, {"question": question})

    def toggle_second_criterion(self):
        criterion = self.pick_criterion("style")
        if criterion is None:
            editing.save_criterion(self.study, None, {"name": "style", "question": "Nicer?"})
        elif criterion.retired:
            editing.save_criterion(self.study, criterion, {"retired": False})
        else:
            editing.remove_criterion(criterion)

    def rescope_criterion(self):
        criterion = self.pick_criterion(self.rng.choice(["overall", "style"]))
        tasks = self.rng.sample(list(self.study.tasks.all()), self.rng.randint(0, 1))
        if criterion:
            editing.save_criterion(self.study, criterion, {"tasks": tasks})

    def toggle_exclusion(self):
        excluded = list(self.study.raters.filter(excluded=True))
        if excluded and self.rng.random() < 0.6:
            exclusion.include(self.rng.choice(excluded))
        else:
            exclusion.exclude([self.study.raters.get(pk=self.rng.choice(self.people).rater_id)])

    def change_target(self):
        set_invitation(self.study, per_item=self.rng.randint(1, 3))

    def toggle_membership(self):
        memberships = self.study.memberships
        if self.is_editor:
            teams.set_role(memberships.get(user=self.member), self.rng.choice([None, Role.VIEWER]))
        else:
            memberships.update_or_create(user=self.member, defaults={"role": Role.EDITOR})
        self.is_editor = not self.is_editor

    # Invariants

    def check_page(self, person):
        """Check the page that `person` has just been sent. Returns whether they have access."""
        if person is self.colleague and not self.is_editor:
            assert "no longer an editor" in person.page and not pair_on(person.page)
            return False
        if "cc=DONE1" in person.page:
            assert person.rater_id in self.qualified_ids, "completion code without qualification"
        if heading := re.search(r"<title>Item (\d+)(?: of (\d+))?", person.page):
            turns = Turn.objects.filter(annotator=person.rater_id).exclude(
                outcome=Turn.Outcome.OPEN
            )
            turns = turns.exclude(kind=Turn.Kind.QUALIFICATION)
            skipped = turns.filter(kind=Turn.Kind.ORDINARY).exclude(outcome=Turn.Outcome.ANSWERED)
            assert int(heading[1]) == turns.count() - skipped.count() + 1
            if heading[2]:
                item_count = self.study.items.filter(purpose=Item.Purpose.STUDY).count()
                assert 0 <= int(heading[2]) - int(heading[1]) < item_count + 3, "impossible total"
        return True

    def check_answers_are_stored(self):
        labels = self.study.labels.filter(rater__kind="human").values_list(
            "rater", "item__key", "criterion", "repeat", "choice", "comment__text"
        )
        assert sorted(labels) == sorted(key + value for key, value in self.acknowledged.items())

    def check_targets(self, is_drained=False):
        target = self.get_invitation().per_item
        counted = list(Label.objects.counted(self.study).values_list("item", "criterion", "rater"))
        counts = Counter((item_id, criterion_id) for item_id, criterion_id, _ in counted)
        for key, count in counts.items():
            # Lowering the target keeps the labels that counted before.
            assert count <= max(target, self.label_counts[key]), f"{key} is over target"
        self.label_counts = counts
        seats = list(self.study.seats.all())
        for item in self.study.items.filter(purpose=Item.Purpose.STUDY):
            item_seats = [seat for seat in seats if seat.item_id == item.pk]
            filled = [seat for seat in item_seats if seat.state == Seat.State.FILLED]
            vacant_count = 0 if is_drained else len(item_seats) - len(filled)
            for criterion in criteria_of(item):
                assert counts[item.pk, criterion.pk] + vacant_count >= target, "target out of reach"
                assert all((item.pk, criterion.pk, seat.annotator_id) in counted for seat in filled)

    def check_counts(self):
        votes = Turn.objects.filter(kind=Turn.Kind.ORDINARY, outcome=Turn.Outcome.ANSWERED)
        annotators = Annotator.objects.exclude(answered=0)
        assert dict(annotators.values_list("pk", "answered")) == Counter(
            votes.values_list("annotator", flat=True)
        )
        assert not annotators.filter(personal_code="", answered__gt=QUOTA + 1).exists()
        shown = progress.progress(self.get_invitation()).seats
        assert shown.filled == self.study.seats.filter(state=Seat.State.FILLED).count()
        assert shown.total == self.study.seats.count()

    def check_pay(self):
        assert_pay_accounts_for_everyone(self.study, self.arrivals)
        approved = {line.strip() for line in payments.approval_list(self.study, "S")}
        qualified = self.study.raters.filter(pk__in=self.qualified_ids)
        assert approved <= set(qualified.values_list("identity", flat=True))

    def check_invariants(self):
        self.check_answers_are_stored()
        self.check_targets()
        self.check_counts()
        self.check_pay()

    def drain(self):
        """Let new workers answer until one finds no work."""
        invite(self.study)
        self.expire_leases()
        while 'name="start"' in (person := self.join_worker()).page:
            assert len(self.people) < 100, "the work never runs out"
            self.send(person, {"start": ""})
            while questions_on(person.page):
                self.submit_answer(person, person.page, "a")


def create_seeded_rng(rng_class, seed_source, seed=None):
    return rng_class(seed_source.getrandbits(64) if seed is None else seed)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_invariants_hold_after_every_action(owner, monkeypatch, seed):
    rng = random.Random(seed)
    random.seed(seed)
    monkeypatch.setattr(
        random, "Random", partial(create_seeded_rng, random.Random, random.Random(seed))
    )
    simulation = Simulation(rng, owner)
    for action in rng.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()), k=STEP_COUNT):
        print(action)  # pytest shows the sequence if the test fails
        try:
            getattr(simulation, action)()
        except Refusal as refusal:
            assert "qualification needs" in str(refusal)
        simulation.check_invariants()
    assert len(simulation.acknowledged) > 10
    simulation.drain()
    simulation.check_invariants()
    simulation.check_targets(is_drained=True)
