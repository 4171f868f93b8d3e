"""What a released version stored opens whole. `released/make.py` wrote the files: `v1` with commit
cd9cc4f, and `v2` with commit 3dbbb4c."""

import gzip
import json
import tomllib
from pathlib import Path

import pytest
from django.conf import settings
from django.http import HttpResponse

from improving import cards
from judging.connections import connect
from tests.jurybox.released.contents import STUDIES, count_rows, query_database, read_study
from tests.support.annotators import filled_in, questions_on
from tests.support.factories import exported_bytes, load, make_study, pairs, write
from tests.support.site import browser_client

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("released/*/card.json"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def read_expected(release):
    return json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))


def project(actual, expected):
    """Return `actual` without the keys that `expected` lacks, which later versions may add."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: project(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(project, actual, expected, strict=True))
    return actual


def assert_row_counts(site, expected):
    """A restore adds audit entries, and an upgrade may invalidate cached figures."""
    actual = count_rows(site, list(expected))
    for table in expected.keys() & {"studies_auditentry", "studies_edit"}:
        assert actual.pop(table) >= expected.pop(table)
    assert actual == expected


def assert_studies(site, expected):
    site.serve()
    api = site.api()
    for slug in STUDIES:
        actual = read_study(api, slug)
        # These releases also reported on rejected tuning candidates. Their labels are checked below.
        candidates = {
            f"{judge['name']}@{judge['version']}"
            for judge in api.get(f"studies/{slug}/judges/").json()
            if judge["candidate"]
        }
        kappas = expected[slug].pop("kappas")
        assert actual["kappas"] == pytest.approx(
            {name: kappa for name, kappa in kappas.items() if name not in candidates}
        )
        for key, value in expected[slug].items():
            assert project(actual[key], value) == value, f"{key} of {slug}"


def get_link(site, slug):
    sql = "SELECT code FROM annotation_invitation JOIN studies_study ON id = study_id"
    ((code,),) = query_database(site, f"{sql} WHERE slug = '{slug}'")
    return code, site.api().get(f"studies/{slug}/invitation/").json()["url"].partition("?")[0]


def assert_annotator_resumes(site, client, url, rater_filter):
    sql = f"SELECT count(*) FROM studies_label JOIN studies_rater r ON r.id = rater_id WHERE {rater_filter}"
    ((label_count,),) = query_database(site, sql)
    page = client.get(url)
    assert label_count and questions_on(page.text), page.text
    client.post(page.url, data=filled_in(page.text)).raise_for_status()
    assert query_database(site, sql) == [(label_count + 1,)]


def assert_prolific_worker_resumes(site):
    url = f"{get_link(site, 'crowd')[1]}?PROLIFIC_PID=active&STUDY_ID=first&SESSION_ID=of-active"
    with browser_client() as client:
        assert_annotator_resumes(site, client, url, "identity = 'active'")


def assert_open_link_annotator_resumes(site):
    """With the cookie that the release set: the annotator's id and a browser id, signed."""
    code, url = get_link(site, "judged")
    ((rater_id,),) = query_database(
        site,
        "SELECT rater_id FROM annotation_annotator JOIN studies_study ON id = invitation_id"
        " WHERE slug = 'judged' AND answered > 0",
    )
    response = HttpResponse()
    response.set_signed_cookie("jurybox_annotator", f"{rater_id}.1", salt=code)
    cookies = {name: cookie.value for name, cookie in response.cookies.items()}
    with browser_client(cookies=cookies) as client:
        assert_annotator_resumes(site, client, url, f"rater_id = {rater_id}")


@pytest.mark.parametrize("opened_as", ["backup", "database"])
def test_stored_installation_opens_whole(site, release, opened_as):
    content = gzip.decompress((release / "backup.sqlite3.gz").read_bytes())
    site.env["JURYBOX_SECRET_KEY"] = settings.SECRET_KEY
    if opened_as == "backup":
        site.run("restore", write(site.folder / "backup", content))
    elif site.env["DATABASE_URL"]:
        pytest.skip("a SQLite file reaches PostgreSQL only as a backup")
    else:
        (site.folder / "home").mkdir()
        write(site.folder / "home/jurybox.sqlite3", content)
        site.run("audit")
    expected = read_expected(release)
    assert_row_counts(site, expected["row_counts"])
    assert_studies(site, expected["studies"])
    assert_prolific_worker_resumes(site)
    assert_open_link_annotator_resumes(site)


def test_stored_archives_restore_whole(site, release):
    for slug in STUDIES:
        site.run("import", slug, release / f"{slug}.zip")
    expected = read_expected(release)
    # These archives hold no account and no audit log.
    not_archived = dict.fromkeys(("studies_user", "studies_auditentry", "studies_edit"), 0)
    assert_row_counts(site, expected["row_counts"] | not_archived)
    assert_studies(site, expected["studies"])
    assert_prolific_worker_resumes(site)


@pytest.mark.parametrize("slug", STUDIES)
def test_stored_setup_file_applies_whole(db, provider, release, slug):
    connect("local", "openai", provider.url)
    study, content = make_study(), (release / f"{slug}.toml").read_text()
    load(study, {"study.toml": content, "pairs.jsonl": pairs(4)})
    expected = tomllib.loads(content)
    actual = tomllib.loads(exported_bytes(study, "setup", "").decode())
    assert project(actual, expected) == expected


def test_stored_judge_card_imports_whole(db, provider, release):
    connect("local", "openai", provider.url)
    stored = cards.read_card((release / "card.json").read_bytes())
    judge, _ = cards.import_card(make_study(pairs(4)), stored, "local")
    expected = {key: stored[key] for key in ("judge", "criteria", "requests")}
    assert project(json.loads(b"".join(cards.card_file(judge).chunks)), expected) == expected
