"""`solve`: checks the arguments, runs a method, and reports what it really reached."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import as_count, as_number, as_vector
from tubefit.problems.models import Problem, require_problem
from tubefit.problems.solution import ConvergenceWarning, Solution, Status
from tubefit.solvers import strategy
from tubefit.solvers.cache import for_solving
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.smo import Smo
from tubefit.support.threads import one_blas_thread

_METHODS: dict[str, Callable[[Run], None]] = {
    "auto": strategy.auto,
    "active-set": strategy.active_set,
    "smo": lambda run: Smo(run).solve(),
    "textbook": strategy.textbook,
}
METHODS = tuple(_METHODS)
DEFAULT_TOL, DEFAULT_MEMORY = 1e-9, 1e9


def solve(
    problem: Problem,
    method: str = "auto",
    *,
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Solution | ArrayLike | None = None,
    memory: float = DEFAULT_MEMORY,
    trace: bool = False,
) -> Solution:
    """Solve `problem` to a relative duality gap of `tol`, or warn with the gap reached.

    `method` is "auto", "active-set", "smo" or "textbook". `max_iter` counts the steps of all
    methods used, and `time_limit` is in seconds. `warm_start` is a solution of a similar problem on
    the same rows, or coefficients. `memory` is the budget in bytes for kernel entries. With
    `trace`, the solution records every step.
    """
    require_problem(problem)
    solver, started = Solver(method, tol, max_iter, time_limit, memory, trace), perf_counter()
    with one_blas_thread:
        point = Point(for_solving(problem, solver.memory))
        start_at(point, problem, warm_start)
        return solver.solve(problem, point, started)


class Solver:
    """The options of `solve`, checked once."""

    def __init__(
        self,
        method: str = "auto",
        tol: float = DEFAULT_TOL,
        max_iter: int | None = None,
        time_limit: float | None = None,
        memory: float = DEFAULT_MEMORY,
        trace: bool = False,
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, got {method!r}")
        self.method, self.trace = method, trace
        self.tol, self.memory = as_number("tol", tol, high=1.0), as_number("memory", memory)
        self.max_iter = np.inf if max_iter is None else as_count("max_iter", max_iter)
        limit = np.inf if time_limit is None else time_limit
        self.time_limit = as_number("time_limit", limit, high=np.inf)

    def solve(self, problem: Problem, point: Point, started: float) -> Solution:
        """Move the feasible `point` to the solution. The clock has run since `started`."""
        limits = self.memory, self.tol, self.max_iter, started + self.time_limit
        run = Run(problem, point, *limits, self.trace)
        status = self._run(run)
        effort = run.iterations, perf_counter() - started
        solution = Solution(
            problem, *run.best, status, self.method, *effort, trace=tuple(run.trace or ())
        )
        if not solution.converged:
            message = f"{solution.message}, short of {self.tol:g}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return solution

    def _run(self, run: Run) -> Status:
        status: Status = "stalled"
        try:
            run.record(self.method, "The starting point.")
            run.check_clock()
            _METHODS[self.method](run)
        except Stop as stop:
            status = stop.status
        if status == "optimal":
            return status
        with suppress(Stop):
            run.offer(careful=status in ("stalled", "precision"))
        return "optimal" if run.best[1].gap <= run.tol else status


def start_at(point: Point, problem: Problem, start: Solution | ArrayLike | None) -> None:
    """Move `point` to a feasible point near `start`, if there is one."""
    if start is None:
        return
    dual = problem.dual
    coef = start.coef if isinstance(start, Solution) else start
    coef = as_vector("warm_start", coef, problem.n_samples)
    if isinstance(start, Solution) and not dual.squared and not start.problem.dual.squared:
        # When C changes, most rows at their bound stay there.
        before = start.problem.dual.bound
        coef = np.divide(coef, before, out=coef, where=before > 0) * dual.bound
        point.scale(problem.C / start.problem.C, near=coef)
    point.move_to(coef if dual.is_feasible(coef) else dual.repair(coef))
