"""Each headline sentence rests on enough labels, and compares only what was rated."""

import pytest

from analysis.findings import FINDINGS
from analysis.findings.base import TOO_EARLY
from analysis.findings.judges import find_clearly_behind
from analysis.presenting import blocks, document, verdicts
from analysis.report import build_report
from analysis.stats.conventions import Conventions
from tests.analysis.test_same_items import make_labels
from tests.support.factories import label, make_study, noisy_labels, pairs, row_of

pytestmark = pytest.mark.django_db


def get_answer(report, key):
    return blocks.block(FINDINGS[key], report, lambda row: "")["answer"]


def make_responses(model, count, start=0):
    return [
        {"item": f"{model}-{n}", "prompt": f"Task {n}", "response": f"{model} {n}", "model": model}
        for n in range(start, start + count)
    ]


def make_grades(model, rater, indexes, passes, kind="human"):
    return [label(f"{model}-{n}", rater, "pass" if passes(n) else "fail", kind) for n in indexes]


@pytest.fixture
def trial_study():
    """`a-trial` is perfect on five pairs, of which people labelled two."""
    labels = make_labels("ann", [0, 1, *range(5, 63)], kind="human")
    labels += make_labels("full", range(120), range(10, 20)) + make_labels("a-trial", range(5))
    return make_study(pairs(120), labels, random_sample=True)


def test_a_trial_is_never_the_best_judge(trial_study, researcher):
    report = build_report(trial_study)
    assert (report["summary"]["judge"], report["summary"]["n"]) == ("full", 60)
    assert [row["judge"] for row in report["judges"]] == ["full", "a-trial"]
    for key in ("by_generator", "taste", "leaderboard", "corrected"):
        assert "a-trial" not in get_answer(report, key)
    for key in ("judge_pairs", "baselines", "length_bias", "by_generator", "leaderboard"):
        trial_sets = {row["item_set"] for row in report[key] if "a-trial" in row.values()}
        other_sets = {row["item_set"] for row in report[key] if "a-trial" not in row.values()}
        assert trial_sets and not trial_sets & other_sets
    assert "a-trial" not in blocks.block(FINDINGS["judges"], report, lambda row: "")["chart"]
    assert "Where full differs" in researcher.get("/studies/study/results/disagreements/").text


def test_a_trial_has_no_corrected_rate(trial_study):
    assert {row["judge"] for row in build_report(trial_study)["corrected"]} == {"full"}


def test_two_labels_give_no_corrected_rate():
    labels = make_grades("v1", "bot", range(50), lambda n: n % 5, "judge")
    labels += make_grades("v1", "ann", (1, 2), lambda n: True)
    report = build_report(make_study(make_responses("v1", 50), labels, random_sample=True))
    (row,) = report["corrected"]
    assert (row["n"], row["corrected"]["value"], row["people_alone"]["value"]) == (2, None, None)
    assert get_answer(report, "corrected").startswith("No rate can be corrected yet")


def test_a_lone_trial_asks_for_judge_calls_and_not_for_labels():
    labels = make_labels("ann", range(100), kind="human") + make_labels("trial", range(5))
    report = build_report(make_study(pairs(100), labels))
    assert (report["summary"]["judge"], report["summary"]["kappa"]["value"]) == (None, None)
    assert "run trial on the other 95 labelled items" in verdicts.sentence([row_of(report)])


@pytest.mark.parametrize(
    ("wrong", "expected"),
    [
        (range(10, 20), "one and two tie for the highest agreement"),
        (range(10, 22), "It is not clearly ahead of two."),
        (range(10, 50), "one agrees most with people"),
    ],
)
def test_a_judge_agrees_most_only_if_a_paired_test_says_so(wrong, expected):
    labels = make_labels("ann", range(100), kind="human")
    labels += make_labels("one", range(100), range(10)) + make_labels("two", range(100), wrong)
    assert expected in build_report(make_study(pairs(100), labels))["summary"]["text"]


@pytest.mark.parametrize(
    ("wins", "expected"),
    [
        (20, "hidden-alpha and hidden-beta tie"),
        (22, "no generator is clearly ahead"),
        (32, "hidden-alpha comes first, with 80% wins"),
    ],
)
def test_a_generator_wins_its_pairs_only_on_evidence(wins, expected):
    labels = [label(f"p{n}", "ann", "ab"[n >= wins]) for n in range(40)]
    assert expected in get_answer(build_report(make_study(pairs(40), labels)), "leaderboard")


@pytest.mark.parametrize(
    ("v2_passes", "expected"),
    [
        (range(0), "by people, the rate of v1 is 50%"),
        (range(20, 40), "v1 and v2 tie"),
        (range(18, 40), "no generator is clearly ahead"),
        (range(36), "v2 comes first, with 90%"),
    ],
)
def test_people_rank_only_the_generators_that_they_graded(v2_passes, expected):
    labels = make_grades("v1", "ann", range(40), lambda n: n < 20)
    labels += make_grades("v2", "ann", range(40) if v2_passes else (), v2_passes.__contains__)
    for model in ("v1", "v2"):
        labels += make_grades(model, "bot", range(40), lambda n: n < 30, "judge")
    study = make_study(make_responses("v1", 40) + make_responses("v2", 40), labels)
    answer = get_answer(build_report(study), "leaderboard")
    assert expected in answer
    assert ("too few labels by people to compare v2" in answer) == (not v2_passes)


