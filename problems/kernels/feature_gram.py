"""K = H H', applied through the features H so that work grows linearly with the rows."""

from functools import cached_property
from typing import Any

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows, blocks
from tubefit.problems.kernels.features import FeatureKernel, Linear
from tubefit.problems.kernels.gram import (
    Gram,
    Measure,
    Multiplier,
    add_rows,
    add_rows_carefully,
    sum_error,
)
from tubefit.problems.kernels.inputs import Inputs, read_only, squared_norms
from tubefit.problems.kernels.points import Layout, Points
from tubefit.support.linear_algebra import ChosenRows, product
from tubefit.support.threads import FETCH, MULTIPLY_ADD, in_parallel, pieces

_SCATTER_TIME = 1.5  # Nanoseconds for each stored entry in a sparse product with a vector.


class FeatureGram(Gram):
    """For dense features."""

    kernel: FeatureKernel

    def __init__(self, kernel: FeatureKernel, X: Inputs, H: Floats) -> None:
        super().__init__(kernel, X, squared_norms(H), kernel.rounding(X))
        self._H = H
        self.features = self.dense_features = read_only(H)
        self.entry_time = FETCH + MULTIPLY_ADD * H.shape[1]

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        left = self._H.take(rows, axis=0)
        if columns is rows:
            return np.matmul(left, left.T, out=out)
        return product(left, self._H.take(columns, axis=0).T, out)

    def rows(self, rows: Rows, out: Floats | None = None) -> Floats:
        left = self._H.take(rows, axis=0)
        K = np.empty((len(rows), len(self))) if out is None else out
        parts = pieces(len(self), len(rows) * self.entry_time)
        in_parallel(lambda part: np.matmul(left, self._H[part].T, out=K[:, part]), parts)
        return K

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        return product(self._H, self.combine_features(rows, coef))

    def combine_features(self, rows: Rows, coef: Floats) -> Floats:
        return add_rows(self._H, rows, coef)

    def multiplier(self, rows: Rows, memory: float) -> Multiplier:
        width = self._H.shape[1]
        if len(rows) < width and 8 * len(rows) ** 2 <= memory:
            return super().multiplier(rows, memory)
        chosen = ChosenRows(self._H, rows)
        time = 4 * len(rows) * width * FETCH
        return Multiplier(lambda vectors: chosen.apply(chosen.combine(vectors)), time)

    def subset(self, rows: Rows) -> Gram:
        X = self.X[rows]
        return FeatureGram(self.kernel, X, X if isinstance(self.kernel, Linear) else self._H[rows])

    def output_weights(self, coef: Floats) -> Measure:
        return add_rows_carefully(self._H, coef, self.rounding)

    def measure(self, coef: Floats) -> Measure:
        (w, w_error), H = self.output_weights(coef), self._H
        squares = in_parallel(
            lambda rows: np.square(H[rows]) @ np.square(w_error),
            list(blocks(*H.shape)),
            H.size * FETCH,
        )
        # The sums over features have no compensation, and equal features round alike.
        summing = EPS * float(w.dot(w)) ** 0.5 * (1 + len(w) ** 0.5 / 2)
        return product(H, w), np.sqrt(np.concatenate(squares)) + summing * self.norms


class SparseFeatureGram(Gram):
    """For the linear kernel on a sparse X."""

    def __init__(self, X: Any) -> None:
        super().__init__(Linear(), X, squared_norms(X), Linear().rounding(X))
        self._H, self.features = X, self.X
        self.entry_time = FETCH + Layout(X, centred=False).product_time

    @cached_property
    def _points(self) -> Points:
        return Points.of(self._H, Layout(self._H, centred=False))

    def block(self, rows: Rows, columns: Rows, out: Floats | None = None) -> Floats:
        return self._points[rows].products(self._points[columns], out)

    def rows(self, rows: Rows, out: Floats | None = None) -> Floats:
        return self._points[rows].products(self._points, out)

    def dot(self, rows: Rows, coef: Floats) -> Floats:
        return np.asarray(self._H @ (coef @ self._H[rows]))

    def multiplier(self, rows: Rows, memory: float) -> Multiplier:
        H = self._H[rows]
        if 2 * H.nnz * _SCATTER_TIME > len(rows) ** 2 * FETCH and 8 * len(rows) ** 2 <= memory:
            return super().multiplier(rows, memory)
        time = 2 * H.nnz * _SCATTER_TIME
        return Multiplier(
            lambda vectors: np.array(in_parallel(lambda v: H @ (v @ H), list(vectors), time)),
            2 * time,
        )

    def subset(self, rows: Rows) -> Gram:
        return SparseFeatureGram(self._H[rows])

    def output_weights(self, coef: Floats) -> Measure:
        H = self._H
        terms = H.data * np.repeat(coef, np.diff(H.indptr))

        def by_column(values: Floats) -> Floats:
            return np.bincount(H.indices, values, H.shape[1]).astype(np.float64)

        # Rounded to one coarse grid for each column, the terms' leading parts add up exactly.
        grid = np.ldexp(4.0, np.frexp(by_column(abs(terms)))[1])[H.indices]
        leading = (terms + grid) - grid
        w = by_column(leading) + by_column(terms - leading)
        return w, sum_error(w, by_column(terms**2), self.rounding)

    def measure(self, coef: Floats) -> Measure:
        (w, w_error), H = self.output_weights(coef), self._H
        # The sums over a row's features have no compensation.
        summing = EPS * (abs(H) @ abs(w)) * (1 + np.sqrt(np.diff(H.indptr)) / 2)
        return H @ w, np.sqrt(H.power(2) @ np.square(w_error)) + summing
