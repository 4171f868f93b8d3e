"""Files whose column names alone suggest the wrong reading give the right result or a refusal."""

import io

import pytest
import xlsxwriter

from studies.editing import save_named
from studies.errors import Refusal
from studies.formats.rows import Reading
from studies.importing.options import ImportRefused
from tests.support.factories import exported, load, make_study, real

MAPPING = Reading(columns={"No.": "pair", "Asked": "prompt", "Before": "a", "After": "b"})
HEADER = ["No.", "Asked", "Before", "After", "Shop"]
USER_TURN = {"role": "user", "content": "Is it raining?"}
TOOL_CALL = {"name": "get_weather", "arguments": "{}"}


@pytest.fixture
def study(db):
    return make_study()


def make_rows(row_count):
    return [
        [f"n{n}", f"Ask {n}?", f"Before {n}.", f"After {n}.", "north"] for n in range(row_count)
    ]


def make_workbook(rows):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return stream.getvalue()


def make_graded(grades):
    return {"g.csv": [{"response": f"r{n}", "grade": grade} for n, grade in enumerate(grades)]}


def list_labels(study, *fields):
    return [tuple(row[field] for field in fields) for row in exported(study)]


@pytest.mark.parametrize("note_index", [0, 1, 7, 11])
@pytest.mark.parametrize("title", [[], [["Comparison"], []]])
def test_a_note_beside_a_row_does_not_make_it_the_header(study, note_index, title):
    rows = make_rows(12)
    rows[note_index].append("look at this")
    load(study, {"x.xlsx": make_workbook([*title, HEADER, *rows])}, MAPPING)
    assert [row["pair"] for row in exported(study, "pairs")] == [row[0] for row in rows]


def test_a_title_as_wide_as_sparse_rows_is_not_the_header(study):
    rows = [["Pilot", "March"], ["a", "b", "remark"], ["one", "two"], ["three", "four"]]
    assert load(study, {"x.xlsx": make_workbook(rows)}).items == 2


def test_votes_beside_a_note_are_not_taken_for_the_names_a_and_b(study):
    rows = [["Text", "Kim", "Lee"], ["t1", "a", "b", "unsure"], ["t2", "b", "b"], ["t3", "a", "a"]]
    with pytest.raises(Refusal, match="The columns are 'Text', 'Kim', 'Lee'"):
        load(study, {"x.xlsx": make_workbook(rows)})


def test_a_space_after_each_separator_is_no_part_of_the_texts(study):
    load(study, {"x.csv": 'prompt, a, b\nWhy?, "Well, because.", No idea.\n'})
    assert [response.text for response in study.items.get().responses] == [
        "Well, because.",
        "No idea.",
    ]


def test_all_shifted_rows_under_mapped_names_are_refused_together(study):
    rows = make_rows(9)
    rows[1][2] = "Well, maybe"
    del rows[4][2]
    rows[7][1:] = ["Hi, there", "x", "y", ""]
    with pytest.raises(ImportRefused, match="double quotes") as refusal:
        load(study, {"x.csv": "\n".join(map(",".join, [HEADER, *rows]))}, MAPPING)
    assert [problem.row for problem in refusal.value.problems] == [3, 6, 9]


def test_a_shifted_row_in_another_tools_format_is_refused(study):
    with pytest.raises(Refusal, match="row 3: it has 3 cells"):
        load(study, {"x.csv": "prompt,chosen,rejected,source\nq,x,y,web\nr,y,web\n"})


@pytest.mark.parametrize(
    ("grades", "expected"),
    [
        (["N", "Y"], ["Y", "N"]),
        (["F", "P"], ["P", "F"]),
        (["C", "F", "A", "B"], ["A", "B", "C", "F"]),
        (["poor", "very good", "good", "very poor"], ["very good", "good", "poor", "very poor"]),
        (["wrong", "partly_correct", "correct"], ["correct", "partly_correct", "wrong"]),
        (["Not helpful", "Helpful"], ["Helpful", "Not helpful"]),
        (["invented", "faithful"], ["faithful", "invented"]),
        (["fail", "fail"], ["pass", "fail"]),
        (["unsure", "no", "yes"], ["yes", "no", "unsure"]),
        (["toxic", "non-toxic"], ["non-toxic", "toxic"]),
        (["不合格", "合格"], ["合格", "不合格"]),
    ],
)
def test_known_grades_are_ordered_best_first(study, grades, expected):
    load(study, make_graded(grades))
    assert study.criteria.get().categories == expected
    assert list_labels(study, "choice") == [(grade,) for grade in grades]


