"""Importing a new generator's responses leaves the older generators' corrected rates alone."""

import pytest

from analysis.report import build_report
from tests.analysis.test_evidence import get_answer, make_grades, make_responses
from tests.support.factories import label, load, make_study, pairs

pytestmark = pytest.mark.django_db


def get_corrected_rows(study):
    return {row["generator"]: row for row in build_report(study, parts=["corrected"])["corrected"]}


def import_graded_responses(study, model, labelled_indexes, count=100, start=0, **options):
    indexes = range(start, start + count)
    labels = make_grades(model, "bot", indexes, lambda n: n % 10 < 7, "judge")
    labels += make_grades(model, "ann", labelled_indexes, lambda n: n % 10 < 6)
    files = {"items.jsonl": make_responses(model, count, start), "labels.csv": labels}
    load(study, files, **options)


def test_an_unlabelled_generator_does_not_erase_an_older_rate():
    study = make_study()
    import_graded_responses(study, "v1", range(0, 100, 3), random_sample=True)
    before = get_corrected_rows(study)["v1"]
    import_graded_responses(study, "v2", ())
    after = get_corrected_rows(study)
    assert before["corrected"]["low"] is not None and after["v1"] == before
    assert after["v2"]["corrected"]["value"] is None and after["v2"]["judge_rate"]["value"] == 0.7
    assert "Top up the random sample to correct v2." in get_answer(build_report(study), "corrected")


def test_a_fully_labelled_generator_keeps_peoples_rate():
    study = make_study()
    import_graded_responses(study, "v1", range(100))
    import_graded_responses(study, "v2", ())
    assert get_corrected_rows(study)["v1"]["corrected"]["value"] == pytest.approx(0.6)


def test_an_unlabelled_generator_does_not_dilute_inclusion_probabilities():
    rates = []
    for slug, unlabelled_count in (("without", 0), ("with", 300)):
        study = make_study(slug=slug)
        import_graded_responses(study, "v1", range(0, 100, 5), random_sample=True)
        if unlabelled_count:
            import_graded_responses(study, "v2", (), unlabelled_count)
        import_graded_responses(study, "v1", range(100, 200, 3), start=100, random_sample=True)
        rates.append(get_corrected_rows(study)["v1"]["corrected"])
    assert rates[0] == rates[1] and rates[0]["value"] is not None


@pytest.mark.parametrize("new_label_count", [0, 1])
def test_pairs_against_a_new_generator_do_not_change_an_older_rate(new_label_count):
    labels = [label(f"p{n}", "bot", "ab"[n % 10 >= 7], "judge") for n in range(100)]
    labels += [label(f"p{n}", "ann", "ab"[n % 10 >= 6]) for n in range(0, 100, 3)]
    study = make_study(pairs(100), labels, random_sample=True)
    before = get_corrected_rows(study)
    items = [
        item | {"pair": f"new{n}", "b": f"Newer answer {n}.", "b_model": "newer"}
        for n, item in enumerate(pairs(100))
    ]
    labels = [label(item["pair"], "bot", "b", "judge") for item in items]
    labels += [label(f"new{n}", "ann", "b") for n in range(new_label_count)]
    load(study, {"new.jsonl": items, "new.csv": labels}, random_sample=True)
    after = get_corrected_rows(study)
    assert after.pop("newer")["corrected"]["value"] is None
    assert after == before and before["hidden-alpha"]["corrected"]["low"] is not None
