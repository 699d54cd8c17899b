"""Problems at the limit of doubles. The explicit ones are the stress campaign's, shrunk."""

from itertools import product

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import prove, solve
from tubefit.problems import (
    ELR,
    MODELS,
    EpsilonSVR,
    Gaussian,
    Linear,
    NuELR,
    NuSVR,
    Polynomial,
    RandomFeatures,
    certify,
)
from tubefit.solvers.descent import Descent
from tubefit.solvers.lattice import Lattice

pytestmark = pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")


def column(*values):
    return np.array(values)[:, None]


def rounded_optimum_gap(solution):
    proof = prove(solution.problem, solution)
    assert proof.width <= 1e-25
    return certify(solution.problem, proof.coef, proof.intercept, proof.epsilon).gap


CERTIFIABLE = {
    "repeated rows pull against each other": ELR(
        column(1.0, 0.7, 0.7, 1.0),
        [-2e-6, -3e-8, -1e-8, 1e-9],
        kernel=Polynomial(2, 0.3177, 0.37901),
        C=8e4,
        epsilon=4e-9,
    ),
    "the cheaper row should take the intercept's rounding": NuSVR(
        column(0.3, 0.5),
        [27690.075, 27690.294],
        kernel=Linear(),
        C=70,
        nu=1,
        sample_weight=[0.7, 400],
    ),
    "the coefficients should follow a coarse intercept": EpsilonSVR(
        column(0.1, 0.83, 0.16),
        [-22104.200112326722, -22104.200193027318, -22104.200100195114],
        kernel=Polynomial(1, 0.3, 0.4),
        C=2000,
        epsilon=0,
    ),
}
WRONG_FACES = {
    "nearly repeated rows": EpsilonSVR(
        column(0.1937437, 0.49712842, 0.49685076),
        [0, 9e-10, 9e-10],
        kernel=Linear(),
        C=1e4,
        epsilon=0,
    ),
    "a nearly flat kernel": NuSVR(
        column(0.12536, 0.1633, 0.14545, 0.25092),
        [1e-10, 1e-10, 1e-10, 2e-10],
        kernel=Gaussian(0.001),
        C=5e4,
        nu=1,
    ),
}


@pytest.mark.parametrize("problem", CERTIFIABLE.values(), ids=CERTIFIABLE)
def test_a_better_rounding_certifies_where_the_nearest_does_not(problem):
    solution = solve(problem)
    assert solution.converged
    assert rounded_optimum_gap(solution) > 1e-8


@pytest.mark.parametrize("problem", WRONG_FACES.values(), ids=WRONG_FACES)
def test_a_face_that_doubles_cannot_see_is_found(problem):
    solution = solve(problem)
    assert solution.status == "precision"
    assert solution.gap <= rounded_optimum_gap(solution)


def test_precision_is_judged_at_the_optimum_and_not_at_the_best_point():
    kernel = RandomFeatures(797, "sin", seed=5635)
    problem = NuELR(
        column(0, 4.92e-13), [0, 5e-14], kernel=kernel, C=1490, nu=0.4, sample_weight=[200, 1]
    )
    solution = solve(problem)
    assert solution.status == "precision"
    assert solution.gap <= 1.01 * rounded_optimum_gap(solution)


def test_precision_is_not_blamed_if_the_search_was_cut_short(monkeypatch):
    monkeypatch.setattr("tubefit.solvers.descent._MAX_STEPS", 1)
    assert solve(WRONG_FACES["a nearly flat kernel"]).status == "stalled"


def test_a_hopeless_problem_gets_no_worse_model_than_a_constant():
    problem = NuSVR(
        column(1.0000000162350322, 0.999999953079334, 1.0),
        [3.3609432e-6, 3.3609434e-6, 3.3609432e-6],
        kernel=Gaussian(3.0),
        C=3e5,
        nu=0.6,
        sample_weight=[300, 1e5, 4e4],
    )
    assert solve(problem).objective <= certify(problem, np.zeros(3)).upper


def test_the_last_steps_are_counted_traced_and_limited():
    problem = WRONG_FACES["a nearly flat kernel"]
    solution = solve(problem, "active-set", trace=True)
    assert len(solution.trace) == solution.iterations + 1
    assert "Rounding misleads" in solution.trace[-1].reason
    assert solve(problem, "active-set", max_iter=solution.iterations - 1).status == "max_iter"


@pytest.mark.parametrize("extended", [True, False])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", MODELS)
def test_the_descent_needs_no_good_start(model, kernel, extended):
    X, y = wavy(15)
    X, y = np.vstack([X, X]), np.concatenate([y, y[:8], y[8:] + 0.3])
    problem = make(model, X, y, kernel=KERNELS[kernel], C=30, sample_weight=np.arange(30) % 4)
    for start in (np.zeros(30), 1e3 * np.cos(np.arange(30))):
        descent = Descent(problem, problem.dual.repair(start), extended)
        assert descent.solve(lambda: True)
        assert certify(problem, descent.coef.astype(float)).gap <= 1e-9


def test_the_lattice_search_matches_trying_every_neighbour():
    system = np.array([[1.0, 0.73, 0.41], [0.0, 0.05, 0.02], [0.0, 0.0, 0.03]])
    start, ulp = np.full(3, 1.5), np.spacing(1.5)
    wanted = system @ [0.45, 0.4, 0.35] * ulp

    def miss(point):
        return np.linalg.norm(system @ (point - start) - wanted)

    best = min(miss(start + ulp * np.array(steps)) for steps in product(range(-4, 5), repeat=3))
    assert miss(Lattice(system, start).nearest(wanted)[0]) == best < miss(start) / 5
