"""The dual point that goes with given weights w.

The gap of a pair (u, w) holds 1/2 |w - H'u|^2. If a column of H is 1e12 times another, rounding the
optimal u to doubles moves H'u far from w. But any feasible point gives a lower bound, so the
certificate may restore the digits of u that a double cannot hold.
"""

import numpy as np

from tubefit.problems import extended
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.double_double import DoubleDouble, product
from tubefit.problems.kernels import dense
from tubefit.problems.models import Problem

_NEGLIGIBLE = 1e-2  # The share of the allowed gap that the distance may keep.
_LAST_DIGITS = EPS**0.5  # A larger change, relative to u, would be another answer.
_MOST_ENTRIES = 10**7


def nearest_dual_point(
    problem: Problem, coef: Floats, w: Floats, allowed: float
) -> tuple[Floats, float]:
    """A feasible u within the last digits of `coef`, rounded; and a bound on |w - H'u|^2.

    `coef` is feasible, and is left alone if its distance is negligible beside the gap `allowed`.
    """
    u = DoubleDouble.of(coef)
    mismatch, distance = _mismatch(problem, u, w)
    columns = np.flatnonzero(np.square(mismatch) > _NEGLIGIBLE * allowed / len(w))
    for _ in range(2):  # The second step mends the first one's rounding.
        if distance <= _NEGLIGIBLE * allowed:
            break
        moved = u + _correction(problem, u, mismatch, columns)
        is_near = abs(moved.high - coef).max() <= _LAST_DIGITS * abs(coef).max()
        if not (is_near and problem.dual.is_feasible(moved.high)):
            break
        mismatch, shorter = _mismatch(problem, moved, w)
        if not shorter < distance:
            break
        u, distance = moved, shorter
    return u.high, distance


def _mismatch(problem: Problem, u: DoubleDouble, w: Floats) -> tuple[Floats, float]:
    own, error = extended.output_weights(problem.gram, u)
    mismatch = (-own + w).high
    return mismatch, (float(np.linalg.norm(mismatch)) + error) ** 2


def _correction(problem: Problem, u: DoubleDouble, mismatch: Floats, columns: Rows) -> Floats:
    """The least change of the free rows that cancels the mismatch in these columns, and sum u."""
    dual, change = problem.dual, np.zeros(len(u.high))
    free = dual.free_rows(u.high)[: _MOST_ENTRIES // (len(columns) + 2)]
    assert problem.gram.features is not None
    equations, wanted = dense(problem.gram.features[np.ix_(free, columns)]).T, mismatch[columns]
    if dual.has_intercept:
        total = product(np.ones((1, len(change))), u[:, None]).high.item()
        equations, wanted = np.vstack([equations, np.ones(len(free))]), np.append(wanted, -total)
    if equations.size:
        norms = np.linalg.norm(equations, axis=1)
        norms[norms == 0] = 1.0
        change[free] = np.linalg.lstsq(equations / norms[:, None], wanted / norms)[0]
    return change
