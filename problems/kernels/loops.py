"""Compiled loops behind kernel matrices and their products.

The Gaussian loop runs in the precision of its points, double or single. Indices that are offsets
are unsigned, which spares numba's test for negative ones and lets the loops vectorise.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.support.jit import (
    compiled,
    compiled_sums,
    from_bits,
    inlined,
    larger,
    like,
    smaller,
    subroutine,
    to_bits,
    where,
)

INPUTS_PER_PASS = 4
LANES = 32  # Rows are padded to a multiple, as whole vectors are quicker than a remainder.
_LINE = 64  # Bytes. A vector that straddles two lines of the cache takes twice as long to load.
_RUN = 128  # Terms of a plain sum. Spread over the lanes of a vector, each adds up only a few.
HIGHEST_ROOT = 7  # The degrees that `add_roots` takes have three bits.
_LEADING_BITS_OF_ONE = float(0x3FF00000)
CANCELLATION = 8.0  # How many times the error of a direct distance a product may leave.

# tanh(r / 2) = odd / even, interpolated at Chebyshev nodes of |r| <= ln 2 / 2, to 1e-18 or 1e-10.
_ODD = 504.16826398329727, 14.003004474253762, 0.03331666035123381
_EVEN = 1008.3365279665945, 112.03405294571925
_SINGLE_ODD, _SINGLE_EVEN = (5.0012569096695465, 0.08322921599801603), 10.00251383810308
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# By precision, single and double: a number whose addition leaves the nearest integer in the low
# bits, biased as an exponent is; the bits of the fraction; and the exponent below which an entry
# becomes 0, since products of subnormal numbers are slow.
_ROUNDER, _FRACTION, _NEGLIGIBLE = (1.5 * 2**23 + 127, 1.5 * 2**52 + 1023), (23, 52), (-40, -200)


@subroutine
def _reduce(x: Any) -> tuple[Any, Any]:
    """r and scale, with exp(x) = scale exp(r) and |r| <= ln 2 / 2, for x <= 0."""
    precision = where(like(x, 1 + 2.0**-40) == 1, 0, 1)
    rounder = like(x, _ROUNDER[precision])
    shifted = x * like(x, _LOG2_E) + rounder
    power = shifted - rounder
    r = x - power * like(x, _LN2_HIGH)
    r = where(precision, r - power * like(x, _LN2_LOW), r)
    scale = from_bits(x, to_bits(shifted) << _FRACTION[precision])
    matters, zero = x > like(x, _NEGLIGIBLE[precision]), like(x, 0)
    return where(matters, r, zero), where(matters, scale, zero)


@subroutine
def _exp(r: Any, scale: Any) -> Any:
    """scale exp(r), to one ulp, or two in singles. Unlike the C library's, it vectorises.

    exp(r) = (1 + t) / (1 - t) for t = tanh(r / 2), and a fraction for t needs few constants.
    """
    square = r * r
    if like(r, 1 + 2.0**-40) == 1:
        odd = r * (like(r, _SINGLE_ODD[0]) + square * like(r, _SINGLE_ODD[1]))
        even = like(r, _SINGLE_EVEN) + square
    else:
        odd = r * (like(r, _ODD[0]) + square * (like(r, _ODD[1]) + square * like(r, _ODD[2])))
        even = like(r, _EVEN[0]) + square * (like(r, _EVEN[1]) + square)
    return scale + (scale + scale) * (odd / (even - odd))


@subroutine
def _gaussian_row(
    centre: Floats, columns: Floats, stride: int, rate: Any, weight: Any, adds: Any, out: Floats
) -> None:
    """out[i] = weight exp(rate |centre - point i|^2), or if it `adds`, out[i] += that.

    `columns` holds the points input by input, `stride` apart, and then two rows of zeros.
    Distances come from differences, which stay accurate far from the origin.
    """
    distances, zero = columns[len(centre) * stride :], like(rate, 0)
    for k in range(0, len(centre), INPUTS_PER_PASS):
        x0, x1, x2, x3 = centre[k], centre[k + 1], centre[k + 2], centre[k + 3]
        first, step = np.uint64(k * stride), np.uint64(stride)
        for i in range(np.uint64(len(out))):
            a, b = columns[first + i] - x0, columns[first + step + i] - x1
            c = columns[first + step + step + i] - x2
            d = columns[first + step + step + step + i] - x3
            distances[i] = distances[i] + a * a + b * b + c * c + d * d
    # In two loops, the processor overlaps more of each exponential's long chain of operations.
    scales = distances[stride:]
    for i in range(len(out)):
        distances[i], scales[i] = _reduce(rate * distances[i])
    for i in range(len(out)):
        entry, distances[i] = _exp(distances[i], scales[i]), zero
        out[i] = weight * entry + where(adds, out[i], zero)


@compiled
def gaussian(
    centres: Floats,
    points: Floats,
    rate: Any,
    coef: Floats,
    lower: bool,
    scratch: Floats,
    out: Floats,
) -> None:
    """out[j, i] = exp(rate |centres[j] - points[i]|^2); or, given `coef`, out[0] += coef @ that.

    With `lower`, it need fill only the lower triangle. The points go through `scratch` a tile at a
    time. Its zeros have a row for each input, two for `_gaussian_row`, and one to spare, so that
    the tile can start on a line of the cache.
    """
    adds, inputs = len(coef) > 0, points.shape[1]
    tile = scratch[(_LINE - np.intp(scratch.ctypes.data) % _LINE) // scratch.itemsize :]
    width = len(scratch) // (inputs + 3)
    for start in range(0, len(points), width):
        end = smaller(start + width, len(points))
        for i in range(end - start):
            for k in range(inputs):
                tile[np.uint64(k * width + i)] = points[start + i, k]
        for j in range(start * lower, len(centres)):
            stop = where(lower, smaller(end, j - j % LANES + LANES), end)
            weight, row = like(rate, coef[j] if adds else 1.0), out[where(adds, 0, j), start:stop]
            _gaussian_row(centres[j], tile, width, rate, weight, adds, row)


class LazyRows(NamedTuple):
    """A kernel matrix for compiled code, whose row j is K[fetch(rows, j)].

    A Gaussian row is computed on first use, from `points` scaled to gamma = 1 and their `columns`.
    slots[j] is negative until then, and slots[-1] counts the rows of K in use.
    """

    K: Floats
    slots: Rows
    points: Floats
    columns: Floats


@inlined
def fetch(rows: LazyRows, j: int) -> int:
    K, slots, points, columns = rows
    if slots[j] < 0:
        slots[j] = slots[-1]
        slots[-1] += 1
        one = like(K[0, 0], 1)
        _gaussian_row(points[j], columns, K.shape[1], -one, one, np.bool_(False), K[slots[j]])
    slot: int = slots[j]
    return slot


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
            P[j, i] = -1.0 if cancels else _exp(*_reduce(-exponent))
            cancelled += cancels
    return cancelled


@compiled
def sigmoid(z: Floats) -> None:
    """In place, for a vector."""
    for i in range(len(z)):
        small = _exp(*_reduce(-abs(z[i])))
        z[i] = where(z[i] >= 0, 1.0, small) / (1 + small)


@compiled
def polynomial_of_products(P: Floats, gamma: float, coef0: float, bits: Any, base: Floats) -> None:
    """Turn each a . b into (gamma a . b + coef0)^degree, by squaring along the degree's `bits`."""
    for j in range(len(P)):
        for i in range(len(base)):
            base[i] = gamma * P[j, i] + coef0
            P[j, i] = base[i] if bits[0] else 1.0
        for k in range(1, len(bits)):
            is_set = bits[k]
            for i in range(len(base)):
                P[j, i] = P[j, i] * P[j, i] * (base[i] if is_set else 1.0)


