"""Each engine by itself, with no later stage to rescue it, and the steps that it records."""

from itertools import pairwise

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import check, problems, solve
from tubefit.solvers import newton, pivoting, plan, smo

ENGINES = {
    "pivots": pivoting.finish,
    "newton": lambda run: newton.finish(newton.Start(run)),
    "smo": smo.solve,
}


@pytest.fixture
def solve_by(monkeypatch):
    def by(engine, problem, **options):
        monkeypatch.setitem(plan.METHODS, "auto", ENGINES[engine])
        return solve(problem, **options)

    return by


def objective(problem, coef):
    dual = problem.dual
    Q = problem.gram.matrix() + np.diag(dual.ridge)
    return coef @ Q @ coef / 2 - dual.target @ coef + dual.epsilon * abs(coef).sum()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("model", problems.MODELS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("nu", "epsilon"), [(0.4, 0.1), (1.0, 0.0)])
def test_it_reaches_the_optimum_from_any_start(solve_by, engine, model, kernel, nu, epsilon):
    X, y = wavy(15)
    X, y = np.vstack([X, X]), np.concatenate([y, y[:8], y[8:] + 0.3])
    arguments = {"nu": nu, "epsilon": epsilon, "sample_weight": np.arange(30) % 4}
    problem = make(model, X, y, kernel=KERNELS[kernel], **arguments)
    for start in (None, 1e3 * np.cos(np.arange(30))):
        assert check(problem, solve_by(engine, problem, warm_start=start), tol=1e-9)


@pytest.mark.parametrize("engine", ["pivots", "smo"])
@pytest.mark.parametrize("model", problems.MODELS)
def test_every_step_is_feasible_and_descends(solve_by, engine, model):
    problem = make(model, *wavy(15), kernel=problems.Gaussian(6.0), C=2)
    trace = solve_by(engine, problem, trace=True).trace
    for step in trace:
        np.testing.assert_allclose(problem.dual.repair(step.coef), step.coef, atol=1e-10)
    values = [objective(problem, step.coef) for step in trace]
    assert all(after <= before + 1e-12 for before, after in pairwise(values))


@pytest.mark.parametrize("model", problems.MODELS)
def test_an_smo_step_says_which_pair_why_and_how_far(model):
    problem = make(model, *wavy(12), kernel=problems.Gaussian(6.0), C=0.7)
    dual, stops = problem.dual, set()
    Q = problem.gram.matrix() + np.diag(dual.ridge)
    for before, after in pairwise(solve(problem, "smo", trace=True).trace[:25]):
        step, direction = after.detail, np.zeros(12)
        rows, ways = list(step.rows), np.array(step.directions)
        direction[rows] = ways
        grows = np.where(ways * before.coef[rows] >= 0, 1, -1)
        rates = ways * (problem.y - Q @ before.coef)[rows] - grows * dual.epsilon
        np.testing.assert_allclose(step.rates, rates, atol=1e-12)
        np.testing.assert_allclose(after.coef - before.coef, step.length * direction, atol=1e-12)
        assert step.curvature == pytest.approx(direction @ Q @ direction)
        assert (step.length < step.best_length) == (step.stopped_by is not None)
        assert all(f"row {row} " in after.reason for row in rows)
        stops.add(step.stopped_by)
    assert stops >= {None, "bound"} or dual.squared


def test_the_story_of_a_pivot_matches_its_numbers(solve_by):
    trace = solve_by("pivots", problems.NuSVR(*wavy(25), C=5), trace=True).trace
    for before, step in pairwise(trace):
        assert all(abs(before.coef[row]) in (0, 5) for row in step.entering)
        assert all(abs(step.coef[row]) in (0, 5) for row in step.leaving)
        assert all(f"Row {row} " in step.reason for row in step.entering)
    story = " ".join(step.reason for step in trace)
    assert all(part in story for part in ("the intercept", "budget is spent", "face's minimum"))


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-svr", "nu-elr"])
@pytest.mark.parametrize("values", [(0.0,), (1.3,), (0.0, 1.0)])
def test_pivots_exchange_rows_where_there_is_no_curvature(solve_by, model, values):
    X, y = np.resize(values, (30, 1)), wavy(30)[1]
    problem = make(model, X, y, kernel=problems.Linear(), C=100)
    assert check(problem, solve_by("pivots", problem), tol=1e-9)


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-svr", "nu-elr", "elr"])
def test_pivots_go_on_through_many_working_sets(solve_by, model):
    problem = make(model, *wavy(1200, 5), kernel=problems.Gaussian(6.0), C=30, nu=0.1, epsilon=0.25)
    assert check(problem, solve_by("pivots", problem), tol=1e-9)
