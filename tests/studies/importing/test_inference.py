"""What an import concludes from a file that does not spell everything out."""

import pytest

from studies.errors import Refusal
from tests.support.factories import exported, exported_bytes, label, load, make_study, pairs

pytestmark = pytest.mark.django_db


def test_a_csv_with_unnamed_row_numbers_keeps_its_header():
    study = make_study()
    load(study, {"x.csv": ",text_a,text_b,topic\n0,a,b,x\n1,one,two,y\n"})
    assert [(row["a"], row["b"]) for row in exported(study, "pairs")] == [
        ("a", "b"),
        ("one", "two"),
    ]


def test_anonymous_votes_in_two_files_all_count_once():
    study = make_study(pairs(2))
    files = {
        "one.csv": [label("p0", "", "a"), label("p1", "", "a")],
        "two.csv": [label("p0", "", "a"), label("p1", "", "b")],
    }
    assert load(study, files | {"copy.csv": files["one.csv"]}).labels == 4
    assert load(study, files).labels == 0


def test_votes_in_a_preference_column_are_never_shown_as_a_stated_preference():
    study = make_study([row | {"preference": "A"} for row in pairs(3)])
    assert {row["preference"] for row in exported(study, "pairs")} == {""}
    assert [row["choice"] for row in exported(study)] == ["a"] * 3


def test_label_columns_without_a_label_are_kept_as_metadata():
    study = make_study([pairs(1)[0] | {"explanation": "why", "score_a": 3, "score_b": 1}])
    assert study.items.get().metadata == {"explanation": "why", "score_a": 3, "score_b": 1}


def test_a_named_raters_scores_beside_the_texts_are_a_label():
    study = make_study([pairs(1)[0] | {"judge": "bot", "score_a": 1, "score_b": 3}])
    assert [(row["rater_kind"], row["choice"]) for row in exported(study)] == [("judge", "b")]


def test_an_unknown_side_matches_a_stored_label_on_either():
    study = make_study(pairs(1), [label("p0", "x", "a", shown_first="b")])
    assert load(study, {"l.csv": [label("p0", "x", "a")]}).labels == 0
    with pytest.raises(Refusal, match="different answer"):
        load(study, {"l.csv": [label("p0", "x", "b")]})


def test_an_import_cannot_change_whether_a_criterion_ties():
    study = make_study(pairs(2), [label("p0", "x", "a")])
    with pytest.raises(Refusal, match="cannot change"):
        load(study, {"l.csv": [label("p1", "x", "a")]}, ties=False)


@pytest.mark.parametrize(("ties", "votes"), [(False, 3), (True, 120)])
def test_an_export_says_whether_a_tie_was_on_offer(ties, votes):
    study = make_study(pairs(votes), [label(f"p{n}", "x", "a") for n in range(votes)], ties=ties)
    copy = make_study(pairs(votes), slug="copy")
    load(copy, {"l.csv": exported_bytes(study, "labels", "csv")})
    assert copy.criteria.get().ties is ties


def test_an_id_too_long_for_a_number_is_refused():
    with pytest.raises(Refusal, match="in quotes"):
        make_study([pairs(1)[0] | {"pair": 10**30 + 1}])


def test_a_sheet_that_only_shares_names_with_alpaca_eval_keeps_its_grades():
    study = make_study()
    load(
        study, {"x.csv": "id,instruction,output,generator,rater,score\n1,q,x,m,r,2\n2,q,y,n,r,4\n"}
    )
    assert [(row["pair"], row["choice"]) for row in exported(study)] == [("1", "2"), ("2", "4")]


@pytest.mark.parametrize("row", ["p2,Hello, world,x,y,", "p2,x,y,z"])
def test_a_shifted_row_is_refused(row):
    with pytest.raises(Refusal, match=r"row 3: it has . cells"):
        load(make_study(), {"x.csv": f"pair,prompt,a,b,note\np1,q,x,y,\n{row}\n"})


@pytest.mark.parametrize("odd", ["NA", "4.5", "cannot say"])
def test_one_odd_answer_does_not_turn_a_scale_into_categories(odd):
    with pytest.raises(Refusal, match=odd):
        make_study(
            [{"response": f"r{n}", "grade": grade} for n, grade in enumerate(["1", "5", odd, "3"])]
        )


def test_no_worker_id_becomes_metadata():
    rows = [
        {"prompt": "q", "chosen": "x", "rejected": "y", "worker_id": "W1", "PROLIFIC_PID": "W2"}
    ]
    study = make_study(rows)
    assert study.items.get().metadata == {}
    assert study.raters.get().identity == "W1"
