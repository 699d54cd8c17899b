"""A proof that a symmetric matrix has no negative eigenvalue."""

import numpy as np
from flint import arb

from tubefit.validation.proof.balls import Balls, Tiled, midpoints


def is_semidefinite(K: Balls, deficit: Balls) -> bool:
    """True only if K + diag(deficit) is positive semidefinite; False if that cannot be shown.

    L is an approximate Cholesky factor, with half the deficit held back. What L L' leaves over is
    enclosed, and is semidefinite if its diagonal dominates its rows.
    """
    shifted, L = K.copy(), np.full(K.shape, arb(0))
    shifted[np.diag_indices(len(K))] += deficit / 2
    for j in range(len(K)):
        column = midpoints(shifted[j:, j] - L[j:, :j] @ L[j, :j])
        if column[0] < 0:
            return False
        if column[0] > 0:
            L[j:, j] = midpoints(column / column[0].sqrt())
    rows = zip(shifted, Tiled(L).inner_products(), deficit, strict=True)
    return all(abs(row - product).sum() <= room / 2 for row, product, room in rows)
