"""`solve`: checks the options, runs a method, and reports what it really reached."""

import warnings
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import as_count, as_number, as_vector
from tubefit.problems.models import Problem, require_problem
from tubefit.problems.solution import ConvergenceWarning, Solution, Status
from tubefit.solvers import last_digits, plan, storing
from tubefit.solvers.point import Point
from tubefit.solvers.run import LimitReached, Options, Outcome, Progress, Run
from tubefit.support.threads import one_blas_thread

METHODS = tuple(plan.METHODS)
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
    progress: Progress | None = None,
) -> Solution:
    """Solve `problem` to a relative duality gap of `tol`, or warn with the gap reached.

    `method` is "auto", "active-set", "smo" or "textbook". `max_iter` counts the steps of all
    engines used, and `time_limit` is in seconds. `warm_start` is a solution of a similar problem on
    the same rows, or coefficients. `memory` is the budget in bytes for kernel entries. With
    `trace`, the solution records every step. A long solve calls
    `progress(iterations, seconds, violating_rows)` a few times a second.
    """
    require_problem(problem)
    options = checked_options(problem, method, tol, max_iter, time_limit, memory, trace, progress)
    started = perf_counter()
    with one_blas_thread:
        point = Point(storing.at_the_start(problem.gram, options.memory))
        start_at(point, problem, warm_start)
        return solve_from(point, problem, options, started)


def checked_options(
    problem: Problem,
    method: str = "auto",
    tol: float = DEFAULT_TOL,
    max_iter: int | None = None,
    time_limit: float | None = None,
    memory: float = DEFAULT_MEMORY,
    trace: bool = False,
    progress: Progress | None = None,
) -> Options:
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {method!r}")
    if not (progress is None or callable(progress)):
        raise TypeError(f"progress must be a function, got {progress!r}")
    return Options(
        method,
        as_number("tol", tol, high=1.0),
        np.inf if max_iter is None else as_count("max_iter", max_iter),
        as_number("time_limit", np.inf if time_limit is None else time_limit, high=np.inf),
        storing.usable_memory(as_number("memory", memory), problem.n_samples),
        trace,
        progress,
    )


def solve_from(point: Point, problem: Problem, options: Options, started: float) -> Solution:
    """Move the feasible `point` to the solution. The clock has run since `started`."""
    run = Run(problem, point, options, started)
    status = _status_after(run)
    effort = run.iterations, perf_counter() - started
    solution = Solution(problem, *run.best, status, options.method, *effort, trace=tuple(run.trace))
    if not solution.converged:
        message = f"{solution.message}, short of {options.tol:g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return solution


def _status_after(run: Run) -> Status:
    limit = None
    try:
        run.record(run.options.method, "The starting point.")
        run.check_clock()
        if plan.METHODS[run.options.method](run) is not Outcome.OPTIMAL:
            run.certify_closest()
    except LimitReached as reached:
        limit = reached.status
        run.certify_closest()
    if run.best[1].meets(run.options.tol):
        return "optimal"
    return limit or ("precision" if last_digits.rounding_explains_gap(run) else "stalled")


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
