"""A study's team, and joining one."""

from functools import partial

from django.contrib.auth import login
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from studies import audit, teams
from studies.access import StudyRequest, get_role, study_page
from studies.errors import Refusal
from studies.models import Role, Study, User
from studies.views.accounts import NameForm, password_field
from studies.views.errors import explain, refusals_on
from studies.views.forms import Buttons, picked, press
from studies.views.one_time_secrets import pop_secret, redirect_with_secret


class JoinForm(NameForm):
    password = password_field("new-password", "Choose a password")


def _get_posted_role(request: HttpRequest) -> Role:
    label = request.POST.get("role", "")
    if label not in Role.labels:
        raise Refusal(f"There is no role called {label!r}. Use one of: {', '.join(Role.labels)}.")
    return Role[label.upper()]


def _change_role(request: StudyRequest, study: Study, member_id: str) -> str:
    member, role = picked(study.memberships, member_id), _get_posted_role(request)
    if member.role == role:
        return f"{member.user.username} already has the role of {role.label}."
    teams.set_role(member, role)
    return f"{member.user.username} now has the role of {role.label}."


def _remove_member(study: Study, member_id: str) -> str:
    member = picked(study.memberships, member_id)
    teams.set_role(member, None)
    message = f"{member.user.username} is removed from the team of {study.name}."
    if member.user.is_superuser:
        return f"{message} As an administrator, they still own every study."
    return message


def _withdraw_link(study: Study, link_id: str) -> str:
    link = picked(study.team_links, link_id)
    link.delete()
    return f"The link for one {link.get_role_display()} is withdrawn."


def _make_link(request: StudyRequest, study: Study) -> HttpResponse:
    _, url = teams.make_team_link(study, _get_posted_role(request), request.user)
    return redirect_with_secret(request, link=url)


@never_cache
@study_page(write=Role.OWNER)
def team(request: StudyRequest, study: Study) -> HttpResponse:
    buttons: Buttons = {
        "change": partial(_change_role, request, study),
        "remove": partial(_remove_member, study),
        "withdraw": partial(_withdraw_link, study),
        "invite": lambda _: _make_link(request, study),
    }
    if done := press(request, buttons):
        return done if get_role(request.user, study.pk) else redirect("studies")
    context = {
        "study": study,
        "members": study.memberships.select_related("user").order_by("id"),
        "roles": Role.labels,
        "links": teams.open_links().filter(study=study),
    }
    return render(request, "studies/team.html", context | pop_secret(request))


@never_cache
def join_team(request: HttpRequest, code: str) -> HttpResponse:
    link = teams.find_team_link(code)
    if link is None:
        detail = "It works once, within a week. Ask the study's owner for a new one."
        return explain(request, 404, "This link has been used or has expired", detail)
    form = JoinForm(request.POST if request.method == "POST" else None)
    if isinstance(request.user, User):
        form.fields.clear()
    if form.is_valid():
        with refusals_on(form):
            if isinstance(request.user, User):
                teams.join_team(link, request.user)
            else:
                login(request, teams.join_as_new_user(link, *form.cleaned_data.values()))
            return redirect(link.study)
    return render(request, "studies/join.html", {"link": link, "form": form})


@study_page(read=Role.OWNER)
def audit_log(request: StudyRequest, study: Study) -> HttpResponse:
    page = Paginator(audit.entries(study), 100).get_page(request.GET.get("page"))
    return render(request, "studies/audit.html", {"study": study, "page": page})
