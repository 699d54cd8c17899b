"""The compiled pivots of the active set, on a dense block of the kernel.

The variables are the block's rows and two slacks, -sum u and budget - |u|_1, whose gradients are
the intercept and epsilon. A row keeps its sign while it moves, so both constraints are linear.
Some variables are basic: they follow the others so as to keep their own gradient at 0, which is
system (22). At first only the slacks are.

The tableau is the matrix of (22) with the basic variables eliminated by symmetric Gauss-Jordan
sweeps. Its row j says what a unit rise of j does: the basic variables fall by their entries, the
others' gradients rise by theirs, and the entry of j itself is the curvature. A step moves one
variable until its gradient is 0 and it joins the basis, or it meets its bound, or a basic variable
meets a bound and leaves. So the point stays feasible, and a singular face is never entered.

Only the lower triangle is kept. A sweep adds or subtracts v v', and these wait in `pending` until
BLAS can apply many at once.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.support.jit import compiled, compiled_sums, subroutine

MAX_VARIABLES = 2**14  # The scans pack an index into 14 bits.
_INDEX = MAX_VARIABLES - 1

# The rows of `state`. FLAT is the least curvature that rounding lets us tell from none.
VALUE, GRADIENT, LOW, HIGH, SIGN, CURVATURE, FLAT, BASIC = range(8)
STATE_ROWS = 8
# The first two variables.
SUM, BUDGET = 0, 1
SLACKS = 2

_FLATNESS, _TINY = 1e-13, 1e-200


@subroutine
def _key(value: float, index: int) -> int:
    """An integer ordered as the positive `value` is, with `index` in its low bits."""
    return int(np.float64(max(value, 1e-300)).view(np.int64)) & ~_INDEX | index


@subroutine
def _read(T: Floats, pending: Floats, waiting: Rows, j: int, row: Floats) -> None:
    for i in range(j):
        row[i] = T[j, i]
    for i in range(np.uint64(j), np.uint64(len(row))):
        row[i] = T[i, j]
    for side in range(2):
        for k in range(waiting[side]):
            weight = pending[side, k, j] * (2 * side - 1)
            for i in range(len(row)):
                row[i] += weight * pending[side, k, i]


@subroutine
def _write(T: Floats, pending: Floats, waiting: Rows, j: int, row: Floats) -> None:
    for i in range(j):
        T[j, i] = row[i]
    for i in range(np.uint64(j), np.uint64(len(row))):
        T[i, j] = row[i]
    for side in range(2):
        for k in range(waiting[side]):
            pending[side, k, j] = 0.0


@subroutine
def _subtract(pending: Floats, waiting: Rows, state: Floats, row: Floats, weight: float) -> None:
    """Take weight * row row' from the tableau."""
    side, root = int(weight < 0), np.sqrt(abs(weight))
    k = waiting[side]
    waiting[side] += 1
    for i in range(len(row)):
        pending[side, k, i] = row[i] * root
        state[CURVATURE, i] -= row[i] * weight * row[i]


@subroutine
def _sweep(T: Floats, pending: Floats, waiting: Rows, state: Floats, j: int, row: Floats) -> None:
    """Take j into the basis, or out of it. `row` is its row of the tableau."""
    pivot = min(row[j], -_TINY) if state[BASIC, j] else max(row[j], state[FLAT, j])
    _subtract(pending, waiting, state, row, 1 / pivot)
    inverse = 1 / abs(pivot)
    for i in range(len(row)):
        row[i] *= inverse
    row[j] = state[CURVATURE, j] = -1 / pivot
    _write(T, pending, waiting, j, row)
    state[BASIC, j] = 1 - state[BASIC, j]


@compiled
def entering(state: Floats, epsilon: float, enough: float, textbook: bool) -> int:
    """The variable whose move gains the most, or -1 if none descends faster than `enough`.

    The `textbook` rule finishes the face first, and then takes the steepest.
    """
    best = 0
    for i in range(state.shape[1]):
        value, gradient = state[VALUE, i], state[GRADIENT, i]
        above, below = state[HIGH, i] - value, value - state[LOW, i]
        room = below if gradient > 0 else above
        rate = abs(gradient) if room > 0 else 0.0
        turned = state[SIGN, i] * gradient - 2 * epsilon if value == 0 else 0.0
        rate, room = max(rate, turned), above + below if turned > rate else room
        curvature = max(state[CURVATURE, i], state[FLAT, i])
        length = min(rate / curvature, room)
        allowed = (rate > enough) & (room > 0) & (state[BASIC, i] == 0)
        steepness = rate * 1e30 if (above > 0) & (below > 0) else rate
        merit = steepness if textbook else length * (rate - curvature * length / 2)
        best = max(best, _key(merit, i) & -int(allowed))
    return best & _INDEX if best else -1


