"""Runs Clarabel or OSQP on a declaration."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from tubefit.formulations.declaration import Declaration
from tubefit.problems.arrays import LARGEST, Floats

_SETTINGS: dict[str, dict[str, Any]] = {
    "clarabel": {
        "tol_gap_abs": 1e-12,
        "tol_gap_rel": 1e-12,
        "tol_feas": 1e-12,
        "direct_solve_method": "faer",  # Supernodal, which suits a dense H.
        "max_threads": 1,
        "accept_unknown": True,  # A stalled iterate is often good, and the certificate will tell.
    },
    "osqp": {"eps_abs": 1e-7, "eps_rel": 1e-7, "max_iter": 4000, "polishing": False},
}
BACKENDS = tuple(_SETTINGS)
# OSQP factors the whole system again at each change of its step size, and then creeps. A short run
# at the first step size is nearly always near enough to refine.
_BRIEF = {"max_iter": 500, "adaptive_rho": False}


@dataclass(frozen=True)
class Answer:
    """What a backend returned. `status` is its own opinion, and `coef` is None if it gave up."""

    status: str
    coef: Floats | None = None
    iterations: int = 0


def run(declaration: Declaration, backend: str, seconds: float, brief: bool = False) -> Answer:
    """Solve to the tightest tolerance that pays, or OSQP's `brief` run. `seconds` may be inf."""
    problem = declaration.problem
    settings = _SETTINGS[backend] | {"time_limit": min(max(seconds, 1e-3), 1e9)}
    if brief:
        settings |= _BRIEF
    # These are the steps of problem.solve(), less its warnings about a status that we do not use.
    data, chain, inverse = problem.get_problem_data(backend.upper(), solver_opts=settings)
    try:
        result = chain.solve_via_data(problem, data, solver_opts=settings)
    except cp.SolverError:
        return Answer(cp.SOLVER_ERROR)
    if backend == "osqp" and result.info.status == "interrupted":  # OSQP swallows Ctrl-C.
        raise KeyboardInterrupt
    solution = chain.invert(result, inverse)
    if solution.status not in cp.settings.SOLUTION_PRESENT:
        return Answer(solution.status)
    problem.unpack(solution)
    coef = declaration.coef()
    usable = np.abs(coef).max() < LARGEST**0.5
    return Answer(solution.status, coef if usable else None, solution.attr.get("num_iters", 0))
