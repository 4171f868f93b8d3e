"""Reloading, going back, mistyping, and the messages that confirm an action."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile

from studies import accounts, teams, uploads
from studies.models import ApiToken, Role, SignInLink, Study, TeamLink
from tests.support.annotators import text_of
from tests.support.factories import load, make_study, pairs, write

TEAM_PATH = "/studies/study/settings/team/"


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/account/", {"make": "", "name": "notebook"}, ApiToken),
        (TEAM_PATH, {"invite": "", "role": "viewer"}, TeamLink),
        ("/people/", {"add": "", "username": "colleague"}, SignInLink),
    ],
)
def test_a_secret_is_shown_once_after_a_redirect_and_never_stored(
    researcher, owner, path, body, model
):
    make_study(owner=owner)
    assert researcher.post(path, body).url == path
    stored = repr([session.get_decoded() for session in Session.objects.all()])
    stored += repr([*model.objects.values(), researcher.cookies])
    page = researcher.get(path)
    secret = re.search(r'readonly value="([^"]+)"', page.text)[1].rstrip("/").rpartition("/")[2]
    assert model.objects.get().digest == accounts.digest(secret)
    assert secret not in stored and "no-store" in page["Cache-Control"]
    assert secret not in researcher.get(path).text
    assert model.objects.count() == 1


def test_role_changes_removals_and_revocations_are_confirmed(researcher, owner):
    study = make_study(owner=owner)
    member = study.memberships.create(user=accounts.create_user("ann"), role=Role.VIEWER)
    link, _ = teams.make_team_link(study, Role.EDITOR, owner)
    token, _ = accounts.make_token(owner, "notebook")
    for path, body, expected in [
        (TEAM_PATH, {"change": member.pk, "role": "editor"}, "ann now has the role of editor."),
        (TEAM_PATH, {"change": member.pk, "role": "editor"}, "ann already has the role of editor."),
        (
            TEAM_PATH,
            {"change": member.pk, "role": "boss"},
            "There is no role called 'boss'. Use one of: viewer, editor, owner.",
        ),
        (TEAM_PATH, {"remove": member.pk}, "ann is removed from the team of study."),
        (TEAM_PATH, {"withdraw": link.pk}, "The link for one editor is withdrawn."),
        ("/account/", {"revoke": token.pk}, "The token “notebook” is revoked."),
    ]:
        response = researcher.post(path, body, follow=True)
        assert [str(message) for message in response.context["messages"]] == [expected]


@pytest.mark.parametrize(
    ("name", "valid_value"), [("task", "task0"), ("model", "hidden-beta"), ("state", "not-judged")]
)
def test_a_mistyped_filter_names_the_value_and_the_valid_ones(researcher, name, valid_value):
    make_study(pairs(2))
    response = researcher.get("/studies/study/data/", {name: "typo", "search": "kept"})
    alert = re.search(r'role="alert">(.*?)</p>', response.text)[1]
    assert response.status_code == 200 and "typo" in alert and valid_value in alert
    assert 'value="kept"' in response.text and "0 items" not in text_of(response)


def test_a_study_of_prompts_alone_shows_them_in_place_of_items(researcher):
    make_study([{"prompt": "Why is the sky blue?"}], prompts_only=True)
    text = text_of(researcher.get("/studies/study/data/"))
    assert "Why is the sky blue?" in text and "Upload a file" not in text


def get_form_id(client):
    return re.search(r'name="form_id" value="([^"]+)"', client.get("/new/").text)[1]


def post_new_study(client, name, form_id, file_count=1):
    files = [SimpleUploadedFile("pairs.csv", b"a,b\nx,y\n") for _ in range(file_count)]
    return client.post("/new/", {"name": name, "form_id": form_id, "files": files})


def get_slugs():
    return list(Study.objects.order_by("id").values_list("slug", flat=True))


def test_starting_again_reuses_a_blank_study_and_no_other(researcher):
    post_new_study(researcher, "Mine", get_form_id(researcher))
    post_new_study(researcher, "Mine", form_id := get_form_id(researcher))
    post_new_study(researcher, "Other", get_form_id(researcher))
    assert get_slugs() == ["mine", "other"]
    load(Study.objects.get(slug="mine"), {"pairs.jsonl": pairs(1)})
    assert post_new_study(researcher, "Mine", form_id).url.startswith("/studies/mine/")
    post_new_study(researcher, "Renamed", form_id)
    post_new_study(researcher, "Mine", get_form_id(researcher))
    assert get_slugs() == ["mine", "other", "renamed", "mine-2"]


def test_another_users_blank_study_is_not_reused(researcher):
    make_study(slug="mine", owner=accounts.create_user("ann"))
    post_new_study(researcher, "mine", get_form_id(researcher))
    assert get_slugs() == ["mine", "mine-2"]


def test_a_refused_upload_leaves_no_study(researcher):
    response = post_new_study(researcher, "Mine", get_form_id(researcher), uploads.MAX_FILES + 1)
    assert "at most" in response.text and get_slugs() == []


def test_the_back_and_reload_buttons_make_no_duplicates(site, page, tmp_path):
    site.serve()
    page.goto(site.printed_link())
    page.get_by_role("link", name="New study").click()
    for name in ("Mien", "Mine"):
        page.get_by_label("Name of the study").fill(name)
        page.get_by_label("Files").set_input_files(write(tmp_path / "mine.csv", "a,b\nx,y\n"))
        page.get_by_role("button", name="Upload and check").click()
        page.get_by_role("heading", name="Check the columns").wait_for()
        page.go_back()
    page.goto(site.url)
    assert page.locator(".tile h2").all_inner_texts() == ["Mine"]

    page.goto(f"{site.url}/account/")
    page.get_by_label("What it is for").fill("notebook")
    page.get_by_role("button", name="Make a token").click()
    assert page.get_by_label("New token").input_value().startswith("jbx_")
    page.reload()
    assert page.get_by_label("New token").count() == 0
    assert page.get_by_role("button", name="Revoke").count() == 1
