"""K u for certificates, from the data and from nothing that an engine computed."""

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.kernels import Gram, Measure

_LARGEST_CHANGE = 0.5  # Of |u|. The rounding of larger ones would rival the point's own.
_MOST_CHANGED = 0.7  # Of the support vectors. By symmetry, summing them all then costs no more.


class Ledger:
    """Measures as `gram` does, but a row whose coefficient has not changed is summed only once.

    It keeps its last measure to itself, and hands out only copies.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self._last: tuple[Floats, Floats, Floats] | None = None
        self._travel = 0.0  # The squared sizes of the changes since the last whole measure.

    def measure(self, coef: Floats) -> Measure:
        fitted, error = self._by_changes(coef) or self._whole(coef)
        self._last = coef.copy(), fitted, error
        return fitted.copy(), error.copy()

    def _whole(self, coef: Floats) -> Measure:
        self._travel = 0.0
        return self.gram.measure(coef)

    def _by_changes(self, coef: Floats) -> Measure | None:
        if self._last is None:
            return None
        before, fitted, error = self._last
        change = coef - before
        if (changed := np.count_nonzero(change != 0)) == 0:
            return fitted, error
        self._travel += float(change.dot(change))
        is_small = self._travel < _LARGEST_CHANGE**2 * coef.dot(coef)
        if not (is_small and changed < _MOST_CHANGED * np.count_nonzero(coef != 0)):
            return None
        rise, its_error = self.gram.measure(change)
        return fitted + rise, np.sqrt(error**2 + its_error**2 + (EPS * fitted) ** 2)
