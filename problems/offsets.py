"""The best intercept and tube width for given coefficients.

Throughout, `errors` is target - K u: the residuals before any intercept. The best value is often a
whole interval, whose midpoint is the canonical choice.
"""

from bisect import bisect_left

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.dual import Dual
from tubefit.support.jit import compiled, compiled_sums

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


@compiled
def _span(values: Floats, weights: Floats) -> Interval:
    """The least and the greatest of the values that have weight."""
    low, high = np.inf, -np.inf
    for i in range(len(values)):
        if weights[i] > 0 and not low <= values[i] <= high:
            low, high = min(low, values[i]), max(high, values[i])
    return low, high


@compiled_sums
def _select(
    values: Floats, weights: Floats, n: int, least: float, most: float
) -> tuple[float, int, float]:
    """Quickselect, in the first n places, a value with from `least` to `most` mass at or above it.

    If there is none, it is the one where the mass passes them, or else the lowest. Also returns how
    many candidates are left in those places, and the mass of the ones dropped above them.
    """
    passed, draw = 0.0, 1
    while True:
        draw = draw * 48271 % (2**31 - 1)
        pivot, above, at = values[draw % n], passed, passed
        for i in range(n):
            above += weights[i] * (values[i] > pivot)
            at += weights[i] * (values[i] >= pivot)
        if above < most and at >= least:
            return pivot, n, passed
        way, left = 1.0 if above >= most else -1.0, 0
        for i in range(n):
            value, place = values[i], np.uint64(left)
            values[place], weights[place] = value, weights[i]
            left += way * value > way * pivot
        if left == 0:
            values[0] = pivot
            return pivot, 1, passed
        n, passed = left, passed if way > 0 else at


@compiled
def _upper_quantile(values: Floats, weights: Floats, mass: float) -> Interval:
    """The points with at most `mass` strictly above them, and at least `mass` at or above."""
    kept, shares, n = np.empty(len(values)), np.empty(len(values)), 0
    for i in range(len(values)):
        kept[np.uint64(n)], shares[np.uint64(n)] = values[i], weights[i]
        n += weights[i] > 0
    # A mass that is a whole number of rows up to rounding (0.7 * 90) counts as whole.
    slack = EPS * mass * (4 + n / 2)
    # Both ends are among the few candidates that are left once either is found.
    _, n, passed = _select(kept, shares, n, mass - slack, mass + slack)
    low, high = mass - passed + slack, mass - passed - slack
    few, their_shares = np.empty(n), np.empty(n)
    for i in range(n):
        few[i], their_shares[i] = kept[i], shares[i]
    return _select(few, their_shares, n, low, low)[0], _select(kept, shares, n, high, high)[0]
