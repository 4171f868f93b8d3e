import pytest

from judging.connections import connect, server_of
from judging.models import Connection
from tests.support.factories import make_study, pairs

pytestmark = pytest.mark.django_db
URL = "http://127.0.0.1:9/v1"
FORM = {"name": "paid", "protocol": "openai", "url": URL, "save": ""}


@pytest.fixture
def paid():
    connection = connect("paid", "openai", URL, key="sk-top-secret", cap=50)
    Connection.objects.update(committed=12)
    return connection


def test_adding_a_taken_name_changes_nothing(researcher, paid):
    before = list(Connection.objects.values())
    page = researcher.post("/connections/", FORM | {"url": "http://127.0.0.1:8/v1"})
    assert "already a connection called" in page.text
    assert list(Connection.objects.values()) == before


def test_renaming_keeps_the_key_the_cap_and_the_spending(researcher, api, paid):
    researcher.post(f"/connections/?edit={paid.pk}", FORM | {"name": "work", "cap": 50})
    assert Connection.objects.get().name == "work"
    api.patch(f"/api/v1/connections/{paid.pk}/", {"name": "lab"}, format="json")
    renamed = Connection.objects.get()
    assert (renamed.pk, renamed.name, renamed.cap, renamed.committed) == (paid.pk, "lab", 50, 12)
    assert server_of(renamed).key == "sk-top-secret"


def test_renaming_to_a_taken_name_is_refused(api, paid):
    other = connect("other", "openai", URL)
    response = api.patch(f"/api/v1/connections/{other.pk}/", {"name": "paid"}, format="json")
    assert response.status_code == 400 and "already a connection" in response.text
    assert Connection.objects.count() == 2


def test_posting_a_known_name_changes_only_what_is_given(api, paid):
    api.post("/api/v1/connections/", {"name": "paid", "at_once": 3}, format="json")
    assert Connection.objects.values_list("at_once", "cap").get() == (3, 50)


@pytest.mark.parametrize(
    ("setting", "expected"), [("", "max_tokens"), ("max_completion_tokens",) * 2]
)
def test_the_token_limit_is_sent_in_the_chosen_field(
    researcher, provider, new_judge, run_judge, setting, expected
):
    values = {"name": "local", "url": provider.url, "token_limit_field": setting}
    researcher.post("/connections/", FORM | values)
    run_judge(new_judge(make_study(pairs(1)), max_tokens=50))
    assert [field for field in provider.requests[0] if field.startswith("max_")] == [expected]


def test_the_command_updates_and_renames(site):
    site.run("connect", "a", "--url", URL, "--cap", 5, "--token-limit-field", "max_tokens")
    site.run("connect", "a", "--rename", "b", "--token-limit-field", "auto")
    query = "print(list(Connection.objects.values_list('name', 'cap', 'token_limit_field')))"
    assert "[('b', 5.0, '')]" in site.run("django", "shell", "-c", query)
