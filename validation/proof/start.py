"""Where the search for a proof starts. No proof depends on this being right."""

import warnings

from tubefit.problems import Certificate, ConvergenceWarning, Problem
from tubefit.solvers import solve

_TOL = 1e-12  # Tighter than usual, since a wrong face costs more than these digits.
_LEAST_SECONDS, _MOST_SECONDS = 1e-3, 10.0


def best_in_doubles(problem: Problem, seconds: float) -> Certificate:
    """The certificate of the best point that `solve` finds in this time."""
    limit = min(max(seconds, _LEAST_SECONDS), _MOST_SECONDS)
    # Refining makes up for a start that falls short.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(problem, tol=_TOL, time_limit=limit).certificate
