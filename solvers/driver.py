"""`solve`: checks the arguments, runs a method, and reports what it really reached."""

import warnings
from contextlib import suppress
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems.arrays import as_count, as_number, as_vector
from tubefit.problems.models import Problem
from tubefit.problems.solution import ConvergenceWarning, Solution, Status
from tubefit.problems.threads import one_blas_thread
from tubefit.solvers import active_set
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.smo import Smo
from tubefit.solvers.textbook import Textbook

METHODS = ("auto", "active-set", "smo", "textbook")


def solve(
    problem: Problem,
    method: str = "auto",
    *,
    tol: float = 1e-9,
    max_iter: int | None = None,
    time_limit: float | None = None,
    warm_start: Solution | ArrayLike | None = None,
    memory: float = 1e9,
    trace: bool = False,
) -> Solution:
    """Solve `problem` to a relative duality gap of `tol`, or warn with the gap reached."""
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be one of the models in tubefit.problems, got {problem!r}")
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {method!r}")
    run = Run(
        problem,
        problem.gram,
        tol=as_number("tol", tol, high=1.0),
        max_iter=np.inf if max_iter is None else as_count("max_iter", max_iter),
        time_limit=np.inf
        if time_limit is None
        else as_number("time_limit", time_limit, high=np.inf),
        traced=trace,
    )
    status: Status = "stalled"
    with one_blas_thread:
        if warm_start is not None:
            coef = warm_start.coef if isinstance(warm_start, Solution) else warm_start
            run.point.move_to(problem.dual.repair(as_vector("warm_start", coef, problem.n_samples)))
        if trace:
            run.record(method, "The starting point.", np.arange(0), np.arange(0))
        try:
            if method == "smo":
                Smo(run, memory).solve()
            elif method == "textbook":
                Textbook(run, memory).solve()
            else:
                active_set.solve(run, memory)
        except Stop as stop:
            status = stop.status
        if status != "optimal":
            with suppress(Stop):
                run.offer(careful=True)
    assert run.best is not None
    coef, certificate = run.best
    status = "optimal" if certificate.gap <= run.tol else status
    seconds = perf_counter() - run.started
    solution = Solution(
        problem,
        coef,
        certificate,
        status,
        method,
        run.iterations,
        seconds,
        trace=tuple(run.trace or ()),
    )
    if not solution.converged:
        warnings.warn(f"{solution.message}, short of {tol:g}", ConvergenceWarning, stacklevel=2)
    return solution
