"""Figures stand side by side only if they rest on the same items, and say which those are."""

import csv
import io
import json
import xml.etree.ElementTree as xml

import numpy as np
import pytest

from analysis import wording
from analysis.loading import Selection
from analysis.presenting import document
from analysis.report import build_report
from analysis.stats.conventions import Conventions
from analysis.stats.item_sets import group_by_shared_units
from tests.support.annotators import text_of
from tests.support.factories import label, make_study, noisy_labels, pairs, real, row_of

pytestmark = pytest.mark.django_db
RESULTS = "/studies/study/results/"


def make_labels(rater, indexes, wrong=(), kind="judge"):
    """The true choice is a on even pairs and b on odd ones, so kappa is 2 × accuracy − 1."""
    return [label(f"p{n}", rater, "ab"[(n + (n in wrong)) % 2], kind) for n in indexes]


def download_text(report, key, format):
    return b"".join(document.download(report, key, format).chunks).decode("utf-8-sig")


@pytest.fixture
def partial_ceiling_study():
    """The judge is wrong on 20 of 100 pairs, all among the 40 that a second person labelled."""
    labels = make_labels("ann", range(100), kind="human")
    labels += make_labels("bob", range(40), kind="human")
    return make_study(pairs(100, tasks=2), labels + make_labels("bot", range(100), range(20)))


def test_the_summary_sets_the_ceiling_beside_kappa_on_its_items(partial_ceiling_study):
    summary = build_report(partial_ceiling_study)["summary"]
    assert (summary["judge"], summary["n"], summary["ceiling_n"]) == ("bot", 100, 40)
    figures = [summary[key]["value"] for key in ("kappa", "kappa_on_ceiling_items", "ceiling")]
    assert figures == pytest.approx([0.6, 0, 1])
    (sentence,) = [part for part in summary["text"].split(". ") if "ceiling" in part]
    assert "the 40 with" in sentence and "bot has kappa 0.00" in sentence and "0.60" not in sentence


def test_the_chart_draws_the_ceiling_beside_kappa_on_its_items(partial_ceiling_study):
    chart = xml.fromstring(download_text(build_report(partial_ceiling_study), "judges", "svg"))
    tick_x = {node.text: node.get("x") for node in chart.findall("{*}text")}
    dot_x = {node.get("cy"): node.get("cx") for node in chart.findall("{*}circle")}
    _, mark = [
        node for node in chart.findall("{*}path") if node.get("d") == "M0 -5l5 5l-5 5l-5 -5z"
    ]
    mark_x, mark_y = mark.get("transform").removeprefix("translate(").removesuffix(")").split()
    assert (mark_x, dot_x[mark_y]) == (tick_x["1"], tick_x["0"])


@pytest.mark.parametrize("key", ["judges", "agreement"])
def test_tables_give_the_ceiling_its_own_count_and_kappa(partial_ceiling_study, key):
    report = build_report(partial_ceiling_study)
    rows = csv.DictReader(io.StringIO(download_text(report, key, "csv")))
    row = next(row for row in rows if float(row["n"]) == 100)
    assert (float(row["ceiling_n"]), float(row["kappa_on_ceiling_items"])) == (40, 0)
    assert "Ceiling items & Kappa on ceiling items &" in download_text(report, key, "tex")


def test_the_heatmap_and_cell_pages_keep_the_ceiling_apart(partial_ceiling_study, researcher):
    assert "on 40 of them: κ 0.00, ceiling 1.00" in researcher.get(f"{RESULTS}agreement/").text
    page = researcher.get(f"{RESULTS}agreement/cell/?judge=bot").text
    assert page.index("Cohen’s kappa") < page.index("On 40 of them") < page.index("Human ceiling")


def test_judges_are_ranked_on_the_items_that_they_share():
    """`partial` has the higher kappa overall only because it skipped the hard pairs."""
    labels = make_labels("ann", range(100), kind="human")
    labels += make_labels("full", range(100), range(60, 100))
    labels += make_labels("partial", range(60), range(12))
    report = build_report(make_study(pairs(100), labels))
    assert (report["summary"]["judge"], report["summary"]["n"]) == ("full", 60)
    own = {row["judge"]: row["kappa"]["value"] for row in report["judges"]}
    assert own == pytest.approx({"full": 0.2, "partial": 0.6})
    rows = csv.DictReader(io.StringIO(download_text(report, "judges", "csv")))
    assert [(float(row["n"]), float(row["kappa"])) for row in rows] == [(60, 1), (60, 0.6)]
    assert {row["n"] for row in report["by_generator"] + report["taste"]} == {60}