@subroutine
def _blocking(state: Floats, row: Floats, way: float) -> int:
    """The ratio test: the basic variable that first meets a bound."""
    best = 0
    for i in range(len(row)):
        value, fall = state[VALUE, i], way * row[i]
        room = max(value - state[LOW, i] if fall > 0 else state[HIGH, i] - value, 0.0)
        best = max(best, _key(abs(fall) / (room + _TINY), i) & -int(state[BASIC, i] != 0))
    return best & _INDEX


@subroutine
def _is_needed(state: Floats, i: int) -> bool:
    """Whether the basis could not keep both constraints without variable i."""
    positive = negative = 0
    for k in range(state.shape[1]):
        sign = state[SIGN, k] * state[BASIC, k]
        positive += sign > 0
        negative += sign < 0
    kinds = int(positive > 0) + int(negative > 0) + state[BASIC, SUM] + state[BASIC, BUDGET]
    alike = positive if state[SIGN, i] > 0 else negative if state[SIGN, i] < 0 else 1
    return bool(kinds == 2 and alike == 1)


@compiled
def open_slacks(T: Floats, state: Floats, has_intercept: bool, unspent: float) -> None:
    """Make both slacks basic. That of a constraint which the model lacks has no bounds."""
    T[0, 0] = T[1, 0] = T[1, 1] = 0.0
    for k in range(SLACKS):
        for part in range(STATE_ROWS):
            state[part, k] = 0.0
        state[BASIC, k], state[FLAT, k] = 1.0, _TINY
    if not has_intercept:
        state[LOW, SUM], state[HIGH, SUM] = -np.inf, np.inf
    state[HIGH, BUDGET] = np.inf
    if unspent < np.inf:
        state[VALUE, BUDGET] = unspent
    else:
        state[LOW, BUDGET] = -np.inf


@compiled
def enrol(
    entries: Floats,
    state: Floats,
    rows: Rows,
    u: Floats,
    slope: Floats,
    ridge: Floats,
    bound: Floats,
    fixed_epsilon: float,
) -> None:
    """Describe the last of `rows`, and complete their `entries` of the kernel to rows of (22).

    Every row's value and gradient is read afresh from `u` and `slope`.
    """
    intercept, epsilon = state[GRADIENT, SUM], fixed_epsilon + state[GRADIENT, BUDGET]
    first = len(rows) - len(entries)
    signed = fixed_epsilon > 0 or state[LOW, BUDGET] == 0  # With no tube, nothing happens at 0.
    for k in range(first, len(rows)):
        i, row = rows[k], k - first
        sign = 1.0 if (u[i] if u[i] != 0 else slope[i] - intercept) > 0 else -1.0
        entries[row, k] += ridge[i]
        entries[row, SUM], entries[row, BUDGET] = 1.0, sign
        state[LOW, k] = 0.0 if signed and sign > 0 else -bound[i]
        state[HIGH, k] = 0.0 if signed and sign < 0 else bound[i]
        state[SIGN, k], state[CURVATURE, k], state[BASIC, k] = sign, entries[row, k], 0.0
        state[FLAT, k] = _FLATNESS * entries[row, k] + _TINY
    for k in range(SLACKS, len(rows)):
        state[VALUE, k] = u[rows[k]]
        state[GRADIENT, k] = intercept + state[SIGN, k] * epsilon - slope[rows[k]]


@compiled
def copy_triangle(T: Floats, kept: Rows, out: Floats) -> None:
    """Copy the lower triangle of T[kept][:, kept] to the top of `out`. `kept` is increasing."""
    for j in range(len(kept)):
        row = T[kept[j]]
        for i in range(j + 1):
            out[j, i] = row[np.uint64(kept[i])]


