import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tubefit import problems
from tubefit.problems.offsets import epsilon_interval, intercept_interval

# Whole numbers give ties and exact sums.
rows = st.sampled_from([st.just(1), st.integers(0, 3)]).flatmap(
    lambda weights: st.lists(st.tuples(st.integers(-9, 9), weights), min_size=1, max_size=70)
)
scales = st.sampled_from([1.0, 2.0**-200, 2.0**200])


def minimisers(candidates, loss):
    values = np.array([loss(candidate) for candidate in candidates])
    best = candidates[values == values.min()]
    return best.min(), best.max()


def split(pairs, scale):
    errors, weight = np.array([*pairs, (0, 1)], float).T
    return errors * scale, weight, np.zeros((len(errors), 1)), np.zeros(len(errors))


@given(rows, scales, st.integers(0, 6))
def test_the_intercepts_are_all_that_minimise_the_loss(pairs, scale, width):
    errors, weight, X, y = split(pairs, scale)
    dual, epsilon = problems.EpsilonSVR(X, y, sample_weight=weight).dual, width * scale
    expected = minimisers(
        np.arange(-20, 21) * scale, lambda b: weight @ np.maximum(abs(errors - b) - epsilon, 0)
    )
    assert intercept_interval(dual, errors, epsilon) == expected


@given(rows, scales, st.sampled_from([0.125, 0.5, 0.75, 1.0]))
def test_the_widths_are_all_that_minimise_the_loss(pairs, scale, nu):
    errors, weight, X, y = split(pairs, scale)
    dual = problems.NuELR(X, y, kernel=problems.Linear(), nu=nu, sample_weight=weight).dual
    expected = minimisers(
        np.arange(21) * scale, lambda e: dual.budget * e + weight @ np.maximum(abs(errors) - e, 0)
    )
    assert epsilon_interval(dual, errors) == pytest.approx(expected, abs=0)