def test_judges_with_no_common_items_are_not_ranked():
    labels = make_labels("ann", range(100), kind="human")
    labels += make_labels("first", range(60), range(20)) + make_labels("second", range(60, 100))
    report = build_report(make_study(pairs(100), labels))
    assert wording.headline(report).startswith("first agrees with people")
    assert "1 other judge shares too few of these items" in wording.headline(report)
    assert [row["item_set"] for row in report["judges"]] == [
        "On 60 items rated by first",
        "On 40 items rated by second",
    ]


def test_a_tuned_judge_joins_the_group_and_a_trial_does_not():
    index = np.arange(150)
    masks = [index < 5, index >= 0, index % 5 >= 3, index < 0]
    groups = group_by_shared_units(masks, index)
    assert [(group.members, group.mask.sum()) for group in groups] == [([1, 2], 60), ([0], 5)]


def test_the_baseline_has_the_judges_kappa_on_its_own_items():
    items = [
        item | {"a_model": "", "b_model": ""} if n >= 40 else item
        for n, item in enumerate(pairs(100))
    ]
    labels = make_labels("ann", range(100), kind="human") + make_labels(
        "bot", range(100), range(20)
    )
    row = row_of(build_report(make_study(items, labels)))
    assert (row["baseline_n"], row["kappa_on_baseline_items"]["value"]) == (40, 0)


def test_position_bias_compares_judge_and_people_on_the_same_pairs():
    """The judge always picks the first response, but only on pairs that people never saw."""
    labels = [label(f"p{n}", "ann", "a", shown_first="ab"[n % 2]) for n in range(20)]
    labels += [
        label(f"p{n}", "bot", "a" if n < 20 else side, "judge", side)
        for n in range(60)
        for side in "ab"
    ]
    (row,) = build_report(make_study(pairs(60), labels))["position_bias"]
    assert (row["n"], row["own"]["value"], row["net"]["value"]) == (20, 0, 0)


def test_a_filtered_report_never_claims_all_tasks(partial_ceiling_study, researcher):
    for page in ("", "agreement/", "report.html", "tables/judges.tex", "tables/agreement.tex"):
        text = researcher.get(f"{RESULTS}{page}?task=task1").getvalue().decode()
        assert "all tasks" not in text.casefold() and "task1" in text
    report = build_report(partial_ceiling_study, selection=Selection(task="task1"))
    assert "Limited to task task1." in download_text(report, "judges", "svg")
    assert "task task1" in download_text(report, "judges", "csv")
    assert "Limited to task task1." in list(document.plain_text(report))
    assert "All selected items" in text_of(researcher.get(f"{RESULTS}?model=hidden-alpha"))


def test_the_command_opens_with_the_summary_on_prd_vicuna80(site):
    directory = real("prd-vicuna80")
    site.run("import", "study", directory / "pairs.jsonl", directory / "labels.csv")
    summary = json.loads(site.run("report", "study", "--json", "--part", "summary"))["summary"]
    assert (summary["judge"], summary["n"], summary["ceiling_n"]) == ("gpt-4", 800, 480)
    figures = [summary[key]["value"] for key in ("kappa", "kappa_on_ceiling_items", "ceiling")]
    assert figures == pytest.approx([0.40, 0.28, 0.20], abs=0.005)
    assert site.run("report", "study").startswith(summary["text"])


def test_the_page_and_the_api_open_with_the_summary(partial_ceiling_study, researcher, api):
    summary = api.get("/api/v1/studies/study/report/?parts=summary").json()["summary"]
    assert summary == build_report(partial_ceiling_study)["summary"]
    assert summary["text"] in researcher.get(RESULTS).text


@pytest.mark.parametrize("ceiling_count", [40, 100])
def test_the_ceiling_has_the_same_symbol_in_every_chart(ceiling_count):
    labels = make_labels("ann", range(100), kind="human") + make_labels("bot", range(100), range(9))
    labels += make_labels("bob", range(ceiling_count), kind="human")
    chart = download_text(build_report(make_study(pairs(100), labels)), "judges", "svg")
    assert chart.index(">Plain agreement<") < chart.index(">Human ceiling<")


@pytest.mark.parametrize(
    "conventions", [Conventions(), Conventions(orders="each", orientation="shown")]
)
def test_shared_figures_equal_those_of_a_report_on_the_shared_items(conventions):
    items = pairs(80, tasks=2)
    labels = noisy_labels(items, people=2, accuracy=0.7)
    labels += make_labels("partial", range(1, 80, 2))
    for row in labels:
        row["shown_first"] = row.get("shown_first") or "a"
    study = make_study(items, labels)
    (row,) = [
        row for row in build_report(study, conventions)["judges"] if row["judge"] != "partial"
    ]
    filtered = build_report(study, conventions, Selection(task="task1"))["judges"]
    (expected,) = [other for other in filtered if other["judge"] == row["judge"]]
    for key in ("n", "kappa", "percent", "ceiling_n", "ceiling", "kappa_on_ceiling_items"):
        assert row["shared"][key] == expected[key]
