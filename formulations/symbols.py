"""A problem's data under the letters that the papers use."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
from scipy import linalg

from tubefit.problems import EpsilonWLSSVR, Problem
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.support.memory import require_memory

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
        """H is the kernel's features, or a factor of K. A `compact` H omits what cannot matter."""
        counted = problem.cost > 0
        v = problem.weights if isinstance(problem, EpsilonWLSSVR) else np.ones(len(counted))
        negligible = _negligible_power(problem) if compact else None
        H = _factor(problem.gram, np.flatnonzero(counted), negligible)
        _require_room(*H.shape)
        c = problem.C * problem.sample_weight[counted]
        nu, epsilon = problem.nu or 0.0, problem.epsilon or 0.0
        return cls(H, problem.y[counted], c, v[counted], nu, epsilon, counted)

    def quadratic(self, u: cp.Variable) -> cp.Expression:
        """u'Ku. As |H'u|^2 it is convex whatever the rounding, and fastest unless H is wide."""
        H = self.H
        wide = H.shape[1] > max(len(H) / 2, 200)
        form: cp.Expression = (
            cp.quad_form(u, H @ H.T, assume_PSD=True) if wide else cp.sum_squares(H.T @ u)
        )
        return form

    def centred(self) -> Symbols:
        """With the offsets of H and t removed, which changes nothing but a model's intercept.

        A column that holds a zero has no offset beyond its spread. Leaving it alone keeps the zeros
        of a Cholesky factor, with which the primal is several times faster to solve.
        """
        offsets = self.H.mean(axis=0) * self.H.all(axis=0)
        return replace(self, H=self.H - offsets, t=self.t - np.median(self.t))

    def rescaled(self, target_unit: float, coef_unit: float, squared_loss: bool) -> Symbols:
        """The same problem with t, r and epsilon in `target_unit`, and u in `coef_unit`."""
        return replace(
            self,
            H=self.H * np.sqrt(coef_unit / target_unit),
            t=self.t / target_unit,
            c=self.c * ((target_unit if squared_loss else 1.0) / coef_unit),
            epsilon=self.epsilon / target_unit,
        )


def _negligible_power(problem: Problem) -> float:
    """An eigenvalue of K so small that it moves no fitted value by a millionth of the targets."""
    spread = 1.0 if problem.squared_loss else float(np.abs(problem.dual.target).max())
    return 1e-6 * min(spread / float(problem.cost.max()), 1e-2 * problem.gram.largest)


def _factor(gram: Gram, rows: Rows, negligible: float | None) -> Floats:
    if isinstance(gram, FeatureGram):
        if negligible is None:
            return gram.H[rows]
        if gram.H.shape[1] <= len(rows):
            return _principal_columns(gram.H[rows], negligible)
    if len(rows) > 2 * _RANK_SAMPLE:  # Refuse before the minutes that factoring K would take.
        rank = _cholesky(gram, rows[:: len(rows) // _RANK_SAMPLE], negligible).shape[1]
        _require_room(len(rows), rank if rank < _RANK_SAMPLE / 2 else len(rows) // 2)
    return _cholesky(gram, rows, negligible)


def _principal_columns(H: Floats, negligible: float) -> Floats:
    """H along its principal axes, less those that are negligible or lost in rounding."""
    powers, axes = linalg.eigh(H.T @ H, driver="evd")
    kept = powers >= max(negligible, 4 * EPS * powers[-1])
    return H @ axes[:, kept] if kept.mean() < 0.75 else H


def _cholesky(gram: Gram, rows: Rows, negligible: float | None) -> Floats:
    """A pivoted Cholesky factor of K, with as many columns as K has numerical rank."""
    require_memory(24 * len(rows) ** 2, f"factoring the kernel matrix of {len(rows):,} rows")
    # On a unit diagonal, one huge row does not make the others look like rounding error.
    norms = np.where(gram.norms[rows] > 0, gram.norms[rows], 1.0)[:, None]
    K = gram.block(rows, rows) / norms / norms.T
    noise = 4 * EPS * gram.rounding * np.sqrt(len(rows))
    cutoff = max(noise, negligible / gram.largest / len(rows) ** 0.5 if negligible else 0.0)
    factor, order, rank, _ = linalg.lapack.dpstrf(K.T, tol=cutoff, lower=True, overwrite_a=True)
    H = np.zeros((len(rows), max(rank, 1)))
    H[order - 1, :rank] = np.tril(factor[:, :rank])
    return H * norms


def _require_room(n_rows: int, n_features: int) -> None:
    purpose = f"the CVXPY problem of {n_rows:,} rows and {n_features:,} features"
    require_memory(_BYTES_PER_ENTRY * n_rows * (n_features + 30), purpose)
