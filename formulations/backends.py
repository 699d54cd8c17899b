"""Runs a CVXPY solver on a declaration, and reports what it returned."""

import math
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

import cvxpy as cp
import numpy as np

from tubefit.formulations.declaration import Declaration, Values
from tubefit.formulations.symbols import Symbols
from tubefit.problems.arrays import LARGEST


@dataclass(frozen=True)
class Backend:
    """The relative error that a solver is held to, and the `settings` under which it meets it."""

    tolerance: float
    settings: dict[str, Any] = field(default_factory=dict)
    time_setting: str | None = None


# Each is asked for much more than its tolerance: its own residuals understate the duality gap.
_KNOWN = {
    "clarabel": Backend(
        1e-8,
        {
            "tol_gap_abs": 1e-12,
            "tol_gap_rel": 1e-12,
            "tol_feas": 1e-12,
            "direct_solve_method": "faer",  # Supernodal, which suits a dense H.
            "max_threads": 1,
            "accept_unknown": True,  # A stalled iterate is often good, and it will be judged.
        },
        "time_limit",
    ),
    "osqp": Backend(
        1e-5,
        {"eps_abs": 1e-8, "eps_rel": 1e-8, "max_iter": 10_000, "polishing": False},
        "time_limit",
    ),
    "scs": Backend(
        1e-5, {"eps_abs": 1e-8, "eps_rel": 1e-8, "max_iters": 20_000}, "time_limit_secs"
    ),
    "highs": Backend(1e-5, {}, "time_limit"),
}
_ANY_OTHER = Backend(1e-4)
BACKENDS = ("clarabel", "osqp")
"""The two that are always installed."""


@dataclass(frozen=True, eq=False)
class BackendOutcome:
    """What a backend returned: its own `status`, minimum `value`, and variables and multipliers.

    Without a point, `values` is empty, and `value` is -inf if the backend found the problem
    unbounded, inf if infeasible, and otherwise NaN. `discount` is how much of the value the point
    may owe to breaking constraints: each violation, at the price of its multiplier.
    """

    symbols: Symbols
    status: str
    value: float = math.nan
    values: Values = field(default_factory=dict)
    discount: float = 0.0
    iterations: int = 0

    @property
    def claimed(self) -> bool:
        """Whether the backend says that it finished."""
        return self.status in (cp.OPTIMAL, cp.UNBOUNDED, cp.INFEASIBLE)

    @property
    def ceiling(self) -> float:
        """A value that the true minimum does not exceed, if the backend is to be believed."""
        # Twice the discount, since the multipliers that price it are themselves approximate.
        return self.value + 2 * self.discount if self.claimed else math.inf


def backend_named(name: str) -> Backend:
    """Any solver that CVXPY has installed, in either case."""
    if name not in BACKENDS:  # Listing the solvers imports them all.
        installed = tuple(each.lower() for each in cp.installed_solvers())
        if not isinstance(name, str) or name.lower() not in installed:
            raise ValueError(f"backend must be a solver that CVXPY has, {installed}, got {name!r}")
    return _KNOWN.get(name.lower(), _ANY_OTHER)


def run(declaration: Declaration, backend: str, seconds: float = math.inf) -> BackendOutcome:
    """Solve the declaration as it stands. An error that the backend raises is not caught."""
    problem, symbols, known = declaration.problem, declaration.symbols, backend_named(backend)
    settings = dict(known.settings)
    if known.time_setting:
        settings[known.time_setting] = min(max(seconds, 1e-3), 1e9)
    # These are the steps of problem.solve(), less its warnings about a status that we judge anew.
    data, chain, inverse = problem.get_problem_data(
        backend.upper(), ignore_dpp=True, solver_opts=settings
    )
    result = _interruptible(lambda: chain.solve_via_data(problem, data, solver_opts=settings))
    if backend.upper() == cp.OSQP and result.info.status == "interrupted":  # It swallows Ctrl-C.
        raise KeyboardInterrupt
    solution = chain.invert(result, inverse)
    if solution.status in (cp.UNBOUNDED, cp.INFEASIBLE):
        return BackendOutcome(symbols, solution.status, float(solution.opt_val))
    if solution.status not in cp.settings.SOLUTION_PRESENT:
        return BackendOutcome(symbols, solution.status)
    problem.unpack(solution)
    values = declaration.values()
    if not all(np.abs(each).max() < LARGEST**0.5 for each in values.values()):
        return BackendOutcome(symbols, solution.status)
    discount = sum(
        float(np.sum(np.abs(values[declaration.multipliers[name]]) * constraint.violation()))
        for name, constraint in declaration.constraints.items()
    )
    iterations = solution.attr.get("num_iters") or 0
    value = declaration.objective_value()
    return BackendOutcome(symbols, solution.status, value, values, discount, iterations)


def _interruptible(work: Callable[[], Any]) -> Any:
    """`work()` on another thread, since Python hears no Ctrl-C while a backend has this one."""
    future: Future[Any] = Future()

    def finish() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # Unlike a pool's thread, a daemon does not keep an interrupted program from exiting.
    Thread(target=finish, daemon=True).start()
    while not future.done():
        wait([future], timeout=0.1)  # Windows cannot interrupt an endless wait.
    return future.result()
