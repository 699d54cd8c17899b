"""Gives a backend's answer exact zeros and its last digits, by one linear system.

A backend ends near the optimum, with no coefficient exactly at zero or at its bound. Its answer
shows which rows belong there, and the other rows lie on the tube's edges. That reading is made once
and never revised, so a wrong answer stays wrong.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import EPS, Floats, Rows

# One solve of the system, and two rounds of iterative refinement to undo its damping.
_SOLVES = 3
# Where the system is singular, rounding in a residual moves a coefficient by 1 / this of its size.
_DAMPING = 1e4


def sharpened(problem: Problem, coef: Floats, certificate: Certificate) -> Floats:
    """The optimum among the coefficients that are at 0, at their bound or free as `coef` is."""
    dual, epsilon = problem.dual, certificate.epsilon
    spread = dual.spread or 1.0
    reach = np.minimum(dual.bound, np.abs(coef).max() or dual.cost.max())

    # Of a coefficient's distance from a bound and its row's distance from the edge, one is 0 at the
    # optimum. Take it to be the smaller, each in its own unit.
    sign, size = np.sign(coef), np.minimum(np.abs(coef), dual.bound)
    beyond = sign * (certificate.residuals - dual.ridge * coef) - epsilon
    pushed = size + beyond * reach / spread
    u = sign * np.where(pushed <= 0, 0.0, np.where(pushed >= dual.bound, dual.bound, size))
    free = np.flatnonzero((pushed > 0) & (pushed < dual.bound))
    if not len(free):
        return u

    # The equalities A u = totals: sum u = 0, and the budget if it is spent.
    equalities = [(np.ones(len(u)), 0.0)] if dual.has_intercept else []
    if dual.budget is not None and 1 - np.abs(u).sum() / dual.budget < epsilon / spread:
        equalities.append((sign, dual.budget))
    elif dual.budget is not None:
        epsilon = 0.0
    A = np.array([row for row, _ in equalities]).reshape(-1, len(u))
    totals = np.array([total for _, total in equalities])

    # Each free row's error t - Qu must equal its edge of the tube, b + epsilon or b - epsilon.
    edges = (certificate.intercept - dual.shift) + sign[free] * epsilon
    solve = _solver(problem, free, _DAMPING * spread / reach[free])
    A_free = A[:, free]
    responses = solve(A_free.T)
    for _ in range(_SOLVES):
        errors = dual.target - problem.gram.measure(u)[0] - dual.ridge * u
        u[free] += solve(errors[free] - edges)
        multipliers = np.linalg.lstsq(A_free @ responses, A @ u - totals)[0]
        u[free] -= responses @ multipliers
        edges += A_free.T @ multipliers
    u[free] -= np.linalg.lstsq(A_free, A @ u - totals)[0]  # What rounding left of the equalities.
    return np.asarray(np.clip(u, -dual.bound, dual.bound))


def _solver(problem: Problem, free: Rows, floor: Floats) -> Callable[[Floats], Floats]:
    """Solves with Q = K + diag(ridge) on the free rows, damped by its own rounding error."""
    Q = problem.gram.block(free, free)
    diagonal = Q.diagonal() + problem.dual.ridge[free]
    damping = EPS * (np.sqrt(len(free)) * diagonal + floor)
    while True:
        np.fill_diagonal(Q, diagonal + damping)
        factor, failed = linalg.lapack.dpotrf(Q.T, lower=True)
        if not failed:
            return partial(linalg.cho_solve, (factor, True))
        damping *= 8
