"""`solve`: checks the arguments, runs a method, and reports what it really reached."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import Floats, as_count, as_number, as_vector
from tubefit.problems.gram import Gram
from tubefit.problems.models import Problem, require_problem
from tubefit.problems.solution import ConvergenceWarning, Solution, Status
from tubefit.problems.threads import one_blas_thread
from tubefit.solvers import strategy
from tubefit.solvers.cache import for_solving
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.smo import Smo
from tubefit.solvers.textbook import textbook

_METHODS: dict[str, Callable[[Run], None]] = {
    "auto": strategy.auto,
    "active-set": strategy.active_set,
    "smo": lambda run: Smo(run).solve(),
    "textbook": textbook,
}
METHODS = tuple(_METHODS)
DEFAULT_MEMORY = 1e9


def solve(
    problem: Problem,
    method: str = "auto",
    *,
    tol: float = 1e-9,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Solution | ArrayLike | None = None,
    memory: float = DEFAULT_MEMORY,
    trace: bool = False,
    _gram: Gram | None = None,
) -> Solution:
    """Solve `problem` to a relative duality gap of `tol`, or warn with the gap reached.

    `method` is "auto", "active-set", "smo" or "textbook". `max_iter` counts the steps of all
    methods used, and `time_limit` is in seconds. `warm_start` is a solution of a similar problem on
    the same rows, or coefficients. `memory` is the budget in bytes for kernel entries. With
    `trace`, the solution records every step.
    """
    require_problem(problem)
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {method!r}")
    tol, memory = as_number("tol", tol, high=1.0), as_number("memory", memory)
    steps = np.inf if max_iter is None else as_count("max_iter", max_iter)
    limit = np.inf if time_limit is None else as_number("time_limit", time_limit, high=np.inf)
    started = perf_counter()
    with one_blas_thread:
        gram = for_solving(problem, memory) if _gram is None else _gram
        run = Run(problem, gram, memory, tol, steps, started + limit, trace)
        if warm_start is not None:
            run.point.move_to(_feasible_start(problem, warm_start))
        status = _run(run, method)
    solution = Solution(
        problem,
        *run.best,
        status,
        method,
        run.iterations,
        perf_counter() - started,
        trace=tuple(run.trace or ()),
    )
    if not solution.converged:
        warnings.warn(f"{solution.message}, short of {tol:g}", ConvergenceWarning, stacklevel=2)
    return solution


def _run(run: Run, method: str) -> Status:
    status: Status = "stalled"
    try:
        run.record(method, "The starting point.")
        run.check_clock()
        _METHODS[method](run)
    except Stop as stop:
        status = stop.status
    if status == "optimal":
        return status
    with suppress(Stop):
        run.offer(careful=status in ("stalled", "precision"))
    return "optimal" if run.best[1].gap <= run.tol else status


def _feasible_start(problem: Problem, start: Solution | ArrayLike) -> Floats:
    dual = problem.dual
    coef = start.coef if isinstance(start, Solution) else start
    coef = as_vector("warm_start", coef, problem.n_samples)
    if isinstance(start, Solution) and not dual.squared and not start.problem.dual.squared:
        # When C changes, most rows at their bound stay there.
        before = start.problem.dual.bound
        coef = np.divide(coef, before, out=coef, where=before > 0) * dual.bound
    return coef if dual.is_feasible(coef) else dual.repair(coef)
