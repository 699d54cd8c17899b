"""The set of optimal models, on data whose scales could hide it."""

import numpy as np
from samples import raw_columns, toy

import tubefit
from tubefit import problems
from tubefit.validation.uniqueness import optimal_set


def set_of(problem):
    proof = tubefit.prove(problem)
    found = problems.certify(problem, proof.coef, proof.intercept, proof.epsilon, w=proof.w)
    return optimal_set(problem, proof.coef, found)


def test_a_large_column_hides_no_other():
    unique, _ = set_of(problems.EpsilonSVR(*raw_columns(n=40), kernel=problems.Linear()))
    assert unique.coef


def test_a_fill_value_hides_no_interval():
    X, y = toy()
    intervals = []
    for y[0] in (100, 9.96921e36):
        intervals.append(set_of(problems.EpsilonSVR(X, y, C=0.01, epsilon=0))[1].intercept)
    assert np.ptp(intervals[0]) > 0.01
    np.testing.assert_allclose(*intervals)
