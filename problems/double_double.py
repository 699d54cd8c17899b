"""The Gaussian kernel to the precision of a long double, but many times faster.

A number is a pair of doubles, high + low, and every sum and product also yields its rounding error.
"""

import math

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.support.jit import compiled_exactly, fused_multiply_add

Pair = tuple[float, float]

_TAYLOR = tuple(1 / math.factorial(power) for power in range(17))
_SIXTH_LOW = 9.25185853854297e-18  # What 1 / 6 loses in a double.
_LN2_HIGH, _LN2_LOW = math.log(2), 2.3190468138462996e-17
_ROUNDER = 1.5 * 2.0**52
_NEGLIGIBLE = -200.0


@compiled_exactly
def _add(a: float, b: float, low: float) -> Pair:
    """a + b + low, for a small `low`."""
    total = a + b
    from_b = total - a
    return total, ((a - (total - from_b)) + (b - from_b)) + low


@compiled_exactly
def _multiply(a: Pair, b: Pair) -> Pair:
    product = a[0] * b[0]
    return product, fused_multiply_add(a[0], b[0], -product) + (a[0] * b[1] + a[1] * b[0])


@compiled_exactly
def _exp(x: Pair) -> Pair:
    shifted = x[0] / _LN2_HIGH + _ROUNDER
    power = shifted - _ROUNDER
    r = _add(fused_multiply_add(-power, _LN2_HIGH, x[0]), x[1] - power * _LN2_LOW, 0.0)
    # Only the series' first four terms are large enough to need both halves.
    tail = 0.0
    for k in range(16, 3, -1):
        tail = fused_multiply_add(tail, r[0], _TAYLOR[k])
    series = _add(_TAYLOR[3], tail * r[0], _SIXTH_LOW)
    for k in range(2, -1, -1):
        high, low = _multiply(series, r)
        series = _add(_TAYLOR[k], high, low)
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return (series[0] * scale, series[1] * scale) if x[0] > _NEGLIGIBLE else (0.0, 0.0)


@compiled_exactly
def gaussian_matrix(
    centres: Floats, inputs: Floats, gamma: float, high: Floats, low: Floats
) -> None:
    """high[j, i] + low[j, i] = exp(-gamma |centres[j] - inputs[:, i]|^2). Both start at 0."""
    for j in range(len(centres)):
        for k in range(len(inputs)):
            centre = centres[j, k]
            for i in range(inputs.shape[1]):
                difference = _add(inputs[k, i], -centre, 0.0)
                square = _multiply(difference, difference)
                high[j, i], low[j, i] = _add(high[j, i], square[0], low[j, i] + square[1])
        for i in range(inputs.shape[1]):
            high[j, i], low[j, i] = _exp(_multiply((-gamma, 0.0), (high[j, i], low[j, i])))
