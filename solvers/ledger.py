"""K u for certificates, from the data and from nothing that an engine computed."""

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.kernels import Gram

_LARGEST_CHANGE = 0.5  # Of |u|. The rounding of a larger one would rival the point's own.
_MOST_CHANGED = 0.7  # Of the support vectors. By symmetry, summing them all then costs no more.


class Ledger:
    """Measures as `gram` does, but a row whose coefficient has not changed is summed only once.

    It keeps its last whole measure to itself, and hands out only copies.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self._last: tuple[Floats, Floats, Floats] | None = None

    def measure(self, coef: Floats) -> tuple[Floats, Floats]:
        if self._last is not None:
            before, fitted, error = self._last
            change = coef - before
            is_small = change @ change < _LARGEST_CHANGE**2 * (coef @ coef)
            changed = np.count_nonzero(change)
            if changed == 0:
                return fitted.copy(), error.copy()
            if is_small and changed < _MOST_CHANGED * np.count_nonzero(coef):
                rise, its_error = self.gram.measure(change)
                return fitted + rise, np.hypot(error, its_error) + EPS / 2 * abs(fitted)
        fitted, error = self.gram.measure(coef)
        self._last = coef.copy(), fitted, error
        return fitted.copy(), error.copy()
