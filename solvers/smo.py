"""SMO with second-order selection, in rounds on a working set.

A round takes the free rows and the most promising others, steps on their dense block of the kernel,
then updates every row's slope with one product. The whole kernel matrix is never needed.
"""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.smo_steps import MAX_ROWS, take_steps, working_set

P = dict(whole=160, frac=32, minq=32, red=0.1, sweeps=10)


class Smo:
    """`descent` is the steepest rate of descent found at the start of the last round."""

    def __init__(self, run: Run, memory: float) -> None:
        self.run, self.dual, self.point = run, run.problem.dual, run.point
        self.max_rows = max(min(int((memory / 8) ** 0.5), MAX_ROWS), 16)
        self.descent = np.inf
        self.work = 0.0
        self._whole: Floats | None = None

    def solve(self) -> None:
        """Run until certified. Raises Stop("stalled") when the gap no longer falls."""
        run = self.run
        enough = run.spread * (run.tol**0.5 if self.dual.squared else run.tol)
        patience, gap = 2e8, np.inf
        while True:
            settled = self.advance(enough, patience)
            found = run.offer()
            if settled:
                if enough < 8 * EPS * run.spread:
                    raise Stop("stalled")
                enough /= 16
            elif found.gap > gap / 2:
                raise Stop("stalled")
            else:
                patience, gap = 2 * self.work, found.gap

    def advance(self, enough: float, max_work: float) -> bool:
        """Take rounds until no descent is steeper than `enough`; False if `work` runs out first."""
        while self.work < max_work:
            if self.round(enough, 1 if self.run.trace is not None else max_work - self.work):
                return True
        return False

    def round(self, enough: float, max_work: float) -> bool:
        """Step on one working set. Returns whether the whole problem has settled."""
        run, dual, point = self.run, self.dual, self.point
        slope = dual.target - point.fitted - dual.ridge * point.coef
        rows, K = self._working_set(slope)
        whole = len(rows) == len(slope)
        u, slope = point.coef[rows], slope[rows]
        slack = np.inf
        if dual.budget is not None:
            slack = dual.budget - float(abs(point.coef).sum())
            slack *= slack > 8 * EPS * dual.budget
        block = K, dual.ridge[rows], dual.bound[rows], dual.epsilon, dual.has_intercept, slack
        _, self.descent, _ = take_steps(*block, u, slope, 0, enough)
        if self.descent <= enough:
            return True

        # A step costs about one unit of work a row. Rounds are short enough for Ctrl-C.
        step_work = len(rows) + 64
        limit = min(max_work / step_work, 1e8 / step_work, run.max_iter - run.iterations)
        goal = enough
        if not whole:
            goal = max(enough / 2, self.descent * P["red"])
            limit = min(limit, P["sweeps"] * len(rows))
        steps, left, _ = take_steps(*block, u, slope, max(int(limit), 1), goal)
        before = point.coef[rows]
        point.assign(rows, u)
        self.work += steps * step_work + 2e4 + np.count_nonzero(u - before) * len(point.coef) / 2
        if run.trace is not None:
            self._record(rows[u != before])
        run.spend(steps)
        return whole and left <= enough

    def _working_set(self, slope: Floats) -> tuple[Rows, Floats]:
        n, gram = len(slope), self.point.gram
        rows = np.arange(n)
        if n <= min(P["whole"], self.max_rows):
            if self._whole is None:
                self._whole = gram.block(rows, rows)
            return rows, self._whole
        per_kind = min(max(P["minq"], n // P["frac"]), self.max_rows // 8)
        max_free = self.max_rows - 4 * per_kind
        coef, bound = self.point.coef, self.dual.bound
        rows = rows[: working_set(slope.argsort(), coef, bound, per_kind, max_free, rows)]
        return rows, gram.block(rows, rows)

    def _record(self, moved: Rows) -> None:
        size = abs(self.point.coef[moved])
        stopped = moved[(size == 0) | (size == self.dual.bound[moved])]
        names = " and ".join(map(str, moved))
        reason = (
            f"Condition (17) is violated by {self.descent:.3g}. "
            + (f"Rows {names} move together" if len(moved) > 1 else f"Row {names} moves alone")
            + (
                f", until row {stopped[0]} meets a bound."
                if len(stopped)
                else " to the best point."
            )
        )
        self.run.record("smo", reason, moved, stopped)
