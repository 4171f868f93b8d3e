"""Several rows about one item: row ids, swapped sides, per-vote columns and repeated answers."""

import pytest

from studies.errors import Refusal
from studies.formats.rows import Reading
from studies.importing import items
from studies.importing.options import ImportRefused
from tests.support.factories import exported, exported_bytes, label, load, make_study, pairs

FORWARD = {"prompt": "Why?", "a": "Because.", "b": "No idea."}
BACKWARD = {"prompt": "Why?", "a": "No idea.", "b": "Because."}


@pytest.fixture(params=[1, 2_000], ids=["batches of one", "one batch"])
def study(db, request, monkeypatch):
    monkeypatch.setattr(items, "_BATCH_ROWS", request.param)
    return make_study()


def list_labels(study, *fields, **filters):
    return [tuple(row[field] for field in fields) for row in exported(study, **filters)]


def list_metadata(study):
    return list(study.items.order_by("id").values_list("metadata", flat=True))


def test_votes_numbered_by_row_share_their_item_across_imports(study):
    rows = [FORWARD | {"id": n, "Reviewer": f"r{n}", "winner": "a"} for n in range(3)]
    summary = load(study, {"x.csv": rows[:2]})
    assert any("1 row joined an item" in note for note in summary.inferred)
    load(study, {"y.csv": [rows[2], BACKWARD | {"id": 3, "Reviewer": "r3", "winner": "b"}]})
    assert list_labels(study, "pair", "rater", "choice") == [("0", f"r{n}", "a") for n in range(4)]
    again = load(study, {"x.csv": rows})
    assert (again.items, again.labels, again.known_items, again.known_labels) == (0, 0, 1, 3)


def test_ids_that_the_user_maps_to_the_item_stay_apart_on_a_later_import(study):
    files = {"x.csv": [FORWARD | {"id": n, "winner": "a"} for n in range(2)]}
    assert load(study, files, Reading(columns={"id": "pair"})).items == 2
    assert load(study, files).labels == 0


def test_items_with_equal_short_texts_and_their_own_documents_stay_apart(study):
    texts = {"prompt": "Is it spam?", "a": "yes", "b": "no", "winner": "a"}
    load(study, {"x.csv": [texts | {"id": n, "document": f"Letter {n}"} for n in range(3)]})
    assert list_metadata(study) == [{"document": f"Letter {n}"} for n in range(3)]


def test_a_timestamp_does_not_keep_numbered_votes_apart(study):
    rows = [FORWARD | {"id": n, "winner": "a", "timestamp": f"10:0{n}"} for n in range(3)]
    assert load(study, {"x.csv": rows}).items == 1


def test_a_contradiction_between_joined_rows_suggests_mapping_the_id(study):
    rows = [FORWARD | {"id": side, "rater": "kim", "winner": side} for side in "ab"]
    with pytest.raises(Refusal, match="--column pair=NAME"):
        load(study, {"x.csv": rows})


@pytest.mark.parametrize(("choice", "expected"), [("a", "b"), ("b", "a")])
def test_a_later_import_adds_a_judges_verdict_on_the_reverse_order(study, choice, expected):
    load(study, {"x.csv": [FORWARD | {"judge": "bot", "choice": "a"}]})
    files = {"y.csv": [BACKWARD | {"judge": "bot", "choice": choice}]}
    assert [load(study, files).labels for _ in range(2)] == [1, 0]
    assert list_labels(study, "choice", "shown_first") == [("a", None), (expected, "b")]


def test_two_orders_in_two_files_give_both_sides(study):
    verdict = {"judge": "bot", "choice": "a"}
    other_pair = FORWARD | verdict | {"prompt": "How?"}
    load(study, {"x.csv": [FORWARD | verdict, other_pair], "y.csv": [BACKWARD | verdict]})
    assert list_labels(study, "choice", "shown_first") == [("a", "a"), ("a", None), ("b", "b")]


def test_equal_samples_graded_by_one_rater_stay_two_items(study):
    rows = [{"id": n, "response": "Paris", "rater": "kim", "grade": "yes"} for n in range(2)]
    summary = load(study, {"x.csv": rows})
    assert (summary.items, summary.labels) == (2, 2)


@pytest.mark.parametrize("key", [{}, {"pair": "p"}])
def test_a_swapped_row_votes_on_the_same_pair(study, key):
    rows = [
        FORWARD | key | {"judge": "bot", "choice": "a", "score_a": 9, "score_b": 2},
        BACKWARD | key | {"judge": "bot", "choice": "b", "score_a": 3, "score_b": 8},
    ]
    assert load(study, {"x.csv": rows}).items == 1
    assert list_labels(study, "choice", "shown_first", "score_a", "score_b", "repeat") == [
        ("a", "a", 9, 2, 0),
        ("a", "b", 8, 3, 0),
    ]
    assert load(study, {"x.csv": rows[::-1]}).known_labels == 2


def test_a_swapped_rows_own_side_is_translated(study):
    load(study, {"x.csv": [FORWARD]})
    load(study, {"y.csv": [BACKWARD | {"choice": "a", "shown_first": "b"}]})
    assert list_labels(study, "choice", "shown_first") == [("b", "a")]


def test_one_order_alone_says_nothing_about_the_side_shown_first(study):
    load(study, {"x.csv": [FORWARD | {"choice": "a"}]})
    assert list_labels(study, "shown_first") == [(None,)]


def test_a_known_id_with_swapped_sides_and_no_label_is_a_conflict(study):
    load(study, {"x.csv": [FORWARD | {"pair": "p"}]})
    with pytest.raises(Refusal, match="'p' is already in the study"):
        load(study, {"x.csv": [BACKWARD | {"pair": "p"}]})


