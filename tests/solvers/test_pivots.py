"""The single pivots, by themselves: the search for the last digits may not rescue them."""

from itertools import pairwise

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import check, problems, solve
from tubefit.solvers import finish, strategy
from tubefit.solvers.pivot_loops import BASIC, SIGN
from tubefit.solvers.pivots import Tableau


@pytest.fixture(autouse=True)
def no_rescue(monkeypatch):
    for module in (finish, strategy):
        monkeypatch.setattr(module, "seek_last_digits", lambda run: pytest.fail("pivots gave up"))


@pytest.mark.parametrize("model", problems.MODELS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("nu", "epsilon"), [(0.4, 0.1), (1.0, 0.0)])
def test_every_textbook_step_is_feasible_and_descends(model, kernel, nu, epsilon):
    problem = make(model, *wavy(25), kernel=KERNELS[kernel], C=5, nu=nu, epsilon=epsilon)
    dual, K = problem.dual, problem.gram.matrix()
    trace = solve(problem, "textbook", trace=True).trace
    for step in trace:
        np.testing.assert_allclose(dual.repair(step.coef), step.coef, atol=1e-10)
    values = [dual.objective(step.coef, K @ step.coef) for step in trace]
    assert all(after <= before + 1e-10 for before, after in pairwise(values))
    assert values[-1] == pytest.approx(-solve(problem).objective, rel=1e-9)


def test_the_story_of_a_step_matches_its_numbers():
    problem = problems.NuSVR(*wavy(25), C=5)
    trace = solve(problem, "textbook", trace=True).trace
    for before, step in pairwise(trace):
        assert all(abs(before.coef[row]) in (0, 5) for row in step.entering)
        assert all(abs(step.coef[row]) in (0, 5) for row in step.leaving)
        assert all(f"Row {row} " in step.reason for row in step.entering)
    story = " ".join(step.reason for step in trace)
    assert all(
        part in story for part in ("sets the intercept", "budget is spent", "face's minimum")
    )


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-svr", "nu-elr"])
@pytest.mark.parametrize("method", ["auto", "textbook"])
@pytest.mark.parametrize("values", [(0.0,), (1.3,), (0.0, 1.0)])
def test_rows_change_places_where_there_is_no_curvature(model, method, values):
    y = wavy(30)[1]
    problem = make(model, np.resize(values, (30, 1)), y, kernel=problems.Linear(), C=100)
    assert check(problem, solve(problem, method), tol=1e-9)


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-svr", "nu-elr", "elr"])
def test_a_tableau_that_takes_new_rows_equals_one_built_with_them(model, monkeypatch):
    errors = []

    def take_rows(tableau, rows, slope):
        if not (taken := original(tableau, rows, slope)):
            return taken
        state, u = tableau.state, tableau.rows[2:]
        system = np.zeros((len(tableau.rows),) * 2)
        system[2:, 2:] = problem.gram.block(u, u)
        system[0, 2:] = system[2:, 0] = 1.0
        system[1, 2:] = system[2:, 1] = state[SIGN, 2:]
        eliminated = (state[BASIC] > 0) != (np.arange(len(system)) < 2)
        inner, border = system[eliminated][:, eliminated], system[eliminated][:, ~eliminated]
        schur = system[~eliminated][:, ~eliminated] - border.T @ np.linalg.solve(inner, border)
        errors.append(abs(np.tril(tableau.T[~eliminated][:, ~eliminated] - schur)).max())
        return taken

    original = Tableau.take_rows
    monkeypatch.setattr(Tableau, "take_rows", take_rows)
    # The faces are well conditioned, so that rounding cannot hide a wrong term.
    problem = make(model, *wavy(1200, 5), kernel=problems.Gaussian(6.0), C=30, nu=0.1, epsilon=0.25)
    assert check(problem, solve(problem), tol=1e-9)
    assert errors
    assert max(errors) < 1e-8


def test_a_long_descent_is_not_mistaken_for_a_cycle(monkeypatch):
    outcomes = []

    def cut_short(tableau, enough):
        _, solved = tableau._step(enough, 40)
        outcomes.append(solved)
        return solved

    monkeypatch.setattr(Tableau, "solve", cut_short)
    assert solve(problems.NuSVR(*wavy(100), C=100), "textbook").converged
    assert outcomes.count(False) > 2
