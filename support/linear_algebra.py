"""Dense products and Cholesky factors that share the cores and hear Ctrl-C."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from tubefit.support.blas import add_product, solve_transposed
from tubefit.support.threads import FETCH, MULTIPLY_ADD, in_parallel, one_blas_thread, pieces

Array = NDArray[np.floating[Any]]

_PANEL = 256  # Wide enough for matrix products at full speed.
_STRIP = 160  # Rows whose update stays in the processor's cache until it is added.
_CACHED_WHOLE, _CACHED_PART = 2**19, 2**17  # Entries that stay in the slowest and a faster cache.
_SQUARED_ROWS = 1024  # Enough to repay adding their square to the others'.
_SQUARES_AT_ONCE = 8
_ONE_CALL = 6 * _PANEL  # Up to this size, LAPACK takes some 50 ms and threads gain little.


def product(A: Array, B: Array, out: Array | None = None) -> Array:
    """A @ B for a matrix A, with its rows shared among the threads."""
    width = 1 if B.ndim == 1 else B.shape[1]
    parts = pieces(len(A), A.shape[1] * max(width * MULTIPLY_ADD, FETCH))
    if len(parts) == 1:
        return A.dot(B) if out is None else np.matmul(A, B, out=out)
    result = np.empty((len(A), *B.shape[1:])) if out is None else out
    in_parallel(lambda rows: np.matmul(A[rows], B, out=result[rows]), parts)
    return result


class ChosenRows:
    """G = matrix[rows], gathered a little at a time unless all of it stays in the cache."""

    def __init__(self, matrix: Array, rows: NDArray[np.intp]) -> None:
        self._matrix, self._rows, self._size = matrix, rows, len(rows) * matrix.shape[1]
        self._whole = self._part(slice(None)) if self._size <= _CACHED_WHOLE else None

    def _part(self, part: slice) -> Array:
        # `take` is the quicker, but it would first copy all of a transposed matrix.
        matrix, rows = self._matrix, self._rows[part]
        return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix[rows]

    def _each(self, work: Callable[[slice, Array], Array]) -> list[Array]:
        step = 1 + _CACHED_PART // self._matrix.shape[1]
        parts = [slice(top, top + step) for top in range(0, len(self._rows), step)]
        return in_parallel(lambda part: work(part, self._part(part)), parts, self._size * FETCH)

    def combine(self, vectors: Array) -> Array:
        """vectors @ G"""
        if self._whole is not None:
            return np.asarray(vectors.dot(self._whole))
        return reduce(add, self._each(lambda part, G: vectors[..., part] @ G))

    def apply(self, weights: Array) -> Array:
        """weights @ G'"""
        if self._whole is not None:
            return np.asarray(weights.dot(self._whole.T))
        return np.concatenate(self._each(lambda _, G: weights @ G.T), axis=-1)

    def square(self, weights: Array | None, between: Callable[[], None]) -> Array:
        """G' diag(weights) G, for positive weights. A long job calls `between` now and then."""

        def of_part(part: slice) -> Array:
            G = self._part(part) if self._whole is None else self._whole
            G = G if weights is None else G * np.sqrt(weights[part, None])
            return np.asarray(G.T.dot(G))

        if self._whole is not None:
            return of_part(slice(None))
        count, width = len(self._rows), self._matrix.shape[1]
        parts = pieces(count, width * width * MULTIPLY_ADD / 2, _SQUARED_ROWS)
        total = np.zeros((width, width))
        for first in range(0, len(parts), _SQUARES_AT_ONCE):
            between()
            total += reduce(add, in_parallel(of_part, parts[first : first + _SQUARES_AT_ONCE]))
        return total


def add_outer_products(matrix: Array, vectors: Array, weight: float) -> None:
    """Add weight * v v' to the lower triangle of `matrix`, for each row v of `vectors`."""
    n = len(matrix)
    if n <= _ONE_CALL:
        blas.dsyrk(weight, vectors.T, beta=1.0, c=matrix.T, overwrite_c=True)
        return

    def update(top: int) -> None:
        end = min(top + _STRIP, n)
        add_product(matrix[top:end, :end], weight, vectors[:, top:end], vectors[:, :end])

    in_parallel(update, range(0, n, _STRIP)[::-1], n * n * len(vectors) * MULTIPLY_ADD / 2)


def factorise(matrix: Array, ridge: Array | float) -> Array:
    """Overwrite the upper triangle of `matrix` with U, where U'U = matrix + diag(ridge).

    Raises LinAlgError if that sum is not positive definite in double precision.
    """
    matrix.ravel()[:: len(matrix) + 1] += ridge
    if len(matrix) <= _ONE_CALL:
        return _factorise_in_place(matrix)
    with one_blas_thread:
        for start in range(0, len(matrix), _PANEL):
            _factorise_panel(matrix, start)
    return matrix


def _factorise_in_place(matrix: Array) -> Array:
    if lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[1]:
        raise np.linalg.LinAlgError("the matrix is not positive definite in double precision")
    return matrix


def _factorise_panel(matrix: Array, start: int) -> None:
    """Compute the next `_PANEL` rows of U from the rows above them."""
    panel = slice(start, start + _PANEL)
    above = matrix[:start, panel]
    corner = matrix[panel, panel] = _factorise_in_place(matrix[panel, panel] - above.T @ above)
    rest = matrix[:, start + _PANEL :]

    def eliminate(columns: slice) -> None:
        if start:
            add_product(rest[panel, columns], -1.0, above, rest[:start, columns])
        solve_transposed(corner, rest[panel, columns])

    if rest.size:
        in_parallel(eliminate, pieces(rest.shape[1], (start + _PANEL) * _PANEL * MULTIPLY_ADD))


def substitute(factor: Array, vectors: Array) -> Array:
    """(U'U)^-1 times each row of `vectors`, for U from `factorise`."""
    solved: Array = lapack.dpotrs(factor.T, vectors.T, lower=1)[0].T
    return solved
