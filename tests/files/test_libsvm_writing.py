"""LIBSVM itself reads the files written for it, and predicts what tubefit does."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from tubefit.files.encoding import encode
from tubefit.files.libsvm_writing import export_libsvm, write_libsvm_data
from tubefit.files.table import read_table, table_of
from tubefit.problems import Gaussian, Linear, Polynomial, Precomputed, RandomFeatures
from tubefit.training.fitting import train

i = np.arange(30)
X = np.column_stack([np.sin(i), (2 + np.cos(3 * i)) * (i % 3 > 0), np.full(30, 0.7), i % 7 / 3])
y = 100 + np.sin(2 * i) + 5 * X[:, 0] + X[:, 1]


@pytest.fixture(params=["library", "program"])
def svm_predict(request, tmp_path):
    def by_library(data, model):
        svmutil = request.getfixturevalue("svmutil")
        targets, rows = svmutil.svm_read_problem(str(data))
        loaded = svmutil.svm_load_model(str(model))
        return svmutil.svm_predict(targets, rows, loaded, "-q")[0]

    def by_program(data, model):
        subprocess.run(["svm-predict", "-q", data, model, tmp_path / "predicted"], check=True)
        return np.loadtxt(tmp_path / "predicted")

    if request.param == "program" and not shutil.which("svm-predict"):
        pytest.skip("svm-predict is not installed")
    return by_library if request.param == "library" else by_program


@pytest.mark.parametrize(
    ("name", "kernel", "options", "given"),
    [
        ("nu-svr", Gaussian(0.3), {"scale": False}, {}),
        ("epsilon-svr", Gaussian(0.3), {"scale": False}, {"epsilon": 50.0}),
        ("epsilon-lssvr", Polynomial(2, 0.3, 1.5), {"scale": False, "ignore": ["2"]}, {}),
        ("epsilon-svr", Linear(), {}, {}),
        ("nu-elr", Linear(), {"ignore": ["1"]}, {}),
        ("nu-svr", Precomputed(), {"scale": False}, {}),
    ],
)
def test_libsvm_predicts_the_same_from_the_raw_file(
    tmp_path, svm_predict, name, kernel, options, given
):
    data, saved = tmp_path / "data", tmp_path / "model"
    if kernel.name == "precomputed":
        # So narrow that the matrix holds zeros and subnormal numbers.
        write_libsvm_data(data, np.exp(-180.0 * np.subtract.outer(i, i) ** 2), y, precomputed=True)
    else:
        write_libsvm_data(data, X, y)
    model = train(name, encode(read_table(data), **options), kernel, C=3.0, **given)[0]
    export_libsvm(model, saved)
    assert svm_predict(data, saved) == pytest.approx(model.predict(data), rel=1e-13)


def test_the_inputs_of_a_table_are_numbered_from_1(tmp_path, svm_predict):
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "skip": 1.0 * i, "b": X[:, 1]})
    dataset = encode(table_of(frame), target="y", ignore=["skip"], scale=False)
    model = train("nu-svr", dataset, Gaussian(0.3), C=3.0)[0]
    assert "'a', 'b', from index 1" in export_libsvm(model, tmp_path / "model")
    write_libsvm_data(tmp_path / "data", csr_array(X[:, :2]), y)
    predicted = svm_predict(tmp_path / "data", tmp_path / "model")
    assert predicted == pytest.approx(model.predict(frame), rel=1e-13)


def test_data_reads_back_exactly(tmp_path):
    write_libsvm_data(tmp_path / "data", X / 3, y)
    dataset = encode(read_table(tmp_path / "data"), scale=False)
    assert (dataset.X.tolist(), dataset.y.tolist()) == ((X / 3).tolist(), y.tolist())


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (Gaussian(), {}, "cannot hold the scaling of its inputs: add --no-scale"),
        (Polynomial(), {}, "cannot hold the scaling"),
        (Linear(), {"nominal": ["4"]}, "column '4' holds categories"),
        (Gaussian(), {"scale": False, "ignore": ["2"]}, "would count index '2'"),
        (RandomFeatures(5), {"scale": False}, "LIBSVM has no elm kernel"),
    ],
)
def test_a_model_that_libsvm_would_get_wrong_is_refused(tmp_path, kernel, options, message):
    write_libsvm_data(tmp_path / "data", X, y)
    model = train("nu-svr", encode(read_table(tmp_path / "data"), **options), kernel, C=3.0)[0]
    with pytest.raises(ValueError, match=message):
        export_libsvm(model, tmp_path / "model")
    assert not (tmp_path / "model").exists()
