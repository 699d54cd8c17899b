"""Sparse files stay sparse, and LIBSVM's precomputed kernels are read as kernels."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from tubefit import load_model
from tubefit.files.encoding import encode
from tubefit.files.libsvm_writing import write_libsvm_data
from tubefit.files.table import read_table, table_of
from tubefit.problems import Gaussian, Linear
from tubefit.training.fitting import train

i, j = np.ogrid[:40, :30]
X = np.where((7 * i + 3 * j) % 11 == 0, 5 * np.sin(i + 2.0 * j), 0.0)
X[:, 4], X[:, 5], X[:, 6] = 2000 + i[:, 0] % 9, 0, 3
y = np.sin(X[:, 0]) + X[:, 1:4].sum(axis=1) + X[:, 4] / 5


def write_arff(path, X, y):
    head = "".join(f"@attribute {n + 1} real\n" for n in range(X.shape[1]))
    cells = ([f"{n} {v!r}" for n, v in enumerate(row) if v] for row in np.c_[X, y].tolist())
    rows = "".join("{" + ", ".join(row).replace("nan", "?") + "}\n" for row in cells)
    path.write_text(f"@relation r\n{head}@attribute target real\n@data\n{rows}")


@pytest.fixture(params=[write_libsvm_data, write_arff])
def data(request, tmp_path):
    request.param(tmp_path / "data", X, y)
    return tmp_path / "data"


def test_scaling_keeps_the_zeros_and_otherwise_only_shifts_what_a_dense_table_gives(data):
    assert encode(read_table(data), scale=False).X.toarray().tolist() == X.tolist()
    scaled, dense = encode(read_table(data)).X.toarray(), encode(table_of(np.c_[X, y])).X
    assert not scaled[X == 0].any()
    assert scaled - scaled.min(axis=0) == pytest.approx(dense, abs=1e-15)
    assert scaled[:, 4].tolist() == dense[:, 4].tolist()


@pytest.mark.parametrize("kernel", [Gaussian(0.3), Linear()])
def test_a_saved_model_predicts_as_the_dense_one_does_from_any_form(data, tmp_path, kernel):
    model = train("nu-svr", encode(read_table(data)), kernel, C=3.0)[0]
    expected = train("nu-svr", encode(table_of(np.c_[X, y])), kernel, C=3.0)[0].predict(X)
    model.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert sparse.issparse(loaded.predictor.centres) or kernel == Linear()
    assert loaded.predict(data).tobytes() == model.predict(data).tobytes()
    for rows in (data, X, sparse.csr_matrix(X), sparse.coo_array(X)):
        assert loaded.predict(rows) == pytest.approx(expected, abs=1e-5)


def test_new_rows_may_lack_indices_or_bring_others(tmp_path):
    write_libsvm_data(tmp_path / "data", X, y)
    encoding = encode(read_table(tmp_path / "data")).encoding
    new = np.zeros((1, 30))
    new[0, 1] = 2
    for text in ("0 2:2\n", "0 2:2 77:1\n"):
        (tmp_path / "new").write_text(text)
        found = encoding.transform(read_table(tmp_path / "new"))[0].toarray()
        assert found.tolist() == encoding.transform(table_of(new))[0].toarray().tolist()
        assert found[0, 4] == -250


def test_gaps_roles_and_faults_in_a_sparse_file_are_as_in_a_dense_one(tmp_path):
    holed = X.copy()
    holed[3, 8] = holed[5, 4] = holed[5, 6] = np.nan
    write_arff(tmp_path / "data", holed, y)
    table, dense = read_table(tmp_path / "data"), table_of(np.c_[holed, y])
    with pytest.raises(ValueError, match=r"row 4 \(line 37\), column '9': .* the first of 3"):
        encode(table)
    for missing in ("drop", "fill"):
        options = {"ignore": ["2"], "nominal": ["30"], "missing": missing, "scale": False}
        ours, theirs = (encode(t, sample_weight="7", **options) for t in (table, dense))
        assert ours.X.toarray() == pytest.approx(theirs.X, rel=1e-15)
        assert np.isnan(ours.unfilled.toarray()).tolist() == np.isnan(theirs.unfilled).tolist()
    assert np.argwhere(np.isnan(theirs.unfilled)).tolist() == [[3, 6]]
    holed[3, 8] = 1e200
    write_arff(tmp_path / "data", holed, y)
    with pytest.raises(ValueError, match=r"row 4 .* column '9': 1e\+200 is beyond the limit"):
        encode(read_table(tmp_path / "data"))


def test_memory_follows_the_entries_and_not_the_shape(tmp_path):
    rows = np.arange(2000)
    write_libsvm_data(tmp_path / "data", sparse.coo_array((1.0 + rows, (rows, 10 * rows))), rows)
    read_table(tmp_path / "data")  # Loads the libraries.
    tracemalloc.start()
    table = read_table(tmp_path / "data")
    X, _ = encode(table).encoding.transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (X.shape, X.nnz) == ((2000, 19991), 2000)
    assert peak < 32e6  # A tenth of the dense array.


def test_no_command_makes_a_sparse_file_dense(cli, svmutil, tmp_path, monkeypatch):
    def refusing(densify):
        def guarded(matrix, *arguments, **options):
            assert np.prod(matrix.shape) < 30_000, "the inputs were made dense"
            return densify(matrix, *arguments, **options)

        return guarded

    data, model, theirs = (tmp_path / name for name in ("data", "model.json", "theirs"))
    write_libsvm_data(data, sparse.hstack([X[:, :4], sparse.eye_array(40, 3000, k=2960)]), y)
    problem = svmutil.svm_read_problem(str(data))
    svmutil.svm_save_model(str(theirs), svmutil.svm_train(*problem, "-s 4 -g 0.1 -e 1e-9 -q"))
    for form in (sparse.csr_array, sparse.csc_array, sparse.coo_array):
        monkeypatch.setattr(form, "toarray", refusing(form.toarray))
    for arguments in (
        ("fit", data, "--model", "nu-svr", "--test", data, "-o", model),
        ("predict", model, data),
        ("tune", data, "--model", "nu-svr", "--kernel", "linear", "--C", "1,2", "--nu", "0.5"),
        ("check", data, theirs, "--tol", "1e-4"),
    ):
        result = cli(*arguments)
        assert result.status == 0, result.err


K = np.exp(-0.5 * np.square(X[:, None, :4] - X[None, :, :4]).sum(axis=2) - (i - i.T) ** 2 / 400)
PRECOMPUTED = "--kernel", "precomputed", "--no-scale", "--model", "nu-svr", "--C", "2"


def write_kernel(path, rows):
    """As LIBSVM's users do it, with six digits."""
    cells = (" ".join(f"{n}:{value:g}" for n, value in enumerate([r + 1, *K[r]])) for r in rows)
    path.write_text("".join(f"{y[r]} {row}\n" for r, row in zip(rows, cells, strict=True)))
    return path


