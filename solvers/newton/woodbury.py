"""Systems G G' + diag(ridge) with few columns in G, by Woodbury's identity."""

import numpy as np

from tubefit.problems.arrays import Floats, Rows, least
from tubefit.solvers.run import Run
from tubefit.support.linear_algebra import ChosenRows, factorise, substitute
from tubefit.support.threads import FETCH, MULTIPLY_ADD

_UPDATE_TIME = 6e4  # Nanoseconds, beside those for the rows.
_MOST_TAKEN = 4  # Times what is left. Rows that are taken away leave their rounding behind.


def woodbury_time(rows: int, rank: int) -> float:
    return rank * (rows * (4 * FETCH + MULTIPLY_ADD * rank / 2) + MULTIPLY_ADD * rank * rank / 6)


class Woodbury:
    """G is some rows of `factor`. From one face to the next, G'G follows the rows that change."""

    def __init__(self, run: Run, factor: Floats) -> None:
        self.run, self.factor = run, factor
        # The square is factor[rows]' diag(weights) factor[rows], with no weight above 1.
        self._rows: Rows = np.empty(0, np.intp)
        self._weights: Floats = np.empty(0)
        self._square: Floats = np.zeros((factor.shape[1],) * 2)
        self._taken = 0.0  # The trace of what has been taken from it.

    def choose(self, rows: Rows, ridge: Floats) -> None:
        """Let G be these rows, with this ridge."""
        self._chosen, self._least = ChosenRows(self.factor, rows), least(ridge)
        self._shares, self._ridge = self._least / ridge, ridge
        if not self._follow(rows):
            self._square, self._taken = self._square_of(self._chosen, self._shares), 0.0
        self._rows, self._weights = rows, self._shares
        self._cholesky = factorise(self._square.copy(), self._least)

    def _follow(self, rows: Rows) -> bool:
        """Update the square to these rows, if that is quicker than a new one and as accurate."""
        most_changes = len(rows) - 2 * _UPDATE_TIME / (self._square.size * MULTIPLY_ADD)
        if most_changes <= abs(len(rows) - len(self._rows)):
            return False
        change = np.zeros(len(self.factor))
        change[rows] = self._shares
        change[self._rows] -= self._weights
        rising, falling = (change > 0).nonzero()[0], (change < 0).nonzero()[0]
        if most_changes <= len(rising) + len(falling):
            return False
        taken = self._square_of(ChosenRows(self.factor, falling), -change[falling])
        self._square += self._square_of(ChosenRows(self.factor, rising), change[rising]) - taken
        self._taken += taken.trace()
        return bool(self._taken <= _MOST_TAKEN * self._square.trace())

    def _square_of(self, chosen: ChosenRows, weights: Floats) -> Floats:
        is_plain = len(weights) == 0 or least(weights) == 1
        return chosen.square(None if is_plain else weights, between=self.run.check_clock)

    def solve(self, right: Floats, shift: Floats | None = None) -> Floats:
        """(G G' + diag(ridge))^-1 times each row of `right`, the first of them less G shift.

        G shift may be huge, and nearly all undone by the solution. So it is never formed.
        """
        images = self._chosen.combine(right * self._shares)
        if shift is not None:
            images[0] += self._least * shift
        return (right - self._chosen.apply(substitute(self._cholesky, images))) / self._ridge
