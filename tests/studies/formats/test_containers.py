import csv
import gzip
import io
import json
import zipfile

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from studies.formats import limits
from studies.formats.containers import json_rows, read_rows
from studies.formats.rows import BadInput, Reading

HEADER = ["pair", "prompt", "a", "b"]
ROWS = [["007", "Hi, you;\tthere", 'say "NA"', "  two\r\nlines\u2028"], ["8", "é中", "", "true"]]
EXPECTED = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def read(name, content, **reading):
    return [row for _, row in read_rows(io.BytesIO(content), name, Reading(**reading))]


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def as_xlsx(*sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        for cells in sheets:
            sheet = workbook.add_worksheet()
            for place, value in cells.items():
                sheet.write(*place, value)
    return file.getvalue()


def placed(rows, down=0, right=0):
    return {(y + down, x + right): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}


TITLES = [
    [],
    [["Pilot study, round 2"], []],
    [["Task", "pilot"]],
    [["Results", "", "", ""], [""] * 4],
]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("title", TITLES)
def test_separators_titles_and_empty_rows_change_nothing(delimiter, title):
    text = as_csv([*title, HEADER, ROWS[0], [], [""] * 4, HEADER, ROWS[1]], delimiter)
    assert read("x.csv", text.encode("utf-8-sig")) == EXPECTED


def test_any_type_may_be_gzipped():
    assert read("X.CSV.GZ", gzip.compress(as_csv([HEADER, *ROWS]).encode())) == EXPECTED
    assert read("x.json.gz", gzip.compress(json.dumps(EXPECTED).encode())) == EXPECTED
    assert read("x.xlsx.gz", gzip.compress(as_xlsx(placed([HEADER, *ROWS])))) == EXPECTED


def test_a_named_encoding_is_read():
    assert (
        read("x.txt", as_csv([HEADER, *ROWS], "\t").encode("utf-16"), encoding="utf-16") == EXPECTED
    )


def test_a_sheets_rows_keep_their_numbers_below_a_title():
    content = as_xlsx({(1, 1): "Pilot"} | placed([HEADER, [7, "Q", True, 1.5]], 3, 1))
    ((number, row),) = read_rows(io.BytesIO(content), "x.xlsx", Reading())
    assert number == 5
    assert [row[name] for name in HEADER] == ["7", "Q", "true", "1.5"]


def test_of_two_filled_sheets_one_must_be_named():
    content = as_xlsx(placed([["notes"]]), placed([HEADER, *ROWS]))
    with pytest.raises(BadInput, match="Sheet1, Sheet2"):
        read("x.xlsx", content)
    assert read("x.xlsx", content, sheet="Sheet2") == EXPECTED


def test_a_huge_empty_rectangle_is_refused_before_it_is_allocated():
    with pytest.raises(BadInput, match="spans more than"):
        read("x.xlsx", as_xlsx({(0, 0): "a", (1_000_000, 16_000): "b"}))


def test_files_that_unpack_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 10**6)
    monkeypatch.setattr(limits, "COMPRESSION_RATIO", 10)
    padded = io.BytesIO()
    with zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 10**7)
    for name, bomb in [
        ("x.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 10**6)),
        ("x.xlsx", padded.getvalue()),
        ("x.xlsx", as_xlsx(placed([["x" * 30_000]] * 100))),
    ]:
        with pytest.raises(BadInput, match="unpacks to more than"):
            read(name, bomb)


def test_endless_nesting_is_refused():
    for name, start in (("x.json", b""), ("x.jsonl", b'{"a":')):
        with pytest.raises(BadInput):
            read(name, start + b"[" * 10**6)


JSON = st.recursive(
    st.integers(-9, 9) | st.text(max_size=9), lambda inner: st.lists(inner, max_size=3)
)


@given(
    st.lists(st.dictionaries(st.text(max_size=4), JSON, min_size=1), max_size=6), st.integers(1, 40)
)
def test_an_array_reads_the_same_wherever_its_chunks_are_cut(rows, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_CHUNK", chunk)
        assert read("x.json", json.dumps(rows, indent=1).encode()) == rows


SEEDS = {
    "x.csv": as_csv([HEADER, *ROWS]).encode(),
    "x.json": json.dumps(EXPECTED, indent=1).encode(),
    "x.jsonl": "\n".join(map(json.dumps, EXPECTED)).encode(),
    "x.csv.gz": gzip.compress(as_csv([HEADER, *ROWS]).encode(), mtime=0),
    "x.xlsx": as_xlsx(placed([HEADER, *ROWS])),
}


@pytest.mark.parametrize("name", SEEDS)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3)), max_size=4))
def test_a_damaged_file_gives_rows_or_a_cause(name, edits):
    content = bytearray(SEEDS[name])
    for share, length, replacement in edits:
        at = int(share * len(content))
        content[at : at + length] = replacement
    try:
        assert all(isinstance(row, dict) for row in read(name, bytes(content)))
    except BadInput as problem:
        assert problem.cause


def test_a_row_of_totals_is_not_taken_for_a_pair():
    rows = [["prompt", "a", "b", "words"], ["Total", "4", "", "1"], ["Hi", "", "", "0"]]
    assert len(read("x.csv", as_csv(rows).encode())) == 2
    rows.append(["Total", "", "", "1"])
    for name, content in [("x.csv", as_csv(rows).encode()), ("x.xlsx", as_xlsx(placed(rows)))]:
        with pytest.raises(BadInput, match="row of totals"):
            read(name, content)
