"""The compiled parts of a block step.

A row's status is 0 (u = 0), +-1 (free, with that sign) or +-2 (at its bound). Where epsilon is
fixed at 0, nothing happens at u = 0: then `signed` is false and every free row has status 1.

A row's `pull` is its residual plus the proximal term's pull towards the centre, and its response
is the u that minimises stiffness u^2 / 2 - pull u + epsilon |u| within its bound.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.support.jit import compiled, compiled_sums, subroutine


@subroutine
def _response(pull: float, epsilon: float, stiffness: float, bound: float) -> float:
    size = min(max(abs(pull) - epsilon, 0.0) / stiffness, bound)
    return size if pull > 0 else -size


@compiled
def respond(pull: Floats, epsilon: float, stiffness: Floats, bound: Floats) -> None:
    """Replace each row's pull by its response."""
    for i in range(len(pull)):
        pull[i] = _response(pull[i], epsilon, stiffness[i], bound[i])


@compiled
def read_status(u: Floats, bound: Floats, signed: bool, status: Rows) -> None:
    """Set each row's status from its coefficient."""
    for i in range(len(u)):
        sign = 1 if u[i] > 0 else -1 if u[i] < 0 else 0
        status[i] = 2 * sign if abs(u[i]) >= bound[i] else sign if signed else 1


@compiled
def split(status: Rows, bound: Floats, u: Floats, rows: Rows, values: Floats) -> tuple[int, int]:
    """List the free rows at the start of `rows`, and at its end the fixed rows that must move.

    Their places go in `values`. Returns where the first list ends and the second starts.
    """
    free, moved = 0, len(u)
    for i in range(len(u)):
        if abs(status[i]) == 1:
            rows[free] = i
            free += 1
        else:
            value = bound[i] if status[i] > 0 else -bound[i] if status[i] < 0 else 0.0
            if value != u[i]:
                moved -= 1
                rows[moved], values[moved] = i, value
    return free, moved


@compiled_sums
def face_system(
    free: Rows,
    status: Rows,
    u: Floats,
    fitted: Floats,
    target: Floats,
    stiffness: Floats,
    intercept: float,
    epsilon: float,
    right: Floats,
) -> tuple[float, float, bool]:
    """Fill `right` with the free rows' distance from the tube's edge, and the constraints' rows.

    Returns sum u, its signed counterpart of |u|_1, and whether the free rows have both signs.
    """
    positive = 0
    for k in range(len(free)):
        i = free[k]
        edge = intercept + epsilon * status[i]
        right[0, k] = (target[i] - fitted[i] - edge) - stiffness[i] * u[i]
        right[1, k], right[2, k] = 1.0, status[i]
        positive += status[i] > 0
    total = size = 0.0
    for i in range(len(u)):
        total += u[i]
        size += -u[i] if status[i] < 0 else u[i]
    return total, size, 0 < positive < len(free)


@compiled
def pivot(
    u: Floats,
    fitted: Floats,
    target: Floats,
    stiffness: Floats,
    bound: Floats,
    intercept: float,
    epsilon: float,
    signed: bool,
    status: Rows,
) -> int:
    """Fix the free rows that overshot, and free the fixed rows that violate (17); count them."""
    changes = 0
    for i in range(len(u)):
        old, pull = status[i], target[i] - fitted[i] - intercept
        noise = 4 * EPS * (abs(target[i]) + abs(fitted[i]))
        new = old
        if old == 0:
            if abs(pull) - epsilon > noise and bound[i] > 0:
                new = 1 if pull > 0 else -1
        elif abs(old) == 2:
            if (pull if old > 0 else -pull) - epsilon - stiffness[i] * bound[i] < -noise:
                new = old // 2 if signed else 1
        elif signed and old * u[i] < 0:
            new = -old if stiffness[i] * abs(u[i]) > 2 * epsilon else 0
        elif abs(u[i]) > bound[i]:
            new = 2 if u[i] > 0 else -2
        changes += new != old
        status[i] = new
    return changes


@compiled_sums
def line_search(
    model: Floats,
    model_fitted: Floats,
    offsets: tuple[float, float],
    u: Floats,
    fitted: Floats,
    new_offsets: tuple[float, float],
    target: Floats,
    stiffness: Floats,
    bound: Floats,
    budget: float,
) -> tuple[float, tuple[float, float]]:
    """Move the model towards u for as long as the smoothed primal falls.

    Returns the share of the way moved, and the offsets there.
    The primal's slope is piecewise linear in the step, so false position finds its root.
    """
    intercept, epsilon = offsets
    intercept_change, epsilon_change = new_offsets[0] - intercept, new_offsets[1] - epsilon
    low, high, at_low, at_high = 0.0, 1.0, 0.0, 0.0
    step, kept, start = 1.0, 0, 0.0
    for trial in range(60):
        slope = budget * epsilon_change
        width = epsilon + step * epsilon_change
        for i in range(len(u)):
            change = fitted[i] - model_fitted[i]
            pull = target[i] - model_fitted[i] - intercept - step * (change + intercept_change)
            response = _response(pull, width, stiffness[i], bound[i])
            slope += change * (model[i] + step * (u[i] - model[i]) - response)
            slope -= intercept_change * response + epsilon_change * abs(response)
        if trial == 0:
            if slope <= 0:
                break
            at_high, step = slope, 0.0
            continue
        if trial == 1:
            start = slope
        if start >= 0 or abs(slope) <= -1e-3 * start:
            break
        if slope < 0:
            low, at_low, at_high = step, slope, at_high / 2 if kept > 0 else at_high
            kept = 1
        else:
            high, at_high, at_low = step, slope, at_low / 2 if kept < 0 else at_low
            kept = -1
        step = low - at_low * (high - low) / (at_high - at_low)
    for i in range(len(u)):
        model[i] += step * (u[i] - model[i])
        model_fitted[i] += step * (fitted[i] - model_fitted[i])
    return step, (intercept + step * intercept_change, epsilon + step * epsilon_change)


@compiled
def headroom(before: Floats, after: Floats, bound: Floats) -> float:
    """How many more times the move from `before` to `after` fits before a row meets a bound."""
    least = np.inf
    for i in range(len(after)):
        size, growth = abs(after[i]), abs(after[i]) - abs(before[i])
        if growth != 0 and 0 < size < bound[i]:
            least = min(least, (bound[i] - size) / growth if growth > 0 else -size / growth)
    return least
