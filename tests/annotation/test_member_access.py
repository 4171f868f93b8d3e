"""A link from "Label some yourself" works only while its account is an editor."""

from importlib import import_module

import pytest
from django.apps import apps

from annotation.invitations import invitation_of, invite
from annotation.joining import personal_links
from annotation.models import Annotator
from improving import samples
from studies import teams
from studies.errors import Refusal
from studies.models import Role, User
from tests.support.annotators import Person, filled_in, pair_on
from tests.support.factories import make_study, pairs


@pytest.fixture
def study(owner):
    return make_study(pairs(4), owner=owner)


@pytest.fixture
def membership(study):
    return study.memberships.create(user=User.objects.create_user("ed"), role=Role.EDITOR)


def open_link(study, link):
    return Person(invitation_of(study), link[link.index("?") :])


def demote(membership):
    teams.set_role(membership, Role.VIEWER)


def remove(membership):
    teams.set_role(membership, None)


def disable(membership):
    User.objects.filter(pk=membership.user_id).update(is_active=False)


@pytest.mark.parametrize("revoke", [demote, remove, disable])
@pytest.mark.parametrize("on_sample", [False, True])
def test_a_former_editor_can_neither_read_nor_label(study, membership, client, revoke, on_sample):
    client.force_login(membership.user)
    if on_sample:
        link = samples.label_myself(study, "ed", 3)
    else:
        link = client.post("/studies/study/annotators/me/").url
    person = open_link(study, link)
    person.answer()
    form = filled_in(person.page)
    revoke(membership)
    assert person.send(form).status_code == 403 and "no longer an editor" in person.page
    pages = [person.reload(), person.reload("?undo"), open_link(study, link).page]
    assert not any(map(pair_on, pages)) and study.labels.count() == 1


def test_a_personal_link_does_not_depend_on_an_account_of_the_same_name(study):
    User.objects.create_user("ada")
    (annotator,) = personal_links(invite(study), ["ada"], quota=0)
    assert pair_on(open_link(study, annotator.url).page)


def test_no_link_is_made_for_a_viewer(study, membership):
    demote(membership)
    with pytest.raises(Refusal, match="ed is not an editor"):
        samples.label_myself(study, "ed", 3)


def test_the_migration_finds_members_links_and_no_others(study, membership, owner):
    for name in ("ada", "sampler"):
        User.objects.create_user(name)
    personal_links(invite(study), ["ed", "ada", "guest", owner.username], quota=0)
    personal_links(invite(study), ["sampler"])
    Annotator.objects.filter(rater__name="sampler").update(on_sample=True)
    remove(membership)
    import_module("annotation.migrations.0005_member_annotators").set_usernames(apps, None)
    usernames = Annotator.objects.exclude(username="").values_list("username", flat=True)
    assert set(usernames) == {"ed", "sampler", owner.username}
