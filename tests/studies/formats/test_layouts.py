"""Other tools' files, each as its own documentation describes it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.errors import Refusal
from studies.formats.layouts import LAYOUTS
from studies.formats.rows import BadInput, Reading
from tests.support.factories import exported, load, make_study

pytestmark = pytest.mark.django_db


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def imported(files, reading=None, **options):
    study = make_study()
    summary = load(study, files, reading, **options)
    again = load(study, files, reading, **options)
    assert (again.items, again.labels) == (0, 0)
    return study, summary


def winners(study):
    """Each label as its rater and the text that it chose, or the choice if it chose none."""
    texts = {row["pair"]: row for row in exported(study, "pairs")}
    return [
        (row["rater"], texts[row["pair"]].get(row["choice"], row["choice"]))
        for row in exported(study)
    ]


MT_BENCH = {
    "question_id": 81,
    "model_a": "y",
    "model_b": "x",
    "winner": "model_a",
    "judge": "expert_0",
    "turn": 1,
    "conversation_a": chat("Hi", "Y1", "More", "Y2"),
    "conversation_b": chat("Hi", "X1", "More", "X2"),
}
ARENA = MT_BENCH | {
    "question_id": "q1",
    "judge": "arena_user_1",
    "turn": 2,
    "winner": "tie (bothbad)",
}
ALPACA = {
    "instruction": "2+2?",
    "output_1": "5",
    "generator_1": "x",
    "output_2": "4",
    "generator_2": "y",
}
RESULT = {"type": "pairwise", "from_name": "best", "value": {"selected": "left"}}
LABEL_STUDIO = {
    "id": 1,
    "data": {"prompt": "2+2?", "answer1": "4", "answer2": "5"},
    "annotations": [
        {"completed_by": 7, "lead_time": 3.2, "result": [RESULT]},
        {"completed_by": 8, "was_cancelled": True, "result": [RESULT]},
        {"completed_by": 9, "result": []},
    ],
}
ARGILLA = {
    "id": "r1",
    "fields": {"prompt": "2+2?", "a": "4", "b": "5"},
    "responses": {"best": [{"value": "a", "user_id": "u1"}]},
}
TRL = {"prompt": "2+2?", "chosen": "4", "rejected": "5"}


def test_mt_bench_keeps_a_swapped_pair_as_one_and_judges_the_right_turn():
    sides = {
        f"{key}_{a}": MT_BENCH[f"{key}_{b}"]
        for key in ("model", "conversation")
        for a, b in ("ab", "ba")
    }
    rows = [MT_BENCH, MT_BENCH | sides | {"judge": "expert_1"}, MT_BENCH | {"turn": 2}]
    study, summary = imported({"human.jsonl": rows})
    assert summary.items == 2
    assert winners(study) == [("expert_0", "Y1"), ("expert_1", "X1"), ("expert_0", "Y2")]
    assert exported(study, "pairs")[1]["b_history"] == chat("", "Y1", "More")[1:]


def test_fastchats_second_game_is_not_mapped_back_twice():
    game = {
        "question_id": 81,
        "model_1": "x",
        "model_2": "y",
        "judge": ["gpt-4", "pair-v2"],
        "turn": 1,
    }
    files = {
        "gpt-4_pair.jsonl": [game | {"g1_winner": "model_1", "g2_winner": "model_1"}],
        "question.jsonl": [{"question_id": 81, "category": "writing", "turns": ["Hi"]}],
        **{
            f"{m}.jsonl": [{"question_id": 81, "model_id": m, "choices": [{"turns": [m * 2]}]}]
            for m in "xy"
        },
    }
    study, _ = imported(files)
    assert winners(study) == [("gpt-4", "xx")] * 2
    assert [row["shown_first"] for row in exported(study)] == ["a", "b"]


def test_arena_in_its_three_spellings():
    parts = [
        turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in chat("Q", "A")
    ]
    later = {"id": "q2", "model_a": "x", "model_b": "y", "winner": "both_bad"}
    one_hot = {
        "id": 3,
        "model_a": "x",
        "model_b": "y",
        "winner_model_a": 0,
        "winner_model_b": 1,
        "winner_tie": 0,
    }
    texts = {"prompt": '["Q"]', "response_a": '["no"]', "response_b": '["yes"]'}
    files = {
        "33k.json": [ARENA],
        "140k.jsonl": [later | {"conversation_a": parts, "conversation_b": parts}],
        "55k.csv": [one_hot | texts],
    }
    assert winners(imported(files)[0]) == [
        ("arena_user_1", "both_bad"),
        ("", "both_bad"),
        ("", "yes"),
    ]


def test_alpaca_eval_preferences():
    rows = [
        ALPACA | {"annotator": f"j{n}", "preference": p}
        for n, p in enumerate([1, 1.97, 1.5, 0, None])
    ]
    study, _ = imported({"annotations.json": rows})
    assert [text for _, text in winners(study)] == ["5", "4", "tie", "tie", "invalid"]


def test_alpaca_eval_outputs_are_joined_on_the_instruction():
    files = {f"{m}.json": [{"instruction": "2+2?", "output": m * 2, "generator": m}] for m in "xyz"}
    assert imported(files)[1].items == 3


def test_a_later_models_outputs_join_the_data_set_that_only_the_first_file_named():
    def outputs(model, **more):
        return {"o.json": [{"instruction": "2+2?", "output": model, "generator": model, **more}]}

    study, _ = imported(outputs("x", dataset="koala"))
    assert [load(study, outputs(model)).items for model in "yzz"] == [1, 2, 0]
    assert [task.name for task in study.tasks.all()] == ["koala"]
    load(study, outputs("x", dataset="vicuna"))
    assert load(study, outputs("w")).items == 0  # either task could be meant


def test_label_studio_asks_which_text_was_on_the_left():
    with pytest.raises(Refusal, match="on the left"):
        load(make_study(slug="other"), {"export.json": [LABEL_STUDIO]})
    study, _ = imported(
        {"export.json": [LABEL_STUDIO]}, Reading(columns={"answer2": "a", "answer1": "b"})
    )
    assert winners(study) == [("user-7", "5")]
    assert not study.criteria.get(name="best").ties


def test_argilla_nested_and_flattened():
    flat = {"id": "r2", "prompt": "1+1?", "a": "3", "b": "2", "best.responses": ["b", "a"]}
    flat |= {"best.responses.users": ["u1", "u2"], "best.responses.status": ["submitted", "draft"]}
    study, _ = imported({"nested.json": [ARGILLA], "flat.json": [flat]})
    assert winners(study) == [("u1", "4"), ("u1", "2")]
    assert study.criteria.get().name == "best"


def test_trl_standard_conversational_and_implicit():
    rows = [
        TRL,
        {"prompt": chat("Q"), "chosen": chat("", "good")[1:], "rejected": chat("", "bad")[1:]},
        {"chosen": "The sky is blue", "rejected": "The sky is black"},
    ]
    study, _ = imported({"dpo.jsonl": rows})
    assert [text for _, text in winners(study)] == ["4", "good", " blue"]
    assert [row["prompt"] for row in exported(study, "pairs")] == ["2+2?", "Q", "The sky is"]


def test_a_crowd_sheet_keeps_worker_ids_private_and_leaves_rejected_work_out():
    row = {"WorkerId": "W1", "AssignmentStatus": "Approved", "Input.sum1": "x", "Input.sum2": "y"}
    row |= {"Answer.best": "B", "Answer.worst": "A"}
    study, _ = imported(
        {"batch.csv": [row, row | {"WorkerId": "W2", "AssignmentStatus": "Rejected"}]}
    )
    assert [text for _, text in winners(study)] == ["y"]
    assert "W1" not in json.dumps(exported(study) + exported(study, "pairs"))
    assert exported(study, identities=True)[0]["worker"] == "W1"


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["role", "content", "result", "value", "type", "best"]), inner
        )
    ),
)


@pytest.mark.parametrize(
    "row", [MT_BENCH, ARENA, ALPACA | {"preference": 1}, LABEL_STUDIO, ARGILLA, TRL]
)
@given(data=st.data())
def test_a_damaged_row_is_refused_and_never_crashes(row, data):
    layout = next(one for one in LAYOUTS.values() if one.recognises(row))()
    damaged = row | {data.draw(st.sampled_from(list(row))): data.draw(JUNK)}
    try:
        assert all(isinstance(converted, dict) for converted in layout.rows(damaged))
    except BadInput as problem:
        assert problem.cause
