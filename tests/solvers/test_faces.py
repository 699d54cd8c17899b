"""Shortcuts on a face that is nearly right: the leap, and a factor that is bordered."""

import numpy as np
import pytest
from samples import make, wavy

from tubefit import check, problems, solve
from tubefit.solvers import face
from tubefit.solvers.finish import leap
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run
from tubefit.solvers.working_set import WorkingSet


def start(problem):
    return Run(problem, Point(problem.gram), 1e9, 1e-9, np.inf, np.inf, False)


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_well_conditioned_face_needs_no_tableau(model, monkeypatch):
    monkeypatch.delattr("tubefit.solvers.rounds.Tableau")
    X, y = wavy(280, 10)
    problem = make(model, X, y, kernel=problems.Gaussian(4.0), C=10, epsilon=0.01)
    assert check(problem, solve(problem), tol=1e-9)


def test_a_leap_that_runs_wild_leaves_the_point_alone():
    problem = problems.NuSVR(*wavy(300), C=100)
    run = start(problem)
    before = problem.dual.repair(problem.dual.target)
    run.point.move_to(before)
    assert not leap(run, WorkingSet(run))
    np.testing.assert_array_equal(run.point.coef, before)


@pytest.mark.parametrize(("gone", "new"), [(0, 9), (9, 0), (20, 20)])
def test_a_face_that_changes_little_is_solved_without_a_new_factor(gone, new, monkeypatch):
    problem, random = problems.NuSVR(*wavy(500)), np.random.default_rng(0)
    ridge, order = random.uniform(0.01, 1, 500), random.permutation(500)
    first, second = np.sort(order[:400]), np.sort(order[gone : 400 + new])
    faces = face.FaceSolver(start(problem), problem.gram)
    faces.solve(first, ridge[first], np.ones((3, 400)))
    monkeypatch.delattr(face, "factorise")
    right = random.standard_normal((3, len(second)))
    system = problem.gram.block(second, second) + np.diag(ridge[second])
    np.testing.assert_allclose(faces.solve(second, ridge[second], right) @ system, right, atol=1e-9)
