"""The compiled pivots, on a dense block of the kernel.

The variables are the block's rows and two slacks, -sum u and budget - |u|_1, whose gradients are
the intercept and epsilon. A row keeps its sign while it moves, so both constraints are linear.
Some variables are *basic*: they follow the others so as to keep their own gradient at 0, which is
system (22). At first only the slacks are.

The tableau T is the matrix of (22) with the basic variables eliminated by symmetric Gauss-Jordan
sweeps. Its row j says what a unit rise of j does: the basic variables fall by their entries, the
others' gradients rise by theirs, and the entry of j itself is the curvature. A step moves one
variable until its gradient is 0 and it joins the basis, or it meets its bound, or a basic variable
meets a bound and leaves. So the point stays feasible, and a singular face is never entered.

Only the lower triangle is kept. A sweep subtracts or adds some v v'. These wait in pending[0] and
pending[1], as many as `waiting` says, until BLAS can apply them together.
"""

import math
from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.solvers.moves import ranked
from tubefit.support.jit import compiled, inlined, larger, smaller, subroutine, where

# The rows of `state`. FLAT is the least curvature that rounding lets us tell from none.
VALUE, GRADIENT, LOW, HIGH, SIGN, CURVATURE, FLAT, BASIC = range(8)
STATE_ROWS = 8
# The first two variables.
SUM, BUDGET = 0, 1
SLACKS = 2

NONE = -1
TINY = 1e-200  # Keeps a divisor from 0.
# The constraints alone move a variable that they need by at least a half of the entering one's
# move. An entry under half of that is rounding.
_LEAST_FORCED_MOVE = 0.25

Parts = tuple[Floats, Floats, Rows]
"""T, pending and waiting: together they are the tableau."""


@subroutine
def _read(tableau: Parts, j: Any, row: Floats) -> None:
    T, pending, waiting = tableau
    for i in range(j):
        row[i] = T[j, i]
    for i in range(np.uint64(j), np.uint64(len(row))):
        row[i] = T[i, j]
    for side in range(2):
        for place in range(waiting[side]):
            weight = pending[side, place, j] * (2 * side - 1)
            for i in range(len(row)):
                row[i] += weight * pending[side, place, i]


@subroutine
def _write(tableau: Parts, j: int, row: Floats) -> None:
    T, pending, waiting = tableau
    for i in range(j):
        T[j, i] = row[i]
    for i in range(np.uint64(j), np.uint64(len(row))):
        T[i, j] = row[i]
    for place in range(larger(waiting[0], waiting[1])):
        pending[0, place, j] = pending[1, place, j] = 0.0


@subroutine
def _subtract(tableau: Parts, state: Floats, row: Floats, weight: float, scale: float) -> None:
    """Take weight * row row' from the tableau, and then multiply `row` by `scale`."""
    _, pending, waiting = tableau
    side, root = where(weight < 0, 1, 0), math.sqrt(abs(weight))
    place = waiting[side]
    waiting[side] += 1
    for i in range(len(row)):
        entry = row[i]
        pending[side, place, i] = entry * root
        state[CURVATURE, i] -= entry * weight * entry
        row[i] = entry * scale


@inlined
def _sweep(tableau: Parts, state: Floats, j: int, row: Floats) -> None:
    """Take j into the basis, or out of it. `row` is its row of the tableau."""
    pivot = where(state[BASIC, j], smaller(row[j], -TINY), larger(row[j], state[FLAT, j]))
    _subtract(tableau, state, row, 1 / pivot, 1 / abs(pivot))
    row[j] = state[CURVATURE, j] = -1 / pivot
    _write(tableau, j, row)
    state[BASIC, j] = 1 - state[BASIC, j]


@subroutine
def _entering(state: Floats, epsilon: float, enough: float, index_bits: int) -> int:
    """The variable whose move gains the most, or NONE if none descends faster than `enough`."""
    best = 0
    for i in range(state.shape[1]):
        value, gradient = state[VALUE, i], state[GRADIENT, i]
        above, below = state[HIGH, i] - value, value - state[LOW, i]
        room = where(gradient > 0, below, above)
        rate = where(room > 0, abs(gradient), 0.0)
        # A row at zero may also change its sign, and so go to the tube's other edge.
        turned = where(value == 0, state[SIGN, i] * gradient - 2 * epsilon, 0.0)
        rate, room = larger(rate, turned), where(turned > rate, above + below, room)
        curvature = larger(state[CURVATURE, i], state[FLAT, i])
        length = smaller(rate / curvature, room)
        gain = larger(length * (rate - curvature * length / 2), TINY)
        is_allowed = (rate > enough) & (room > 0) & (state[BASIC, i] == 0)
        best = larger(best, ranked(gain, i, index_bits) * is_allowed)
    return where(best, best & index_bits, NONE)


