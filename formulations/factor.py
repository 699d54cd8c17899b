"""Features H with H H' = K, for any kernel."""

import numpy as np
from scipy import linalg, sparse

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels import Gram, dense
from tubefit.support.memory import require_memory

# What CVXPY and a backend together hold for each entry of H, and for each row beside those.
_BYTES_PER_ENTRY, _BYTES_PER_ROW = 200, 6000
# Factoring this many rows takes under a second, and shows whether K has a low rank.
_RANK_SAMPLE = 2000
# Rotating H to its principal axes pays only if it leaves at most this share of the columns.
_WORTH_ROTATING = 0.75


def factor(gram: Gram, rows: Rows, negligible: float | None = None) -> Floats:
    """The kernel's own features if it has them, and otherwise a factor of K.

    Given `negligible`, H is any narrow factor that leaves out eigenvalues of K below it.
    """
    features = gram.features
    # Wide features give way to a factor if a narrow H is wanted, or if they are sparse.
    if features is not None and (
        features.shape[1] <= len(rows) or (negligible is None and not sparse.issparse(features))
    ):
        H = dense(features[rows])
        H = H if negligible is None else _principal_columns(H, negligible)
    else:
        if len(rows) > 2 * _RANK_SAMPLE:  # Refuse before the minutes that factoring K would take.
            rank = _cholesky(gram, rows[:: len(rows) // _RANK_SAMPLE], negligible).shape[1]
            _require_room(len(rows), rank if rank < _RANK_SAMPLE / 2 else len(rows) // 2)
        H = _cholesky(gram, rows, negligible)
    _require_room(*H.shape)
    return H


def rounding(gram: Gram) -> float:
    """How far an entry of H H' can be from that of K, as a share of the two rows' norms."""
    return float(4 * EPS * gram.rounding * np.sqrt(len(gram)))


def _principal_columns(H: Floats, negligible: float) -> Floats:
    """H along its principal axes, less those that are negligible or lost in rounding."""
    powers, axes = linalg.eigh(H.T @ H, driver="evd")
    kept = powers >= max(negligible, 4 * EPS * powers[-1])
    return H @ axes[:, kept] if 0 < kept.mean() < _WORTH_ROTATING else H


def _cholesky(gram: Gram, rows: Rows, negligible: float | None) -> Floats:
    """A pivoted Cholesky factor of K, with as many columns as K has numerical rank."""
    require_memory(24 * len(rows) ** 2, f"factoring the kernel matrix of {len(rows):,} rows")
    # On a unit diagonal, one huge row does not make the others look like rounding error.
    norms = np.where(gram.norms[rows] > 0, gram.norms[rows], 1.0)[:, None]
    K = gram.block(rows, rows) / norms / norms.T
    dropped = negligible / gram.largest / len(rows) ** 0.5 if negligible else 0.0
    cutoff = max(rounding(gram), dropped)
    lower, order, rank, _ = linalg.lapack.dpstrf(K.T, tol=cutoff, lower=True, overwrite_a=True)
    H = np.zeros((len(rows), max(rank, 1)))
    H[order - 1, :rank] = np.tril(lower[:, :rank])
    return H * norms


def _require_room(n_rows: int, n_features: int) -> None:
    purpose = f"the CVXPY problem of {n_rows:,} rows and {n_features:,} features"
    require_memory(n_rows * (_BYTES_PER_ENTRY * n_features + _BYTES_PER_ROW), purpose)