@pytest.mark.parametrize(
    "rows", [range(40), range(39, -1, -1), [7, 2, 30, 11, 5, 19]], ids=["all", "shuffled", "some"]
)
def test_a_precomputed_file_is_fitted_predicted_and_checked_as_by_libsvm(
    cli, svmutil, tmp_path, rows
):
    data, new = write_kernel(tmp_path / "data", rows), write_kernel(tmp_path / "new", range(40))
    theirs = svmutil.svm_train(*svmutil.svm_read_problem(str(data)), "-s 4 -t 4 -c 2 -e 1e-9 -q")
    expected = svmutil.svm_predict(*svmutil.svm_read_problem(str(new)), theirs, "-q")[0]
    assert cli("fit", data, *PRECOMPUTED, "-o", tmp_path / "model.json").status == 0
    # In new rows, index 0 may hold anything.
    new.write_text(new.read_text().replace(" 0:1", " 0:9"))
    predicted = cli("predict", tmp_path / "model.json", new).out.split()[1:]
    assert list(map(float, predicted)) == pytest.approx(expected, abs=1e-4)
    svmutil.svm_save_model(str(tmp_path / "theirs"), theirs)
    assert cli("check", data, tmp_path / "theirs", "--C", "2", "--tol", "1e-4").status == 0


def test_the_other_commands_read_a_precomputed_file(cli, tmp_path):
    data = write_kernel(tmp_path / "data", range(40))
    for command, *options in (
        ("tune", "--nu", "0.5"),
        ("verify",),
        ("reference", "-o", tmp_path / "case.json"),
    ):
        result = cli(command, data, *PRECOMPUTED, *options)
        assert result.status == 0, result.err
    stored = json.loads((tmp_path / "case.json").read_text())["problem"]["X"]
    assert np.array(stored) == pytest.approx(K, abs=1e-5)


def test_a_dropped_row_takes_its_column_of_the_kernel_with_it(tmp_path):
    (tmp_path / "data").write_text("1 0:1 1:4 2:1 3:2\nnan 0:2 1:1 2:5 3:1\n3 0:3 1:2 2:1 3:6\n")
    assert encode(read_table(tmp_path / "data"), missing="drop", scale=False).X.tolist() == [
        [4, 2],
        [2, 6],
    ]


def test_a_wide_table_that_numbers_its_rows_is_no_kernel(tmp_path):
    (tmp_path / "data").write_text("1 0:1 1:4 2:1 3:2\n2 0:2 1:3 2:5 3:1\n")
    assert encode(read_table(tmp_path / "data")).X.shape == (2, 4)
