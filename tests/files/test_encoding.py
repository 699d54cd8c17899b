"""Columns become inputs in the same way when fitting and afterwards."""

import numpy as np
import pandas as pd
import pytest

from tubefit.files.encoding import encode
from tubefit.files.table import read_table, table_of

FRAME = pd.DataFrame(
    {"size": [10, 30, 20, 10], "town": ["Oslo", "Bern", "Oslo", "Rome"], "y": [1, 2, 3, 4]}
)
X = [[0, 0, 1, 0], [1, 1, 0, 0], [0.5, 0, 1, 0], [0, 0, 0, 1]]


def encoded(frame=FRAME, **options):
    return encode(table_of(frame), **options)


def transformed(data, missing="refuse"):
    return encoded().encoding.transform(table_of(data), missing)[0].tolist()


def test_numbers_are_scaled_and_categories_one_hot():
    assert (encoded().X.tolist(), encoded().y.tolist()) == (X, [1, 2, 3, 4])


def test_the_target_is_found_by_name_or_position():
    for target in ("size", "SIZE", "1"):
        assert encoded(target=target).y.tolist() == [10, 30, 20, 10]
    with pytest.raises(ValueError, match="no column 'cost'; its columns are 'size', 'town', 'y'"):
        encoded(target="cost")


def test_columns_can_be_ignored_made_nominal_or_be_weights():
    assert encoded(ignore=["town"], nominal=["size"]).X.shape == (4, 3)
    weighted = encoded(FRAME.assign(w=[1, 0, 2, 1]), sample_weight="w")
    assert (weighted.encoding.target, weighted.sample_weight.tolist()) == ("y", [1, 0, 2, 1])
    assert weighted.encoding.inputs[0].span == 10
    with pytest.raises(ValueError, match="row 2, column 'w': a weight must not be negative"):
        encoded(FRAME.assign(w=[1, -1, 2, 1]), sample_weight="w")


def test_gaps_are_dropped_or_filled_but_a_target_is_never_invented():
    holed = FRAME.assign(
        size=[None, 30, 20, 10], town=["Oslo", None, "Oslo", "Rome"], y=[1, 2, 3, None]
    )
    assert encoded(holed, missing="drop").rows.tolist() == [2]
    assert encoded(holed, missing="fill", scale=False).X.tolist() == [[25, 1], [30, 1], [20, 1]]


def test_names_are_left_out_and_said_to_be():
    frame = pd.DataFrame({"who": list("abcdefgh"), "x": range(8), "y": range(8)})
    assert encoded(frame).X.shape == (8, 1)
    assert "left out column 'who'" in encoded(frame).notes[0]
    assert encoded(frame, nominal=["who"]).X.shape == (8, 9)


def test_spellings_of_a_label_are_one_category_but_short_codes_are_not():
    assert encoded(FRAME.assign(town=["Oslo", "Bern", "OSLO", "Rome"])).X.tolist() == X
    assert encoded(FRAME.assign(town=["AA", "Aa", "aa", "AA"])).X.shape == (4, 4)


def test_too_many_categories_are_refused():
    frame = pd.DataFrame({"code": range(1001), "y": 1.0})
    with pytest.raises(ValueError, match="the limit is 1,000"):
        encoded(frame, nominal=["code"])


def test_new_columns_are_matched_by_name_or_else_by_position():
    assert transformed(FRAME[["town", "size"]].rename(columns=str.upper).assign(other="x")) == X
    assert transformed(FRAME.to_numpy()) == transformed(FRAME.to_numpy()[:, :2]) == X
    with pytest.raises(ValueError, match="has no column 'size'"):
        transformed(FRAME[["town", "y"]])
    with pytest.raises(ValueError, match="has 1 columns"):
        transformed(np.ones((2, 1)))


def test_an_unseen_category_counts_as_missing():
    new = pd.DataFrame({"size": [20, 20], "town": ["rome", "Kyiv"]})
    with pytest.raises(ValueError, match="row 2, column 'town': 'Kyiv' is none of the categories"):
        transformed(new)
    assert transformed(new, "drop") == [[0.5, 0, 0, 1]]
    assert transformed(new, "fill") == [[0.5, 0, 0, 1], [0.5, 0, 1, 0]]


def test_a_column_that_was_constant_has_no_effect():
    encoding = encoded(FRAME.assign(size=7)).encoding
    assert not encoding.transform(table_of(FRAME))[0][:, 0].any()


def test_libsvm_indices_that_are_absent_are_zeros(tmp_path):
    def table(text):
        (tmp_path / "rows").write_text(text)
        return read_table(tmp_path / "rows")

    encoding = encode(table("1 1:1 3:2\n2 2:5\n"), scale=False).encoding
    assert encoding.transform(table("0\n0 2:7\n"))[0].tolist() == [[0, 0, 0], [0, 7, 0]]
    with pytest.raises(ValueError, match="counts indices from 0"):
        encoding.transform(table("0 0:1 2:2\n"))
