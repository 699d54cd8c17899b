import json
import random
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from samples import wavy
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import LinearSVR

from tubefit import problems, solve
from tubefit.files.coefficients import parse_coefficients
from tubefit.files.liblinear_model import parse_liblinear_model
from tubefit.files.libsvm_model import parse_libsvm_model

X, y = wavy()
X = 3 * X - 1  # Not in [0, 1], so scaling would show.
SOLUTION = solve(problems.NuSVR(X, y, kernel=problems.Gaussian(0.5), C=2, nu=0.4))
STATED = ["--model", "nu-svr", "--kernel", "gaussian", "--gamma", 0.5, "--C", 2, "--nu", 0.4]
COEF, B = SOLUTION.coef, SOLUTION.intercept
SUPPORT = SOLUTION.support
SPLIT = {"alpha": np.maximum(-COEF, 0).tolist(), "alpha_star": np.maximum(COEF, 0).tolist()}


@pytest.fixture
def train(svmutil, tmp_path):
    """Gives a data file, and the model file that LIBSVM writes for it."""

    def run(options, X=X, y=y, zero_based=False):
        data, model = str(tmp_path / "data.svm"), str(tmp_path / "model.txt")
        dump_svmlight_file(X, y, data, zero_based=zero_based)
        svmutil.svm_save_model(
            model, svmutil.svm_train(*svmutil.svm_read_problem(data), f"-q -e 1e-10 {options}")
        )
        return tmp_path / "data.svm", tmp_path / "model.txt"

    return run


@pytest.fixture
def data(tmp_path):
    pd.DataFrame(X, columns=list("pqr")).assign(t=y).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.fixture
def judged(cli):
    def run(*arguments):
        result = cli("check", *arguments, "--json")
        assert result.status in (0, 1), result.err
        report = json.loads(result.out)
        assert result.status == (report["verdict"] != "optimal")
        return report

    return run


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1 -g 0.3", "-t 2", "-t 2 -g 0.7 -b 1"])
@pytest.mark.parametrize(("options", "name"), [("-s 3 -p 0.2", "epsilon"), ("-s 4 -n 0.2", "nu")])
def test_libsvm_models_pass_with_settings_stated_or_read_off(train, judged, kernel, options, name):
    files = train(f"{options} {kernel} -c 0.5")
    assert judged(*files, "--C", 0.5, f"--{name}", 0.2)["verdict"] == "optimal"
    report = judged(*files)
    assert report["verdict"] == "optimal"
    assert (report["problem"]["C"], report["problem"][name]) == pytest.approx((0.5, 0.2), rel=1e-5)
    assert "read off" in report["notes"][0]


@pytest.mark.parametrize(
    ("stated", "mistake"),
    [
        (["--total-C", 2, "--nu", 0.4], "C-against-C/N"),
        (["--C", 2, "--nu", 0.6], "another-nu"),
        (["--gamma", 1, "--C", 2, "--nu", 0.4], "gamma-convention"),
        (["--model", "nu-elr", "--C", 2, "--nu", 0.4], "unwanted-intercept"),
    ],
)
def test_libsvm_models_are_tested_against_what_was_intended(train, judged, data, stated, mistake):
    _, model = train("-s 4 -c 2 -n 0.4 -g 0.5")
    assert judged(data, model, *stated)["diagnosis"]["mistake"] == mistake


@pytest.mark.parametrize("zero_based", [False, True])
def test_duplicate_rows_zero_rows_and_either_numbering(train, judged, zero_based):
    rows = np.vstack([X, X[:20], X[:10], np.zeros((2, 3))]) * (np.arange(72) % 4 > 0)[:, None]
    targets = np.concatenate([y, y[:20] + 0.5, y[:10], [3, -3]])
    files = train("-s 3 -c 1", rows, targets, zero_based)
    assert judged(*files, "--C", 1, "--epsilon", 0.1)["verdict"] == "optimal"


def test_rounded_support_vectors_are_restored(train, judged):
    report = judged(*train("-s 3 -g 1", X + 1e4), "--C", 1, "--epsilon", 0.1)
    assert report["verdict"] == "optimal"
    assert "rounds its support vectors" in report["notes"][0]


def test_undecided_where_the_file_cannot_tell_rows_apart(train, judged):
    report = judged(*train("-s 3 -g 1 -m 1", X / 2 + 2e7), "--C", 1, "--epsilon", 0.1)
    assert report["verdict"] == "undecided"