@subroutine
def _towards_root(root: float, power: float, degree: int) -> float:
    """A step of Halley's method, which triples the digits of a positive root."""
    square = root * root
    has = where(degree & 1, root, 1.0) * where(degree & 2, square, 1.0)
    has *= where(degree & 4, square * square, 1.0)
    return root + 2 * root * (power - has) / ((degree + 1) * has + (degree - 1) * power)


@compiled
def add_roots(K: Floats, weights: Floats, degree: int, out: Floats) -> None:
    """out += weights @ the signed roots of K's entries, several times as quickly as by `pow`."""
    for j in range(len(K)):
        weight = weights[j]
        for i in range(len(out)):
            # A double's leading bits, as an integer, are nearly a linear function of its logarithm.
            power = abs(K[j, i])
            logarithm = np.int32(to_bits(power) >> 32) - _LEADING_BITS_OF_ONE
            root = from_bits(power, np.int32(logarithm * (1 / degree) + _LEADING_BITS_OF_ONE) << 32)
            for _ in range(3):
                root = _towards_root(root, power, degree)
            out[i] += weight * where(power > 0, math.copysign(root, K[j, i]), K[j, i])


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


@subroutine
def _term(matrix: Floats, rows: Rows, coef: Floats, k: int) -> tuple[Floats, float]:
    """The k-th row and its weight, which is 0 past the end."""
    place = smaller(k, len(rows) - 1)
    return matrix[rows[place]], where(place == k, coef[place], 0.0)


