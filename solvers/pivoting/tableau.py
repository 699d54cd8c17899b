"""The tableau of one working set: building it, and pivoting on it to the optimum."""

import math

import numpy as np
from scipy.linalg import blas

from tubefit.problems.arrays import EPS, Floats, Rows, greatest, least
from tubefit.problems.dual import sums
from tubefit.problems.offsets import Offsets
from tubefit.solvers.moves import index_bits
from tubefit.solvers.pivoting.narration import narrate
from tubefit.solvers.pivoting.steps import (
    BASIC,
    BUDGET,
    CURVATURE,
    FLAT,
    GRADIENT,
    HIGH,
    LOW,
    SIGN,
    SLACKS,
    STATE_ROWS,
    SUM,
    TINY,
    VALUE,
    take_steps,
)
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import add_outer_products

_FLATNESS = 1e-13  # Of a diagonal entry: what some hundreds of sweeps can leave of no curvature.
_STEPS_PER_VARIABLE, _FEWEST_STEPS = 20, 100  # After these, rounding calls for a new tableau.
# More sweeps wait for BLAS in a larger tableau, where a pass over it is dearer than reading them.
_WAITING, _WAITING_PER_VARIABLE = 20, 1 / 100
_PLACEHOLDERS = np.zeros(SLACKS, np.intp)


class Tableau:
    """`rows` names each variable's row of the problem, after a placeholder for each slack.

    Above its diagonal, T is unset.
    """

    def __init__(self, run: Run, rows: Rows) -> None:
        self.run, self.dual = run, run.problem.dual
        self.rows: Rows = np.concatenate((_PLACEHOLDERS, rows))
        self.T = run.point.gram.triangle(self.rows)
        slope = self._sharp_slope() if run.point.is_rough else run.slope()[self.rows]
        n, dual = len(self.rows), self.dual
        self.state: Floats = np.zeros((STATE_ROWS, n))
        self.pending = np.empty((2, int(_WAITING + _WAITING_PER_VARIABLE * n), n))
        self.waiting = np.zeros(2, np.intp)
        self._enrol(rows, slope[SLACKS:])
        # Both slacks start basic. That of a constraint which the model lacks has no bounds.
        state, self.T[:SLACKS, :SLACKS] = self.state, 0.0
        state[BASIC, :SLACKS], state[FLAT, :SLACKS], state[HIGH, BUDGET] = 1.0, TINY, np.inf
        if not dual.has_intercept:
            state[LOW, SUM], state[HIGH, SUM] = -np.inf, np.inf
        if dual.budget is None:
            state[LOW, BUDGET] = -np.inf
        else:
            state[VALUE, BUDGET] = dual.slack(run.point.coef)

    def _enrol(self, rows: Rows, slope: Floats) -> None:
        """Describe the rows, and complete their entries of the kernel to those of (22)."""
        dual, state, n = self.dual, self.state[:, SLACKS:], len(self.rows)
        state[VALUE] = u = self.run.point.coef[rows]
        state[SIGN] = signs = np.copysign(1.0, u + (u == 0) * slope)
        diagonal = self.T.ravel()[SLACKS * (n + 1) :: n + 1]
        if dual.squared:
            diagonal += dual.ridge[rows]
        self.T[SLACKS:, SUM], self.T[SLACKS:, BUDGET] = 1.0, signs
        far = signs * dual.bound[rows]
        near = 0.0 if dual.has_tube else -far  # With no tube, nothing happens at 0.
        state[LOW], state[HIGH] = np.minimum(near, far), np.maximum(near, far)
        state[CURVATURE], state[FLAT] = diagonal, _FLATNESS * diagonal + TINY
        state[GRADIENT] = dual.epsilon * signs - slope

    def _sharp_slope(self) -> Floats:
        """Only these rows need all its digits yet, and their block holds much of the product."""
        point, dual, rows = self.run.point, self.dual, self.rows
        u, outside = point.coef[rows], point.coef != 0
        u[:SLACKS], outside[rows[SLACKS:]] = 0.0, False
        fitted = blas.dsymv(1.0, self.T.T, u)
        if len(others := outside.nonzero()[0]):
            fitted += point.gram.dot_at(rows, others, point.coef[others])
        return np.asarray(dual.target[rows] - fitted - dual.ridge[rows] * u)

    @property
    def offsets(self) -> Offsets:
        intercept, widening = self.state[GRADIENT, :SLACKS].tolist()
        return intercept, self.dual.epsilon + widening

    @property
    def condition(self) -> float:
        """A lower bound on the condition number of the basic rows' system."""
        return -least(self.state[CURVATURE, SLACKS:]) * self.run.point.gram.largest

    def solve(self, enough: float) -> bool:
        """Move the point until no row descends faster than `enough`.

        False if it stopped short, because rounding has spoilt the tableau or soon would.
        """
        run, left = self.run, _STEPS_PER_VARIABLE * len(self.rows) + _FEWEST_STEPS
        while left > 0:
            before = self.state.copy() if run.options.trace else self.state
            taken, solved, mover = self._step(enough, 1 if run.options.trace else left)
            if taken and run.options.trace:
                story = narrate(self.rows, mover, before, self.state, self.dual.epsilon)
                run.record("active-set", *story)
            run.spend(taken)
            if solved or not taken:
                return solved
            left -= taken
        return False

    def _step(self, enough: float, most: int) -> tuple[int, bool, int]:
        """Take at most so many steps, and return what `take_steps` does."""
        run, n = self.run, len(self.rows)
        parts = (self.T, self.pending, self.waiting), self.state, np.zeros(n), np.zeros(n)
        rules = self.dual.epsilon, run.point.gram.largest or 1.0, enough, index_bits(n)
        left = most = int(min(most, run.steps_left))
        while True:
            taken, solved, mover = take_steps(*parts, *rules, left)
            left -= taken
            if solved or not left or run.is_late():
                break
            self._apply_pending()
        if not math.isfinite(greatest(self.state[VALUE]) - least(self.state[VALUE])):
            return 0, False, mover
        run.move_to(self._restore_constraints())
        return most - left, solved, mover

    def _restore_constraints(self) -> Floats:
        """Undo what rounding has done to sum u = 0, to the budget and to the box. Returns all u."""
        state, value, u = self.state, self.state[VALUE], self.run.point.coef.copy()
        u[self.rows[SLACKS:]] = value[SLACKS:]
        total, size, _ = sums(u, self.dual.bound)
        for slack, excess in enumerate((total, size - (self.dual.budget or 0.0))):
            if not state[BASIC, slack] and abs(excess) > 2 * EPS * size:
                subtracted, added = (self.pending[side, : self.waiting[side]] for side in (0, 1))
                row = self.T[:, slack] + added[:, slack] @ added - subtracted[:, slack] @ subtracted
                value[SLACKS:] -= (excess * row * state[BASIC])[SLACKS:]
        np.minimum(np.maximum(value, state[LOW]), state[HIGH], out=value)
        u[self.rows[SLACKS:]] = value[SLACKS:]
        return u

    def _apply_pending(self) -> None:
        """Make room on whichever side is full."""
        for side, count in enumerate(self.waiting.tolist()):
            if count >= self.pending.shape[1] - 1:
                add_outer_products(self.T, self.pending[side, :count], 2.0 * side - 1)
                self.waiting[side] = 0
