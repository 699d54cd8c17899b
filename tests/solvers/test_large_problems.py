"""The routes that only larger problems take: sketches, cached rows, iterative face solves."""

import tracemalloc

import numpy as np
import pytest
from samples import make, wavy
from scipy import sparse

from tubefit import check, problems, solve

KERNELS = {
    "wide": problems.Gaussian(0.5),
    "narrow": problems.Gaussian(12.0),
    "polynomial": problems.Polynomial(),
    "linear": problems.Linear(),
    "elm": problems.RandomFeatures(150),
}


@pytest.mark.parametrize("model", problems.MODELS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("method", "C", "epsilon"), [("auto", 1, 0.1), ("active-set", 30, 0.0)])
def test_certified(model, kernel, method, C, epsilon):
    weight = np.arange(1600) % 7
    arguments = {"kernel": KERNELS[kernel], "C": C, "epsilon": epsilon, "sample_weight": weight}
    problem = make(model, *wavy(1600, 3), **arguments)
    assert check(problem, solve(problem, method), tol=1e-9)


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-lssvr"])
@pytest.mark.parametrize("method", ["auto", "active-set", "smo"])
def test_a_small_memory_budget_is_kept_and_changes_nothing(model, method):
    problem = make(model, *wavy(3000, 4), kernel=problems.Gaussian(6.0), C=0.1)
    roomy = solve(problem, method)
    tracemalloc.start()
    tight = solve(problem, method, memory=8e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tight.objective == pytest.approx(roomy.objective, rel=2e-9)
    assert peak < 16e6 < 8 * 3000**2 / 4


@pytest.mark.parametrize(
    ("inputs", "kernel"),
    [(60, problems.Gaussian("scale")), (3, problems.RandomFeatures(300, "hardlim"))],
)
def test_many_inputs_and_features_of_full_rank(inputs, kernel):
    problem = problems.NuELR(*wavy(1600, inputs), kernel=kernel)
    assert check(problem, solve(problem), tol=1e-9)


def test_a_mostly_zero_target_puts_most_rows_on_the_edge():
    X, y = wavy(600)
    assert solve(problems.NuSVR(X, y > 1.8)).converged


def scattered(rows, inputs, per_row):
    random = np.random.default_rng(0)
    places = np.arange(rows).repeat(per_row), random.integers(inputs, size=rows * per_row)
    X = sparse.csr_array((random.random(rows * per_row), places), (rows, inputs))
    return X, X @ random.standard_normal(inputs) + random.standard_normal(rows)


@pytest.mark.parametrize("model", ["epsilon-svr", "nu-elr", "epsilon-lssvr"])
@pytest.mark.parametrize("kernel", ["wide", "polynomial", "linear"])
@pytest.mark.parametrize("memory", [1e9, 4e6])
def test_sparse_inputs_give_the_dense_fit(model, kernel, memory):
    X, y = scattered(900, 1200, 4)
    solution = solve(make(model, X, y, kernel=KERNELS[kernel]), memory=memory)
    assert check(make(model, X.toarray(), y, kernel=KERNELS[kernel]), solution.coef, tol=2e-9)
    np.testing.assert_allclose(solution.predict(X), y - solution.residuals, atol=1e-9)


def test_a_sparse_linear_model_needs_no_more_memory_than_its_data():
    X, y = scattered(20_000, 40_000, 10)
    tracemalloc.start()
    problem = problems.EpsilonSVR(X, y, kernel=problems.Linear())
    solution = solve(problem)
    assert check(problem, solution, tol=1e-9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000**2 / 10


@pytest.mark.parametrize("C", [4.5, 450])
def test_thousands_of_tied_rows_take_few_steps(C):
    i = np.arange(4500)
    x = 0.618034 * i % 1
    y = np.maximum(np.round(3 * np.sin(4 * x) + 0.9 * np.sin(977 * i)), 0)
    kernel = problems.RandomFeatures(1000, "hardlim")
    assert solve(problems.NuSVR(x[:, None], y, kernel=kernel, C=C), max_iter=10_000).converged


@pytest.mark.parametrize("method", ["auto", "active-set"])
@pytest.mark.parametrize("model", ["nu-elr", "nu-svr"])
def test_repeated_features_and_tied_targets_at_large_c(method, model):
    X, y = wavy(700, 2)
    kernel = problems.RandomFeatures(150, "hardlim")
    assert solve(make(model, X, y.round(1), kernel=kernel, C=400, nu=0.2), method).converged
