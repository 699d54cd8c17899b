"""The tableau of one working set: building it, pivoting on it, and changing its rows."""

import numpy as np
from scipy.linalg import blas

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.dual import sums
from tubefit.problems.kernels import gather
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
_WORTH_KEEPING = 150  # A tableau of fewer variables is quicker to build again than to change.
_WORST_TO_KEEP = 1e9  # New rows are eliminated through an explicit inverse of this condition.
_MOST_DRIFT = 1e-5  # Of the targets' spread: more shows a tableau that rounding has spoilt.
_PLACEHOLDERS = np.zeros(SLACKS, np.intp)


class Tableau:
    """`rows` names each variable's row of the problem, after a placeholder for each slack."""

    def __init__(self, run: Run, rows: Rows, slope: Floats) -> None:
        self.run, self.dual = run, run.problem.dual
        self.rows: Rows = np.concatenate((_PLACEHOLDERS, rows))
        self.T = run.point.gram.block(self.rows, self.rows)
        self.T[:SLACKS, :SLACKS] = 0.0
        self.state: Floats = np.zeros((STATE_ROWS, len(self.rows)))
        # Both slacks start basic. That of a constraint which the model lacks has no bounds.
        state, unspent = self.state, self.dual.slack(run.point.coef)
        state[BASIC, :SLACKS], state[FLAT, :SLACKS], state[HIGH, BUDGET] = 1.0, TINY, np.inf
        if not self.dual.has_intercept:
            state[LOW, SUM], state[HIGH, SUM] = -np.inf, np.inf
        if self.dual.budget is None:
            state[LOW, BUDGET] = -np.inf
        else:
            state[VALUE, BUDGET] = unspent
        self._enrol(SLACKS, slope)

    @property
    def offsets(self) -> Offsets:
        intercept, widening = self.state[GRADIENT, :SLACKS].tolist()
        return intercept, self.dual.epsilon + widening

    @property
    def condition(self) -> float:
        """A lower bound on the condition number of the basic rows' system."""
        return -float(self.state[CURVATURE, SLACKS:].min(initial=0)) * self.run.point.gram.largest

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
            self._apply_pending(at_least=self.pending.shape[1] - 1)
        if not np.isfinite(self.state[VALUE].sum()):
            return 0, False, mover
        self._restore_constraints()
        run.point.assign(self.rows[SLACKS:], self.state[VALUE, SLACKS:])
        return most - left, solved, mover

    def _restore_constraints(self) -> None:
        """Undo what rounding has done to sum u = 0, to the budget and to the box."""
        state, value, u = self.state, self.state[VALUE], self.run.point.coef.copy()
        u[self.rows[SLACKS:]] = value[SLACKS:]
        total, size, _ = sums(u, self.dual.bound)
        for slack, excess in enumerate((total, size - (self.dual.budget or 0.0))):
            if not state[BASIC, slack] and abs(excess) > 2 * EPS * size:
                subtracted, added = (self.pending[side, : self.waiting[side]] for side in (0, 1))
                row = self.T[:, slack] + added[:, slack] @ added - subtracted[:, slack] @ subtracted
                value[SLACKS:] -= (excess * row * state[BASIC])[SLACKS:]
        np.minimum(np.maximum(value, state[LOW]), state[HIGH], out=value)

    def _enrol(self, first: int, slope: Floats) -> None:
        """Describe the variables from `first` on, and complete their kernel rows to rows of (22).

        Every row's value and gradient is read afresh.
        """
        dual, state, n = self.dual, self.state, len(self.rows)
        (intercept, epsilon), rows = self.offsets, self.rows[SLACKS:]
        state[VALUE, SLACKS:] = self.run.point.coef[rows]
        residuals = slope[rows] - intercept

        new, u = self.rows[first:], state[VALUE, first:]
        signs = np.copysign(
            1.0, np.where(u, u, residuals[first - SLACKS :]), out=state[SIGN, first:]
        )
        diagonal = self.T.ravel()[first * (n + 1) :: n + 1]
        diagonal += dual.ridge[new]
        self.T[first:, SUM], self.T[first:, BUDGET] = 1.0, signs
        far = signs * dual.bound[new]
        near = 0.0 if dual.has_tube else -far  # With no tube, nothing happens at 0.
        state[LOW, first:], state[HIGH, first:] = np.minimum(near, far), np.maximum(near, far)
        state[CURVATURE, first:], state[FLAT, first:] = diagonal, _FLATNESS * diagonal + TINY
        state[GRADIENT, SLACKS:] = epsilon * state[SIGN, SLACKS:] - residuals
        self.pending = np.empty((2, int(_WAITING + _WAITING_PER_VARIABLE * n), n))
        self.waiting = np.zeros(2, np.intp)

    def _apply_pending(self, at_least: int) -> None:
        for side, count in enumerate(self.waiting.tolist()):
            if count >= at_least:
                add_outer_products(self.T, self.pending[side, :count], 2.0 * side - 1)
                self.waiting[side] = 0

    def take_rows(self, rows: Rows, slope: Floats) -> bool:
        """Change the working set but keep the basis. False if a new tableau must be built."""
        if len(self.rows) < _WORTH_KEEPING or self.condition > _WORST_TO_KEEP:
            return False
        is_wanted, is_basic = np.zeros(len(slope), bool), self.state[BASIC] > 0
        is_wanted[rows] = True
        stays = is_wanted[self.rows] | is_basic
        stays[:SLACKS], is_wanted[self.rows[SLACKS:]] = True, False
        new = is_wanted.nonzero()[0]
        # A new row costs as much as two sweeps, and building again one sweep for each basic row.
        if 2 * len(new) > is_basic.sum():
            return False
        self._apply_pending(at_least=1)
        self._extend(stays.nonzero()[0], new, slope)
        # No curvature is truly negative, so one that is shows rounding that would mislead a pivot.
        is_sound = (self.state[CURVATURE] > -self.state[FLAT]) | (self.state[BASIC] > 0)
        return bool(is_sound.all()) and self._return_to_edge()

    def _extend(self, kept: Rows, new: Rows, slope: Floats) -> None:
        """Keep these variables, and add these rows as if they had been through every sweep."""
        old, first = self.T, len(kept)
        # The basic rows have been eliminated, and so have the multipliers in use, by a sweep back.
        eliminated = self.state[BASIC] - (np.arange(len(old)) < SLACKS)
        self.rows = np.concatenate((self.rows[kept], new))
        self.state = np.hstack((self.state.take(kept, 1), np.zeros((STATE_ROWS, len(new)))))
        self.T = T = np.empty((len(self.rows), len(self.rows)))
        gather(old, kept, np.append(kept, np.zeros(len(new), np.intp)), T[:first])
        if len(new):
            self.run.point.gram.block(new, self.rows, T[first:])
        self._enrol(first, slope)
        if len(new):
            coupling = np.zeros((len(new), len(old)))
            coupling[:, kept] = T[first:, :first] * eliminated[kept]
            response = blas.dsymm(1.0, old.T, coupling.T).T
            T[first:, :first] *= eliminated[kept] == 0
            T[first:, :first] -= response.take(kept, 1)
            T[first:, first:] += coupling @ response.T
            self.state[CURVATURE, first:] = T.diagonal()[first:]

    def _return_to_edge(self) -> bool:
        """Put the basic rows back on the tube's edge. False if rounding has carried them far."""
        value, gradient, basic = self.state[VALUE], self.state[GRADIENT], self.state[BASIC]
        drift = gradient * basic
        change = blas.dsymv(1.0, self.T.T, drift)
        value += change * basic
        value.clip(self.state[LOW], self.state[HIGH], out=value)
        gradient -= change
        gradient *= 1 - basic
        return bool(abs(drift).max() < _MOST_DRIFT * self.dual.spread)
