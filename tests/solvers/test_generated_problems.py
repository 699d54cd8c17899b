"""A slice of the stress campaign."""

import pytest
from stress_problems import generate

from tubefit import check, solve

pytestmark = pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")


@pytest.mark.parametrize("method", ["auto", "active-set"])
def test_an_answer_is_certified_or_gives_its_true_gap(method):
    solutions = [solve(generate(seed), method, max_iter=200_000) for seed in range(1, 120)]
    for solution in solutions:
        report = check(solution.problem, solution, tol=1e-9, diagnose=False)
        assert report.passed == solution.converged
        assert report.passed or report.gap == pytest.approx(solution.gap, rel=0.5)
        assert solution.status != "max_iter"
    assert sum(solution.converged for solution in solutions) >= 110
