"""What every method shares: the current point, the limits, and the right to say "optimal"."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.certificate import Certificate, certificate_from, certify
from tubefit.problems.gram import Gram
from tubefit.problems.jit import compiled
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
        moved, change = np.empty(len(rows), np.intp), np.empty(len(rows))
        count, distance = _assign(self.coef, rows, values, self.gram.norms, moved, change)
        if count:
            self.fitted += self.gram.dot(moved[:count], change[:count])
            self._travel += distance * (2 + count**0.5 / 16)

    def move_to(self, coef: Floats) -> None:
        self.assign(np.arange(len(coef)), coef)

    def limit_drift(self, harmless: float) -> None:
        """Recompute `fitted` if large steps have left more rounding error than it need have."""
        gram = self.gram
        matters = EPS * self._travel * gram.largest**0.5 > harmless
        if matters and self._travel > 100 * float(abs(self.coef) @ gram.norms):
            coef, self._travel = self.coef.copy(), 0.0
            self.coef[:] = self.fitted[:] = 0.0
            self.move_to(coef)

    def remeasure(self, extended: bool = False) -> None:
        """Shed the rounding error that updates have piled up."""
        self.fitted = self.gram.measure(self.coef, extended)[0].astype(np.float64)
        self._travel = 2 * float(abs(self.coef) @ self.gram.norms)

    @property
    def error(self) -> Floats:
        """A generous estimate of the rounding error in `fitted`."""
        return self.gram.norms * (EPS * self.gram.rounding * self._travel)


@compiled
def _assign(
    coef: Floats, rows: Rows, values: Floats, norms: Floats, moved: Rows, change: Floats
) -> tuple[int, float]:
    count, distance = 0, 0.0
    for k in range(len(rows)):
        i = rows[k]
        if values[k] != coef[i]:
            moved[count], change[count] = i, values[k] - coef[i]
            distance += abs(change[count]) * norms[i]
            coef[i] = values[k]
            count += 1
    return count, distance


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
        # A violation of (17) that small usually means a gap within `tol`.
        self.settled = self.spread * (tol**0.5 if problem.dual.squared else tol)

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
        if not problem.dual.is_feasible(point.coef):
            point.move_to(problem.dual.repair(point.coef))
        if not careful:
            found = certificate_from(problem, point.coef, point.fitted, point.error)
        if careful or found.least_gap <= self.tol < found.gap:
            found = certify(problem, point.coef, tol=self.tol)
        if self._best is None or not found.gap >= self._best[1].gap:
            self._best = point.coef.copy(), found
        if found.gap <= self.tol:
            raise Stop("optimal")
        return found

    def reason_for_stalling(self) -> Status:
        """Precision gets the blame only if rounding the best point can explain its gap."""
        (coef, found), gram = self.best, self.problem.gram
        rounding = (
            gram.norms * np.linalg.norm(gram.norms * coef) + abs(found.intercept) + self.spread
        )
        fitted = gram.measure(coef)[0]
        blurred = certificate_from(self.problem, coef, fitted, 4 * EPS * rounding)
        return "precision" if blurred.gap >= 1.5 * found.least_gap else "stalled"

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
