"""Planted truths, degenerate studies, and what must not change a figure."""

import random
import xml.etree.ElementTree as xml

import numpy as np
import pytest

from analysis.findings import FINDINGS
from analysis.loading import Selection
from analysis.presenting import document
from analysis.report import build_report
from analysis.simulate import simulate
from analysis.stats import biases, simulation
from analysis.stats.bench import Bench
from analysis.stats.simulation import Planted
from annotation.invitations import invite
from studies.models import Study
from tests.support.annotators import Person
from tests.support.factories import label, load, make_study, noisy_labels, pairs, row_of
from tests.support.taste import liked, outputs

pytestmark = pytest.mark.django_db
HOSTILE = '=<script>"&\\input{x}%\x07'


def by_judge(rows):
    return {row["judge"]: row for row in rows}


def test_planted_biases_are_found_at_their_size_and_nowhere_else():
    simulate("study", prompts=600)
    report = build_report(
        Study.objects.get(), parts=["position_bias", "length_bias", "self_preference"]
    )
    for part, judge, key in (
        ("position_bias", "likes-first", "net"),
        ("length_bias", "likes-length", "excess"),
        ("self_preference", "generator-2", "beyond_others"),
    ):
        assert by_judge(report[part])[judge][key]["value"] == pytest.approx(0.15, abs=0.04)
        assert [row["judge"] for row in report[part] if row["flag"]] == [judge]
    assert report["simulated"]


def test_planted_leniency_is_found():
    simulate("study", prompts=600, size=0.25, grading=True)
    rows = by_judge(build_report(Study.objects.get(), parts=["leniency"])["leniency"])
    assert {name: row["flag"] for name, row in rows.items() if row["flag"]} == {
        "lenient": "lenient",
        "tough": "tough",
    }
    assert rows["lenient"]["passes_otherwise"]["value"] == pytest.approx(0.75, abs=0.05)


def test_an_unbiased_judge_is_flagged_no_more_often_than_chance():
    rng, p = np.random.default_rng(0), []
    for _ in range(200):
        made = simulation.comparisons(rng, 65, [Planted()])
        bench = Bench(made.data)
        p += [
            biases.position(bench, bench.judges[0]).net.p[0],
            biases.favour(bench, bench.judges[0], made.longer, []).excess.p[0],
        ]
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.075


def varied(swapped):
    rng, items = random.Random(0), pairs(90, per_prompt=3, tasks=2)
    for row in items:
        row["a_model"], row["b_model"] = rng.sample(["bot", "x", "y", "z"], 2)
    labels = (
        noisy_labels(items)
        + [row | {"rater": "bot/2"} for row in noisy_labels(items, seed=1) if row["rater"] == "bot"]
        * 2
    )
    other = {"a": "b", "b": "a"}
    flip = {"a": "b", "b": "a", "a_model": "b_model", "b_model": "a_model"}
    items = [
        {flip.get(key, key): value for key, value in row.items()} if row["pair"] in swapped else row
        for row in items
    ]
    labels = [
        row | {key: other.get(row[key], row[key]) for key in ("choice", "shown_first")}
        if row["pair"] in swapped
        else row
        for row in labels
    ]
    return items, labels


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(inner) for key, inner in value.items()}
    return (
        list(map(rounded, value))
        if isinstance(value, list)
        else round(value, 6)
        if isinstance(value, float)
        else value
    )


def test_swapping_any_pairs_sides_changes_no_figure():
    one, other = (
        build_report(make_study(*varied(swapped), slug=slug))
        for slug, swapped in (("one", ()), ("other", {f"p{n}" for n in range(0, 90, 4)}))
    )
    assert sum(bool(one[key]) for key in FINDINGS) >= 15
    assert rounded(one) == rounded(other | {"study": "one"})


