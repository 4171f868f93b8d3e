"""The check, the test for drift, and the card."""

import json
import random

import pytest

from analysis.report import build_report
from improving import cards, drift
from judging.judges import latest_judges
from judging.worker import work_on_run
from studies import editing
from studies.errors import Refusal
from tests.improving.test_tuning import run, tuned
from tests.support.factories import make_study, noisy_labels, pairs, write
from tests.support.model_server import completion
from tests.support.taste import colour_pairs, outputs, player, study_with_taste


def test_check_passes_only_when_the_lower_bound_reaches_the_bar(site):
    rows = pairs(120)
    site.run(
        "import",
        "s",
        write(site.folder / "pairs.jsonl", rows),
        write(site.folder / "labels.csv", noisy_labels(rows)),
    )
    kappa = site.report("s")["agreement"][0]["cohen_kappa"]
    bars = {kappa["low"] - 0.001: 0, kappa["low"] + 0.001: 4, kappa["high"] + 0.001: 3}
    assert {
        bar: site.attempt("check", "s", "--judge", "bot", "--min-kappa", bar).returncode
        for bar in bars
    } == bars
    assert "no judge called 'bto'" in site.refusal("check", "s", "--judge", "bto", "--min-kappa", 0)


def test_check_fails_on_too_little_data_however_low_the_bar(api, owner):
    make_study(pairs(5), noisy_labels(pairs(5)), owner=owner)
    found = api.get("/api/v1/studies/study/check/?judge=bot&min_kappa=-1").json()
    assert (found["passed"], found["outcome"]) == (False, "too little data")


def noisy(skill):
    """Every call is a fresh throw, as at a temperature above zero."""
    rng = random.Random(skill)
    return lambda request: player(False, rng.random(), skill)(request)


@pytest.mark.parametrize(("later", "drifted"), [(0.81, False), (0.0, True)])
def test_drift_is_told_from_repeat_noise_and_changes_no_figure(
    transactional_db, provider, later, drifted
):
    provider.answer = noisy(0.8)
    study, judge = study_with_taste(outputs(150), provider.url)
    work_on_run(drift.runs.start_runs(study, [judge], 1, attended=True)[0].pk)
    before, provider.answer = build_report(study), noisy(later)
    recheck = drift.start_recheck(judge, concurrency=1, attended=True)
    work_on_run(recheck.pk)
    (row,) = drift.drift(recheck)
    assert row["drifted"] is drifted and row["n"] == 150 and row["changed"]["value"] > 0.1
    assert build_report(study) == before and len(provider.requests) == 450
    assert (
        drift.start_recheck(judge, sample=5).scope["first_repeat"]
        == recheck.scope["first_repeat"] + 2
    )


@pytest.mark.parametrize(
    "later", [player(False, 1, 0), lambda request: completion("I cannot help.")]
)
def test_drift_shows_without_any_human_label(transactional_db, provider, later):
    provider.answer = player(False, 0, 0)
    study, judge = study_with_taste(colour_pairs(40), provider.url)
    study.labels.all().delete()
    run(judge)
    provider.answer = later
    work_on_run((recheck := drift.start_recheck(judge, attended=True)).pk)
    (row,) = drift.drift(recheck)
    assert row["drifted"] and row["noise"]["value"] == 0 and row["agreement"] is None


def test_a_card_makes_the_very_same_requests_in_another_study(transactional_db, provider):
    provider.answer, rows = player(learns=True), colour_pairs(130)
    study, judge = study_with_taste(rows, provider.url, temperature=0.3, max_tokens=99)
    editing.save_study(study, {"instructions": "Mind the {{ colours }}."})
    judge.study = study
    done = tuned(judge)
    (winner,) = latest_judges(study)
    card = cards.read_card(b"".join(cards.card_file(winner).chunks))
    assert any("is better than" in line for line in card["evidence"]["for"])
    assert "Mind the {{ colours }}." in card["requests"][0][
        "prompt"
    ] and provider.url not in json.dumps(card)
    run(winner)
    sent = {json.dumps(request) for request in provider.requests}
    provider.requests.clear()

    other = make_study(rows, slug="other")
    editing.save_study(other, {"instructions": "Something else."})
    copy, notes = cards.import_card(other, card, "local", "copy")
    run(copy)
    assert notes == ["Added the criterion 'overall'."]
    assert len(provider.requests) == 260 and {json.dumps(one) for one in provider.requests} <= sent
    assert other.labels.filter(purpose=0).count() == 2 * len(done.splits["test"])


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (b"\xff", "JSON in UTF-8"),
        (b"[]", "not a judge card"),
        (b'{"format": "jurybox judge card", "version": 2}', "newer"),
        (b'{"format": "jurybox judge card", "version": 1}', "judge: This field is required"),
        (
            b'{"format": "jurybox judge card", "version": 1, "judge": {"name": "j", "model": "m"}, "criteria": [{"name": "c", "question": "?"}]}',
            "connection",
        ),
        (b" " * (cards.MAX_BYTES + 1), "at most"),
    ],
    ids=range(6),
)
def test_a_bad_card_is_refused_whole(db, written, cause):
    study = make_study(pairs(1))
    with pytest.raises(Refusal, match=cause):
        cards.import_card(study, cards.read_card(written), "nowhere")
    assert not study.criteria.exists()
