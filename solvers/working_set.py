"""The rows that a round of SMO or of pivots works on.

They are the free rows and, for each kind of move, the fixed rows where it descends most steeply:
those that violate (17), within a quota, and a few that nearly do. So a point that needs no step on
its working set is optimal.
"""

from dataclasses import replace

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers.moves import GROW_DOWN, GROW_UP, KINDS, SHRINK_DOWN, SHRINK_UP, descent_rate
from tubefit.support.jit import compiled_sums, where

_BYTES_PER_ENTRY = 16  # A round's block may take half of the memory budget.
_FEWEST_ROWS = 4 * KINDS
# Each kind's quota starts small, in case the support vectors stay few. It grows with them up to a
# multiple of sqrt(N), where a round's block costs a small part of its product with all the rows.
_FIRST_QUOTA, _ROOTS_OF_ROWS = 16, 1.5
# Beside the rows that violate (17) come half as many again, and a few, that soon may.
_PER_VIOLATION, _SPARE_ROWS, _SPARE_PER_FREE_ROW = 1.5, 6, 1 / 32
_TAKEN = -1e300  # Stands for the rates of a row that is chosen whatever they are.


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
        self._room = most_free_rows(memory)  # Any more free rows compete with the others.
        self._rates = np.empty((KINDS, len(u)))
        state = guide, u, dual.bound, *self.offsets, negligible
        self._violating = _rate_moves(*state, self.n_free <= self._room, self._rates)
        self.n_violating = sum(self._violating)
        self._rows: Rows | None = None

    @property
    def rows(self) -> Rows:
        if self._rows is None:
            self._rows = self._choose()
        return self._rows

    def _choose(self) -> Rows:
        n, takes_all_free = self._rates.shape[1], self.n_free <= self._room
        is_chosen = self._rates[GROW_UP] == _TAKEN
        most = _FIRST_QUOTA + self.n_free / KINDS + min(self.n_support, _ROOTS_OF_ROWS * n**0.5)
        spare = _SPARE_ROWS + _SPARE_PER_FREE_ROW * self.n_free
        for rates, violating in zip(self._rates, self._violating, strict=True):
            quota = 2 * self._room // KINDS
            if takes_all_free:
                quota = int(min(_PER_VIOLATION * violating + spare, most, quota / 2))
            movers = (rates > _TAKEN).nonzero()[0]
            if len(movers) > quota:
                movers = movers[rates[movers].argpartition(-quota)[-quota:]]
            is_chosen[movers] = True
        rows: Rows = is_chosen.nonzero()[0]
        return rows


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


@compiled_sums
def _rate_moves(
    slope: Floats,
    u: Floats,
    bound: Floats,
    intercept: float,
    epsilon: float,
    negligible: float,
    takes_all_free: bool,
    rates: Floats,
) -> tuple[int, int, int, int]:
    """Fill in each row's rate for each kind of move, or -inf if it cannot make that kind.

    Returns for each kind the number of fixed rows that violate (17).
    """
    grow_up = shrink_up = grow_down = shrink_down = 0
    for i in range(len(u)):
        coef, limit, residual = u[i], bound[i], slope[i] - intercept
        is_fixed = (coef == 0) | (abs(coef) >= limit)
        competes = is_fixed | (not takes_all_free)
        up = where(competes, descent_rate(1.0, coef, residual, limit, epsilon), _TAKEN)
        down = where(competes, descent_rate(-1.0, coef, residual, limit, epsilon), _TAKEN)
        rates[GROW_UP, i] = where((coef < 0) & competes, -np.inf, up)
        rates[SHRINK_UP, i] = where(coef < 0, up, -np.inf)
        rates[GROW_DOWN, i] = where(coef > 0, -np.inf, down)
        rates[SHRINK_DOWN, i] = where(coef > 0, down, -np.inf)
        rises, falls = is_fixed & (up > negligible), is_fixed & (down > negligible)
        grow_up, shrink_up = grow_up + (rises & (coef == 0)), shrink_up + (rises & (coef != 0))
        grow_down += falls & (coef == 0)
        shrink_down += falls & (coef != 0)
    return grow_up, shrink_up, grow_down, shrink_down
