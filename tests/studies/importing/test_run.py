import pytest

from studies import bulk
from studies.formats.rows import Reading
from studies.importing.options import ImportRefused
from studies.models import Item, Prompt, Response
from tests.support.factories import exported, label, load, make_study, pairs


@pytest.fixture
def study(db):
    return make_study()


def refused(study, files, **options):
    with pytest.raises(ImportRefused) as refusal:
        load(study, files, **options)
    return refusal.value


def test_labels_may_be_named_before_their_pairs(study):
    summary = load(study, {"labels.csv": [label("p1", "ann", "b")], "pairs.jsonl": pairs(2)})
    assert (summary.items, summary.labels) == (2, 1)


def test_one_bad_label_keeps_the_pairs_out_too(study):
    labels = [label("p0", "ann", "a"), label("p1", "ann", "maybe"), label("p9", "ann", "a")]
    refusal = refused(study, {"pairs.jsonl": pairs(2), "labels.csv": labels})
    assert [(one.file, one.row, one.column) for one in refusal.problems] == [
        ("labels.csv", 3, "choice"),
        ("labels.csv", 4, ""),
    ]
    assert "'maybe'" in str(refusal) and "'p9'" in str(refusal)
    assert not (Item.objects.exists() or study.tasks.exists() or study.raters.exists())


def test_identical_anonymous_votes_stay_separate_and_are_not_added_twice(study):
    votes = [label("p0", "", "a"), label("p0", "", "a"), label("p0", "", "b")]
    load(study, {"pairs.jsonl": pairs(1), "labels.csv": votes})
    again = load(study, {"pairs.jsonl": pairs(1), "labels.csv": votes[::-1]})
    assert (again.items, again.labels, again.known_items, again.known_labels) == (0, 0, 1, 3)
    assert [(row["choice"], row["repeat"]) for row in exported(study)] == [
        ("a", 0),
        ("a", 1),
        ("b", 2),
    ]


def test_a_file_that_has_grown_adds_only_its_new_rows(study):
    votes = [label("p0", "", "a")]
    load(study, {"pairs.jsonl": pairs(1), "labels.csv": votes})
    assert load(study, {"labels.csv": [label("p0", "", "b"), *votes]}).labels == 1


def test_a_changed_answer_is_a_conflict_unless_it_is_a_further_vote(study):
    load(study, {"pairs.jsonl": pairs(1), "labels.csv": [label("p0", "", "a")]})
    assert "--more-votes" in str(refused(study, {"more.csv": [label("p0", "", "b")]}))
    assert (
        load(
            study, {"more.csv": [label("p0", "", "a"), label("p0", "", "b")]}, more_votes=True
        ).labels
        == 2
    )


def test_a_known_id_with_other_text_is_a_conflict(study):
    load(study, {"pairs.jsonl": pairs(1)})
    assert "'p0' is already" in str(refused(study, {"pairs.jsonl": [pairs(1)[0] | {"a": "new"}]}))
    assert exported(study, "pairs")[0]["a"] == pairs(1)[0]["a"]


def test_pairs_share_their_prompt_and_responses_across_imports(study):
    base = {"prompt": "Why?", "a": "one", "a_model": "m"}
    load(study, {"first.jsonl": [base | {"b": "two"}]})
    load(study, {"second.jsonl": [base | {"b": "three"}, base | {"b": "two"}]})
    assert (Prompt.objects.count(), Response.objects.count(), Item.objects.count()) == (1, 3, 2)


@pytest.mark.parametrize(
    ("votes", "options", "ties"),
    [(99, {}, True), (100, {}, False), (100, {"ties": True}, True), (3, {"ties": False}, False)],
)
def test_a_hundred_votes_without_a_tie_rule_ties_out(study, votes, options, ties):
    labels = [label("p0", "", "a")] * votes + [label("p0", "bot", "tie", "judge")]
    load(study, {"pairs.jsonl": pairs(1), "labels.csv": labels}, **options)
    assert study.criteria.get().ties == ties


