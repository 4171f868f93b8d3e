"""What is exported comes back the same."""

import io
import json

import pandas as pd
import pytest

from analysis.report import build_report
from studies.errors import Refusal
from studies.exporting.battles import BattleTable
from studies.exporting.run import TABLES
from studies.formats.containers import EXPORT_FORMATS
from tests.support.factories import exported, exported_bytes, label, load, make_study, pairs, real

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("name", ["prd-vicuna80", "pandalm", "llmbar", "crowdrag25"])
def test_public_sets_survive_every_format(name):
    study = make_study()
    load(study, {file: (real(name) / file).read_bytes() for file in ("pairs.jsonl", "labels.csv")})
    expected = exported(study, "pairs"), exported(study), build_report(study)
    for format in EXPORT_FORMATS:
        copy = make_study(slug=format)
        load(
            copy,
            {
                f"{what}.{format}": exported_bytes(study, what, format)
                for what in ("pairs", "labels")
            },
        )
        assert (
            exported(copy, "pairs"),
            exported(copy),
            build_report(copy) | {"study": "study"},
        ) == expected


@pytest.fixture
def voted():
    votes = {"p0": "a a b", "p1": "b b b", "p2": "a b", "p3": "tie tie a"}
    labels = [
        label(key, f"h{n}", c) for key, said in votes.items() for n, c in enumerate(said.split())
    ]
    return make_study(pairs(4), [*labels, label("p2", "bot", "a", "judge"), label("p2", "h0", "a")])


def test_consensus_is_a_strict_majority_of_people_with_one_vote_each(voted):
    rows = [(row["choice"], row["votes"]) for row in exported(voted, "consensus")]
    assert rows == [("a", 3), ("b", 3), ("tie", 3)]
    assert [row["pair"] for row in exported(voted, "consensus", rater="bot")] == ["p2"]


@pytest.mark.parametrize("format", EXPORT_FORMATS)
@pytest.mark.parametrize("what", ["preferences", "battles"])
def test_other_tools_formats_are_read_back(voted, what, format):
    conversation = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
    load(voted, {"more.jsonl": [{"prompt": conversation, "a": "=1", "b": "", "choice": "b"}]})
    copy = make_study(slug="copy")
    load(copy, {f"file.{format}": exported_bytes(voted, what, format)})
    assert exported(copy, what) == exported(voted, what)


def test_preferences_say_how_many_pairs_had_no_winner(voted, api):
    response = api.get("/api/v1/studies/study/export/?what=preferences")
    assert response["Jurybox-Note"].endswith(": 2.")
    rows = exported(voted, "preferences")
    assert [(row["chosen"][:14], row["rejected"][:5]) for row in rows] == [
        ("Left answer 0.", "Right"),
        ("Right answer 1", "Left "),
    ]


@pytest.mark.parametrize("what", ["preferences", "battles"])
def test_preferences_and_battles_never_mix_criteria(voted, what):
    load(voted, {"l.csv": [label("p0", "bot", "b", "judge", criterion="style")]})
    assert {row["criterion"] for row in exported(voted, what)} == {"overall"}
    load(voted, {"l.csv": [label("p0", "h0", "b", criterion="style")]})
    with pytest.raises(Refusal, match="overall, style"):
        exported(voted, what)
    assert [row["criterion"] for row in exported(voted, what, criterion="style")] == ["style"]


def test_battles_as_json_have_what_fastchats_elo_script_reads(voted, api, monkeypatch):
    """It calls `pandas.read_json` with no option, sorts by `tstamp` and selects by `anony`."""
    monkeypatch.setattr(BattleTable, "batch_size", 5)
    content = exported_bytes(voted, "battles", "json")
    assert api.get("/api/v1/studies/study/export/?what=battles&format=json").getvalue() == content
    assert exported_bytes(voted, "battles", "") == exported_bytes(voted, "battles", "jsonl")
    battles = pd.read_json(io.BytesIO(content))
    battles = battles.sort_values("tstamp")
    assert battles["tstamp"].is_unique
    assert list(battles[battles["anony"]]["winner"]) == [
        {"a": "model_a", "b": "model_b", "tie": "tie"}[row["choice"]]
        for row in exported(voted, rater_kind="human")
    ]
    assert set(battles["model_a"]) == {"hidden-alpha"} and set(battles["model_b"]) == {
        "hidden-beta"
    }


@pytest.mark.parametrize("what", TABLES)
@pytest.mark.parametrize("filters", [{}, {"search": "no such text"}])
def test_a_json_array_holds_the_rows_of_json_lines(voted, what, filters):
    rows = json.loads(exported_bytes(voted, what, "json", **filters))
    assert rows == exported(voted, what, **filters) and bool(rows) != bool(filters)


def test_single_turn_preferences_have_a_conversational_form(voted, api):
    response = api.get("/api/v1/studies/study/export/?what=preferences&conversational=true")
    rows = list(map(json.loads, response.getvalue().splitlines()))
    roles = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}
    assert len(rows) == 2 and rows == [
        row | {key: [{"role": role, "content": row[key]}] for key, role in roles.items()}
        for row in exported(voted, "preferences")
    ]
    with pytest.raises(Refusal, match="Only preference data"):
        exported(voted, "labels", conversational=True)


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"search": "ANSWER 1"}, ["p1"]),
        ({"search": "%"}, []),
        ({"state": "split"}, ["p0", "p2", "p3"]),
        ({"state": "judged"}, ["p2"]),
        ({"state": "unlabelled"}, ["new"]),
        ({"rater": "bot"}, ["p2"]),
        ({"metadata": "2024=7"}, ["new"]),
        ({"metadata": 'a"b.c = true'}, ["new"]),
        ({"metadata": "2024=8"}, []),
    ],
)
def test_filters_on_items(voted, filters, found):
    load(voted, {"n.jsonl": [{"pair": "new", "a": "x", "b": "y", "2024": 7, 'a"b.c': True}]})
    assert [row["pair"] for row in exported(voted, "pairs", **filters)] == found
