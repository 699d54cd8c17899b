"""SMO with second-order selection, in rounds on a working set.

A round takes the free rows and the most promising others, steps on their dense block of the kernel,
then updates every row's slope with one product. The whole kernel matrix is never needed.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.gram import StoredGram
from tubefit.solvers.run import Run
from tubefit.solvers.smo_steps import MAX_ROWS, take_steps, working_set

_FEW_ROWS = 300
_ROWS_IN_CACHE = 1500
_LONGEST_ROUND = 2e8  # Ctrl-C is heard between rounds.


class Smo:
    """`descent` is the steepest rate of descent before the last round, and `left` the steepest
    after it on its working set. Costs are rough nanoseconds.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.point = run, run.problem.dual, run.point
        self.max_rows = max(min(int((run.memory / 16) ** 0.5), MAX_ROWS), 16)
        self.descent = self.left = np.inf
        self.n_free = self.n_support = 0
        self.cost, self.step_cost = 0.0, 100.0

    def solve(self) -> None:
        """Raises Stop at a certificate or a limit; returns if twice the work gains too little."""
        run = self.run
        enough, review, gap = run.settled, 4e8, np.inf
        while enough >= EPS * run.spread:
            if self.round(enough, np.inf):
                run.offer()
                if enough == 0:
                    return
                enough /= 16
            elif self.cost > review:
                before, gap, review = gap, run.offer().gap, 2 * self.cost
                if not gap < before / 2:
                    return

    def round(self, enough: float, max_steps: float) -> bool:
        """Step on one working set. Returns whether no descent is steeper than `enough` anywhere."""
        run, dual, point = self.run, self.dual, self.point
        slope = dual.target - point.fitted
        if dual.squared:
            slope -= dual.ridge * point.coef
        rows, K = self._working_set(slope)
        whole = len(rows) == len(slope)
        slack = np.inf
        if dual.budget is not None:
            slack = dual.budget - float(abs(point.coef).sum())
            slack *= slack > 8 * EPS * dual.budget
        self.step_cost = (0.55 if len(rows) < _ROWS_IN_CACHE else 2.0) * len(rows) + 60
        limit = min(max_steps, _LONGEST_ROUND / self.step_cost, run.max_iter - run.iterations)
        # The other rows go stale, so a part is not solved far.
        reduction, limit = (0.0, limit) if whole else (0.1, min(limit, 10 * len(rows)))
        stopping = 1 if run.trace is not None else max(int(limit), 1), enough, reduction
        block = K, dual.ridge[rows], dual.bound[rows], dual.epsilon, dual.has_intercept, slack
        u = point.coef[rows]
        steps, self.descent, self.left, self.n_free = take_steps(*block, u, slope[rows], *stopping)
        if steps == 0:
            return True
        moved = rows[u != point.coef[rows]] if run.trace is not None else None
        point.assign(rows, u)
        self.n_support = int(np.count_nonzero(point.coef))
        self.cost += steps * self.step_cost + 3e4
        if not whole:
            self.cost += len(rows) ** 2 + 0.2 * self.n_free * len(slope)
        if moved is not None:
            self._record(moved)
        run.spend(steps)
        return whole and self.left <= enough

    def _working_set(self, slope: Floats) -> tuple[Rows, Floats]:
        n, gram = len(slope), self.point.gram
        rows = np.arange(n)
        few = n <= min(_FEW_ROWS, self.max_rows)
        mostly_free = 2 * self.n_free > n or (self.dual.squared and n < _ROWS_IN_CACHE)
        if isinstance(gram, StoredGram) and (few or (mostly_free and n <= MAX_ROWS)):
            return rows, gram.X
        if not few:
            growth = min(self.n_free // 5, (self.max_rows - self.n_free) // 8)
            per_kind = min(max(32, n // 32, growth), self.max_rows // 8)
            quotas = per_kind, self.max_rows - 4 * per_kind
            count = working_set(slope.argsort(), self.point.coef, self.dual.bound, *quotas, rows)
            rows = rows[:count]
        return rows, gram.block(rows, rows)

    def _record(self, moved: Rows) -> None:
        stopped = np.setdiff1d(moved, self.dual.free_rows(self.point.coef))
        names = " and ".join(map(str, moved))
        who = f"Rows {names} move together" if len(moved) > 1 else f"Row {names} moves alone"
        end = f", until row {stopped[0]} meets a bound" if len(stopped) else " to the best point"
        reason = f"Condition (17) is violated by {self.descent:.3g}. {who}{end}."
        self.run.record("smo", reason, moved, stopped)
