"""Files as people save them read as the clean file does, or are refused with the cause."""

import bz2
import csv
import gzip
import lzma
import tarfile
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubefit.files import delimited, text
from tubefit.files.encoding import encode
from tubefit.files.table import read_table

CLEAN = "size,age,price\n1.5,3,1200.5\n2.25,-4,980\n0.75,5,15000\n"
VALUES = [[1.5, 3, 1200.5], [2.25, -4, 980], [0.75, 5, 15000]]
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ARFF = """% a note
@RELATION r
@attribute size real
@attribute 'age' integer
@attribute price numeric
@data
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def values(table, **options):
    dataset = encode(table, scale=False, **options)
    return np.column_stack([dataset.X, dataset.y]).tolist()


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "  " + CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "decimal commas and no header": GERMAN.partition("\n")[2],
    "points for thousands": GERMAN.replace("1200", "1.200").replace("15000", "15.000"),
    "commas for thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("15000", '"15,000"'),
    "dressed": CLEAN.replace("980", "$980.00").replace("-4", "(4)").replace("0.75", "75%"),
    "full-width digits": CLEAN.replace("2.25,-4", "２．２５,－４"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.replace("size", "Größe").encode("cp1252"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Prices, in March\n\n" + CLEAN,
    "padded title": "Prices;;\n;;\n" + GERMAN,
    "title and no header": "Prices\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "margins": "".join(f",{line},,\n" for line in CLEAN.split()),
    "trailing separator in rows": "size,age,price\n" + BODY.replace("\n", ",\n"),
    "no header": BODY,
    "comments": "# made today\n" + CLEAN + "# the end\n",
    "numpy header": "# " + CLEAN.replace(",", " "),
    "name with a hash": "# of " + CLEAN,
    "totals": CLEAN + "Total,4,17180.5\n",
    "averages": CLEAN + "Average,1.33,5726.8\n",
    "years as names": "2019,2020,price\n" + BODY,
    "pandas index": pd.DataFrame(VALUES, columns=["a", "b", "c"]).to_csv(),
    "pandas without names": pd.DataFrame(VALUES).to_csv(),
    "R row names": "a b c\n"
    + "".join(f'"{n + 1}" {a} {b} {c}\n' for n, (a, b, c) in enumerate(VALUES)),
    "arff": ARFF + "% more\n" + BODY,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two parts": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "bzip2": bz2.compress((ARFF + BODY).encode(), 1),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "a name like bzip2's signature": "BZh9" + CLEAN,
    "a name over two lines": CLEAN.replace("age", '"age,\nin years"'),
    "libsvm": "".join(f"{c} 1:{a} 2:{b} # note\n" for a, b, c in VALUES),
    "libsvm from zero": "".join(f"{c} 0:{a} 1:{b}\n" for a, b, c in VALUES),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_form_gives_the_clean_values(read, form):
    assert values(read(SAME[form])) == VALUES


@pytest.mark.parametrize("separator", ",;\t ")
def test_a_long_table_of_bare_numbers_keeps_its_values_labels_and_lines(read, separator):
    content = "# made today\nzip,x\n" + "01,0.1\n1,2e3\n" * 100 + "2,nan\n"
    content = content.replace(",", separator).replace(".", "," if separator == ";" else ".")
    table = read(content)
    assert table.columns[0].dtype == np.float64
    assert (table.numbers(1)[:2].tolist(), table.labels(0)[:2]) == ([0.1, 2000], ["01", "1"])
    for blank_lines in (0, 1):
        with pytest.raises(ValueError, match=rf"row 201 \(line {203 + blank_lines}\)"):
            values(read(content.replace("\n2", "\n" * blank_lines + "\n2")))


@pytest.mark.parametrize("separator", ",;\t ")
def test_the_quick_way_through_a_long_table_changes_nothing(read, monkeypatch, separator):
    def outcome(content):
        try:
            table = read(content)
            dataset = encode(table, missing="drop")
        except ValueError as error:
            return str(error)
        labels = [table.labels(column) for column in range(len(table.names))]
        return labels, table.lines.tolist(), dataset.X.tolist(), dataset.y.tolist(), dataset.notes

    def saved(rows):
        content = "town,on,x,y\n" + "St.Gallen,2024-01-02,1.5,07\nOslo,2024-03-04,-2e3,8\n" * 60
        content = (content + rows).replace(",", separator)
        return content.replace(".", ",") if separator == ";" else content

    assert [column.dtype.kind for column in read(saved("")).columns] == list("TTff")
    row = "Bern,2024-05-06,0.25,9\n"
    endings = [f"{first},2024-05-06,0.25,9\n" for first in ("Total", "#", '"A"', "x" * 2**18, "")]
    random = np.random.default_rng(0)
    for _ in range(150):
        letters = list(2 * row)
        start = random.integers(len(letters))
        letters[start : start + random.integers(5)] = random.choice(list('\n,; "#_e\t\xa0-.'))
        endings.append("".join(letters))
    quick = [outcome(saved(ending)) for ending in endings]
    monkeypatch.setattr(delimited, "_tidy_columns", lambda *arguments: None)
    assert quick == [outcome(saved(ending)) for ending in endings]


@pytest.mark.parametrize(
    ("last", "message"),
    [("1;x", "'x' is not a number"), ("1", "expected 2 cells"), ("1;0.5", "mark is a comma")],
)
def test_a_fault_at_the_end_of_a_long_table_is_found(read, last, message):
    with pytest.raises(ValueError, match=f"line 302.*{message}"):
        values(read("a;b\n" + "1,5;2,5\n" * 300 + last))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-4", "four"), r"row 2 \(line 3\), column 'age': 'four' is not a number"),
        (ARFF + BODY.replace("-4", "x"), r"row 2 \(line 8\), column 'age': 'x' is not a number"),
        (CLEAN.replace("-4", "2020_01"), "'2020_01' is not a number"),
        (CLEAN.replace("-4", ""), r"row 2 \(line 3\), column 'age': the cell is missing"),
        (CLEAN.replace("-4", "inf"), "row 2 .* beyond the limit"),
        (CLEAN.replace(",-4", ""), "line 3: expected 3 cells"),
        (CLEAN.replace("15000", "15,000"), "line 4: expected 3 cells"),
        (CLEAN.replace("980", '"980'), "line 3: a quotation mark is not closed"),
        (CLEAN.replace("980", '"980').replace("15000", '"15000"'), "line 3: a quotation mark"),
        (CLEAN.replace("-4", '"').replace(",5,", ',",'), "line 3: a quotation mark"),
        (CLEAN.replace("980", '"').replace("15000", '"'), "line 3: a quotation mark"),
        (CLEAN.replace("age", "size"), "columns 1 and 2 are both named 'size'"),
        (BODY.replace(",3,", ",oops,"), "cannot tell a header from data"),
        ("0,1\n0.5,0.7\n0.1,0.2\n", "cannot tell a header from data"),
        ("a;b\n1,234;5\n2,500;6\n", "'1,234' may be 1.234 or 1234"),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234' may be 1.234 or 1234"),
        (GERMAN.replace("0,75", "0.75"), "where the decimal mark is a comma"),
        ("x\n1,5\n2,5\n", "--decimal comma"),
        ("on,y\n01/02/2024,1\n03/04/2024,2\n", "the day or the month first"),
        ("on,y\n2024-01-02,1\n2024-02-30,2\n", "row 2 .* is not a date"),
        ("m,y\n" + "".join(f"{n} kg,1\n" for n in range(12)), "remove the unit"),
        ("1 1:2\n2 1:3\n3 1:x\n4 1:5\n", "line 3: bad LIBSVM data"),
        ("1 1:2 2000000000:1\n", "the limit is 1,048,576"),
        pytest.param("1," * 100_000 + "1\n", "the limit is 100,000", id="too wide"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        ("y\n1\n2\n", "no input column"),
        ('[{"a": 1, "b": 2}]', "looks like JSON"),
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        (SAME["gzip"][:-9], "is compressed, but damaged"),
        (SAME["gzip"][:10] + bytes(range(255, 0, -1)), "is compressed, but damaged"),
        (SAME["bzip2"][:30] + bytes(99), "is compressed, but damaged"),
        (SAME["xz"][:30] + bytes(99), "is compressed, but damaged"),
        (gzip.compress(tarfile.TarInfo("data.csv").tobuf()), "an archive"),
        (b"a,b\n\x00\x81\xff", "is not text"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,  # gzip holds the time.
)
def test_a_faulty_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        values(read(content))


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Average,2,30", 4),
        ("Average,3,45", 4),
        ("Average,3.33,20", 3),
        ("Mean,3,", 3),
        ("Sum,2,3", 3),
    ],
)
def test_a_last_row_graded_average_is_data_unless_it_holds_the_averages(read, last, rows):
    assert len(read(f"grade,size,price\nGood,1,10\nPoor,7,20\nFair,2,30\n{last}\n")) == rows


@pytest.mark.parametrize("cell", ["−0.625", "µ", "°", "€", "é", "½", "×", "’", "Ω", "²"])
def test_valid_utf_8_is_never_taken_for_another_encoding(read, cell):
    assert read(f"fitted\n0.4125\n{cell}\n12.25\n3.5\n").labels(0)[1] == cell


def test_options_settle_what_is_ambiguous(read):
    assert values(read("a;b\n1,234;5\n", decimal="comma")) == [[1.234, 5]]
    assert values(read("a;b\n1,234;5\n", decimal="point")) == [[1234, 5]]
    assert read("x\n1,5\n2,5\n", decimal="comma").numbers(0).tolist() == [1.5, 2.5]
    assert len(read("0,1\n2,3\n", header=True)) == 1
    assert len(read("0,1\n2,3\n", header=False)) == 2
    assert read("цена,b\n1,2\n".encode("cp1251"), encoding="cp1251").names == ["цена", "b"]


@pytest.mark.parametrize(
    "days",
    [
        ("1970-01-02", "1970-01-14T12:00:00"),
        ("02/01/1970 00:00", "14/01/1970 12:00"),
        ("1/2/70 12:00 AM", "1/14/70 12:00 PM"),
        ("02.01.1970 00:00:00", "14.01.1970 12:00:00"),
        ("2 Jan 1970", "14 January 1970 12:00"),
    ],
)
def test_dates_are_days(read, days):
    assert values(read(f"on,y\n{days[0]},0\n{days[1]},0\n")) == [[1, 0], [13.5, 0]]


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(
    "cell", ["Flat 2\nMain St, 12, Oslo", 'a\n\n# "b"\n1,2,3', "one\r\n2;3;4\r\n5;6;7"]
)
def test_a_quoted_cell_may_span_lines(read, cell, column):
    frame = pd.DataFrame({"x": [1.5, 2, 3], "y": [4, 5, 6]})
    frame.insert(column, "address", ["none", cell, cell])
    table = read(frame.to_csv(index=False))
    assert table.labels(column) == ["none", *[cell.replace("\r", "")] * 2]
    assert table.lines.tolist() == [2, 3, 4 + cell.count("\n")]
    assert values(table, ignore=["address"]) == [[1.5, 4], [2, 5], [3, 6]]


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_the_limit_is_on_the_unpacked_bytes(read, monkeypatch, packer):
    monkeypatch.setattr(text, "LARGEST_FILE", 1000)
    assert values(read(packer.compress(CLEAN.ljust(1000).encode()))) == VALUES
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read(packer.compress(CLEAN.ljust(1001).encode()))


def test_a_bomb_is_refused_without_being_held_or_read_to_its_end(read):
    bomb = gzip.compress(bytes(10**7)) * 60 + b"damage that is never reached"
    tracemalloc.start()
    with pytest.raises(ValueError, match="unpacks to more than the limit of 500 MB"):
        read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(text, "LARGEST_FILE", 10)
    with pytest.raises(ValueError, match="larger than the limit"):
        read(CLEAN)


@given(
    st.lists(st.tuples(*[st.floats(-1e100, 1e100)] * 3), min_size=1, max_size=5),
    st.sampled_from(",;\t "),
)
def test_doubles_read_back_exactly(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "exact.csv"
    pd.DataFrame(rows, columns=["a", "b", "c"]).to_csv(path, sep=separator, index=False)
    assert values(read_table(path, decimal="point")) == [list(row) for row in rows]


def test_a_mangled_file_is_read_or_refused_by_name(read):
    random = np.random.default_rng(0)
    forms = [form for form in SAME.values() if isinstance(form, str)]
    for trial in range(600):
        letters = list(forms[trial % len(forms)])
        for _ in range(random.integers(1, 5)):
            start = random.integers(len(letters) + 1)
            letters[start : start + random.integers(6)] = random.choice(
                list("\n,; \"'#:1e{@%-."), 1
            )
        try:
            outcome = np.isfinite(values(read("".join(letters)), missing="fill")).all()
        except ValueError as error:
            outcome = "data" in str(error)
        assert outcome, "".join(letters)


def test_public_formats_have_their_true_shapes(data_dir):
    shapes = {
        "housing_scale": (506, 13),
        "servo.arff": (167, 19),
        "winequality-red.csv": (1599, 11),
    }
    for name, shape in shapes.items():
        assert encode(read_table(data_dir / "formats" / name)).X.shape == shape
    horse = read_table(data_dir / "formats" / "autohorse.arff")
    assert (len(horse), len(horse.names)) == (205, 26)
    with pytest.raises(ValueError, match="the first of 59"):
        encode(horse)
    assert [len(encode(horse, missing=way).y) for way in ("drop", "fill")] == [159, 203]


def test_originals_hold_the_columns_of_their_clean_copies(data_dir):
    with (data_dir / "manifest.csv").open() as manifest:
        entries = list(csv.DictReader(manifest))
    assert len(entries) == 28
    for entry in entries:
        table = read_table(data_dir / "originals" / entry["file"])
        clean = pd.read_csv(data_dir / "clean" / f"{entry['name']}.csv")
        assert (len(table), len(table.names)) == clean.shape
        numeric = [i for i in range(len(table.names)) if table.kind(i) == "number"]
        for i in numeric:
            copies = clean.select_dtypes("number").items()
            assert any(
                np.allclose(table.numbers(i), c, 1e-12, 0, equal_nan=True) for _, c in copies
            )