@compiled
def take_steps(
    T: Floats,
    pending: Floats,
    waiting: Rows,
    state: Floats,
    fixed_epsilon: float,
    scale: float,
    enough: float,
    textbook: bool,
    max_steps: int,
) -> tuple[int, bool]:
    """Step until `pending` is full. Returns the steps taken, and whether the block is solved.

    `scale` is the size of the kernel's entries.
    """
    n = len(T)
    value, gradient, basic = state[VALUE], state[GRADIENT], state[BASIC]
    row, other = np.empty(n), np.empty(n)
    steps = 0
    while steps < max_steps and max(waiting[0], waiting[1]) < pending.shape[1] - 1:
        epsilon = fixed_epsilon + gradient[BUDGET]
        j = entering(state, epsilon, enough, textbook)
        if j < 0:
            return steps, True
        steps += 1
        _read(T, pending, waiting, j, row)
        if j >= SLACKS and value[j] == 0 and state[SIGN, j] * gradient[j] > epsilon:
            # The row changes sign, and with it its entry in the budget.
            change = -2 * state[SIGN, j]
            gradient[j] += change * epsilon
            state[SIGN, j] += change
            state[LOW, j], state[HIGH, j] = -state[HIGH, j], -state[LOW, j]
            if basic[BUDGET]:
                row[BUDGET] += change
            else:
                _read(T, pending, waiting, BUDGET, other)
                for i in range(n):
                    row[i] += change * other[i]
                row[j] = state[CURVATURE, j] = row[j] + change * row[BUDGET]
            _write(T, pending, waiting, j, row)

        way = -1.0 if gradient[j] > 0 else 1.0
        end = state[HIGH if way > 0 else LOW, j]
        to_edge, room = abs(gradient[j]) / max(row[j], state[FLAT, j]), abs(end - value[j])
        while True:
            k = _blocking(state, row, way)
            stop = state[LOW if way * row[k] > 0 else HIGH, k]
            reach = max((value[k] - stop) / (way * row[k]), 0.0) if row[k] != 0 else np.inf
            needed = reach < min(to_edge, room) and _is_needed(state, k)
            if not needed or abs(row[k]) > 0.25:
                break
            row[k] = 0.0  # The constraints alone move such a variable, by a half at least.
        length = min(to_edge, room, reach)
        for i in range(n):
            change = way * length * row[i]
            value[i] -= change * basic[i]
            gradient[i] += change * (1 - basic[i])
        value[j] += way * length

        if length == room:
            value[j] = end
            continue
        if needed:
            # j takes the place of k, and the multipliers jump so that its gradient is 0.
            _read(T, pending, waiting, k, other)
            jump = -gradient[j] / row[k]
            for i in range(n):
                gradient[i] += jump * other[i] * (1 - basic[i])
            # Its curvature may be 0, so it is lent some until both sweeps are done.
            gradient[k], row[j] = jump, row[j] + scale
        if needed or length == to_edge:
            gradient[j] = 0.0
            _sweep(T, pending, waiting, state, j, row)
        if length < to_edge:
            value[k] = stop
            _read(T, pending, waiting, k, other)
            _sweep(T, pending, waiting, state, k, other)
        if needed:
            _read(T, pending, waiting, j, row)
            _subtract(pending, waiting, state, row, scale)
    return steps, False


@compiled_sums
def close(
    T: Floats, pending: Floats, waiting: Rows, state: Floats, rows: Rows, u: Floats, budget: float
) -> bool:
    """Undo what rounding has done to the constraints. Returns whether the values are finite."""
    value, row = state[VALUE], np.empty(len(rows))
    total = size = 0.0
    for i in range(len(u)):
        total += u[i]
        size += abs(u[i])
    for k in range(SLACKS, len(rows)):
        total += value[k] - u[rows[k]]
        size += abs(value[k]) - abs(u[rows[k]])
    for slack, excess in ((SUM, total), (BUDGET, size - budget + value[BUDGET])):
        if not state[BASIC, slack] and abs(excess) > 2 * EPS * size:
            _read(T, pending, waiting, slack, row)
            for k in range(SLACKS, len(rows)):
                value[k] -= excess * row[k] * state[BASIC, k]
    finite = True
    for k in range(len(rows)):
        finite &= np.isfinite(value[k])
        value[k] = min(max(value[k], state[LOW, k]), state[HIGH, k])
    return finite