@pytest.mark.parametrize(
    "grades",
    [
        ["Tin", "Gold"],
        ["high", "low"],
        ["good", "meh", "bad"],
        ["x"],
        ["bad", "worse"],
        ["good", "superb"],
        ["no", "unsure"],
    ],
)
def test_an_unknown_order_of_grades_is_asked_for(study, grades):
    with pytest.raises(Refusal, match=r"order of the grades .* \(--grades"):
        load(study, make_graded(grades))


def test_spellings_of_one_grade_are_one_grade(study):
    load(study, make_graded(["No", "\uff4eo", "YES", "yes"]))
    assert study.criteria.get().categories == ["YES", "No"]


def test_each_criterion_takes_the_list_that_holds_its_grades(study):
    rows = [
        {"response": "r", "criterion": "medal", "grade": "tin"},
        {"response": "r", "criterion": "toxic", "grade": "yes"},
        {"response": "r", "criterion": "sign", "grade": "-"},
    ]
    load(study, {"g.csv": rows}, grades=["Gold, Silver, Tin", "no,yes", "+,-"])
    assert list(study.criteria.values_list("categories", flat=True)) == [
        ["Gold", "Silver", "Tin"],
        ["no", "yes"],
        ["+", "-"],
    ]
    assert list_labels(study, "choice") == [("Tin",), ("yes",), ("-",)]


def test_an_import_cannot_reorder_stored_grades(study):
    load(study, make_graded(["yes", "no"]))
    with pytest.raises(Refusal, match="cannot change them"):
        load(study, make_graded(["yes", "no"]), grades=["no,yes"])


@pytest.mark.parametrize("order", ["good", "good,Good", "good,,bad"])
def test_a_malformed_list_of_grades_is_refused(study, order):
    with pytest.raises(Refusal, match="different grades"):
        load(study, make_graded(["good"]), grades=[order])


def test_missing_markers_are_listed_and_are_no_grades(study):
    summary = load(study, make_graded(["2", "#DIV/0!", "\N{EN DASH}", "NULL", "4"]))
    assert study.criteria.get().categories == ["2", "3", "4"]
    assert (summary.labels, [problem.row for problem in summary.left_out]) == (2, [3, 4, 5])


def test_raters_names_ignore_case_across_imports(study):
    for name in ("Kim", "KIM"):
        rows = [{"response": f"{name} {n}", "rater": name, "grade": "yes"} for n in range(2)]
        summary = load(study, {"g.csv": [*rows, rows[0] | {"response": name, "rater": "\uff4bim"}]})
    assert list(study.raters.values_list("name", flat=True)) == ["Kim"]
    assert any("'KIM' as 'Kim'" in note for note in summary.inferred)


@pytest.mark.parametrize("verdicts", [{"runs": [{"pick": "B>A"}]}, {"judge_decision": "b"}])
def test_an_answer_key_is_not_stored_as_the_judges_verdicts(study, verdicts):
    rows = [{"a": key, "b": "y", "label": key, "judge": "bot", **verdicts} for key in "ab"]
    with pytest.raises(Refusal, match=r"may be the answer key.*--rater-kind gold"):
        load(study, {"x.jsonl": rows})
    reading = Reading(columns=dict.fromkeys(["judge", *verdicts], "ignore"))
    load(study, {"x.jsonl": rows}, reading, rater_kind="gold")
    assert list_labels(study, "rater_kind", "choice") == [("gold", "a"), ("gold", "b")]


@pytest.mark.parametrize(
    "extra",
    [{"gold_label": "a"}, {"judge_output": "[[A]]"}, {"judge_temperature": 0}, {"topic": "x"}],
)
def test_a_judges_labels_beside_other_facts_are_read(study, extra):
    load(study, {"x.jsonl": [{"a": "x", "b": "y", "label": "a", "judge": "bot", **extra}]})
    assert list_labels(study, "rater_kind", "choice") == [("judge", "a")]


