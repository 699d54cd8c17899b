"""A problem's data under the letters that the papers use."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from tubefit.problems import EpsilonWLSSVR, Problem
from tubefit.problems.arrays import EPS, Floats, Rows, require_memory
from tubefit.problems.gram import FeatureGram, Gram

# What CVXPY and a backend together hold for each entry of H.
_BYTES_PER_ENTRY = 200
_RANK_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Symbols:
    """Features H with H H' = K, targets t, and costs c = C times the sample weights.

    They cover the `counted` rows, those with weight. `v` holds epsilon-WLSSVR's own weights. Of
    `nu` and `epsilon`, the one that the model does not take is 0.
    """

    H: Floats
    t: Floats
    c: Floats
    v: Floats
    nu: float
    epsilon: float
    counted: np.typing.NDArray[np.bool_]

    @classmethod
    def of(cls, problem: Problem, *, compact: bool = False) -> Symbols:
        """H is the kernel's own features if it has any, or if `compact` its narrowest factor."""
        counted = problem.cost > 0
        v = problem.weights if isinstance(problem, EpsilonWLSSVR) else np.ones(len(counted))
        H = _factor(problem.gram, np.flatnonzero(counted), compact)
        _require_room(*H.shape)
        c = problem.C * problem.sample_weight[counted]
        nu, epsilon = problem.nu or 0.0, problem.epsilon or 0.0
        return cls(H, problem.y[counted], c, v[counted], nu, epsilon, counted)

    def centred(self) -> Symbols:
        """With the offsets of H and t removed, which changes nothing but a model's intercept."""
        return replace(self, H=self.H - self.H.mean(axis=0), t=self.t - np.median(self.t))

    def rescaled(self, target_unit: float, coef_unit: float, squared_loss: bool) -> Symbols:
        """The same problem with t, r and epsilon in `target_unit`, and u in `coef_unit`."""
        return replace(
            self,
            H=self.H * np.sqrt(coef_unit / target_unit),
            t=self.t / target_unit,
            c=self.c * ((target_unit if squared_loss else 1.0) / coef_unit),
            epsilon=self.epsilon / target_unit,
        )


def _factor(gram: Gram, rows: Rows, compact: bool) -> Floats:
    if isinstance(gram, FeatureGram) and not (compact and gram.H.shape[1] > len(rows)):
        H = gram.H[rows]
        return _without_null_space(H) if compact else H
    if len(rows) > 2 * _RANK_SAMPLE:  # Refuse before the minutes that factoring K would take.
        rank = _cholesky(gram, rows[:: len(rows) // _RANK_SAMPLE]).shape[1]
        _require_room(len(rows), rank if rank < _RANK_SAMPLE / 2 else len(rows) // 2)
    return _cholesky(gram, rows)


def _without_null_space(H: Floats) -> Floats:
    """H in the basis of its principal axes, less those that are lost in the rounding of K."""
    powers, axes = linalg.eigh(H.T @ H)
    kept = powers >= 4 * EPS * powers[-1]
    return H @ axes[:, kept] if kept.mean() < 0.75 else H


def _cholesky(gram: Gram, rows: Rows) -> Floats:
    """A pivoted Cholesky factor of K, with as many columns as K has numerical rank."""
    require_memory(24 * len(rows) ** 2, f"factoring the kernel matrix of {len(rows):,} rows")
    # On a unit diagonal, one huge row does not make the others look like rounding error.
    norms = np.where(gram.norms[rows] > 0, gram.norms[rows], 1.0)[:, None]
    K = gram.block(rows, rows) / norms / norms.T
    noise = 4 * EPS * gram.rounding * np.sqrt(len(rows))
    factor, order, rank, _ = linalg.lapack.dpstrf(K.T, tol=noise, lower=True, overwrite_a=True)
    H = np.zeros((len(rows), max(rank, 1)))
    H[order - 1, :rank] = np.tril(factor[:, :rank])
    return H * norms


def _require_room(n_rows: int, n_features: int) -> None:
    purpose = f"the CVXPY problem of {n_rows:,} rows and {n_features:,} features"
    require_memory(_BYTES_PER_ENTRY * n_rows * (n_features + 30), purpose)
