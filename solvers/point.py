"""Coefficients together with their product with the kernel."""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows, greatest, least
from tubefit.problems.kernels import Gram

_DUST = 16 * EPS  # Of a row's bound: what rounding can leave of a step to zero.
_ROUNDINGS = 2  # An update rounds each product, and the sum that it joins.
_WANDERED = 100  # Once steps have covered this many times |u|, a fresh product is far better.


class Point:
    """Coefficients u with `fitted` = K u, updated through the rows that change.

    `moves` counts the changes. If it `is_rough`, `fitted` has only the digits of singles. No
    certificate that a solve returns rests on `fitted`.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram, self.moves, self.is_rough = gram, 0, False
        self.coef: Floats = np.zeros(len(gram))
        self.fitted: Floats = np.zeros(len(gram))
        self._travel = 0.0  # The size of the terms that have joined `fitted` since it was fresh.

    def assign(self, rows: Rows, values: Floats, gram: Gram | None = None) -> None:
        """Set coef[rows] = values. A rough form of the kernel may be given for the product."""
        self.is_rough |= gram is not None
        change = values - self.coef[rows]
        self.coef[rows] = values
        moved = change.nonzero()[0]
        self._follow(rows[moved], change[moved], gram or self.gram)

    def move_to(self, coef: Floats) -> None:
        change = coef - self.coef
        self.coef[:] = coef
        moved = (change != 0).nonzero()[0]
        self._follow(moved, change[moved], self.gram)

    def shift_to(self, coef: Floats) -> Floats | None:
        """How a move to `coef` would change w, if the kernel has dense features."""
        if self.gram.dense_features is None:
            return None
        change = coef - self.coef
        moved = (change != 0).nonzero()[0]
        return self.gram.combine_features(moved, change[moved])

    def _follow(self, rows: Rows, change: Floats, gram: Gram) -> None:
        if len(rows):
            self.fitted += gram.dot(rows, change)
            self._travel += _ROUNDINGS * float(abs(change).dot(self.gram.norms[rows]))
            self.moves += 1

    @property
    def is_zero(self) -> bool:
        return self.moves == 0 or not self.coef.any()

    def copy(self) -> Point:
        point = Point(self.gram)
        point.coef[:], point.fitted[:] = self.coef, self.fitted
        point._travel, point.moves, point.is_rough = self._travel, self.moves, self.is_rough
        return point

    def scale(self, factor: float, near: Floats) -> None:
        """Multiply by `factor`, which needs no kernel entries, rounding to `near` where it is."""
        if factor != 1:
            scaled = factor * self.coef
            self.coef = np.where(abs(near - scaled) <= _DUST * abs(scaled), near, scaled)
            self.fitted *= factor
            self._travel = factor * self._travel + _ROUNDINGS * self._size
            self.moves += 1

    def shed_dust(self, bound: Floats) -> None:
        """Zero what only rounding keeps from zero, and would count as a support vector."""
        size = abs(self.coef[self.coef != 0])
        if len(size) and least(size) < _DUST * greatest(size):
            is_dust = abs(self.coef) < _DUST * np.minimum(bound, greatest(size))
            self.move_to(np.where(is_dust, 0.0, self.coef))

    def limit_drift(self, harmless: float) -> None:
        """Recompute `fitted` if large steps have left more rounding error than it need have."""
        matters = EPS * self._travel * self.gram.largest**0.5 > harmless
        if matters and self._travel > _WANDERED * self._size:
            support = self.coef.nonzero()[0]
            self.adopt(self.gram.dot(support, self.coef[support]).astype(np.float64))

    def adopt(self, fitted: Floats, is_rough: bool = False) -> None:
        """Take K u from a fresh sum."""
        self.fitted, self._travel, self.is_rough = fitted, 0.0, is_rough
        self.moves += 1

    @property
    def error(self) -> Floats:
        """A generous estimate of the rounding error in `fitted`."""
        terms = self._travel + self._size
        return np.asarray(self.gram.norms * (EPS * self.gram.rounding * terms))

    @property
    def _size(self) -> float:
        return float(abs(self.coef).dot(self.gram.norms))
