"""An export says what it leaves out, and its page keeps the form's values."""

import re

import pytest

from studies import audit
from studies.exporting.filters import Filters
from studies.exporting.run import export
from tests.support.annotators import text_of
from tests.support.factories import exported, label, load, make_study, pairs

PAGE, API = "/studies/study/data/export/", "/api/v1/studies/study/export/"


@pytest.fixture
def study(owner):
    """The judge was tuned on p0 to p2, gave a verdict on p3 and none on p4, and never saw p5."""
    items = [
        *(row | {"level": "easy"} for row in pairs(6)),
        {"pair": "check", "a": "x", "b": "y", "item_purpose": "check"},
    ]
    labels = [
        *(label(f"p{n}", "tuned", "a", "judge", purpose="tuned_on") for n in range(3)),
        label("p3", "tuned", "b", "judge"),
        label("p4", "tuned", "invalid", "judge"),
        label("p0", "kept", "a"),
        label("p0", "late", "a", purpose="surplus"),
        label("p1", "late", "a", purpose="repeat", repeat=1),
        label("p0", "out", "a", excluded=True),
        label("p1", "out", "a", excluded=True, purpose="surplus"),
        label("check", "kept", "a"),
    ]
    return make_study(items, labels, owner=owner, simulated=True)


def get_note(study, what, **filters):
    return export(study, what, "jsonl", Filters(**filters)).note


def test_the_label_export_accounts_for_every_label(study):
    assert len(exported(study)) == 3 and len(exported(study, everything=True)) == 11
    assert get_note(study, "labels").startswith(
        "Left out 8 labels: 2 by excluded raters, 1 on practice, check or probe items, "
        "3 on prompts that the judge was tuned on, 1 from blind repeats, 1 beyond the item's target."
    )
    assert get_note(study, "labels", rater="kept").startswith("Left out 1 label: 1 on practice")
    assert get_note(study, "labels", everything=True) == get_note(study, "labels", pair="p3") == ""


@pytest.mark.parametrize("what", ["consensus", "preferences", "battles"])
def test_a_tuned_judges_export_has_all_its_verdicts(study, what):
    assert len(exported(study, what, rater="tuned")) == 4
    note = get_note(study, what, rater="tuned")
    assert "unfit for scoring it: 3." in note and "having no verdict: 1." in note
    assert ("having no vote: 2." in note) == (what != "battles")
    assert "3 on prompts that the judge was tuned on" in get_note(study, what, rater_kind="judge")


def test_the_pair_export_says_which_items_it_leaves_out(study):
    assert len(exported(study, "pairs", rater="tuned")) == 5
    assert get_note(study, "pairs") == ""
    assert "none of their selected labels counts: 2." in get_note(study, "pairs", rater="late")
    study.items.filter(key="p5").update(purpose="probe")
    assert get_note(study, "pairs").startswith("Probe items left out: 1. To include")
    assert get_note(study, "pairs", metadata="level=hard") == "No item matches the filters."


@pytest.mark.parametrize(
    ("query", "mistyped", "valid"),
    [
        ("what=lables", "lables", "consensus"),
        ("what=labels&format=cvs", "cvs", "parquet, xlsx"),
        ("what=labels&rater_kind=people", "people", "human, judge, gold"),
        ("what=labels&state=splt", "splt", "not-judged, split"),
        ("what=labels&task=tsak0", "tsak0", "It has: task0"),
        ("what=labels&rater=tund", "tund", "It has: tuned"),
        ("what=battles&criterion=overal1", "overal1", "It has: overall"),
        ("what=labels&metadata=levle=easy", "levle", "The keys are: level"),
        ("what=labels&critrion=overall", "critrion", "criterion, rater"),
    ],
)
def test_a_mistyped_filter_is_named_with_the_valid_values(
    study, researcher, api, query, mistyped, valid
):
    page, response = researcher.get(f"{PAGE}?{query}"), api.get(f"{API}?{query}")
    assert page.status_code == response.status_code == 400
    alert = text_of(page).partition('role="alert">')[2].partition("</p>")[0]
    for message in (alert, response.json()["detail"]):
        assert mistyped in message and valid in message


def test_a_refused_export_keeps_the_forms_values(study, researcher):
    load(study, {"labels.csv": [label("p0", "new", "b", criterion="style")]})
    selected = {"what": "battles", "format": "parquet", "task": "task0", "rater_kind": "human"}
    query = selected | {"search": "answer", "all": "true", "identities": "true", "prepare": "true"}
    response = researcher.get(PAGE, query)
    page = text_of(response)
    assert response.status_code == 400 and "Choose one: overall, style." in page
    assert all(f'value="{value}" selected' in page for value in selected.values())
    assert 'name="search" value="answer"' in page
    assert all(f'name="{name}" value="true" checked' in page for name in ("all", "identities"))


def test_the_page_shows_the_note_and_then_downloads_once(study, researcher):
    query = {"what": "battles", "rater": "tuned", "identities": "true", "prepare": "true"}
    page = researcher.get(PAGE, query)
    assert "Replies left out for having no verdict: 1." in text_of(page)
    download = researcher.get(page["Refresh"].removeprefix("0; url="))
    assert download["Content-Disposition"].endswith('"study-battles.json"')
    assert download.getvalue().count(b'"winner"') == 4
    assert [entry.action for entry in audit.entries(study)] == ["exported identities"]


def test_a_download_from_the_item_list_says_what_it_leaves_out(study, researcher):
    page = text_of(researcher.get("/studies/study/data/?search=answer"))
    (url,) = re.findall(r'href="([^"]+)">labels</a>', page)
    assert "Left out 7 labels" in text_of(researcher.get(url.replace("&amp;", "&")))


def test_the_item_list_names_a_mistyped_metadata_key(study, researcher):
    page = text_of(researcher.get("/studies/study/data/?metadata=levle=easy"))
    assert "The keys are: level" in page
