"""The kernel matrix of the training rows, as an operator that need not be stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from tubefit.problems.arrays import EPS, LARGEST, Floats, Rows, blocks
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.functions import FeatureKernel, Gaussian, Kernel, Precomputed
from tubefit.support.memory import require_memory
from tubefit.support.threads import one_blas_thread

MAX_PAIRWISE_ROWS = 250_000
SMALL_MATRIX_ROWS = 1100  # Their whole K stays in the processor's cache.

Index = Rows | slice
RowsOf = Callable[[Index], Floats]


class Gram(ABC):
    """K for the rows of X. `norms` is the square root of its diagonal."""

    features: Floats | None = None
    """H, with K = H H', if the kernel has explicit features."""

    def __init__(self, kernel: Kernel, X: Floats, diagonal: Floats) -> None:
        self.kernel, self.X = kernel, X
        self.norms = np.sqrt(diagonal)
        self.largest = float(diagonal.max())
        self.rounding = kernel.rounding(X)
        self._extended: Floats | None = None
        if not self.largest <= LARGEST:
            raise ValueError(f"the kernel overflows: K(x, x) reaches {self.largest:g}; scale X")

    def __len__(self) -> int:
        return len(self.norms)

    @abstractmethod
    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        """K[rows][:, columns], in a new array or in `out`."""

    @abstractmethod
    def dot(self, rows: Rows, coef: Floats) -> Floats:
        """K[:, rows] @ coef, as fast as possible."""

    @abstractmethod
    def subset(self, rows: Rows) -> Gram:
        """The Gram matrix of these rows alone."""

    @abstractmethod
    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        """K @ coef summed with care, in long doubles if `extended`, and its rounding error."""

    def rough(self) -> Gram:
        """K in single precision, where that is quicker; else this same K."""
        return self

    def matrix(self) -> Floats:
        """The whole of K."""
        require_memory(8 * len(self) ** 2, f"the kernel matrix of {len(self):,} rows")
        everything = np.arange(len(self))
        return self.block(everything, everything)

    def _kept(self, rows_of: RowsOf, width: int) -> RowsOf:
        """`rows_of`, remembered if its matrix is small: long doubles are slow to compute."""
        if len(self) * width > 2**19:
            return rows_of
        if self._extended is None:
            self._extended = rows_of(slice(None))
        return self._extended.__getitem__

    def _careful_sum(
        self, rows_of: RowsOf, coef: Floats, width: int, extended: bool
    ) -> tuple[Floats, Floats]:
        """coef @ rows_of(all rows), and an estimate of its error that treats errors as random."""
        support = np.flatnonzero(coef)
        sums = np.zeros((3, width), np.longdouble if extended else np.float64)
        for block in blocks(len(support), width):
            rows, weights = rows_of(support[block]), coef[support[block]]
            if extended:
                squares = np.square(weights) @ np.square(rows, dtype=np.float64)
                terms = np.multiply(rows, weights[:, None], dtype=np.longdouble)
                # Rounded to one coarse grid, the terms' leading parts add up exactly.
                grid = np.ldexp(4.0, np.frexp(np.sqrt(len(rows) * squares))[1])
                leading = (terms + grid) - grid
                sums[0] += leading.sum(axis=0) + (terms - leading).sum(axis=0)
                sums[2] += squares + np.square(sums[0])
            else:
                loops.add_rows_carefully(rows, weights, sums)
        error = np.finfo(sums.dtype).eps * (2 * self.rounding * np.sqrt(sums[2]) + np.abs(sums[0]))
        return sums[0], error.astype(np.float64)


