"""Importing a known item again with new metadata or a new purpose."""

import pytest

from analysis.caching import Figures
from annotation.invitations import invite
from judging.judges import JudgeSpec, add_judge
from judging.runs import start_runs
from studies import editing, slices
from studies.errors import Refusal
from studies.models import Label
from tests.support.factories import label, load, make_study, pairs

ROWS = [row | {"source": "web", "year": 2020} for row in pairs(3)]


@pytest.fixture
def study(db):
    return make_study(ROWS, [label("p2", "kim", "a")])


def get_metadata(study, key="p0"):
    return study.items.get(key=key).metadata


def test_new_metadata_replaces_its_keys_and_keeps_the_others(study):
    summary = load(study, {"x.jsonl": [pairs(1)[0] | {"source": "book", "tags": ["x"]}, ROWS[1]]})
    assert get_metadata(study) == {"source": "book", "year": 2020, "tags": ["x"]}
    assert (summary.known_items, summary.updated_items) == (2, 1)
    assert "Updated with new metadata or a new purpose: 1 item." in str(summary)


def test_the_same_metadata_as_csv_text_changes_nothing(study):
    assert load(study, {"x.csv": ROWS}).updated_items == 0
    assert get_metadata(study)["year"] == 2020 and not study.edits.exists()


def test_a_dry_run_counts_an_update_and_does_not_apply_it(study):
    assert load(study, {"x.csv": [ROWS[0] | {"source": "book"}]}, dry_run=True).updated_items == 1
    assert get_metadata(study)["source"] == "web"


def test_cached_figures_do_not_outlive_an_update(study):
    def get_cached_source():
        with Figures(study) as figures:
            return figures.get("source", lambda: get_metadata(study)["source"])

    assert get_cached_source() == "web"
    load(study, {"x.csv": [ROWS[0] | {"source": "book"}]})
    assert get_cached_source() == "book"


def test_stored_items_change_only_in_the_last_slice(study, monkeypatch):
    begin_last_slice, snapshots = slices.begin_last_slice, []

    def record_then_begin():
        snapshots.append(study.items.values_list("metadata__source", "purpose").get(key="p0"))
        begin_last_slice()

    monkeypatch.setattr(slices, "begin_last_slice", record_then_begin)
    load(study, {"x.csv": [ROWS[0] | {"source": "book", "item_purpose": "check"}]})
    assert snapshots == [("web", "study")]
    assert study.items.values_list("metadata__source", "purpose").get(key="p0") == ("book", "check")


def test_seats_follow_a_new_purpose(transactional_db):
    study = make_study(ROWS)
    invite(study, per_item=1)

    def list_seated():
        return sorted(study.seats.values_list("item__key", flat=True))

    key = [label("p0", "key", "a", "gold")]
    load(study, {"x.csv": [ROWS[0] | {"item_purpose": "practice"}], "key.csv": key})
    assert list_seated() == ["p1", "p2"]
    load(study, {"x.csv": [ROWS[0] | {"item_purpose": ""}]})
    assert list_seated() == ["p1", "p2"]
    load(study, {"x.csv": [ROWS[0] | {"item_purpose": "study"}]})
    assert list_seated() == ["p0", "p1", "p2"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ([(2, "check")], r"row 2, column item_purpose: people have labelled 'p2'"),
        ([(0, "probe")], "become a probe"),
        ([(0, "check"), (0, "practice")], "the same item_purpose"),
    ],
)
def test_a_purpose_that_would_be_wrong_is_refused(study, changes, cause):
    rows = [ROWS[index] | {"item_purpose": purpose, "source": "x"} for index, purpose in changes]
    with pytest.raises(Refusal, match=cause):
        load(study, {"x.csv": rows})
    assert set(study.items.values_list("purpose", "metadata__source")) == {("study", "web")}
    assert Label.objects.counted(study).count() == 1


def test_pairs_follow_their_responses_new_metadata(db):
    study = make_study()
    rows = [{"prompt": "q", "response": f"r{n}", "model": f"m{n}", "run": 1} for n in range(3)]
    load(study, {"x.jsonl": rows[:2]}, pairing="all")
    summary = load(study, {"x.jsonl": [rows[0] | {"run": 2}, rows[2]]}, pairing="all")
    assert (summary.items, summary.updated_items) == (2, 1)
    for item in study.items.all():
        a_run, b_run = (2 if response.text == "r0" else 1 for response in item.responses)
        assert item.metadata == ({"run": 1} if a_run == b_run else {"a_run": a_run, "b_run": b_run})
        assert item.a.metadata == {"run": a_run}


def test_a_purpose_on_a_response_to_pair_is_refused(db):
    with pytest.raises(Refusal, match="cannot be a check item"):
        make_study([{"prompt": "q", "response": "r", "item_purpose": "check"}], pairing="all")


def test_a_task_and_a_model_renamed_twice_import_under_every_name(study):
    task, model = study.tasks.get(), study.language_models.get(name="hidden-alpha")
    for name in ("second", "third"):
        editing.save_named(task, {"name": name})
        editing.save_named(model, {"name": name})
    summary = load(
        study, {"x.csv": [row | {"task": "second", "a_model": "second"} for row in ROWS]}
    )
    assert (summary.known_items, summary.items, summary.tasks, summary.models) == (3, 0, 0, 0)
    assert study.tasks.named("second").get().all_names == ["task0", "second", "third"]
    assert not study.tasks.named("Second").exists()


def test_a_following_judge_labels_an_item_that_joins_the_study_items(transactional_db):
    study = make_study([ROWS[0] | {"item_purpose": "practice"}, ROWS[1]])
    judge = add_judge(study, "longer", JudgeSpec(rule="longer"))
    start_runs(study, [judge], follow=True)
    assert set(judge.rater.labels.values_list("item__key", flat=True)) == {"p1"}
    load(study, {"x.csv": [ROWS[0] | {"item_purpose": "study"}]})
    assert set(judge.rater.labels.values_list("item__key", flat=True)) == {"p0", "p1"}
