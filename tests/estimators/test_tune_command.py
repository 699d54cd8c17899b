import json
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from samples import wavy
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from tubefit.estimators import MODELS, NuSVR
from tubefit.files.encoding import encode
from tubefit.files.table import table_of
from tubefit.training.splits import deal

X, y = wavy(40)
X, y = X * [1, 1e3, 1e-3], 500 + 100 * y
SMALL = ("--model", "nu-svr", "--C", "30,300", "--nu", "0.2,0.7", "--gamma", "0.5,2", "--folds", 3)


def table(path, X=X, y=y, **more):
    pd.DataFrame(X, columns=list("abc")).assign(**more, price=y).to_csv(path, index=False)
    return path


@pytest.fixture
def data(tmp_path):
    return table(tmp_path / "data.csv")


def result(run):
    assert run.status == 0, run.err
    return json.loads(run.out, parse_constant=pytest.fail)


def test_it_equals_grid_search_with_scaling_inside_each_fold(cli, data):
    found = result(cli("tune", data, *SMALL, "--json"))
    scaled = TransformedTargetRegressor(
        make_pipeline(MinMaxScaler(), NuSVR()), transformer=StandardScaler(with_std=False)
    )
    grid = {"C": [30, 300], "nu": [0.2, 0.7], "gamma": [0.5, 2]}
    expected = GridSearchCV(
        scaled,
        {f"regressor__nusvr__{name}": values for name, values in grid.items()},
        scoring="neg_root_mean_squared_error",
        cv=KFold(3, shuffle=True, random_state=0),
    ).fit(X, y)
    rmse = [row["rmse"] for row in found["results"]]
    np.testing.assert_allclose(rmse, -expected.cv_results_["mean_test_score"], rtol=1e-7)
    assert found["best"] == {k.split("__")[-1]: v for k, v in expected.best_params_.items()}


@pytest.mark.parametrize("stated", [*MODELS, "nu-elr --kernel linear"])
def test_the_saved_model_is_what_fit_gives_with_the_printed_options(cli, data, tmp_path, stated):
    model, *kernel = stated.split()
    tuned, fitted = tmp_path / "tuned.json", tmp_path / "fitted.json"
    grid = () if model == "elm" else ("--C", "0.5,5")
    run = cli("tune", data, "--model", model, *kernel, *grid, "--folds", 2, "-o", tuned)
    assert run.status == 0, run.err
    options = run.out.splitlines()[-1].removeprefix("best:").split()
    assert cli("fit", data, "--model", model, *options, "-o", fitted).status == 0
    assert tuned.read_bytes() == fitted.read_bytes()


def test_the_table_is_ranked_and_an_end_of_the_range_is_noted(cli, data):
    run = cli("tune", data, "--model", "lssvr", "--C", "1e-3:1e-1:3", "--gamma", 1, "--top", 2)
    assert run.out.startswith("lssvr for 'price': 40 rows in 5 folds")
    header, *rows = (line.split() for line in run.out.splitlines()[3:-2])
    assert header == ["rank", "C", "gamma", "RMSE", "sd", "gap"]
    assert [row[:2] for row in rows] == [["1", "0.1"], ["2", "0.01"]]
    assert "best C is at an end of its range" in run.err


def test_lists_and_ranges(cli, data):
    ranges = ("--nu", "0.2:0.6:3", "--weight-scale", "1:9:3")
    run = cli("tune", data, "--hidden", 9, "-C", 2, "-C", "1,2", *ranges, "--json")
    tried = [(row["C"], row["nu"], row["weight_scale"]) for row in result(run)["results"]]
    assert tried == list(product((1, 2), (0.2, 0.4, 0.6), (1, 3, 9)))


def test_the_default_grid_follows_the_targets_units(cli, data, tmp_path):
    options = ("--model", "epsilon-svr", "--gamma", 1, "--folds", 2, "--json")
    plain = result(cli("tune", data, *options))
    large = result(cli("tune", table(tmp_path / "large.csv", y=1e6 * y), *options))
    assert large["best"] == plain["best"] | {
        name: 1e6 * plain["best"][name] for name in ("C", "epsilon")
    }
    assert large["rmse"] == pytest.approx(1e6 * plain["rmse"])


def test_a_weight_of_zero_drops_the_row(cli, tmp_path):
    weighted = table(tmp_path / "weighted.csv", w=1.0 * (np.arange(40) >= 10))
    found = result(cli("tune", weighted, *SMALL, "--sample-weight", "w", "--json"))
    without = result(cli("tune", table(tmp_path / "less.csv", X[10:], y[10:]), *SMALL, "--json"))
    assert (found["best"], found["rmse"]) == (without["best"], pytest.approx(without["rmse"]))


