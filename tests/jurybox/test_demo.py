from collections import defaultdict

from analysis.report import build_report
from annotation.progress import count_seats
from jurybox.demo.study import ensure_demo
from tests.support.annotators import text_of
from tests.support.factories import exported


def test_the_demo_is_rich_enough_to_explore_and_says_that_it_is_simulated(researcher, owner):
    study = ensure_demo(owner)
    assert ensure_demo(owner) == study
    items, labels = exported(study, "pairs"), exported(study)
    assert all(item["preference"] for item in items)
    assert len({item["a_model"] for item in items}) == 4
    cells = defaultdict(list)
    for row in build_report(study)["agreement"]:
        assert row["simulated"]
        if row["task"] and row["criterion"]:
            assert row["prompts"] >= 20 and row["n"] >= 50
            cells[row["task"], row["criterion"]].append(row["verdict"])
    assert len(cells) == 9
    assert len({verdict for verdicts in cells.values() for verdict in verdicts}) >= 4
    assert count_seats(study).open > 100
    assert all(row["simulated"] for row in labels)
    cell = "?judge=careful-judge"
    for page in (
        "",
        "annotators/",
        "judges/",
        "data/export/",
        "improve/",
        "results/",
        f"results/agreement/cell/{cell}",
        f"results/disagreements/{cell}",
    ):
        assert "has simulated raters" in text_of(researcher.get(f"/studies/demo/{page}"))
