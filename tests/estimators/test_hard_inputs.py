"""Small inputs on which other SVR software fails, through the estimators."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from samples import toy, wavy
from sklearn.datasets import load_diabetes
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

from tubefit import ConvergenceWarning, check, problems
from tubefit.estimators import ELM, LSSVR, MODELS, SVR, NuELR, NuSVR, PathSearchCV

X, t = toy()


def sinc(n):
    x = np.linspace(-10, 10, n)
    return x[:, None], np.sinc(x / np.pi)


def test_large_inputs_with_a_linear_kernel():
    fitted = NuSVR(kernel="linear").fit(1e4 * X, t)
    assert fitted.objective_ == pytest.approx(8.873052, abs=1e-6)
    np.testing.assert_allclose(fitted.coef_, [[1.04503e-4, -1.72636e-5]], rtol=1e-5)


def test_inputs_far_from_the_origin():
    i = np.arange(20)
    fitted = SVR(kernel="linear").fit(1000 + i[:, None] / 7, np.sin(i))
    assert (fitted.coef_.item(), fitted.objective_) == pytest.approx(
        (-0.125958, 10.106185), abs=1e-6
    )


def test_the_fitted_tube_is_exposed():
    fitted = NuSVR(gamma=1).fit(X, t)
    assert (fitted.epsilon_, fitted.objective_) == pytest.approx((0.566953, 8.631174), abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_integer_weights_equal_repeated_rows(model):
    counts = 1 + np.arange(20) % 3
    make = (lambda: ELM(n_hidden=8)) if model == "elm" else MODELS[model]
    repeated = make().fit(X.repeat(counts, axis=0), t.repeat(counts))
    np.testing.assert_allclose(make().fit(X, t, counts).predict(X), repeated.predict(X), atol=1e-8)


@pytest.mark.parametrize("model", [name for name in MODELS if name != "elm"])
def test_rows_of_no_weight_are_dropped_and_keep_their_numbers(model):
    fitted = MODELS[model]().fit(X, t, np.arange(20) >= 5)
    without = MODELS[model]().fit(X[5:], t[5:])
    np.testing.assert_array_equal(fitted.support_, 5 + without.support_)
    np.testing.assert_allclose(fitted.predict(X), without.predict(X), atol=1e-8)


def test_an_absurd_scale_is_named():
    with pytest.raises(ValueError, match="scale is beyond double precision"):
        SVR(kernel="linear").fit(1e20 * X, t)


@pytest.mark.parametrize(
    ("K", "message"),
    [([[1, 2], [2, 1]], "negative eigenvalue -1"), ([[1, 0.9], [0, 1]], "asymmetry is 0.9")],
)
def test_a_matrix_that_is_no_kernel_is_refused(K, message):
    with pytest.raises(ValueError, match=message):
        SVR(kernel="precomputed").fit(K, [0, 1])


def test_a_kernel_that_is_indefinite_only_by_rounding_is_accepted():
    fitted = NuSVR(kernel="precomputed").fit((1e3 * X) @ (1e3 * X).T, t)
    assert fitted.objective_ == pytest.approx(NuSVR(kernel="linear").fit(1e3 * X, t).objective_)


def test_scaling_the_target_and_c_scales_the_solution():
    inputs, y = (part[:60] for part in load_diabetes(return_X_y=True))
    scaled = NuSVR(C=1e6).fit(inputs, 1e6 * y)
    np.testing.assert_allclose(scaled.predict(inputs), 1e6 * NuSVR().fit(inputs, y).predict(inputs))


def test_a_stiff_nu_elr_is_solved():
    inputs, y = sinc(200)
    fitted = NuELR(total_C=1e4, nu=1).fit(inputs, y)
    coef = np.zeros(200)
    coef[fitted.support_] = fitted.dual_coef_[0]
    assert check(fitted.problem(inputs, y), coef).verdict == "optimal"
    assert fitted.score(inputs, y) > 0.99


def test_coefficients_that_are_not_unique():
    fitted = SVR(kernel="linear", C=10).fit([[0], [0], [1]], [1, 1, 0])
    assert (fitted.support_[-1], fitted.dual_coef_[0, -1]) == pytest.approx((2, -0.8))
    assert fitted.dual_coef_[0, :-1].sum() == pytest.approx(0.8)


def test_an_intercept_that_is_not_unique_is_the_middle_of_its_interval():
    fitted = NuSVR(kernel="precomputed", C=0.1).fit(np.eye(4), [0, 1, 3, 10])
    assert fitted.intercept_.item() == pytest.approx((1.55 + 5.45) / 2)


def test_a_constant_target():
    fitted = NuSVR().fit(X, np.full(20, 5.0))
    assert (fitted.support_.size, fitted.epsilon_, fitted.fit_status_) == (0, 0, 0)
    assert (fitted.predict(X) == 5).all()


def test_elm_keeps_the_accuracy_that_normal_equations_lose():
    inputs, y = sinc(100)
    H = problems.RandomFeatures(1000).features(inputs)
    through_normal_equations = H @ np.linalg.pinv(H.T @ H, hermitian=True) @ (H.T @ y)
    fitted = ELM(n_hidden=1000).fit(inputs, y)
    error = abs(fitted.predict(inputs) - y).max()
    assert error < 1e-3 * abs(through_normal_equations - y).max()
    assert fitted.stationarity_ < 1e-9


def test_elm_misses_its_normal_equations_only_by_the_rounding_of_large_weights():
    inputs, y = sinc(100)
    y = y + np.random.default_rng(0).normal(0, 0.1, 100)
    fitted = ELM(n_hidden=100).fit(inputs, y)
    size = np.linalg.norm(problems.RandomFeatures(100).features(inputs), 2)
    rounding = np.finfo(float).eps * size * fitted.flatness_ / np.linalg.norm(y)
    assert 1e-9 < fitted.stationarity_ < rounding


def test_elm_takes_the_shortest_weights():
    inputs, y = wavy(10)
    H = problems.RandomFeatures(50).features(inputs)
    fitted = ELM(n_hidden=50).fit(inputs, y)
    assert fitted.rank_ == 10
    np.testing.assert_allclose(fitted.predictor_.weights, np.linalg.pinv(H) @ y, rtol=1e-7)


@pytest.mark.parametrize("model", ["elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr"])
def test_an_iteration_limit_is_reported_with_the_gap(model):
    with pytest.warns(ConvergenceWarning) as caught:
        fitted = MODELS[model](C=100, max_iter=1).fit(*wavy(100))
    assert fitted.fit_status_ == 1
    assert fitted.gap_ > 1e-9
    assert f"{fitted.gap_:.2e}" in str(caught[0].message)


def test_elm_on_many_rows_is_least_squares_without_ever_holding_h():
    inputs, y = wavy(40_000)
    weights = np.arange(len(y)) % 3
    tracemalloc.start()
    fitted = ELM(n_hidden=50, activation="hardlim").fit(inputs, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    H, root = fitted.predictor_.kernel.features(inputs), np.sqrt(weights)
    w, _, rank, _ = np.linalg.lstsq(root[:, None] * H, root * y, rcond=1e-12)
    np.testing.assert_allclose(fitted.predictor_.weights, w, atol=1e-9)
    assert (fitted.rank_, fitted.objective_) == (
        rank,
        pytest.approx(weights @ (y - H @ w) ** 2 / 2),
    )
    assert fitted.stationarity_ < 1e-12
    assert peak < H.nbytes / 2


def test_a_linear_model_on_raw_columns_of_very_different_sizes():
    i = np.arange(200)
    raw = np.column_stack([2000 + i % 16, 1e8 * (1.1 + np.sin(i)), np.cos(3 * i)])
    y = raw @ [0.3, 2e-8, 5] + np.sin(7 * i)
    ridge = LSSVR(kernel="linear").fit(raw, y)
    np.testing.assert_allclose(ridge.coef_, [[0.296089, 1.99909e-8, 4.94335]], rtol=1e-5)
    for model in (LSSVR(kernel="linear"), SVR(kernel="linear")):
        assert model.fit(raw, y).score(raw, y) == pytest.approx(0.97, abs=0.005)
        search = PathSearchCV(model, {"C": [1e-3, 1]}, cv=3).fit(raw, y)
        assert search.best_score_ == pytest.approx(cross_val_score(model, raw, y, cv=3).mean())


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_kernel_matrix_in_single_precision(container):
    inputs, y = wavy(150)
    K = container(rbf_kernel(inputs.astype(np.float32), gamma=0.5))
    expected = PathSearchCV(SVR(gamma=0.5), {"C": [0.1, 1]}).fit(inputs, y)
    search = PathSearchCV(SVR(kernel="precomputed"), {"C": [0.1, 1]}).fit(K, y)
    assert search.best_score_ == pytest.approx(expected.best_score_, abs=1e-4)
    np.testing.assert_allclose(search.predict(K), expected.predict(inputs), atol=1e-3)


def test_a_layer_too_large_for_memory_is_refused_before_it_is_factorised():
    inputs, y = wavy(3000, inputs=1)
    with pytest.raises(MemoryError, match="least squares on 10,000,000 hidden nodes"):
        ELM(n_hidden=10**7).fit(inputs, y)
