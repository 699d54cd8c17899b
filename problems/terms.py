"""The certificate's loops over the rows, the first of which is each row's share of the gap.

For any model (w, b, epsilon) with residuals r, and any feasible u with weights w_u,

    primal + dual = 1/2 |w - w_u|^2 + epsilon (budget - |u|_1) + sum_i term_i(r_i, u_i),

where each term is non-negative, and zero exactly when row i obeys the KKT condition (17). Summing
the terms avoids subtracting two nearly equal objectives. Throughout, `over` and `under` are how far
a row is beyond the tube's upper and lower edge.
"""

from tubefit.problems.arrays import Floats
from tubefit.problems.dual import violation
from tubefit.support.jit import compiled_sums, larger, smaller, subroutine, where


@subroutine
def _term(over: float, under: float, u: float, cost: float, squared: bool) -> float:
    """loss(r) + conjugate(u) - u r, arranged so that nothing cancels."""
    beyond, outside, size = where(u > 0, over, under), larger(larger(over, under), 0.0), abs(u)
    if not squared:
        return where(beyond > 0, (cost - size) * beyond, cost * outside - size * beyond)
    if beyond > 0:
        return (cost * beyond - size) * (beyond - size / cost) / 2
    return (cost * outside * outside + size * size / cost) / 2 - size * beyond


@compiled_sums
def sum_terms(
    over: Floats,
    under: Floats,
    error: Floats,
    u: Floats,
    cost: Floats,
    squared: bool,
    terms: Floats,
) -> tuple[float, float, float, float]:
    """Fill `terms`. Returns the loss, the least and the most that the terms can add up to if the
    residuals have this `error`, and how far the furthest row is outside the tube."""
    loss = least = most = furthest = 0.0
    for i in range(len(u)):
        terms[i] = 0.0
        if cost[i] > 0:
            terms[i] = _term(over[i], under[i], u[i], cost[i], squared)
            up = _term(over[i] + error[i], under[i] - error[i], u[i], cost[i], squared)
            high = larger(
                up, _term(over[i] - error[i], under[i] + error[i], u[i], cost[i], squared)
            )
            # A term is convex in the residual, so it falls no faster than it rises.
            least, most = least + larger(2 * terms[i] - high, 0.0), most + high
            outside = larger(larger(over[i], under[i]), 0.0)
            loss += cost[i] * where(squared, outside * outside / 2, outside)
            furthest = larger(furthest, outside)
    return loss, least, most, furthest


@compiled_sums
def relative_violations(
    coef: Floats,
    residuals: Floats,
    error: Floats,
    ridge: Floats,
    bound: Floats,
    epsilon: float,
    unit: float,
    rate: float,
    found: Floats,
) -> float:
    """Fill `found` with each row's `violation` beyond `error`, in `unit`s. Returns the worst."""
    worst = 0.0
    for i in range(len(coef)):
        slope = residuals[i] - ridge[i] * coef[i]
        wanted = where(coef[i] > 0, epsilon, where(coef[i] < 0, -epsilon, 0.0))
        nearest = smaller(larger(wanted, slope - error[i]), slope + error[i])
        # Under squared loss, a coefficient is wrong by only its residual's error over its ridge.
        share = rate / larger(rate, ridge[i])
        found[i] = violation(coef[i], nearest, bound[i], epsilon, rate) * share / unit
        worst = larger(worst, found[i])
    return worst
