import pytest
from typer.testing import CliRunner

from analysis.report import build_report
from analysis.stats.conventions import Conventions
from improving import rulings
from jurybox.cli import app
from studies import audit
from studies.errors import Refusal
from tests.support.annotators import hidden_fields, text_of
from tests.support.factories import (
    exported,
    exported_bytes,
    label,
    load,
    make_study,
    noisy_labels,
    pairs,
)


@pytest.fixture
def study(owner):
    votes = {"p0": "aaa", "p1": "aab", "p2": "aaa", "p3": "aaa", "p4": "ab"}
    judges = {"p0": "aa", "p1": "aa", "p2": "bb", "p3": "ab", "p4": "aa"}
    labels = [
        label(key, f"{kind}{n}", said, kind)
        for kind, by in (("human", votes), ("judge", judges))
        for key in by
        for n, said in enumerate(by[key])
    ]
    return make_study(pairs(6), labels, owner=owner)


def test_the_queue_holds_splits_and_what_every_judge_opposes(study):
    assert [(one.pair, one.why) for one in rulings.queue(study)] == [
        ("p2", rulings.OPPOSED),
        ("p4", rulings.SPLIT),
        ("p1", rulings.SPLIT),
    ]


def test_a_ruling_leaves_the_votes_and_counts_only_on_request(study, researcher):
    before, votes = build_report(study), exported(study)
    assert "every judge opposes" in text_of(researcher.get("/studies/study/improve/adjudicate/"))
    for choice in ("a", "b"):
        sent = {"pair": "p2", "criterion": "overall", "choice": choice, "reason": "A is untrue."}
        page = researcher.post("/studies/study/improve/adjudicate/", sent, follow=True)
    assert "A is untrue." in text_of(page) and "p2" not in [
        one.pair for one in rulings.queue(study)
    ]
    assert build_report(study) == before and exported(study) == votes
    (ruling,) = [row for row in exported(study, everything=True) if row["purpose"] == "adjudicated"]
    assert (ruling["choice"], ruling["comment"], ruling["rater_kind"]) == (
        "b",
        "A is untrue.",
        "gold",
    )
    percent = [
        report["agreement"][0]["percent"]["value"]
        for report in (before, build_report(study, Conventions(reference="adjudicated")))
    ]
    assert percent[1] - percent[0] == pytest.approx(1 / 5)


@pytest.mark.parametrize(
    ("pair", "choice", "reason", "cause"),
    [
        ("p9", "a", "Why.", "no item"),
        ("p5", "a", "Why.", "Nobody has voted"),
        ("p1", "c", "Why.", "choices"),
        ("p1", "a", " ", "needs a reason"),
    ],
)
def test_a_bad_ruling_is_refused(study, pair, choice, reason, cause):
    with pytest.raises(Refusal, match=cause):
        rulings.rule(study, "expert", pair, "", choice, reason)


def test_rulings_never_enter_a_corrected_rate(db):
    rows = pairs(80)
    labels = [
        one for one in noisy_labels(rows) if one["rater"] == "bot" or int(one["pair"][1:]) % 2
    ]
    study = make_study(rows, labels, random_sample=True)
    before = build_report(study)["corrected"]
    assert before[0]["corrected"]["low"] is not None
    for one in rulings.queue(study):
        rulings.rule(study, "expert", one.pair, "", "a", "Because.")
    assert build_report(study, Conventions(reference="adjudicated"))["corrected"] == before


PAGE, API = "/studies/study/improve/adjudicate/", "/api/v1/studies/study/rulings/"


def list_current(study):
    return [(ruling.choice_name, ruling.rater.name) for ruling in rulings.rulings(study)]


def list_history(study):
    fields = ("choice", "rater_name", "reason", "outcome", "ended_by")
    return list(rulings.list_former_rulings(study).values_list(*fields))


def test_the_page_does_not_replace_a_ruling_that_it_has_not_shown(study, researcher):
    form = hidden_fields(text_of(researcher.get(PAGE))) | {"choice": "b", "reason": "Mine."}
    rulings.rule(study, "first", "p2", "", "a", "Theirs.")
    for action in ({"withdraw": ""}, {}):
        page = text_of(researcher.post(PAGE, form | action))
        assert list_current(study) == [("a", "ruling by first")]
        assert "Nothing was changed" in page and "Theirs." in page and ">Mine.</textarea>" in page
    assert hidden_fields(page)["pair"] == "p2"
    page = text_of(researcher.post(PAGE, form | hidden_fields(page), follow=True))
    assert list_current(study) == [("b", "ruling by admin")]
    assert list_history(study) == [("a", "ruling by first", "Theirs.", "replaced", "admin")]
    assert "The ruling by first (a) is in the history." in page and "Theirs." in page


