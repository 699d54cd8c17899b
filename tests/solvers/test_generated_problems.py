"""A slice of the stress campaign, and the problems of it that once went wrong."""

import numpy as np
import pytest
from stress_problems import generate
from stress_shrink import as_code, shrink

from tubefit import check, problems, prove, solve

pytestmark = pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")


@pytest.mark.parametrize("method", ["auto", "active-set"])
def test_an_answer_is_certified_or_gives_its_true_gap(method):
    solutions = [solve(generate(seed), method) for seed in range(1, 120)]
    for solution in solutions:
        report = check(solution.problem, solution, tol=1e-9, diagnose=False)
        assert report.passed == solution.converged
        assert report.passed or report.gap == pytest.approx(solution.gap, rel=0.5)
    assert sum(solution.converged for solution in solutions) >= 110


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(46, id="damping-fell-too-fast-along-flat-directions"),
        pytest.param(1156, id="wild-pivots-left-rounding-in-the-product"),
        pytest.param(1499, id="responses-divided-rounding-by-a-tiny-damping"),
        pytest.param(748, id="rounded-optimum-barely-passes"),
        pytest.param(1217, id="rounding-needs-the-budget"),
    ],
)
def test_former_failures(seed):
    assert solve(generate(seed)).converged


@pytest.mark.parametrize("seed", [101670, 108360, 111430, 118900])
def test_the_objective_of_a_stiff_squared_loss_has_nine_digits(seed):
    solution = solve(generate(seed))
    optimum = float(prove(solution.problem, solution).upper)
    assert solution.objective == pytest.approx(optimum, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", [101020, 101543])
def test_equal_features_do_not_hide_part_of_the_gap(seed):
    solution = solve(generate(seed))
    proof = prove(solution.problem, solution)
    assert proof.true_gap(solution.coef, solution.intercept, solution.epsilon)[0] <= solution.gap


def test_shrinking_keeps_the_failure_and_nothing_else():
    def fails(problem):
        return problem.n_samples > 1 and np.ptp(problem.y) > 0

    for seed in range(20, 30):
        if fails(large := generate(seed)):
            small = shrink(large, fails)
            assert fails(small)
            assert small.n_samples == 2
            assert float(f"{small.C:.1g}") == small.C
            rebuilt = eval(as_code(small), dict(vars(problems)))
            assert np.array_equal(rebuilt.gram.matrix(), small.gram.matrix())
            assert np.array_equal(rebuilt.cost, small.cost)


def test_the_bounds_enclose_the_optimum_where_even_long_doubles_blur_it():
    problem = generate(53820)
    found, proof = solve(problem).certificate, prove(problem)
    assert found.gap <= 1e-9 < found.blur
    assert found.lower <= proof.lower <= proof.upper <= found.upper


@pytest.mark.parametrize("seed", [207607, 208050])
def test_pivots_that_only_creep_along_a_flat_face_give_way(seed):
    assert solve(generate(seed), max_iter=50_000).status == "precision"
