"""Coefficients together with their product with the kernel."""

from __future__ import annotations

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.solvers.cache import CachedGram
from tubefit.support.jit import compiled


class Point:
    """Coefficients u with `fitted` = K u, updated through the entries that change."""

    def __init__(self, gram: Gram) -> None:
        self.gram = gram
        self.coef: Floats = np.zeros(len(gram))
        self.fitted: Floats = np.zeros(len(gram))
        self._travel = 0.0

    def assign(self, rows: Rows, values: Floats, once: bool = False) -> None:
        """Set coef[rows] = values. With `once`, most of these rows are expected to stay there."""
        moved, change = np.empty(len(rows), np.intp), np.empty(len(rows))
        count, distance = _assign(self.coef, rows, values, self.gram.norms, moved, change)
        if count:
            gram = self.gram
            dot = gram.dot_once if once and isinstance(gram, CachedGram) else gram.dot
            self.fitted += dot(moved[:count], change[:count])
            self._travel += distance * (2 + count**0.5 / 16)

    def settle(self, rows: Rows, values: Floats, bound: Floats) -> None:
        """`assign`, expecting only the rows that end up free to move again."""
        if isinstance(self.gram, CachedGram):
            is_free = (values != 0) & (abs(values) < bound[rows])
            self.assign(rows[is_free], values[is_free])
        self.assign(rows, values, once=True)

    def move_to(self, coef: Floats) -> None:
        self.assign(np.arange(len(coef)), coef, once=True)

    def copy(self) -> Point:
        point = Point(self.gram)
        point.become(self)
        return point

    def become(self, other: Point) -> None:
        self.coef[:], self.fitted[:], self._travel = other.coef, other.fitted, other._travel

    def scale(self, factor: float, near: Floats) -> None:
        """Multiply by `factor`, which needs no kernel entries, rounding to `near` where it is."""
        if factor != 1:
            size = _scale(self.coef, factor, near, self.gram.norms)
            self.fitted *= factor
            self._travel = factor * self._travel + 2 * size

    def shed_dust(self, bound: Floats) -> None:
        """Zero what only rounding keeps from zero, and would count as a support vector."""
        rows = np.empty(len(bound), np.intp)
        if count := _find_dust(self.coef, bound, rows):
            self.assign(rows[:count], np.zeros(count))

    def limit_drift(self, harmless: float) -> None:
        """Recompute `fitted` if large steps have left more rounding error than it need have."""
        gram = self.gram
        matters = EPS * self._travel * gram.largest**0.5 > harmless
        if matters and self._travel > 100 * float(abs(self.coef) @ gram.norms):
            coef, self._travel = self.coef.copy(), 0.0
            self.coef[:] = self.fitted[:] = 0.0
            self.move_to(coef)

    def remeasure(self, extended: bool = False) -> None:
        """Shed the rounding error that updates have piled up."""
        self.adopt(self.gram.measure(self.coef, extended)[0].astype(np.float64))

    def adopt(self, fitted: Floats) -> None:
        """Take K u from a careful sum."""
        self.fitted = fitted
        self._travel = 2 * float(abs(self.coef) @ self.gram.norms)

    @property
    def granularity(self) -> Floats:
        """How far rounding the coefficients to doubles moves `fitted`."""
        return self.gram.norms * (EPS * float(np.linalg.norm(self.gram.norms * self.coef)))

    @property
    def error(self) -> Floats:
        """A generous estimate of the rounding error in `fitted`."""
        return self.gram.norms * (EPS * self.gram.rounding * self._travel)


@compiled
def _assign(
    coef: Floats, rows: Rows, values: Floats, norms: Floats, moved: Rows, change: Floats
) -> tuple[int, float]:
    count, distance = 0, 0.0
    for k in range(len(rows)):
        i = rows[k]
        if values[k] != coef[i]:
            moved[count], change[count] = i, values[k] - coef[i]
            distance += abs(change[count]) * norms[i]
            coef[i] = values[k]
            count += 1
    return count, distance


@compiled
def _scale(coef: Floats, factor: float, near: Floats, norms: Floats) -> float:
    size = 0.0
    for i in range(len(coef)):
        value = factor * coef[i]
        coef[i] = near[i] if abs(near[i] - value) <= 3 * EPS * abs(value) else value
        size += abs(value) * norms[i]
    return size


@compiled
def _find_dust(coef: Floats, bound: Floats, rows: Rows) -> int:
    count, largest = 0, 0.0
    for i in range(len(coef)):
        largest = max(largest, abs(coef[i]))
    for i in range(len(coef)):
        rows[count] = i
        count += (coef[i] != 0) & (abs(coef[i]) < 16 * EPS * min(bound[i], largest))
    return count
