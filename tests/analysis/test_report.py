"""The report against slow, plain computations from the label rows."""

import random
from itertools import permutations, product

import numpy as np
import orjson
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from analysis import wording
from analysis.report import build_report
from analysis.stats.conventions import DESCRIPTIONS, Conventions
from tests.support.factories import label, make_study, noisy_labels, pairs, row_of

VALUE = {"a": 1, "tie": 0, "b": -1}
SWAP = {"a": "b", "b": "a"}


@pytest.fixture
def data():
    rng = random.Random(3)
    items = pairs(72, per_prompt=3, tasks=2)
    for item in items:
        item["a_model"], item["b_model"] = rng.sample("xyz", 2)
    labels = noisy_labels(items, people=4, criteria=("style", "facts"))
    return items, [row for row in labels if rng.random() > 0.2]


def units(labels):
    found = {}
    for row in labels:
        votes, judged = found.setdefault((row["pair"], row["criterion"]), ({}, []))
        if row["rater_kind"] == "human":
            votes[row["rater"]] = VALUE[row["choice"]]
        else:
            judged.append(VALUE[row["choice"]])
    return [
        (pair, votes, np.sign(sum(judged)))
        for (pair, _), (votes, judged) in found.items()
        if votes and judged
    ]


def mirrored_kappa(triples):
    x, y, weight = np.array(triples).T
    return cohen_kappa_score([*x, *-x], [*y, *-y], sample_weight=[*weight, *weight])


def kappa(labels, least=1):
    return mirrored_kappa(
        [
            (judge, vote, 1 / len(votes))
            for _, votes, judge in units(labels)
            if len(votes) >= least
            for vote in votes.values()
        ]
    )


def ceiling(labels):
    return mirrored_kappa(
        [
            (x, y, 1 / len(votes) / (len(votes) - 1))
            for _, votes, _ in units(labels)
            for x, y in permutations(votes.values(), 2)
        ]
    )


def gap(labels):
    return kappa(labels, 2) - ceiling(labels)


def jackknife(figure, labels, group):
    groups = {group(row) for row in labels} - {None}
    deleted = [figure([row for row in labels if group(row) != one]) for one in groups]
    return (len(groups) - 1) * np.var(deleted), len(groups) - 1


def prompt(row):
    return int(row["pair"][1:]) // 3


def expected(value, variance, freedom, coefficient=True):
    reach = stats.t.ppf(0.975, freedom) * np.sqrt(variance) * np.array([-1, 1])
    bounds = np.tanh(np.arctanh(value) + reach / (1 - value**2)) if coefficient else value + reach
    return pytest.approx([value, *bounds])


def triple(estimate):
    return [estimate[key] for key in ("value", "low", "high")]


@pytest.mark.parametrize(("task", "criterion"), [(None, None), ("task1", "style")])
@pytest.mark.parametrize(
    ("name", "figure"), [("cohen_kappa", kappa), ("ceiling", ceiling), ("gap", gap)]
)
def test_figures_and_both_intervals_equal_a_plain_jackknife(
    db, data, task, criterion, name, figure
):
    row = row_of(build_report(make_study(*data)), task=task, criterion=criterion)
    labels = [
        one for one in data[1] if not task or (prompt(one) % 2 and one["criterion"] == criterion)
    ]
    prompts = jackknife(figure, labels, prompt)
    assert triple(row[name]) == expected(figure(labels), *prompts, name != "gap")
    people = jackknife(figure, labels, lambda one: one["rater"] if one["rater"] != "bot" else None)
    variance = prompts[0] + people[0]
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in (prompts, people))
    assert triple(row["for_new_annotators"][name]) == expected(
        figure(labels), variance, freedom, name != "gap"
    )


def test_percent_has_wilsons_interval_at_its_effective_size(db, data):
    def percent(labels):
        return np.mean(
            [
                np.mean([vote == judge for vote in votes.values()])
                for _, votes, judge in units(labels)
            ]
        )

    p, (variance, freedom) = percent(data[1]), jackknife(percent, data[1], prompt)
    n, t = p * (1 - p) / variance, stats.t.ppf(0.975, freedom)
    bounds = sorted(np.roots([1 + t**2 / n, -2 * p - t**2 / n, p**2]))
    assert triple(row_of(build_report(make_study(*data)))["percent"]) == pytest.approx([p, *bounds])


