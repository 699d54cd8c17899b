"""Compiled loops behind kernel matrices and their products.

The Gaussian loops fuse distance, exponential and sum, so that no matrix need be stored. Distances
come from differences, which stay accurate far from the origin. The loops run in the precision of
their points, double or single.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubefit.problems.arrays import Floats, Rows
from tubefit.support.jit import compiled, subroutine

Recipe = tuple[NDArray[np.bool], Floats, Floats, float]
"""Which rows are missing; the points; the same by columns, above a row of scratch; and gamma."""

_TILE, _LANES, _STRIP = 256, 32, 8
# tanh(r / 2) = odd / even, interpolated at Chebyshev nodes of |r| <= ln 2 / 2, to 1e-18 or 1e-10.
_ODD = 504.16826398329727, 14.003004474253762, 0.03331666035123381
_EVEN = 1008.3365279665945, 112.03405294571925
_SINGLE_ODD, _SINGLE_EVEN = (5.0012569096695465, 0.08322921599801603), 10.00251383810308
# Adding it leaves the nearest integer in the low bits, biased as an exponent is.
_ROUNDER, _SINGLE_ROUNDER = 1.5 * 2.0**52 + 1023, 1.5 * 2.0**23 + 127
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_NEGLIGIBLE = -200.0  # Smaller entries become 0, since subnormal products are slow.


@subroutine
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0, to one ulp, or two in singles. Unlike the C library's, it vectorises.

    With x = power ln 2 + r, exp(r) = (1 + t) / (1 - t) for t = tanh(r / 2). A fraction for t needs
    so few constants that they all stay in registers.
    """
    if isinstance(x, np.float32):
        return _single_exp(x)
    return _double_exp(x)


@subroutine
def _single_exp(x: np.float32) -> np.float32:
    single, int32 = np.float32, np.int32  # numba widens whatever is not cast.
    shifted = x * single(_LOG2_E) + single(_SINGLE_ROUNDER)
    r = x - (shifted - single(_SINGLE_ROUNDER)) * single(_LN2_HIGH)
    odd = r * (single(_SINGLE_ODD[0]) + single(_SINGLE_ODD[1]) * (r * r))
    even = single(_SINGLE_EVEN) + r * r
    scale = int32(int32(single(shifted).view(int32)) << int32(23)).view(single)
    value = scale + (scale + scale) * (odd / (even - odd))
    return value if x > single(_NEGLIGIBLE / 5) else single(0)


@subroutine
def _double_exp(x: float) -> float:
    shifted = x * _LOG2_E + _ROUNDER
    power = shifted - _ROUNDER
    r = x - power * _LN2_HIGH - power * _LN2_LOW
    square = r * r
    odd = r * (_ODD[0] + square * (_ODD[1] + square * _ODD[2]))
    even = _EVEN[0] + square * (_EVEN[1] + square)
    scale = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    value = scale + (scale + scale) * (odd / (even - odd))
    return value if x > _NEGLIGIBLE else 0.0


@subroutine
def _load_tile(points: Floats, start: int, tile: Floats) -> int:
    count = min(_TILE, len(points) - start)
    for i in range(count):
        for k in range(points.shape[1]):
            tile[k, i] = points[start + i, k]
    return count


