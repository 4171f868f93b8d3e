"""Who a person on an open or personal link is taken to be."""

import io
import zipfile
from collections import Counter

import pytest
from django.http import HttpResponse
from django.test import Client

from annotation import exclusion, joining
from annotation.devices import find_shared_device_users
from annotation.invitations import invite, set_invitation
from annotation.models import Annotator, Device
from annotation.progress import progress
from tests.support.annotators import Person, filled_in, pair_on, questions_on
from tests.support.factories import exported, exported_bytes, make_study, pairs

FLAG = "shares an address and browser"


@pytest.fixture
def study(db):
    return make_study(pairs(3))


@pytest.fixture
def invitation(study):
    return invite(study, 3)


def test_one_person_in_three_browsers_fills_one_seat_of_each_pair(study, invitation):
    for typed in ("Annotator One", "  annotator   ONE ", "Ａnnotator\u00a0O\u200bne"):
        Person(invitation, identifier=typed).finish()
    assert Counter(row["pair"] for row in exported(study)) == {"p0": 1, "p1": 1, "p2": 1}
    assert Annotator.objects.get().rater.identity == "Annotator One"


def test_simultaneous_arrivals_with_one_identifier_make_one_annotator(transactional_db, at_once):
    invitation = invite(make_study(pairs(1)))
    joined = at_once(lambda typed: joining.join_with_identifier(invitation, typed).pk, "aAaA")
    assert len(set(joined)) == Annotator.objects.count() == 1


def test_another_browser_resumes_but_cannot_see_or_change_an_earlier_answer(study, invitation):
    first = Person(invitation, identifier="ada")
    answered_form = filled_in(first.page, "first") | {"comment": "private remark"}
    first.send(answered_form)
    before = exported(study)

    second = Person(invitation, identifier="ADA")
    assert pair_on(second.page) == pair_on(first.page)
    assert "private remark" not in second.reload("?undo")
    second.send(answered_form | {"comment": "changed", "revise": ""})
    assert exported(study) == before


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "Please enter"),
        (" \u200b ", "Please enter"),
        ("?!", "Please enter"),
        ("x" * 101, "at most 100"),
    ],
)
def test_an_unusable_identifier_is_refused_and_nobody_joins(invitation, typed, message):
    person = Person(invitation, start=False)
    assert person.send({"start": "", "identifier": typed}).status_code == 400
    assert message in person.page and not Annotator.objects.exists()


def test_an_anonymous_study_asks_nothing(study):
    person = Person(invite(study, anonymous=True), start=False)
    assert 'name="identifier"' not in person.page
    person.send({"start": ""})
    assert pair_on(person.page)


def test_someone_who_joined_without_an_identifier_goes_on(study):
    person = Person(invite(study, anonymous=True))
    set_invitation(study, anonymous=False)
    person.reload()
    person.finish()
    assert len(exported(study)) == 3


def test_a_cookie_with_only_the_two_ids_is_recognised(invitation):
    cookie, annotator = HttpResponse(), joining.join(invitation)
    cookie.set_signed_cookie("jurybox_annotator", f"{annotator.pk}.7", salt=invitation.code)
    client = Client()
    client.cookies = cookie.cookies
    assert pair_on(client.post(invitation.url, {"start": ""}, follow=True).text)
    assert Annotator.objects.get().turns.count() == 1


def test_typing_a_finishers_identifier_does_not_reveal_the_code(study):
    invitation = invite(study, completed="CODE42")
    ada = Person(invitation, identifier="ada")
    ada.finish()
    other = Person(invitation, identifier="ada")
    assert "You have finished" in other.page and "CODE42" not in other.page
    other.send({"identifier": "ada", "start": ""})
    assert "CODE42" not in other.reload()
    assert "CODE42" in ada.reload()


def test_a_typed_identifier_never_resumes_a_crowd_worker_or_a_personal_link(study):
    invitation = invite(study, entry="prolific", completed="C1")
    Person(invitation, "?PROLIFIC_PID=w1")
    joining.personal_links(invitation, ["grace"])
    invitation = invite(study, entry="open")
    Person(invitation, identifier="w1"), Person(invitation, identifier="grace")
    assert Annotator.objects.count() == 4


def test_the_next_person_at_a_shared_computer_can_switch(study, invitation):
    browser = Person(invitation, identifier="ada")
    browser.finish()
    assert "<bdi>ada</bdi>" in browser.page and 'href="?switch"' in browser.page
    browser.reload("?switch")
    browser.send({"start": "", "identifier": "grace"})
    browser.finish()
    assert len({row["rater"] for row in exported(study)}) == 2 and len(exported(study)) == 6


def test_a_decline_is_counted_once_and_stores_no_identity(study):
    invitation = invite(study, consent="Terms")
    person = Person(invitation, start=False, identifier="ada")
    person.send({"decline": ""})
    person.send({"decline": ""})
    assert "chosen not to take part" in person.page
    assert progress(invitation).endings == {"declined": 1}
    assert Annotator.objects.get().rater.identity == "" and not Device.objects.exists()

    person.send({"reconsider": ""})
    assert 'name="identifier"' in person.page and progress(invitation).endings == {}
    person.send({"agree": "1"})
    person.send({"start": ""})
    assert pair_on(person.page) and Annotator.objects.get().identifier == "ada"


