"""Published figures, through the real command, on the public data that they came from."""

import json

import pytest

from tests.support.factories import real, row_of


def imported(site, name):
    site.run("import", "study", real(name) / "pairs.jsonl", real(name) / "labels.csv")


def values(row, *names):
    return [round(row[name]["value"], 4) for name in names]


def test_prd_vicuna80(site):
    imported(site, "prd-vicuna80")
    report = site.report(
        "study", "--orders", "each", "--reference", "mean", "--orientation", "shown"
    )
    published = {"gpt-4": [0.6425, 0.4063], "gpt-3.5": [0.6206, 0.3874], "claude": [0.6069, 0.3194]}
    assert {
        name: values(row_of(report, judge=name), "percent", "scott_pi") for name in published
    } == published
    kappa = row_of(site.report("study"), judge="gpt-4")["cohen_kappa"]
    assert [round(kappa[key], 4) for key in ("value", "low", "high")] == [0.4017, 0.3493, 0.4515]


def test_pandalm(site):
    imported(site, "pandalm")
    for invalid, percent in (("tie", 0.7107), ("wrong", 0.6977), ("drop", 0.7156)):
        row = row_of(
            site.report("study", "--reference", "majority", "--invalid", invalid),
            judge="gpt-3.5-turbo",
        )
        assert (values(row, "percent"), row["invalid"]) == ([percent], 25)


def test_crowdrag25(site):
    imported(site, "crowdrag25")
    report = site.report("study", "--orientation", "shown")
    alphas = {
        "correctness_topical": 0.1916,
        "coherence_logical": 0.1798,
        "coherence_stylistic": 0.1124,
        "coverage_broad": 0.2841,
        "coverage_deep": 0.2759,
        "consistency_internal": 0.1446,
        "quality_overall": 0.1693,
    }
    for criterion, alpha in alphas.items():
        assert values(row_of(report, "humans", criterion=criterion), "alpha_ordinal") == [alpha]


def test_llmbar(site):
    imported(site, "llmbar")
    report = site.report("study", "--reference", "gold", "--orders", "each")
    for judge, percent in (
        ("GPT-4/Vanilla", 0.955),
        ("ChatGPT/Vanilla", 0.815),
        ("Falcon/CoT", 0.57),
    ):
        assert row_of(report, task="Natural", judge=judge)["percent"]["value"] == pytest.approx(
            percent
        )


def test_the_published_win_rates_annotator_kappas_and_accuracies(site):
    for name in ("prd-vicuna80", "pandalm", "llmbar"):
        site.run("import", name, real(name) / "pairs.jsonl", real(name) / "labels.csv")
    people = [
        row
        for row in site.report("prd-vicuna80", "--reference", "mean")["leaderboard"]
        if row["judge"] is None
    ]
    assert [values(row, "rate")[0] for row in people] == pytest.approx(
        [0.8219, 0.6891, 0.3891, 0.3141, 0.2859], abs=1.1e-4
    )
    between = site.report("pandalm", "--orientation", "stored")["annotator_pairs"]
    assert [values(row, "kappa")[0] for row in between] == [0.8520, 0.8789, 0.8617]

    report = site.report("llmbar", "--reference", "gold", "--orders", "each")
    expected = json.loads((real("llmbar") / "expected.json").read_text())["figures"]
    paired = [
        one for one in expected if one["metric"] == "accuracy" and "Rating" not in one["judge"]
    ]
    assert len(paired) == 60
    for one in paired:
        assert row_of(report, task=one["task"], judge=one["judge"])["percent"][
            "value"
        ] == pytest.approx(one["published"], abs=6e-4)
    assert {row["other"] for row in report["modes"]} == {
        "ChatGPT/Rating",
        "GPT-4/Rating",
        "GPT-4/Rating_Metrics_Reference",
    }
