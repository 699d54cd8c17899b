from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import KERNELS, wavy
from scipy.special import expit
from sklearn.metrics.pairwise import polynomial_kernel

from tubefit import problems


@given(st.integers(1, 300), st.integers(1, 11), st.floats(-3, 3), st.sampled_from([0, 1e6]))
def test_gaussian_entries_are_right_to_rounding(rows, inputs, log_gamma, offset):
    X, gamma = wavy(rows, inputs)[0] + offset, 10**log_gamma
    exponent = -gamma * np.square(X[:7, None] - X).sum(axis=2)
    K = problems.Gaussian(gamma).matrix(X[:7], X)
    assert (abs(K - np.exp(exponent)) <= 1e-15 * (1 - exponent) * K + 1e-86).all()


@pytest.mark.parametrize(("real", "ulps"), [(np.float64, 1.1), (np.float32, 2)])
def test_the_exponential_is_right_to_its_last_bits(real, ulps):
    x = (np.arange(6 * 2**9)[:, None] / 2**9).astype(real)  # Their squares are exact.
    found = problems.Gaussian(1.0).matrix(x[:1], x)[0]
    with localcontext(prec=30):
        exact = [(-(Decimal(float(value)) ** 2)).exp() for value in x[:, 0]]
        errors = [abs(Decimal(float(a)) / b - 1) for a, b in zip(found, exact, strict=True)]
    assert max(errors) < ulps * float(np.finfo(real).eps)


def test_a_symmetric_matrix_filled_in_pieces_has_the_same_bits():
    X, kernel = wavy(1501, 30)[0], problems.Gaussian(0.3)
    np.testing.assert_array_equal(kernel.matrix(X, X), kernel.matrix(X, X.copy()))


@pytest.mark.parametrize("gamma", [0.05, 30.0])
def test_gaussian_entries_with_many_inputs(gamma):
    X, y = wavy(300, 60)
    X, kernel = X + 1e6, problems.Gaussian(gamma)
    exact = np.exp(-gamma * np.square(X[:, None] - X).sum(axis=2))
    np.testing.assert_allclose(kernel.matrix(X, X), exact, rtol=1e-14, atol=1e-50)
    np.testing.assert_allclose(kernel.expand(X, y, X), exact @ y, rtol=1e-13)


@pytest.mark.parametrize("degree", range(6))
def test_polynomial_matches_scikit_learn(degree):
    X = wavy()[0] - 0.5
    K = problems.Polynomial(degree, gamma=0.7, coef0=0.2).matrix(X, X)
    np.testing.assert_allclose(
        K,
        polynomial_kernel(X, degree=degree or 1, gamma=0.7, coef0=0.2) if degree else 1,
        atol=1e-15,
    )


@pytest.mark.parametrize(
    ("name", "G"),
    [
        ("sigmoid", expit),
        ("sin", np.sin),
        ("hardlim", lambda z: z >= 0),
        ("exp", lambda z: np.exp(-z)),
    ],
)
def test_random_features_follow_the_paper(name, G):
    X, kernel = wavy()[0], problems.RandomFeatures(500, name, seed=3)
    weights, biases = kernel.hidden_layer(3)
    assert -1 < weights.min() < -0.9 < 0.9 < weights.max() < 1
    assert 0 <= biases.min() < 0.1 < 0.9 < biases.max() < 1
    np.testing.assert_allclose(kernel.features(X), G(X @ weights + biases), atol=1e-14)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gram_operator_agrees_with_the_matrix(kernel):
    X, y = wavy(300)
    gram, rows = problems.ELR(X, y, kernel=KERNELS[kernel]).gram, np.arange(0, 300, 7)
    K = gram.kernel.matrix(X, X)
    np.testing.assert_allclose(gram.norms**2, K.diagonal())
    np.testing.assert_allclose(gram.block(rows, np.arange(300)[::-1].copy()), K[rows, ::-1])
    np.testing.assert_allclose(gram.dot(rows, y[rows]), K[:, rows] @ y[rows])
    np.testing.assert_allclose(gram.subset(rows).matrix(), K[np.ix_(rows, rows)])


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no long doubles here")
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_rounding_estimate_covers_the_real_error(kernel):
    X, y = wavy(300)
    gram, coef = problems.ELR(X, y, kernel=KERNELS[kernel]).gram, 1e6 * np.sort(y - y.mean())
    fitted, error = gram.measure(coef)
    real = abs(fitted - gram.measure(coef, extended=True)[0])
    assert (real <= error).all()
    assert real.mean() > error.mean() / 300


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-17, reason="long doubles are doubles here")
@given(st.integers(1, 20), st.floats(-3, 1), st.sampled_from([0.0, 1e6]))
def test_gaussian_entries_in_long_doubles(inputs, log_gamma, offset):
    X, gamma = wavy(5, inputs)[0] + offset, 10**log_gamma
    K = problems.Gaussian(gamma).matrix(X.astype(np.longdouble), X.astype(np.longdouble))
    with localcontext(prec=80):
        for (i, j), entry in np.ndenumerate(K):
            distance = sum((Decimal(a) - Decimal(b)) ** 2 for a, b in zip(X[i], X[j], strict=True))
            high = float(entry)
            found = Decimal(high) + Decimal(float(entry - high))
            assert abs(found / (-Decimal(gamma) * distance).exp() - 1) < 3e-19


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 0.0), (1.0, 1e6), (1e40, 0.0), (1e-40, 0.0)])
def test_the_rough_kernel_is_right_to_single_precision_in_any_units(scale, offset):
    X, y = wavy(300)
    gram = problems.NuSVR(X * scale + offset, y, kernel=problems.Gaussian(9 / scale**2)).gram
    rough, rows = gram.rough(), np.arange(300)
    assert rough.matrix().dtype == np.float32
    np.testing.assert_allclose(rough.matrix(), gram.matrix(), atol=2e-6)
    np.testing.assert_allclose(rough.dot(rows, y), gram.dot(rows, y), atol=1e-4)


def test_hidden_layers_that_differ_only_in_their_weights_are_unequal():
    first, same, other = (
        problems.RandomFeatures(weights=[[weight, 2.0]], biases=[0.0, 1.0]) for weight in (1, 1, 3)
    )
    assert len({first, same, other}) == 2
    assert first == same != other


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-17, reason="long doubles are doubles here")
def test_a_sum_in_long_doubles_keeps_small_terms_between_large_ones():
    gram = problems.ELR(np.ones((41, 1)), np.zeros(41), kernel=problems.Linear()).gram
    coef = np.array([2.0**70] * 20 + [1.0] + [-(2.0**70)] * 20)
    assert gram.output_weights(coef, extended=True)[0] == 1
