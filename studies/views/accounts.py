"""Signing in, and one's own account."""

import time
from functools import partial

from django import forms
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from studies import accounts
from studies.access import StudyRequest, visible_studies
from studies.models import User
from studies.views.errors import explain, refusals_on
from studies.views.forms import picked, posted, press
from studies.views.one_time_secrets import pop_secret, redirect_with_secret

# For this long after a link signed someone in, they can set a password without the old one.
_CAME_BY_LINK, _RESET_SECONDS = "came_by_link", 3600


def password_field(autocomplete: str, label: str = "Password") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, widget=widget, strip=False, max_length=1000)


class NameForm(forms.Form):
    username = forms.CharField(
        label="User name",
        max_length=150,
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none"}),
    )


class SignInForm(NameForm):
    password = password_field("current-password")


class PasswordForm(forms.Form):
    current = password_field("current-password", "Current password")
    password = password_field("new-password", "New password")


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=200)
    read_only = forms.BooleanField(label="Read-only", required=False)


@never_cache
def sign_in(request: HttpRequest) -> HttpResponse:
    form = SignInForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            login(request, accounts.check_sign_in(*form.cleaned_data.values()))
            wanted = request.GET.get("next", "")
            ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
            return redirect(wanted if ours and wanted.isprintable() else "studies")
    return render(request, "studies/sign_in.html", {"form": form})


@never_cache
@require_GET
def sign_in_link(request: HttpRequest, code: str) -> HttpResponse:
    user = accounts.redeem_sign_in_link(code)
    if user is None:
        if request.user.is_authenticated:
            return redirect("studies")
        detail = "A sign-in link works once, within a day. An administrator can make a new one."
        return explain(request, 403, "This link has been used or has expired", detail)
    login(request, user)
    request.session[_CAME_BY_LINK] = time.time()
    # An administrator can always print another link. Anyone else needs a password to come back.
    if user.has_usable_password() or not user.is_superuser:
        messages.info(request, "You are signed in, and can set a new password now.")
        return redirect("account")
    studies = list(visible_studies(user)[:2])
    return redirect(studies[0] if len(studies) == 1 else "studies")


def _revoke_token(user: User, token_id: str) -> str:
    token = picked(user.tokens, token_id)
    token.delete()
    return f"The token “{token.name}” is revoked." if token.name else "The token is revoked."


@never_cache
@login_required
def account(request: StudyRequest) -> HttpResponse:
    user = request.user
    if done := press(request, {"revoke": partial(_revoke_token, user)}):
        return done
    password, token = PasswordForm(posted(request, "save")), TokenForm(posted(request, "make"))
    by_link = time.time() - request.session.get(_CAME_BY_LINK, 0) < _RESET_SECONDS
    if by_link or not user.has_usable_password():
        del password.fields["current"]
    if password.is_valid():
        with refusals_on(password):
            given = password.cleaned_data
            accounts.set_password(user, given["password"], given.get("current"))
            update_session_auth_hash(request, user)
            request.session.pop(_CAME_BY_LINK, None)
            messages.success(request, "Your password is set, and any other browser is signed out.")
            return redirect("account")
    if token.is_valid():
        _, secret = accounts.make_token(user, **token.cleaned_data)
        return redirect_with_secret(request, secret=secret)
    context = {"password": password, "token": token, "tokens": user.tokens.order_by("id")}
    return render(request, "studies/account.html", context | pop_secret(request))
