import re

import pytest
from django.test import Client

from studies import accounts, teams
from studies.errors import Refusal
from studies.models import Role
from tests.support.factories import make_study

PASSWORD = "three blind judges"


@pytest.fixture
def study(owner):
    return make_study(owner=owner)


def link_on(response, kind):
    return re.search(rf'value="(http[^"]+/{kind}/[^"]+)"', response.text)[1]


def test_a_colleague_joins_by_link_once_and_signs_in_with_a_password(study, researcher):
    link = link_on(
        researcher.post(
            "/studies/study/settings/team/", {"invite": "", "role": "viewer"}, follow=True
        ),
        "join",
    )
    credentials = {"username": "colleague", "password": PASSWORD}
    assert "too common" in Client().post(link, credentials | {"password": "password"}).text
    assert Client().post(link, credentials).url == "/studies/study/"
    assert Client().get(link).status_code == 404
    assert Client().post("/sign-in/?next=//elsewhere.example", credentials).url == "/"
    assert study.memberships.get(user__username="colleague").role == Role.VIEWER


def test_a_study_keeps_an_owner_and_a_former_owners_links_die(study, owner):
    member, other = study.memberships.get(), accounts.create_user("other")
    teams.make_team_link(study, Role.OWNER, owner)
    with pytest.raises(Refusal, match="needs an owner"):
        teams.set_role(member, None)
    study.memberships.create(user=other, role=Role.OWNER)
    teams.set_role(member, Role.VIEWER)
    assert not study.team_links.exists()


def test_an_administrators_link_resets_a_password_and_signs_other_browsers_out(researcher):
    user, old, new = accounts.create_user("colleague", "the forgotten one"), Client(), Client()
    old.force_login(user)
    change = {"save": "", "password": PASSWORD, "current": "a guess"}
    assert "is wrong" in old.post("/account/", change).text
    new.get(link_on(researcher.post("/people/", {"link": user.pk}, follow=True), "sign-in"))
    new.post("/account/", change)
    assert accounts.check_sign_in("colleague", PASSWORD) == user
    assert (old.get("/").status_code, new.get("/").status_code) == (302, 200)


def test_guessing_passwords_is_cut_short(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    accounts.create_user("colleague", PASSWORD)
    for _ in range(accounts.MAX_FAILURES):
        with pytest.raises(Refusal, match="is wrong"):
            accounts.check_sign_in("colleague", "guess")
    with pytest.raises(Refusal, match="too many"):
        accounts.check_sign_in("colleague", PASSWORD)


def test_a_token_can_be_read_only_and_revoked(api):
    made = api.post("/api/v1/me/tokens/", {"read_only": True}, format="json").json()
    reader = Client(headers={"Authorization": f"Bearer {made['secret']}"})
    assert reader.get("/api/v1/studies/").status_code == 200
    assert reader.post("/api/v1/me/tokens/").status_code == 403
    assert "secret" not in api.get("/api/v1/me/tokens/").text
    api.delete(f"/api/v1/me/tokens/{made['id']}/")
    assert reader.get("/api/v1/studies/").status_code == 401


def test_a_strangers_large_request_is_refused_unread(client, db):
    assert client.post("/new/", b"x" * 3_000_000, content_type="text/plain").status_code == 413