@subroutine
def _ratio_test(state: Floats, row: Floats, way: float, index_bits: int) -> int:
    """The basic variable that first meets a bound."""
    best = 0
    for i in range(len(row)):
        value, fall = state[VALUE, i], way * row[i]
        below, above = value - state[LOW, i], state[HIGH, i] - value
        room = larger(where(fall > 0, below, above), 0.0)
        haste = larger(abs(fall) / (room + TINY), TINY)
        best = larger(best, ranked(haste, i, index_bits) * (state[BASIC, i] != 0))
    return best & index_bits


@subroutine
def _is_needed(state: Floats, k: int) -> bool:
    """Whether the basis could not keep both constraints without variable k."""
    positive = negative = 0.0
    for i in range(state.shape[1]):
        sign = state[SIGN, i] * state[BASIC, i]
        positive += larger(sign, 0.0)
        negative += larger(-sign, 0.0)
    kinds = (positive > 0) + (negative > 0) + state[BASIC, SUM] + state[BASIC, BUDGET]
    alike = where(state[SIGN, k] > 0, positive, where(state[SIGN, k] < 0, negative, 1.0))
    is_needed: bool = (kinds == 2) & (alike == 1)
    return is_needed


@compiled
def take_steps(
    tableau: Parts,
    state: Floats,
    row: Floats,
    other: Floats,
    fixed_epsilon: float,
    scale: float,
    enough: float,
    index_bits: int,
    max_steps: int,
) -> tuple[int, bool, int]:
    """Step until `pending` is full.

    `row` and `other` are scratch, and `scale` is the size of the kernel's entries. Returns the
    steps taken, whether the block is solved, and the last variable to enter.
    """
    _, pending, waiting = tableau
    steps, j = 0, NONE
    while True:
        if (steps == max_steps) | (larger(waiting[0], waiting[1]) >= pending.shape[1] - 1):
            return steps, False, j
        epsilon = fixed_epsilon + state[GRADIENT, BUDGET]
        entering = _entering(state, epsilon, enough, index_bits)
        if entering == NONE:
            return steps, True, j
        steps, j = steps + 1, entering
        _read(tableau, j, row)
        if (j >= SLACKS) & (state[VALUE, j] == 0) & (state[SIGN, j] * state[GRADIENT, j] > epsilon):
            # The row changes sign, and with it its entry in the budget.
            change = -2 * state[SIGN, j]
            state[GRADIENT, j] += change * epsilon
            state[SIGN, j] += change
            state[LOW, j], state[HIGH, j] = -state[HIGH, j], -state[LOW, j]
            if state[BASIC, BUDGET]:
                row[BUDGET] += change
            else:
                _read(tableau, np.intp(BUDGET), other)
                for i in range(len(row)):
                    row[i] += change * other[i]
                row[j] = state[CURVATURE, j] = row[j] + change * row[BUDGET]
            _write(tableau, j, row)

        way = where(state[GRADIENT, j] > 0, -1.0, 1.0)
        end = state[where(way > 0, HIGH, LOW), j]
        to_edge = abs(state[GRADIENT, j]) / larger(row[j], state[FLAT, j])
        room = abs(end - state[VALUE, j])
        while True:
            k = _ratio_test(state, row, way, index_bits)
            stop = state[where(way * row[k] > 0, LOW, HIGH), k]
            reach = where(row[k], larger((state[VALUE, k] - stop) / (way * row[k]), 0.0), math.inf)
            is_exchange = reach < smaller(to_edge, room) and _is_needed(state, k)
            if (not is_exchange) | (abs(row[k]) > _LEAST_FORCED_MOVE):
                break
            row[k] = 0.0
        length = smaller(smaller(to_edge, room), reach)

        # In an exchange j takes the place of k, and the multipliers jump so that its gradient is 0.
        jump = 0.0
        if is_exchange:
            _read(tableau, k, other)
            jump = -(state[GRADIENT, j] + way * length * row[j]) / row[k]
        for i in range(len(row)):
            change, is_basic = way * length * row[i], state[BASIC, i]
            state[VALUE, i] -= change * is_basic
            state[GRADIENT, i] += (change + jump * other[i]) * (1 - is_basic)
        if length == room:
            state[VALUE, j] = end
            continue
        state[VALUE, j] += way * length

        if is_exchange:  # The curvature of j may be 0, so it is lent some for the two sweeps.
            state[GRADIENT, k], row[j] = jump, row[j] + scale
        if is_exchange | (length == to_edge):
            state[GRADIENT, j] = 0.0
            _sweep(tableau, state, j, row)
        if length < to_edge:
            state[VALUE, k] = stop
            _read(tableau, k, row)
            _sweep(tableau, state, k, row)
        if is_exchange:
            _read(tableau, j, row)
            _subtract(tableau, state, row, scale, 1.0)
