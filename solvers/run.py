"""What every method shares: the current point, the limits, and the right to say "optimal"."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.certificate import Certificate, certificate_from, certify
from tubefit.problems.gram import Gram
from tubefit.problems.models import Problem
from tubefit.problems.solution import Status, Step
from tubefit.solvers.point import Point


def _dust(coef: Floats, bound: Floats) -> Rows:
    """Rows that only rounding keeps from zero, and that would count as support vectors."""
    size = abs(coef)
    return np.flatnonzero((size > 0) & (size < 16 * EPS * np.minimum(bound, size.max())))


class Stop(Exception):
    """Ends a solve."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Run:
    """One solve. A method moves `point` until `offer` or `spend` raises Stop, or it gives up."""

    def __init__(
        self,
        problem: Problem,
        gram: Gram,
        memory: float,
        tol: float,
        max_iter: float,
        deadline: float,
        traced: bool,
    ) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        self.memory = memory
        self.deadline = deadline
        self.point = Point(gram)
        self.iterations = 0
        self.trace: list[Step] | None = [] if traced else None
        self._best: tuple[Floats, Certificate] | None = None
        # The size of the residuals at u = 0: the unit of every threshold.
        self.spread = float(abs(problem.dual.target).max())
        # Small problems go past `tol`, which costs them microseconds. That matters most under
        # squared loss, where the gap is the square of the violation of (17).
        squared, n = problem.dual.squared, problem.n_samples
        self.aim = tol**2 if squared and n < 500 else tol / 1e3 if n <= 200 else tol
        # A violation of (17) that usually means the aim is met.
        self.settled = self.spread * (self.aim**0.5 if squared else self.aim)

    @property
    def best(self) -> tuple[Floats, Certificate]:
        """The offered point with the least gap."""
        assert self._best is not None
        return self._best

    def spend(self, iterations: int) -> None:
        """Count iterations, and stop at a limit."""
        self.iterations += iterations
        if self.iterations >= self.max_iter:
            raise Stop("max_iter")
        self.check_clock()

    def check_clock(self) -> None:
        if perf_counter() > self.deadline:
            raise Stop("time_limit")

    def offer(self, *, careful: bool = False) -> Certificate:
        """Certify the current point, and stop if it is optimal. Nothing else ends in "optimal"."""
        problem, point = self.problem, self.point
        if not problem.dual.squared and len(dust := _dust(point.coef, problem.dual.bound)):
            point.assign(dust, np.zeros(len(dust)))
        if not problem.dual.is_feasible(point.coef):
            point.move_to(problem.dual.repair(point.coef))
        if not careful:
            found = certificate_from(problem, point.coef, point.fitted, point.error)
        if careful or found.least_gap <= self.tol < max(found.gap, found.blur):
            found = certify(problem, point.coef, tol=self.tol)
        before = np.inf if self._best is None else self._best[1].gap
        if self._best is None or found.gap < before:
            self._best = point.coef.copy(), found
        enough = found.least_gap <= self.aim or found.gap > before / 2
        if self.best[1].gap <= self.tol and enough:
            raise Stop("optimal")
        return found

    def record(
        self,
        method: str,
        reason: str,
        entering: Iterable[int] = (),
        leaving: Iterable[int] = (),
        coef: Floats | None = None,
    ) -> None:
        """Add `coef`, or else the current point, to the trace, if there is one."""
        if self.trace is not None:
            coef = (self.point.coef if coef is None else coef).copy()
            found = certify(self.problem, coef, tol=self.tol)
            moved = tuple(map(int, entering)), tuple(map(int, leaving))
            self.trace.append(Step(method, coef, found, *moved, reason))
