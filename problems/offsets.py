"""The best intercept and tube width for given coefficients.

Throughout, `errors` is target - K u: the residuals before any intercept. The best value is often a
whole interval, whose midpoint is the canonical choice.
"""

from bisect import bisect_left

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.jit import compiled, compiled_sums, subroutine

Interval = tuple[float, float]
Offsets = tuple[float, float]
"""The intercept and epsilon: the multipliers of sum u = 0 and of the budget."""

_HIGHEST = 2**63 - 1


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
            top, bottom = sum(upper) / 2, sum(lower) / 2
            return (top + bottom) / 2, max(top - bottom, 0.0) / 2
        intercept = sum(intercept_interval(dual, errors, epsilon)) / 2
    if epsilon is None:
        epsilon = sum(epsilon_interval(dual, errors - intercept)) / 2
    return intercept, epsilon


def intercept_interval(dual: Dual, errors: Floats, epsilon: float) -> Interval:
    """All the best intercepts for a tube of this width."""
    cost = dual.cost
    least, most = _span(errors, cost)
    if most - epsilon <= least + epsilon:
        return most - epsilon, least + epsilon
    kinks = np.concatenate((errors - epsilon, errors + epsilon))
    if not dual.squared:
        return _upper_quantile(kinks, np.concatenate((cost, cost)), dual.total_cost)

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
    # The extra point at 0 stands for the constraint epsilon >= 0.
    distances = np.concatenate((abs(residuals), [0.0]))
    return _upper_quantile(distances, np.concatenate((dual.cost, [dual.total_cost])), dual.budget)


def tube_edges(dual: Dual, errors: Floats) -> tuple[Interval, Interval]:
    """The best values of intercept + epsilon, and of intercept - epsilon, in nu-SVR."""
    assert dual.budget is not None
    low, high = _upper_quantile(-errors, dual.cost, dual.budget / 2)
    return _upper_quantile(errors, dual.cost, dual.budget / 2), (-high, -low)


@subroutine
def _as_key(value: float) -> int:
    """An integer that is ordered as `value` is. The extremes of integers vectorise."""
    bits = int(np.float64(value).view(np.int64))
    return bits ^ ((bits >> 63) & _HIGHEST)


@subroutine
def _as_value(key: int) -> float:
    return float(np.int64(key ^ ((key >> 63) & _HIGHEST)).view(np.float64))


@compiled
def _span(values: Floats, weights: Floats) -> Interval:
    """The least and the greatest of the values that have weight."""
    low, high = _HIGHEST, -_HIGHEST
    for i in range(len(values)):
        key, counts = _as_key(values[i]), -int(weights[i] > 0)
        low = min(low, key & counts | _HIGHEST & ~counts)
        high = max(high, key & counts | -_HIGHEST & ~counts)
    return _as_value(low), _as_value(high)


@compiled_sums
def _level(keys: Rows, weights: Floats, mass: float, low: int, high: int) -> int:
    """The highest key from `low` to `high` with `mass` at or above it, or else `low`.

    Bisection moves nothing, so its passes vectorise, and all of them cost less than one sort.
    """
    trial = high
    while low < high:
        found, above, below = 0.0, _HIGHEST, -_HIGHEST
        for i in range(len(keys)):
            key, is_above = keys[i], -int(keys[i] >= trial)
            found += weights[i] * (key >= trial)
            above = min(above, key & is_above | _HIGHEST & ~is_above)
            below = max(below, key & ~is_above | -_HIGHEST & is_above)
        low, high = (above, high) if found >= mass else (low, below)
        trial = min(max(_as_key((_as_value(low) + _as_value(high)) / 2), low + 1), high)
    return low


@compiled
def _upper_quantile(values: Floats, weights: Floats, mass: float) -> Interval:
    """The points with at most `mass` strictly above them, and at least `mass` at or above."""
    least, most = _span(values, weights)
    keys, low, counted = np.empty(len(values), np.intp), _as_key(least), 0
    for i in range(len(values)):
        key, counts = _as_key(values[i]), weights[i] > 0
        keys[i] = key if counts else low
        counted += counts
    # A mass that is a whole number of rows up to rounding (0.7 * 90) counts as whole.
    slack = EPS * mass * (4 + counted / 2)
    high = _level(keys, weights, mass - slack, low, _as_key(most))
    return _as_value(_level(keys, weights, mass + slack, low, high)), _as_value(high)