@pytest.mark.parametrize("scale", [True, False])
def test_missing_cells_are_filled_from_each_folds_training_rows(cli, tmp_path, scale):
    holed, towns = wavy(40)[0], np.resize(["Oslo", "Bern", "Oslo", "Bern", ""], 40)
    holed[::3, 0] = np.nan
    path = table(tmp_path / "holed.csv", holed, town=towns)
    options = ("--model", "nu-svr", "--C", 100, "--nu", 0.5, "--gamma", 1, "--missing", "fill")
    found = result(cli("tune", path, *options, "--scale" if scale else "--no-scale", "--json"))
    encoded = make_column_transformer(
        (SimpleImputer(), list("abc")),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["town"]),
    )
    model = make_pipeline(encoded, MinMaxScaler() if scale else None, NuSVR(C=100, gamma=1))
    folds = KFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(
        model, pd.read_csv(path), y, cv=folds, scoring="neg_root_mean_squared_error"
    )
    assert found["rmse"] == pytest.approx(-scores.mean(), rel=1e-7)


@pytest.mark.parametrize("options", ["", "--C 1,10", "--model nu-svr --C 1,10"])
def test_the_default_grid_reaches_a_curve_that_turns_often(cli, tmp_path, options):
    x = 0.618034 * np.arange(240) % 1
    y = np.sin(60 * x) + 0.1 * np.sin(977 * np.arange(240))
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "waves.csv", index=False)
    run = cli("tune", tmp_path / "waves.csv", "--nu", 0.5, "--folds", 2, *options.split(), "--json")
    assert result(run)["rmse"] < 0.3 * result(run)["constant_rmse"]


DAYS = pd.date_range("2021-03-01", periods=120)
WALK = np.random.default_rng(0).standard_normal(120).cumsum()
ONE = ("--model", "nu-svr", "--C", 10, "--nu", 0.5, "--gamma", 100, "--json")


def rmse_on(folds, X, y, model=None, groups=None):
    """What scikit-learn finds for the candidate that ONE names."""
    model = model or make_pipeline(MinMaxScaler(), NuSVR(C=10, gamma=100))
    scoring = "neg_root_mean_squared_error"
    return -cross_val_score(model, X, y, cv=folds, groups=groups, scoring=scoring).mean()


@pytest.fixture
def tuned(cli, tmp_path):
    def tuned(frame, *options):
        frame.to_csv(tmp_path / "series.csv", index=False)
        run = cli("tune", tmp_path / "series.csv", *ONE, *options)
        return result(run) | {"notes": run.err}

    return tuned


def test_rows_in_date_order_are_tested_forward_in_time(tuned):
    series, time = pd.DataFrame({"day": DAYS, "level": WALK}), np.arange(120.0)[:, None]
    found = tuned(series)
    assert (found["split"], found["split_by"]) == ("ordered", "day")
    assert found["rmse"] == pytest.approx(rmse_on(TimeSeriesSplit(5), time, WALK))
    constant = rmse_on(TimeSeriesSplit(5), time, WALK, DummyRegressor())
    assert found["constant_rmse"] == pytest.approx(constant)
    assert "the rows are in order of 'day'" in found["notes"]

    shuffled = rmse_on(KFold(5, shuffle=True, random_state=0), time, WALK)
    assert shuffled < found["rmse"] / 2
    for asked in (("--split", "shuffled"), ("--fold-seed", 0)):
        assert tuned(series, *asked)["rmse"] == pytest.approx(shuffled)


def test_other_ways_to_be_in_order_give_the_same_folds(tuned):
    series = pd.DataFrame({"day": DAYS, "level": WALK})
    counted, mixed = series.assign(day=np.arange(120)), series.sample(frac=1, random_state=0)
    found = [
        tuned(series[::-1]),
        tuned(series.iloc[np.r_[0:120:2, 1:120:2]]),  # One series after another.
        tuned(series.assign(day=DAYS.strftime("%d/%m/%Y"))),
        tuned(pd.DataFrame({"Year": 1900 + counted.day, "level": WALK})),
        tuned(counted.assign(day=44256 + counted.day)),  # As a spreadsheet numbers its dates.
        tuned(counted.assign(date=DAYS), "--ignore", "date"),
        tuned(counted, "--split", "ordered"),
        tuned(mixed, "--order-by", "day"),
    ]
    assert [each["rmse"] for each in found] == pytest.approx([tuned(series)["rmse"]] * len(found))
    assert tuned(counted)["split"] == tuned(mixed)["split"] == "shuffled"
    assert "the folds mix the dates in 'day'" in tuned(mixed)["notes"]


