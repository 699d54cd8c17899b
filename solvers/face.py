"""Linear systems on a face: (K_FF + diag(ridge)) x = right, for the free rows F."""

import numpy as np
from scipy.linalg import lapack

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.gram import FeatureGram, Gram


class FaceSolver:
    def __init__(self, gram: Gram, memory: float) -> None:
        self.gram = gram

    def solve(self, rows: Rows, ridge: Floats, right: Floats) -> Floats:
        """One solution for each row of `right`."""
        gram = self.gram
        if isinstance(gram, FeatureGram) and len(rows) > 2 * gram.H.shape[1]:
            root = np.sqrt(ridge)
            G = gram.H[rows] / root[:, None]
            right = right / root
            factor = _cholesky(G.T @ G, np.ones(G.shape[1]))
            return (right - (G @ lapack.dpotrs(factor, (right @ G).T, lower=True)[0]).T) / root
        factor = _cholesky(gram.block(rows, rows), ridge)
        return lapack.dpotrs(factor, right.T, lower=True)[0].T


def _cholesky(K: Floats, ridge: Floats) -> Floats:
    K.ravel()[:: len(K) + 1] += ridge
    factor, failed = lapack.dpotrf(K.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    return factor