def test_precomputed_kernels_and_empty_supports(train, judged):
    numbered = np.column_stack([np.arange(1, 41), SOLUTION.problem.gram.matrix()])
    assert judged(*train("-s 4 -t 4", numbered, zero_based=True))["verdict"] == "optimal"
    shuffled = np.roll(np.arange(40), 7)[:30]
    files = train("-s 4 -t 4", numbered[shuffled], y[shuffled], zero_based=True)
    assert judged(*files)["verdict"] == "optimal"
    assert judged(*train("-s 3 -p 9"), "--epsilon", 9)["verdict"] == "optimal"
    assert judged(*train("-s 3 -p 9"), "--epsilon", 0.1)["verdict"] == "not optimal"


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ("-s 2", X, "not a regression"),
        ("-s 3 -t 3", X, "sigmoid kernel is indefinite"),
        ("-s 3", X / 3, "is not a row of the data"),
        ("-s 3", np.hstack([X, X]), "inputs 1 to 6"),
    ],
)
def test_a_model_that_does_not_fit_the_data_is_refused(train, cli, data, options, inputs, message):
    result = cli("check", data, train(options, inputs)[1])
    assert result.status == 2
    assert message in result.err


FORMS = {
    "list": json.dumps(COEF.tolist()),
    "object": json.dumps({"coef": COEF.tolist(), "intercept": B, "epsilon": SOLUTION.epsilon}),
    "matrices": json.dumps({"dual_coef_": [COEF.tolist()], "intercept_": [B], "epsilon": None}),
    "split object": json.dumps(SPLIT | {"rho": -B, "coef": COEF.tolist()}),
    "pairs": json.dumps(
        {"index": (SUPPORT + 1).tolist(), "index_base": 1, "coefs": COEF[SUPPORT].tolist()}
    ),
    "predictions": pd.DataFrame({"fitted": SOLUTION.predict(X)}).to_csv(),
    "every form": pd.DataFrame({"coef": COEF, "fitted": y}).reset_index().to_csv(index=False),
    "column": "\n".join(map(str, COEF)),
    "row": " ".join(map(str, COEF)),
    "series": pd.Series(COEF, name="weights").to_csv(),
    "table": pd.DataFrame({"u": COEF, "b": B}).to_csv(sep=";", decimal=","),
    "split table": pd.DataFrame(SPLIT).rename(columns={"alpha_star": "Alpha*"}).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_coefficients_in_each_form(tmp_path, judged, data, form):
    (tmp_path / "answer").write_text(FORMS[form])
    report = judged(data, tmp_path / "answer", *STATED)
    assert (report["verdict"], report["upper"]) == ("optimal", pytest.approx(SOLUTION.objective))


def test_the_text_report_names_the_mistake_and_what_was_assumed(tmp_path, cli, data):
    answer = tmp_path / "answer.json"
    answer.write_text(json.dumps({"coef": COEF.tolist(), "offset": B}))
    result = cli("check", data, answer, *STATED, "--intercept", -B)
    assert result.status == 1
    assert "intercept-sign" in result.out
    assert "offset" in result.out
    assert "defaults stand in for --C" in cli("check", data, answer, "--model", "nu-svr").out
    assert "give --model" in cli("check", data, answer).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("1,2\n3,4\n", "add a header"),
        ("coef,note\n1,a\n,b\n", "line 3"),
        ("coef,b\n1,2\n1,3\n", "cells differ"),
        ("coef,u\n1,2\n1,3\n", "twice"),
        ('{"alpha_star": [1]}', "both alpha and alpha_star"),
        ('{"coef": [1], "alpha": [1], "alpha_star": [0]}', "not alpha_star - alpha"),
        ('{"coef": [1], "intercept": [1, 2]}', "one number"),
        ("[1, NaN]", "finite"),
        ("[1, true]", "number"),
        ('["1"]', "number"),
        pytest.param("[" * 100_000, "recursion", id="nested"),
    ],
)
def test_bad_coefficient_files_are_explained(text, message):
    with pytest.raises(ValueError, match=message):
        parse_coefficients(text, "answer")


def test_a_model_file_cut_between_lines_is_refused(train):
    lines = train("-s 3")[1].read_text().splitlines(keepends=True)
    for length in range(1, len(lines)):
        with pytest.raises(ValueError, match=r"ends before|total_sv"):
            parse_libsvm_model("".join(lines[:length]), "model")


