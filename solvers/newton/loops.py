"""The compiled parts of a Newton step.

A row's status is 0 (u = 0), +-FREE (with that sign) or +-AT_BOUND. With no tube, nothing happens at
u = 0: then `signed` is false and every free row has the status FREE.

A row's *pull* is its residual plus the proximal term's pull towards the centre. Its *response* is
the u that minimises stiffness u^2 / 2 - pull u + epsilon |u| within its bound.
"""

import math

from tubefit.problems.arrays import EPS, Floats
from tubefit.solvers.moves import descent_rate
from tubefit.support.jit import compiled, compiled_sums, larger, smaller, where

FREE, AT_BOUND = 1.0, 2.0
_ROUNDING = 4 * EPS  # Of the terms of a residual.


@compiled
def update_status(
    u: Floats,
    fitted: Floats,
    target: Floats,
    stiffness: Floats,
    bound: Floats,
    intercept: float,
    epsilon: float,
    negligible: float,
    signed: bool,
    status: Floats,
) -> int:
    """Fix the free rows that overshot, and free the fixed rows that violate (17); count them."""
    changes = 0
    for i in range(len(u)):
        new = old = status[i]
        coef = u[i]
        if abs(old) != FREE:
            residual = target[i] - fitted[i] - intercept - stiffness[i] * coef
            way = math.copysign(1.0, where(old, -coef, residual))
            rounding = _ROUNDING * (abs(target[i]) + abs(fitted[i]))
            if descent_rate(way, coef, residual, bound[i], epsilon) > rounding + negligible:
                new = where(signed & (where(old, old, residual) <= 0), -FREE, FREE)
        elif signed & (old * coef < 0):  # Far enough past zero, it has reached the other edge.
            new = where(stiffness[i] * abs(coef) > 2 * epsilon, -old, 0.0)
        elif abs(coef) > bound[i]:
            new = where(coef > 0, AT_BOUND, -AT_BOUND)
        changes += new != old
        status[i] = new
    return changes


@compiled_sums
def responses(
    pull: Floats,
    rise: Floats,
    step: float,
    epsilon: float,
    stiffness: Floats,
    bound: Floats,
    out: Floats,
) -> tuple[float, float]:
    """Each row's response to pull - step * rise. Returns rise . response and |response|_1."""
    along = total_size = 0.0
    for i in range(len(pull)):
        moved = pull[i] - step * rise[i]
        size = smaller(larger(abs(moved) - epsilon, 0.0) / stiffness[i], bound[i])
        out[i] = response = where(moved > 0, size, -size)
        along, total_size = along + rise[i] * response, total_size + size
    return along, total_size
