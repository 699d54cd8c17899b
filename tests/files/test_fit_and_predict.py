"""`tubefit fit` and `tubefit predict`."""

import io
import json
import signal
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from samples import wavy

from tubefit import estimators, load_model, problems, solve
from tubefit.cli import options
from tubefit.cli.model_options import ModelOptions
from tubefit.files.encoding import encode
from tubefit.files.table import table_of


def frame(n=80, seed=0):
    X, y = wavy(n, seed=seed)
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame().to_csv("train.csv", index=False)
    frame(seed=1).to_csv("test.csv", index=False)
    return tmp_path


@pytest.fixture
def fit(cli):
    def fit(*arguments, file="train.csv"):
        result = cli("fit", file, "-o", "model.json", "--json", *arguments)
        assert result.status == 0, result.err
        return json.loads(result.out)

    return fit


def predictions(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), dtype=object)["prediction"].to_numpy(float)


def python(code, *arguments, **more):
    """Run `code` and then the command, in a process of their own."""
    script = f"import os, resource, signal, sys\nfrom tubefit.cli.app import main\n{code}\nmain()"
    command = [sys.executable, "-B", "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, **more)


def test_the_options_list_every_model():
    assert set(get_args(options.EstimatorName)) == set(estimators.MODELS)
    assert set(get_args(options.ModelName)) == set(problems.MODELS)


@pytest.mark.parametrize("model", estimators.MODELS)
def test_defaults_are_sensible_in_any_units(cli, fit, model):
    report, test = fit("--model", model, "--test", "test.csv"), frame(seed=1)
    plain = predictions(cli("predict", "model.json", "test.csv"))
    assert report["test_rmse"] == pytest.approx(np.sqrt(np.mean((plain - test.y) ** 2)))
    assert report["test_rmse"] < 0.6 * test.y.std()
    assert model == "elm" or (report["gap"] <= 1e-9 and 0 < report["support_vectors"] <= 80)
    assert plain.tolist() == load_model("model.json").predict(test).tolist()

    units, origins = [1e6, 1e-6, 1, 1e9], [0, 0, 273, 5e10]
    (frame() * units + origins).to_csv("train.csv", index=False)
    fit("--model", model)
    converted = load_model("model.json").predict(test * units + origins)
    assert (converted - 5e10) / 1e9 == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("model", sorted(estimators.MODELS.keys() - {"elm"}))
def test_fit_finds_what_the_estimator_of_that_name_finds(fit, model):
    X, y = wavy(80)
    y[::20] += 3  # Outliers, so that weighting matters.
    frame().assign(y=y).to_csv("train.csv", index=False)
    report = fit("--model", model, "--no-scale", "--kernel", "gaussian", "--gamma", 2, "--C", 5)
    estimator = estimators.MODELS[model](kernel="rbf", gamma=2, C=5).fit(X, y)
    assert load_model("model.json").predict(X).tolist() == estimator.predict(X).tolist()
    for name in ("C", "nu", "epsilon"):
        assert load_model("model.json").parameters.get(name) == getattr(estimator, name, None)
    assert report["support_vectors"] == len(estimator.support_)


def test_epsilon_is_in_the_targets_units(fit):
    data = frame() * [1, 1, 1, 1000]
    data.to_csv("train.csv", index=False)
    for arguments in (["epsilon-svr", "--epsilon", 250], ["nu-svr"]):
        report = fit("--model", *arguments)
        errors = np.abs(load_model("model.json").predict(data) - data.y)
        assert (errors > report["epsilon"] - 0.01).sum() == report["support_vectors"]
        assert report["epsilon"] == 250 or "nu" in report


def test_without_scaling_the_problem_is_solved_as_stated(fit):
    fit("--model", "nu-svr", "--no-scale", "--total-C", 160, "--gamma", 3, "--nu", 0.3)
    X, y = wavy(80)
    expected = solve(problems.NuSVR(X, y, kernel=problems.Gaussian(3), C=2, nu=0.3)).predict(X)
    assert load_model("model.json").predict(X) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("model", ["epsilon-svr", "nu-svr", "epsilon-lssvr"])
def test_options_state_the_problem_that_verify_and_reference_solve(fit, model):
    data = frame() * [1, 10, 100, 1000]
    data.to_csv("train.csv", index=False)
    tube = {"nu": 0.3} if model == "nu-svr" else {"epsilon": 50.0}
    fit("--model", model, "--C", 300, "--gamma", 2, *(f"--{k}={v}" for k, v in tube.items()))
    dataset = encode(table_of(data))
    stated = ModelOptions(C=300.0, gamma=2.0, **tube).problem(model, dataset)
    expected = solve(stated).predict(dataset.X)
    assert load_model("model.json").predict(data) == pytest.approx(expected, abs=1e-3)


def test_empty_rows_are_skipped_aloud_or_keep_their_place(cli, fit, folder):
    fit()
    (folder / "new.csv").write_text("a,b,c\n0.1,0.2,0.3\n,,\n\n0.4,0.5,0.6\n,,\n")
    skipped = cli("predict", "model.json", "new.csv")
    assert "empty rows skipped: 1, the first at line 3" in skipped.err
    first, last = predictions(skipped)
    kept = predictions(cli("predict", "model.json", "new.csv", "--missing", "drop"))
    np.testing.assert_array_equal(kept, [first, np.nan, last])


def test_a_weight_equals_repeating_the_row(fit):
    counts = np.arange(80) % 3
    frame().assign(n=counts).to_csv("weighted.csv", index=False)
    frame().loc[np.repeat(np.arange(80), counts)].to_csv("train.csv", index=False)
    weighted = fit(
        "--model", "lssvr", "--sample-weight", "n", "--test", "test.csv", file="weighted.csv"
    )
    assert weighted["test_rmse"] == pytest.approx(
        fit("--model", "lssvr", "--test", "test.csv")["test_rmse"]
    )


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("model", ["nu-elr", "nu-svr", "elm", "wplssvr"])
def test_a_constant_target_is_predicted(fit, model, rows):
    frame(rows).assign(y=0.1).to_csv("train.csv", index=False)
    fit("--model", model)
    assert load_model("model.json").predict("test.csv") == pytest.approx(0.1)


def test_every_row_gets_a_line(cli, fit, folder):
    fit()
    (folder / "new.csv").write_text("C;B;A\n0,1;0,2;0,3\n0,1;;0,3\n0,4;0,5;0,6\n")
    assert "row 2 (line 3), column 'B'" in cli("predict", "model.json", "new.csv").err
    dropped = predictions(cli("predict", "model.json", "new.csv", "--missing", "drop"))
    expected = load_model("model.json").predict([[0.3, 0.2, 0.1], [0.6, 0.5, 0.4]])
    np.testing.assert_array_equal(dropped, [expected[0], np.nan, expected[1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--epsilon 1", "--epsilon does not apply to nu-elr"),
        ("--gamma 1", "--gamma does not apply to nu-elr with the elm kernel"),
        ("--model lssvr --hidden 5", "--hidden does not apply"),
        ("--model elm --C 5", "--C does not apply"),
        ("--model elm --kernel linear", "only the elm kernel"),
        ("--C 1 --total-C 5", "not both"),
        ("--nu 2", "nu must be in"),
        ("--kernel precomputed", "--no-scale"),
        ("--plot fit.doc", "--plot must name"),
        ("-o train.csv", "would overwrite train.csv"),
        ("-o link.csv", "would overwrite train.csv"),
        ("--test test.csv -o ./test.csv", "would overwrite test.csv"),
        ("-o nowhere/model.json", "there is no folder"),
    ],
)
def test_bad_options_are_refused(cli, folder, arguments, message):
    (folder / "link.csv").hardlink_to("train.csv")
    result = cli("fit", "train.csv", *arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_an_option_must_suit_one_of_several_problems():
    dataset, settings = encode(table_of(frame())), ModelOptions(nu=0.2, gamma=3.0)
    elr, nu_elr, nu_svr = settings.problems(["elr", "nu-elr", "nu-svr"], dataset, C=4.0)
    assert (elr.C, nu_elr.nu, nu_svr.kernel.gamma) == (4, 0.2, 3)
    assert elr.gram is nu_elr.gram
    with pytest.raises(ValueError, match="--nu does not apply"):
        settings.problem("epsilon-svr", dataset)


@pytest.mark.parametrize("inputs", [["a"], ["a", "b"]])
def test_the_plot_shows_names_as_text(fit, folder, inputs):
    frame()[[*inputs, "y"]].rename(columns={"y": r"$\oops$"}).to_csv("train.csv", index=False)
    fit("--plot", "fit.svg")
    assert r"$\oops$" in (folder / "fit.svg").read_text()


def test_both_commands_read_standard_input_and_load_nothing_heavy(folder):
    light = "sys.modules.update(sklearn=None, cvxpy=None, pandas=None)"
    rows = (folder / "test.csv").read_text()
    python(light, "fit", "-", "-o", "model.json", input=rows, check=True)
    result = python(light, "predict", "model.json", "-", input=rows)
    expected = load_model("model.json").predict("test.csv").tolist()
    assert list(map(float, result.stdout.split()[1:])) == expected


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))", 2),
    ],
    ids=["killed", "file-size limit"],
)
def test_an_interrupted_write_leaves_the_earlier_model(fit, folder, fault, status):
    fit()
    earlier = (folder / "model.json").read_bytes()
    result = python(fault, "fit", "test.csv", "-o", "model.json")
    assert result.returncode == status
    assert status != 2 or "cannot write model.json: File too large" in result.stderr
    assert (folder / "model.json").read_bytes() == earlier


@pytest.mark.parametrize("model", ["nu-elr", "epsilon-svr", "lssvr", "elm"])
def test_defaults_follow_a_curve_that_turns_often(fit, model):
    x = np.linspace(-10, 10, 150)
    y = np.sinc(x / np.pi) + 0.02 * np.random.default_rng(0).standard_normal(150)
    pd.DataFrame({"x": x, "y": y}).to_csv("train.csv", index=False)
    assert fit("--model", model)["training_rmse"] < 0.04
    assert fit()["kernel"] == "elm"
    assert fit("--activation", "sigmoid")["activation"] == fit("--C", 1)["activation"] == "sigmoid"


def test_the_reported_choices_repeat_the_fit(fit):
    first = fit("--model", "nu-svr")
    assert fit("--model", "nu-svr", "--C", first["C"], "--gamma", first["gamma"]) == first