def test_rows_of_one_date_stay_together():
    cells = table_of(pd.DataFrame({"day": DAYS[:7].repeat(np.arange(1, 8)), "y": WALK[:28]}))
    dataset = encode(cells)
    pairs = deal(cells, dataset, 10).pairs
    assert len(pairs) == 6
    assert all(dataset.X[train].max() < dataset.X[test].min() for train, test in pairs)


def test_dates_that_cannot_be_read_are_not_shuffled_on_a_guess(cli, tmp_path):
    path = table(
        tmp_path / "data.csv", when=[f"01/{1 + i % 12:02}/{2000 + i // 12}" for i in range(40)]
    )
    assert "give --split" in cli("tune", path, *ONE, "--ignore", "when").err
    assert result(cli("tune", path, *ONE, "--ignore", "when", "--split", "ordered"))["folds"] == 5


def test_a_group_is_never_on_both_sides_and_is_no_input(cli, tuned, tmp_path):
    groups = np.arange(40) % 7
    names = [("Site " if i % 2 else "site ") + str(group) for i, group in enumerate(groups)]
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, site=names)
    found = tuned(frame, "--group-by", "site")
    assert (found["split"], found["split_by"], found["target"]) == ("grouped", "site", "y")
    assert found["rmse"] == pytest.approx(rmse_on(GroupKFold(5), X, y, groups=groups))
    run = cli("tune", tmp_path / "series.csv", *ONE[:-1], "--group-by", "site")
    assert "best: --ignore site --C 10" in run.out

    path = table(tmp_path / "gap.csv", site=[*names[:-1], ""])
    assert "row 40 (line 41), column 'site'" in cli("tune", path, "--group-by", "site").err


def test_jobs_change_nothing(cli, data):
    assert cli("tune", data, *SMALL, "--jobs", 2).out == cli("tune", data, *SMALL).out != ""


def test_a_terminal_gets_a_progress_bar(cli, data, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "24/24" in cli("tune", data, *SMALL).err


@pytest.mark.parametrize("grid", [SMALL, ("--model", "elm", "--hidden", 5)])
def test_the_heat_map_is_written(cli, data, tmp_path, grid):
    assert cli("tune", data, *grid, "--plot", tmp_path / "map.svg").status == 0
    assert "cross-validated RMSE of price" in (tmp_path / "map.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--epsilon", 1), "--epsilon does not apply to nu-elr"),
        (("--gamma", 1), "--gamma does not apply to nu-elr with the elm kernel"),
        (("--nu", "0.5,2"), "--nu must be in (0, 1], got 2"),
        (("--C", "nan"), "--C must be in"),
        (("--C", "1;2"), "got '1;2'"),
        (("--C", "1:10"), "LOW:HIGH:COUNT"),
        (("--C", "1:10:1e9"), "a count from 2 to 1000"),
        (("--C", "1:10:1000", "--nu", "0.1:1:1000"), ",000,000 candidates, and the limit is"),
        (("--folds", 41), "40 rows cannot be split into 41 folds"),
        (("--split", "ordered", "--folds", 40), "40 ordered folds need 41 different times"),
        (("--group-by", "a", "--folds", 41), "40 groups cannot be split into 41 folds"),
        (("--group-by", "a", "--split", "ordered"), "--group-by cannot be given with"),
        (("--order-by", "a", "--fold-seed", 1), "ordered folds are not shuffled"),
        (("--order-by", "when"), "has no column 'when'"),
        (("--model", "nu-svr", "--weight-scale", 2), "--weight-scale does not apply to nu-svr"),
        (("-o", "model.pkl"), "-o writes a .json file"),
        (("--plot", "map.txt"), "must name a .png, .svg or .pdf"),
        (("--model", "elm", "--kernel", "linear"), "only the elm kernel"),
        (("--jobs", 0), "jobs must be positive"),
    ],
)
def test_bad_options_are_named(cli, data, options, message):
    run = cli("tune", data, *options)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_the_data_file_is_never_overwritten(cli, data):
    assert "would overwrite" in cli("tune", data, "-o", data).err


def test_outliers_do_not_narrow_the_default_grid(cli, tmp_path):
    x = 0.618034 * np.arange(100) % 1
    wild = np.sin(9 * x) + 60 * (np.arange(100) % 25 == 0)
    pd.DataFrame({"x": x, "y": wild}).to_csv(tmp_path / "wild.csv", index=False)
    guess = result(cli("fit", tmp_path / "wild.csv", "--json"))
    tried = result(cli("tune", tmp_path / "wild.csv", "--nu", 0.5, "--folds", 2, "--json"))
    most = pd.DataFrame(tried["results"]).max()
    assert most["C"] > wild.std() > 100 * guess["C"]
    assert most["weight_scale"] == 16 > 2 * guess["weight_scale"]
