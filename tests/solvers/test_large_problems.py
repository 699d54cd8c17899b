"""The routes that only larger problems take: sketches, cached rows, iterative face solves."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from samples import make, wavy
from scipy import sparse

from tubefit import check, problems, solve
from tubefit.solvers.newton.woodbury import Woodbury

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


def test_sparse_rows_that_are_nearly_orthogonal_take_few_steps():
    X, y = scattered(4000, 20_000, 40)
    assert solve(problems.EpsilonSVR(X, y / y.std(), kernel=problems.Linear())).iterations < 20


def test_ties_on_the_edge_of_a_flat_fit_take_few_steps():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((2000, 3)), random.poisson(1.5, 2000).astype(float)
    solution = solve(problems.NuSVR(X, y, kernel=problems.Polynomial(3, "scale", 0.0)))
    assert solution.flatness < 1e-6
    assert solution.iterations < 40


def test_a_stiff_problem_of_low_rank_is_not_left_to_smo():
    problem = problems.EpsilonSVR(*wavy(1200, 3), kernel=problems.Polynomial(), C=30, epsilon=0.01)
    assert solve(problem).iterations < 1200


def test_a_face_is_solved_accurately_after_a_huge_shift_of_w():
    H = problems.RandomFeatures(60).features(wavy(3000, 3)[0])
    random, ridge = np.random.default_rng(0), np.full(3000, 1e-4)
    wanted, shift = random.standard_normal((1, 3000)), 1e5 * H.mean(axis=0)
    wanted -= np.linalg.lstsq(H.T, H.T @ wanted[0] + shift)[0]  # It undoes the shift.
    right, idle = ridge * wanted, SimpleNamespace(check_clock=lambda: None)
    inverse = Woodbury(idle, H, np.arange(3000), ridge).solve
    kept_apart, formed = inverse(right, shift), inverse(right - H @ shift)
    errors = [abs(H @ (H.T @ (found - wanted)[0])).max() for found in (kept_apart, formed)]
    assert errors[0] < 1e-3 < errors[1]