@compiled
def add_rows(matrix: Floats, rows: Rows, coef: Floats, out: Floats) -> None:
    """out += coef @ matrix[rows], two rows to a pass, and without copying them."""
    for k in range(0, len(rows), 2):
        (x, a), (y, b) = _term(matrix, rows, coef, k), _term(matrix, rows, coef, k + 1)
        for i in range(len(out)):
            out[i] += a * x[i] + b * y[i]


@compiled
def add_rows_carefully(matrix: Floats, rows: Rows, coef: Floats, first: int, sums: Floats) -> None:
    """Add coef @ matrix[rows] to sums[0, first:] by Kahan's method, and the terms' squares to
    sums[2, first:].

    Four terms are first added plainly, which rounds them about as much as computing them did.
    """
    totals, excesses, squares = sums[0, first:], sums[1, first:], sums[2, first:]
    for k in range(0, len(rows), 4):
        (w, a), (x, b) = _term(matrix, rows, coef, k), _term(matrix, rows, coef, k + 1)
        (y, c), (z, d) = _term(matrix, rows, coef, k + 2), _term(matrix, rows, coef, k + 3)
        for i in range(matrix.shape[1]):
            p, q, r, s = a * w[i], b * x[i], c * y[i], d * z[i]
            total, term = totals[i], ((p + q) + (r + s)) - excesses[i]
            totals[i] = total + term
            excesses[i] = ((total + term) - total) - term
            squares[i] += p * p + q * q + r * r + s * s


@compiled_sums
def add_row_sums(matrix: Floats, start: int, coef: Floats, first: int, sums: Floats) -> None:
    """Like `add_rows_carefully`, for matrix[:, start:] @ coef.

    The sums are plain, in short runs. The total after each run counts as one more rounded term.
    """
    for j in range(len(matrix)):
        total = squares = 0.0
        for begin in range(0, len(coef), _RUN):
            run = 0.0
            for i in range(np.uint64(begin), np.uint64(smaller(begin + _RUN, len(coef)))):
                term = coef[i] * matrix[j, np.uint64(start) + i]
                run, squares = run + term, squares + term * term
            total += run
            squares += total * total
        sums[0, first + j] += total
        sums[2, first + j] += squares


@compiled
def gather(matrix: Floats, rows: Rows, columns: Rows, out: Floats) -> None:
    """out = matrix[rows][:, columns]."""
    for j in range(len(rows)):
        row = np.uint64(rows[j])
        for i in range(len(columns)):
            out[j, i] = matrix[row, np.uint64(columns[i])]