class PairwiseGram(Gram):
    """Entries are computed from X when they are needed."""

    def __init__(self, kernel: Kernel, X: Floats) -> None:
        if len(X) > MAX_PAIRWISE_ROWS:
            raise ValueError(
                f"a {kernel.name} kernel takes at most {MAX_PAIRWISE_ROWS:,} rows, got {len(X):,}: "
                f"each pass would need {len(X) ** 2:.0e} entries; use an ELM or linear kernel"
            )
        super().__init__(kernel, X, kernel.diagonal(X))

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        left = self.X.take(rows, axis=0)
        return self.kernel.matrix(left, left if columns is rows else self.X.take(columns, 0), out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        return self.kernel.expand(self.X.take(rows, axis=0), coef, self.X)

    def subset(self, rows: Rows) -> Gram:
        return PairwiseGram(self.kernel, self.X[rows])

    def rough(self) -> Gram:
        if not isinstance(self.kernel, Gaussian):
            return self
        # Centred and scaled, the points keep their digits and stay in range.
        points = (self.X - self.X[0]) * float(self.kernel.gamma) ** 0.5
        return PairwiseGram(Gaussian(1.0), points.clip(-1e15, 1e15).astype(np.float32))

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        X = self.X.astype(np.longdouble) if extended else self.X

        def rows_of(rows: Index) -> Floats:
            return self.kernel.matrix(X[rows], X)

        entries = self._kept(rows_of, len(X)) if extended else rows_of
        return self._careful_sum(entries, coef, len(X), extended)


class FeatureGram(Gram):
    """K = H H' is applied through H, so that work grows linearly with the rows."""

    kernel: FeatureKernel

    def __init__(self, kernel: FeatureKernel, X: Floats, H: Floats | None = None) -> None:
        self.features = self.H = kernel.features(X) if H is None else H
        super().__init__(kernel, X, np.vecdot(self.H, self.H))

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        left = self.H.take(rows, axis=0)
        if columns is rows:
            return np.matmul(left, left.T, out=out)
        if 2 * len(columns) > len(self) and out is None:  # Cheaper than copying most of H.
            return (left @ self.H.T).take(columns, axis=1)
        return np.matmul(left, self.H.take(columns, axis=0).T, out=out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        w = np.zeros(self.H.shape[1])
        loops.add_rows(self.H, rows, coef, w)
        return self.H @ w

    def subset(self, rows: Rows) -> Gram:
        return FeatureGram(self.kernel, self.X[rows], self.H[rows])

    def output_weights(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        """w = H' coef, and its rounding error."""
        width = self.H.shape[1]
        return self._careful_sum(self._features(extended), coef, width, extended)

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        w, w_error = self.output_weights(coef, extended)
        fitted, error = np.empty(len(self), w.dtype), np.empty(len(self))
        rows_of = self._features(extended)
        for block in blocks(*self.H.shape):
            fitted[block] = rows_of(block) @ w
            error[block] = np.sqrt(np.square(self.H[block]) @ np.square(w_error))
        # The sums over features have no compensation, and equal features round alike.
        summing = float(np.finfo(w.dtype).eps * np.linalg.norm(w)) * (1 + len(w) ** 0.5 / 2)
        return fitted, error + summing * self.norms

    def _features(self, extended: bool) -> RowsOf:
        if not extended:
            return self.H.__getitem__
        return self._kept(
            lambda rows: self.kernel.features(self.X[rows].astype(np.longdouble)), self.H.shape[1]
        )


class StoredGram(Gram):
    """X is K."""

    def __init__(self, K: Floats) -> None:
        super().__init__(Precomputed(), K, Precomputed().diagonal(K))

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        entries = np.empty((len(rows), len(columns))) if out is None else out
        loops.gather(self.X, rows, columns, entries)
        return entries

    def rough(self) -> Gram:
        return self._in_singles if len(self) <= SMALL_MATRIX_ROWS else self

    @cached_property
    def _in_singles(self) -> Gram:
        rough = copy(self)
        rough.X = self.X.astype(np.float32)
        return rough

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        product = np.zeros(len(self))
        loops.add_rows(self.X, rows, coef, product)
        return product

    def subset(self, rows: Rows) -> Gram:
        return StoredGram(self.block(rows, rows))

    def measure(self, coef: Floats, extended: bool = False) -> tuple[Floats, Floats]:
        return self._careful_sum(self.X.__getitem__, coef, len(self), extended)


def gram_of(kernel: Kernel, X: Floats) -> Gram:
    """The Gram operator that suits `kernel`."""
    if not isinstance(kernel, Precomputed | FeatureKernel):
        return PairwiseGram(kernel, X)
    with one_blas_thread:
        if isinstance(kernel, FeatureKernel):
            return FeatureGram(kernel, X)
        return StoredGram(_valid_kernel_matrix(X))


def _valid_kernel_matrix(K: Floats) -> Floats:
    """K made exactly symmetric, if it is symmetric and semidefinite up to rounding."""
    from scipy import linalg

    if K.shape[0] != K.shape[1]:
        raise ValueError(f"a precomputed kernel must be square, but X has shape {K.shape}")
    require_memory(3 * K.nbytes, f"checking a precomputed kernel of {len(K):,} rows")
    allowance = 32 * EPS * len(K) * max(K.max(), -K.min())
    work = K - K.T
    i, j = np.unravel_index(work.argmax(), K.shape)
    if work[i, j] > allowance:
        raise ValueError(
            f"the precomputed kernel is not symmetric: its asymmetry is {work[i, j]:.3g}, "
            f"between X[{i}, {j}] = {K[i, j]:.9g} and X[{j}, {i}] = {K[j, i]:.9g}"
        )
    K = (K + K.T) / 2
    work[:] = K
    work.flat[:: len(K) + 1] += allowance
    if allowance and linalg.lapack.dpotrf(work.T, lower=True, overwrite_a=True)[1]:
        lowest = linalg.eigvalsh(K, subset_by_index=(0, 0))[0]
        raise ValueError(
            f"the precomputed kernel is indefinite: it has the negative eigenvalue {lowest:.6g}, "
            f"where rounding in double precision explains at most {allowance:.1g}"
        )
    return K