@pytest.mark.parametrize(
    ("answers", "kind", "categories"),
    [
        (["Fail", "pass", "PASS"], "grade", ["pass", "Fail"]),
        (["4", "2.0", "5"], "score", ["2", "3", "4", "5"]),
    ],
)
def test_grades_and_scales_are_taken_from_the_labels(study, answers, kind, categories):
    rows = [
        {"item": n, "prompt": "Q", "response": str(n), "grade": said}
        for n, said in enumerate(answers)
    ]
    load(study, {"graded.csv": rows})
    criterion = study.criteria.get()
    assert (criterion.kind, criterion.categories) == (kind, categories)
    assert [row["choice"].lower() for row in exported(study)] == [
        one.lower()[:4].removesuffix(".0") for one in answers
    ]


def test_scores_alone_give_a_verdict(study):
    scores = [{"pair": "p0", "judge": "bot", "score_a": "0", "score_b": "3,5"}]
    load(study, {"pairs.jsonl": pairs(1), "scores.csv": scores})
    (row,) = exported(study)
    assert (row["rater_kind"], row["choice"], row["score_a"], row["score_b"]) == (
        "judge",
        "b",
        0,
        3.5,
    )


def test_two_columns_that_could_be_the_prompt_are_not_guessed_between(study):
    files = {"rows.csv": [{"instruction": "Translate.", "input": "Hund", "a": "dog", "b": "hound"}]}
    assert "could each be the prompt" in str(refused(study, files))
    load(study, files, Reading(columns={"instruction": "prompt", "input": "prompt"}))
    assert exported(study, "pairs")[0]["prompt"] == "Translate.\n\nHund"


def test_a_files_own_spellings_can_be_explained_or_left_out(study):
    files = {"pairs.jsonl": pairs(2), "labels.csv": [label("p0", "x", "1"), label("p1", "x", "19")]}
    summary = load(study, files, answers={"1": "a"}, skip_unusable=True)
    assert [row["choice"] for row in exported(study)] == ["a"]
    assert [(one.row, "'19'" in one.cause) for one in summary.left_out] == [(3, True)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.jsonl", '{"a": "nul \\u0000", "b": ""}', "row 1, column a: it holds a NUL"),
        ("x.jsonl", '{"a": "", "b": ""}\n\n{"a": NaN}', "row 3: it is not valid JSON"),
        ("x.jsonl", '{"a": "\\ud800", "b": ""}', "row 1: it is not valid JSON"),
        ("x.json", '[{"a": "\\ud800", "b": ""}]', "row 1, column a: it holds half of a character"),
        ("x.json", '[{"a": "", "b": ""},', "never closed"),
        ("x.jsonl", '{"a": null, "b": ""}', "column a: it has no value"),
        ("x.csv", "a,b\none,two,three\n", "row 2: it has 3 cells"),
        ("x.csv", 'a,b\n"one,two\n', "row 2: its quotes do not match"),
        ("x.csv", "a,b\ncafé,x\n".encode("cp1252"), "not UTF-8"),
        ("x.csv", "left,right\n1,2\n", "no column holds 'a'"),
        ("x.csv", "a,b,a\n1,2,3\n", "two columns have this name"),
        ("x.csv", "", "no rows"),
        ("x.csv.gz", "a,b\n1,2\n", "not a whole gzip file"),
        ("x.xlsx", "a,b\n1,2\n", "not a readable xlsx"),
        ("x.parquet", "a,b\n1,2\n", "not a readable Parquet"),
        ("x.pdf", "a,b\n1,2\n", "the name must end in"),
        ("x.csv", 'a,b,winner,seconds\n1,2,a,"1,234"\n', "decimals or thousands"),
    ],
)
def test_bad_input_names_its_cause(study, name, content, cause):
    assert cause in str(refused(study, {name: content}))


@pytest.mark.postgres
def test_postgres_plans_with_a_large_imports_rows_at_once(transactional_db):
    votes = [label(f"p{n}", f"person{who}", "a") for n in range(100) for who in range(101)]
    make_study(pairs(100), votes)
    assert bulk.run("SELECT reltuples FROM pg_class WHERE relname = 'studies_label'") == [(10_100,)]
