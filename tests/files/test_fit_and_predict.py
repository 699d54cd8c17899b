"""`tubefit fit` and `tubefit predict`."""

import io
import json
import subprocess
import sys
from typing import get_args

import curves
import numpy as np
import pandas as pd
import pytest
from samples import wavy
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel

from tubefit import estimators, load_model, problems, solve
from tubefit.cli import options
from tubefit.cli.model_options import ModelOptions, flag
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
    script = f"import sys\nfrom tubefit.cli.app import main\n{code}\nmain()"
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
    estimator = estimators.MODELS[model](kernel="rbf", gamma=2, C=5).fit(X, y)
    tube = ("--epsilon", estimator.epsilon) if hasattr(estimator, "epsilon") else ()
    stated = ("--no-scale", "--kernel", "gaussian", "--gamma", 2, "--C", 5, *tube)
    report = fit("--model", model, *stated)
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
        ("--model nu-svr --weight-scale 2", "--weight-scale does not apply"),
        ("--weight-scale 0", "weight_scale must be in"),
        ("-o model.pkl", "-o writes a .json file"),
        ("--libsvm model.svm", "elm kernel"),
        ("--model nu-svr --libsvm model.svm", "add --no-scale"),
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
        ("import os; os.fsync = lambda file: os._exit(9)", 9),
        pytest.param(
            "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))",
            2,
            marks=pytest.mark.skipif(sys.platform == "win32", reason="needs a file-size limit"),
        ),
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


@pytest.mark.parametrize("model", ["nu-elr", "elr", "ridge", "elm", "nu-svr", "lssvr"])
def test_defaults_follow_a_noisy_curve_with_two_sharp_turns(fit, model):
    x = np.linspace(0, 60, 130)
    y = (
        -120 * curves.bump(x, 21, 4.5)
        + 40 * curves.bump(x, 31, 4)
        + 32 * np.sin(977 * x) * (x > 14)
    )
    pd.DataFrame({"x": x, "y": y}).to_csv("train.csv", index=False)
    assert fit("--model", model)["training_rmse"] < 22.5  # The noise is 20, and a constant 41.


@pytest.mark.parametrize("name", ["sinc", "step", "spike", "egg box"])
def test_the_default_model_is_about_as_good_as_the_gaussian_one(fit, name):
    curve = curves.TUNING[name]
    curve.sample(curve.rows, seed=0).to_csv("train.csv", index=False)
    curve.sample(1000, seed=1).to_csv("test.csv", index=False)
    default, gaussian = fit("--test", "test.csv"), fit("--test", "test.csv", "--model", "nu-svr")
    assert default["kernel"] == "elm"
    assert default["test_rmse"] < 1.15 * gaussian["test_rmse"]
    assert gaussian["test_r2"] > 0.9
    # The paper's own layer is the one that cannot follow these curves.
    assert (
        fit("--test", "test.csv", "--activation", "sigmoid", "--weight-scale", 1)["test_r2"] < 0.85
    )


def test_a_given_c_keeps_the_papers_hidden_layer(fit):
    report = fit("--C", 1)
    assert (report["activation"], report["weight_scale"]) == ("sigmoid", 1)
    weights = load_model("model.json").predictor.kernel.weights
    np.testing.assert_array_equal(weights, problems.RandomFeatures().hidden_layer(3)[0])


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "precomputed"])
def test_defaults_follow_the_targets_units_without_scaling_too(fit, kernel):
    X, y = wavy(60)
    inputs = pd.DataFrame(rbf_kernel(X, gamma=2) if kernel == "precomputed" else X).add_prefix("x")
    reports = []
    for unit in (1e-4, 1e4):
        inputs.assign(y=unit * (30 + y)).to_csv("train.csv", index=False)
        reports.append(fit("--model", "epsilon-svr", "--kernel", kernel, "--no-scale"))
    small, large = reports
    assert small["training_r2"] == pytest.approx(large["training_r2"], abs=1e-5)
    assert small["training_r2"] > (0.3 if kernel == "linear" else 0.8)
    assert large["epsilon"] == pytest.approx(1e3 * y.std())


