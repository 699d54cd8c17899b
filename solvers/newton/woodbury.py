"""Systems G G' + diag(ridge) with few columns in G, by Woodbury's identity."""

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import ChosenRows, factorise, substitute
from tubefit.support.threads import FETCH, MULTIPLY_ADD

_ROWS_AT_ONCE = 2**14  # Between checks of the clock.
_UPDATE_TIME = 6e4  # Nanoseconds, beside those for the rows.
_MOST_TAKEN = 4  # Times what is left. Rows that are taken away leave their rounding behind.


def woodbury_time(rows: int, rank: int) -> float:
    return rank * (rows * (4 * FETCH + MULTIPLY_ADD * rank / 2) + MULTIPLY_ADD * rank * rank / 6)


class Woodbury:
    """G is some rows of `factor`. From one face to the next, G'G follows the rows that change."""

    def __init__(self, run: Run, factor: Floats) -> None:
        self.run, self.factor = run, factor
        self._weights: Floats = np.zeros(len(factor))
        self._square: Floats = np.zeros((factor.shape[1],) * 2)  # factor' diag(weights) factor
        self._travel = 0.0  # The trace of what has been taken from it.

    def choose(self, rows: Rows, ridge: Floats) -> None:
        """Let G be these rows, with this ridge."""
        self._chosen, self._least = ChosenRows(self.factor, rows), float(ridge.min())
        self._shares, self._ridge = self._least / ridge, ridge
        weights = np.zeros(len(self.factor))
        weights[rows] = self._shares
        if not self._follow(weights - self._weights, len(rows)):
            self._square, self._travel = self._square_of(rows, self._shares), 0.0
        self._weights = weights
        self._cholesky = factorise(self._square.copy(), self._least)

    def _follow(self, change: Floats, count: int) -> bool:
        """Update the square, if that is quicker than a new one of `count` rows, and as accurate."""
        rising, falling = (change > 0).nonzero()[0], (change < 0).nonzero()[0]
        saved = count - len(rising) - len(falling)
        if saved * self._square.size * MULTIPLY_ADD / 2 < _UPDATE_TIME:
            return False
        self._square += self._square_of(rising, change[rising])
        taken = self._square_of(falling, -change[falling])
        self._square -= taken
        self._travel += taken.trace()
        return bool(self._travel <= _MOST_TAKEN * self._square.trace())

    def _square_of(self, rows: Rows, weights: Floats) -> Floats:
        total = np.zeros_like(self._square)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self.run.check_clock()
            part = slice(start, start + _ROWS_AT_ONCE)
            is_whole = len(rows) == len(self._ridge) <= _ROWS_AT_ONCE and weights is self._shares
            chosen = self._chosen if is_whole else ChosenRows(self.factor, rows[part])
            total += chosen.square(None if (weights[part] == 1).all() else weights[part])
        return total

    def solve(self, right: Floats, shift: Floats | None = None) -> Floats:
        """(G G' + diag(ridge))^-1 times each row of `right`, the first of them less G shift.

        G shift may be huge, and nearly all undone by the solution. So it is never formed.
        """
        images = self._chosen.combine(right * self._shares)
        if shift is not None:
            images[0] += self._least * shift
        return (right - self._chosen.apply(substitute(self._cholesky, images))) / self._ridge
