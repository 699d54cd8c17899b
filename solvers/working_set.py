"""The rows that a round of SMO or of pivots works on.

They are the free rows and, for each kind of move, the fixed rows where it descends most steeply:
those that violate (17), within a quota, and a few that nearly do. So a point that needs no step on
its working set is optimal.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers.moves import GROW_DOWN, KINDS, descent_rate
from tubefit.support.jit import compiled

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

    The offsets are the best for the primal, unless they are given. `guide` stands in for the slope
    where that is known to be a poor sign of the optimum's.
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
        self.slope, guide = slope, slope if guide is None else guide
        # The slope includes a squared loss's ridge, and what is left behaves as an absolute loss.
        self.offsets = offsets or best_offsets(
            replace(dual, squared=False) if dual.squared else dual, guide
        )
        self.free = dual.free_rows(u)
        self.n_free, self.n_support = len(self.free), np.count_nonzero(u)
        self._room = most_free_rows(memory)
        # Where the free rows are too many to take them all, they compete with the others.
        self._takes_all_free = self.n_free <= self._room
        self._rates, self._movers = np.empty((KINDS, len(u))), np.empty((KINDS, len(u)), np.intp)
        self._counts = np.zeros((2, KINDS), np.intp)
        state = guide, u, dual.bound, *self.offsets, negligible, not self._takes_all_free
        _list_moves(*state, self._rates, self._movers, self._counts)
        self.n_violating = sum(self._counts[1].tolist())

    @cached_property
    def rows(self) -> Rows:
        n = len(self.slope)
        is_chosen = np.zeros(n, bool)
        is_chosen[self.free] = self._takes_all_free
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
) -> None:
    """For each kind of move: list the rows that can make it, with their rates. `counts` receives
    how many there are, and how many of them are fixed and violate (17)."""
    for i in range(len(u)):
        is_fixed = u[i] == 0 or abs(u[i]) >= bound[i]
        for way in (1.0, -1.0):
            rate = descent_rate(way, u[i], slope[i] - intercept, bound[i], epsilon)
            if rate > -np.inf and (is_fixed or with_free_rows):
                kind = GROW_DOWN * (way < 0) + (way * u[i] < 0)
                place = counts[0, kind]
                rates[kind, place], movers[kind, place] = rate, i
                counts[0, kind] = place + 1
                counts[1, kind] += is_fixed and rate > negligible