@subroutine
def _distances(tile: Floats, first: int, count: int, centres: Floats, j: int, out: Floats) -> None:
    """Squared distances from centres[j] to the tile's points, four inputs to a pass."""
    # Whole vectors are quicker than a remainder.
    places = range(np.uint64(first), np.uint64(-(-count // _LANES) * _LANES))
    inputs = centres.shape[1]
    spare = inputs % 4  # These go first, as that pass need not read `out`.
    x0, x1, x2 = centres[j, 0], centres[j, min(1, inputs - 1)], centres[j, min(2, inputs - 1)]
    zero = out.dtype.type(0)
    for i in places:
        a = tile[0, i] - x0 if spare > 0 else zero
        total = a * a
        if spare > 1:
            b = tile[1, i] - x1
            total += b * b
        if spare > 2:
            c = tile[2, i] - x2
            total += c * c
        out[i] = total
    for k in range(spare, inputs, 4):
        x0, x1, x2, x3 = centres[j, k], centres[j, k + 1], centres[j, k + 2], centres[j, k + 3]
        row = np.uint64(k)
        for i in places:
            a, b = tile[row, i] - x0, tile[row + np.uint64(1), i] - x1
            c, d = tile[row + np.uint64(2), i] - x2, tile[row + np.uint64(3), i] - x3
            out[i] = out[i] + a * a + b * b + c * c + d * d


@compiled
def gaussian_matrix(
    centres: Floats, points: Floats, gamma: float, same: bool, begin: int, end: int, out: Floats
) -> None:
    """out[j, i] = exp(-gamma |centres[j] - points[i]|^2), for the tiles from `begin` to `end`.

    If centres and points are the `same`, it does the j up to i, and their mirror image.
    """
    tile, distance = np.zeros((points.shape[1], _TILE), out.dtype), np.empty(_TILE, out.dtype)
    rate = out.dtype.type(-gamma)
    for start in range(begin, end, _TILE):
        count = _load_tile(points, start, tile)
        for j in range(start + count if same else len(centres)):
            first = max(j - start, 0) // _LANES * _LANES if same else 0
            _distances(tile, first, count, centres, j, distance)
            for i in range(np.uint64(first), np.uint64(count)):
                out[j, np.uint64(start) + i] = _exp(rate * distance[i])
    for start in range(0, end if same else 0, _STRIP):
        for i in range(np.uint64(max(start + _STRIP, begin)), np.uint64(end)):
            for k in range(_STRIP):
                out[i, np.uint64(start + k)] = out[np.uint64(start + k), i]


@compiled
def gaussian_sum(centres: Floats, coef: Floats, points: Floats, gamma: float, out: Floats) -> None:
    """out[i] += sum_j coef[j] exp(-gamma |centres[j] - points[i]|^2), with no matrix stored."""
    tile, distance = np.zeros((points.shape[1], _TILE), out.dtype), np.empty(_TILE, out.dtype)
    rate = out.dtype.type(-gamma)
    for start in range(0, len(points), _TILE):
        count = _load_tile(points, start, tile)
        for j in range(len(centres)):
            _distances(tile, 0, count, centres, j, distance)
            weight = out.dtype.type(coef[j])
            for i in range(count):
                out[np.uint64(start + i)] += weight * _exp(rate * distance[i])


def empty_gaussian(points: Floats, gamma: float) -> tuple[Floats, Recipe]:
    """A kernel matrix with only its diagonal in place, and what `fill_row` needs for the rest."""
    n, inputs = points.shape
    K, tile = np.empty((n, n), points.dtype), np.zeros((inputs + 1, n + -n % _LANES), points.dtype)
    K.ravel()[:: n + 1], tile[:-1, :n] = 1.0, points.T
    return K, (np.ones(n, bool), points, tile, gamma)


@subroutine
def fill_row(K: Floats, j: int, recipe: Recipe) -> None:
    """Compute K[j] if it is missing. A recipe for no rows stands for a complete K."""
    missing, points, tile, gamma = recipe
    if len(missing) and missing[j]:
        missing[j], distance, rate = False, tile[-1], K.dtype.type(-gamma)
        _distances(tile, 0, len(K), points, j, distance)
        for i in range(len(K)):
            K[j, i] = _exp(rate * distance[i])


@compiled
def fill_rows(K: Floats, rows: Rows, recipe: Recipe) -> None:
    for j in rows:
        fill_row(K, j, recipe)


@compiled
def add_rows(matrix: Floats, rows: Rows, coef: Floats, out: Floats) -> None:
    """out += coef @ matrix[rows], without copying the rows."""
    paired = len(rows) - len(rows) % 2
    for k in range(0, paired, 2):
        first, second, a, b = matrix[rows[k]], matrix[rows[k + 1]], coef[k], coef[k + 1]
        for i in range(len(out)):
            out[i] += a * first[i] + b * second[i]
    for k in range(paired, len(rows)):
        first, a = matrix[rows[k]], coef[k]
        for i in range(len(out)):
            out[i] += a * first[i]


@compiled
def add_rows_carefully(matrix: Floats, coef: Floats, sums: Floats) -> None:
    """Add coef @ matrix to sums[0] by Kahan's method, and the terms' squares to sums[2]."""
    total, excess, squares = sums[0], sums[1], sums[2]
    for k in range(len(matrix)):
        row, weight = matrix[k], coef[k]
        for i in range(len(row)):
            term = weight * row[i] - excess[i]
            updated = total[i] + term
            excess[i] = (updated - total[i]) - term
            total[i] = updated
            squares[i] += term * term


@compiled
def gather(matrix: Floats, rows: Rows, columns: Rows, out: Floats) -> None:
    """out = matrix[rows][:, columns]."""
    for j in range(len(rows)):
        row = matrix[rows[j]]
        for i in range(len(columns)):
            out[j, i] = row[np.uint64(columns[i])]
