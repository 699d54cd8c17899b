"""A proof that a symmetric matrix has no negative eigenvalue."""

import numpy as np

from tubefit.validation.proof.balls import Balls, balls, entries, matrix, midpoints


def is_semidefinite(K: Balls, deficit: Balls) -> bool:
    """True only if K + diag(deficit) is positive semidefinite; False if that cannot be shown.

    L is an approximate Cholesky factor, with half the deficit held back. What L L' leaves over is
    enclosed, and is semidefinite if its diagonal dominates its rows.
    """
    shifted = K + np.diag(deficit / 2)
    L = balls(np.zeros(K.shape))
    for j in range(len(K)):
        column = midpoints(shifted[j:, j] - L[j:, :j] @ L[j, :j])
        if column[0] < 0:
            return False
        if column[0] > 0:
            L[j:, j] = midpoints(column / column[0].sqrt())
    left_over = shifted - entries(matrix(L) * matrix(L.T))
    return bool((abs(left_over).sum(axis=1) <= deficit / 2).all())
