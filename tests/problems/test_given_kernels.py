"""Kernel matrices that the user supplies, precomputed or by a function."""

import numpy as np
import pytest
from samples import wavy
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel, sigmoid_kernel
from sklearn.svm import SVR

from tubefit import check, problems, solve

X, y = wavy(300)
SINGLES = X.astype(np.float32)


def written(K, style):
    return np.char.mod(style, K).astype(float)


def problem_of(K):
    return problems.EpsilonSVR(K, y[: len(K)], kernel=problems.Precomputed())


@pytest.mark.parametrize(
    "K",
    [
        pytest.param(SINGLES @ SINGLES.T, id="linear in singles"),
        pytest.param(rbf_kernel(SINGLES), id="gaussian in singles"),
        pytest.param(written(rbf_kernel(SINGLES), "%.9g"), id="singles written out"),
        pytest.param(written(rbf_kernel(X), "%g"), id="%g"),
        pytest.param(written(1e4 * X @ X.T, "%g"), id="%g, large"),
        pytest.param(written(rbf_kernel(X), "%.5f"), id="%.5f"),
    ],
)
def test_a_matrix_that_only_rounding_makes_indefinite_is_fitted_and_named(K):
    problem = problem_of(K)
    added = problem.gram.added_diagonal
    assert 0 < added <= -10 * np.linalg.eigvalsh(K.astype(float))[0] * 1.5
    assert f"{added:.1e} added to the diagonal" in problem.gram.note
    assert np.linalg.eigvalsh(problem.X)[0] > 0
    solution = solve(problem)
    assert check(problem, solution, tol=1e-9)
    if K.max() < 10:
        theirs = SVR(kernel="precomputed", tol=1e-6).fit(K, y).predict(K)
        np.testing.assert_allclose(solution.predict(K), theirs, atol=2e-3)


def test_a_matrix_in_full_doubles_is_taken_as_it_is():
    K = 1e6 * (X @ X.T)
    problem = problem_of(K)
    assert problem.gram.note is None
    np.testing.assert_array_equal(problem.X, K)


@pytest.mark.parametrize(
    "K",
    [
        pytest.param(np.array([[1.0, 2], [2, 1]]), id="whole numbers"),
        pytest.param(rbf_kernel(X) - 1e-8 * np.eye(300), id="slightly, in doubles"),
        pytest.param((rbf_kernel(X) - 1e-3 * np.eye(300)).astype(np.float32), id="singles"),
        pytest.param(sigmoid_kernel(SINGLES, gamma=1), id="tanh"),
        pytest.param(rbf_kernel(X).round(1), id="one digit"),
    ],
)
def test_a_truly_indefinite_matrix_is_refused(K):
    for _ in range(2):  # A refusal is not remembered as a pass.
        with pytest.raises(ValueError, match="negative eigenvalue"):
            problem_of(K)


def test_a_matrix_is_factorised_once_however_often_it_or_its_parts_are_used(monkeypatch):
    K = rbf_kernel(X, gamma=0.123)
    gram = problem_of(K).gram
    monkeypatch.setattr("scipy.linalg.lapack.dpotrf", lambda *_, **__: pytest.fail("checked again"))
    problem_of(K.copy())
    problems.NuSVR(gram.subset(np.arange(100)), y[:100])
    K[5, 5] = -1.0
    with pytest.raises(pytest.fail.Exception):
        problem_of(K)


def test_a_function_is_a_kernel():
    solution = solve(problems.NuSVR(X, y, kernel=laplacian_kernel))
    given = solve(problems.NuSVR(laplacian_kernel(X), y, kernel=problems.Precomputed()))
    new = wavy(9, seed=1)[0]
    np.testing.assert_allclose(solution.predict(new), given.predict(laplacian_kernel(new, X)))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda A, B: -A @ B.T, "function kernel is indefinite"),
        (lambda A, B: A @ B[:3].T, r"shape \(300, 3\)"),
        (lambda A, B: np.nan * A @ B.T, "NaN"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(function, cause):
    with pytest.raises(ValueError, match=cause):
        problems.NuSVR(X, y, kernel=function)
