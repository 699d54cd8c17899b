"""What every method shares: the current point, the limits, and the right to say "optimal"."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.problems.certificate import Certificate, certificate_from, certify
from tubefit.problems.models import Problem
from tubefit.problems.solution import Status, Step
from tubefit.solvers.point import Point


class Stop(Exception):
    """Ends a solve."""

    def __init__(self, status: Status) -> None:
        self.status = status


class Run:
    """One solve. A method moves `point` until `offer` or `spend` raises Stop, or it gives up."""

    def __init__(
        self,
        problem: Problem,
        point: Point,
        memory: float,
        tol: float,
        max_iter: float,
        deadline: float,
        traced: bool,
    ) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        self.memory = memory
        self.deadline = deadline
        self.point = point
        self.iterations = 0
        self.trace: list[Step] | None = [] if traced else None
        self._best: tuple[Floats, Certificate] | None = None
        # The size of the residuals at u = 0: the unit of every threshold.
        self.spread = problem.dual.spread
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

    @contextmanager
    def roughly(self) -> Iterator[None]:
        """Work on the kernel in single precision for a while, if the scales allow it."""
        exact, dual = self.point, self.problem.dual
        largest, unit = exact.gram.largest, 1.0 if dual.squared else self.spread
        in_range = 1e-8 < largest < 1e8 and 1e-8 < self.spread < 1e8
        if in_range and dual.total_cost * largest < 1e10 * unit:
            self.point = exact.copy()
            self.point.gram = exact.gram.rough()
        try:
            yield
        finally:
            rough, self.point = self.point, exact
            if not isinstance(sys.exception(), KeyboardInterrupt):  # This pass can be long.
                exact.settle(np.arange(len(rough.coef)), rough.coef, dual.bound)

    def slope(self) -> Floats:
        """The dual's downhill slope at the current point, before the tube and the constraints."""
        dual, point = self.problem.dual, self.point
        slope = dual.target - point.fitted
        return slope - dual.ridge * point.coef if dual.squared else slope

    def spend(self, iterations: int) -> None:
        """Count iterations, and stop at a limit."""
        self.iterations += iterations
        if self.iterations >= self.max_iter:
            raise Stop("max_iter")
        self.check_clock()

    def is_late(self) -> bool:
        return perf_counter() > self.deadline

    def check_clock(self) -> None:
        if self.is_late():
            raise Stop("time_limit")

    def offer(self, *, careful: bool = False) -> Certificate:
        """Certify the current point, and stop if it is optimal. Nothing else ends in "optimal"."""
        problem, point = self.problem, self.point
        if not (careful or problem.dual.squared):  # In the last digits, dust cancels rounding.
            point.shed_dust(problem.dual.bound)
        if not problem.dual.is_feasible(point.coef):
            point.move_to(problem.dual.repair(point.coef))
        coef = point.coef.copy()  # The certificate keeps it, and the point moves on.
        if not careful:
            found = certificate_from(problem, coef, point.fitted, point.error)
        if careful or found.least_gap <= self.tol < max(found.gap, found.blur):
            found = certify(problem, coef, tol=self.tol, gram=point.gram)
            shift = problem.dual.shift
            point.adopt((problem.y - shift) - (found.intercept - shift) - found.residuals)
        before = np.inf if self._best is None else self._best[1].gap
        if self._best is None or found.gap < before:
            self._best = coef, found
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
