"""Bad input is refused with its cause."""

import numpy as np
import pytest
from samples import make, toy

import tubefit
from tubefit import problems
from tubefit.problems import MODELS, EpsilonSVR, NuELR, NuSVR, Precomputed, RandomFeatures

X, y = toy()


def spoilt(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": spoilt(X, (3, 1), np.nan)}, r"NaN at X\[3, 1\]"),
        ({"y": spoilt(y, 4, np.inf)}, r"infinity at y\[4\]"),
        ({"y": 1e200 * y}, "on a scale of at most"),
        ({"y": 1e-200 * y}, "varies on a scale"),
        ({"y": y[:-1]}, "y has 19 entries, but X has 20 rows"),
        ({"X": X[:, 0]}, r"X must have one row per sample.*\(20,\)"),
        ({"X": X[:0], "y": y[:0]}, "X is empty"),
        ({"C": 0}, "C must be in"),
        ({"C": np.nan}, "C must be in"),
        ({"nu": 1.5, "epsilon": -1}, "(nu|epsilon) must be in"),
        ({"sample_weight": -np.ones(20)}, "sample_weight must not be negative"),
        ({"sample_weight": np.zeros(20)}, "sample_weight is zero for every row"),
        ({"X": -1e3 * X, "kernel": RandomFeatures(activation="exp")}, "exp activation overflows"),
        ({"X": 1e60 * X, "kernel": problems.Polynomial()}, "kernel overflows"),
        ({"X": 1e20 * X, "kernel": problems.Linear()}, "scale is beyond double precision"),
        ({"kernel": Precomputed()}, "must be square"),
    ],
)
def test_bad_values(model, changes, cause):
    with pytest.raises(ValueError, match=cause):
        make(model, **({"X": X, "y": y} | changes))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"C": "1"}, "C must be a number, got '1'"),
        ({"kernel": "rbf"}, "kernel must be a kernel"),
        ({"X": X + 1j}, "X must be an array of real numbers"),
        ({"y": ["a"] * 20}, "y must be an array of real numbers"),
    ],
)
def test_bad_types(changes, cause):
    with pytest.raises(TypeError, match=cause):
        NuSVR(**({"X": X, "y": y} | changes))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: problems.Gaussian(gamma=-1), "gamma must be in"),
        (lambda: problems.Polynomial(coef0=-1), "indefinite"),
        (lambda: RandomFeatures(n_hidden=0), "n_hidden must be at least 1"),
        (lambda: RandomFeatures(activation="relu"), "activation must be one of"),
        (lambda: NuELR(X, y, C=1, total_C=20), "not both"),
        (lambda: problems.EpsilonWLSSVR(X, y, weights=np.arange(20)), "weights must be positive"),
        (lambda: NuSVR(np.zeros((250_001, 1)), np.zeros(250_001)), "at most 250,000 rows"),
    ],
)
def test_bad_settings(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_a_precomputed_kernel_must_be_symmetric_and_semidefinite():
    with pytest.raises(ValueError, match="negative eigenvalue -1,"):
        EpsilonSVR([[1, 2], [2, 1]], [0, 1], kernel=Precomputed())
    with pytest.raises(ValueError, match=r"asymmetry is 0\.9"):
        EpsilonSVR([[1, 0.9], [0, 1]], [0, 1], kernel=Precomputed())


def test_an_eigenvalue_negative_by_rounding_is_accepted():
    K = (1e3 * X) @ (1e3 * X).T
    assert np.linalg.eigvalsh(K)[0] < 0
    assert tubefit.solve(EpsilonSVR(K, y, kernel=Precomputed())).converged


def test_what_cannot_fit_in_memory_is_refused_with_its_need():
    with pytest.raises(MemoryError, match=r"would need 8,000\.0 GB"):
        NuELR(np.zeros((10**6, 1)), np.zeros(10**6), kernel=RandomFeatures(10**6))


def test_total_c_counts_rows_by_their_weight():
    assert NuELR(X, y, total_C=10).C == 0.5
    assert NuELR(X, y, total_C=10, sample_weight=np.full(20, 2)).C == 0.25
    assert NuELR(X, y).replace(total_C=40).C == 2


def test_a_problem_keeps_its_own_copy_of_the_data():
    inputs = X.copy()
    problem = NuSVR(inputs, y)
    inputs[:] = 0
    np.testing.assert_array_equal(problem.X, X)


def test_predict_checks_its_input():
    with pytest.raises(ValueError, match="X has 1 columns, but the model has 2"):
        tubefit.solve(NuSVR(X, y)).predict(X[:, :1])
