"""The rows that a round of SMO or of pivots works on.

They are the free rows and, for each kind of move (up or down, growing or shrinking |u|), the fixed
rows where it is steepest: those that violate (17), within a quota, and a few that nearly do. So a
point that needs no step on its working set is optimal.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers.pivot_loops import MAX_VARIABLES, SLACKS
from tubefit.solvers.run import Run
from tubefit.support.jit import compiled, subroutine

_NEVER = -(2**31)


@lru_cache
def most_free_rows(memory: float) -> int:
    """A working set that fits in the memory budget always has room for this many."""
    return max(min(int((memory / 16) ** 0.5), MAX_VARIABLES - SLACKS), 16) // 2


class WorkingSet:
    """`n_violating` counts the fixed rows, chosen or not, that violate (17) at these `offsets`.

    `guide` stands in for the slope, where that is known to be a poor sign of the optimum's.
    """

    def __init__(
        self, run: Run, offsets: Offsets | None = None, guide: Floats | None = None
    ) -> None:
        dual, self.slope = run.problem.dual, run.slope()
        guide = self.slope if guide is None else guide
        # The slope includes a squared loss's ridge, and what is left behaves as an absolute loss.
        self.offsets = offsets or best_offsets(
            replace(dual, squared=False) if dual.squared else dual, guide
        )
        rows = np.empty(len(guide) + 1, np.intp)
        state = guide, run.point.coef, dual.bound, *self.offsets
        noise = max(run.settled / 100, 4 * EPS * run.spread)
        limit = 2 * most_free_rows(run.memory)
        count, self.n_support, self.n_free, self.n_violating = _choose(*state, noise, limit, rows)
        self.rows = rows[:count]


@subroutine
def _ordered(value: float) -> int:
    """32 bits that are ordered as `value` is, to six digits. Short integers vectorise best."""
    size = int(np.float64(abs(value)).view(np.int64))
    return (~size if value < 0 else size) >> 32


@subroutine
def _mark_largest(keys: NDArray[np.int32], quota: int, marked: NDArray[np.int32]) -> None:
    """Mark about `quota` of the largest keys, by bisection."""
    low, high, above, short = _NEVER, -_NEVER - 1, 0, np.int32  # numba widens whatever is not cast.
    while high - low > 1 and 8 * above < 7 * quota:
        middle, count = short((low + high) >> 1), short(0)
        for i in range(len(keys)):
            count = short(count + (keys[i] > middle))
        if count <= quota:
            high, above = int(middle), int(count)
        else:
            low = int(middle)
    for i in range(len(keys)):
        marked[i] |= keys[i] > short(high)
    if 8 * above < 7 * quota:  # Ties.
        for i in range(len(keys)):
            if keys[i] == high and above < quota:
                marked[i], above = 1, above + 1


@compiled
def _choose(
    slope: Floats,
    u: Floats,
    bound: Floats,
    intercept: float,
    epsilon: float,
    enough: float,
    limit: int,
    chosen: Rows,
) -> tuple[int, int, int, int]:
    """Fill `chosen` with up to `limit` rows. Returns their number, and `WorkingSet`'s counts."""
    n, support, free, violating = len(u), 0, 0, 0
    keys, marked = np.empty(n, np.int32), np.empty(n, np.int32)
    for i in range(n):
        marked[i] = 0
        free += (u[i] != 0) & (abs(u[i]) < bound[i])
        support += u[i] != 0
    # Small quotas keep the first rounds cheap, in case the support vectors stay few.
    most = min(16 + free // 4 + min(support, int(1.5 * n**0.5)), limit // 8)
    spare, room = 6 + free // 32, limit
    # Where the free rows are too many to take them all, they too compete in four kinds.
    for kind in range(8):
        if kind == 4 and free <= room:
            break
        way, grows, of_free = 1.0 - (kind & 2), kind % 2 == 0, kind >= 4
        if support == free and not (grows or of_free):
            continue  # No row is at its bound.
        edge = way * intercept + (epsilon if grows else -epsilon)
        count = eligible = 0
        for i in range(n):
            along, inside = way * u[i], abs(u[i]) < bound[i]
            moves = (along >= 0) & inside if grows else along < 0
            moves &= ((along != 0) & inside) == of_free
            rate = way * slope[i] - edge
            keys[i] = _ordered(rate) if moves else _NEVER
            count += moves & (rate > enough)
            eligible += moves
        quota = min(room // 4 if of_free else min(count + count // 2 + spare, most), eligible)
        _mark_largest(keys, quota, marked)
        if not of_free:
            violating, room = violating + count, room - quota
    count = 0
    for i in range(n):
        chosen[count] = i
        count += marked[i] | ((free <= room) & (u[i] != 0) & (abs(u[i]) < bound[i]))
    return count, support, free, violating
