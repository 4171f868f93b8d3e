"""Which versions of a judge count in results and in the queue of disputed items."""

import pytest

from analysis.loading import Selection
from analysis.report import build_report
from improving import gate, rulings
from judging.judges import JudgeSpec, add_judge, adopt
from studies.labels import NewLabel, record_labels
from studies.models import Choice
from tests.support.factories import label, make_study, pairs

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return make_study(pairs(20), [label(f"p{n}", "ann", "ab"[n % 2]) for n in range(20)])


def add_version(study, rule, wrong_count, candidate=False):
    """Add a version of the judge `j` that opposes people on the first `wrong_count` pairs."""
    judge = add_judge(study, "j", JudgeSpec(rule=rule), candidate)
    criterion, items = study.criteria.get(), dict(study.items.values_list("key", "id"))
    choices = [(Choice.A, Choice.B)[(n + (n < wrong_count)) % 2].value for n in range(20)]
    record_labels(
        study.pk,
        [NewLabel(items[f"p{n}"], criterion.pk, judge.rater_id, choices[n]) for n in range(20)],
    )
    return judge


def get_reported_judges(study):
    report = build_report(study)
    rows = [row for rows in report.values() if isinstance(rows, list) for row in rows]
    return {row.get(key) for row in rows for key in ("judge", "other")} - {None}


def test_a_candidate_is_a_judge_only_once_adopted(study):
    add_version(study, "exact", 4)
    candidate = add_version(study, "contains", 0, candidate=True)
    candidate.runs.create(concurrency=1, state="done", for_tuning=True)
    assert get_reported_judges(study) == {"j"}
    assert gate.check(study, "j@2", 0.5, Selection()).passed
    assert get_reported_judges(study) == {"j"}
    adopt(candidate)
    assert get_reported_judges(study) == {"j", "j@2"}


def test_a_candidate_that_a_user_runs_by_name_is_reported(study):
    add_version(study, "exact", 4)
    candidate = add_version(study, "contains", 0, candidate=True)
    assert get_reported_judges(study) == {"j"}
    candidate.runs.create(concurrency=1, state="done")
    assert get_reported_judges(study) == {"j", "j@2"}


def test_only_the_version_in_use_counts_in_every_judge_opposes_them(study):
    add_version(study, "exact", 0)
    add_version(study, "contains", 2)
    add_version(study, "exact", 0, candidate=True)
    disputed = {item.pair: item.why for item in rulings.queue(study)}
    assert disputed == dict.fromkeys(("p0", "p1"), rulings.OPPOSED)
