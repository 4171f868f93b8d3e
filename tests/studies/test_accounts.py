from django.test import Client
from django.utils import timezone

from studies.accounts import find_user, make_sign_in_link, make_token
from studies.models import ApiToken, SignInLink


def test_the_first_user_is_an_administrator_without_a_password(db):
    user = find_user("lead")
    assert user.is_superuser and not user.has_usable_password()
    assert find_user() == user


def test_a_link_signs_in_once(client, owner):
    link = make_sign_in_link(owner)
    assert client.get(link, follow=True).context["user"] == owner
    assert Client().get(link).status_code == 403


def test_an_old_link_does_not_sign_in(client, owner):
    link = make_sign_in_link(owner)
    SignInLink.objects.update(expires=timezone.now())
    assert client.get(link).status_code == 403


def test_secrets_are_not_stored(owner):
    code, token = make_sign_in_link(owner).split("/")[-2], make_token(owner)[1]
    stored = repr([*SignInLink.objects.values(), *ApiToken.objects.values()])
    assert code not in stored and token not in stored
