"""Every form of a Gram matrix gives the kernel's entries, and measures from the data alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import KERNELS, wavy
from scipy import sparse
from threadpoolctl import threadpool_limits

from tubefit import problems
from tubefit.problems import extended

FORMS = {
    "computed": lambda gram: gram,
    "stored": lambda gram: gram.stored(),
    "roomy cache": lambda gram: gram.cached(1e9),
    "tight cache": lambda gram: gram.cached(8 * 20 * len(gram)),
}


def patchy(rows, inputs, seed=0):
    """Columns that run from full to nearly empty, and an empty row."""
    X, y = wavy(rows, inputs, seed)
    X *= np.random.default_rng(seed).random(X.shape) < np.geomspace(1, 0.01, inputs)
    X[0] = 0.0
    return X, y


def by_formula(kernel, A, B):
    match kernel:
        case problems.Gaussian():
            return np.exp(-kernel.gamma * np.square(A[:, None] - B).sum(axis=2))
        case problems.Polynomial():
            return (kernel.gamma * A @ B.T + kernel.coef0) ** kernel.degree
    return kernel.features(A) @ kernel.features(B).T


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 90), st.sampled_from([1, 5, 70]), st.booleans())
def test_any_sequence_of_requests(form, kernel, seed, n, inputs, is_sparse):
    random, (X, y) = np.random.default_rng(seed), patchy(n, inputs, seed)
    given_X = sparse.csr_array(X) if is_sparse else X
    source = problems.ELR(given_X, y, kernel=KERNELS[kernel]).gram
    K, gram = by_formula(source.kernel, X, X), FORMS[form](source)
    assert sparse.issparse(gram.X) == is_sparse

    def agree(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-13 * max(K.max(), 1) * n)

    agree(gram.norms**2, K.diagonal())
    agree(gram.matrix(), K)
    agree(gram.measure(y)[0], K @ y)
    for _ in range(4):
        rows, columns = (random.integers(n, size=random.integers(1, 40)) for _ in range(2))
        coef, square = random.standard_normal((2, len(rows))), K[rows][:, rows]
        agree(gram.dot(rows, coef[0]), coef[0] @ K[rows])
        agree(gram.dot_at(columns, rows, coef[0]), coef[0] @ K[rows][:, columns])
        agree(np.tril(gram.triangle(rows)), np.tril(square))
        agree(gram.block(columns, rows), K[columns][:, rows])
        agree(gram.rows(rows), K[rows])
        agree(gram.subset(rows).matrix(), square)
        agree(gram.multiplier(rows, random.choice([1, 1e9])).apply(coef), coef @ square)


@pytest.mark.parametrize("kernel", [problems.Gaussian("scale"), problems.Polynomial(2, "scale")])
@pytest.mark.parametrize("inputs", [5, 70])
def test_sparse_and_dense_rows_are_interchangeable(kernel, inputs):
    (X, y), weights = patchy(50, inputs), np.arange(50) % 3
    dense, compressed = (
        problems.NuSVR(form(X), y, kernel=kernel, sample_weight=weights).kernel
        for form in (np.array, sparse.coo_matrix)
    )
    assert compressed.gamma == pytest.approx(dense.gamma, rel=1e-13)
    expected = by_formula(dense, X[:7], X) @ y
    for centres in (X, sparse.csr_array(X)):
        for new in (X[:7], sparse.csr_array(X[:7])):
            np.testing.assert_allclose(dense.expand(centres, y, new), expected, rtol=1e-12)


@pytest.mark.parametrize("inputs", [3, 40])
@pytest.mark.parametrize("share", [0.1, 0.4, 1.0])
def test_a_measure_in_many_tiles_and_pieces_counts_every_entry_once(inputs, share):
    X, y = wavy(2300, inputs)
    gram = problems.NuSVR(X, y, kernel=problems.Gaussian("scale")).gram
    K, coef = gram.matrix(), y * (np.random.default_rng(0).random(2300) < share)
    np.testing.assert_allclose(gram.measure(coef)[0], K @ coef, atol=1e-10)
    np.testing.assert_array_equal(np.tril(gram.triangle(np.arange(2300))), np.tril(K))


def test_a_bad_sparse_entry_is_named():
    X = sparse.csr_array(np.array([[0, 1.0], [0, 0], [0, np.nan]]))
    with pytest.raises(ValueError, match=r"NaN at X\[2, 1\]"):
        problems.NuSVR(X, np.zeros(3))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("form", "inputs"), [(np.array, 3), (np.array, 70), (sparse.csr_array, 70)]
)
@pytest.mark.parametrize("rows", [300, 800])
def test_the_rounding_estimate_covers_the_real_error(kernel, form, inputs, rows):
    X, y = patchy(rows, inputs)
    gram = problems.ELR(form(X), y, kernel=KERNELS[kernel]).gram
    coef = 1e6 * np.sort(y - y.mean()) * (np.arange(rows) % 9 > 0)
    fitted, error = gram.measure(coef)
    real = abs((extended.measure(gram, coef)[0] - fitted).high)
    assert (real <= error).all()
    assert real.mean() > error.mean() / 300


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.0), (1.0, 1e6), (1e40, 0.0), (1e-40, 0.0)])
def test_singles_are_right_to_their_precision_in_any_units(scale, offset):
    X, y = wavy(300)
    gram = problems.NuSVR(X * scale + offset, y, kernel=problems.Gaussian(9 / scale**2)).gram
    singles, rows = gram.in_singles(), np.arange(300)
    assert singles.matrix().dtype == np.float32
    np.testing.assert_allclose(singles.matrix(), gram.matrix(), atol=2e-6)
    np.testing.assert_allclose(singles.dot(rows, y), gram.dot(rows, y), atol=1e-4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("fault", [1 + 1e-10, 0.0, np.nan, -1.0])
@pytest.mark.parametrize(
    "kernel", [problems.Gaussian("scale"), *(problems.Polynomial(d, "scale") for d in (1, 2, 3, 7))]
)
def test_a_stored_entry_that_is_wrong_never_reaches_a_measure(form, fault, kernel):
    X, y = patchy(400, 900)
    gram = problems.NuSVR(form(X), y, kernel=kernel).gram
    stored = gram.stored()
    K = stored.lazy_rows(np.float64).K
    assert gram.confirms(K)
    K[321, 123] *= fault
    assert not gram.confirms(K)
    np.testing.assert_array_equal(stored.measure(y)[0], gram.measure(y)[0])


@pytest.mark.parametrize(
    ("kernel", "inputs"), [("gaussian", 5), ("gaussian", 70), ("polynomial", 70), ("linear", 70)]
)
def test_any_number_of_threads_gives_the_same_bits(kernel, inputs):
    X, y = wavy(1501, inputs)
    gram, rows, results = problems.ELR(X, y, kernel=KERNELS[kernel]).gram, np.arange(1501), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            whole = gram.matrix() if kernel != "linear" else gram.rows(rows)
            results.append([whole, gram.dot(rows, y), *gram.measure(y)])
    for one, many in zip(*results, strict=True):
        np.testing.assert_array_equal(one, many)
    np.testing.assert_allclose(results[0][0][::97], by_formula(gram.kernel, X[::97], X), rtol=1e-12)
