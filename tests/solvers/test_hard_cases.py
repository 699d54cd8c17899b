"""Inputs on which SVR libraries are known to go wrong, with the right answers."""

import numpy as np
import pytest
from samples import KERNELS, make, toy, wavy
from sklearn.datasets import load_diabetes

from tubefit import check, solve
from tubefit.problems import MODELS, EpsilonSVR, Gaussian, Linear, NuSVR, Precomputed

X, y = toy()
exact_methods = pytest.mark.parametrize("method", ["auto", "active-set"])
every_method = pytest.mark.parametrize("method", ["auto", "active-set", "smo", "textbook"])


@exact_methods
def test_large_inputs(method):
    solution = solve(NuSVR(1e4 * X, y, kernel=Linear()), method)
    assert solution.objective == pytest.approx(8.873052, abs=1e-6)
    assert solution.predictor.weights == pytest.approx([1.04503e-4, -1.72636e-5], rel=1e-5)


@exact_methods
def test_inputs_far_from_the_origin(method):
    i = np.arange(20)
    solution = solve(EpsilonSVR(1000 + i[:, None] / 7, np.sin(i), kernel=Linear()), method)
    assert solution.predictor.weights == pytest.approx([-0.125958], abs=1e-6)
    assert solution.objective == pytest.approx(10.106185, abs=1e-6)


@every_method
def test_the_fitted_tube_is_reported(method):
    solution = solve(NuSVR(X, y, kernel=Gaussian(1.0)), method)
    assert (solution.epsilon, solution.objective) == pytest.approx((0.566953, 8.631174), abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("counts", [1 + np.arange(20) % 3, 1 * (np.arange(20) >= 5)])
def test_a_weight_repeats_or_drops_its_row(model, counts):
    rows, kernel = np.repeat(np.arange(20), counts), Gaussian("scale")
    weighted = make(model, X, y, kernel=kernel, sample_weight=counts)
    more = {"weights": weighted.weights[rows]} if model == "epsilon-wlssvr" else {}
    ours, repeated = solve(weighted), solve(make(model, X[rows], y[rows], kernel=kernel, **more))
    np.testing.assert_allclose(ours.predict(X), repeated.predict(X), atol=1e-9)
    assert counts[ours.support].all()


@every_method
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_targets_units_scale_the_solution(method, unit):
    inputs, target = (data[:60] for data in load_diabetes(return_X_y=True))
    plain, scaled = (solve(NuSVR(inputs, s * target, C=s), method) for s in (1, unit))
    np.testing.assert_allclose(scaled.predict(inputs), unit * plain.predict(inputs), rtol=1e-8)


@every_method
def test_duplicate_rows_share_their_coefficient(method):
    solution = solve(EpsilonSVR([[0], [0], [1]], [1, 1, 0], kernel=Linear(), C=10), method)
    assert (solution.coef[:2].sum(), solution.coef[2]) == pytest.approx((0.8, -0.8))


@every_method
def test_a_free_intercept_is_the_middle_of_its_interval(method):
    solution = solve(NuSVR(np.eye(4), [0, 1, 3, 10], kernel=Precomputed(), C=0.1), method)
    assert solution.intercept == pytest.approx((1.55 + 5.45) / 2)


@every_method
def test_a_constant_target(method):
    solution = solve(NuSVR(X, np.full(20, 5.0)), method)
    assert (solution.coef.any(), solution.intercept, solution.epsilon) == (False, 5, 0)
    assert solution.gap == 0


@every_method
@pytest.mark.parametrize("model", MODELS)
def test_a_zero_kernel(method, model):
    problem = make(model, 0 * X, y, kernel=Linear(), nu=0.33)
    assert check(problem, solve(problem, method), tol=1e-9)


@exact_methods
@pytest.mark.parametrize("model", ["elr", "epsilon-svr"])
def test_a_hard_margin_is_certified_though_rounding_times_c_is_large(method, model):
    problem = make(model, *wavy(), kernel=KERNELS["gaussian"], C=1e9, epsilon=0.4)
    solution = solve(problem, method)
    assert abs(solution.coef).max() < 1e4
    assert check(problem, solution, tol=1e-9)
