"""Faults planted in what a solver keeps. None may end in a wrong "optimal" or a wrong gap."""

import numpy as np
import pytest
from samples import make, wavy

from tubefit import problems, solve
from tubefit.problems.kernels import Gram
from tubefit.solvers import METHODS
from tubefit.solvers.point import Point

pytestmark = pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")


def assert_honest(solution):
    true = problems.certify(solution.problem, solution.coef)
    assert solution.converged == true.meets(1e-9)
    assert solution.objective == pytest.approx(true.upper, rel=1e-11)
    assert solution.converged or solution.gap == pytest.approx(true.gap, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["nu-svr", "epsilon-lssvr"])
def test_products_that_drift(method, model, monkeypatch):
    def drifting(point, *change):
        follow(point, *change)
        point.fitted += 1e-3 * np.cos(np.arange(len(point.coef)))

    follow = Point._follow
    monkeypatch.setattr(Point, "_follow", drifting)
    assert_honest(solve(make(model, *wavy(60)), method, max_iter=2000))


@pytest.mark.parametrize("method", ["auto", "active-set", "smo"])
@pytest.mark.parametrize("inputs", [3, 60])
def test_a_stored_kernel_that_is_another_one(method, inputs, monkeypatch):
    matrix = Gram.matrix
    monkeypatch.setattr(Gram, "matrix", lambda gram: matrix(gram) ** 1.01)
    problem = problems.EpsilonLSSVR(*wavy(80, inputs), kernel=problems.Gaussian("scale"))
    solution = solve(problem, method, max_iter=1000)
    assert_honest(solution)
    assert solution.iterations > 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["elr", "epsilon-svr", "nu-elr", "nu-svr"])
@pytest.mark.parametrize("wild", [1e12, 9.96921e36, -1e90])
def test_a_fill_value_among_the_targets_changes_no_fit(method, model, wild):
    X, y = wavy(80)
    tame, filled = (
        solve(make(model, X, np.append(first, y[1:]), kernel=problems.Gaussian(3.0)), method)
        for first in (np.sign(wild) * 100, wild)
    )
    assert filled.converged
    np.testing.assert_allclose(filled.predict(X), tame.predict(X), atol=1e-5)


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-lssvr"])
@pytest.mark.parametrize("rows", [60, 1700])
def test_nothing_reads_what_a_triangle_leaves_unset(model, rows, monkeypatch):
    def poisoned(kernel, points):
        K = triangle(kernel, points)
        K[np.triu_indices(len(K), 1)] = np.nan
        return K

    problem = make(model, *wavy(rows, 3), kernel=problems.Gaussian(9.0), C=10)
    clean, triangle = solve(problem), problems.Gaussian.lower_triangle
    monkeypatch.setattr(problems.Gaussian, "lower_triangle", poisoned)
    np.testing.assert_array_equal(solve(problem).coef, clean.coef)
