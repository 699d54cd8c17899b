"""Each row's share of the duality gap.

For any model (w, b, epsilon) with residuals r, and any feasible u with weights w_u,

    primal + dual = 1/2 |w - w_u|^2 + epsilon (budget - |u|_1) + sum_i term_i(r_i, u_i),

where each term is non-negative, and zero exactly when row i obeys the KKT condition (17). Summing
the terms avoids subtracting two nearly equal objectives. Throughout, `over` and `under` are how far
a row is beyond the tube's upper and lower edge.
"""

from tubefit.problems.arrays import Floats
from tubefit.support.jit import compiled_sums, subroutine


@subroutine
def _term(over: float, under: float, u: float, cost: float, squared: bool) -> float:
    """loss(r) + conjugate(u) - u r, arranged so that nothing cancels."""
    beyond, outside, size = over if u > 0 else under, max(over, under, 0.0), abs(u)
    if not squared:
        return (cost - size) * beyond if beyond > 0 else cost * outside - size * beyond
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
            high = max(up, _term(over[i] - error[i], under[i] + error[i], u[i], cost[i], squared))
            # A term is convex in the residual, so it falls no faster than it rises.
            least, most = least + max(2 * terms[i] - high, 0.0), most + high
            outside = max(over[i], under[i], 0.0)
            loss += cost[i] * (outside * outside / 2 if squared else outside)
            furthest = max(furthest, outside)
    return loss, least, most, furthest