DEGENERATE = {
    "no labels": [],
    "one category": [
        label(f"p{n}", name, "a", kind)
        for n in range(30)
        for name, kind in (("x", "human"), ("y", "human"), ("bot", "judge"), ("bot/2", "judge"))
    ],
    "one annotator": noisy_labels(pairs(30), people=1),
    "no people": noisy_labels(pairs(30), people=0),
    "no judge": [row for row in noisy_labels(pairs(30)) if row["rater"] != "bot"],
    "always invalid": [
        row | {"choice": "invalid"} if row["rater"] == "bot" else row
        for row in noisy_labels(pairs(30))
    ],
    "one label each": [
        label("p0", "x", "a"),
        label("p0", "bot", "b", "judge"),
        label("p1", "other", "b", "judge"),
    ],
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_studies_have_every_page(researcher, case):
    study = make_study(pairs(30), DEGENERATE[case])
    study.language_models.create(name="bot", scores={"MMLU": 50})
    for page in (
        "",
        "agreement/",
        "method/",
        "biases/",
        "leaderboard/",
        "disagreements/",
        "report.html",
    ):
        assert researcher.get(f"/studies/study/results/{page}").status_code == 200
    assert "nan" not in "".join(document.plain_text(build_report(study))).split()


def test_hostile_names_stay_text_in_every_download(researcher):
    items, labels = varied(())
    study = make_study(
        [row | {"a_model": HOSTILE + row["a_model"]} for row in items],
        [row | {"rater": HOSTILE + row["rater"]} for row in labels],
    )
    report = build_report(study)
    for key in (key for key in FINDINGS if report[key]):
        csv, tex = (
            b"".join(document.download(report, key, format).chunks).decode()
            for format in ("csv", "tex")
        )
        assert ',"=' not in csv and '\n"=' not in csv and "\\input" not in tex
        if FINDINGS[key].picture:
            drawn = xml.fromstring(
                researcher.get(f"/studies/study/results/tables/{key}.svg").getvalue()
            )
            assert not [node for node in drawn.iter() if "script" in node.tag]
    page = researcher.get("/studies/study/results/report.html").getvalue().decode()
    assert "<script" not in page and "href=" not in page and "src=" not in page


def test_a_filter_gives_the_figures_of_that_part_alone():
    items, labels = varied(())
    whole = make_study(items, labels)
    own = {row["pair"] for row in items if "x" in (row["a_model"], row["b_model"])}
    part = make_study(
        [row for row in items if row["pair"] in own],
        [row for row in labels if row["pair"] in own and row["rater"] != "person2"],
        slug="part",
    )
    filtered = build_report(whole, selection=Selection(model="x", annotators="person0, person1"))
    assert filtered["judges"] == build_report(part)["judges"]


def test_a_rate_is_corrected_only_by_labels_known_to_be_random():
    items = pairs(80)
    study = make_study(
        items, noisy_labels(items, people=0) + [label(f"p{n}", "x", "ab"[n % 2]) for n in range(30)]
    )

    def corrected():
        return build_report(study, parts=["corrected"])["corrected"][0]

    assert corrected()["corrected"]["value"] is None
    Person(invite(study, 1)).finish()
    assert corrected()["corrected"]["value"] is not None and corrected()["n"] == 40
    more = pairs(90)[80:]
    load(study, {"p.jsonl": more, "l.csv": noisy_labels(more, people=0)})
    assert "not known to be a random sample" in corrected()["corrected"]["reason"]


def test_capability_takes_one_point_a_model():
    rng, items = random.Random(0), pairs(200, tasks=2)
    truth = {row["pair"]: rng.choice("ab") for row in items}
    skills = {"m1": 0.2, "m2/short": 0.4, "m2/long": 0.4, "m3": 0.7, "m4": 0.95}
    labels = [label(key, "x", said) for key, said in truth.items()]
    labels += [
        label(key, name, said if rng.random() < skill else rng.choice("ab"), "judge")
        for name, skill in skills.items()
        for key, said in truth.items()
    ]
    study = make_study(items, labels)
    for n in range(1, 5):
        study.language_models.create(name=f"m{n}", scores={"MMLU": 20 * n})
    report = build_report(study)
    assert [row["model"] for row in report["capability"]] == ["m1", "m2", "m3", "m4"]
    cells = [
        row_of(report, task=f"task{n}", criterion="overall", judge="m4")["cohen_kappa"]["value"]
        for n in (0, 1)
    ]
    assert report["capability"][3]["kappa"]["value"] == pytest.approx(np.mean(cells))
    assert report["capability"][0]["pearson"]["value"] > 0.9


def test_filtering_to_one_criterion_does_not_weaken_the_correction():
    rng, rows = random.Random(0), outputs(80)
    labels = [
        label(row["item"], rater, said, kind, criterion=criterion)
        for row in rows
        for criterion in ("one", "two")
        for rater, kind, said in (
            ("me", "human", liked(row)),
            ("bot", "judge", rng.choices(["pass", "fail", liked(row)], [4, 1, 5])[0]),
        )
    ]
    study = make_study(rows, labels)
    whole = build_report(study, parts=["leniency"])["leniency"]
    strongest = min(whole, key=lambda row: row["p_holm"])
    only = Selection(criterion=strongest["criterion"])
    [part] = build_report(study, selection=only, parts=["leniency"])["leniency"]
    assert len(whole) == 2 and 0 < part["p_holm"] == strongest["p_holm"] < 1