def test_a_column_that_differs_between_votes_is_no_metadata(study):
    rows = [
        FORWARD | {"winner": "a", "town": "Ely", "topic": "why"},
        {"prompt": "How?", "a": "x", "b": "y", "winner": "a", "town": "Rye", "topic": "how"},
        FORWARD | {"winner": "b", "town": "Rye", "topic": "why"},
    ]
    summary = load(study, {"x.csv": rows})
    assert list_metadata(study) == [{"topic": "why"}, {"topic": "how"}]
    assert any("--column rater=town" in note for note in summary.inferred)
    assert load(study, {"x.csv": rows}).updated_items == 0


def test_one_stray_duplicate_leaves_the_other_items_metadata(study):
    rows = [{"a": f"x{n}", "b": "y", "winner": "a", "source": "web"} for n in range(30)]
    load(study, {"x.csv": [*rows, rows[0] | {"source": "book"}]})
    assert list_metadata(study) == [{}] + [{"source": "web"}] * 29


@pytest.mark.parametrize(
    "address",
    ["kim@example.org", "Kim <kim@example.org>", "192.0.2.7", "2001:db8::7", {"ip": "192.0.2.7"}],
)
def test_the_address_beside_an_only_vote_is_no_metadata(study, address):
    load(study, {"x.jsonl": [FORWARD | {"winner": "a", "from": address}]})
    assert list_metadata(study) == [{}]


def test_metadata_for_each_side_follows_its_text(study):
    rows = [FORWARD | {"len_a": 8, "len_b": 7}, BACKWARD | {"len_a": 7, "len_b": 8}]
    load(study, {"x.jsonl": [row | {"winner": "tie"} for row in rows]})
    assert list_metadata(study) == [{"len_a": 8, "len_b": 7}]


@pytest.mark.parametrize(
    ("row", "options"),
    [(FORWARD, {}), ({"prompt": "q", "response": "r"}, {"pairing": "all"}), ({"prompt": "q"}, {})],
)
def test_the_summary_counts_repeated_rows(study, row, options):
    summary = load(study, {"x.jsonl": [row] * 3}, **options)
    assert "Merged with earlier ones: 2 repeated rows." in str(summary)


def test_repeated_rows_that_differ_in_metadata_are_reported(study):
    summary = load(study, {"x.csv": [FORWARD | {"source": "web"}, FORWARD | {"source": "book"}]})
    assert list_metadata(study) == [{"source": "web"}]
    assert any("differ in 'source'" in note for note in summary.inferred)


def test_a_persons_identical_row_counts_once(study):
    files = {"p.jsonl": pairs(1), "l.csv": [label("p0", "kim", "a")] * 2}
    summary = load(study, files)
    assert (summary.labels, summary.merged_labels) == (1, 1)
    assert load(study, files).labels == 0


@pytest.mark.parametrize(
    "rater", [{"rater": "kim"}, {"rater": "", "worker": "W1"}, {"rater_kind": "gold"}]
)
@pytest.mark.parametrize("second_side", ["", "b"])
def test_one_raters_contradicting_rows_do_not_both_count(study, rater, second_side):
    rows = [label("p0", "key", "a") | rater, label("p0", "key", "b", "human", second_side) | rater]
    files = {"p.jsonl": pairs(1), "l.csv": rows}
    with pytest.raises(ImportRefused, match=r"row 3.*different answer.*in row 2\. Delete"):
        load(study, files)
    assert load(study, files, skip_unusable=True).left_out_count == 1
    assert list_labels(study, "choice") == [("a",)]


def test_a_grown_file_cannot_add_a_contradiction(study):
    load(study, {"p.jsonl": pairs(1), "l.csv": [label("p0", "kim", "a")]})
    with pytest.raises(Refusal, match="different answer"):
        load(study, {"l.csv": [label("p0", "kim", "a"), label("p0", "kim", "b")]})


def test_a_duplicate_is_not_matched_with_the_stored_vote_on_the_other_order(study):
    rows = [FORWARD | {"choice": "a"}, FORWARD | {"choice": "a"}, BACKWARD | {"choice": "b"}]
    files = {"x.csv": [row | {"rater": "kim"} for row in rows]}
    assert [load(study, files).labels for _ in range(2)] == [2, 0]


@pytest.mark.parametrize("marker", [{"purpose": "repeat"}, {"repeat": 1}])
def test_a_blind_repeat_is_stored_and_does_not_count(study, marker):
    rows = [label("p0", "kim", "a"), label("p0", "kim", "b", **marker)]
    load(study, {"p.jsonl": pairs(1), "l.csv": rows})
    assert list_labels(study, "choice") == [("a",)]
    assert list_labels(study, "purpose", everything=True) == [("ordinary",), ("repeat",)]


def test_judges_repeats_and_a_persons_two_orders_all_count(study):
    rows = [label("p0", "bot", choice, "judge", "a") for choice in "aab"]
    rows += [label("p0", "kim", side, "human", side) for side in "ab"]
    assert load(study, {"p.jsonl": pairs(1), "l.csv": rows}).labels == 5


def test_an_export_with_further_votes_and_blind_repeats_imports_as_it_was(study):
    rows = [label("p0", "crowd", choice) for choice in "aab"]
    rows += [
        label("p0", "crowd", "a", shown_first="b"),
        label("p0", "crowd", "b", purpose="repeat"),
    ]
    load(study, {"p.jsonl": pairs(1), "l.csv": rows}, more_votes=True)
    copy = make_study(pairs(1), slug="copy")
    load(copy, {"l.csv": exported_bytes(study, "labels", "csv", everything=True)})
    assert exported(copy, everything=True) == exported(study, everything=True)