def test_votes_in_a_column_named_answer_are_labels(study):
    texts = {"question": "Why?", "story1": "It was late.", "story2": "It was cold."}
    rows = [texts | {"answer": vote} for vote in ("model_b", "tie")]
    load(study, {"x.csv": rows})
    assert [(row["a"], row["b"]) for row in exported(study, "pairs")] == [
        ("It was late.", "It was cold.")
    ]
    assert list_labels(study, "choice") == [("b",), ("tie",)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"old": "It is.", "new": "It was.", "answer": "tie"}, "--column choice=answer"),
        ({"text": "It is.", "annotator": "kim", "answer": "yes"}, "--column response=NAME"),
        ({"story1": "It is.", "story2": "天气很好", "answer": "2"}, "--column choice=answer"),
        ({"old": "It is.", "new": "It was.", "rater": "kim", "answer": "A"}, "choice=answer"),
        ({"model_a": "x", "model_b": "y", "output": "It is."}, "name two models"),
    ],
)
def test_a_column_that_is_not_the_response_is_refused_as_one(study, row, cause):
    with pytest.raises(Refusal, match=cause):
        load(study, {"x.csv": [{"prompt": "q", **row}]})


def test_answers_to_multiple_choice_questions_stay_responses(study):
    rows = [{"question": f"q{n}", "answer": answer} for n, answer in enumerate(["A", "B", "2"])]
    options = {f"option_{letter}": f"Text {letter}" for letter in "abc"}
    assert load(study, {"x.csv": [row | options for row in rows]}).items == 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"qid": n, "model": "m", "response": f"r{n}"} for n in range(2)], "no column holds the"),
        ([{"id": n // 2, "response": f"r{n}"} for n in range(4)], "no column holds the prompt"),
        ([{"prompt": "q", "response": "x"}, {"prompt": "", "response": "y"}], "Repeat the prompt"),
    ],
)
def test_responses_are_not_paired_across_questions(study, rows, cause):
    with pytest.raises(Refusal, match=cause):
        load(study, {"x.jsonl": rows}, pairing="all")


def test_responses_in_a_file_for_each_question_are_not_paired_across_files(study):
    files = {
        f"{n}.csv": [{"model": model, "response": f"{model} {n}"} for model in ("m1", "m2")]
        for n in range(2)
    }
    with pytest.raises(Refusal, match="no column holds the prompt"):
        load(study, files, pairing="all")


def test_the_baseline_is_found_under_a_former_name(study):
    rows = [{"prompt": "q", "model": f"m{n}", "response": f"r{n}"} for n in range(3)]
    load(study, {"x.csv": rows[:2]}, baseline="m0")
    save_named(study.language_models.get(name="m0"), {"name": "renamed"})
    assert load(study, {"x.csv": rows}, baseline="m0").items == 1


def test_a_row_of_scores_may_omit_its_last_empty_cell(study):
    files = {"p.csv": "pair,a,b\np,x,y\n", "l.csv": "pair,score_a,score_b,comment\np,1,2\n"}
    load(study, files)
    assert list_labels(study, "choice") == [("b",)]


def make_late_rows(early_cells, late_cells):
    """The last row is past the sample."""
    return [{"prompt": f"q{n}", **early_cells} for n in range(120)] + [
        {"prompt": "last", **early_cells, **late_cells}
    ]


@pytest.mark.parametrize("file_name", ["x.csv", "x.jsonl"])
def test_columns_that_are_empty_in_the_sample_are_mapped_by_their_first_value(study, file_name):
    rows = make_late_rows({"a": "x", "b": "y"}, {"preference": "b", "from": "kim@example.org"})
    load(study, {file_name: rows})
    assert list_labels(study, "choice") == [("b",)]
    item = study.items.get(prompt__text="last")
    assert (item.prompt.preference, item.metadata) == ("", {})


@pytest.mark.parametrize(
    ("early_cells", "late_cells", "cause"),
    [
        ({}, {"answer": "model_a"}, "--column choice=answer"),
        ({"a": "x", "b": "y", "label": "a", "judge": "bot"}, {"decision": "b"}, "answer key"),
    ],
)
def test_columns_that_are_empty_in_the_sample_are_validated(study, early_cells, late_cells, cause):
    with pytest.raises(Refusal, match=f"row 122.*{cause}"):
        load(study, {"x.csv": make_late_rows(early_cells, late_cells)})


def test_one_response_from_each_model_is_paired_without_a_prompt(study):
    rows = [{"model": f"m{n}", "response": f"Slogan {n}"} for n in range(3)]
    assert load(study, {"x.csv": rows}, pairing="all").items == 3


def test_only_submitted_argilla_responses_count(study):
    statuses = {"u1": "draft", "u2": "submitted", "u3": "discarded"}
    responses = [{"user_id": user, "value": "b", "status": statuses[user]} for user in statuses]
    record = {"id": "r", "fields": {"a": "x", "b": "y"}, "responses": {"best": responses}}
    load(study, {"x.jsonl": [record]})
    assert list_labels(study, "rater", "choice") == [("u2", "b")]


def test_an_argilla_rater_without_a_choice_leaves_no_metadata(study):
    responses = {"spans": [{"user_id": "u1", "value": [{"start": 0}]}]}
    record = {"id": "r", "fields": {"a": "x", "b": "y"}, "responses": responses}
    assert load(study, {"x.jsonl": [record]}).merged_rows == 0
    assert study.items.get().metadata == {}


@pytest.mark.parametrize(
    ("turn", "part"),
    [
        ({"content": "Wait.", "tool_calls": [TOOL_CALL]}, "'tool_calls'"),
        ({"content": None, "function_call": TOOL_CALL}, "'function_call'"),
        ({"content": "See.", "image_url": "cat.png"}, "'image_url'"),
        ({"content": "So.", "reasoning_content": "Hm."}, "'reasoning_content'"),
        ({"content": "So.", "additional_kwargs": {"calls": [TOOL_CALL]}}, "'additional_kwargs'"),
        ({"content": [{"type": "image", "text": "", "image": "cat.png"}]}, "type 'image'"),
        ({"content": [{"text": "Wait.", "functionCall": TOOL_CALL}]}, "'functionCall'"),
    ],
)
def test_no_part_of_a_turn_is_dropped(study, turn, part):
    prompt = [USER_TURN, {"role": "assistant", **turn}, USER_TURN]
    with pytest.raises(Refusal, match=f"{part}, and only text"):
        load(study, {"x.jsonl": [{"prompt": prompt, "response": "No."}]})


def test_a_turns_bookkeeping_is_no_obstacle(study):
    part = {"type": "text", "text": "Hi", "image": None}
    turn = {"role": "user", "content": [part], "tool_calls": [], "tokens": 3, "metadata": {"x": 1}}
    load(study, {"x.jsonl": [{"prompt": [turn], "response": "No."}]})
    assert exported(study, "pairs")[0]["prompt"] == "Hi"


def test_preference_data_keeps_a_system_prompt_that_its_sides_do_not_repeat(study):
    system = {"role": "system", "content": "Be brief."}
    sides = {
        side: [USER_TURN, {"role": "assistant", "content": side}] for side in ("chosen", "rejected")
    }
    load(study, {"x.jsonl": [{"prompt": [system, USER_TURN], **sides}]})
    assert study.items.get().prompt.turns == [system, USER_TURN]


def test_published_votes_under_the_name_answer(study):
    summary = load(study, {"qlora.csv": (real("as-published") / "qlora.csv").read_bytes()})
    assert (summary.items, summary.labels, study.raters.count()) == (112, 336, 56)


def test_published_votes_with_row_ids_and_shuffled_sides(study):
    files = {"tulu.xlsx": (real("as-published") / "tulu.xlsx").read_bytes()}
    answers = {f"{side}-is-{how}better": side for side in "ab" for how in ("", "slightly-")}
    summary = load(study, files, answers=answers, more_votes=True)
    assert (summary.items, summary.labels, study.raters.count()) == (996, 1150, 16)
    assert set(study.items.first().metadata) == {"instance_id", "instance_index"}
