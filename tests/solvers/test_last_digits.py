"""Problems at the limit of doubles. The explicit ones are the stress campaign's, shrunk."""

import numpy as np
import pytest
from samples import wavy

from tubefit import check, prove, solve
from tubefit.problems import EpsilonSVR, Gaussian, Linear, NuELR, NuSVR, RandomFeatures, certify
from tubefit.solvers import plan
from tubefit.solvers.run import Outcome

pytestmark = pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")


def column(*values):
    return np.array(values)[:, None]


BEYOND_DOUBLES = {
    "a nearly flat kernel": NuSVR(
        column(0.12536, 0.1633, 0.14545, 0.25092),
        [1e-10, 1e-10, 1e-10, 2e-10],
        kernel=Gaussian(0.001),
        C=5e4,
        nu=1,
    ),
    "a coarse intercept": NuSVR(column(0.3, 0.5), [1e9 + 0.075, 1e9 + 0.294], C=70, nu=1),
    "nearly repeated rows": NuSVR(
        column(1.0000000162350322, 0.999999953079334, 1.0),
        [3.3609432e-6, 3.3609434e-6, 3.3609432e-6],
        kernel=Gaussian(3.0),
        C=3e5,
        nu=0.6,
        sample_weight=[300, 1e5, 4e4],
    ),
}


@pytest.mark.parametrize("problem", BEYOND_DOUBLES.values(), ids=BEYOND_DOUBLES)
def test_a_miss_blames_precision_and_states_no_less_than_its_true_gap(problem):
    solution = solve(problem)
    assert solution.status == "precision"
    proof = prove(problem, solution)
    assert proof.true_gap(solution.coef, solution.intercept, solution.epsilon)[0] <= solution.gap


def test_precision_is_not_blamed_for_an_engine_that_gives_up(monkeypatch):
    monkeypatch.setitem(plan.METHODS, "auto", lambda run: Outcome.STALLED)
    assert solve(NuSVR(*wavy())).status == "stalled"


def test_w_is_kept_where_rounding_u_would_lose_the_certificate():
    problem = NuELR(*wavy(120), kernel=RandomFeatures(300), C=3e6)
    solution = solve(problem)
    assert check(problem, solution, tol=1e-9)
    assert not certify(problem, solution.coef).meets(1e-9)


def test_rows_that_doubles_cannot_tell_apart_under_a_linear_kernel():
    X, y = column(0.1937437, 0.49712842, 0.49685076), [0, 9e-10, 9e-10]
    assert solve(EpsilonSVR(X, y, kernel=Linear(), C=1e4, epsilon=0)).converged
