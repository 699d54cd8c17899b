"""ARFF as Weka reads it. The expected values are those that Weka 3.6.14 gives."""

import numpy as np
import pytest

from tubefit.files.encoding import encode
from tubefit.files.table import read_table

NUMBERS = "@attribute x real\n@attribute y real"
AWKWARD = r"""% a note
@RELATION 'a relation' % with a note
@attribute 'start date code' numeric
@ATTRIBUTE "my x" INTEGER [1, 9]
@attribute kind{'no date', 'O\'Neil','10\%', '?', 'a, b', "c, d", '{', '\101\tb', ' pad', #1}
@attribute s string

@data
1,2,'no date','a, b' % note
3 4 'O\'Neil' "c, d"
% a whole line
5,	6,'10\%',"it's"
7,8,'?',é
9,?,?,?
1e1,2,"a, b",'\\'
11,2,'c, d',100%
12,2,'{','}'
13,2,'A\tb',@data
14,2,' pad',x
"""
SPARSE = """@relation r
@attribute x real
@attribute colour {red, 'dark blue'}
@attribute word {0,1}
@attribute on date yyyy-MM
@attribute y real
@data
{0 1.5, 4 3}
{1 'dark blue', 2 1, 3 1970-02, 4 ?}, {0.5}
{}
2,?,0,1971-01,4 {2}
"""
DATES = [
    ("MM.dd.yyyy", "02.01.2001", "2001-02-01"),
    ("yyyyMMdd", "20010203", "2001-02-03"),
    ("yyyy-MM", "2001-02", "2001-02-01"),
    ("dd/MM/yyyy", "02/03/2001", "2001-03-02"),
    ("M/d/yy", "2/3/01", "2001-02-03"),
    ("M/d/yy", "2/3/68", "1968-02-03"),
    ("yyyy", "2001", "2001-01-01"),
    ("yyyy-DDD", "2001-034", "2001-02-03"),
    ("HH:mm", "06:30", "1970-01-01T06:30"),
    ("EEE, d MMM yyyy h:mm a", "Sat, 3 Feb 2001 6:30 PM", "2001-02-03T18:30"),
    ("MMMM yyyy 'o''clock' H", "March 2001 o'clock 5", "2001-03-01T05"),
    ("yyyy-MM-dd'T'HH:mm:ss.SSSZ", "2001-02-03T04:05:06.250+0100", "2001-02-03T03:05:06.250"),
    ("yyyy-MM-dd HH:mm z", "2001-02-03 04:05 UTC", "2001-02-03T04:05"),
    (None, "2001-02-03T04:05:06", "2001-02-03T04:05:06"),
]


def arff(attributes, rows):
    return f"@relation r\n{attributes}\n@data\n{rows}\n"


def dated(pattern, cell):
    return arff("@attribute on date" + (f' "{pattern}"' if pattern else ""), f'"{cell}"\n?')


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "data").write_text(content, encoding="utf-8")
        return read_table(tmp_path / "data")

    return read


def test_quotes_escapes_and_comments(read):
    table = read(AWKWARD)
    assert table.names == ["start date code", "my x", "kind", "s"]
    assert table.numbers(0).tolist() == [1, 3, 5, 7, 9, 10, 11, 12, 13, 14]
    assert "|".join(table.labels(2)) == "no date|O'Neil|10%|?||a, b|c, d|{|A\tb| pad"
    assert "|".join(table.labels(3)) == "a, b|c, d|it's|é||\\|100|}|@data|x"
    assert table.lines.tolist()[:3] == [9, 10, 12]


def test_only_a_bare_question_mark_is_missing(read):
    content = arff(
        "@attribute c {#1, '?', '', NA}\n@attribute y real", "'?',1\n'',2\nNA,3\n?,4\n#1,?"
    )
    dataset = encode(read(content), missing="drop")
    assert dataset.X.shape == (3, 3)
    assert "dropped for a missing cell: 2" in dataset.notes[0]


@pytest.mark.parametrize(("pattern", "cell", "meant"), DATES)
def test_a_date_follows_its_declared_format(read, pattern, cell, meant):
    days = (np.datetime64(meant) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    assert read(dated(pattern, cell)).days(0) == pytest.approx([days, np.nan], 1e-15, nan_ok=True)


def test_row_weights_weigh_the_fit_and_the_test_rows(read):
    table = read(arff(NUMBERS + "\n@attribute w real {2}", "1,2,3,{5}\n2,3,2\n3,5,1 {0.5}"))
    dataset = encode(table, ignore=["w"])
    assert dataset.sample_weight.tolist() == [5, 1, 0.5]
    assert dataset.encoding.apply(table).sample_weight.tolist() == [5, 1, 0.5]
    assert encode(table, sample_weight="w").sample_weight.tolist() == [15, 2, 0.5]
    assert encode(read(arff(NUMBERS, "1,2\n2,3"))).sample_weight is None


def test_what_a_sparse_row_leaves_out_is_zero_or_the_first_label(read):
    table = read(SPARSE)
    assert table.numbers(0).tolist() == [1.5, 0, 0, 2]
    assert table.labels(1) == ["red", "dark blue", "red", ""]
    assert table.labels(2) == ["0", "1", "0", "0"]
    assert table.days(3).tolist() == [0, 31, 0, 365]
    assert np.array_equal(table.numbers(4), [3, np.nan, 0, 4], equal_nan=True)
    assert table.weights.tolist() == [1, 0.5, 1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (arff(NUMBERS, "1,2\n1,,"), "line 6: .*expected 2 values, found 1"),
        (arff(NUMBERS, "1,2,3"), "expected 2 values, found 3"),
        (arff(NUMBERS, "1,'2\n3,4'"), "line 5: a quotation mark is not closed"),
        (arff(NUMBERS, "1,2,{-1}"), "a weight must be"),
        (arff(NUMBERS, "{1 2, 0 1}"), "the indices must rise"),
        (arff(NUMBERS, "{2 1}"), "from 0 to at most 1"),
        (arff(NUMBERS, "{0 1, 1}"), "expected 2 values, found 1"),
        (arff(NUMBERS, "{0 1}\n{0 one}"), "line 6: 'one' is not a number"),
        (arff(NUMBERS, ""), "no rows of data"),
        (arff("@attribute c {a}\n" + NUMBERS, "{0 b}"), "'b' is not declared for attribute 'c'"),
        (arff("@attribute bag relational\n" + NUMBERS, "1,2"), "line 2: bad ARFF header"),
        (arff(NUMBERS + "\n@attribute x real", "1,2,3"), "both named 'x'"),
        (arff("@attribute on date MM.dd.yyyy\n" + NUMBERS, "13.01.2001,1,2"), "'MM.dd.yyyy'"),
        (arff("@attribute on date yyyy\n" + NUMBERS, "now,1,2"), "'now' is not a date"),
        (arff("@attribute on date yyyy-ww\n" + NUMBERS, "2001-05,1,2"), "'ww' .* is not read"),
        ("@relation r\n" + NUMBERS, "no @data line"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        encode(read(content))
