"""The compiled steps of SMO, on a dense block of the kernel.

Row i can move up or down, and a move either grows |u_i| or shrinks it: four kinds of move. With
slope = target - (K + ridge) u, a move's rate of descent is +-slope_i, less epsilon if it grows and
plus epsilon if it shrinks. The models differ only in which moves may be made together: an intercept
needs one up and one down, and a spent budget needs a shrink for every growth.

The scans have no branches, so that they vectorise. To find a maximum's index as well, they pack
it into the low bits of an integer that is ordered as the value is.
"""

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.jit import compiled

GROW_UP, SHRINK_UP, GROW_DOWN, SHRINK_DOWN = range(4)
MAX_ROWS = 2**14
_INDEX = MAX_ROWS - 1


@compiled
def _key(value: float, index: int) -> int:
    """A positive integer that is ordered as `value` is, with `index` in its low bits."""
    bits = np.float64(value).view(np.int64)
    return int((((bits ^ ((bits >> 63) & (2**63 - 1))) >> 1) + 2**62) & ~_INDEX | index)


@compiled
def _only_if(condition: bool, key: int) -> int:
    return key & -int(condition)


@compiled
def _rate(kind: int, slope: float, epsilon: float) -> float:
    return (slope if kind < GROW_DOWN else -slope) + (epsilon if kind % 2 else -epsilon)


@compiled
def _steepest(slope: Floats, u: Floats, bound: Floats, rows: Rows) -> None:
    """For each kind of move, the row where it is steepest, or -1."""
    grow_up = shrink_up = grow_down = shrink_down = 0
    for i in range(len(u)):
        up, value = _key(slope[i], i), u[i]
        down, has_room = up ^ (2**63 - 1 - _INDEX), abs(value) < bound[i]
        grow_up = max(grow_up, _only_if(has_room & (value >= 0), up))
        shrink_up = max(shrink_up, _only_if(value < 0, up))
        grow_down = max(grow_down, _only_if(has_room & (value <= 0), down))
        shrink_down = max(shrink_down, _only_if(value > 0, down))
    for kind, key in enumerate((grow_up, shrink_up, grow_down, shrink_down)):
        rows[kind] = key & _INDEX if key else -1


@compiled
def _best_moves(
    slope: Floats, rows: Rows, epsilon: float, has_intercept: bool, can_grow: bool
) -> tuple[float, int, int]:
    """The steepest allowed descent, and its kinds of move; the second is -1 for a lone move."""
    best, best_first, best_second = 0.0, -1, -1
    for first in range(4):
        if rows[first] < 0:
            continue
        rate = _rate(first, slope[rows[first]], epsilon)
        if not has_intercept and (can_grow or first % 2 == 1) and rate > best:
            best, best_first, best_second = rate, first, -1
        for second in range(first + 1, 4):
            opposed = first < GROW_DOWN <= second
            affordable = can_grow or first % 2 == 1 or second % 2 == 1
            if rows[second] >= 0 and affordable and (opposed or not has_intercept):
                other = _rate(second, slope[rows[second]], epsilon)
                if rate + other > best:
                    best = rate + other
                    best_first, best_second = (first, second) if rate > other else (second, first)
    return best, best_first, best_second


