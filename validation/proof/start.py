"""Where the search for a proof starts. No proof depends on this being right."""

import time
import warnings

from tubefit.problems import Certificate, ConvergenceWarning, Problem
from tubefit.solvers import solve

_TOL = 1e-12  # Tighter than usual, since a wrong face costs more than these digits.
_LEAST_SECONDS, _MOST_SECONDS = 1e-3, 10.0
_USABLE_GAP = 1e-2  # With a larger one, a point may be on a face quite unlike the optimum's.


def best_in_doubles(problem: Problem, deadline: float) -> Certificate:
    """The certificate of the best point that `solve` finds by then."""
    seconds = min(max(deadline - time.monotonic(), _LEAST_SECONDS), _MOST_SECONDS)
    # Refining makes up for a start that falls short.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(problem, tol=_TOL, time_limit=seconds).certificate


def nearest_solvable(problem: Problem, deadline: float) -> tuple[Certificate, float]:
    """A solution for C / ratio, and the least such ratio that doubles can cope with."""
    found, ratio = best_in_doubles(problem, deadline), 1.0
    while not (found.meets(_USABLE_GAP) or problem.squared_loss) and time.monotonic() < deadline:
        if problem.dual.usual_cost * problem.gram.largest / ratio <= problem.dual.spread:
            break  # Then stiffness is not what stops the solver.
        ratio *= 8  # A power of two keeps a coefficient at its bound.
        found = best_in_doubles(problem.replace(C=problem.C / ratio), deadline)
    return found, ratio