def test_a_tiny_study_draws_no_conclusion():
    items = pairs(4)
    for index, item in enumerate(items):
        item["a_model"], item["b_model"] = "bot", f"model-{index}"
    labels = noisy_labels(items, people=2, accuracy=0.3)
    labels += [row | {"rater": "bot/2"} for row in noisy_labels(items, seed=1, people=0)]
    report = build_report(make_study(items, labels))
    answers = {key: get_answer(report, key) for key in FINDINGS if report[key]}
    assert len(answers) >= 12
    for key, answer in answers.items():
        assert answer == TOO_EARLY or "too early" in answer or "too few" in answer, key


def test_one_more_false_pass_than_false_fails_is_not_lenient():
    """People pass 180 of 200, so the chance of passing a guess is far above one half."""
    labels = make_grades("v1", "ann", range(200), lambda n: n >= 20)
    labels += make_grades("v1", "even", range(200), lambda n: not 10 <= n < 29, "judge")
    labels += make_grades("v1", "soft", range(200), lambda n: n >= 2, "judge")
    rows = build_report(make_study(make_responses("v1", 200), labels))["leniency"]
    assert {row["judge"]: row["flag"] for row in rows} == {"even": None, "soft": "lenient"}


def test_alpha_has_raw_agreement_and_counts_beside_it(researcher):
    labels = [
        label(f"v1-{n}", f"rater{rater}", "incorrect" if n == rater == 0 else "correct")
        for n in range(6)
        for rater in range(3)
    ]
    report = build_report(make_study(make_responses("v1", 6), labels))
    row = row_of(report, "humans", criterion="overall")
    assert (row["alpha_nominal"]["value"], row["percent"]["value"]) == pytest.approx((0, 16 / 18))
    page = researcher.get("/studies/study/results/agreement/").text
    for text in (page, "\n".join(document.plain_text(report))):
        assert "89%" in text and "17 correct, 1 incorrect" in text


def test_the_summary_ranks_the_best_covered_judge():
    """`partial` shrinks the item set of `full` to 40 pairs, and `other` has 50 of its own."""
    labels = make_labels("ann", range(100), kind="human") + make_labels("full", range(100))
    labels += make_labels("half", range(60), range(10))
    labels += make_labels("partial", range(40), range(10))
    labels += make_labels("other", range(50, 100), range(50, 70))
    report = build_report(make_study(pairs(100), labels))
    assert (report["summary"]["judge"], report["summary"]["n"]) == ("full", 40)
    assert "The verdict on full, from all its items" in report["summary"]["text"]
    assert get_answer(report, "taste").endswith("with full.")


def test_the_summary_names_the_only_criterion_that_the_judges_share():
    labels = make_labels("ann", range(60), kind="human") + make_labels("both", range(60), range(9))
    labels += [row | {"criterion": "style"} for row in labels]
    study = make_study(pairs(60), labels + make_labels("single", range(60)))
    report = build_report(study)
    assert "(0.90 to 1.00) on overall, from 60 shared items." in report["summary"]["text"]
    assert [row["criteria"] for row in report["judges"]] == [["overall"], ["overall", "style"]]


def test_the_summary_blames_a_convention_that_leaves_no_reference(trial_study):
    summary = build_report(trial_study, Conventions(reference="gold"))["summary"]
    assert summary["text"].endswith("under these conventions.")


def test_a_trial_does_not_decide_which_labels_are_requested():
    labels = make_labels("ann", range(100), kind="human") + make_labels("trial", range(5))
    labels += make_labels("full", range(100), range(30))
    (group,) = verdicts.groups(build_report(make_study(pairs(100), labels)))
    assert group["overall"]["sentence"].endswith("should settle full.")


@pytest.mark.parametrize("is_pairwise", [False, True])
def test_a_generator_with_three_labels_neither_leads_nor_blocks_a_winner(is_pairwise):
    if is_pairwise:
        items = [
            item | {"a_model": "v1" if n < 40 else "v3", "b_model": "v2" if n < 40 else "v1"}
            for n, item in enumerate(pairs(43))
        ]
        labels = [label(f"p{n}", "ann", "ab"[n < 5]) for n in range(43)]
    else:
        items = make_responses("v1", 40) + make_responses("v2", 40) + make_responses("v3", 3)
        labels = make_grades("v1", "ann", range(40), lambda n: n < 35)
        labels += make_grades("v2", "ann", range(40), lambda n: n < 5)
        labels += make_grades("v3", "ann", range(3), lambda n: True)
    report = build_report(make_study(items, labels))
    ranks = [(row["generator"], row["rank"]) for row in report["leaderboard"]]
    assert ranks == [("v1", 1), ("v2", 2), ("v3", 3)]
    assert "among v1 and v2, by people, v1 comes first" in get_answer(report, "leaderboard")


@pytest.mark.parametrize("labelled_count", [0, 30])
def test_judge_pairs_are_grouped_by_the_items_that_the_judges_rated(labelled_count):
    labels = make_labels("ann", range(labelled_count), kind="human")
    labels += make_labels("one", range(60), range(20)) + make_labels("two", range(60), range(20))
    labels += make_labels("a-trial", range(12))
    report = build_report(make_study(pairs(60), labels))
    grids = blocks.block(FINDINGS["judge_pairs"], report, lambda row: "")["grids"]
    assert grids[0]["across"] == ["one", "two"]
    assert grids[0]["heading"] == "Each two on the items that both rated"
    assert "little overlap" in grids[1]["heading"]


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [
        ([], []),
        ([0.04, 0.04, 0.04], [True, True, True]),
        # Four judges make six pairs, so Holm's thresholds are 0.05 / 6 and then 0.05 / 5.
        ([0.5, 0.02, 0.008], [False, False, True]),
        ([float("nan"), 0.009, 0.008], [False, True, True]),
    ],
)
def test_a_judge_is_clearly_behind_only_after_correction_for_the_choice_of_the_first(
    p_values, expected
):
    assert find_clearly_behind(p_values) == expected
