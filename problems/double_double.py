"""Arithmetic to about 30 digits, the same on every platform, as long doubles are not.

A number is a pair of doubles, high + low, and every sum and product also yields its rounding error
(Dekker, "A floating-point technique for extending the available precision", 1971). Each loop is
compiled when it is first needed, which for most problems is never.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np
from numba.extending import register_jitable

from tubefit.problems.arrays import Floats, Rows
from tubefit.support.jit import Loop, compiled_exactly, fused_multiply_add

SUM_ERROR = 2.0**-98
"""A bound on the typical error of a sum or product, relative to its terms."""
FUNCTION_ERROR = 2.0**-78
"""The same for exp and sin."""

Pair = tuple[float, float]


def _pair(value: Fraction) -> Pair:
    return float(value), float(value - Fraction(float(value)))


_TAYLOR = tuple(_pair(Fraction(1, math.factorial(power))) for power in range(42))
_EXP_HIGH, _EXP_LOW = zip(*_TAYLOR[:20], strict=True)
_EXP_FULL_TERMS = 8  # The series' later terms are too small to need both halves.
_LN2 = _pair(Fraction("0.6931471805599453094172321214581765680755"))
_TURN = Fraction("6.2831853071795864769252867665590057683943")
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which the low bits then hold.
_LEAST_EXPONENT = -600.0


@dataclass(frozen=True)
class DoubleDouble:
    """An array of the numbers high + low, where `high` is the nearest double."""

    high: Floats
    low: Floats

    @classmethod
    def of(cls, value: DoubleDouble | Floats | float | Pair) -> DoubleDouble:
        if isinstance(value, DoubleDouble):
            return value
        high, low = value if isinstance(value, tuple) else (value, np.zeros(np.shape(value)))
        return cls(np.asarray(high, np.float64), np.asarray(low))

    def __getitem__(self, index: Any) -> DoubleDouble:
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: DoubleDouble) -> None:
        self.high[index], self.low[index] = value.high, value.low

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: DoubleDouble | Floats | float | Pair) -> DoubleDouble:
        other = DoubleDouble.of(other)
        return _normalised(*_add(self.high, other.high, self.low + other.low))

    def __sub__(self, other: DoubleDouble | Floats | float) -> DoubleDouble:
        return self + -DoubleDouble.of(other)

    def __mul__(self, other: DoubleDouble | Floats | float | Pair) -> DoubleDouble:
        other = DoubleDouble.of(other)
        high, low = self.high.flatten(), self.low.flatten()
        shape = self.high.shape
        factor = (np.broadcast_to(half, shape).flatten() for half in (other.high, other.low))
        _multiply_all(high, low, *factor)
        return DoubleDouble(high.reshape(shape), low.reshape(shape))

    def __pow__(self, degree: int) -> DoubleDouble:
        power = self if degree else DoubleDouble.of(np.ones_like(self.high))
        for bit in f"{degree:b}"[1:]:
            power = power * power * self if bit == "1" else power * power
        return power

    def reciprocal(self) -> DoubleDouble:
        rough = 1 / self.high
        return _normalised(rough, -rough * (self * rough - 1.0).high)

    def exp(self) -> DoubleDouble:
        """For values up to 600."""
        high, low = self.high.flatten(), self.low.flatten()
        _exp_all(high, low)
        return DoubleDouble(high.reshape(self.high.shape), low.reshape(self.high.shape))

    def sin(self) -> DoubleDouble:
        turns = self * _pair(1 / _TURN)
        for _ in range(2):  # A huge angle has whole turns in both halves.
            turns -= turns.high.round()
        angle = turns * _pair(_TURN)
        square, series = -(angle * angle), DoubleDouble.of(0.0)
        for coefficient in _TAYLOR[::-2]:
            series = square * series + coefficient
        return series * angle


def _normalised(high: Floats, low: Floats) -> DoubleDouble:
    return DoubleDouble(*_add(high, low, 0.0))


def product(left: Any, right: DoubleDouble | Floats) -> DoubleDouble:
    """left @ right, for two matrices. `left` may be a DoubleDouble, an array or a CSR array."""
    if isinstance(left, DoubleDouble):
        return product(left.high, right) + left.low @ DoubleDouble.of(right).high
    if isinstance(right, DoubleDouble):
        rest: Floats = left @ right.low
        return product(left, right.high) + rest
    rows, inner = left.shape
    if isinstance(left, np.ndarray):
        starts, columns = inner * np.arange(rows + 1), np.tile(np.arange(inner), rows)
        entries = left.flatten()
    else:
        starts, columns, entries = left.indptr, left.indices, left.data
    high, low = np.zeros((2, rows, right.shape[1]))
    starts, columns = starts.astype(np.intp), columns.astype(np.intp)
    _add_products(starts, columns, _plain(entries), _plain(right), high, low)
    return _normalised(high, low)


def squared_distances(A: Floats, B: Floats) -> DoubleDouble:
    """|a - b|^2 for every row a of A and b of B, with no cancellation."""
    high, low = np.zeros((2, len(A), len(B)))
    _add_squared_differences(_plain(A), _plain(B.T), high, low)
    return _normalised(high, low)


def _plain(array: Floats) -> Floats:
    """numba would compile a loop again for an array that is strided or read-only."""
    return np.require(array, np.float64, ["C", "W"])


def _exactly[Function: Loop](function: Function) -> Function:
    """A subroutine of compiled loops that rounds as it is written. Python may call it too."""
    options = {"fastmath": False, "error_model": "numpy", "_nrt": False}
    return cast(Function, register_jitable(**options)(function))


@_exactly
def _add(a: Any, b: Any, low: Any) -> tuple[Any, Any]:
    """a + b + low, for a small `low`."""
    total = a + b
    from_b = total - a
    return total, ((a - (total - from_b)) + (b - from_b)) + low


@_exactly
def _multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fused_multiply_add(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


@compiled_exactly
def _multiply_all(high: Floats, low: Floats, by_high: Floats, by_low: Floats) -> None:
    for i in range(len(high)):
        rough, rest = _multiply((high[i], low[i]), (by_high[i], by_low[i]))
        high[i], low[i] = _add(rough, rest, 0.0)


@compiled_exactly
def _exp_all(high: Floats, low: Floats) -> None:
    """exp(x) = 2^power exp(r), where |r| is small enough for Taylor's series."""
    for i in range(len(high)):
        shifted = high[i] / _LN2[0] + _ROUNDER
        power = shifted - _ROUNDER
        r = _add(fused_multiply_add(-power, _LN2[0], high[i]), low[i] - power * _LN2[1], 0.0)
        tail = 0.0
        for k in range(len(_EXP_HIGH) - 1, _EXP_FULL_TERMS - 1, -1):
            tail = fused_multiply_add(tail, r[0], _EXP_HIGH[k])
        series = tail, 0.0
        for k in range(_EXP_FULL_TERMS - 1, -1, -1):
            term = _multiply(series, r)
            series = _add(_EXP_HIGH[k], term[0], term[1] + _EXP_LOW[k])
        series = _add(series[0], series[1], 0.0)
        scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
        in_range = high[i] > _LEAST_EXPONENT
        high[i] = series[0] * scale if in_range else 0.0
        low[i] = series[1] * scale if in_range else 0.0


@compiled_exactly
def _add_products(
    starts: Rows, columns: Rows, entries: Floats, right: Floats, high: Floats, low: Floats
) -> None:
    for i in range(len(high)):
        for place in range(starts[i], starts[i + 1]):
            entry, k = entries[place], columns[place]
            for j in range(right.shape[1]):
                term = entry * right[k, j]
                rest = fused_multiply_add(entry, right[k, j], -term)
                high[i, j], low[i, j] = _add(high[i, j], term, low[i, j] + rest)


@compiled_exactly
def _add_squared_differences(rows: Floats, columns: Floats, high: Floats, low: Floats) -> None:
    for i in range(len(rows)):
        for k in range(len(columns)):
            entry = rows[i, k]
            for j in range(columns.shape[1]):
                difference = _add(columns[k, j], -entry, 0.0)
                square = _multiply(difference, difference)
                high[i, j], low[i, j] = _add(high[i, j], square[0], low[i, j] + square[1])
