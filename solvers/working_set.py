"""The rows that a round of SMO or of pivots works on.

They are the free rows and, for each kind of move, the fixed rows where it descends most steeply:
those that violate (17), within a quota, and a few that nearly do. So a point that needs no step on
its working set is optimal.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers.moves import GROW_DOWN, KINDS, descent_rate
from tubefit.support.jit import compiled, compiled_sums, where

_BYTES_PER_ENTRY = 16  # A round's block may take half of the memory budget.
_FEWEST_ROWS = 4 * KINDS
# Each kind's quota starts small, in case the support vectors stay few. It grows with them up to a
# multiple of sqrt(N), where a round's block costs a small part of its product with all the rows.
_FIRST_QUOTA, _ROOTS_OF_ROWS = 16, 1.5
# Beside the rows that violate (17) come half as many again, and a few, that soon may.
_PER_VIOLATION, _SPARE_ROWS, _SPARE_PER_FREE_ROW = 1.5, 6, 1 / 32


def most_free_rows(memory: float) -> int:
    """A working set that fits in the memory budget has room for this many, and as many others."""
    return max(int((memory / _BYTES_PER_ENTRY) ** 0.5), _FEWEST_ROWS) // 2


class WorkingSet:
    """`n_violating` counts the fixed rows, chosen or not, that violate (17) at these `offsets`.

    `guide` stands in for the slope where that is known to be a poor sign of the optimum's.
    """

    def __init__(
        self,
        dual: Dual,
        u: Floats,
        slope: Floats,
        negligible: float,
        memory: float,
        offsets: Offsets | None = None,
        guide: Floats | None = None,
    ) -> None:
        guide = slope if guide is None else guide
        self.n_support, above, top, below, bottom = _sum_free_rows(guide, u, dual.bound)
        self.n_free = above + below
        self.offsets = offsets or _offsets(dual, u, guide, above, top, below, bottom)
        self._room = most_free_rows(memory)
        # Where the free rows are too many to take them all, they compete with the others.
        self._takes_all_free = self.n_free <= self._room
        self._rates, self._movers = np.empty((KINDS, len(u))), np.empty((KINDS, len(u)), np.intp)
        self._counts, self._is_free = np.zeros((2, KINDS), np.intp), np.empty(len(u), bool)
        state = guide, u, dual.bound, *self.offsets, negligible, not self._takes_all_free
        _list_moves(*state, self._rates, self._movers, self._counts, self._is_free)
        self.n_violating = sum(self._counts[1].tolist())

    @cached_property
    def rows(self) -> Rows:
        n = len(self._is_free)
        is_chosen = self._is_free if self._takes_all_free else np.zeros(n, bool)
        most = _FIRST_QUOTA + self.n_free / KINDS + min(self.n_support, _ROOTS_OF_ROWS * n**0.5)
        spare = _SPARE_ROWS + _SPARE_PER_FREE_ROW * self.n_free
        for kind, (count, violating) in enumerate(self._counts.T.tolist()):
            quota = 2 * self._room // KINDS
            if self._takes_all_free:
                quota = int(min(_PER_VIOLATION * violating + spare, most, quota / 2))
            movers = self._movers[kind, :count]
            if count > quota:
                movers = movers[self._rates[kind, :count].argpartition(-quota)[-quota:]]
            is_chosen[movers] = True
        return is_chosen.nonzero()[0]


def _offsets(
    dual: Dual, u: Floats, slope: Floats, above: int, top: float, below: int, bottom: float
) -> Offsets:
    """From the free rows' mean slope on each edge; or if they are too few, the primal's best."""
    epsilon, is_spent = dual.epsilon, dual.slack(u) == 0
    if not (above and below if is_spent and dual.has_intercept else above + below):
        # The slope includes a squared loss's ridge, and what is left behaves as an absolute loss.
        return best_offsets(replace(dual, squared=False) if dual.squared else dual, slope)
    if is_spent and dual.has_intercept:
        epsilon = max((top / above - bottom / below) / 2, 0.0)
    elif is_spent:
        epsilon = max((top - bottom) / (above + below), 0.0)
    intercept = (top + bottom - (above - below) * epsilon) / (above + below)
    return intercept * dual.has_intercept, epsilon


@compiled_sums
def _sum_free_rows(slope: Floats, u: Floats, bound: Floats) -> tuple[int, int, float, int, float]:
    """The support vectors' number; and the free rows' number and total slope, by sign."""
    support = above = below = 0
    top = bottom = 0.0
    for i in range(len(u)):
        size, is_above = abs(u[i]), u[i] > 0
        is_free, support = (size > 0) & (size < bound[i]), support + (size > 0)
        above, top = above + (is_free & is_above), top + where(is_free & is_above, slope[i], 0.0)
        below, bottom = (
            below + (is_free > is_above),
            bottom + where(is_free > is_above, slope[i], 0.0),
        )
    return support, above, top, below, bottom


@compiled
def _list_moves(
    slope: Floats,
    u: Floats,
    bound: Floats,
    intercept: float,
    epsilon: float,
    negligible: float,
    with_free_rows: bool,
    rates: Floats,
    movers: Rows,
    counts: Rows,
    is_free: NDArray[np.bool],
) -> None:
    """For each kind of move: list the rows that can make it, with their rates. `counts` receives
    how many there are, and how many of them are fixed and violate (17)."""
    for i in range(len(u)):
        coef, limit = u[i], bound[i]
        is_fixed = (coef == 0) | (abs(coef) >= limit)
        is_free[i] = not is_fixed
        for side in range(2):
            way = 1.0 - 2 * side
            rate = descent_rate(way, coef, slope[i] - intercept, limit, epsilon)
            # Every move is written down, and only then counted or not: a branch would be slower.
            kind = GROW_DOWN * side + (way * coef < 0)
            place = counts[0, kind]
            rates[kind, place], movers[kind, place] = rate, i
            counts[0, kind] = place + ((rate > -np.inf) & (is_fixed | with_free_rows))
            counts[1, kind] += is_fixed & (rate > negligible)
