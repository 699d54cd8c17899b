"""Dense symmetric positive definite systems."""

import numpy as np
from scipy.linalg import blas, lapack

from tubefit.problems.arrays import Floats
from tubefit.support.jit import compiled_sums

_PANEL = 384


def factorise(matrix: Floats, ridge: Floats | float) -> Floats:
    """Overwrite the upper triangle of `matrix` with U, where U'U = matrix + diag(ridge)."""
    n = len(matrix)
    matrix.ravel()[:: n + 1] += ridge
    if n <= 8 * _PANEL:
        return _factorise_in_place(matrix)
    # Panel by panel, because one long LAPACK call would not hear Ctrl-C.
    for start in range(0, n, _PANEL):
        rows = slice(start, start + _PANEL)
        panel = matrix[rows, start:] - matrix[:start, rows].T @ matrix[:start, start:]
        corner = _factorise_in_place(panel[:, :_PANEL].copy())
        solved = blas.dtrsm(1.0, corner.T, panel.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        matrix[rows, start:] = solved.T
    return matrix


def _factorise_in_place(matrix: Floats) -> Floats:
    if lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)[1]:
        raise np.linalg.LinAlgError("the matrix is not positive definite in double precision")
    return matrix


def solve_bordered(factor: Floats, border: Floats, corner: Floats, vectors: Floats) -> Floats:
    """The solutions of [[U'U, border'], [border, corner]] x = vector, one in each row."""
    n = len(factor)
    response = blas.dtrsm(1.0, factor.T, border.T, lower=1).T
    first = blas.dtrsm(1.0, factor.T, vectors[:, :n].T, lower=1)
    last = np.linalg.solve(corner - response @ response.T, vectors[:, n:].T - response @ first)
    first = blas.dtrsm(1.0, factor.T, first - response.T @ last, lower=1, trans_a=1)
    return np.hstack((first.T, last.T))


@compiled_sums
def substitute(factor: Floats, vectors: Floats) -> None:
    """Replace each row x of `vectors` by (U'U)^-1 x. LAPACK's set-up would outweigh so few rows."""
    n = np.uint64(len(factor))
    for k in range(len(factor)):
        for j in range(len(vectors)):
            vectors[j, k] = value = vectors[j, k] / factor[k, k]
            for i in range(np.uint64(k + 1), n):
                vectors[j, i] -= value * factor[k, i]
    for k in range(len(factor) - 1, -1, -1):
        for j in range(len(vectors)):
            known = 0.0
            for i in range(np.uint64(k + 1), n):
                known += factor[k, i] * vectors[j, i]
            vectors[j, k] = (vectors[j, k] - known) / factor[k, k]
