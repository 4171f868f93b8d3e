import html
import re

import pytest

from analysis.report import build_report
from analysis.stats.conventions import Conventions
from studies.models import Role
from tests.support.annotators import text_of
from tests.support.factories import label, make_study, noisy_labels, pairs

AGREEMENT = "/studies/study/results/agreement/"
HOSTILE = '<script>alert("&")</script>'


def links(page, path):
    return [html.unescape(link) for link in re.findall(rf'href="([^"]*{path}[^"]*)"', page)]


def test_a_cell_opens_its_matrix_and_a_count_opens_its_pairs(researcher):
    labels = [label(f"p{n}", "ann", "a") for n in range(3)]
    labels += [label(f"p{n}", "bot", "aab"[n], "judge", comment=f"Reason {n}.") for n in range(3)]
    make_study(pairs(3), labels)
    cell = text_of(researcher.get(links(text_of(researcher.get(AGREEMENT)), "/cell/")[-1]))
    (disagreed,) = [link for link in links(cell, "/disagreements/") if "said=2" in link]
    page = text_of(researcher.get(disagreed))
    assert re.findall(r"Reason \d|Left answer \d", page) == ["Reason 2", "Left answer 2"]


def test_every_link_on_the_dashboard_works_whatever_things_are_called(researcher):
    items = [
        item | {"task": HOSTILE + item["task"], "a": HOSTILE, "a_model": HOSTILE}
        for item in pairs(4, tasks=2)
    ]
    items.append({"item": "alone", "prompt": "Q", "response": HOSTILE})
    labels = [
        row | {"rater": HOSTILE + row["rater"], "comment": HOSTILE}
        for row in noisy_labels(items[:4], criteria=("a/b?c", HOSTILE))
    ]
    labels += [
        label("alone", name, HOSTILE, kind, criterion="grade")
        for name, kind in (("x", "human"), ("y", "judge"))
    ]
    make_study(items, labels, grades=['"{}",other'.format(HOSTILE.replace('"', '""'))])
    seen, waiting = set(), [AGREEMENT + "?orders=each"]
    while waiting:
        response = researcher.get(waiting.pop())
        assert response.status_code == 200
        assert "<script>alert" not in text_of(response)
        found = set(links(text_of(response), "/results/(?:agreement/cell|disagreements)/")) - seen
        seen |= found
        waiting += found
    assert len(seen) > 30
    assert all("orders=each" in link for link in seen)


@pytest.mark.parametrize("page", ["", "results/", "annotators/", "judges/", "data/export/"])
def test_an_empty_study_has_working_pages_for_researchers_only(researcher, page):
    make_study()
    assert researcher.get(f"/studies/study/{page}").status_code == 200
    researcher.logout()
    assert researcher.get(f"/studies/study/{page}").url.startswith("/sign-in/")


def test_the_api_gives_the_same_report(api):
    study = make_study(pairs(12), noisy_labels(pairs(12)))
    given = api.get("/api/v1/studies/study/report/?reference=majority").json()
    assert given == build_report(study, Conventions(reference="majority"))
    assert api.get("/api/v1/studies/study/report/?reference=median").status_code == 400


@pytest.mark.parametrize(
    ("address", "valid_value"),
    [
        ("?task=typo", "task0"),
        ("agreement/?criterion=typo", "overall"),
        ("biases/?model=typo", "hidden-alpha"),
        ("method/?annotators=person0,typo", "person1"),
        ("leaderboard/?orders=typo", "net, each"),
        ("?metadata=typo=en", "language"),
        ("?metadata=language=typo", "include: en"),
        ("agreement/cell/?judge=typo", "bot"),
        ("disagreements/?judge=typo", "bot"),
    ],
)
def test_a_mistyped_filter_gives_the_page_and_the_valid_values(researcher, address, valid_value):
    make_study([item | {"language": "en"} for item in pairs(3)], noisy_labels(pairs(3)))
    response = researcher.get(f"/studies/study/results/{address}")
    assert response.status_code == 200 and "Filters and conventions" in response.text
    message = re.search(r'role="alert">(.*?)</p>', response.text)[1]
    assert "typo" in message and valid_value in message


def test_a_download_with_a_mistyped_filter_fails(researcher):
    make_study(pairs(3), noisy_labels(pairs(3)))
    response = researcher.get("/studies/study/results/tables/judges.csv?task=typo")
    assert response.status_code == 400 and "task0" in response.text


def test_one_of_anything_is_singular(researcher):
    labels = [label("p0", "ann", "a"), label("p0", "bot", "b", "judge")]
    make_study(pairs(1), [*labels, label("p0", "other", "a", "judge")])
    for page in ("", "agreement/", "agreement/cell/?judge=bot", "disagreements/", "report.html"):
        text = researcher.get(f"/studies/study/results/{page}").getvalue().decode()
        assert not re.findall(r"(?<![\d.,])1 (?:item|vote|annotator|comparison|prompt)s", text)


@pytest.mark.parametrize("labels", [[], [label("p0", "ann", "a")]])
def test_a_viewers_overview_offers_no_editors_action(client, django_user_model, labels):
    viewer = django_user_model.objects.create_user("viewer")
    make_study(pairs(3), labels).memberships.create(user=viewer, role=Role.VIEWER)
    client.force_login(viewer)
    page = client.get("/studies/study/").text
    assert "is waiting for" in page
    assert not re.findall("Invite annotators|Set up a judge|invitation link", page)
