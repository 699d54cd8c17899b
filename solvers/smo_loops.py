"""The compiled steps of SMO, on a dense block of the kernel.

Row i can move up or down, and a move either grows |u_i| or shrinks it: four kinds of move. With
slope = target - (K + ridge) u, a move's rate of descent is +-slope_i, less epsilon if it grows and
plus epsilon if it shrinks. The models differ only in which moves may be made together: an intercept
needs one up and one down, and a spent budget needs a shrink for every growth.

The scans run in the precision of the block, single or double, while u stays in doubles. They have
no branches, so that they vectorise. To find a maximum's index as well, they pack it into the low
bits of an integer that is ordered as the value is.
"""

from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels.loops import Recipe, fill_row
from tubefit.support.jit import compiled, subroutine

GROW_UP, SHRINK_UP, GROW_DOWN, SHRINK_DOWN = range(4)


@subroutine
def _key(value: Any, index: int, low_bits: int) -> Any:
    """An integer as wide as `value` and ordered as it is, with `index` in its `low_bits`."""
    if isinstance(value, np.float32):
        short, int32 = (
            np.float32(value).view(np.int32),
            np.int32,
        )  # numba widens unless told not to.
        ordered = int32(short ^ int32(2**31 - 1)) if short < int32(0) else short
        return int32(int32(ordered & int32(~low_bits)) | int32(index))
    long = np.float64(value).view(np.int64)
    return (long ^ (2**63 - 1) if long < 0 else long) & ~low_bits | index


@subroutine
def _place(value: float, bound: float) -> float:
    """0 at zero, +-1 if free and +-2 at a bound. NaN, which no scan matches, if it has no room."""
    size = np.nan if bound == 0 else 2.0 if abs(value) >= bound else 1.0 if value else 0.0
    return size if value > 0 else -size


@subroutine
def _rate(kind: int, slope: float, epsilon: float) -> float:
    return (slope if kind < GROW_DOWN else -slope) + (epsilon if kind % 2 else -epsilon)


@subroutine
def _steepest(slope: Floats, place: Floats, low_bits: int, rows: Rows) -> None:
    """For each kind of move, the row where it is steepest, or -1."""
    real = slope.dtype.type
    zero, one, none = real(0), real(1), _key(real(-np.inf), 0, low_bits)
    grow_up = shrink_up = grow_down = shrink_down = none
    for i in range(len(slope)):
        up, down, at = _key(slope[i], i, low_bits), _key(-slope[i], i, low_bits), place[i]
        grow_up = max(grow_up, up if (at >= zero) & (at <= one) else none)
        shrink_up = max(shrink_up, up if at < zero else none)
        grow_down = max(grow_down, down if (at <= zero) & (at >= -one) else none)
        shrink_down = max(shrink_down, down if at > zero else none)
    for kind, key in enumerate((grow_up, shrink_up, grow_down, shrink_down)):
        rows[kind] = key & low_bits if key != none else -1


@subroutine
def _best_moves(
    slope: Floats, rows: Rows, epsilon: float, has_intercept: bool, can_grow: bool
) -> tuple[float, int, int]:
    """The steepest allowed descent, and its kinds of move; the second is -1 for a lone move."""
    best, best_first, best_second = 0.0, -1, -1
    for first in range(4):
        if rows[first] < 0:
            continue
        rate = _rate(first, float(slope[rows[first]]), epsilon)
        if not has_intercept and (can_grow or first % 2 == 1) and rate > best:
            best, best_first, best_second = rate, first, -1
        for second in range(first + 1, 4):
            opposed = first < GROW_DOWN <= second
            affordable = can_grow or first % 2 == 1 or second % 2 == 1
            if rows[second] >= 0 and affordable and (opposed or not has_intercept):
                other = _rate(second, float(slope[rows[second]]), epsilon)
                if rate + other > best:
                    best = rate + other
                    best_first, best_second = (first, second) if rate > other else (second, first)
    return best, best_first, best_second


