import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.report import build_report
from studies.errors import Refusal
from studies.formats.containers import EXPORT_FORMATS
from tests.support.factories import (
    exported,
    exported_bytes,
    label,
    load,
    make_study,
    noisy_labels,
    pairs,
    real,
)

AWKWARD = [
    "007",
    "NA",
    "true",
    "  lead",
    "",
    "=1+1",
    "'=kept",
    "- list",
    "a\r\nb\rc",
    "_x000D_",
    "<r>x</r>",
    "עברית 😀\x1b",
]


def copy_of(study, format):
    copy = make_study(slug=f"{study.slug}-copy")
    what = ["pairs", *["labels"] * study.labels.exists()]
    load(
        copy,
        {f"{one}.{format}": exported_bytes(study, one, format, everything=True) for one in what},
    )
    return copy


def assert_same(study, copy):
    for what in ("pairs", "labels"):
        assert exported(copy, what, everything=True) == exported(study, what, everything=True)
    assert build_report(copy) == build_report(study) | {"study": copy.slug}


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_everything_survives_a_round_trip(db, format):
    items = [
        {
            "pair": f"={n}",
            "prompt": text,
            "a": text,
            "b": text[::-1],
            "preference": text,
            "level": n,
        }
        for n, text in enumerate(AWKWARD)
    ]
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    items += [
        {"pair": "chat", "prompt": [*chat, chat[0]], "a": "x", "b": "y", "reference": ["1", "2"]},
        {"item": "alone", "prompt": "Q", "response": "", "metadata": {"label": [1, {"b": None}]}},
        {"pair": "check", "prompt": "Q", "a": "x", "b": "y", "item_purpose": "check"},
    ]
    labels = [
        *noisy_labels(items[:12]),
        label("chat", "@late", "both_bad", purpose="surplus", comment="=HYPERLINK()", seconds=1.5),
        label("chat", "fake", "a", simulated=True, excluded=True),
        label("alone", "", "pass", criterion="works"),
    ]
    study = make_study(items, labels)
    assert [row["a"] for row in exported(study, "pairs")[: len(AWKWARD)]] == AWKWARD
    assert_same(study, copy_of(study, format))


@pytest.mark.parametrize("format", EXPORT_FORMATS)
@pytest.mark.parametrize("name", ["prd-vicuna80", "pandalm", "crowdrag25", "llmbar"])
def test_real_data_survives_a_round_trip(db, name, format):
    study = make_study()
    load(study, {file: (real(name) / file).read_bytes() for file in ("pairs.jsonl", "labels.csv")})
    assert_same(study, copy_of(study, format))


@pytest.mark.parametrize("format", EXPORT_FORMATS)
@settings(max_examples=15)
@given(
    st.lists(
        st.text(
            st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("'=\"\r\n,")
        ),
        min_size=1,
    )
)
def test_any_text_survives_a_round_trip(db, format, texts):
    rows = [{"pair": f"p{n}", "prompt": "Q", "a": text, "b": ""} for n, text in enumerate(texts)]
    study = make_study(rows)
    copy = copy_of(study, format)
    assert [row["a"] for row in exported(copy, "pairs")] == texts
    study.delete(), copy.delete()


def test_no_csv_cell_starts_a_formula(db):
    study = make_study([{"pair": "+1", "prompt": "@x", "a": "=1+1", "b": "\t-2"}])
    _, row = csv.reader(io.StringIO(exported_bytes(study, "pairs", "csv").decode()))
    assert row[:5] == ["'+1", "general", "'@x", "'=1+1", "'\t-2"]


def test_an_apostrophe_in_someone_elses_csv_is_kept(db):
    study = make_study()
    load(study, {"theirs.csv": "a,b\n'=1,x\n"})
    assert exported(study, "pairs")[0]["a"] == "'=1"


def test_a_text_too_long_for_a_sheet_is_refused_by_name(db):
    study = make_study([{"pair": "long", "a": "x" * 500_000, "b": ""}])
    with pytest.raises(Refusal, match="'a' of 'long'"):
        exported_bytes(study, "pairs", "xlsx")
    assert exported(copy_of(study, "csv"), "pairs")[0]["a"] == "x" * 500_000


def test_only_labels_that_count_are_exported_unless_all_are_asked_for(db):
    items = [*pairs(1), {"pair": "check", "a": "", "b": "", "item_purpose": "check"}]
    labels = [
        label("p0", "kept", "a"),
        label("p0", "late", "a", purpose="surplus"),
        label("p0", "out", "a", excluded=True),
        label("check", "kept", "a"),
    ]
    study = make_study(items, labels)
    assert [(row["pair"], row["rater"]) for row in exported(study)] == [("p0", "kept")]
    assert len(exported(study, everything=True)) == 4


def test_a_workers_id_is_exported_only_on_request(db):
    study = make_study(pairs(1), [{"pair": "p0", "WorkerId": "A1XYZ", "choice": "a"}])
    assert b"A1XYZ" not in exported_bytes(study, "labels", "csv")
    assert exported(study, identities=True)[0]["worker"] == "A1XYZ"
