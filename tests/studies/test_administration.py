"""Disabled accounts, several administrators, and user names that differ by case."""

import pytest
from django.test import Client
from typer.testing import CliRunner

from jurybox.cli import app
from studies import accounts, teams
from studies.administration import update_account
from studies.errors import Refusal
from studies.models import AuditEntry, Role, User
from tests.support.factories import make_study

PASSWORD = "three blind judges"


@pytest.fixture(autouse=True)
def fast_password_hasher(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def colleague(owner):
    return accounts.create_user("colleague", PASSWORD)


@pytest.fixture(params=["page", "api", "command"])
def change_account(request, researcher, api, monkeypatch):
    """Applies an action through one interface, and returns the text that the user gets."""
    monkeypatch.setattr("jurybox.commands.accounts.start", lambda: None)
    bodies = {
        "disable": {"active": False},
        "enable": {"active": True},
        "promote": {"administrator": True},
        "demote": {"administrator": False},
    }

    def apply(action, user):
        if request.param == "page":
            return researcher.post("/people/", {action: user.pk}, follow=True).text
        if request.param == "api":
            return api.patch(f"/api/v1/users/{user.pk}/", bodies[action], format="json").text
        result = CliRunner().invoke(app, ["user", action, user.username.upper()])
        return str(result.exception or result.output)

    return apply


def post_sign_in(username, password=PASSWORD):
    return Client().post("/sign-in/", {"username": username, "password": password})


def get_audit_log():
    return list(AuditEntry.objects.reverse().values_list("action", "subject"))


def test_a_disabled_account_loses_every_way_in(colleague, change_account):
    study = make_study(owner=colleague)
    open_browser, idle_browser = Client(), Client()
    open_browser.force_login(colleague)
    idle_browser.force_login(colleague)
    script = Client(headers={"Authorization": f"Bearer {accounts.make_token(colleague)[1]}"})
    sign_in_link = accounts.make_sign_in_link(colleague)
    _, team_link = teams.make_team_link(study, Role.OWNER, colleague)

    change_account("disable", colleague)
    assert open_browser.get("/").status_code == 302
    assert script.get("/api/v1/me/").status_code == 401
    assert "is disabled" in post_sign_in("colleague").text
    assert "is disabled" not in post_sign_in("colleague", "a guess").text
    assert Client().get(sign_in_link).status_code == 403
    assert Client().get(team_link).status_code == 404
    with pytest.raises(Refusal, match="is disabled"):
        accounts.find_user("colleague")

    change_account("enable", colleague)
    assert post_sign_in("colleague").status_code == 302
    assert script.get("/api/v1/studies/study/").status_code == 200
    assert idle_browser.get("/").status_code == 302
    assert Client().get(sign_in_link).status_code == 403
    assert Client().get(team_link).status_code == 404
    assert get_audit_log() == [
        ("disabled an account", "colleague"),
        ("enabled an account", "colleague"),
    ]


def test_no_sign_in_link_is_made_for_a_disabled_account(colleague, researcher, api):
    update_account(colleague, active=False)
    assert "is disabled" in researcher.post("/people/", {"link": colleague.pk}, follow=True).text
    assert api.post(f"/api/v1/users/{colleague.pk}/sign-in-links/").status_code == 400


def test_a_second_administrator_can_take_over(owner, colleague, change_account):
    change_account("promote", colleague)
    change_account("demote", owner)
    assert accounts.find_user() == colleague
    assert get_audit_log() == [
        ("made an administrator", "colleague"),
        ("demoted an administrator", "admin"),
    ]


@pytest.mark.parametrize("action", ["disable", "demote"])
def test_the_only_active_administrator_stays(owner, colleague, change_account, action):
    update_account(colleague, administrator=True, active=False)
    assert "only enabled administrator" in change_account(action, owner)
    assert accounts.find_user() == owner


@pytest.mark.django_db(transaction=True)
def test_two_administrators_cannot_demote_each_other_at_once(owner, colleague, at_once):
    def demote(user):
        try:
            return update_account(user, administrator=False)
        except Refusal:
            return None

    for _ in range(10):
        User.objects.update(is_superuser=True)
        assert at_once(demote, [owner, colleague]).count(None) == 1
        assert User.objects.filter(is_superuser=True).count() == 1


def test_a_demoted_administrator_cannot_return_by_a_link_that_they_made(owner, colleague):
    colleague = update_account(colleague, administrator=True)
    _, foreign_link = teams.make_team_link(make_study(owner=owner), Role.OWNER, colleague)
    _, own_link = teams.make_team_link(
        make_study(slug="own", owner=colleague), Role.OWNER, colleague
    )
    sign_in_link = accounts.make_sign_in_link(owner, made_by=colleague)
    update_account(colleague, administrator=False, changed_by=owner)
    statuses = [Client().get(link).status_code for link in (foreign_link, own_link, sign_in_link)]
    assert statuses == [404, 200, 403]


def test_an_administrator_who_steps_down_leaves_the_successors_link_working(owner, colleague):
    link = accounts.make_sign_in_link(colleague, made_by=owner)
    update_account(colleague, administrator=True)
    update_account(owner, active=False, changed_by=owner)
    assert Client().get(link).status_code == 302


def test_account_changes_are_listed_with_their_actor(colleague, researcher, api):
    researcher.post("/people/", {"disable": colleague.pk})
    (entry,) = api.get("/api/v1/audit/").json()
    assert (entry["actor"], entry["action"]) == ("admin", "disabled an account")
    assert "disabled an account" in researcher.get("/people/").text


def test_a_disabled_owner_does_not_count_as_the_remaining_owner(owner, colleague):
    study = make_study(owner=owner)
    study.memberships.create(user=update_account(colleague, active=False), role=Role.OWNER)
    with pytest.raises(Refusal, match="needs an owner"):
        teams.set_role(study.memberships.get(user=owner), None)


def test_a_password_reset_unlocks_the_account(colleague):
    for index in range(accounts.MAX_FAILURES):
        post_sign_in(["colleague", "COLLEAGUE"][index % 2], "a guess")
    assert "too many" in post_sign_in("Colleague").text
    browser = Client()
    browser.get(accounts.make_sign_in_link(colleague))
    browser.post("/account/", {"save": "", "password": "a new passphrase"})
    assert post_sign_in("colleague", "a new passphrase").status_code == 302


@pytest.mark.parametrize(("stored", "typed"), [("admin", "Admin"), ("Émile", "émile")])
def test_user_names_ignore_case(db, stored, typed):
    user = accounts.create_user(stored, PASSWORD)
    assert accounts.check_sign_in(typed, PASSWORD) == accounts.find_user(typed) == user
    with pytest.raises(Refusal, match="is taken"):
        accounts.create_user(typed)


def test_old_names_that_differ_only_by_case_stay_separate_accounts(db):
    upper = User.objects.create_user("Émile", password="the first password")
    lower = User.objects.create_user("émile", password="the second password")
    assert accounts.check_sign_in("Émile", "the first password") == upper
    assert accounts.check_sign_in("émile", "the second password") == lower
    for username in ("émile", "ÉMILE"):
        with pytest.raises(Refusal, match="is wrong"):
            accounts.check_sign_in(username, "the first password")
    with pytest.raises(Refusal, match="exactly: Émile, émile"):
        accounts.get_user("ÉMILE")
