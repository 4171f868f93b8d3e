import tomllib

import pytest

from annotation.invitations import invite
from judging.connections import connect
from judging.judges import JudgeSpec, add_judge
from studies import editing
from studies.errors import Refusal
from tests.support.factories import exported, exported_bytes, label, load, make_study, pairs

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return make_study(pairs(4, tasks=2), [label("p0", "x", "tie")])


@pytest.mark.parametrize("change", [{"question": "Which is worse?"}, {"ties": False}])
def test_labels_stay_with_the_question_that_they_answered(study, change):
    before, old = exported(study), study.criteria.get()
    new = editing.save_criterion(study, old, change)
    assert (new.name, new.labels.count()) == ("overall@2", 0)
    assert study.criteria.get(retired=True).question == old.question
    assert exported(study) == before


def test_a_correction_keeps_the_labels_but_cannot_change_the_choices(study):
    old = study.criteria.get()
    assert (
        editing.save_criterion(study, old, {"question": "Better?"}, same_meaning=True).pk == old.pk
    )
    assert editing.save_criterion(study, old, {"ties": False}, same_meaning=True).pk != old.pk


def test_a_criterion_for_one_task_gives_seats_to_that_task_alone(study):
    invite(study, 2)
    editing.save_criterion(study, study.criteria.get(), {"tasks": [study.tasks.first()]})
    assert set(study.seats.values_list("item__key", flat=True)) == {"p0", "p2"}


def test_a_rename_makes_no_conflict_with_the_original_file_or_a_new_export(study):
    editing.save_named(study.tasks.first(), {"name": "renamed"})
    editing.save_named(study.language_models.first(), {"name": "new-name"})
    files = {"old.jsonl": pairs(4, tasks=2), "new.csv": exported_bytes(study, "pairs", "csv")}
    assert load(study, files).items == 0


@pytest.mark.parametrize("points", [["1"], ["1", "3"], ["2", "1"], ["low", "high"]])
def test_a_scale_is_whole_numbers_in_order(study, points):
    with pytest.raises(Refusal):
        editing.save_criterion(
            study, None, {"name": "q", "question": "?", "kind": "score", "categories": points}
        )


def test_the_set_up_file_rebuilds_the_set_up(study):
    editing.save_study(study, {"instructions": 'Read """both""".\n\n  Then \\ choose.'})
    editing.save_named(study.language_models.first(), {"family": "f", "scores": {"MMLU 5.0": 70.5}})
    editing.save_criterion(
        study, study.criteria.get(), {"question": "New?", "tasks": [study.tasks.last()]}
    )
    add_judge(
        study,
        "j",
        JudgeSpec(connect("local", "openai", "http://127.0.0.1:9/v1"), "m", max_tokens=9),
    )
    invite(study, 2)
    written = exported_bytes(study, "setup", "")
    copy = make_study(slug="copy")
    for _ in range(2):
        load(copy, {"study.toml": written, "pairs.jsonl": pairs(4, tasks=2)})
        assert tomllib.loads(exported_bytes(copy, "setup", "").decode()) == tomllib.loads(
            written.decode()
        )
    assert copy.seats.count() == 4


def test_a_misspelt_key_in_the_set_up_file_changes_nothing(study):
    with pytest.raises(Refusal, match="criteria: 1: tie: Unknown"):
        load(
            study, {"s.toml": 'name = "New"\n[[criteria]]\nname = "x"\nquestion = "?"\ntie = false'}
        )
    study.refresh_from_db()
    assert study.name == "study"


def test_stop_asking_keeps_an_unlabelled_criterion_until_it_is_deleted(study, researcher):
    criterion = editing.save_criterion(study, None, {"name": "style", "question": "Nicer?"})

    def press(button, pk=criterion.pk):
        return researcher.post("/studies/study/settings/criteria/", {button: pk}, follow=True).text

    assert "style is no longer asked. It is kept" in press("remove")
    assert "style is asked again" in press("restore")
    assert study.criteria.get(name="style", retired=False).question == "Nicer?"
    press("remove")
    assert "Deleted style" in press("delete")
    labelled = study.criteria.get()
    press("remove", labelled.pk)
    assert "overall has labels, so it cannot be deleted" in press("delete", labelled.pk)
