"""The compiled parts of the block active-set step."""

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.jit import compiled, compiled_sums


@compiled
def _response(pull: float, epsilon: float, stiffness: float, bound: float) -> float:
    """|u| that minimises stiffness u^2 / 2 - pull u + epsilon |u| within the bound."""
    return min(max(abs(pull) - epsilon, 0.0) / stiffness, bound)


@compiled
def classify(
    pull: Floats,
    epsilon: float,
    stiffness: Floats,
    bound: Floats,
    signed: bool,
    status: Rows,
    u: Floats,
) -> int:
    """Set u to each row's response, and status to 0 (zero), +-1 (free) or +-2 (at its bound).

    Returns how many rows changed status. Unless `signed`, 0 is no kink, and free rows are all 1.
    """
    changes = 0
    for i in range(len(pull)):
        size = _response(pull[i], epsilon, stiffness[i], bound[i])
        sign = 1 if pull[i] > 0 else -1
        inside = (sign if size > 0 else 0) if signed else 1
        new = inside if size < bound[i] else 2 * sign if size > 0 else 0
        changes += new != status[i]
        status[i], u[i] = new, sign * size
    return changes


@compiled_sums
def line_search(
    pull: Floats,
    model: Floats,
    direction: Floats,
    fitted_change: Floats,
    intercept_change: float,
    epsilon: float,
    epsilon_change: float,
    budget: float,
    stiffness: Floats,
    bound: Floats,
) -> float:
    """The step in [0, 1] that minimises the smoothed primal, whose slope is piecewise linear."""
    low, high, at_low, at_high = 0.0, 1.0, 0.0, 0.0
    step, kept, start = 1.0, 0, 0.0
    for trial in range(60):
        slope = budget * epsilon_change
        width = epsilon + step * epsilon_change
        for i in range(len(pull)):
            moved = pull[i] - step * (fitted_change[i] + intercept_change)
            size = _response(moved, width, stiffness[i], bound[i])
            u = size if moved > 0 else -size
            slope += fitted_change[i] * (model[i] + step * direction[i] - u)
            slope -= intercept_change * u + epsilon_change * size
        if trial == 0:
            if slope <= 0:
                return 1.0
            at_high, step = slope, 0.0
            continue
        if trial == 1:
            if slope >= 0:  # The whole step is lost in rounding.
                return 1.0
            start = slope
        elif abs(slope) <= -1e-3 * start:
            break
        # False position, halving the weight of an end that keeps being kept.
        if slope < 0:
            low, at_low, at_high = step, slope, at_high / 2 if kept > 0 else at_high
            kept = 1
        else:
            high, at_high, at_low = step, slope, at_low / 2 if kept < 0 else at_low
            kept = -1
        step = low - at_low * (high - low) / (at_high - at_low)
    return step
