"""What every engine shares: the current point, the limits, and the right to say "optimal"."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.certificate import Certificate, certificate_from, certify
from tubefit.problems.models import Problem
from tubefit.problems.offsets import Offsets
from tubefit.problems.solution import Status, Step
from tubefit.solvers.ledger import Ledger
from tubefit.solvers.point import Point
from tubefit.solvers.working_set import WorkingSet

Progress = Callable[[int, float, int], None]
"""Takes the iterations so far, the seconds, and about how many rows still violate (17)."""

_PROGRESS_SECONDS = 0.25
# Small problems go past `tol`, which costs them microseconds, so that two ways to state one problem
# agree to many digits. Under squared loss the gap is the square of the coefficients' error.
_SMALL_ROWS, _SMALL_SQUARED_ROWS, _EXTRA_DIGITS = 200, 500, 1e-3
_NEAR_THE_AIM = 10  # Once `tol` is met, the aim's last digit is not worth another round.
_MARGIN = 0.01  # Violations are mended to this share of what the aim needs, as they add up.
_ROUNDING = 4 * EPS  # Of the targets' spread: no smaller violation can be told from none.


class Outcome(Enum):
    """How a stage of a solve ended."""

    OPTIMAL = auto()
    UNFINISHED = auto()
    """Another engine is better placed to go on."""
    STALLED = auto()
    """More steps were not closing the gap."""


class LimitReached(Exception):
    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass(frozen=True)
class Options:
    """Those of `solve`, checked. A limit that was not given is infinite."""

    method: str
    tol: float
    max_iter: float
    time_limit: float
    memory: float
    trace: bool
    progress: Progress | None


class Run:
    """One solve. `shortfall` is that of the point last offered or certified."""

    def __init__(self, problem: Problem, point: Point, options: Options, started: float) -> None:
        self.problem, self.point, self.options = problem, point, options
        self.ledger = Ledger(point.gram)
        self.iterations, self.violating, self._certified_at = 0, problem.n_samples, 0
        self.trace: list[Step] = []
        self.shortfall = np.inf
        self._started = self._reported = started
        self._best: tuple[Floats, Certificate] | None = None
        self._closest: tuple[Floats, float] = point.coef, np.inf
        self._working_set: tuple[WorkingSet, int] | None = None

        dual, n, self.aim = problem.dual, problem.n_samples, options.tol
        if dual.squared and n < _SMALL_SQUARED_ROWS:
            self.aim *= options.tol
        elif n <= _SMALL_ROWS:
            self.aim *= _EXTRA_DIGITS
        self.allowed_violation = dual.spread * (self.aim**0.5 if dual.squared else self.aim)
        """A violation of (17) that usually means that the aim is met."""
        self.rounding = _ROUNDING * dual.spread
        self.negligible = max(_MARGIN * self.allowed_violation, self.rounding)

    def part(self, problem: Problem, point: Point) -> Run:
        """A solve of another problem that counts towards this one's limits."""
        run = Run(problem, point, self.options, self._started)
        run.iterations = self.iterations
        return run

    def slope(self) -> Floats:
        dual, point = self.problem.dual, self.point
        slope = dual.target - point.fitted
        return slope - dual.ridge * point.coef if dual.squared else slope

    def objective(self) -> float:
        """The dual's, less the constant that wild targets add, which would drown its changes."""
        dual, u = self.problem.dual, self.point.coef
        quadratic = u @ ((self.point.fitted + dual.ridge * u) / 2 - self.tame_target)
        return float(quadratic + dual.epsilon * abs(u).sum())

    @cached_property
    def tame_target(self) -> Floats:
        """The target, with wild values cut to its spread."""
        dual = self.problem.dual
        return dual.target.clip(-dual.spread, dual.spread)

    def jump_to(self, coef: Floats) -> None:
        """Move most rows at once. The product is a certificate's, which can then build on it."""
        if self.point.gram.features is not None:  # Through features, any product is quick.
            self.point.move_to(coef)
        else:
            self.point.coef[:] = coef
            self.point.adopt(self.ledger.measure(coef)[0])

    def move_to(self, coef: Floats) -> None:
        """Move some rows, perhaps for the last time.

        If their entries of K must be computed afresh, a certificate's product costs no more.
        """
        point = self.point
        if point.is_rough or (point.gram is self.problem.gram and not point.gram.is_stored):
            self.jump_to(coef)
        else:
            point.move_to(coef)

    def sharpen(self) -> None:
        """Give a rough point's product all its digits."""
        if self.point.is_rough:
            self.jump_to(self.point.coef)

    def working_set(self) -> WorkingSet:
        """That of the current point."""
        if self._working_set is None or self._working_set[1] != self.point.moves:
            return self.choose_working_set()
        return self._working_set[0]

    def choose_working_set(
        self, offsets: Offsets | None = None, guide: Floats | None = None
    ) -> WorkingSet:
        """Choose it afresh, from what an engine knows. See `WorkingSet`."""
        state = self.problem.dual, self.point.coef, self.slope()
        chosen = WorkingSet(*state, self.negligible, self.options.memory, offsets, guide)
        self._working_set, self.violating = (chosen, self.point.moves), chosen.n_violating
        return chosen

    @property
    def steps_left(self) -> float:
        return self.options.max_iter - self.iterations

    def spend(self, iterations: int) -> None:
        """Count iterations, and raise LimitReached at a limit."""
        self.iterations += iterations
        if self.steps_left <= 0:
            raise LimitReached("max_iter")
        self.check_clock()

    def count_step(self) -> bool:
        """Count one iteration, and say whether the limits allow another."""
        self.iterations += 1
        return self.steps_left > 0 and not self.is_late()

    def check_clock(self) -> None:
        if self.is_late():
            raise LimitReached("time_limit")

    def is_late(self) -> bool:
        """Whether the time is up. Progress is reported from here too."""
        now, progress = perf_counter(), self.options.progress
        if progress is not None and now > self._reported + _PROGRESS_SECONDS:
            self._reported = now
            progress(self.iterations, now - self._started, self.violating)
        return now > self._started + self.options.time_limit

    @property
    def best(self) -> tuple[Floats, Certificate]:
        """The best of the points that were certified from the data."""
        assert self._best is not None
        return self._best

    def offer(self) -> bool:
        """`certify` the current point, but only if its own products say that it may pass."""
        self.sharpen()
        coef = self._tidied()
        found = certificate_from(self.problem, coef, self.point.fitted, self.point.error)
        if found.least_shortfall <= self.options.tol:
            return self.certify(tidy=False)
        self.shortfall = found.shortfall
        if found.shortfall < self._closest[1]:
            self._closest = coef, found.shortfall
        return False

    def certify(self, tidy: bool = True) -> bool:
        """Measure the current point afresh from the data. Returns whether the solve is done."""
        if self.certify_coef(self._tidied() if tidy else self.point.coef.copy()):
            return True
        self.point.adopt(self.fitted_of(self._latest, self.point.coef))
        self._certified_at = self.point.moves
        return False

    def fitted_of(self, found: Certificate, coef: Floats) -> Floats:
        """K coef, from its certificate's residuals, which may have more digits than a measure."""
        dual = self.problem.dual
        fitted: Floats = (
            (self.problem.y - dual.shift) - (found.intercept - dual.shift) - found.residuals
        )
        # A wild target's residual has lost the digits of the fit.
        if (is_wild := dual.target != self.tame_target).any():
            fitted[is_wild] = self.ledger.measure(coef)[0][is_wild]
        return fitted

    def certify_closest(self) -> None:
        """Make `best` the best that a solve has to show, once it has stopped short."""
        if self._best is not None and self._best[1].meets(self.options.tol):
            return
        if self._best is None or self._certified_at != self.point.moves:
            self.certify()
        (coef, shortfall), self._closest = self._closest, (self.point.coef, np.inf)
        if shortfall < self.best[1].shortfall:
            self.certify_coef(coef)

    def certify_coef(self, coef: Floats, w: Floats | None = None) -> bool:
        """`certify`, for any coefficients, and for output weights if they are kept beside them."""
        found = self._latest = certify(
            self.problem, coef, w=w, tol=self.options.tol, measure=self.ledger.measure
        )
        before = np.inf if self._best is None else self._best[1].shortfall
        if self._best is None or found.shortfall < before:
            self._best = coef, found
        self.shortfall = found.shortfall
        has_enough_digits = found.least_shortfall <= _NEAR_THE_AIM * self.aim
        is_final = has_enough_digits or found.shortfall > before / 2
        return self.best[1].meets(self.options.tol) and is_final

    def _tidied(self) -> Floats:
        """Make the point feasible, and return a copy of its coefficients."""
        dual, point = self.problem.dual, self.point
        if not dual.squared:
            point.shed_dust(dual.bound)
        if not dual.is_feasible(point.coef):
            point.move_to(dual.repair(point.coef))
        return point.coef.copy()

    def record(
        self,
        method: str,
        reason: str,
        entering: Iterable[int] = (),
        leaving: Iterable[int] = (),
        detail: Any = None,
        coef: Floats | None = None,
    ) -> None:
        """Add `coef`, or else the current point, to the trace, if one was asked for."""
        if self.options.trace:
            coef = (self.point.coef if coef is None else coef).copy()
            found = certify(self.problem, coef, tol=self.options.tol)
            moved = tuple(map(int, entering)), tuple(map(int, leaving))
            self.trace.append(Step(method, coef, found, *moved, reason, detail))
