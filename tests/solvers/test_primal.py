"""The method in the space of w, on problems where K u has too few digits."""

import numpy as np
import pytest
from samples import make, raw_columns, wavy
from scipy import sparse

import tubefit
from tubefit import problems
from tubefit.problems import Linear, RandomFeatures, certify
from tubefit.solvers import primal

every_model = pytest.mark.parametrize("model", problems.MODELS)


def certified(problem, start=None, tol=1e-9):
    for coef, w in primal.candidates(problem, start):
        if (found := certify(problem, coef, w=w, tol=tol)).meets(tol):
            return found
    pytest.fail(f"the last candidate falls short by {found.shortfall:.1e}")


@every_model
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_column_may_have_any_size(model, form):
    weights = np.arange(200) % 3
    fits = []
    for size in (1e8, 1e12, 1e15):
        X, y = raw_columns(size)
        problem = make(model, form(X), y, kernel=Linear(), sample_weight=weights)
        assert primal.applies(problem)
        assert primal.is_stiff(problem, 1e-9)
        fits.append(certified(problem).w * [1, size, 1])
    np.testing.assert_allclose(fits[1:], fits[:-1], rtol=1e-6)


def test_lssvr_is_ridge_regression():
    found = certified(problems.EpsilonLSSVR(*raw_columns(), kernel=Linear(), epsilon=0))
    np.testing.assert_allclose(found.w, [0.296089, 1.99909e-8, 4.94335], rtol=3e-6)


@every_model
def test_solve_keeps_the_weights_and_predicts_with_them(model):
    X, y = raw_columns()
    solution = tubefit.solve(make(model, X, y, kernel=Linear()))
    assert solution.converged
    assert 1 - np.var(y - solution.predict(X)) / np.var(y) > 0.96
    np.testing.assert_allclose(solution.predict(X), y - solution.residuals, atol=1e-9)
    assert solution.flatness == pytest.approx(np.linalg.norm(solution.w))


@every_model
def test_a_stiff_elm(model):
    certified(make(model, *wavy(100), kernel=RandomFeatures(60), C=1e9))


@every_model
def test_it_agrees_with_the_dual_methods_from_any_start(model):
    problem = make(model, *wavy(), kernel=Linear(), C=3)
    best = tubefit.solve(problem)
    assert not primal.is_stiff(problem, 1e-9)
    for start in (None, best.coef, -best.coef):
        assert certified(problem, start).upper == pytest.approx(best.objective, rel=2e-9)


@pytest.mark.parametrize("fill", [999999999, 1e18, 9.96921e36])
def test_timestamps_beside_many_fill_values(fill):
    X, y = raw_columns()
    X[:, 0] = 1.7e9 + 60 * X[:, 0]
    fits = []
    for value in (1e3, fill):
        y[::6] = value
        fits.append(certified(problems.EpsilonSVR(X, y, kernel=Linear()), tol=1e-11).w)
    np.testing.assert_allclose(*fits, rtol=1e-6)


def test_a_line_that_fits_inside_the_tube():
    X = raw_columns()[0][:, 1:2]
    assert certified(problems.EpsilonSVR(X, 2e-8 * X[:, 0], kernel=Linear())).upper < 1e-15


def test_it_stops_when_told_to():
    problem = problems.NuSVR(*raw_columns(), kernel=Linear())
    ((coef, w),) = primal.candidates(problem, keep_going=lambda: False)
    assert not certify(problem, coef, w=w).meets(1e-9)


def test_it_needs_few_explicit_features():
    assert not primal.applies(problems.NuSVR(*wavy()))
    assert not primal.applies(problems.NuELR(*wavy(), kernel=RandomFeatures(2001)))
