import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from annotation import seats
from annotation.invitations import invite
from annotation.joining import join
from tests.support.annotators import Person, filled_in, pair_on
from tests.support.factories import exported, make_study, pairs, write
from tests.support.site import browser_client


def test_fifty_annotators_on_several_processes_fill_every_seat_exactly(site):
    site.run("import", "study", write(site.folder / "pairs.jsonl", pairs(200)))
    link = site.run("invite", "study", "--per-item", 3)
    site.serve("--processes", 3)
    together = threading.Barrier(50)

    def work(_):
        answered = []
        with browser_client() as client:
            welcome = client.get(link).text
            together.wait()
            page = client.post(link, data=filled_in(welcome)).raise_for_status().text
            while pair := pair_on(page):
                page = client.post(link, data=filled_in(page)).raise_for_status().text
                answered.append(pair)
        return answered

    with ThreadPoolExecutor(50) as pool:
        acknowledged = list(pool.map(work, range(50)))
    labels = site.labels("study", "--all")
    expected = {f"p{n}": 3 for n in range(200)}
    assert Counter(pair for one in acknowledged for pair in one) == expected
    assert Counter(row["pair"] for row in labels if row["purpose"] == "ordinary") == expected
    assert len({(row["pair"], row["rater"]) for row in labels}) == len(labels) == 600


def test_two_hundred_unruly_annotators_leave_every_pair_at_its_target(transactional_db, at_once):
    study = make_study(pairs(150, tasks=3))
    invitation, acknowledged, late = invite(study, 3, quota=4), [], []

    def answer(person, form):
        pair, comment = pair_on(person.page), str(id(person))
        assert person.send(form | {"comment": comment}).status_code == 200
        acknowledged.append((pair, comment))

    def work(seed):
        rng, person = random.Random(seed), Person(invitation)
        while pair_on(person.page):
            form, whim = filled_in(person.page), rng.random()
            if whim < 0.15:
                if whim < 0.08:
                    late.append((person, form))
                return person
            if whim < 0.25:
                person.send(form | {"skip": "", "reason": "Too long"})
            else:
                answer(person, form)
                if whim < 0.4:
                    person.send(form)
        return person

    def in_turn(seeds):
        return [work(seed) for seed in seeds]

    people = at_once(in_turn, [range(start, 180, 20) for start in range(20)])
    for seed in range(180, 200):
        study.seats.filter(state=seats.HELD).update(lease_ends=0)
        people.append(Person(invitation))
        while pair_on(people[-1].page):
            answer(people[-1], filled_in(people[-1].page))
        if seed % 2 and late:
            answer(*late.pop())
    at_once(lambda one: answer(*one), late)

    assert Counter(row["pair"] for row in exported(study)) == {f"p{n}": 3 for n in range(150)}
    stored = exported(study, everything=True)
    assert sorted((row["pair"], row["comment"]) for row in stored) == sorted(acknowledged)
    assert any(row["purpose"] == "surplus" for row in stored)


@pytest.mark.postgres
@pytest.mark.parametrize("locks", [True, False])
def test_two_claims_at_once_get_two_seats_and_without_locks_would_not(
    transactional_db, at_once, monkeypatch, locks
):
    invitation = invite(make_study(pairs(2)), 1)
    people = [join(invitation) for _ in range(2)]
    if not locks:
        locking = seats._one_seat
        monkeypatch.setattr(
            seats, "_one_seat", lambda *a, **k: locking(*a, **k).split("FOR UPDATE")[0]
        )
    first_has_claimed, second_has_claimed = threading.Event(), threading.Event()

    @transaction.atomic
    def claim(person):
        if person is people[1]:
            first_has_claimed.wait()
        taken = seats.claim_seat(person)
        (first_has_claimed if person is people[0] else second_has_claimed).set()
        second_has_claimed.wait(1)
        return taken.seat_id

    assert len(set(at_once(claim, people))) == (2 if locks else 1)
