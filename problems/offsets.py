"""The best intercept and tube width for given coefficients.

Throughout, `errors` is target - K u: the residuals before any intercept. The best value is often a
whole interval, whose midpoint is the canonical choice.
"""

import math
from bisect import bisect_left

import numpy as np

from tubefit.problems.arrays import EPS, Floats, greatest, least
from tubefit.problems.dual import Dual

Interval = tuple[float, float]
Offsets = tuple[float, float]
"""The intercept and epsilon: the multipliers of sum u = 0 and of the budget."""


def best_offsets(
    dual: Dual, errors: Floats, intercept: float | None = None, epsilon: float | None = None
) -> Offsets:
    """(intercept, epsilon), with each one that is None chosen to minimise the primal."""
    if not dual.has_intercept and intercept is None:
        intercept = 0.0
    if dual.budget is None:
        epsilon = dual.epsilon
    if intercept is None:
        if epsilon is None:
            upper, lower = tube_edges(dual, errors)
            top, bottom = _middle(dual, upper), _middle(dual, lower)
            return (top + bottom) / 2, max(top - bottom, 0.0) / 2
        intercept = sum(intercept_interval(dual, errors, epsilon)) / 2
    if epsilon is None:
        epsilon = _middle(dual, epsilon_interval(dual, errors - intercept))
    return intercept, epsilon


def _middle(dual: Dual, edges: Interval) -> float:
    """The midpoint of a nu tube's best edges, leaving out those that reach for a wild target."""
    low, high = edges
    if dual.usual_target < dual.largest_target:
        inner, reach = min(max(0.0, low), high), 2 * dual.usual_target
        low, high = max(low, inner - reach), min(high, inner + reach)
    return (low + high) / 2


def intercept_interval(dual: Dual, errors: Floats, epsilon: float) -> Interval:
    """All the best intercepts for a tube of this width."""
    cost = dual.cost
    if dual.squared and epsilon == 0:
        rough = float(cost @ errors) / dual.total_cost
        mean = rough + float(cost @ (errors - rough)) / dual.total_cost  # Exact if all are equal.
        return mean, mean
    kinks = np.concatenate((errors - epsilon, errors + epsilon))
    if not dual.squared:
        return _upper_quantile(dual, kinks, dual.total_cost)
    counted = errors if dual.has_equal_costs else errors[cost > 0]
    lowest, highest = least(counted), greatest(counted)
    if highest - epsilon <= lowest + epsilon:
        return highest - epsilon, lowest + epsilon

    def pull(intercept: float) -> float:
        residuals = errors - intercept
        return float(cost @ (np.minimum(np.maximum(residuals, -epsilon), epsilon) - residuals))

    # The loss's slope is linear between kinks.
    kinks.sort()
    after = min(max(bisect_left(kinks, 0.0, key=pull), 1), len(kinks) - 1)
    left, right = float(kinks[after - 1]), float(kinks[after])
    at_left, at_right = pull(left), pull(right)
    root = left - at_left * (right - left) / (at_right - at_left) if at_right > at_left else left
    return root, root


def epsilon_interval(dual: Dual, residuals: Floats) -> Interval:
    """All the best tube widths of a nu model, its intercept being fixed."""
    assert dual.budget is not None
    # The second run of points, at 0, stands for the constraint epsilon >= 0.
    distances = np.concatenate((abs(residuals), np.zeros(len(residuals))))
    return _upper_quantile(dual, distances, dual.budget)


def tube_edges(dual: Dual, errors: Floats) -> tuple[Interval, Interval]:
    """The best values of intercept + epsilon, and of intercept - epsilon, in nu-SVR."""
    assert dual.budget is not None
    low, high = _upper_quantile(dual, -errors, dual.budget / 2)
    return _upper_quantile(dual, errors, dual.budget / 2), (-high, -low)


def _upper_quantile(dual: Dual, values: Floats, mass: float) -> Interval:
    """The points with at most `mass` strictly above them, and at least `mass` at or above.

    `values` has one entry a row, or several runs of them, and each has its row's cost as its mass.
    """
    # A mass that is a whole number of rows up to rounding (0.7 * 90) counts as whole.
    slack = EPS * mass * (4 + len(values) / 2)
    masses = mass + slack, mass - slack
    if dual.has_equal_costs:
        rising, each = values.copy(), dual.cost.item(0)
        rising.sort()
        places = [len(values) - math.ceil(limit / each) for limit in masses]
    else:
        cost = np.tile(dual.cost, len(values) // len(dual.cost))
        counted = np.flatnonzero(cost)
        order = counted[values[counted].argsort()[::-1]]
        rising = values[order[::-1]]
        places = (len(order) - 1 - cost[order].cumsum().searchsorted(masses)).tolist()
    low, high = rising.take(places, mode="clip").tolist()
    return low, high
