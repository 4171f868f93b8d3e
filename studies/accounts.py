"""Researchers' accounts, and signing in by one-time link, by password and by API token."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth import password_validation
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone

from studies import audit
from studies.errors import Refusal
from studies.models import ApiToken, FailedSignIn, SignInLink, User

LINK_LIFE = timedelta(hours=24)
MAX_FAILURES, FAILURE_MINUTES = 10, 15


def digest(secret: str) -> str:
    # The secrets are long and random, so a fast hash protects them as well as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


def absolute(path: str) -> str:
    return settings.JURYBOX_URL + path


def public_url(view: str, *args: object) -> str:
    return absolute(reverse(view, args=args))


def _fold_username(name: str) -> str:
    return User.normalize_username(name).casefold()


def _match_users(name: str) -> list[User]:
    """Return the user with exactly this name or, failing that, all who have it in another case.

    An older database may hold several, because SQLite compares the case of ASCII letters only.
    """
    if user := User.objects.filter(username=name).first():
        return [user]
    folded_name = _fold_username(name)
    user_ids = [
        user_id
        for user_id, username in User.objects.values_list("id", "username")
        if _fold_username(username) == folded_name
    ]
    return list(User.objects.filter(pk__in=user_ids).order_by("id"))


def get_user(name: str) -> User:
    """Return the user called `name` in any case, whether enabled or disabled."""
    users = _match_users(name)
    if not users:
        raise Refusal(
            f"There is no user called {name!r}. `jurybox login-link NAME --new` makes one."
        )
    if len(users) > 1:
        usernames = ", ".join(user.username for user in users)
        raise Refusal(f"{name!r} matches several users. Write the name exactly: {usernames}.")
    return users[0]


def require_active(user: User) -> None:
    if not user.is_active:
        raise Refusal(f"The account {user.username!r} is disabled. An administrator can enable it.")


def find_user(name: str | None = None) -> User:
    """The named user, or the first enabled administrator, who is made on a new installation."""
    if not User.objects.exists():
        if name:
            check_username(name)
        defaults = {"is_superuser": True, "password": make_password(None)}
        return User.objects.get_or_create(username=name or "admin", defaults=defaults)[0]
    if name:
        user = get_user(name)
        require_active(user)
        return user
    administrators = User.objects.filter(is_superuser=True, is_active=True)
    if administrator := administrators.order_by("id").first():
        return administrator
    raise Refusal("There is no enabled administrator. `jurybox user promote NAME` makes one.")


def check_username(name: str) -> None:
    if len(name) > 150 or not User.username_validator.regex.match(name):  # type: ignore[union-attr]
        raise Refusal("A user name has up to 150 letters, digits and @ . + - _")


def create_user(name: str, password: str | None = None) -> User:
    name = User.normalize_username(name)
    check_username(name)
    taken = Refusal(f"The user name {name!r} is taken.")
    if _match_users(name):
        raise taken
    user = User(username=name)
    if password is not None:
        _check_password(user, password)
    user.set_password(password)
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise taken from None
    return user


def _check_password(user: User, password: str) -> None:
    try:
        password_validation.validate_password(password, user)
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def set_password(user: User, password: str, current: str | None) -> None:
    """`current` is None for someone who has just proved who they are with a sign-in link."""
    if current is not None and user.has_usable_password():
        check_sign_in(user.username, current)
    _check_password(user, password)
    user.set_password(password)
    user.save(update_fields=["password"])
    SignInLink.objects.filter(user=user).delete()
    unlock_account(user)


def unlock_account(user: User) -> None:
    """Forget the wrong passwords that were tried for `user`."""
    FailedSignIn.objects.filter(username=user.username).delete()


def check_sign_in(name: str, password: str) -> User:
    """Counted by name and not by address, so that a lab behind one address is not locked out."""
    since = timezone.now() - timedelta(minutes=FAILURE_MINUTES)
    FailedSignIn.objects.filter(at__lt=since).delete()
    users = _match_users(name)
    user = users[0] if len(users) == 1 else None
    # Every spelling of a name shares one count, whether or not an account has that name.
    name = user.username if user else _fold_username(name)[:150]
    failures = FailedSignIn.objects.filter(username=name)
    # Counted before it is checked, so that guesses sent at once cannot slip past the limit.
    attempt = FailedSignIn.objects.create(username=name)
    if failures.count() > MAX_FAILURES:
        attempt.delete()
        raise Refusal(
            f"There were too many wrong passwords. Wait {FAILURE_MINUTES} minutes, "
            "or ask an administrator for a sign-in link."
        )
    if user is None:
        # Hashing takes as long as a check, so the response time does not reveal who has an account.
        make_password(password)
    if user is None or not user.check_password(password):
        raise Refusal("The user name or the password is wrong.")
    failures.delete()
    require_active(user)
    return user


def nobody_has_signed_in() -> bool:
    return not User.objects.filter(last_login__isnull=False).exists()


def make_sign_in_link(user: User, made_by: User | None = None) -> str:
    """Return the link's URL. `made_by` is the administrator who asks, or None for a command."""
    require_active(user)
    code = secrets.token_urlsafe(24)
    SignInLink.objects.create(
        user=user, made_by=made_by, digest=digest(code), expires=timezone.now() + LINK_LIFE
    )
    if made_by:
        audit.record(None, "made a sign-in link", user.username)
    return public_url("sign-in-link", code)


def redeem_sign_in_link(code: str) -> User | None:
    links = SignInLink.objects.filter(
        digest=digest(code), expires__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two visitors at once, only the one whose DELETE removes the row gets in.
    return link.user if link and link.delete()[0] else None


def make_token(user: User, name: str = "", read_only: bool = False) -> tuple[ApiToken, str]:
    """The stored token and its secret, which cannot be shown again."""
    secret = "jbx_" + secrets.token_urlsafe(30)
    token = ApiToken.objects.create(
        user=user, digest=digest(secret), name=name, read_only=read_only
    )
    return token, secret
