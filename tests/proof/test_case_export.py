"""Cases as QPs and as LIBSVM files, put to the programs that they are for."""

import json
import shutil
import subprocess

import clarabel
import highspy
import numpy as np
import pytest
from samples import KERNELS, make, wavy
from scipy import io, sparse

import tubefit
from tubefit import problems
from tubefit.files.case_export import FORMATS, NotExpressible, export_case
from tubefit.validation.conformance.selection import SUITE
from tubefit.validation.qp import export_qp


def shipped(name):
    return tubefit.load_case(SUITE / f"{name}.json")


def read_mps(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_general_solver_finds_the_exported_minimum(model, tmp_path):
    case = tubefit.make_case(
        make(model, *wavy(16), kernel=KERNELS["gaussian"], sample_weight=np.arange(16) % 4)
    )
    for suffix in ("npz", "mat", "json", "mps"):
        export_qp(case, tmp_path / f"qp.{suffix}")
    qp = dict(np.load(tmp_path / "qp.npz"))
    assert np.array_equal(io.loadmat(tmp_path / "qp.mat")["P"], qp["P"])
    assert json.loads((tmp_path / "qp.json").read_text())["q"] == qp["q"].tolist()
    assert qp["x"] @ (qp["P"] @ qp["x"] / 2 + qp["q"]) == pytest.approx(qp["minimum"], rel=1e-12)
    rows = np.vstack([qp["A"], qp["G"], -np.eye(32), np.eye(32)])
    limits = np.concatenate([qp["b"], qp["h"], -qp["lb"], qp["ub"]])
    cones = [clarabel.ZeroConeT(len(qp["b"])), clarabel.NonnegativeConeT(len(qp["h"]) + 64)]
    P, A = sparse.csc_matrix(np.triu(qp["P"])), sparse.csc_matrix(rows)
    found = clarabel.DefaultSolver(P, qp["q"], A, limits, cones, clarabel.DefaultSettings()).solve()
    assert found.obj_val == pytest.approx(qp["minimum"], rel=1e-6)

    highs = read_mps(tmp_path / "qp.mps")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(qp["minimum"], rel=1e-6)
    alpha, alpha_star = np.reshape(highs.getSolution().col_value, (2, -1))
    assert alpha_star - alpha == pytest.approx(case.solution.coef, abs=1e-3)
    comment = (tmp_path / "qp.mps").read_text().splitlines()[0]
    assert comment == f"* tubefit-qp 1, minimum {-case.solution.objective!r}"


def test_mps_is_refused_where_it_would_lose_the_kernel(tmp_path):
    X, y = wavy(6)
    case = tubefit.make_case(problems.ELR(1e-7 * X, y, kernel=problems.Linear(), C=1e14))
    with pytest.raises(NotExpressible, match="drops entries"):
        export_qp(case, tmp_path / "qp.mps")
    assert list(tmp_path.iterdir()) == []


def libsvm_in_python(stem):
    svmutil = pytest.importorskip("libsvm.svmutil")
    y, X = svmutil.svm_read_problem(f"{stem}.train")
    options = stem.with_suffix(".options").read_text()
    trained = svmutil.svm_train(y, X, f"{options} -e 1e-9 -q")
    test = svmutil.svm_read_problem(f"{stem}.test")
    models = svmutil.svm_load_model(f"{stem}.model"), trained
    return [svmutil.svm_predict(*test, model, "-q")[0] for model in models]


def libsvm_programs(stem):
    if not shutil.which("svm-train"):
        pytest.skip("svm-train is not installed")
    options = stem.with_suffix(".options").read_text().split()
    subprocess.run(
        ["svm-train", *options, "-e", "1e-9", "-q", f"{stem}.train", f"{stem}.new"], check=True
    )
    for model in (f"{stem}.model", f"{stem}.new"):
        subprocess.run(["svm-predict", "-q", f"{stem}.test", model, f"{stem}.out"], check=True)
        yield np.loadtxt(f"{stem}.out")


@pytest.mark.parametrize("libsvm", [libsvm_in_python, libsvm_programs])
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed", "sparse"])
def test_libsvm_predicts_and_trains_to_the_held_out_values(kernel, libsvm, tmp_path):
    X, y = wavy(15)
    if kernel == "precomputed":
        problem = problems.NuSVR(np.exp(X @ X.T), y, kernel=problems.Precomputed(), C=2, nu=0.3)
    elif kernel == "sparse":
        problem = problems.NuSVR(sparse.csr_array(X * (X > 0.5)), y, C=2, nu=0.3)
    else:
        problem = problems.EpsilonSVR(X, y, kernel=KERNELS[kernel], C=2, epsilon=0.05)
    case = tubefit.make_case(problem, name="mine")
    export_case(case, tmp_path, "libsvm")
    stored, trained = libsvm(tmp_path / "mine")
    expected = case.held_out.predictions
    assert np.loadtxt(tmp_path / "mine.test", usecols=0).tolist() == expected.tolist()
    assert stored == pytest.approx(expected, abs=1e-12)
    assert trained == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "message"), [("elr.linear", "not elr"), ("nu-svr.integer-weights", "weights")]
)
def test_a_problem_that_libsvm_lacks_is_refused(name, message, tmp_path):
    with pytest.raises(NotExpressible, match=message):
        export_case(shipped(name), tmp_path, "libsvm")
    assert list(tmp_path.iterdir()) == []


def test_each_format_is_written_under_the_name_of_the_case(tmp_path):
    for format in FORMATS:
        export_case(shipped("nu-svr.nu-0.999"), tmp_path, format)
    suffixes = {path.name.removeprefix("nu-svr.nu-0.999.") for path in tmp_path.iterdir()}
    assert suffixes == {"json", "txt", "mps", "npz", "mat", "train", "options", "model", "test"}


@pytest.mark.parametrize("name", ["../mine", "..\\mine", "C:mine", ".."])
def test_a_name_stays_inside_the_folder(name, tmp_path):
    case = tubefit.make_case(problems.NuSVR(*wavy(3)), name=name)
    with pytest.raises(ValueError, match="cannot be a file's name"):
        export_case(case, tmp_path, "libsvm")
