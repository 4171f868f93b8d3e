"""The administrator's list of accounts."""

from functools import partial

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from studies import accounts, administration, audit
from studies.access import StudyRequest, require_administrator
from studies.models import User
from studies.views.accounts import NameForm
from studies.views.errors import refusals_on
from studies.views.forms import Buttons, picked, posted, press
from studies.views.one_time_secrets import pop_secret, redirect_with_secret


def _update_account(request: StudyRequest, user_id: str, **flags: bool) -> str:
    user = picked(User.objects, user_id)
    user = administration.update_account(user, changed_by=request.user, **flags)
    return administration.describe_account(user)


def _show_sign_in_link(request: StudyRequest, user: User) -> HttpResponse:
    link = accounts.make_sign_in_link(user, made_by=request.user)
    return redirect_with_secret(request, link=link, link_username=user.username)


@never_cache
@login_required
def people(request: StudyRequest) -> HttpResponse:
    require_administrator(request.user)
    buttons: Buttons = {
        "link": lambda user_id: _show_sign_in_link(request, picked(User.objects, user_id)),
        "disable": partial(_update_account, request, active=False),
        "enable": partial(_update_account, request, active=True),
        "promote": partial(_update_account, request, administrator=True),
        "demote": partial(_update_account, request, administrator=False),
    }
    if response := press(request, buttons):
        request.user.refresh_from_db()
        if not request.user.is_active:
            return redirect("sign-in")
        return response if request.user.is_superuser else redirect("studies")
    form = NameForm(posted(request, "add"))
    if form.is_valid():
        with refusals_on(form):
            return _show_sign_in_link(request, accounts.create_user(form.cleaned_data["username"]))
    context = {
        "form": form,
        "people": User.objects.order_by("-is_active", Lower("username")),
        "administrator_count": User.objects.filter(is_superuser=True, is_active=True).count(),
        "page": Paginator(audit.get_installation_entries(), 20).get_page(request.GET.get("page")),
    }
    return render(request, "studies/people.html", context | pop_secret(request))
