"""The compiled steps of SMO, on a dense block of the kernel.

rates[0] and rates[1] hold each row's `descent_rate` up and down, at a guess of the intercept and
epsilon. Near the optimum the rates that matter are tiny, so even in single precision they keep
their digits. They have the precision of the block, while u stays in doubles. The scans have no
branches, so that they vectorise.
"""

import math
from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import LazyRows, fetch
from tubefit.solvers.moves import GROW_DOWN, KINDS, descent_rate, ranked, sortable
from tubefit.support.jit import compiled, larger, like, smaller, subroutine, where

NONE = -1
_STEEPEST = 1e30  # A wild target's rate is cut to this, which a single can hold.


@subroutine
def steepest_moves(rate_of: Floats, has_intercept: bool, has_slack: bool) -> tuple[float, int, int]:
    """The steepest allowed descent and its two kinds of move, given the best rate of each kind.

    An intercept needs one move up and one down. A spent budget needs a shrink for every growth.
    The steeper kind comes first, and the second is NONE if it is best made alone.
    """
    best, best_first, best_second = 0.0, NONE, NONE
    for first in range(KINDS):
        is_affordable = has_slack | (first % 2 == 1)
        if (not has_intercept) & is_affordable & (rate_of[first] > best):
            best, best_first, best_second = rate_of[first], first, NONE
        for second in range(KINDS):
            is_opposed = (first < GROW_DOWN) != (second < GROW_DOWN)
            is_allowed = (is_affordable | (second % 2 == 1)) & (is_opposed | (not has_intercept))
            is_in_order = (second != first) & (rate_of[first] >= rate_of[second])
            rate = rate_of[first] + rate_of[second]
            if is_allowed & is_in_order & (rate > best):
                best, best_first, best_second = rate, first, second
    return best, best_first, best_second


@subroutine
def best_partner(
    row_i: Floats,
    diagonal: Floats,
    i: int,
    way_i: float,
    way_j: float,
    rates: Floats,
    signs: Floats,
    if_grows: float,
    if_shrinks: float,
    flat: Any,
    index_bits: int,
) -> int:
    """The row whose move in `way_j` gains the most beside row i's: rate^2 / curvature.

    The pair's rate is the partner's own plus `if_grows` or `if_shrinks`, which hold row i's.
    """
    zero, along, coupling = like(flat, 0), like(flat, way_j), like(flat, 2 * way_i * way_j)
    growing, shrinking, own = like(flat, if_grows), like(flat, if_shrinks), diagonal[i]
    side = np.uint64(way_j < 0)
    best = no_gain = ranked(zero, index_bits, index_bits)
    for j in range(len(signs)):
        rate = growing
        if growing != shrinking:
            rate = where(along * signs[j] < zero, shrinking, growing)
        rate = larger(rates[side, j] + rate, zero)
        curvature = larger(own + diagonal[j] + coupling * row_i[j], flat)
        best = larger(best, ranked(rate * (rate / curvature), j, index_bits))
    return where(best > no_gain, best & index_bits, NONE)


@subroutine
def move_row(
    i: int,
    way: float,
    length: float,
    room: float,
    u: Floats,
    bound: Floats,
    ridge: Floats,
    epsilon: float,
    rates: Floats,
    signs: Floats,
) -> None:
    """Move row i by `length` of its `room`, and mend its rates in all but the kernel's part."""
    side, grows = where(way < 0, 1, 0), way * u[i] >= 0
    rate = rates[side, i] - length * ridge[i]
    rates[side, i], rates[1 - side, i] = rate, -rate
    if length < room:
        u[i] += way * length
    elif grows:  # It is put exactly on its bound, and can go no further.
        u[i], rates[side, i] = way * bound[i], -math.inf
    else:  # Beyond zero it would grow, on the tube's other edge.
        u[i], rates[side, i] = 0.0, rate - 2 * epsilon
    signs[i] = (u[i] > 0) - (u[i] < 0)


@subroutine
def _update_rates(
    row_i: Floats,
    row_j: Floats,
    change_i: Any,
    change_j: Any,
    rates: Floats,
    signs: Floats,
    has_budget: bool,
    index_bits: int,
    row_of: Rows,
) -> None:
    """Let every rate follow these changes of u, and find the steepest row for each kind of move.

    Only a budget tells shrinking from growing, so without one every move is listed as growth.
    """
    zero = like(change_i, 0)
    none = ranked(sortable(like(zero, -math.inf)), index_bits, index_bits)
    grow_up = shrink_up = grow_down = shrink_down = none
    for k in range(len(signs)):
        rise = change_i * row_i[k] + change_j * row_j[k]
        up, down = rates[0, k] - rise, rates[1, k] + rise
        rates[0, k], rates[1, k] = up, down
        up_rank, down_rank = (
            ranked(sortable(up), k, index_bits),
            ranked(sortable(down), k, index_bits),
        )
        if has_budget:
            sign = signs[k]
            shrink_up = larger(shrink_up, where(sign < zero, up_rank, none))
            shrink_down = larger(shrink_down, where(sign > zero, down_rank, none))
            up_rank, down_rank = (
                where(sign < zero, none, up_rank),
                where(sign > zero, none, down_rank),
            )
        grow_up, grow_down = larger(grow_up, up_rank), larger(grow_down, down_rank)
    ranks = grow_up, shrink_up, grow_down, shrink_down
    for kind in range(KINDS):
        row_of[kind] = where(ranks[kind] > none, ranks[kind] & index_bits, NONE)


