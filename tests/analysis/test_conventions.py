"""Each convention, on cases small enough to work on paper."""

import numpy as np
import pytest

from analysis.report import build_report
from analysis.stats.conventions import Conventions
from tests.support.factories import label, make_study, pairs, row_of

A, TIE, B, NONE = np.eye(4)


def one_pair(votes, first, second, ties=True, gold=(), **conventions):
    labels = [label("p0", "", vote) for vote in votes.split()]
    labels += [label("p0", "key", vote, "gold") for vote in gold]
    for side, said in (("a", first), ("b", second)):
        labels += [label("p0", "bot", choice, "judge", side) for choice in said.split()]
    study = make_study(pairs(1), labels, ties=ties)
    return row_of(build_report(study, Conventions(**{"orientation": "stored"} | conventions)))


@pytest.mark.parametrize(
    ("first", "second", "conventions", "verdict"),
    [
        ("a", "tie", {}, A),
        ("a", "b", {}, TIE),
        ("a", "", {}, A),
        ("a a b", "b", {}, B),
        ("a", "invalid", {}, NONE),
        ("a invalid", "a", {}, (A + NONE) / 2),
        ("a", "invalid", {"invalid": "tie"}, TIE),
        ("a", "invalid", {"invalid": "drop"}, 0 * A),
        ("a", "invalid", {"orders": "each"}, (A + NONE) / 2),
        ("a", "b", {"orders": "each"}, (A + B) / 2),
        ("a", "tie", {"orders": "agree"}, NONE),
        ("a", "tie", {"orders": "agree", "invalid": "drop"}, NONE),
        ("b", "b", {"orders": "agree"}, B),
        ("a", "tie", {"orders": "tie"}, TIE),
        ("a", "b", {"ties": False}, (A + B) / 2),
        ("both_bad", "tie", {}, TIE),
    ],
)
def test_how_a_judges_replies_become_one_verdict(db, first, second, conventions, verdict):
    confusion = np.array(one_pair("a", first, second, **conventions)["confusion"])
    assert confusion[:, 0] == pytest.approx(verdict)


@pytest.mark.parametrize(
    ("votes", "reference", "expected"),
    [
        ("a a b", "each", [2 / 3, 0, 1 / 3]),
        ("a a b", "majority", [1, 0, 0]),
        ("a tie b", "majority", [0, 0, 0]),
        ("a tie tie", "mean", [1, 0, 0]),
        ("a b", "mean", [0, 1, 0]),
        ("a a", "gold", [0, 0, 1]),
        ("", "each", [0, 0, 1]),
    ],
)
def test_how_votes_become_the_reference(db, votes, reference, expected):
    row = one_pair(votes, "a", "a", gold=["b"], reference=reference)
    assert row["confusion"][0] == pytest.approx(expected)
    assert row["without_reference"] == (not any(expected))


def test_dropping_ties_reports_the_share_that_is_left(db):
    study = make_study(
        pairs(1),
        [label("p0", "", v) for v in ("a", "tie", "tie", "b")] + [label("p0", "bot", "a", "judge")],
    )
    row = row_of(build_report(study, Conventions(ties="drop")))
    assert (row["retained"], row["percent"]["value"]) == (0.5, 0.5)


def test_the_ceiling_holds_a_vote_out_of_its_own_reference(db):
    # Held out, each a meets a split (no majority), and b meets two a's: people never match.
    row = one_pair("a a b", "a", "a", reference="majority", orientation="mirrored")
    assert (row["ceiling"]["value"], row["kappa_on_ceiling_items"]["value"]) == (-1, 1)


def test_people_are_not_scored_against_gold_that_may_come_from_them(db):
    ceiling = one_pair("a a b", "a", "a", gold=["a"], reference="gold")["ceiling"]
    assert ceiling["value"] is None and "gold" in ceiling["reason"]


def test_a_person_counts_once_on_a_pair(db):
    labels = [label("p0", "ann", "a", shown_first="a"), label("p0", "ann", "b", shown_first="b")]
    row = row_of(build_report(make_study(pairs(1), labels)), "humans")
    assert (row["votes"], row["n"]) == (1, 0)