@compiled
def take_steps(
    K: Floats,
    recipe: Recipe,
    ridge: Floats,
    bound: Floats,
    epsilon: float,
    has_intercept: bool,
    slack: float,
    u: Floats,
    first_slope: Floats,
    intercept: float,
    max_steps: int,
    enough: float,
    reduction: float,
) -> tuple[int, float, float]:
    """Update u until no descent is steeper than `enough`, or `reduction` times the first.

    `recipe` fills in the rows of K that are missing. `slack` is the unspent budget, and `intercept`
    a guess at the intercept, which saves the slopes' digits.
    Returns the steps taken, and the steepest descent at the start and at the end.
    """
    n, real = len(u), K.dtype.type
    rows, low_bits = np.empty(4, np.intp), 1
    while low_bits < n + 32:
        low_bits += low_bits + 1
    padded = -(-n // 32) * 32
    slope, diagonal, place = (
        np.empty(padded, K.dtype),
        np.empty(n, K.dtype),
        np.empty(padded, K.dtype),
    )
    for k in range(n, padded):
        slope[k], place[k] = 0.0, np.nan
    for k in range(n):
        slope[k], diagonal[k] = first_slope[k] - intercept, K[k, k] + ridge[k]
        place[k] = _place(u[k], bound[k])
    zero, one, precision = real(0), real(1), np.finfo(K.dtype)
    no_gain = _key(zero, low_bits, low_bits)
    steps, at_start = 0, 0.0
    while True:
        _steepest(slope, place, low_bits, rows)
        descent, first, second = _best_moves(slope, rows, epsilon, has_intercept, slack > 0)
        if steps == 0:
            at_start = descent
        if descent <= max(enough, reduction * at_start) or steps == max_steps:
            break
        i, grows = rows[first], first % 2 == 0
        up_i = 1.0 if first < GROW_DOWN else -1.0
        rate_i = _rate(first, float(slope[i]), epsilon)
        fill_row(K, i, recipe)

        # Second-order choice: the partner that gains the most, rate^2 / curvature.
        up_j = -up_i if second < 0 else 1.0 if second < GROW_DOWN else -1.0
        if_shrinks = real(rate_i + epsilon)
        if_grows = real(rate_i - epsilon if slack > 0 or not grows else -np.inf)
        way, own, coupling, never = real(up_j), diagonal[i], real(2 * up_i * up_j), real(-np.inf)
        flat = real(4 * precision.eps * own + precision.tiny / precision.eps)
        best, own_place, place[i] = no_gain, place[i], np.nan
        for k in range(n):
            along = way * place[k]
            offset = if_shrinks if along < zero else if_grows if along <= one else never
            rate = max(way * slope[k] + offset, zero)
            gain = rate * (rate / max(own + diagonal[k] + coupling * K[i, k], flat))
            best = max(best, _key(gain, k, low_bits))
        j, paired, place[i] = int(best & low_bits), best > no_gain, own_place
        partner_grows = up_j * u[j] >= 0
        total = rate_i + up_j * slope[j] + (-epsilon if partner_grows else epsilon)
        curvature = float(max(own + diagonal[j] + coupling * K[i, j], flat))
        room_i = bound[i] - abs(u[i]) if grows else abs(u[i])
        room_j = bound[j] - abs(u[j]) if partner_grows else abs(u[j])
        spending = (1.0 if grows else -1.0) + (1.0 if partner_grows else -1.0)
        paired = paired and total > 0
        may_go_alone = not has_intercept and (slack > 0 or not grows) and rate_i > 0
        if may_go_alone and (not paired or rate_i**2 * curvature > total**2 * own):
            j, up_j, room_j, spending = i, 0.0, np.inf, 1.0 if grows else -1.0
            total, curvature = rate_i, float(max(own, flat))
        elif not paired:
            break

        steps += 1
        fill_row(K, j, recipe)
        affordable = slack / spending if spending > 0 else np.inf
        length = min(total / curvature, room_i, room_j, affordable)
        slack = 0.0 if length == affordable else slack - spending * length
        # A row that reaches its bound is put on it exactly.
        u[i] = up_i * bound[i] if grows and length == room_i else u[i] + up_i * length
        u[j] = up_j * bound[j] if partner_grows and length == room_j else u[j] + up_j * length
        place[i], place[j] = _place(u[i], bound[i]), _place(u[j], bound[j])
        change_i, change_j = real(up_i * length), real(up_j * length)
        for k in range(n):
            slope[k] -= change_i * K[i, k] + change_j * K[j, k]
        slope[i] -= change_i * ridge[i]
        slope[j] -= change_j * ridge[j]
    return steps, at_start, descent
