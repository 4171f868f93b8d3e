from tests.support.factories import label, load, make_study, pairs


def test_applying_a_setup_file_names_each_criterion_that_it_retires_or_deletes(db):
    study = make_study(pairs(1), [label("p0", "person", "a")], simulated=True)
    study.criteria.create(name="unused", question="Which is shorter?")
    study.criteria.create(name="stopped", question="Which is kinder?", retired=True)
    setup = '[[criteria]]\nname = "style"\nquestion = "Which reads better?"\n'
    assert load(study, {"study.toml": setup}).inferred[1:] == [
        "The criterion 'overall' is no longer asked, and keeps its labels.",
        "The criterion 'unused' had no labels, and is deleted.",
    ]
    assert study.criteria.get(name="stopped").retired
