"""The routes that only larger problems take: sketches, cached rows, iterative face solves."""

import tracemalloc

import numpy as np
import pytest
from samples import make, wavy

from tubefit import check, problems, solve
from tubefit.problems.certificate import certificate_from
from tubefit.solvers.cholesky import factorise, substitute
from tubefit.solvers.sketch import Sketch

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


def test_the_panelled_factorisation_solves_its_system():
    X, y = wavy(3200)
    K = problems.Gaussian(5.0).matrix(X, X)
    solved = y[None].copy()
    substitute(factorise(K.copy(), 0.1), solved)
    np.testing.assert_allclose(K @ solved[0] + 0.1 * solved[0], y, atol=1e-9)


@pytest.mark.parametrize(
    ("inputs", "kernel"),
    [(60, problems.Gaussian("scale")), (3, problems.RandomFeatures(300, "hardlim"))],
)
def test_many_inputs_and_features_of_full_rank(inputs, kernel):
    problem = problems.NuELR(*wavy(1600, inputs), kernel=kernel)
    assert check(problem, solve(problem), tol=1e-9)


@pytest.mark.parametrize("kernel", ["wide", "linear"])
def test_long_doubles_on_the_rows_at_the_edge_certify_as_on_all_rows(kernel):
    problem = problems.NuSVR(*wavy(1600), kernel=KERNELS[kernel], nu=0.05, C=1e3)
    coef = solve(problem).coef
    on_all = certificate_from(problem, coef, *problem.gram.measure(coef, extended=True))
    in_doubles = certificate_from(problem, coef, *problem.gram.measure(coef))
    on_some = problems.certify(problem, coef, tol=on_all.gap)
    assert on_some.gap == pytest.approx(on_all.gap, rel=0.02, abs=0)
    assert on_some.gap < in_doubles.gap / 2


def test_a_mostly_zero_target_puts_most_rows_on_the_edge():
    X, y = wavy(600)
    assert solve(problems.NuSVR(X, y > 1.8)).converged


@pytest.mark.parametrize("epsilon", [0.0, 0.05])
def test_a_sketch_that_misleads_is_abandoned(epsilon, monkeypatch):
    # A remainder whose trace looks harmless, though it outweighs the ridge.
    def grow_too_little(sketch, importance, rank):
        grow(sketch, importance, 1)
        sketch.left = np.zeros_like(sketch.left)
        return True

    grow = Sketch.grow
    monkeypatch.setattr(Sketch, "grow", grow_too_little)
    problem = problems.EpsilonLSSVR(*wavy(800), epsilon=epsilon)
    assert solve(problem, "active-set").converged


@pytest.mark.parametrize("method", ["auto", "active-set"])
@pytest.mark.parametrize("model", ["nu-elr", "nu-svr"])
def test_repeated_features_and_tied_targets_at_large_c(method, model):
    X, y = wavy(700, 2)
    kernel = problems.RandomFeatures(150, "hardlim")
    assert solve(make(model, X, y.round(1), kernel=kernel, C=400, nu=0.2), method).converged