def test_the_page_corrects_and_withdraws_a_ruling(study, researcher):
    queue, report = rulings.queue(study), build_report(study, Conventions(reference="adjudicated"))
    rulings.rule(study, "first", "p2", "", "b", "Mistaken.")
    link = f"{PAGE}?pair=p2&criterion=overall"
    assert "?pair=p2&amp;criterion=overall" in text_of(researcher.get(PAGE))
    for action in ({"choice": "tie", "reason": "Corrected."}, {"withdraw": ""}):
        form = hidden_fields(text_of(researcher.get(link)))
        assert researcher.post(link, form | action).url == PAGE
    assert list_current(study) == []
    assert [row[2:4] for row in list_history(study)] == [
        ("Corrected.", "withdrawn"),
        ("Mistaken.", "replaced"),
    ]
    assert rulings.queue(study) == queue
    assert build_report(study, Conventions(reference="adjudicated")) == report
    actions = [entry.action for entry in audit.entries(study)]
    assert actions == ["withdrew a ruling", "replaced a ruling"]


def test_the_api_reports_a_replaced_ruling_and_withdraws_one(study, api):
    rulings.rule(study, "first", "p2", "", "a", "Theirs.")
    body = {"pair": "p2", "choice": "b", "reason": "Mine."}
    refused = api.post(API, body, format="json")
    assert refused.status_code == 400 and "a (ruling by first)" in refused.json()["detail"]
    ruling = api.post(API, body | {"replace": True}, format="json").json()
    (replaced,) = ruling.pop("replaced")
    assert (replaced["by"], replaced["reason"]) == ("ruling by first", "Theirs.")
    assert api.get(API).json() == [ruling]
    assert api.post(API, body, format="json").json()["replaced"] == []
    assert [api.delete(f"{API}{ruling['id']}/").status_code for _ in range(2)] == [204, 404]
    outcomes = [former["outcome"] for former in api.get(f"{API}history/").json()]
    assert outcomes == ["withdrawn", "replaced"]


def test_the_command_reports_a_replaced_ruling_and_withdraws_one(study, monkeypatch):
    def adjudicate(*arguments):
        return CliRunner().invoke(app, ["adjudicate", "study", *arguments])

    monkeypatch.setattr("jurybox.commands.improving.open_study", lambda slug: study)
    rulings.rule(study, "first", "p2", "", "a", "Theirs.")
    assert "--replace" in str(adjudicate("p2", "b", "--reason", "X").exception)
    assert "--replace" in str(adjudicate("p2", "--withdraw").exception)
    assert list_current(study) == [("a", "ruling by first")]
    assert adjudicate("p2", "b", "--reason", "Mine.", "--replace").output == (
        "Ruled b on p2.\nReplaced: a (ruling by first), with the reason “Theirs.”\n"
    )
    assert adjudicate("--rulings").output.splitlines() == [
        "p2\toverall\tb\truling by admin\tcurrent\tMine.",
        "p2\toverall\ta\truling by first\treplaced\tTheirs.",
    ]
    assert adjudicate("p2", "b", "--withdraw").exit_code == 2
    assert adjudicate("p2", "--withdraw").output.startswith("Withdrawn: b (ruling by admin)")
    assert "no ruling" in str(adjudicate("p2", "--withdraw").exception)
    assert list_current(study) == []


def test_a_ruling_can_be_withdrawn_after_its_voters_are_excluded(study):
    rulings.rule(study, "expert", "p2", "", "a", "Why.")
    study.raters.filter(kind="human").update(excluded=True)
    rulings.withdraw_ruling(study, "expert", "p2", "")
    assert list_current(study) == []


def test_the_history_of_rulings_travels_in_the_archive(study):
    for expert, choice in (("first", "a"), ("second", "b")):
        rulings.rule(study, expert, "p2", "", choice, "Why.")
    copy = make_study(slug="copy")
    load(copy, {"study.zip": exported_bytes(study, "archive", "")})
    assert list_history(copy) == [("a", "ruling by first", "Why.", "replaced", "second")]
