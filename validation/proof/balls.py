"""Arrays of balls: a midpoint and a radius that contain a real number."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from threading import RLock
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq
from numpy.typing import NDArray

Balls = NDArray[Any]
Rationals = NDArray[Any]

_LOCK = RLock()
_TILE = 128  # A product of two such squares takes a fraction of a second at any precision used.


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work with `bits` of precision. FLINT has one setting for all threads, so they take turns."""
    with _LOCK, ctx.workprec(bits):
        yield


def rational(value: float) -> Any:
    return fmpq(*value.as_integer_ratio())


balls: Any = np.frompyfunc(arb, 1, 1)
rationals: Any = np.frompyfunc(rational, 1, 1)
midpoints: Any = np.frompyfunc(arb.mid, 1, 1)
positive_part: Any = np.frompyfunc(lambda ball: ball.max(arb(0)), 1, 1)


def fraction(point: arb) -> Fraction:
    """The value of a ball of radius zero."""
    mantissa, exponent = point.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def matrix(values: NDArray[Any]) -> Any:
    """FLINT's own matrix type, whose products and solves run in C. A vector becomes a column."""
    return arb_mat(len(values), values.size // len(values), values.ravel().tolist())


def entries(values: Any) -> Balls:
    flat = np.fromiter(values.entries(), object)
    return flat.reshape(values.nrows(), values.ncols())


def in_strips(function: Callable[..., Balls], *arrays: NDArray[Any]) -> Balls:
    """An elementwise `function` of matrices, a few rows at a time."""
    height, width = arrays[0].shape
    strips = _slices(height, 1 + _TILE**2 // width)
    return np.vstack([function(*(a[rows] for a in arrays)) for rows in strips])


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]


class Tiled:
    """A matrix in FLINT's own type, cut into tiles. Nothing interrupts FLINT, not even Ctrl-C."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.rows, self.columns = (_slices(length, _TILE) for length in values.shape)
        self.tiles = [[matrix(values[i, j]) for j in self.columns] for i in self.rows]

    def __matmul__(self, vector: Balls) -> Balls:
        parts = [matrix(vector[j]) for j in self.columns]
        return np.concatenate([_sum_of_products(strip, parts)[:, 0] for strip in self.tiles])

    def transposed_times(self, vector: Balls) -> Balls:
        parts = [matrix(vector[None, i]) for i in self.rows]
        strips = zip(*self.tiles, strict=True)
        return np.concatenate([_sum_of_products(parts, strip)[0] for strip in strips])

    def times_transposed(self, other: Tiled) -> Balls:
        turned = [[tile.transpose() for tile in strip] for strip in other.tiles]
        return np.block([[_sum_of_products(a, b) for b in turned] for a in self.tiles])

    def inner_products(self) -> Balls:
        """Of every two rows."""
        return self.symmetric(lambda products, i, j: products)

    def symmetric(self, finish: Callable[[Balls, slice, slice], Balls]) -> Balls:
        """The matrix of finish(inner products, rows, other rows), which must be symmetric."""
        n = sum(strip[0].nrows() for strip in self.tiles)
        result = np.empty((n, n), object)
        for count, (i, strip) in enumerate(zip(self.rows, self.tiles, strict=True), start=1):
            turned = [tile.transpose() for tile in strip]
            for j, other in zip(self.rows[:count], self.tiles, strict=False):
                result[j, i] = finish(_sum_of_products(other, turned), j, i)
                result[i, j] = result[j, i].T
        return result


def _sum_of_products(left: Sequence[Any], right: Sequence[Any]) -> Balls:
    total = left[0] * right[0]
    for one, other in zip(left[1:], right[1:], strict=True):
        total += one * other
    return entries(total)


def solve_roughly(system: Balls, side: Balls) -> Balls:
    """Gaussian elimination by tiles, with no error bound. Only rows of one tile are exchanged."""
    tiled = Tiled(system)
    strips = [[*strip, matrix(side[i])] for i, strip in zip(tiled.rows, tiled.tiles, strict=True)]
    for k, pivot in enumerate(strips):
        for j in range(k + 1, len(pivot)):
            pivot[j] = pivot[k].solve(pivot[j], algorithm="approx")
            for strip in strips[k + 1 :]:
                strip[j] = (strip[j] - strip[k] * pivot[j]).mid()
    for k in reversed(range(len(strips))):
        for strip in strips[:k]:
            strip[-1] = (strip[-1] - strip[k] * strips[k][-1]).mid()
    return np.concatenate([entries(strip[-1])[:, 0] for strip in strips])
