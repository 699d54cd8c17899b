"""SMO with second-order selection, in rounds on a working set.

A round steps on the working set's dense block of the kernel, then updates every row's slope with
one product. The whole kernel matrix is never needed.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels.gram import SMALL_MATRIX_ROWS, StoredGram
from tubefit.problems.kernels.loops import empty_gaussian
from tubefit.solvers.cache import LazyGram
from tubefit.solvers.run import Run
from tubefit.solvers.smo_loops import take_steps
from tubefit.solvers.working_set import WorkingSet

_LONGEST_ROUND = 2e8  # Ctrl-C is heard between rounds.
_COMPLETE = {size: empty_gaussian(np.empty((0, 1), f"f{size}"), 0.0)[1] for size in (4, 8)}


class Smo:
    """`descent` is the steepest rate of descent before the last round, and `left` the steepest
    after it on its working set. `ran_out` is whether it ended for lack of steps, and `cost` is the
    work so far in rough nanoseconds.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.point = run, run.problem.dual, run.point
        gram, n = run.point.gram, run.problem.n_samples
        self.is_whole = isinstance(gram, StoredGram) and n <= SMALL_MATRIX_ROWS
        self.descent = self.left = np.inf
        self.cost, self.ran_out = 0.0, False
        self._scratch: Floats = np.empty(0)

    def solve(self) -> None:
        """Raises Stop at a certificate or a limit; returns if twice the work gains too little."""
        run = self.run
        enough, review, gap = run.settled, 4e8, np.inf
        while enough >= EPS * run.spread:
            if self.round(WorkingSet(run), enough, np.inf):
                run.offer()
                if enough == 0:
                    return
                enough /= 16
            elif self.cost > review:
                before, gap, review = gap, run.offer().gap, 2 * self.cost
                if not run.tol < gap < before / 2:  # Digits past `tol` are not worth a long crawl.
                    return

    def round(self, chosen: WorkingSet, enough: float, max_steps: float) -> bool:
        """Step on one working set. Returns whether no descent is steeper than `enough` anywhere."""
        run, dual, point = self.run, self.dual, self.point
        rows, slope = chosen.rows, chosen.slope
        if self.is_whole:
            rows, K, reduction = np.arange(len(slope)), point.gram.X, 0.0
        else:
            K = self._block(rows)
            # While many rows are out of place, the rest go stale, so a part is not solved far.
            reduction = 0.25 if 100 * chosen.n_violating > chosen.n_free else 0.003
            max_steps = min(max_steps, (5 + len(rows) / 200) * len(rows))
            self.cost += len(rows) * (len(rows) + 0.1 * len(slope))
        step_cost = 110 + len(rows) * K.itemsize / (16 if K.nbytes < 2**23 else 8)
        limit = min(max_steps, _LONGEST_ROUND / step_cost, run.max_iter - run.iterations)
        limit = 1 if run.trace is not None else max(int(limit), 1)
        recipe = point.gram.recipe if isinstance(point.gram, LazyGram) else _COMPLETE[K.itemsize]
        u = point.coef[rows]
        model = dual.ridge[rows], dual.bound[rows], dual.epsilon, dual.has_intercept
        start = dual.slack(point.coef), u, slope[rows], chosen.offsets[0]
        steps, self.descent, self.left = take_steps(
            K, recipe, *model, *start, limit, enough, reduction
        )
        self.ran_out = steps + 1 > max_steps or run.trace is not None
        if steps == 0:
            return True
        moved = rows[u != point.coef[rows]] if run.trace is not None else None
        point.settle(rows, u, dual.bound)
        self.cost += steps * step_cost + 3e4
        if moved is not None:
            self._record(moved)
        run.spend(steps)
        return self.is_whole and self.left <= enough

    def _block(self, rows: Rows) -> Floats:
        """Fresh memory is slow to touch, so the rounds share theirs."""
        size = len(rows) ** 2
        if size > len(self._scratch):
            self._scratch = np.empty(0)  # Frees the old one first.
            room = min(4 * size, len(self.point.coef) ** 2, int(self.run.memory / 16))
            self._scratch = np.empty(max(room, size), self.point.gram.X.dtype)
        return self.point.gram.block(rows, rows, self._scratch[:size].reshape(len(rows), -1))

    def _record(self, moved: Rows) -> None:
        stopped = np.setdiff1d(moved, self.dual.free_rows(self.point.coef))
        names = " and ".join(map(str, moved))
        who = f"Rows {names} move together" if len(moved) > 1 else f"Row {names} moves alone"
        end = f", until row {stopped[0]} meets a bound" if len(stopped) else " to the best point"
        reason = f"Condition (17) is violated by {self.descent:.3g}. {who}{end}."
        self.run.record("smo", reason, moved, stopped)
