from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import wavy
from scipy import sparse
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
    gram = problems.NuSVR(x, x[:, 0]).gram
    found = (gram.in_singles() if real is np.float32 else gram).rows(np.zeros(1, np.intp))[0]
    assert found.dtype == real
    with localcontext(prec=30):
        exact = [(-(Decimal(float(value)) ** 2)).exp() for value in x[:, 0]]
        errors = [abs(Decimal(float(a)) / b - 1) for a, b in zip(found, exact, strict=True)]
    assert max(errors) < ulps * float(np.finfo(real).eps)


@pytest.mark.parametrize("gamma", [0.05, 30.0])
def test_gaussian_entries_with_many_inputs(gamma):
    X, y = wavy(300, 60)
    X, kernel = X + 1e6, problems.Gaussian(gamma)
    exact = np.exp(-gamma * np.square(X[:, None] - X).sum(axis=2))
    np.testing.assert_allclose(kernel.matrix(X, X), exact, rtol=1e-14, atol=1e-50)
    np.testing.assert_allclose(kernel.expand(X, y, X), exact @ y, rtol=1e-13)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_near_pairs_far_from_the_centre_keep_their_digits(form):
    X = wavy(40, 400)[0]
    X[X < 0.9] = 0.0
    X[:4, 0] += 1e6  # Here |a|^2 + |b|^2 - 2 a . b would cancel twelve digits.
    exact = np.exp(-0.01 * np.square(X[:, None] - X).sum(axis=2))
    found = problems.Gaussian(0.01).matrix(form(X), form(X))
    np.testing.assert_allclose(found, exact, rtol=1e-14, atol=1e-50)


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


def test_hidden_layers_that_differ_only_in_their_weights_are_unequal():
    first, same, other = (
        problems.RandomFeatures(weights=[[weight, 2.0]], biases=[0.0, 1.0]) for weight in (1, 1, 3)
    )
    assert len({first, same, other}) == 2
    assert first == same != other


def test_the_weight_scale_multiplies_a_drawn_layer_once():
    X = wavy()[0]
    plain, steep = (problems.RandomFeatures(9, weight_scale=scale) for scale in (1, 30))
    bound = steep.bind(X, np.ones(len(X)))
    for layer in (steep.hidden_layer(3), bound.bind(X, np.ones(len(X))).hidden_layer(3)):
        np.testing.assert_array_equal(np.vstack(layer), 30 * np.vstack(plain.hidden_layer(3)))
    assert plain != steep
