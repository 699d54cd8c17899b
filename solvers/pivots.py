"""The active set's single pivots, which solve the problem on a working set exactly."""

import numpy as np
from scipy.linalg import blas

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.offsets import Offsets
from tubefit.solvers import pivot_loops as loops
from tubefit.solvers.narration import narrate
from tubefit.solvers.pivot_loops import BASIC, CURVATURE, FLAT, GRADIENT, HIGH, LOW, SLACKS, VALUE
from tubefit.solvers.run import Run

_WORTH_KEEPING = 150  # A smaller tableau is quicker to build again than to change.
_PLACEHOLDERS = np.zeros(SLACKS, np.intp)


class Tableau:
    """`rows` names each variable's row of the problem, after a placeholder for each slack."""

    def __init__(self, run: Run, rows: Rows, slope: Floats, textbook: bool) -> None:
        self.run, self.dual, self.textbook = run, run.problem.dual, textbook
        self.rows: Rows = np.concatenate((_PLACEHOLDERS, rows))
        self.T = run.point.gram.block(self.rows, self.rows)
        self.state: Floats = np.empty((loops.STATE_ROWS, len(self.rows)))
        unspent = self.dual.slack(run.point.coef)
        loops.open_slacks(self.T, self.state, self.dual.has_intercept, unspent)
        self._enrol(self.T[SLACKS:], slope)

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
        run, left = self.run, 20 * len(self.rows) + 100
        while left > 0:
            taken, solved = self._step(enough, left) if run.trace is None else self._traced(enough)
            run.spend(taken)
            if solved or not taken:
                return solved
            left -= taken
        return False

    def take_rows(self, rows: Rows, slope: Floats) -> bool:
        """Change the working set but keep the basis. False if a new tableau must be built."""
        # New rows are eliminated through an explicit inverse, whose rounding must stay small.
        if len(self.rows) < _WORTH_KEEPING or self.condition > 1e9:
            return False
        is_wanted, is_basic = np.zeros(len(slope), bool), self.state[BASIC] > 0
        is_wanted[rows] = True
        stays = is_wanted[self.rows] | is_basic
        stays[:SLACKS], is_wanted[self.rows[SLACKS:]] = True, False
        new = is_wanted.nonzero()[0]
        # A new row costs as much as two sweeps, and building again one sweep for each basic row.
        if 2 * len(new) > is_basic.sum() or stays.sum() + len(new) > loops.MAX_VARIABLES:
            return False
        self._apply_pending(at_least=1)
        self._extend(stays.nonzero()[0], new, slope)
        # No curvature is truly negative, so one that is shows rounding that would mislead a pivot.
        is_sound = (self.state[CURVATURE] > -self.state[FLAT]) | (self.state[BASIC] > 0)
        return bool(is_sound.all()) and self._refine()

    def _step(self, enough: float, most: int) -> tuple[int, bool]:
        """Take at most so many steps. Returns how many, and whether they solved the working set."""
        run, dual = self.run, self.dual
        parts = self.T, self.pending, self.waiting, self.state
        rules = dual.epsilon, run.point.gram.largest or 1.0, enough, self.textbook
        left = most = int(min(most, run.max_iter - run.iterations))
        while True:
            taken, solved = loops.take_steps(*parts, *rules, left)
            left -= taken
            if solved or not left or run.is_late():
                break
            self._apply_pending(at_least=self.pending.shape[1] - 1)
        if not loops.close(*parts, self.rows, run.point.coef, dual.budget or 0.0):
            return 0, False
        run.point.assign(self.rows[SLACKS:], self.state[VALUE, SLACKS:])
        return most - left, solved

    def _traced(self, enough: float) -> tuple[int, bool]:
        before, epsilon = self.state.copy(), self.offsets[1]
        mover = loops.entering(before, epsilon, enough, self.textbook)
        taken, solved = self._step(enough, 1)
        if taken:
            story = narrate(self.rows, mover, before, self.state, epsilon)
            self.run.record("textbook" if self.textbook else "active-set", *story)
        return taken, solved

    def _extend(self, kept: Rows, new: Rows, slope: Floats) -> None:
        """Keep these variables, and add these rows as if they had been through every sweep."""
        old, first = self.T, len(kept)
        # The basic rows have been eliminated, and so have the multipliers in use, by a sweep back.
        eliminated = self.state[BASIC] - (np.arange(len(old)) < SLACKS)
        self.rows = np.concatenate((self.rows[kept], new))
        self.state = np.hstack((self.state.take(kept, 1), np.empty((loops.STATE_ROWS, len(new)))))
        self.T = T = np.empty((len(self.rows), len(self.rows)))
        loops.copy_triangle(old, kept, T)
        self._enrol(self.run.point.gram.block(new, self.rows, T[first:]), slope)
        if len(new):
            coupling = np.zeros((len(new), len(old)))
            coupling[:, kept] = T[first:, :first] * eliminated[kept]
            response = blas.dsymm(1.0, old.T, coupling.T).T
            T[first:, :first] *= eliminated[kept] == 0
            T[first:, :first] -= response.take(kept, 1)
            T[first:, first:] += coupling @ response.T
            self.state[CURVATURE, first:] = T.diagonal()[first:]

    def _refine(self) -> bool:
        """Put the basic rows back on the tube's edge. False if rounding has carried them far."""
        value, gradient, basic = self.state[VALUE], self.state[GRADIENT], self.state[BASIC]
        drift = gradient * basic
        change = blas.dsymv(1.0, self.T.T, drift)
        value += change * basic
        value.clip(self.state[LOW], self.state[HIGH], out=value)
        gradient -= change
        gradient *= 1 - basic
        return bool(abs(drift).max() < 1e-5 * self.run.spread)

    def _enrol(self, entries: Floats, slope: Floats) -> None:
        dual, u, n = self.dual, self.run.point.coef, len(self.rows)
        loops.enrol(entries, self.state, self.rows, u, slope, dual.ridge, dual.bound, dual.epsilon)
        self.pending, self.waiting = np.empty((2, 20 + n // 100, n)), np.zeros(2, np.intp)

    def _apply_pending(self, at_least: int) -> None:
        for side, count in enumerate(self.waiting.tolist()):
            if count >= at_least:
                vectors = self.pending[side, :count].T
                blas.dsyrk(2.0 * side - 1, vectors, beta=1.0, c=self.T.T, overwrite_c=True)
                self.waiting[side] = 0
