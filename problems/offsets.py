"""The best intercept and tube width for given coefficients.

Throughout, `errors` is target - K u: the residuals before any intercept. The best value is often a
whole interval, whose midpoint is the canonical choice.
"""

from bisect import bisect_left

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.dual import Dual

Interval = tuple[float, float]


def best_offsets(
    dual: Dual, errors: Floats, intercept: float | None = None, epsilon: float | None = None
) -> tuple[float, float]:
    """(intercept, epsilon), with each one that is None chosen to minimise the primal."""
    if not dual.has_intercept and intercept is None:
        intercept = 0.0
    if dual.budget is None:
        epsilon = dual.epsilon
    if intercept is None:
        if epsilon is None:
            top, bottom = (sum(edge) / 2 for edge in tube_edges(dual, errors))
            return (top + bottom) / 2, max(top - bottom, 0.0) / 2
        intercept = sum(intercept_interval(dual, errors, epsilon)) / 2
    if epsilon is None:
        epsilon = sum(epsilon_interval(dual, errors - intercept)) / 2
    return intercept, epsilon


def intercept_interval(dual: Dual, errors: Floats, epsilon: float) -> Interval:
    """All the best intercepts for a tube of this width."""
    errors, cost = _counted(dual, errors)
    low, high = float(errors.max()) - epsilon, float(errors.min()) + epsilon
    if low <= high:
        return low, high
    kinks = np.concatenate([errors - epsilon, errors + epsilon])
    if not dual.squared:
        return _upper_quantile(kinks, np.concatenate([cost, cost]), float(cost.sum()))

    def pull(intercept: float) -> float:
        residuals = errors - intercept
        return float(cost @ (residuals.clip(-epsilon, epsilon) - residuals))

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
    residuals, cost = _counted(dual, residuals)
    # The extra point at 0 stands for the constraint epsilon >= 0.
    return _upper_quantile(np.append(abs(residuals), 0.0), np.append(cost, cost.max()), dual.budget)


def tube_edges(dual: Dual, errors: Floats) -> tuple[Interval, Interval]:
    """The best values of intercept + epsilon, and of intercept - epsilon, in nu-SVR."""
    assert dual.budget is not None
    errors, cost = _counted(dual, errors)
    low, high = _upper_quantile(-errors, cost, dual.budget / 2)
    return _upper_quantile(errors, cost, dual.budget / 2), (-high, -low)


def _counted(dual: Dual, values: Floats) -> tuple[Floats, Floats]:
    counted = dual.cost > 0
    return values[counted], dual.cost[counted]


def _upper_quantile(values: Floats, weights: Floats, mass: float) -> Interval:
    """The points with at most `mass` strictly above them, and at least `mass` at or above."""
    order = values.argsort()[::-1]
    above = weights[order].cumsum()
    # A mass that is a whole number of rows up to rounding (0.7 * 90) counts as whole.
    slack = EPS * mass * (4 + len(values) / 2)
    first, last = np.minimum(above.searchsorted((mass - slack, mass + slack)), len(values) - 1)
    return float(values[order[last]]), float(values[order[first]])
