import gzip
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.models import Upload
from tests.support.factories import make_study, pairs, real, row_of, write
from tests.support.servers import wait_for

IMPORTS = "/api/v1/studies/study/imports/"
SHEET = b"q,left,right,pick\nWhy?,007, NA,1\n"
MAPPING = {"column": ["prompt=q", "a=left", "b=right", "choice=pick"], "answer": ["1=a"]}


def test_a_refused_upload_is_mended_without_sending_it_again(api):
    study = make_study()
    refused = api.post(IMPORTS, {"file": SimpleUploadedFile("mine.csv", SHEET)})
    assert refused.status_code == 400 and "no column holds 'a'" in refused.json()["detail"]
    again = f"{IMPORTS}{refused.json()['id']}/"
    checked = api.post(again, MAPPING | {"dry_run": True}, format="json").json()
    assert (checked["state"], checked["summary"]["labels"], study.items.count()) == (
        "checked",
        1,
        0,
    )
    assert api.post(again, MAPPING, format="json").json()["state"] == "done"
    assert [response.text for response in study.items.get().responses] == ["007", " NA"]
    assert not Upload.objects.get().folder.exists()


def test_naming_the_choice_on_the_page_brings_the_raters_columns_with_it(researcher):
    study, sheet = make_study(), b"a,b,criterion,rater,rater_kind,pick\nx,y,style,bot,judge,a\n"
    page = researcher.post(
        "/studies/study/data/import/", {"files": SimpleUploadedFile("s.csv", sheet)}
    ).url
    shown = {
        one.field.html_name: one.field.initial
        for one in researcher.get(page).context["files"][0].columns
    }
    researcher.post(page, shown | {"file0-5": "choice", "import": "", "per_prompt": 3, "seed": 0})
    assert list(study.labels.values_list("criterion__name", "rater__name", "rater__kind")) == [
        ("style", "bot", "judge")
    ]


def test_the_page_does_not_confirm_the_field_of_a_column_without_examples(researcher):
    study, sheet = make_study(), b"a,b,preference\n" + b"x,y,\n" * 120 + b"v,w,b\n"
    page = researcher.post(
        "/studies/study/data/import/", {"files": SimpleUploadedFile("s.csv", sheet)}
    ).url
    columns = researcher.get(page).context["files"][0].columns
    fields = {column.field.html_name: column.field.initial for column in columns}
    researcher.post(page, fields | {"import": "", "per_prompt": 3, "seed": 0})
    assert study.labels.count() == 1


def test_a_compressed_bomb_is_refused(api):
    make_study()
    bomb = gzip.compress(b"a,b\n" + b"x" * 40 * 2**20)
    response = api.post(IMPORTS, {"file": SimpleUploadedFile("bomb.csv.gz", bomb)})
    assert response.status_code == 400 and "the limit" in response.json()["detail"]


def test_a_large_upload_is_imported_in_the_background(site):
    site.serve()
    api = site.api()
    api.post("studies/", json={"slug": "study"})
    content = "\n".join(map(json.dumps, pairs(12_000)))
    made = api.post("studies/study/imports/", files={"file": ("pairs.jsonl", content)}).json()
    assert made["state"] == "working"
    wait_for(
        lambda: api.get(f"studies/study/imports/{made['id']}/").json()["state"] == "done",
        "the import",
    )
    assert api.get("studies/study/progress/").json()["items"] == 12_000


def start_study(site, page, file):
    site.serve()
    page.goto(site.printed_link())
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Name of the study").fill("Mine")
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Upload and check").click()


def test_from_a_spreadsheet_to_an_invitation_link(site, page, tmp_path):
    start_study(site, page, write(tmp_path / "mine.csv", "q;left;right\nWhy?;Because.;No idea.\n"))
    for column, field in {"q": "prompt", "left": "a", "right": "b"}.items():
        page.get_by_label(f"What {column} holds").select_option(field)
    page.get_by_role("button", name="Import").click()
    page.get_by_role("button", name="Add correctness").click()
    page.get_by_role("link", name="Next: instructions").click()
    page.get_by_label("Instructions").fill("Be **fair**.")
    page.get_by_role("button", name="Next: preview").click()
    page.get_by_role("link", name="Next: open").click()
    page.get_by_role("button", name="Open the study").click()
    page.goto(page.get_by_label("Invitation link").input_value())
    page.get_by_label("Your name or email address").fill("Ada")
    page.get_by_role("button", name="Start").click()
    page.get_by_text("No idea.").wait_for()
    assert page.get_by_role("group", name="Which response is more accurate?").is_visible()


def test_a_real_crowd_sheet_as_it_is(site, page):
    start_study(site, page, real("reprohum-mturk") / "Grammaticality.xlsx")
    page.get_by_text("This stands in the way").wait_for()
    named = page.get_by_role("alert").locator("li").all_inner_texts()
    assert len(named) == 4 and all("Answer.best_grammar: '5'" in line for line in named)
    page.get_by_label("Leave out the answers that are no choice").check()
    page.get_by_role("button", name="Import").click()
    page.get_by_text("596 labels").wait_for()
    people = row_of(site.report("mine", "--orientation", "stored"), "humans")
    assert people["alpha_nominal"]["value"] == pytest.approx(0.0438, abs=5e-5)


def test_the_api_reports_merged_rows_and_takes_an_order_of_grades(api):
    study, sheet = make_study(), b"response,rater,grade\nx,kim,Tin\nx,kim,Tin\ny,,\ny,,\n"
    refused = api.post(IMPORTS, {"file": SimpleUploadedFile("mine.csv", sheet)}).json()
    assert "--grades" in refused["detail"]
    done = api.post(f"{IMPORTS}{refused['id']}/", {"grades": ["Gold,Tin"]}, format="json").json()
    assert (done["summary"]["merged_rows"], done["summary"]["merged_labels"]) == (1, 1)
    assert study.criteria.get().categories == ["Gold", "Tin"]


def test_a_summary_from_an_earlier_release_is_shown(api, researcher):
    make_study()
    upload = api.post(IMPORTS, {"file": SimpleUploadedFile("x.csv", b"a,b\nx,y\n")}).json()
    for key in ("updated_items", "merged_rows", "merged_labels"):
        del upload["summary"][key]
    Upload.objects.update(summary=upload["summary"])
    assert api.get(f"{IMPORTS}{upload['id']}/").json()["summary"]["merged_rows"] == 0
    assert "1 item" in researcher.get(f"/studies/study/data/import/{upload['id']}/").text


def test_the_page_asks_for_grades_and_finds_row_ids_once_the_votes_are_mapped(researcher):
    study = make_study()
    sheet = b"id,response,rater,medal\n1,x,kim,Tin\n2,x,lee,Gold\n3,x,lee,Gold\n"
    url = researcher.post(
        "/studies/study/data/import/", {"files": SimpleUploadedFile("s.csv", sheet)}
    ).url

    def submit(changes):
        columns = researcher.get(url).context["files"][0].columns
        shown = {column.field.html_name: column.field.initial for column in columns}
        form = shown | {"import": "", "per_prompt": 3, "seed": 0} | changes
        return researcher.post(url, form, follow=True).text

    assert "from best to worst; the first counts as a pass." in submit({"file0-3": "choice"})
    assert "Merged with earlier ones: 1 repeated label." in submit({"grades": "Gold, Tin"})
    assert (study.items.count(), study.labels.count()) == (1, 2)
