import json
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from annotation import joining
from annotation.invitations import invite
from annotation.models import Annotator
from annotation.platforms import entry_url
from tests.support.annotators import Person, pair_on
from tests.support.factories import make_study, pairs


@pytest.fixture
def study(db):
    return make_study(pairs(2))


def test_the_link_for_prolific_has_its_placeholders(study):
    invitation = invite(study, entry="prolific", completed="C1")
    query = entry_url(invitation).removeprefix(invitation.url)
    assert (
        query
        == "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
    )
    assert "did not say who you are" in Person(invitation, query, start=False).page
    assert not Annotator.objects.exists()


def test_connect_returns_people_to_the_pasted_address(study):
    address = "https://connect.cloudresearch.com/participant/project/ABC123/complete"
    invitation = invite(study, entry="connect", completed=address, attention_checks=0, repeats=0)
    person = Person(invitation, "?participantId=P1&assignmentId=A1")
    person.finish()
    assert f'href="{address}"' in person.page and ">ABC123<" in person.page
    assert Annotator.objects.get().submission == "A1"


def test_two_workers_on_one_computer_are_two_people(study):
    person = Person(invite(study, entry="prolific", completed="C1"), "?PROLIFIC_PID=W1")
    assert "Start" in person.reload("?PROLIFIC_PID=W2")
    assert Annotator.objects.count() == 2


def test_personal_links_work_in_any_browser_and_the_plain_link_in_none(study):
    invitation = invite(study, entry="personal")
    query = joining.personal_links(invitation, ["colleague"])[0].url.removeprefix(invitation.url)
    assert pair_on(Person(invitation, query).page) == pair_on(
        Person(invitation, query, start=False).page
    )
    assert "needs a personal link" in Person(invitation).page
    assert "needs a personal link" in Person(invitation, "?person=").page


def test_joining_has_a_limit(study, monkeypatch):
    monkeypatch.setattr(joining, "JOINS_A_MINUTE", 1)
    invitation = invite(study)
    assert [bool(pair_on(Person(invitation).page)) for _ in range(2)] == [True, False]


@pytest.fixture
def key(tmp_path, settings):
    key = rsa.generate_private_key(65537, 2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    (tmp_path / "jwks.json").write_text(json.dumps({"keys": [public | {"kid": "k"}]}))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings.PROLIFIC_KEYS_URL = f"http://127.0.0.1:{server.server_port}/jwks.json"
        yield key
        server.shutdown()


def test_only_a_link_that_prolific_signed_for_this_person_and_study_gets_in(study, key):
    invitation = invite(study, entry="prolific", completed="C1", signed=True)
    claims = {
        "iss": "https://www.prolific.com",
        "aud": invitation.url,
        "sub": "S1",
        "exp": time.time() + 120,
        "prolific": {"PROLIFIC_PID": "W1"},
    }

    def gets_in(signer=key, **changes):
        token = jwt.encode(
            claims | changes,
            jwt.PyJWK(jwt.algorithms.RSAAlgorithm.to_jwk(signer, as_dict=True)),
            "RS256",
            {"kid": "k"},
        )
        return (
            "Start"
            in Person(invitation, f"?PROLIFIC_PID=W1&prolific_token={token}", start=False).page
        )

    assert gets_in() and gets_in(aud=invitation.url + "?PROLIFIC_PID=W1")
    assert not gets_in(rsa.generate_private_key(65537, 2048))
    assert not gets_in(exp=time.time() - 60)
    assert not gets_in(aud="https://example.org/")
    assert not gets_in(iss="https://example.org")
    assert not gets_in(prolific={"PROLIFIC_PID": "W2"})
    assert "Start" not in Person(invitation, "?PROLIFIC_PID=W1", start=False).page
