import pytest
from django.core.cache import cache

from analysis import context
from analysis.report import build_report
from annotation import exclusion
from annotation.known_answers import set_purpose
from studies import editing
from studies.labels import NewLabel, put_labels
from studies.sampling import draw_sample
from tests.support.factories import label, load, make_study, noisy_labels, pairs

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def study():
    rows = pairs(40)
    return make_study(
        rows,
        [one for one in noisy_labels(rows) if one["rater"] == "bot" or int(one["pair"][1:]) < 30],
    )


def change_a_label(study):
    old = study.labels.first()
    put_labels(
        study.pk, [NewLabel(old.item_id, old.criterion_id, old.rater_id, (old.choice + 1) % 3)]
    )


CHANGES = {
    "a new label": lambda study: load(study, {"l.csv": [label("p0", "newcomer", "b")]}),
    "a changed label": change_a_label,
    "a deleted label": lambda study: study.labels.first().delete(),
    "an exclusion": lambda study: exclusion.exclude([study.raters.first()]),
    "a check item": lambda study: set_purpose(study.items.last(), "check", {"overall": "a"}),
    "a sample": lambda study: draw_sample(study, 20, seed=1),
    "a new name": lambda study: editing.save_named(study.tasks.get(), {"name": "other"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_figure_outlives(study, change):
    before = build_report(study)
    CHANGES[change](study)
    after = build_report(study)
    cache.clear()
    assert before != after == build_report(study)


def test_with_nothing_changed_no_label_is_read_again(study, monkeypatch):
    first = build_report(study)
    monkeypatch.delattr(context, "load")
    assert build_report(study) == first