def test_a_lab_behind_one_address_works_and_is_flagged(study, invitation, researcher, api):
    for name, address, agent in [
        ("ada", "192.0.2.1", "Firefox"),
        ("grace", "192.0.2.1", "Firefox"),
        ("alan", "192.0.2.1", "Safari"),
        ("edsger", "192.0.2.2", "Firefox"),
    ]:
        Person(invitation, identifier=name, REMOTE_ADDR=address, HTTP_USER_AGENT=agent).finish()
    ada, grace = study.raters.filter(identity__in=["ada", "grace"])
    assert len(exported(study)) == 9
    assert find_shared_device_users(study) == {ada.pk, grace.pk}
    assert researcher.get("/studies/study/annotators/people/").text.count(FLAG) == 2
    people = api.get("/api/v1/studies/study/annotators/").json()
    assert {person["id"] for person in people if FLAG in person["flags"]} == {ada.pk, grace.pk}
    assert grace.name in researcher.get(f"/studies/study/annotators/people/{ada.pk}/").text
    assert "192.0.2" not in str(list(Device.objects.values()))


@pytest.mark.parametrize(
    ("forwarded", "is_flagged"),
    [
        (("8.8.8.8", "9.9.9.9"), False),
        (("8.8.8.8", "8.8.8.8:5000"), True),
        (("1.1.1.1, 8.8.8.8, 10.0.0.1", "1.0.0.1, 8.8.8.8, 10.0.0.2"), True),
        (("2606:4700::1", "[2606:4700::2]:443"), True),
        (("10.0.0.1", "10.0.0.2"), False),
        (("", "nonsense"), False),
    ],
)
def test_behind_a_proxy_the_forwarded_address_counts(
    study, invitation, settings, forwarded, is_flagged
):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    for header in forwarded:
        Person(invitation, HTTP_X_FORWARDED_FOR=header)
    assert bool(find_shared_device_users(study)) == is_flagged


def test_without_a_proxy_a_forwarded_address_is_ignored(study, invitation):
    for header in ("1.1.1.1", "1.0.0.1"):
        Person(invitation, REMOTE_ADDR="8.8.8.8", HTTP_X_FORWARDED_FOR=header)
    assert len(find_shared_device_users(study)) == 2


def test_an_identifier_is_exported_only_on_request_and_a_device_never(study, invitation):
    Person(invitation, identifier="=ada@example.org").finish()
    assert b"ada@" not in exported_bytes(study, "labels", "csv", everything=True)
    assert b"'=ada@example.org" in exported_bytes(study, "labels", "csv", identities=True)
    with zipfile.ZipFile(io.BytesIO(exported_bytes(study, "archive", ""))) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert Device.objects.get().fingerprint.encode() not in content


def test_erasure_removes_the_identifier_and_the_device(study, invitation):
    Person(invitation, identifier="Ada").finish()
    (rater_id,) = joining.find_rater_ids(study, " ADA")
    exclusion.erase(study.raters.get(pk=rater_id), with_labels=False)
    annotator = Annotator.objects.get()
    assert (annotator.identifier, annotator.rater.identity, Device.objects.count()) == ("", "", 0)


def test_two_personal_links_in_one_browser_keep_their_own_tabs(study, invitation):
    client = Client()
    tabs = {}
    for annotator in joining.personal_links(invitation, ["ada", "grace", "alan"]):
        path = client.get(annotator.url, follow=True).request["PATH_INFO"]
        tabs[path] = client.post(path, {"start": ""}, follow=True).text
    while any(map(questions_on, tabs.values())):
        for path, page in tabs.items():
            tabs[path] = client.post(path, filled_in(page), follow=True).text
    assert Counter(row["rater"] for row in exported(study)) == {"ada": 3, "grace": 3, "alan": 3}
    assert [Client().get(path).status_code for path in list(tabs)[1:]] == [403, 403]


def test_personal_links_do_not_count_towards_the_join_limit(invitation, monkeypatch):
    monkeypatch.setattr(joining, "JOINS_A_MINUTE", 1)
    joining.personal_links(invitation, ["ada", "grace"])
    assert pair_on(Person(invitation).page)


def test_searching_people_keeps_the_identifier_out_of_the_url(researcher):
    study = make_study(pairs(2))
    invitation = invite(study)
    for identifier in ("ada@example.org", "grace@example.org"):
        Person(invitation, identifier=identifier)
    path = "/studies/study/annotators/people/"
    assert '<form class="row" method="post">' in researcher.get(path).text
    page = researcher.post(path, {"worker": "ADA@example.org"}).text
    assert study.raters.get(identity="ada@example.org").name in page
    assert study.raters.get(identity="grace@example.org").name not in page