def test_the_correlation_is_centred_within_each_pair_of_generators(db, data):
    models = {item["pair"]: (item["a_model"], item["b_model"]) for item in data[0]}

    def correlation(labels):
        matches = {}
        for pair, votes, judge in units(labels):
            turn = 1 if models[pair][0] < models[pair][1] else -1
            matches.setdefault(frozenset(models[pair]), []).append(
                [turn * judge, turn * np.mean([*votes.values()])]
            )
        return stats.pearsonr(
            *np.concatenate([one - np.mean(one, 0) for one in matches.values()]).T
        )[0]

    labels = [row for row in data[1] if row["criterion"] == "style"]
    row = row_of(build_report(make_study(*data)), criterion="style")
    assert triple(row["correlation"]) == expected(
        correlation(labels), *jackknife(correlation, labels, prompt)
    )


def test_the_annotator_test_equals_t_tests_when_each_pair_is_its_own_prompt(db):
    labels, leads = noisy_labels(pairs(150), seed=5, people=5, accuracy=0.6), {}
    for _, votes, judge in units(labels):
        for person, vote in votes.items():
            others = [one for name, one in votes.items() if name != person]
            leads.setdefault(person, []).append(np.sign(others.count(vote) - others.count(judge)))
    p = [stats.ttest_1samp(lead, 0.1, alternative="less").pvalue for lead in leads.values()]
    test = row_of(build_report(make_study(pairs(150), labels)))["annotator_test"]
    assert (
        0
        < test["winning_rate"]
        == np.mean(stats.false_discovery_control(p, method="by") <= 0.05)
        < 1
    )
    assert test["advantage"] == pytest.approx(np.mean(np.array([*leads.values()]) <= 0))


def test_swapping_any_pairs_sides_changes_no_figure(db, data):
    items, labels = data
    flipped = {item["pair"] for item in random.Random(1).sample(items, 30)}
    other_items = [
        item | {side + end: item[SWAP[side] + end] for side in "ab" for end in ("", "_model")}
        if item["pair"] in flipped
        else item
        for item in items
    ]
    other_labels = [
        row | {key: SWAP.get(row[key], row[key]) for key in ("choice", "shown_first")}
        if row["pair"] in flipped
        else row
        for row in labels
    ]
    other = build_report(make_study(other_items, other_labels, "other"))
    original = build_report(make_study(items, labels))
    for section in ("agreement", "humans"):
        for swapped, row in zip(other[section], original[section], strict=True):
            assert swapped == row


def test_a_prompt_shared_by_two_tasks_is_deleted_once(db):
    items = [item | {"task": f"t{n % 2}"} for n, item in enumerate(pairs(24, per_prompt=2))]
    assert row_of(build_report(make_study(items, noisy_labels(items))))["prompts"] == 12


@pytest.mark.parametrize(("prompts", "low"), [(9, None), (12, 1 - 3 / (12 * 0.5))])
def test_perfect_agreement_is_not_certain(db, prompts, low):
    labels = [
        label(f"p{n}", name, "a", kind)
        for n in range(prompts)
        for name, kind in (("", "human"), ("bot", "judge"))
    ]
    estimate = row_of(build_report(make_study(pairs(prompts), labels)))["cohen_kappa"]
    assert (estimate["value"], estimate["low"]) == (1, low)


def rated(person, judge, count=12):
    return [
        label(f"p{n}", name, said, kind)
        for n in range(count)
        for name, kind, said in (("ann", "human", person), ("bot", "judge", judge))
        if said
    ]


@pytest.mark.parametrize(
    "labels",
    [
        [],
        rated("tie", "tie"),
        rated("a", None),
        rated(None, "a"),
        rated("a", "invalid"),
        rated("invalid", "a"),
    ],
)
def test_degenerate_studies_give_a_report_under_every_convention(db, labels):
    study = make_study(pairs(12), labels)
    every = list(product(*(options for _, options in DESCRIPTIONS.values())))
    for chosen in [every[0], *random.Random(0).sample(every, 12)]:
        report = build_report(study, Conventions(*chosen))
        assert orjson.loads(orjson.dumps(report)) == report
        assert wording.headline(report)
        for row in report["agreement"]:
            assert row["verdict"] == "Not enough data"
            assert row["cohen_kappa"]["value"] is not None or row["cohen_kappa"]["reason"]
            assert row["ceiling"]["value"] is None


def test_constant_labels_are_undefined_and_not_zero_or_one(db):
    row = row_of(build_report(make_study(pairs(12), rated("tie", "tie"))))
    assert (row["percent"]["value"], row["cohen_kappa"]["value"]) == (1, None)