@compiled
def take_steps(
    K: Floats,
    ridge: Floats,
    bound: Floats,
    epsilon: float,
    has_intercept: bool,
    slack: float,
    u: Floats,
    slope: Floats,
    max_steps: int,
    enough: float,
    reduction: float,
) -> tuple[int, float, float, int]:
    """Update u and slope until no descent is steeper than `enough`, or `reduction` times the first.

    `slack` is the unspent budget. Returns the steps taken, the steepest descent at the start and at
    the end, and the number of free rows.
    """
    n = len(u)
    rows, diagonal = np.empty(4, np.intp), np.empty(n)
    for k in range(n):
        diagonal[k] = K[k, k] + ridge[k]
    steps, at_start = 0, 0.0
    while True:
        _steepest(slope, u, bound, rows)
        descent, first, second = _best_moves(slope, rows, epsilon, has_intercept, slack > 0)
        if steps == 0:
            at_start = descent
        if descent <= max(enough, reduction * at_start) or steps == max_steps:
            break
        i, grows = rows[first], first % 2 == 0
        up_i = 1.0 if first < GROW_DOWN else -1.0
        rate_i = _rate(first, slope[i], epsilon)

        # Second-order choice: the partner that gains the most, rate^2 / curvature.
        up_j = -up_i if second < 0 else 1.0 if second < GROW_DOWN else -1.0
        if_shrinks = rate_i + epsilon
        if_grows = rate_i - epsilon if slack > 0 or not grows else -np.inf
        K_i, own, coupling = K[i], diagonal[i], 2 * up_i * up_j
        flat = 1e-15 * own + 1e-300
        best = 0
        for k in range(n):
            blocked = -np.inf if abs(u[k]) >= bound[k] else if_grows
            rate = max(up_j * slope[k] + (if_shrinks if up_j * u[k] < 0 else blocked), 0.0)
            gain = rate * (rate / max(own + diagonal[k] + coupling * K_i[k], flat))
            best = max(best, 0 if k == i else int(np.float64(gain).view(np.int64)) & ~_INDEX | k)
        j = best & _INDEX
        partner_grows = up_j * u[j] >= 0
        rate = up_j * slope[j] + (if_grows if partner_grows else if_shrinks)
        curvature = max(own + diagonal[j] + coupling * K_i[j], flat)
        room_i = bound[i] - abs(u[i]) if grows else abs(u[i])
        room_j = bound[j] - abs(u[j]) if partner_grows else abs(u[j])
        spending = (1.0 if grows else -1.0) + (1.0 if partner_grows else -1.0)
        paired = best > _INDEX
        may_go_alone = not has_intercept and (slack > 0 or not grows) and rate_i > 0
        if may_go_alone and (not paired or rate_i**2 * curvature > rate**2 * own):
            j, up_j, room_j, spending = i, 0.0, np.inf, 1.0 if grows else -1.0
            rate, curvature = rate_i, max(own, flat)
        elif not paired:
            break

        steps += 1
        affordable = slack / spending if spending > 0 else np.inf
        length = min(rate / curvature, room_i, room_j, affordable)
        slack = 0.0 if length == affordable else slack - spending * length
        # A row that reaches its bound is put on it exactly.
        u[i] = up_i * bound[i] if grows and length == room_i else u[i] + up_i * length
        u[j] = up_j * bound[j] if partner_grows and length == room_j else u[j] + up_j * length
        K_j, change_i, change_j = K[j], up_i * length, up_j * length
        for k in range(n):
            slope[k] -= change_i * K_i[k] + change_j * K_j[k]
        slope[i] -= change_i * ridge[i]
        slope[j] -= change_j * ridge[j]
    free = 0
    for k in range(n):
        free += 0 < abs(u[k]) < bound[k]
    return steps, at_start, descent, free


@compiled
def working_set(
    order: Rows, u: Floats, bound: Floats, per_kind: int, max_free: int, chosen: Rows
) -> int:
    """Fill `chosen` with the steepest rows for each kind of move, free rows having their own quota.

    `order` sorts the rows by slope. Returns how many were chosen.
    """
    n, count = len(u), 0
    taken, quota = np.zeros(n, np.intp), np.zeros(8, np.intp)
    for rank in range(n):
        for down in range(2):
            i = order[rank if down else n - 1 - rank]
            if taken[i] or bound[i] == 0:
                continue
            if u[i] == 0:
                kind = 2 * down
            elif abs(u[i]) < bound[i]:
                kind = 4 + 2 * down + (u[i] > 0)
            elif (u[i] > 0) == down:
                kind = 2 * down + 1
            else:
                continue
            if quota[kind] < (per_kind if kind < 4 else max_free // 4):
                quota[kind] += 1
                taken[i] = 1
                chosen[count] = i
                count += 1
    return count
