"""Dense products and Cholesky factors that share the cores and hear Ctrl-C."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from tubefit.support.threads import FETCH, MULTIPLY_ADD, in_parallel, one_blas_thread, pieces

Array = NDArray[np.floating[Any]]

_PANEL = 256  # Wide enough for matrix products at full speed.
_STRIP = 96  # Rows whose update stays in the processor's cache until it is added.
_ONE_CALL = 6 * _PANEL  # Up to this size, LAPACK takes some 50 ms and threads gain little.


def product(A: Array, B: Array, out: Array | None = None) -> Array:
    """A @ B for a matrix A, with its rows shared among the threads."""
    width = 1 if B.ndim == 1 else B.shape[1]
    parts = pieces(len(A), A.shape[1] * max(width * MULTIPLY_ADD, FETCH))
    if len(parts) == 1:
        return np.matmul(A, B, out=out)
    result = np.empty((len(A), *B.shape[1:])) if out is None else out
    in_parallel(lambda rows: np.matmul(A[rows], B, out=result[rows]), parts)
    return result


def add_outer_products(matrix: Array, vectors: Array, weight: float) -> None:
    """Add weight * v v' to the lower triangle of `matrix`, for each row v of `vectors`."""
    n = len(matrix)
    if n <= _ONE_CALL:
        blas.dsyrk(weight, vectors.T, beta=1.0, c=matrix.T, overwrite_c=True)
        return

    def add(top: int) -> None:  # SciPy's BLAS would keep the other threads waiting.
        end = min(top + _STRIP, n)
        matrix[top:end, :end] += (weight * vectors[:, top:end].T) @ vectors[:, :end]

    in_parallel(add, range(0, n, _STRIP)[::-1], n * n * len(vectors) * MULTIPLY_ADD / 2)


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
        rows = rest[panel, columns] - above.T @ rest[:start, columns]
        solved = blas.dtrsm(1.0, corner.T, rows.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        rest[panel, columns] = solved.T

    if rest.size:
        in_parallel(eliminate, pieces(rest.shape[1], (start + _PANEL) * _PANEL * MULTIPLY_ADD))


def substitute(factor: Array, vectors: Array) -> Array:
    """(U'U)^-1 times each row of `vectors`, for U from `factorise`."""
    solved: Array = lapack.dpotrs(factor.T, vectors.T, lower=1)[0].T
    return solved