@compiled
def take_steps(
    kernel: LazyRows,
    norms: Floats,
    ridge: Floats,
    bound: Floats,
    u: Floats,
    slope: Floats,
    intercept: float,
    epsilon: float,
    has_intercept: bool,
    slack: float,
    max_steps: int,
    enough: float,
    reduction: float,
    flat: Any,
    index_bits: int,
    scratch: tuple[Floats, Floats, Floats, Rows, Floats],
    last_step: Floats,
) -> tuple[int, float, float]:
    """Update u and `slope` until no descent is steeper than `enough`, or is down by `reduction`.

    `slack` is the unspent budget, infinite if there is none. `flat` is the share of a diagonal
    entry that rounding leaves of no curvature. Returns the steps taken, and the steepest descent at
    the start and at the end. `last_step` receives what `narration` needs.
    """
    rates, signs, diagonal, row_of, rate_of = scratch
    for k in range(len(u)):
        for side in range(2):
            rate = descent_rate(1.0 - 2 * side, u[k], slope[k] - intercept, bound[k], epsilon)
            rates[side, k] = smaller(rate, _STEEPEST)
        signs[k], diagonal[k] = (u[k] > 0) - (u[k] < 0), norms[k] * norms[k] + ridge[k]
    # Under a budget, epsilon is only a guess at its multiplier, and no part of the objective.
    has_budget = slack < math.inf
    guess = where(has_budget, epsilon, 0.0)
    steps, row_i, row_j = 0, diagonal, diagonal  # Any rows will do for changes of 0.
    at_start = change_i = change_j = 0.0
    while True:
        _update_rates(
            row_i,
            row_j,
            like(flat, change_i),
            like(flat, change_j),
            rates,
            signs,
            has_budget,
            index_bits,
            row_of,
        )
        for kind in range(KINDS):
            rate = where(row_of[kind] == NONE, -math.inf, rates[kind // 2, row_of[kind]])
            rate_of[kind] = rate + where(kind % 2, -guess, guess)
        descent, first, second = steepest_moves(rate_of, has_intercept, slack > 0)
        at_start = where(steps, at_start, descent)
        if (descent <= larger(enough, reduction * at_start)) | (steps == max_steps):
            break

        i, rate_i, way_i = row_of[first], rate_of[first], where(first < GROW_DOWN, 1.0, -1.0)
        grows_i = way_i * u[i] >= 0
        may_spend = (slack > 0) | (not grows_i)
        # Like rows that move in opposite ways cancel most of each other's curvature.
        way_j = where(may_spend, -way_i, where(second < GROW_DOWN, 1.0, -1.0))
        side_j = where(way_j < 0, 1, 0)
        if_grows, if_shrinks = where(may_spend, rate_i + guess, -math.inf), rate_i - guess
        least = flat * diagonal[i] + like(flat, 1 / _STEEPEST)
        own_rate, rates[side_j, i] = rates[side_j, i], -math.inf  # A row is not its own partner.
        row_i = kernel.K[fetch(kernel, i)]
        j = best_partner(
            row_i, diagonal, i, way_i, way_j, rates, signs, if_grows, if_shrinks, least, index_bits
        )
        rates[side_j, i] = own_rate

        grows_j = way_j * u[j] >= 0
        rate_j = rates[side_j, j] + where(grows_j, guess, -guess)
        curvature = larger(2 * way_i * way_j * row_i[j] + diagonal[i] + diagonal[j], least)
        gain = where(j == NONE, 0.0, (rate_i + rate_j) * abs(rate_i + rate_j) / curvature)
        room_i = where(grows_i, bound[i], 0.0) - way_i * u[i]
        room_j = where(grows_j, bound[j], 0.0) - way_j * u[j]
        own_curvature = larger(1.0 * diagonal[i], least)
        if (not has_intercept) & may_spend & (rate_i * abs(rate_i) / own_curvature > gain):
            j, way_j, rate_j, room_j, curvature = i, 0.0, 0.0, math.inf, own_curvature
        elif gain <= 0:
            break

        spending = where(grows_i, 1.0, -1.0) + abs(way_j) * where(grows_j, 1.0, -1.0)
        affordable = where(spending > 0, slack / spending, math.inf)
        best_length = (rate_i + rate_j) / curvature
        length = smaller(smaller(best_length, affordable), smaller(room_i, room_j))
        slack = where(length == affordable, 0.0, slack - spending * length)
        move_row(i, way_i, length, room_i, u, bound, ridge, epsilon, rates, signs)
        if j != i:
            move_row(j, way_j, length, room_j, u, bound, ridge, epsilon, rates, signs)
        row_j = kernel.K[fetch(kernel, j)]
        change_i, change_j = way_i * length, way_j * length
        steps += 1
        last_step[0], last_step[1], last_step[2], last_step[3] = i, j, way_i, way_j
        last_step[4], last_step[5], last_step[6], last_step[7] = rate_i, rate_j, curvature, length

    for k in range(len(u)):
        side, way = where(u[k] > 0, 1, 0), where(u[k] > 0, -1.0, 1.0)  # No bound is in this way.
        rise = rates[side, k] - descent_rate(way, u[k], 0.0, math.inf, epsilon)
        slope[k] = where(bound[k], intercept + way * rise, slope[k])
    return steps, at_start, descent
