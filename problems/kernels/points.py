"""Rows of X, arranged so that the inner products of many pairs come quickly."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import loops
from tubefit.problems.kernels.inputs import Index, Inputs, dense, squared_norms, take
from tubefit.support.threads import MULTIPLY_ADD

# A scattered multiply-add takes about 25 times as long as one in BLAS, and a column's share of the
# work is the square of its share of the rows. So BLAS wins from a fifth of the rows.
_COMMON_SHARE = 0.2


class Points:
    """The rows `index` of X. Its `common` columns are dense, less an origin; the `rare` sparse.

    A dense X has only common columns.
    """

    dtype = np.dtype(np.float64)

    def __init__(self, X: Inputs, index: Rows, common: Floats, rare: Any, layout: Layout) -> None:
        self.X, self.index, self.common, self.rare, self.layout = X, index, common, rare, layout

    @classmethod
    def of(cls, X: Inputs, layout: Layout) -> Points:
        if X.shape[1] != len(layout.is_common):
            raise ValueError("rows with different numbers of inputs have no product")
        if layout.is_common.all():
            common, rare = dense(X), None
        else:
            rows = sparse.csr_array(X)
            common, rare = dense(rows[:, layout.is_common]), rows[:, ~layout.is_common]
        shifted = common if layout.origin is None else common - layout.origin
        return cls(X, np.arange(X.shape[0]), shifted, rare, layout)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Index) -> Points:
        rare = None if self.rare is None else self.rare[rows]
        part = Points(self.X, self.index[rows], take(self.common, rows), rare, self.layout)
        part.squares = self.squares[rows]
        return part

    @cached_property
    def squares(self) -> Floats:
        """|x - origin|^2 for each row."""
        return squared_norms(self.common) + (0 if self.rare is None else squared_norms(self.rare))

    @cached_property
    def _by_column(self) -> Any:
        return self.rare.tocsc()

    def products(self, other: Points, out: Floats | None = None) -> Floats:
        """(a - origin) . (b - origin) for each row a here and b there."""
        P: Floats = np.matmul(self.common, other.common.T, out=out)
        if self.rare is not None:
            loops.add_sparse_products(*_arrays(self.rare), *_arrays(other._by_column), P)
        return P

    def apply_products(self, v: Floats) -> Floats:
        """self.products(self) @ v, without forming the matrix."""
        rare = 0 if self.rare is None else self.rare @ (v @ self.rare)
        return np.asarray(self.common @ (v @ self.common) + rare)

    def distances(self, rows: Rows, other: Points, its_rows: Rows) -> Floats:
        """|a - b|^2 for these pairs, from the differences of X's own entries."""
        return squared_norms(take(self.X, self.index[rows]) - take(other.X, other.index[its_rows]))


class Layout:
    """Which columns of X are common, and where their origin is if it is `centred`."""

    def __init__(self, X: Inputs, centred: bool) -> None:
        rows, columns = X.shape
        if isinstance(X, np.ndarray):
            self.is_common, scattered = np.ones(columns, bool), 0.0
        else:
            share = np.bincount(X.indices, minlength=columns) / max(rows, 1)
            self.is_common = share >= _COMMON_SHARE
            scattered = float(np.square(share[~self.is_common] / _COMMON_SHARE).sum())
        self.origin = (X.sum(axis=0) / max(rows, 1))[self.is_common] if centred else None
        self.product_time = MULTIPLY_ADD * (int(self.is_common.sum()) + scattered)


def _arrays(matrix: Any) -> tuple[Rows, Rows, Floats]:
    """With indices of one type, so that the loop is compiled once."""
    return np.asarray(matrix.indptr, np.intp), np.asarray(matrix.indices, np.intp), matrix.data
