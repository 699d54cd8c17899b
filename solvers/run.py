"""What every method shares: the current point, the limits, and the right to say "optimal"."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.certificate import Certificate, certificate_from, certify
from tubefit.problems.gram import Gram
from tubefit.problems.models import Problem
from tubefit.problems.solution import Status, Step


class Point:
    """Coefficients u with `fitted` = K u, updated through the entries that change."""

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self.coef: Floats = np.zeros(len(gram))
        self.fitted: Floats = np.zeros(len(gram))
        self._travel = 0.0

    def assign(self, rows: Rows, values: Floats) -> None:
        """Set coef[rows] = values."""
        change = values - self.coef[rows]
        moved = change.nonzero()[0]
        if len(moved):
            self.coef[rows] = values
            rows, change = rows[moved], change[moved]
            self.fitted = self.fitted + self.gram.dot(rows, change)
            self._travel += float(abs(change) @ self.gram.norms[rows]) * (2 + len(rows) ** 0.5 / 16)

    def move_to(self, coef: Floats) -> None:
        self.assign(np.arange(len(coef)), coef)

    def remeasure(self, extended: bool = False) -> None:
        """Shed the rounding error that updates have piled up."""
        self.fitted = self.gram.measure(self.coef, extended)[0].astype(np.float64)
        self._travel = 2 * float(abs(self.coef) @ self.gram.norms)

    @property
    def error(self) -> Floats:
        """A generous estimate of the rounding error in `fitted`."""
        return self.gram.norms * (EPS * self.gram.rounding * self._travel)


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
        tol: float,
        max_iter: float,
        time_limit: float,
        traced: bool,
    ) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        self.started = perf_counter()
        self.deadline = self.started + time_limit
        self.point = Point(gram)
        self.iterations = 0
        self.trace: list[Step] | None = [] if traced else None
        self.best: tuple[Floats, Certificate] | None = None
        # The size of the residuals at u = 0: the unit of every threshold.
        self.spread = float(abs(problem.dual.target).max())

    def spend(self, iterations: int) -> None:
        """Count iterations, and stop at a limit."""
        self.iterations += iterations
        if self.iterations >= self.max_iter:
            raise Stop("max_iter")
        if perf_counter() > self.deadline:
            raise Stop("time_limit")

    def offer(self, *, careful: bool = False) -> Certificate:
        """Certify the current point, and stop if it is optimal. Nothing else ends in "optimal"."""
        problem, point = self.problem, self.point
        if not problem.dual.is_feasible(point.coef):
            point.move_to(problem.dual.repair(point.coef))
        if not careful:
            found = certificate_from(problem, point.coef, point.fitted, point.error)
        if careful or found.least_gap <= self.tol < found.gap:
            found = certify(problem, point.coef, tol=self.tol)
        if self.best is None or found.gap < self.best[1].gap or found.gap <= self.tol:
            self.best = point.coef.copy(), found
        if found.gap <= self.tol:
            raise Stop("optimal")
        return found

    def record(self, method: str, reason: str, entering: Rows, leaving: Rows) -> None:
        """Add the current point to the trace."""
        assert self.trace is not None
        coef = self.point.coef.copy()
        found = certify(self.problem, coef, tol=self.tol)
        moved = tuple(entering.tolist()), tuple(leaving.tolist())
        self.trace.append(Step(method, coef, found, *moved, reason))
