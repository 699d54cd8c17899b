"""Compiled loops behind kernel matrices and their products.

The Gaussian loop runs in the precision of its points, double or single. Indices that are offsets
are unsigned, which spares numba's test for negative ones and lets the loops vectorise.
"""

import math
from typing import Any

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.support.jit import compiled, from_bits, larger, like, smaller, subroutine, to_bits

INPUTS_PER_PASS = 4
TILE = 256  # Points at a time: their inputs stay in the fastest cache.
CANCELLATION = 8.0  # How many times the error of a direct distance a product may leave.

# tanh(r / 2) = odd / even, interpolated at Chebyshev nodes of |r| <= ln 2 / 2, to 1e-18.
_ODD = 504.16826398329727, 14.003004474253762, 0.03331666035123381
_EVEN = 1008.3365279665945, 112.03405294571925
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# By precision, single and double: a number whose addition leaves the nearest integer in the low
# bits, biased as an exponent is; the bits of the fraction; and the exponent below which an entry
# becomes 0, since products of subnormal numbers are slow.
_ROUNDER, _FRACTION, _NEGLIGIBLE = (1.5 * 2**23 + 127, 1.5 * 2**52 + 1023), (23, 52), (-40, -200)


@subroutine
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, to one ulp, or two in singles. Unlike the C library's, it vectorises.

    With x = power ln 2 + r, exp(r) = (1 + t) / (1 - t) for t = tanh(r / 2). A fraction for t needs
    so few constants that they all stay in registers.
    """
    precision = 0 if like(x, 1 + 2.0**-40) == 1 else 1
    rounder = like(x, _ROUNDER[precision])
    shifted = x * like(x, _LOG2_E) + rounder
    power = shifted - rounder
    r = x - power * like(x, _LN2_HIGH) - power * like(x, _LN2_LOW)
    square = r * r
    odd = r * (like(x, _ODD[0]) + square * (like(x, _ODD[1]) + square * like(x, _ODD[2])))
    even = like(x, _EVEN[0]) + square * (like(x, _EVEN[1]) + square)
    scale = from_bits(x, to_bits(shifted) << _FRACTION[precision])
    value = scale + (scale + scale) * (odd / (even - odd))
    return value if x > like(x, _NEGLIGIBLE[precision]) else like(x, 0)


@compiled
def gaussian(
    centres: Floats, points: Floats, rate: Any, coef: Floats, tile: Floats, out: Floats
) -> None:
    """out[j, i] = exp(rate |centres[j] - points[i]|^2); or, given `coef`, out[0] += coef @ that.

    `tile` is scratch, of zeros: TILE points as columns, above their distances. Those come from
    differences, which stay accurate far from the origin.
    """
    summing, inputs, zero = len(coef) > 0, points.shape[1], like(rate, 0)
    for start in range(0, len(points), TILE):
        count = smaller(len(points) - start, TILE)
        for i in range(count):
            for k in range(0, inputs, INPUTS_PER_PASS):
                tile[k, i], tile[k + 1, i] = points[start + i, k], points[start + i, k + 1]
                tile[k + 2, i], tile[k + 3, i] = points[start + i, k + 2], points[start + i, k + 3]
        for j in range(len(centres)):
            for k in range(0, inputs, INPUTS_PER_PASS):
                x0, x1 = centres[j, k], centres[j, k + 1]
                x2, x3 = centres[j, k + 2], centres[j, k + 3]
                for i in range(count):
                    a, b = tile[k, i] - x0, tile[k + 1, i] - x1
                    c, d = tile[k + 2, i] - x2, tile[k + 3, i] - x3
                    tile[inputs, i] = tile[inputs, i] + a * a + b * b + c * c + d * d
            row, weight = 0 if summing else j, like(rate, coef[j] if summing else 1.0)
            for i in range(count):
                entry = _exp(rate * tile[inputs, i])
                column, tile[inputs, i] = np.uint64(start + i), zero
                out[row, column] = weight * entry + (out[row, column] if summing else zero)


@compiled
def gaussian_of_products(P: Floats, left: Floats, right: Floats, gamma: float) -> int:
    """Turn each a . b into exp(-gamma |a - b|^2), given |a|^2 and |b|^2.

    Where |a|^2 + |b|^2 - 2 a . b cancels too many digits, it leaves -1. Returns how often.
    """
    cancelled = 0
    for j in range(len(left)):
        for i in range(len(right)):
            size = gamma * (left[j] + right[i])
            exponent = larger(size - 2 * gamma * P[j, i], 0.0)
            cancels = size > CANCELLATION * (1 + exponent)
            P[j, i] = -1.0 if cancels else _exp(-exponent)
            cancelled += cancels
    return cancelled


@compiled
def add_sparse_products(
    row_starts: Rows,
    columns: Rows,
    values: Floats,
    column_starts: Rows,
    rows: Rows,
    other_values: Floats,
    out: Floats,
) -> None:
    """out += A B', for A compressed by rows and B by columns."""
    for j in range(len(out)):
        for a in range(row_starts[j], row_starts[j + 1]):
            column, value = columns[a], values[a]
            for b in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                out[j, np.uint64(rows[b])] += value * other_values[b]


@compiled
def add_rows(matrix: Floats, rows: Rows, coef: Floats, out: Floats) -> None:
    """out += coef @ matrix[rows], without copying the rows."""
    for k in range(len(rows)):
        row, weight = np.uint64(rows[k]), coef[k]
        for i in range(len(out)):
            out[i] += weight * matrix[row, i]


@compiled
def add_rows_carefully(matrix: Floats, rows: Rows, coef: Floats, sums: Floats) -> None:
    """Add coef @ matrix[rows] to sums[0] by Kahan's method, and the terms' squares to sums[2]."""
    for k in range(len(rows)):
        row, weight = np.uint64(rows[k]), coef[k]
        for i in range(matrix.shape[1]):
            total, term = sums[0, i], weight * matrix[row, i] - sums[1, i]
            sums[0, i] = total + term
            sums[1, i] = ((total + term) - total) - term
            sums[2, i] += term * term


@compiled
def gather(matrix: Floats, rows: Rows, columns: Rows, out: Floats) -> None:
    """out = matrix[rows][:, columns]."""
    for j in range(len(rows)):
        row = np.uint64(rows[j])
        for i in range(len(columns)):
            out[j, i] = matrix[row, np.uint64(columns[i])]
