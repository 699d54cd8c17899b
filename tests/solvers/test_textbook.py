"""The paper's method, through `iterate` alone."""

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import problems
from tubefit.problems.certificate import certify
from tubefit.solvers.textbook import iterate
from tubefit.validation.conformance import cases
from tubefit.validation.conformance.results import LEVELS
from tubefit.validation.judge import check


def moves(problem, start=None):
    return list(iterate(problem, np.zeros(problem.n_samples) if start is None else start))


def last_coef(problem, start=None):
    start = np.zeros(problem.n_samples) if start is None else start
    return [start, *(move.coef for move in iterate(problem, start))][-1]


def line(model, h, t, **settings):
    return make(model, np.array(h, float)[:, None], t, kernel=problems.Linear(), **settings)


def test_it_passes_the_small_conformance_cases_from_zero_and_from_anywhere():
    random = np.random.default_rng(0)
    for case in [*cases("since-0.1"), *cases("ridge", without=["medium"])]:
        problem = case.problem
        anywhere = random.standard_normal(problem.n_samples) * problem.cost
        # Beside an optimum of exactly 0, any rounding that a start leaves is a relative error of 1.
        for start in (None, problem.dual.repair(anywhere)) if problem.y.any() else (None,):
            report = check(problem, last_coef(problem, start), diagnose=False)
            assert case.error(report) <= LEVELS["standard"], case.name


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", problems.MODELS)
def test_each_record_tells_the_truth(model, kernel):
    problem = make(model, *wavy(25), kernel=KERNELS[kernel], C=3.0)
    dual, K = problem.dual, problem.gram.matrix()
    u, b, epsilon = np.zeros(25), dual.shift, dual.epsilon
    for move in moves(problem):
        free = move.face.free
        for row in move.entering:
            residual = problem.y[row] - K[row] @ u - b
            broken = epsilon - np.sign(u[row]) * residual if u[row] else abs(residual) - epsilon
            assert move.violation == pytest.approx(broken)
        if not move.singular:
            matrix, right = move.system()
            assert matrix @ move.goal == pytest.approx(right, abs=1e-6)
        expected = u.copy()
        expected[free] += move.length * (move.goal[: len(free)] - u[free])
        assert move.coef == pytest.approx(expected, abs=1e-9)
        for row in move.leaving:
            assert abs(move.coef[row]) == {"zero": 0, "bound": dual.bound[row]}[move.stopped_by]
        assert dual.is_feasible(move.coef)
        assert dual.objective(move.coef, K @ move.coef) <= dual.objective(u, K @ u) + 1e-12
        u, b, epsilon = move.coef, move.intercept, move.epsilon
    assert certify(problem, u, b, epsilon).gap < 1e-9


def test_the_ratio_test_stops_a_step_at_the_box():
    (move,) = moves(line("elr", [1], [3], epsilon=1))
    assert move.goal == pytest.approx([2])
    assert (move.coef, move.length) == (1, pytest.approx(0.5))
    assert (move.entering, move.leaving, move.stopped_by) == ((0,), (0,), "bound")


def test_a_singular_face_is_followed_to_a_bound():
    first, *_, last = moves(line("elr", [1, 1], [3, 2], epsilon=0, C=4), np.array([1.0, 1.0]))
    assert first.singular
    assert (first.coef, first.leaving) == (pytest.approx([2, 0]), (1,))
    assert last.coef == pytest.approx([4, -2])


def test_a_lone_free_row_cannot_move_but_settles_the_intercept():
    first, second, *_ = moves(line("epsilon-svr", [0, 0, 1], [1, 1, 0], C=10))
    assert first.entering == (2,)
    assert not first.coef.any()
    assert first.intercept == pytest.approx(0.1)
    assert second.coef == pytest.approx([0.8, 0, -0.8])


def test_a_closed_tube_leaves_budget_unspent():
    last = moves(line("nu-elr", [1], [0.25], nu=0.5))[-1]
    assert (last.coef, last.epsilon) == (pytest.approx([0.25]), 0)


def test_the_budget_is_let_go_when_epsilon_turns_negative():
    problem = line("nu-elr", [1, 2], [1, 2.2], C=1.5, nu=0.25)
    first, _, second, third, *_, last = moves(problem, np.array([0.5, 0.0]))
    assert first.stopped_by == "budget"
    assert second.epsilon == pytest.approx(-0.2)
    assert (third.face.holds_budget, third.epsilon) == (False, 0)
    assert certify(problem, last.coef).gap < 1e-12


def test_lssvr_is_one_linear_system():
    problem = make("epsilon-lssvr", *wavy(), epsilon=0)
    first, *refinement = moves(problem)
    assert certify(problem, first.coef).gap < 1e-20
    assert len(refinement) <= 1


@pytest.mark.parametrize("wild", [1e12, 9.96921e36])
@pytest.mark.parametrize("model", ["elr", "nu-elr", "epsilon-svr", "nu-svr"])
def test_a_wild_target_changes_nothing(model, wild):
    X, y = wavy()
    tame, far = (
        last_coef(make(model, X, np.r_[first, y[1:]], kernel=KERNELS["gaussian"]))
        for first in (100, wild)
    )
    assert far == pytest.approx(tame, abs=1e-9)


@pytest.mark.parametrize("model", problems.MODELS)
def test_it_ends_promptly_when_every_row_ties(model):
    X = np.array([[i % 5, i // 5 % 4] for i in range(100)]) / 3
    problem = make(model, X, X @ [1, -0.7], kernel=problems.Linear(), C=100, epsilon=0, nu=1)
    steps = moves(problem)
    assert len(steps) < 300
    assert certify(problem, steps[-1].coef).gap < 1e-9