JUNK = [
    "",
    " ",
    "\n",
    ":",
    ",",
    "-",
    "[",
    "{",
    '"',
    "nan",
    "1e999",
    "1e90",
    "9" * 30,
    "0",
    "é",
    "SV",
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", ["-s 3 -t 1", "-s 4", "object", "split object", "split table"])
def test_damaged_answers_get_a_verdict_or_one_line(tmp_path, cli, train, data, form):
    whole = FORMS[form] if form in FORMS else train(form)[1].read_text()
    chance = random.Random(form)
    for _ in range(60):
        start = chance.randrange(chance.choice([120, len(whole)]))
        damaged = whole[:start] + chance.choice(JUNK) + whole[start + chance.choice([0, 1, 9]) :]
        (tmp_path / "damaged").write_text(damaged)
        result = cli("check", data, tmp_path / "damaged", *(STATED if form in FORMS else []))
        if result.status == 2:
            assert result.err.startswith("error: ")
            assert result.err.count("\n") == 1
        else:
            assert result.out.startswith("verdict")


def test_files_in_the_wrong_order_are_pointed_out(train, cli):
    data, model = train("-s 3")
    assert "give the data file first" in cli("check", model, data).err


def test_an_unexplained_failure_names_the_target_column(tmp_path, judged, data):
    pd.read_csv(data)[list("tpqr")].to_csv(data, index=False)
    answer = tmp_path / "answer.json"
    answer.write_text(json.dumps(COEF.tolist()))
    assert "taken to be 'r'" in judged(data, answer, *STATED)["notes"][-1]
    assert judged(data, answer, *STATED, "--target", "t")["verdict"] == "optimal"


def test_an_index_that_may_count_from_0_or_1_needs_its_base(tmp_path, cli, judged, data):
    best = solve(SOLUTION.problem.replace(nu=0.05))
    assert not {0, 39} & set(best.support)
    answer, stated = tmp_path / "answer.csv", [*STATED[:-1], 0.05]
    pd.DataFrame({"index": best.support + 1, "coef": best.coef[best.support]}).to_csv(answer)
    assert "--index-base" in cli("check", data, answer, *stated).err
    assert judged(data, answer, *stated, "--index-base", 1)["verdict"] == "optimal"
    assert judged(data, answer, *stated, "--index-base", 0)["verdict"] == "not optimal"


def liblinear_text(solver, w, bias):
    header = (
        f"solver_type {solver}\nnr_class 2\nnr_feature {len(w) - (bias >= 0)}\nbias {bias}\nw\n"
    )
    return header + "".join(f"{weight:.17g} \n" for weight in w)


@pytest.mark.parametrize(
    ("solver", "loss"),
    [
        ("L2R_L2LOSS_SVR", "squared_epsilon_insensitive"),
        ("L2R_L1LOSS_SVR_DUAL", "epsilon_insensitive"),
    ],
)
def test_liblinear_models_are_judged_on_its_own_problem(tmp_path, judged, data, solver, loss):
    options = {"intercept_scaling": 2, "tol": 1e-10, "max_iter": 10**6, "random_state": 0}
    fitted = LinearSVR(loss=loss, C=0.1, epsilon=0.1, **options).fit(X, y + 3)
    pd.read_csv(data).assign(t=y + 3).to_csv(data, index=False)
    model = tmp_path / "model.txt"
    model.write_text(liblinear_text(solver, [*fitted.coef_, fitted.intercept_[0] / 2], 2))
    report = judged(data, model, "--C", 0.1)
    assert (report["verdict"], report["intercept"]) == ("optimal", fitted.intercept_[0])
    assert "defaults stand in for --epsilon" in report["notes"][-1]
    assert judged(data, model)["diagnosis"]["mistake"] == "another-C"
    assert judged(data, model, "--C", 0.1, "--model", "epsilon-svr")["verdict"] == "not optimal"


@pytest.mark.skipif(not shutil.which("liblinear-train"), reason="LIBLINEAR is not installed")
@pytest.mark.parametrize("options", ["-s 11", "-s 12 -B 1", "-s 13 -B 3"])
def test_models_that_liblinear_itself_wrote(tmp_path, judged, options):
    files = [str(tmp_path / "data.svm"), str(tmp_path / "model.txt")]
    dump_svmlight_file(X, y, files[0], zero_based=False)
    subprocess.run(["liblinear-train", *f"-q -e 1e-9 -c 0.1 {options}".split(), *files], check=True)
    assert judged(*files, "--C", 0.1)["verdict"] == "optimal"
    assert judged(*files, "--C", 0.1, "--epsilon", 0.3)["verdict"] == "not optimal"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (liblinear_text("L2R_LR", [1], -1), "not a regression"),
        (liblinear_text("L2R_L2LOSS_SVR", [1, 2], -1)[:-3], "promises 2 weights, but 1"),
        (liblinear_text("L2R_L2LOSS_SVR", [1, np.nan], 1), "NaN"),
        ("solver_type L2R_L2LOSS_SVR\nnr_class 2\n", "ends before"),
        ("solver_type L2R_L2LOSS_SVR\nbias 1\nw\n", "no nr_feature"),
    ],
)
def test_bad_liblinear_models_are_explained(text, message):
    with pytest.raises(ValueError, match=message):
        parse_liblinear_model(text, "model")


@pytest.mark.parametrize("kernel", ["-t 0", "-t 2 -g 0.3"])
def test_sparse_files(train, judged, kernel):
    rows = sparse.random_array((40, 5000), density=0.002, random_state=0, format="csr")
    files = train(f"-s 3 {kernel}", rows)
    assert judged(*files, "--C", 1, "--epsilon", 0.1)["verdict"] == "optimal"
    assert judged(*files, "--C", 0.2, "--epsilon", 0.1)["diagnosis"]["mistake"] == "another-C"