def test_r2_is_reported_beside_the_rmse(cli, fit):
    weights = np.arange(80) % 3
    frame().assign(n=weights).to_csv("train.csv", index=False)
    options = ("--model", "lssvr", "--sample-weight", "n", "--test", "test.csv")
    report, model = fit(*options), load_model("model.json")
    trained = r2_score(frame().y, model.predict(frame()), sample_weight=weights)
    tested = r2_score(frame(seed=1).y, model.predict("test.csv"))
    assert (report["training_r2"], report["test_r2"]) == pytest.approx((trained, tested))
    assert f"test R²          {tested:.6g}" in cli("fit", "train.csv", *options).out
    frame().assign(y=0.1).to_csv("train.csv", index=False)
    assert fit("--model", "lssvr")["training_r2"] is None


@pytest.mark.parametrize(
    ("model", "chosen"),
    [
        ("nu-svr", ["C", "gamma"]),
        ("nu-elr", ["C", "activation", "weight_scale"]),
        ("elm", ["n_hidden", "activation", "weight_scale"]),
    ],
)
def test_the_reported_choices_repeat_the_fit(fit, model, chosen):
    first = fit("--model", model)
    assert fit("--model", model, *(f"{flag(name)}={first[name]}" for name in chosen)) == first


@pytest.mark.parametrize("options", ["--kernel linear", "--no-scale"])
def test_libsvm_predicts_the_same_from_the_exported_model(fit, svmutil, options):
    fit("--model", "nu-svr", "--libsvm", "model.svm", *options.split())
    X, y = wavy(80, seed=1)
    theirs = svmutil.svm_predict(y, X, svmutil.svm_load_model("model.svm"), "-q")[0]
    assert theirs == pytest.approx(load_model("model.json").predict(X), abs=1e-10)


@pytest.mark.parametrize("model", ["nu-elr", "nu-svr", "elm", "lssvr --kernel linear"])
def test_a_sparse_file_gives_the_model_of_the_same_table_written_out(cli, fit, model):
    X = sparse.random_array((60, 20), density=0.15, format="csr", rng=0).toarray().round(3)
    y = (np.sin(3 * X[:, :10].sum(axis=1)) + X[:, -1]).round(3)
    dump_svmlight_file(X, y, "train.svm", zero_based=False)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("train.csv", index=False)
    expected = fit("--model", *model.split())
    found = fit("--model", *model.split(), file="train.svm")
    assert found["training_rmse"] == pytest.approx(expected["training_rmse"], rel=1e-5)
    tuned = [
        json.loads(cli("tune", file, "--model", *model.split(), "--folds", 2, "--json").out)["rmse"]
        for file in ("train.csv", "train.svm")
    ]
    assert tuned[1] == pytest.approx(tuned[0], rel=1e-5)


def test_a_hidden_layer_too_large_to_save_is_refused_before_any_work(cli):
    for command in ("fit", "tune"):
        result = cli(command, "train.csv", "--hidden", 10**8, "-o", "model.json")
        assert "would not fit in a model file" in result.err


def test_a_terminal_sees_the_solvers_progress(cli, monkeypatch):
    def slow(problem, progress):
        progress(1200, 1.0, 34)
        return solve(problem)

    monkeypatch.setattr("tubefit.training.fitting.solve", slow)
    assert "step" not in cli("fit", "train.csv").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "Fitting nu-elr: step 1,200, 34 rows not yet optimal" in cli("fit", "train.csv").err


@pytest.mark.parametrize("size", [1e8, 1e-8])
@pytest.mark.parametrize("model", ["lssvr", "epsilon-svr", "nu-svr"])
def test_the_default_c_fits_raw_columns_of_very_different_sizes(fit, model, size):
    i = np.arange(200)
    X = np.column_stack([2000 + i % 16, size * (1.1 + np.sin(i)), np.cos(3 * i)])
    y = X @ [0.3, 2 / size, 5] + np.sin(7 * i)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("train.csv", index=False)
    assert fit("--model", model, "--kernel", "linear", "--no-scale")["training_r2"] > 0.96


def test_a_signal_that_only_many_sparse_rows_show_is_fitted(fit):
    X = sparse.random_array((4000, 8000), density=3e-4, format="csr", rng=0)
    y = X @ np.random.default_rng(1).standard_normal(8000)
    dump_svmlight_file(X, y, "train.svm")
    options = ("--model", "epsilon-svr", "--kernel", "linear", "--no-scale")
    assert fit(*options, file="train.svm")["training_r2"] > 0.9
